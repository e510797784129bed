package io.ringshift.migrator;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.migrator.plan.PlanFile;
import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.migrator.plan.RebalancePlanner;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.SharedServers;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests each shard layout by running real rebalances and querying the servers directly. */
class ShapesTest {
    private static final String SELECT_ROWS_PREFIX = "SELECT id, user_id, SHA2(note, 224) FROM ";

    private final TestCluster cluster = new TestCluster(
            "CREATE TABLE countries (code CHAR(2) PRIMARY KEY)",
            "INSERT INTO countries VALUES ('fr'), ('jp')",
            "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL, note TEXT, KEY (user_id))",
            TestCluster.buildFillSql("orders", 2000, "n, n % 500, CONCAT('note ', n)"));

    @BeforeEach
    void registerTables() {
        cluster.shardBy("user_id", "orders").getTableAdmin().addBroadcast("countries");
    }

    @AfterEach
    void tearDown() {
        cluster.close();
    }

    private void addShard(String name, int server, String database, String suffix, int weight) {
        String url = cluster.getServer(server).url(cluster.database + database);
        cluster.getShardAdmin().add(new Shard(name, url, weight, suffix, null, null, SlotSet.NONE));
    }

    /** {@code select} ends where the table's name goes. */
    private List<String> queryShard(Shard shard, String select, String table) {
        MysqlUrl shardUrl = MysqlUrl.parse(shard.url());
        int server = shardUrl.port() == SharedServers.mysql(0).port() ? 0 : 1;
        return cluster.query(server, select + shardUrl.database() + "." + table + shard.suffix());
    }

    private List<String> readAllOrders() {
        List<String> rows = new ArrayList<>();
        for (Shard shard : cluster.readTopology().getOwners()) {
            assertThat(queryShard(
                            shard, "SELECT (CRC32(user_id) * 2654435761 % 4294967296) DIV 262144 FROM ", "orders"))
                    .allMatch(slot -> shard.slots().contains(Integer.parseInt(slot)));
            assertThat(queryShard(shard, "SELECT code FROM ", "countries")).containsExactly("fr", "jp");
            rows.addAll(queryShard(shard, SELECT_ROWS_PREFIX, "orders"));
        }
        return rows.stream().sorted().toList();
    }

    /** Carries a plan out, with a write while it is held, and checks that no other row has changed. */
    private void applyPlan(RebalancePlan plan, Integer... slots) {
        List<String> before = readAllOrders();
        cluster.createRebalancer().apply(plan, true, TestCluster.LONG_FREEZE_TIMEOUT);
        cluster.executeThroughDriver("INSERT INTO orders (user_id, note) VALUES (42, 'meanwhile')");
        cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT);
        cluster.createRebalancer().cleanup(false);

