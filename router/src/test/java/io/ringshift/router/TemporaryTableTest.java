package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(60)
class TemporaryTableTest {
    private static final DifferentialFixture FIXTURE = new DifferentialFixture(DifferentialFixture.State.SPLIT);
    private static final List<String> SCRIPT = """
            CREATE TEMPORARY TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT, note VARCHAR(20) DEFAULT 'x')
            INSERT INTO t (user_id) VALUES (1), (2), (3), (5), (10)
            SELECT LAST_INSERT_ID() AS last
            SELECT * FROM t
            SELECT t.id, COUNT(*) FROM t JOIN orders o USING (user_id) GROUP BY t.id
            SELECT name FROM users WHERE user_id IN (SELECT user_id FROM t)
            UPDATE t JOIN users u USING (user_id) SET t.note = u.country
            SELECT * FROM t
            UPDATE orders o JOIN t USING (user_id) SET o.note = t.note
            SELECT id, note FROM orders
            DELETE t FROM t JOIN users u USING (user_id) WHERE u.country = 'de'
            INSERT INTO t SELECT user_id + 100, user_id, country FROM users WHERE user_id > 30
            INSERT INTO items SELECT user_id, 9000, id, note, 1 FROM t
            SELECT * FROM items WHERE order_id = 9000
            ALTER TABLE t ADD COLUMN score INT DEFAULT 7, RENAME TO renamed
            CREATE INDEX by_score ON renamed (score)
            INSERT INTO renamed SELECT user_id + 200, user_id, country, 1 FROM users WHERE user_id < 9
            SELECT * FROM renamed
            TRUNCATE renamed
            SELECT COUNT(*) FROM renamed
            CREATE TEMPORARY TABLE copy LIKE orders
            INSERT INTO copy SELECT * FROM orders WHERE id < 50
            SELECT * FROM copy
            CREATE TEMPORARY TABLE totals (extra INT DEFAULT 3, PRIMARY KEY (user_id)) AS SELECT user_id, SUM(amount) AS total, COUNT(*) FROM orders GROUP BY user_id
            SELECT * FROM totals
            CREATE TEMPORARY TABLE IF NOT EXISTS totals SELECT user_id FROM orders
            CREATE TEMPORARY TABLE joined (SELECT u.name, total FROM users u JOIN totals USING (user_id))
            SELECT * FROM joined
            CREATE TEMPORARY TABLE viewed SELECT * FROM paid
            SELECT * FROM viewed
            CREATE TEMPORARY TABLE firsts (UNIQUE (user_id)) IGNORE SELECT user_id FROM orders
            SELECT * FROM firsts
            CREATE TEMPORARY TABLE labels TABLE countries
            SELECT * FROM labels
            CREATE TEMPORARY TABLE coupons (shadow INT)
            INSERT INTO coupons SELECT user_id FROM users
            SELECT * FROM coupons
            DROP TEMPORARY TABLE coupons
            SELECT * FROM coupons
            DROP TABLE renamed, copy
            DROP TEMPORARY TABLE IF EXISTS totals, joined, viewed, firsts, labels, missing
            """.lines().toList();

    @AfterAll
    static void closeFixture() {
        FIXTURE.close();
    }

    private static String buildUpdate(int shard, String nick) {
        return "UPDATE users SET nick = '" + nick + "' WHERE user_id = " + FIXTURE.findUserOnShard(shard);
    }

    private static long readConnectionId(Connection connection) throws SQLException {
        return Long.parseLong(readRows(connection, "SELECT CONNECTION_ID()").get(0));
    }

