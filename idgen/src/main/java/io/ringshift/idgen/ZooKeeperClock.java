package io.ringshift.idgen;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import java.time.Instant;
import java.util.function.LongUnaryOperator;
import org.apache.zookeeper.KeeperException;

/** ZooKeeper's wall-clock time, extrapolated with the local monotonic clock. The local wall clock is not used. */
final class ZooKeeperClock {
    private static final long NANOS_PER_MILLI = 1_000_000;

    private final RingStore store;
    private final LongUnaryOperator clockAdjustment;
    private volatile Reading lastReading = new Reading(0, 0);

    private record Reading(long millis, long nanos) {}

    /** {@code clockAdjustment} maps the real time to the reported time, so that a test can step the clock. */
    ZooKeeperClock(RingStore store, LongUnaryOperator clockAdjustment) {
        this.store = store;
        this.clockAdjustment = clockAdjustment;
    }

    /** Reads the time from ZooKeeper, whose leader timestamps each write. */
    long read() {
        String path = store.path("clock");
        long millis = store.call(zk -> {
            try {
                return zk.setData().forPath(path).getMtime();
            } catch (KeeperException.NoNodeException e) {
                zk.create().orSetData().creatingParentsIfNeeded().forPath(path);
                return zk.setData().forPath(path).getMtime();
            }
        });
        // Paired with the reply and not the request, so that a delay makes this clock late, never early.
        lastReading = new Reading(millis, System.nanoTime());
        long adjustedMillis = clockAdjustment.applyAsLong(millis);
        if (adjustedMillis < SnowflakeId.EPOCH || adjustedMillis > SnowflakeId.LAST_MILLIS) {
            throw RingshiftException.refused(
                    ErrorCode.SERVER_MISCONFIGURED,
                    "The clock of ZooKeeper at " + store.address() + " shows " + Instant.ofEpochMilli(adjustedMillis)
                            + ", but IDs can encode only times from 2025 to 2094. Correct that clock.");
        }
        return adjustedMillis;
    }

    /** The time at a value of {@link System#nanoTime}, once the clock has been {@link #read}. */
    long getMillisAt(long nanos) {
        Reading reading = lastReading;
        return clockAdjustment.applyAsLong(reading.millis + (nanos - reading.nanos) / NANOS_PER_MILLI);
    }
}
