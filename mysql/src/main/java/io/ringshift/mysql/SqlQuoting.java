package io.ringshift.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Collection;
import java.util.HexFormat;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Turns names and values into SQL that means the same under every {@code sql_mode}. */
public final class SqlQuoting {
    private SqlQuoting() {}

    public static String quote(String identifier) {
        return "`" + identifier.replace("`", "``") + "`";
    }

    /** The identifiers, quoted, with commas between them. */
    public static String quoteAll(Collection<String> identifiers) {
        return identifiers.stream().map(SqlQuoting::quote).collect(Collectors.joining(", "));
    }

    /** The account {@code user@host}, quoted. */
    public static String quoteAccount(String account) {
        int at = account.lastIndexOf('@');
        return quote(account.substring(0, at)) + "@" + quote(account.substring(at + 1));
    }

    public static String toHexLiteral(byte[] value) {
        return "x'" + HexFormat.of().formatHex(value) + "'";
    }

    public static String toStringLiteral(String value) {
        return "_utf8mb4 " + toHexLiteral(value.getBytes(UTF_8));
    }

    /** Returns whether {@code identifier} occurs in {@code sql} as a whole word, ignoring case. Strings and comments count too, because the text may be dynamic SQL, or of an unknown {@code sql_mode}. */
    public static boolean containsIdentifier(String sql, String identifier) {
        String word = Pattern.quote(identifier.replace("`", "``"));
        return Pattern.compile("(?iuU)(?<![\\w$])" + word + "(?![\\w$])")
                .matcher(sql)
                .find();
    }
}
