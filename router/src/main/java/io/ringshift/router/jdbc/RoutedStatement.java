package io.ringshift.router.jdbc;

import com.google.common.primitives.Ints;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.backend.ExecutionContext.ExpectedResult;
import io.ringshift.query.backend.ExecutionContext.Limits;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.backend.JdbcRows;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Rows;
import io.ringshift.query.sql.BoundStatement;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The driver's {@link Statement}. */
class RoutedStatement implements Statement, SelfWrapper {
    final RoutedConnection connection;
    final List<BoundStatement> batch = new ArrayList<>(0);

    private final int type;
    private final List<RoutedResultSet> openResultSets = new ArrayList<>(1);
    private Limits limits = Limits.NONE;
    private int fetchSize;
    private boolean poolable;
    private boolean closesOnCompletion;
    private volatile boolean closed;
    private volatile @Nullable ExecutionContext currentExecution;

    private List<QueryResult.Result> results = List.of();
    private int resultIndex;
    private @Nullable RoutedResultSet rows;
    private @Nullable List<Long> keys;
    private @Nullable SQLWarning warnings;

    RoutedStatement(RoutedConnection connection, int type) {
        this.connection = connection;
        this.type = type;
    }

    /** A MySQL table has at most one AUTO_INCREMENT column, so only whether {@code columns} is empty matters. */
    static int toGeneratedKeysFlag(@Nullable Object columns) {
        return columns == null || java.lang.reflect.Array.getLength(columns) == 0
                ? NO_GENERATED_KEYS
                : RETURN_GENERATED_KEYS;
    }

    /** Executes {@code statement}, and returns whether its first result is a result set. */
    final boolean runStatement(BoundStatement statement, ExpectedResult expect, boolean returnGeneratedKeys)
            throws SQLException {
        ExecutionContext execution = createExecution(expect, returnGeneratedKeys);
        results = runExecution(execution, returnGeneratedKeys, session -> session.execute(statement, execution));
        return moveToResult(0);
    }

    final long[] runBatch(boolean returnGeneratedKeys) throws SQLException {
        ExecutionContext execution = createExecution(ExpectedResult.COUNT, returnGeneratedKeys);
        List<BoundStatement> statements = List.copyOf(batch);
        batch.clear();
        return runExecution(execution, returnGeneratedKeys, session -> session.executeBatch(statements, execution))
                .stream()
                .mapToLong(QueryResult.Result::count)
                .toArray();
    }

    private ExecutionContext createExecution(ExpectedResult expect, boolean returnGeneratedKeys) throws SQLException {
        checkOpen();
        discardResults();
        ExecutionContext.FetchMode fetch = type != ResultSet.TYPE_FORWARD_ONLY
                ? ExecutionContext.FetchMode.ALL
                : fetchSize == 0 ? ExecutionContext.FetchMode.DEFAULT : ExecutionContext.FetchMode.STREAM;
        return new ExecutionContext(expect, fetch, returnGeneratedKeys, limits);
    }

    private List<QueryResult.Result> runExecution(
            ExecutionContext execution, boolean returnGeneratedKeys, RoutedConnection.SessionCall<QueryResult> call)
            throws SQLException {
        currentExecution = execution;
        try {
            QueryResult queryResult = connection.callInSession(call);
            keys = returnGeneratedKeys ? queryResult.keys() : null;
            warnings = JdbcErrors.toSqlWarning(queryResult.warnings());
            return queryResult.results();
        } finally {
            currentExecution = null;
        }
    }

    private boolean moveToResult(int index) throws SQLException {
        resultIndex = index;
        Rows data = index < results.size() ? results.get(index).rows() : null;
        rows = data == null
                ? null
                : trackResultSet(new RoutedResultSet(
                        data instanceof Rows.Streamed streamed
                                ? new StreamedResultsetRows(streamed)
                                : JdbcRows.toConnectorRows((Rows.Buffered) data),
                        connection.getTemplateConnection(),
                        this,
                        type));
        return rows != null;
    }

    private RoutedResultSet trackResultSet(RoutedResultSet result) {
        openResultSets.add(result);
        return result;
    }

