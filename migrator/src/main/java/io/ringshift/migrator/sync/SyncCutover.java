package io.ringshift.migrator.sync;

import static io.ringshift.migrator.VerificationFailedException.requireSuccess;

import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.EpochBarrier;
import io.ringshift.cluster.TransactionResolver;
import io.ringshift.connectors.mysql.binlog.PreparedBranches;
import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.endpoint.StandaloneEndpoint;
import io.ringshift.connectors.mysql.endpoint.WriteBlockingTriggers;
import io.ringshift.connectors.mysql.pipeline.RowComparator;
import io.ringshift.connectors.mysql.sink.MysqlSinkDatabase;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.connectors.postgresql.PostgresDatabase;
import io.ringshift.migrator.ProgressTracker;
import io.ringshift.migrator.sync.ReverseReplicationPlanner.ReverseReplication;
import io.ringshift.migrator.sync.SyncWorkflow.Pipeline;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import io.ringshift.verify.Verifier;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.Supplier;

/**
 * Cuts a sync job over. A rollback runs the same steps in the opposite direction.
 *
 * <ol>
 *   <li>Check the tables, and plan reverse replication.
 *   <li>Verify every row, and then the changed keys, while the source accepts writes. Wait for its prepared XA branches.
 *   <li>Stop the source's writes: by a freeze within the cluster, and otherwise by triggers.
 *   <li>Drain the binlog, verify the last changed keys, and raise the target's ID counters.
 *   <li>Reverse the direction of replication, and set the write blocks. A failure before this step unblocks the source.
 * </ol>
 */
final class SyncCutover {
    private static final int VERIFY_PASSES_BEFORE_BLOCK = 3;

    private final SyncSession session;
    private final SyncOwnership ownership;
    private final SyncState state;
    private final SyncEndpoints endpoints;
    private final ProgressTracker progressTracker;
    private final Duration freezeTimeout;
    private final boolean wasSwitched;
    private long verifiedRowCount;

    SyncCutover(
            SyncSession session,
            SyncOwnership ownership,
            SyncEndpoints endpoints,
            ProgressTracker progressTracker,
            Duration freezeTimeout) {
        this.session = session;
        this.ownership = ownership;
        this.state = ownership.getState();
        this.endpoints = endpoints;
        this.progressTracker = progressTracker;
        this.freezeTimeout = freezeTimeout;
        this.wasSwitched = state.isSwitched();
    }

    /** Returns the number of verified rows. */
    long run(Pipeline pipeline, boolean withReverseReplication) {
        // This runs again after a source schema change, which can also occur after the direction was reversed.
        if (state.isSwitched() != wasSwitched) {
            return verifiedRowCount;
        }
        requireCompatibleTables(pipeline);
        ReverseReplication reverse = withReverseReplication
                ? ReverseReplicationPlanner.plan(ownership, endpoints, pipeline.tablePlans)
                : ReverseReplication.NONE;
        Verifier<RowKey> verifier = verifyAllRows(pipeline);
        requireBranchesEnded();
        verifyChangedRows(pipeline, verifier);
        if (state.getSpec().isWithinCluster()) {
            swapTableNames(pipeline, () -> drainAndVerify(pipeline, verifier, reverse));
        } else {
            blockWritesAndReverse(pipeline, () -> drainAndVerify(pipeline, verifier, reverse));
        }
        return verifiedRowCount;
    }

    private void requireCompatibleTables(Pipeline pipeline) {
        pipeline.tablePlans.forEach(TargetTablePlan::requireUniformColumns);
        if (!state.isSwitched() && endpoints.target() instanceof MysqlSinkDatabase database) {
            pipeline.tablePlans.forEach(database::requireNoSubstitutedCollation);
        }
    }

    private Verifier<RowKey> verifyAllRows(Pipeline pipeline) {
        pipeline.runPendingRepairs();
        Verifier<RowKey> verifier = RowComparator.createVerifier(pipeline.sinkWriter, pipeline.streams, true);
        LongConsumer progress = pipeline.beginVerification("verify");
        verifiedRowCount = requireSuccess(session.callTimed("verify", () -> verifier.verifyAllRows(progress)))
                .rowsChecked();
        return verifier;
    }

    /**
     * The triggers wait for a prepared branch's metadata lock, but a branch that has outlived a restart of its server has
     * none. A restart after this check ends the stream.
     */
    private void requireBranchesEnded() {
        MysqlEndpoint source = endpoints.source();
        ParallelTasks.forEach(
                TransactionResolver.selectOnePerServer(source.getServers()),
                server -> source.run(
                        server,
                        connection -> PreparedBranches.requireEnded(
                                connection, xid -> true, PreparedBranches.DEFAULT_TIMEOUT)));
    }

    /** Leaves as little as possible to apply and to verify while writes are blocked. */
    private void verifyChangedRows(Pipeline pipeline, Verifier<RowKey> verifier) {
        progressTracker.beginStep("switch", 0, 0);
        pipeline.requireSameTables();
        for (int pass = 0; pass < VERIFY_PASSES_BEFORE_BLOCK; pass++) {
            pipeline.streams.catchUp();
            pipeline.runPendingRepairs();
            requireSuccess(verifier.verifyChangedRows());
        }
    }

