package io.ringshift.query.execute;

import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.JdbcBackend;
import io.ringshift.query.result.QueryException;
import io.ringshift.ring.Shard;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Semaphore;

/**
 * Bounds the sessions of one account that keep connections outside its pools, and reuses the connections of named
 * locks. Thread-safe.
 */
final class DedicatedConnections implements AutoCloseable {
    private static final int MIN_LIMIT = 8;
    private static final int MAX_IDLE_COUNT = 2;
    private static final int USER_LIMIT_REACHED = 1226;

    private final JdbcBackend backend;
    private final int limit;
    private final Semaphore permits;
    private final BlockingQueue<BackendConnection> idle = new ArrayBlockingQueue<>(MAX_IDLE_COUNT);
    private volatile boolean closed;

    DedicatedConnections(JdbcBackend backend, int poolSize) {
        this.backend = backend;
        this.limit = Math.max(MIN_LIMIT, poolSize);
        this.permits = new Semaphore(limit);
    }

    /** Does not wait, because a session may keep its permit for hours. */
    void acquirePermit() throws QueryException {
        if (!permits.tryAcquire()) {
            throw new QueryException(
                    "This account has reached the limit of " + limit + " sessions with temporary tables, table locks"
                            + " or named locks. Drop or release them sooner, or raise poolSize.",
                    "42000",
                    USER_LIMIT_REACHED);
        }
    }

    void releasePermit() {
        permits.release();
    }

    /** Takes a permit, and returns an unfenced connection to {@code home} that holds no named lock. */
    BackendConnection borrow(Shard home) throws QueryException {
        acquirePermit();
        try {
            for (BackendConnection connection = idle.poll(); connection != null; connection = idle.poll()) {
                if (connection.shard().url().equals(home.url()) && connection.ping()) {
                    return connection;
                }
                connection.close();
            }
            return backend.connect(home);
        } catch (QueryException | RuntimeException e) {
            releasePermit();
            throw e;
        }
    }

    /** Takes back a connection from {@link #borrow}, and closes it unless {@code isReusable} is true. */
    void release(BackendConnection connection, boolean isReusable) {
        if (!isReusable || !idle.offer(connection)) {
            connection.close();
        }
        releasePermit();
        if (closed) {
            close();
        }
    }

    @Override
    public void close() {
        closed = true;
        for (BackendConnection connection = idle.poll(); connection != null; connection = idle.poll()) {
            connection.close();
        }
    }
}
