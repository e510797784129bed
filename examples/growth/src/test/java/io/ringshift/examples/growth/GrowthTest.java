package io.ringshift.examples.growth;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.Progress;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Takes each example from one plain server to three shards. Any error or wrong answer on the way fails it. */
@Tag("long")
class GrowthTest {
    private static final String ROWS = """
            SELECT CONCAT_WS('|', id, 'customers', name, spent) FROM customers
            UNION ALL SELECT CONCAT_WS('|', customer_id, 'customer_tags', tag) FROM customer_tags
            UNION ALL SELECT CONCAT_WS('|', customer_id, 'orders', id, status, version) FROM orders
            UNION ALL SELECT CONCAT_WS('|', customer_id, 'order_lines', order_id, sku, quantity) FROM order_lines""";
    private static final String SHARDED = "--spring.profiles.active=sharded";

    private final String name = SharedServers.uniqueName("shop");
    private final String password = UUID.randomUUID().toString();
    private final List<ShopClient> shoppers = List.of(new ShopClient("de"), new ShopClient("jp"));
    private final CredentialsProvider passwords = new CredentialsProvider(
            Map.of(CredentialsProvider.DEFAULT_VARIABLE, getServer(0).password()));
    private final RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), name);
    private final AdminConnectionPool fleet = new AdminConnectionPool(passwords);
    private final ExecutorService executor = Executors.newCachedThreadPool();

    @AfterEach
    void close() {
        executor.shutdownNow();
        fleet.close();
        store.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"hibernate", "mybatis"})
    void servesRequestsDuringScaleOut(String example) throws Exception {
        Map<String, String> environment = prepareServers();
        try (ExampleAppProcess shop = new ExampleAppProcess(example, "plain", environment)) {
            serveDuring(shop, () -> {});
        }

        registerTables();
        try (ExampleAppProcess shop = new ExampleAppProcess(example, "moving", environment, SHARDED)) {
            serveDuring(shop, () -> {});
            assertThat(new ClientRegistry(store).readAll())
                    .singleElement()
                    .satisfies(client -> assertThat(client.reports()).isEmpty());

            ShardAdmin shards = new ShardAdmin(store, fleet);
            List.of(1, 2)
                    .forEach(shard ->
                            shards.add(Shard.of("s" + shard, getServer(shard).url(name), 1)));
            Rebalancer rebalancer = new Rebalancer(store, passwords, new NoOpJobListener());
            Duration freezeTimeout = Duration.ofSeconds(2);
            serveDuring(
                    shop,
                    () -> rebalancer.apply(
                            rebalancer.createPlan(), false, new CutoverOptions(50, freezeTimeout, false)));
            serveDuring(shop, () -> rebalancer.switchSlots(new CutoverOptions(100, freezeTimeout, false)));
            serveDuring(shop, () -> rebalancer.cleanup(false));
        }

        String migrations = "--spring.flyway.locations=classpath:db/migration,filesystem:src/test/resources/next";
        try (ExampleAppProcess shop = new ExampleAppProcess(example, "split", environment, SHARDED, migrations)) {
            serveDuring(shop, () -> {});
        }
        checkShards();
    }

    /** The application's account has rights on its own database alone. */
    private Map<String, String> prepareServers() {
        getServer(0).execute("", "CREATE DATABASE " + name);
        for (int shard = 0; shard < 3; shard++) {
            getServer(shard)
                    .execute(
                            "",
                            "CREATE USER " + name + " IDENTIFIED BY '" + password + "'",
                            "GRANT ALL ON " + name + ".* TO " + name);
        }
        return Map.of(
                "SHOP_DATABASE", getServer(0).host() + ":" + getServer(0).port() + "/" + name,
                "RINGSHIFT_ZK", store.address(),
                "RINGSHIFT_CLUSTER", name,
                "SPRING_DATASOURCE_USERNAME", name,
                "SPRING_DATASOURCE_PASSWORD", password);
    }

    private void registerTables() {
        store.init();
        new ShardAdmin(store, fleet).add(Shard.of("s0", getServer(0).url(name), 1));
        TableAdmin tables = new TableAdmin(store, fleet);
        tables.addBroadcast("products");
        tables.add("customers", "id", false, List.of());
        List.of("customer_tags", "orders", "order_lines")
                .forEach(table -> tables.add(table, "customer_id", false, List.of()));
    }

    /** Runs the clients from before {@code step} until a few rounds after it. */
    private void serveDuring(ExampleAppProcess shop, Runnable step) throws Exception {
        AtomicBoolean done = new AtomicBoolean();
        List<Future<Object>> running = shoppers.stream()
                .map(shopper -> executor.<Object>submit(() -> {
                    for (int roundsAfterStep = 0; roundsAfterStep < 4; roundsAfterStep += done.get() ? 1 : 0) {
                        shopper.runRound(shop);
                    }
                    return shopper;
                }))
                .toList();
        try {
            step.run();
        } finally {
            done.set(true);
        }
        for (Future<Object> task : running) {
            task.get();
        }
    }

    private void checkShards() throws SQLException {
        List<String> actualRows = new ArrayList<>();
        Topology topology = store.read();
        for (int shard = 0; shard < 3; shard++) {
            Shard owner = topology.getShard("s" + shard);
            List<String> rows = query(shard, ROWS);
            assertThat(rows)
                    .isNotEmpty()
                    .allMatch(row ->
                            owner.slots().contains(KeyType.slotOf(Long.parseLong(row.substring(0, row.indexOf('|'))))));
            assertThat(query(shard, "SELECT DISTINCT channel FROM orders FORCE INDEX (by_channel)"))
                    .containsExactly("web");
            actualRows.addAll(rows);
        }
        assertThat(actualRows)
                .containsExactlyInAnyOrderElementsOf(shoppers.stream()
                        .flatMap(shopper -> shopper.getExpectedRows().stream())
                        .toList());
        assertThat(query(0, "SELECT version FROM flyway_schema_history WHERE success"))
                .containsExactlyInAnyOrder("1", "2");
    }

    private List<String> query(int shard, String sql) throws SQLException {
        try (Connection connection = getServer(shard).connect(name)) {
            return AdminConnection.wrap("s" + shard, connection).queryList(sql, row -> row.getString(1));
        }
    }

    private static MysqlServer getServer(int shard) {
        return SharedServers.mysql(shard);
    }

    private static final class NoOpJobListener implements JobListener {
        @Override
        public void onProgress(Progress progress) {}

        @Override
        public void onNotice(String message) {}
    }
}
