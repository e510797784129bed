package io.ringshift.idgen;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotHash;

/**
 * Generates IDs that encode a slot, as {@code sequence << 14 | slot}, so that a row's shard can be found from its ID
 * alone. The sequence comes from a {@link SegmentIds}, whose guarantees also apply here, regardless of the slots.
 */
public final class SlottedIds implements AutoCloseable {
    private static final int SLOT_BITS = Integer.numberOfTrailingZeros(SlotHash.COUNT);
    static final long MAX_SEQUENCE = Long.MAX_VALUE >> SLOT_BITS;

    private final SegmentIds sequences;

    SlottedIds(SegmentIds sequences) {
        this.sequences = sequences;
    }

    SegmentIds getSequences() {
        return sequences;
    }

    public static int slotOf(long id) {
        return (int) (id & (SlotHash.COUNT - 1));
    }

    public static long sequenceOf(long id) {
        return id >> SLOT_BITS;
    }

    static long compose(long sequence, int slot) {
        return sequence << SLOT_BITS | slot;
    }

    static void checkSlot(int slot) {
        if (slot < 0 || slot >= SlotHash.COUNT) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The slot must be from 0 to " + (SlotHash.COUNT - 1) + " (was " + slot + ").");
        }
    }

    /** An ID in a slot, such as {@link KeyType#slotOf(String)} gives for a text or binary key. */
    public long nextInSlot(int slot) {
        checkSlot(slot);
        return compose(sequences.next(), slot);
    }

    /** An ID in the slot of an integer key. */
    public long nextForKey(long key) {
        return nextInSlot(KeyType.slotOf(key));
    }

    /** As {@link SegmentIds#isReady}. */
    public boolean isReady(int count) {
        return sequences.isReady(count);
    }

    /** Issues only IDs above {@code id} from now on, in every slot, and moves the tag past it. */
    public void skipPast(long id) {
        sequences.skipPast(sequenceOf(id));
    }

    @Override
    public void close() {
        sequences.close();
    }
}
