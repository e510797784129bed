package io.ringshift.migrator.stream;

import com.google.common.collect.Sets;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.binlog.BinlogEvent;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.binlog.ForeignKeyCascade;
import io.ringshift.connectors.mysql.binlog.RowImage;
import io.ringshift.connectors.mysql.binlog.TableMapEvent;
import io.ringshift.connectors.mysql.binlog.UnrecoverableBinlogException;
import io.ringshift.migrator.job.SchemaCache;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.replication.Row;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Adds each logged row change to the batch of the applier that replicates its slot. */
final class RowDispatcher {
    private static final int BYTES_PER_KEY = 200;

    private final Shard source;
    private final DatabaseSchema schema;
    private final List<TargetApplier> appliers;
    private final Set<String> tablesToValidate;
    private final ExternalWriterDetector externalWriterDetector;
    private final ExternalWrites externalWrites;
    private final Map<String, RowImageExtractor> extractorsByTable = new HashMap<>();
    private final Map<String, List<ForeignKeyCascade>> cascadesByParent;
    private final Map<String, Set<RowKey>> keysToValidate = new HashMap<>();
    private long pendingBytes;
    private long pendingRows;

    /** {@code tablesToValidate} names the tables whose new rows must be checked against a rule that only a query can test. */
    RowDispatcher(
            Shard source,
            SchemaCache schemas,
            List<TargetApplier> appliers,
            Set<String> tablesToValidate,
            ExternalWriterDetector externalWriterDetector,
            ExternalWrites externalWrites) {
        this.externalWrites = externalWrites;
        this.source = source;
        this.schema = schemas.getSchema(source);
        this.appliers = appliers;
        this.tablesToValidate = tablesToValidate;
        this.externalWriterDetector = externalWriterDetector;
        schemas.getTables(source)
                .forEach(table -> extractorsByTable.put(table.getDefinition().name(), new RowImageExtractor(table)));
        this.cascadesByParent = ForeignKeyCascade.findByParent(schema, extractorsByTable.keySet());
    }

    /** The physical names of the registered tables, and of those whose foreign-key cascades reach one. */
    Set<String> getTables() {
        return Sets.union(extractorsByTable.keySet(), cascadesByParent.keySet());
    }

    /** Roughly the memory that the pending batches take. */
    long getPendingBytes() {
        return pendingBytes;
    }

    long getPendingRows() {
        return pendingRows;
    }

    /** Starts new batches, and returns the rows to check, by logical table. */
    Map<String, Set<RowKey>> reset() {
        Map<String, Set<RowKey>> result = Map.copyOf(keysToValidate);
        keysToValidate.clear();
        pendingBytes = 0;
        pendingRows = 0;
        return result;
    }

    /** {@code name} is one of {@link #getTables}, and {@code connectionId} the id of the connection that made the change. */
    void dispatch(String name, TableMapEvent map, BinlogEvent event, long connectionId) {
        RowImageExtractor extractor = extractorsByTable.get(name);
        List<ForeignKeyCascade> cascades = cascadesByParent.getOrDefault(name, List.of());
        if (extractor != null) {
            externalWriterDetector.recordWrite(connectionId, extractor.getTable(), event.getEndPosition());
        }
        try {
            map.readRows(event, schema.getTable(name).columns(), (before, after) -> {
                if (extractor != null) {
                    dispatchRowChange(extractor, before, after, event.getEndPosition(), connectionId);
                }
                for (ForeignKeyCascade cascade : cascades) {
                    if (before != null && cascade.isTriggeredBy(before, after)) {
                        dispatchCascade(cascade, extractor, before, after, event.getEndPosition());
                    }
                }
            });
        } finally {
            externalWrites.commitPending();
        }
    }

    private void dispatchRowChange(
            RowImageExtractor extractor,
            @Nullable RowImage before,
            @Nullable RowImage after,
            BinlogPosition position,
            long connectionId) {
        ReplicatedTable table = extractor.getTable();
        if (before != null) {
            // An update is a delete and an insert here. If the key stays, the insert replaces the delete in the batch.
            int slot = computeSlot(extractor, before, null);
            recordUnownedWrite(table, slot, position, connectionId, () -> extractor.extractKey(before, null));
            routeChange(table, slot, position, changes -> {
                if (slot == RowImageExtractor.UNKNOWN_SLOT) {
                    changes.markForReread(extractor.extractKey(before, null));
                } else {
                    changes.put(extractor.extractKey(before, null), null);
                }
            });
        }
        if (after != null) {
            int slot = computeSlot(extractor, after, before);
            if (recordUnownedWrite(table, slot, position, connectionId, () -> extractor.extractKey(after, before))) {
                externalWrites.addWrite(extractor, before, after);
            }
            routeChange(table, slot, position, changes -> {
                // The slot is also unknown for a broadcast table. Its copy may already be in use, and applying an old
                // image would revert it to a stale value.
                Row row = slot == RowImageExtractor.UNKNOWN_SLOT ? null : extractor.extractRow(after);
                if (row == null) {
                    changes.markForReread(extractor.extractKey(after, before));
                } else {
                    changes.put(extractor.extractKey(after, before), row);
                    pendingBytes += row.estimateBytes();
                }
            });
            if (table.getRule().isSharded() && (slot < 0 || tablesToValidate.contains(table.getName()))) {
                keysToValidate
                        .computeIfAbsent(table.getName(), name -> new HashSet<>())
                        .add(extractor.extractKey(after, before));
                pendingBytes += BYTES_PER_KEY;
            }
        }
    }

