package io.ringshift.shell.cli;

import java.util.regex.Pattern;

/** Keeps a password that was typed by mistake out of the history and out of error messages. */
final class SecretMasker {
    private static final int MAX_DISPLAY_LENGTH = 200;
    private static final Pattern URL_PASSWORD = Pattern.compile("(?s)(://[^/@:\\s]{0,256}+:).{0,1024}@");
    private static final Pattern PASSWORD_ASSIGNMENT = Pattern.compile("(?i)((?:password|pwd)=)\\S+");
    private static final Pattern SECRET_KEYWORD =
            Pattern.compile("(?i)passw(?!ord-(?:env|file))|pwd|secret|identified\\s|\\s-p");

    private SecretMasker() {}

    static boolean mayContainSecret(String line) {
        return URL_PASSWORD.matcher(line).find() || SECRET_KEYWORD.matcher(line).find();
    }

    static String maskSecrets(String text) {
        return PASSWORD_ASSIGNMENT
                .matcher(URL_PASSWORD.matcher(text).replaceAll("$1***@"))
                .replaceAll("$1***");
    }

    /** Masks and truncates {@code word} for inclusion in an error message. */
    static String maskAndTruncate(String word) {
        String masked = maskSecrets(word);
        return masked.length() > MAX_DISPLAY_LENGTH ? masked.substring(0, MAX_DISPLAY_LENGTH) + "..." : masked;
    }
}
