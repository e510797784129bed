package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.common.base.Splitter;
import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Runs the statements of Vitess's planner tests on a cluster and on one server. The data set is not part of the project, and
 * the test is skipped without it.
 */
@Tag("long")
public class VitessPlannerTest implements FixtureFactory {
    private static final Path DIRECTORY =
            Path.of(System.getProperty("ringshift.data", "../../shared/data"), "vitess-planner");
    private static final Pattern WRITE = Pattern.compile("(?i)(insert|replace|update|delete)\\b.*");
    private static final Pattern LINE = Pattern.compile("(?:#(\\S+) ?)?(.*)");

    /** The data set does not mark this ORDER BY, whose ties make the order depend on the server's plan. */
    private static final Map<String, String> MISSING_DIRECTIVES = Map.of(
            "select u.a, u.textcol1, un.col2 from pl_user u join pl_unsharded un order by u.textcol1, un.col2",
            "any-order");
    /** One server drops a GROUP BY that has a unique key, and with it a subquery that would fail. */
    private static final String PLAN_DEPENDENT_ERROR =
            "select id from pl_user group by id, (select id from pl_user_extra)";

    private final List<String> wrongAnswers = new ArrayList<>();
    private final List<String> rejections = new ArrayList<>();

    @Test
    void noAnswerIsWrongAndFewAreRejected() throws IOException, SQLException {
        assumeTrue(Files.isDirectory(DIRECTORY), "Skipped: " + DIRECTORY + " is absent");
        int statementCount = 0;
        try (DifferentialFixture fixture = createFixture(DifferentialFixture.State.SPLIT, true)) {
            List<String> tables = createTables(fixture);
            try (WriteComparison comparison = new WriteComparison(fixture, "")) {
                tables.forEach(table -> comparison.withTable(table, "*"));
                for (String line : Files.readAllLines(DIRECTORY.resolve("statements.sql"))) {
                    MatchResult parts = LINE.matcher(line).results().findFirst().orElseThrow();
                    String directive = Objects.requireNonNullElse(parts.group(1), "");
                    if (directive.equals("setup")) {
                        comparison.runOnBoth(parts.group(2));
                    } else if (!line.isBlank() && (directive.isEmpty() || directive.startsWith("any-"))) {
                        statementCount++;
                        compare(comparison, parts.group(2), MISSING_DIRECTIVES.getOrDefault(parts.group(2), directive));
                    }
                }
            }
        }
        System.out.printf(
                "%d statements, %d wrong, %d rejected:%n%s%n",
                statementCount, wrongAnswers.size(), rejections.size(), String.join("\n", rejections));
        assertThat(String.join("\n", wrongAnswers)).isEmpty();
        assertThat(statementCount).isGreaterThan(900);
        assertThat(rejections).hasSizeLessThanOrEqualTo(statementCount / 100);
    }

    private static List<String> createTables(DifferentialFixture fixture) throws IOException, SQLException {
        String[] schema = Files.readAllLines(DIRECTORY.resolve("schema.sql")).toArray(String[]::new);
        try (Connection home = fixture.connectShard(0);
                Connection single = fixture.connectReference()) {
            DifferentialFixture.executeSql(home, schema);
            DifferentialFixture.executeSql(single, schema);
        }
        List<String> tables = new ArrayList<>();
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            TableAdmin admin = new TableAdmin(fixture.store, fleet);
            for (String line : Files.readAllLines(DIRECTORY.resolve("table-keys.tsv"))) {
                List<String> fields = Splitter.on('\t').splitToList(line);
                String table = fields.get(0);
                tables.add(table);
                if (fields.get(1).equals("broadcast")) {
                    admin.addBroadcast(table);
                    new DerivedTableAdmin(fixture.store, fleet).enableBroadcastWrites(table);
                } else if (!fields.get(1).equals("home")) {
                    admin.add(
                            table,
                            fields.get(1),
                            false,
                            table.equals("pl_music_extra") ? List.of("PRIMARY") : List.of());
                }
            }
        }
        return tables;
    }

    /** {@code directive} says what the statement leaves undetermined: {@code any-order}, {@code any-rows} or {@code any-result}. */
    private void compare(WriteComparison comparison, String sql, String directive) throws SQLException {

        try {
            if (WRITE.matcher(sql).matches()) {
                comparison.runOnBoth("BEGIN");
                compareWrite(comparison, sql, directive);
                return;
            }
            String expected = readAnswer(comparison.single, sql, directive);
            // The reference database is on the home shard's server, so the two share named locks.
            DifferentialFixture.executeSql(comparison.single, "DO RELEASE_ALL_LOCKS()");
            String actual = readAnswer(comparison.cluster, sql, directive);
            if (!actual.startsWith("rejected")) {
                assertThat(actual).as(sql).isIn(expected, sql.equals(PLAN_DEPENDENT_ERROR) ? "error" : expected);
            } else if (!expected.equals("error")) {
                rejections.add(sql + ": " + actual);
            }
        } catch (AssertionError difference) {
            wrongAnswers.add(difference.getMessage());
        } finally {
            comparison.runOnBoth("ROLLBACK", "DO RELEASE_ALL_LOCKS()");
        }
    }

    private void compareWrite(WriteComparison comparison, String sql, String directive) throws SQLException {
        // The values of generated IDs differ from one server's.
        comparison.withTable(
                "pl_user_extra", sql.matches("insert into pl_user_extra.* select .*") ? "user_id, col" : "*");
        String outcome = comparison.compare(new RandomSql.Case(sql, null), directive.isEmpty());
        if (outcome.startsWith("rejected")
                && !readAnswer(comparison.single, sql, "").equals("error")) {
            rejections.add(sql + ": " + outcome);
        }
    }

    private static String readAnswer(Connection connection, String sql, String directive) {
        try (Statement statement = connection.createStatement()) {
            List<String> rows =
                    statement.execute(sql) ? DifferentialFixture.readRows(statement.getResultSet()) : List.of();
            return switch (directive) {
                case "any-result" -> "succeeded";
                case "any-rows" -> rows.size() + " rows";
                default ->
                    (directive.isEmpty() && isOrdered(sql)
                                    ? rows
                                    : rows.stream().sorted().toList())
                            .toString();
            };
        } catch (SQLFeatureNotSupportedException rejection) {
            return "rejected: " + rejection.getMessage();
        } catch (SQLException e) {
            return "error";
        }
    }

    private static boolean isOrdered(String sql) {
        String outer = sql.replaceAll("'[^']*'", "");
        while (outer.contains("(") && outer.contains(")")) {
            outer = outer.replaceAll("\\([^()]*\\)", " ");
        }
        return outer.matches("(?i).*\\border\\s+by\\s+(?!null\\b).*");
    }
}
