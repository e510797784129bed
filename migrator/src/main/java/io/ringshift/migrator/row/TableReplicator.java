package io.ringshift.migrator.row;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.checksum.ChecksumComparator;
import io.ringshift.connectors.mysql.checksum.ComparedTable;
import io.ringshift.connectors.mysql.row.RowWriter;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.KeyRangeSplitter.NumberedRange;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.replication.ChangeBatch;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowRejectedException;
import io.ringshift.replication.RowSource;
import io.ringshift.replication.Source;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Replicates one table's rows for one stream, inside a transaction that is open on the target shard. */
public final class TableReplicator {
    private static final int MAX_CONFLICTS = 100_000;
    private static final int MAX_REFRESH_ATTEMPTS = 1000;

    private final AdminConnectionPool adminPool;
    private final ReplicationStream stream;
    private final ReplicatedTable table;
    private final RowKeySqlBuilder keys;
    private final AdminConnection target;
    private final String sourceTable;
    private final String targetTable;
    private final String filter;
    private final RowWriter writer;
    private final Set<RowKey> rereadKeys = new HashSet<>();

    public TableReplicator(
            AdminConnectionPool adminPool, ReplicationStream stream, ReplicatedTable table, AdminConnection target) {
        this.adminPool = adminPool;
        this.stream = stream;
        this.table = table;
        this.keys = table.getKeys();
        this.target = target;
        this.sourceTable = stream.from().getPhysicalName(table.getName());
        this.targetTable = stream.to().getPhysicalName(table.getName());
        this.filter = table.buildSlotFilter(stream.slots());
        this.writer = new RowWriter(
                target,
                table.getCodec(),
                keys,
                targetTable,
                table.buildSlotFilter(stream.slots(), SqlQuoting.quote(targetTable) + "."),
                reason -> RingshiftException.failed(
                        ErrorCode.ROW_REJECTED,
                        target.getServerLabel() + " cannot store a row of " + table.getName() + " unchanged: " + reason
                                + ". Correct the row on its owner, or the table on this shard."));
    }

    /** Copies a chunk that is empty on the target, and returns the row count. */
    public long copyChunk(NumberedRange chunk, Source<NumberedRange> source) {
        String condition = chunk.range().toSql(keys);
        AtomicLong rowCount = new AtomicLong();
        try {
            source.readChunk(chunk, rows -> rowCount.addAndGet(writer.bulkInsert(rows)), () -> deleteWhere(condition));
            return rowCount.get();
        } catch (RowRejectedException conflict) {
            // Ranges are read at different times, so a unique value can be seen in two rows.
            return refreshWhere(condition);
        }
    }

    private void deleteWhere(String condition) {
        keys.delete(target, targetTable, keys.find(target, targetTable, condition + " AND " + filter), filter);
    }

    /**
     * Applies the latest row images. Deletes run first, so that deleting 'a' and inserting 'A' is correct under a
     * case-insensitive collation. A null image is a delete.
     *
     * @throws RowRejectedException once the images are visible to a SELECT on the source, so that they can be re-read
     */
    public void writeImages(Map<RowKey, @Nullable Row> images) {
        List<RowKey> deletedKeys = new ArrayList<>();
        Map<RowKey, Row> rows = new TreeMap<>();
        images.forEach((key, row) -> {
            if (row == null) {
                deletedKeys.add(key);
            } else {
                rows.put(key, row);
            }
        });
        keys.delete(target, targetTable, deletedKeys, filter);
        try {
            writer.upsert(RowSource.of(rows.values()));
        } catch (RowRejectedException conflict) {
            awaitSourceVisibility();
            throw conflict;
        }
    }

    /** Waits until every change read from the source's binlog is visible to a SELECT. A commit is logged before it becomes visible. */
    public void awaitSourceVisibility() {
        adminPool.run(
                stream.from(),
                session -> JobMetadataTables.commitMarker(session, stream.from().name()));
    }

