package io.ringshift.query.backend;

import com.mysql.cj.jdbc.exceptions.MySQLStatementCancelledException;
import com.mysql.cj.jdbc.exceptions.MySQLTimeoutException;
import io.ringshift.mysql.SessionStateTracker;
import io.ringshift.query.monitor.StatementEvent;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.wire.WireClient;
import io.ringshift.ring.Shard;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The options of one call, and the handle by which another thread cancels it. */
public final class ExecutionContext {
    private static final Logger LOG = LoggerFactory.getLogger(ExecutionContext.class);

    public final ExpectedResult expectedResult;
    public final FetchMode fetchMode;
    public final boolean returnGeneratedKeys;
    public final Limits limits;

    /** The shard on which the call has run so far, as {@link StatementEvent} reports it. */
    public String shard = StatementEvent.NO_SHARD;

    public boolean usedReplica;

    /** The context of the application's call, which has the state for cancelling. Null if this is that context. */
    private @Nullable ExecutionContext parent;

    private final long startNanos;
    private final ReentrantLock lock = new ReentrantLock();
    private final List<RunningStatement> runningStatements = new ArrayList<>(1);
    private boolean cancelled;

    private @Nullable WireFrontEnd frontEnd;
    private boolean mayForwardReply;
    private boolean sendingFinalStatement;
    private boolean mergingShards;
    private boolean forwardingReply;

    /** {@code stoppedClock} is the statement's connection if the statement sets its own start time. */
    private record RunningStatement(
            Object statement, Action canceller, @Nullable Connection stoppedClock) {}

    private record WireFrontEnd(WireClient client, JdbcBackend backend) {}

    @FunctionalInterface
    interface Action {
        void run() throws SQLException, QueryException;
    }

    public enum ExpectedResult {
        ROWS,
        COUNT,
        EITHER
    }

    /** When rows are read. */
    public enum FetchMode {
        /** Before the call returns. */
        ALL,
        /** Before the call returns, except that a large multi-shard result is streamed. */
        DEFAULT,
        /** On demand, if the result is large. */
        STREAM
    }

    /** The settings of a statement; 0 means no limit. */
    public record Limits(long maxRows, int maxFieldSize, int timeoutSeconds, boolean escapeProcessing) {
        public static final Limits NONE = new Limits(0, 0, 0, true);
    }

    public ExecutionContext(
            ExpectedResult expectedResult, FetchMode fetchMode, boolean returnGeneratedKeys, Limits limits) {
        this.fetchMode = fetchMode;
        this.expectedResult = expectedResult;
        this.returnGeneratedKeys = returnGeneratedKeys;
        this.limits = limits;
        this.startNanos = limits.timeoutSeconds() == 0 ? 0 : System.nanoTime();
    }

