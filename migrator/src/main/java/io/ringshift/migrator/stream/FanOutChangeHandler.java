package io.ringshift.migrator.stream;

import com.google.common.collect.Sets;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.binlog.BinlogEvent;
import io.ringshift.connectors.mysql.binlog.BinlogEventHandler;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.binlog.TableMapEvent;
import io.ringshift.connectors.mysql.binlog.UnrecoverableBinlogException;
import io.ringshift.connectors.mysql.binlog.Xid;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.job.SchemaCache;
import io.ringshift.migrator.preflight.RowIntegrityCheck;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** Sends each batch of one shard's binlog to every shard that replicates from it. */
final class FanOutChangeHandler implements BinlogEventHandler {
    /**
     * Interval at which the position is stored without any rows, so that an idle stream does not fall behind the binlog
     * retention.
     */
    private static final long IDLE_CHECKPOINT_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final RebalanceOwnership ownership;
    private final Shard source;
    private final List<TargetApplier> appliers;
    private final RowIntegrityCheck rowChecks;
    private final RowDispatcher dispatcher;
    private final RegistrationHistory registrations;
    private final ExternalWrites externalWrites;
    private final LongConsumer rowsApplied;
    private final boolean skipsGaps;
    private long lastIdleCheckpointNanos = System.nanoTime();

    FanOutChangeHandler(
            RebalanceOwnership ownership,
            SchemaCache schemas,
            Shard source,
            List<TargetApplier> appliers,
            LongConsumer rowsApplied,
            boolean skipsGaps) {
        this.skipsGaps = skipsGaps;
        this.registrations = RegistrationHistory.load(ownership, source);
        this.externalWrites = new ExternalWrites(ownership, source, appliers);
        this.ownership = ownership;
        this.source = source;
        this.appliers = appliers;
        this.rowsApplied = rowsApplied;
        this.rowChecks = new RowIntegrityCheck(ownership.getTopology(), source, schemas.getSchema(source));
        this.dispatcher = new RowDispatcher(
                source,
                schemas,
                appliers,
                rowChecks.getTablesToValidate(),
                new ExternalWriterDetector(ownership.getConnectionPool(), source, appliers, registrations),
                externalWrites);
    }

    @Override
    public Set<String> getTables() {
        return Sets.union(dispatcher.getTables(), Set.of(RegisteredConnection.TABLE));
    }

    @Override
    public void handleRowEvent(String table, TableMapEvent map, BinlogEvent event, long connectionId) {
        if (!table.equals(RegisteredConnection.TABLE)) {
            try {
                dispatcher.dispatch(table, map, event, connectionId);
            } catch (UnrecoverableBinlogException gap) {
                handleGap(gap);
            }
        } else if (event.getKind() == BinlogEvent.Kind.INSERT) {
            registrations.addRegistration(connectionId, event.getEndPosition());
        }
    }

    @Override
    public void onServerStart(BinlogPosition position) {
        registrations.beginEmptyInterval(position);
    }

    @Override
    public void onBranchCommit(Xid xid, BinlogPosition preparePosition) {
        registrations.beginBranch(xid, preparePosition);
    }

    @Override
    public void onTransactionBoundary(BinlogPosition boundary) {
        registrations.endBranch();
        registrations.addLiveConnections(boundary);
    }

    @Override
    public void onUnrecoverableError() {
        externalWrites.commitStatements(dispatcher.getTables());
    }

    @Override
    public void onStatementWrite(BinlogEvent.Query query, BinlogPosition end) {
        if (!registrations.isRegistered(query.connectionId(), end)) {
            externalWrites.addStatement(query.sql(), end);
        }
    }

    @Override
    public void handleGap(UnrecoverableBinlogException gap) {
        if (!skipsGaps) {
            throw gap;
        }
    }

    @Override
    public long getPendingBytes() {
        return dispatcher.getPendingBytes() + externalWrites.getPendingStatementBytes();
    }

    @Override
    public void flush(BinlogOffset boundary) {
        registrations.commitPending();
        externalWrites.commitStatements(dispatcher.getTables());
        long rows = dispatcher.getPendingRows();
        Map<String, Set<RowKey>> written = dispatcher.reset();
        // No row moves from a source whose binlog is read only for external writes.
        Map<String, Set<RowKey>> keysToValidate = appliers.stream()
                        .allMatch(applier ->
                                applier.getReplicationStream().slots().isEmpty())
                ? Map.of()
                : written;
        // Whatever is read from the source now must include every change of this batch.
        if (!keysToValidate.isEmpty() || appliers.stream().anyMatch(TargetApplier::requiresSourceRead)) {
            runOnSource(session -> JobMetadataTables.commitMarker(session, source.name()));
        }
        keysToValidate.forEach((table, keys) -> runOnSource(session -> rowChecks
                .findProblem(session, table, keys)
                .ifPresent(problem -> {
                    throw RingshiftException.failed(ErrorCode.ROW_REJECTED, problem);
                })));
        boolean storeAllCheckpoints = System.nanoTime() - lastIdleCheckpointNanos > IDLE_CHECKPOINT_NANOS;
        ParallelTasks.forEach(
                appliers.stream()
                        .filter(applier -> storeAllCheckpoints || applier.hasWork(boundary))
                        .toList(),
                applier -> applier.flush(boundary));
        lastIdleCheckpointNanos = storeAllCheckpoints ? System.nanoTime() : lastIdleCheckpointNanos;
        rowsApplied.accept(rows);
    }

    private void runOnSource(Consumer<AdminConnection> work) {
        Retry.run(() -> ownership.run(source, work));
    }

    @Override
    public void close() {
        appliers.forEach(TargetApplier::close);
    }
}
