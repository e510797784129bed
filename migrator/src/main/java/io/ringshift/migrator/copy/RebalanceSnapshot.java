package io.ringshift.migrator.copy;

import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.job.SchemaCache;
import io.ringshift.replication.SnapshotCopier;
import io.ringshift.ring.ParallelTasks;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Copies a job's remaining chunks: several concurrently into each target, alternating between its sources. */
public final class RebalanceSnapshot {
    private static final int MIN_CHUNKS_PER_TARGET = 2;
    private static final int MAX_CHUNKS_PER_TARGET = 16;

    /** Each holds a few megabytes of the heap. */
    private static final int MAX_CONCURRENT_CHUNKS = 32;

    private final Map<String, List<ShardTableSink>> tasksByTarget;

    public RebalanceSnapshot(RebalanceOwnership ownership, SchemaCache schemas) {
        // Sort by table, so that adjacent tasks in a target's list have different sources.
        this.tasksByTarget = ownership.getStreams().stream()
                .flatMap(replicationStream -> schemas.getTables(replicationStream).stream()
                        .map(table -> new ShardTableSink(ownership, replicationStream, table)))
                .sorted(Comparator.comparing(ShardTableSink::getTableName))
                .collect(Collectors.groupingBy(
                        task -> task.getReplicationStream().to().name()));
    }

    /** How many rows earlier runners copied. */
    public long getPreviouslyCopiedRows() {
        return tasksByTarget.values().stream()
                .flatMap(List::stream)
                .mapToLong(ShardTableSink::getPreviouslyCopiedRows)
                .sum();
    }

    public void copyWith(SnapshotCopier copier) {
        ParallelTasks.forEach(
                tasksByTarget.values(),
                MAX_CONCURRENT_CHUNKS / MIN_CHUNKS_PER_TARGET,
                sinks -> copier.copyTables(
                        sinks.stream().map(ShardTableSink::createTask).toList(), getChunkConcurrency(sinks)));
    }

    /**
     * Uses one chunk per source: when many sources each contribute few rows, the time is spent scanning the rows that
     * do not move.
     */
    private int getChunkConcurrency(List<ShardTableSink> tasks) {
        int sourceCount = (int) tasks.stream()
                .map(task -> task.getReplicationStream().from().name())
                .distinct()
                .count();
        int maxChunks = Math.min(MAX_CHUNKS_PER_TARGET, MAX_CONCURRENT_CHUNKS / tasksByTarget.size());
        return Math.max(MIN_CHUNKS_PER_TARGET, Math.min(sourceCount, maxChunks));
    }
}
