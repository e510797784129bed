package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.admin.recovery.ClusterHealthCheck;
import io.ringshift.admin.recovery.ZooKeeperRecovery;
import io.ringshift.admin.table.PhysicalRename;
import io.ringshift.admin.table.TableSwapValidator;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.idgen.IdTags;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** At first, orders is laid out by user_id modulo s0 and s1, and orders_v2 is on the ring by shop_id. */
class NameSwapTest {
    private static final String OLD_COLUMNS =
            " (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL, shop_id INT NOT NULL, n INT)";
    private static final String NEW_COLUMNS =
            " (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL, shop_id INT NOT NULL, n INT, extra INT)";
    private static final String INSERT = "INSERT INTO orders (user_id, shop_id, n) VALUES (?, ?, ?)";

    private final TestCluster cluster =
            new TestCluster("CREATE TABLE orders" + OLD_COLUMNS, "CREATE TABLE orders_v2" + NEW_COLUMNS);

    NameSwapTest() {
        cluster.getServer(1).execute("", "CREATE DATABASE " + cluster.database);
        cluster.execute(1, "CREATE TABLE orders_1" + OLD_COLUMNS);
        cluster.getShardAdmin()
                .add(new Shard("s1", cluster.getServer(1).url(cluster.database), 1, "_1", null, null, SlotSet.NONE));
        cluster.getTableAdmin().addFixed("orders", "user_id", FixedShardingLayout.modulo("s0,s1"));
        cluster.shardBy("shop_id", "orders_v2");
    }

    @AfterEach
    void close() {
        cluster.close();
    }

    private void swapNames(String a, String b, Consumer<TopologyBuilder> extraChange) {
        Topology before = cluster.readTopology();
        TableSwapValidator.requireSwappable(cluster.adminPool, before, a, b);
        new QuiescedTopologyChange(cluster.store, cluster.adminPool)
                .publish(before, Duration.ofSeconds(5), "No swap", new QuiescedTopologyChange.Change() {
                    @Override
                    public boolean isAppliedIn(Topology topology) {
                        return topology.getStoredName(a).equals(before.getStoredName(b));
                    }

                    @Override
                    public void apply(TopologyBuilder draft) {
                        extraChange.accept(draft.swapNames(a, b));
                    }
                });
    }

    private void swapNames() {
        swapNames("orders", "orders_v2", draft -> {});
    }

    private void rebalance() {
        cluster.apply();
        cluster.createRebalancer().cleanup(false);
    }

    /** Returns {@code column} from the physical tables of {@code table} on both shards. */
    private List<String> queryPhysicalTables(String table, String column) {
        return Stream.concat(
                        cluster.query(0, "SELECT " + column + " FROM " + table).stream(),
                        cluster.query(1, "SELECT " + column + " FROM " + table + "_1").stream())
                .toList();
    }

    private static long insertOrder(PreparedStatement insert, int n) throws SQLException {
        insert.setInt(1, n);
        insert.setInt(2, n * 7);
        insert.setInt(3, n);
        insert.executeUpdate();
        return Long.parseLong(TestCluster.readRows(insert.getGeneratedKeys()).get(0));
    }

