package io.ringshift.mysql;

import java.util.Arrays;
import java.util.HexFormat;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The values that identify a row. Keys are equal here when their bytes are; only MySQL knows whether two that differ
 * in bytes name the same row, or in which order an index holds them.
 */
public final class RowKey implements Comparable<RowKey> {
    private final byte[][] parts;

    public RowKey(byte[]... parts) {
        this.parts = parts;
    }

    /** Reads what {@link #toString} wrote. */
    public static RowKey parse(String text) {
        return new RowKey(Arrays.stream(text.substring(1).split("x", -1))
                .map(HexFormat.of()::parseHex)
                .toArray(byte[][]::new));
    }

    /** Each part as {@code x} and hex digits. Checkpoints store this form. */
    @Override
    public String toString() {
        return Arrays.stream(parts)
                .map(part -> "x" + HexFormat.of().formatHex(part))
                .collect(Collectors.joining());
    }

    public byte[] getPart(int index) {
        return parts[index];
    }

    /** Approximates index order for numbers and plain text, which is enough to give a batch of writes locality. */
    @Override
    public int compareTo(RowKey other) {
        return Arrays.compare(
                parts,
                other.parts,
                (a, b) -> a.length == b.length ? Arrays.compareUnsigned(a, b) : Integer.compare(a.length, b.length));
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof RowKey key && Arrays.deepEquals(parts, key.parts);
    }

    @Override
    public int hashCode() {
        return Arrays.deepHashCode(parts);
    }
}
