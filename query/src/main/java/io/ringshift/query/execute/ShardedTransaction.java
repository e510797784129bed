package io.ringshift.query.execute;

import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.FencedTransaction;
import io.ringshift.cluster.ReplicaReadContext;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ConnectionScope;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.route.ParentChecks;
import io.ringshift.query.route.SingleKeyEnforcer;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.transaction.CommitMode;
import io.ringshift.query.transaction.Participants;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** A transaction over the shards that its statements reach, or one statement in auto-commit mode. */
final class ShardedTransaction implements AutoCloseable {
    private static final int DEADLOCK = 1213;
    private static final int LOCK_WAIT_TIMEOUT = 1205;
    private static final int LOCK_TABLE_FULL = 1206;
    private static final int NO_SAVEPOINT = 1305;
    private static final String SNAPSHOT_ISOLATION = "REPEATABLE-READ";

    final SingleKeyEnforcer keyEnforcer;
    private final boolean readOnly;

    private final Router router;
    private final ConnectionScope connections;
    private @Nullable String isolation;
    private final List<BackendConnection> usedConnections = new CopyOnWriteArrayList<>();
    private final List<String> savepoints = new ArrayList<>(0);
    private final boolean isSingleStatement;
    private boolean autoCommit;
    private boolean usesBranches;
    private boolean atomic = true;
    private boolean inAtomicStep;
    private boolean hasLockingRead;

    /** The number of enclosing calls of {@link #runAtomically} that have savepoints. */
    private int statementDepth;

    /** Null while every statement commits by itself. */
    private volatile @Nullable Participants participants;

    /** Null unless the session has pinned connections. */
    private @Nullable SessionPins pins;

    private boolean isCommitted;

    private @Nullable StreamingRows streaming;
    private Map<String, Object> sessionVariables = Map.of();
    private @Nullable DerivedTableCommitHook commitHook;

    /** Set by the threads that run the per-shard statements. */
    private volatile boolean deadlocked;

    private volatile @Nullable QueryException rollbackCause;

    @FunctionalInterface
    interface AtomicStep<T> {
        T run() throws QueryException;
    }

    /** {@code isolation} is null for the server's own level. */
    ShardedTransaction(Router router, boolean autoCommit, boolean readOnly, @Nullable String isolation) {
        this(router, new ConnectionScope(router.client.begin()), autoCommit, readOnly, isolation);
    }

    ShardedTransaction(
            Router router,
            ConnectionScope connections,
            boolean autoCommit,
            boolean readOnly,
            @Nullable String isolation) {
        this.router = router;
        this.connections = connections;
        this.keyEnforcer = router.createKeyEnforcer();
        this.usesBranches = !readOnly && router.options.commitMode() == CommitMode.ATOMIC;
        this.isSingleStatement = autoCommit;
        this.autoCommit = autoCommit;
        this.readOnly = readOnly;
        this.isolation = isolation;
    }

    /** Opens an auto-commit context while this transaction stays open. It must be closed before this transaction. */
    ShardedTransaction openAutonomousTransaction() {
        return new ShardedTransaction(router, connections.openAutonomousScope(), true, false, isolation);
    }

    /** As {@link #openAutonomousTransaction}, for queries at the given isolation level. */
    ShardedTransaction openAutonomousReader(String isolationLevel) {
        return new ShardedTransaction(router, connections.openAutonomousScope(), true, true, isolationLevel);
    }

    /** Returns false if {@code sessionPins} was attached already. It is told when this transaction is closed. */
    boolean attachPins(SessionPins sessionPins) {
        boolean isNew = pins == null;
        pins = sessionPins;
        return isNew;
    }

    ConnectionScope getConnectionScope() {
        return connections;
    }

    /** Whether the session has locked tables, for which an autonomous transaction would wait forever. */
    boolean holdsTableLocks() {
        return pins != null && pins.tableLocks.holdsTables();
    }

    /** Whether it commits atomically under a {@link TableLockHandoff}, which a relay that waits for the table would prevent next time. */
    boolean hasLockHandoff() {
        return usesBranches && pins != null && pins.tableLocks.isHandedOff();
    }

