package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;

import java.math.BigDecimal;
import java.math.MathContext;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Sends statements to a cluster and to one server, and compares labels, types, values and errors. */
final class AnswerComparison implements AutoCloseable {
    private static final Pattern FLOATING_POINT_SUM = Pattern.compile("\\b(SUM|AVG|STD\\w*|VAR\\w*)\\(");
    /** Their messages quote the first row or column that the plan comes across. */
    private static final Set<Integer> ERRORS_WITH_ROW_VALUES = Set.of(1062, 1690, 3854);

    private static final MathContext SUM_PRECISION = new MathContext(11);

    final Connection cluster;
    final Connection single;
    final List<String> rejections = new ArrayList<>();
    /** The statements that fail on one server too. */
    final List<String> errors = new ArrayList<>();

    private final List<String> differences = new ArrayList<>();
    private int statementCount;

    /** {@code options} are Connector/J's, for both connections. */
    AnswerComparison(DifferentialFixture twins, String options) throws SQLException {
        this(twins.connectDriver(options), twins.connectReference(options));
    }

    AnswerComparison(Connection cluster, Connection single) {
        this.cluster = cluster;
        this.single = single;
    }

    void runOnBoth(String... sql) throws SQLException {
        DifferentialFixture.executeSql(cluster, sql);
        DifferentialFixture.executeSql(single, sql);
    }

    void compareAll(String... statements) throws SQLException {
        for (String sql : statements) {
            compare(sql);
        }
    }

    void compare(String sql) throws SQLException {
        compare(new RandomSql.Case(sql, null));
    }

    void compare(RandomSql.Case statement) throws SQLException {
        statementCount++;
        try {
            List<String> actual = readAnswer(cluster, statement);
            List<String> expected = readAnswer(single, statement);
            if (expected.get(0).startsWith("error ")) {
                errors.add(statement.sql() + ": " + expected.get(0));
            }
            if (!actual.equals(expected)) {
                int index = Arrays.mismatch(actual.toArray(), expected.toArray());
                differences.add(statement + "\n    from row " + index + ": "
                        + actual.stream().skip(index).limit(3).toList() + "\n    instead of: "
                        + expected.stream().skip(index).limit(3).toList());
            }
        } catch (SQLFeatureNotSupportedException refusal) {
            rejections.add(statement.sql() + ": " + refusal.getMessage());
        }
    }

    /** Asserts that each query has rows on one server, and the same answer on the cluster. */
    void assertSameAnswers(String... queries) throws SQLException {
        for (String query : queries) {
            assertThat(DifferentialFixture.readRows(single, query)).as(query).isNotEmpty();
            compare(query);
        }
        assertThat(differences).isEmpty();
        assertThat(rejections).isEmpty();
    }

    /** Asserts that no answer differs, and that at most the given percentages were rejected or are errors. */
    void assertNoDifference(String description, int maxRejectedPercent, int maxErrorPercent) {
        System.out.printf(
                "%s: %d statements, %d differ, %d rejected, %d are errors on one server too%n",
                description, statementCount, differences.size(), rejections.size(), errors.size());
        assertThat(differences.stream().limit(25).collect(Collectors.joining("\n")))
                .isEmpty();
        assertThat(rejections).hasSizeLessThanOrEqualTo(statementCount * maxRejectedPercent / 100);
        assertThat(errors).hasSizeLessThanOrEqualTo(statementCount * maxErrorPercent / 100);
    }

    /** The columns' labels and types, then the rows; or the update count, or the error. */
    private static List<String> readAnswer(Connection connection, RandomSql.Case next)
            throws SQLFeatureNotSupportedException {
        try (Statement statement =
                next.values() == null ? connection.createStatement() : connection.prepareStatement(next.sql())) {
            for (int i = 0; next.values() != null && i < next.values().size(); i++) {
                ((PreparedStatement) statement).setObject(i + 1, next.values().get(i));
            }
            if (!(next.values() == null ? statement.execute(next.sql()) : ((PreparedStatement) statement).execute())) {
                return List.of("updated " + statement.getUpdateCount());
            }
            ResultSet results = statement.getResultSet();
            List<String> rows =
                    readRows(results, FLOATING_POINT_SUM.matcher(next.sql()).find());
            if (!next.isOrdered()) {
                Collections.sort(rows);
            }
            rows.add(0, describeColumns(results.getMetaData()));
            return rows;
        } catch (SQLFeatureNotSupportedException refusal) {
            throw refusal;
        } catch (SQLException e) {
            return List.of("error " + e.getErrorCode()
                    + (ERRORS_WITH_ROW_VALUES.contains(e.getErrorCode())
                            ? ""
                            : " " + e.getMessage().replaceAll("(sharded|single)_?\\w*", "")));
        }
    }

    /**
     * Compares Java classes, so VARCHAR and TEXT are equal. Integer classes are compared only for columns: on one server, an
     * integer expression is an INT or a BIGINT according to whether the plan has a temporary table.
     */
    private static String describeColumns(ResultSetMetaData columns) throws SQLException {
        StringJoiner heading = new StringJoiner(", ");
        for (int i = 1; i <= columns.getColumnCount(); i++) {
            String type = columns.getColumnClassName(i);
            heading.add(columns.getColumnLabel(i) + " "
                    + (columns.getColumnLabel(i).matches("\\w*id|i|u|line|quantity")
                            ? type
                            : type.replaceFirst(
                                    "java.lang.(Integer|Long)|java.math.BigInteger",
                                    columns.isSigned(i) ? "integer" : "unsigned"))
                    + (columns.getColumnType(i) == Types.DECIMAL ? columns.getScale(i) : ""));
        }
        return heading.toString();
    }

    /** The last digits of a floating-point sum depend on the order of its terms, on one server too. */
    private static List<String> readRows(ResultSet results, boolean roundsDoubles) throws SQLException {
        ResultSetMetaData columns = results.getMetaData();
        List<String> rows = new ArrayList<>();
        while (results.next()) {
            StringJoiner row = new StringJoiner("|");
            for (int i = 1; i <= columns.getColumnCount(); i++) {
                byte[] bytes = results.getBytes(i);
                if (bytes == null) {
                    row.add("NULL");
                } else if (columns.getColumnClassName(i).equals("[B")) {
                    row.add(HexFormat.of().formatHex(bytes));
                } else if (roundsDoubles && columns.getColumnType(i) == Types.DOUBLE) {
                    row.add(String.valueOf(BigDecimal.valueOf(results.getDouble(i))
                            .round(SUM_PRECISION)
                            .doubleValue()));
                } else if (columns.getColumnType(i) == Types.DOUBLE) {
                    // -0 and 0 are one group.
                    row.add(String.valueOf(results.getDouble(i) + 0.0));
                } else {
                    row.add(results.getString(i));
                }
            }
            rows.add(row.toString());
        }
        return rows;
    }

    @Override
    public void close() throws SQLException {
        cluster.close();
        single.close();
    }
}
