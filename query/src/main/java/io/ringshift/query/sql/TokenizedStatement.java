package io.ringshift.query.sql;

import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlToken;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** A statement's SQL text and tokens. Statements with equal {@link #normalizedSql} have the same token at each index. */
public final class TokenizedStatement {
    private static final Set<String> VERBS_AFTER_WITH = Set.of("SELECT", "UPDATE", "DELETE", "TABLE", "VALUES");
    private static final Set<String> PINNING_VERBS = Set.of("LOCK", "UNLOCK", "FLUSH", "CALL");
    private static final Set<String> SESSION_VERBS = Set.of("SET", "SHOW", "CALL", "PREPARE", "EXECUTE", "DEALLOCATE");
    private static final Set<String> SESSION_FUNCTIONS =
            Set.of("FOUND_ROWS", "ROW_COUNT", "CONNECTION_ID", "USER", "SESSION_USER", "SYSTEM_USER");
    private static final Set<String> NO_SPACE_AFTER = Set.of("(", ".");
    private static final Set<String> NO_SPACE_BEFORE = Set.of(")", ",", ".");

    /** Upper estimates of the heap that each shard's copy of a statement needs, in bytes. */
    private static final int HEAP_PER_SENT_CHARACTER = 8;

    private static final int HEAP_PER_SENT_PARAMETER = 256;
    private static final int HEAP_PER_INSERT_TOKEN = 32;

    public final String sql;
    public final int parameterCount;
    public final Hints hints;
    /** Whether it has the name LAST_INSERT_ID. Most do not, and need not be searched. */
    public final boolean mayUseLastInsertId;
    /** Whether it may read the schema, by its verb or through information_schema, or else has only comments. */
    public final boolean needsSchemaResolution;

    /** Whether it may lock tables or create a temporary one, which needs a connection that the session keeps. */
    public final boolean mayPinConnection;

    /** Whether it has a name that ends as those of the functions for named locks do. */
    public final boolean mayUseNamedLock;

    /** Whether it may read or change what a session keeps outside its connections, such as variables or warnings. */
    public final boolean usesSessionState;

    /** Whether it has {@code @a :=} or {@code INTO @a}. */
    public final boolean assignsUserVariable;

    /** The token index of the offset in its outermost {@code LIMIT}, or -1. */
    public final int limitOffsetIndex;

    /** The dialect in which it was tokenized. */
    public final SqlDialect dialect;

    /** The statement without its values and comments. */
    public final String normalizedSql;

    private final TokenList tokens;
    private @Nullable Fingerprint fingerprint;

    private final String verb;

    /** The last plan of this text, cached by the planner so that a prepared statement skips the plan cache lookup. */
    public volatile @Nullable Object cachedPlan;

    /** Token range: {@code from} is inclusive, {@code to} exclusive. */
    public record Span(int from, int to) {
        public boolean isEmpty() {
            return to <= from;
        }

        public boolean isSingle() {
            return to == from + 1;
        }
    }

    TokenizedStatement(String sql, TokenList tokens, int parameterCount, Hints hints, SqlDialect dialect) {
        this.dialect = dialect;
        this.hints = hints;
        this.sql = sql;
        this.tokens = tokens;
        this.parameterCount = parameterCount;
        StringBuilder text = new StringBuilder();
        boolean hasLastInsertIdToken = false;
        boolean namesInformationSchema = false;
        boolean hasLockFunctionName = false;
        boolean hasSessionToken = false;
        boolean hasAssignment = false;
        int offsetIndex = -1;
        for (int i = 0; i < tokens.size(); i++) {
            SqlToken token = tokens.get(i);
            hasLockFunctionName |=
                    token.word().endsWith("_LOCK") || token.word().endsWith("_LOCKS");
            if (token.kind() == SqlToken.Kind.USER_VARIABLE) {
                hasSessionToken = true;
                hasAssignment |= getToken(i + 1).is(":=") || getToken(i - 1).is("INTO");
            } else if (token.is("LIMIT") && token.depth() == 0) {
                offsetIndex = getToken(i + 2).is(",") ? i + 1 : getToken(i + 2).is("OFFSET") ? i + 3 : -1;
            } else if (token.is("SQL_CALC_FOUND_ROWS")
                    || (token.is(")")
                            && getToken(i - 1).is("(")
                            && SESSION_FUNCTIONS.contains(getToken(i - 2).text().toUpperCase(Locale.ROOT)))) {
                hasSessionToken = true;
            }
            namesInformationSchema |= token.matchesName("information_schema");
            hasSessionToken |= token.kind() == SqlToken.Kind.SYSTEM_VARIABLE;
            hasLastInsertIdToken |= token.matchesName("LAST_INSERT_ID");
            if (i > 0 && !getToken(i - 1).isAnyOf(NO_SPACE_AFTER) && !token.isAnyOf(NO_SPACE_BEFORE)) {
                text.append(' ');
            }
            if (token.isValue()) {
                text.append(token.kind() == SqlToken.Kind.STRING ? "'?'" : "?");
            } else {
                text.append(sql, token.start(), token.end());
            }
        }
        this.mayUseLastInsertId = hasLastInsertIdToken;
        this.verb = getToken(getVerbIndex()).word();
        this.needsSchemaResolution =
                namesInformationSchema || size() == 0 || verb.equals("SHOW") || ShowStatement.isDescribeVerb(verb);
        this.mayPinConnection = PINNING_VERBS.contains(verb) || getToken(1).is("TEMPORARY");
        this.usesSessionState = hasSessionToken
                || hasLastInsertIdToken
                || SESSION_VERBS.contains(verb)
                || matchesKeywords(0, "DROP", "PREPARE");
        this.assignsUserVariable = hasAssignment;
        this.limitOffsetIndex = offsetIndex;
        this.mayUseNamedLock = hasLockFunctionName;
        this.normalizedSql = text.toString();
    }

