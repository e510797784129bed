package io.ringshift.proxy;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.mysql.cj.jdbc.JdbcConnection;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Connector/J on the proxy, in each of its modes. */
class ConnectorTest {
    private static ClientFixture clients;
    private static ProxyFixture fixture;

    @BeforeAll
    static void startProxy() {
        clients = new ClientFixture();
        fixture = clients.proxy;
    }

    @AfterAll
    static void stopProxy() {
        clients.close();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "?useServerPrepStmts=true",
                "?sslMode=DISABLED&allowPublicKeyRetrieval=true",
                "?useCursorFetch=true&defaultFetchSize=7",
                "?characterEncoding=Cp1252&characterSetResults=Cp1252&useServerPrepStmts=true"
            })
    void returnsTheRowsOfOneServer(String options) throws SQLException {
        try (Connection proxy = clients.connect(options);
                Connection reference = fixture.cluster.connectReference(options)) {
            for (String sql : List.of(
                    "SELECT * FROM orders WHERE user_id = ? ORDER BY id",
                    "SELECT * FROM users WHERE user_id = ?",
                    "SELECT * FROM orders WHERE id > ? ORDER BY id",
                    "SELECT * FROM users WHERE user_id > ? ORDER BY user_id",
                    "SELECT status, SUM(amount), MAX(ratio) FROM orders WHERE id > ? GROUP BY status ORDER BY status",
                    "SELECT o.id, o.ratio, c.percent FROM orders o JOIN coupons c ON c.id = o.id WHERE o.id > ? ORDER BY 1")) {
                assertThat(query(proxy, sql)).as(sql).isNotEmpty().isEqualTo(query(reference, sql));
            }
        }
    }

    private static List<String> query(Connection connection, String sql) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setInt(1, 2);
            return readRows(statement.executeQuery());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "?useServerPrepStmts=true"})
    void reportsTheIdOfEachInsertedRow(String options) throws SQLException {
        String table = "files" + options.length();
        fixture.cluster.addShardedTable(
                table, "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, payload BLOB");
        try (Connection proxy = clients.connect(options);
                PreparedStatement insert = proxy.prepareStatement(
                        "INSERT INTO " + table + " (user_id, payload) VALUES (?, ?), (?, ?), (?, ?)",
                        Statement.RETURN_GENERATED_KEYS)) {
            for (int shard = 0; shard < 3; shard++) {
                insert.setLong(2 * shard + 1, fixture.cluster.findUserOnShard(shard));
                insert.setBytes(2 * shard + 2, new byte[] {(byte) (0xfd + shard), '\'', '\\', 0});
            }
            proxy.setAutoCommit(false);
            assertThat(insert.executeUpdate()).isEqualTo(3);
            proxy.commit();

            List<String> ids = readRows(insert.getGeneratedKeys());
            assertThat(fixture.cluster.queryShards("SELECT id, payload FROM " + table + "%s"))
                    .containsExactly(
                            "s0|" + ids.get(0) + "|fd275c00",
                            "s1|" + ids.get(1) + "|fe275c00",
                            "s2|" + ids.get(2) + "|ff275c00");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "&useServerPrepStmts=true"})
    void rewritesBatchesAcrossShards(String options) throws SQLException {
        String table = "batched" + options.length();
        fixture.cluster.addShardedTable(
                table, "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, title TEXT");
        try (Connection proxy = clients.connect("?rewriteBatchedStatements=true" + options);
                PreparedStatement insert = proxy.prepareStatement(
                        "INSERT INTO " + table + " (user_id) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
                PreparedStatement update =
                        proxy.prepareStatement("UPDATE " + table + " SET title = ? WHERE user_id = ?")) {
            for (int user = 1; user <= 12; user++) {
                insert.setInt(1, user);
                insert.addBatch();
                update.setString(1, "😀; " + user);
                update.setInt(2, user);
                update.addBatch();
            }
            insert.executeBatch();
            // The updates travel as one text with several statements.
            assertThat(update.executeBatch()).hasSize(12).containsOnly(1);

            List<String> ids = readRows(insert.getGeneratedKeys());
            assertThat(fixture.cluster.queryShards("SELECT id, title FROM " + table + "%s"))
                    .containsExactlyInAnyOrderElementsOf(IntStream.rangeClosed(1, 12)
                            .mapToObj(user -> "s" + fixture.cluster.getShardIndex(user) + "|" + ids.get(user - 1)
                                    + "|😀; " + user)
                            .toList());
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SELECT id FROM orders WHERE user_id = 2 ORDER BY id LIMIT ?, ?",
                "SELECT id FROM orders ORDER BY id LIMIT ? OFFSET ?",
                "SELECT status, COUNT(*) FROM orders GROUP BY status ORDER BY status LIMIT ?, ?",
                "SELECT * FROM (SELECT id FROM orders ORDER BY id LIMIT ?) o JOIN coupons USING (id) ORDER BY id LIMIT ?"
            })
    void acceptsTextAsAParameterOfLimit(String sql) throws SQLException {
        List<List<String>> results = new ArrayList<>();
        try (Connection proxy = clients.connect("?useServerPrepStmts=true");
                Connection reference = fixture.cluster.connectReference("?useServerPrepStmts=true")) {
            for (Connection connection : List.of(reference, proxy)) {
                try (PreparedStatement statement = connection.prepareStatement(sql)) {
                    statement.setString(1, "1");
                    statement.setString(2, "2");
                    results.add(readRows(statement.executeQuery()));
                }
            }
        }
        assertThat(results.get(1)).isNotEmpty().isEqualTo(results.get(0));
    }

    @Test
    void reportsTheSessionChangesOfOneServer() throws SQLException {
        try (Connection proxy = clients.connect("?trackSessionState=true");
                Connection reference = fixture.cluster.connectReference("?trackSessionState=true")) {
            assertThat(readSessionChanges(proxy, "USE " + proxy.getCatalog()))
                    .containsExactly("1[" + proxy.getCatalog() + "]");
            assertThat(readSessionChanges(proxy, "SET autocommit = 0")).containsExactly("0[autocommit, OFF]");
            for (String sql : List.of(
                    "SET NAMES latin1",
                    "SET character_set_results = NULL, time_zone = '+02:00', @marker = 1, div_precision_increment = 7",
                    "SET autocommit = 1",
                    "SET session_track_system_variables = 'transaction_isolation,div_precision_increment'",
                    "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE",
                    "SET div_precision_increment = 5, time_zone = '+01:00'")) {
                assertThat(readSessionChanges(proxy, sql)).as(sql).isEqualTo(readSessionChanges(reference, sql));
            }
        }
    }

    private static List<String> readSessionChanges(Connection connection, String sql) throws SQLException {
        executeSql(connection, sql);
        return connection
                .unwrap(JdbcConnection.class)
                .getServerSessionStateController()
                .getSessionStateChanges()
                .getSessionStateChangesList()
                .stream()
                .map(change -> change.getType() + change.getValues().toString())
                .sorted()
                .toList();
    }

    @Test
    void returnsEachResultOfSeveralStatements() throws SQLException {
        try (Connection proxy = clients.connect("?allowMultiQueries=true");
                Statement statement = proxy.createStatement()) {
            statement.execute("BEGIN; UPDATE accounts SET credit = 0; SELECT MAX(credit) FROM accounts; ROLLBACK");

            assertThat(statement.getMoreResults()).isFalse();
            assertThat(statement.getUpdateCount()).isEqualTo(20);
            assertThat(statement.getMoreResults()).isTrue();
            assertThat(readRows(statement.getResultSet())).containsExactly("0");
            assertThatThrownBy(() ->
                            statement.execute("DO 1; SELECT missing FROM accounts; UPDATE accounts SET credit = 0"))
                    .isInstanceOfSatisfying(
                            SQLException.class,
                            error -> assertThat(error.getErrorCode()).isEqualTo(1054));
        }
        assertCreditsUnchanged();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void discardsTheSessionOnResetAndChangeOfUser(boolean changesUser) throws SQLException {
        try (Connection proxy = clients.connect("")) {
            String sessionQuery = "SELECT @marker, @@div_precision_increment, DATABASE(), SUM(credit) FROM accounts";
            List<String> initial = readRows(proxy, sessionQuery);
            executeSql(
                    proxy, "SET @marker = 1, div_precision_increment = 9", "BEGIN", "UPDATE accounts SET credit = 0");

            if (changesUser) {
                proxy.unwrap(JdbcConnection.class).changeUser(fixture.user, fixture.password);
            } else {
                proxy.unwrap(JdbcConnection.class).resetServerState();
            }

            assertThat(readRows(proxy, sessionQuery)).isEqualTo(initial);
            assertThat(readRows(proxy, "SELECT CURRENT_USER()").get(0))
                    .startsWith((changesUser ? fixture.user : clients.user) + "@");
            executeSql(proxy, "COMMIT");
        }
        assertCreditsUnchanged();
    }

    @Test
    void letsHikariResetAReturnedConnection() throws SQLException {
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(fixture.getUrl(""));
            pool.setUsername(clients.user);
            pool.setPassword(ClientFixture.PASSWORD);
            pool.setMaximumPoolSize(1);
            String sessionQuery =
                    "SELECT CONNECTION_ID(), @@autocommit, @@transaction_isolation, @@transaction_read_only";
            List<String> initial;
            try (Connection connection = pool.getConnection()) {
                initial = readRows(connection, sessionQuery);
                connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                connection.setAutoCommit(false);
                executeSql(connection, "UPDATE accounts SET credit = 0");
            }
            try (Connection connection = pool.getConnection()) {
                connection.setReadOnly(true);
                assertThat(connection.isReadOnly()).isTrue();
            }
            try (Connection connection = pool.getConnection()) {
                assertThat(readRows(connection, sessionQuery)).isEqualTo(initial);
            }
        }
        assertCreditsUnchanged();
    }

    private static void assertCreditsUnchanged() throws SQLException {
        assertThat(clients.queryShards("SELECT credit FROM accounts%s"))
                .hasSize(20)
                .doesNotContain("0");
    }

    @ParameterizedTest
    @ValueSource(strings = {"?useInformationSchema=true", "?useInformationSchema=false"})
    void describesTheSchemaOfOneServer(String options) throws SQLException {
        try (Connection proxy = clients.connect(options);
                Connection reference = fixture.cluster.connectReference(options)) {
            assertThat(readMetadata(proxy))
                    .isEqualTo(readMetadata(reference))
                    .anyMatch(row -> row.contains("|by_user|"));
        }
    }

    /** Returns the rows of {@code connection}'s metadata, without its database's name. */
    private static List<String> readMetadata(Connection connection) throws SQLException {
        DatabaseMetaData metadata = connection.getMetaData();
        String database = connection.getCatalog();
        List<String> rows = new ArrayList<>(List.of(metadata.getDatabaseProductVersion(), metadata.getSQLKeywords()));
        rows.addAll(readRows(metadata.getTables(database, null, "%", null)));
        rows.addAll(readRows(metadata.getColumns(database, null, "%", "%")));
        rows.addAll(readRows(metadata.getPrimaryKeys(database, null, "items")));
        rows.addAll(readRows(metadata.getImportedKeys(database, null, "items")));
        // The last columns are estimates of the index's size.
        readRows(metadata.getIndexInfo(database, null, "orders", false, true))
                .forEach(row -> rows.add(row.replaceAll("(\\|[^|]*){3}$", "")));
        return rows.stream().map(row -> row.replace(database, "")).toList();
    }
}