    private void discardResults() throws SQLException {
        closeOpenResultSets();
        results = List.of();
        rows = null;
        keys = null;
        warnings = null;
    }

    private void closeOpenResultSets() throws SQLException {
        while (!openResultSets.isEmpty()) {
            openResultSets.remove(openResultSets.size() - 1).closeWithoutNotification();
        }
    }

    final void onResultSetClosed() throws SQLException {
        for (RoutedResultSet resultSet : openResultSets) {
            if (!resultSet.isClosed()) {
                return;
            }
        }
        closed |= closesOnCompletion;
    }

    final void checkOpen() throws SQLException {
        connection.checkOpen();
        if (closed) {
            throw new SQLException("No operations allowed after statement closed.", "S1009");
        }
    }

    final ResultSet runQuery(BoundStatement statement) throws SQLException {
        runStatement(statement, ExpectedResult.ROWS, false);
        if (rows == null) {
            throw new SQLException("The statement returned no result set.", "S1009");
        }
        return rows;
    }

    @Override
    public ResultSet executeQuery(String sql) throws SQLException {
        return runQuery(connection.parseSql(sql));
    }

    @Override
    public long executeLargeUpdate(String sql, int keys) throws SQLException {
        runStatement(connection.parseSql(sql), ExpectedResult.COUNT, keys == RETURN_GENERATED_KEYS);
        return getLargeUpdateCount();
    }

    @Override
    public long executeLargeUpdate(String sql) throws SQLException {
        return executeLargeUpdate(sql, NO_GENERATED_KEYS);
    }

    @Override
    public long executeLargeUpdate(String sql, int[] keyColumns) throws SQLException {
        return executeLargeUpdate(sql, toGeneratedKeysFlag(keyColumns));
    }

    @Override
    public long executeLargeUpdate(String sql, String[] keyColumns) throws SQLException {
        return executeLargeUpdate(sql, toGeneratedKeysFlag(keyColumns));
    }

    @Override
    public int executeUpdate(String sql, int keys) throws SQLException {
        return Ints.saturatedCast(executeLargeUpdate(sql, keys));
    }

    @Override
    public int executeUpdate(String sql) throws SQLException {
        return executeUpdate(sql, NO_GENERATED_KEYS);
    }

    @Override
    public int executeUpdate(String sql, int[] keyColumns) throws SQLException {
        return executeUpdate(sql, toGeneratedKeysFlag(keyColumns));
    }

    @Override
    public int executeUpdate(String sql, String[] keyColumns) throws SQLException {
        return executeUpdate(sql, toGeneratedKeysFlag(keyColumns));
    }

    @Override
    public boolean execute(String sql, int keys) throws SQLException {
        return runStatement(connection.parseSql(sql), ExpectedResult.EITHER, keys == RETURN_GENERATED_KEYS);
    }

    @Override
    public boolean execute(String sql) throws SQLException {
        return execute(sql, NO_GENERATED_KEYS);
    }

    @Override
    public boolean execute(String sql, int[] keyColumns) throws SQLException {
        return execute(sql, toGeneratedKeysFlag(keyColumns));
    }

    @Override
    public boolean execute(String sql, String[] keyColumns) throws SQLException {
        return execute(sql, toGeneratedKeysFlag(keyColumns));
    }

    @Override
    public void addBatch(String sql) throws SQLException {
        checkOpen();
        batch.add(connection.parseSql(sql));
    }

    @Override
    public void clearBatch() {
        batch.clear();
    }

    @Override
    public long[] executeLargeBatch() throws SQLException {
        return runBatch(true);
    }

    @Override
    public int[] executeBatch() throws SQLException {
        return Arrays.stream(executeLargeBatch()).mapToInt(Ints::saturatedCast).toArray();
    }

    @Override
    public @Nullable ResultSet getResultSet() throws SQLException {
        checkOpen();
        return rows;
    }

    @Override
    public long getLargeUpdateCount() throws SQLException {
        checkOpen();
        return resultIndex < results.size() ? results.get(resultIndex).count() : -1;
    }

    @Override
    public int getUpdateCount() throws SQLException {
        return Ints.saturatedCast(getLargeUpdateCount());
    }

