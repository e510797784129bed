package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.ringshift.mysql.ConnectionFactory;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.SessionSettings;
import io.ringshift.mysql.SystemTimeZone;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** No state of a server, or of a pooled connection's previous borrower, reaches an application's session. */
class SessionStateTest {
    private static final String ORDERS = "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL,"
            + " note VARCHAR(40), created TIMESTAMP NULL)";
    private static final String[] UNUSUAL_DEFAULTS = {
        "--autocommit=0",
        "--completion-type=RELEASE",
        "--default-time-zone=-08:00",
        "--sql-mode=NO_BACKSLASH_ESCAPES,ANSI_QUOTES,PIPES_AS_CONCAT",
        "--transaction-isolation=READ-COMMITTED",
        "--div-precision-increment=9",
        "--default-week-format=3",
        "--lc-time-names=de_DE",
        "--group-concat-max-len=4",
        "--sync-binlog=0"
    };
    private static final String SETTINGS_QUERY = "SELECT created, note, 1 / 3, WEEK('2021-01-01'), MONTHNAME(created),"
            + " 'a' || 'b', \"text\", @@transaction_isolation, @@group_concat_max_len FROM orders WHERE user_id = ";

    private static MysqlServer unusual;

    @BeforeAll
    static void startServer() {
        unusual = MysqlServer.start(UNUSUAL_DEFAULTS);
    }

    @AfterAll
    static void stopServer() {
        unusual.close();
    }

    private static TestCluster createCluster(int unusualShard, String... schema) {
        return new TestCluster(
                shard -> shard == unusualShard ? unusual : SharedServers.mysql(0),
                SharedServers.zooKeeper().connectString(),
                SharedServers.uniqueName("shop"),
                schema);
    }

