package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Checks the routing, isolation and limits of session variables. */
class SessionVariablesTest {
    private static final String ONE_CONNECTION = "?poolSize=1";
    private static DifferentialFixture fixture;

    @BeforeAll
    static void createSplitCluster() {
        fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
    }

    @AfterAll
    static void close() {
        fixture.close();
    }

    @Test
    void countsTheRowsOfAStreamedResult() throws SQLException {
        try (Connection connection = fixture.connectDriver();
                Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery("SELECT REPEAT('x', 40000), 1 / (id - 1) FROM orders")) {
            assertThat(rows.next()).isTrue();
            assertThat(readRows(connection, "SELECT FOUND_ROWS(), @@warning_count"))
                    .containsExactly("300|1");
            assertThat(readRows(rows)).hasSize(299);
        }
    }

    @Test
    void preparedStatementFollowsTheSessionsSqlMode() throws SQLException {
        try (Connection changed = fixture.connectDriver(ONE_CONNECTION);
                Connection plain = fixture.connectDriver(ONE_CONNECTION);
                PreparedStatement query = changed.prepareStatement(
                        "SELECT CONVERT(? USING utf8mb4), \"user_id\" FROM users WHERE user_id = 2");
                PreparedStatement plainQuery = plain.prepareStatement(
                        "SELECT CONVERT(? USING utf8mb4), \"user_id\" FROM users WHERE user_id = 2")) {
            executeSql(changed, "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'");
            query.setString(1, "\\' \n");
            plainQuery.setString(1, "\\' \n");
            assertThat(readRows(query.executeQuery())).containsExactly("\\' \n|2");
            assertThat(readRows(plainQuery.executeQuery())).containsExactly("\\' \n|user_id");
            executeSql(plain, "CREATE VIEW buyers AS SELECT 1 AS id");
            assertThat(readRows(changed, "SELECT COUNT(*) FROM buyers")).containsExactly("1");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "latin1, VARCHAR(20) COLLATE utf8mb4_bin",
        "utf8mb3, VARCHAR(20) COLLATE utf8mb4_bin",
        "latin1, VARBINARY(20)",
        "binary, VARBINARY(20)"
    })
    void routesNonAsciiKeysInAnotherCharacterSet(String charset, String type) throws SQLException {
        String table = "keys_" + charset + "_" + type.length();
        fixture.addShardedTable(
                table, "user_id " + type + ", n INT, PRIMARY KEY (n, user_id), UNIQUE KEY (user_id, n)");
        List<String> keys = List.of("é", "Köln", "Åre", "ß€", "Zoë", "plain");
        try (AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            comparison.runOnBoth(
                    "INSERT INTO " + table + " VALUES ('😀', 100)", "SET character_set_connection = " + charset);
            for (String key : keys) {
                comparison.runOnBoth(
                        "INSERT INTO " + table + " VALUES ('" + key + "', 1)",
                        "SET @key = '" + key + "'",
                        "INSERT INTO " + table + " VALUES (@key, 2)");
                comparison.assertSameAnswers("SELECT HEX(user_id), n FROM " + table + " WHERE user_id = '" + key + "'");
                assertThat(comparison
                                .cluster
                                .unwrap(RoutedConnection.class)
                                .explain("SELECT n FROM " + table + " WHERE user_id = '" + key + "'")
                                .slots())
                        .isEqualTo(1);
            }
            comparison.runOnBoth(
                    "INSERT INTO " + table + " SELECT user_id, n + 10 FROM " + table + " ORDER BY n, user_id LIMIT 50",
                    "UPDATE " + table + " SET n = 101 WHERE n = 100");
            comparison.assertSameAnswers(
                    "SELECT HEX(user_id), n FROM " + table,
                    "SELECT u.name, u.city, o.doc, o.seen, o.status, o.note FROM users u JOIN orders o ON o.id = u.friend");
        }
        assertThat(fixture.queryShards(
                        "SELECT CRC32(user_id) * 2654435761 % 4294967296 DIV 262144 FROM " + table + "%s"))
                .hasSize(4 * keys.size() + 2)
                .allSatisfy(row -> assertThat(row)
                        .startsWith(fixture.store
                                .read()
                                .getOwner(Integer.parseInt(row.substring(3)))
                                .name()));
    }

