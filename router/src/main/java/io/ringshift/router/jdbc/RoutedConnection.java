package io.ringshift.router.jdbc;

import com.google.common.collect.ImmutableBiMap;
import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.jdbc.JdbcConnection;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.outbox.OutboxConnection;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.execute.ClientSession;
import io.ringshift.query.execute.ExplainResult;
import io.ringshift.query.execute.Router;
import io.ringshift.query.execute.SessionOutboxConnection;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import java.sql.Array;
import java.sql.Blob;
import java.sql.CallableStatement;
import java.sql.Clob;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.NClob;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLClientInfoException;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLWarning;
import java.sql.SQLXML;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Struct;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The driver's {@link Connection}. It is cheap to open: the connections to shards are pooled behind it. */
public final class RoutedConnection implements Connection, SelfWrapper {
    /** MySQL's names for JDBC's isolation levels. */
    private static final ImmutableBiMap<Integer, String> ISOLATION_LEVELS = ImmutableBiMap.of(
            TRANSACTION_READ_UNCOMMITTED,
            "READ-UNCOMMITTED",
            TRANSACTION_READ_COMMITTED,
            "READ-COMMITTED",
            TRANSACTION_REPEATABLE_READ,
            "REPEATABLE-READ",
            TRANSACTION_SERIALIZABLE,
            "SERIALIZABLE");

    private final Router router;
    private final String url;
    private final Runnable onClose;
    private final ClientSession session;
    private final OutboxConnection outboxConnection;
    private final ReentrantLock lock = new ReentrantLock();
    private final AtomicBoolean closed = new AtomicBoolean();
    private final Properties clientInfo = new Properties();
    private int savepointCount;

    @FunctionalInterface
    interface SessionCall<T> {
        T apply(ClientSession session) throws QueryException, SQLException;
    }

    @FunctionalInterface
    private interface SessionAction {
        void accept(ClientSession session) throws QueryException, SQLException;
    }

    private record NamedSavepoint(String name) implements Savepoint {
        @Override
        public int getSavepointId() throws SQLException {
            throw new SQLException("Only named savepoints are supported.", "S1009");
        }

        @Override
        public String getSavepointName() {
            return name;
        }
    }

    /**
     * {@code url} must not contain a password. {@code referenceSupplier} supplies references that keep the router open after its
     * last connection closes.
     */
    public RoutedConnection(
            Router router, String url, Runnable onClose, Supplier<OutboxConnection.RouterReference> referenceSupplier) {
        this.router = router;
        this.url = url;
        this.onClose = onClose;
        this.session = new ClientSession(router);
        this.outboxConnection = new SessionOutboxConnection(router, session) {
            @Override
            public RouterReference retainRouter() {
                return referenceSupplier.get();
            }

            @Override
            public Connection getConnection() {
                return RoutedConnection.this;
            }

            @Override
            public Connection openUnpooled() throws SQLException {
                return router.getDerivedTableUpdater().openConnection();
            }
        };
    }

    /** Returns this connection's adapter for the outbox. */
    public OutboxConnection getOutboxConnection() {
        return outboxConnection;
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        if (type != OutboxConnection.class) {
            return SelfWrapper.super.unwrap(type);
        }
        checkOpen();
        return type.cast(outboxConnection);
    }

    @Override
    public boolean isWrapperFor(Class<?> type) throws SQLException {
        return type == OutboxConnection.class || SelfWrapper.super.isWrapperFor(type);
    }

    /**
     * Returns the current route of {@code sql} without side effects, or throws the error with which it would be
     * rejected.
     */
    public ExplainResult explain(String sql) throws SQLException {
        BoundStatement statement = parseSql(sql);
        return callInSession(session -> ExplainResult.of(session, statement));
    }

    BoundStatement parseSql(String sql) throws SQLException {
        try {
            return new BoundStatement(session.getPlanCache().tokenize(requireArgument(sql, "sql")), null);
        } catch (QueryException e) {
            throw JdbcErrors.toSqlException(e);
        }
    }

    /** Calls {@code call} on a connection to the home shard that is outside the transaction. */
    <T> T callOnHome(AdminConnection.Call<T> call) throws SQLException {
        return callInSession(session -> session.runOnHome(home -> home.call(call)));
    }

    <T> T callInSession(SessionCall<T> call) throws SQLException {
        lock.lock();
        try {
            checkOpen();
            return call.apply(session);
        } catch (QueryException e) {
            throw JdbcErrors.toSqlException(e);
        } catch (RuntimeException e) {
            throw JdbcErrors.toSqlException(QueryException.ofUnexpected(e));
        } finally {
            lock.unlock();
        }
    }

    private void runInSession(SessionAction action) throws SQLException {
        callInSession(session -> {
            action.accept(session);
            return true;
        });
    }

