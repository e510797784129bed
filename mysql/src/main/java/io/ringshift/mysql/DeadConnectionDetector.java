package io.ringshift.mysql;

import com.mysql.cj.MysqlConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Monitors this process's connections to one server with one account, and ends any wait for a reply that will never
 * come. No timeout can do that, since a statement may rightly take hours. So while a connection is blocked, the detector
 * opens one probe connection at a time, and asks the server whether it is still working for that connection. If the
 * probe cannot connect, the server's {@link CircuitBreaker} opens.
 */
final class DeadConnectionDetector {
    private static final long CHECK_INTERVAL_MILLIS = 500;
    private static final String PROBE_TIMEOUT_MILLIS = "4000";
    /** How long probes must fail before the connections are closed. It takes two that time out. */
    private static final long OUTAGE_THRESHOLD_NANOS = Duration.ofSeconds(7).toNanos();

    private static final String UNREACHABLE = "the server cannot be reached";
    /** In these the server waits for the network too. */
    private static final Set<String> NETWORK_STATES = Set.of("Sending to client", "Receiving from client");

    private static final Executor CHECK_EXECUTOR = CompletableFuture.delayedExecutor(
            CHECK_INTERVAL_MILLIS, TimeUnit.MILLISECONDS, Executors.newCachedThreadPool(task -> {
                Thread thread = new Thread(task, "ringshift-connection-check");
                thread.setDaemon(true);
                return thread;
            }));
    private static final Map<ProbeTarget, DeadConnectionDetector> INSTANCES = new ConcurrentHashMap<>();

    private final ProbeTarget target;
    private final CircuitBreaker breaker = new CircuitBreaker();
    private final Set<WatchedConnection> connections = ConcurrentHashMap.newKeySet();
    private final AtomicBoolean checkScheduled = new AtomicBoolean();
    /** The number of consecutive failed probes, and the start of the first. Only one check runs at a time. */
    private int failedProbeCount;

    private long outageStartNanos;

    private record ProbeTarget(MysqlUrl server, Credentials login, Map<Object, Object> options) {}

    /** A row of the server's process list. */
    private record ServerThread(String command, String state) {
        boolean isWorking() {
            return !command.equals("Sleep") && !NETWORK_STATES.contains(state);
        }
    }

    private DeadConnectionDetector(ProbeTarget target) {
        this.target = target;
    }

    /** Returns the detector of the server of {@code endpoint}. Its probes use the Connector/J {@code options}. */
    static DeadConnectionDetector getInstance(MysqlUrl endpoint, Credentials login, Properties options) {
        Map<Object, Object> probeOptions = new HashMap<>(options);
        probeOptions.remove("sessionVariables");
        probeOptions.put("connectTimeout", PROBE_TIMEOUT_MILLIS);
        probeOptions.put("socketTimeout", PROBE_TIMEOUT_MILLIS);
        return INSTANCES.computeIfAbsent(
                new ProbeTarget(endpoint.withoutDatabase(), login, probeOptions), DeadConnectionDetector::new);
    }

    /** Monitors the connection that this thread has just opened through {@link MonitoredSocketFactory}, until it is closed. */
    WatchedConnection watch(Connection connection) throws SQLException {
        WatchedConnection watched = new WatchedConnection(
                MonitoredSocketFactory.takeLastSocket(),
                connection.unwrap(MysqlConnection.class).getId());
        connections.add(watched);
        scheduleCheck();
        return watched;
    }

    void requireAvailable() throws ServerUnavailableException {
        breaker.requireClosed();
    }

    /** Calls {@code opener} unless the circuit breaker is open, and records the result in the breaker. */
    Connection connectIfAvailable(ConnectionFactory.Opener opener) throws SQLException {
        breaker.requireClosed();
        long startNanos = System.nanoTime();
        try {
            Connection connection = opener.open();
            breaker.recordSuccess();
            return connection;
        } catch (SQLException e) {
            if (!CircuitBreaker.isNetworkFailure(e)) {
                throw e;
            }
            if (!hasReceivedSince(startNanos)) {
                breaker.recordFailure(e, startNanos);
                scheduleCheck();
            }
            throw new ServerUnavailableException(e);
        }
    }

