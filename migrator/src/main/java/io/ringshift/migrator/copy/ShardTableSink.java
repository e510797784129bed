package io.ringshift.migrator.copy;

import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.migrator.row.TableReplicator;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.KeyRangeSplitter.NumberedRange;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.replication.Sink;
import io.ringshift.replication.SnapshotCopier;
import io.ringshift.replication.Source;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Writes one table of one replication stream to its target. A chunk is recorded in the transaction that
 * stores its rows.
 */
final class ShardTableSink implements Sink<NumberedRange> {
    private final RebalanceOwnership ownership;
    private final ReplicationStream stream;
    private final ReplicatedTable table;
    /** The first columns of the key of this table's records. */
    private final String recordKeyPrefixSql;

    private final List<CompletedChunk> completedChunks;

    private record CompletedChunk(NumberedRange step, long rows) {}

    ShardTableSink(RebalanceOwnership ownership, ReplicationStream stream, ReplicatedTable table) {
        this.ownership = ownership;
        this.stream = stream;
        this.table = table;
        this.recordKeyPrefixSql = Stream.of(
                        ownership.getJobId(), stream.to().name(), stream.from().name(), table.getName())
                .map(SqlQuoting::toStringLiteral)
                .collect(Collectors.joining(", "));
        this.completedChunks = ownership.call(
                stream.to(),
                session -> session.queryList(
                        "SELECT number, after_key, last_key, row_count FROM " + JobMetadataTables.RANGES
                                + buildTableCondition() + " ORDER BY number",
                        row -> new CompletedChunk(
                                new NumberedRange(
                                        row.getLong(1),
                                        new KeyRange(parseKey(row.getString(2)), parseKey(row.getString(3)))),
                                row.getLong(4))));
    }

    /** Returns the task that copies the chunks which no earlier runner has recorded. */
    SnapshotCopier.Task<NumberedRange> createTask() {
        return new SnapshotCopier.Task<>(
                new ShardTableSource(
                        ownership.getConnectionPool(),
                        stream,
                        table,
                        completedChunks.stream().map(CompletedChunk::step).toList()),
                this);
    }

    ReplicationStream getReplicationStream() {
        return stream;
    }

    String getTableName() {
        return table.getName();
    }

    /** How many rows earlier runners copied. */
    long getPreviouslyCopiedRows() {
        return completedChunks.stream().mapToLong(CompletedChunk::rows).sum();
    }

    @Override
    public ChunkSize writeChunk(NumberedRange chunk, Source<NumberedRange> source) {
        return ownership.runFencedWrite(stream.to(), target -> copyChunk(target, chunk, source));
    }

    private ChunkSize copyChunk(AdminConnection target, NumberedRange step, Source<NumberedRange> source) {
        KeyRange range = step.range();
        long insertedCount = target.update(
                "INSERT IGNORE INTO " + JobMetadataTables.RANGES + " VALUES (" + recordKeyPrefixSql + ", ?, ?, ?, 0)",
                step.number(),
                Objects.toString(range.after(), null),
                Objects.toString(range.upTo(), null));
        String chunkCondition = buildTableCondition() + " AND number = " + step.number();
        if (insertedCount == 0) {
            // The first attempt committed, and only its reply was lost.
            return new ChunkSize(
                    target.queryLong("SELECT row_count FROM " + JobMetadataTables.RANGES + chunkCondition), 0);
        }
        long sentBefore = target.getBytesSent();
        long rows = new TableReplicator(ownership.getConnectionPool(), stream, table, target).copyChunk(step, source);
        target.update("UPDATE " + JobMetadataTables.RANGES + " SET row_count = " + rows + chunkCondition);
        return new ChunkSize(rows, target.getBytesSent() - sentBefore);
    }

    private String buildTableCondition() {
        return " WHERE (job, shard, origin, table_name) = (" + recordKeyPrefixSql + ")";
    }

    private static @Nullable RowKey parseKey(@Nullable String stored) {
        return stored == null ? null : RowKey.parse(stored);
    }
}
