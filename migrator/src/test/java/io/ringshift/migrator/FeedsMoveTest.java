package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.outbox.DerivedTableMaintenance;
import io.ringshift.outbox.OutboxConnection;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.router.RingshiftDriver;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests broadcast tables, a mirror table, a lookup index and slot-encoded IDs while rebalancing from one server to
 * three under write load.
 */
class FeedsMoveTest {
    private static final String INDEX = DerivedTableAdmin.getIndexTableName("blocks", "reason");

    private final TestCluster cluster = new TestCluster(
            "CREATE TABLE rates (id INT PRIMARY KEY, rank_ INT UNIQUE, value BIGINT)",
            "CREATE TABLE blocks (id BIGINT AUTO_INCREMENT PRIMARY KEY, a INT NOT NULL, b INT NOT NULL, reason VARCHAR(20), UNIQUE KEY (a, b))",
            TestCluster.buildFillSql("blocks", 1500, "n, n % 100, n DIV 100, CONCAT('r', n % 500)"));
    private final DerivedTableAdmin derivedTableAdmin = new DerivedTableAdmin(cluster.store, cluster.adminPool);

    @AfterEach
    void close() {
        RingshiftDriver.closeIdle();
        cluster.close();
    }

    private void createDerivedTable(String name, String column, DerivedTableSpec.Kind kind) throws SQLException {
        derivedTableAdmin.addDerivedTable("blocks", name, column, kind);
        try (Connection connection = cluster.openDriverConnection()) {
            new DerivedTableMaintenance(OutboxConnection.of(connection)).backfill(name, rows -> {});
        }
        derivedTableAdmin.markBackfilled(name);
    }

    /** Each writer has rows of its own, so that it knows what a lookup must find. */
    private void runWriter(int writer, BooleanSupplier shouldContinue) throws SQLException {
        Random random = new Random(writer);
        try (Connection connection = cluster.openDriverConnection();
                Statement statement = connection.createStatement()) {
            for (int n = 0; shouldContinue.getAsBoolean(); n++) {
                int a = random.nextInt(50) * 2 + writer;
                String row = " WHERE a = " + a + " AND b = " + random.nextInt(20);
                String reason = (n % 2 == 0 ? "'W" : "'É") + writer + "-" + n + "'";
                String sql = switch (random.nextInt(5)) {
                    case 0 ->
                        "INSERT IGNORE INTO blocks (a, b, reason) VALUES (" + a + ", " + random.nextInt(20) + ", "
                                + reason + ")";
                    case 1 -> "UPDATE blocks SET reason = " + reason + row;
                    case 2 -> "DELETE FROM blocks" + row;
                    case 3 ->
                        "REPLACE INTO rates VALUES (" + (random.nextInt(5) * 2 + writer) + ", "
                                + (random.nextInt(5) * 2 + writer) + ", " + n + ")";
                    default -> "UPDATE rates SET value = value + 1 WHERE id = " + (random.nextInt(5) * 2 + writer);
                };
                int changed;
                // Concurrent REPLACEs can deadlock on the gaps of a unique index, also on a plain MySQL server.
                synchronized (sql.startsWith("REPLACE") ? this : statement) {
                    changed = statement.executeUpdate(sql);
                }
                List<String> found = TestCluster.readRows(statement.executeQuery(
                        "SELECT id, a FROM blocks WHERE reason = " + reason.toLowerCase(Locale.ROOT)));
                assertThat(found)
                        .hasSizeLessThanOrEqualTo(changed)
                        .isEqualTo(TestCluster.readRows(statement.executeQuery(
                                "SELECT id, a FROM blocks WHERE a = " + a + " AND reason = " + reason)));
                for (String each : found) {
                    assertThat(TestCluster.readRows(statement.executeQuery(
                                    "SELECT id, a FROM blocks WHERE id = " + each.split("\\|", 2)[0])))
                            .isEqualTo(found);
                }
                ParallelTasks.sleep(10);
            }
        }
    }

    private interface Steps {
        void run() throws Exception;
    }

    private void runUnderWriteLoad(Steps steps) throws Exception {
        AtomicBoolean writing = new AtomicBoolean(true);
        ExecutorService threads = Executors.newCachedThreadPool();
        List<Future<Boolean>> writers = Stream.of(0, 1)
                .map(writer -> threads.submit(() -> {
                    runWriter(writer, writing::get);
                    return true;
                }))
                .toList();
        try {
            steps.run();
        } finally {
            writing.set(false);
            threads.shutdown();
        }
        for (Future<Boolean> writer : writers) {
            writer.get();
        }
        io.ringshift.outbox.Relay.connecting(cluster::openDriverConnection).drain();
    }

    private List<String> queryAllShards(String sql) {
        return cluster.readTopology().getOwners().stream()
                .flatMap(shard -> cluster.query(TestCluster.getShardIndex(shard), sql).stream())
                .sorted()
                .toList();
    }

