package io.ringshift.query.execute;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ConnectionScope;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.session.SystemVariables;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * The state of one logical connection: its transaction and session variables. It holds shard connections only while a
 * statement or transaction runs. Not thread-safe, except for {@link #abort}.
 */
public final class ClientSession implements AutoCloseable {
    static final Set<String> ISOLATION_LEVELS =
            Set.of("READ-UNCOMMITTED", "READ-COMMITTED", "REPEATABLE-READ", "SERIALIZABLE");

    static final Set<String> DML_VERBS = Set.of("INSERT", "REPLACE", "UPDATE", "DELETE");

    private final SessionState state;
    private final SessionSchema schema;
    private final NamedLocks namedLocks;
    private final ReadYourWritesTracker writeTracker = new ReadYourWritesTracker();
    private final List<ShardedTransaction> streamingTransactions = new CopyOnWriteArrayList<>();
    private boolean autoCommit = true;
    private boolean readOnly;
    private String isolation;

    /** Whether BEGIN has suspended auto-commit mode. */
    private boolean inExplicitTransaction;
    /** Whether the outbox manages the transaction, in which case a handler must not end it. */
    private boolean managedTransaction;

    private @Nullable Boolean nextReadOnly;
    private @Nullable String nextIsolation;
    private volatile @Nullable ShardedTransaction currentTransaction;
    private volatile boolean aborted;
    private boolean released;

    /** Null until a statement may pin a connection. */
    private volatile @Nullable SessionPins pins;

    @FunctionalInterface
    public interface ConnectionTask<T> {
        T apply(BackendConnection connection) throws QueryException;
    }

    @FunctionalInterface
    interface TransactionStep<T> {
        T apply(ShardedTransaction transaction, StatementExecutor executor) throws QueryException;
    }

    public ClientSession(Router router) {
        this.state = new SessionState(router);
        this.schema = new SessionSchema(router, this);
        this.namedLocks = new NamedLocks(router, this);
        this.isolation = router.plans.getServerSettings().isolation();
    }

    public QueryResult execute(BoundStatement statement, ExecutionContext execution) throws QueryException {
        try {
            if (statement.text().usesSessionState
                    && statement.text().getToken(0).is("EXECUTE")) {
                // The block and throttle rules apply to the statement that it names.
                return state.getPreparedTexts().execute(this, statement.text(), execution);
            }
            QueryResult result =
                    getRouter().runMonitored(List.of(statement), execution, () -> run(statement, execution));
            state.diagnostics.recordResult(statement, result);
            return result;
        } catch (QueryException e) {
            recordError(e);
            throw e;
        }
    }

    QueryResult run(BoundStatement statement, ExecutionContext execution) throws QueryException {
        return state.needsRunner(statement.text()) || state.mayNeedUserVariables(statement.text())
                ? new SessionStateRunner(this).run(statement, execution)
                : runInSchema(statement, execution);
    }

    /** Runs a statement whose session values have been substituted. */
    QueryResult runInSchema(BoundStatement statement, ExecutionContext execution) throws QueryException {
        return schema.appliesTo(statement.text())
                ? schema.run(statement, execution, this::runResolved)
                : runResolved(statement, execution);
    }

    private QueryResult runResolved(BoundStatement statement, ExecutionContext execution) throws QueryException {
        TokenizedStatement text = statement.text();
        if (SessionStatementHandler.canHandle(text)) {
            SessionStatementHandler.requireNoRowsExpected(execution);
            SessionStatementHandler.run(this, statement);
            return QueryResult.EMPTY;
        }
        if (namedLocks.canHandle(text)) {
            return namedLocks.run(statement, execution);
        }
        return text.mayPinConnection || hasPinnedState()
                ? runPinned(statement, execution)
                : runRouted(statement, execution);
    }

    boolean hasPinnedState() {
        SessionPins current = pins;
        return current != null && current.isActive();
    }

    /** Runs a statement that may use or change the session's temporary tables or table locks. */
    QueryResult runPinned(BoundStatement statement, ExecutionContext execution) throws QueryException {
        SessionPins current = pins;
        if (current == null) {
            current = new SessionPins(this);
            pins = current;
        }
        return current.run(statement, execution, () -> runRouted(statement, execution));
    }

    private QueryResult runRouted(BoundStatement statement, ExecutionContext execution) throws QueryException {
        TokenizedStatement text = statement.text();
        Topology topology = getRouter().client.getTopology();
        boolean isPinned = hasPinnedState();
        boolean hasReplicas = !isPinned && getRouter().replicas.hasUsableReplicas(topology);
        boolean isSelectOrDml = text.getVerb().equals("SELECT") || DML_VERBS.contains(text.getVerb());
        StatementPlan plan =
                isSelectOrDml && !hasReplicas ? null : getRouter().plans.getPlan(statement.text(), topology);
        if (!isSelectOrDml && plan != null && plan.effect() == StatementPlan.Effect.DEFINE) {
            try {
                return new DdlHandler(getRouter(), this, statement, execution).run();
            } finally {
                writeTracker.recordDdl();
            }
        }
        if (!text.isQuery() || (plan != null && plan.effect() != StatementPlan.Effect.READ)) {
            writeTracker.markPossibleWrite();
        }
        QueryResult queryResult = hasReplicas && plan != null && plan.isPlainRead() && canUseReplicas(text)
                ? new ReplicaQuery(this, statement, execution).tryOnReplicas(writeTracker.getLastWriteNanos())
                : null;
        queryResult = queryResult != null
                ? queryResult
                : runInTransaction(execution, (transaction, executor) -> {
                    if (!transaction.isAutoCommit() && text.isQuery() && text.locksRows()) {
                        transaction.recordLockingRead();
                    }
                    transaction.applyOwnChanges(statement, getSessionVariables());
                    return executor.run(statement);
                });
        state.lastInsertId.updateFromResult(statement.text(), queryResult);
        if (!isPinned && !text.usesSessionState) {
            getRouter().shadowReads.offer(statement, topology);
        }
        return queryResult;
    }

    /** See {@link ShardedTransaction#needsOwnChanges}. */
    boolean needsOwnChanges(BoundStatement statement) throws QueryException {
        ShardedTransaction transaction = currentTransaction;
        return transaction != null && transaction.needsOwnChanges(statement);
    }

    private boolean canUseReplicas(TokenizedStatement text) {
        return autoCommit && !inExplicitTransaction && !text.hints.primary() && !namedLocks.isInUse();
    }

    /** The result has one update count per statement. */
    public QueryResult executeBatch(List<BoundStatement> statements, ExecutionContext execution) throws QueryException {
        BatchExecutor batch = new BatchExecutor(getRouter(), this, statements, execution);
        try {
            QueryResult result = getRouter().runMonitored(statements, execution, batch::run);
            result.results().forEach(each -> state.diagnostics.recordUpdateCount(each.count()));
            return result;
        } catch (QueryException e) {
            recordError(e);
            throw e;
        }
    }

    /** As {@link #runInTransaction}, for a step that writes. */
    <T> T runWrite(ExecutionContext execution, TransactionStep<T> step) throws QueryException {
        writeTracker.markPossibleWrite();
        return runInTransaction(execution, step);
    }

    <T> T runInTransaction(ExecutionContext execution, TransactionStep<T> step) throws QueryException {
        ShardedTransaction transaction = getOrBeginTransaction();
        boolean isAutoCommitStatement = autoCommit && !inExplicitTransaction;
        transaction.setStatementRunning(true);
        try {
            T result;
            try {
                result = step.apply(transaction, createExecutor(transaction, execution));
            } finally {
                state.readAssignments(transaction);
            }
            StreamingRows streaming = transaction.getStreamingRows();
            if (isAutoCommitStatement && streaming != null) {
                // The streaming statement keeps its own transaction until its rows are read, while later statements
                // run.
                currentTransaction = null;
                streamingTransactions.add(transaction);
                streaming.setOnEnd(() -> {
                    streamingTransactions.remove(transaction);
                    // Detaches the result, whose buffered rows closing the transaction would otherwise discard.
                    transaction.bufferStreamingRows();
                    transaction.close();
                });
            } else if (isAutoCommitStatement) {
                transaction.commit();
            }
            return result;
        } catch (QueryException e) {
            getRouter().plans.handleError(e, getRouter().client.getTopology());
            throw transaction.selectStatementError(e);
        } finally {
            transaction.setStatementRunning(false);
            if (isAutoCommitStatement || (transaction.isDeadlocked() && !managedTransaction)) {
                closeTransaction();
            }
        }
    }

    StatementExecutor createExecutor(ShardedTransaction transaction, ExecutionContext execution) {
        return new StatementExecutor(getRouter(), transaction, getSessionVariables(), state.lastInsertId, execution);
    }

    Map<String, Object> getSessionVariables() {
        return state.getConnectionSettings();
    }

    boolean isAborted() {
        return aborted;
    }

    /**
     * Runs {@code work} in a transaction at isolation {@code level}, or in auto-commit mode if that is null, and
     * restores the session's state.
     */
    void runInManagedTransaction(@Nullable String level, Runnable work) throws QueryException {
        requireNoOpenTransaction();
        boolean previousAutoCommit = autoCommit;
        autoCommit = level == null;
        nextIsolation = level;
        managedTransaction = level != null;
        try {
            ShardedTransaction managed = managedTransaction ? getOrBeginTransaction() : null;
            if (managed != null) {
                managed.disableAtomicCommit();
            }
            work.run();
            if (managed != null) {
                managed.commit();
            }
        } finally {
            managedTransaction = false;
            autoCommit = previousAutoCommit;
            closeTransaction();
        }
    }

    public boolean isManagedTransaction() {
        return managedTransaction;
    }

    ShardedTransaction getOrBeginTransaction() {
        ShardedTransaction transaction = currentTransaction;
        if (transaction == null) {
            transaction = openTransaction(
                    autoCommit && !inExplicitTransaction,
                    Objects.requireNonNullElse(nextReadOnly, readOnly),
                    toNonDefaultIsolation(Objects.requireNonNullElse(nextIsolation, isolation)));
            currentTransaction = transaction;
        }
        return transaction;
    }

    /** Opens a transaction that uses the session's pinned connections. Only one may be open at a time. */
    ShardedTransaction openTransaction(boolean isAutoCommit, boolean isReadOnly, @Nullable String level) {
        SessionPins current = pins;
        return current == null
                ? new ShardedTransaction(getRouter(), isAutoCommit, isReadOnly, level)
                : current.openTransaction(isAutoCommit, isReadOnly, level);
    }

    /** Frees the connections from which results are being read. */
    void bufferStreamingResults() {
        streamingTransactions.forEach(ShardedTransaction::bufferStreamingRows);
        ShardedTransaction transaction = currentTransaction;
        if (transaction != null) {
            transaction.bufferStreamingRows();
        }
    }

    boolean hasUncommittedState() {
        ShardedTransaction transaction = currentTransaction;
        return transaction != null && transaction.hasUncommittedState();
    }

    private @Nullable String toNonDefaultIsolation(String level) {
        return level.equals(getRouter().plans.getServerSettings().isolation()) ? null : level;
    }

    /**
     * Runs {@code task} on a home-shard connection that is outside the transaction and has this session's variables.
     * A session with temporary tables or table locks uses the connection that has them.
     */
    public <T> T runOnHome(ConnectionTask<T> task) throws QueryException {
        SessionPins current = pins;
        if (current != null && current.isActive()) {
            return current.runOnHome(currentTransaction, toNonDefaultIsolation(isolation), task);
        }
        try (ConnectionScope scope = new ConnectionScope(getRouter().client.begin())) {
            BackendConnection connection = BackendConnection.of(
                    scope.acquire(topology -> RoutingScope.HOME).connections().get(0));
            getRouter()
                    .sessionVariableApplier
                    .apply(connection, getSessionVariables(), toNonDefaultIsolation(isolation));
            return task.apply(connection);
        }
    }

    /** As {@link #runOnHome}, but on the transaction's own connection if it has one, which may be the pool's last. */
    <T> T runOnAnyHomeConnection(ConnectionTask<T> task) throws QueryException {
        ShardedTransaction transaction = currentTransaction;
        String homeName = getRouter().client.getTopology().getHomeShard().name();
        for (BackendConnection connection :
                transaction == null ? List.<BackendConnection>of() : transaction.getUsedConnections()) {
            if (transaction != null && connection.shard().name().equals(homeName) && connection.isOpen()) {
                transaction.bufferStreamingRows();
                transaction.applySessionVariables(connection.toShardConnection(), getSessionVariables());
                return task.apply(connection);
            }
        }
        return runOnHome(task);
    }

    /** Runs a statement that uses no table. As on one server, it begins no transaction and keeps the next one's characteristics. */
    QueryResult runWithoutBeginning(Router.Call statement) throws QueryException {
        if (isInTransaction() || hasPinnedState()) {
            return statement.run();
        }
        boolean previousAutoCommit = autoCommit;
        Boolean previousNextReadOnly = nextReadOnly;
        String previousNextIsolation = nextIsolation;
        autoCommit = true;
        try {
            return statement.run();
        } finally {
            autoCommit = previousAutoCommit;
            nextReadOnly = previousNextReadOnly;
            nextIsolation = previousNextIsolation;
        }
    }

    void begin() throws QueryException {
        if (currentTransaction != null) {
            endTransaction(true);
        }
        SessionPins current = pins;
        if (current != null && current.tableLocks.holdsTables()) {
            bufferStreamingResults();
            current.tableLocks.release();
        }
        inExplicitTransaction = true;
    }

    /** Ends the transaction, and begins one with the same isolation level and access mode. */
    void chainTransaction(boolean commit) throws QueryException {
        String level = nextIsolation;
        Boolean isReadOnly = nextReadOnly;
        endTransaction(commit);
        begin();
        nextIsolation = level;
        nextReadOnly = isReadOnly;
    }

    /** Ends the session, as {@code COMMIT RELEASE} does. */
    void release() {
        released = true;
        close();
    }

    /** Whether a statement has ended the session. A front end then closes its client's connection, after the reply. */
    public boolean isReleased() {
        return released;
    }

    /** Opens the snapshots of the transaction that has just begun, which then runs at {@code REPEATABLE READ}. */
    void openConsistentSnapshot() throws QueryException {
        if (Objects.requireNonNullElse(nextIsolation, isolation).equals("SERIALIZABLE")) {
            // Every read takes locks, and so uses no snapshot.
            return;
        }
        long deadlineNanos = System.nanoTime() + ConsistentSnapshot.TIMEOUT.toNanos();
        while (true) {
            ShardedTransaction transaction = getOrBeginTransaction();
            try {
                new ConsistentSnapshot(getRouter(), transaction, getSessionVariables()).open();
                transaction.setStatementRunning(false);
                return;
            } catch (QueryException | RuntimeException e) {
                if (!(e instanceof ConsistentSnapshot.GateTimeoutException) || deadlineNanos - System.nanoTime() < 0) {
                    closeTransaction();
                    throw e;
                }
                currentTransaction = null;
                transaction.close();
            }
        }
    }

    /** Commits or rolls back. The transaction ends even if that fails. */
    public void endTransaction(boolean commit) throws QueryException {
        if (managedTransaction) {
            throw new UnsupportedStatementException(
                    "An outbox handler cannot end its transaction: the relay commits it with the message's"
                            + " deduplication record. Return to commit, or throw to roll back.");
        }
        try {
            ShardedTransaction transaction = currentTransaction;
            if (commit && transaction != null) {
                transaction.commit();
            } else if (transaction != null) {
                transaction.bufferStreamingRows();
            }
        } finally {
            closeTransaction();
        }
    }

    public void setSavepoint(String name) throws QueryException {
        if (!autoCommit || inExplicitTransaction) {
            getOrBeginTransaction().setSavepoint(name);
        }
    }

    public void rollBackTo(String name) throws QueryException {
        runInTransaction(ExecutionContext.createDefault(), (transaction, executor) -> {
            transaction.rollBackTo(name);
            return true;
        });
    }

    public void releaseSavepoint(String name) throws QueryException {
        runInTransaction(ExecutionContext.createDefault(), (transaction, executor) -> {
            transaction.releaseSavepoint(name);
            return true;
        });
    }

    public boolean isAutoCommit() {
        return autoCommit;
    }

    public void setAutoCommit(boolean enabled) throws QueryException {
        if (enabled && !autoCommit) {
            try {
                endTransaction(true);
            } finally {
                autoCommit = !managedTransaction;
            }
        }
        autoCommit = enabled;
    }

    public boolean isReadOnly() {
        return readOnly;
    }

    /** Applies to the session if {@code isSessionScope} is true, and otherwise only to its next transaction. */
    public void setReadOnly(boolean enabled, boolean isSessionScope) throws QueryException {
        if (isSessionScope) {
            readOnly = enabled;
        } else {
            requireNoOpenTransaction();
            nextReadOnly = enabled;
        }
    }

    /** Returns the session's value of {@code transaction_isolation}. */
    public String getIsolation() {
        return isolation;
    }

    public void setIsolation(String level, boolean isSessionScope) throws QueryException {
        if (isSessionScope) {
            isolation = level;
        } else {
            requireNoOpenTransaction();
            nextIsolation = level;
        }
    }

    void requireNoOpenTransaction() throws QueryException {
        if (currentTransaction != null) {
            throw new QueryException(
                    "Transaction characteristics can't be changed while a transaction is in progress", "25001", 1568);
        }
    }

    SessionState getState() {
        return state;
    }

    /** Returns the view of the Router for this session's {@code sql_mode} and connection collation. */
    Router getSharedRouter() {
        return state.getRouter();
    }

    /** As {@link #getSharedRouter}, but also with the temporary tables, if the running statement names one. */
    Router getRouter() {
        SessionPins current = pins;
        Router extended = current == null ? null : current.temporaryTables.getStatementRouter();
        return extended == null ? state.getRouter() : extended;
    }

    /** Returns the cache that tokenizes statements for this session's current settings. */
    public PlanCache getPlanCache() {
        return getRouter().plans;
    }

    /** Sets the client's, the connection's and the results' character set, as a handshake does. */
    public void setNames(int collationId) throws QueryException {
        state.setNames(collationId);
    }

    public SystemVariables getSystemVariables() {
        return state.getSystemVariables();
    }

    /** Replaces the calls of functions without arguments by SQL. The keys of {@code sqlByName} are in upper case. */
    public void setSessionFunctions(Map<String, String> sqlByName) {
        state.setFunctions(sqlByName);
    }

    /** Records an error that a front end has raised, for {@code SHOW WARNINGS}. */
    public void recordError(QueryException error) {
        state.diagnostics.recordError(error);
    }

    /** Returns the number of warnings of the last statement. */
    public int getWarningCount() {
        return state.diagnostics.getWarnings().size();
    }

    public boolean isInTransaction() {
        return inExplicitTransaction || (!autoCommit && currentTransaction != null);
    }

    /** Whether it may hold pooled connections between statements, for which other sessions wait. */
    public boolean holdsConnections() {
        return currentTransaction != null || hasPinnedState();
    }

    public boolean isInReadOnlyTransaction() {
        return isInTransaction() && Objects.requireNonNullElse(nextReadOnly, readOnly);
    }

    /** Returns the default database, or null if the session has none. */
    public @Nullable String getDatabase() {
        return schema.getDatabase();
    }

    /** Whether its table names mean what they would mean in a new session. */
    boolean usesOnlySharedNames() {
        SessionPins current = pins;
        if (current != null
                && (current.temporaryTables.getConnection() != null || current.temporaryTables.hasLostTables())) {
            return false;
        }
        String database = getDatabase();
        return database == null || getRouter().getTableResolver().isHomeDatabase(database);
    }

    /** Sets the default database, as USE does. A null {@code database} means none, as after a login without one. */
    public void useDatabase(@Nullable String database) throws QueryException {
        schema.useDatabase(database);
    }

    /** Returns an action that makes the current default database the default again, without a round trip. */
    public Runnable captureDatabase() {
        return schema.captureDatabase();
    }

    /** Whether {@code text} is rewritten before it is routed, so that a batch must pass it to {@link #run}. */
    boolean needsSchemaResolution(TokenizedStatement text) {
        return schema.appliesTo(text);
    }

    /** Aborts the shard connections of the running statement or transaction. May be called from any thread. */
    public void abort() {
        aborted = true;
        ShardedTransaction transaction = currentTransaction;
        if (transaction != null) {
            transaction.abort();
        }
        namedLocks.abort();
        SessionPins current = pins;
        if (current != null) {
            current.abort();
        }
    }

    /** Rolls back the open transaction. */
    @Override
    public void close() {
        streamingTransactions.forEach(
                stream -> Objects.requireNonNull(stream.getStreamingRows()).close());
        namedLocks.close();
        closeTransaction();
        SessionPins current = pins;
        if (current != null) {
            current.close();
        }
    }

    private void closeTransaction() {
        ShardedTransaction transaction = currentTransaction;
        currentTransaction = null;
        inExplicitTransaction = false;
        nextReadOnly = null;
        nextIsolation = null;
        if (transaction != null) {
            transaction.close();
        }
        writeTracker.onTransactionEnd();
    }
}
