package io.ringshift.connectors.mysql.bidirectional;

import com.google.common.collect.Lists;
import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.pipeline.ChangeEvent;
import io.ringshift.connectors.mysql.pipeline.SinkConnector;
import io.ringshift.connectors.mysql.pipeline.SinkWriter;
import io.ringshift.connectors.mysql.pipeline.StartOffsetResolver;
import io.ringshift.connectors.mysql.pipeline.SyncStreamCoordinator;
import io.ringshift.connectors.mysql.pipeline.TableApplier;
import io.ringshift.connectors.mysql.pipeline.TableSink;
import io.ringshift.connectors.mysql.preflight.BinlogAccessCheck;
import io.ringshift.connectors.mysql.sink.MysqlSinkDatabase;
import io.ringshift.connectors.mysql.sink.MysqlSinkTable;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncState;
import io.ringshift.replication.job.TableSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Copies the source to the target, then replicates in both directions. The job tags its own transactions, so that they
 * are never replicated back.
 */
public final class BidirectionalSink implements SinkConnector {
    private static final int MAX_RECONCILE_PASSES = 3;

    private final MysqlEndpoint source;
    private final MysqlEndpoint target;
    private final SyncState state;
    private final TableSink forward;
    private final Consumer<String> notices;
    private final ConflictLog conflictLog;
    private @Nullable BidirectionalWriter activeWriter;

    public BidirectionalSink(MysqlEndpoint source, MysqlEndpoint target, SyncState state, Consumer<String> notices) {
        this.source = source;
        this.target = target;
        this.state = state;
        this.notices = notices;
        this.conflictLog = new ConflictLog(state);
        this.forward = new MysqlSinkDatabase(target, source, state);
    }

    @Override
    public List<TableMapping> validatePlans(List<TargetTablePlan> tablePlans) {
        long sourceCount = tablePlans.stream()
                .map(tablePlan -> tablePlan.getFirstInput().logicalTable().id())
                .distinct()
                .count();
        if (sourceCount < tablePlans.size()
                || tablePlans.stream().anyMatch(tablePlan -> tablePlan.inputs().size() > 1)) {
            throw RingshiftException.refused(
                    ErrorCode.INVALID_ARGUMENT,
                    "A two-way job requires a one-to-one mapping of source tables to target tables."
                            + " Omit 'target', so that each table keeps its name.");
        }
        Shard server = target.getFirstServer();
        try (AdminConnection connection = target.getAdminPool().openServer(server)) {
            BinlogAccessCheck.requireBinlogAccess(
                    connection, server, target.getAdminPool().getCredentials(server));
        }
        List<TargetTablePlan> newPlans =
                tablePlans.stream().filter(tablePlan -> tablePlan.isNew(state)).toList();
        AutoIncrementCheck.requireDisjointIds(newPlans, source, target);
        return forward.validatePlans(tablePlans);
    }

    @Override
    public SinkWriter open(List<TargetTablePlan> tablePlans, SyncOwnership ownership) {
        validatePlans(tablePlans);
        Optional.ofNullable(activeWriter).ifPresent(BidirectionalWriter::close);
        activeWriter =
                new BidirectionalWriter(tablePlans, (TableApplier) forward.open(tablePlans, ownership), ownership);
        return activeWriter;
    }

    private final class BidirectionalWriter implements SinkWriter {
        private final TableApplier applier;

        private final MysqlSinkDatabase sourceDatabase = new MysqlSinkDatabase(source, target, state);
        private final List<TableReconciler> reconcilers = new ArrayList<>();
        private final ConflictCheckingWriter forwardWriter;
        private final ConflictCheckingWriter reverseWriter;
        private volatile @Nullable SyncStreamCoordinator reverseStreams;
        private long lastResolvedConflict;

        BidirectionalWriter(List<TargetTablePlan> tablePlans, TableApplier applier, SyncOwnership ownership) {
            this.applier = applier;

            sourceDatabase.fencePreviousRunners();
            runOnSource(ConflictLog::createConflictTable);
            List<TableSpec> reverseSpecs = tablePlans.stream()
                    .map(tablePlan -> TableSpec.ofUnfiltered(
                            tablePlan.name(),
                            tablePlan.getFirstInput().logicalTable().name()))
                    .toList();
            List<TargetTablePlan> reversePlans = TargetTablePlan.of(reverseSpecs, target);

            for (int i = 0; i < tablePlans.size(); i++) {
                TableReconciler reconciler = new TableReconciler(
                        (MysqlSinkTable) sourceDatabase.open(reversePlans.get(i), false),
                        (MysqlSinkTable)
                                applier.getSinkTable(applier.getMappings().get(i)),
                        state);
                requireMatchingSchemas(reconciler);
                reconciler.addPendingKeys(callOnSource(connection -> conflictLog.readUnresolvedKeys(
                        connection, reconciler.source.getMapping().getName())));
                reconcilers.add(reconciler);
            }
            this.forwardWriter = new ConflictCheckingWriter(reconcilers, false, conflictLog, notices);
            this.reverseWriter = new ConflictCheckingWriter(reconcilers, true, conflictLog, conflict -> {
                state.countConflict();
                notices.accept(conflict);
            });
            new StartOffsetResolver(ownership, target, reverseWriter.getMappings()).persistOffsets();
        }

