package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Cart 1 is the owner's, cart 2 belongs to another key on the same shard, and cart 3 is on another shard. */
class ParentKeyTest {
    private static DifferentialFixture twins;
    private static long owner;
    private static long neighbor;

    @BeforeAll
    static void createCluster() throws SQLException {
        twins = new DifferentialFixture(DifferentialFixture.State.SPLIT);
        owner = twins.findUserOnShard(2);
        neighbor = LongStream.range(owner + 1, 100)
                .filter(user -> twins.getShardIndex(user) == 2)
                .findFirst()
                .orElseThrow();
        String columns = " (id INT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, cart_id INT, n INT";
        try (Connection home = twins.connectShard(0);
                AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            DifferentialFixture.executeSql(
                    home,
                    "CREATE TABLE carts" + columns + ", FOREIGN KEY (cart_id) REFERENCES carts (id))",
                    "CREATE TABLE entries" + columns + ", FOREIGN KEY (cart_id) REFERENCES carts (id))",
                    "CREATE TABLE pruning" + columns + ")",
                    "CREATE TABLE counted" + columns + ", FOREIGN KEY (cart_id) REFERENCES carts (id))");
            for (String table : List.of("carts", "entries", "counted", "pruning")) {
                new TableAdmin(twins.store, fleet).add(table, "user_id", false, List.of());
            }
        }
        for (int shard = 0; shard < 3; shard++) {
            String suffix = shard == 2 ? "_b" : "";
            try (Connection server = twins.connectShard(shard)) {
                DifferentialFixture.executeSql(
                        server,
                        "CREATE TRIGGER tally" + suffix + " AFTER INSERT ON counted" + suffix
                                + " FOR EACH ROW UPDATE carts" + suffix + " SET n = 1 WHERE user_id = NEW.user_id",
                        "CREATE TRIGGER prune" + suffix + " AFTER DELETE ON pruning" + suffix
                                + " FOR EACH ROW DELETE FROM carts" + suffix
                                + " WHERE user_id = OLD.user_id AND id = 20");
            }
        }
        try (Connection connection = twins.connectDriver()) {
            DifferentialFixture.executeSql(
                    connection,
                    "INSERT INTO carts (id, user_id) VALUES (1, " + owner + ")",
                    "INSERT INTO carts (id, user_id) VALUES (2, " + neighbor + ")",
                    "INSERT INTO carts (id, user_id) VALUES (3, " + twins.findUserOnShard(0) + ")");
            for (String table : List.of("carts", "entries", "counted")) {
                DifferentialFixture.executeSql(
                        connection, "INSERT INTO " + table + " (id, user_id) VALUES (10, " + owner + ")");
            }
        }
    }

    @AfterAll
    static void closeCluster() {
        twins.close();
    }