        List<String> after = readAllOrders();
        assertThat(after).hasSize(before.size() + 1).containsAll(before);
        assertThat(after).map(row -> row.split("\\|", -1)[0]).doesNotHaveDuplicates();
        if (slots.length > 0) {
            assertThat(cluster.readTopology().getShards())
                    .map(shard -> shard.slots().size())
                    .containsExactly(slots);
        }
    }

    private void rebalance(Integer... slots) {
        applyPlan(cluster.createRebalancer().createPlan(), slots);
    }

    @Test
    void rebalancesShardsSharingServersAndDatabases() {
        addShard("a", 0, "_a", "", 1);
        addShard("b", 0, "", "_1", 1);
        addShard("c", 1, "", "_1", 2);
        addShard("d", 1, "", "_2", 3);
        rebalance(2048, 2048, 2048, 4096, 6144);

        cluster.getShardAdmin().setWeight("s0", 3);
        cluster.getShardAdmin().setWeight("b", 0);
        cluster.getShardAdmin().setWeight("c", 3);
        cluster.getShardAdmin().setWeight("d", 1);
        rebalance(6144, 2048, 0, 6144, 2048);

        assertThat(cluster.getShardAdmin().remove("b").existed()).isTrue();
        assertThat(cluster.query(0, "SHOW TABLES LIKE '%\\_1'")).isEmpty();
        assertThat(cluster.createRebalancer().verify(null, false).differences()).isEmpty();
    }

    @Test
    void readsAllSourcesOfTargetConcurrently() throws SQLException {
        addShard("a", 0, "", "_1", 1);
        addShard("b", 0, "", "_2", 1);
        rebalance();
        addShard("c", 1, "", "", 1);
        List<String> before = readAllOrders();

        BackgroundCommand<RebalanceStatus> move;
        try (Connection locker = cluster.getServer(0).connect(cluster.database);
                Statement statement = locker.createStatement()) {
            Rebalancer rebalancer = cluster.createRebalancer(progress -> {}, event -> {
                if (event == WorkflowEvent.START_MARKED) {
                    assertThatCode(() -> statement.execute("LOCK TABLES orders WRITE, orders_1 WRITE, orders_2 WRITE"))
                            .doesNotThrowAnyException();
                }
            });
            move = BackgroundCommand.run(
                    () -> rebalancer.apply(rebalancer.createPlan(), false, TestCluster.LONG_FREEZE_TIMEOUT));
            String blockedTableCountSql =
                    "SELECT COUNT(DISTINCT REGEXP_SUBSTR(info, 'orders(_[12])?')) FROM information_schema.processlist"
                            + " WHERE state LIKE '%metadata lock' AND db = '" + cluster.database + "'";
            await().atMost(FaultInjectionFixture.TIMEOUT)
                    .until(() -> cluster.queryValue(0, blockedTableCountSql).equals("3"));
        }
        move.awaitResult();
        cluster.createRebalancer().cleanup(false);

        assertThat(readAllOrders()).isEqualTo(before);
    }

    @Test
    void completesTablesWithForeignKeysConcurrently() {
        List<String> tables = IntStream.range(0, 8).mapToObj(i -> "t" + i).toList();
        for (String table : tables) {
            cluster.execute(
                    0,
                    "CREATE TABLE " + table + " (user_id INT PRIMARY KEY"
                            + tables.subList(0, tables.indexOf(table)).stream()
                                    .map(parent -> ", FOREIGN KEY (user_id) REFERENCES " + parent + " (user_id)")
                                    .collect(joining())
                            + ")");
        }
        tables.forEach(table -> cluster.shardBy("user_id", table));
        addShard("a", 1, "", "", 1);
        rebalance();

        assertThat(
                        cluster.queryValue(
                                1,
                                "SELECT COUNT(*) FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE()"))
                .isEqualTo("28");
    }

    @Test
    void clusterExpandsAfterHomeShardIsReplacedAndRemoved() {
        addShard("a", 1, "", "", 1);
        cluster.getShardAdmin().setWeight("s0", 0);
        rebalance(0, 16_384);
        assertThatThrownBy(() -> cluster.getShardAdmin().remove("s0")).hasMessageContaining("set-home");

        cluster.setHome("a");
        assertThat(cluster.getShardAdmin().remove("s0").existed()).isTrue();
        cluster.execute(0, "DROP DATABASE " + cluster.database);

        addShard("s0", 0, "", "_0", 1);
        rebalance(8192, 8192);
    }

    @Test
    void balancesSkewedRowsByByteSize(@TempDir Path directory) {
        cluster.execute(0, "UPDATE orders SET note = REPEAT('x', 60000 DIV (user_id + 1))");
        addShard("a", 1, "", "", 1);
        addShard("b", 1, "_b", "", 2);
        RebalancePlanner planner = new RebalancePlanner(cluster.store, cluster.adminPool);
        Path file = directory.resolve("plan.json");
        PlanFile.write(file, planner.createSizeBalancedPlan(Map.of(), List.of()));
        RebalancePlan plan = PlanFile.read(file);

        applyPlan(plan);

        String size = "SELECT SUM(LENGTH(id) + LENGTH(user_id) + LENGTH(note)) FROM ";
        double total = plan.getBytesBefore("s0");
        for (Shard shard : cluster.readTopology().getShards()) {
            long bytes = Long.parseLong(queryShard(shard, size, "orders").get(0));
            assertThat(bytes / total).isBetween(shard.weight() * 0.245, shard.weight() * 0.255);
            assertThat(bytes - plan.getBytesAfter(shard.name()))
                    .as("beside the one new row")
                    .isBetween(0L, 20L);
        }
        assertThat(planner.createSizeBalancedPlan(Map.of(), List.of()).steps()).isEmpty();
    }
}
