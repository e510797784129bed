package io.ringshift.idgen;

import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.TableRule;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Generates the values of a sharded table's {@code AUTO_INCREMENT} column, and decides whether any process can still
 * generate a value that an insert gives explicitly. Thread-safe.
 *
 * <p>A value can be generated from the moment that a process reserves it until that process releases it. A background
 * thread releases the values whose statements have ended, because from then on the shards show whether they are in use.
 * All state is kept as counter values, which for a slotted column are sequences.
 */
public final class ColumnIds implements AutoCloseable {
    private static final long RELEASE_INTERVAL_MILLIS = 1000;
    private static final Duration EXIT_TIMEOUT = Duration.ofSeconds(2);
    private static final long POLL_INTERVAL_MILLIS = 50;
    /** Shared by all columns. Its thread ends once none is open. */
    private static final ScheduledExecutorService SCHEDULER = createScheduler();

    private final Counters counters;
    private final SegmentIds source;
    private final IdTag tag;
    private final TableRule table;
    private final Future<?> releaseTask;
    private final Thread shutdownHook = AsyncTasks.newDaemonThread(this::releaseAtExit);
    /** For each thread in a statement that generates IDs, a value below all of that statement's. */
    private final Map<Thread, Long> inFlightBounds = new ConcurrentHashMap<>();

    private final AtomicLong highestGenerated = new AtomicLong();
    /** The source generates no value up to this one any more. */
    private final AtomicLong skipped = new AtomicLong();
    /** Reserved by this source and not yet released. Guarded by itself. */
    private final RangeSet<Long> held = TreeRangeSet.create();

    private volatile IdTagStore.State cachedState;
    /** How far the next skip moves the tag beyond the explicit ID. It grows during an import, to save writes. */
    private volatile long skipMargin;

    private ColumnIds(Counters counters, SegmentIds source, TableRule table) {
        this.table = table;
        this.counters = counters;
        this.source = source;
        this.tag = source.getTag();
        this.cachedState = new IdTagStore.State(tag, ReleasedRanges.NONE);
        this.releaseTask = SCHEDULER.scheduleWithFixedDelay(
                this::releaseFinished, RELEASE_INTERVAL_MILLIS, RELEASE_INTERVAL_MILLIS, TimeUnit.MILLISECONDS);
    }

    private static ScheduledExecutorService createScheduler() {
        ScheduledThreadPoolExecutor scheduler = new ScheduledThreadPoolExecutor(1, AsyncTasks::newDaemonThread);
        scheduler.setKeepAliveTime(10, TimeUnit.SECONDS);
        scheduler.allowCoreThreadTimeOut(true);
        return scheduler;
    }

    /** Opens the tag of {@code table}, which must have an {@code autoId}, and creates the tag on first use. */
    public static ColumnIds open(IdTags tags, TableRule table) {
        SegmentIds source = table.generatesSlotIds()
                ? tags.openSlottedColumn(
                                table.getIdTag(),
                                Math.max(
                                        Objects.requireNonNull(table.autoId()).floor(),
                                        Objects.requireNonNull(table.slotId()).floor()))
                        .getSequences()
                : tags.openColumn(table);
        ColumnIds ids = new ColumnIds(tags.getCounters(), source, table);
        source.setReservationListener(segment -> segment.findReleasableRange().ifPresent(ids::addHeldRange));
        changeShutdownHook(() -> Runtime.getRuntime().addShutdownHook(ids.shutdownHook));
        return ids;
    }

    private static void changeShutdownHook(Runnable change) {
        try {
            change.run();
        } catch (IllegalStateException shutdownInProgress) {
            // The JVM's hooks can no longer change. At worst, this source's ranges stay unreleased.
        }
    }

    private void addHeldRange(Range<Long> range) {
        synchronized (held) {
            held.add(range);
        }
    }

    /**
     * Generates an ID. The calling thread must call {@link #endStatement} once the insert has ended.
     *
     * @param slot the row's slot; ignored unless the column is slotted
     */
    public long generateId(int slot) {
        boolean isFirst = beginGeneration();
        long value = source.next();
        recordGenerated(value, value, isFirst);
        return tag.type() == IdType.SLOTTED ? SlottedIds.compose(value, slot) : value;
    }

    /** As {@link #generateId}, for {@code count} consecutive IDs. Returns the first, or empty if the column has no such IDs. */
    public OptionalLong generateRange(int count) {
        if (tag.type() == IdType.SLOTTED) {
            return OptionalLong.empty();
        }
        boolean isFirst = beginGeneration();
        OptionalLong range = source.nextRange(count);
        range.ifPresent(first -> recordGenerated(first, first + count - 1, isFirst));
        return range;
    }

    /**
     * Must precede the generation of a value: a release then either sees this thread's entry, or has already skipped past
     * its values. Returns whether the value is the statement's first.
     */
    private boolean beginGeneration() {
        return inFlightBounds.putIfAbsent(Thread.currentThread(), skipped.get()) == null;
    }