    @Override
    public boolean getMoreResults() throws SQLException {
        return getMoreResults(CLOSE_CURRENT_RESULT);
    }

    @Override
    public boolean getMoreResults(int current) throws SQLException {
        checkOpen();
        if (current == CLOSE_ALL_RESULTS) {
            closeOpenResultSets();
        } else if (current == CLOSE_CURRENT_RESULT && rows != null) {
            rows.closeWithoutNotification();
        }
        return moveToResult(resultIndex + 1);
    }

    @Override
    public ResultSet getGeneratedKeys() throws SQLException {
        checkOpen();
        if (keys == null) {
            throw new SQLException("Generated keys were not requested. Pass Statement.RETURN_GENERATED_KEYS.", "S1009");
        }
        return trackResultSet(RoutedResultSet.ofGeneratedKeys(keys, connection.getTemplateConnection(), this));
    }

    @Override
    public @Nullable SQLWarning getWarnings() {
        return warnings;
    }

    @Override
    public void clearWarnings() {
        warnings = null;
    }

    @Override
    public void cancel() throws SQLException {
        ExecutionContext execution = currentExecution;
        if (execution != null) {
            try {
                execution.cancel();
            } catch (QueryException e) {
                throw JdbcErrors.toSqlException(e);
            }
        }
    }

    @Override
    public void close() throws SQLException {
        closed = true;
        discardResults();
    }

    @Override
    public boolean isClosed() {
        return closed || connection.isClosed();
    }

    private static long requireNonNegative(long limit) throws SQLException {
        if (limit < 0) {
            throw new SQLException("A limit cannot be negative (was " + limit + ").", "S1009");
        }
        return limit;
    }

    @Override
    public void setLargeMaxRows(long max) throws SQLException {
        limits = new Limits(
                requireNonNegative(max), limits.maxFieldSize(), limits.timeoutSeconds(), limits.escapeProcessing());
    }

    @Override
    public long getLargeMaxRows() {
        return limits.maxRows();
    }

    @Override
    public void setMaxRows(int max) throws SQLException {
        setLargeMaxRows(max);
    }

    @Override
    public int getMaxRows() {
        return Ints.saturatedCast(limits.maxRows());
    }

    @Override
    public void setMaxFieldSize(int max) throws SQLException {
        limits = new Limits(
                limits.maxRows(), (int) requireNonNegative(max), limits.timeoutSeconds(), limits.escapeProcessing());
    }

    @Override
    public int getMaxFieldSize() {
        return limits.maxFieldSize();
    }

    @Override
    public void setQueryTimeout(int seconds) throws SQLException {
        limits = new Limits(
                limits.maxRows(), limits.maxFieldSize(), (int) requireNonNegative(seconds), limits.escapeProcessing());
    }

    @Override
    public int getQueryTimeout() {
        return limits.timeoutSeconds();
    }

    @Override
    public void setEscapeProcessing(boolean enabled) {
        limits = new Limits(limits.maxRows(), limits.maxFieldSize(), limits.timeoutSeconds(), enabled);
    }

    @Override
    public void setFetchSize(int rows) {
        fetchSize = rows;
    }

    @Override
    public int getFetchSize() {
        return fetchSize;
    }

    @Override
    public void setFetchDirection(int direction) {}

    @Override
    public int getFetchDirection() {
        return ResultSet.FETCH_FORWARD;
    }

    @Override
    public void setCursorName(String name) {}

    @Override
    public int getResultSetConcurrency() {
        return ResultSet.CONCUR_READ_ONLY;
    }

    @Override
    public int getResultSetType() {
        return type;
    }

    @Override
    public int getResultSetHoldability() {
        return ResultSet.HOLD_CURSORS_OVER_COMMIT;
    }

    @Override
    public Connection getConnection() {
        return connection;
    }

    @Override
    public void setPoolable(boolean enabled) {
        poolable = enabled;
    }

    @Override
    public boolean isPoolable() {
        return poolable;
    }

    @Override
    public void closeOnCompletion() {
        closesOnCompletion = true;
    }

    @Override
    public boolean isCloseOnCompletion() {
        return closesOnCompletion;
    }
}
