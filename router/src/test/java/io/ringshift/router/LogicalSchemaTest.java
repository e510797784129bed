package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** SHOW, information_schema and DatabaseMetaData describe a cluster as they describe one server. */
class LogicalSchemaTest {
    private static final String[] QUERIES = """
            SHOW TABLES
            SHOW FULL TABLES FROM $db LIKE '%s'
            SHOW FULL TABLES WHERE Table_type = 'BASE TABLE' AND Tables_in_$db IN ('orders', 'orders_b', 'wallets')
            SHOW DATABASES LIKE '$db'
            SHOW FULL COLUMNS FROM accounts FROM $db WHERE Field <> 'x'
            SHOW FIELDS IN $db.wallets
            DESCRIBE wallets 'c%'
            SHOW INDEX FROM accounts
            SHOW KEYS FROM orders WHERE Key_name = 'PRIMARY'
            SHOW CREATE TABLE countries
            SHOW CREATE TABLE users
            SHOW CREATE TABLE $db.orders
            SHOW CREATE TABLE coupons
            SHOW CREATE TABLE accounts
            SELECT table_name, table_type, table_comment FROM information_schema.tables WHERE table_schema = DATABASE()
            SELECT COUNT(*) FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA IN ('$db', '$shard')
            SELECT schema_name FROM information_schema.schemata WHERE schema_name IN ('$db', '$shard')
            SELECT * FROM information_schema.columns WHERE table_schema = '$db'
            SELECT * FROM information_schema.table_constraints WHERE constraint_schema = '$db'
            SELECT * FROM information_schema.key_column_usage WHERE constraint_schema = '$db'
            SELECT * FROM information_schema.referential_constraints WHERE constraint_schema = '$db'
            SELECT constraint_name FROM information_schema.check_constraints WHERE constraint_schema = '$db'
            SELECT trigger_name, event_object_table FROM information_schema.triggers WHERE trigger_schema = '$db'
            SELECT DISTINCT table_name, partition_name FROM information_schema.partitions WHERE table_schema = '$db'
            SELECT information_schema.TABLES.table_name, LOWER(information_schema.TABLES.engine) FROM information_schema.TABLES WHERE TABLES.table_schema = '$db'
            SELECT table_name FROM information_schema.statistics WHERE table_schema = database() AND table_name = 'accounts' AND index_name = 'PRIMARY' ORDER BY seq_in_index
            SELECT table_name FROM (SELECT * FROM information_schema.tables WHERE table_schema = database()) _subquery WHERE _subquery.table_name = 'orders'
            SELECT fk.referenced_table_name AS 'to_table', fk.constraint_name AS 'name', rc.update_rule FROM information_schema.referential_constraints rc JOIN information_schema.key_column_usage fk USING (constraint_schema, constraint_name) WHERE fk.referenced_column_name IS NOT NULL AND fk.table_schema = database() AND fk.table_name = 'orders' AND rc.table_name = 'orders'
            SELECT kc.`constraint_name`, kc.`column_name`, kc.`referenced_table_name`, c.`constraint_type` FROM information_schema.key_column_usage AS kc, information_schema.table_constraints AS c WHERE kc.table_schema = DATABASE() AND c.table_schema = kc.table_schema AND c.table_name = kc.table_name AND c.constraint_name = kc.constraint_name AND kc.table_name = 'users'
            SELECT cc.constraint_name, tc.table_name FROM information_schema.check_constraints AS cc, information_schema.table_constraints AS tc WHERE cc.constraint_schema = DATABASE() AND tc.table_schema = cc.constraint_schema AND cc.constraint_name = tc.constraint_name AND tc.constraint_type = 'CHECK'
            SELECT DISTINCT BINARY t.table_name AS name FROM information_schema.tables AS t JOIN information_schema.columns AS c ON BINARY c.table_name = BINARY t.table_name WHERE t.table_schema = '$db' AND c.table_schema = '$db'
            """.split("\n");

    @Test
    void homeWithSuffixShowsLogicalNames() throws SQLException {
        try (SchemaFixture fixture = new SchemaFixture("_a");
                AnswerComparison comparison = fixture.openComparison()) {
            assertSameSchema(fixture, comparison);
            assertStatisticsCoverAllShards(fixture, comparison);
        }
    }

    @Test
    @Tag("long")
    void swappedTablesShowLogicalNames() throws SQLException {
        try (SchemaFixture fixture = new SchemaFixture("")) {
            fixture.store.update(current -> current.next(draft -> draft.swapNames("accounts", "wallets")));
            SharedServers.mysql(1)
                    .execute(fixture.database, "RENAME TABLE accounts TO t, wallets TO accounts, t TO wallets");
            try (AnswerComparison comparison = fixture.openComparison()) {
                assertSameSchema(fixture, comparison);
            }
        }
    }

