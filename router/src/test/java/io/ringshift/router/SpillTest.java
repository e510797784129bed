package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Types;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests queries whose gathered rows exceed {@code gatherMiB}. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public class SpillTest implements FixtureFactory {
    private final DifferentialFixture fixture = createFixture(DifferentialFixture.State.SPLIT);
    private static final String QUERY = "SELECT COUNT(*), SUM(CRC32(a.body)), SUM(b.user_id) FROM pages a JOIN pages b"
            + " ON b.user_id = a.user_id + 1 WHERE a.user_id > (SELECT AVG(user_id) FROM pages)";

    @BeforeAll
    void createTable() {
        fixture.addShardedTable("pages", "user_id BIGINT PRIMARY KEY, body TEXT");
        fixture.fillTable("pages", 3000, "n, REPEAT(CONCAT('é\"\\\\', n), 150)");
    }

    @AfterAll
    void close() {
        fixture.close();
    }

    /** The query joins the home shard to the transaction as an XA branch. */
    @Test
    void spillsInAnXaBranch() throws SQLException {
        assertSpillsWithoutPrivileges(
                "BEGIN", "UPDATE users SET friend = 0 WHERE user_id = " + fixture.findUserOnShard(1));
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(strings = {"DO 0", "START TRANSACTION READ ONLY"})
    void spillsInAutoCommitModeAndReadOnlyTransaction(String setup) throws SQLException {
        assertSpillsWithoutPrivileges(setup);
    }

    /** Also asserts that nothing remains on the server. */
    private void assertSpillsWithoutPrivileges(String... setup) throws SQLException {
        String user = fixture.createApplicationUser();
        try (Connection driver = DriverManager.getConnection(fixture.getUrl("?gatherMiB=1"), user, "secret");
                Connection reference = fixture.connectReference()) {
            executeSql(driver, setup);

            assertThat(readRows(driver, QUERY)).isEqualTo(readRows(reference, QUERY));

            assertThat(readRows(driver, "SELECT COUNT(*) FROM coupons")).containsExactly("12");
            executeSql(driver, "ROLLBACK");
            await().untilAsserted(() -> assertThat(
                            readRows(
                                    reference,
                                    "SELECT variable_name FROM performance_schema.user_variables_by_thread WHERE variable_name LIKE '_ringshift%'"))
                    .isEmpty());
        }
    }

    @Test
    void spilledQueryKeepsItsParametersAndRowLimit() throws SQLException {
        String query =
                "SELECT a.user_id, HEX(?), CONCAT(?, LEFT(a.body, 3)), ? FROM pages a JOIN pages b ON b.user_id = a.user_id + ? ORDER BY 1";
        List<List<String>> results = new ArrayList<>();
        try (Connection driver = fixture.connectDriver("?gatherMiB=1");
                Connection reference = fixture.connectReference()) {
            for (Connection connection : List.of(driver, reference)) {
                try (PreparedStatement statement = connection.prepareStatement(query)) {
                    statement.setBytes(1, new byte[] {0, -1, '\''});
                    statement.setString(2, "it's ? \\ 😀");
                    statement.setNull(3, Types.INTEGER);
                    statement.setInt(4, 2990);
                    statement.setMaxRows(4);
                    results.add(readRows(statement.executeQuery()));
                }
            }
        }
        assertThat(results.get(0)).hasSize(4).isEqualTo(results.get(1));
    }

    /** The rows have 600 MB in all. */
    @Tag("long")
    @Test
    void rejectsQueryPastTheLimitWithoutReadingTheRest() throws SQLException {
        fixture.addShardedTable(
                "wide", "user_id BIGINT PRIMARY KEY, body MEDIUMTEXT AS (REPEAT(SHA2(user_id, 256), 3125)) VIRTUAL");
        fixture.fillTable("wide", "(user_id)", 3000, "n");
        try (Connection driver = fixture.connectDriver("?gatherMiB=1");
                Connection home = fixture.connectShard(0)) {
            executeSql(driver, "BEGIN");
            long before = countBytesSent(home);

            assertThatThrownBy(() -> readRows(driver, "SELECT RANK() OVER (ORDER BY body) FROM wide"))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining("64 MiB");

            assertThat(countBytesSent(home) - before).isLessThan(100_000_000);
            assertThat(readRows(driver, "SELECT COUNT(*) FROM wide")).containsExactly("3000");
        }
    }

    private static long countBytesSent(Connection server) throws SQLException {
        return Long.parseLong(
                readRows(server, "SHOW GLOBAL STATUS LIKE 'Bytes_sent'").get(0).replaceAll("\\D", ""));
    }
}
