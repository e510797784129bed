package io.ringshift.mysql;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The SQL that selects, orders and finds the rows of one table by their identifying index. */
public final class RowKeySqlBuilder {
    private static final int KEYS_PER_STATEMENT = 2000;

    /** The server uses binary search for an IN list, but tests each row against OR terms sequentially. */
    private static final int COMPOSITE_KEYS_PER_STATEMENT = 100;

    private final Index index;
    private final List<Column> columns;

    /** The table must have an {@link TableDefinition#findIdentityIndex}. */
    public RowKeySqlBuilder(TableDefinition table) {
        this.index = table.findIdentityIndex().orElseThrow();
        this.columns = index.getColumnNames().stream().map(table::getColumn).toList();
    }

    private RowKeySqlBuilder(Index index, List<Column> columns) {
        this.index = index;
        this.columns = columns;
    }

    /** For a primary key of these columns. */
    public static RowKeySqlBuilder of(List<Column> columns) {
        return new RowKeySqlBuilder(
                new Index(
                        "PRIMARY",
                        true,
                        columns.stream()
                                .map(column -> new Index.Part(column.name(), 0, false))
                                .toList()),
                columns);
    }

    /** Returns a builder for the same index, with each column's transfer encoding changed by {@code mapper}. */
    public RowKeySqlBuilder mapColumns(UnaryOperator<Column> mapper) {
        return new RowKeySqlBuilder(index, columns.stream().map(mapper).toList());
    }

    public List<Column> getColumns() {
        return columns;
    }

    /** A select list whose result {@link #read} understands. */
    public String buildSelectSql() {
        return joinColumns(", ", i -> columns.get(i).buildSelectSql());
    }

    /** The key in the first columns of a result. */
    public RowKey read(ResultSet row) throws SQLException {
        byte[][] parts = new byte[columns.size()][];
        for (int i = 0; i < parts.length; i++) {
            parts[i] = row.getBytes(i + 1);
        }
        return new RowKey(parts);
    }

    /** An expression for a row's key in the form that {@link RowKey#parse} reads. */
    public String buildKeyTextSql(String table) {
        return "CONCAT("
                + joinColumns(
                        ", ",
                        i -> "'x', HEX(CAST("
                                + columns.get(i)
                                        .buildSelectSql(
                                                table + "." + columns.get(i).getQuotedName()) + " AS BINARY))")
                + ")";
    }

    /** The keys of the rows that meet {@code condition}. */
    public List<RowKey> find(AdminConnection session, String table, String condition) {
        return session.queryList(
                "SELECT " + buildSelectSql() + " FROM " + SqlQuoting.quote(table) + " WHERE " + condition, this::read);
    }

    /** Deletes the rows of {@code keys} that meet {@code filter}, and locks no others. */
    public long delete(AdminConnection session, String table, Collection<RowKey> keys, String filter) {
        String quoted = SqlQuoting.quote(table);
        return buildMatchSql(keys).stream()
                .mapToLong(condition -> session.update("DELETE " + quoted + " FROM " + quoted + " " + buildIndexHint()
                        + " WHERE " + condition + " AND " + filter))
                .sum();
    }

    /** Returns the hint that forces the index on which key ranges are defined. */
    public String buildIndexHint() {
        return "FORCE INDEX (" + SqlQuoting.quote(index.name()) + ")";
    }

    String buildOrderSql() {
        return joinColumns(
                ", ",
                i -> columns.get(i).getQuotedName() + (index.parts().get(i).descending() ? " DESC" : ""));
    }

    /** Conditions of bounded size that together match {@code keys}. */
    public List<String> buildMatchSql(Collection<RowKey> keys) {
        return buildMatchSql(keys, Column::getQuotedName);
    }

    /** Like {@link #buildMatchSql(Collection)}, with the expression that {@code sql} returns instead of each column. */
    public List<String> buildMatchSql(Collection<RowKey> keys, Function<Column, String> sql) {
        List<RowKey> sorted = keys.stream().sorted().toList();
        List<String> conditions = new ArrayList<>();
        int batchSize = columns.size() == 1 ? KEYS_PER_STATEMENT : COMPOSITE_KEYS_PER_STATEMENT;
        for (int from = 0; from < sorted.size(); from += batchSize) {
            List<RowKey> part = sorted.subList(from, Math.min(sorted.size(), from + batchSize));
            conditions.add(
                    columns.size() == 1
                            ? part.stream()
                                    .map(key -> columns.get(0).toLiteral(key.getPart(0)))
                                    .collect(Collectors.joining(",", sql.apply(columns.get(0)) + " IN (", ")"))
                            : part.stream()
                                    .map(key -> joinColumns(
                                            " AND ",
                                            i -> sql.apply(columns.get(i)) + " = "
                                                    + columns.get(i).toLiteral(key.getPart(i))))
                                    .collect(Collectors.joining(" OR ", "(", ")")));
        }
        return conditions;
    }

    public String buildMatchSql(RowKey key) {
        return joinColumns(" AND ", i -> buildEqualitySql(i, key));
    }

    /** Returns the condition for rows after {@code key} in index order. */
    String buildAfterSql(RowKey key) {
        return buildRangeCondition(key, true);
    }

    /** Returns the condition for rows up to and including {@code key} in index order. */
    String buildUpToSql(RowKey key) {
        return "(" + buildRangeCondition(key, false) + " OR " + buildMatchSql(key) + ")";
    }

    /**
     * Expands the comparison column by column, because MySQL does not turn {@code (a, b) > (1, 2)} into an index range.
     */
    private String buildRangeCondition(RowKey key, boolean after) {
        StringJoiner disjunction = new StringJoiner(" OR ", "(", ")");
        StringBuilder equalPrefix = new StringBuilder();
        for (int i = 0; i < columns.size(); i++) {
            disjunction.add(equalPrefix
                    + columns.get(i)
                            .buildRangeCondition(
                                    key.getPart(i),
                                    after != index.parts().get(i).descending()));
            equalPrefix.append(buildEqualitySql(i, key)).append(" AND ");
        }
        return disjunction.toString();
    }

    private String buildEqualitySql(int part, RowKey key) {
        Column column = columns.get(part);
        return column.getQuotedName() + " = " + column.toLiteral(key.getPart(part));
    }

    /** A key as a row of {@code VALUES}. */
    public String toRowLiteral(RowKey key) {
        return "(" + joinColumns(",", i -> columns.get(i).toLiteral(key.getPart(i))) + ")";
    }

    /** Formats {@code key} for display, such as {@code user_id=7, n=2}. */
    public String formatKey(RowKey key) {
        return joinColumns(
                ", ", i -> columns.get(i).name() + "=" + columns.get(i).formatValue(key.getPart(i)));
    }

    private String joinColumns(String separator, IntFunction<String> part) {
        return IntStream.range(0, columns.size()).mapToObj(part).collect(Collectors.joining(separator));
    }
}