    private static void assertSameAnswersToScript(DifferentialFixture fixture) throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            comparison.compareAll(SCRIPT.toArray(String[]::new));
            assertThat(comparison.rejections).isEmpty();
            assertThat(comparison.errors).isEmpty();
            comparison.compareAll(
                    "SELECT * FROM totals",
                    "CREATE TEMPORARY TABLE failed (UNIQUE (user_id)) SELECT user_id FROM orders",
                    "SELECT * FROM failed");
            assertThat(comparison.errors).hasSize(3);
            comparison.assertNoDifference("temporary tables", 0, 10);
        }
    }

    @Test
    void answersAsOneServer() throws SQLException {
        assertSameAnswersToScript(FIXTURE);
    }

    @Test
    @Tag("long")
    void answersAsOneServerInEveryClusterState() throws SQLException {
        for (String state : List.of("UNSPLIT", "MOVING", "FIXED")) {
            try (DifferentialFixture fixture = new DifferentialFixture(DifferentialFixture.State.valueOf(state))) {
                assertSameAnswersToScript(fixture);
            }
        }
    }

    @Test
    void takesPartInTransactionsAcrossShards() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "")) {
            comparison.compareAll(
                    "BEGIN",
                    buildUpdate(1, "late"),
                    "DROP TEMPORARY TABLE IF EXISTS log",
                    "CREATE TEMPORARY TABLE log (n INT)",
                    "INSERT INTO log VALUES (1)",
                    buildUpdate(2, "late"),
                    "COMMIT");
            for (String end : List.of("ROLLBACK", "COMMIT")) {
                comparison.compareAll(
                        "BEGIN",
                        buildUpdate(2, end),
                        "INSERT INTO log VALUES (2)",
                        "SAVEPOINT a",
                        "INSERT INTO log VALUES (3)",
                        "ROLLBACK TO a",
                        buildUpdate(1, end),
                        buildUpdate(0, end),
                        end,
                        "SELECT * FROM log",
                        "SELECT user_id, nick FROM users");
            }
            comparison.compareAll("START TRANSACTION READ ONLY", "INSERT INTO log VALUES (4)", "COMMIT", "TABLE log");
            comparison.assertNoDifference("temporary tables in transactions", 0, 0);
        }
        assertThat(FIXTURE.queryShards("SELECT COUNT(*) FROM users%s WHERE nick = 'COMMIT'"))
                .containsExactly("s0|1", "s1|1", "s2|1");
    }

    @Test
    void needsNoAtomicCommit() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "?commit=single-key")) {
            comparison.compareAll(
                    "CREATE TEMPORARY TABLE names SELECT user_id, name FROM users",
                    "BEGIN",
                    "DELETE FROM names WHERE user_id > 5",
                    buildUpdate(1, "single"),
                    "INSERT INTO names SELECT user_id, nick FROM users",
                    "COMMIT",
                    "SELECT * FROM names");
            comparison.assertNoDifference("temporary tables with a single key", 0, 0);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"sql_select_limit", "max_join_size"})
    void hidesAPermanentTableIfCreatedUnderARowLimit(String variable) throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "")) {
            comparison.runOnBoth("SET " + variable + " = 1");
            comparison.runOnBoth("CREATE TEMPORARY TABLE coupons (user_id BIGINT, a INT DEFAULT 2, b INT DEFAULT 3)");
            comparison.runOnBoth("SET " + variable + " = DEFAULT");
            comparison.runOnBoth("INSERT INTO coupons (user_id) VALUES (1), (2), (3)");
            comparison.assertSameAnswers(
                    "SELECT * FROM coupons",
                    "SELECT c.*, u.name FROM coupons c JOIN users u USING (user_id)",
                    "SELECT b, u.name FROM coupons JOIN users u USING (user_id)");
        }
    }

    @Test
    void describesTables() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "")) {
            comparison.runOnBoth("CREATE TEMPORARY TABLE described (id INT PRIMARY KEY, label TEXT)");
            comparison.assertSameAnswers(
                    "DESCRIBE described", "SHOW CREATE TABLE described", "SHOW INDEX FROM described");
        }
    }

    @Test
    @Tag("long")
    void reportsTableAsLostOnceHomeShardHasChanged() throws SQLException {
        try (DifferentialFixture fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
                Connection connection = fixture.connectDriver()) {
            executeSql(connection, "CREATE TEMPORARY TABLE t (n INT)");
            fixture.store.update(current -> current.next(draft -> draft.home("s1")));
            await().untilAsserted(() -> assertThatThrownBy(() -> executeSql(connection, "SELECT * FROM t"))
                    .hasMessageContaining("was lost"));
            executeSql(connection, "CREATE TEMPORARY TABLE t SELECT 1 AS n");
            assertThat(readRows(connection, "SELECT * FROM t")).containsExactly("1");
        }
    }

    @Test
    void rejectsWhatItCannotDoSafely() throws SQLException {
        FIXTURE.assertRejected("CREATE TEMPORARY TABLE orders (n INT)", "name of the registered table");
        try (Connection connection = FIXTURE.connectDriver()) {
            executeSql(connection, "BEGIN", buildUpdate(1, "x"), "SELECT * FROM coupons");
            assertThatThrownBy(() -> executeSql(connection, "CREATE TEMPORARY TABLE t (n INT)"))
                    .hasMessageContaining("before the transaction's first statement");
            executeSql(connection, "ROLLBACK", "BEGIN", buildUpdate(1, "x"), "CREATE TEMPORARY TABLE t (n INT)");
            assertThatThrownBy(() -> executeSql(connection, buildUpdate(0, "x")))
                    .hasMessageContaining("before the transaction's first statement");
            executeSql(connection, "ROLLBACK");
            assertThatThrownBy(() -> executeSql(connection, "ALTER TABLE t RENAME TO users"))
                    .hasMessageContaining("name of the registered table");
        }
    }

    @Test
    void keepsTablesThatProcedureCreates() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "")) {
            comparison.runOnBoth(
                    "CREATE PROCEDURE inner_call() CREATE TEMPORARY TABLE report SELECT user_id, percent FROM coupons",
                    "CREATE PROCEDURE outer_call() CALL inner_call()",
                    "CREATE PROCEDURE drop_report() DROP TEMPORARY TABLE report",
                    "CALL outer_call()");
            comparison.assertSameAnswers("SELECT name, percent FROM report JOIN users USING (user_id)");
            comparison.runOnBoth("CALL drop_report()", "CALL outer_call()");
            comparison.assertSameAnswers("SELECT * FROM report");
        }
    }

    @Test
    void hidesTablesFromOtherSessionsAndLeavesThemThePool() throws SQLException {
        List<Connection> holders = new ArrayList<>();
        try (Connection other = FIXTURE.connectDriver("?poolSize=1")) {
            for (int i = 0; i < 8; i++) {
                holders.add(FIXTURE.connectDriver("?poolSize=1"));
                executeSql(holders.get(i), "CREATE TEMPORARY TABLE own SELECT " + i + " AS n");
            }
            assertThatThrownBy(() -> executeSql(other, "SELECT * FROM own")).hasMessageContaining("doesn't exist");
            for (String sql :
                    List.of("CREATE TEMPORARY TABLE own (n INT)", "DO GET_LOCK('x', 0)", "LOCK TABLES users READ")) {
                assertThatThrownBy(() -> executeSql(other, sql)).hasMessageContaining("limit of 8 sessions");
            }
            assertThat(readRows(holders.get(5), "SELECT n FROM own")).containsExactly("5");

            executeSql(holders.get(0), "DROP TABLE own");
            executeSql(other, "CREATE TEMPORARY TABLE own (n INT)");
            holders.get(1).close();
            assertThatThrownBy(() -> executeSql(holders.get(0), "SELECT * FROM own"))
                    .hasMessageContaining("doesn't exist");
            executeSql(holders.get(0), "CREATE TEMPORARY TABLE own (n INT)");
        } finally {
            for (Connection holder : holders) {
                holder.close();
            }
        }
    }

    @Test
    void reportsLostTableInsteadOfUsingTheOneThatItHid() throws SQLException {
        try (Connection connection = FIXTURE.connectDriver()) {
            executeSql(connection, "CREATE TEMPORARY TABLE coupons (n INT)");
            SharedServers.mysql(0).execute("", "KILL " + readConnectionId(connection));
            assertThatThrownBy(() -> executeSql(connection, "DELETE FROM coupons"))
                    .isInstanceOf(SQLException.class);
            for (int i = 0; i < 2; i++) {
                assertThatThrownBy(() -> executeSql(connection, "DELETE FROM coupons"))
                        .hasMessageContaining("was lost");
                assertThatThrownBy(() -> executeSql(connection, "CREATE TEMPORARY TABLE coupons (n INT, n INT)"))
                        .hasMessageContaining("Duplicate column");
            }
            assertThat(readRows(connection, "SELECT COUNT(*) FROM users")).containsExactly("40");
            executeSql(connection, "DROP TABLE coupons");
            assertThat(readRows(connection, "SELECT COUNT(*) FROM coupons")).containsExactly("12");
        }
    }

    @Test
    @Tag("long")
    void runsStatementsWhileResultIsStreamingAndDoesNotReloadSchema() throws SQLException {
        try (Connection connection = FIXTURE.connectDriver();
                Connection home = FIXTURE.connectShard(0);
                Statement streaming = connection.createStatement();
                PreparedStatement insert = connection.prepareStatement("INSERT INTO seen VALUES (?)")) {
            executeSql(
                    connection,
                    "CREATE TEMPORARY TABLE source SELECT id, REPEAT('x', 10000) AS padding FROM orders",
                    "CREATE TEMPORARY TABLE seen (id INT)");
            String countReloads = "SELECT SUM(count_star) FROM performance_schema.events_statements_summary_by_digest"
                    + " WHERE schema_name = DATABASE() AND digest_text LIKE '%`referential_constraints`%'";
            long reloadCount = Long.parseLong(readRows(home, countReloads).get(0));
            streaming.setFetchSize(Integer.MIN_VALUE);
            ResultSet rows = streaming.executeQuery("SELECT id, padding FROM source");
            while (rows.next()) {
                insert.setInt(1, rows.getInt(1));
                insert.executeUpdate();
            }
            for (int i = 0; i < 3; i++) {
                assertThat(readRows(connection, "SELECT COUNT(*) FROM seen JOIN orders USING (id)"))
                        .containsExactly("300");
            }
            // The periodic reload may fall into this test.
            assertThat(Long.parseLong(readRows(home, countReloads).get(0))).isLessThanOrEqualTo(reloadCount + 1);
        }
    }

    @Test
    @Tag("long")
    void survivesCutoverWithoutDelayingIt() throws SQLException {
        try (DifferentialFixture fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
                Connection connection = fixture.connectDriver()) {
            long user = fixture.findUserOnShard(0);
            executeSql(connection, "CREATE TEMPORARY TABLE chosen SELECT user_id FROM users WHERE user_id = " + user);

            assertThat(fixture.tryMoveUser(user, 1, Duration.ofSeconds(30))).isTrue();

            executeSql(connection, "UPDATE users JOIN chosen USING (user_id) SET nick = 'moved'");
            assertThat(fixture.queryShards("SELECT user_id FROM users%s WHERE nick = 'moved'"))
                    .containsExactly("s1|" + user);
        }
    }
}
