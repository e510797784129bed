package io.ringshift.mysql;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.sql.SQLException;
import java.time.Duration;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * Records that a server is unreachable, so that callers fail immediately instead of each waiting for a timeout.
 *
 * <p>After a failure that was fast, such as a refused connection, callers themselves try again a moment later. After one
 * that blocked, the breaker stays open until a background probe of the {@link DeadConnectionDetector} connects.
 */
final class CircuitBreaker {
    private static final long RETRY_INTERVAL_NANOS = Duration.ofMillis(100).toNanos();
    private static final long BLOCKING_THRESHOLD_NANOS = Duration.ofSeconds(1).toNanos();
    /** Probes stop when no call has been rejected for this long. */
    private static final long PROBE_EXPIRY_NANOS = Duration.ofMinutes(10).toNanos();

    private volatile @Nullable Failure lastFailure;
    private volatile long lastRequestNanos = System.nanoTime();

    private record Failure(SQLException error, long endNanos, boolean blocked) {}

    /** Returns whether {@code error} means that the server did not reply, as opposed to a rejection by it. */
    static boolean isNetworkFailure(SQLException error) {
        Throwable rootCause = MysqlException.getRootCause(error);
        return error.getErrorCode() == 0
                && ErrorCategory.of(error) == ErrorCategory.CONNECTION
                && (rootCause instanceof SocketTimeoutException
                        || (rootCause instanceof IOException && !(rootCause instanceof SSLException)));
    }

    void requireClosed() throws ServerUnavailableException {
        Failure failure = lastFailure;
        if (failure != null) {
            long now = System.nanoTime();
            lastRequestNanos = now;
            if (failure.blocked() || now - failure.endNanos() < RETRY_INTERVAL_NANOS) {
                throw new ServerUnavailableException(failure.error());
            }
        }
    }

    void recordSuccess() {
        lastFailure = null;
    }

    /** Opens the breaker after a connection attempt that began at {@code startNanos} has failed with {@code error}. */
    void recordFailure(SQLException error, long startNanos) {
        long now = System.nanoTime();
        if (lastFailure == null) {
            lastRequestNanos = now;
        }
        lastFailure = new Failure(error, now, now - startNanos >= BLOCKING_THRESHOLD_NANOS);
    }

    /** Returns whether only a probe can close the breaker. Closes a breaker that no caller has consulted for long. */
    boolean needsProbe() {
        Failure failure = lastFailure;
        if (failure != null && System.nanoTime() - lastRequestNanos > PROBE_EXPIRY_NANOS) {
            lastFailure = null;
            return false;
        }
        return failure != null && failure.blocked();
    }
}
