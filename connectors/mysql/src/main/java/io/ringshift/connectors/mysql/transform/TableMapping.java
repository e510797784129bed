package io.ringshift.connectors.mysql.transform;

import com.google.common.base.Ascii;
import com.google.common.collect.Iterables;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import io.ringshift.connectors.mysql.row.RowCodec;
import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.replication.Row;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The column layout in which a table plan's rows are written to the sink, and the columns that form the sink's key. */
public final class TableMapping {
    private final TargetTablePlan tablePlan;
    private final List<Column> columns;
    private final int[] key;
    private final int[] lossyColumnIndexes;
    private final RowKeySqlBuilder keys;
    private final boolean keepsJsonTypes;
    private final List<UnaryOperator<byte[]>> normalizers;

    /**
     * @param columns outputs of the table plan, each unchanged or converted {@link Column#asUnicode to Unicode}
     * @param keepsJsonTypes whether the target stores the types inside a JSON value, as only MySQL does
     */
    public TableMapping(TargetTablePlan tablePlan, List<Column> columns, List<String> key, boolean keepsJsonTypes) {
        this.keepsJsonTypes = keepsJsonTypes;
        this.tablePlan = tablePlan;
        this.columns = List.copyOf(columns);
        this.key = key.stream()
                .mapToInt(name -> indexOfColumn(tablePlan.getOutput(name).name()))
                .toArray();
        this.keys = RowKeySqlBuilder.of(
                IntStream.of(this.key).mapToObj(columns::get).toList());
        this.lossyColumnIndexes = IntStream.range(0, columns.size())
                .filter(i -> columns.get(i).mayLackUnicode())
                .toArray();
        this.normalizers =
                columns.stream().map(ValueNormalizer::createNormalizer).toList();
    }

    /** For a target that takes all text as UTF-8. */
    public static TableMapping asUnicode(TargetTablePlan tablePlan, List<String> key) {
        return new TableMapping(
                tablePlan,
                tablePlan.outputs().stream()
                        .map(OutputColumn::type)
                        .map(type -> ValueNormalizer.isText(type) ? asUnicode(tablePlan, type) : type)
                        .toList(),
                key,
                false);
    }

    /** An output as UTF-8, from whichever type each input has for it. */
    public static Column asUnicode(TargetTablePlan tablePlan, Column type) {
        return tablePlan.hasUniformType(type.name()) ? type.asUnicode() : type.withUnicodeConversion();
    }

    public TargetTablePlan getTablePlan() {
        return tablePlan;
    }

    public List<SourceTableInput> getInputs() {
        return tablePlan.inputs();
    }

    /** Whether deleted rows stay on the target. */
    public boolean isArchive() {
        return tablePlan.spec().archive();
    }

    public String formatKey(RowKey key) {
        return keys.formatKey(key);
    }

    public String getName() {
        return tablePlan.name();
    }

    public List<Column> getColumns() {
        return columns;
    }

    /** Returns the index of {@code column} in a row, or -1 if it is not mapped. */
    public int indexOfColumn(String column) {
        return Iterables.indexOf(columns, each -> each.name().equalsIgnoreCase(column));
    }

    /** The key's columns, as the sources give them. */
    public RowKeySqlBuilder getKeySqlBuilder() {
        return keys;
    }

    public RowCodec createRowCodec(AdminConnection source) {
        boolean hasJsonTable = source.getFlavor().hasJsonTable();
        return keepsJsonTypes && !hasJsonTable
                ? RowCodec.createLegacyFormat(columns)
                : new RowCodec(columns, hasJsonTable);
    }

    /** Whether no two source rows can map to the same key, so that one binlog contains each key's complete history. */
    public boolean isOneToOne() {
        SourceTableInput input = tablePlan.inputs().get(0);
        return tablePlan.inputs().size() == 1
                && input.logicalTable().hasGloballyUniqueKey()
                && getKeyOrigins(input)
                        .containsAll(input.getDefinition()
                                .findIdentityIndex()
                                .orElseThrow()
                                .getColumnNames());
    }

