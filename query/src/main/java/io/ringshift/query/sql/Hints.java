package io.ringshift.query.sql;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Driver hints parsed from a statement's comments.
 *
 * @param key the literal of a comment of the form {@code ringshift key=LITERAL}
 * @param primary whether there is a comment {@code ringshift primary}
 */
public record Hints(@Nullable String key, boolean primary) {
    static final Hints NONE = new Hints(null, false);

    private static final Pattern START = Pattern.compile("(?i)\\s*ringshift\\s+(?=key\\s*=|primary\\s*$)");
    private static final Pattern KEY = Pattern.compile("(?i)key\\s*=\\s*(-?\\d++|0x\\p{XDigit}++|'[^'\\\\]*+')\\s*");

    /** Returns these hints plus any in the comment between the offsets {@code from} and {@code to}. */
    Hints withComment(String sql, int from, int to) throws UnsupportedStatementException {
        Matcher start = START.matcher(sql).region(from, to);
        if (!start.lookingAt()) {
            return this;
        }
        if (sql.regionMatches(true, start.end(), "primary", 0, "primary".length())) {
            return new Hints(key, true);
        }
        Matcher value = KEY.matcher(sql).region(start.end(), to);
        if (!value.matches()) {
            throw new UnsupportedStatementException(
                    "The hint ringshift key= requires an integer, a hexadecimal literal (0x...), or a"
                            + " single-quoted string without a quote or backslash.");
        }
        return new Hints(value.group(1), primary);
    }
}
