package io.ringshift.migrator;

import io.ringshift.cluster.EpochBarrier;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.binlog.UnrecoverableBinlogException;
import io.ringshift.connectors.mysql.pipeline.NewShardOffsets;
import io.ringshift.migrator.copy.RebalanceSnapshot;
import io.ringshift.migrator.copy.TargetSchemaManager;
import io.ringshift.migrator.job.DesiredState;
import io.ringshift.migrator.job.RebalanceJobRecord;
import io.ringshift.migrator.job.RebalanceJobRecord.Metric;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.job.SchemaCache;
import io.ringshift.migrator.preflight.RowIntegrityCheck;
import io.ringshift.migrator.preflight.UnsupportedStatementCheck;
import io.ringshift.migrator.quarantine.Quarantine;
import io.ringshift.migrator.quarantine.RowRescue;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.migrator.stream.RebalanceStreamCoordinator;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.SnapshotCopier;
import io.ringshift.replication.Throttler;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.ReadReplica;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.ShadowReadStats;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.StatementReports;
import io.ringshift.ring.Topology;
import io.ringshift.verify.VerificationResult;
import io.ringshift.verify.Verifier;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongConsumer;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * Runs the steps of a rebalance in the process that owns the job. Each step can be repeated after a crash.
 *
 * <ol>
 *   <li>Announce the job to the clients through an epoch barrier, and record the binlog start positions.
 *   <li>Create the target tables, copy the snapshot, and build the deferred indexes.
 *   <li>Stream the binlogs until the targets have caught up.
 *   <li>Verify every copied row.
 *   <li>Cut the slots over, unless the desired state is to hold.
 *   <li>On clean-up, delete the rows that the shards do not own, and end the job.
 * </ol>
 */
final class RebalanceWorkflow {
    private final RingStore store;
    private final RebalanceOwnership ownership;
    private final EpochBarrier barrier;
    private final SchemaCache schemas;
    private final TargetSchemaManager targetTables;
    private final RebalanceJobRecord record;
    private final ProgressTracker progressTracker;
    private final Throttler throttler;

    RebalanceWorkflow(RebalanceSession session, RebalanceOwnership ownership, Throttler throttler) {
        this.store = session.store();
        this.progressTracker = session.progressTracker();
        this.ownership = ownership;
        this.barrier = new EpochBarrier(
                store, ownership.getConnectionPool(), session.clientTimeout(), progressTracker::sendNotice);
        this.schemas = new SchemaCache(ownership.getConnectionPool(), ownership.getTopology());
        this.targetTables = new TargetSchemaManager(ownership);
        this.record = ownership.getRecord();
        this.throttler = throttler;
    }

    /** Advances the job from its current stage to its desired state. */
    void runToDesiredState(boolean ignoreExternalWriters) {
        if (ownership.getJob().stage() == RebalanceJob.Stage.CLEANING) {
            cleanUp();
            return;
        }
        if (ownership.getJob().stage() == RebalanceJob.Stage.COPYING) {
            announceJob();
            storeStartOffsets();
            copySnapshot();
            ownership.enterStage(RebalanceJob.Stage.FOLLOWING);
        }
        recordOffsetsForSyncJobs();
        List<SlotMove> moves = record.getDesiredState().getPendingMoves(ownership.getTopology(), ownership.getJob());
        if (moves.isEmpty()) {
            // The previous runner may have crashed between its cutover and storing the epoch on the shards.
            barrier.storeTopologyOnShards(ownership.getTopology(), ownership.getShardNames());
            return;
        }
        List<ReplicationStream> replicationStreams = getStreamsForSlots(SlotMove.collectSlots(moves));
        targetTables.requireSameDefinitions(replicationStreams);
        try (RebalanceStreamCoordinator streams = startStreaming(stream -> true)) {
            if (ignoreExternalWriters) {
                streams.clearExternalWriters();
            }
            reportQuarantine();
            Verifier<RowKey> verifier = runTimed(Metric.VERIFY_MILLIS, () -> verifyCopies(streams, replicationStreams));
            if (record.getDesiredState().kind() != DesiredState.Kind.HOLD) {
                cutOver(moves, streams, verifier);
            }
        }
    }

    private void storeStartOffsets() {
        RebalanceStreamCoordinator.storeStartPositions(ownership);
        progressTracker.fireEvent(WorkflowEvent.START_MARKED);
    }

    private void recordOffsetsForSyncJobs() {
        new NewShardOffsets(store)
                .recordOffsets(
                        ownership.getConnectionPool(),
                        ownership.getJob().newShards().stream()
                                .map(ownership.getTopology()::getShard)
                                .toList());
    }

