package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RefusalTest {
    private static DifferentialFixture fixture;

    @BeforeAll
    static void createSplitCluster() {
        fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
    }

    @AfterAll
    static void close() {
        fixture.close();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            DELETE FROM orders                                                              | several shard keys
            UPDATE orders SET note = 'x' WHERE user_id IN (1, 2)                            | several shard keys
            UPDATE orders SET note = 'x' WHERE user_id = 1 OR status = 'new'                | several shard keys
            INSERT INTO orders (user_id) VALUES (1), (2)                                    | several shard keys
            UPDATE orders SET user_id = 2 WHERE user_id = 1                                 | several shard keys
            UPDATE orders SET user_id = 39 WHERE id = 1                                     | several shard keys
            INSERT INTO orders (id, user_id) VALUES (1, 2) ON DUPLICATE KEY UPDATE user_id = 3 | assigns user_id
            INSERT INTO orders (note) VALUES ('x')                                          | must specify its shard key
            INSERT INTO orders (user_id) VALUES (ABS(2))                                    | several shard keys
            INSERT INTO orders (user_id) VALUES (1.5)                                       | stores unchanged
            INSERT INTO accounts VALUES ('é@example.com', 1)                                | printable ASCII
            INSERT INTO orders (user_id) SELECT user_id FROM users                          | several shard keys
            DELETE FROM orders WHERE user_id = 2 AND id IN (SELECT order_id FROM items)     | several shard keys
            UPDATE paid SET amount = 0                                                      | sharded table orders
            SELECT COUNT(*) FROM orders FOR UPDATE SKIP LOCKED                              | cannot use SKIP LOCKED
            DELETE FROM orders WHERE user_id = 2; DELETE FROM orders                        | several statements
            DELETE FROM _ringshift_connections                                              | belongs to ringshift
            SELECT RELEASE_ALL_LOCKS() FROM orders                                          | pooled and shared
            ALTER TABLE orders MODIFY user_id INT                                           | change the shard key
            ALTER TABLE orders ADD UNIQUE KEY (token)                                       | unique key without
            ALTER TABLE orders ADD COLUMN code CHAR(3) UNIQUE                               | unique key without
            CREATE UNIQUE INDEX one ON orders (token)                                       | unique key without
            ALTER TABLE orders ENGINE = MyISAM                                              | use ENGINE
            ALTER TABLE orders RENAME TO old                                                | rename the table
            ALTER TABLE items ADD FOREIGN KEY (user_id) REFERENCES orders (id)              | foreign key (except to
            DROP TABLE orders, items                                                        | only on the home shard
            """)
    void rejectsStatementWithoutChangingRows(String sql, String reason) throws SQLException {
        List<String> before = fixture.queryShards("CHECKSUM TABLE orders%s, accounts%s");
        try (Connection connection = fixture.connectDriver("?commit=single-key")) {
            assertThatThrownBy(() -> executeSql(connection, sql))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining(reason);
        }
        assertThat(fixture.queryShards("CHECKSUM TABLE orders%s, accounts%s")).isEqualTo(before);
    }

    @Test
    void rejectsStatementsThatExceedLimits() throws SQLException {
        try (Connection connection = fixture.connectDriver("?gatherMiB=1")) {
            assertThatThrownBy(
                            () -> executeSql(connection, "SELECT " + "(".repeat(100_000) + "1" + ")".repeat(100_000)))
                    .hasMessageContaining("64 nested");
            assertThatThrownBy(() -> executeSql(connection, "SELECT 1" + ", 1".repeat(1_000_000)))
                    .hasMessageContaining("exceeds the limit");
            assertThatThrownBy(() -> executeSql(connection, "SELECT DISTINCT REPEAT(id, 100000) FROM orders"))
                    .hasMessageContaining("gatherMiB");
            assertThat(readRows(
                            connection,
                            "SELECT COUNT(*) FROM orders WHERE user_id = 2" + " OR user_id = 2".repeat(5000)))
                    .hasSize(1);
        }
    }

    @Test
    void runsAndReportsUnsupportedStatementsBeforeFirstCutover() throws SQLException {
        try (DifferentialFixture unsplit = new DifferentialFixture(DifferentialFixture.State.UNSPLIT);
                Connection connection = unsplit.connectDriver("?commit=single-key")) {
            executeSql(
                    connection,
                    "SELECT status, COUNT(*) FROM orders GROUP BY status",
                    "UPDATE orders SET note = 'secret' WHERE amount > 5");

            assertThat(unsplit.queryShards("SELECT id FROM orders WHERE note = 'secret'"))
                    .hasSizeGreaterThan(100);
            await().untilAsserted(() -> assertThat(new ClientRegistry(unsplit.store).readAll())
                    .flatExtracting(ClientStatus::reports)
                    .extracting(ClientStatus.Report::statement)
                    .containsExactly("UPDATE orders SET note = '?' WHERE amount > ?"));
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ?poolSize=many        | poolSize must be a number
            ?poolWait=10          | such as 500ms
            ?commit=maybe         | atomic, single-key or best-effort
            ?autoReconnect=true   | cannot fence
            ?x=100%               | %25
            _other                | There is no cluster
            """)
    void reportsInvalidUrl(String urlSuffix, String cause) {
        assertThatThrownBy(() -> fixture.connectDriver(urlSuffix))
                .isInstanceOf(SQLException.class)
                .hasMessageContaining(cause);
    }

    @Test
    void errorsAndMetadataOmitPassword() throws SQLException {
        assertThatThrownBy(() -> DriverManager.getConnection(fixture.getUrl("?user=admin&password=hunter2")))
                .hasMessageContaining("s0")
                .hasMessageContaining("Access denied")
                .hasMessageNotContaining("hunter2");
        String password = SharedServers.mysql(0).password();
        try (Connection connection = DriverManager.getConnection(fixture.getUrl("?user=admin&password=" + password))) {
            assertThat(connection.getMetaData().getURL()).isEqualTo(fixture.getUrl(""));
        }
    }
}
