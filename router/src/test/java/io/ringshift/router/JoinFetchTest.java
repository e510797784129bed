package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.StatementReports;
import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Tests that a join off the shard key reads only the matching rows, by the servers' own counters. */
class JoinFetchTest {
    private static final DifferentialFixture FIXTURE = new DifferentialFixture(DifferentialFixture.State.SPLIT);
    private static final int SALE_COUNT = 12_000;
    private static final String JOIN = "SELECT s.id, l.line FROM sales s JOIN sale_lines l ON s.id = l.sale_id WHERE ";

    /** Each sale has two lines, and each of the first 100 sales has the state {@code id % 10}. */
    @BeforeAll
    static void createTables() throws SQLException {
        FIXTURE.addShardedTable(
                "sales", "user_id BIGINT, id INT, state INT, PRIMARY KEY (user_id, id), KEY (id), KEY (state)");
        FIXTURE.addShardedTable(
                "sale_lines",
                "user_id BIGINT, sale_id BIGINT, line INT, product VARCHAR(12),"
                        + " PRIMARY KEY (user_id, sale_id, line), KEY (sale_id), KEY (product)");
        FIXTURE.addShardedTable("products", "user_id BIGINT PRIMARY KEY, code VARCHAR(20), KEY (code)");
        FIXTURE.fillTable("sales", SALE_COUNT, "n % 3000, n, IF(n <= 100, n % 10, 99)");
        FIXTURE.fillTable(
                "sale_lines", 2 * SALE_COUNT, "(n + 1) DIV 2 % 3000, (n + 1) DIV 2, n % 2, CONCAT('Ä', n % 2000)");
        FIXTURE.fillTable("products", 2000, "n, CONCAT('a', n - 1)");
    }

    @AfterAll
    static void close() {
        FIXTURE.close();
    }

    static Stream<Arguments> listSelectiveQueries() {
        String subquery = "FROM sale_lines l WHERE l.sale_id = s.id";
        return Stream.of(
                Arguments.of(JOIN + "s.id = 500", "sale_lines", 2),
                Arguments.of(JOIN + "s.user_id = 7", "sale_lines", 8),
                Arguments.of(JOIN + "s.state = 3", "sale_lines", 20),
                Arguments.of(
                        "SELECT p.user_id FROM products p JOIN sale_lines l ON l.product = p.code JOIN sales s ON s.id = l.sale_id WHERE s.state = 3",
                        "products",
                        20),
                Arguments.of(
                        "SELECT p.user_id FROM sales s JOIN sale_lines l ON s.id = l.sale_id JOIN products p ON l.product = p.code WHERE p.user_id = 8",
                        "sales",
                        12),
                Arguments.of(
                        "SELECT s.id FROM coupons c JOIN sales s ON s.user_id = c.user_id WHERE c.percent < 3",
                        "sales",
                        8),
                Arguments.of(JOIN + "s.state = 3 FOR UPDATE", "sale_lines", 20),
                Arguments.of(
                        "SELECT s.id FROM coupons c JOIN sales s ON s.id = c.user_id WHERE c.id = 2 FOR SHARE",
                        "sales",
                        1),
                Arguments.of(JOIN + "s.id BETWEEN 5 AND 9", "sale_lines", 10),
                Arguments.of(JOIN + "l.product = 'a7'", "sales", 12),
                Arguments.of(
                        "SELECT COUNT(*) FROM sales s, sale_lines l WHERE id = sale_id AND state = 50",
                        "sale_lines",
                        0),
                Arguments.of(JOIN.replace("JOIN", "LEFT JOIN") + "s.state = 3", "sale_lines", 20),
                Arguments.of(JOIN.replace("JOIN", "LEFT JOIN") + "l.product = 'a7'", "sales", 12),
                Arguments.of(JOIN.replace("JOIN", "RIGHT JOIN") + "l.sale_id = 500", "sales", 1),
                Arguments.of(
                        "SELECT id FROM sales s WHERE state = 3 AND EXISTS (SELECT 1 " + subquery + ")",
                        "sale_lines",
                        20),
                Arguments.of(
                        "SELECT id FROM sales s WHERE EXISTS (SELECT 1 " + subquery + " AND product = 'a7')",
                        "sales",
                        12),
                Arguments.of(
                        "SELECT id, (SELECT COUNT(*) FROM sale_lines WHERE sale_id = id) FROM sales WHERE state = 3",
                        "sale_lines",
                        20),
                Arguments.of(
                        "SELECT id FROM sales WHERE id IN (SELECT sale_id FROM sale_lines WHERE product = 'a7')",
                        "sales",
                        12),
                Arguments.of(
                        "SELECT COUNT(*) FROM sales WHERE state = 3 AND id NOT IN (SELECT sale_id FROM sale_lines)",
                        "sale_lines",
                        20),
                Arguments.of(
                        "SELECT id, n FROM sales LEFT JOIN (SELECT sale_id, COUNT(*) n FROM sale_lines GROUP BY sale_id) t ON t.sale_id = id WHERE state = 3",
                        "sale_lines",
                        20),
                Arguments.of(
                        "SELECT l.line FROM paid p JOIN sale_lines l ON l.sale_id = p.id WHERE p.id < 6",
                        "sale_lines",
                        4));
    }

    @ParameterizedTest
    @MethodSource("listSelectiveQueries")
    void readsOnlyMatchingRows(String query, String table, int matchingRowCount) throws SQLException {
        // An index scan also reads the entry that ends it, once for each key and shard.
        assertThat(countRowsRead(query, table)).isBetween((long) matchingRowCount, 4L * matchingRowCount);
    }

