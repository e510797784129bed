package io.ringshift.replication;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The encoded values of a table's written columns, in column order. */
public final class Row {
    private static final int OVERHEAD_PER_VALUE = 24;

    private final byte[] @Nullable [] values;
    private final Map<Integer, String> expressions;

    public Row(byte[] @Nullable [] values) {
        this(values, Map.of());
    }

    /**
     * {@code expressions} has SQL, by column index, for the values that their bytes alone would not reproduce exactly.
     */
    public Row(byte[] @Nullable [] values, Map<Integer, String> expressions) {
        this.values = values;
        this.expressions = expressions;
    }

    public byte @Nullable [] getValue(int column) {
        return values[column];
    }

    public @Nullable String getExpression(int column) {
        return expressions.get(column);
    }

    public int size() {
        return values.length;
    }

    public boolean hasExpressions() {
        return !expressions.isEmpty();
    }

    /** Returns the approximate heap size in bytes. */
    public long estimateBytes() {
        long bytes = 0;
        for (byte[] value : values) {
            bytes += OVERHEAD_PER_VALUE + (value == null ? 0 : value.length);
        }
        return bytes;
    }
}
