package io.ringshift.mysql;

import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** One connection that a {@link DeadConnectionDetector} monitors, and what the last probe found out about it. */
final class WatchedConnection {
    private static final Duration FIRST_PROBE_DELAY = Duration.ofSeconds(2);
    private static final Duration PROBE_INTERVAL = Duration.ofSeconds(3);
    /** A single miss can be a reply in transit. */
    private static final int MAX_MISSES = 3;

    private final MonitoredSocket socket;
    private final long connectionId;

    private volatile @Nullable String lockName;
    private volatile boolean pooled;
    private volatile @Nullable Observation observation;

    /**
     * A probe's result for one blocked read or write.
     *
     * @param missCount how many consecutive probes found the server not working for the connection
     * @param elapsed how long the wait had lasted
     */
    private record Observation(MonitoredSocket.Wait socketWait, String state, int missCount, Duration elapsed) {}

    WatchedConnection(MonitoredSocket socket, long connectionId) {
        this.socket = socket;
        this.connectionId = connectionId;
    }

    MonitoredSocket getSocket() {
        return socket;
    }

    /**
     * Returns an expression that the connection must evaluate next. The lock that it takes identifies the session on its
     * server, where the connection id would identify another session after a restart or failover.
     */
    String createLockExpression() {
        lockName = "ringshift-" + UUID.randomUUID();
        return "GET_LOCK('" + lockName + "', 0)";
    }

    boolean hasLock() {
        return lockName != null;
    }

    /** Returns an SQL expression for the session's connection id. With a lock, it is NULL once the session has ended. */
    String getIdExpression() {
        return hasLock() ? "IS_USED_LOCK('" + lockName + "')" : String.valueOf(connectionId);
    }

    /** Has the connection closed when its server is down even if it is idle, so that no later statement blocks on it. */
    void markPooled() {
        pooled = true;
    }

    boolean isPooled() {
        return pooled;
    }

    /** Returns the current wait if the server should be asked about it now. */
    MonitoredSocket.@Nullable Wait findWaitToProbe() {
        MonitoredSocket.Wait wait = socket.getCurrentWait();
        if (wait == null) {
            return null;
        }
        Observation last = getObservation(wait);
        Duration dueAfter = last == null ? FIRST_PROBE_DELAY : last.elapsed().plus(PROBE_INTERVAL);
        return wait.getDuration().compareTo(dueAfter) >= 0 ? wait : null;
    }

    private @Nullable Observation getObservation(MonitoredSocket.@Nullable Wait wait) {
        Observation last = observation;
        return last != null && last.socketWait().equals(wait) ? last : null;
    }

    /** Records that the server is alive, and either works for the connection or could not tell. */
    void recordState(MonitoredSocket.Wait wait, String state) {
        observation = new Observation(wait, state, 0, wait.getDuration());
    }

    /** Records that the server is unreachable. The wait stays due, so that the next probe follows without a pause. */
    void recordUnreachable(MonitoredSocket.Wait wait, String reason) {
        observation = new Observation(wait, reason, 0, Duration.ZERO);
    }

    /** Records that the server is not working for the connection, and returns whether that has closed the socket. */
    boolean recordMiss(MonitoredSocket.Wait wait, String reason) {
        Observation last = getObservation(wait);
        int missCount = last == null ? 1 : last.missCount() + 1;
        observation = new Observation(wait, reason, missCount, wait.getDuration());
        return missCount >= MAX_MISSES && closeIfBlocked(wait, reason);
    }

    /** Closes the socket if {@code wait} is still in progress, and returns whether it was. */
    boolean closeIfBlocked(MonitoredSocket.Wait wait, String reason) {
        boolean blocked = wait.equals(socket.getCurrentWait());
        if (blocked) {
            socket.abort("No response in " + wait.getDuration().toSeconds() + " s: " + reason);
        }
        return blocked;
    }

    /** Describes the current wait, if it has lasted long enough to be probed. */
    Optional<String> describeStall(String serverLabel) {
        return Optional.ofNullable(getObservation(socket.getCurrentWait()))
                .map(last -> serverLabel + " has not responded for "
                        + last.socketWait().getDuration().toSeconds() + " s (" + last.state() + ")");
    }
}