    private void assertDerivedTablesConsistent() {
        await().untilAsserted(() -> {
            assertThat(queryAllShards("SELECT id, a, b, reason FROM blocked"))
                    .isEqualTo(queryAllShards("SELECT id, a, b, reason FROM blocks"));
            assertThat(queryAllShards("SELECT reason, a, id FROM " + INDEX))
                    .containsAll(queryAllShards("SELECT reason, a, id FROM blocks"));
            assertThat(cluster.dump(0, "rates"))
                    .isNotEmpty()
                    .isEqualTo(cluster.dump(1, "rates"))
                    .isEqualTo(cluster.dump(2, "rates"));
        });
        cluster.assertEachRowOnItsOwner("blocked", "b");
        cluster.assertEachRowOnItsOwner(INDEX, "WEIGHT_STRING(reason)");
        assertThat(
                        queryAllShards(
                                "SELECT id FROM blocks WHERE id > 1500 AND id % 16384 <> CRC32(a) * 2654435761 % 4294967296 DIV 262144"))
                .isEmpty();
    }

    private void setUp() {
        cluster.shardBy("a", "blocks").getTableAdmin().registerSlotEncodedId("blocks", "id");
        cluster.getTableAdmin().addBroadcast("rates");
        derivedTableAdmin.enableBroadcastWrites("rates");
        cluster.addShard().addShard();
    }

    @Test
    void derivedTablesAreConsistentAfterRebalance() throws Exception {
        setUp();
        runUnderWriteLoad(() -> {
            createDerivedTable(INDEX, "reason", DerivedTableSpec.Kind.INDEX);
            cluster.apply();
            cluster.createRebalancer().cleanup(false);
            createDerivedTable("blocked", "b", DerivedTableSpec.Kind.MIRROR);
        });
        assertDerivedTablesConsistent();

        cluster.getTableAdmin().remove(INDEX);
        cluster.executeThroughDriver("INSERT INTO blocks (a, b, reason) VALUES (1, 99, 'x')");
        assertThat(queryAllShards("SHOW TABLES LIKE '%index%'")).isEmpty();
    }

    @Test
    void shardRestoredByRollbackHasCurrentBroadcastCopies() {
        cluster.execute(0, "ALTER TABLE rates ADD kind ENUM('a')", "INSERT IGNORE INTO rates VALUES (1, 1, 1, 'none')");
        cluster.shardBy("a", "blocks").getTableAdmin().addBroadcast("rates");
        derivedTableAdmin.enableBroadcastWrites("rates");
        cluster.addShard().apply();
        cluster.createRebalancer().cleanup(false);
        cluster.getShardAdmin().setWeight("s1", 0);
        cluster.apply();
        cluster.executeThroughDriver("UPDATE rates SET value = 2", "INSERT INTO rates VALUES (2, 2, 2, 'a')");
        cluster.createRebalancer().rollback(TestCluster.LONG_FREEZE_TIMEOUT);
        assertThat(cluster.query(1, "SELECT id, value, kind | 0 FROM rates"))
                .containsExactlyInAnyOrder("1|2|0", "2|2|1");
    }

    @Test
    void interruptedMirrorRegistrationCanBeRetriedOrRemoved() throws SQLException {
        cluster.shardBy("a", "blocks");
        cluster.execute(
                0, "ALTER TABLE blocks ADD kind ENUM('a')", "UPDATE IGNORE blocks SET kind = 'none' WHERE id < 5");
        derivedTableAdmin.addDerivedTable("blocks", "blocked", "reason", DerivedTableSpec.Kind.MIRROR);
        removeFromTopology("blocked");
        cluster.execute(0, "UPDATE blocks SET reason = 'before' WHERE id = 1");
        createDerivedTable("blocked", "b", DerivedTableSpec.Kind.MIRROR);
        cluster.executeThroughDriver("UPDATE blocks SET reason = 'after' WHERE a = 2");
        assertThat(cluster.dump(0, "blocked")).isEqualTo(cluster.dump(0, "blocks"));
        assertThat(cluster.query(0, "SELECT id FROM _ringshift_outbox")).isEmpty();

        removeFromTopology("blocked");
        cluster.getTableAdmin().remove("blocked");
        assertThat(cluster.query(0, "SHOW TRIGGERS")).isEmpty();
        assertThat(cluster.query(0, "SHOW TABLES LIKE 'blocked'")).isEmpty();
    }

    private void removeFromTopology(String table) {
        cluster.store.update(current -> current.next(draft -> draft.removeTable(table)));
    }

    @Test
    @Tag("long")
    void derivedTablesAreConsistentAfterPartialCutoverRollbackAndHomeChange() throws Exception {
        setUp();
        runUnderWriteLoad(() -> {
            createDerivedTable("blocked", "b", DerivedTableSpec.Kind.MIRROR);
            createDerivedTable(INDEX, "reason", DerivedTableSpec.Kind.INDEX);
            cluster.applyAndHold();
            cluster.createRebalancer().switchSlots(new CutoverOptions(50, Duration.ofSeconds(2), false));
            cluster.createRebalancer().rollback(TestCluster.LONG_FREEZE_TIMEOUT);
            cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT);
            cluster.createRebalancer().cleanup(false);
            cluster.setHome("s2");
            ParallelTasks.sleep(1000);
            try (Connection connection = cluster.openDriverConnection()) {
                DerivedTableMaintenance maintenance = new DerivedTableMaintenance(OutboxConnection.of(connection));
                assertThat(cluster.createRebalancer()
                                .verify(null, false, maintenance::deliverBroadcasts)
                                .differences())
                        .isEmpty();
                maintenance.verify("blocked", false, rows -> {}, row -> fail(row.toString()));
                maintenance.verify(INDEX, false, rows -> {}, row -> fail(row.toString()));
            }
        });
        assertDerivedTablesConsistent();
    }
}
