package io.ringshift.mysql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.HexFormat;
import java.util.Optional;
import java.util.Set;

/**
 * The statement that created a view, routine or trigger. The definitions in {@code information_schema} have lost
 * escapes, character set introducers and supplementary characters, and {@code SHOW CREATE} returns bytes in the
 * character set of the client that created the object.
 *
 * @param sql text that creates an identical object when it is sent as UTF-8 under the other two settings
 * @param sqlMode empty for a view, which the server always prints with backslash escapes
 * @param collation the {@code collation_connection} at creation, which the object's string literals have
 */
public record StoredSql(String sql, String sqlMode, String collation) {
    private static final Set<String> UTF8_CHARSETS = Set.of("utf8", "utf8mb3", "utf8mb4", "ascii", "binary");

    /**
     * Runs {@code SHOW CREATE}. The session must have {@code character_set_results = NULL}, and for a view no
     * {@code ANSI_QUOTES}.
     *
     * @param kind {@code VIEW}, {@code PROCEDURE}, {@code FUNCTION} or {@code TRIGGER}
     * @return empty if the account may not see a routine's body
     */
    public static Optional<StoredSql> read(AdminConnection session, String kind, String quotedName) {
        boolean isView = kind.equals("VIEW");
        int sqlIndex = isView ? 2 : 3;
        return session.queryFirst("SHOW CREATE " + kind + " " + quotedName, row -> {
                    byte[] printed = row.getBytes(sqlIndex);
                    if (printed == null) {
                        return Optional.<StoredSql>empty();
                    }
                    String sqlMode = isView ? "" : row.getString(2);
                    String charset = row.getString(sqlIndex + 1);
                    String sql = UTF8_CHARSETS.contains(charset)
                            ? decodeUtf8(printed, sqlMode)
                            : decodeOnServer(session, printed, charset, sqlMode);
                    return Optional.of(new StoredSql(sql, sqlMode, row.getString(sqlIndex + 2)));
                })
                .orElseThrow();
    }

    /** Decodes UTF-8 text. Literals in other character sets, such as {@code _latin1'é'}, become hexadecimal. */
    public static String decodeUtf8(byte[] printed, String sqlMode) {
        SqlTokens tokens = SqlTokens.of(new String(printed, ISO_8859_1), sqlMode);
        String encoded =
                tokens.replaceStrings(index -> isUtf8(tokens.getSource(index).getBytes(ISO_8859_1))
                        ? tokens.getSource(index)
                        : " " + SqlQuoting.toHexLiteral(tokens.get(index).text().getBytes(ISO_8859_1)));
        return new String(encoded.getBytes(ISO_8859_1), UTF_8);
    }

    /** Java's character sets differ from the server's in some code points, so the server converts. */
    private static String decodeOnServer(AdminConnection session, byte[] printed, String charset, String sqlMode) {
        String sql = session.queryString("SELECT CONVERT(CONVERT(" + SqlQuoting.toHexLiteral(printed) + " USING "
                        + charset + ") USING utf8mb4)")
                .orElseThrow();
        SqlTokens tokens = SqlTokens.of(sql, sqlMode);
        // An introducer labels the client's bytes, so they must not be transcoded.
        return tokens.replaceStrings(index -> hasIntroducer(tokens, index)
                ? decodeUtf8(encodeOnServer(session, tokens.getSource(index), charset), sqlMode)
                : tokens.getSource(index));
    }

    /** The bytes of {@code text} in one of the server's character sets. */
    public static byte[] encodeOnServer(AdminConnection session, String text, String charset) {
        return HexFormat.of()
                .parseHex(session.queryString(
                                "SELECT HEX(CONVERT(" + SqlQuoting.toStringLiteral(text) + " USING " + charset + "))")
                        .orElseThrow());
    }

    private static boolean isUtf8(byte[] bytes) {
        return Arrays.equals(new String(bytes, UTF_8).getBytes(UTF_8), bytes);
    }

    /** Whether the literal at {@code index} follows a character set introducer, such as {@code _latin1}. */
    public static boolean hasIntroducer(SqlTokens tokens, int index) {
        return tokens.get(index - 1).word().matches("_\\p{Alnum}+");
    }

    /** The body of a trigger. */
    public String getTriggerBody() {
        SqlTokens tokens = SqlTokens.of(sql, sqlMode);
        return sql.substring(
                        tokens.get(tokens.indexOf("FOR", "EACH", "ROW") + 2).end())
                .strip();
    }
}
