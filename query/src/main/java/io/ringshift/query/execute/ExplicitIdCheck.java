package io.ringshift.query.execute;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.idgen.ColumnIds;
import io.ringshift.query.plan.IdUniqueness;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.route.GeneratedIds.ExplicitId;
import io.ringshift.query.route.RouteResult;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * Keeps the explicit {@code AUTO_INCREMENT} values that a statement or batch gives for one table unique across shards.
 *
 * <ol>
 *   <li>Before the rows are sent, it rejects an ID that is in use under another key, or that a client may still generate.
 *   <li>After they are written, and before they commit, it reads the shards again, uncommitted rows included. Of two
 *       concurrent inserts of one ID, at least one sees the other there, however long either is paused.
 * </ol>
 *
 * Keys are compared by slot. Rows of one slot are always on one shard, which enforces the unique key itself.
 */
final class ExplicitIdCheck {
    static final int DUPLICATE_ENTRY = 1062;
    /** Three of the intervals at which a client releases the IDs that it has issued. */
    private static final Duration RELEASE_TIMEOUT = Duration.ofSeconds(3);

    private static final Duration CONFLICT_TIMEOUT = Duration.ofSeconds(5);
    private static final long POLL_INTERVAL_MILLIS = 10;

    private final StatementExecutor executor;
    private final TableRule table;
    private final List<ExplicitId> rows;
    /** The IDs that only a read of all shards can show to be unique, with the slots of their rows. */
    private final Map<Long, Integer> crossShardSlots = new HashMap<>();

    private final IdLookup lookup;
    private final boolean hasCopies;

    /** An ID exists under another shard key. */
    static final class DuplicateIdException extends QueryException {
        private static final long serialVersionUID = 1L;

        DuplicateIdException(TableRule table, long id) {
            super(Kind.CONSTRAINT, formatDuplicate(table, id), "23000", DUPLICATE_ENTRY, null);
        }
    }

    private ExplicitIdCheck(StatementExecutor executor, Topology topology, TableRule table, List<ExplicitId> rows) {
        this.executor = executor;
        this.table = table;
        this.rows = rows;
        this.hasCopies = topology.getJob() != null;
        if (topology.isSplit() && IdUniqueness.spansShards(executor.router.plans.getTableResolver(topology), table)) {
            rows.stream()
                    .filter(row -> !encodesSlot(row))
                    .forEach(row -> crossShardSlots.putIfAbsent(row.id(), row.slot()));
        }
        this.lookup = new IdLookup(
                executor,
                table,
                crossShardSlots.isEmpty()
                        ? RoutingScope.of(SlotSet.of(
                                rows.stream().mapToInt(ExplicitId::slot).toArray()))
                        : RoutingScope.ALL_SLOTS);
    }

    private static boolean encodesSlot(ExplicitId row) {
        return row.table().generatesSlotIds()
                && row.id() >= Objects.requireNonNull(row.table().slotId()).floor();
    }

    /**
     * Runs the first step for statements that have acquired their connections, and delays their commit if the second is needed.
     *
     * @return the checks to pass to {@link #checkAfterWrite}; empty if no statement gives an ID
     */
    static List<ExplicitIdCheck> checkBeforeWrite(
            StatementExecutor executor, Topology topology, List<RouteResult> routings) throws QueryException {
        Map<TableRule, List<ExplicitId>> rowsByTable = new HashMap<>();
        for (RouteResult routing : routings) {
            for (ExplicitId row : routing.ids().explicit()) {
                rowsByTable
                        .computeIfAbsent(row.table(), table -> new ArrayList<>())
                        .add(row);
            }
        }
        List<ExplicitIdCheck> pending = new ArrayList<>(0);
        for (Map.Entry<TableRule, List<ExplicitId>> entry : rowsByTable.entrySet()) {
            ExplicitIdCheck check = new ExplicitIdCheck(executor, topology, entry.getKey(), entry.getValue());
            check.requireAvailable();
            if (!check.crossShardSlots.isEmpty()) {
                pending.add(check);
            }
        }
        if (!pending.isEmpty()) {
            executor.transaction.deferCommit();
        }
        return pending;
    }

    /**
     * Returns the IDs of an insert that rows under other keys have. It locks those rows as one server does, and so waits
     * until an uncommitted one is committed or rolled back.
     */
    static Set<Long> lockDuplicates(StatementExecutor executor, Topology topology, List<ExplicitId> rows)
            throws QueryException {
        ExplicitIdCheck check =
                new ExplicitIdCheck(executor, topology, rows.get(0).table(), rows);
        List<ExplicitId> conflicts = check.findConflicts(check.lookup.readUncommitted(check.crossShardSlots.keySet()));
        if (conflicts.isEmpty()) {
            return Set.of();
        }

        return Set.copyOf(listIds(check.lookup.readLocking(listIds(conflicts))));
    }

