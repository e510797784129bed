package io.ringshift.admin.id;

import com.google.common.primitives.Longs;
import io.ringshift.idgen.DatedNumber;
import io.ringshift.idgen.IdType;
import io.ringshift.idgen.SlottedIds;
import io.ringshift.idgen.SnowflakeId;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.time.Instant;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The components of an ID. One that the ID's type does not encode is null. */
public record DecodedId(
        IdType type,
        @Nullable Instant time,
        @Nullable Integer worker,
        String sequence,
        @Nullable Integer business,
        @Nullable Integer slot) {
    /** Returns {@code id}, or throws {@link IllegalArgumentException} if no type has such an ID. */
    public static String requireValid(String id) {
        if (!id.matches("[0-9]{" + DatedNumber.DIGITS + "}|[0-9]{1,19}")
                || (!isDated(id) && Longs.tryParse(id) == null)) {
            throw new IllegalArgumentException(
                    "Expected a decimal number up to " + Long.MAX_VALUE + ", or the 32 digits of a dated ID.");
        }
        return id;
    }

    public static boolean isDated(String id) {
        return id.length() == DatedNumber.DIGITS;
    }

    /** Decodes an {@code id} that has passed {@link #requireValid}. */
    public static DecodedId decode(String id, IdType type) {
        if (isDated(id) && type != IdType.DATED) {
            throw RingshiftException.usage(
                    ErrorCode.CONFLICTING_OPTIONS,
                    "An ID of 32 digits is dated, not " + type.getLabel() + ". Remove --tag and --type.");
        }
        return switch (type) {
            case SEGMENT -> new DecodedId(type, null, null, id, null, null);
            case SLOTTED -> {
                long value = Long.parseLong(id);
                yield new DecodedId(
                        type, null, null, Long.toString(SlottedIds.sequenceOf(value)), null, SlottedIds.slotOf(value));
            }
            case SNOWFLAKE -> {
                SnowflakeId parts = SnowflakeId.decode(Long.parseLong(id));
                yield new DecodedId(type, parts.time(), parts.worker(), Integer.toString(parts.sequence()), null, null);
            }
            case DATED -> {
                DatedNumber parts = DatedNumber.decode(id);
                yield new DecodedId(
                        type,
                        parts.time(),
                        parts.worker(),
                        Integer.toString(parts.sequence()),
                        parts.business(),
                        parts.slot());
            }
        };
    }

    /** Returns the shard that owns the ID's slot; empty if the ID encodes none, or if there is no cluster with a shard. */
    public Optional<Shard> findOwner(RingStore store) {
        return Optional.ofNullable(slot)
                .flatMap(encodedSlot -> store.find()
                        .filter(topology -> !topology.getShards().isEmpty())
                        .map(topology -> topology.getOwner(encodedSlot)));
    }
}