    private void recordGenerated(long first, long last, boolean isFirst) {
        AutoIncrementColumn column = Objects.requireNonNull(table.autoId());
        // A tag keeps the limit of the widest column that it has filled, such as before a rollback.
        if (last > column.limit()) {
            throw RingshiftException.refused(
                    ErrorCode.ID_EXHAUSTED,
                    table.name() + "." + column.column() + " has reached the limit of its type, " + column.limit()
                            + ". Widen the column.");
        }
        highestGenerated.accumulateAndGet(last, Math::max);
        if (isFirst) {
            inFlightBounds.put(Thread.currentThread(), first - 1);
        }
        skipMargin = 0;
    }

    /** Records that the IDs which this thread has generated are either on their shards or will never be sent. */
    public void endStatement() {
        inFlightBounds.remove(Thread.currentThread());
    }

    /** Generates only IDs above {@code id} from now on, and moves the tag past it. */
    public void skipPast(long id) {
        long value = toCounterValue(id);
        if (value > cachedState.tag().reserved()) {
            long margin = Math.max(0, Math.min(skipMargin, (tag.limit() - value) / 2));
            cachedState = new IdTagStore.State(counters.skipTo(tag.name(), value + margin), cachedState.released());
            skipMargin = Math.min(tag.step() - 1, skipMargin * 8 + 7);
        }
        skipSourcePast(value);
    }

    private void skipSourcePast(long value) {
        source.skipPast(value);
        skipped.accumulateAndGet(value, Math::max);
    }

    /**
     * Those of {@code ids} that a process may still generate, as far as this one knows without asking ZooKeeper. Call
     * {@link #skipPast} with their maximum first.
     */
    public List<Long> findGeneratable(List<Long> ids) {
        return ids.stream().filter(this::isGeneratable).toList();
    }

    /**
     * As {@link #findGeneratable}, with the current state in ZooKeeper.
     *
     * @param timeout how long to wait for other processes to release IDs that they have just issued
     */
    public List<Long> awaitRelease(List<Long> ids, Duration timeout) {
        long deadlineNanos = System.nanoTime() + timeout.toNanos();
        List<Long> remaining = findGeneratable(ids);
        while (!remaining.isEmpty()) {
            cachedState = counters.readState(tag.name());
            remaining = findGeneratable(remaining);
            if (remaining.isEmpty() || System.nanoTime() - deadlineNanos >= 0) {
                break;
            }
            try {
                Thread.sleep(POLL_INTERVAL_MILLIS);
            } catch (InterruptedException e) {
                throw RingshiftException.interrupted();
            }
        }
        return remaining;
    }

    private boolean isGeneratable(long id) {
        long value = toCounterValue(id);
        if (value < tag.start() || cachedState.released().contains(value)) {
            return false;
        }
        synchronized (held) {
            return !held.contains(value) || value > findFinishedBound(Thread.currentThread());
        }
    }

    /** The value up to which no thread but {@code ignored} can generate or send an ID any more. */
    private long findFinishedBound(@Nullable Thread ignored) {
        // Read before the entries, in the opposite order to generateId.
        long bound = skipped.get();
        for (Map.Entry<Thread, Long> entry : inFlightBounds.entrySet()) {
            if (!entry.getKey().equals(ignored)) {
                bound = Math.min(bound, entry.getValue());
            }
        }
        return bound;
    }

    private long toCounterValue(long id) {
        return tag.type() == IdType.SLOTTED ? SlottedIds.sequenceOf(id) : id;
    }

    private void releaseFinished() {
        try {
            skipSourcePast(highestGenerated.get());
            RangeSet<Long> finished;
            synchronized (held) {
                finished = ImmutableRangeSet.copyOf(held.subRangeSet(Range.atMost(findFinishedBound(null))));
            }
            if (!finished.isEmpty()) {
                counters.release(tag.name(), finished);
                synchronized (held) {
                    held.removeAll(finished);
                }
                // Otherwise each explicit use of a released ID would have to look it up on the shards.
                cachedState = counters.readState(tag.name());
            }
        } catch (RingshiftException zooKeeperUnavailable) {
            // The ranges stay held, which is safe, and the next interval retries.
        }
    }

    /** Returns the unused rest of every range. A later {@link #generateId} reserves a new one. */
    private void releaseAll() {
        synchronized (held) {
            if (held.isEmpty()) {
                return;
            }
            highestGenerated.accumulateAndGet(held.span().upperEndpoint(), Math::max);
        }
        releaseFinished();
    }

    /** Bounds the wait, so that an unreachable ZooKeeper does not delay the JVM's exit. Unreleased ranges are safe. */
    private void releaseAtExit() {
        Thread releaser = AsyncTasks.newDaemonThread(this::releaseAll);
        releaser.start();
        Uninterruptibles.joinUninterruptibly(releaser, EXIT_TIMEOUT);
    }

    @Override
    public void close() {
        releaseTask.cancel(false);
        releaseAll();
        source.close();
        changeShutdownHook(() -> Runtime.getRuntime().removeShutdownHook(shutdownHook));
    }
}
