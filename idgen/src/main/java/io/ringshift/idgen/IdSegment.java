package io.ringshift.idgen;

import com.google.common.collect.Range;
import io.ringshift.idgen.ReservationLog.Parity;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;

/** A reserved range of IDs. It counts offsets, not IDs, so that allocating past its end cannot overflow. */
final class IdSegment {
    final long first;
    final long size;
    /** The values of the range that may be issued. */
    final Parity parity;
    /** Whether the prefetch of the next segment has been triggered. */
    volatile boolean prefetchTriggered;

    private final AtomicLong allocatedCount = new AtomicLong();

    IdSegment(long first, long size) {
        this(first, size, Parity.ANY);
    }

    IdSegment(long first, long size, Parity parity) {
        this.parity = parity;
        this.first = first;
        this.size = size;
    }

    /** The first of {@code count} offsets that no other caller gets. Those from {@link #size} on are not IDs. */
    long allocate(int count) {
        return allocatedCount.getAndAdd(count);
    }

    long getRemainingCount() {
        return (size - allocatedCount.get()) / (parity == Parity.ANY ? 1 : 2);
    }

    long getLastId() {
        return first + size - 1;
    }

    /**
     * Returns the range if it may be released for explicit use. A range of one parity may not, because after a restore of
     * ZooKeeper another process can hold its other values.
     */
    Optional<Range<Long>> findReleasableRange() {
        return parity == Parity.ANY ? Optional.of(ReleasedRanges.toRange(first, getLastId())) : Optional.empty();
    }

    void skipPast(long id) {
        if (id >= first) {
            allocatedCount.accumulateAndGet(Math.min(id - first, size - 1) + 1, Math::max);
        }
    }
}
