package io.ringshift.router;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import com.google.common.io.Resources;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Every built-in function, in every clause and on every execution path, must give one server's answer or be rejected. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public class BuiltInFunctionsTest implements FixtureFactory {
    private final DifferentialFixture fixture = createFixture(DifferentialFixture.State.SPLIT);
    private static final Pattern CALLS = Pattern.compile("([A-Z0-9_ ]+):(.*)");
    private static final Pattern COLUMN =
            Pattern.compile("(?<![\\w.%'\"</\\[-])(id|[iunfsclbzedtyj]|fl|fx|tx|bt|flag|st|dt|ts|wkt)(?![\\w'\"])");
    private static final Pattern READS_CLOCK = Pattern.compile("(NOW|CUR|LOCALTIME|UTC_|UNIX_TIMESTAMP)\\w*\\(\\)");

    /** With {@code user_id} in each group the shards' rows are merged; without it, aggregation is pushed down. */
    private static final List<String> SCALAR_QUERIES = List.of(
            "SELECT id, <e> FROM <t> ORDER BY id",
            "SELECT id FROM <t> ORDER BY <e>, id",
            "SELECT <e> AS v, id FROM <t> ORDER BY v DESC, 2 LIMIT 9",
            "SELECT user_id, <e>, COUNT(*) FROM <t> GROUP BY 1, 2",
            "SELECT DISTINCT user_id, <e> FROM <t>",
            "SELECT user_id, MAX(<e>) FROM <t> GROUP BY user_id ORDER BY 2, 1",
            "SELECT <e>, COUNT(*) FROM <t> GROUP BY 1",
            "SELECT MIN(id), <e> AS v FROM <t> GROUP BY v ORDER BY v DESC, 1",
            "SELECT DISTINCT <e> FROM <t>",
            "SELECT MIN(<e>), MAX(<e>), COUNT(<e>) FROM <t>",
            "SELECT id % 2, MAX(<e>) FROM <t> GROUP BY 1",
            "SELECT COUNT(DISTINCT <e>) FROM <t>",
            "SELECT SUM(<e>), AVG(<e>) FROM <t>",
            "SELECT <over aggregates> FROM <t>");

    private static final List<String> AGGREGATE_QUERIES = List.of(
            "SELECT user_id, <e> FROM <t> GROUP BY user_id",
            "SELECT <e> FROM <t>",
            "SELECT <e> FROM <t> WHERE id < 0",
            "SELECT id % 3 AS g, <e> AS v FROM <t> GROUP BY g ORDER BY v, g",
            "SELECT DISTINCT <e> FROM <t> GROUP BY id < 8");
    private static final List<String> AGGREGATES = List.of(
            "AVG(#)",
            "AVG(DISTINCT #)",
            "SUM(#)",
            "SUM(DISTINCT #)",
            "COUNT(#)",
            "COUNT(DISTINCT #)",
            "MIN(#)",
            "MAX(#)",
            "BIT_AND(#)",
            "BIT_OR(#)",
            "BIT_XOR(#)",
            "STD(#)",
            "STDDEV(#)",
            "STDDEV_POP(#)",
            "STDDEV_SAMP(#)",
            "VAR_POP(#)",
            "VAR_SAMP(#)",
            "VARIANCE(#)",
            "GROUP_CONCAT(# ORDER BY id)",
            "JSON_OBJECTAGG(id, #)",
            "JSON_LENGTH(JSON_ARRAYAGG(#))",
            "ST_NUMGEOMETRIES(ST_COLLECT(POINT(id, # IS NULL)))");
    private static final List<String> WINDOW_FUNCTIONS = List.of(
            "CUME_DIST()",
            "DENSE_RANK()",
            "FIRST_VALUE(#)",
            "LAG(#)",
            "LAST_VALUE(#)",
            "LEAD(#)",
            "NTH_VALUE(#, 2)",
            "NTILE(3)",
            "PERCENT_RANK()",
            "RANK()",
            "ROW_NUMBER()",
            "MAX(#)");
    private static final List<String> OPERANDS = List.of(
            "i", "u", "n", "f", "fl", "fx", "s", "l", "bt", "flag", "e", "st", "d", "dt", "ts", "t", "y", "YEAR(d)");

    /** Not callable by users, part of a plug-in, rejected in any statement, or tested with a table of their own. */
    private static final String OTHER_TOPICS = "ASYMMETRIC_.*|CREATE.*|DROP|CAN_ACCESS_.*|GET_DD_.*|INTERNAL_.*"
            + "|IS_VISIBLE_DD_OBJECT|FOUND_ROWS|ROW_COUNT|GET_LOCK|RELEASE_.*|.*_POS_WAIT|WAIT_FOR_.*|VALUES|MATCH|ASSIGN.*";

    @BeforeAll
    void createTables() throws SQLException {
        SampleTables.create(fixture);
    }

    @AfterAll
    void close() {
        fixture.close();
    }

    @Test
    void queriesCoverEveryFunctionInHelpTables() throws Exception {
        String queries = String.join("\n", buildQueries("samples"));
        try (Connection connection = fixture.connectReference()) {
            List<String> functions = DifferentialFixture.readRows(
                    connection,
                    "SELECT REGEXP_SUBSTR(t.name, '^[A-Z][A-Z0-9_]+') f FROM mysql.help_topic t"
                            + " JOIN mysql.help_category c USING (help_category_id)"
                            + " WHERE c.name REGEXP 'Functions|Operators|Constructors|^GTID|^XML' HAVING f IS NOT NULL");

            assertThat(functions).hasSizeGreaterThan(350);
            assertThat(functions)
                    .filteredOn(name -> !name.matches(OTHER_TOPICS))
                    .filteredOn(name -> !queries.contains(name + "(") && !queries.contains(" " + name + " "))
                    .isEmpty();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"samples", "legacy"})
    void randomSampleMatchesOneServer(String table) throws Exception {
        Random random = new Random(table.length());
        compare(
                table,
                buildQueries(table).stream()
                        .filter(query -> random.nextInt(50) == 0)
                        .toList());
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(strings = {"samples", "legacy"})
    void everyQueryMatchesOneServer(String table) throws Exception {
        compare(table, buildQueries(table));
    }

    private void compare(String table, List<String> queries) throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(fixture, "")) {
            for (String query : queries) {
                comparison.compare(adaptQuery(query));
            }
            comparison.assertNoDifference(table, 12, 4);
        }
    }

    /** Returns {@code query} without the parts in which the front end differs from one server by design. */
    protected String adaptQuery(String query) {
        return query;
    }

    private static List<String> buildQueries(String table) throws IOException {
        List<String> queries = new ArrayList<>();
        for (String expression : readExpressions()) {
            addQueries(queries, SCALAR_QUERIES, expression, table);
        }
        for (String operand : OPERANDS) {
            AGGREGATES.forEach(call -> addQueries(queries, AGGREGATE_QUERIES, call.replace("#", operand), table));
            WINDOW_FUNCTIONS.forEach(call -> queries.add("SELECT id, " + call.replace("#", operand)
                    + " OVER (PARTITION BY id % 2 ORDER BY " + operand + ", id) FROM " + table));
            queries.add("SELECT " + operand + " v, GROUPING(" + operand + "), COUNT(*) FROM " + table
                    + " GROUP BY v WITH ROLLUP");
        }
        // The two tables differ only in these columns.
        Pattern legacyColumn = Pattern.compile("(?<![\\w%'])(d|dt|ts|e|y)\\b");
        // One server pads a grouped MIN or MAX of a ZEROFILL column to ten digits only if its plan has a temporary
        // table.
        // The driver returns the same number without the padding.
        Pattern displayWidth = Pattern.compile("M(IN|AX)\\(z\\).* GROUP BY");
        return queries.stream()
                .filter(query -> !displayWidth.matcher(query).find())
                .filter(query ->
                        table.equals("samples") || legacyColumn.matcher(query).find())
                .toList();
    }

    private static void addQueries(List<String> queries, List<String> templates, String expression, String table) {
        // An aggregate cannot stand before -> or in DEFAULT.
        String overAggregates = expression.matches(".*(->|DEFAULT|SELECT).*")
                ? "MAX(" + expression + ")"
                : COLUMN.matcher(expression).replaceAll("MAX($1)");
        String hint = READS_CLOCK.matcher(expression).find() ? "/*+ SET_VAR(timestamp = 1700000000) */ " : "";
        for (String template : templates) {
            for (String source : List.of(table, table + " JOIN one_row")) {
                queries.add(template.replace("SELECT ", "SELECT " + hint)
                        .replace("<t>", source)
                        .replace("<over aggregates>", overAggregates)
                        .replace("<e>", expression));
            }
        }
    }

    private static List<String> readExpressions() throws IOException {
        List<String> expressions = new ArrayList<>();
        Splitter alternatives = Splitter.on(" ~ ").trimResults();
        for (String line : Resources.readLines(Resources.getResource("functions.txt"), UTF_8)) {
            String expanded = line.replace("<point>", "POINT(id % 3, id % 2)")
                    .replace("<line>", "ST_LINEFROMTEXT(CONCAT('LINESTRING', wkt))")
                    .replace("<polygon>", "ST_POLYFROMTEXT(CONCAT('POLYGON(', wkt, ')'))");
            Matcher calls = CALLS.matcher(expanded);
            if (calls.matches()) {
                for (String function : Splitter.on(' ').split(calls.group(1))) {
                    alternatives.split(calls.group(2)).forEach(list -> expressions.add(function + "(" + list + ")"));
                }
            } else if (!line.isEmpty() && !line.startsWith("#")) {
                alternatives.split(expanded).forEach(expressions::add);
            }
        }
        return expressions;
    }
}