    boolean holdsGlobalReadLock() {
        return pins != null && pins.tableLocks.holdsGlobalReadLock();
    }

    boolean hasBranchOn(BackendConnection connection) {
        Participants enlisted = participants;
        return enlisted != null && enlisted.hasBranchOn(connection);
    }

    /** Whether it has written or set a savepoint. */
    boolean hasUncommittedState() {
        Participants enlisted = participants;
        return !savepoints.isEmpty() || isBroken() || (enlisted != null && enlisted.hasWritten());
    }

    private boolean writesOnlyTemporaryTable() {
        return pins != null && pins.temporaryTables.isOnlyTarget();
    }

    /** A read-only transaction may write temporary tables. */
    void requireWritable() throws QueryException {
        if (!writesOnlyTemporaryTable()) {
            requireWritableSchema();
        }
    }

    void requireWritableSchema() throws QueryException {
        if (readOnly) {
            throw new QueryException("Cannot execute statement in a READ ONLY transaction.", "25006", 1792);
        }
    }

    /** A lookup index reflects the latest committed data: neither this transaction's own writes nor its snapshot. */
    boolean canUseLookupIndexes() {
        return autoCommit || (commitHook == null && getIsolation().equals("READ-COMMITTED"));
    }

    private String getIsolation() {
        return Objects.requireNonNullElse(
                isolation, router.plans.getServerSettings().isolation());
    }

    void recordLockingRead() {
        hasLockingRead = true;
    }

    /** Records that triggers may enqueue outbox messages in {@code scope}. */
    void recordDerivedTableWrite(RoutingScope scope) {
        commitHook = commitHook == null ? new DerivedTableCommitHook() : commitHook;
        commitHook.addWrittenScope(scope);
    }

    /** Whether a row that is read twice is the same both times. */
    boolean hasRepeatableReads() {
        return !autoCommit
                && !Objects.requireNonNullElse(
                                isolation, router.plans.getServerSettings().isolation())
                        .startsWith("READ-");
    }

    /** Whether {@code statement} may read a broadcast copy or a mirror table that lacks a change of this transaction. */
    boolean needsOwnChanges(BoundStatement statement) throws QueryException {
        return commitHook != null
                && usesBranches
                && atomic
                && commitHook.isNeededBy(router, statement)
                && keyEnforcer.allowsMultipleKeys();
    }

    /** Applies this transaction's changes to the derived tables that {@code statement} may read. */
    void applyOwnChanges(BoundStatement statement, Map<String, Object> settings) throws QueryException {
        DerivedTableCommitHook hook = commitHook;
        if (hook != null && needsOwnChanges(statement)) {
            runAtomically(() -> hook.applyInTransaction(router, statement, this, settings));
        }
    }

    /** Returns the connections that its statements have enlisted. */
    List<BackendConnection> getUsedConnections() {
        return usedConnections;
    }

    boolean isAutoCommit() {
        return autoCommit;
    }

    /** Lets a statement in auto-commit mode fail on one shard without having committed on another. */
    void deferCommit() {
        autoCommit = false;
    }

    /** Makes an auto-commit query that reads a shard several times use one snapshot of it, as on a single server. */
    void useConsistentSnapshot() {
        if (autoCommit) {
            autoCommit = false;
            usesBranches = false;
            useRepeatableRead();
        }
    }

    /** Must precede the first statement. */
    void useRepeatableRead() {
        isolation = router.plans.getServerSettings().isolation().equals(SNAPSHOT_ISOLATION) ? null : SNAPSHOT_ISOLATION;
    }

    /** Commits on each shard in turn, as the outbox does for deliveries that it can repeat. Must precede the first statement. */
    void disableAtomicCommit() {
        atomic = false;
    }

    /** Lets this auto-commit query use replicas that have applied every commit before {@code sinceNanos}. */
    ReplicaReadContext allowReplicas(long sinceNanos) {
        ReplicaReadContext replicas = router.replicas.beginRead(sinceNanos);
        connections.allowReplicas(replicas);
        return replicas;
    }

    boolean isReplicaResultValid() throws QueryException {
        return connections.isReplicaResultValid();
    }

