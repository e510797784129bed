package io.ringshift.cluster;

import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiConsumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One client's pools of registered connections, one for each shard. */
final class ShardConnectionPools implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ShardConnectionPools.class);

    private final String client;
    private final ShardConnector connector;
    private final QueryGate gate;
    private final ClientPools serverPools;
    private final Map<PoolKey, ShardConnectionPool> pools = new ConcurrentHashMap<>();
    /** Closed pools. A new URL can resolve to the same server, where their in-flight commits may still succeed. */
    private final List<ShardConnectionPool> closedPools = new CopyOnWriteArrayList<>();

    private volatile BiConsumer<Shard, Connection> connectionListener = (shard, connection) -> {};
    private volatile boolean closed;

    private record PoolKey(String shard, String url) {}

    /** A connection in use, which goes back through {@link #release}. */
    record BorrowedConnection(DatabasePool pool, PooledConnection pooled) {
        Connection getConnection() {
            return pooled.getConnection();
        }
    }

    ShardConnectionPools(String client, ShardConnector connector, QueryGate gate, Scheduler scheduler) {
        this.client = client;
        this.connector = connector;
        this.gate = gate;
        this.serverPools = new ClientPools(connector, scheduler);
    }

    void setConnectionListener(BiConsumer<Shard, Connection> listener) {
        connectionListener = listener;
    }

    private void notifyOpened(Shard shard, Connection connection) {
        connectionListener.accept(shard, connection);
    }

    static SQLException createClosedError() {
        return new SQLException("The ringshift client is closed.", "08003");
    }

    /** Returns a connection for each of {@code shards}, in their order; or throws, and holds none of them. */
    List<BorrowedConnection> borrow(ConnectionBudget.Borrower borrower, List<Shard> shards, Topology topology)
            throws SQLException {
        List<ShardConnectionPool> shardPools = new ArrayList<>(shards.size());
        List<DatabasePool> databasePools = new ArrayList<>(shards.size());
        for (Shard shard : shards) {
            ShardConnectionPool pool = getPool(shard);
            shardPools.add(pool);
            databasePools.add(pool.getDatabasePool());
        }
        serverPools.acquirePermits(borrower, databasePools);
        List<BorrowedConnection> borrowedConnections = new ArrayList<>(shards.size());
        try {
            for (ShardConnectionPool pool : shardPools) {
                borrowedConnections.add(new BorrowedConnection(pool.getDatabasePool(), pool.borrow(topology)));
            }
            return borrowedConnections;
        } finally {
            if (borrowedConnections.size() < shards.size()) {
                borrowedConnections.forEach(borrowed -> borrowed.pool().release(borrowed.pooled()));
                databasePools.forEach(pool -> serverPools.releasePermit(borrower, pool));
            }
        }
    }

    /** Rolls back what is not committed, and returns the connection to its pool. */
    void release(ConnectionBudget.Borrower borrower, BorrowedConnection borrowed) {
        try {
            borrowed.pool().release(borrowed.pooled());
        } finally {
            serverPools.releasePermit(borrower, borrowed.pool());
        }
    }

    /** Stops counting a connection toward the limits, because a session has pinned it. */
    void detach(ConnectionBudget.Borrower borrower, BorrowedConnection borrowed) {
        borrowed.pool().getServerPool().remove();
        serverPools.releasePermit(borrower, borrowed.pool());
    }

    /** Stores {@code topology} on {@code shard} if {@link #borrow} would, before a pinned connection is used there. */
    void storeLayout(ConnectionBudget.Borrower borrower, Shard shard, Topology topology) throws SQLException {
        if (getPool(shard).mayLackLayout(topology)) {
            release(borrower, borrow(borrower, List.of(shard), topology).get(0));
        }
    }

    /** Returns the lock names of connections that this client has closed, and that may still be open on the servers. */
    List<String> listAbandonedLocks() {
        // In this order, a pool that is being closed is in at least one of the two collections.
        List<ShardConnectionPool> all = new ArrayList<>(pools.values());
        all.addAll(closedPools);
        return all.stream()
                .flatMap(pool -> pool.listAbandoned().stream())
                .map(RegisteredConnection::lock)
                .toList();
    }

    private ShardConnectionPool getPool(Shard shard) throws SQLException {
        PoolKey key = new PoolKey(shard.name(), shard.url());
        ShardConnectionPool pool = pools.get(key);
        if (pool == null) {
            pool = pools.computeIfAbsent(
                    key,
                    absent -> new ShardConnectionPool(shard, client, connector, gate, serverPools, this::notifyOpened));
        }
        // Checked after the insertion, so that either this thread or a concurrent close() sees the other.
        if (closed) {
            throw createClosedError();
        }
        return pool;
    }

    /**
     * Registers as many connections on {@code target} as {@code source} has, up to the target's share of its server's
     * limit, so that a cutover does not wait for new connections.
     */
    void warmUp(Shard source, Shard target, Topology topology) throws SQLException {
        DatabasePool pool = getPool(target).getDatabasePool();
        int sourceCount = getPool(source).getDatabasePool().getReadyCount();
        int targetCount = Math.max(1, Math.min(sourceCount, pool.getServerPool().getSharePerShard()));
        // A pool that the application saturates does not indicate an unusable account, so this borrower bypasses the
        // queue.
        ConnectionBudget.Borrower borrower = ConnectionBudget.Borrower.createUnlimited();
        List<BorrowedConnection> borrowedConnections = new ArrayList<>();
        try {
            while (pool.getReadyCount() < targetCount && borrowedConnections.size() < targetCount) {
                borrowedConnections.addAll(borrow(borrower, List.of(target), topology));
            }
        } finally {
            borrowedConnections.forEach(borrowed -> release(borrower, borrowed));
        }
    }

    /** Reads the stored epochs of the shards that own frozen slots. */
    void refreshShardEpochs(Topology frozen) {
        for (Shard shard : frozen.getShards()) {
            try {
                if (shard.slots().intersects(frozen.getFrozenSlots())) {
                    refreshShardEpoch(getPool(shard));
                }
            } catch (SQLException e) {
                LOG.debug("Cannot read the stored topology epoch of shard {} during a freeze", shard.name(), e);
            }
        }
    }

    private void refreshShardEpoch(ShardConnectionPool pool) throws SQLException {
        // Transactions that wait for the freeze to end can hold every permit.
        ConnectionBudget.Borrower borrower = ConnectionBudget.Borrower.createUnlimited();
        serverPools.acquirePermits(borrower, List.of(pool.getDatabasePool()));
        try {
            pool.refreshShardEpoch();
        } finally {
            serverPools.releasePermit(borrower, pool.getDatabasePool());
        }
    }

    /** Closes the pools of shards that are gone or have a new URL. */
    void closeObsoletePools(Topology topology) {
        pools.forEach((poolKey, pool) -> {
            if (topology.findShard(poolKey.shard())
                    .filter(shard -> shard.url().equals(poolKey.url()))
                    .isEmpty()) {
                closedPools.add(pool);
                pools.remove(poolKey);
                pool.close();
            }
        });
    }

    @Override
    public void close() {
        closed = true;
        pools.values().forEach(ShardConnectionPool::close);
        serverPools.close();
    }
}
