package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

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
import org.junit.jupiter.params.provider.ValueSource;

/** The driver must use the real definitions of views, routines and triggers, which information_schema does not hold. */
class StoredDefinitionsTest {
    private static final DifferentialFixture TWINS = new DifferentialFixture(DifferentialFixture.State.SPLIT);
    private static final List<String> QUERIES = List.of(
            "SELECT user_id FROM emoji ORDER BY 1",
            "SELECT user_id FROM emoji WHERE user_id = 7",
            "WITH coupons AS (SELECT 0 AS user_id) SELECT user_id FROM discounted ORDER BY 1",
            "SELECT id, HEX(quoted), HEX(single_byte), HEX(bytes), HEX(path), day FROM literals ORDER BY 1",
            "SELECT user_id, HEX(mark), HEX(introduced), COLLATION(mark) FROM from_latin1 ORDER BY 1",
            "SELECT user_id, same, size = 'BIG', COLLATION(size) FROM case_sensitive ORDER BY 1",
            "SELECT n FROM totals WHERE user_id IS NULL",
            "SELECT COUNT(DISTINCT size) FROM case_sensitive",
            "SELECT user_id, HEX(joined) FROM from_ansi ORDER BY 1");

    @BeforeAll
    static void createViews() {
        for (String database : List.of(TWINS.database, TWINS.referenceDatabase)) {
            SharedServers.mysql(0)
                    .execute(
                            database,
                            "CREATE VIEW emoji AS SELECT user_id FROM users WHERE name = '😀' WITH CHECK OPTION",
                            "CREATE VIEW discounted AS SELECT u.user_id FROM users u JOIN coupons c USING (user_id) WHERE name <> 'x'",
                            "CREATE VIEW literals AS SELECT id, 'it''s \\\\ \"\\n\\0?\\%' quoted, _latin1 x'e9' single_byte, _binary'é' bytes,"
                                    + " JSON_VALUE(doc, '$.s') path, DATE'2020-01-02' day FROM orders WHERE INSTR(note, '\\\\ ?')",
                            "CREATE VIEW nested AS SELECT id, buyer FROM paid",
                            "CREATE VIEW counted AS SELECT user_id, COUNT(*) n FROM orders GROUP BY user_id",
                            "CREATE VIEW totals AS SELECT user_id, COUNT(*) n FROM orders GROUP BY user_id WITH ROLLUP",
                            // The server takes the UTF-8 bytes for latin1. Á has a byte that Java's Cp1252 lacks.
                            "SET NAMES latin1",
                            "CREATE VIEW from_latin1 AS SELECT user_id, 'Á' mark, _utf8mb4'é' introduced FROM users WHERE name = 'ANN'",
                            "SET NAMES utf8mb4 COLLATE utf8mb4_bin",
                            "CREATE VIEW case_sensitive AS SELECT user_id, 'a' = 'A' same, IF(country = 'DE', 'big', 'Big') size"
                                    + " FROM users WHERE name <> 'ANN' AND DATE_FORMAT(born, '%b') <> 'jan'",
                            "SET NAMES utf8mb4, sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'",
                            "CREATE VIEW from_ansi AS SELECT \"user_id\", name || '\\' joined FROM users");
        }
    }

