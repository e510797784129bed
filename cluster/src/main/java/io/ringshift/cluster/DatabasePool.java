package io.ringshift.cluster;

import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.ServerUnavailableException;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Lends the connections of a {@link ServerPool} for one shard, or one replica of a shard. */
final class DatabasePool implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(DatabasePool.class);
    /** Connections are replaced after this time, so that they pick up a changed DNS record or changed privileges. */
    private static final long MAX_LIFETIME_NANOS = Duration.ofMinutes(30).toNanos();

    private final Shard shard;
    private final MysqlUrl endpoint;
    private final ServerPool<PooledConnection> server;
    private final Map<ConnectionBudget.Quota, Integer> singlePermit;
    private final ShardConnector connector;
    private final Scheduler scheduler;
    private final Consumer<PooledConnection> initializer;
    /** The connections that have served this shard. Closed ones are removed when another is added. */
    private final Set<PooledConnection> connections = ConcurrentHashMap.newKeySet();

    private volatile boolean closed;

    /** {@code initializer} runs once on each connection, before its first use for {@code shard}. */
    DatabasePool(
            Shard shard,
            ServerPool<PooledConnection> server,
            ShardConnector connector,
            Scheduler scheduler,
            Consumer<PooledConnection> initializer) {
        this.shard = shard;
        this.endpoint = MysqlUrl.parse(shard.url());
        this.server = server;
        this.singlePermit = Map.of(server.getQuota(), 1);
        this.connector = connector;
        this.scheduler = scheduler;
        this.initializer = initializer;
        server.adjustShardCount(1);
    }

    Shard getShard() {
        return shard;
    }

    ServerPool<PooledConnection> getServerPool() {
        return server;
    }

    /** Returns the demand for one connection. */
    Map<ConnectionBudget.Quota, Integer> getSinglePermit() {
        return singlePermit;
    }

    /** Returns how many open connections can serve the shard without a round trip. */
    int getReadyCount() {
        return (int) connections.stream()
                .filter(pooled -> !pooled.isClosed() && pooled.getEndpoint().equals(endpoint))
                .count();
    }

    void requireAvailable() throws SQLException {
        try {
            connector.requireAvailable(shard);
        } catch (SQLException e) {
            throw nameShard(e);
        }
    }

    /** Returns a connection that is initialized for the shard. The caller holds a permit for it. */
    PooledConnection take() throws SQLException {
        if (closed) {
            throw ShardConnectionPools.createClosedError();
        }
        PooledConnection pooled = takeOrOpen();
        pooled.setLender(this);
        if (!pooled.isInitializedFor(this)) {
            connections.removeIf(PooledConnection::isClosed);
            connections.add(pooled);
            runOrDiscard(pooled, () -> initializer.accept(pooled));
            pooled.markInitializedFor(this);
        }
        // Checked after setLender, so that either this thread or a concurrent close() sees the other.
        if (closed) {
            discard(pooled);
            throw ShardConnectionPools.createClosedError();
        }
        return pooled;
    }

    private PooledConnection takeOrOpen() throws SQLException {
        ServerPool.IdleConnection<PooledConnection> idle = server.take(this::isReady);
        boolean succeeded = false;
        try {
            PooledConnection pooled = idle != null && tryReuse(idle)
                    ? idle.connection()
                    : new PooledConnection(connector.open(shard), endpoint, scheduler.nanoTime());
            succeeded = true;
            return pooled;
        } catch (SQLException e) {
            throw nameShard(e);
        } catch (RingshiftException e) {
            throw toRejection(e);
        } finally {
            if (!succeeded) {
                server.remove();
            }
        }
    }

    private boolean isReady(PooledConnection pooled) {
        return pooled.getEndpoint().equals(endpoint) && pooled.isInitializedFor(this);
    }

    /** Makes an idle connection usable for this shard's database, or closes it and returns false. */
    private boolean tryReuse(ServerPool.IdleConnection<PooledConnection> idle) {
        PooledConnection pooled = idle.connection();
        boolean sameDatabase = pooled.getEndpoint().equals(endpoint);
        long now = scheduler.nanoTime();
        if (now - pooled.getOpenedNanos() > MAX_LIFETIME_NANOS
                || !(sameDatabase || pooled.getEndpoint().withoutDatabase().equals(endpoint.withoutDatabase()))) {
            pooled.closeIdle();
            return false;
        }
        try {
            // Selecting a database tests the connection as a ping would.
            if (connector.validate(pooled.getConnection(), sameDatabase ? now - idle.sinceNanos() : 0)) {
                if (!sameDatabase) {
                    connector.selectDatabase(pooled.getConnection(), endpoint.database());
                    pooled.setEndpoint(endpoint);
                }
                return true;
            }
        } catch (SQLException e) {
            LOG.debug("Discarding an idle connection to {}", endpoint.getAddress(), e);
        }
        if (pooled.isClosed()) {
            // The cause has most likely broken the other idle connections too, and each could take a timeout to tell.
            server.closeIdle(other -> true);
        }
        pooled.closeIdle();
        return false;
    }

    /** Runs statements on a connection from {@link #take}, and discards the connection if they fail. */
    void runOrDiscard(PooledConnection pooled, Runnable statements) throws SQLException {
        try {
            statements.run();
        } catch (RuntimeException e) {
            discard(pooled);
            if (e instanceof MysqlException failure) {
                throw nameShard(failure.getSqlException());
            }
            if (e instanceof RingshiftException rejection) {
                throw toRejection(rejection);
            }
            throw e;
        }
    }

    /** Rolls back what is not committed, and makes the connection idle. */
    void release(PooledConnection pooled) {
        boolean reusable = false;
        try {
            reusable = connector.reset(pooled.getConnection());
        } catch (SQLException e) {
            LOG.debug("A connection was lost before it was returned to its pool", e);
        } finally {
            if (reusable && !closed) {
                pooled.setLender(null);
                server.put(pooled);
            } else {
                discard(pooled);
            }
        }
        if (closed) {
            closeIdleConnections();
        }
    }

    /** Rolls back what is not committed on a pinned connection, and aborts the connection if that fails. */
    void reset(PooledConnection pooled) {
        try {
            connector.reset(pooled.getConnection());
        } catch (SQLException e) {
            LOG.debug("A pinned connection was lost", e);
            pooled.abort();
        }
    }

    private void discard(PooledConnection pooled) {
        pooled.abort();
        server.remove();
    }

    /** Aborts the connections that are in use for this shard, and closes the idle ones that have served it. */
    void closeConnections() {
        connections.forEach(pooled -> pooled.abortIfLentBy(this));
        closeIdleConnections();
    }

    private void closeIdleConnections() {
        server.closeIdle(connections::contains);
    }

    private static SQLException toRejection(RingshiftException error) {
        return new SQLException(error.getMessage(), "08004", error);
    }

    private SQLException nameShard(SQLException error) {
        if (error instanceof ServerUnavailableException unavailable) {
            return unavailable.withLabel(AdminConnectionPool.describe(shard));
        }
        String message = new MysqlException(AdminConnectionPool.describe(shard), error).getMessageWithoutRemedy();
        return new SQLException(message, error.getSQLState(), error.getErrorCode(), error);
    }

    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            server.adjustShardCount(-1);
            closeConnections();
        }
    }
}
