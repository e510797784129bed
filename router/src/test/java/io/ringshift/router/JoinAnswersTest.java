package io.ringshift.router;

import java.sql.SQLException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Differential test of the joins that are fetched by keys, and of the queries whose rows spill. */
public class JoinAnswersTest implements FixtureFactory {
    @Test
    void smallSampleOfJoinsMatchesSingleServer() throws SQLException {
        compareJoins(DifferentialFixture.State.MOVING, 1, 60);
    }

    @Tag("long")
    @ParameterizedTest
    @CsvSource({"SPLIT, 11", "MOVING, 12", "FIXED, 13"})
    void largeSampleOfJoinsMatchesSingleServer(DifferentialFixture.State state, long seed) throws SQLException {
        compareJoins(state, Long.getLong("seed", seed), 500);
    }

    private void compareJoins(DifferentialFixture.State state, long seed, int count) throws SQLException {
        RandomJoins queries = new RandomJoins(seed);
        try (DifferentialFixture fixture = createFixture(state);
                AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            for (int i = 0; i < count; i++) {
                comparison.compare(queries.generateQuery());
            }
            comparison.assertNoDifference("Joins, " + state + ", seed " + seed, 0, 1);
        }
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(strings = {"", "&sessionVariables=sql_mode='NO_BACKSLASH_ESCAPES'"})
    void spilledQueriesMatchSingleServer(String options) throws SQLException {
        RandomSql statements = new RandomSql(14 + options.length());
        try (DifferentialFixture fixture = createFixture(DifferentialFixture.State.SPLIT)) {
            fixture.addShardedTable("padding", "user_id BIGINT PRIMARY KEY, filler MEDIUMTEXT");
            try (AnswerComparison comparison = new AnswerComparison(fixture, "?gatherMiB=1" + options)) {
                comparison.runOnBoth("INSERT INTO padding VALUES (1, REPEAT('x', 1100000))");
                for (int i = 0; i < 250; i++) {
                    RandomSql.Case next = statements.generateCase();
                    if (next.sql().startsWith("SELECT") && !next.sql().contains("FOR UPDATE")) {
                        // The unused table is fetched too, and makes all tables spill.
                        comparison.compare(new RandomSql.Case(
                                "WITH unused AS (SELECT filler FROM padding) " + next.sql(), next.values()));
                    }
                }
                comparison.assertNoDifference("Spilled" + options, 2, 5);
            }
        }
    }
}
