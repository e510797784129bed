package io.ringshift.migrator.simulation;

import io.ringshift.cluster.BarrierCommands;
import io.ringshift.cluster.ShardConnector;
import io.ringshift.ring.Shard;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Simulates Connector/J in one process. */
final class SimulatedConnector implements ShardConnector {
    private final SimulatedCluster cluster;
    private final DeterministicScheduler scheduler;
    private final SimulatedProcess node;
    private final List<SimulatedConnection> opened = new ArrayList<>();
    private final int poolSize;
    /** How often a connection is closed instead of kept. */
    private final double closeProbability;

    private record Handle(SimulatedConnection delegate) implements InvocationHandler {
        Connection connection() {
            return (Connection)
                    Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Connection.class}, this);
        }

        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) {
            return switch (method.getName()) {
                case "isClosed" -> delegate.isClosed();
                case "close", "abort" -> {
                    delegate.close();
                    yield null;
                }
                default -> throw new UnsupportedOperationException(method.getName());
            };
        }
    }

    SimulatedConnector(SimulatedCluster cluster, SimulatedProcess node) {
        this.cluster = cluster;
        this.scheduler = cluster.scheduler;
        this.node = node;
        this.poolSize = 1 + scheduler.nextInt(3);
        this.closeProbability = scheduler.pickRandom(List.of(0.0, 0.1, 1.0, 1.0));
    }

    static SimulatedConnection unwrapConnection(Connection connection) {
        return ((Handle) Proxy.getInvocationHandler(connection)).delegate();
    }

    void dropAllConnections() {
        opened.forEach(SimulatedConnection::drop);
    }

    @Override
    public Connection open(Shard shard) throws SQLException {
        if (!cluster.getServer(shard.name()).isPrimary(shard.url())) {
            node.sleepSimulated(node.nextLatency());
            throw new SQLException("A connection cannot register on a replaced primary.", "08004");
        }
        SimulatedConnection simulated = new SimulatedConnection(cluster, node, shard);
        opened.removeIf(SimulatedConnection::isDropped);
        opened.add(simulated);
        return new Handle(simulated).connection();
    }

    @Override
    public BarrierCommands createBarrierCommands(Shard shard, Connection connection) {
        return cluster.getServer(shard.name()).createBarrierCommands(unwrapConnection(connection));
    }

    @Override
    public int getPoolSize() {
        return poolSize;
    }

    @Override
    public Duration getPoolTimeout() {
        return Duration.ofSeconds(10);
    }

    @Override
    public void requireAvailable(Shard shard) {}

    /** A pool tests only some connections on checkout. */
    @Override
    public boolean validate(Connection connection, long idleNanos) {
        return !(unwrapConnection(connection).isDropped() && scheduler.nextBoolean(0.7));
    }

    @Override
    public void selectDatabase(Connection connection, String database) {
        throw new UnsupportedOperationException("Each simulated shard has its own server.");
    }

    @Override
    public boolean reset(Connection connection) {
        SimulatedConnection simulated = unwrapConnection(connection);
        simulated.reset();
        return !simulated.isClosed() && !scheduler.nextBoolean(closeProbability);
    }
}
