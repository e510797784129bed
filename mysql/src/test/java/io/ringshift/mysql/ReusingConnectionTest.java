package io.ringshift.mysql;

import static java.sql.Statement.NO_GENERATED_KEYS;
import static java.sql.Statement.RETURN_GENERATED_KEYS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ReusingConnectionTest {
    private static final String TWO_ROWS = "SELECT 'first' UNION ALL SELECT ?";

    private Connection connection;

    @BeforeEach
    void connect() throws SQLException {
        MysqlServer server = SharedServers.mysql(0);
        String database = SharedServers.uniqueName("reuse");
        server.execute("", "CREATE DATABASE " + database, "CREATE TABLE " + database + ".t (id SERIAL, n INT)");
        Properties options = new Properties();
        options.setProperty("cachePrepStmts", "true");
        options.setProperty("prepStmtCacheSize", "2");
        connection = ConnectionFactory.openWithStatementCache(
                MysqlUrl.parse(server.url(database)), new Credentials(server.user(), server.password()), options);
    }

    @AfterEach
    void close() throws SQLException {
        connection.close();
    }

    private PreparedStatement prepare(String sql) throws SQLException {
        return connection.prepareStatement(sql, NO_GENERATED_KEYS);
    }

    private PreparedStatement prepareAndClose(String sql) throws SQLException {
        try (PreparedStatement statement = prepare(sql)) {
            return statement;
        }
    }

    private static List<String> queryRows(PreparedStatement statement, String value) throws SQLException {
        statement.setString(1, value);
        List<String> rows = new ArrayList<>();
        for (ResultSet results = statement.executeQuery(); results.next(); ) {
            rows.add(results.getString(1));
        }
        return rows;
    }

    @Test
    void evictsLeastRecentlyUsedAndSkipsLargeStatements() throws SQLException {
        PreparedStatement one = prepareAndClose("SELECT 1");
        PreparedStatement two = prepareAndClose("SELECT 2");
        assertThat(prepareAndClose("SELECT 1")).isSameAs(one);
        prepareAndClose("SELECT 3");

        assertThat(prepareAndClose("SELECT 1")).isSameAs(one);
        assertThat(prepareAndClose("SELECT 2")).isNotSameAs(two);
        for (String large : List.of("SELECT 1" + " ".repeat(300), "SELECT ?" + ",?".repeat(64))) {
            assertThat(prepareAndClose(large)).isNotSameAs(prepareAndClose(large));
        }
    }

    @Test
    void doesNotReuseOpenStatement() throws SQLException {
        prepareAndClose(TWO_ROWS);
        try (PreparedStatement outer = prepare(TWO_ROWS)) {
            assertThat(prepareAndClose(TWO_ROWS)).isNotSameAs(outer);
            assertThat(queryRows(outer, "outer")).containsExactly("first", "outer");
        }
    }

    @Test
    void reuseClearsParametersResultsAndWarnings() throws SQLException {
        String sql = "SELECT CAST(? AS SIGNED)";
        try (PreparedStatement statement = prepare(sql)) {
            ((CachedPreparedStatement) statement).skipDecoding();
            statement.setString(1, "1x");
            statement.execute();
            assertThat((Throwable) statement.getWarnings()).hasMessageContaining("1x");
        }
        try (PreparedStatement statement = prepare(sql)) {
            assertThat(statement.getResultSet()).isNull();
            assertThatThrownBy(statement::execute).hasMessageContaining("No value specified");
            assertThat(queryRows(statement, "2")).containsExactly("2");
            assertThat((Throwable) statement.getWarnings()).isNull();
        }
    }

    @Test
    void reuseDoesNotLeakStatementSettings() throws SQLException {
        interface Change {
            void applyTo(PreparedStatement statement) throws SQLException;
        }
        for (Change change : List.<Change>of(
                statement -> statement.setMaxRows(1),
                statement -> statement.setMaxFieldSize(1),
                statement -> statement.setQueryTimeout(1),
                statement -> statement.setFetchSize(Integer.MIN_VALUE),
                PreparedStatement::addBatch)) {
            try (PreparedStatement statement = prepare(TWO_ROWS)) {
                statement.setString(1, "earlier");
                change.applyTo(statement);
            }
            try (PreparedStatement statement = prepare(TWO_ROWS)) {
                assertThat(statement.getMaxFieldSize()).isGreaterThan(1);
                assertThat(statement.getQueryTimeout()).isZero();
                assertThat(statement.getFetchSize()).isZero();
                assertThat(statement.executeBatch()).isEmpty();
                assertThat(queryRows(statement, "later")).containsExactly("first", "later");
            }
        }
    }

    @Test
    void generatedKeysFlagAppliesPerPrepare() throws SQLException {
        String sql = "INSERT INTO t (n) VALUES (0)";
        for (int id = 1; id <= 4; id++) {
            boolean returnKeys = id % 2 == 0;
            try (PreparedStatement statement =
                    connection.prepareStatement(sql, returnKeys ? RETURN_GENERATED_KEYS : NO_GENERATED_KEYS)) {
                assertThat(statement.executeUpdate()).isOne();
                if (returnKeys) {
                    ResultSet keys = statement.getGeneratedKeys();
                    assertThat(keys.next()).isTrue();
                    assertThat(keys.getInt(1)).isEqualTo(id);
                } else {
                    assertThatThrownBy(statement::getGeneratedKeys).hasMessageContaining("not requested");
                }
            }
        }
    }

    @Test
    void prepareFailsOnClosedConnection() throws SQLException {
        prepareAndClose(TWO_ROWS);
        connection.close();
        assertThatThrownBy(() -> prepare(TWO_ROWS))
                .isInstanceOfSatisfying(
                        SQLException.class, e -> assertThat(e.getSQLState()).isEqualTo("08003"));
    }
}