    /** Returns the context for one of several statements that replace this call's. They share its timeout and its cancellation. */
    public ExecutionContext createStep(boolean returnKeys) throws QueryException {
        int timeoutSeconds = limits.timeoutSeconds();
        if (timeoutSeconds > 0) {
            timeoutSeconds -= (int) TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - startNanos);
            if (timeoutSeconds <= 0) {
                throw JdbcErrors.wrap(new MySQLTimeoutException());
            }
        }
        ExecutionContext step = new ExecutionContext(
                ExpectedResult.EITHER,
                FetchMode.STREAM,
                returnKeys,
                new Limits(0, 0, timeoutSeconds, limits.escapeProcessing()));
        step.parent = getRoot();
        step.frontEnd = frontEnd;
        return step;
    }

    private ExecutionContext getRoot() {
        return parent == null ? this : parent;
    }

    public static ExecutionContext createDefault() {
        return new ExecutionContext(ExpectedResult.EITHER, FetchMode.ALL, false, Limits.NONE);
    }

    /** As {@link #createDefault}, for SQL whose braces Connector/J must not process as JDBC escapes. */
    public static ExecutionContext createWithoutEscapes() {
        return new ExecutionContext(ExpectedResult.EITHER, FetchMode.ALL, false, new Limits(0, 0, 0, false));
    }

    /** Returns the context for a statement of {@code client}. Its results have {@link WireColumn}s. */
    public static ExecutionContext createForWire(WireClient client, JdbcBackend backend) {
        ExecutionContext execution = new ExecutionContext(ExpectedResult.EITHER, FetchMode.STREAM, false, Limits.NONE);
        execution.frontEnd = new WireFrontEnd(client, backend);
        execution.mayForwardReply = true;
        return execution;
    }

    /** Returns null for a call of the JDBC driver, or of ringshift itself. */
    public @Nullable WireClient getWireClient() {
        return frontEnd == null ? null : frontEnd.client();
    }

    JdbcBackend getBackend() {
        return Objects.requireNonNull(frontEnd).backend();
    }

    /** Whether a server's reply may go straight to the client, after which the statement cannot be repeated. */
    public boolean mayForwardReply() {
        return mayForwardReply;
    }

    public void disableForwarding() {
        mayForwardReply = false;
    }

    /**
     * Announces the statement whose results answer the call. Has no effect in a step.
     *
     * @param isWholeAnswer whether it goes to one server, and nothing needs to read its rows
     */
    public void beginFinalStatement(boolean isWholeAnswer) {
        sendingFinalStatement = parent == null;
        forwardingReply = isWholeAnswer && mayForwardReply;
    }

    /** As {@link #beginFinalStatement}, for a query whose rows are merged from {@code shardCount} shards. */
    public void beginMergedQuery(int shardCount) {
        beginFinalStatement(false);
        mergingShards = shardCount > 1;
    }

    boolean isMergingShards() {
        return mergingShards;
    }

    public void endFinalStatement() {
        mergingShards = false;
        sendingFinalStatement = false;
        forwardingReply = false;
    }

    boolean isSendingFinalStatement() {
        return sendingFinalStatement;
    }

    boolean isForwardingReply() {
        return forwardingReply;
    }

    /** Returns how many bytes of a result to read before the call returns. A proxy has many results in flight. */
    public long getPrefetchBytes() {
        return frontEnd == null ? 8 << 20 : 256 << 10;
    }

    public void recordShard(Shard usedShard) {
        if (parent != null) {
            parent.recordShard(usedShard);
        }
        shard = shard.equals(StatementEvent.NO_SHARD) || shard.equals(usedShard.name())
                ? usedShard.name()
                : StatementEvent.MULTIPLE_SHARDS;
    }

    /** Creates the JDBC statement for {@code outgoing}. If that has parameters, it is prepared but not yet bound. */
    Statement openStatement(Connection connection, ShardStatement outgoing, long maxRows) throws QueryException {
        try {
            SessionStateTracker.registerHints(connection, outgoing.sql());
            Statement statement = outgoing.parameters() == null
                    ? connection.createStatement()
                    : connection.prepareStatement(outgoing.sql(), getGeneratedKeysFlag());
            if (maxRows > 0 || !limits.equals(Limits.NONE)) {
                statement.setLargeMaxRows(maxRows);
                statement.setQueryTimeout(limits.timeoutSeconds());
                statement.setEscapeProcessing(limits.escapeProcessing());
                if (limits.maxFieldSize() > 0) {
                    statement.setMaxFieldSize(limits.maxFieldSize());
                }
            }
            beginStatement(statement, statement::cancel, connection, outgoing.sql());
            return statement;
        } catch (SQLException e) {
            throw JdbcErrors.wrap(e);
        }
    }

    int getGeneratedKeysFlag() {
        return returnGeneratedKeys ? Statement.RETURN_GENERATED_KEYS : Statement.NO_GENERATED_KEYS;
    }

    /** Registers {@code statement} for {@link #cancel}, unless the call has been cancelled already. */
    void beginStatement(Object statement, Action canceller, Connection connection, String sql) throws SQLException {
        Connection stoppedClock = SessionStateTracker.stopsClock(sql) ? connection : null;
        ExecutionContext root = getRoot();
        root.lock.lock();
        try {
            if (root.cancelled) {
                throw new MySQLStatementCancelledException();
            }
            root.runningStatements.add(new RunningStatement(statement, canceller, stoppedClock));
        } finally {
            root.lock.unlock();
        }
    }

    void closeStatement(Statement statement) {
        endStatement(statement, statement::close);
    }

    /** Waits for a cancel in progress, which would otherwise affect the connection's next borrower. */
    void endStatement(Object statement, Action closer) {
        ExecutionContext root = getRoot();
        Connection stoppedClock = null;
        root.lock.lock();
        try {
            for (int i = root.runningStatements.size() - 1; i >= 0; i--) {
                if (root.runningStatements.get(i).statement().equals(statement)) {
                    stoppedClock = root.runningStatements.remove(i).stoppedClock();
                }
            }
        } finally {
            root.lock.unlock();
        }
        try {
            closer.run();
        } catch (SQLException | QueryException e) {
            LOG.debug("Cannot discard the unread rows of a statement", e);
        }
        try {
            if (stoppedClock != null) {
                SessionStateTracker.restartClock(stoppedClock);
            }
        } catch (SQLException e) {
            LOG.debug("Closed a connection whose clock could not be restarted", e);
        }
    }

    public void cancel() throws QueryException {
        lock.lock();
        try {
            cancelled = true;
            for (RunningStatement running : runningStatements) {
                running.canceller().run();
            }
        } catch (SQLException e) {
            throw JdbcErrors.wrap(e);
        } finally {
            lock.unlock();
        }
    }
}