    @Test
    void isolatesSessionsThatShareAConnection() throws SQLException {
        String query =
                "SELECT @a, COLLATION(@a), @b, @c, @@wait_timeout, @@collation_connection, @@sql_mode, @@sort_buffer_size, @@character_set_client, LAST_INSERT_ID()";
        try (Connection changed = fixture.connectDriver(ONE_CONNECTION);
                Connection plain = fixture.connectDriver(ONE_CONNECTION)) {
            List<String> defaults = readRows(plain, query);
            executeSql(
                    changed,
                    "SET NAMES latin1, @a = 'x', wait_timeout = 9, sql_mode = 'ANSI', last_insert_id = 4",
                    "SET sort_buffer_size = 65536",
                    "PREPARE p FROM 'DO 1'");
            assertThat(readRows(plain, query)).isEqualTo(defaults);
            executeSql(changed, "SELECT 1 INTO @b", "SELECT @c := 1 / 0");
            assertThat(readRows(plain, "SHOW WARNINGS")).isEmpty();
            assertThat(readRows(plain, query)).isEqualTo(defaults);
            assertThat(readRows(changed, query))
                    .singleElement()
                    .asString()
                    .startsWith("x|utf8mb4_0900_ai_ci|1|null|9|latin1_swedish_ci|")
                    .endsWith("ANSI|65536|latin1|4");
            assertThat(readRows(plain, query)).isEqualTo(defaults);
            assertThatThrownBy(() -> executeSql(plain, "EXECUTE p")).hasMessageContaining("Unknown prepared statement");
            assertThat(changed.unwrap(RoutedConnection.class)
                            .explain("SELECT 1 FROM users WHERE user_id = @b")
                            .slots())
                    .isEqualTo(1);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            SET @a = 2, sql_log_bin = 0                       | reads from the binlog
            SET @a = 2, binlog_row_image = 'MINIMAL'          | reads from the binlog
            SET @a = 2, pseudo_thread_id = 1                  | reads from the binlog
            SET @a = 2, timestamp = 1000                      | its own clock
            SET @a = 2, insert_id = 5                         | generates the IDs
            SET @a = 2, auto_increment_increment = 2          | generates the IDs
            SET @a = 2, sql_auto_is_null = 1                  | LAST_INSERT_ID()
            SET @a = 2, optimizer_trace = 'enabled=on'        | other sessions could read it
            SET @a = 2, @@global.max_connections = 1          | only one of the cluster's servers
            SET @a = 2, @b = REPEAT('x', 5000000)             | limit of 1024 user variables
            SET @a = 2, @Ringshift_mover = 1                  | control ringshift's triggers
            DO @a := 2, @ringshift_mover := 1                 | control ringshift's triggers
            SET @ríngshift_mover = 1                          | control ringshift's triggers
            SET ROLE ALL                                      | only one server or pooled connection
            SELECT @a := id FROM orders                       | each shard would have its own value
            UPDATE orders SET weight = (@a := weight)         | each shard would have its own value
            SELECT MAX(ratio) INTO @a FROM orders             | CAST(value AS DOUBLE)
            GET DIAGNOSTICS @a = NUMBER                       | SHOW WARNINGS
            """)
    void rejectsStatementWithoutChangingTheSession(String sql, String reason) throws SQLException {
        try (Connection connection = fixture.connectDriver(ONE_CONNECTION)) {
            executeSql(connection, "SET @a = 1");
            assertThatThrownBy(() -> executeSql(connection, sql))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining(reason);
            assertThat(readRows(connection, "SELECT @a, @@sql_log_bin, @@binlog_row_image"))
                    .containsExactly("1|1|FULL");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            SET max_allowed_packet = 1048576                      | read-only
            SET sort_buffer_size = 65536, warning_count = 1       | read only
            SET sort_buffer_size = 65536 {(}, sql_log_bin = 0 {)} | syntax
            SET @`trailing ` = 1                                  | is illegal
            SET @a234567890123456789012345678901234567890123456789012345678901234_ = 1 | is illegal
            """)
    void failedSetLeavesThePooledConnectionUsable(String sql, String reason) throws SQLException {
        String query = "SELECT CONNECTION_ID(), @@sort_buffer_size, @@sql_log_bin";
        try (Connection failing = fixture.connectDriver(ONE_CONNECTION);
                Connection plain = fixture.connectDriver(ONE_CONNECTION)) {
            List<String> expected = readRows(plain, query);
            assertThatThrownBy(() -> executeSql(failing, sql)).hasMessageContaining(reason);
            assertThat(readRows(plain, query)).isEqualTo(expected);
            assertThat(readRows(failing, query)).isEqualTo(expected);
        }
    }

    @Test
    void executesInTheDatabaseOfThePrepare() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            executeSql(
                    connection,
                    "PREPARE counting FROM 'SELECT COUNT(*), DATABASE() FROM orders'",
                    "USE information_schema");
            assertThat(readRows(connection, "EXECUTE counting")).containsExactly("300|" + fixture.database);
            assertThat(readRows(connection, "SELECT DATABASE()")).containsExactly("information_schema");
        }
    }

    @Test
    void rejectsExecuteIfSqlModeChangesTheTokens() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            executeSql(
                    connection,
                    "PREPARE quoted FROM 'SELECT \"user_id\" FROM users WHERE user_id = 2'",
                    "PREPARE plain FROM 'SELECT user_id FROM users WHERE user_id = 2'",
                    "SET sql_mode = 'ANSI_QUOTES'");
            assertThat(readRows(connection, "EXECUTE plain")).containsExactly("2");
            assertThatThrownBy(() -> executeSql(connection, "EXECUTE quoted")).hasMessageContaining("another sql_mode");
        }
    }

    @Test
    void countsNamesTowardThePreparedStatementLimit() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            assertThatThrownBy(() -> executeSql(connection, "PREPARE " + "p".repeat(4 << 20) + " FROM 'DO 1'"))
                    .hasMessageContaining("4194304 characters");
        }
    }

    @Test
    void limitsPreparedStatements() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            for (int i = 0; i < 1024; i++) {
                executeSql(connection, "PREPARE p" + i + " FROM 'DO 1'");
            }
            assertThatThrownBy(() -> executeSql(connection, "PREPARE extra FROM 'DO 1'"))
                    .hasMessageContaining("1024 prepared statements");
            executeSql(connection, "DEALLOCATE PREPARE p0", "PREPARE extra FROM 'DO 1'");
        }
    }
}