    private static void assertSameSchema(SchemaFixture fixture, AnswerComparison comparison) throws SQLException {
        for (String query : QUERIES) {
            comparison.compare(query.replace("$db", fixture.database).replace("$shard", fixture.shardDatabase));
        }
        comparison.compare(new RandomSql.Case("SHOW TABLES LIKE ?", List.of("ord%")));
        comparison.compare(new RandomSql.Case(
                "SELECT column_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ?",
                List.of(fixture.database, "wallets")));
        comparison.runOnBoth("USE information_schema");
        comparison.compare("SELECT DATABASE(), table_name FROM tables WHERE table_schema = '" + fixture.database + "'");
        comparison.compare("SHOW TABLES LIKE 'TABLE%'");
        comparison.runOnBoth("USE " + fixture.database);
        comparison.assertNoDifference("schema queries", 0, 0);

        Connection cluster = comparison.cluster;
        Connection single = comparison.single;
        for (String query : List.of(
                "SHOW TRIGGERS",
                "SHOW TRIGGERS LIKE 'orders'",
                "SHOW CREATE TRIGGER round_up",
                "SHOW TABLE STATUS",
                "SHOW TABLE STATUS WHERE Name = 'orders'")) {
            assertThat(readWithoutTimes(cluster, query))
                    .as(query)
                    .isNotEmpty()
                    .isEqualTo(readWithoutTimes(single, query));
        }
        assertThat(readRows(cluster, "SHOW DATABASES"))
                .contains(fixture.database)
                .doesNotContain(fixture.shardDatabase);
        assertThat(readRows(cluster, "SHOW OPEN TABLES FROM " + fixture.database))
                .noneMatch(row -> row.matches(".*\\|(_ringshift_\\w+|\\w+_[ab])\\|.*"));
        for (String query : List.of(
                "EXPLAIN SELECT * FROM accounts",
                "EXPLAIN UPDATE accounts SET user_id = 1",
                "EXPLAIN DELETE FROM accounts")) {
            assertThat(readRows(cluster, query)).singleElement().asString().contains("|accounts|");
        }
        assertThat(readRows(cluster, "EXPLAIN INSERT INTO orders (user_id) VALUES (1)"))
                .hasSize(1);
        assertThat(readRows(cluster, "SELECT COUNT(*) FROM _ringshift_connections"))
                .hasSize(1);

        DatabaseMetaData metaData = cluster.getMetaData();
        assertThat(readRows(metaData.getCatalogs())).contains(fixture.database).doesNotContain(fixture.shardDatabase);
        assertThat(readRows(metaData.getTables(fixture.database, null, "%", null)))
                .containsExactlyInAnyOrderElementsOf(
                        readRows(single.getMetaData().getTables(fixture.database, null, "%", null)));
        assertThat(readRows(metaData.getExportedKeys(fixture.database, null, "users")))
                .isEqualTo(readRows(single.getMetaData().getExportedKeys(fixture.database, null, "users")));
    }

    private static List<String> readWithoutTimes(Connection connection, String query) throws SQLException {
        // Sizes count once for each shard.
        return readRows(connection, query).stream()
                .map(row -> row.replaceAll("[\\d.: -]{19,}|\\b\\d{5,}\\b", "").replace("`", ""))
                .toList();
    }

    private static void assertStatisticsCoverAllShards(SchemaFixture fixture, AnswerComparison comparison)
            throws SQLException {
        Connection cluster = comparison.cluster;
        String rows =
                IntStream.rangeClosed(1, 30).mapToObj(user -> "(" + user + ")").collect(Collectors.joining(", "));
        executeSql(
                cluster,
                "INSERT INTO users (user_id) VALUES " + rows,
                "INSERT INTO orders (user_id) VALUES " + rows,
                "ANALYZE TABLE orders");
        long highestId = fixture.queryShards("SELECT MAX(id) FROM orders%s").stream()
                .mapToLong(Long::parseLong)
                .max()
                .orElseThrow();

        assertThat(
                        readRows(
                                cluster,
                                "SELECT table_rows, auto_increment FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'orders'"))
                .containsExactly("30|" + (highestId + 1));
        assertThat(readRows(
                        cluster,
                        "SELECT COUNT(*) FROM orders o JOIN information_schema.tables t ON t.table_name = 'users' AND t.table_schema = '"
                                + fixture.database + "'"))
                .containsExactly("30");
        String definition = readRows(cluster, "SHOW CREATE TABLE orders").get(0);
        assertThat(Long.parseLong(definition.replaceAll("(?s).* AUTO_INCREMENT=(\\d+) .*", "$1")))
                .isGreaterThan(highestId);
    }
}
