package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static io.ringshift.ring.RingshiftException.Kind.FAILED;
import static io.ringshift.ring.RingshiftException.Kind.REFUSED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.Topology;
import io.ringshift.verify.RowDifference;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class CutoverTest {
    private static final String OLD_TABLE_DEFINITION =
            " (id INT NOT NULL AUTO_INCREMENT PRIMARY KEY, uid INT NOT NULL, city VARCHAR(9) NOT NULL, street VARCHAR(20) NOT NULL, status TINYINT NOT NULL DEFAULT 0, KEY (uid))";
    private static final String SELECT =
            "SELECT CAST(id AS BIGINT) AS id, uid AS user_id, CONCAT(city, ' ', street) AS address, status FROM source WHERE status <> 9";
    private static final String REVERSE =
            "SELECT id, user_id AS uid, SUBSTRING_INDEX(address, ' ', 1) AS city, SUBSTRING(address, LOCATE(' ', address) + 1) AS street, status FROM source";
    private static final String NEW_ROWS = "SELECT id, user_id, address, status FROM orders";

    private final SyncFixture fixture = new SyncFixture();

    @AfterEach
    void close() {
        fixture.close();
    }

    private Db createOldTables() {
        Db old = fixture.createDatabase(
                "old", "CREATE TABLE orders_0" + OLD_TABLE_DEFINITION, "CREATE TABLE orders_1" + OLD_TABLE_DEFINITION);
        for (int part = 0; part < 2; part++) {
            old.executeSql("INSERT INTO orders_" + part
                    + " WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 600) SELECT i, i % 51, 'Oslo', CONCAT('Gate ', i), i % 10 FROM n WHERE i % 51 % 2 = "
                    + part);
        }
        return old;
    }

    private static List<String> queryTransformedRows(Db old, String condition) {
        return old.queryRows(
                "SELECT id, uid, CONCAT(city, ' ', street), status FROM (TABLE orders_0 UNION ALL TABLE orders_1) o WHERE "
                        + condition);
    }

    private List<Db> createShards() {
        List<Db> shards = List.of(
                fixture.createDatabase("s0", "CREATE TABLE seed (id INT PRIMARY KEY)"),
                fixture.referenceDatabase("s1"),
                fixture.referenceDatabase("s2"));
        IntStream.range(0, 3).forEach(i -> fixture.addShard("s" + i, shards.get(i)));
        new TableAdmin(fixture.store, fixture.fleet).add("seed", "id", false, List.of());
        return shards;
    }

    private static String generateOldTableWrite(Random random) {
        String table = "orders_" + random.nextInt(2);
        int id = random.nextInt(600);
        return switch (random.nextInt(8)) {
            case 0 -> "DELETE FROM " + table + " WHERE id = " + id;
            case 1, 2 -> "UPDATE " + table + " SET uid = uid + 2 WHERE id = " + id;
            default ->
                "UPDATE " + table + " SET status = " + random.nextInt(10) + ", street = 'Vei " + random.nextInt()
                        + "' WHERE id = " + id;
        };
    }

    @Test
    @Tag("long")
    void moduloTablesCutOverAndRollBackDuringRebalance() throws Exception {
        Db old = createOldTables();
        List<Db> shards = createShards();
        String job = "- source: orders_*\n  target: orders\n  key: user_id\n  select: " + SELECT;
        fixture.createJob(old.getUrl(), "cluster", job);
        RandomWriteWorkload workload =
                new RandomWriteWorkload(4, () -> old.server().connect(old.name()), CutoverTest::generateOldTableWrite);
        fixture.catchUp();
        SyncFixture.BackgroundJob backgroundJob = fixture.startJob();
        fixture.rebalance();
        workload.awaitStatements(100);
        fixture.createRebalancer().cleanup(false);

        assertError(
                        REFUSED,
                        () -> fixture.createSyncService().switchOver("job", true, SyncService.DEFAULT_FREEZE_TIMEOUT))
                .contains("city", "reverse");
        fixture.createJob(old.getUrl(), "cluster", job + "\n  reverse: " + REVERSE.replace("+ 1", "+ 2"));
        assertError(
                        REFUSED,
                        () -> fixture.createSyncService().switchOver("job", true, SyncService.DEFAULT_FREEZE_TIMEOUT))
                .contains("does not reproduce the row id=");
        fixture.createJob(old.getUrl(), "cluster", job + "\n  reverse: " + REVERSE);
        workload.awaitStatements(20);
        assertThat(fixture.createSyncService()
                        .switchOver("job", true, SyncService.DEFAULT_FREEZE_TIMEOUT)
                        .phase())
                .isEqualTo(SyncStatus.Phase.SWITCHED);
        assertThat(workload.awaitErrorMessage()).contains("has moved this table");
        assertThat(SyncFixture.queryRows(shards, NEW_ROWS)).isEqualTo(queryTransformedRows(old, "status <> 9"));
        assertThat(shards)
                .allSatisfy(shard -> assertThat(shard.queryRows(NEW_ROWS)).isNotEmpty());
        List<String> filteredRows = queryTransformedRows(old, "status = 9");

        RandomWriteWorkload postCutoverWorkload =
                new RandomWriteWorkload(5, fixture::openDriverConnection, random -> switch (random.nextInt(4)) {
                    case 0 -> "DELETE FROM orders WHERE user_id = " + random.nextInt(51) + " LIMIT 1";
                    case 1 ->
                        "UPDATE orders SET address = 'Bergen Bryggen " + random.nextInt(99) + "' WHERE user_id = "
                                + random.nextInt(51);
                    default ->
                        "INSERT INTO orders (user_id, address) VALUES (" + random.nextInt(51) + ", 'Bodø Ny vei')";
                });
        backgroundJob.waitUntil(
                () -> assertThat(queryTransformedRows(old, "id > 600")).isNotEmpty());
        postCutoverWorkload.awaitStatements(100);
        fixture.createSyncService().rollback("job", SyncService.DEFAULT_FREEZE_TIMEOUT);
        assertThat(postCutoverWorkload.awaitErrorMessage()).contains("has moved this table");
        assertThat(queryTransformedRows(old, "status <> 9")).isEqualTo(SyncFixture.queryRows(shards, NEW_ROWS));
        assertThat(queryTransformedRows(old, "status = 9")).isEqualTo(filteredRows);
        assertThat(old.queryRows(
                        "SELECT id FROM orders_0 WHERE uid % 2 = 1 UNION SELECT id FROM orders_1 WHERE uid % 2 = 0"))
                .isEmpty();

        old.executeSql("INSERT INTO orders_1 (uid, city, street) VALUES (1, 'Back', 'again')");
        backgroundJob.waitUntil(() -> assertThat(SyncFixture.queryRows(shards, NEW_ROWS))
                .isEqualTo(queryTransformedRows(old, "status <> 9")));
        fixture.addShard("s3", fixture.referenceDatabase("s3"));
        fixture.rebalance();
        assertThatThrownBy(() -> fixture.referenceDatabase("s3").executeSql("DELETE FROM orders"))
                .hasStackTraceContaining("has moved this table");
    }

    @Test
    void verifyFindsMisplacedRowsOfRangeLayout() {
        String createTable = "CREATE TABLE events (id INT PRIMARY KEY)";
        Db home = fixture.createDatabase("s0", createTable, "INSERT INTO events VALUES (1)");
        Db high = fixture.createDatabase("s1", createTable, "INSERT INTO events VALUES (100)");
        fixture.addShard("s0", home);
        fixture.addShard("s1", high);
        new TableAdmin(fixture.store, fixture.fleet).addFixed("events", "id", FixedShardingLayout.range("s0,100,s1"));
        assertThat(fixture.createRebalancer().verify(null, false).differences()).isEmpty();

        home.executeSql("INSERT INTO events VALUES (200)");
        high.executeSql("INSERT INTO events VALUES (3)");

        assertThat(fixture.createRebalancer().verify(null, false).differences())
                .containsExactly(
                        new RowDifference("events", "id=200", RowDifference.Kind.MISPLACED, "s0"),
                        new RowDifference("events", "id=3", RowDifference.Kind.MISPLACED, "s1"));
    }

    @Test
    void theSameIdOnTwoShardsIsACollision() {
        Db old = createOldTables().executeSql("INSERT INTO orders_0 VALUES (1000, 0, 'a', 'b', 0)");
        createShards();
        fixture.rebalance();
        fixture.createRebalancer().cleanup(false);
        Topology topology = fixture.store.read();
        int uidOnOtherShard = IntStream.iterate(1, uid -> uid + 2)
                .filter(uid -> !topology.getOwner(KeyType.slotOf(uid)).equals(topology.getOwner(KeyType.slotOf(0))))
                .findFirst()
                .orElseThrow();
        old.executeSql("INSERT INTO orders_1 VALUES (1000, " + uidOnOtherShard + ", 'c', 'd', 0)");
        fixture.createJob(old.getUrl(), "cluster", "- {source: orders_*, target: orders, key: uid}");
        assertError(FAILED, fixture::catchUp).contains("id=1000", "orders_0", "orders_1");
    }

    @Test
    void streamsFromClusterDuringRebalance() throws Exception {
        List<Db> shards = createShards();
        shards.get(0)
                .executeSql(
                        "CREATE TABLE counts (id INT PRIMARY KEY, n INT NOT NULL)",
                        "INSERT INTO counts WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 300) SELECT i, 0 FROM n");
        new TableAdmin(fixture.store, fixture.fleet).add("counts", "id", false, List.of());
        Db to = fixture.createDatabase("to");
        fixture.createJob("cluster", to.getUrl(), "- source: counts");
        fixture.catchUp();
        try (RandomWriteWorkload workload = new RandomWriteWorkload(
                6,
                fixture::openDriverConnection,
                random -> "UPDATE counts SET n = n + 1 WHERE id = " + random.nextInt(300))) {
            // While the job is stopped, rows move to new shards, back, and out again. Each binlog then has only part of
            // their changes.
            workload.awaitStatements(300);
            fixture.rebalance();
            workload.awaitStatements(300);
            fixture.createRebalancer().rollback(CutoverOptions.DEFAULT);
            workload.awaitStatements(100);
            fixture.createRebalancer().switchSlots(CutoverOptions.DEFAULT);
            workload.awaitStatements(30);
            fixture.createRebalancer().cleanup(false);
        }
        fixture.catchUp();
        assertThat(to.queryRows("TABLE counts")).isEqualTo(SyncFixture.queryRows(shards, "TABLE counts"));

        SyncFixture.BackgroundJob job = fixture.startJob();
        try (RandomWriteWorkload workload = new RandomWriteWorkload(
                7,
                fixture::openDriverConnection,
                random -> "UPDATE counts SET n = n + 1 WHERE id = " + random.nextInt(300))) {
            new ShardAdmin(fixture.store, fixture.fleet).setWeight("s1", 0);
            fixture.rebalance();
            workload.awaitStatements(30);
            fixture.createRebalancer().cleanup(false);
            new ShardAdmin(fixture.store, fixture.fleet).remove("s1");
        }
        job.waitUntil(() -> assertThat(to.queryRows("TABLE counts"))
                .isEqualTo(SyncFixture.queryRows(List.of(shards.get(0), shards.get(2)), "TABLE counts")));
        job.waitUntil(
                () -> assertThat(fixture.createSyncService().getStatus("job").positions())
                        .hasSize(2));

        job.close();
        new ShardAdmin(fixture.store, fixture.fleet).setWeight("s2", 0);
        fixture.rebalance();
        fixture.createRebalancer().cleanup(false);
        fixture.catchUp();
        assertThat(to.queryRows("TABLE counts"))
                .hasSize(300)
                .isEqualTo(shards.get(0).queryRows("TABLE counts"));
    }

    @Test
    void cutoverFromFixedLayoutCausesNoApplicationErrors() throws Exception {
        String table = "CREATE TABLE counts (id INT PRIMARY KEY, n INT NOT NULL)";
        List<Db> shards = List.of(fixture.createDatabase("s0", table), fixture.createDatabase("s1", table));
        for (int i = 0; i < 2; i++) {
            shards.get(i)
                    .executeSql(
                            "INSERT INTO counts WITH RECURSIVE n AS (SELECT 0 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 99) SELECT i, 0 FROM n WHERE i % 2 = "
                                    + i);
            fixture.addShard("s" + i, shards.get(i));
        }
        new TableAdmin(fixture.store, fixture.fleet).addFixed("counts", "id", FixedShardingLayout.modulo("s0,s1"));
        fixture.createJob("cluster", "cluster", "- {source: counts, target: counts_v2, key: id}");
        AtomicLong sent = new AtomicLong();
        try (RandomWriteWorkload workload = new RandomWriteWorkload(
                8,
                fixture::openDriverConnection,
                random -> "UPDATE counts SET n = n + 1 WHERE id = " + sent.getAndIncrement() % 100)) {
            fixture.createSyncService().switchOver("job", true, Duration.ofSeconds(5));
            List<String> retired = SyncFixture.queryRows(shards, "TABLE counts_v2");
            fixture.rebalance();
            fixture.createRebalancer().cleanup(false);
            workload.awaitStatements(100);
            assertThat(SyncFixture.queryRows(shards, "TABLE counts_v2")).isEqualTo(retired);
            assertThat(shards.get(1).queryRows("TABLE counts")).isNotEmpty();
            assertThatThrownBy(() -> shards.get(1).executeSql("DELETE FROM counts_v2"))
                    .hasStackTraceContaining("has moved this table");
            fixture.createSyncService().rollback("job", Duration.ofSeconds(5));
            workload.awaitStatements(100);
        }
        assertThat(SyncFixture.queryRows(shards, "SELECT SUM(n) FROM counts").stream()
                        .mapToLong(Long::parseLong)
                        .sum())
                .isEqualTo(sent.get());
    }

    @Test
    void rollbackPreservesFilteredRowsAndDroppedColumns() {
        String table =
                " (id INT PRIMARY KEY, part INT NOT NULL, u INT UNIQUE, status INT NOT NULL, note VARCHAR(9) DEFAULT 'none')";
        Db old = fixture.createDatabase(
                "old",
                "CREATE TABLE t_0" + table,
                "CREATE TABLE t_1" + table,
                "INSERT INTO t_0 VALUES (1, 0, 1, 0, 'one'), (2, 0, 2, 0, 'two'), (3, 0, 3, 9, 'left'), (4, 0, NULL, 0, 'four')");
        Db to = fixture.createDatabase("to", "CREATE TABLE full_ (id INT PRIMARY KEY)", "INSERT INTO full_ VALUES (7)");
        String job =
                "- {source: t_*, target: t, modulo: part, select: 'SELECT id, part, u, status FROM source WHERE status <> 9'}";
        fixture.createJob(old.getUrl(), to.getUrl(), job);
        fixture.createSyncService().switchOver("job", true, SyncService.DEFAULT_FREEZE_TIMEOUT);
        old.executeSql("CREATE TABLE t_backup LIKE t_0");
        to.executeSql(
                "BEGIN",
                "INSERT INTO t VALUES (3, 0, NULL, 0), (5, 2, NULL, 0)",
                "DELETE FROM t WHERE id = 3",
                "UPDATE t SET u = NULL WHERE id = 1",
                "UPDATE t SET u = 1 WHERE id = 2",
                "UPDATE t SET u = 2 WHERE id = 1",
                "UPDATE t SET part = 1 WHERE id = 4",
                "COMMIT");
        fixture.createSyncService().rollback("job", SyncService.DEFAULT_FREEZE_TIMEOUT);
        assertThat(old.queryRows("TABLE t_0"))
                .containsExactly("1|0|2|0|one", "2|0|1|0|two", "3|0|3|9|left", "5|2|null|0|none");
        assertThat(old.queryRows("TABLE t_1")).containsExactly("4|1|null|0|four");
        assertError(
                        REFUSED,
                        () -> fixture.createJob(
                                old.getUrl(),
                                to.getUrl(),
                                job + "\n- {source: t_0, target: full_, select: SELECT id FROM source}"))
                .contains("has rows");
    }

    @Test
    void failedWriteBlockLeavesAllTablesWritable() throws SQLException {
        Db old = createOldTables();
        fixture.createJob(
                old.getUrl(),
                fixture.createDatabase("to").getUrl(),
                "- {source: orders_*, target: orders, modulo: uid}");
        try (Connection reader = old.server().connect(old.name())) {
            reader.setAutoCommit(false);
            reader.createStatement().execute("SELECT 1 FROM orders_1 LIMIT 1");
            assertError(
                            FAILED,
                            () -> fixture.createSyncService()
                                    .switchOver("job", true, SyncService.DEFAULT_FREEZE_TIMEOUT))
                    .contains("Blocked by connection");
        }
        assertThat(old.queryRows("SHOW TRIGGERS")).isEmpty();
        assertThat(fixture.createSyncService().getStatus("job").phase()).isEqualTo(SyncStatus.Phase.FOLLOWING);
    }

    @Test
    void removeWithReopenUnblocksOldTables() {
        Db old = createOldTables();
        Db to = fixture.createDatabase("to");
        fixture.createJob(old.getUrl(), to.getUrl(), "- {source: orders_0, target: orders}");
        old.executeSql("ALTER TABLE orders_0 AUTO_INCREMENT = 5000");
        assertThat(fixture.createSyncService()
                        .switchOver("job", false, SyncService.DEFAULT_FREEZE_TIMEOUT)
                        .phase())
                .isEqualTo(SyncStatus.Phase.FINISHED);
        to.executeSql("INSERT INTO orders (uid, city, street) VALUES (0, '', '')");
        assertThat(to.queryRows("SELECT MAX(id) FROM orders")).containsExactly("5000");
        assertError(REFUSED, () -> fixture.createSyncService().rollback("job", SyncService.DEFAULT_FREEZE_TIMEOUT))
                .contains("without reverse replication");
        assertThatThrownBy(() -> old.executeSql("DELETE FROM orders_0"))
                .hasStackTraceContaining("has moved this table");
        fixture.createSyncService().remove("job", true);
        old.executeSql("DELETE FROM orders_0");
        assertThat(fixture.createSyncService().listStatuses()).isEmpty();
    }
}
