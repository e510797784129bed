package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Differential test: each random statement must return the same result on the cluster as on a single server, or be
 * rejected.
 */
public class SameAnswersTest implements FixtureFactory {
    @ParameterizedTest
    @CsvSource({"SPLIT, 2", "MOVING, 3", "FIXED, 4"})
    void smallSampleMatchesSingleServer(DifferentialFixture.State state, long seed) throws SQLException {
        compareResults(state, seed, 400);
    }

    @Tag("long")
    @ParameterizedTest
    @CsvSource({"SPLIT, 101", "MOVING, 102", "FIXED, 103"})
    void largeSampleMatchesSingleServer(DifferentialFixture.State state, long seed) throws SQLException {
        compareResults(state, Long.getLong("seed", seed), 5000);
    }

    @Test
    void writesMatchSingleServer() throws SQLException {
        compareWrites(DifferentialFixture.State.MOVING, "", 8, 30);
    }

    @Tag("long")
    @ParameterizedTest
    @CsvSource({"SPLIT, 104", "MOVING, 105", "FIXED, 106", "UNSPLIT, 107"})
    void manyWritesMatchSingleServer(DifferentialFixture.State state, long seed) throws SQLException {
        compareWrites(state, "", Long.getLong("seed", seed), Integer.getInteger("writes", 1000));
    }

    @Tag("long")
    @ParameterizedTest
    @CsvSource({"SPLIT, 108", "FIXED, 109", "UNSPLIT, 110"})
    void changedRowCountsMatchSingleServer(DifferentialFixture.State state, long seed) throws SQLException {
        compareWrites(state, "?useAffectedRows=true", seed, 60);
    }

    @Tag("long")
    @Test
    void unsplitClusterMatchesSingleServer() throws SQLException {
        compareResults(DifferentialFixture.State.UNSPLIT, 111, 200);
    }

    /** Runs a third of the writes in auto-commit mode, and the others in transactions, of which half roll back. */
    private void compareWrites(DifferentialFixture.State state, String options, long seed, int count)
            throws SQLException {
        RandomSql statements = new RandomSql(seed);
        try (DifferentialFixture fixture = createFixture(state);
                WriteComparison comparison = new WriteComparison(fixture, options)) {
            DifferentialFixture.SHARDED_TABLES.forEach(table -> comparison.withTable(table, "*"));
            comparison.withTable("coupons", "*");
            for (int i = 0; i < count; i++) {
                if (i % 10 == 0) {
                    comparison.runOnBoth(i % 30 == 20 ? "ROLLBACK" : "COMMIT", i % 30 == 0 ? "COMMIT" : "BEGIN");
                }
                RandomSql.Case write = statements.generateWrite();
                // In a fixed layout, an ID is unique only on its shard.
                if (state != DifferentialFixture.State.FIXED || !write.sql().contains("INTO orders (id")) {
                    comparison.compare(write);
                }
            }
            System.out.printf(
                    "%s, seed %d: %d writes, %d changed rows, %d are errors on one server too, %d rejected%n",
                    state, seed, count, comparison.changeCount, comparison.errorCount, comparison.rejections.size());
            assertThat(comparison.rejections)
                    .allMatch(rejection ->
                            state == DifferentialFixture.State.MOVING && rejection.contains("during a rebalance"));
            assertThat(comparison.changeCount).isGreaterThan(count / 2);
        }
    }

    /** Home has every setting away from its default, and the other server has yet other values. */
    @ParameterizedTest
    @CsvSource({"SPLIT, 5", "MOVING, 6"})
    void matchesSingleServerWithDifferentGlobalSettings(DifferentialFixture.State state, long seed)
            throws SQLException {
        try (DifferentialFixture fixture = createFixture(state);
                GlobalSettings home = new GlobalSettings(SharedServers.mysql(0));
                GlobalSettings other = new GlobalSettings(SharedServers.mysql(1))) {
            home.set(
                    "time_zone = '+05:30'",
                    "sql_mode = 'NO_UNSIGNED_SUBTRACTION,PIPES_AS_CONCAT,STRICT_ALL_TABLES'",
                    "div_precision_increment = 7",
                    "group_concat_max_len = 12",
                    "lc_time_names = 'de_DE'",
                    "default_week_format = 3",
                    "block_encryption_mode = 'aes-256-ecb'",
                    "transaction_isolation = 'READ-COMMITTED'");
            other.set(
                    "time_zone = '-08:00'",
                    "sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,HIGH_NOT_PRECEDENCE'",
                    "div_precision_increment = 1",
                    "group_concat_max_len = 4",
                    "lc_time_names = 'ja_JP'",
                    "lc_messages = 'fr_FR'",
                    "default_week_format = 6",
                    "block_encryption_mode = 'aes-192-ecb'",
                    "collation_server = 'latin1_bin'",
                    "max_sort_length = 4",
                    "cte_max_recursion_depth = 1",
                    "sql_select_limit = 3",
                    "sql_auto_is_null = 1",
                    "sql_safe_updates = 1",
                    "autocommit = 0");
            compareResults(fixture, "", state + " with different settings", seed, 200);
        }
    }

    @Test
    void matchesSingleServerUnderCombinedSqlModes() throws SQLException {
        compareUnderModes(List.of("", "ANSI,TRADITIONAL", String.join(",", readSqlModes())), 80);
    }

    @Tag("long")
    @Test
    void matchesSingleServerUnderEachSqlMode() throws SQLException {
        compareUnderModes(readSqlModes(), 250);
    }

    /** Asks the server for the mode of each bit. */
    private static List<String> readSqlModes() throws SQLException {
        Set<String> modes = new TreeSet<>();
        try (Connection connection = SharedServers.mysql(0).connect("")) {
            for (int bit = 0; bit < Long.SIZE - 1; bit++) {
                // A hint with an invalid value is ignored.
                String query = "SELECT /*+ SET_VAR(sql_mode = " + (1L << bit) + ") */ @@sql_mode";
                Splitter.on(',')
                        .omitEmptyStrings()
                        .split(DifferentialFixture.readRows(connection, query).get(0))
                        .forEach(modes::add);
            }
        }
        assertThat(modes).hasSizeGreaterThan(18).contains("NO_BACKSLASH_ESCAPES", "TIME_TRUNCATE_FRACTIONAL");
        return List.copyOf(modes);
    }

    private void compareUnderModes(List<String> modes, int count) throws SQLException {
        for (String mode : modes) {
            try (DifferentialFixture fixture = createFixture(DifferentialFixture.State.SPLIT)) {
                compareResults(
                        fixture,
                        "?sessionVariables=sql_mode='" + mode + "'",
                        "sql_mode '" + mode + "'",
                        mode.hashCode(),
                        count);
            }
        }
    }

    private void compareResults(DifferentialFixture.State state, long seed, int count) throws SQLException {
        try (DifferentialFixture fixture = createFixture(state)) {
            compareResults(fixture, "", state.toString(), seed, count);
        }
    }

    private void compareResults(DifferentialFixture fixture, String options, String description, long seed, int count)
            throws SQLException {
        RandomSql statements = new RandomSql(seed);
        try (AnswerComparison comparison = new AnswerComparison(fixture, options)) {
            for (int i = 0; i < count; i++) {
                comparison.compare(statements.generateCase());
            }
            comparison.assertNoDifference(description + ", seed " + seed, count < 400 ? 5 : 2, 5);
        }
    }
}