    private void cutOver(List<SlotMove> moves, RebalanceStreamCoordinator streams, Verifier<RowKey> verifier) {
        progressTracker.beginStep("switch", 0, 0);
        new SlotCutover(
                        new MysqlCutoverOperations(ownership, streams, verifier, progressTracker),
                        barrier,
                        moves,
                        record.getDesiredState().freezeTimeout(),
                        clients -> UnsupportedStatementCheck.requireNone(new StatementReports(store).readAll(clients)))
                .run(this::recordFreezeDuration, progressTracker::sendNotice);
    }

    /** No row may be copied while a client could still read a whole shard without limiting itself to its slots. */
    private void announceJob() {
        progressTracker.beginStep("announce", 0, 0);
        barrier.awaitAcknowledgements(ownership.getTopology(), ownership.getShardNames());
        if (ownership.getShardNames().stream()
                .anyMatch(shard -> !ownership.getTopology().getReplicasOf(shard).isEmpty())) {
            ParallelTasks.sleep(ReadReplica.LEASE.toMillis());
        }
        progressTracker.fireEvent(WorkflowEvent.ANNOUNCED);
    }

    private void copySnapshot() {
        RebalanceStreamCoordinator.runWithConcurrentScan(
                ownership, schemas, () -> runTimed(Metric.COPY_MILLIS, this::copyAndIndexTables));
        RebalanceStreamCoordinator.skipSnapshotWrites(ownership, stream -> true);
    }

    private long copyAndIndexTables() {
        targetTables.createTablesForLoad();
        RebalanceSnapshot snapshot = new RebalanceSnapshot(ownership, schemas);
        record.set(Metric.ROWS_COPIED, snapshot.getPreviouslyCopiedRows());
        progressTracker.beginStep("copy", snapshot.getPreviouslyCopiedRows(), record.get(Metric.EXPECTED_ROWS));
        snapshot.copyWith(
                new SnapshotCopier(throttler, rows -> addRows(rows, Metric.ROWS_COPIED, WorkflowEvent.RANGE_COPIED)));
        progressTracker.fireEvent(WorkflowEvent.COPIED);
        progressTracker.beginStep("index", 0, 0);
        throttler.waitUntilUnthrottled();
        targetTables.completeTables();
        progressTracker.fireEvent(WorkflowEvent.INDEXED);
        return record.get(Metric.ROWS_COPIED);
    }

    private RebalanceStreamCoordinator startStreaming(Predicate<ReplicationStream> streamFilter) {
        return runTimed(Metric.FOLLOW_MILLIS, () -> {
            progressTracker.beginStep("follow", 0, 0);
            AtomicBoolean isCatchingUp = new AtomicBoolean(true);
            RebalanceStreamCoordinator streams =
                    RebalanceStreamCoordinator.start(ownership, schemas, streamFilter, rows -> {
                        progressTracker.addRows("follow", rows);
                        // Throttle only during catch-up: afterwards the streamer writes no faster than the application,
                        // and a cutover may be waiting for it.
                        throttler.waitUntilUnthrottled(() -> rows > 0 && isCatchingUp.get());
                    });
            try {
                progressTracker.setLagSupplier(streams::getLag);
                streams.catchUp();
                isCatchingUp.set(false);
                progressTracker.fireEvent(WorkflowEvent.CAUGHT_UP);
                return streams;
            } catch (RuntimeException e) {
                streams.close();
                throw e;
            }
        });
    }

    private Verifier<RowKey> verifyCopies(
            RebalanceStreamCoordinator streams, List<ReplicationStream> replicationStreams) {
        long slotCount = replicationStreams.stream()
                .mapToInt(stream -> stream.slots().size())
                .sum();
        progressTracker.beginStep(
                "verify",
                0,
                record.get(Metric.ROWS_COPIED)
                        * slotCount
                        / ownership.getJob().getSlots().size());
        // The binlog streamers validate rows written from now on; this covers those written since the preflight checks.
        ParallelTasks.forEach(
                replicationStreams.stream()
                        .filter(ReplicationStream::forward)
                        .map(ReplicationStream::from)
                        .distinct()
                        .toList(),
                this::requireMovableRows);
        StreamComparators comparators = createComparators(streams, replicationStreams, table -> true);
        streams.setChangeListener(comparators::recordChanges);
        Verifier<RowKey> verifier = comparators.getVerifier();
        VerificationResult result =
                streams.callWithLongFlushInterval(() -> verifier.verifyAllRows(this::onRowsVerified));
        record.set(
                Metric.ROWS_CHECKED,
                VerificationFailedException.requireSuccess(result).rowsChecked());
        progressTracker.sendNotice(String.format(
                "Verification passed: both copies of %,d rows have the same SHA-256 digests.",
                record.get(Metric.ROWS_CHECKED)));
        progressTracker.fireEvent(WorkflowEvent.CHECKED);
        return verifier;
    }