    @Test
    void fetchesByMoreKeysThanFitInAList() throws SQLException {
        int keyCount = 10_500;
        String query = "SELECT COUNT(*), SUM(l.line) FROM sales s JOIN sale_lines l ON s.id = l.sale_id WHERE s.id <= "
                + keyCount;
        long before = countRowsSent();
        countRowsRead(query, "sale_lines");
        assertThat(countRowsSent() - before).isBetween(3L * keyCount, 3L * keyCount + 1000);
    }

    @Test
    void scansAnUnindexedColumnOnceForAllKeys() throws SQLException {
        assertThat(countRowsRead(
                        "SELECT COUNT(*) FROM sales s JOIN sale_lines l ON s.id = l.line WHERE s.id <= 10500",
                        "sale_lines"))
                .isLessThan(3L * SALE_COUNT);
    }

    @Test
    void routesKeysToTheShardsThatOwnThem() throws SQLException {
        String query =
                "SELECT p.code FROM sales s JOIN products p ON p.user_id = s.id WHERE s.user_id = 7 AND s.state = 7";
        String statementCounts =
                "SELECT COALESCE(SUM(count_star), 0) FROM performance_schema.table_lock_waits_summary_by_table"
                        + " WHERE object_schema = DATABASE() AND object_name = 'products%s'";
        List<String> before = FIXTURE.queryShards(statementCounts);
        countRowsRead(query, "products");
        List<String> used = new ArrayList<>(FIXTURE.queryShards(statementCounts));
        used.removeAll(before);
        // The home shard also describes the result.
        assertThat(used.stream().map(row -> row.substring(0, 2)).filter(shard -> !shard.equals("s0")))
                .containsExactlyElementsOf(
                        FIXTURE.getShardIndex(7) == 0 ? List.of() : List.of("s" + FIXTURE.getShardIndex(7)));
    }

    @Test
    void doesNotCarryValuesBetweenColumnsThatCompareDifferently() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "")) {
            comparison.assertSameAnswers(
                    // The collation is that of the binary column, the Unicode one, and none.
                    "SELECT COUNT(*) FROM products p JOIN items i ON i.sku = p.code WHERE p.code = 'A1'",
                    "SELECT COUNT(*) FROM users a JOIN users b ON a.city = b.name WHERE a.city = 'zug'",
                    "SELECT COUNT(*) FROM products p JOIN sale_lines l ON l.line = p.code WHERE p.user_id = 8 AND l.sale_id < 9",
                    "SELECT COUNT(*) FROM users a JOIN users b ON a.nick = b.nick WHERE a.nick = x'7373'",
                    "SELECT COUNT(*) FROM users a JOIN users b ON a.name = b.name WHERE a.name = 'ann' COLLATE utf8mb4_bin",
                    "SELECT COUNT(*) FROM users a JOIN users b USING (name) WHERE a.name = BINARY 'ann'",
                    "SELECT COUNT(*) FROM users u JOIN accounts a ON a.email = u.name WHERE u.user_id < 9",
                    "SELECT a.credit FROM accounts a JOIN accounts b ON a.email = b.email, coupons c WHERE b.credit = c.id",
                    "WITH coupons AS (SELECT 5 AS user_id) SELECT s.id FROM coupons c JOIN sales s ON s.user_id = c.user_id");
        }
    }

    @Test
    void warnsOnlyOfStatementsThatReadAWholeTable() throws SQLException {
        String wholeTableQuery =
                "SELECT COUNT(*) FROM products p JOIN users u ON p.user_id = u.friend + 987654 WHERE u.user_id = 1";
        try (Connection driver = FIXTURE.connectDriver()) {
            RoutedConnection routed = driver.unwrap(RoutedConnection.class);
            assertThat(routed.explain(JOIN + "s.state = 3").warnings()).isEmpty();
            assertThat(routed.explain(JOIN + "s.state = 3").parts())
                    .anyMatch(part -> part.sql().contains("`l`.`sale_id` IN (keys of query 1)"));
            assertThat(routed.explain(wholeTableQuery).warnings())
                    .singleElement()
                    .asString()
                    .contains("whole table products");

            DifferentialFixture.executeSql(driver, JOIN + "s.state = 3", wholeTableQuery);

            StatementReports reports = new StatementReports(FIXTURE.store);
            await().untilAsserted(() -> assertThat(reports.readStored().warnings())
                    .anyMatch(entry -> entry.report().statement().contains("u.friend + ?")));
            assertThat(reports.readStored().warnings())
                    .noneMatch(entry -> entry.report().statement().contains("s.state"));
            assertThat(reports.readStored().isEmpty()).isTrue();
        }
    }

    /** Compares the result with one server's, and returns the number of rows that the shards have read from {@code table}. */
    private static long countRowsRead(String query, String table) throws SQLException {
        String counter = "SELECT COALESCE(SUM(count_fetch), 0) FROM performance_schema.table_io_waits_summary_by_table"
                + " WHERE object_schema = DATABASE() AND object_name = '" + table + "%s'";
        long before = sumShards(counter);
        try (Connection driver = FIXTURE.connectDriver();
                Connection reference = FIXTURE.connectReference()) {
            assertThat(DifferentialFixture.readRows(driver, query))
                    .isNotEmpty()
                    .containsExactlyInAnyOrderElementsOf(DifferentialFixture.readRows(reference, query));
        }
        return sumShards(counter) - before;
    }

    /** The last shard shares its server with the one before. */
    private static long countRowsSent() throws SQLException {
        return sumShards(
                "SELECT IF('%s' = '', SUM(sum_rows_sent), 0) FROM performance_schema.events_statements_summary_global_by_event_name");
    }

    private static long sumShards(String query) throws SQLException {
        return FIXTURE.queryShards(query).stream()
                .mapToLong(row -> Long.parseLong(row.substring(row.indexOf('|') + 1)))
                .sum();
    }
}
