package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests results of 30 MB, which are streamed from the shards as the application reads them. */
class LargeResultTest {
    private static final String LARGE_QUERY = "SELECT id, REPEAT('x', 100000) FROM orders ORDER BY id";

    private static DifferentialFixture fixture;

    @BeforeAll
    static void createSplitCluster() {
        fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
    }

    @AfterAll
    static void close() {
        fixture.close();
    }

    private static void assertRemainingRows(ResultSet results, int first) throws SQLException {
        for (int id = first; id <= DifferentialFixture.ORDER_COUNT; id++) {
            assertThat(results.next()).isTrue();
            assertThat(results.getInt("id")).isEqualTo(id).isEqualTo(results.getRow());
            assertThat(results.isLast()).isEqualTo(id == DifferentialFixture.ORDER_COUNT);
        }
        assertThat(results.next()).isFalse();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void runsOtherStatementsWhileResultIsOpen(boolean autoCommit) throws SQLException {
        try (Connection connection = fixture.connectDriver();
                Statement statement = connection.createStatement()) {
            connection.setAutoCommit(autoCommit);
            ResultSet results = statement.executeQuery(LARGE_QUERY);
            results.next();
            assertThat(readRows(connection, "SELECT COUNT(*) FROM orders")).containsExactly("300");
            connection.setAutoCommit(true);
            assertRemainingRows(results, 2);
        }
    }

    @Test
    void viewFilteredByOneKeyRoutesToOneSlot() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            assertThat(connection
                            .unwrap(RoutedConnection.class)
                            .explain("SELECT SUM(amount) FROM paid WHERE buyer = 5")
                            .slots())
                    .isEqualTo(1);
        }
    }

    @Test
    void closingEarlyReleasesConnections() throws SQLException {
        try (Connection connection = fixture.connectDriver("?poolSize=1&poolWait=2s");
                Statement statement = connection.createStatement()) {
            statement.executeQuery(LARGE_QUERY).next();
            assertRemainingRows(statement.executeQuery(LARGE_QUERY), 1);
            try (Connection other = fixture.connectDriver("?poolSize=1&poolWait=2s")) {
                other.createStatement().executeQuery(LARGE_QUERY);
            }
            statement.setMaxRows(2);
            assertThat(readRows(statement.executeQuery("SELECT id FROM orders ORDER BY id LIMIT 5, 10")))
                    .containsExactly("6", "7");
        }
    }

    @Test
    void shardFailureMidStreamThrowsInsteadOfTruncating() throws SQLException {
        try (Connection connection = fixture.connectDriver("?poolSize=2");
                Statement statement = connection.createStatement();
                Connection server = fixture.connectShard(0)) {
            ResultSet results = statement.executeQuery(LARGE_QUERY.replace("'x', 100000", "REPEAT('x', 1000), 1000"));
            executeSql(
                    server,
                    "KILL "
                            + readRows(
                                            server,
                                            "SELECT id FROM performance_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT id, REPEAT%'")
                                    .get(0));
            assertThatThrownBy(() -> assertRemainingRows(results, 1))
                    .isInstanceOfSatisfying(
                            SQLException.class,
                            error -> assertThat(error.getSQLState()).startsWith("08"));
            assertThat(readRows(connection, "SELECT COUNT(*) FROM orders")).containsExactly("300");
        }
    }
}
