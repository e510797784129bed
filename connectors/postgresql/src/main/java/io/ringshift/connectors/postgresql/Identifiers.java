package io.ringshift.connectors.postgresql;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.List;
import java.util.stream.Collectors;

/** Quotes and validates PostgreSQL identifiers. The server truncates long ones, which could make two names collide. */
final class Identifiers {
    private static final int MAX_IDENTIFIER_BYTES = 63;

    private Identifiers() {}

    static boolean fitsMaxLength(String name) {
        return name.getBytes(UTF_8).length <= MAX_IDENTIFIER_BYTES;
    }

    /** Rejects a name that is too long. */
    static String quote(String name) {
        if (!fitsMaxLength(name)) {
            throw RingshiftException.refused(
                    ErrorCode.LIMIT_EXCEEDED,
                    "The name " + name + " exceeds PostgreSQL's limit of " + MAX_IDENTIFIER_BYTES
                            + " bytes. Rename a table with 'target', or a column with AS in a select.");
        }
        return '"' + name.replace("\"", "\"\"") + '"';
    }

    /** A string literal. The JDBC driver and the server read it alike under any {@code standard_conforming_strings}. */
    static String quoteLiteral(String text) {
        return "E'" + text.replace("\\", "\\\\").replace("'", "\\047") + "'";
    }

    static String quoteAll(List<String> names) {
        return names.stream().map(Identifiers::quote).collect(Collectors.joining(", "));
    }

    /** MySQL names an index within its table, and PostgreSQL within its schema. */
    static String buildIndexName(String table, String index) {
        String hash = "_"
                + Hashing.sha256()
                        .hashString(table + "\0" + index, UTF_8)
                        .toString()
                        .substring(0, 8);
        String name = table + "_" + index;
        while (!fitsMaxLength(name + hash)) {
            name = name.substring(0, name.offsetByCodePoints(name.length(), -1));
        }
        return name + hash;
    }
}