    public Fingerprint getFingerprint() {
        // Threads that race here make equal records.
        Fingerprint cached = fingerprint == null ? Fingerprint.of(this) : fingerprint;
        fingerprint = cached;
        return cached;
    }

    /** Rejects the statement if the copies that {@code shardCount} shards are sent at once could fill half the heap. */
    public void checkHeapForShards(int shardCount) throws UnsupportedStatementException {
        // The rows of an insert are divided among the shards, at the cost of one edit for each row and shard.
        long bytesPerShard = isInsert()
                ? (long) size() * HEAP_PER_INSERT_TOKEN
                : SqlLexer.getWeightedLength(sql) * HEAP_PER_SENT_CHARACTER
                        + (long) parameterCount * HEAP_PER_SENT_PARAMETER;
        if (shardCount > 1 && bytesPerShard * shardCount > SqlLexer.MAX_HEAP_BYTES / 2) {
            throw new UnsupportedStatementException(
                    "The statement (" + sql.length() + " characters) exceeds the limit for sending to "
                            + shardCount + " shards with a maximum heap of " + (SqlLexer.MAX_HEAP_BYTES >> 20)
                            + " MiB. Split it into smaller statements, or raise -Xmx.");
        }
    }

    public boolean locksRows() {
        return anyMatch(this::startsLockingClause);
    }

    public boolean startsLockingClause(int index) {
        return matchesKeywords(index, "FOR", "UPDATE")
                || matchesKeywords(index, "FOR", "SHARE")
                || matchesKeywords(index, "LOCK", "IN");
    }

    public boolean startsIntoVariables(int index) {
        return getToken(index).is("INTO") && getToken(index + 1).kind() == SqlToken.Kind.USER_VARIABLE;
    }

    public int size() {
        return tokens.size();
    }

    public SqlToken getToken(int index) {
        return tokens.get(index);
    }

    /** Returns the token index of the statement's verb, such as SELECT or UPDATE. */
    public int getVerbIndex() {
        if (getToken(0).is("WITH")) {
            int verb = findKeyword(1, VERBS_AFTER_WITH, 0);
            return verb < size() ? verb : 0;
        }
        return getToken(0).is("{") ? 1 : 0;
    }

    public String getVerb() {
        return verb;
    }

    /**
     * Returns the index of the first of {@code keywords} at {@code depth}, starting at {@code from}; {@link #size} if
     * there is none.
     */
    public int findKeyword(int from, Set<String> keywords, int depth) {
        int i = from;
        while (i < size() && !(getToken(i).depth() == depth && getToken(i).isAnyOf(keywords))) {
            i++;
        }
        return i;
    }

    /** Whether it is a SELECT of some kind. */
    public boolean isQuery() {
        return getVerb().equals("SELECT") || getToken(0).is("(") || getVerb().equals("WITH");
    }

    /** Whether it is an INSERT or a REPLACE. */
    public boolean isInsert() {
        return verb.equals("INSERT") || verb.equals("REPLACE");
    }

    public boolean anyMatchOutsideSubqueries(Span span, IntPredicate predicate) {
        for (int i = span.from(); i < span.to(); i++) {
            if (matchesKeywords(i, "(", "SELECT") || matchesKeywords(i, "(", "WITH")) {
                i = findClosingParenthesis(i);
            } else if (predicate.test(i)) {
                return true;
            }
        }
        return false;
    }

    public boolean anyMatch(IntPredicate predicate) {
        return anyMatch(new Span(0, size()), predicate);
    }

    public boolean anyMatch(Span span, IntPredicate predicate) {
        for (int i = span.from(); i < span.to(); i++) {
            if (predicate.test(i)) {
                return true;
            }
        }
        return false;
    }

    public boolean hasKeyword(String keyword) {
        return anyMatch(i -> getToken(i).is(keyword));
    }

    /** Returns whether the consecutive tokens starting at {@code from} equal {@code keywords}. */
    public boolean matchesKeywords(int from, String... keywords) {
        for (int i = 0; i < keywords.length; i++) {
            if (!getToken(from + i).is(keywords[i])) {
                return false;
            }
        }
        return true;
    }

    public boolean isCallAt(int index, String function) {
        return getToken(index).matchesName(function)
                && getToken(index + 1).is("(")
                && !getToken(index - 1).is(".");
    }

    /** The index of the parenthesis that closes the one at {@code open}. */
    public int findClosingParenthesis(int open) {
        int depth = getToken(open).depth();
        int i = open + 1;
        while (i < size() && getToken(i).depth() > depth) {
            i++;
        }
        return i;
    }

    public List<Span> splitItems(Span list) {
        return splitItems(list.from(), list.to());
    }

    /** The items of a comma-separated list. */
    public List<Span> splitItems(int from, int to) {
        List<Span> items = new ArrayList<>();
        int start = from;
        for (int i = from; i < to; i++) {
            if (getToken(i).is(",") && getToken(i).depth() == getToken(from).depth()) {
                items.add(new Span(start, i));
                start = i + 1;
            }
        }
        if (from < to) {
            items.add(new Span(start, to));
        }
        return items;
    }

    /** A span as it was written. */
    public String getSourceText(Span span) {
        return span.isEmpty()
                ? ""
                : sql.substring(
                        getToken(span.from()).start(), getToken(span.to() - 1).end());
    }
}
