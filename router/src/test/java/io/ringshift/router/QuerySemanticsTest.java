package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.ringshift.ring.KeyType;
import io.ringshift.sandbox.SharedServers;
import java.lang.management.ManagementFactory;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Aliases, positions, DISTINCT and DATABASE() must mean what they mean on one server. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public class QuerySemanticsTest implements FixtureFactory {
    private final DifferentialFixture fixture = createFixture(DifferentialFixture.State.SPLIT);

    @BeforeAll
    void createTables() throws SQLException {
        fixture.addShardedTable(
                "tags",
                "user_id BIGINT NOT NULL INVISIBLE, n INT, tag VARCHAR(9) COLLATE utf8mb4_unicode_ci,"
                        + " PRIMARY KEY (user_id, n)");
        try (AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            for (int shard = 0; shard < 3; shard++) {
                comparison.runOnBoth(
                        "INSERT INTO tags (user_id, n, tag) VALUES (#, 1, 'a'), (#, 2, 'a '), (#, 3, 'a\u00a0'), (#, 4, 'a\t')"
                                .replace("#", String.valueOf(fixture.findUserOnShard(shard))));
            }
        }
    }

    @AfterAll
    void close() {
        fixture.close();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SELECT DISTINCT user_id, tag FROM tags ORDER BY tag, user_id",
                "SELECT DISTINCT t.* FROM tags t",
                "SELECT LEFT(label, 0) AS label, COUNT(*) FROM users JOIN (SELECT * FROM countries) c ON code = country GROUP BY label",
                "SELECT user_id AS label, COUNT(*) FROM users JOIN (SELECT label FROM countries) c WHERE user_id < 9 GROUP BY label, user_id",
                "SELECT user_id % 2 AS user_id, COUNT(*) FROM orders JOIN users USING (user_id) GROUP BY user_id",
                "SELECT x % 2 AS x, COUNT(*) FROM users, JSON_TABLE('[1, 2, 3]', '$[*]' COLUMNS (x INT PATH '$')) j GROUP BY x",
                "SELECT COUNT(*) AS label FROM users JOIN (SELECT * FROM countries) c ON code = country GROUP BY c.label HAVING label > 'G'",
                "SELECT -LENGTH(label) AS label FROM users JOIN (SELECT * FROM countries) c ON code = country GROUP BY c.label ORDER BY LENGTH(label) * 2 + ABS(label = 'Japan') DESC",
                "SELECT CONCAT(label, COUNT(*)) FROM users JOIN (SELECT * FROM countries) c ON code = country GROUP BY label",
                "SELECT id, 1000 - id * 2 \"amount\" FROM orders ORDER BY amount LIMIT 5",
                "SELECT id, 1000 - id + 0x01 'amount' FROM orders ORDER BY amount LIMIT 5",
                "SELECT id, doc->>'$.n' 'amount' FROM orders ORDER BY amount, id LIMIT 5",
                "SELECT user_id, -n 'tag' FROM tags ORDER BY tag, user_id LIMIT 5",
                "SELECT SUM(amount) / 100 \"total\" FROM orders",
                "SELECT amount, ABS(amount) AS amount FROM orders WHERE amount IS NOT NULL ORDER BY amount, id LIMIT 20",
                "SELECT quantity, -quantity AS quantity FROM items GROUP BY 1 ORDER BY quantity",
                "SELECT * FROM JSON_TABLE('[2, 1]', '$[*]' COLUMNS (x INT PATH '$')) j JOIN accounts ORDER BY 1, 2"
            })
    void queryMatchesOneServer(String query) throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            comparison.assertSameAnswers(query);
        }
    }

    /** In MySQL 9, a quotient of a sum and a count has fewer hidden digits than an average. */
    @Test
    void averageKeepsItsHiddenDigitsAsAnOperand() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            comparison.assertSameAnswers(
                    "SELECT status, AVG(amount) * 100, AVG(id) FROM orders GROUP BY status ORDER BY 1",
                    "SELECT status, AVG(id) FROM orders GROUP BY status ORDER BY AVG(amount)");
        }
    }

    @Test
    void stringAfterParameterIsAliasOrConcatenatedAsOnOneServer() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            for (Object value : List.of(-1, "-1")) {
                comparison.compare(new RandomSql.Case(
                        "SELECT id, id * ? 'amount' FROM orders ORDER BY amount, id LIMIT 5", List.of(value)));
            }
            comparison.assertNoDifference("aliases after parameters", 0, 0);
        }
    }

    @Test
    void databaseFunctionNamesHomeInWritesAndLockingReads() throws SQLException {
        long user = fixture.findUserOnShard(1);
        String otherDatabase = SharedServers.uniqueName("other");
        SharedServers.mysql(1).execute("", "CREATE DATABASE " + otherDatabase);
        try (DifferentialFixture cluster = createFixture(DifferentialFixture.State.SPLIT)) {
            for (String table : cluster.queryShards("SHOW TABLES").stream()
                    .filter(row -> row.startsWith("s1|") && !row.endsWith("_b"))
                    .map(row -> row.substring(3))
                    .toList()) {
                SharedServers.mysql(1)
                        .execute(cluster.database, "RENAME TABLE " + table + " TO " + otherDatabase + "." + table);
            }
            cluster.store.update(current -> current.next(draft -> draft.put(current.getOwner(KeyType.slotOf(user))
                    .withUrl(SharedServers.mysql(1).url(otherDatabase)))));
            try (Connection driver = cluster.connectDriver()) {
                DifferentialFixture.executeSql(
                        driver,
                        "INSERT INTO orders (user_id, amount, note) VALUES (" + user + ", 0.77, DATABASE())",
                        "UPDATE orders SET note = CONCAT(note, SCHEMA()) WHERE note = DATABASE() AND user_id = "
                                + user);
                assertThat(DifferentialFixture.readRows(
                                driver,
                                "SELECT note, DATABASE() FROM orders WHERE amount = 0.77 AND user_id = " + user
                                        + " FOR UPDATE"))
                        .containsExactly(cluster.database.repeat(2) + "|" + cluster.database);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SELECT IS_USED_LOCK('job') FROM orders WHERE user_id = 2 FOR UPDATE",
                "UPDATE orders SET note = note WHERE user_id = 2 AND IS_FREE_LOCK('job')",
                "INSERT INTO orders (user_id, note) VALUES (2, `is_free_lock`('job'))"
            })
    void namedLockTestInWriteOrLockingReadIsRejected(String sql) throws SQLException {
        fixture.assertRejected(sql, "named locks");
    }

    @Test
    void gatherAllocationIsLinearInBranchCount() throws SQLException {
        try (Connection driver = fixture.connectDriver()) {
            long smallQueryBytes = measureAllocatedBytes(driver, 100);
            assertThat(measureAllocatedBytes(driver, 400)).isLessThan(12 * smallQueryBytes);
        }
    }

    private static long measureAllocatedBytes(Connection connection, int branchCount) throws SQLException {
        String query = IntStream.range(0, branchCount)
                .mapToObj(i -> "SELECT name FROM users WHERE user_id = " + (1 + i % 40) + " AND born IS NOT NULL")
                .collect(Collectors.joining(" UNION ALL "));
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long startBytes = threads.getCurrentThreadAllocatedBytes();
        assertThat(DifferentialFixture.readRows(connection, query)).hasSize(branchCount);
        return threads.getCurrentThreadAllocatedBytes() - startBytes;
    }
}
