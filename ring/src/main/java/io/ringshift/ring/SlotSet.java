package io.ringshift.ring;

import com.google.common.base.Splitter;
import java.util.BitSet;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** An immutable set of slots, written as inclusive ranges: {@code 0-99,4096}. */
public final class SlotSet {
    public static final SlotSet NONE = new SlotSet(new BitSet());
    public static final SlotSet ALL = range(0, SlotHash.COUNT - 1);

    private final BitSet bits;

    private SlotSet(BitSet bits) {
        this.bits = bits;
    }

    public static SlotSet of(int... slots) {
        BitSet bits = new BitSet();
        for (int slot : slots) {
            bits.set(requireValidSlot(slot));
        }
        return new SlotSet(bits);
    }

    public static SlotSet range(int first, int last) {
        BitSet bits = new BitSet();
        bits.set(requireValidSlot(first), requireValidSlot(last) + 1);
        return new SlotSet(bits);
    }

    /** Reads what {@link #toString} wrote, and throws {@link IllegalArgumentException} for anything else. */
    public static SlotSet parse(String text) {
        BitSet bits = new BitSet();
        for (String range : Splitter.on(',').omitEmptyStrings().trimResults().split(text)) {
            List<String> bounds = Splitter.on('-').limit(2).splitToList(range);
            int first = requireValidSlot(Integer.parseInt(bounds.get(0)));
            int last = requireValidSlot(Integer.parseInt(bounds.get(bounds.size() - 1)));
            if (last < first) {
                throw new IllegalArgumentException("the slot range " + range + " ends before it starts");
            }
            bits.set(first, last + 1);
        }
        return new SlotSet(bits);
    }

    private static int requireValidSlot(int slot) {
        if (slot < 0 || slot >= SlotHash.COUNT) {
            throw new IllegalArgumentException("there is no slot " + slot);
        }
        return slot;
    }

    public boolean contains(int slot) {
        return bits.get(slot);
    }

    public boolean intersects(SlotSet other) {
        return bits.intersects(other.bits);
    }

    public boolean isEmpty() {
        return bits.isEmpty();
    }

    public int size() {
        return bits.cardinality();
    }

    public IntStream stream() {
        return bits.stream();
    }

    public SlotSet plus(SlotSet other) {
        return combine(other, BitSet::or);
    }

    public SlotSet minus(SlotSet other) {
        return combine(other, BitSet::andNot);
    }

    public SlotSet intersect(SlotSet other) {
        return combine(other, BitSet::and);
    }

    private SlotSet combine(SlotSet other, BiConsumer<BitSet, BitSet> operation) {
        BitSet result = (BitSet) bits.clone();
        operation.accept(result, other.bits);
        return new SlotSet(result);
    }

    /** The lowest {@code count} slots, or all if there are fewer. */
    public SlotSet takeLowest(int count) {
        return of(bits.stream().limit(count).toArray());
    }

    /** A MySQL condition that holds where {@code slot}, an expression, is in this set. */
    public String buildContainsSql(String slot) {
        if (isEmpty()) {
            return "FALSE";
        }
        // INTERVAL evaluates the slot once and counts the edges at or below it: an odd count is inside a range.
        StringJoiner boundaries = new StringJoiner(",", "(MOD(INTERVAL(" + slot + ",", "), 2) = 1)");
        forEachRange((first, end) -> boundaries.add(first + "," + end));
        return boundaries.toString();
    }

    private void forEachRange(BiConsumer<Integer, Integer> firstAndEnd) {
        int first = bits.nextSetBit(0);
        while (first >= 0) {
            int end = bits.nextClearBit(first);
            firstAndEnd.accept(first, end);
            first = bits.nextSetBit(end);
        }
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof SlotSet set && bits.equals(set.bits);
    }

    @Override
    public int hashCode() {
        return bits.hashCode();
    }

    @Override
    public String toString() {
        StringJoiner text = new StringJoiner(",");
        forEachRange((first, end) -> text.add(end == first + 1 ? String.valueOf(first) : first + "-" + (end - 1)));
        return text.toString();
    }
}
