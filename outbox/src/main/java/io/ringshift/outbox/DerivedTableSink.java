package io.ringshift.outbox;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.RowKey;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Refreshes rows of a broadcast copy, mirror table or lookup index from their source. It locks the destination before
 * it reads the source, so the last writer has read the newest rows. Message order and duplicates therefore do not
 * matter.
 */
record DerivedTableSink(String table) implements MessageSink {
    /** No default, a wrong value and a failed check, which have no SQLSTATE of their own. */
    private static final Set<Integer> ROW_ERROR_CODES = Set.of(1364, 1366, 3819);

    @Override
    public boolean preservesOrder() {
        return false;
    }

    @Override
    public void deliver(OutboxConnection outboxConnection, List<OutboxRecord> messages, DeliveryBatch deliveryBatch) {
        deliveryBatch.attemptByShard(outboxConnection.getTopology(), messages, group -> {
            try {
                applyChanges(
                        outboxConnection,
                        group.stream().map(DerivedRowChange::of).toList());
            } catch (MysqlException e) {
                // These classes of SQLSTATE are for a value that does not fit, and for a broken constraint.
                throw String.valueOf(e.getSqlException().getSQLState()).matches("(01|22|23).*")
                                || ROW_ERROR_CODES.contains(e.getSqlException().getErrorCode())
                        ? new MessageRejectedException(e)
                        : e;
            }
        });
    }

    void applyChanges(OutboxConnection outboxConnection, List<DerivedRowChange> changes) {
        outboxConnection.inTransaction(
                OutboxConnection.Isolation.REPEATABLE_READ, () -> refreshRows(outboxConnection, changes, ""));
    }

    /** Refreshes rows in the open transaction. {@code lockClause} is for the read of the source, and may be empty. */
    void refreshRows(OutboxSqlExecutor transaction, List<DerivedRowChange> changes, String lockClause) {
        if (changes.get(0).slot() < 0) {
            refreshBroadcastCopies(transaction, changes, lockClause);
        } else {
            refreshMirror(transaction, changes, lockClause);
        }
    }

    /** Empty if the table has been removed. Its rows then need no update, and it may be dropped. */
    private Optional<TableRule> findRule(OutboxSqlExecutor.ShardContext context) {
        return context.topology().findTable(table).filter(rule -> rule.derivedTableSpec() != null);
    }

    /**
     * A shard that gains its first slot after this transaction has passed the gate receives the rows from the slot
     * move.
     */
    private void refreshBroadcastCopies(
            OutboxSqlExecutor transaction, List<DerivedRowChange> changes, String lockClause) {
        List<OutboxSqlExecutor.ShardContext> owners = new ArrayList<>();
        transaction.run(RoutingScope.ALL_SLOTS, true, owners::add);
        if (owners.stream().anyMatch(context -> findRule(context).isEmpty())) {
            return;
        }
        List<OutboxSqlExecutor.ShardContext> copies = new ArrayList<>(owners);
        copies.removeIf(context -> context.getShard().equals(context.topology().getHomeShard()));
        List<String> drainedShards = findDrainedShards(owners.get(0).topology());
        // A lock row belongs to a slot, so a slot owner is locked on behalf of a shard that has no slot.
        for (OutboxSqlExecutor.ShardContext context : copies.isEmpty() && !drainedShards.isEmpty() ? owners : copies) {
            int slot = context.getShard().slots().stream().findFirst().orElseThrow();
            transaction.run(
                    RoutingScope.of(slot),
                    true,
                    lockContext -> DeduplicationTable.lockSlots(
                            lockContext,
                            table,
                            lockContext.getShard().slots().stream().limit(1)));
        }
        if (!drainedShards.isEmpty()) {
            transaction.run(RoutingScope.ofShards(drainedShards), true, copies::add);
        }
        if (!copies.isEmpty()) {
            transaction.run(RoutingScope.HOME, false, home -> {
                DerivedRowSql rows = DerivedRowSql.of(home, table);
                Map<RowKey, String> sourceRows = rows.readRows(home, table, changes, lockClause);
                copies.forEach(copy -> writeRows(rows, copy, changes, sourceRows));
            });
        }
    }

    /**
     * Returns the shards that a job has left without slots. A rollback restores their slots, so their copies must stay
     * current.
     */
    private static List<String> findDrainedShards(Topology topology) {
        RebalanceJob job = topology.getJob();
        return job == null || job.stage() == RebalanceJob.Stage.CLEANING
                ? List.of()
                : job.moves().stream()
                        .map(move -> topology.getShard(move.from()))
                        .filter(shard -> shard.slots().isEmpty() && !shard.equals(topology.getHomeShard()))
                        .map(Shard::name)
                        .toList();
    }

    private void refreshMirror(OutboxSqlExecutor transaction, List<DerivedRowChange> changes, String lockClause) {
        Map<OutboxSqlExecutor.ShardContext, List<DerivedRowChange>> targets = lockTargets(transaction, changes);
        targets.forEach((target, shardChanges) -> {
            DerivedRowSql rows = DerivedRowSql.of(target, table);
            Map<RowKey, String> sourceRows =
                    DerivedRowSql.readSource(transaction, context -> rows, shardChanges, lockClause);
            List<DerivedRowChange> deleted = writeRows(rows, target, shardChanges, sourceRows);
            // A writer adds an index's entry before it commits the row. It holds the row's lock by then.
            if (rows.rule.isIndex()) {
                Map<RowKey, String> lockedRows =
                        DerivedRowSql.readSource(transaction, context -> rows, deleted, " FOR SHARE NOWAIT");
                if (!sourceRows.keySet().containsAll(lockedRows.keySet())) {
                    String message =
                            "A row of " + rows.rule.requireDerivedTableSpec().source() + " was modified concurrently";
                    throw new MysqlException(
                            target.session().getServerLabel(),
                            new SQLException(message, "HY000", ErrorCategory.ER_LOCK_NOWAIT));
                }
            }
        });
    }

    /** Acquires all locks before any read, because the first read establishes the transaction's snapshot. */
    Map<OutboxSqlExecutor.ShardContext, List<DerivedRowChange>> lockTargets(
            OutboxSqlExecutor transaction, List<DerivedRowChange> changes) {
        Map<OutboxSqlExecutor.ShardContext, List<DerivedRowChange>> targets = new LinkedHashMap<>();
        transaction.runGroupedByShard(changes, DerivedRowChange::toSlot, true, (context, shardChanges) -> {
            if (findRule(context).isPresent()) {
                DeduplicationTable.lockSlots(
                        context, table, shardChanges.stream().mapToInt(DerivedRowChange::toSlot));
                targets.put(context, shardChanges);
            }
        });
        return targets;
    }

    /** Deletes first, so that a change from 'a' to 'A' is applied correctly under a case-insensitive collation. */
    private static List<DerivedRowChange> writeRows(
            DerivedRowSql rows,
            OutboxSqlExecutor.ShardContext target,
            List<DerivedRowChange> changes,
            Map<RowKey, String> sourceRows) {
        List<DerivedRowChange> deleted = changes.stream()
                .filter(change -> !sourceRows.containsKey(change.key()))
                .toList();
        rows.deleteRows(target, DerivedRowChange.getDistinctKeys(deleted));
        rows.upsertRows(target, sourceRows.values());
        return deleted;
    }
}
