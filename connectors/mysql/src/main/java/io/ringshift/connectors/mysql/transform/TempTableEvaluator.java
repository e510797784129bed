package io.ringshift.connectors.mysql.transform;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Iterables;
import com.google.common.hash.Hashing;
import io.ringshift.connectors.mysql.binlog.BinaryJsonDecoder;
import io.ringshift.connectors.mysql.binlog.RowImage;
import io.ringshift.connectors.mysql.row.RowCodec;
import io.ringshift.connectors.mysql.row.RowWriter;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowSource;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Applies a transform to the binlog's images of one table's rows. */
public final class TempTableEvaluator {
    private static final Column ROW_NUMBER_COLUMN =
            new Column("_ringshift_n", "int", "int", false, "", "", 0, false, "", false);

    private final TableMapping mapping;
    private final Transform transform;

    /** The source's columns that the transform reads, in the types that they had when the images were logged. */
    private final List<Column> inputs = new ArrayList<>();

    /** Index of each input column in a row image; -1 for a column that was added later. */
    private final int[] positions;

    /** Index of each result column in a row image; null unless the transform is a pure projection. */
    private final int @Nullable [] projection;

    /** {@code binlogColumns} are the columns of the images. */
    public TempTableEvaluator(TableMapping mapping, SourceTableInput input, List<Column> binlogColumns) {
        this.mapping = mapping;
        this.transform = input.transform();
        List<Column> used = input.getDefinition().columns().stream()
                .filter(column -> transform.usesColumn(column.name()))
                .toList();
        this.positions = used.stream()
                .mapToInt(column -> indexOfColumn(binlogColumns, column))
                .toArray();
        for (int i = 0; i < positions.length; i++) {
            inputs.add(positions[i] < 0 ? used.get(i) : binlogColumns.get(positions[i]));
        }
        int[] passThroughIndexes = mapping.getColumns().stream()
                .mapToInt(column -> findPassThroughIndex(binlogColumns, column))
                .toArray();
        this.projection = transform.filter().equals(TransformQuery.NO_FILTER)
                        && IntStream.of(passThroughIndexes).allMatch(i -> i >= 0)
                ? passThroughIndexes
                : null;
    }

    private static int indexOfColumn(List<Column> binlogColumns, Column column) {
        return Iterables.indexOf(
                binlogColumns,
                each -> each.name().equalsIgnoreCase(column.name())
                        && each.getTypeFamily() != ColumnTypeFamily.UNKNOWN);
    }

    private int findPassThroughIndex(List<Column> binlogColumns, Column outputColumn) {
        Column origin = transform.getOutput(outputColumn.name()).origin();
        int position = origin == null ? -1 : indexOfColumn(binlogColumns, origin);
        if (position < 0 || outputColumn.getTypeFamily() == ColumnTypeFamily.JSON) {
            return -1;
        }
        Column stored = binlogColumns.get(position);
        boolean isUtf8 = stored.getTypeFamily() == ColumnTypeFamily.TEXT
                && stored.charset().matches("utf8.*|ascii");
        return (outputColumn.getTypeFamily() == ColumnTypeFamily.UNICODE
                        ? isUtf8
                        : stored.getTypeFamily() == outputColumn.getTypeFamily()
                                && stored.charset().equals(outputColumn.charset()))
                ? position
                : -1;
    }

    static String buildCreateSql(String table, List<Column> columns, String extraDefinitions) {
        return "CREATE TEMPORARY TABLE IF NOT EXISTS " + table + " (" + ROW_NUMBER_COLUMN.getQuotedName()
                + " INT NOT NULL PRIMARY KEY"
                + columns.stream()
                        .map(column -> ", " + column.getQuotedName() + " " + column.getTypeSql() + " NULL")
                        .collect(Collectors.joining())
                + extraDefinitions + ") ENGINE = InnoDB";
    }

    /**
     * Returns the result row for each image, or null where the filter excludes it. {@code connectionProvider} supplies a connection
     * if one is needed.
     */
    public List<@Nullable Row> apply(List<RowImage> images, Consumer<Consumer<AdminConnection>> connectionProvider) {
        List<@Nullable Row> rows = new ArrayList<>(Collections.nCopies(images.size(), null));
        if (projection == null) {
            connectionProvider.accept(connection -> evaluate(connection, images, rows));
            return rows;
        }
        for (int i = 0; i < images.size(); i++) {
            rows.set(i, new Row(images.get(i).getValues(projection)));
        }
        return rows;
    }

    private void evaluate(AdminConnection connection, List<RowImage> images, List<@Nullable Row> rows) {
        // Source tables with identical columns share one temporary table, which lasts as long as the connection.
        String table = "_ringshift_"
                + Hashing.sha256()
                        .hashString(buildCreateSql("", inputs, ""), UTF_8)
                        .toString()
                        .substring(0, 24);
        connection.update(buildCreateSql(table, inputs, ""));
        List<Column> columns =
                Stream.concat(inputs.stream(), Stream.of(ROW_NUMBER_COLUMN)).toList();
        new RowWriter(
                        connection,
                        new RowCodec(columns, false),
                        RowKeySqlBuilder.of(List.of(ROW_NUMBER_COLUMN)),
                        table,
                        "TRUE",
                        reason -> RingshiftException.failed(
                                ErrorCode.BINLOG_UNRECOVERABLE,
                                connection.getServerLabel()
                                        + " rejected a row from its own binary log in the transform's temporary table: "
                                        + reason + "."))
                .insert(RowSource.of(IntStream.range(0, images.size())
                        .mapToObj(i -> toInputRow(images.get(i), i))
                        .toList()));
        RowCodec format = mapping.createRowCodec(connection);
        connection.queryList(
                transform.buildQuery(format, ", " + ROW_NUMBER_COLUMN.getQuotedName(), table, "TRUE"), row -> {
                    rows.set(row.getInt(format.getSelectColumnCount() + 1), format.read(row));
                    return true;
                });
        connection.update("DELETE FROM " + table);
    }

    private Row toInputRow(RowImage image, int rowNumber) {
        byte[][] values = Arrays.copyOf(image.getValues(positions), positions.length + 1);
        values[positions.length] = Integer.toString(rowNumber).getBytes(US_ASCII);
        return BinaryJsonDecoder.decodeJsonValues(inputs, values);
    }
}
