package io.ringshift.query.sql;

import com.google.common.base.CharMatcher;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlScanner;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlToken.Kind;
import io.ringshift.query.result.QueryException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Applies the driver's limits and hints to the tokens of a {@link SqlScanner}. Planning, routing, guards and rewrites all work on these tokens.
 */
public final class SqlLexer {
    public static final int MAX_LENGTH = 64 << 20;
    public static final int MAX_TOKENS = 2_000_000;
    public static final int MAX_DEPTH = 64;

    /**
     * Upper estimates of the heap that planning and routing need, in bytes. Tokens in value lists cost less than tokens
     * of rows, predicates and select items.
     */
    private static final int HEAP_PER_CHARACTER = 10;

    private static final int HEAP_PER_LIST_TOKEN = 128;
    private static final int HEAP_PER_OTHER_TOKEN = 512;
    private static final int HEAP_PER_PARAMETER = 768;
    /** A shorter statement fits any heap, and is not scanned for its estimate. */
    private static final int MIN_WEIGHTED_LENGTH = 1 << 16;

    static final long MAX_HEAP_BYTES = Runtime.getRuntime().maxMemory();

    private static final CharMatcher EMPTY_CHARACTERS = CharMatcher.anyOf(" \t\n\013\f\r;");

    private final String sql;
    private final TokenList tokens = new TokenList();
    private long estimatedHeapBytes;
    private int parameterCount;

    private Hints hints = Hints.NONE;

    private SqlLexer(String sql) {
        this.sql = sql;
    }

    /** Tokenizes {@code sql} without a server, as the oldest supported one would. */
    public static TokenizedStatement tokenize(String sql, SqlDialect dialect) throws QueryException {
        return tokenize(sql, dialect, ExecutableComments.OLDEST_SERVER);
    }

    /** The result's SQL has no executable comments. A statement of only comments has no tokens. */
    public static TokenizedStatement tokenize(String sql, SqlDialect dialect, ExecutableComments comments)
            throws QueryException {
        if (sql.length() > MAX_LENGTH) {
            throw createLimitError(MAX_LENGTH + " characters");
        }
        if (EMPTY_CHARACTERS.matchesAllOf(sql)) {
            throw new QueryException(QueryException.Kind.SYNTAX, "Query was empty", "42000", 1065, null);
        }
        TokenizedStatement text = new SqlLexer(sql).readAll(dialect, comments);
        return text != null
                ? text
                : Objects.requireNonNull(new SqlLexer(comments.resolve(sql, dialect)).readAll(dialect, comments));
    }

    private static UnsupportedStatementException createLimitError(String limit) {
        return new UnsupportedStatementException(
                "The statement exceeds the limit of " + limit + ". Split it into smaller statements.");
    }

    private void reserveHeap(long bytes) throws UnsupportedStatementException {
        estimatedHeapBytes += bytes;
        if (estimatedHeapBytes > MAX_HEAP_BYTES) {
            throw new UnsupportedStatementException("The statement (" + sql.length()
                    + " characters) exceeds the limit for planning with a maximum heap of "
                    + (MAX_HEAP_BYTES >> 20) + " MiB. Split it into smaller statements, pass long values as parameters,"
                    + " or raise -Xmx.");
        }
    }

    /**
     * The length of an ASCII text whose copies need as much heap as those of {@code sql}. One other character can double
     * the size of a whole string, and each takes up to three bytes in a packet.
     */
    static long getWeightedLength(String sql) {
        int nonAsciiCount = sql.length() < MIN_WEIGHTED_LENGTH
                ? 0
                : CharMatcher.ascii().negate().countIn(sql);
        return nonAsciiCount == 0 ? sql.length() : 2L * sql.length() + nonAsciiCount;
    }

    /** Returns null at the first executable comment. */
    private @Nullable TokenizedStatement readAll(SqlDialect dialect, ExecutableComments comments)
            throws QueryException {
        SqlScanner scanner = new SqlScanner(sql, dialect, false);
        reserveHeap(getWeightedLength(sql) * HEAP_PER_CHARACTER);
        for (SqlToken token = scanner.readNext(); token.kind() != Kind.NONE; token = scanner.readNext()) {
            switch (token.kind()) {
                case UNCLOSED -> throw createSyntaxError("a " + token.text() + " is not closed");
                case COMMENT -> {
                    if (comments.isExecutable(sql, token.start())) {
                        return null;
                    }
                    hints = hints.withComment(sql, token.start() + 2, token.end() - 2);
                }
                default -> addToken(token);
            }
        }
        SqlToken last = tokens.get(tokens.size() - 1);
        if (last.depth() > 0 || last.is("(")) {
            throw createSyntaxError("a parenthesis is not closed");
        }
        while (tokens.get(tokens.size() - 1).is(";")) {
            tokens.removeLast();
        }
        return new TokenizedStatement(sql, tokens, parameterCount, hints, dialect);
    }

    private void addToken(SqlToken token) throws QueryException {
        if (token.depth() < 0) {
            throw createSyntaxError("a closing parenthesis is unmatched");
        } else if (tokens.size() == MAX_TOKENS) {
            throw createLimitError(MAX_TOKENS + " tokens");
        } else if (token.depth() == MAX_DEPTH && token.is("(")) {
            throw createLimitError(MAX_DEPTH + " nested parentheses");
        }
        tokens.add(token);
        if (token.kind() == Kind.PARAMETER) {
            parameterCount++;
        }
        reserveHeap(estimateHeapBytes(token));
    }

    private static int estimateHeapBytes(SqlToken token) {
        if (token.kind() == Kind.PARAMETER) {
            return HEAP_PER_PARAMETER;
        }
        boolean inList = token.depth() > 0 && (token.isValue() || token.is(","));
        return inList ? HEAP_PER_LIST_TOKEN : HEAP_PER_OTHER_TOKEN;
    }

    /** Returns an upper estimate of the heap that the tokens of {@code sql} and its plan need, without keeping any. */
    public static long estimateTokenHeapBytes(String sql, SqlDialect dialect) {
        SqlScanner scanner = new SqlScanner(sql, dialect, true);
        long bytes = 0;
        for (SqlToken token = scanner.readNext(); token.kind() != Kind.NONE; token = scanner.readNext()) {
            bytes += estimateHeapBytes(token);
        }
        return bytes;
    }

    public static QueryException createSyntaxError(String reason) {
        return new QueryException(
                QueryException.Kind.SYNTAX, "Cannot parse the statement: " + reason + ".", "42000", 1064, null);
    }
}
