package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.NoSuchAlgorithmException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.zookeeper.server.auth.DigestAuthenticationProvider;

/** A name and a secret, for ZooKeeper's {@code digest} scheme. */
public final class ZooKeeperLogin {
    /**
     * ZooKeeper stores an unsalted hash, which applications can read, so the secret must be long enough to resist brute
     * force.
     */
    private static final Pattern LOGIN_PATTERN = Pattern.compile("([\\w.@-]{1,64}):[!-~]{24,256}");

    private static final int MAX_FILE_BYTES = 4096;
    private static final CharMatcher PADDING = CharMatcher.whitespace().or(CharMatcher.is('\uFEFF'));

    private final String name;
    private final String text;

    private ZooKeeperLogin(String name, String text) {
        this.name = name;
        this.text = text;
    }

    /** Reads {@code NAME:SECRET}. An error names {@code source}, and never repeats the text. */
    public static ZooKeeperLogin parse(String text, String source) {
        Matcher parts = LOGIN_PATTERN.matcher(PADDING.trimFrom(text));
        if (!parts.matches()) {
            throw RingshiftException.usage(
                    ErrorCode.CREDENTIALS_MISSING,
                    source + " does not contain a ZooKeeper login. Expected one line, NAME:SECRET, with a random"
                            + " secret of 24 to 256 ASCII characters, such as the output of 'openssl rand -hex 16'.");
        }
        return new ZooKeeperLogin(parts.group(1), parts.group());
    }

    public static ZooKeeperLogin read(Path file) {
        try (InputStream bytes = Files.newInputStream(file)) {
            return parse(new String(bytes.readNBytes(MAX_FILE_BYTES), UTF_8), "The file " + file);
        } catch (IOException e) {
            // Omit the path from the message, in case the login itself was passed instead of a file name.
            String displayedPath = file.toString().contains(":") ? "" : " " + file;
            throw RingshiftException.usage(
                    ErrorCode.CREDENTIALS_MISSING,
                    "The ZooKeeper login file" + displayedPath
                            + " cannot be read. Create it, or check its path and owner.");
        }
    }

    public String getName() {
        return name;
    }

    byte[] getCredentials() {
        return text.getBytes(UTF_8);
    }

    /** As an ACL names it: {@code NAME:HASH}. */
    String getIdentity() {
        try {
            return DigestAuthenticationProvider.generateDigest(text);
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    @Override
    public String toString() {
        return name;
    }
}