    private static void execute(Connection connection, String sql, int cart) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setInt(1, cart);
            statement.executeUpdate();
        }
    }

    /** The tables are an ordinary child, one whose trigger writes the parent, and one that is its own parent. */
    @ParameterizedTest
    @CsvSource({"entries, 1", "entries, 0", "counted, 1", "counted, 0", "carts, 1", "carts, 0"})
    void acceptsOnlyAParentWithTheSameShardKey(String table, int foreignKeyChecks) throws SQLException {
        List<String> statements = """
                INSERT INTO $t (user_id, cart_id) VALUES ($k, ?)
                INSERT IGNORE INTO $t (cart_id, user_id) VALUES (NULL, $k), (1, $k), (? + 0, $k)
                INSERT INTO $t SET cart_id = ?, user_id = $k
                INSERT INTO $t (id, user_id, cart_id) VALUES (10, $k, ?) ON DUPLICATE KEY UPDATE cart_id = VALUES(cart_id)
                INSERT INTO $t (id, user_id) VALUES (10, $k) ON DUPLICATE KEY UPDATE cart_id = ?
                REPLACE INTO $t VALUES (10, $k, ?, 0)
                UPDATE $t SET cart_id = ?, n = 5 WHERE user_id = $k AND id = 10
                UPDATE $t e SET e.cart_id = ? WHERE id = 10
                UPDATE $t e JOIN users u ON u.user_id = e.user_id SET e.cart_id = ? WHERE e.user_id = $k AND e.id = 10
                """.replace("$t", table)
                .replace("$k", Long.toString(owner))
                .lines()
                .toList();
        try (Connection connection = twins.connectDriver()) {
            DifferentialFixture.executeSql(connection, "SET foreign_key_checks = " + foreignKeyChecks);
            for (String sql : statements) {
                // With the server's own check, IGNORE skips a row whose parent is not on the shard.
                for (int cart : sql.contains("IGNORE") && foreignKeyChecks == 1 ? List.of(2) : List.of(2, 3)) {
                    assertThatThrownBy(() -> execute(connection, sql, cart), "%s with cart %d", sql, cart)
                            .as(sql)
                            .hasMessageContaining(
                                    cart == 3 && foreignKeyChecks == 1
                                            ? "constraint fails"
                                            : table + "(cart_id) -> carts")
                            .isInstanceOfSatisfying(
                                    SQLException.class,
                                    error -> assertThat(error.getErrorCode()).isEqualTo(1452));
                }
                execute(connection, sql, 1);
            }
        }
        assertThat(twins.queryShards("SELECT DISTINCT cart_id FROM " + table + "%s WHERE cart_id IS NOT NULL"))
                .containsExactly("s2|1");
    }

    @ParameterizedTest
    @CsvSource({"entries, false", "entries, true", "counted, false"})
    void checksEachStatementOfABatch(String table, boolean rewrite) throws SQLException {
        try (Connection connection = twins.connectDriver("?rewriteBatchedStatements=" + rewrite);
                PreparedStatement insert =
                        connection.prepareStatement("INSERT INTO " + table + " (user_id, cart_id) VALUES (?, ?)")) {
            for (int cart : List.of(1, 2, 1)) {
                insert.setLong(1, owner);
                insert.setInt(2, cart);
                insert.addBatch();
            }
            assertThatThrownBy(insert::executeBatch).hasMessageContaining("another shard key");
        }
        assertThat(twins.queryShards("SELECT id FROM " + table + "%s WHERE cart_id = 2"))
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"'', SET foreign_key_checks = OFF", "?sessionVariables=foreign_key_checks=0, DO 1"})
    void parentCannotBeRemovedWithoutForeignKeyChecks(String options, String setUpSql) throws SQLException {
        String key = Long.toString(neighbor);
        String deleteParent = "DELETE FROM carts WHERE id = 20 AND user_id = " + key;
        try (Connection connection = twins.connectDriver(options)) {
            DifferentialFixture.executeSql(
                    connection,
                    setUpSql,
                    "INSERT INTO carts (id, user_id) VALUES (20, " + key + ")",
                    "INSERT INTO entries (id, user_id, cart_id) VALUES (20, " + key + ", 20)");
            try {
                for (String sql : List.of(
                        deleteParent,
                        "DELETE c FROM carts c WHERE c.id = 20",
                        "TRUNCATE carts",
                        "DELETE FROM pruning WHERE user_id = " + key)) {
                    assertThatThrownBy(() -> DifferentialFixture.executeSql(connection, sql), sql)
                            .hasMessageContainingAll("(cart_id) -> carts", "foreign_key_checks=1");
                }
                assertThat(twins.queryShards("SELECT id FROM carts%s WHERE id = 20"))
                        .containsExactly("s2|20");
            } finally {
                DifferentialFixture.executeSql(
                        connection,
                        "DELETE FROM entries WHERE id = 20 AND user_id = " + key,
                        "SET foreign_key_checks = 1",
                        deleteParent);
            }
        }
        assertThat(twins.queryShards("SELECT id FROM carts%s WHERE id = 20")).isEmpty();
    }

    @Test
    void addsNoRoundTripToAnOrdinaryInsert() throws SQLException {
        String counters = "SHOW GLOBAL STATUS WHERE variable_name IN ('Com_do', 'Com_commit')";
        String insert = "INSERT INTO entries (user_id, cart_id) VALUES (" + owner + ", ?)";
        try (Connection connection = twins.connectDriver();
                Connection server = twins.connectShard(2)) {
            execute(connection, insert, 1);
            List<String> before = DifferentialFixture.readRows(server, counters);
            execute(connection, insert, 1);

            assertThat(DifferentialFixture.readRows(server, counters)).isEqualTo(before);
        }
    }

    @Test
    void rejectsAValueThatCannotBeEvaluatedTwice() throws SQLException {
        try (Connection connection = twins.connectDriver()) {
            for (String value : List.of("cart_id + 1", "CEIL(RAND() * 2)")) {
                assertThatThrownBy(() -> DifferentialFixture.executeSql(
                                connection, "UPDATE entries SET cart_id = " + value + " WHERE user_id = " + owner))
                        .hasMessageContaining("a literal or a parameter");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"0x%02x", "(x'%02x')"})
    void storesHexadecimalLiteralAsNumber(String format) throws SQLException {
        String ownRow = " WHERE n = 77 AND user_id = " + owner;
        try (Connection connection = twins.connectDriver()) {
            DifferentialFixture.executeSql(
                    connection,
                    "INSERT INTO entries (user_id, cart_id, n) VALUES (" + format.formatted(owner) + ", 1, 77)",
                    "UPDATE entries SET cart_id = " + format.formatted(10) + ownRow);
            assertThat(twins.queryShards("SELECT user_id, cart_id FROM entries%s WHERE n = 77"))
                    .containsExactly("s2|" + owner + "|10");
            DifferentialFixture.executeSql(connection, "DELETE FROM entries" + ownRow);
        }
    }
}