    private void drainAndVerify(Pipeline pipeline, Verifier<RowKey> verifier, ReverseReplication reverse) {
        pipeline.streams.catchUp();
        if (state.getPendingRepairCount() > 0) {
            throw RingshiftException.refused(
                    ErrorCode.CUTOVER_ABORTED,
                    "Cutover aborted: a foreign key cascaded during the cutover, and finding the affected rows would"
                            + " block writes for too long. Pause the statements that cascade, and retry.");
        }
        while (!verifier.verifyQuiescedChanges()) {
            if (verifier.needsFullScan()) {
                throw RingshiftException.refused(
                        ErrorCode.CUTOVER_ABORTED,
                        "Cutover aborted: a bulk write changed so many rows that verifying them would block writes"
                                + " for too long. Wait for bulk writes to end, and retry.");
            }
            requireSuccess(verifier.verifyChangedRows());
        }
        state.prepareReversal(reverse.tables(), reverse.startOffsets().get(), reverse.inputs(), reverse.columns());
    }

    private void blockWritesAndReverse(Pipeline pipeline, Runnable drainAndVerify) {
        requireBlockableEndpoints();
        Supplier<Consumer<TopologyBuilder>> counters = prepareAutoIncrementUpdate(pipeline);
        List<PhysicalTable> sourceTables = getSourceTables(pipeline);
        try (FencedMysqlWriter writer = new FencedMysqlWriter(endpoints.source(), state)) {
            WriteBlockingTriggers blocker = new WriteBlockingTriggers(writer, state);
            writer.fencePreviousRunners();
            session.runTimed(
                    "stop",
                    () -> reverseDirection(pipeline, () -> {
                        state.setCutoverInProgress(true);
                        ownership.save();
                        new WriteBlocks(session, state).blockSourceTables(endpoints.source(), blocker, sourceTables);
                        drainAndVerify.run();
                        publishFloors(counters.get());
                    }));
            WriteBlocks.requireBlocked(blocker, sourceTables);
        }
    }

    private void requireBlockableEndpoints() {
        for (MysqlEndpoint endpoint : endpoints.getMysqlEndpoints()) {
            if (endpoint instanceof ClusterEndpoint cluster) {
                Topology topology = cluster.readTopology();
                topology.requireConsistentSchema();
                if (topology.getJob() != null) {
                    throw RingshiftException.refused(
                            ErrorCode.JOB_IN_PROGRESS,
                            "Cannot cut over a sync job during a rebalance. End the rebalance first, with"
                                    + " 'rebalance cleanup' or 'rebalance abort'.");
                }
            }
        }
        if (endpoints.source() instanceof StandaloneEndpoint servers) {
            servers.requireNoReplica();
        }
    }

    /** Every client must know the new floors before its first insert. */
    private void publishFloors(Consumer<TopologyBuilder> floors) {
        if (endpoints.mysqlTarget() instanceof ClusterEndpoint) {
            Topology raised =
                    new TopologyPublisher(session.store(), session.adminPool()).update(current -> current.next(floors));
            List<String> shards =
                    raised.getServingShards().stream().map(Shard::name).toList();
            new EpochBarrier(
                            session.store(),
                            session.adminPool(),
                            EpochBarrier.DEFAULT_EVICTION_TIMEOUT,
                            session::sendNotice)
                    .awaitAcknowledgements(raised, shards);
        }
    }

    /** Runs {@code blockAndDrain}, reverses the direction if it succeeds, and sets the write blocks in either case. */
    private void reverseDirection(Pipeline pipeline, Runnable blockAndDrain) {
        try {
            blockAndDrain.run();
        } catch (RuntimeException e) {
            Thread.interrupted();
            pipeline.streams.close();
            if (state.isCutoverInProgress()) {
                new WriteBlocks(session, state).endCutover();
            }
            throw e;
        }
        pipeline.streams.close();
        state.reverseDirection();
        new WriteBlocks(session, state).endCutover();
    }

    private static List<PhysicalTable> getSourceTables(Pipeline pipeline) {
        return pipeline.tablePlans.stream()
                .flatMap(tablePlan -> tablePlan.inputs().stream())
                .flatMap(input -> input.logicalTable().getAllPhysicalTables().stream())
                .toList();
    }

    private Supplier<Consumer<TopologyBuilder>> prepareAutoIncrementUpdate(Pipeline pipeline) {
        if (endpoints.target() instanceof PostgresDatabase postgres) {
            Runnable advanceSequences = postgres.prepareCutover(
                    pipeline.tablePlans,
                    tablePlan -> AutoIncrementAdjuster.readNextSourceId(endpoints.source(), tablePlan));
            return () -> {
                advanceSequences.run();
                return draft -> {};
            };
        }
        MysqlEndpoint target = endpoints.mysqlTarget();
        return target != null && endpoints.target() instanceof MysqlSinkDatabase database
                ? new AutoIncrementAdjuster(endpoints.source(), target, database, pipeline.tablePlans)::raiseCounters
                : () -> draft -> {};
    }

    private void swapTableNames(Pipeline pipeline, Runnable drainAndVerify) {
        ClusterEndpoint cluster = (ClusterEndpoint) Objects.requireNonNull(endpoints.mysqlTarget());
        NameSwapCutover swap = new NameSwapCutover(session, cluster, state);
        swap.requireSwappable();
        Supplier<Consumer<TopologyBuilder>> counters = prepareAutoIncrementUpdate(pipeline);
        reverseDirection(
                pipeline, () -> swap.swapNames(getSourceTables(pipeline), drainAndVerify, counters, freezeTimeout));
    }
}