        private void requireMatchingSchemas(TableReconciler reconciler) {
            if (!describeSchema(reconciler.source.getMapping())
                    .equals(describeSchema(reconciler.target.getMapping()))) {
                throw RingshiftException.refused(
                        ErrorCode.SCHEMA_MISMATCH,
                        "A two-way job needs the same columns, in the same order, and the same key in "
                                + reconciler.target.getMapping().getName()
                                + " on source and target. Alter the tables to match.");
            }
        }

        private static List<List<String>> describeSchema(TableMapping mapping) {
            Function<Column, String> describe = column ->
                    column.name().toLowerCase(Locale.ROOT) + " " + column.getTypeFamily() + " " + column.collation();
            return List.of(
                    Lists.transform(mapping.getColumns(), describe::apply),
                    Lists.transform(mapping.getKeySqlBuilder().getColumns(), describe::apply));
        }

        private <T> T callOnSource(Function<AdminConnection, T> work) {
            return source.callWithRetry(source.getFirstServer(), work);
        }

        private void runOnSource(Consumer<AdminConnection> work) {
            Retry.run(() -> source.run(source.getFirstServer(), work));
        }

        @Override
        public List<TableMapping> getMappings() {
            return applier.getMappings();
        }

        @Override
        public void writeChanges(List<ChangeEvent> changes, SourceOffset endOffset) {
            forwardWriter.writeChanges(changes, endOffset);
        }

        @Override
        public Optional<TableApplier> getApplier() {
            return Optional.of(applier);
        }

        @Override
        public synchronized void reconcilePending(SyncStreamCoordinator streams) {
            Runnable catchUp = createCatchUpTask(streams);
            catchUp.run();
            for (int pass = 0; pass < MAX_RECONCILE_PASSES; pass++) {
                // Once reverse replication has caught up, the key of each conflict up to this number is pending
                // reconciliation.
                long latestConflict = callOnSource(conflictLog::readLatestConflictNumber);
                if (latestConflict > lastResolvedConflict) {
                    catchUp.run();
                }
                boolean isReconciled = true;
                for (TableReconciler reconciler : reconcilers) {
                    isReconciled &= reconciler.reconcile(catchUp);
                }
                if (isReconciled) {
                    if (latestConflict > lastResolvedConflict) {
                        runOnSource(connection ->
                                conflictLog.markResolved(connection, lastResolvedConflict, latestConflict));
                        lastResolvedConflict = latestConflict;
                    }
                    return;
                }
            }
        }

        private synchronized Runnable createCatchUpTask(SyncStreamCoordinator streams) {
            SyncStreamCoordinator other = reverseStreams;
            if (other == null) {
                other = streams.createReverseStreams(target, reverseWriter);
                reverseStreams = other;
                other.start();
            }
            List<SyncStreamCoordinator> allStreams = List.of(streams, other);
            return () -> ParallelTasks.forEach(allStreams, SyncStreamCoordinator::catchUp);
        }

        @Override
        public Set<RowKey> filterPersistentDifferences(
                TableMapping mapping, Set<RowKey> differing, SyncStreamCoordinator streams) {
            return reconcilers
                    .get(getMappings().indexOf(mapping))
                    .findPersistentDifferences(differing, createCatchUpTask(streams));
        }

        /** The target's row can be a write that was never streamed, as after {@code --skip-log}, so it is kept as a conflict. */
        @Override
        public void preserveBeforeRepair(TableMapping mapping, Set<RowKey> keys) {
            TableReconciler reconciler = reconcilers.get(getMappings().indexOf(mapping));
            Map<RowKey, Row> rows = reconciler.readRowsWithOwnValues(keys);
            if (!rows.isEmpty()) {
                String table = reconciler.source.getMapping().getName();
                callOnSource(connection -> connection.runInTransaction(() -> {
                    rows.forEach((key, row) ->
                            conflictLog.recordConflict(connection, reconciler.source.getMapping(), key, row));
                    return true;
                }));
                rows.keySet().forEach(key -> state.countConflict());
                notices.accept("The repair replaces " + rows.size() + " of the target's rows of " + table
                        + ". The source's table " + ConflictLog.CONFLICT_TABLE + " keeps their values.");
            }
        }

        void close() {
            Optional.ofNullable(reverseStreams).ifPresent(SyncStreamCoordinator::close);
            sourceDatabase.close();
        }
    }

    @Override
    public void finishSnapshot(List<TargetTablePlan> tablePlans) {
        forward.finishSnapshot(tablePlans);
    }

    @Override
    public void revokeToken() {
        forward.revokeToken();
        try (FencedMysqlWriter writer = new FencedMysqlWriter(source, state)) {
            writer.revokeToken();
        }
    }

    @Override
    public void close() {
        Optional.ofNullable(activeWriter).ifPresent(BidirectionalWriter::close);
        forward.close();
    }
}