    @AfterAll
    static void close() {
        TWINS.close();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "?sessionVariables=sql_mode='ANSI,NO_BACKSLASH_ESCAPES'",
                "?characterEncoding=ISO-8859-1",
                "?connectionCollation=utf8mb4_bin"
            })
    void viewLiteralsKeepValueAndCollation(String options) throws SQLException {
        try (Connection driver = TWINS.connectDriver(options);
                Connection twin = TWINS.connectReference(options)) {
            for (String query : QUERIES) {
                assertThat(DifferentialFixture.readRows(driver, query))
                        .as(query)
                        .isNotEmpty()
                        .isEqualTo(DifferentialFixture.readRows(twin, query));
            }
        }
    }

    @Test
    void escapedQuotesDoNotHideShardedTable() throws SQLException {
        SharedServers.mysql(0)
                .execute(
                        TWINS.database,
                        "CREATE FUNCTION count_orders() RETURNS INT READS SQL DATA COMMENT 'it''s'"
                                + " RETURN LENGTH('it''s') + (SELECT COUNT(*) FROM orders) + LENGTH('it''s')",
                        "CREATE FUNCTION greet(users INT) RETURNS TEXT DETERMINISTIC RETURN 'it''s orders'",
                        "CREATE TABLE events (note TEXT)",
                        "CREATE TRIGGER on_event AFTER INSERT ON events FOR EACH ROW"
                                + " BEGIN DO 'it''s'; DELETE FROM accounts; DO 'it''s'; END");
        RingshiftDriver.closeIdle();
        try (Connection driver = TWINS.connectDriver()) {
            assertThatThrownBy(() -> DifferentialFixture.readRows(driver, "SELECT count_orders()"))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining("orders");
            assertThatThrownBy(() -> DifferentialFixture.executeSql(driver, "INSERT INTO events VALUES ('')"))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining("accounts");
            assertThat(DifferentialFixture.readRows(driver, "SELECT greet(1)")).containsExactly("it's orders");
        }
    }

    @Test
    void viewWithoutShowViewPrivilegeIsRejectedUntilGranted() throws SQLException {
        String user = TWINS.createApplicationUser();
        SharedServers.mysql(0)
                .execute(
                        TWINS.database,
                        "CREATE DEFINER = " + user + " VIEW owned AS SELECT user_id FROM users WHERE name = '😀'");
        try (Connection driver = DriverManager.getConnection(TWINS.getUrl(""), user, "secret")) {
            assertThatThrownBy(() -> DifferentialFixture.readRows(driver, "SELECT COUNT(*) FROM owned"))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining("SHOW VIEW");
        }
        SharedServers.mysql(0).execute("", "GRANT SHOW VIEW ON " + TWINS.database + ".* TO " + user);
        RingshiftDriver.closeIdle();
        try (Connection driver = DriverManager.getConnection(TWINS.getUrl(""), user, "secret")) {
            assertThat(DifferentialFixture.readRows(driver, "SELECT COUNT(*) FROM owned"))
                    .containsExactly("4");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SELECT id FROM paid WHERE buyer = 2 FOR UPDATE",
                "SELECT id FROM paid WHERE buyer = 2 FOR SHARE",
                "SELECT id FROM paid WHERE buyer = 2 LOCK IN SHARE MODE",
                "SELECT id FROM paid WHERE buyer = 2 LIMIT 1 FOR UPDATE SKIP LOCKED",
                "SELECT id FROM paid p WHERE buyer = 2 FOR UPDATE OF p NOWAIT",
                "SELECT id FROM paid p JOIN users u ON u.user_id = 2 WHERE buyer = 2 FOR UPDATE OF u",
                "SELECT id FROM paid p JOIN users u ON u.user_id = 2 WHERE buyer = 2 FOR SHARE OF u FOR UPDATE OF p",
                "SELECT name FROM users WHERE user_id = 2 AND EXISTS (SELECT 1 FROM paid WHERE buyer = 2) FOR UPDATE",
                "SELECT id FROM paid p JOIN users u ON u.user_id = 2 WHERE buyer = 2 FOR UPDATE OF p, u",
                "SELECT id FROM nested WHERE buyer = 2 FOR UPDATE",
                "SELECT n FROM counted WHERE user_id = 2 FOR UPDATE"
            })
    void lockingReadThroughViewLocksSameRowsAsOneServer(String query) throws SQLException {
        try (Connection driver = TWINS.connectDriver();
                Connection secondDriver = TWINS.connectDriver();
                Connection twin = TWINS.connectReference();
                Connection secondTwin = TWINS.connectReference()) {
            String unlockedRows = "SELECT id FROM orders WHERE user_id = 2 FOR UPDATE SKIP LOCKED";
            driver.setAutoCommit(false);
            twin.setAutoCommit(false);
            assertThat(DifferentialFixture.readRows(driver, query))
                    .isNotEmpty()
                    .isEqualTo(DifferentialFixture.readRows(twin, query));
            assertThat(DifferentialFixture.readRows(secondDriver, unlockedRows))
                    .isEqualTo(DifferentialFixture.readRows(secondTwin, unlockedRows));
            twin.rollback();
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "(SELECT id FROM paid WHERE buyer = 2) FOR UPDATE",
                "CREATE TABLE snapshot AS TABLE paid",
                "CREATE TABLE snapshot (TABLE paid)"
            })
    void statementThatWouldMissRowsOrLocksOfViewIsRejected(String sql) throws SQLException {
        TWINS.assertRejected(sql, "paid");
    }

    @Test
    void viewCreatedThroughTheDriverReadsAllShards() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(TWINS, "")) {
            comparison.runOnBoth("CREATE VIEW also_paid AS TABLE paid");
            comparison.assertSameAnswers("SELECT * FROM also_paid");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "ALTER TABLE countries COMMENT 'changed'",
                "CREATE INDEX by_label ON countries (label)",
                "RENAME TABLE absent TO countries",
                "DROP INDEX by_label ON countries",
                "UPDATE (countries JOIN coupons) SET label = label"
            })
    void procedureThatChangesBroadcastTableIsRejected(String body) throws SQLException {
        String name = SharedServers.uniqueName("change");
        SharedServers.mysql(0).execute(TWINS.database, "CREATE PROCEDURE " + name + "() " + body);
        TWINS.assertRejected("CALL " + name + "()", "broadcast table countries");
    }

    @Test
    void procedureMayCopyBroadcastTableIntoTemporaryTable() throws SQLException {
        SharedServers.mysql(0)
                .execute(
                        TWINS.database,
                        "CREATE PROCEDURE count_countries() BEGIN CREATE TEMPORARY TABLE copy SELECT * FROM countries;"
                                + " SELECT COUNT(*) FROM copy; DROP TEMPORARY TABLE copy; END");
        try (Connection driver = TWINS.connectDriver()) {
            assertThat(DifferentialFixture.readRows(driver, "CALL count_countries()"))
                    .containsExactly("3");
        }
    }

    @ParameterizedTest
    @CsvSource({"SELECT %s(5), 0", "UPDATE coupons SET percent = %s(5), 0", "SELECT %s(5), 3"})
    void functionCreatedAfterCatalogWasReadIsRejected(String template, int failedCallCount) throws SQLException {
        String name = SharedServers.uniqueName("total");
        try (Connection driver = TWINS.connectDriver()) {
            for (int attempt = 0; attempt < failedCallCount; attempt++) {
                assertThatThrownBy(() -> DifferentialFixture.executeSql(driver, template.formatted(name)))
                        .hasMessageContaining("does not exist");
            }
            SharedServers.mysql(0)
                    .execute(
                            TWINS.database,
                            "CREATE FUNCTION " + name
                                    + "(n INT) RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM orders)");
            assertThatThrownBy(() -> DifferentialFixture.executeSql(driver, template.formatted(name)))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining("sharded table orders");
        }
    }
}
