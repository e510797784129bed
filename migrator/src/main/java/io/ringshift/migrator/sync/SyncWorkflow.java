package io.ringshift.migrator.sync;

import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.connectors.mysql.pipeline.InputSink;
import io.ringshift.connectors.mysql.pipeline.OrderedSinkWriter;
import io.ringshift.connectors.mysql.pipeline.SinkWriter;
import io.ringshift.connectors.mysql.pipeline.StartOffsetResolver;
import io.ringshift.connectors.mysql.pipeline.SyncStreamCoordinator;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.migrator.ProgressTracker;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.replication.SnapshotCopier;
import io.ringshift.replication.SourceSchemaChangedException;
import io.ringshift.replication.Throttler;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncState;
import io.ringshift.replication.job.TableSpec;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import io.ringshift.verify.VerificationResult;
import io.ringshift.verify.Verifier;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiFunction;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;

/**
 * Runs the steps of a sync job in the process that owns it. Each step can be repeated after a crash.
 *
 * <ol>
 *   <li>Plan the target tables from the source's current schema.
 *   <li>Fence earlier runners, prepare the sink, and store the binlog start offsets.
 *   <li>Copy the snapshot, and build the deferred indexes. An ordered sink does so after step 4 has begun.
 *   <li>Stream the binlogs until the sink has caught up.
 *   <li>Run the command's work: keep streaming, verify, repair or cut over.
 * </ol>
 */
final class SyncWorkflow {
    private static final long REFRESH_INTERVAL_MILLIS = 250;
    private static final int REFRESHES_PER_TABLE_LISTING = 20;

    /** One thread reads while two load. */
    private static final int COPY_THREAD_COUNT = 3;

    private static final int UNKNOWN_COLUMN = 1054;

    private final SyncSession session;
    private final SyncOwnership ownership;
    private final SyncState state;
    private final SyncEndpoints endpoints;
    private final ProgressTracker progressTracker;
    private final Throttler throttler;

    SyncWorkflow(
            SyncSession session,
            SyncOwnership ownership,
            SyncEndpoints endpoints,
            ProgressTracker progressTracker,
            Throttler throttler) {
        this.session = session;
        this.ownership = ownership;
        this.state = ownership.getState();
        this.endpoints = endpoints;
        this.progressTracker = progressTracker;
        this.throttler = throttler;
    }

    /** Returns the number of verified rows. */
    long runCutover(boolean withReverseReplication, Duration freezeTimeout) {
        SyncCutover cutover = new SyncCutover(session, ownership, endpoints, progressTracker, freezeTimeout);
        return runWhileStreaming(false, pipeline -> cutover.run(pipeline, withReverseReplication));
    }

    /** Completes the snapshot, catches up, and runs {@code work}. Repeats all three if the source schema changes. */
    <T> T runWhileStreaming(boolean skipUnsupportedDdl, Function<Pipeline, T> work) {
        Map<Shard, Map<String, List<Column>>> columnsAtLastError = null;
        while (true) {
            try {
                return runSteps(skipUnsupportedDdl, work);
            } catch (SourceSchemaChangedException e) {
                ownership.save();
                columnsAtLastError = null;
            } catch (MysqlException e) {
                if (!e.is(ErrorCategory.NO_TABLE) && e.getSqlException().getErrorCode() != UNKNOWN_COLUMN) {
                    throw e;
                }
                // A query can see a schema change before the binlog streamer does. Without another change, a second
                // such error is permanent.
                Map<Shard, Map<String, List<Column>>> columns = endpoints.readColumns();
                if (columns.equals(columnsAtLastError)) {
                    throw e;
                }
                columnsAtLastError = columns;
            }
        }
    }

    private <T> T runSteps(boolean skipUnsupportedDdl, Function<Pipeline, T> work) {
        List<TargetTablePlan> tablePlans = planTables();
        SinkWriter sinkWriter = openSinkWriter(tablePlans);
        copyUnorderedSnapshot(tablePlans, sinkWriter);
        AtomicBoolean isCatchingUp = new AtomicBoolean(true);
        try (SyncStreamCoordinator streams = createStreams(sinkWriter, skipUnsupportedDdl, isCatchingUp::get)) {
            catchUp(streams);
            copyOrderedSnapshot(tablePlans, sinkWriter, streams);
            isCatchingUp.set(false);
            sinkWriter.reconcilePending(streams);
            return work.apply(new Pipeline(tablePlans, sinkWriter, streams));
        }
    }

    private List<TargetTablePlan> planTables() {
        List<TargetTablePlan> tablePlans =
                TargetTablePlan.of(state.getCurrentDirection().tables(), endpoints.source());
        if (endpoints.source() instanceof ClusterEndpoint cluster
                && !state.getExpectedRenames().isEmpty()
                && state.applyRenames(cluster.readTopology())) {
            // The table plans may have been read before the rename.
            throw new SourceSchemaChangedException();
        }
        return tablePlans;
    }

    private SyncStreamCoordinator createStreams(
            SinkWriter sinkWriter, boolean skipUnsupportedDdl, BooleanSupplier isCatchingUp) {
        return new SyncStreamCoordinator(ownership, endpoints.source(), sinkWriter, skipUnsupportedDdl, rows -> {
            progressTracker.addRows("follow", rows);
            throttler.waitUntilUnthrottled(isCatchingUp);
        });
    }