    /** Runs the second step. The rows are already written, so a failure makes the transaction rollback-only unless {@code isAtomicStep}. */
    static void checkAfterWrite(List<ExplicitIdCheck> checks, boolean isAtomicStep) throws QueryException {
        for (ExplicitIdCheck check : checks) {
            try {
                check.requireNoConcurrentInsert();
            } catch (QueryException e) {
                if (!isAtomicStep && !check.executor.transaction.isDeadlocked()) {
                    check.executor.transaction.markRollbackOnly(e);
                }
                throw e;
            }
        }
    }

    private void requireAvailable() throws QueryException {
        requireNoConflict(rows);
        ColumnIds column = executor.router.autoIds.getColumn(table);
        Set<Long> generatable = new HashSet<>(
                column.findGeneratable(rows.stream().map(ExplicitId::id).toList()));
        Set<Long> queried = new HashSet<>(crossShardSlots.keySet());
        queried.addAll(generatable);
        List<ExplicitId> existing = lookup.readUncommitted(queried);
        requireNoConflict(existing);
        // An upsert would change such a copy in place of inserting its row, and the rebalance would then delete it.
        if (hasCopies && !crossShardSlots.isEmpty() && lookup.findsCopy(crossShardSlots)) {
            throw new UnsupportedStatementException(
                    "An explicit value of " + table.name() + "."
                            + Objects.requireNonNull(table.autoId()).column()
                            + " belonged to a deleted row under another shard key, whose copy remains during a rebalance. Use another value, or retry after 'rebalance cleanup'.");
        }
        // An ID that a row has, or had until this transaction deleted it, has been issued already.
        existing.forEach(row -> generatable.remove(row.id()));
        lookup.readCommitted(generatable).forEach(row -> generatable.remove(row.id()));
        try {
            if (!column.awaitRelease(List.copyOf(generatable), RELEASE_TIMEOUT).isEmpty()) {
                throw new UnsupportedStatementException("An explicit value of " + table.name() + "."
                        + Objects.requireNonNull(table.autoId()).column()
                        + " is in a range that a client has reserved and may still issue. Omit the column,"
                        + " or use a value above the one that 'id list' shows as reserved for " + table.getIdTag()
                        + ". If that client has exited, 'id release' frees its range.");
            }
        } catch (RingshiftException e) {
            throw new QueryException(QueryException.Kind.GENERAL, e.getMessage() + " The statement was not sent.", e);
        }
    }

    private void requireNoConcurrentInsert() throws QueryException {
        long deadlineNanos = System.nanoTime() + CONFLICT_TIMEOUT.toNanos();
        List<ExplicitId> conflicts = findConflicts(lookup.readUncommitted(crossShardSlots.keySet()));
        while (!conflicts.isEmpty()) {
            // Between two uncommitted inserts the lower slot wins, and waits for the other to roll back.
            requireNoConflict(conflicts.stream()
                    .filter(other -> other.slot() < crossShardSlots.getOrDefault(other.id(), 0)
                            || System.nanoTime() - deadlineNanos >= 0)
                    .toList());
            requireNoConflict(lookup.readCommitted(listIds(conflicts)));
            Uninterruptibles.sleepUninterruptibly(POLL_INTERVAL_MILLIS, TimeUnit.MILLISECONDS);
            conflicts = findConflicts(lookup.readUncommitted(listIds(conflicts)));
        }
        // A committed row that the dirty read missed has an uncommitted delete, which may yet be rolled back.
        List<ExplicitId> deleted = findConflicts(lookup.readCommitted(crossShardSlots.keySet()));
        if (!deleted.isEmpty()) {
            requireNoConflict(lookup.readLocking(listIds(deleted)));
        }
    }

    static String formatDuplicate(TableRule table, long id) {
        return "Duplicate entry '" + id + "' for key '" + table.name() + ".PRIMARY'";
    }

    private static List<Long> listIds(List<ExplicitId> found) {
        return found.stream().map(ExplicitId::id).toList();
    }

    private List<ExplicitId> findConflicts(List<ExplicitId> found) {
        return found.stream()
                .filter(row -> row.slot() != crossShardSlots.getOrDefault(row.id(), row.slot()))
                .toList();
    }

    private void requireNoConflict(List<ExplicitId> found) throws QueryException {
        List<ExplicitId> conflicts = findConflicts(found);
        if (!conflicts.isEmpty()) {
            throw new DuplicateIdException(table, conflicts.get(0).id());
        }
    }
}
