package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.connectors.mysql.throttle.ThrottleConfig;
import io.ringshift.connectors.mysql.throttle.ThrottleConfigStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Many shards on servers with MySQL's default {@code max_connections}. */
@Timeout(600)
class ConnectionLimitTest {
    private static final int THREAD_COUNT = 10;
    private static final int ROW_COUNT = 1000;
    private static final CutoverOptions LONG_FREEZE = new CutoverOptions(100, Duration.ofSeconds(10), false);

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final AtomicIntegerArray commitCounts = new AtomicIntegerArray(THREAD_COUNT);
    private List<MysqlServer> servers = List.of();
    private volatile boolean finished;

    enum ShardLayout {
        DATABASES,
        SUFFIXES
    }

    @AfterEach
    void closeResources() {
        finished = true;
        threads.shutdownNow();
        servers.forEach(MysqlServer::close);
    }

    @Test
    void shardsOnOneServerRebalanceUnderScatterReads() throws Exception {
        rebalanceUnderLoad(1, 18, ShardLayout.DATABASES);
    }

    @Tag("long")
    @ParameterizedTest
    @EnumSource
    void sixtyFourShardsOnThreeServersRebalanceUnderScatterReads(ShardLayout layout) throws Exception {
        rebalanceUnderLoad(3, 64, layout);
    }

    private void rebalanceUnderLoad(int serverCount, int shardCount, ShardLayout layout) throws Exception {
        servers = MysqlServer.start(
                serverCount, "--max-connections=151", "--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0");
        // The direct reads connect to this database, whichever ones hold the shards.
        servers.forEach(server -> server.execute("", "CREATE DATABASE shop"));
        try (TestCluster cluster = new TestCluster(
                servers::get,
                SharedServers.zooKeeper().connectString(),
                "shop",
                "CREATE TABLE accounts (id BIGINT PRIMARY KEY, balance INT NOT NULL)",
                TestCluster.buildFillSql("accounts", ROW_COUNT, "n, 0"))) {
            cluster.shardBy("id", "accounts");
            // The application saturates a small machine, and the default throttle would pause the job for minutes.
            new ThrottleConfigStore(cluster.store)
                    .update(
                            cluster.adminPool,
                            limits -> new ThrottleConfig(
                                    ThrottleConfig.OFF,
                                    ThrottleConfig.OFF,
                                    ThrottleConfig.OFF,
                                    ThrottleConfig.OFF,
                                    ThrottleConfig.OFF,
                                    List.of()));
            // One source feeds many targets, and then many sources feed one target.
            IntStream.range(1, shardCount - 1).forEach(index -> addShard(cluster, index, layout));
            rebalance(cluster);
            List<Future<Void>> clients = IntStream.range(0, THREAD_COUNT)
                    .mapToObj(index -> threads.<Void>submit(() -> runClient(cluster, index)))
                    .toList();
            await().atMost(Duration.ofMinutes(2))
                    .until(() -> clients.stream().anyMatch(Future::isDone)
                            || IntStream.range(0, THREAD_COUNT).allMatch(index -> commitCounts.get(index) > 0));
            addShard(cluster, shardCount - 1, layout);
            rebalance(cluster);
            finished = true;
            for (Future<Void> client : clients) {
                client.get();
            }

            assertThat(cluster.readTopology().getOwners()).hasSize(shardCount);
            assertThat(readAccounts(cluster, layout))
                    .containsExactlyInAnyOrderElementsOf(IntStream.rangeClosed(1, ROW_COUNT)
                            .mapToObj(id -> id + "|" + (id <= THREAD_COUNT ? commitCounts.get(id - 1) : 0))
                            .toList());
            for (int server = 0; server < serverCount; server++) {
                System.out.println(layout + ", server " + server + ": "
                        + cluster.queryValue(server, "SHOW GLOBAL STATUS LIKE 'Max_used_connections'"));
                assertThat(cluster.queryValue(server, "SHOW GLOBAL STATUS LIKE 'Connection_errors_max_connections'"))
                        .endsWith("|0");
            }
        }
    }

    private void addShard(TestCluster cluster, int index, ShardLayout layout) {
        MysqlServer server = servers.get(index % servers.size());
        cluster.getShardAdmin()
                .add(
                        layout == ShardLayout.DATABASES
                                ? Shard.of("s" + index, server.url("shop" + index), 1)
                                : new Shard("s" + index, server.url("shop"), 1, "_" + index, null, null, SlotSet.NONE));
    }

    private static void rebalance(TestCluster cluster) {
        cluster.createRebalancer().apply(cluster.createRebalancer().createPlan(), false, LONG_FREEZE);
        cluster.createRebalancer().cleanup(true);
    }

    /** Alternates a scatter read with a transaction that holds one connection before it needs one for every shard. */
    private Void runClient(TestCluster cluster, int index) throws SQLException, InterruptedException {
        try (Connection connection = cluster.openDriverConnection("?slowStatement=0s");
                Statement statement = connection.createStatement()) {
            while (!finished) {
                assertThat(TestCluster.readRows(statement.executeQuery("SELECT id FROM accounts")))
                        .hasSize(ROW_COUNT);
                connection.setAutoCommit(false);
                statement.execute("UPDATE accounts SET balance = balance + 1 WHERE id = " + (index + 1));
                assertThat(TestCluster.readRows(statement.executeQuery("SELECT id FROM accounts")))
                        .hasSize(ROW_COUNT);
                connection.setAutoCommit(true);
                commitCounts.incrementAndGet(index);
                Thread.sleep(500);
            }
        }
        return null;
    }

    /** Reads every shard directly. */
    private List<String> readAccounts(TestCluster cluster, ShardLayout layout) {
        List<String> rows = new ArrayList<>();
        for (Shard shard : cluster.readTopology().getShards()) {
            int index = TestCluster.getShardIndex(shard);
            String table = layout == ShardLayout.DATABASES && index > 0
                    ? "shop" + index + ".accounts"
                    : shard.getPhysicalName("accounts");
            rows.addAll(cluster.query(index % servers.size(), "SELECT id, balance FROM " + table));
        }
        return rows;
    }
}