    private SinkWriter openSinkWriter(List<TargetTablePlan> tablePlans) {
        SinkWriter sinkWriter = endpoints.target().open(tablePlans, ownership);
        state.setInputs(tablePlans.stream()
                .flatMap(tablePlan -> tablePlan.inputs().stream())
                .map(SourceTableInput::id)
                .toList());
        new StartOffsetResolver(ownership, endpoints.source(), sinkWriter.getMappings()).persistOffsets();
        return sinkWriter;
    }

    private void copyUnorderedSnapshot(List<TargetTablePlan> tablePlans, SinkWriter sinkWriter) {
        sinkWriter
                .getApplier()
                .ifPresent(applier -> copySnapshot(
                        tablePlans,
                        sinkWriter,
                        (mapping, input, range) -> range.accept(rows -> applier.writeSnapshotRows(mapping, rows))));
    }

    private void copyOrderedSnapshot(
            List<TargetTablePlan> tablePlans, SinkWriter sinkWriter, SyncStreamCoordinator streams) {
        if (sinkWriter instanceof OrderedSinkWriter orderedWriter) {
            copySnapshot(
                    tablePlans,
                    sinkWriter,
                    (mapping, input, range) -> orderedWriter.copyRange(mapping, input, range, streams));
            catchUp(streams);
        }
    }

    private void copySnapshot(
            List<TargetTablePlan> tablePlans, SinkWriter sinkWriter, InputSink.RangeConsumer rangeConsumer) {
        session.runTimed("copy", () -> {
            var tasks = InputSink.createTasks(endpoints.source(), sinkWriter.getMappings(), rangeConsumer, state);
            if (!tasks.isEmpty()) {
                progressTracker.beginStep("copy", state.getRowsCopied(), estimateRowCount(tablePlans));
                new SnapshotCopier(throttler, progressTracker::addRows).copyTables(tasks, COPY_THREAD_COUNT);
                ownership.save();
                progressTracker.beginStep("index", 0, 0);
            }
            endpoints.target().finishSnapshot(tablePlans);
        });
    }

    private static long estimateRowCount(List<TargetTablePlan> tablePlans) {
        return tablePlans.stream().mapToLong(TargetTablePlan::estimateRowCount).sum();
    }

    private void catchUp(SyncStreamCoordinator streams) {
        session.runTimed("follow", () -> {
            progressTracker.beginStep("follow", 0, 0);
            progressTracker.setLagSupplier(streams::getLag);
            streams.start();
            streams.catchUp();
        });
    }

    /** The job once its snapshot is complete, and its sources are being streamed. */
    final class Pipeline {
        final List<TargetTablePlan> tablePlans;
        final SinkWriter sinkWriter;
        final SyncStreamCoordinator streams;

        private Pipeline(List<TargetTablePlan> tablePlans, SinkWriter sinkWriter, SyncStreamCoordinator streams) {
            this.tablePlans = tablePlans;
            this.sinkWriter = sinkWriter;
            this.streams = streams;
        }

        /** Streams changes until the thread is interrupted. */
        void streamUntilInterrupted() {
            for (long iteration = 1; ; iteration++) {
                streams.refreshStreamers();
                sinkWriter.reconcilePending(streams);
                runPendingRepairs();
                if (iteration % REFRESHES_PER_TABLE_LISTING == 0) {
                    requireSameTables();
                }
                ParallelTasks.sleep(REFRESH_INTERVAL_MILLIS);
            }
        }

        /** Restarts the pipeline if a source pattern now matches new tables, such as a new month's. */
        void requireSameTables() {
            Set<String> knownTableIds = tablePlans.stream()
                    .flatMap(tablePlan -> tablePlan.inputs().stream())
                    .map(input -> input.logicalTable().id())
                    .collect(Collectors.toSet());
            if (!state.getCurrentDirection().tables().stream()
                    .map(TableSpec::source)
                    .distinct()
                    .allMatch(pattern ->
                            knownTableIds.containsAll(endpoints.source().findTableIds(pattern)))) {
                throw new SourceSchemaChangedException();
            }
        }

        /**
         * Repairs changes that are missing from the binlog, such as cascades or the values of a new column. Returns the
         * number of repaired rows.
         */
        long runPendingRepairs() {
            long pendingRepairs = state.getPendingRepairCount();
            if (pendingRepairs == 0) {
                return 0;
            }
            long repaired = compareRows("repair", Verifier::repairAllRows);
            state.clearPendingRepairs(pendingRepairs);
            progressTracker.beginStep("follow", 0, 0);
            return repaired;
        }

        private <T> T compareRows(String step, BiFunction<Verifier<?>, LongConsumer, T> pass) {
            LongConsumer progress = beginVerification(step);
            // An ordered sink counts its rows as it reads the source, before it compares any.
            LongConsumer afterRange = sinkWriter instanceof OrderedSinkWriter ? rows -> progress.accept(0) : progress;
            return session.callTimed(
                    "verify", () -> pass.apply(sinkWriter.createVerifier(streams, progress), afterRange));
        }

        /** Reports the start of a verification, and returns its progress callback. */
        LongConsumer beginVerification(String step) {
            progressTracker.beginStep(step, 0, estimateRowCount(tablePlans));
            return rows -> {
                progressTracker.addRows(rows);
                streams.refreshStreamers();
                throttler.waitUntilUnthrottled();
            };
        }

        VerificationResult verify() {
            return VerificationResult.ofRepairs(runPendingRepairs())
                    .plus(compareRows("verify", Verifier::verifyAllRows));
        }
    }
}
