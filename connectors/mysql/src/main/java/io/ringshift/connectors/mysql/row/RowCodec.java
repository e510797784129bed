package io.ringshift.connectors.mysql.row;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.TypedJsonCodec;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowSource;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The columns of a {@link Row}, and how to read them from a server. */
public final class RowCodec {
    private final List<Column> columns;
    private final int[] jsonColumns;
    private final int[] enumColumns;
    private final boolean isLegacyServer;

    /** {@code jsonTypes} says whether to read the types inside JSON values, which takes MySQL 8. */
    public RowCodec(List<Column> columns, boolean jsonTypes) {
        this(columns, jsonTypes, false);
    }

    /** A format that reads the types inside JSON values from MySQL 5.7. */
    public static RowCodec createLegacyFormat(List<Column> columns) {
        return new RowCodec(columns, true, true);
    }

    private RowCodec(List<Column> columns, boolean jsonTypes, boolean isLegacyServer) {
        this.isLegacyServer = isLegacyServer;
        this.columns = List.copyOf(columns);
        this.jsonColumns = jsonTypes ? findColumnIndexes(ColumnTypeFamily.JSON) : new int[0];
        this.enumColumns = findColumnIndexes(ColumnTypeFamily.ORDINAL);
    }

    private int[] findColumnIndexes(ColumnTypeFamily kind) {
        return IntStream.range(0, columns.size())
                .filter(i -> columns.get(i).getTypeFamily() == kind)
                .toArray();
    }

    public List<Column> getColumns() {
        return columns;
    }

    /** A select list whose result {@link #read} understands. */
    public String buildSelectList() {
        return buildSelectList(Column::getQuotedName);
    }

    /** The same, with an expression in place of each column. */
    public String buildSelectList(Function<Column, String> sql) {
        return Stream.concat(
                        columns.stream().map(column -> column.buildSelectSql(sql.apply(column))),
                        IntStream.of(jsonColumns)
                                .mapToObj(i -> sql.apply(columns.get(i)))
                                .map(isLegacyServer ? LegacyJsonTypes::getTypesSql : TypedJsonCodec::buildTypesSql))
                .collect(Collectors.joining(", "));
    }

    /** How many columns {@link #buildSelectList} has. */
    public int getSelectColumnCount() {
        return columns.size() + jsonColumns.length;
    }

    public Row read(ResultSet result) throws SQLException {
        byte[][] values = new byte[columns.size()][];
        for (int i = 0; i < values.length; i++) {
            values[i] = result.getBytes(i + 1);
        }
        if (jsonColumns.length == 0) {
            return new Row(values);
        }
        Map<Integer, String> expressions = new HashMap<>();
        for (int i = 0; i < jsonColumns.length; i++) {
            int column = jsonColumns[i];
            if (values[column] != null) {
                String types = result.getString(values.length + i + 1);
                Optional<String> exactSql = isLegacyServer
                        ? LegacyJsonTypes.getExactSql(columns.get(column), values[column], types)
                        : TypedJsonCodec.buildExactSql(values[column], types);
                exactSql.ifPresent(sql -> expressions.put(column, sql));
            }
        }
        return new Row(values, expressions);
    }

    /** Streams to {@code consumer}, one at a time, the rows of a query that begins with {@link #buildSelectList}. */
    public <T> T stream(AdminConnection session, String sql, Function<RowSource, T> consumer) {
        return session.queryStreaming(
                sql,
                result -> consumer.apply(() -> {
                    try {
                        return result.next() ? read(result) : null;
                    } catch (SQLException e) {
                        throw new MysqlException(session.getServerLabel(), e);
                    }
                }));
    }

    /** Returns the number of warnings that storing {@code row} raises although no value is altered. */
    int countExpectedWarnings(Row row) {
        int warnings = 0;
        for (int column : enumColumns) {
            warnings += columns.get(column).warnsWhenStored(row.getValue(column)) ? 1 : 0;
        }
        return warnings;
    }
}
