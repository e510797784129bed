package io.ringshift.query.execute;

import io.ringshift.cluster.DecisionTables;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Shard;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Opens a transaction's snapshots on all shards at a moment when no atomic commit is visible in part.
 *
 * <ol>
 *   <li>Lock each shard's commit gate, on separate connections. That waits for the coordinators that may have prepared a
 *       branch to decide, and makes later ones wait.
 *   <li>Wait until no branch is prepared. Every decided transaction is then committed on all of its shards.
 *   <li>Read on each of the transaction's connections, which opens its snapshot.
 *   <li>Release the gates. If that succeeds everywhere, they were all locked during step 3.
 * </ol>
 */
record ConsistentSnapshot(Router router, ShardedTransaction transaction, Map<String, Object> sessionVariables) {
    /** How long the caller repeats an attempt that has ended with a {@link GateTimeoutException}. */
    static final Duration TIMEOUT = Duration.ofSeconds(15);

    private static final Duration SETTLE_TIMEOUT = Duration.ofSeconds(1);

    /** These bound how long the gates delay commits: behind a stalled coordinator, and if this process is paused. */
    private static final Map<String, Object> GATE_VARIABLES = Map.of("innodb_lock_wait_timeout", 1, "wait_timeout", 3);

    /** An attempt has failed because a commit, or this process, was stalled. */
    static final class GateTimeoutException extends QueryException {
        private static final long serialVersionUID = 1L;

        GateTimeoutException(@Nullable QueryException cause) {
            super(
                    Kind.TRANSIENT,
                    "Cannot open a consistent snapshot within " + TIMEOUT.toSeconds() + " s, because a commit across"
                            + " shards has not finished. Run 'transaction list' to see it, and retry.",
                    cause);
        }
    }

    void open() throws QueryException {
        transaction.useRepeatableRead();
        // The slots come first, so that they cannot move between the two calls.
        transaction.acquireConnections(topology -> RoutingScope.ALL_SLOTS);
        ShardConnections route = transaction.acquireConnections(topology -> RoutingScope.ofShards(
                topology.getServingShards().stream().map(Shard::name).toList()));
        List<Shard> shards =
                route.connections().stream().map(ShardConnection::shard).toList();
        for (ShardConnection shardConnection : route.connections()) {
            String missing =
                    shards.size() == 1 ? null : router.coordinator.findMissingPrerequisite(shardConnection.shard());
            if (missing != null) {
                throw new UnsupportedStatementException("A snapshot across shards needs atomic commits. " + missing);
            }
            transaction.enlist(shardConnection, sessionVariables, false);
        }
        // The global read lock is granted only while no branch is prepared, and blocks every later commit.
        if (shards.size() == 1 || transaction.holdsGlobalReadLock()) {
            openSnapshots(route);
            return;
        }
        try (ShardedTransaction gateHolder = transaction.openAutonomousTransaction()) {
            List<ShardConnection> gates = gateHolder
                    .acquireConnections(topology -> RoutingScope.ofShards(
                            shards.stream().map(Shard::name).toList()))
                    .connections();
            try {
                lockGates(gates);
                if (!router.coordinator.awaitSettled(shards, SETTLE_TIMEOUT)) {
                    throw new GateTimeoutException(null);
                }
                openSnapshots(route);
            } finally {
                releaseGates(gates);
            }
        }
    }

    private void lockGates(List<ShardConnection> gates) throws QueryException {
        // One gate first, so that two snapshots cannot wait for each other.
        lockGate(gates.get(0));
        ScatterExecutor.runOnShards(gates.subList(1, gates.size()), router.threadPool, this::lockGate);
    }

    private boolean lockGate(ShardConnection gate) throws QueryException {
        BackendConnection connection = BackendConnection.of(gate);
        router.sessionVariableApplier.apply(connection, GATE_VARIABLES, null);
        connection.execute("START TRANSACTION");
        try {
            connection.execute("SELECT 1 FROM " + DecisionTables.COMMIT_GATE + " WHERE shard = '"
                    + gate.shard().name() + "' FOR UPDATE");
            return true;
        } catch (QueryException e) {
            if (!JdbcErrors.toUnchecked("", e).is(ErrorCategory.CONTENTION)) {
                throw e;
            }
            router.coordinator.killStalledCoordinators(gate.shard());
            throw new GateTimeoutException(e);
        }
    }

    private void openSnapshots(ShardConnections route) throws QueryException {
        ScatterExecutor.runOnShards(route.connections(), router.threadPool, shardConnection -> {
            BackendConnection.of(shardConnection).execute("SELECT 1 FROM " + ShardTopologyTable.TABLE + " LIMIT 1");
            return true;
        });
    }

    private void releaseGates(List<ShardConnection> gates) throws QueryException {
        ScatterExecutor.runOnShards(gates, router.threadPool, gate -> {
            BackendConnection connection = BackendConnection.of(gate);
            try {
                connection.execute("ROLLBACK");
                router.sessionVariableApplier.apply(connection, sessionVariables, null);
                return true;
            } catch (QueryException e) {
                connection.abort();
                throw new GateTimeoutException(e);
            }
        });
    }
}
