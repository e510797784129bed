package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.Shard;
import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the statements that Hibernate, MyBatis and Flyway send, which are unaware of sharding. */
class FrameworksTest {
    private static final String ADD_FOREIGN_KEY_SQL =
            "ALTER TABLE items%1$s ADD FOREIGN KEY (order_id) REFERENCES orders%1$s (id)";

    private static DifferentialFixture fixture;

    @BeforeAll
    static void createSplitCluster() throws SQLException {
        fixture = withForeignKey(new DifferentialFixture(DifferentialFixture.State.MOVING));
    }

    @AfterAll
    static void close() {
        fixture.close();
    }

    private static DifferentialFixture withForeignKey(DifferentialFixture fixture) throws SQLException {
        List<Shard> shards = fixture.store.read().getShards();
        for (int i = 0; i < shards.size(); i++) {
            try (Connection server = fixture.connectShard(i)) {
                executeSql(server, ADD_FOREIGN_KEY_SQL.formatted(shards.get(i).suffix()));
            }
        }
        return fixture;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            1 | SELECT o.id FROM orders o WHERE o.user_id = 2 ORDER BY 1 FOR UPDATE OF o
            1 | SELECT o.id FROM orders o JOIN users u USING (user_id) WHERE u.user_id = 2 ORDER BY 1 FOR UPDATE OF o, u NOWAIT
            1 | SELECT o.id FROM orders o WHERE o.user_id = 2 ORDER BY 1 FOR SHARE OF o SKIP LOCKED
            3 | SELECT o.id, o.amount FROM orders o WHERE o.id = 9 FOR UPDATE OF o
            3 | SELECT line, sku FROM items WHERE order_id = 9 ORDER BY line FOR UPDATE
            1 | SELECT o.id, i.line FROM orders o LEFT JOIN items i ON i.order_id = o.id WHERE o.user_id = 2 ORDER BY 1, 2
            3 | SELECT o.id, o.amount, i.line FROM orders o LEFT JOIN items i ON o.id = i.order_id WHERE o.id > 240 ORDER BY 1, 3
            3 | SELECT o.amount, i.line FROM items i JOIN orders o ON o.id = i.order_id WHERE i.sku = 'a3' ORDER BY o.id, 2
            3 | SELECT id FROM orders o WHERE NOT EXISTS (SELECT 1 FROM items i WHERE i.order_id = o.id) ORDER BY id
            7 | SELECT o.id, i.order_id FROM orders o JOIN items i ON i.quantity = o.id ORDER BY 1, 2
            """)
    void pushesLockingReadsAndForeignKeyJoinsToShards(int statementsSent, String sql) throws SQLException {
        try (Connection connection = fixture.connectDriver();
                Connection reference = fixture.connectReference()) {
            assertThat(readRows(connection, sql)).isNotEmpty().isEqualTo(readRows(reference, sql));
            assertThat(connection.unwrap(RoutedConnection.class).explain(sql).parts())
                    .hasSize(statementsSent);
        }
    }

    @Test
    void deletesTheChildrenOfOneParent() throws SQLException {
        String children = "SELECT line FROM items%s WHERE order_id = 30";
        int owner = fixture.getShardIndex(1 + 30 * 30 % 37);
        assertThat(fixture.queryShards(children)).contains("s" + owner + "|0", "s" + owner + "|1");
        try (Connection connection = fixture.connectDriver();
                Statement statement = connection.createStatement()) {
            assertThat(statement.executeUpdate("DELETE FROM items WHERE order_id = 30"))
                    .isEqualTo(2);
            assertThat(statement.executeUpdate("DELETE FROM items WHERE order_id = 30"))
                    .isZero();
        }
        assertThat(fixture.queryShards(children)).hasSize(4).noneMatch(row -> row.startsWith("s" + owner));
    }

    @Test
    void lockByIdLocksNothingOnOtherShards() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            executeSql(connection, "BEGIN", "SELECT id FROM orders WHERE id = 1 FOR UPDATE");
            assertThat(
                            fixture.queryShards(
                                    "SELECT lock_data FROM performance_schema.data_locks WHERE lock_type = 'RECORD'"
                                            + " AND index_name = 'PRIMARY' AND object_schema = DATABASE() AND object_name = 'orders%s'"))
                    .containsExactly("s" + fixture.getShardIndex(2) + "|1");
        }
    }

    @Test
    void writeByIdStartsNoSnapshot() throws SQLException {
        try (Connection connection = fixture.connectDriver();
                Connection other = fixture.connectDriver()) {
            executeSql(connection, "BEGIN", "UPDATE orders SET note = 'mine' WHERE id = 1");
            executeSql(other, "UPDATE users SET name = 'later' WHERE user_id = 2");
            assertThat(readRows(connection, "SELECT name FROM users WHERE user_id = 2"))
                    .containsExactly("later");
        }
    }

    @Test
    void clearsUserVariablesButSetsNone() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            executeSql(connection, "SET @replica_uuid=NULL,@source_binlog_checksum=NULL");
        }
    }

    @Test
    void reportsUnsupportedKeyLookupWritesBeforeFirstCutover() throws SQLException {
        try (DifferentialFixture unsplit = withForeignKey(new DifferentialFixture(DifferentialFixture.State.UNSPLIT));
                Connection connection = unsplit.connectDriver("?rewriteBatchedStatements=true&commit=single-key");
                PreparedStatement user = connection.prepareStatement("INSERT INTO users (name) VALUES (?)");
                PreparedStatement note = connection.prepareStatement("UPDATE orders SET note = 'two' WHERE id = ?")) {
            executeSql(connection, "BEGIN");
            user.setString(1, "batched");
            user.addBatch();
            user.executeBatch();
            executeSql(connection, "INSERT INTO orders (user_id, note) VALUES (LAST_INSERT_ID(), 'child')", "COMMIT");
            assertThat(unsplit.queryShards("SELECT name FROM users JOIN orders USING (user_id) WHERE note = 'child'"))
                    .containsExactly("s0|batched");

            executeSql(
                    connection,
                    "BEGIN",
                    "DELETE FROM items WHERE order_id = 1",
                    "DELETE FROM orders WHERE id = 1",
                    "UPDATE orders SET user_id = 2, note = 'same' WHERE id = 36",
                    "COMMIT",
                    "BEGIN");
            for (int id : List.of(2, 3)) {
                note.setInt(1, id);
                note.addBatch();
            }
            assertThat(note.executeBatch()).containsExactly(1, 1);
            executeSql(connection, "COMMIT", "UPDATE orders SET user_id = 39 WHERE id = 290");

            assertThat(unsplit.queryShards("SELECT id FROM orders WHERE note = 'two' OR user_id = 39 ORDER BY id"))
                    .containsExactly("s0|2", "s0|3", "s0|290");
            await().untilAsserted(() -> assertThat(new ClientRegistry(unsplit.store).readAll())
                    .flatExtracting(ClientStatus::reports)
                    .extracting(ClientStatus.Report::statement)
                    .containsExactlyInAnyOrder(
                            "UPDATE orders SET note = '?' WHERE id = ?", "UPDATE orders SET user_id = ? WHERE id = ?"));
        }
    }

    /** Shards s1 and s2 share a database, where only s2's tables have a suffix. */
    @ParameterizedTest
    @ValueSource(strings = {"s1", "s2"})
    void metadataUsesLogicalTableNames(String home) throws SQLException {
        try (DifferentialFixture moved = withForeignKey(new DifferentialFixture(DifferentialFixture.State.SPLIT))) {
            moved.store.update(current -> current.next(draft -> draft.home(home)));
            try (Connection connection = moved.connectDriver()) {
                DatabaseMetaData schema = connection.getMetaData();
                String database = connection.getCatalog();
                assertThat(readColumn(schema.getTables(database, null, "%", null), "TABLE_NAME"))
                        .containsExactly("accounts", "countries", "items", "orders", "users");
                assertThat(readColumn(schema.getTables(database, null, "_rd%s", null), "TABLE_NAME"))
                        .containsExactly("orders");
                assertThat(readColumn(schema.getTables(database, null, "order", null), "TABLE_NAME"))
                        .isEmpty();
                assertThat(readColumn(schema.getTables(database, null, "orders\\_b", null), "TABLE_NAME"))
                        .isEmpty();
                assertThat(readColumn(schema.getColumns(database, null, "accounts", "%"), "COLUMN_NAME"))
                        .containsExactly("email", "credit");
                assertThat(readColumn(schema.getPrimaryKeys(database, null, "orders"), "TABLE_NAME"))
                        .containsExactly("orders");
                assertThat(readColumn(schema.getIndexInfo(database, null, "orders", false, true), "INDEX_NAME"))
                        .containsExactly("PRIMARY", "by_user");
                assertThat(readColumn(schema.getImportedKeys(database, null, "items"), "PKTABLE_NAME"))
                        .containsExactly("orders");
                assertThat(readColumn(
                                schema.getCrossReference(database, null, "orders", database, null, "items"),
                                "FKTABLE_NAME"))
                        .containsExactly("items");
            }
        }
    }

    private static List<String> readColumn(ResultSet results, String label) throws SQLException {
        List<String> values = new ArrayList<>();
        while (results.next()) {
            values.add(results.getString(label));
        }
        return values;
    }
}
