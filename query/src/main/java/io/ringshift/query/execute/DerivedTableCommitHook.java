package io.ringshift.query.execute;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.mysql.MysqlException;
import io.ringshift.outbox.OwnChangeApplier;
import io.ringshift.outbox.PendingTriggerMessages;
import io.ringshift.query.backend.DerivedTableUpdater;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.plan.DerivedTableReads;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Runs the outbox work during, and before and after the commit of, a transaction that writes a broadcast table, or a table with a
 * mirror table or lookup index.
 */
final class DerivedTableCommitHook {
    private SlotSet slots = SlotSet.NONE;
    private boolean writesHome;
    private @Nullable PendingTriggerMessages pendingMessages;
    private OwnChangeApplier ownChanges = new OwnChangeApplier();
    private boolean broadcastsAreStale;
    private boolean mirrorsAreStale;

    void addWrittenScope(RoutingScope written) {
        SlotSet writtenSlots = written.slots();
        writesHome |= written.equals(RoutingScope.HOME);
        broadcastsAreStale |= written.equals(RoutingScope.HOME);
        mirrorsAreStale |= !written.equals(RoutingScope.HOME);
        slots = writtenSlots != null
                ? slots.plus(writtenSlots)
                : written.slot() < 0 ? slots : slots.plus(SlotSet.of(written.slot()));
    }

    boolean isNeededBy(Router router, BoundStatement statement) throws QueryException {
        return !findStaleSources(router, statement).isEmpty();
    }

    /** Returns the written scopes whose derived tables {@code statement} may read, and that have unapplied changes. */
    private List<RoutingScope> findStaleSources(Router router, BoundStatement statement) throws QueryException {
        Topology topology = router.client.getTopology();
        if (!topology.isSplit() || !(broadcastsAreStale || mirrorsAreStale)) {
            return List.of();
        }
        DerivedTableReads reads = DerivedTableReads.of(
                router.plans.getPlan(statement.text(), topology), router.plans.getTableResolver(topology), topology);
        List<RoutingScope> scopes = new ArrayList<>(2);
        if (broadcastsAreStale && reads.broadcastCopies()) {
            scopes.add(RoutingScope.HOME);
        }
        if (mirrorsAreStale && reads.mirrors()) {
            scopes.add(RoutingScope.of(slots));
        }
        return scopes;
    }

    /** Writes the transaction's changes to the derived tables that {@code statement} may read, in that transaction. */
    boolean applyInTransaction(
            Router router, BoundStatement statement, ShardedTransaction transaction, Map<String, Object> settings)
            throws QueryException {
        List<RoutingScope> scopes = findStaleSources(router, statement);
        try {
            ownChanges.apply(SessionOutboxConnection.createSqlExecutor(transaction, settings), scopes);
        } catch (MysqlException e) {
            forgetAppliedChanges();
            throw JdbcErrors.unwrap(e);
        }
        broadcastsAreStale &= !scopes.contains(RoutingScope.HOME);
        mirrorsAreStale &= scopes.stream().allMatch(RoutingScope.HOME::equals);
        return true;
    }

    /** Call it after a partial rollback, which may have undone what {@link #applyInTransaction} wrote. */
    void forgetAppliedChanges() {
        ownChanges = new OwnChangeApplier();
        broadcastsAreStale = writesHome;
        mirrorsAreStale = !slots.isEmpty();
    }

    void beforeCommit(ShardedTransaction transaction, Map<String, Object> settings) throws QueryException {
        List<RoutingScope> written =
                writesHome ? List.of(RoutingScope.HOME, RoutingScope.of(slots)) : List.of(RoutingScope.of(slots));
        try (ShardedTransaction autonomous = transaction.openAutonomousTransaction()) {
            pendingMessages = PendingTriggerMessages.collect(
                    SessionOutboxConnection.createSqlExecutor(transaction, settings),
                    written,
                    SessionOutboxConnection.createSqlExecutor(autonomous, settings),
                    transaction.hasLockHandoff());
        } catch (MysqlException e) {
            QueryException cause = JdbcErrors.unwrap(e);
            throw new QueryException(
                    QueryException.Kind.ROLLED_BACK,
                    "The transaction was rolled back, because its changes could not be propagated to the"
                            + " derived tables. Retry it. "
                            + e.getMessageWithoutRemedy(),
                    "40000",
                    cause.getErrorNumber(),
                    cause);
        }
    }

    void afterCommit(DerivedTableUpdater updater) {
        if (pendingMessages != null && !pendingMessages.isEmpty()) {
            updater.deliver(pendingMessages);
        }
    }
}
