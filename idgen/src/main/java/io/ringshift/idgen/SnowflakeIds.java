package io.ringshift.idgen;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.time.Instant;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Generates {@link SnowflakeId} IDs under a leased worker ID. It uses only milliseconds that ZooKeeper has reserved for
 * it under that worker ID, so no other generator issues the same ID, regardless of clock changes and process pauses.
 * Thread-safe; the IDs of one generator strictly increase.
 */
public final class SnowflakeIds implements AutoCloseable {
    private static final long NANOS_PER_MILLI = TimeUnit.MILLISECONDS.toNanos(1);
    private static final long UNRESERVED = -1;
    private static final long MARGIN_MILLIS = 100;

    private final String tag;
    private final ZooKeeperClock clock;
    private final WorkerIdLease lease;
    /** Never held while waiting for ZooKeeper. */
    private final ReentrantLock lock = new ReentrantLock();

    /** The time of the last ID, for the thread that renews the lease. */
    private final AtomicLong lastUsedMillis = new AtomicLong();

    private long millis;
    private int worker;
    private int sequence;
    private long millisStartNanos;
    private boolean closed;

    SnowflakeIds(String tag, ZooKeeperClock clock, WorkerIdAllocator workers) {
        this.tag = tag;
        this.clock = clock;
        this.lease = new WorkerIdLease(workers, lastUsedMillis::get);
    }

    /**
     * The next ID. After 4,096 in one millisecond it waits for the next. It waits for ZooKeeper only if the lease has
     * run out.
     *
     * @throws RingshiftException if the lease has expired and ZooKeeper does not respond
     */
    public long next() {
        while (true) {
            long id;
            lock.lock();
            try {
                id = generateId();
            } finally {
                lock.unlock();
            }
            if (id != UNRESERVED) {
                return id;
            }
            lease.renewNow();
        }
    }

    /**
     * Returns whether a burst of {@code count} IDs needs no wait for ZooKeeper, if no other thread generates any
     * meanwhile.
     */
    public boolean isReady(int count) {
        long now = Math.max(clock.getMillisAt(System.nanoTime()), lastUsedMillis.get());
        return now + count / SnowflakeId.SEQUENCES + MARGIN_MILLIS
                < lease.getTimeRange().until();
    }

    private long generateId() {
        if (closed) {
            throw new IllegalStateException("The generator of ID sequence '" + tag + "' is closed.");
        }
        LeasedTimeRange timeRange = lease.getTimeRange();
        while (true) {
            long nanos = System.nanoTime();
            long now = Math.max(clock.getMillisAt(nanos), timeRange.from());
            if (now > millis) {
                return startMillisecond(now, timeRange, nanos);
            }
            // A new worker number may be lower than the last, so it needs a new millisecond for IDs to rise.
            if (timeRange.worker() == worker && sequence < SnowflakeId.SEQUENCES - 1) {
                return SnowflakeId.compose(millis, worker, ++sequence);
            }
            // The clock is behind. The timestamp advances no faster than real time, which recovery relies on.
            if (nanos - millisStartNanos >= NANOS_PER_MILLI) {
                return startMillisecond(millis + 1, timeRange, nanos);
            }
            Thread.onSpinWait();
        }
    }

    private long startMillisecond(long next, LeasedTimeRange timeRange, long nanos) {
        if (next > SnowflakeId.LAST_MILLIS) {
            throw RingshiftException.refused(
                    ErrorCode.ID_EXHAUSTED,
                    "ID sequence '" + tag + "' has reached its maximum timestamp, "
                            + Instant.ofEpochMilli(SnowflakeId.LAST_MILLIS)
                            + ". Check ZooKeeper's clock, or create another sequence.");
        }
        if (next > timeRange.until()) {
            return UNRESERVED;
        }
        lastUsedMillis.set(next);
        millis = next;
        millisStartNanos = nanos;
        worker = timeRange.worker();
        sequence = 0;
        return SnowflakeId.compose(millis, worker, 0);
    }

    /**
     * Releases the worker ID and the unused part of its time range. If ZooKeeper is down, the lease expires instead.
     */
    @Override
    public void close() {
        lock.lock();
        try {
            closed = true;
        } finally {
            lock.unlock();
        }
        lease.release();
    }
}