    ShardConnections acquireConnections(FencedTransaction.ScopeResolver<QueryException> scopeResolver)
            throws QueryException {
        requireActive();
        if (pins != null) {
            keyEnforcer.setSuspended(writesOnlyTemporaryTable());
        }
        try {
            ShardConnections route = connections.acquire(scopeResolver);
            if (pins != null) {
                pins.temporaryTables.requireSameHome(route.topology());
            }
            return route;
        } catch (QueryException e) {
            if (e.getKind() == QueryException.Kind.ROLLED_BACK) {
                rollbackCause = e;
            }
            throw e;
        }
    }

    /** Applies the session variables to the connection of {@code shardConnection}, without enlisting it in the transaction. */
    void applySessionVariables(ShardConnection shardConnection, Map<String, Object> sessionVariables)
            throws QueryException {
        this.sessionVariables = sessionVariables;
        try {
            router.sessionVariableApplier.apply(BackendConnection.of(shardConnection), sessionVariables, isolation);
        } catch (QueryException e) {
            throw failTransaction(shardConnection, e);
        }
    }

    /** Makes the transaction rollback-only, and returns the error to throw. */
    private QueryException failTransaction(ShardConnection shardConnection, QueryException error) {
        QueryException cause = handleError(shardConnection, error, false);
        rollbackCause = cause;
        return cause;
    }

    /** Enlists the connection of {@code shardConnection} in the transaction, and applies the session variables and savepoints. */
    void enlist(ShardConnection shardConnection, Map<String, Object> sessionVariables, boolean writes)
            throws QueryException {
        BackendConnection connection = BackendConnection.of(shardConnection);
        applySessionVariables(shardConnection, sessionVariables);
        if (usedConnections.isEmpty() || usedConnections.stream().noneMatch(connection::isSameConnection)) {
            usedConnections.add(connection);
        }
        if (autoCommit) {
            return;
        }
        Participants enlisted = getParticipants();
        boolean isNew = !enlisted.contains(connection);
        BackendConnection pinnedHome = pins == null ? null : pins.temporaryTables.getConnection();
        if (pinnedHome != null && usesBranches && enlisted.isEmpty() && !pinnedHome.isSameConnection(connection)) {
            // An XA branch allows no temporary table, so their connection must have the local transaction.
            enlist(pinnedHome.toShardConnection(), sessionVariables, false);
        }
        BranchId branch = isNew && usesBranches
                ? enlisted.allocateBranch(
                        connection.shard(), pins == null ? null : pins.findBranchRestriction(connection))
                : null;
        try {
            if (isNew) {
                enlisted.begin(connection, branch);
                for (String savepoint : savepoints) {
                    connection.execute("SAVEPOINT " + SqlQuoting.quote(savepoint));
                }
            }
            if (writes) {
                enlisted.beforeWrite(connection, statementDepth, writesOnlyTemporaryTable());
            }
        } catch (UnsupportedStatementException e) {
            throw e;
        } catch (QueryException e) {
            throw failTransaction(shardConnection, e);
        }
    }

    private Participants getParticipants() {
        Participants enlisted = participants;
        if (enlisted == null) {
            enlisted = new Participants(router.coordinator, atomic);
            enlisted.setStatementRunning(true);
            participants = enlisted;
        }
        return enlisted;
    }

    /** Tells the deadlock detector whether a statement is running. A result that is being streamed counts as one. */
    void setStatementRunning(boolean running) {
        Participants enlisted = participants;
        if (enlisted != null) {
            enlisted.setStatementRunning(running || streaming != null);
        }
    }

    /**
     * Runs {@code step}, and undoes all of its writes if it throws. A transaction of several statements stays usable, as
     * after a failed statement on one server. Calls may be nested.
     */
    <T> T runAtomically(AtomicStep<T> step) throws QueryException {
        Participants enlisted = getParticipants();
        // Closing the transaction undoes such a step, which saves it a savepoint on each shard.
        boolean isWholeTransaction = isSingleStatement && !inAtomicStep && !enlisted.hasWritten();
        boolean wasInAtomicStep = inAtomicStep;
        int depth = isWholeTransaction ? 0 : ++statementDepth;
        autoCommit = false;
        inAtomicStep = true;
        QueryException failure;
        try {
            T result = step.run();
            if (depth > 0) {
                enlisted.endStatement(depth, false);
            }
            return result;
        } catch (QueryException e) {
            failure = e;
        } catch (RuntimeException e) {
            failure = QueryException.ofUnexpected(e);
        } finally {
            inAtomicStep = wasInAtomicStep;
            statementDepth = Math.max(0, depth - 1);
        }
        undoStatement(enlisted, depth, failure);
        throw failure;
    }

