package io.ringshift.idgen;

import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Range;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.TableRule;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/** A cluster's ID tags in ZooKeeper. A tag only moves forward and is never removed, so no ID is issued twice. */
public final class IdTags {
    public static final long DEFAULT_STEP = 10_000;
    public static final long MAX_STEP = 1_000_000_000;
    public static final Duration DEFAULT_LEASE = Duration.ofMinutes(5);

    private static final Duration MIN_LEASE = Duration.ofSeconds(1);
    private static final Duration MAX_LEASE = Duration.ofHours(24);
    /** How far the clock may be behind that of a ZooKeeper that was lost. */
    private static final Duration CLOCK_MARGIN = Duration.ofMinutes(5);

    private final RingStore store;
    private final LongUnaryOperator clockAdjustment;
    private final IdTagStore tagStore;
    private final IdCeilingStore ceilingStore;
    private final ZooKeeperTrust trust;
    private final Counters counters;

    /** For a process that reaches only ZooKeeper. It issues IDs only under {@link ZooKeeperTrust}, up to a tag's ceiling. */
    public IdTags(RingStore store) {
        this(store, IdCeilingStore.NONE);
    }

    public IdTags(RingStore store, IdCeilingStore ceilingStore) {
        this(store, ceilingStore, LongUnaryOperator.identity());
    }

    /** {@code clockAdjustment} is that of {@link ZooKeeperClock}. */
    IdTags(RingStore store, IdCeilingStore ceilingStore, LongUnaryOperator clockAdjustment) {
        this.store = store;
        this.clockAdjustment = clockAdjustment;
        this.tagStore = new IdTagStore(store);
        this.ceilingStore = ceilingStore;
        this.trust = new ZooKeeperTrust(store);
        this.counters = new Counters(tagStore, ceilingStore, trust, this::requireWithinCeiling);
    }

    /**
     * Creates a segment tag whose IDs run from {@code start} to {@code limit}.
     *
     * @return false if a tag with the same settings already exists, which is left unchanged
     * @throws RingshiftException if the tag exists with other settings
     */
    public boolean create(String tag, long start, long step, long limit) {
        checkRanges(start, step, limit);
        return create(new IdTag(tag, start, step, limit, start - 1));
    }

    /** As {@link #create}, for slotted IDs that are all at {@code start} or above. */
    public boolean createSlotted(String tag, long start, long step) {
        checkRanges(start, step, IdType.SLOTTED.getLowestId(SlottedIds.MAX_SEQUENCE));
        long first = IdType.SLOTTED.getFirstCounterValue(start);
        return create(new IdTag(tag, first, step, SlottedIds.MAX_SEQUENCE, first - 1, null, IdType.SLOTTED, 0));
    }

    /** As {@link #create}, for snowflake IDs. A process outlasts an outage of nine tenths of {@code lease}. */
    public boolean createSnowflake(String tag, Duration lease) {
        return createTimed(tag, IdType.SNOWFLAKE, lease);
    }

    /** As {@link #createSnowflake}, for dated numbers. */
    public boolean createDated(String tag, Duration lease) {
        return createTimed(tag, IdType.DATED, lease);
    }

