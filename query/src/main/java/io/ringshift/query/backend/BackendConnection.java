package io.ringshift.query.backend;

import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.jdbc.StatementImpl;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.CachedPreparedStatement;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SessionStateTracker;
import io.ringshift.query.result.BatchException;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Warning;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.EncodedText;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.WireClient;
import io.ringshift.ring.Shard;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A connection to one shard. */
public record BackendConnection(Shard shard, Connection jdbc) implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(BackendConnection.class);
    private static final int PING_TIMEOUT_SECONDS = 5;
    /** The statement cannot be prepared, has too many parameters, or exceeds {@code max_prepared_stmt_count}. */
    private static final Set<Integer> PREPARE_LIMIT_ERRORS = Set.of(1295, 1390, 1461);
    /** A parameter that is valid only once Connector/J has replaced it by a literal. */
    private static final Pattern INTRODUCED_PARAMETER = Pattern.compile("(?i)\\b(_\\w+|DATE|TIME|TIMESTAMP)\\s*\\?");

    @FunctionalInterface
    private interface JdbcAction {
        void run() throws SQLException;
    }

    /**
     * The reply to a batch.
     *
     * @param insertId the ID in the last statement's reply; -1 if Connector/J has rewritten the batch
     * @param keys the generated keys, if they were requested
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    public record BatchReply(long[] updateCounts, long insertId, List<Long> keys) {}

    public static BackendConnection of(ShardConnections.ShardConnection shardConnection) {
        return new BackendConnection(shardConnection.shard(), shardConnection.connection());
    }

    public boolean isSameConnection(BackendConnection other) {
        return jdbc.equals(other.jdbc);
    }

    public ShardConnections.ShardConnection toShardConnection() {
        return new ShardConnections.ShardConnection(shard, jdbc, null);
    }

    /** Returns this connection for ringshift's own statements. */
    public AdminConnection toAdminConnection() {
        return AdminConnection.wrap("Shard " + shard.name(), jdbc);
    }

    private static void run(JdbcAction action) throws QueryException {
        try {
            action.run();
        } catch (SQLException e) {
            throw JdbcErrors.wrap(e);
        }
    }

    /** For the JDBC driver, which forwards some calls to the home shard. */
    public <T> T call(AdminConnection.Call<T> call) throws QueryException {
        try {
            return call.apply(jdbc);
        } catch (SQLException e) {
            throw JdbcErrors.wrap(e);
        }
    }

    /** Runs one of ringshift's own statements, and discards its result. */
    public void execute(String sql) throws QueryException {
        run(() -> {
            try (Statement statement = jdbc.createStatement()) {
                statement.execute(sql);
            }
        });
    }

    /** Has the server parse and resolve {@code sql} without running it. Throws the error that it finds. */
    public void validate(String sql) throws QueryException {
        run(() -> {
            try {
                ((JdbcConnection) jdbc)
                        .serverPrepareStatement(
                                INTRODUCED_PARAMETER.matcher(sql).replaceAll("?"))
                        .close();
            } catch (SQLException e) {
                if (!PREPARE_LIMIT_ERRORS.contains(e.getErrorCode())) {
                    throw e;
                }
            }
        });
    }

    /** Returns the columns that the server announces when it prepares {@code sql} for the client of {@code execution}. */
    public List<ColumnPacket> describe(String sql, ExecutionContext execution) throws QueryException {
        return new WireStatement(this, execution, Objects.requireNonNull(execution.getWireClient())).describe(sql);
    }

    /** Runs one of ringshift's own queries, whose values are text. */
    public List<List<String>> queryRows(String sql) throws QueryException {
        try {
            return toAdminConnection().queryTextRows(sql);
        } catch (MysqlException e) {
            throw JdbcErrors.unwrap(e);
        }
    }

    /** Runs a statement, and reads all of its results. */
    public QueryResult execute(ShardStatement outgoing, ExecutionContext execution) throws QueryException {
        WireClient client = execution.getWireClient();
        if (client != null) {
            return new WireStatement(this, execution, client).execute(outgoing);
        }
        Statement statement = execution.openStatement(jdbc, outgoing, execution.limits.maxRows());
        try {
            StatementImpl unwrapped = statement.unwrap(StatementImpl.class);
            if (unwrapped instanceof CachedPreparedStatement reusable) {
                reusable.skipDecoding();
            }
            boolean rows = send(statement, outgoing, execution);
            long insertId = rows ? 0 : unwrapped.getLastInsertID();
            List<Long> keys = execution.returnGeneratedKeys && !rows ? readGeneratedKeys(statement) : List.of();
            List<QueryResult.Result> results = new ArrayList<>(1);
            for (; rows || unwrapped.getLargeUpdateCount() >= 0; rows = unwrapped.getMoreResults()) {
                results.add(
                        rows
                                ? QueryResult.Result.of(new JdbcRows(
                                        unwrapped.getResultSetInternal().getRows(), (JdbcConnection) jdbc))
                                : QueryResult.Result.of(unwrapped.getLargeUpdateCount()));
            }
            return new QueryResult(results, keys, insertId, JdbcErrors.toWarnings(statement.getWarnings()));
        } catch (SQLException e) {
            throw JdbcErrors.wrap(e);
        } finally {
            execution.closeStatement(statement);
        }
    }

    /** Calls the method that the application called, so that a statement of the wrong kind fails before it is sent. */
    private static boolean send(Statement statement, ShardStatement outgoing, ExecutionContext execution)
            throws SQLException {
        PreparedStatement prepared = outgoing.parameters() == null ? null : bind(statement, outgoing);
        String sql = outgoing.sql();
        return switch (execution.expectedResult) {
            case ROWS -> (prepared == null ? statement.executeQuery(sql) : prepared.executeQuery()) != null;
            case COUNT -> {
                long count = prepared == null
                        ? statement.executeLargeUpdate(sql, execution.getGeneratedKeysFlag())
                        : prepared.executeLargeUpdate();
                yield count < 0;
            }
            case EITHER ->
                prepared == null ? statement.execute(sql, execution.getGeneratedKeysFlag()) : prepared.execute();
        };
    }

    static PreparedStatement bind(Statement statement, ShardStatement outgoing) throws SQLException {
        PreparedStatement prepared = (PreparedStatement) statement;
        int index = 1;
        for (BindValue parameter : Objects.requireNonNull(outgoing.parameters())) {
            Object argument = parameter.argument();
            if (argument instanceof Long number) {
                prepared.setLong(index++, number);
            } else if (argument instanceof EncodedText text) {
                prepared.setBytes(index++, text.bytes());
            } else if (argument instanceof ParameterBinder binder) {
                binder.bind(prepared, index++);
            } else {
                prepared.setObject(index++, argument);
            }
        }
        return prepared;
    }

    private static List<Long> readGeneratedKeys(Statement statement) throws SQLException {
        List<Long> keys = new ArrayList<>(1);
        try (ResultSet generated = statement.getGeneratedKeys()) {
            while (generated.next()) {
                keys.add(generated.getBigDecimal(1).longValue());
            }
        }
        return keys;
    }

    /** Runs statements that either all have no parameters, or all have the same SQL. */
    public BatchReply executeBatch(List<ShardStatement> batch, ExecutionContext execution) throws QueryException {
        Statement statement = execution.openStatement(jdbc, batch.get(0), execution.limits.maxRows());
        try {
            for (ShardStatement outgoing : batch) {
                if (outgoing.parameters() == null) {
                    statement.addBatch(outgoing.sql());
                } else {
                    bind(statement, outgoing).addBatch();
                }
            }
            return new BatchReply(
                    statement.executeLargeBatch(),
                    statement.unwrap(StatementImpl.class).getLastInsertID(),
                    execution.returnGeneratedKeys ? readGeneratedKeys(statement) : List.of());
        } catch (BatchUpdateException e) {
            throw new BatchException(JdbcErrors.wrap(e), e.getLargeUpdateCounts());
        } catch (SQLException e) {
            throw JdbcErrors.wrap(e);
        } finally {
            execution.closeStatement(statement);
        }
    }

    /** Runs a {@code SET} whose values {@link SessionVariableApplier} tracks, so that the connection stays reusable. Returns its warnings. */
    public List<Warning> executeAssignment(ShardStatement assignment) throws QueryException {
        List<Warning> warnings = new ArrayList<>(0);
        run(() -> SessionStateTracker.runUntracked(jdbc, () -> {
            try {
                warnings.addAll(execute(assignment, ExecutionContext.createWithoutEscapes())
                        .warnings());
            } catch (QueryException e) {
                throw JdbcErrors.toSqlException(e);
            }
        }));
        return warnings;
    }

    /** As {@link #executeAssignment}, but leaves the warnings unread. */
    public void executeWithoutWarnings(String assignment) throws QueryException {
        run(() -> SessionStateTracker.runUntracked(jdbc, () -> {
            try (Statement statement = jdbc.createStatement()) {
                statement.setEscapeProcessing(false);
                statement.execute(assignment);
            }
        }));
    }

    /** Makes the pool close this connection when it is returned. */
    public void preventReuse() throws QueryException {
        run(() -> SessionStateTracker.markModified(jdbc));
    }

    public void setAutoCommit(boolean enabled) throws QueryException {
        run(() -> jdbc.setAutoCommit(enabled));
    }

    public void commit() throws QueryException {
        run(jdbc::commit);
    }

    /** Whether the server's last reply showed an open transaction. */
    public boolean isInTransaction() {
        return isOpen()
                && ((JdbcConnection) jdbc).getSession().getServerSession().inTransactionOnServer();
    }

    public boolean isOpen() {
        try {
            return !jdbc.isClosed();
        } catch (SQLException e) {
            return false;
        }
    }

    /** Whether {@code error} has left the connection unusable, although the server may still be running its statement. */
    public boolean isLostBy(QueryException error) {
        return error.getKind() == QueryException.Kind.CONNECTION_LOST || !isOpen();
    }

    public long getConnectionId() {
        return ((JdbcConnection) jdbc).getId();
    }

    /** Returns whether the server responds. */
    public boolean ping() {
        return toAdminConnection().call(connection -> connection.isValid(PING_TIMEOUT_SECONDS));
    }

    /** Closes the socket, also while a statement is running. May be called from any thread. */
    public void abort() {
        try {
            jdbc.abort(Runnable::run);
        } catch (SQLException e) {
            LOG.debug("Cannot abort a connection that was already lost", e);
        }
    }

    /** Only for a connection from {@link JdbcBackend#connect}: a transaction returns its own to their pools. */
    @Override
    public void close() {
        toAdminConnection().close();
    }
}
