package io.ringshift.connectors.mysql.throttle;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.VersionedJson;
import java.util.List;
import java.util.stream.Stream;

/**
 * The limits on a cluster's jobs. Each number is {@link #OFF} or positive.
 *
 * @param rowsPerSecond rows copied or deleted, over all shards
 * @param bytesPerSecond bytes that the copy sends, over all targets
 * @param maxLagMillis how far a monitored replica may be behind before the job waits
 * @param maxThreads how many threads may be running on a shard's server before the job waits
 * @param keptPercent how much of their throughput the applications on a shard are to keep
 */
public record ThrottleConfig(
        long rowsPerSecond,
        long bytesPerSecond,
        long maxLagMillis,
        long maxThreads,
        long keptPercent,
        List<MonitoredReplica> replicas) {
    public static final long OFF = 0;
    public static final int MAX_REPLICAS = 256;
    public static final ThrottleConfig DEFAULT = new ThrottleConfig(OFF, OFF, 10_000, 64, 90, List.of());
    private static final int FORMAT = 1;

    public ThrottleConfig {
        replicas = List.copyOf(replicas);
        if (rowsPerSecond < 0 || bytesPerSecond < 0 || maxLagMillis < 0 || maxThreads < 0 || keptPercent < 0) {
            throw new IllegalArgumentException("a limit cannot be negative: rowsPerSecond=" + rowsPerSecond
                    + ", bytesPerSecond=" + bytesPerSecond + ", maxLagMillis=" + maxLagMillis + ", maxThreads="
                    + maxThreads + ", keptPercent=" + keptPercent);
        }
        if (replicas.size() > MAX_REPLICAS) {
            throw RingshiftException.refused(
                    ErrorCode.LIMIT_EXCEEDED,
                    "At most " + MAX_REPLICAS + " replicas can be monitored (was " + replicas.size() + ").");
        }
    }

    public ThrottleConfig withRates(long rowsPerSecond, long bytesPerSecond) {
        return new ThrottleConfig(rowsPerSecond, bytesPerSecond, maxLagMillis, maxThreads, keptPercent, replicas);
    }

    public ThrottleConfig withBackOff(long maxLagMillis, long maxThreads) {
        return new ThrottleConfig(rowsPerSecond, bytesPerSecond, maxLagMillis, maxThreads, keptPercent, replicas);
    }

    public ThrottleConfig withKeptPercent(long percent) {
        return new ThrottleConfig(rowsPerSecond, bytesPerSecond, maxLagMillis, maxThreads, percent, replicas);
    }

    /** Adds a replica, in place of any other at its address. */
    public ThrottleConfig withReplica(MonitoredReplica replica) {
        return withReplicas(Stream.concat(withoutReplica(replica.getAddress()).replicas.stream(), Stream.of(replica)));
    }

    /** {@code address} is {@code HOST:PORT}. */
    public ThrottleConfig withoutReplica(String address) {
        return withReplicas(
                replicas.stream().filter(replica -> !replica.getAddress().equalsIgnoreCase(address)));
    }

    private ThrottleConfig withReplicas(Stream<MonitoredReplica> replicas) {
        return new ThrottleConfig(
                rowsPerSecond, bytesPerSecond, maxLagMillis, maxThreads, keptPercent, replicas.toList());
    }

    String toJson() {
        return VersionedJson.ofFormat(FORMAT)
                .put("rowsPerSecond", rowsPerSecond)
                .put("bytesPerSecond", bytesPerSecond)
                .put("maxLagMillis", maxLagMillis)
                .put("maxThreads", maxThreads)
                .put("keptPercent", keptPercent == DEFAULT.keptPercent ? null : keptPercent)
                .put(
                        "replicas",
                        replicas.stream().map(MonitoredReplica::toDocument).toList())
                .toJson();
    }

    static ThrottleConfig fromJson(String json) {
        return VersionedJson.read(
                "The throttle configuration",
                json,
                FORMAT,
                limits -> new ThrottleConfig(
                        limits.getLong("rowsPerSecond"),
                        limits.getLong("bytesPerSecond"),
                        limits.getLong("maxLagMillis"),
                        limits.getLong("maxThreads"),
                        limits.has("keptPercent") ? limits.getLong("keptPercent") : DEFAULT.keptPercent,
                        limits.getList("replicas", MonitoredReplica::from)));
    }
}
