package io.ringshift.ring;

import java.math.BigInteger;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The column that decides which shard stores a row.
 *
 * <p>{@code min} and {@code max} bound what the column stores unchanged: the value of an integer, the bytes of a binary
 * string ({@code BINARY(4)} pads to its minimum of 4) or the characters of a text. MySQL may clamp or truncate a value
 * outside them, and the stored key would then belong to another slot.
 *
 * @param collation set if {@code type} is {@link KeyType#COLLATED_TEXT}
 */
public record ShardKey(
        String column,
        KeyType type,
        BigInteger min,
        BigInteger max,
        @Nullable KeyCollation collation) {
    public ShardKey(String column, KeyType type, BigInteger min, BigInteger max) {
        this(column, type, min, max, null);
    }

    /** Whether a value has the same slot under both keys. */
    public boolean hasSameSlots(ShardKey other) {
        return type == other.type && Objects.equals(collation, other.collation);
    }
}
