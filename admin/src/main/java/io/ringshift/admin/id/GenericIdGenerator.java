package io.ringshift.admin.id;

import io.ringshift.idgen.DatedIds;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.IdType;
import io.ringshift.idgen.SegmentIds;
import io.ringshift.idgen.SlottedIds;
import io.ringshift.idgen.SnowflakeIds;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/**
 * The open generator of an ID sequence of any type.
 *
 * @param isReady whether that many IDs can be generated without blocking
 */
public record GenericIdGenerator(IdAppender appender, IntPredicate isReady, Runnable closer) implements AutoCloseable {
    /** Appends the next ID to {@code target}. A type that does not encode {@code slot} or {@code business} ignores it. */
    @FunctionalInterface
    public interface IdAppender {
        void append(StringBuilder target, int slot, int business);
    }

    /** If {@code count} is not null, a counter reserves exactly that many IDs. */
    public static GenericIdGenerator open(IdTags tags, String tag, IdType type, @Nullable Long count) {
        return switch (type) {
            case SEGMENT -> {
                SegmentIds ids = count == null ? tags.open(tag) : tags.open(tag, count);
                yield new GenericIdGenerator(
                        (target, slot, business) -> target.append(ids.next()), ids::isReady, ids::close);
            }
            case SLOTTED -> {
                SlottedIds ids = count == null ? tags.openSlotted(tag) : tags.openSlotted(tag, count);
                yield new GenericIdGenerator(
                        (target, slot, business) -> target.append(ids.nextInSlot(slot)), ids::isReady, ids::close);
            }
            case SNOWFLAKE -> {
                SnowflakeIds ids = tags.openSnowflake(tag);
                yield new GenericIdGenerator(
                        (target, slot, business) -> target.append(ids.next()), ids::isReady, ids::close);
            }
            case DATED -> {
                DatedIds ids = tags.openDated(tag);
                yield new GenericIdGenerator(
                        (target, slot, business) -> target.append(ids.nextInSlot(business, slot)),
                        ids::isReady,
                        ids::close);
            }
        };
    }

    @Override
    public void close() {
        closer.run();
    }
}
