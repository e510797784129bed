package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.ring.Shard;
import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Valid MySQL under one shard key runs on one shard, whatever its syntax and however the key is written. */
class SingleKeySyntaxTest {
    private static final Map<String, String> KEY_TYPES = Map.of(
            "int_keys", "BIGINT",
            "binary_keys", "VARBINARY(16)",
            "text_keys", "VARCHAR(40) COLLATE utf8mb4_bin",
            "folded_keys", "VARCHAR(40) CHARACTER SET latin1");
    private static DifferentialFixture twins;
    private static Connection cluster;
    private static Connection single;

    @BeforeAll
    static void createCluster() throws SQLException {
        twins = new DifferentialFixture(DifferentialFixture.State.SPLIT);
        single = twins.connectReference();
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool();
                Connection home = twins.connectShard(0)) {
            for (Map.Entry<String, String> table : KEY_TYPES.entrySet()) {
                String ddl = "CREATE TABLE " + table.getKey() + " (k " + table.getValue() + " PRIMARY KEY, n INT)";
                executeSql(home, ddl);
                executeSql(single, ddl);
                new TableAdmin(twins.store, fleet).add(table.getKey(), "k", false, List.of());
            }
        }
        cluster = twins.connectDriver("?commit=single-key");
    }

    @AfterAll
    static void closeCluster() throws SQLException {
        cluster.close();
        single.close();
        twins.close();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SELECT amount t FROM orders WHERE user_id = 2",
                "SELECT id FROM orders WHERE user_id = 2 AND id MEMBER OF ('[1, 36]') FOR UPDATE",
                "UPDATE orders SET weight = 1 WHERE user_id = 2 AND 1 MEMBER OF (doc->'$.n')",
                "UPDATE orders SET weight = JSON_VALUE(doc, '$.n' RETURNING SIGNED DEFAULT 0 ON EMPTY) WHERE user_id = 2",
                "UPDATE orders SET weight = 2 WHERE note SOUNDS LIKE 'its' AND user_id = 2",
                "UPDATE orders SET weight = 3 WHERE user_id = 2 AND CASE WHEN id > 1 OR id < 0 THEN 1 END",
                "UPDATE orders SET weight = 4 WHERE placed + INTERVAL 1 DAY BETWEEN placed AND NOW() AND user_id = 2",
                "UPDATE orders SET weight = 5 WHERE user_id = 2 AND id > 1 OR user_id = 2 AND id = 1",
                "UPDATE orders SET weight = 6 WHERE (user_id, id) IN ((2, 1), (2, 36))",
                "UPDATE orders SET weight = 7 WHERE ROW(2, 1) = ROW(user_id, id)",
                "UPDATE { OJ users u LEFT OUTER JOIN orders o ON o.user_id = u.user_id } SET weight = 12 WHERE u.user_id = 2",
                "UPDATE orders value SET value.weight = 8 WHERE ((value.user_id) = (2))",
                "UPDATE orders NATURAL LEFT JOIN users SET weight = 9 WHERE user_id = 2",
                "UPDATE orders o, JSON_TABLE(o.doc, '$' COLUMNS (n INT PATH '$.n')) j SET weight = j.n WHERE user_id = 2",
                "UPDATE users u LEFT JOIN orders o JOIN items i ON i.user_id = o.user_id ON o.user_id = u.user_id"
                        + " SET u.friend = 3 WHERE u.user_id = 2",
                "UPDATE orders o, LATERAL (SELECT MAX(quantity) q FROM items i WHERE i.user_id = o.user_id) d"
                        + " SET weight = q WHERE o.user_id = 2",
                "UPDATE orders SET weight = 10 WHERE user_id = 2 AND 1 IN (VALUES ROW(1), ROW(2))",
                "UPDATE orders SET weight = 11 WHERE user_id = 2 AND ('de', 'Germany') IN (TABLE countries)",
                "UPDATE orders SET note = TRIM(LEADING 'i' FROM note), user_id = 1 + 1 WHERE user_id = 2",
                "WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 3)"
                        + " DELETE FROM orders WHERE user_id = 5 AND id IN (SELECT n FROM r)",
                "DELETE LOW_PRIORITY QUICK IGNORE FROM orders AS o WHERE o.user_id = 10 ORDER BY id LIMIT 1",
                "SELECT NTH_VALUE(id, 1) FROM FIRST OVER w FROM orders WHERE user_id = 2 WINDOW w AS (ORDER BY id) FOR SHARE",
                "(SELECT id FROM orders WHERE user_id = 2) INTERSECT SELECT order_id FROM items WHERE user_id = 2",
                "SELECT CAST(seen AT TIME ZONE '+00:00' AS DATETIME) FROM orders WHERE user_id = 2 FOR UPDATE OF orders",
                "SELECT COUNT(*) FROM (users u, orders o USE INDEX FOR JOIN (by_user)) STRAIGHT_JOIN countries"
                        + " WHERE u.user_id = 2 AND o.user_id = u.user_id AND {fn ABS(id)} > 0 LOCK IN SHARE MODE"
            })
    void statementRunsOnOneSlotWithOneServersResult(String sql) throws SQLException {
        assertThat(countSlots(sql)).isEqualTo(1);
        assertThat(execute(cluster, sql)).containsExactlyInAnyOrderElementsOf(execute(single, sql));
        assertSameRows("SELECT id, user_id, weight, note FROM orders%s");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            binary_keys | UUID_TO_BIN('6ccd780c-baba-1026-9564-5b8c656024db')
            binary_keys | uuid_to_bin('{6CCD780C-BABA-1026-9564-5B8C656024DB}', TRUE)
            binary_keys | UNHEX(REPLACE('6ccd780c-baba-1026-9564-5b8c656024dc', '-', ''))
            binary_keys | UNHEX('abc')
            binary_keys | _binary'ab'
            binary_keys | _binary 0x00ff
            binary_keys | BINARY 'é'
            binary_keys | 0xfff
            binary_keys | b'100000001'
            binary_keys | CAST('x' AS BINARY(4))
            binary_keys | CONCAT(x'01', 'a', 7)
            int_keys    | 0x1F
            int_keys    | b'101'
            int_keys    | CAST('42' AS UNSIGNED)
            int_keys    | CONVERT('-42', SIGNED INTEGER)
            int_keys    | - 9
            int_keys    | (2 + 3) * 4 - 1
            int_keys    | TRUE
            text_keys   | _utf8mb4'é😀'
            text_keys   | _utf8mb4 x'c3a8'
            text_keys   | N'né'
            text_keys   | 'a' 'b' 'c'
            text_keys   | 'Coll' COLLATE utf8mb4_bin
            text_keys   | CAST(123 AS CHAR(10))
            text_keys   | CONVERT('conv' USING utf8mb4)
            text_keys   | CONCAT('tenant-', 5)
            text_keys   | HEX('hi')
            text_keys   | BIN_TO_UUID(0x1026BABA6CCD780C95645B8C656024DB, 1)
            text_keys   | BIN_TO_UUID(0x1026BABA6CCD780C95645B8C656024DB)
            folded_keys | _latin1'Mixed'
            folded_keys | _binary'Bytes'
            folded_keys | x'4865'
            """)
    void constantKeyRoutesReadsAndWritesToItsOwner(String table, String key) throws SQLException {
        for (String template : List.of(
                "INSERT INTO %1$s VALUES (%2$s, 1)",
                "UPDATE %1$s SET n = n + 1 WHERE k = %2$s",
                "SELECT n FROM %1$s WHERE %2$s = k",
                "DELETE FROM %1$s WHERE k IN (%2$s)",
                "REPLACE INTO %1$s SET n = 3, k = %2$s")) {
            String sql = template.formatted(table, key);
            assertThat(countSlots(sql)).as(sql).isEqualTo(1);
            assertThat(execute(cluster, sql))
                    .as(sql)
                    .isEqualTo(execute(single, sql))
                    .isNotEmpty()
                    .doesNotContain("updated 0");
        }
        assertSameRows("SELECT k, n FROM " + table + "%s");
        assertRowsAreOnTheirOwners(table);

        // A wrong key has the right shard a third of the time, but a transaction rejects any second key.
        try (Connection connection = twins.connectDriver()) {
            connection.setAutoCommit(false);
            String stored = readRows(single, "SELECT k FROM " + table + " WHERE k = " + key)
                    .get(0);
            String literal = (table.equals("binary_keys") ? "x'" : "'") + stored + "'";
            executeSql(connection, "DELETE FROM " + table + " WHERE k = " + literal);
            assertThat(execute(connection, "INSERT INTO " + table + " VALUES (" + key + ", 1)"))
                    .containsExactly("updated 1");
        }
    }

    @Test
    void constantExpressionNamesRowByItsId() throws SQLException {
        for (String sql : List.of(
                "UPDATE orders SET weight = 13 WHERE id = CAST('7' AS UNSIGNED)",
                "INSERT INTO users (user_id) VALUES (CAST('500' AS UNSIGNED))")) {
            assertThat(execute(cluster, sql)).isEqualTo(execute(single, sql)).containsExactly("updated 1");
        }
        assertSameRows("SELECT id, weight FROM orders%s");
        assertSameRows("SELECT user_id FROM users%s");
    }

    @Test
    void deleteWithPartitionRunsOnShardWithSuffix() throws SQLException {
        try (Connection server = twins.connectShard(2)) {
            executeSql(server, "ALTER TABLE items_b PARTITION BY HASH (user_id) PARTITIONS 1");
        }
        String condition = " WHERE user_id = "
                + twins.queryShards("SELECT user_id FROM items%s").stream()
                        .filter(row -> row.startsWith("s2|"))
                        .findFirst()
                        .orElseThrow()
                        .substring("s2|".length());
        executeSql(cluster, "DELETE FROM items PARTITION (p0)" + condition);
        executeSql(single, "DELETE FROM items" + condition);
        assertSameRows("SELECT * FROM items%s");
    }

    @Test
    void uuidParametersRouteInBatches() throws SQLException {
        for (Connection connection : List.of(cluster, single)) {
            for (String sql : List.of(
                    "INSERT INTO binary_keys VALUES (UUID_TO_BIN(?, ?), 0)",
                    "UPDATE binary_keys SET n = 9 WHERE k = UUID_TO_BIN(?, ?)")) {
                try (PreparedStatement statement = connection.prepareStatement(sql)) {
                    for (int i = 0; i < 30; i++) {
                        statement.setString(
                                1, UUID.nameUUIDFromBytes(new byte[] {(byte) i}).toString());
                        statement.setBoolean(2, i % 2 == 0);
                        statement.addBatch();
                    }
                    assertThat(statement.executeBatch()).containsOnly(1);
                }
            }
        }
        assertSameRows("SELECT k, n FROM binary_keys%s");
        assertRowsAreOnTheirOwners("binary_keys");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "DELETE FROM text_keys WHERE k = 'a' COLLATE utf8mb4_0900_ai_ci",
                "DELETE FROM binary_keys WHERE k = 'a' COLLATE utf8mb4_bin",
                "DELETE FROM text_keys WHERE k = 0 + 0",
                "DELETE FROM int_keys WHERE k = 1 = 0",
                "DELETE FROM int_keys WHERE NOT k = 1",
                "DELETE FROM int_keys WHERE n BETWEEN 0 AND k = 1",
                "DELETE FROM int_keys WHERE k = 1 AND n XOR 1",
                "DELETE FROM int_keys WHERE CASE WHEN n AND k = 1 AND n THEN 0 ELSE 1 END",
                "DELETE FROM int_keys WHERE NOW() + INTERVAL n AND k = 1 AND n DAY",
                "INSERT INTO binary_keys VALUES (UUID_TO_BIN(UUID()), 1)",
                "INSERT INTO binary_keys VALUES (CONCAT(CONVERT('a' USING latin1), 'é'), 1)",
                "INSERT INTO text_keys VALUES (CAST('abc' AS CHAR(2)), 1)",
                "INSERT INTO text_keys VALUES (_latin1'é', 1)",
                "INSERT INTO int_keys VALUES (CAST(1.5 AS SIGNED), 1)"
            })
    void rejectsWriteWhoseKeyIsUncertain(String sql) {
        assertThatThrownBy(() -> executeSql(cluster, sql)).isInstanceOf(SQLFeatureNotSupportedException.class);
    }

    private static int countSlots(String sql) throws SQLException {
        return cluster.unwrap(RoutedConnection.class).explain(sql).slots();
    }

    private static List<String> execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return statement.execute(sql)
                    ? readRows(statement.getResultSet())
                    : List.of("updated " + statement.getUpdateCount());
        }
    }

    private static void assertSameRows(String query) throws SQLException {
        assertThat(twins.queryShards(query).stream().map(row -> row.substring("s0|".length())))
                .containsExactlyInAnyOrderElementsOf(readRows(single, query.formatted("")));
    }

    private static String getSlotSql(String table) {
        return "(CRC32(" + (table.equals("folded_keys") ? "LOWER(k)" : "k") + ") * 2654435761 % 4294967296 DIV 262144)";
    }

    private static void assertRowsAreOnTheirOwners(String table) throws SQLException {
        for (Shard shard : twins.store.read().getShards()) {
            try (Connection server = twins.connectShard(shard.name().charAt(1) - '0')) {
                String misplaced = "SELECT k FROM " + table + shard.suffix() + " WHERE NOT "
                        + shard.slots().buildContainsSql(getSlotSql(table));
                assertThat(readRows(server, misplaced)).isEmpty();
            }
        }
    }
}
