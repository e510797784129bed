package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.ring.Shard;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Sessions with another default database than the cluster's, and executable comments. */
class DefaultDatabaseTest {
    private static DifferentialFixture fixture;

    @BeforeAll
    static void createCluster() {
        fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
    }

    @AfterAll
    static void closeCluster() {
        fixture.close();
    }

    static void assertErrorNumber(Connection connection, int expected, String... statements) {
        for (String sql : statements) {
            assertThatThrownBy(() -> executeSql(connection, sql))
                    .as(sql)
                    .isInstanceOfSatisfying(
                            SQLException.class,
                            error -> assertThat(error.getErrorCode())
                                    .as(sql + ": " + error.getMessage())
                                    .isEqualTo(expected));
        }
    }

    @Test
    void resolvesExecutableCommentsAsOneServer() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            comparison.assertSameAnswers(
                    "SELECT /*!40001 SQL_NO_CACHE */ * FROM users",
                    "SELECT id FROM orders WHERE user_id = 2 /*!80016 OR user_id = 5 */",
                    "SELECT id FROM orders WHERE user_id = 2 /*!99999 OR it's /* nested */ skipped */",
                    "SELECT id FROM orders WHERE user_id = 2 /*!100100 OR user_id = 5 */ /*M! OR user_id = 5 */",
                    "SELECT id FROM/*!orders*/WHERE user_id = 2 /*! /* plain */ OR note = '*/' */",
                    "SELECT id --/*!*/ 2 AS n FROM orders",
                    "SELECT 1 /*!50000 + 1 */ + 1");
            for (String sql : List.of("/* only a comment */", "/*!99999 skipped */;", "-- line", "/*!50000 */")) {
                comparison.compare(sql);
            }
            comparison.assertNoDifference("comments", 0, 0);
            assertErrorNumber(comparison.cluster, 1065, " ", ";");
            assertErrorNumber(comparison.cluster, 1064, "SELECT 1 /*!50000 + 1", "SELECT 1 /*!99999 /* */");
        }
    }

    @Test
    void exchangesPartitionWithTableOfTheDefaultDatabase() throws SQLException {
        String other = SharedServers.uniqueName("other");
        try (Connection connection = fixture.connectDriver();
                Connection home = fixture.connectShard(0)) {
            executeSql(
                    connection,
                    "CREATE TABLE staging (id INT PRIMARY KEY) SELECT 1 AS id",
                    "CREATE DATABASE " + other,
                    "USE " + other,
                    "CREATE TABLE staging (id INT PRIMARY KEY) SELECT 2 AS id",
                    "CREATE TABLE history (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 1",
                    "ALTER TABLE history EXCHANGE PARTITION p0 WITH TABLE staging");
            assertThat(readRows(home, "SELECT id FROM staging")).containsExactly("1");
            assertThat(readRows(home, "SELECT id FROM " + other + ".history")).containsExactly("2");
            executeSql(home, "DROP TABLE staging", "DROP DATABASE " + other);
        }
    }

    @Test
    void unqualifiedNamesUseTheDefaultDatabase() throws SQLException {
        String other = SharedServers.uniqueName("other");
        List<String> expectedChecksums = fixture.queryShards("CHECKSUM TABLE orders%s");
        try (Connection connection = fixture.connectDriver();
                Statement batch = connection.createStatement()) {
            executeSql(
                    connection,
                    "CREATE DATABASE " + other,
                    "USE " + other,
                    "CREATE TABLE draft (id INT PRIMARY KEY)",
                    "CREATE TABLE coupons LIKE draft",
                    "RENAME TABLE draft TO orders",
                    "CREATE INDEX by_id ON orders (id)",
                    "CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC RETURN 2 * n",
                    "CREATE VIEW doubled AS SELECT id * 2 AS n FROM orders");
            batch.addBatch("INSERT INTO orders VALUES (1), (2), (3)");
            batch.addBatch("DELETE orders FROM orders LEFT JOIN coupons USING (id) WHERE id = 3");
            batch.executeBatch();

            assertThat(connection.getCatalog()).isEqualTo(other);
            assertThat(readRows(
                            connection,
                            "WITH orders AS (SELECT twice(id) AS n FROM orders) SELECT SUM(n), DATABASE() FROM orders"))
                    .containsExactly("6|" + other);
            assertThat(readRows(connection, "SELECT n FROM doubled")).containsExactly("2", "4");
            assertThat(readRows(connection, "SHOW TABLES")).containsExactly("coupons", "doubled", "orders");
            assertThat(readRows(connection, "DESCRIBE orders")).hasSize(1);
            assertThat(readRows(connection, "SELECT COUNT(*) FROM " + fixture.database + ".orders"))
                    .containsExactly("300");
            executeSql(connection, "TRUNCATE orders", "DROP TABLE coupons, orders");

            connection.setCatalog("INFORMATION_SCHEMA");
            assertThat(readRows(connection, "SELECT table_name FROM tables WHERE table_schema = '" + other + "'"))
                    .containsExactly("doubled");
            assertErrorNumber(connection, 1109, "SELECT * FROM orders");
            connection.setCatalog(fixture.database);
            assertThat(readRows(connection, "SELECT COUNT(*) FROM coupons")).containsExactly("12");
        }
        assertThat(fixture.queryShards("CHECKSUM TABLE orders%s")).isEqualTo(expectedChecksums);
    }

    @Test
    void useFailsAsOnOneServer() throws SQLException {
        try (Connection connection =
                DriverManager.getConnection(fixture.getUrl(""), fixture.createApplicationUser(), "secret")) {
            assertErrorNumber(connection, 1044, "USE mysql");
            assertThat(readRows(connection, "SELECT DATABASE()")).containsExactly(fixture.database);
        }
        try (Connection connection = fixture.connectDriver()) {
            assertErrorNumber(connection, 1049, "USE no_such_database");
            assertErrorNumber(connection, 1046, "USE ``");
        }
    }

    @Test
    void databaseOfAnotherShardIsUnknown() throws SQLException {
        String hidden = SharedServers.uniqueName("hidden");
        SharedServers.mysql(0)
                .execute("", "CREATE DATABASE " + hidden, "CREATE TABLE " + hidden + ".orders (id INT PRIMARY KEY)");
        fixture.store.update(current -> current.next(
                draft -> draft.put(Shard.of("s3", SharedServers.mysql(0).url(hidden), 0))));
        try (Connection connection = fixture.connectDriver("?poolSize=7")) {
            assertErrorNumber(
                    connection,
                    1049,
                    "USE " + hidden,
                    "SELECT * FROM " + hidden + ".orders",
                    "DELETE FROM " + hidden + ".orders",
                    "DROP TABLE coupons, " + hidden + ".orders",
                    "CREATE TABLE copied SELECT * FROM " + hidden + ".orders",
                    "SHOW TABLES FROM " + hidden,
                    "DESCRIBE " + hidden + ".orders");
            assertThat(readRows(connection, "SELECT " + hidden + ".id FROM coupons " + hidden))
                    .hasSize(12);
        }
    }
}
