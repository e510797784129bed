package io.ringshift.cluster;

import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;

/** A client's connection pool for one shard. Each connection is registered on that shard before its first use there. */
final class ShardConnectionPool implements AutoCloseable {
    private static final int CONNECTIONS_PER_CLEANUP = 100;

    private final Shard shard;
    private final String client;
    private final ShardConnector connector;
    private final QueryGate gate;
    private final AtomicLong maxShardEpoch = new AtomicLong();
    private final AtomicLong openedCount = new AtomicLong();
    /** The connections that the server may still have. */
    private final Map<RegisteredConnection, PooledConnection> registered = new ConcurrentHashMap<>();

    private final DatabasePool pool;

    ShardConnectionPool(
            Shard shard,
            String client,
            ShardConnector connector,
            QueryGate gate,
            ClientPools pools,
            BiConsumer<Shard, Connection> onOpened) {
        this.shard = shard;
        this.client = client;
        this.connector = connector;
        this.gate = gate;
        this.pool = pools.createDatabasePool(shard, pooled -> {
            registered.put(registerConnection(createBarrierCommands(pooled)), pooled);
            onOpened.accept(shard, pooled.getConnection());
        });
    }

    DatabasePool getDatabasePool() {
        return pool;
    }

    private BarrierCommands createBarrierCommands(PooledConnection pooled) {
        return connector.createBarrierCommands(shard, pooled.getConnection());
    }

    private RegisteredConnection registerConnection(BarrierCommands commands) {
        List<String> releasedLocks =
                openedCount.getAndIncrement() % CONNECTIONS_PER_CLEANUP == 0 ? commands.listReleasedLocks() : List.of();
        // In this order, either a barrier lists this connection or this connection reads the barrier's epoch.
        RegisteredConnection registration = commands.register(client);
        recordShardEpoch(refreshShardEpoch(commands));
        // A job also needs the registrations of ended connections, to distinguish their writes from an external
        // writer's.
        if (gate.getTopology().getJob() == null) {
            commands.deleteRegistrations(releasedLocks);
        }
        registered.values().removeIf(PooledConnection::isClosedWhileIdle);
        listAbandoned().stream().filter(old -> !commands.isLive(old)).forEach(registered::remove);
        return registration;
    }

    /** Records the shard {@code epoch} that a connection has read, before any transaction can use that connection. */
    private void recordShardEpoch(long epoch) {
        gate.recordShardEpoch(epoch);
        maxShardEpoch.accumulateAndGet(epoch, Math::max);
    }

    private long refreshShardEpoch(BarrierCommands commands) {
        long epoch = commands.readEpoch(gate.getTopology());
        if (epoch > gate.getTopology().getEpoch()) {
            gate.applyTopology(commands.readTopology());
        }
        return epoch;
    }

    /** Applies the shard's stored topology to the gate, if it is newer. The caller holds a permit. */
    void refreshShardEpoch() throws SQLException {
        PooledConnection pooled = borrow(gate.getTopology());
        pool.runOrDiscard(pooled, () -> refreshShardEpoch(createBarrierCommands(pooled)));
        pool.release(pooled);
    }

    /** The connections that are closed on this side, and on which the server may still be running a statement. */
    List<RegisteredConnection> listAbandoned() {
        return registered.entrySet().stream()
                .filter(entry ->
                        entry.getValue().isClosed() && !entry.getValue().isClosedWhileIdle())
                .map(Map.Entry::getKey)
                .toList();
    }

    /** Whether the topology that the shard stores may be older than the last cutover in {@code topology}. */
    boolean mayLackLayout(Topology topology) {
        return maxShardEpoch.get() < topology.getLayoutEpoch();
    }

    /** Returns a registered connection. The caller holds a permit for it. */
    PooledConnection borrow(Topology topology) throws SQLException {
        PooledConnection pooled = pool.take();
        if (mayLackLayout(topology)) {
            // If ZooKeeper is lost, the shards' copies must show who owns a slot that has taken writes.
            pool.runOrDiscard(pooled, () -> {
                BarrierCommands commands = createBarrierCommands(pooled);
                commands.storeTopology(topology);
                // An earlier recovery has stored its topology on the shard, and may have reverted a cutover that no
                // shard had recorded.
                recordShardEpoch(refreshShardEpoch(commands));
            });
        }
        return pooled;
    }

    @Override
    public void close() {
        pool.close();
    }
}
