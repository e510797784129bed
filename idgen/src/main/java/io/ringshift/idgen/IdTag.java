package io.ringshift.idgen;

import com.google.common.math.LongMath;
import io.ringshift.ring.VersionedJson;
import java.time.Instant;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A named ID sequence. A slotted tag counts sequence numbers, not IDs. A {@linkplain IdType#isTimed timed} tag counts
 * in snowflake IDs, and {@code reserved} is only its floor: its worker znodes store the remaining state.
 *
 * @param step the minimum number of IDs that a process reserves at a time; for a timed tag, the lease in milliseconds
 * @param limit the highest ID that may be issued
 * @param reserved the highest reserved ID, or {@code start - 1} if there is none; it never decreases
 * @param ceiling the highest ID that may be reserved before the {@link IdCeilingStore} is updated, and so the ID above which
 *     the tag can resume if ZooKeeper's data is lost; null if no ceiling store has the tag
 * @param lead the maximum number of milliseconds by which a timed tag's floor has been ahead of the clock
 */
public record IdTag(
        String name,
        long start,
        long step,
        long limit,
        long reserved,
        @Nullable Long ceiling,
        IdType type,
        long lead) {
    static final int FORMAT = 1;
    private static final String COLUMN_TAG_PREFIX = "table.";
    /** Large enough to last years for a process without a ceiling store, which cannot raise a ceiling. */
    private static final long HEADROOM_SEGMENTS = 1_000_000_000;

    private static final long MAX_HEADROOM = 1_000_000_000_000_000L;
    private static final long MAX_COLUMN_HEADROOM = 1_000_000;

    /** Creates a segment tag without a stored ceiling. */
    public IdTag(String name, long start, long step, long limit, long reserved) {
        this(name, start, step, limit, reserved, null, IdType.SEGMENT, 0);
    }

    /** Whether a name is of the kind that is kept for the tags of {@code AUTO_INCREMENT} columns. */
    public static boolean isColumnTag(String name) {
        return name.startsWith(COLUMN_TAG_PREFIX);
    }

    /** Whether no range is left to reserve. */
    public boolean isExhausted() {
        return reserved >= limit;
    }

    /**
     * Returns whether processes without a ceiling store have used over half of the headroom. The driver always has such
     * a store.
     */
    public boolean isNearCeiling() {
        return ceiling != null
                && ceiling < limit
                && !type.isTimed()
                && !isColumnTag(name)
                && ceiling - reserved < computeHeadroom() / 2;
    }

    /**
     * Returns the maximum number of IDs that a recovery skips. It is 0 for a timed tag, whose ceiling is its floor and
     * whose recovery relies on the clock.
     */
    private long computeHeadroom() {
        if (type.isTimed()) {
            return 0;
        }
        if (isColumnTag(name)) {
            return Math.max(1, Math.min(MAX_COLUMN_HEADROOM, limit / 1000));
        }
        long maxHeadroom = type == IdType.SLOTTED ? limit / 1000 : MAX_HEADROOM;
        return Math.min(maxHeadroom, LongMath.saturatedMultiply(step, HEADROOM_SEGMENTS));
    }

    /** The same tag with every ID up to {@code id} used. */
    public IdTag reservedUpTo(long id) {
        return new IdTag(name, start, step, limit, Math.max(reserved, Math.min(id, limit)), ceiling, type, lead);
    }

    /** Returns this tag, advanced to at least the position of {@code other}, another copy of it. */
    public IdTag mergeProgress(IdTag other) {
        return other.type == type ? reservedUpTo(other.reserved).withLead(other.lead) : this;
    }

    /** The earliest time that a timed tag's new leases have; empty if it has never been moved forward. */
    public Optional<Instant> floor() {
        return type.isTimed() && reserved >= 0 ? Optional.of(Instant.ofEpochMilli(getFloorMillis())) : Optional.empty();
    }

    long getFloorMillis() {
        return SnowflakeId.extractMillis(reserved) + 1;
    }

    /** A timed tag with every ID up to {@code id} used, when the clock shows {@code now}. */
    IdTag withFloorAbove(long id, long now) {
        IdTag raised = reservedUpTo(id);
        return raised.withLead(raised.getFloorMillis() - now);
    }

    private IdTag withLead(long millis) {
        return new IdTag(name, start, step, limit, reserved, ceiling, type, Math.max(lead, millis));
    }

    boolean isAboveCeiling() {
        return ceiling != null && reserved > ceiling;
    }

    IdTag withCeilingRaised() {
        long newCeiling = Math.min(limit, LongMath.saturatedAdd(reserved, computeHeadroom()));
        long raised = ceiling == null ? newCeiling : Math.max(ceiling, newCeiling);
        return new IdTag(name, start, step, limit, reserved, raised, type, lead);
    }

    public VersionedJson toDocument() {
        return VersionedJson.ofFormat(FORMAT)
                .put("type", type.getLabel())
                .put("start", start)
                .put("step", step)
                .put("limit", limit)
                .put("reserved", reserved)
                .put("ceiling", ceiling)
                .put("lead", lead == 0 ? null : lead);
    }

    public static IdTag fromJson(String name, String json) {
        return VersionedJson.read(
                "ID sequence '" + name + "'",
                json,
                FORMAT,
                tag -> new IdTag(
                        name,
                        tag.getLong("start"),
                        tag.getLong("step"),
                        tag.getLong("limit"),
                        tag.getLong("reserved"),
                        tag.has("ceiling") ? tag.getLong("ceiling") : null,
                        IdType.of(tag.getString("type")),
                        tag.has("lead") ? tag.getLong("lead") : 0));
    }
}
