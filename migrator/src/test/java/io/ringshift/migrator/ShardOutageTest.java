package io.ringshift.migrator;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.Topology;
import io.ringshift.router.jdbc.RoutedConnection;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** An application behind a default HikariCP, while one of three shards is down. */
@Timeout(180)
class ShardOutageTest {
    private static final int THREAD_COUNT = 20;
    private static final int REQUESTS_PER_SHARD_AND_THREAD = 20;
    /** Twice the product's bound, for a loaded machine. {@code bench outage} measures the time. */
    private static final int DETECTION_TIMEOUT_SECONDS = 30;

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final MysqlServer failingServer =
            MysqlServer.start("--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0");
    private final HikariDataSource pool = new HikariDataSource();
    private final Set<RoutedConnection> logicalConnections = ConcurrentHashMap.newKeySet();

    @AfterEach
    void closeResources() {
        failingServer.close();
        threads.shutdownNow();
        pool.close();
    }

    @Test
    void killedShardFailsFastAndLeavesHealthyShardsAvailable() throws Exception {
        runOutage(1, MysqlServer::kill, MysqlServer::restart);
    }

    @Test
    void suspendedHomeShardFailsFastAndLeavesHealthyShardsAvailable() throws Exception {
        runOutage(0, MysqlServer::suspendProcess, MysqlServer::resumeProcess);
    }

    @Test
    @Tag("long")
    void killedHomeShardFailsFastAndLeavesHealthyShardsAvailable() throws Exception {
        runOutage(0, MysqlServer::kill, MysqlServer::restart);
    }

    @Test
    @Tag("long")
    void suspendedShardFailsFastAndLeavesHealthyShardsAvailable() throws Exception {
        runOutage(1, MysqlServer::suspendProcess, MysqlServer::resumeProcess);
    }

    private void runOutage(int failingShard, Consumer<MysqlServer> injectFault, Consumer<MysqlServer> repair)
            throws Exception {
        try (TestCluster cluster = new TestCluster(
                shard -> shard == failingShard ? failingServer : SharedServers.mysql(shard == 2 ? 1 : 0),
                SharedServers.zooKeeper().connectString(),
                SharedServers.uniqueName("outage"),
                "CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, amount INT, KEY (user_id))",
                TestCluster.buildFillSql("orders", 30, "n, n, 0"))) {
            cluster.shardBy("user_id", "orders").addShard().addShard().apply();
            List<Long> keys = IntStream.range(0, 3)
                    .mapToObj(shard -> findKey(cluster.readTopology(), shard))
                    .toList();
            long failingKey = keys.get(failingShard);
            pool.setJdbcUrl(cluster.getDriverUrl());
            pool.setUsername(failingServer.user());
            pool.setPassword(failingServer.password());
            Future<SQLException> write =
                    startFailing("UPDATE orders SET amount = SLEEP(100) WHERE user_id = " + failingKey);
            Future<SQLException> read = startFailing("SELECT SLEEP(100) FROM orders WHERE user_id = " + failingKey);
            String countSleeping = "SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User sleep'";
            await().atMost(Duration.ofMinutes(1))
                    .until(() -> cluster.queryValue(failingShard, countSleeping).equals("2"));

            injectFault.accept(failingServer);

            assertThat(write.get(DETECTION_TIMEOUT_SECONDS, SECONDS).getSQLState())
                    .isEqualTo("08007");
            SQLException readError = read.get(DETECTION_TIMEOUT_SECONDS, SECONDS);
            sendMixedRequests(keys, failingShard);
            assertThat((Throwable) readError).hasMessageContaining("Shard s" + failingShard);
            // HikariCP has replaced none but the two connections whose statements were in flight.
            assertThat(logicalConnections).hasSizeLessThanOrEqualTo(pool.getMaximumPoolSize() + 2);
            // A new logical connection, and the first generated ID, whose ceiling the home shard normally stores.
            try (Connection connection = cluster.openDriverConnection();
                    Statement statement = connection.createStatement()) {
                assertThat(connection.isValid(1)).isTrue();
                statement.execute("INSERT INTO orders (user_id, amount) VALUES (" + keys.get(2) + ", 7)");
            }
            assertThat(cluster.queryValue(2, "SELECT COUNT(*) FROM orders WHERE amount = 7"))
                    .isEqualTo("1");

            repair.accept(failingServer);

            await().atMost(Duration.ofSeconds(DETECTION_TIMEOUT_SECONDS))
                    .untilAsserted(() -> assertThat(
                                    (Throwable) catchThrowableOfType(SQLException.class, () -> readOrders(failingKey)))
                            .isNull());
        }
    }

    /** If the failed shard's requests blocked for a connect timeout each, these would take minutes. */
    private void sendMixedRequests(List<Long> keys, int failingShard) throws Exception {
        Callable<Void> client = () -> {
            for (int i = 0; i < REQUESTS_PER_SHARD_AND_THREAD * keys.size(); i++) {
                int shard = i % keys.size();
                SQLException error = catchThrowableOfType(SQLException.class, () -> readOrders(keys.get(shard)));
                if (shard == failingShard) {
                    assertThat((Throwable) error).hasMessageContainingAll("Shard s" + shard, "unavailable");
                    assertThat(error.getSQLState()).isEqualTo("HYT01");
                } else {
                    assertThat((Throwable) error).isNull();
                }
            }
            return null;
        };
        for (Future<Void> result : threads.invokeAll(Collections.nCopies(THREAD_COUNT, client), 60, SECONDS)) {
            result.get();
        }
    }

    private static long findKey(Topology topology, int shard) {
        return LongStream.rangeClosed(1, 30)
                .filter(key -> TestCluster.getShardIndex(topology.getOwner(KeyType.slotOf(key))) == shard)
                .findFirst()
                .orElseThrow();
    }

    private Future<SQLException> startFailing(String sql) {
        return threads.submit(() -> catchThrowableOfType(SQLException.class, () -> executeSql(sql)));
    }

    private void readOrders(long key) throws SQLException {
        executeSql("SELECT amount FROM orders WHERE user_id = " + key);
    }

    private void executeSql(String sql) throws SQLException {
        try (Connection connection = pool.getConnection();
                Statement statement = connection.createStatement()) {
            logicalConnections.add(connection.unwrap(RoutedConnection.class));
            statement.execute(sql);
        }
    }
}
