package io.ringshift.query.execute;

import io.ringshift.cluster.PinnedConnections;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ConnectionScope;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.sql.BoundStatement;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The connections that one session keeps between transactions, and the state that lives on them: its
 * {@link TemporaryTables} and {@link TableLocks}. A connection is unpinned once it has neither, and no transaction is open.
 */
final class SessionPins implements AutoCloseable {
    final TemporaryTables temporaryTables;
    final TableLocks tableLocks;

    private final Router router;
    private final ClientSession session;
    private final PinnedConnections connections;
    private boolean hasPermit;

    /** The open transactions that may use the pinned connections or the retained claim. */
    private int transactionCount;

    SessionPins(ClientSession session) {
        this.router = session.getSharedRouter();
        this.session = session;
        this.connections = router.client.createPinnedConnections();
        this.temporaryTables = new TemporaryTables(session, this);
        this.tableLocks = new TableLocks(session, this);
    }

    /** Whether every statement must go through {@link #run}. */
    boolean isActive() {
        return hasPermit || temporaryTables.hasLostTables();
    }

    /** Runs {@code statement} itself, or else through {@code routed}, which routes it as any other. */
    QueryResult run(BoundStatement statement, ExecutionContext execution, Router.Call routed) throws QueryException {
        if (hasPermit) {
            session.bufferStreamingResults();
            temporaryTables.validateConnection();
            releaseUnused();
        }
        try {
            return TableLocks.canHandle(statement.text())
                    ? tableLocks.runLockStatement(statement, execution)
                    : tableLocks.runUnderLocks(statement, () -> temporaryTables.run(statement, execution, routed));
        } finally {
            releaseUnused();
        }
    }

    /** Opens a transaction that uses the pinned connections, if there are any. */
    ShardedTransaction openTransaction(boolean autoCommit, boolean readOnly, @Nullable String isolation) {
        if (!hasPermit) {
            return new ShardedTransaction(session.getRouter(), autoCommit, readOnly, isolation);
        }
        session.bufferStreamingResults();
        ShardedTransaction transaction = new ShardedTransaction(
                session.getRouter(),
                new ConnectionScope(connections.begin(!tableLocks.isHandedOff())),
                autoCommit,
                readOnly,
                isolation);
        attach(transaction);
        return transaction;
    }

    /**
     * Runs {@code task} on the home connection that has the session's temporary tables and table locks. It does not
     * enlist that connection in {@code current}, the open transaction.
     */
    <T> T runOnHome(
            @Nullable ShardedTransaction current, @Nullable String isolation, ClientSession.ConnectionTask<T> task)
            throws QueryException {
        session.bufferStreamingResults();
        temporaryTables.validateConnection();
        releaseUnused();
        try (ShardedTransaction own = current == null ? openTransaction(true, false, isolation) : null) {
            ShardedTransaction transaction = current == null ? Objects.requireNonNull(own) : current;
            ShardConnection home = transaction
                    .getConnectionScope()
                    .acquire(topology -> RoutingScope.HOME)
                    .connections()
                    .get(0);
            transaction.applySessionVariables(home, session.getSessionVariables());
            return task.apply(BackendConnection.of(home));
        }
    }

    private void attach(ShardedTransaction transaction) {
        if (transaction.attachPins(this)) {
            transactionCount++;
        }
    }

    /** Pins {@code connection}, which {@code transaction} has acquired. */
    void pin(ShardedTransaction transaction, BackendConnection connection) throws QueryException {
        if (!hasPermit) {
            router.dedicatedConnections.acquirePermit();
            hasPermit = true;
        }
        attach(transaction);
        transaction.getConnectionScope().pin(connections, connection);
    }

    /** Keeps the slots that {@code transaction} has used from moving, for as long as table locks are held. */
    void retainClaim(ShardedTransaction transaction) {
        transaction.getConnectionScope().retainClaim(connections);
    }

    /** Returns why {@code connection} cannot have an XA branch, with the remedy; null if it can. */
    @Nullable
    String findBranchRestriction(BackendConnection connection) {
        String restriction = tableLocks.findBranchRestriction();
        return restriction == null && temporaryTables.isOn(connection)
                ? TemporaryTables.BRANCH_RESTRICTION
                : restriction;
    }

    /** Call it once an attached transaction has released its connections. */
    void onTransactionClosed() {
        transactionCount--;
        tableLocks.endHandoff();
        releaseUnused();
    }

    void releaseUnused() {
        if (!hasPermit || transactionCount > 0 || tableLocks.isHeld()) {
            return;
        }
        BackendConnection retained = temporaryTables.getConnection();
        connections.unpinExcept(retained == null ? null : retained.jdbc());
        connections.releaseClaim();
        if (retained == null) {
            hasPermit = false;
            router.dedicatedConnections.releasePermit();
        }
    }

    /** May be called from any thread. */
    void abort() {
        connections.abort();
    }

    /** The session's transactions must have been closed. */
    @Override
    public void close() {
        tableLocks.release();
        temporaryTables.discardAll();
        releaseUnused();
    }
}
