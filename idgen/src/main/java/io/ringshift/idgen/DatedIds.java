package io.ringshift.idgen;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingshiftException;

/**
 * Issues {@link DatedNumber}s, for orders and payments. Their time, worker and sequence come from a {@link
 * SnowflakeIds}, so none repeats. Thread-safe; a generator's numbers of one business type and slot increase.
 */
public final class DatedIds implements AutoCloseable {
    private final SnowflakeIds snowflakeIds;

    DatedIds(SnowflakeIds snowflakeIds) {
        this.snowflakeIds = snowflakeIds;
    }

    /** A number in a slot. {@code business} is from 0 to 99, and its meaning is application-defined. */
    public String nextInSlot(int business, int slot) {
        if (business < 0 || business > DatedNumber.MAX_BUSINESS) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The business type must be from 0 to " + DatedNumber.MAX_BUSINESS + " (was " + business + ").");
        }
        SlottedIds.checkSlot(slot);
        return DatedNumber.compose(snowflakeIds.next(), business, slot);
    }

    /** A number in the slot of an integer key. */
    public String nextForKey(int business, long key) {
        return nextInSlot(business, KeyType.slotOf(key));
    }

    /** As {@link SnowflakeIds#isReady}. */
    public boolean isReady(int count) {
        return snowflakeIds.isReady(count);
    }

    /** As {@link SnowflakeIds#close}. */
    @Override
    public void close() {
        snowflakeIds.close();
    }
}