    private StreamComparators createComparators(
            RebalanceStreamCoordinator streams, List<ReplicationStream> replicationStreams, Predicate<String> tables) {
        return new StreamComparators(
                ownership.getConnectionPool(), schemas, replicationStreams, tables, streams::catchUp, streams::repair);
    }

    private void onRowsVerified(long rows) {
        progressTracker.addRows(rows);
        throttler.waitUntilUnthrottled();
    }

    private void requireMovableRows(Shard source) {
        RowIntegrityCheck checks = new RowIntegrityCheck(ownership.getTopology(), source, schemas.getSchema(source));
        ownership.call(source, checks::findProblem).ifPresent(problem -> {
            throw RingshiftException.refused(ErrorCode.PREFLIGHT_FAILED, problem);
        });
    }

    /** Returns the replication streams for {@code slots}, and for the broadcast tables that the targets need. */
    private List<ReplicationStream> getStreamsForSlots(SlotSet slots) {
        return ownership.getStreams().stream()
                .map(stream -> stream.limitedTo(slots))
                .filter(stream -> !stream.isIdle())
                .toList();
    }

    private void recordFreezeDuration(Duration duration) {
        record.set(
                Metric.LONGEST_FREEZE_MILLIS, Math.max(record.get(Metric.LONGEST_FREEZE_MILLIS), duration.toMillis()));
    }

    /** Replicates each slot from its current owner until the copy has caught up, and compares the two. */
    VerificationResult verify(Predicate<String> tables, boolean repair) {
        List<ReplicationStream> replicationStreams = getStreamsForSlots(SlotSet.ALL);
        targetTables.requireSameDefinitions(replicationStreams);
        try (RebalanceStreamCoordinator streams = repair ? startOrRestartStreaming() : startStreaming(stream -> true)) {
            progressTracker.beginStep("verify", 0, record.get(Metric.ROWS_COPIED));
            long movedCount = repair ? rescueRows(streams, replicationStreams, tables) : 0;
            Verifier<RowKey> verifier =
                    createComparators(streams, replicationStreams, tables).getVerifier();
            return VerificationResult.ofRepairs(movedCount)
                    .plus(runTimed(Metric.VERIFY_MILLIS, () -> verifier.verifyAllRows(repair, this::onRowsVerified)));
        }
    }

    /** Preserves the rows that a repair would destroy. Returns how many rows it has inserted on their owner. */
    private long rescueRows(
            RebalanceStreamCoordinator streams, List<ReplicationStream> replicationStreams, Predicate<String> tables) {
        try (RowRescue rescue = RowRescue.forJob(store, ownership, progressTracker::sendNotice)) {
            ParallelTasks.forEach(
                    replicationStreams,
                    stream -> rescue.preserveCopy(stream, tables, () -> streams.catchUp(stream), keys -> {
                        throttler.waitUntilUnthrottled();
                        if (!keys.isEmpty()) {
                            // Only the copy's binlog identifies an external insert. The comparison's catchUp
                            // runs under a row lock on the owner, which could block this stream's writes.
                            streams.catchUpExternalWrites(stream.to());
                        }
                    }));
            long restoredCount = rescue.getRestoredCount();
            return restoredCount
                    + new ClusterVerifier(
                                    ownership.getConnectionPool(), ownership.getTopology(), tables, progressTracker)
                            .moveMisplaced(rescue);
        }
    }

    private void reportQuarantine() {
        Quarantine.findWarnings(
                        ownership.getConnectionPool(),
                        List.of(ownership.getTopology().getHomeShard()))
                .forEach(progressTracker::sendNotice);
    }

    /**
     * Restarts streaming at the current position if the binlog cannot be applied. The repair that follows replaces the
     * skipped events.
     */
    private RebalanceStreamCoordinator startOrRestartStreaming() {
        try {
            return startStreaming(stream -> true);
        } catch (UnrecoverableBinlogException binlogError) {
            progressTracker.sendNotice(binlogError.getMessage()
                    + " Restarting streaming at the current binlog position, and recopying the rows that differ.");
            // The restart skips every binlog, also those that are intact and have external writes to a copy.
            RebalanceStreamCoordinator.scanForExternalWrites(ownership, schemas, ReplicationStream::hasCopiesOnSource);
            targetTables.completeTables();
            RebalanceStreamCoordinator.restart(ownership, stream -> true);
            return startStreaming(stream -> true);
        }
    }

