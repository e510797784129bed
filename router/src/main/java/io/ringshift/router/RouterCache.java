package io.ringshift.router;

import io.ringshift.outbox.OutboxConnection;
import io.ringshift.query.execute.Router;
import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The reference-counted {@link Router} of one URL and account. It is opened by the first connection, and closed after
 * an idle timeout.
 */
final class RouterCache {
    /** Long enough that an application without a pool does not rejoin the cluster for each connection. */
    private static final Executor IDLE_TIMEOUT_EXECUTOR = CompletableFuture.delayedExecutor(30, TimeUnit.SECONDS);

    private static final Map<DriverUrl, RouterCache> INSTANCES = new ConcurrentHashMap<>();

    private final DriverUrl url;
    private @Nullable Router router;
    private int referenceCount;
    private boolean isCloseScheduled;
    private boolean usedSinceScheduled;
    private boolean closed;

    private RouterCache(DriverUrl url) {
        this.url = url;
    }

    static Connection connect(DriverUrl url) throws SQLException {
        while (true) {
            Connection connection =
                    INSTANCES.computeIfAbsent(url, RouterCache::new).connectUnlessClosed();
            if (connection != null) {
                return connection;
            }
        }
    }

    private synchronized @Nullable Connection connectUnlessClosed() throws SQLException {
        if (closed) {
            return null;
        }
        try {
            router = router == null ? url.open() : router;
        } catch (SQLException | RuntimeException e) {
            closeRouter();
            throw e;
        }
        referenceCount++;
        usedSinceScheduled = true;
        return new RoutedConnection(router, url.toString(), this::release, this::retain);
    }

    private synchronized OutboxConnection.RouterReference retain() {
        referenceCount++;
        return this::release;
    }

    private synchronized void release() {
        if (--referenceCount == 0 && !isCloseScheduled) {
            scheduleClose();
        }
    }

    private void scheduleClose() {
        isCloseScheduled = true;
        usedSinceScheduled = false;
        IDLE_TIMEOUT_EXECUTOR.execute(this::closeIfIdle);
    }

    private synchronized void closeIfIdle() {
        isCloseScheduled = false;
        if (referenceCount == 0 && usedSinceScheduled) {
            scheduleClose();
        } else if (referenceCount == 0) {
            closeRouter();
        }
    }

    /** Closes every router that has no open connection. */
    static void closeIdle() {
        INSTANCES.values().forEach(RouterCache::closeNowIfIdle);
    }

    private synchronized void closeNowIfIdle() {
        if (referenceCount == 0) {
            closeRouter();
        }
    }

    private void closeRouter() {
        closed = true;
        INSTANCES.remove(url, this);
        if (router != null) {
            router.close();
            router = null;
        }
    }
}
