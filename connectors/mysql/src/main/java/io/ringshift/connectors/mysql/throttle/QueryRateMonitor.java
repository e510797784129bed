package io.ringshift.connectors.mysql.throttle;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/** Measures the statement rate of other clients on the shards, and decides when to pause a job. Not thread-safe. */
final class QueryRateMonitor {
    private static final int MAX_CONCURRENT_SERVERS = 16;

    private final AdminConnectionPool adminPool;
    private final List<Shard> shards;
    private final Map<String, DutyCycleController> controllers = new ConcurrentHashMap<>();
    private final Map<String, Sample> lastSamples = new ConcurrentHashMap<>();

    private record Sample(long statements, long nanos) {}

    QueryRateMonitor(AdminConnectionPool adminPool, List<Shard> shards) {
        this.adminPool = adminPool;
        // Shards that differ only in their suffix share a controller, which accepts one sample at a time.
        this.shards = List.copyOf(shards.stream()
                .collect(Collectors.toMap(Shard::url, shard -> shard, (first, other) -> first))
                .values());
    }

    /** Returns the reason to pause the job, if there is one. */
    Optional<String> findPauseReason(long keptPercent, boolean isPaused) {
        Set<String> slowedShards = ConcurrentHashMap.newKeySet();
        ParallelTasks.forEach(
                keptPercent == ThrottleConfig.OFF ? List.<Shard>of() : shards,
                MAX_CONCURRENT_SERVERS,
                shard -> readSample(shard).ifPresent(now -> {
                    Sample before = lastSamples.put(shard.url(), now);
                    if (before != null
                            && controllers
                                    .computeIfAbsent(shard.url(), url -> new DutyCycleController())
                                    .shouldPause(
                                            (double) Math.max(0, now.statements() - before.statements()),
                                            (now.nanos() - before.nanos()) / 1e9,
                                            isPaused,
                                            keptPercent / 100.0)) {
                        slowedShards.add(AdminConnectionPool.describe(shard));
                    }
                }));
        return slowedShards.stream()
                .sorted()
                .findFirst()
                .map(shard -> shard + " must keep " + keptPercent + "% of its applications' throughput");
    }

    private Optional<Sample> readSample(Shard shard) {
        return ServerLoadMonitor.readStatusCounter(
                adminPool,
                shard,
                "Questions",
                (session, totalStatements) ->
                        new Sample(totalStatements - session.getProcessStatementCount(), System.nanoTime()));
    }
}
