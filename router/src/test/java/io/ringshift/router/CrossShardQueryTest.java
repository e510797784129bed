package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Queries across shards whose types, positions, hints or legacy values need special handling. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public class CrossShardQueryTest implements FixtureFactory {
    private final DifferentialFixture fixture = createFixture(DifferentialFixture.State.SPLIT);
    private static final String MATCH = "MATCH(body) AGAINST('apple pear')";

    @BeforeAll
    void createTables() throws SQLException {
        SampleTables.create(fixture);
        fixture.addShardedTable(
                "posts",
                "id INT PRIMARY KEY AUTO_INCREMENT, user_id BIGINT NOT NULL, body TEXT, day DATE, _c0 INT,"
                        + " vote ENUM('👎', '', '👍', '0', 'it''s \\\\'), tags SET('x', '🍎', '🍐', '1'), FULLTEXT (body)");
        try (Connection cluster = fixture.connectDriver();
                Connection single = fixture.connectReference()) {
            for (Connection connection : List.of(cluster, single)) {
                DifferentialFixture.executeSql(connection, "SET sql_mode = 'ALLOW_INVALID_DATES'");
                for (int id = 1; id <= 18; id++) {
                    DifferentialFixture.executeSql(
                            connection,
                            "INSERT INTO posts VALUES (#, #, ELT(1 + # % 4, 'apple', 'pear pear', 'apple plum', 'plum'), ELT(1 + # % 4, '2020-02-31', '2020-00-01', '0000-00-00', '2020-01-01'), # % 2, # % 6, # % 16)"
                                    .replace("#", String.valueOf(id)));
                }
            }
        }
    }

    @AfterAll
    void close() {
        fixture.close();
    }

    private void assertSameAnswers(String options, String... queries) throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(fixture, options)) {
            comparison.assertSameAnswers(queries);
        }
    }

    private void assertRejected(String query, String message) throws SQLException {
        try (Connection cluster = fixture.connectDriver()) {
            assertThatThrownBy(() -> DifferentialFixture.readRows(cluster, query))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining(message);
        }
    }

    @Test
    void groupedYearHasTheTypeOfOneServer() throws SQLException {
        assertSameAnswers(
                "",
                "SELECT YEAR(born), COUNT(*) FROM users GROUP BY 1",
                "SELECT YEAR(d), COUNT(*) FROM samples JOIN one_row GROUP BY 1",
                "SELECT YEAR(born), COUNT(DISTINCT city) FROM users GROUP BY 1",
                "SELECT YEAR(born), COUNT(DISTINCT city) FROM users GROUP BY 1 ORDER BY 2, 1",
                "SELECT YEAR(born), COUNT(DISTINCT city) FROM users GROUP BY 1 ORDER BY 1",
                "SELECT YEAR(born), COUNT(DISTINCT city) FROM users GROUP BY 1 ORDER BY 1 DESC",
                "SELECT YEAR(born), COUNT(*) FROM users GROUP BY 1 ORDER BY 1",
                "SELECT YEAR(d), COUNT(*) FROM legacy GROUP BY 1",
                "SELECT DISTINCT YEAR(d), y FROM samples",
                "SELECT MIN(YEAR(d)), MAX(YEAR(d)), MAX(y) FROM samples");
    }

    @Test
    void positionsAndAliasesMayBeParenthesized() throws SQLException {
        assertSameAnswers(
                "",
                "SELECT status, COUNT(*) FROM orders GROUP BY (1)",
                "SELECT (status), COUNT(*) FROM orders GROUP BY +((1)) ORDER BY (2) DESC, +1",
                "SELECT id FROM orders ORDER BY (1) DESC LIMIT 5",
                "SELECT -id AS id FROM orders ORDER BY (id) LIMIT 5",
                "SELECT -id, id FROM orders ORDER BY 1., 1.0, -1, 2 LIMIT 5",
                "SELECT COUNT(*) FROM orders GROUP BY 1.");
    }

    @Test
    void havingMayUseOnlyGroupedColumns() throws SQLException {
        assertSameAnswers(
                "",
                "SELECT status, COUNT(*) FROM orders GROUP BY status HAVING status <> 'paid'",
                "SELECT COUNT(*) FROM users GROUP BY city HAVING UPPER(city) > 'B' AND TRUE");
    }

    @Test
    void aggregatesOfMixedCharacterSetsAreDecoded() throws SQLException {
        assertSameAnswers("", "SELECT CONCAT(MAX(IF(id % 2, 'a', 'b')), MAX(l)) FROM samples");
    }

    @Test
    void addedColumnsDoNotCaptureNames() throws SQLException {
        assertSameAnswers(
                "",
                "SELECT o.id FROM orders o JOIN samples s ON s.user_id = o.user_id ORDER BY s.id, id",
                "SELECT o.* FROM orders o JOIN samples s ON s.user_id = o.user_id ORDER BY id DESC, s.id",
                "SELECT id % 3, SUM(_c0) FROM posts GROUP BY 1");
    }

    @Test
    void rewrittenSelectItemsKeepTheirLabels() throws SQLException {
        assertSameAnswers(
                "",
                "SELECT (SELECT COUNT(*) FROM orders o WHERE o.user_id = u.user_id) FROM users u WHERE user_id = "
                        + fixture.findUserOnShard(2),
                "SELECT (SELECT COUNT(*) FROM paid)",
                "SELECT LAST_INSERT_ID() + 1, id FROM samples ORDER BY LAST_INSERT_ID(), id");
    }

    @Test
    void variableHintsApplyToEveryStep() throws SQLException {
        assertSameAnswers(
                "",
                "SELECT /*+ SET_VAR(group_concat_max_len=100000) */ LENGTH(GROUP_CONCAT(note)) FROM orders",
                "SELECT /*+ SET_VAR(div_precision_increment=9) */ AVG(amount) FROM orders",
                "SELECT /*+ SET_VAR(time_zone='+09:00') */ MAX(HOUR(seen)), MIN(seen) FROM orders",
                "SELECT /*+ SET_VAR(sql_select_limit=2) */ id FROM orders ORDER BY id",
                "SELECT /*+ SET_VAR(sql_select_limit=1K) */ id FROM orders ORDER BY id",
                "SELECT /*+ SET_VAR(sql_select_limit=1) */ COUNT(*) FROM orders JOIN one_row",
                "SELECT /*+ SET_VAR(sql_mode='PAD_CHAR_TO_FULL_LENGTH') */ MAX(LENGTH(c)) FROM samples",
                "SELECT * FROM (SELECT /*+ SET_VAR(sql_mode=ANSI) */ u.user_id, city FROM users u GROUP BY 1) t");
        assertRejected(
                "SELECT /*+ SET_VAR(time_zone='+09:00') */ MAX(id) FROM (SELECT /*+ SET_VAR(time_zone='+01:00') */ id FROM orders) t",
                "Keep one");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "id FROM orders WHERE SLEEP(id * 0 + 0.02) = 0",
                "COUNT(*) FROM orders WHERE SLEEP(id * 0 + 0.02) = 0",
                "COUNT(*) FROM orders JOIN one_row WHERE SLEEP(id * 0 + 0.02) = 0",
                "COUNT(*) FROM orders JOIN one_row WHERE BENCHMARK(50000, MD5(id)) = 0"
            })
    void maxExecutionTimeInterruptsEveryPath(String query) throws SQLException {
        try (Connection cluster = fixture.connectDriver()) {
            assertThatThrownBy(() ->
                            DifferentialFixture.readRows(cluster, "SELECT /*+ MAX_EXECUTION_TIME(50) */ " + query))
                    .isInstanceOfSatisfying(
                            SQLException.class,
                            e -> assertThat(e.getErrorCode()).isEqualTo(3024));
        }
    }

    @Test
    void hintsAndEmptySqlModeCauseNoWarning() throws SQLException {
        try (Connection cluster = fixture.connectDriver("?sessionVariables=sql_mode=''");
                Statement statement = cluster.createStatement()) {
            statement.executeQuery("SELECT /*+ INDEX(o by_user) */ COUNT(*) FROM orders o JOIN one_row");

            assertThat((Object) statement.getWarnings()).isNull();
        }
    }

    @Test
    void allShardsShareOneStartTimeAndRandomSequence() throws SQLException {
        try (Connection cluster = fixture.connectDriver()) {
            assertThat(DifferentialFixture.readRows(cluster, "SELECT NOW(6) FROM users").stream()
                            .distinct())
                    .hasSize(1);
            assertThat(DifferentialFixture.readRows(cluster, "SELECT DISTINCT NOW(6) FROM users"))
                    .hasSize(1);
            assertThat(DifferentialFixture.readRows(cluster, "SELECT RAND(7) FROM users"))
                    .doesNotHaveDuplicates();
        }
    }

    @Test
    void namedLocksAreReadOnHome() throws SQLException {
        try (Connection cluster = fixture.connectDriver()) {
            DifferentialFixture.executeSql(cluster, "SELECT GET_LOCK('" + fixture.cluster + "', 0)");

            assertThat(DifferentialFixture.readRows(
                            cluster, "SELECT IS_FREE_LOCK('" + fixture.cluster + "') FROM users"))
                    .hasSize(DifferentialFixture.USER_COUNT)
                    .containsOnly("0");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SELECT id FROM posts ORDER BY " + MATCH + " DESC, id",
                "SELECT id, " + MATCH + " FROM posts",
                "SELECT MAX(" + MATCH + ") FROM posts",
                "SELECT id FROM posts WHERE " + MATCH + " > 0.2",
                "SELECT id FROM posts WHERE " + MATCH + " LIMIT 3",
                "SELECT id FROM posts WHERE MATCH(body) AGAINST('apple' WITH QUERY EXPANSION)"
            })
    void fullTextRelevanceIsRejected(String query) throws SQLException {
        assertRejected(query, "posts.user_id with =");
    }

    @Test
    void fullTextMatchingWorks() throws SQLException {
        assertSameAnswers(
                "",
                "SELECT id FROM posts WHERE " + MATCH,
                "SELECT id FROM posts WHERE (" + MATCH + " OR id = 3) AND id > 1 ORDER BY id LIMIT 3",
                "SELECT COUNT(*) FROM posts WHERE " + MATCH + " > 0 LIMIT 1",
                "SELECT id FROM posts WHERE NOT MATCH(body) AGAINST('+apple -plum' IN BOOLEAN MODE)",
                "SELECT id FROM posts WHERE user_id = 4 ORDER BY " + MATCH);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sql_mode='NO_BACKSLASH_ESCAPES'", "sql_mode='ANSI'", "collation_connection=latin1_bin"})
    void gatheredRowsSurviveSessionSettings(String assignment) throws SQLException {
        assertSameAnswers(
                "?sessionVariables=" + assignment,
                "SELECT COUNT(*) FROM orders",
                "SELECT id, HEX(s), tx FROM samples JOIN one_row",
                "SELECT u.user_id, u.name, COUNT(*) FROM users u JOIN orders o ON o.user_id = u.friend GROUP BY u.user_id",
                "SELECT id, vote FROM posts JOIN one_row");
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "?sessionVariables=sql_mode='TRADITIONAL'"})
    void zeroDatesAreGathered(String options) throws SQLException {
        assertSameAnswers(
                options,
                "SELECT d, COUNT(*) FROM legacy GROUP BY d",
                "SELECT MIN(d), MIN(dt), MIN(ts), MIN(y) FROM legacy",
                "SELECT a.id, b.id, DATE(a.dt) FROM legacy a JOIN legacy b ON a.d = b.d",
                "SELECT id FROM legacy JOIN one_row WHERE d IS NULL",
                "SELECT id, CONCAT(day) FROM posts JOIN one_row");
    }

    @Test
    void dateConversionBesideZeroDatesIsRejectedUntilModeAllowsThem() throws SQLException {
        String query = "SELECT id, CAST(CONCAT(d) AS DATE) FROM legacy JOIN one_row";
        try (AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            Throwable rejection = catchThrowable(() -> DifferentialFixture.readRows(comparison.cluster, query));
            assertThat(rejection).isInstanceOf(SQLFeatureNotSupportedException.class);
            comparison.assertSameAnswers(query + " WHERE d > 0");

            comparison.runOnBoth(rejection.getMessage().replaceFirst(".*(SET sql_mode = '.*').*", "$1"));

            comparison.assertSameAnswers(query);
        }
    }

    @Test
    void enumErrorValueAndEmojiMembersAreGathered() throws SQLException {
        assertSameAnswers(
                "",
                "SELECT e, COUNT(*) FROM legacy GROUP BY e ORDER BY e",
                "SELECT MIN(e), MAX(e) FROM legacy",
                "SELECT vote, vote + 0, COUNT(*) FROM posts GROUP BY vote ORDER BY vote",
                "SELECT tags, COUNT(*) FROM posts GROUP BY tags ORDER BY tags",
                "SELECT id, vote, vote + 0, tags, tags + 0 FROM posts JOIN one_row ORDER BY vote, id",
                "SELECT id FROM posts JOIN one_row WHERE vote = '👍' OR one = 0");
    }

    @Test
    void scaleChangedOnTheServersIsNotRounded() throws SQLException {
        fixture.addShardedTable("prices", "user_id BIGINT PRIMARY KEY, price DECIMAL(6, 1)");
        try (Connection cluster = fixture.connectDriver()) {
            DifferentialFixture.executeSql(
                    cluster, "INSERT INTO prices VALUES (" + fixture.findUserOnShard(0) + ", 1.5)");
            for (int shard = 0; shard < 3; shard++) {
                String table = shard == 2 ? "prices_b" : "prices";
                try (Connection direct = fixture.connectShard(shard)) {
                    DifferentialFixture.executeSql(
                            direct,
                            "ALTER TABLE " + table + " MODIFY price DECIMAL(8, 3)",
                            "UPDATE " + table + " SET price = 1.555");
                }
            }

            assertThat(DifferentialFixture.readRows(cluster, "SELECT price FROM prices JOIN one_row"))
                    .containsExactly("1.555");
        }
    }

    @Test
    void valuesThatCopiesLoseAreRejected() throws SQLException {
        assertRejected("SELECT CONCAT(z) FROM samples JOIN one_row", "LPAD");
        assertRejected("SELECT DEFAULT(status) FROM orders JOIN one_row", "literal");
        assertRejected("SELECT id FROM samples ORDER BY IF(flag, bt, 1)", "+ 0");
        assertSameAnswers(
                "",
                "SELECT LPAD(z + 0, 4, '0'), z, HEX(bt) FROM samples JOIN one_row",
                "SELECT id FROM samples ORDER BY IF(flag, bt + 0, 1), id");
    }

    @Test
    void mergeFinishesSumsAndSortedDuplicates() throws SQLException {
        assertSameAnswers(
                "",
                "SELECT COUNT(*), COUNT(1) AS n, COUNT(amount), SUM(amount), SUM(user_id) FROM orders",
                "SELECT SUM(amount), COUNT(*) FROM orders WHERE id = 17",
                "SELECT SUM(amount), COUNT(*) FROM orders WHERE id = 18",
                "SELECT SUM(quantity), COUNT(sku) FROM items WHERE order_id < 0",
                "SELECT DISTINCT amount FROM orders ORDER BY amount DESC",
                "SELECT DISTINCT quantity, sku FROM items ORDER BY 2, 1 DESC LIMIT 20, 30",
                "SELECT DISTINCT country AS c FROM users ORDER BY c LIMIT 2 OFFSET 1",
                "SELECT DISTINCT city, born FROM users ORDER BY city, born");
    }
}