    private static List<String> query(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return TestCluster.readRows(statement.executeQuery(sql));
        }
    }

    private static void execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    @Test
    void storesWritesOnAServerWhoseDefaultIsNotAutoCommit() throws SQLException {
        try (TestCluster cluster = createCluster(0, ORDERS);
                Connection application = cluster.openDriverConnection("?poolSize=1")) {
            execute(application, "INSERT INTO orders (user_id) VALUES (1)");
            assertThat(cluster.query(0, "SELECT user_id FROM orders")).containsExactly("1");
            assertThat(cluster.query(0, "SELECT client FROM _ringshift_connections"))
                    .isNotEmpty();

            application.setAutoCommit(false);
            for (int userId = 2; userId <= 3; userId++) {
                execute(application, "INSERT INTO orders (user_id) VALUES (" + userId + ")");
                application.commit();
            }
            assertThat(cluster.query(0, "SELECT user_id FROM orders")).containsExactly("1", "2", "3");
        }
    }

    @Test
    void givesEveryShardTheSettingsOfTheHomeShard() throws SQLException {
        try (TestCluster cluster = createCluster(1, ORDERS)) {
            cluster.executeThroughDriver(
                    "INSERT INTO orders (user_id, note, created) VALUES (1, 'a\\nb', '2024-03-01 01:00:00')");
            List<String> expected;
            try (Connection home = cluster.getServer(0).connect(cluster.database)) {
                expected = query(home, SETTINGS_QUERY + 1);
            }
            cluster.shardBy("user_id", "orders").addShardAndDrainFirst().apply();
            unusual.execute("", "SET GLOBAL sql_select_limit = 1");

            try (Connection application = cluster.openDriverConnection("?poolSize=1");
                    PreparedStatement insert = application.prepareStatement(
                            "INSERT INTO orders (user_id, note, created) VALUES (3, ?, '2024-03-01 01:00:00')");
                    Statement limited = application.createStatement()) {
                execute(
                        application,
                        "INSERT INTO orders (user_id, note, created) VALUES (2, 'a\\nb', '2024-03-01 01:00:00')");
                insert.setString(1, "a\nb");
                insert.executeUpdate();
                for (int userId = 1; userId <= 3; userId++) {
                    assertThat(query(application, SETTINGS_QUERY + userId)).isEqualTo(expected);
                }

                execute(application, "SET time_zone = DEFAULT");
                application.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
                assertThat(query(application, SETTINGS_QUERY + 1)).isEqualTo(expected);

                limited.setMaxRows(2);
                assertThat(TestCluster.readRows(limited.executeQuery("SELECT id FROM orders")))
                        .hasSize(2);
                assertThat(query(application, "SELECT id FROM orders")).hasSize(3);
            } finally {
                unusual.execute("", "SET GLOBAL sql_select_limit = DEFAULT");
            }
            assertThat(cluster.query(1, "SELECT DISTINCT HEX(note), UNIX_TIMESTAMP(created) FROM orders"))
                    .hasSize(1)
                    .allMatch(row -> row.startsWith("610A62|"));
        }
    }

    @Test
    void rejectsATargetThatLacksTheTimeZoneOfTheHomeShard() {
        String[] loadZone = {
            "INSERT INTO time_zone VALUES (1, 'N')",
            "INSERT INTO time_zone_name VALUES ('Test/Zone', 1)",
            "INSERT INTO time_zone_transition_type VALUES (1, 0, 3600, 0, 'TST')"
        };
        try (MysqlServer home = MysqlServer.start("--sync-binlog=0");
                MysqlServer target = MysqlServer.start("--sync-binlog=0", "--div-precision-increment=9");
                TestCluster cluster = new TestCluster(
                        shard -> shard == 0 ? home : target,
                        SharedServers.zooKeeper().connectString(),
                        SharedServers.uniqueName("shop"),
                        ORDERS)) {
            home.execute("mysql", loadZone);
            home.execute("", "SET GLOBAL time_zone = 'Test/Zone'");
            cluster.shardBy("user_id", "orders").addShard();
            assertThatThrownBy(cluster::apply).hasMessageContainingAll("Test/Zone", "load the time zone tables");

            target.execute("mysql", loadZone);
            cluster.apply();
            cluster.createRebalancer().cleanup(false);

            String message = catchThrowable(() -> cluster.setHome("s1")).getMessage();
            assertThat(message).contains("time_zone = 'Test/Zone'", "div_precision_increment = 4");
            target.execute("", message.substring(message.indexOf("SET PERSIST")));
            assertThat(cluster.setHome("s1").getHomeShard().name()).isEqualTo("s1");
        }
    }

    @Test
    void rejectsAServerWithAnotherSystemTimeZone() {
        SessionSettings zoneWithTransitions =
                new SessionSettings(Map.of("time_zone", "SYSTEM"), new SystemTimeZone(null, 1));
        Properties options = new Properties();
        options.setProperty("sessionVariables", zoneWithTransitions.toAssignments());

        assertThatThrownBy(() -> ConnectionFactory.openWithStatementCache(
                        MysqlUrl.parse(unusual.url("mysql")),
                        new Credentials(unusual.user(), unusual.password()),
                        options))
                .hasMessageContaining("the SYSTEM time zone of the home shard");
    }

    @Test
    void discardsTheStateThatStoredProgramsLeave() throws SQLException {
        try (TestCluster cluster = createCluster(
                        -1,
                        ORDERS,
                        "CREATE TABLE audit (id INT PRIMARY KEY)",
                        "CREATE PROCEDURE disable_autocommit() SET autocommit = 0",
                        "CREATE PROCEDURE shift_zone() SET time_zone = '+05:00'",
                        "CREATE PROCEDURE set_secret() SET @secret = 42",
                        "CREATE PROCEDURE hide_audit() CREATE TEMPORARY TABLE audit (id INT)",
                        "CREATE PROCEDURE begin_and_fail() BEGIN START TRANSACTION; SIGNAL SQLSTATE '45000'; END",
                        "CREATE FUNCTION get_secret() RETURNS INT NO SQL RETURN @secret",
                        "CREATE FUNCTION shift_zone() RETURNS INT NO SQL BEGIN SET time_zone = '+05:00'; RETURN 1; END",
                        "CREATE TRIGGER fail_negative BEFORE INSERT ON audit FOR EACH ROW IF NEW.id < 0 THEN"
                                + " SET time_zone = '+05:00'; SIGNAL SQLSTATE '45000'; END IF");
                Connection first = cluster.openDriverConnection("?poolSize=1");
                Connection second = cluster.openDriverConnection("?poolSize=1")) {
            String stateQuery = "SELECT FROM_UNIXTIME(86400), get_secret()";
            List<String> expectedState = query(second, stateQuery);
            List<String> failing = List.of("CALL begin_and_fail()", "INSERT INTO audit VALUES (-1)");
            int rowCount = 0;
            for (String sql : List.of(
                    "CALL disable_autocommit()",
                    "CALL shift_zone()",
                    "CALL set_secret()",
                    "SELECT shift_zone()",
                    failing.get(0),
                    failing.get(1),
                    // Last, because the session keeps its temporary table, which hides the one with the trigger.
                    "CALL hide_audit()")) {
                if (failing.contains(sql)) {
                    assertThatThrownBy(() -> execute(first, sql)).hasMessageContaining("Unhandled user-defined");
                } else {
                    execute(first, sql);
                }
                assertThat(query(second, stateQuery)).as(sql).isEqualTo(expectedState);
                execute(second, "INSERT INTO audit VALUES (" + ++rowCount + ")");
                assertThat(cluster.query(0, "SELECT id FROM audit")).as(sql).hasSize(rowCount);
            }
        }
    }

    @Test
    void reusesAConnectionWhoseStateOnlyTheDriverChanged() throws SQLException {
        try (TestCluster cluster = createCluster(-1, ORDERS, "CREATE PROCEDURE count_orders() SELECT 1");
                Connection application = cluster.openDriverConnection("?poolSize=1");
                Statement statement = application.createStatement()) {
            List<String> connectionId = query(application, "SELECT CONNECTION_ID()");

            statement.execute("SET time_zone = '+01:00'");
            statement.execute("CALL count_orders()");
            statement.execute("INSERT INTO orders (id, user_id) VALUES (1, 1)");
            assertThatThrownBy(() -> statement.execute("INSERT INTO orders (id, user_id) VALUES (1, 1)"))
                    .hasMessageContaining("Duplicate");
            statement.setMaxRows(1);
            application.setAutoCommit(false);
            statement.execute("SELECT * FROM orders FOR UPDATE");
            application.commit();
            application.setAutoCommit(true);
            assertThat(query(application, "SELECT CONNECTION_ID()")).isEqualTo(connectionId);

            statement.execute("SELECT /*+ SET_VAR(sort_buffer_size = 1M) */ * FROM orders");
            assertThat(query(application, "SELECT CONNECTION_ID()")).isEqualTo(connectionId);
        }
    }
}