    private static List<String> queryRows(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return TestCluster.readRows(statement.executeQuery(sql));
        }
    }

    private static List<String> readColumn(ResultSet rows, String label) throws SQLException {
        List<String> values = new ArrayList<>();
        while (rows.next()) {
            values.add(rows.getString(label));
        }
        return values;
    }

    @Test
    void openConnectionsAndPreparedStatementsSeeSwapAndReverseSwap() throws SQLException {
        rebalance();
        try (Connection app = cluster.openDriverConnection();
                Statement plain = app.createStatement();
                PreparedStatement insert = app.prepareStatement(INSERT, Statement.RETURN_GENERATED_KEYS);
                PreparedStatement all = app.prepareStatement("SELECT orders.n FROM orders ORDER BY n")) {
            insertOrder(insert, 1);
            insertOrder(insert, 2);
            assertThat(TestCluster.readRows(all.executeQuery())).containsExactly("1", "2");

            swapNames();
            for (int n = 10; n < 16; n++) {
                insertOrder(insert, n);
            }
            plain.execute("UPDATE orders SET orders.extra = 5 WHERE shop_id = 70");
            plain.execute("DELETE FROM " + cluster.database + ".orders WHERE shop_id = 77");
            plain.execute("DELETE orders FROM orders WHERE orders.shop_id = 84");
            plain.execute("INSERT INTO orders_v2 (user_id, shop_id, n) VALUES (3, 3, 3)");
            ResultSet result = all.executeQuery();
            assertThat(result.getMetaData().getTableName(1)).isEqualTo("orders");
            assertThat(TestCluster.readRows(result)).containsExactly("10", "13", "14", "15");
            assertThat(
                            queryRows(
                                    app,
                                    "SELECT orders.n, orders_v2.n FROM orders JOIN orders_v2 ON orders.n = orders_v2.n + 12 ORDER BY 1"))
                    .containsExactly("13|1", "14|2", "15|3");
            assertThat(queryPhysicalTables("orders_v2", "n, extra"))
                    .containsExactlyInAnyOrder("10|5", "13|null", "14|null", "15|null");
            assertThat(cluster.query(
                            1,
                            "SELECT DISTINCT (CRC32(shop_id) * 2654435761 % 4294967296) DIV 262144 FROM orders_v2_1"))
                    .isNotEmpty()
                    .allMatch(slot ->
                            cluster.readTopology().getShard("s1").slots().contains(Integer.parseInt(slot)));

            DatabaseMetaData meta = app.getMetaData();
            assertThat(readColumn(meta.getTables(cluster.database, null, "orders", null), "TABLE_NAME"))
                    .containsExactly("orders");
            assertThat(readColumn(meta.getColumns(cluster.database, null, "orders", "%"), "COLUMN_NAME"))
                    .hasSize(5)
                    .contains("extra");
            assertThat(readColumn(meta.getColumns(cluster.database, null, "orders\\_v2", "%"), "COLUMN_NAME"))
                    .hasSize(4);
            assertThat(readColumn(meta.getPrimaryKeys(cluster.database, null, "orders"), "TABLE_NAME"))
                    .containsExactly("orders");
            for (String description : List.of(
                    "DESCRIBE orders",
                    "SHOW CREATE TABLE orders",
                    "SHOW FULL COLUMNS FROM " + cluster.database + ".orders",
                    "SHOW COLUMNS IN orders FROM " + cluster.database)) {
                assertThat(queryRows(app, description).toString())
                        .as(description)
                        .contains("bigint");
            }
            assertThat(queryRows(app, "EXPLAIN SELECT extra FROM orders")).isNotEmpty();

            swapNames();
            insertOrder(insert, 4);
            assertThat(TestCluster.readRows(all.executeQuery())).containsExactly("1", "2", "3", "4");
            assertThat(cluster.query(0, "SELECT n FROM orders")).containsExactlyInAnyOrder("2", "4");
            assertThat(cluster.query(1, "SELECT n FROM orders_1")).containsExactlyInAnyOrder("1", "3");
        }
    }

    @Test
    void swapLosesNoRowsAndSplitsNoTransaction() throws Exception {
        rebalance();
        AtomicBoolean stop = new AtomicBoolean();
        AtomicInteger written = new AtomicInteger();
        CompletableFuture<Void> writer = CompletableFuture.runAsync(() -> {
            try (Connection app = cluster.openDriverConnection();
                    PreparedStatement insert = app.prepareStatement(INSERT, Statement.RETURN_GENERATED_KEYS)) {
                app.setAutoCommit(false);
                while (!stop.get()) {
                    insertOrder(insert, written.get());
                    insertOrder(insert, written.get());
                    app.commit();
                    written.incrementAndGet();
                }
            } catch (SQLException e) {
                throw new AssertionError(e);
            }
        });
        try {
            for (int round = 0; round < 5; round++) {
                for (int targetCount = written.get() + 10; written.get() < targetCount && !writer.isDone(); ) {
                    Thread.sleep(5);
                }
                swapNames();
            }
        } finally {
            stop.set(true);
        }
        writer.get(30, TimeUnit.SECONDS);

        List<String> oldRows = queryPhysicalTables("orders", "n");
        List<String> newRows = queryPhysicalTables("orders_v2", "n");
        assertThat(oldRows).isNotEmpty().doesNotContainAnyElementsOf(newRows);
        assertThat(Stream.concat(oldRows.stream(), newRows.stream()))
                .containsExactlyInAnyOrderElementsOf(IntStream.range(0, 2 * written.get())
                        .mapToObj(i -> "" + i / 2)
                        .toList());
        assertThat(queryPhysicalTables("orders_v2", "id")).doesNotHaveDuplicates();
    }

    @Test
    void idSequenceFollowsPhysicalTableAndRaisedFloorInvalidatesSegment() throws SQLException {
        cluster.execute(0, "CREATE TABLE orders_v3" + NEW_COLUMNS);
        cluster.shardBy("shop_id", "orders_v3");
        rebalance();
        swapNames();
        try (Connection app = cluster.openDriverConnection();
                PreparedStatement insert = app.prepareStatement(INSERT, Statement.RETURN_GENERATED_KEYS)) {
            long first = insertOrder(insert, 1);
            cluster.executeThroughDriver("INSERT INTO orders_v3 (user_id, shop_id, n) VALUES (2, 2, 2)");

            // Both floors are inside the ID segments that the client is using.
            swapNames("orders", "orders_v3", draft -> draft.raiseFloor("orders", 50));
            assertThat(insertOrder(insert, 3)).isGreaterThanOrEqualTo(50);
            swapNames("orders", "orders_v3", draft -> {});
            assertThat(insertOrder(insert, 4)).isEqualTo(first + 1);
            swapNames("orders", "orders_v3", draft -> draft.raiseFloor("orders_v3", 70));
            swapNames("orders", "orders_v3", draft -> {});
            assertThat(insertOrder(insert, 5)).isGreaterThanOrEqualTo(70);
        }
        assertThat(queryPhysicalTables("orders_v2", "n")).containsExactlyInAnyOrder("1", "4", "5");
        assertThat(queryPhysicalTables("orders_v3", "n")).containsExactlyInAnyOrder("2", "3");
    }

    @Test
    void adminCommandsWorkAfterSwap() throws SQLException {
        cluster.executeThroughDriver("INSERT INTO orders (user_id, shop_id, n) VALUES (2, 2, -2)");
        swapNames();
        cluster.execute(0, TestCluster.buildFillSql("orders_v2", 200, "n + 100000, n, n, n, NULL"));
        rebalance();
        cluster.executeThroughDriver(
                "ALTER TABLE orders ADD COLUMN note INT DEFAULT 7",
                "ALTER TABLE orders_v2 ADD COLUMN gone INT DEFAULT 8");

        assertThat(queryPhysicalTables("orders_v2", "n, note"))
                .hasSize(200)
                .doesNotHaveDuplicates()
                .allMatch(row -> row.endsWith("|7"));
        assertThat(cluster.query(1, "SELECT n FROM orders_v2_1")).hasSizeBetween(70, 130);
        assertThat(queryPhysicalTables("orders", "n, gone")).containsExactly("-2|8");
        long epoch = cluster.readTopology().getEpoch();
        cluster.shardBy("shop_id", "orders")
                .getTableAdmin()
                .addFixed("orders_v2", "user_id", FixedShardingLayout.modulo("s0,s1"));
        assertThat(cluster.readTopology().getEpoch())
                .as("declaring them again changes nothing")
                .isEqualTo(epoch);
        assertThat(ClusterHealthCheck.checkShards(cluster.store, cluster.adminPool, cluster.readTopology()))
                .allMatch(report -> report.problem() == null);
        assertThat(cluster.createRebalancer().verify(null, false).isSuccessful())
                .isTrue();

        cluster.getTableAdmin().remove("orders_v2");
        assertThatThrownBy(() -> cluster.executeThroughDriver("DELETE FROM orders_v2"))
                .hasMessageContaining("Use the logical name orders.");
        assertThatThrownBy(() -> cluster.executeThroughDriver("DROP TABLE orders_v2"))
                .hasMessageContaining("registered table orders,");
        cluster.setHome("s1");
        assertThat(cluster.query(1, "SELECT n FROM orders")).containsExactly("-2");
        try (Connection app = cluster.openDriverConnection()) {
            assertThat(queryRows(app, "SELECT COUNT(*) FROM orders")).containsExactly("200");
            assertThat(readColumn(app.getMetaData().getTables(cluster.database, null, "orders", null), "TABLE_NAME"))
                    .containsExactly("orders");
        }

        try (RingStore empty = RingStore.connect(cluster.zooKeeper, cluster.name + "_again")) {
            Shard seedShard = Shard.of("given", cluster.getServer(1).url(cluster.database), 0);
            Topology found = new ZooKeeperRecovery(empty, cluster.adminPool)
                    .run(List.of(seedShard), null, Map.of(), each -> {})
                    .topology();
            assertThat(found.getHomeShard().getPhysicalName("orders")).isEqualTo("orders_v2_1");
        }
    }

    @Test
    void removedNameNeverResolvesToOtherTable() {
        swapNames();
        cluster.getTableAdmin().remove("orders_v2");
        assertThatThrownBy(() -> cluster.getTableAdmin().remove("orders"))
                .hasMessageContainingAll("stored as orders_v2", "table align-names");

        cluster.getTableAdmin().addFixed("orders_v2", "user_id", FixedShardingLayout.modulo("s0,s1"));
        cluster.executeThroughDriver("INSERT INTO orders_v2 (user_id, shop_id, n) VALUES (1, 1, 1)");
        assertThat(cluster.query(1, "SELECT n FROM orders_1")).containsExactly("1");

        cluster.execute(0, "CREATE VIEW late AS SELECT n FROM orders_v2");
        assertThatThrownBy(() -> cluster.executeThroughDriver("SELECT * FROM late"))
                .hasMessageContaining("whose name is swapped");

        cluster.getTableAdmin().remove("orders_v2");
        cluster.execute(0, "DROP TABLE orders");
        assertThat(cluster.getTableAdmin().remove("orders").getStoredNames()).isEmpty();
    }

    private void alignNames() {
        Topology topology = cluster.readTopology();
        TableRename rename = planRename();
        TableSwapValidator.requireRenamable(cluster.adminPool, topology, rename);
        new PhysicalRename(cluster.store, cluster.adminPool).renameTables(topology, rename, Duration.ofSeconds(5));
    }

    private TableRename planRename() {
        return PhysicalRename.planRename(cluster.readTopology(), List.of("orders"))
                .orElseThrow();
    }

    @Test
    void idsOnlyRiseAcrossPhysicalRenames() throws SQLException {
        cluster.execute(0, "CREATE TABLE orders_v3" + NEW_COLUMNS);
        cluster.shardBy("shop_id", "orders_v3");
        rebalance();
        List<Long> ids = new ArrayList<>();
        try (Connection app = cluster.openDriverConnection();
                PreparedStatement insert = app.prepareStatement(INSERT, Statement.RETURN_GENERATED_KEYS)) {
            // The rows' old tag is far ahead of the tag of their new name.
            swapNames("orders", "orders_v2", draft -> draft.raiseFloor("orders", 100));
            new IdTags(cluster.store, ShardIdCeilingStore.of(cluster.store, cluster.adminPool))
                    .openColumn(cluster.readTopology().getTable("orders").withFloorAtLeast(500_000))
                    .close();
            ids.add(insertOrder(insert, 1));
            for (int n = 2; n < 5; n++) {
                alignNames();
                ids.add(insertOrder(insert, n));
                swapNames("orders", "orders_v3", draft -> {});
                alignNames();
                swapNames("orders", "orders_v3", draft -> {});
            }
        }
        alignNames();

        assertThat(ids).isSorted().doesNotHaveDuplicates().allMatch(id -> id >= 500_000);
        assertThat(queryPhysicalTables("orders", "n")).containsExactlyInAnyOrder("1", "2", "3", "4");
        assertThat(cluster.readTopology().getTable("orders").getIdTag()).isEqualTo("table.orders");
    }

    @Test
    void generatesNoIdBeyondANarrowerColumnThatTakesOverATag() throws SQLException {
        cluster.execute(0, "CREATE TABLE orders_v3" + OLD_COLUMNS);
        cluster.shardBy("shop_id", "orders_v3");
        swapNames();
        alignNames();
        try (Connection app = cluster.openDriverConnection();
                PreparedStatement insert = app.prepareStatement(INSERT, Statement.RETURN_GENERATED_KEYS)) {
            insertOrder(insert, 1);
            swapNames("orders", "orders_v3", draft -> draft.raiseFloor("orders", Integer.MAX_VALUE));
            alignNames();

            assertThat(insertOrder(insert, 2)).isEqualTo(Integer.MAX_VALUE);
            assertThatThrownBy(() -> insertOrder(insert, 3)).hasMessageContaining("orders.id has reached the limit");
        }
    }

    @Test
    void statementWaitsForARenameThatOutlivesItsFreeze() throws Exception {
        swapNames();
        cluster.executeThroughDriver("INSERT INTO orders (user_id, shop_id, n, extra) VALUES (1, 1, 1, 7)");
        TableRename rename = planRename();
        Shard home = cluster.readTopology().getHomeShard();
        try (Connection app = cluster.openDriverConnection();
                Connection operator = cluster.getServer(0).connect(cluster.database);
                Statement statement = operator.createStatement()) {
            statement.execute("CREATE TABLE " + rename.getPendingMarker(home) + " (id INT PRIMARY KEY)");
            statement.execute("DO GET_LOCK('" + TableRename.getLockName(cluster.readTopology(), home) + "', 0)");
            new TopologyPublisher(cluster.store, cluster.adminPool)
                    .update(current -> current.next(draft -> draft.beginRename(rename)));

            FutureTask<List<String>> query =
                    new FutureTask<>(() -> queryRows(app, "SELECT n, extra FROM orders WHERE shop_id = 1"));
            new Thread(query).start();
            assertThatThrownBy(() -> query.get(300, TimeUnit.MILLISECONDS)).isInstanceOf(TimeoutException.class);
            statement.execute("RENAME TABLE orders TO swapped, orders_v2 TO orders, swapped TO orders_v2, "
                    + rename.getPendingMarker(home) + " TO " + rename.getDoneMarker(home));
            statement.execute("DO RELEASE_ALL_LOCKS()");

            assertThat(query.get(30, TimeUnit.SECONDS)).containsExactly("1|7");
        }

        try (RingStore empty = RingStore.connect(cluster.zooKeeper, cluster.name + "_again")) {
            Shard seedShard = Shard.of("given", cluster.getServer(1).url(cluster.database), 0);
            Topology recovered = new ZooKeeperRecovery(empty, cluster.adminPool)
                    .run(List.of(seedShard), null, Map.of(), each -> {})
                    .topology();
            assertThat(recovered.getPendingRename()).isEqualTo(rename);
        }
    }

    @Test
    void renamesPhysicalTablesOfUnregisteredTable() {
        cluster.executeThroughDriver("INSERT INTO orders (user_id, shop_id, n) VALUES (1, 1, -1), (1, 1, -2)");
        swapNames();
        cluster.executeThroughDriver("INSERT INTO orders (user_id, shop_id, n) VALUES (2, 2, 2)");
        cluster.getTableAdmin().remove("orders_v2");
        cluster.execute(0, "CREATE VIEW late AS SELECT n FROM orders_v2");
        assertThatThrownBy(this::alignNames).hasMessageContainingAll("drop the view", ".late");
        cluster.execute(0, "DROP VIEW late");

        alignNames();

        assertThat(cluster.query(0, "SELECT n FROM orders")).containsExactly("2");
        assertThat(queryPhysicalTables("orders_v2", "n")).containsExactlyInAnyOrder("-1", "-2");
        assertThat(cluster.getTableAdmin().remove("orders").getAllTables()).isEmpty();
    }

    private void assertSwapRejected(String other, String... expectedFragments) {
        assertThatThrownBy(() ->
                        TableSwapValidator.requireSwappable(cluster.adminPool, cluster.readTopology(), "orders", other))
                .hasMessageContainingAll(expectedFragments);
    }

    @Test
    void rejectsSwapOfIneligibleOrReferencedTables() {
        cluster.execute(0, "CREATE TABLE countries (id INT PRIMARY KEY)");
        cluster.getTableAdmin().addBroadcast("countries");
        assertSwapRejected("countries", "broadcast");
        assertSwapRejected("orders", "itself");
        assertSwapRejected("missing", "not registered");
        Topology mirrored = cluster.readTopology()
                .next(draft -> draft.put(TableRule.broadcast("by_user")
                        .withDerivedTableSpec(
                                new DerivedTableSpec(DerivedTableSpec.Kind.MIRROR, "orders_v2", List.of(), true))));
        assertThatThrownBy(() -> TableSwapValidator.requireSwappable(mirrored, "orders", "orders_v2"))
                .hasMessageContaining("table remove by_user");
        cluster.applyAndHold();
        assertSwapRejected("orders_v2", "rebalance abort");
        cluster.createRebalancer().abort();

        cluster.execute(
                0,
                "CREATE VIEW recent AS SELECT n FROM orders",
                "CREATE PROCEDURE tidy() DELETE FROM orders_v2",
                "CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM orders",
                "CREATE TABLE notes (id INT PRIMARY KEY, CONSTRAINT of_order FOREIGN KEY (id) REFERENCES orders (id))",
                "CREATE TRIGGER touch AFTER INSERT ON notes FOR EACH ROW UPDATE orders SET n = 0");
        cluster.execute(1, "CREATE TRIGGER stamp BEFORE INSERT ON orders_1 FOR EACH ROW SET NEW.n = 1");
        assertSwapRejected(
                "orders_v2",
                ".recent",
                ".tidy",
                ".nightly",
                "of_order",
                "trigger touch",
                "Shard s1: The trigger stamp");
    }
}