    /** Overwrites {@code rows} on the target with their current values on the source. */
    public void refreshRows(Collection<RowKey> rows) {
        Collection<RowKey> stale = rows;
        for (int attempt = 0; !stale.isEmpty(); attempt++) {
            if (attempt == MAX_REFRESH_ATTEMPTS) {
                throw RingshiftException.failed(
                        ErrorCode.LIMIT_EXCEEDED,
                        "The row " + keys.formatKey(stale.iterator().next()) + " of " + table.getName() + " on shard "
                                + stream.from().name()
                                + " changes faster than it can be copied. Reduce its write rate.");
            }
            keys.buildMatchSql(stale).forEach(this::refreshWhere);
            stale = table.getRule().isSharded() || table.getRule().derivedTableSpec() == null
                    ? Set.of()
                    : findChangedKeys(stale);
        }
    }

    /**
     * The outbox also writes broadcast copies. A change that it delivered since the rows were read has just been
     * overwritten, and would not be redelivered. A later delivery waits for this transaction.
     */
    private Set<RowKey> findChangedKeys(Collection<RowKey> rows) {
        return new ChecksumComparator(
                        table.getName(),
                        table.getDefinition(),
                        filter,
                        table.toComparedTable(adminPool, stream.from()),
                        new ComparedTable(stream.to().name(), targetTable, work -> work.accept(target)),
                        () -> {})
                .findMismatches(rows, true);
    }

    /**
     * Overwrites the rows that match {@code condition} with their current values on the source, and returns the row
     * count.
     */
    public long refreshWhere(String condition) {
        String ownedCondition = condition + " AND " + filter;
        List<RowKey> sourceKeys =
                adminPool.call(stream.from(), source -> keys.find(source, sourceTable, ownedCondition));
        Set<RowKey> deletedKeys = new HashSet<>(keys.find(target, targetTable, ownedCondition));
        sourceKeys.forEach(deletedKeys::remove);
        keys.delete(target, targetTable, deletedKeys, filter);
        ChangeBatch.writeOrBisect(
                sourceKeys,
                part -> keys.buildMatchSql(part).forEach(match -> read(match, writer::upsert)),
                (key, conflict) -> resolveConflicts(key));
        rereadKeys.addAll(sourceKeys);
        rereadKeys.addAll(deletedKeys);
        return sourceKeys.size();
    }

    /** Returns the keys that were re-read from the source, whether or not they were requested by key. */
    public Set<RowKey> getRereadKeys() {
        return rereadKeys;
    }

    /**
     * A conflicting row that belongs to this stream is stale, so it is deleted and copied again. Any other conflicting
     * row is kept.
     */
    private void resolveConflicts(RowKey first) {
        Deque<RowKey> pendingKeys = new ArrayDeque<>(List.of(first));
        for (int conflictCount = 0; !pendingKeys.isEmpty(); conflictCount++) {
            RowKey key = pendingKeys.pop();
            keys.delete(target, targetTable, List.of(key), filter);
            RowWriter.ConflictingRow conflictingRow = read(
                            keys.buildMatchSql(key), rows -> Optional.ofNullable(rows.next()))
                    .flatMap(writer::insertOrFindConflict)
                    .orElse(null);
            if (conflictingRow != null) {
                if (!conflictingRow.isOwned() || conflictCount > MAX_CONFLICTS) {
                    throw createCollisionError(key, conflictingRow.key());
                }
                keys.delete(target, targetTable, List.of(conflictingRow.key()), filter);
                rereadKeys.add(conflictingRow.key());
                pendingKeys.push(conflictingRow.key());
                pendingKeys.push(key);
            }
        }
    }

    private RingshiftException createCollisionError(RowKey sourceKey, RowKey targetKey) {
        return RingshiftException.failed(
                ErrorCode.ROW_REJECTED,
                "The row " + keys.formatKey(sourceKey) + " of " + table.getName() + " on shard "
                        + stream.from().name() + " has the same unique key as the row "
                        + keys.formatKey(targetKey) + " on shard "
                        + stream.to().name()
                        + ", and neither was overwritten. Change or delete one of them.");
    }

    private <T> T read(String condition, Function<RowSource, T> repeatable) {
        return table.readRows(adminPool, stream, condition, repeatable, () -> {});
    }
}
