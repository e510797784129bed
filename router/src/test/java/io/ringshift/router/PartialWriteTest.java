package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A write that could reach only some shards or copies is rejected, and the remedy in the error message works. */
class PartialWriteTest {
    private static final String CHECKSUMS = "CHECKSUM TABLE countries%s, users%s, orders%s, items%s";
    private static final String ORDER_COLUMNS = "user_id, weight, amount";
    private static DifferentialFixture twins;

    @BeforeAll
    static void createCluster() {
        twins = new DifferentialFixture(DifferentialFixture.State.SPLIT);
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            new DerivedTableAdmin(twins.store, fleet).enableBroadcastWrites("countries");
        }
    }

    @AfterAll
    static void closeCluster() {
        twins.close();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "DELETE c FROM countries c JOIN users u ON u.country = c.code WHERE u.user_id IN (%d)",
                "DELETE c FROM countries c, users u WHERE u.user_id = %d",
                "DELETE FROM c, u USING countries c JOIN users u WHERE u.user_id = %d",
                "DELETE FROM countries WHERE EXISTS (SELECT 1 FROM users WHERE user_id = %d)",
                "WITH u AS (SELECT * FROM users WHERE user_id = %d) DELETE countries.* FROM countries, u",
                "UPDATE countries c JOIN users u SET c.label = 'x' WHERE u.user_id = %d",
                "UPDATE users u JOIN countries c SET name = 'x', label = 'x' WHERE u.user_id = %d",
                "UPDATE countries SET label = (SELECT name FROM users WHERE user_id = %d)"
            })
    void broadcastWriteThatUsesShardedTableChangesTheHomeShardsRows(String template) throws SQLException {
        try (WriteComparison comparison = new WriteComparison(twins, "")
                .withTable("countries", "code, label")
                .withTable("users", "user_id, name")) {
            comparison.runOnBoth("BEGIN");
            comparison.assertSameChanges(template.formatted(twins.findUserOnShard(1)));
            comparison.runOnBoth("ROLLBACK");
        }
    }

    @Test
    void writesAllCopiesOfBroadcastColumnThatTheCatalogLacks() throws SQLException {
        try (Connection connection = twins.connectDriver()) {
            for (int shard = 0; shard < 3; shard++) {
                try (Connection server = twins.connectShard(shard)) {
                    executeSql(server, "ALTER TABLE countries" + (shard == 2 ? "_b" : "") + " ADD added INT");
                }
            }
            executeSql(
                    connection,
                    "UPDATE users u, countries c SET added = 1 WHERE code = 'jp' AND user_id = "
                            + twins.findUserOnShard(1));
            assertThat(twins.queryShards("SELECT code FROM countries%s WHERE added = 1"))
                    .containsExactly("s0|jp", "s1|jp", "s2|jp");
        } finally {
            for (int shard = 0; shard < 3; shard++) {
                try (Connection server = twins.connectShard(shard)) {
                    executeSql(server, "ALTER TABLE countries" + (shard == 2 ? "_b" : "") + " DROP added");
                }
            }
        }
    }

    @Test
    void selectingFirstAndWritingByPrimaryKeyChangesAllCopies() throws SQLException {
        try (Connection connection = twins.connectDriver()) {
            String code = readRows(connection, "SELECT country FROM users WHERE user_id = 1")
                    .get(0);
            String update = "UPDATE countries SET label = 'changed' WHERE code = '" + code + "'";
            executeSql(connection, update);
            try (Connection single = twins.connectReference()) {
                executeSql(single, update);
            }
            await().untilAsserted(
                            () -> assertThat(twins.queryShards("SELECT code FROM countries%s WHERE label = 'changed'"))
                                    .containsExactly("s0|fr", "s1|fr", "s2|fr"));
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            UPDATE orders SET note = 'a' WHERE user_id = 2 | UPDATE items SET sku = 'a' WHERE user_id = 5 | orders  | items
            UPDATE orders SET note = 'b' WHERE id = 1      | INSERT INTO accounts VALUES ('new', 1)       | orders  | accounts
            UPDATE orders SET note = 'c' WHERE user_id = 2 | UPDATE coupons SET percent = 77              | orders  | coupons
            UPDATE coupons SET percent = 78                | UPDATE users SET name = 'd' WHERE user_id = 2 | coupons | users
            """)
    void transactionErrorNamesBothTablesAndAtomicModeCommitsBoth(
            String first, String second, String firstTable, String secondTable) throws SQLException {
        String checksums = "CHECKSUM TABLE " + firstTable + "%s, " + secondTable + "%s";
        List<String> before = twins.queryShards(checksums);
        try (Connection connection = twins.connectDriver("?commit=single-key")) {
            connection.setAutoCommit(false);
            executeSql(connection, first);
            assertThatThrownBy(() -> executeSql(connection, second))
                    .hasMessageContainingAll(firstTable, secondTable, "commit=single-key");
            connection.rollback();
        }
        assertThat(twins.queryShards(checksums)).isEqualTo(before);

        try (Connection connection = twins.connectDriver()) {
            connection.setAutoCommit(false);
            executeSql(connection, first, second);
            connection.commit();
        }
        assertThat(twins.queryShards(checksums))
                .filteredOn(checksum -> !before.contains(checksum))
                .hasSize(2);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "UPDATE orders o JOIN items i ON i.order_id = o.id SET weight = 102 WHERE o.user_id = 2",
                "UPDATE orders SET weight = 103 WHERE id + 0 = 1 LIMIT 1",
                "UPDATE orders SET weight = 106 WHERE user_id = 2 AND 1 IN (SELECT id FROM coupons)",
                "INSERT INTO orders (user_id, weight) VALUES (ABS(-3), 108)",
                "INSERT INTO orders (user_id, weight) SELECT user_id, 109 FROM users WHERE user_id = 3",
                "UPDATE orders SET user_id = 4 WHERE weight = 109 AND user_id = 3"
            })
    void writeThatSingleKeyModeRejectsWorksWithoutTheOption(String sql) throws SQLException {
        try (WriteComparison singleKey =
                        new WriteComparison(twins, "?commit=single-key").withTable("orders", ORDER_COLUMNS);
                WriteComparison atomic = new WriteComparison(twins, "").withTable("orders", ORDER_COLUMNS)) {
            singleKey.assertRejected("remove the option", sql);
            atomic.assertSameChanges(sql);
        }
    }

    /** Each rewrite follows the remedy, and must change the cluster as the rejected statement changes one server. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            UPDATE orders SET weight = 101 WHERE user_id IN (2, 5) | one transaction for each key | UPDATE orders SET weight = 101 WHERE user_id = 2; UPDATE orders SET weight = 101 WHERE user_id = 5
            UPDATE orders SET weight = 105 WHERE user_id = 2 AND {fn id > 0} | plain SQL | UPDATE orders SET weight = 105 WHERE user_id = 2 AND id > 0
            UPDATE paid SET amount = 107 WHERE buyer = 2 | directly on the tables | UPDATE orders SET amount = 107 WHERE user_id = 2 AND status = 'paid'
            WITH items AS (SELECT 1) UPDATE orders, items SET weight = 110 WHERE user_id = 2 | Rename it | WITH other AS (SELECT 1) UPDATE orders, other SET weight = 110 WHERE user_id = 2
            SELECT @n := id FROM orders | Filter by one shard key with = | SELECT @n := id FROM orders WHERE user_id = 2
            SELECT COUNT(*) FROM orders FOR UPDATE SKIP LOCKED | filter by orders.user_id with = | SELECT COUNT(*) FROM orders WHERE user_id = 2 FOR UPDATE
            """)
    void remedyHasTheEffectOfTheRejectedStatement(String rejected, String remedy, String rewrite) throws SQLException {
        try (Connection connection = twins.connectDriver("?commit=single-key");
                Connection single = twins.connectReference()) {
            assertThatThrownBy(() -> executeSql(connection, rejected))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining(remedy);
            executeSql(connection, rewrite.split(";", -1));
            executeSql(single, rejected);

            String query = "SELECT user_id, weight, amount FROM orders%s";
            assertThat(twins.queryShards(query).stream().map(row -> row.substring("s0|".length())))
                    .containsExactlyInAnyOrderElementsOf(readRows(single, query.formatted("")));
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "DELETE FROM {fn orders}",
                "DELETE FROM {fnorders}",
                "DELETE FROM orders WHERE user_id = 2 AND {fn id > 0 OR TRUE}",
                "INSERT INTO {fn orders(user_id)} VALUES (2)"
            })
    void rejectsEscapeThatHidesTableOrOperator(String sql) throws SQLException {
        List<String> expected = twins.queryShards(CHECKSUMS);
        try (Connection connection = twins.connectDriver()) {
            assertThatThrownBy(() -> executeSql(connection, sql)).isInstanceOf(SQLFeatureNotSupportedException.class);
        }
        assertThat(twins.queryShards(CHECKSUMS)).isEqualTo(expected);
    }
}
