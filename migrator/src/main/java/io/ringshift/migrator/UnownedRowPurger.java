package io.ringshift.migrator;

import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.job.SchemaCache;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.replication.Throttler;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.verify.RowDifference;
import io.ringshift.verify.VerificationResult;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongConsumer;

/**
 * Deletes from each shard of a job the job's rows that the shard does not own: the old rows after a cutover, or the
 * copies after an abort.
 */
record UnownedRowPurger(
        RebalanceOwnership ownership, SchemaCache schemas, Throttler throttler, LongConsumer rowsDeleted) {
    private static final int ROWS_PER_COMMIT = 2000;

    /** A shard that owns no slots keeps no registered table, unless it is the home shard. */
    static boolean losesAllTables(Topology topology, Shard shard) {
        return shard.slots().isEmpty() && !shard.equals(topology.getHomeShard());
    }

    void run(CleanupRescue rescue) {
        Topology topology = ownership.getTopology();
        rescue.preserveCopies();
        Map<Shard, Long> rowCountsToDrop = new ConcurrentHashMap<>();
        ParallelTasks.forEach(ownership.getShardNames(), name -> {
            Shard shard = topology.getShard(name);
            SlotSet unownedSlots = ownership.getJob().getSlotsOf(name).minus(shard.slots());
            if (losesAllTables(topology, shard)) {
                rowCountsToDrop.put(shard, countCopiedRows(topology, shard, unownedSlots));
            } else if (!unownedSlots.isEmpty()) {
                schemas.getTables(shard).stream()
                        .filter(table -> table.getRule().isSharded())
                        .forEach(table -> deleteRows(shard, table, unownedSlots));
            }
        });
        // An external writer may still be running. Its rows can be decoded only while the tables exist.
        rescue.scanBinlogs();
        ParallelTasks.forEach(rowCountsToDrop.entrySet(), entry -> {
            dropTables(topology, entry.getKey());
            rowsDeleted.accept(entry.getValue());
        });
    }

    /** Fails if the shard has any other row than those of {@code copiedSlots}. */
    private long countCopiedRows(Topology topology, Shard shard, SlotSet copiedSlots) {
        VerificationResult result = MisplacedRowScanner.scan(
                ownership.getConnectionPool(), shard, listTables(topology, shard), copiedSlots, rows -> {});
        if (!result.isSuccessful()) {
            RowDifference row = result.differences().get(0);
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "Shard " + shard.name() + " has the row " + row.key() + " in " + row.table()
                            + ", which this job did not move. Move it to its owner or delete it.");
        }
        return result.rowsChecked();
    }

    private List<ReplicatedTable> listTables(Topology topology, Shard shard) {
        return ReplicatedTable.findExisting(topology, shard, ownership.call(shard, DatabaseSchema::read));
    }

    /** One statement, so that a crash leaves all of the tables or none. */
    private void dropTables(Topology topology, Shard shard) {
        List<String> names = listTables(topology, shard).stream()
                .map(table -> table.getDefinition().name())
                .toList();
        if (!names.isEmpty()) {
            ownership.run(shard, session -> session.update("DROP TABLE IF EXISTS " + SqlQuoting.quoteAll(names)));
        }
    }

    /** Finds the keys first, without locks, so that a delete never locks a row that the application is using. */
    private void deleteRows(Shard shard, ReplicatedTable table, SlotSet unownedSlots) {
        String physicalName = shard.getPhysicalName(table.getName());
        String filter = table.buildSlotFilter(unownedSlots);
        table.forEachRange(ownership.getConnectionPool(), shard, range -> {
            String condition = range + " AND " + filter;
            throttler.acquireBatchPermit();
            List<RowKey> keys = Retry.get(
                    () -> ownership.call(shard, session -> table.getKeys().find(session, physicalName, condition)));
            for (int from = 0; from < keys.size(); ) {
                throttler.acquireBatchPermit();
                List<RowKey> batch = keys.subList(
                        from, Math.min(keys.size(), from + Math.min(ROWS_PER_COMMIT, throttler.getMaxBatchRows(0))));
                from += batch.size();
                long deleted = ownership.runFencedWrite(shard, session -> {
                    // Tag the transaction, so that a sync job that reads this shard does not replicate these deletes.
                    JobMetadataTables.tagTransaction(session, ownership.getJobId(), shard.name());
                    return table.getKeys().delete(session, physicalName, batch, filter);
                });
                throttler.recordUsage(deleted, 0);
                rowsDeleted.accept(deleted);
            }
            return true;
        });
    }
}
