package io.ringshift.ring;

import java.math.BigInteger;

/**
 * A column whose values encode their row's slot in their low bits.
 *
 * @param floor the lowest value that encodes a slot; lower values are older, and may be on any shard
 */
public record SlotEncodedIdColumn(String column, long floor) {
    /** Returns the slot that {@code value} encodes, or -1 if it is below the floor. */
    public int slotOf(BigInteger value) {
        return value.compareTo(BigInteger.valueOf(floor)) < 0 ? -1 : value.intValue() & (SlotHash.COUNT - 1);
    }

    /** A MySQL condition that holds where a row's value names another slot than {@code slot}, an expression. */
    String buildSlotMismatchSql(String quotedColumn, String slot) {
        return "(" + quotedColumn + " >= " + floor + " AND " + quotedColumn + " & " + (SlotHash.COUNT - 1) + " <> "
                + slot + ")";
    }
}