    /** A server that replies on an established connection is alive, even if it accepts no new one. */
    private boolean hasReceivedSince(long nanos) {
        return connections.stream().anyMatch(watched -> watched.getSocket().hasReceivedSince(nanos));
    }

    private void scheduleCheck() {
        if (checkScheduled.compareAndSet(false, true)) {
            CHECK_EXECUTOR.execute(this::checkConnections);
        }
    }

    private void checkConnections() {
        try {
            connections.removeIf(watched -> watched.getSocket().isClosed());
            Map<WatchedConnection, MonitoredSocket.Wait> waits = new LinkedHashMap<>();
            for (WatchedConnection watched : connections) {
                Optional.ofNullable(watched.findWaitToProbe()).ifPresent(wait -> waits.put(watched, wait));
            }
            if (!waits.isEmpty() || breaker.needsProbe()) {
                probeServer(waits);
            } else {
                failedProbeCount = 0;
            }
        } finally {
            // Cleared first, so that a connection that is added concurrently is seen here or schedules a check itself.
            checkScheduled.set(false);
            if (!connections.isEmpty() || breaker.needsProbe()) {
                scheduleCheck();
            }
        }
    }

    private void probeServer(Map<WatchedConnection, MonitoredSocket.Wait> waits) {
        Properties options = new Properties();
        options.putAll(target.options());
        long startNanos = System.nanoTime();
        try (Connection probe = ConnectionFactory.open(target.server(), target.login(), options)) {
            recordAlive();
            inspectSessions(AdminConnection.wrap(target.server().getAddress(), probe), waits);
        } catch (MysqlException e) {
            waits.forEach((watched, wait) -> watched.recordState(wait, e.getMessageWithoutRemedy()));
        } catch (SQLException e) {
            if (CircuitBreaker.isNetworkFailure(e) && !hasReceivedSince(startNanos)) {
                recordUnreachable(waits, e, startNanos);
            } else {
                // A server that rejects the probe, as with too many connections, is alive.
                recordAlive();
                waits.forEach((watched, wait) -> watched.recordState(wait, String.valueOf(e.getMessage())));
            }
        }
    }

    private void recordAlive() {
        failedProbeCount = 0;
        breaker.recordSuccess();
    }

    private void recordUnreachable(
            Map<WatchedConnection, MonitoredSocket.Wait> waits, SQLException error, long startNanos) {
        breaker.recordFailure(error, startNanos);
        waits.forEach((watched, wait) -> watched.recordUnreachable(wait, UNREACHABLE));
        if (failedProbeCount++ == 0) {
            // One failure proves nothing: this process may have been paused during the probe.
            outageStartNanos = startNanos;
        } else if (System.nanoTime() - outageStartNanos >= OUTAGE_THRESHOLD_NANOS) {
            waits.forEach((watched, wait) -> watched.closeIfBlocked(wait, UNREACHABLE));
            connections.stream()
                    .filter(watched ->
                            watched.isPooled() && !watched.getSocket().isClosed())
                    .forEach(watched -> watched.getSocket().abort("No response: " + UNREACHABLE));
        }
    }

    private static void inspectSessions(AdminConnection probe, Map<WatchedConnection, MonitoredSocket.Wait> waits) {
        Map<Long, ServerThread> threads = probe.queryMap(
                "SELECT id, command, IFNULL(state, '') FROM information_schema.processlist",
                row -> row.getLong(1),
                row -> new ServerThread(row.getString(2), row.getString(3)));
        waits.forEach((watched, wait) -> {
            long id = probe.queryLong("SELECT " + watched.getIdExpression());
            ServerThread thread = threads.get(id);
            if (thread == null && id != 0 && watched.hasLock()) {
                // Without PROCESS, an account does not see its session while that runs as a routine's definer.
                watched.recordState(wait, "executing");
            } else if (thread != null && thread.isWorking()) {
                watched.recordState(wait, thread.state());
            } else if (watched.recordMiss(wait, "the network drops its packets") && id != 0 && watched.hasLock()) {
                // The server has not noticed, and would keep the transaction's locks.
                probe.update("KILL CONNECTION " + id);
            }
        });
    }
}
