package io.ringshift.idgen;

import io.ringshift.idgen.ReservationLog.Parity;
import io.ringshift.ring.RingshiftException;
import java.util.OptionalLong;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Generates one tag's IDs from segments that it reserves in ZooKeeper. No other generator, in any process, issues the
 * same ID. Thread-safe; the IDs of each thread increase. IDs that remain in its segments when it closes are never
 * issued.
 */
public final class SegmentIds implements AutoCloseable {
    /** Keeps the unissued IDs in thread-local blocks to a small fraction of a segment. */
    private static final int BLOCKS_PER_SEGMENT = 256;

    private final Counters counters;
    private final IdTag tag;
    /** Held to change ranges, and never while waiting for ZooKeeper in {@link #next}. */
    private final ReentrantLock lock = new ReentrantLock();

    @SuppressWarnings("ThreadLocalUsage") // A block belongs to one source, and does not refer to it.
    private final ThreadLocal<ThreadLocalIdBlock> blocks = ThreadLocal.withInitial(ThreadLocalIdBlock::new);

    private final AdaptiveSegmentSizer sizer;

    private volatile IdSegment current = new IdSegment(0, 0);
    /**
     * The segment reserved for the caller's requested count. Its IDs are allocated one at a time, so that no block
     * wastes any, and it triggers no prefetch.
     */
    private volatile @Nullable IdSegment requestedSegment;

    private long requestedCount;

    /** The longest range that a caller waits for, and which the next fetch must therefore hold. */
    private int minFetchCount;

    private @Nullable FutureTask<IdSegment> pendingFetch;
    private long fetchStartNanos;
    /** No ID up to this one is issued any more, not even from a thread's block. */
    private volatile long skipped = -1;
    /** The tag is known to have reserved at least this much. */
    private volatile long reserved;

    private volatile Consumer<IdSegment> reservationListener = segment -> {};

    private boolean closed;

    SegmentIds(Counters counters, IdTag tag, long requestedCount) {
        this.counters = counters;
        this.tag = tag;
        this.requestedCount = requestedCount;
        this.sizer = new AdaptiveSegmentSizer(tag);
        this.reserved = tag.reserved();
    }

    /**
     * The next ID. It waits for ZooKeeper only if the range in use and the one fetched ahead have both run out.
     *
     * @throws RingshiftException if the tag has reached its limit, or a range is needed and ZooKeeper does not answer
     */
    public long next() {
        ThreadLocalIdBlock block = blocks.get();
        long last = block.last;
        if (last >= block.end || last < skipped) {
            last = refill(block);
        }
        block.last = last + 1;
        return last + 1;
    }

    /** Generates {@code count} consecutive IDs, and returns the first; empty if the tag has only odd or only even IDs. */
    OptionalLong nextRange(int count) {
        while (true) {
            IdSegment segment = current;
            if (segment.parity != Parity.ANY) {
                return OptionalLong.empty();
            }
            long offset = segment.allocate(count);
            long first = segment.first + offset;
            if (offset + count > segment.size) {
                requestAtLeast(count);
                replaceSegment(segment);
            } else if (first > skipped) {
                // The thread's block has lower IDs.
                blocks.get().end = 0;
                if (offset >= segment.size / 4 && !segment.prefetchTriggered) {
                    prefetch(segment);
                }
                return OptionalLong.of(first);
            }
        }
    }

    private void requestAtLeast(int count) {
        lock.lock();
        try {
            minFetchCount = Math.max(minFetchCount, count);
        } finally {
            lock.unlock();
        }
    }

    IdTag getTag() {
        return tag;
    }

    /** {@code listener} receives each range that this source reserves, before any ID of it is issued. */
    void setReservationListener(Consumer<IdSegment> listener) {
        reservationListener = listener;
    }

    /**
     * Returns whether {@code count} IDs can be generated without waiting for ZooKeeper, if no other thread generates
     * any meanwhile.
     */
    public boolean isReady(int count) {
        return current.getRemainingCount() >= count;
    }

