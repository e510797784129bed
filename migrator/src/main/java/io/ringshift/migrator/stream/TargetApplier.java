package io.ringshift.migrator.stream;

import com.google.common.collect.Maps;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.migrator.row.TableReplicator;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.RowKey;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/**
 * Applies one replication stream to its target: holds the pending batch and the checkpoint. Guarded by the binlog
 * streamer's lock, except where noted.
 */
final class TargetApplier {

    private final RebalanceOwnership ownership;
    private final Map<String, ReplicatedTable> tables;
    private final BinlogPosition resumeAfter;
    private final Map<ReplicatedTable, TableChangeBatch> pendingBatches = new LinkedHashMap<>();
    private volatile boolean closed;
    private volatile ReplicationStream replicationStream;
    private volatile StreamCheckpoint storedCheckpoint;
    private volatile @Nullable String externalWriter;
    private volatile @Nullable String oldOwnerWrite;
    /**
     * The checkpoint must pass this position before a cutover, or a restart would replay the event under the new slot
     * ownership.
     */
    private BinlogPosition lastOwnershipDependentPosition;

    private volatile ReplicationStream.KeyConsumer changeListener = (stream, table, keys) -> {};

    private @Nullable TargetApplier reverseApplier;

    /** {@code tables} are the registered tables of the stream's source. */
    TargetApplier(
            RebalanceOwnership ownership,
            ReplicationStream replicationStream,
            List<ReplicatedTable> tables,
            StreamCheckpoint storedCheckpoint) {
        this.ownership = ownership;
        this.tables = Maps.uniqueIndex(tables, ReplicatedTable::getName);
        this.replicationStream = replicationStream;
        this.storedCheckpoint = storedCheckpoint;
        this.resumeAfter = storedCheckpoint.offset().position();
        this.lastOwnershipDependentPosition = storedCheckpoint.offset().position();
        this.externalWriter = storedCheckpoint.externalWriter();
        this.oldOwnerWrite = storedCheckpoint.oldOwnerWrite();
    }

    ReplicationStream getReplicationStream() {
        return replicationStream;
    }

    void setReplicationStream(ReplicationStream replicationStream) {
        this.replicationStream = replicationStream;
    }

    StreamCheckpoint getStoredCheckpoint() {
        return storedCheckpoint;
    }

    /**
     * A streamer starts at the oldest checkpoint of its appliers, so each must skip the events that it has already
     * applied.
     */
    boolean isAfterResumePosition(BinlogPosition eventPosition) {
        return eventPosition.isAfter(resumeAfter);
    }

    TableChangeBatch getBatch(ReplicatedTable table, BinlogPosition eventPosition) {
        recordOwnershipDependentEvent(eventPosition);
        return pendingBatches.computeIfAbsent(table, ignored -> new TableChangeBatch());
    }

    /** Records an event whose handling depends on which shard owned its slot at the time. */
    void recordOwnershipDependentEvent(BinlogPosition eventPosition) {
        lastOwnershipDependentPosition = eventPosition;
    }

    @Nullable
    String getExternalWriter() {
        return externalWriter;
    }

    @Nullable
    String getOldOwnerWrite() {
        return oldOwnerWrite;
    }

    void setExternalWriter(@Nullable String description) {
        externalWriter = description;
    }

    void setOldOwnerWrite(@Nullable String description) {
        oldOwnerWrite = description;
    }

    boolean requiresSourceRead() {
        return pendingBatches.values().stream().anyMatch(TableChangeBatch::requiresSourceRead);
    }

    /** Whether anything but the position is waiting to be stored. */
    boolean hasWork(BinlogOffset boundary) {
        BinlogPosition stored = storedCheckpoint.offset().position();
        return !pendingBatches.isEmpty()
                || (lastOwnershipDependentPosition.isAfter(stored) && canAdvanceTo(boundary))
                || !storedCheckpoint.equals(
                        new StreamCheckpoint(storedCheckpoint.offset(), externalWriter, oldOwnerWrite));
    }

    private boolean canAdvanceTo(BinlogOffset boundary) {
        return boundary.position().canStartStream()
                && boundary.position().isAfter(storedCheckpoint.offset().position());
    }

    /**
     * Commits the batch, with the last transaction boundary as its checkpoint. The batch may extend past the boundary,
     * into a transaction too large to buffer: these rows have no readers yet, and applying them is idempotent.
     */
    void flush(BinlogOffset boundary) {
        StreamCheckpoint next = new StreamCheckpoint(
                canAdvanceTo(boundary) ? boundary : storedCheckpoint.offset(), externalWriter, oldOwnerWrite);
        next.commit(ownership, replicationStream, target -> {
            // The checkpoint's row is now locked, so this batch either commits before a later streamer starts or does
            // not commit.
            if (closed) {
                throw new CancellationException();
            }
            pendingBatches.forEach((table, changes) -> changes.applyWith(createReplicator(table, target)));
        });
        storedCheckpoint = next;
        pendingBatches.forEach(
                (table, changes) -> changeListener.accept(replicationStream, table, changes.getWrittenKeys()));
        pendingBatches.clear();
    }

    /** Copies {@code keys} again from their owner. */
    void repair(ReplicatedTable table, Collection<RowKey> keys) {
        storedCheckpoint.commit(ownership, replicationStream, target -> {
            TableReplicator replicator = createReplicator(table, target);
            replicator.awaitSourceVisibility();
            replicator.refreshRows(keys);
        });
    }

    private TableReplicator createReplicator(ReplicatedTable table, AdminConnection target) {
        return new TableReplicator(ownership.getConnectionPool(), replicationStream, table, target);
    }

    /**
     * Links this applier to the one for the opposite direction between the same shards. Call it before streaming
     * starts.
     */
    void pairWith(TargetApplier reverseApplier) {
        this.reverseApplier = reverseApplier;
    }

    /**
     * Records an external write to a row of this source that is the reverse applier's copy, so that the row is verified
     * again.
     */
    void recordWriteToCopy(String table, RowKey key) {
        TargetApplier applier = reverseApplier;
        if (applier != null) {
            applier.changeListener.accept(
                    applier.replicationStream, Objects.requireNonNull(applier.tables.get(table)), List.of(key));
        }
    }

    void setChangeListener(ReplicationStream.KeyConsumer changeListener) {
        this.changeListener = changeListener;
    }

    /** May be called from any thread. */
    void close() {
        closed = true;
    }
}
