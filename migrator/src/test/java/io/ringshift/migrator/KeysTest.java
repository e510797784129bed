package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.IGNORE_EXTERNAL_WRITERS;
import static io.ringshift.migrator.TestCluster.buildFillSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.ring.KeyType;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Rows are found by their keys as MySQL compares them, and none is ever overwritten by another. */
class KeysTest {
    /**
     * Copies to a second shard, runs {@code writes} before the cutover, completes the rebalance, and asserts that the
     * rows match a single server's.
     */
    private static void assertMovesWith(TestCluster cluster, List<String> tables, String... writes) {
        cluster.addShard().applyAndHold();
        cluster.execute(0, writes);
        List<List<String>> expected =
                tables.stream().map(table -> cluster.dump(0, table)).toList();
        cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS);
        cluster.createRebalancer().cleanup(false);
        assertThat(tables.stream().map(cluster::dumpAll).toList()).isEqualTo(expected);
        assertThat(cluster.dump(1, tables.get(0))).isNotEmpty();
    }

    @Test
    void keysThatDifferOnlyInCaseKeepTheirOrder() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, v INT)", buildFillSql("t", 60, "CONCAT('a', n), n"))) {
            cluster.shardBy("k", "t");
            assertMovesWith(
                    cluster,
                    List.of("t"),
                    "DELETE FROM t WHERE v <= 20",
                    buildFillSql("t", 20, "CONCAT('A', n), -n"),
                    "UPDATE t SET k = UPPER(k) WHERE v BETWEEN 21 AND 40",
                    "UPDATE t SET k = LOWER(k) WHERE v < -10");
        }
    }

    @Test
    void aLatin1KeyHasTheSameSlotByCopyAndByBinlog() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (k VARCHAR(9) CHARACTER SET latin1 COLLATE latin1_bin PRIMARY KEY)",
                buildFillSql("t", 255, "CONCAT(_binary'a', CHAR(n))"))) {
            cluster.shardBy("k", "t");
            assertMovesWith(cluster, List.of("t"), buildFillSql("t", 255, "CONCAT(_binary'b', CHAR(n), ' ')"));
        }
    }

    @Test
    void chunksDependOnRowCountNotKeySpan() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (k BIGINT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (1 << 62), (42)")) {
            cluster.shardBy("k", "t").addShard().applyAndHold();
            assertThat(cluster.queryValue(1, "SELECT COUNT(*) FROM _ringshift_ranges"))
                    .isEqualTo("1");
            assertThat(cluster.query(1, "SELECT k FROM t")).contains("42");
        }
    }

    @Test
    void anUpdateOfThePrimaryKeyOrTheShardKeyMovesTheRow() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)", buildFillSql("t", 100, "n, n"))) {
            cluster.shardBy("k", "t");
            assertMovesWith(
                    cluster,
                    List.of("t"),
                    "UPDATE t SET id = id + 1000 WHERE id <= 50",
                    "UPDATE t SET k = k * 7 WHERE id % 2 = 0");
        }
    }

    @Test
    void uniqueNotNullKeyReplacesMissingPrimaryKey() {
        try (TestCluster cluster =
                new TestCluster("CREATE TABLE t (v INT, k INT NOT NULL, UNIQUE (k))", buildFillSql("t", 100, "n, n"))) {
            cluster.shardBy("k", "t");
            assertMovesWith(
                    cluster, List.of("t"), "UPDATE t SET v = NULL WHERE k % 3 = 0", "DELETE FROM t WHERE k % 3 = 1");
        }
    }

    @Test
    void rowsThatSwapUniqueValuesKeepTheirPrimaryKeys() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (k INT PRIMARY KEY, seat INT, note INT, UNIQUE seat (seat))",
                buildFillSql("t", 200, "n, n, n"))) {
            cluster.shardBy("k", "t", "seat");
            assertMovesWith(cluster, List.of("t"), "UPDATE t SET seat = -seat", "UPDATE t SET seat = 201 + seat");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void uniqueKeyConflictWithTargetRowStopsJob(boolean duringTheCopy) {
        try (TestCluster cluster =
                new TestCluster("CREATE TABLE t (k INT PRIMARY KEY, email VARCHAR(20), UNIQUE email (email))")) {
            cluster.shardBy("k", "t", "email").addShard().apply();
            cluster.createRebalancer().cleanup(false);
            int targetKey = findKeyOnShard(cluster, "s1");
            int sourceKey = findKeyOnShard(cluster, "s0");
            cluster.execute(1, "INSERT INTO t VALUES (" + targetKey + ", 'same')");
            cluster.getShardAdmin().setWeight("s0", 0);
            if (!duringTheCopy) {
                cluster.applyAndHold();
            }
            cluster.executeThroughDriver("INSERT INTO t VALUES (" + sourceKey + ", 'SAME')");

            assertThatThrownBy(cluster::apply)
                    .hasMessageContainingAll("k=" + sourceKey, "k=" + targetKey, "rebalance resume");
            assertThat(cluster.query(1, "SELECT * FROM t")).containsExactly(targetKey + "|same");

            cluster.executeThroughDriver("UPDATE t SET email = 'other' WHERE k = " + sourceKey);
            assertThat(cluster.createRebalancer().resume().phase()).isEqualTo(RebalanceStatus.Phase.SWITCHED);
            assertThat(cluster.query(1, "SELECT * FROM t"))
                    .containsExactlyInAnyOrder(targetKey + "|same", sourceKey + "|other");
        }
    }

    static int findKeyOnShard(TestCluster cluster, String shard) {
        var topology = cluster.readTopology();
        return IntStream.range(1, 1000)
                .filter(k -> topology.getOwner(KeyType.slotOf(k)).name().equals(shard))
                .findFirst()
                .orElseThrow();
    }

    @Test
    void cascadesReachChildrenAndGrandchildren() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE users (k INT PRIMARY KEY)",
                "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL,"
                        + " FOREIGN KEY (k) REFERENCES users (k) ON DELETE CASCADE)",
                "CREATE TABLE items (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, order_id INT,"
                        + " FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE SET NULL ON UPDATE CASCADE)",
                buildFillSql("users", 40, "n"),
                buildFillSql("orders", 120, "n, 1 + n % 40"),
                buildFillSql("items", 120, "n, 1 + n % 40, n"))) {
            cluster.shardBy("k", "users").shardBy("k", "orders").shardBy("k", "items");
            assertMovesWith(
                    cluster,
                    List.of("users", "orders", "items"),
                    "DELETE FROM users WHERE k % 4 = 0",
                    "REPLACE INTO users VALUES (2), (6), (10), (14)",
                    "UPDATE orders SET id = id + 1000 WHERE k % 4 = 1");
            assertThat(cluster.query(1, "SHOW CREATE TABLE items").get(0)).contains("ON DELETE SET NULL");
        }
    }

    @Test
    void aCascadeWithinOneTableReachesEveryLevel() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (k INT, n INT, parent INT, PRIMARY KEY (k, n),"
                        + " FOREIGN KEY (k, parent) REFERENCES t (k, n) ON DELETE CASCADE)",
                buildFillSql("t", 4800, "(n - 1) DIV 4, (n - 1) % 4, NULLIF((n - 1) % 4 - 1, -1)"))) {
            cluster.shardBy("k", "t");

            assertMovesWith(cluster, List.of("t"), "DELETE FROM t WHERE n = 1 AND k > 5");
        }
    }

    @Test
    void childWithDifferentShardKeyThanParentStopsJob() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)",
                "CREATE TABLE items (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, order_id INT, FOREIGN KEY (order_id) REFERENCES orders (id))",
                "INSERT INTO orders VALUES (1, 42)")) {
            cluster.shardBy("k", "orders").shardBy("k", "items").addShard().applyAndHold();
            cluster.execute(0, "INSERT INTO items VALUES (5, 1, 1)");

            assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS))
                    .hasMessageContainingAll("id=5", "a different shard key");
            cluster.execute(0, "UPDATE items SET k = 42");
            assertThat(cluster.createRebalancer()
                            .switchSlots(IGNORE_EXTERNAL_WRITERS)
                            .phase())
                    .isEqualTo(RebalanceStatus.Phase.SWITCHED);
        }
    }

    @Test
    void replicatedRowWithoutSlotStopsJob() {
        try (TestCluster cluster =
                new TestCluster("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k VARCHAR(9))")) {
            cluster.shardBy("k", "t").addShard().applyAndHold();
            for (String key : List.of("NULL", "'é'")) {
                cluster.execute(0, "REPLACE INTO t VALUES (7, " + key + ")");
                assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS))
                        .hasMessageContaining("id=7");
            }
            assertThat(cluster.readTopology().isSplit()).isFalse();
        }
    }

    @Test
    void triggersRunOnceForEachRowAndExistOnTheNewShard() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (k INT PRIMARY KEY, fired INT NOT NULL DEFAULT 0)",
                "CREATE TRIGGER on_insert BEFORE INSERT ON t FOR EACH ROW SET NEW.fired = NEW.fired + 1",
                "CREATE TRIGGER on_update BEFORE UPDATE ON t FOR EACH ROW SET NEW.fired = NEW.fired + 10",
                buildFillSql("t", 30, "n, 0"))) {
            cluster.shardBy("k", "t");
            assertMovesWith(
                    cluster, List.of("t"), "UPDATE t SET fired = fired + 100", buildFillSql("t", 30, "n + 30, 0"));
            cluster.execute(1, "INSERT INTO t VALUES (-1, 0)");
            assertThat(cluster.query(1, "SELECT DISTINCT fired FROM t")).containsExactlyInAnyOrder("111", "1");
        }
    }
}