    /** Keeps the copies up to date while clients read both. */
    ShadowReadStats runShadowReads(double percent, Duration duration) {
        try (RebalanceStreamCoordinator streams = startStreaming(stream -> true)) {
            return new ShadowReadCollector(ownership, new ClientRegistry(store), progressTracker)
                    .run(streams, percent, duration);
        }
    }

    /** A write that reached a slot's old owner exists only there, and the clean-up would delete it. */
    void requireNoWriteToOldOwner() {
        if (ownership.getJob().stage() == RebalanceJob.Stage.CLEANING) {
            // The scan has already run, or the operator has skipped it.
            return;
        }
        new ForeignBranches(ownership).requireEnded();
        try (RebalanceStreamCoordinator streams = startStreaming(ReplicationStream::forward)) {
            streams.findWriteToOldOwner().ifPresent(oldOwnerWrite -> {
                throw RingshiftException.refused(
                        ErrorCode.EXTERNAL_WRITER,
                        oldOwnerWrite + ", after that slot had been switched. The write bypassed the"
                                + " driver and is not on the slot's owner; 'verify' names the rows. Stop that writer, then clean"
                                + " up with --ignore-outside-writers: its new rows are inserted on their owner, and"
                                + " conflicting rows stay in "
                                + Quarantine.TABLE + " on the home shard.");
            });
        }
    }

    /** Prevents any further cutover, deletes the rows that the shards do not own, and ends the job. */
    void cleanUp() {
        Set<String> shards = ownership.getShardNames();
        announceCleanUp(shards);
        deleteUnownedRows();
        reportQuarantine();
        deleteJobMetadata(shards);
        announceEnd(endJob(), shards);
    }

    private void announceCleanUp(Set<String> shards) {
        Topology cleaningTopology = ownership.enterStage(RebalanceJob.Stage.CLEANING);
        progressTracker.fireEvent(WorkflowEvent.CLEANING);
        progressTracker.beginStep("clean", record.get(Metric.ROWS_DELETED), record.get(Metric.ROWS_COPIED));
        barrier.awaitAcknowledgements(cleaningTopology, shards);
    }

    private void deleteUnownedRows() {
        LongConsumer onDeleted = rows -> addRows(rows, Metric.ROWS_DELETED, WorkflowEvent.BATCH_DELETED);
        new UnownedRowPurger(ownership, schemas, throttler, onDeleted)
                .run(new CleanupRescue(store, ownership, schemas, throttler, progressTracker::sendNotice));
    }

    private void deleteJobMetadata(Set<String> shards) {
        ParallelTasks.forEach(
                shards,
                name -> ownership.runFencedWrite(
                        ownership.getTopology().getShard(name),
                        session -> JobMetadataTables.deleteJobRows(session, ownership.getJobId(), name)));
    }

    private Topology endJob() {
        record.set(
                Metric.SLOTS_MOVED,
                SlotMove.collectSlots(ownership.getTopology().getSwitchedMoves())
                        .size());
        // Once the job is removed from the topology, only the record distinguishes a finished job from an aborted one.
        ownership.save();
        progressTracker.fireEvent(WorkflowEvent.CLEANED);
        Topology finalTopology = ownership.endJob();
        progressTracker.fireEvent(WorkflowEvent.ENDED);
        return finalTopology;
    }

    private void addRows(long rowCount, Metric metric, WorkflowEvent event) {
        progressTracker.addRows(rowCount);
        record.add(metric, rowCount);
        progressTracker.fireEvent(event);
    }

    /**
     * Waits until clients acknowledge the end of the job. A MySQL failure is only reported: this step cannot be
     * resumed, and the next barrier stores the epoch on the shards anyway.
     */
    private void announceEnd(Topology finalTopology, Set<String> shards) {
        try {
            Retry.get(() -> barrier.awaitAcknowledgements(finalTopology, shards));
        } catch (MysqlException e) {
            progressTracker.sendNotice(e.getMessageWithoutRemedy() + " The job has ended anyway.");
        }
    }

    private <T> T runTimed(Metric metric, Supplier<T> step) {
        long startNanos = System.nanoTime();
        try {
            return step.get();
        } finally {
            record.add(metric, Duration.ofNanos(System.nanoTime() - startNanos).toMillis());
        }
    }
}
