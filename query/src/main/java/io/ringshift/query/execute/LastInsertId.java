package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.collect.Lists;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Rows;
import io.ringshift.query.route.GeneratedIds;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.SetStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.math.BigInteger;
import java.util.Set;
import java.util.stream.IntStream;

/** Tracks {@code LAST_INSERT_ID()} for one logical connection, whose statements run on many pooled connections. */
final class LastInsertId {
    static final String FUNCTION = "LAST_INSERT_ID";
    static final String VARIABLE = "last_insert_id";

    private static final Set<String> WRITE_VERBS = Set.of("INSERT", "REPLACE", "UPDATE");
    /** The statements that can set the value, but whose replies have no field for it. */
    private static final Set<String> UNREPORTING_VERBS = Set.of("DELETE", "SELECT", "DO", "(");

    private long value;
    private boolean known = true;
    private boolean isSet;

    /** Whether any statement has changed the value. */
    boolean isSet() {
        return isSet;
    }

    void copyIfSet(LastInsertId other) {
        if (other.isSet) {
            set(other.value, other.known);
        }
    }

    private void set(long newValue, boolean isKnown) {
        value = newValue;
        known = isKnown;
        isSet = true;
    }

    static boolean isUsedIn(TokenizedStatement text) {
        return text.mayUseLastInsertId && text.anyMatch(i -> text.isCallAt(i, FUNCTION));
    }

    void setValue(long newValue) {
        set(newValue, true);
    }

    BigInteger getValue() throws UnsupportedStatementException {
        if (!known) {
            throw new UnsupportedStatementException(
                    "LAST_INSERT_ID() is unknown, because the previous statement that set it did not report its value. Insert rows that may be skipped one by one, and call LAST_INSERT_ID(value) in an INSERT, an UPDATE or a SELECT of one row.");
        }
        return new BigInteger(Long.toUnsignedString(value));
    }

    /** Rejects a statement that would read the value that it has set, because reads are substituted beforehand. */
    static void rejectReadAndWrite(TokenizedStatement text) throws UnsupportedStatementException {
        if (text.mayUseLastInsertId
                && !WRITE_VERBS.contains(text.getVerb())
                && text.anyMatch(
                        i -> text.isCallAt(i, FUNCTION) && !text.getToken(i + 2).is(")"))
                && text.anyMatch(i ->
                        (text.isCallAt(i, FUNCTION) && text.getToken(i + 2).is(")")) || isVariable(text.getToken(i)))) {
            throw new UnsupportedStatementException(
                    "Only an INSERT or UPDATE can both set and read LAST_INSERT_ID(). Use two statements.");
        }
    }

    private static boolean isVariable(SqlToken token) {
        return token.kind() == SqlToken.Kind.SYSTEM_VARIABLE
                && Set.of(VARIABLE, "identity").contains(SetStatement.getSessionVariableName(token));
    }

    void update(TokenizedStatement text, GeneratedIds ids, long insertId, long updateCount) {
        boolean isDriverGenerated = ids.firstGenerated() != 0;
        if (isDriverGenerated && ids.writesAllRows()) {
            set(ids.firstGenerated(), true);
        } else if (isDriverGenerated && ids.values().size() > 1) {
            set(0, false);
        } else if (insertId != 0
                && ((isDriverGenerated
                                ? insertId == ids.firstGenerated()
                                : ids.generates() && (ids.writesAllRows() || updateCount == 1))
                        || text.anyMatch(i -> text.isCallAt(i, FUNCTION)))) {
            set(insertId, true);
        }
    }

    /** Records a {@code LAST_INSERT_ID(value)} in a statement whose reply has no field for it. A query may return it as a column. */
    void updateFromResult(TokenizedStatement text, QueryResult result) {
        if (!text.mayUseLastInsertId || !UNREPORTING_VERBS.contains(text.getVerb())) {
            return;
        }
        int[] calls = IntStream.range(0, text.size())
                .filter(i -> text.isCallAt(i, FUNCTION))
                .toArray();
        if (calls.length == 0) {
            return;
        }
        SelectStatement select = SelectStatement.parse(text);
        int column = select == null
                        || select.hasStar()
                        || calls.length > 1
                        || select.clauses().hasClause("LIMIT")
                        || select.clauses().hasClause("HAVING")
                        || select.distinct()
                ? -1
                : Lists.transform(select.items(), SelectStatement.Item::expression)
                        .indexOf(new Span(calls[0], text.findClosingParenthesis(calls[0] + 1) + 1));
        // With several rows, the value is that of whichever a server evaluates last.
        byte[] returned = column >= 0
                        && result.results().get(0).rows() instanceof Rows.Buffered rows
                        && rows.values().size() == 1
                ? rows.values().get(0)[column]
                : null;
        set(returned == null ? 0 : new BigInteger(new String(returned, US_ASCII)).longValue(), returned != null);
    }

    /** Runs a procedure, which can read the value and change it. */
    QueryResult callProcedure(BackendConnection connection, ShardStatement call, ExecutionContext execution)
            throws QueryException {
        connection.execute("DO LAST_INSERT_ID(" + Long.toUnsignedString(value) + ")");
        QueryResult result = connection.execute(call, execution);
        value = readFromServer(connection);
        return result;
    }

    static long readFromServer(BackendConnection connection) throws QueryException {
        return Long.parseUnsignedLong(
                connection.queryRows("SELECT LAST_INSERT_ID()").get(0).get(0));
    }
}
