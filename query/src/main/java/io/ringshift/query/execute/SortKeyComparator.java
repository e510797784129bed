package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Compares rows as the shards sorted them, by the hidden columns at their end. */
final class SortKeyComparator implements Comparator<SortKeyComparator.KeyedRow> {
    private final List<PostProcessing.SortKey> keys;
    private final List<SortKeyReader> readers = new ArrayList<>();

    /** A row with its sort keys, each null or comparable with those of other rows. */
    @SuppressWarnings("ArrayRecordComponent")
    record KeyedRow(byte[][] row, @Nullable Object[] keys, ShardResultStream source) {}

    @FunctionalInterface
    private interface SortKeyReader {
        @Nullable
        Object readKey(byte[][] row);
    }

    /** Bytes that compare as if {@code pad} were repeated after them. */
    @SuppressWarnings("ArrayRecordComponent")
    private record Weight(byte[] bytes, byte[] pad) implements Comparable<Weight> {
        @Override
        public int compareTo(Weight other) {
            int mismatchIndex = Arrays.mismatch(bytes, other.bytes);
            int commonLength = Math.min(bytes.length, other.bytes.length);
            if (mismatchIndex < commonLength || pad.length == 0) {
                return Arrays.compareUnsigned(bytes, other.bytes);
            }
            byte[] longer = bytes.length > commonLength ? bytes : other.bytes;
            for (int i = commonLength; i < longer.length; i++) {
                int order = Byte.compareUnsigned(longer[i], pad[(i - commonLength) % pad.length]);
                if (order != 0) {
                    return bytes.length > commonLength ? order : -order;
                }
            }
            return 0;
        }
    }

    SortKeyComparator(List<PostProcessing.SortKey> keys, List<ResultColumn> columns, int firstHidden)
            throws UnsupportedStatementException {
        this.keys = keys;
        for (PostProcessing.SortKey key : keys) {
            int column = firstHidden + key.column();
            SortKeyReader reader = createKeyReader(columns.get(column), column, key.hasWeightColumns());
            readers.add(row -> row[column] == null ? null : reader.readKey(row));
        }
    }

    private static SortKeyReader createKeyReader(ResultColumn field, int column, boolean hasWeightColumns)
            throws UnsupportedStatementException {
        ColumnType type = field.getType();
        if (field.isLossy()) {
            throw new UnsupportedStatementException("ORDER BY an expression of type " + field.getTypeName()
                    + " cannot be merged across shards. CAST it to a number or text.");
        }
        if (type == ColumnType.DOUBLE) {
            // Adding zero makes -0 and 0 equal.
            return row -> Double.parseDouble(new String(row[column], US_ASCII)) + 0.0;
        }
        if (type.isNumber() || type == ColumnType.TIME) {
            return row -> new BigDecimal(new String(row[column], US_ASCII).replace(":", ""));
        }
        if (hasWeightColumns && !field.isBytes() && !type.isTemporal()) {
            return row -> row[column + 1] == null ? null : new Weight(row[column + 1], row[column + 2]);
        }
        return row -> new Weight(row[column], new byte[0]);
    }

    KeyedRow toKeyedRow(byte[][] row, ShardResultStream source) throws UnsupportedStatementException {
        @Nullable Object[] values = new Object[readers.size()];
        for (int i = 0; i < values.length; i++) {
            try {
                values[i] = readers.get(i).readKey(row);
            } catch (NumberFormatException e) {
                // For IF(c, bit_column, 1), the server declares a number and sends the column's bytes.
                throw new UnsupportedStatementException(
                        "ORDER BY term " + (i + 1) + " mixes a BIT column with numbers, and cannot be merged"
                                + " across shards. Write the column as column + 0.");
            }
        }
        return new KeyedRow(row, values, source);
    }

    @Override
    @SuppressWarnings("unchecked")
    public int compare(KeyedRow a, KeyedRow b) {
        for (int i = 0; i < keys.size(); i++) {
            Object x = a.keys()[i];
            Object y = b.keys()[i];
            int order = x == null || y == null
                    ? Boolean.compare(x != null, y != null)
                    : ((Comparable<Object>) x).compareTo(y);
            if (order != 0) {
                return keys.get(i).descending() ? -order : order;
            }
        }
        return 0;
    }
}