    private void undoStatement(Participants enlisted, int depth, QueryException failure) {
        bufferStreamingRows();
        if (isBroken()) {
            return;
        }
        try {
            if (depth == 0) {
                rollbackCause = failure;
            } else {
                enlisted.endStatement(depth, true);
            }
        } catch (QueryException e) {
            rollbackCause = e;
        }
    }

    /** Updates the transaction's state for {@code error}, and returns the exception to throw. */
    QueryException handleError(ShardConnection shardConnection, QueryException error, boolean writes) {
        BackendConnection connection = BackendConnection.of(shardConnection);
        Participants enlisted = participants;
        if (enlisted != null && enlisted.isDeadlockVictim()) {
            if (connection.isLostBy(error)) {
                connection.abort();
            }
            deadlocked = true;
            return createDeadlockError(error);
        }
        if (connection.isLostBy(error)) {
            // The server may still be running the statement, so the connection must not be reused.
            connection.abort();
            QueryException connectionError = error.withMessage(
                    QueryException.Kind.CONNECTION_LOST, JdbcErrors.formatMessage(connection.shard(), error));
            rollbackCause = connectionError;
            return autoCommit && writes
                    ? Participants.createUnknownOutcomeError(connection.shard(), error)
                    : connectionError;
        }
        if (error.getErrorNumber() == DEADLOCK
                || (error.getErrorNumber() == LOCK_WAIT_TIMEOUT
                        && router.plans.getServerSettings().rollsBackOnTimeout())) {
            deadlocked = true;
        } else if (!autoCommit && hasServerRolledBack(connection, error)) {
            // Otherwise a commit would reach only the other shards.
            rollbackCause = error;
        }
        return writes ? ParentChecks.translateError(error) : error;
    }

    /**
     * Whether {@code error} has ended the transaction on its shard, whose settings may differ from the home shard's.
     */
    private static boolean hasServerRolledBack(BackendConnection connection, QueryException error) {
        if (error.getErrorNumber() != LOCK_WAIT_TIMEOUT) {
            return error.getErrorNumber() == LOCK_TABLE_FULL;
        }
        try {
            return connection
                    .queryRows("SELECT @@innodb_rollback_on_timeout")
                    .get(0)
                    .get(0)
                    .equals("1");
        } catch (QueryException e) {
            return true;
        }
    }

    /**
     * Whether a server has rolled back its branch. The other shards must roll back too, and the next statement starts a
     * new transaction.
     */
    boolean isDeadlocked() {
        return deadlocked && rollbackCause == null;
    }

    private static QueryException createDeadlockError(QueryException cause) {
        return new QueryException(
                QueryException.Kind.ROLLED_BACK,
                "Deadlock found when trying to get lock; try restarting transaction",
                "40001",
                DEADLOCK,
                cause);
    }

    /** Returns the error for a failed statement. One shard's deadlock outranks what other shards have reported. */
    QueryException selectStatementError(QueryException error) {
        int number = error.getErrorNumber();
        return isDeadlocked() && number != DEADLOCK && number != LOCK_WAIT_TIMEOUT ? createDeadlockError(error) : error;
    }

    /** Marks the transaction rollback-only. */
    void markRollbackOnly(QueryException cause) {
        rollbackCause = cause;
    }

    boolean isBroken() {
        return deadlocked || rollbackCause != null;
    }

    StreamingRows startStreaming(MergedResultStream rows) {
        streaming = new StreamingRows(rows);
        return streaming;
    }

    /** The result that is still being read from this transaction's connections. */
    @Nullable
    StreamingRows getStreamingRows() {
        return streaming;
    }