    private static int computeSlot(RowImageExtractor extractor, RowImage image, @Nullable RowImage before) {
        ShardKey key = extractor.getTable().getRule().key();
        // Only a server can compute the weights of a collation.
        return key == null || key.collation() != null
                ? RowImageExtractor.UNKNOWN_SLOT
                : extractor.extractSlot(image, before);
    }

    private void routeChange(
            ReplicatedTable table, int slot, BinlogPosition position, Consumer<TableChangeBatch> change) {
        for (TargetApplier applier : appliers) {
            ReplicationStream stream = applier.getReplicationStream();
            if (slot == RowImageExtractor.NO_SLOT || !applier.isAfterResumePosition(position)) {
                continue;
            }
            if (slot == RowImageExtractor.UNKNOWN_SLOT
                    ? stream.includesTable(table)
                    : stream.slots().contains(slot)) {
                change.accept(applier.getBatch(table, position));
                pendingBytes += BYTES_PER_KEY;
                pendingRows++;
            }
        }
    }

    /**
     * Records a write to a row that the source does not own, and returns whether this is such a write. It is not
     * replicated.
     */
    private boolean recordUnownedWrite(
            ReplicatedTable table, int slot, BinlogPosition position, long connectionId, Supplier<RowKey> key) {
        boolean isUnowned = false;
        for (TargetApplier applier : appliers) {
            ReplicationStream stream = applier.getReplicationStream();
            if (slot == RowImageExtractor.NO_SLOT
                    || !table.getRule().isSharded()
                    || !applier.isAfterResumePosition(position)) {
                continue;
            }
            // A minimal image may not show the slot. The driver never writes to such a row, but anyone else may have.
            if (slot == RowImageExtractor.UNKNOWN_SLOT
                    ? stream.hasCopiesOnSource() && externalWriterDetector.isExternalWriter(connectionId, position)
                    : stream.jobSlots().contains(slot) && !stream.slots().contains(slot)) {
                isUnowned = true;
                applier.recordOwnershipDependentEvent(position);
                applier.recordWriteToCopy(table.getName(), key.get());
                if (stream.forward() && applier.getOldOwnerWrite() == null) {
                    applier.setOldOwnerWrite("Connection " + connectionId + " wrote to " + table.getName() + " in "
                            + (slot < 0 ? "what may be a moved slot" : "slot " + slot) + " of shard " + source.name()
                            + " at " + position);
                }
            }
        }
        return isUnowned;
    }

    /** Children share their parent's shard key, so all rows under that key are copied again. */
    private void dispatchCascade(
            ForeignKeyCascade cascade,
            @Nullable RowImageExtractor parent,
            RowImage before,
            @Nullable RowImage after,
            BinlogPosition position) {
        for (String name : cascade.affectedTables()) {
            RowImageExtractor child = extractorsByTable.get(name);
            if (child == null
                    || appliers.stream()
                            .noneMatch(applier -> applier.isAfterResumePosition(position)
                                    && applier.getReplicationStream().includesTable(child.getTable()))) {
                continue;
            }
            if (parent == null
                    || !parent.getTable().getRule().isSharded()
                    || !child.getTable().getRule().isSharded()) {
                throw new UnrecoverableBinlogException(AdminConnectionPool.describe(source) + " had a write to "
                        + cascade.key().parent() + " at " + position
                        + " that cascades through " + cascade.key().name() + " to " + name
                        + ", and the binary log does not show which rows it changed.");
            }
            for (RowImage image : after == null ? List.of(before) : List.of(before, after)) {
                String condition = SqlQuoting.quote(
                                child.getTable().getRule().requireShardKey().column()) + " = "
                        + parent.extractShardKeyLiteral(image, before);
                routeChange(
                        child.getTable(),
                        parent.extractSlot(image, before),
                        position,
                        changes -> changes.markForRereadWhere(condition));
            }
        }
    }
}
