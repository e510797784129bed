package io.ringshift.migrator;

import com.google.common.base.Suppliers;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.MysqlFence;
import io.ringshift.migrator.job.SchemaCache;
import io.ringshift.migrator.preflight.ParentKeyCheck;
import io.ringshift.migrator.quarantine.Quarantine;
import io.ringshift.migrator.quarantine.RowRescue;
import io.ringshift.migrator.quarantine.ShardTransaction;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.migrator.row.TableReplicator;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.verify.VerificationResult;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** Verifications that need no job: broadcast copies equal the home shard's tables, and each row is on its owner. */
final class ClusterVerifier {
    private final AdminConnectionPool adminPool;
    private final Topology topology;
    private final SchemaCache schemas;
    private final Predicate<String> tableFilter;
    private final ProgressTracker progressTracker;

    ClusterVerifier(
            AdminConnectionPool adminPool,
            Topology topology,
            Predicate<String> tableFilter,
            ProgressTracker progressTracker) {
        this.adminPool = adminPool;
        this.topology = topology;
        this.schemas = new SchemaCache(adminPool, topology);
        this.tableFilter = tableFilter;
        this.progressTracker = progressTracker;
    }

    /** Runs every verification. {@code deliver} propagates the home shard's writes to the other shards. */
    VerificationResult verifyAll(RingStore store, boolean repair, Runnable deliver) {
        progressTracker.beginStep("verify placement", 0, 0);
        try (AdminConnectionPool writers = adminPool.withInitializer(MysqlFence::enableReplicationMode)) {
            ShardTransaction transaction = (shard, work) -> writers.call(
                    shard,
                    session -> session.runInTransaction(() -> {
                        work.accept(session);
                        return true;
                    }));
            VerificationResult rescued = repair ? rescueRows(store, transaction, deliver) : VerificationResult.EMPTY;
            VerificationResult placement = verifyPlacement().plus(findDuplicateIds());
            Quarantine.findWarnings(adminPool, topology.getServingShards()).forEach(progressTracker::sendNotice);
            // With a job, the count is that of the rows which were compared with their copy.
            return rescued.plus(verifyBroadcastCopies(repair, transaction, deliver))
                    .plus(new VerificationResult(
                            0, new ParentKeyCheck(adminPool, topology).findDifferences(tableFilter), 0))
                    .plus(
                            topology.getJob() == null
                                    ? placement
                                    : new VerificationResult(0, placement.differences(), 0));
        }
    }

    /** Excludes the copies that an active job is still replicating to. */
    private List<ReplicationStream> listBroadcastStreams() {
        RebalanceJob job = topology.getJob();
        Shard home = topology.getHomeShard();
        return topology.getOwners().stream()
                .filter(shard ->
                        !shard.equals(home) && (job == null || !job.newShards().contains(shard.name())))
                .map(shard -> ReplicationStream.broadcastOnly(home, shard))
                .toList();
    }

    /**
     * Preserves the broadcast rows that a repair would destroy. Without a job it also moves misplaced rows; with one, its
     * runner does.
     */
    private VerificationResult rescueRows(RingStore store, ShardTransaction transaction, Runnable deliver) {
        try (RowRescue rescue = new RowRescue(store, adminPool, topology, transaction, progressTracker::sendNotice)) {
            listBroadcastStreams().forEach(stream -> rescue.preserveCopy(stream, tableFilter, deliver, keys -> {}));
            return VerificationResult.ofRepairs(topology.getJob() == null ? moveMisplaced(rescue) : 0);
        }
    }

    /** Returns the number of rows moved from shards that neither own nor replicate them. */
    long moveMisplaced(RowRescue rescue) {
        return topology.getShards().stream()
                .filter(shard -> !getAllowedSlots(shard).isEmpty()
                        || topology.getServingShards().contains(shard))
                .mapToLong(shard -> rescue.moveMisplaced(shard, getAllowedSlots(shard), tableFilter))
                .sum();
    }

    private VerificationResult findDuplicateIds() {
        if (topology.getOwners().size() < 2) {
            return VerificationResult.EMPTY;
        }
        return schemas.getTables(topology.getHomeShard()).stream()
                .filter(table -> tableFilter.test(table.getName()) && table.hasCrossShardUniqueId())
                .map(table -> new DuplicateIdCheck(adminPool, topology.getOwners(), table).run())
                .reduce(VerificationResult.EMPTY, VerificationResult::plus);
    }

    private VerificationResult verifyBroadcastCopies(boolean repair, ShardTransaction transaction, Runnable deliver) {
        ReplicationStream.KeyConsumer copyRows = (stream, table, keys) -> transaction.run(
                stream.to(), target -> new TableReplicator(adminPool, stream, table, target).refreshRows(keys));
        return new StreamComparators(
                        adminPool, schemas, listBroadcastStreams(), tableFilter, stream -> deliver.run(), copyRows)
                .getVerifier()
                .verifyAllRows(repair, progressTracker::addRows);
    }

    private VerificationResult verifyPlacement() {
        return ParallelTasks.map(topology.getShards(), this::verifyPlacement).stream()
                .reduce(VerificationResult.EMPTY, VerificationResult::plus);
    }

    private VerificationResult verifyPlacement(Shard shard) {
        boolean hasRingTables = !getAllowedSlots(shard).isEmpty() || shard.equals(topology.getHomeShard());
        Supplier<DatabaseSchema> schema = Suppliers.memoize(() -> adminPool.call(shard, DatabaseSchema::read));
        List<ReplicatedTable> tables = topology.getAllTables().stream()
                .filter(rule -> tableFilter.test(rule.name()))
                .filter(rule -> rule.layout() == null
                        ? hasRingTables
                        : topology.getShardsForTable(rule).contains(shard))
                .map(rule -> ReplicatedTable.of(rule, shard, schema.get()))
                .toList();
        return MisplacedRowScanner.scan(adminPool, shard, tables, getAllowedSlots(shard), progressTracker::addRows);
    }

    private SlotSet getAllowedSlots(Shard shard) {
        RebalanceJob job = topology.getJob();
        return job == null ? shard.slots() : shard.slots().plus(job.getSlotsOf(shard.name()));
    }
}
