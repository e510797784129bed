package io.ringshift.migrator.copy;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.KeyRangeSplitter;
import io.ringshift.mysql.KeyRangeSplitter.NumberedRange;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.RowSource;
import io.ringshift.replication.Source;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;

/** Streams the rows of one table of one replication stream from its source shard, without locking them. */
final class ShardTableSource implements Source<NumberedRange> {
    private final AdminConnectionPool adminPool;
    private final ReplicationStream stream;
    private final ReplicatedTable table;
    private final KeyRangeSplitter splitter;

    /** Chunks that a previous runner started and did not finish. */
    private final Queue<NumberedRange> unfinishedChunks = new ConcurrentLinkedQueue<>();

    ShardTableSource(
            AdminConnectionPool adminPool,
            ReplicationStream stream,
            ReplicatedTable table,
            List<NumberedRange> completedChunks) {
        this.adminPool = adminPool;
        this.stream = stream;
        this.table = table;
        NumberedRange last = null;
        for (NumberedRange chunk : completedChunks) {
            RowKey previousEndKey = last == null ? null : last.range().upTo();
            if (!Objects.equals(previousEndKey, chunk.range().after())) {
                unfinishedChunks.add(new NumberedRange(
                        chunk.number() - 1,
                        new KeyRange(previousEndKey, chunk.range().after())));
            }
            last = chunk;
        }
        this.splitter = new KeyRangeSplitter(
                stream.from().getPhysicalName(table.getName()),
                table.getKeys(),
                KeyRange.computeChunkRowCount(table.getDefinition()),
                last);
    }

    @Override
    public long estimateRowBytes() {
        return table.getDefinition().estimateRowBytes();
    }

    @Override
    public Optional<NumberedRange> claimChunk(int maxRows) {
        return Optional.ofNullable(unfinishedChunks.poll())
                .or(() -> Retry.get(() -> adminPool.call(stream.from(), source -> splitter.next(source, maxRows))));
    }

    @Override
    public void readChunk(NumberedRange chunk, Consumer<RowSource> consumer, Runnable undo) {
        table.readRows(
                adminPool,
                stream,
                chunk.range().toSql(table.getKeys()),
                rows -> {
                    consumer.accept(rows);
                    return true;
                },
                undo);
    }
}
