package io.ringshift.connectors.mysql.throttle;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.replication.LoadMonitor;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;
import java.util.function.Supplier;

/**
 * Reads {@code Threads_running} of the shards and the lag of the monitored replicas. No method may run
 * on two threads at once.
 */
public final class ServerLoadMonitor implements LoadMonitor {
    private static final int MAX_CONCURRENT_SERVERS = 16;

    private final AdminConnectionPool adminPool;
    private final List<Shard> shards;
    private final Map<MonitoredReplica, AdminConnection> sessions = new ConcurrentHashMap<>();
    private final Supplier<ThrottleConfig> configReader;
    private final QueryRateMonitor queryRateMonitor;
    private volatile ThrottleConfig config = ThrottleConfig.DEFAULT;
    private volatile boolean closed;

    public ServerLoadMonitor(Supplier<ThrottleConfig> configReader, AdminConnectionPool adminPool, List<Shard> shards) {
        this.configReader = configReader;
        this.queryRateMonitor = new QueryRateMonitor(adminPool, shards);
        this.adminPool = adminPool;
        this.shards = shards;
    }

    @Override
    public RateLimits readLimits() {
        ThrottleConfig limits = configReader.get();
        config = limits;
        return new RateLimits(limits.rowsPerSecond(), limits.bytesPerSecond());
    }

    @Override
    public Optional<String> findPauseReason(boolean isPaused) {
        return queryRateMonitor.findPauseReason(config.keptPercent(), isPaused);
    }

    @Override
    public Optional<String> findOverload() {
        ThrottleConfig limits = config;
        List<MonitoredReplica> replicas = limits.maxLagMillis() == ThrottleConfig.OFF ? List.of() : limits.replicas();
        List.copyOf(sessions.keySet()).stream()
                .filter(old -> !replicas.contains(old))
                .forEach(this::closeReplicaConnection);
        List<Supplier<Optional<String>>> checks = new ArrayList<>();
        replicas.forEach(replica -> checks.add(() -> checkReplicaLag(replica, limits.maxLagMillis())));
        if (limits.maxThreads() != ThrottleConfig.OFF) {
            shards.forEach(shard -> checks.add(() -> checkRunningThreads(shard, limits.maxThreads())));
        }
        Set<String> reasons = ConcurrentHashMap.newKeySet();
        ParallelTasks.forEach(
                checks, MAX_CONCURRENT_SERVERS, check -> check.get().ifPresent(reasons::add));
        if (closed) {
            close();
        }
        return reasons.stream().sorted().findFirst();
    }

    private Optional<String> checkRunningThreads(Shard shard, long maxThreads) {
        return readStatusCounter(adminPool, shard, "Threads_running", (session, running) -> running)
                .filter(running -> running > maxThreads)
                .map(running -> AdminConnectionPool.describe(shard) + " has " + running
                        + " threads running, over the limit of " + maxThreads);
    }

    /** Applies {@code reader} to the server's status variable {@code counter}. Empty if the variable cannot be read. */
    static <T> Optional<T> readStatusCounter(
            AdminConnectionPool adminPool, Shard shard, String counter, BiFunction<AdminConnection, Long, T> reader) {
        try {
            return adminPool.call(
                    shard,
                    session -> session.queryFirst(
                            "SHOW GLOBAL STATUS LIKE '" + counter + "'", row -> reader.apply(session, row.getLong(2))));
        } catch (MysqlException | RingshiftException e) {
            // The job's own statements report this error too. Throwing here would leave the previous throttle reason in
            // effect.
            return Optional.empty();
        }
    }

    /** A replica whose lag is unknown counts as behind. */
    private Optional<String> checkReplicaLag(MonitoredReplica replica, long maxLagMillis) {
        String name = "Replica " + replica.getAddress();
        try {
            AdminConnection session = sessions.get(replica);
            if (session == null) {
                session = replica.openConnection(adminPool);
                sessions.put(replica, session);
            }
            List<Optional<Duration>> lags = MonitoredReplica.readLags(session);
            if (lags.isEmpty() || lags.stream().anyMatch(Optional::isEmpty)) {
                return Optional.of(name + " is not replicating");
            }
            return lags.stream()
                    .flatMap(Optional::stream)
                    .filter(lag -> lag.toMillis() > maxLagMillis)
                    .max(Comparator.naturalOrder())
                    .map(lag -> name + " is " + lag.toSeconds() + " s behind, over the limit of " + maxLagMillis / 1000
                            + " s");
        } catch (MysqlException | RingshiftException e) {
            closeReplicaConnection(replica);
            return Optional.of("The lag of a replica cannot be read. " + e.getMessage());
        }
    }

    private void closeReplicaConnection(MonitoredReplica replica) {
        Optional.ofNullable(sessions.remove(replica)).ifPresent(AdminConnection::abort);
    }

    @Override
    public void close() {
        closed = true;
        sessions.keySet().forEach(this::closeReplicaConnection);
    }
}
