package io.ringshift.migrator.simulation;

import io.ringshift.cluster.BarrierCommands;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.cluster.TransactionCommands;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** A shard's MySQL. It has at most one row for each slot in use, whose value counts the writes to it. */
final class SimulatedMysqlServer {
    final String name;
    final Map<Integer, Integer> rows = new TreeMap<>();
    /** The connections that hold their lock. */
    final Map<RegisteredConnection, SimulatedConnection> live = new LinkedHashMap<>();

    /** All of the applications' connections, by ID. */
    final Map<Long, SimulatedConnection> connections = new TreeMap<>();

    final SimulatedTransactionManager transactions;

    private final SimulatedCluster cluster;
    /** The state that each replaced primary has kept, by generation. */
    private final List<SimulatedTransactionManager> replacedPrimaries = new ArrayList<>();
    /** The generation that each URL leads to, if the shard has another URL since. */
    private final Map<String, Integer> replacedUrls = new HashMap<>();

    Topology storedTopology;
    long fencingToken;
    long nextId = 1;
    /** Models {@code server_uuid}. */
    int generation;

    long connectionCount;

    SimulatedMysqlServer(SimulatedCluster cluster, String name, Topology storedTopology) {
        this.cluster = cluster;
        this.transactions = new SimulatedTransactionManager(cluster, this);
        this.name = name;
        this.storedTopology = storedTopology;
    }

    boolean storeTopology(Topology published) {
        storedTopology = published.getEpoch() > storedTopology.getEpoch() ? published : storedTopology;
        return true;
    }

    /**
     * A replica takes over. It has the application's commits and prepared branches, and may lack the last changes to
     * {@code isLagging}.
     */
    void failOver(Predicate<Integer> isLagging) {
        replacedPrimaries.add(transactions.copyDurableState());
        generation++;
        List.copyOf(connections.values()).forEach(SimulatedConnection::releaseLock);
        rows.replaceAll((slot, value) -> isLagging.test(slot) ? value - 1 : value);
    }

    /** Leaves {@code url} to the primary that the last failover has replaced. */
    void replaceUrl(String url) {
        replacedUrls.put(url, generation - 1);
    }

    boolean isPrimary(String url) {
        return !replacedUrls.containsKey(url);
    }

    /** Returns the server that a new connection to {@code url} reaches. */
    int getGeneration(String url) {
        return replacedUrls.getOrDefault(url, generation);
    }

    SimulatedTransactionManager getTransactions(int serverGeneration) {
        return serverGeneration == generation ? transactions : replacedPrimaries.get(serverGeneration);
    }

    /** A replaced primary that has kept its URL has restarted, and lost its {@code read_only} setting. */
    boolean isReadOnly(int serverGeneration) {
        return serverGeneration != generation && !replacedUrls.containsValue(serverGeneration);
    }

    /** The barrier's statements, sent through {@code channel}. */
    BarrierCommands createBarrierCommands(Channel channel) {
        return new BarrierCommands() {
            @Override
            public TransactionCommands getTransactionCommands() {
                return new SimulatedTransactionCommands(cluster, SimulatedMysqlServer.this, generation, channel);
            }

            @Override
            public RegisteredConnection register(String client) {
                return channel.call(() -> {
                    SimulatedConnection connection = (SimulatedConnection) channel;
                    RegisteredConnection registration =
                            new RegisteredConnection(name + connection.id, client, connection.id);
                    live.put(registration, connection);
                    return registration;
                });
            }

            @Override
            public List<RegisteredConnection> listLive() {
                return channel.call(() -> List.copyOf(live.keySet()));
            }

            @Override
            public boolean isLive(RegisteredConnection connection) {
                return channel.call(() -> live.containsKey(connection));
            }

            @Override
            public void kill(RegisteredConnection connection) {
                channel.call(() -> {
                    if (!transactions.prepared.isEmpty()) {
                        cluster.incrementCounter(SimulationCounter.EVICTIONS_WITH_A_PREPARED_BRANCH);
                    }
                    return live.containsKey(connection) && live.get(connection).kill();
                });
            }

            @Override
            public List<String> listReleasedLocks() {
                return List.of();
            }

            @Override
            public void deleteRegistrations(List<String> locks) {}

            @Override
            public long readEpoch(Topology known) {
                return channel.call(() -> storedTopology.getEpoch());
            }

            @Override
            public Topology readTopology() {
                return channel.call(() -> storedTopology);
            }

            @Override
            public void storeTopology(Topology published) {
                channel.call(() -> SimulatedMysqlServer.this.storeTopology(published));
            }
        };
    }

    /** Carries a statement to the server and its result back. */
    interface Channel {
        <T> T call(Supplier<T> statement);
    }
}