    /** Ensures that {@code block} has an ID to issue, and returns the preceding ID. */
    private long refill(ThreadLocalIdBlock block) {
        while (true) {
            long last = Math.max(block.last, skipped);
            if (last < block.end) {
                return last;
            }
            IdSegment segment = current;
            int count = segment == requestedSegment || segment.parity != Parity.ANY
                    ? 1
                    : block.computeNextSize(Math.max(1, segment.size / BLOCKS_PER_SEGMENT));
            long offset = segment.allocate(count);
            if (offset >= segment.size) {
                replaceSegment(segment);
                continue;
            }
            if (!segment.parity.includes(segment.first + offset)) {
                continue;
            }
            block.last = segment.first + offset - 1;
            block.end = block.last + Math.min(count, segment.size - offset);
            if (offset >= segment.size / 4 && !segment.prefetchTriggered) {
                prefetch(segment);
            }
        }
    }

    /** Issues only IDs above {@code id} from now on, and moves the tag past it. */
    public void skipPast(long id) {
        if (id > reserved) {
            reserved = counters.skipTo(tag.name(), id).reserved();
        }
        lock.lock();
        try {
            skipped = Math.max(skipped, id);
            current.skipPast(id);
        } finally {
            lock.unlock();
        }
    }

    private void prefetch(IdSegment segment) {
        lock.lock();
        try {
            segment.prefetchTriggered = true;
            if (segment == current && segment != requestedSegment && pendingFetch == null && !closed) {
                pendingFetch = fetch();
            }
        } finally {
            lock.unlock();
        }
    }

    private FutureTask<IdSegment> fetch() {
        fetchStartNanos = System.nanoTime();
        long count = Math.max(minFetchCount, requestedCount > 0 ? requestedCount : sizer.computeSize(fetchStartNanos));
        minFetchCount = 0;
        FutureTask<IdSegment> task = new FutureTask<>(() -> {
            IdSegment segment = counters.reserve(tag.name(), count);
            reservationListener.accept(segment);
            return segment;
        });
        AsyncTasks.newDaemonThread(task).start();
        return task;
    }

    /** All threads that find a range used up wait for the same fetch, so an outage fails them together. */
    private void replaceSegment(IdSegment exhausted) {
        FutureTask<IdSegment> task;
        boolean stale;
        lock.lock();
        try {
            if (closed) {
                throw new IllegalStateException("The generator of ID sequence '" + tag.name() + "' is closed.");
            }
            if (current != exhausted) {
                return;
            }
            task = pendingFetch == null ? fetch() : pendingFetch;
            pendingFetch = task;
            stale = task.isDone();
        } finally {
            lock.unlock();
        }
        try {
            completeFetch(task, AsyncTasks.await(task));
        } catch (RuntimeException e) {
            if (e instanceof RingshiftException error && error.kind() == RingshiftException.Kind.INTERRUPTED) {
                throw e;
            }
            completeFetch(task, null);
            // A fetch that failed some time ago says nothing about ZooKeeper now.
            if (!stale) {
                throw e;
            }
        }
    }

    private void completeFetch(FutureTask<IdSegment> task, @Nullable IdSegment fetched) {
        lock.lock();
        try {
            if (pendingFetch != task) {
                return;
            }
            pendingFetch = null;
            if (fetched != null) {
                fetched.skipPast(skipped);
                if (requestedCount == 0) {
                    sizer.recordFetch(fetched.size, fetchStartNanos);
                }
                requestedSegment = requestedCount > 0 ? fetched : null;
                requestedCount = 0;
                reserved = Math.max(reserved, fetched.getLastId());
                current = fetched;
            }
        } finally {
            lock.unlock();
        }
    }

    @Override
    public void close() {
        lock.lock();
        try {
            closed = true;
            skipped = Long.MAX_VALUE;
            pendingFetch = null;
            current = new IdSegment(0, 0);
        } finally {
            lock.unlock();
        }
    }
}
