package io.ringshift.replication;

import io.ringshift.ring.ParallelTasks;
import java.util.List;
import java.util.Optional;
import java.util.function.LongConsumer;

/** Copies tables from their {@link Source} to their {@link Sink}, chunk by chunk, within the throttler's limits. */
public record SnapshotCopier(Throttler throttler, LongConsumer rowsCopied) {

    /** One table to copy. */
    public record Task<C>(Source<C> source, Sink<C> sink) {}

    /** Copies {@code threadCount} chunks at a time, and alternates between {@code tasks}. */
    public <C> void copyTables(List<Task<C>> tasks, int threadCount) {
        ParallelTasks.runRoundRobin(tasks, threadCount, task -> {
            throttler.acquireBatchPermit();
            Optional<C> chunk = task.source()
                    .claimChunk(throttler.getMaxBatchRows(task.source().estimateRowBytes()));
            if (chunk.isPresent()) {
                Sink.ChunkSize size = task.sink().writeChunk(chunk.get(), task.source());
                throttler.recordUsage(size.rows(), size.bytes());
                rowsCopied.accept(size.rows());
            }
            return chunk.isPresent();
        });
    }
}
