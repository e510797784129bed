package io.ringshift.migrator.copy;

import com.google.common.collect.ImmutableMap;
import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.ServerFlavor;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.outbox.ChangeCaptureTriggers;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;

/**
 * Creates the home shard's tables on a job's new shards: with deferred indexes for the bulk load, and completed after
 * it.
 */
public final class TargetSchemaManager {
    private static final int MAX_CONCURRENT_TABLES = 2;

    private final RebalanceOwnership ownership;
    private final Map<String, TableSchemaCopier> tables = new LinkedHashMap<>();

    public TargetSchemaManager(RebalanceOwnership ownership) {
        this.ownership = ownership;
        Topology topology = ownership.getTopology();
        Shard home = topology.getHomeShard();
        ownership.run(
                home,
                session -> topology.getRingTables()
                        .forEach(rule -> tables.put(rule.name(), TableSchemaCopier.read(session, home, rule))));
    }

    private List<Shard> getNewShards() {
        return ownership.getJob().newShards().stream()
                .map(ownership.getTopology()::getShard)
                .toList();
    }

    public void createTablesForLoad() {
        ParallelTasks.forEach(
                getNewShards(),
                shard ->
                        forEachTable(shard, (table, session) -> table.getValue().createForLoading(session, shard)));
    }

    /** Builds the indexes deferred during the load, which is faster than maintaining them row by row. */
    public void completeTables() {
        ParallelTasks.forEach(getNewShards(), shard -> {
            Map<String, Long> rows = ownership.call(shard, session -> readCopiedRowCounts(session, shard));
            forEachTable(shard, (table, session) -> {
                ServerFlavor.sizeSortBuffer(session, rows.getOrDefault(table.getKey(), 0L));
                table.getValue().addDeferredObjects(session, shard);
            });
            copyWriteBlockingTriggers(shard);
            if (!ownership.getTopology().getDerivedTables().isEmpty()) {
                ownership.run(
                        shard, session -> ChangeCaptureTriggers.reconcile(session, shard, ownership.getTopology()));
            }
        });
    }

    /** Copies the write-blocking triggers of sync jobs, so that a write-blocked table stays blocked on a new shard. */
    private void copyWriteBlockingTriggers(Shard shard) {
        Shard home = ownership.getTopology().getHomeShard();
        List<TriggerDefinition> blockingTriggers = ownership.call(home, TriggerDefinition::readWriteBlocks);
        for (TriggerDefinition blockingTrigger : blockingTriggers) {
            tables.keySet().stream()
                    .filter(table -> home.getPhysicalName(table).equals(blockingTrigger.table()))
                    .forEach(table -> ownership.run(shard, session -> {
                        if (TriggerDefinition.readWriteBlocks(session).stream()
                                .noneMatch(existing -> existing.table().equals(shard.getPhysicalName(table))
                                        && existing.timingAndEvent().equals(blockingTrigger.timingAndEvent()))) {
                            blockingTrigger
                                    .copyWriteBlock(shard.getPhysicalName(table))
                                    .create(session);
                        }
                    }));
        }
    }

    private void forEachTable(Shard shard, BiConsumer<Map.Entry<String, TableSchemaCopier>, AdminConnection> work) {
        // Adding a foreign key locks both of its tables, so two of these can deadlock.
        ParallelTasks.forEach(
                tables.entrySet(),
                MAX_CONCURRENT_TABLES,
                table -> Retry.get(
                        () -> {
                            ownership.run(shard, session -> work.accept(table, session));
                            return true;
                        },
                        error -> error instanceof MysqlException mysql && mysql.is(ErrorCategory.CONTENTION)));
    }

    private Map<String, Long> readCopiedRowCounts(AdminConnection session, Shard shard) {
        return ImmutableMap.copyOf(session.queryList(
                "SELECT table_name, SUM(row_count) FROM " + JobMetadataTables.RANGES
                        + " WHERE job = ? AND shard = ? GROUP BY table_name",
                row -> Map.entry(row.getString(1), row.getLong(2)),
                ownership.getJobId(),
                shard.name()));
    }

    /** Fails if a table's definition on a stream's source or target differs from the home shard's. */
    public void requireSameDefinitions(List<ReplicationStream> replicationStreams) {
        Shard home = ownership.getTopology().getHomeShard();
        List<Shard> shards = replicationStreams.stream()
                .flatMap(stream -> List.of(stream.from(), stream.to()).stream())
                .filter(shard -> !shard.name().equals(home.name()))
                .distinct()
                .toList();
        ParallelTasks.forEach(shards, shard -> ownership.run(shard, session -> requireSameDefinitions(session, shard)));
    }

    private void requireSameDefinitions(AdminConnection session, Shard shard) {
        for (TableSchemaCopier table : tables.values()) {
            table.findMismatch(session, shard).ifPresent(mismatch -> {
                throw RingshiftException.refused(
                        ErrorCode.SCHEMA_MISMATCH,
                        mismatch + " Make the same change on both shards and run"
                                + " 'verify --repair', or cancel the job with 'rebalance abort'.");
            });
        }
    }
}
