package io.ringshift.idgen;

import io.ringshift.ring.SlotHash;
import java.util.Locale;
import java.util.stream.Stream;

/** The structure of a sequence's IDs. */
public enum IdType {
    /** A counter: {@link SegmentIds}. */
    SEGMENT,
    /** A counter and a slot: {@link SlottedIds}. */
    SLOTTED,
    /** Time, worker and sequence in 63 bits: {@link SnowflakeIds}. */
    SNOWFLAKE,
    /** Time, business type, slot, worker and sequence in 32 digits: {@link DatedIds}. */
    DATED;

    /** Whether processes lease time, and not ranges of a counter. */
    public boolean isTimed() {
        return this == SNOWFLAKE || this == DATED;
    }

    /** The highest ID that a value of a tag's counter gives. */
    public long getHighestId(long count) {
        return this == SLOTTED ? SlottedIds.compose(count, SlotHash.COUNT - 1) : count;
    }

    /** The lowest ID that a value of a tag's counter gives. */
    public long getLowestId(long count) {
        return this == SLOTTED ? SlottedIds.compose(count, 0) : count;
    }

    /** The lowest value of a tag's counter that gives no ID below {@code id}. */
    public long getFirstCounterValue(long id) {
        return this == SLOTTED ? SlottedIds.sequenceOf(id - 1) + 1 : id;
    }

    /** Returns the lower-case name that is used in storage and on the command line. */
    public String getLabel() {
        return name().toLowerCase(Locale.ROOT);
    }

    public static IdType of(String label) {
        return Stream.of(values())
                .filter(type -> type.getLabel().equalsIgnoreCase(label))
                .findFirst()
                .orElseThrow(() ->
                        new IllegalArgumentException("The ID type must be segment, slotted, snowflake or dated."));
    }
}
