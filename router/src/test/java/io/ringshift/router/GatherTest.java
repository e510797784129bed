package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests edge cases of cross-shard evaluation, and of statements that run in several steps on a shard. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public class GatherTest implements FixtureFactory {
    private final DifferentialFixture fixture = createFixture(DifferentialFixture.State.SPLIT);

    @AfterAll
    void close() {
        fixture.close();
    }

    private void assertMatchesSingleServer(String options, String sql) throws SQLException {
        try (Connection driver = fixture.connectDriver(options);
                Connection reference = fixture.connectReference()) {
            assertThat(DifferentialFixture.readRows(driver, sql))
                    .isNotEmpty()
                    .isEqualTo(DifferentialFixture.readRows(reference, sql));
        }
    }

    @Test
    void recursiveQueryDoesNotTruncateTextLongerThanFetchedValues() throws SQLException {
        assertMatchesSingleServer(
                "",
                "WITH RECURSIVE chain AS (SELECT friend, name, 0 n FROM users WHERE user_id = 6 UNION ALL"
                        + " SELECT u.friend, u.name, n + 1 FROM users u JOIN chain c ON u.user_id = c.friend WHERE n < 9) SELECT * FROM chain ORDER BY n");
    }

    @Test
    void unionWithTextPreservesBinaryValues() throws SQLException {
        assertMatchesSingleServer(
                "",
                "SELECT id, token FROM orders WHERE user_id = 31 UNION ALL SELECT id, note FROM orders WHERE user_id = 29 ORDER BY id");
    }

    @Test
    void preservesTextOutsideConnectionCharset() throws SQLException {
        assertMatchesSingleServer(
                "?characterEncoding=ISO-8859-1",
                "SELECT HEX(MAX(name)), COUNT(*) FROM users WHERE user_id % 9 = 7 GROUP BY name");
    }

    @Test
    void rejectsAmbiguousDstTimestamp() throws SQLException {
        String zone = SharedServers.uniqueName("zone");
        for (int server = 0; server < 2; server++) {
            // The clocks go back 200 seconds before the first order is seen.
            SharedServers.mysql(server)
                    .execute(
                            "mysql",
                            "INSERT INTO time_zone VALUES (NULL, 'N')",
                            "INSERT INTO time_zone_name VALUES ('" + zone + "', LAST_INSERT_ID())",
                            "INSERT INTO time_zone_transition_type VALUES (LAST_INSERT_ID(), 0, 7200, 1, 'S'), (LAST_INSERT_ID(), 1, 3600, 0, 'W')",
                            "INSERT INTO time_zone_transition VALUES (LAST_INSERT_ID(), 1, 0), (LAST_INSERT_ID(), 1700025000, 1)");
        }
        String sql = "SELECT UNIX_TIMESTAMP(seen), ROW_NUMBER() OVER (ORDER BY id) FROM orders WHERE id = ";
        try (Connection driver = fixture.connectDriver()) {
            DifferentialFixture.executeSql(driver, "SET time_zone = '" + zone + "'");

            assertThatThrownBy(() -> DifferentialFixture.readRows(driver, sql + 1))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining("seen");
            assertThat(DifferentialFixture.readRows(driver, sql + 2)).containsExactly("1700050400|1");
        }
    }

    @Test
    void readsTablesOfOneShardFromOneSnapshot() throws Exception {
        String pair =
                "SELECT COUNT(DISTINCT o.id) - COUNT(DISTINCT i.order_id) FROM orders o, items i WHERE o.id >= 900000 AND i.order_id >= 900000";
        try (Connection writer = fixture.connectDriver();
                Connection reader = fixture.connectDriver()) {
            reader.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
            FutureTask<Boolean> writes = new FutureTask<>(() -> {
                for (int id = 900_000; id < 900_150; id++) {
                    DifferentialFixture.executeSql(
                            writer,
                            "BEGIN",
                            "INSERT INTO orders (id, user_id) VALUES (" + id + ", 500)",
                            "INSERT INTO items VALUES (500, " + id + ", 0, '', 1)",
                            "COMMIT");
                }
                return true;
            });
            new Thread(writes).start();
            do {
                assertThat(DifferentialFixture.readRows(reader, pair)).containsExactly("0");
            } while (!writes.isDone());
            assertThat(writes.get()).isTrue();
        }
    }

    @Test
    void updateFindsRowReinsertedUnderAnotherKeyAfterSnapshot() throws SQLException {
        try (Connection old = fixture.connectDriver("?commit=best-effort");
                Connection other = fixture.connectDriver()) {
            DifferentialFixture.executeSql(other, "INSERT INTO orders (id, user_id) VALUES (800000, 600)");
            DifferentialFixture.executeSql(old, "BEGIN", "SELECT id FROM orders");
            DifferentialFixture.executeSql(
                    other,
                    "DELETE FROM orders WHERE id = 800000",
                    "INSERT INTO orders (id, user_id) VALUES (800000, 601)");

            DifferentialFixture.executeSql(old, "UPDATE orders SET note = 'found' WHERE id = 800000", "COMMIT");

            assertThat(fixture.queryShards("SELECT user_id FROM orders%s WHERE note = 'found'"))
                    .containsExactly("s" + fixture.getShardIndex(601) + "|601");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @Tag("long")
    protected void deadlockInUnreadRowsFailsCommit(boolean closesFirst) throws Exception {
        long user = fixture.findUserOnShard(1);
        try (Connection driver = fixture.connectDriver();
                Statement statement = driver.createStatement();
                Connection competitor = fixture.connectShard(1)) {
            long last = Long.parseLong(DifferentialFixture.readRows(competitor, "SELECT MAX(id) FROM orders")
                    .get(0));
            // The competing transaction has changed more rows, so the server rolls back the driver's transaction.
            DifferentialFixture.executeSql(
                    competitor,
                    "BEGIN",
                    "UPDATE items SET quantity = quantity + 1",
                    "SELECT id FROM orders WHERE id = " + last + " FOR UPDATE");
            DifferentialFixture.executeSql(driver, "BEGIN", "UPDATE users SET friend = -1 WHERE user_id = " + user);
            FutureTask<List<String>> blockedQuery = new FutureTask<>(() -> DifferentialFixture.readRows(
                    competitor, "SELECT 1 FROM users WHERE user_id = " + user + " FOR UPDATE"));
            new Thread(blockedQuery).start();
            ResultSet rows = statement.executeQuery(
                    "SELECT id, REPEAT('x', 200000) FROM orders WHERE id < 1000 OR id = " + last + " FOR UPDATE");
            if (closesFirst) {
                rows.close();
            }

            assertThatThrownBy(() -> DifferentialFixture.executeSql(driver, "COMMIT"))
                    .hasMessageContaining("deadlock");
            assertThat(blockedQuery.get()).containsExactly("1");
        }
    }
}