    private boolean createTimed(String tag, IdType type, Duration lease) {
        if (lease.compareTo(MIN_LEASE) < 0 || lease.compareTo(MAX_LEASE) > 0) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The lease must be from 1 second to 24 hours (was " + lease.toMillis() + " ms).");
        }
        return create(new IdTag(tag, 0, lease.toMillis(), Long.MAX_VALUE, -1, null, type, 0));
    }

    private static void checkRanges(long start, long step, long limit) {
        if (start < 0 || limit < start) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Invalid ID range: start must be at least 0 (was " + start
                            + "), and limit must be at least start (was " + limit + ").");
        }
        if (step < 1 || step > MAX_STEP) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT, "The step must be from 1 to " + MAX_STEP + " (was " + step + ").");
        }
    }

    private boolean create(IdTag newTag) {
        if (find(newTag.name()).isEmpty() && tagStore.create(persistCeiling(newTag))) {
            return true;
        }
        IdTag existing = tagStore.read(newTag.name());
        IdType type = existing.type();
        String exists = "ID sequence '" + newTag.name() + "' exists with ";
        if (type != newTag.type()) {
            throw RingshiftException.refused(
                    ErrorCode.ID_TAG_CONFLICT, exists + "the type " + type.getLabel() + ". Choose another name.");
        }
        if (existing.start() == newTag.start()
                && existing.step() == newTag.step()
                && existing.limit() == newTag.limit()) {
            return false;
        }
        throw RingshiftException.refused(
                ErrorCode.ID_TAG_CONFLICT,
                type.isTimed()
                        ? exists + "a lease of " + existing.step() + " ms. Choose another name."
                        : exists + "the start " + type.getLowestId(existing.start()) + ", the step " + existing.step()
                                + " and the limit " + type.getHighestId(existing.limit())
                                + ". Choose another name, or advance it with 'id advance'.");
    }

    /**
     * Makes every range or lease that is reserved from now on start at the ID {@code floor} or above. A tag that is
     * past it stays where it is. Running processes still use up the ranges that they hold, or continue until they next
     * renew their leases.
     */
    public IdTag advance(String tag, long floor) {
        IdTag existing = tagStore.read(tag);
        IdType type = existing.type();
        checkMovable(existing);
        long count = type.getFirstCounterValue(Math.max(0, floor));
        if (count > existing.limit()) {
            throw RingshiftException.refused(
                    ErrorCode.ID_EXHAUSTED,
                    "ID sequence '" + tag + "' ends at " + type.getHighestId(existing.limit())
                            + ", so it cannot advance to " + floor
                            + ". Specify a lower value, or create another sequence.");
        }
        if (count <= existing.start()) {
            return existing;
        }
        if (!type.isTimed()) {
            return counters.skipTo(tag, count - 1);
        }
        long now = createClock().read();
        return tagStore.update(tag, before -> requireWithinCeiling(before.withFloorAbove(count - 1, now)));
    }

    private static void checkMovable(IdTag tag) {
        if (tag.type() == IdType.DATED) {
            throw RingshiftException.refused(
                    ErrorCode.ID_TAG_CONFLICT,
                    "ID sequence '" + tag.name()
                            + "' is dated, so its numbers are derived from the clock and it cannot be advanced."
                            + " Leave it unchanged, or create another sequence.");
        }
    }

    /**
     * Returns the state from which a timed tag that ZooKeeper has lost can resume: above every lease that a running
     * process may hold. Pass the result to {@link #restore}.
     *
     * @param floor an additional lower bound for the IDs of a snowflake tag
     */
    public IdTag advancePastLeases(IdTag lost, @Nullable Long floor) {
        if (floor != null) {
            checkMovable(lost);
        }
        long now = createClock().read();
        // A new ZooKeeper is the likeliest machine to have a late clock. A process that began at a floor in the future
        // can have kept that lead ever since.
        long latest = Math.max(now, System.currentTimeMillis()) + lost.lead() + lost.step() + CLOCK_MARGIN.toMillis();
        return lost.withFloorAbove(Math.max(SnowflakeId.getMaxId(latest), floor == null ? -1 : floor - 1), now);
    }

    /** The tag, or an error that says how to create it. */
    public IdTag get(String tag) {
        return tagStore.read(tag);
    }

    public Optional<IdTag> find(String tag) {
        return tagStore.find(tag);
    }

    /** The tags, by name. */
    public List<IdTag> list() {
        return tagStore.listNames().stream().map(tagStore::read).toList();
    }

    /** Writes every tag to the ceiling store, with a ceiling well above its reserved IDs, and returns the tags. */
    public List<IdTag> recordAll() {
        return tagStore.listNames().stream()
                .map(name -> tagStore.update(name, this::persistCeiling))
                .toList();
    }

    /** Restores a tag that ZooKeeper has lost. An existing tag with the same name never moves backward. */
    public void restore(IdTag tag) {
        if (!tagStore.create(tag)) {
            tagStore.update(tag.name(), existing -> tag.mergeProgress(existing));
        }
    }

    /** Opens an ID generator for a long-running process. It reserves nothing until the first ID is requested. */
    public SegmentIds open(String tag) {
        return openSource(tag, IdType.SEGMENT, 0);
    }

    /** Opens a generator for exactly {@code requestedCount} IDs: it reserves them as one segment, and does not prefetch. */
    public SegmentIds open(String tag, long requestedCount) {
        return open(tag, IdType.SEGMENT, requestedCount);
    }

    private SegmentIds open(String tag, IdType type, long requestedCount) {
        if (requestedCount < 1) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The requested ID count must be at least 1 (was " + requestedCount + ").");
        }
        return openSource(tag, type, requestedCount);
    }

    private SegmentIds openSource(String name, IdType type, long announcedCount) {
        IdTag tag = read(name, type);
        if (ceilingStore.findReservationLog().isEmpty()) {
            trust.requireGranted(tag);
        }
        SegmentIds source = new SegmentIds(counters, tag, announcedCount);
        if (IdTag.isColumnTag(name)) {
            // These IDs reach the table as explicit values, which the driver checks against all shards.
            source.setReservationListener(segment -> releaseForExplicitUse(name, segment));
        }
        return source;
    }

    private void releaseForExplicitUse(String tag, IdSegment segment) {
        Range<Long> range = segment.findReleasableRange()
                .orElseThrow(() -> RingshiftException.failed(
                        ErrorCode.ID_UNSAFE,
                        "Cannot reserve IDs of '" + tag + "' for explicit use: only one of two shards responded."
                                + " Run 'cluster check'."));
        counters.release(tag, ImmutableRangeSet.of(range));
    }

    /** As {@link #open(String)}, for a slotted tag. */
    public SlottedIds openSlotted(String tag) {
        return new SlottedIds(openSource(tag, IdType.SLOTTED, 0));
    }

    /** As {@link #open(String, long)}, for a slotted tag. */
    public SlottedIds openSlotted(String tag, long requestedCount) {
        return new SlottedIds(open(tag, IdType.SLOTTED, requestedCount));
    }

    /** Opens a generator that immediately leases one of the tag's 1,024 worker IDs, and holds it until it is closed. */
    public SnowflakeIds openSnowflake(String tag) {
        return openLeased(tag, IdType.SNOWFLAKE);
    }

    /** As {@link #openSnowflake}, for a dated tag. */
    public DatedIds openDated(String tag) {
        return new DatedIds(openLeased(tag, IdType.DATED));
    }

    private SnowflakeIds openLeased(String tag, IdType type) {
        if (read(tag, type).ceiling() == null) {
            tagStore.update(tag, this::requireWithinCeiling);
        }
        ZooKeeperClock clock = createClock();
        WorkerIdAllocator allocator = new WorkerIdAllocator(
                store, clock, read(tag, type), () -> readWithinCeiling(tag, type), ceilingStore, trust);
        return new SnowflakeIds(tag, clock, allocator);
    }

    private IdTag readWithinCeiling(String tag, IdType type) {
        IdTag newest = read(tag, type);
        // Happens only during a recovery: a floor is not used before the ceiling store has it.
        return newest.isAboveCeiling() ? tagStore.update(tag, this::requireWithinCeiling) : newest;
    }

    private ZooKeeperClock createClock() {
        return new ZooKeeperClock(store, clockAdjustment);
    }

    /**
     * Opens a generator for a table's {@code AUTO_INCREMENT} column, which requires a ceiling store. The tag is created
     * on first use, and its limit is raised if the column has been widened.
     */
    public SegmentIds openColumn(TableRule table) {
        AutoIncrementColumn column = Objects.requireNonNull(table.autoId());
        if (column.floor() > column.limit()) {
            throw RingshiftException.refused(
                    ErrorCode.ID_EXHAUSTED,
                    table.name() + "." + column.column() + " has reached the limit of its type. Widen the column.");
        }
        return openColumn(table.getIdTag(), IdType.SEGMENT, column.floor(), column.limit());
    }

    /**
     * As {@link #openColumn}, for a {@code BIGINT} column whose values carry their rows' slots.
     *
     * @param tag begins with {@code table.}
     * @param floor no ID is below it, whatever the slot
     */
    public SlottedIds openSlottedColumn(String tag, long floor) {
        if (!IdTag.isColumnTag(tag)) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The name of a column's ID sequence must begin with 'table.' (was '" + tag + "').");
        }
        long first = IdType.SLOTTED.getFirstCounterValue(Math.max(1, floor));
        if (first > SlottedIds.MAX_SEQUENCE) {
            throw RingshiftException.refused(
                    ErrorCode.ID_EXHAUSTED,
                    "ID sequence '" + tag + "' has no IDs left above " + floor + ". Use lower values in the column.");
        }
        return new SlottedIds(openColumn(tag, IdType.SLOTTED, first, SlottedIds.MAX_SEQUENCE));
    }

    private SegmentIds openColumn(String tag, IdType type, long first, long limit) {
        long step = Math.max(1, Math.min(DEFAULT_STEP, limit / AdaptiveSegmentSizer.MIN_SEGMENTS_PER_TAG));
        long unused = first - 1;
        // With no headroom below its ceiling, a tag that is recreated in a wiped ZooKeeper cannot repeat the old tag's
        // IDs.
        tagStore.create(new IdTag(tag, first, step, limit, unused, unused, type, 0));
        if (read(tag, type).limit() < limit) {
            tagStore.update(
                    tag,
                    old -> old.limit() >= limit
                            ? old
                            : new IdTag(tag, old.start(), step, limit, old.reserved(), old.ceiling(), type, 0));
        }
        return new SegmentIds(counters, counters.skipTo(tag, unused), 0);
    }

    private IdTag read(String tag, IdType type) {
        IdTag found = tagStore.read(tag);
        if (found.type() != type) {
            throw RingshiftException.usage(
                    ErrorCode.ID_TAG_CONFLICT,
                    "ID sequence '" + tag + "' is of the type " + found.type().getLabel() + ", not " + type.getLabel()
                            + ". Open it with its own type, or create another sequence.");
        }
        return found;
    }

    Counters getCounters() {
        return counters;
    }

    /**
     * Lets inserts give any unused ID up to {@code lastId} explicitly. The caller confirms that no running process
     * holds a range of the column's tag at or below {@code lastId}.
     */
    public void release(String tag, long lastId) {
        IdTag current = tagStore.read(tag);
        if (!IdTag.isColumnTag(tag)) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "ID sequence '" + tag
                            + "' does not belong to an AUTO_INCREMENT column. Specify a sequence whose name begins"
                            + " with 'table.'.");
        }
        long last =
                Math.min(current.reserved(), current.type() == IdType.SLOTTED ? SlottedIds.sequenceOf(lastId) : lastId);
        counters.release(
                tag, ReleasedRanges.NONE.addRange(current.start(), last).ranges());
    }

    /** The last millisecond that ZooKeeper shows as reserved under a worker number of a timed tag, or below its floor. */
    public long readReservedMillis(IdTag tag, int worker) {
        return Math.max(
                tag.getFloorMillis(),
                new WorkerIdAllocator(store, createClock(), tag, () -> tag, ceilingStore, trust).readUntil(worker));
    }

    /**
     * Persists a higher ceiling in the ceiling store before ZooKeeper is updated, so that no ID ever exceeds the stored
     * ceiling.
     */
    private IdTag requireWithinCeiling(IdTag tag) {
        IdTag updated = tag.isAboveCeiling() || tag.ceiling() == null ? persistCeiling(tag) : tag;
        if (updated.isAboveCeiling()) {
            throw RingshiftException.refused(
                    ErrorCode.ID_UNSAFE,
                    "ID sequence '" + tag.name() + "' would exceed "
                            + tag.type().getHighestId(Objects.requireNonNull(tag.ceiling()))
                            + ", the ceiling stored on the shards, and this process cannot raise the ceiling. Run"
                            + " 'id record', or 'cluster recover' if ZooKeeper has lost its data.");
        }
        return updated;
    }

    private IdTag persistCeiling(IdTag tag) {
        IdTag raised = tag.withCeilingRaised();
        return ceilingStore.record(raised) ? raised : tag;
    }
}