    /** JDBC reports an invalid argument as an {@link SQLException}. */
    static <T> T requireArgument(@Nullable T value, String name) throws SQLException {
        if (value == null) {
            throw new SQLException("The argument '" + name + "' must not be null.", "S1009");
        }
        return value;
    }

    void checkOpen() throws SQLException {
        if (isClosed()) {
            throw new SQLNonTransientConnectionException("No operations allowed after connection closed.", "08003");
        }
    }

    TableResolver getTableResolver() {
        return router.getTableResolver();
    }

    JdbcConnection getTemplateConnection() {
        return router.getBackend().getTemplateConnection();
    }

    @Override
    public Statement createStatement() throws SQLException {
        return createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_READ_ONLY);
    }

    @Override
    public Statement createStatement(int type, int concurrency) throws SQLException {
        checkReadOnly(concurrency);
        return new RoutedStatement(this, type);
    }

    @Override
    public Statement createStatement(int type, int concurrency, int holdability) throws SQLException {
        return createStatement(type, concurrency);
    }

    private void checkReadOnly(int concurrency) throws SQLException {
        checkOpen();
        if (concurrency != ResultSet.CONCUR_READ_ONLY) {
            throw new SQLFeatureNotSupportedException(
                    "A result set cannot be updated, because its rows may have moved to another shard. Use"
                            + " an UPDATE statement.",
                    "42000");
        }
    }

    private PreparedStatement prepare(String sql, int type, int concurrency, boolean returnGeneratedKeys)
            throws SQLException {
        checkReadOnly(concurrency);
        try {
            return new RoutedPreparedStatement(
                    this,
                    type,
                    session.getPlanCache().tokenizeAndCache(requireArgument(sql, "sql")),
                    returnGeneratedKeys);
        } catch (QueryException e) {
            throw JdbcErrors.toSqlException(e);
        }
    }

    @Override
    public PreparedStatement prepareStatement(String sql) throws SQLException {
        return prepareStatement(sql, Statement.NO_GENERATED_KEYS);
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int keys) throws SQLException {
        return prepare(
                sql, ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_READ_ONLY, keys == Statement.RETURN_GENERATED_KEYS);
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int @Nullable [] keyColumns) throws SQLException {
        return prepareStatement(sql, RoutedStatement.toGeneratedKeysFlag(keyColumns));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, String @Nullable [] keyColumns) throws SQLException {
        return prepareStatement(sql, RoutedStatement.toGeneratedKeysFlag(keyColumns));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int type, int concurrency) throws SQLException {
        return prepare(sql, type, concurrency, false);
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int type, int concurrency, int holdability)
            throws SQLException {
        return prepare(sql, type, concurrency, false);
    }

    @Override
    public CallableStatement prepareCall(String sql) throws SQLException {
        throw new SQLFeatureNotSupportedException(
                "prepareCall() is rejected, because OUT parameters are stored in a connection that is pooled and"
                        + " shared. Send CALL as a prepared statement, and return values as a result set.",
                "42000");
    }

    @Override
    public CallableStatement prepareCall(String sql, int type, int concurrency) throws SQLException {
        return prepareCall(sql);
    }

    @Override
    public CallableStatement prepareCall(String sql, int type, int concurrency, int holdability) throws SQLException {
        return prepareCall(sql);
    }

    @Override
    public String nativeSQL(String sql) throws SQLException {
        requireArgument(sql, "sql");
        return callOnHome(home -> home.nativeSQL(sql));
    }

    @Override
    public void setAutoCommit(boolean enabled) throws SQLException {
        runInSession(session -> session.setAutoCommit(enabled));
    }

    @Override
    public boolean getAutoCommit() throws SQLException {
        return callInSession(ClientSession::isAutoCommit);
    }

    @Override
    public void commit() throws SQLException {
        endTransaction(true);
    }

    @Override
    public void rollback() throws SQLException {
        endTransaction(false);
    }

    private void endTransaction(boolean commit) throws SQLException {
        runInSession(session -> {
            if (session.isAutoCommit()) {
                throw new SQLException(
                        "Can't call " + (commit ? "commit" : "rollback") + " when autocommit=true", "25000");
            }
            session.endTransaction(commit);
        });
    }

    @Override
    public Savepoint setSavepoint() throws SQLException {
        return callInSession(session -> setSavepoint("ringshift_" + ++savepointCount));
    }

    @Override
    public Savepoint setSavepoint(String name) throws SQLException {
        runInSession(session -> session.setSavepoint(requireArgument(name, "name")));
        return new NamedSavepoint(name);
    }

    @Override
    public void rollback(Savepoint savepoint) throws SQLException {
        runInSession(session ->
                session.rollBackTo(requireArgument(savepoint, "savepoint").getSavepointName()));
    }

    @Override
    public void releaseSavepoint(Savepoint savepoint) throws SQLException {
        runInSession(session ->
                session.releaseSavepoint(requireArgument(savepoint, "savepoint").getSavepointName()));
    }

    @Override
    public void setReadOnly(boolean enabled) throws SQLException {
        runInSession(session -> session.setReadOnly(enabled, true));
    }

    @Override
    public boolean isReadOnly() throws SQLException {
        return callInSession(ClientSession::isReadOnly);
    }

    @Override
    public void setTransactionIsolation(int level) throws SQLException {
        String name = ISOLATION_LEVELS.get(level);
        if (name == null) {
            throw new SQLException("MySQL has no isolation level " + level + ".", "S1009");
        }
        runInSession(session -> session.setIsolation(name, true));
    }

    @Override
    public int getTransactionIsolation() throws SQLException {
        return Objects.requireNonNull(ISOLATION_LEVELS.inverse().get(callInSession(ClientSession::getIsolation)));
    }

    @Override
    public void setCatalog(String catalog) throws SQLException {
        runInSession(session -> session.useDatabase(requireArgument(catalog, "catalog")));
    }

    @Override
    public @Nullable String getCatalog() throws SQLException {
        return callInSession(session -> Optional.ofNullable(session.getDatabase()))
                .orElse(null);
    }

    @Override
    public void setSchema(String schema) throws SQLException {
        checkOpen();
    }

    @Override
    public @Nullable String getSchema() throws SQLException {
        checkOpen();
        return null;
    }

    @Override
    public DatabaseMetaData getMetaData() throws SQLException {
        checkOpen();
        return RoutedDatabaseMetaData.of(this, url);
    }

    /** Contacts no server: shard connections are validated when borrowed from their pool, and replaced if broken. */
    @Override
    public boolean isValid(int timeoutSeconds) {
        return !isClosed();
    }

    @Override
    public boolean isClosed() {
        return closed.get() || session.isReleased();
    }

    @Override
    public void close() {
        // Ignore close() from an outbox handler, which does not own the connection.
        if (!session.isManagedTransaction() && closed.compareAndSet(false, true)) {
            releaseResources();
        }
    }

    @Override
    public void abort(Executor executor) throws SQLException {
        requireArgument(executor, "executor");
        if (closed.compareAndSet(false, true)) {
            session.abort();
            executor.execute(this::releaseResources);
        }
    }

    private void releaseResources() {
        lock.lock();
        try {
            session.close();
        } finally {
            lock.unlock();
            onClose.run();
        }
    }

    /** Has no effect; {@code socketTimeout} in the URL limits the wait on every connection to a shard. */
    @Override
    public void setNetworkTimeout(Executor executor, int millis) throws SQLException {
        checkOpen();
    }

    @Override
    public int getNetworkTimeout() {
        return getTemplateConnection()
                .getPropertySet()
                .getIntegerProperty(PropertyKey.socketTimeout)
                .getValue();
    }

    @Override
    public @Nullable SQLWarning getWarnings() {
        return null;
    }

    @Override
    public void clearWarnings() {}

    @Override
    public Map<String, Class<?>> getTypeMap() {
        return new HashMap<>();
    }

    @Override
    public void setTypeMap(Map<String, Class<?>> map) {}

    @Override
    public void setHoldability(int holdability) {}

    @Override
    public int getHoldability() {
        return ResultSet.HOLD_CURSORS_OVER_COMMIT;
    }

    @Override
    public Clob createClob() throws SQLException {
        return getTemplateConnection().createClob();
    }

    @Override
    public Blob createBlob() throws SQLException {
        return getTemplateConnection().createBlob();
    }

    @Override
    public NClob createNClob() throws SQLException {
        return getTemplateConnection().createNClob();
    }

    @Override
    public SQLXML createSQLXML() throws SQLException {
        return getTemplateConnection().createSQLXML();
    }

    @Override
    public Array createArrayOf(String type, Object[] elements) throws SQLException {
        throw new SQLFeatureNotSupportedException("MySQL has no arrays.");
    }

    @Override
    public Struct createStruct(String type, Object[] attributes) throws SQLException {
        throw new SQLFeatureNotSupportedException("MySQL has no structured types.");
    }

    @Override
    public void setClientInfo(@Nullable String name, @Nullable String value) throws SQLClientInfoException {
        if (name == null) {
            throw new SQLClientInfoException("The argument 'name' must not be null.", "S1009", Map.of());
        }
        clientInfo.compute(name, (key, old) -> value);
    }

    @Override
    public void setClientInfo(@Nullable Properties properties) {
        clientInfo.clear();
        if (properties != null) {
            clientInfo.putAll(properties);
        }
    }

    @Override
    public @Nullable String getClientInfo(String name) throws SQLException {
        return clientInfo.getProperty(requireArgument(name, "name"));
    }

    @Override
    public Properties getClientInfo() {
        return (Properties) clientInfo.clone();
    }
}
