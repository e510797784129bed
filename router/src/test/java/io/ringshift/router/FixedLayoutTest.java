package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.ring.FixedShardingLayout;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;

/** Tables that were split before they were declared. {@link SameAnswersTest} has their queries. */
class FixedLayoutTest {
    private static final DifferentialFixture FIXTURE = new DifferentialFixture(DifferentialFixture.State.FIXED);

    @AfterAll
    static void close() {
        FIXTURE.close();
    }

    private static void registerTable(String table, FixedShardingLayout layout) {
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            new TableAdmin(FIXTURE.store, fleet).addFixed(table, "k", layout);
        }
    }

    private static void executeOnEachShard(String... sql) throws SQLException {
        for (int shard = 0; shard < 3; shard++) {
            try (Connection direct = FIXTURE.connectShard(shard)) {
                for (String each : sql) {
                    DifferentialFixture.executeSql(direct, each.replace("%s", shard == 2 ? "_b" : ""));
                }
            }
        }
    }

    @Test
    void routesByModuloAndUsesPerShardAutoIncrement() throws SQLException {
        try (Connection driver = FIXTURE.connectDriver();
                PreparedStatement insert = driver.prepareStatement(
                        "INSERT INTO orders (user_id, note) VALUES (?, 'fixed')", Statement.RETURN_GENERATED_KEYS)) {
            try (Connection direct = FIXTURE.connectShard(1)) {
                DifferentialFixture.executeSql(direct, "ALTER TABLE orders AUTO_INCREMENT = 70000");
            }
            for (long user : new long[] {3001, 3000, 3002, 3004}) {
                insert.setLong(1, user);
                insert.addBatch();
            }
            insert.executeBatch();
            List<String> ids = DifferentialFixture.readRows(insert.getGeneratedKeys());
            DifferentialFixture.executeSql(driver, "INSERT INTO orders (user_id, note) VALUES (3005, 'fixed')");

            assertThat(FIXTURE.queryShards("SELECT user_id, id FROM orders%s WHERE note = 'fixed' ORDER BY 1"))
                    .containsExactly(
                            "s0|3000|" + ids.get(1),
                            "s1|3001|" + ids.get(0),
                            "s1|3004|" + ids.get(3),
                            "s2|3002|" + ids.get(2),
                            "s2|3005|"
                                    + DifferentialFixture.readRows(driver, "SELECT LAST_INSERT_ID()")
                                            .get(0));
        }
    }

    @Test
    void rangeIncludesLowerBound() throws SQLException {
        executeOnEachShard("CREATE TABLE ranged%s (k BIGINT PRIMARY KEY)");
        registerTable("ranged", FixedShardingLayout.range("s1,0,s0,100,s2"));
        try (Connection driver = FIXTURE.connectDriver("?commit=best-effort")) {
            DifferentialFixture.executeSql(
                    driver,
                    "INSERT INTO ranged VALUES (100), (-1), (0), (99), (9223372036854775807)",
                    "ALTER TABLE ranged ADD v INT DEFAULT 7");

            assertThat(FIXTURE.queryShards("SELECT * FROM ranged%s"))
                    .containsExactly("s0|0|7", "s0|99|7", "s1|-1|7", "s2|100|7", "s2|9223372036854775807|7");
            assertThat(DifferentialFixture.readRows(
                            driver, "SELECT k FROM ranged WHERE k IN (-1, 100) ORDER BY k DESC"))
                    .containsExactly("100", "-1");
            // User 1 is on s1 and user 2 on s2, and neither shard has the row that they are joined with.
            assertThat(
                            DifferentialFixture.readRows(
                                    driver,
                                    "SELECT user_id, k FROM users JOIN ranged ON k = user_id - 1 OR k = user_id + 97 ORDER BY 1"))
                    .containsExactly("1|0", "2|99", "3|100");
            DifferentialFixture.executeSql(driver, "INSERT INTO ranged (k) VALUES (1)");
            assertThat(DifferentialFixture.readRows(
                            driver, "SELECT k FROM users JOIN ranged ON k = user_id WHERE k = 1"))
                    .containsExactly("1");
        }
    }

    @Test
    void rejectsUnroutableRowsAndMultiKeyTransactions() throws SQLException {
        try (Connection driver = FIXTURE.connectDriver("?commit=single-key")) {
            assertThatThrownBy(() -> DifferentialFixture.executeSql(driver, "INSERT INTO users (user_id) VALUES (0)"))
                    .hasMessageContaining("no shard can generate it");
            assertThatThrownBy(() -> DifferentialFixture.executeSql(driver, "INSERT INTO users (name) VALUES ('x')"))
                    .hasMessageContaining("must specify its shard key");
            assertThatThrownBy(() -> DifferentialFixture.executeSql(driver, "INSERT INTO orders (user_id) VALUES (-3)"))
                    .hasMessageContainingAll("must not be", "or negative");
            assertThatThrownBy(() -> DifferentialFixture.executeSql(driver, "SELECT * FROM orders_b"))
                    .hasMessageContaining("physical table of one shard");
            assertThatThrownBy(() -> DifferentialFixture.executeSql(
                            driver,
                            "BEGIN",
                            "DELETE FROM items WHERE user_id = 3",
                            "DELETE FROM items WHERE user_id = 4"))
                    .hasMessageContaining("another shard key");
        }
    }

    @Test
    void rejectsLayoutThatDoesNotMatchExistingRows() throws SQLException {
        executeOnEachShard("CREATE TABLE wrong%s (k INT PRIMARY KEY)");
        try (Connection direct = FIXTURE.connectShard(1)) {
            DifferentialFixture.executeSql(direct, "INSERT INTO wrong VALUES (4), (7)");
        }

        assertThatThrownBy(() -> registerTable("wrong", FixedShardingLayout.modulo("s0,s2,s1")))
                .hasMessageContainingAll("Shard s1", "k = 4");
        assertThatThrownBy(() -> registerTable("wrong", FixedShardingLayout.range("s0,5,s1,7,s2")))
                .hasMessageContainingAll("Shard s1", "k = 4");
        assertThatThrownBy(() -> registerTable("wrong", FixedShardingLayout.modulo("s2,s1")))
                .hasMessageContaining("home shard s0");
        assertThat(FIXTURE.store.read().findFixedTable("wrong")).isEmpty();

        registerTable("wrong", FixedShardingLayout.modulo("s0,s1,s2"));
        long epoch = FIXTURE.store.read().getEpoch();
        registerTable("wrong", FixedShardingLayout.modulo("s0,s1,s2"));
        assertThat(FIXTURE.store.read().getEpoch()).isEqualTo(epoch);
        assertThatThrownBy(() -> registerTable("wrong", FixedShardingLayout.range("s0,0,s1,9,s2")))
                .hasMessageContaining("already registered");
    }
}