    /** Returns the names of the columns of {@code input} that the key's columns copy. */
    public List<String> getKeyOrigins(SourceTableInput input) {
        return keys.getColumns().stream()
                .flatMap(column -> Stream.ofNullable(
                        input.transform().getOutput(column.name()).origin()))
                .map(Column::name)
                .toList();
    }

    /** Returns the normalized key, which is equal for a source row and its copy regardless of their column types. */
    public RowKey extractKey(Row row) {
        return extractKey(row, key);
    }

    public List<RowKey> extractKeys(List<Row> rows) {
        return rows.stream().map(this::extractKey).toList();
    }

    /** Returns the normalized key of a row that contains only the key columns. */
    public RowKey toKeyFromKeyRow(Row row) {
        return extractKey(row, IntStream.range(0, key.length).toArray());
    }

    private RowKey extractKey(Row row, int[] positions) {
        byte[][] parts = new byte[key.length][];
        for (int i = 0; i < parts.length; i++) {
            byte[] part = row.getValue(positions[i]);
            if (part == null) {
                throw RingshiftException.failed(
                        ErrorCode.ROW_REJECTED,
                        "A row for " + getName() + " has NULL in "
                                + columns.get(key[i]).name() + ", which is part of its key: " + formatRow(row)
                                + ". Filter such rows out in the select.");
            }
            parts[i] = normalizers.get(key[i]).apply(part);
        }
        return new RowKey(parts);
    }

    /** Returns {@code row}, or throws if one of its text values could not be converted to Unicode. */
    public Row requireConvertedText(Row row) {
        for (int column : lossyColumnIndexes) {
            if (Arrays.equals(row.getValue(column), new byte[] {Column.NOT_UNICODE})) {
                throw RingshiftException.failed(
                                ErrorCode.ROW_REJECTED,
                                "The row " + keys.formatKey(extractKey(row)) + " for " + getName()
                                        + " has a character in "
                                        + columns.get(column).name()
                                        + " that has no Unicode mapping. Correct it, or CAST the column AS BINARY in the"
                                        + " select.")
                        .withResumeHint("If the binary log has the row, resume with 'sync repair --skip-log'.");
            }
        }
        return row;
    }

    /** Returns the canonical form of {@code value} for the column at index {@code column}. */
    public byte[] normalizeValue(int column, byte[] value) {
        return normalizers.get(column).apply(value);
    }

    /** Whether two rows hold the same values. */
    public boolean areRowsEqual(Row one, Row other) {
        for (int i = 0; i < columns.size(); i++) {
            byte[] a = one.getValue(i);
            byte[] b = other.getValue(i);
            if (!Arrays.equals(a, b)
                    && (a == null
                            || b == null
                            || !Arrays.equals(
                                    normalizers.get(i).apply(a),
                                    normalizers.get(i).apply(b)))) {
                return false;
            }
        }
        return true;
    }

    /** Returns a hash that is equal for rows that are equal by {@link #areRowsEqual}; 0 for a null row. */
    public long hashRow(@Nullable Row row) {
        if (row == null) {
            return 0;
        }
        Hasher hasher = Hashing.murmur3_128().newHasher();
        for (int i = 0; i < columns.size(); i++) {
            byte[] value = row.getValue(i);
            byte[] normalized = value == null ? new byte[0] : normalizers.get(i).apply(value);
            hasher.putInt(value == null ? -1 : normalized.length).putBytes(normalized);
        }
        return hasher.hash().asLong();
    }

    /** Formats the values of {@code row} for display, truncated to 60 characters each. */
    public List<String> formatRow(Row row) {
        return IntStream.range(0, row.size())
                .mapToObj(i -> Optional.ofNullable(row.getValue(i))
                        .map(value -> Ascii.truncate(columns.get(i).formatValue(value), 60, "..."))
                        .orElse("NULL"))
                .toList();
    }
}
