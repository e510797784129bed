package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.base.CharMatcher;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.TokenizedStatement;
import java.math.BigInteger;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Handles the parameters that a server reads differently from the literals that routing and merging may put in their place. */
final class ClauseParameters {
    private static final Set<String> AFTER_TERM_LIST = Set.of(
            "LIMIT",
            "FOR",
            "LOCK",
            "INTO",
            "HAVING",
            "WITH",
            "WINDOW",
            "ORDER",
            "UNION",
            "EXCEPT",
            "INTERSECT",
            "ON",
            "SEPARATOR");
    private static final CharMatcher DIGIT = CharMatcher.inRange('0', '9');

    /** The length of the largest unsigned 64-bit number. */
    private static final int MAX_COUNT_LENGTH = 20;

    private ClauseParameters() {}

    /**
     * Returns SQL that means the same with literals. A literal would be concatenated with a quoted alias. As a whole term of
     * {@code ORDER BY} or {@code GROUP BY}, it would be a column's position, where a parameter is a constant.
     */
    static String disambiguate(TokenizedStatement text) {
        StringBuilder sql = new StringBuilder();
        int copiedOffset = 0;
        BitSet depthsInTermList = new BitSet();
        int depth = 0;
        for (int i = 1; i < text.size(); i++) {
            SqlToken token = text.getToken(i);
            SqlToken previous = text.getToken(i - 1);
            depth = previous.is("(") ? depth + 1 : previous.is(")") ? Math.max(0, depth - 1) : depth;
            if (token.is("BY") && previous.is("ORDER", "GROUP")) {
                depthsInTermList.set(depth);
            } else if (token.isAnyOf(AFTER_TERM_LIST) || token.is(")")) {
                depthsInTermList.clear(depth);
            } else if (token.kind() == SqlToken.Kind.PARAMETER) {
                SqlToken next = text.getToken(i + 1);
                boolean isTerm = depthsInTermList.get(depth) && previous.is("BY", ",") && endsTerm(next);
                if (isTerm || next.kind() == SqlToken.Kind.STRING) {
                    sql.append(text.sql, copiedOffset, token.start()).append(isTerm ? " ISNULL(?)" : "? AS ");
                    copiedOffset = token.end();
                }
            }
        }
        return copiedOffset == 0
                ? text.sql
                : sql.append(text.sql, copiedOffset, text.sql.length()).toString();
    }

    private static boolean endsTerm(SqlToken token) {
        return token.kind() == SqlToken.Kind.NONE
                || token.is(",", ")", ";", "ASC", "DESC")
                || token.isAnyOf(AFTER_TERM_LIST);
    }

    /** Returns the indexes of the parameters that are a count or an offset of {@code LIMIT}, or null if there is none. */
    static @Nullable BitSet findCounts(TokenizedStatement text) {
        BitSet indexes = new BitSet(0);
        for (int i = 1; i < text.size(); i++) {
            SqlToken previous = text.getToken(i - 1);
            if (text.getToken(i).kind() == SqlToken.Kind.PARAMETER
                    && (previous.is("LIMIT", "OFFSET")
                            || (i >= 3
                                    && previous.is(",")
                                    && text.getToken(i - 3).is("LIMIT")))) {
                indexes.set(text.getToken(i).parameterIndex());
            }
        }
        return indexes.isEmpty() ? null : indexes;
    }

    /** Replaces the {@code parameters} at {@code countIndexes} with integers. Unlike a literal, each may be text or NULL. */
    static void normalizeCounts(List<BindValue> parameters, BitSet countIndexes) throws QueryException {
        for (int i = countIndexes.nextSetBit(0); i >= 0; i = countIndexes.nextSetBit(i + 1)) {
            parameters.set(i, toCount(parameters.get(i)));
        }
    }

    private static BindValue toCount(BindValue parameter) throws QueryException {
        Object argument = parameter.argument();
        if (argument instanceof Long count && count < 0) {
            throw ServerError.OUT_OF_RANGE.create("signed integer value is out of range in 'mysqld_stmt_execute'");
        } else if (argument instanceof Long || argument instanceof BigInteger) {
            return parameter;
        } else if (argument == null) {
            return BindValue.of(0);
        }
        String digits = argument instanceof byte[] bytes
                ? new String(bytes, US_ASCII)
                : argument instanceof String string ? string : "";
        if (digits.isEmpty() || digits.length() > MAX_COUNT_LENGTH || !DIGIT.matchesAllOf(digits)) {
            throw ServerError.WRONG_ARGUMENTS.create("Incorrect arguments to mysqld_stmt_execute");
        }
        return BindValue.of(
                new BigInteger(digits).min(BigInteger.valueOf(Long.MAX_VALUE)).longValue());
    }
}