    /** Buffers the rest of any streaming result, which frees the connections for another statement. */
    void bufferStreamingRows() {
        if (streaming != null) {
            streaming.bufferRemainingRows();
            streaming = null;
        }
    }

    private void requireActive() throws QueryException {
        bufferStreamingRows();
        if (isDeadlocked()) {
            throw new QueryException(
                    QueryException.Kind.ROLLED_BACK,
                    "The transaction was rolled back by a deadlock while a large result was being read. Retry it.",
                    "40001",
                    DEADLOCK,
                    null);
        }
        QueryException cause = rollbackCause;
        if (cause != null) {
            throw new QueryException(
                    QueryException.Kind.ROLLED_BACK,
                    "Transaction is rollback-only; nothing was committed. Call rollback() and retry. Cause: "
                            + cause.getMessage(),
                    cause);
        }
    }

    void setSavepoint(String name) throws QueryException {
        executeOnAllParticipants("SAVEPOINT " + SqlQuoting.quote(name));
        savepoints.removeIf(name::equalsIgnoreCase);
        savepoints.add(name);
    }

    void rollBackTo(String name) throws QueryException {
        int index = indexOfSavepoint(name);
        executeOnAllParticipants("ROLLBACK TO SAVEPOINT " + SqlQuoting.quote(name));
        savepoints.subList(index + 1, savepoints.size()).clear();
        if (commitHook != null) {
            commitHook.forgetAppliedChanges();
        }
    }

    void releaseSavepoint(String name) throws QueryException {
        int index = indexOfSavepoint(name);
        executeOnAllParticipants("RELEASE SAVEPOINT " + SqlQuoting.quote(name));
        savepoints.subList(index, savepoints.size()).clear();
    }

    private int indexOfSavepoint(String savepoint) throws QueryException {
        for (int i = 0; i < savepoints.size(); i++) {
            if (savepoints.get(i).equalsIgnoreCase(savepoint)) {
                return i;
            }
        }
        throw new QueryException(
                QueryException.Kind.SYNTAX, "SAVEPOINT " + savepoint + " does not exist", "42000", NO_SAVEPOINT, null);
    }

    private void executeOnAllParticipants(String sql) throws QueryException {
        requireActive();
        try {
            getParticipants().executeOnAll(sql);
            setStatementRunning(false);
        } catch (QueryException e) {
            rollbackCause = e;
            throw e;
        }
    }

    /** Commits on the shards that were written. Shards that were only read keep their locks until the transaction is closed. */
    void commit() throws QueryException {
        requireActive();
        if (commitHook != null) {
            setStatementRunning(true);
            commitHook.beforeCommit(this, sessionVariables);
        }
        Participants enlisted = participants;
        if (enlisted != null) {
            if (pins != null && pins.tableLocks.holdsTables() && enlisted.hasWritten()) {
                pins.tableLocks.requireHeld();
            }
            if (hasLockingRead || getIsolation().equals("SERIALIZABLE")) {
                enlisted.requireReadLocksHeld();
            }
            enlisted.commit();
        }
        isCommitted = true;
    }

    /** Aborts the shard connections. May be called from any thread. */
    void abort() {
        // While the lock is held, no connection can have been returned to the pool and borrowed again.
        synchronized (usedConnections) {
            usedConnections.forEach(BackendConnection::abort);
        }
    }

    /** Rolls back what is not committed. */
    @Override
    public void close() {
        if (streaming != null) {
            streaming.close();
        }
        if (pins != null && !isCommitted) {
            pins.tableLocks.beforeRollback();
        }
        Participants enlisted = participants;
        if (enlisted != null) {
            enlisted.close();
        }
        synchronized (usedConnections) {
            usedConnections.clear();
        }
        connections.close();
        DerivedTableCommitHook committedHook = isCommitted ? commitHook : null;
        commitHook = null;
        SessionPins sessionPins = pins;
        pins = null;
        if (sessionPins != null) {
            sessionPins.onTransactionClosed();
        }
        if (committedHook != null && (sessionPins == null || !sessionPins.tableLocks.deferDelivery(committedHook))) {
            committedHook.afterCommit(router.derivedTableUpdater);
        }
    }
}
