package io.ringshift.cluster;

import static org.awaitility.Awaitility.await;

import io.ringshift.mysql.Credentials;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Consumer;

/** A split cluster of two shards, each with one counter row, in which slot {@link #MOVING_SLOT} can go from a to b. */
final class TwoShardFixture implements AutoCloseable {
    static final int MOVING_SLOT = 1;
    static final int SLOT_ON_A = 2;
    static final int SLOT_ON_B = 3;
    static final SlotMove MOVE = new SlotMove("a", "b", SlotSet.of(MOVING_SLOT));
    static final List<String> BOTH_SHARDS = List.of("a", "b");
    static final Duration LONG_TIMEOUT = Duration.ofSeconds(30);

    final MysqlServer server = SharedServers.mysql(0);
    final String name = SharedServers.uniqueName("pair");
    final AdminConnectionPool fleet = new AdminConnectionPool(
            new CredentialsProvider(Map.of(CredentialsProvider.DEFAULT_VARIABLE, server.password())));
    final List<String> notices = new CopyOnWriteArrayList<>();
    final RingStore store;
    private final EmbeddedZooKeeper zooKeeper;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Deque<Runnable> closers = new ArrayDeque<>();

    TwoShardFixture(EmbeddedZooKeeper zooKeeper) {
        this.zooKeeper = zooKeeper;
        store = connect();
        store.init();
        Topology topology = publish(draft -> draft.put(Shard.of("a", server.url(name + "a"), 1))
                .put(Shard.of("b", server.url(name + "b"), 1))
                .apply(new SlotMove("a", "b", SlotSet.of(SLOT_ON_B))));
        for (Shard shard : topology.getShards()) {
            server.execute("", "CREATE DATABASE " + name + shard.name());
            server.execute(name + shard.name(), "CREATE TABLE t (id INT PRIMARY KEY, n INT) SELECT 1 id, 0 n");
            fleet.run(shard, session -> ShardTopologyTable.install(session, shard.name(), topology));
        }
    }

    /** Opens a separate ZooKeeper session. Closing it disconnects its clients from ZooKeeper. */
    RingStore connect() {
        RingStore own = RingStore.connect(zooKeeper.connectString(), name);
        closers.push(own::close);
        return own;
    }

    ClientSettings createSettings(int poolSize, Duration bufferTimeout, Map<String, String> options) {
        return new ClientSettings(
                shard -> new Credentials(server.user(), server.password()),
                poolSize,
                LONG_TIMEOUT,
                bufferTimeout,
                options);
    }

    ClusterClient openClient(RingStore clientStore) {
        return openClient(clientStore, createSettings(4, LONG_TIMEOUT, Map.of()));
    }

    ClusterClient openClient(RingStore clientStore, ClientSettings settings) {
        ClusterClient client = ClusterClient.open(clientStore, settings);
        closers.push(client::close);
        return client;
    }

    EpochBarrier createBarrier(Duration evictionTimeout) {
        return new EpochBarrier(store, fleet, evictionTimeout, notices::add);
    }

    Topology publish(Consumer<TopologyBuilder> change) {
        return store.update(current -> current.next(change));
    }

    Topology publishJob(RebalanceJob.Stage stage) {
        return publish(
                draft -> draft.job(new RebalanceJob("job", stage, List.of(MOVE), List.of(), "runner", draft.epoch())));
    }

    FreezeAttempt freeze(Duration freezeTimeout) {
        return FreezeAttempt.open(store, store.read(), MOVE.slots(), freezeTimeout)
                .orElseThrow();
    }

    void awaitCurrentEpoch(ClusterClient client) {
        long epoch = store.read().getEpoch();
        await().atMost(LONG_TIMEOUT).until(() -> client.getTopology().getEpoch() >= epoch);
    }

    List<ClientStatus> readStatuses() {
        return new ClientRegistry(store).readAll();
    }

    long queryLong(String shard, String query) {
        return fleet.call(Shard.of(shard, server.url(name + shard), 1), session -> session.queryLong(query));
    }

    long readCounter(String shard) {
        return queryLong(shard, "SELECT n FROM t");
    }

    <T> Future<T> runAsync(Callable<T> work) {
        return threads.submit(work);
    }

    /** Adds one to the counter on a slot's owner, and returns the owner's name. */
    static String write(ClusterClient client, int slot) throws SQLException {
        try (FencedTransaction work = client.begin()) {
            ShardConnections.ShardConnection shardConnection = getShardConnection(work, slot);
            run(shardConnection.connection(), "UPDATE t SET n = n + 1");
            return shardConnection.shard().name();
        }
    }

    /** Increments the counter on the owner of {@code slot} in a transaction that stays open. */
    static Connection beginWrite(FencedTransaction work, int slot) throws SQLException {
        Connection connection = getShardConnection(work, slot).connection();
        connection.setAutoCommit(false);
        run(connection, "UPDATE t SET n = n + 1");
        return connection;
    }

    static ShardConnections.ShardConnection getShardConnection(FencedTransaction work, int slot) throws SQLException {
        return work.routeStatement(topology -> RoutingScope.of(slot))
                .connections()
                .get(0);
    }

    /** Returns the first value of the result, or 0 if there is none. */
    static long run(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            if (!statement.execute(sql)) {
                return 0;
            }
            try (ResultSet rows = statement.getResultSet()) {
                return rows.next() ? rows.getLong(1) : 0;
            }
        }
    }

    @Override
    public void close() {
        threads.shutdownNow();
        closers.forEach(Runnable::run);
        fleet.close();
    }
}
