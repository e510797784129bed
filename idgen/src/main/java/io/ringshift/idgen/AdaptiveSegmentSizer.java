package io.ringshift.idgen;

import com.google.common.math.LongMath;
import com.google.common.primitives.Longs;
import java.util.concurrent.TimeUnit;

/**
 * Adapts a generator's segment size to its consumption rate, so that a segment lasts from 30 seconds to 5 minutes. Not
 * thread-safe.
 */
final class AdaptiveSegmentSizer {
    /** An exiting process wastes up to two segments, so a tag's values are divided into at least this many. */
    static final long MIN_SEGMENTS_PER_TAG = 100_000;

    private static final long MIN_LIFETIME_NANOS = TimeUnit.SECONDS.toNanos(30);
    private static final long MAX_LIFETIME_NANOS = TimeUnit.MINUTES.toNanos(5);

    private final long minSize;
    private final long maxSize;
    private long lastSize;
    private long lastFetchNanos;

    AdaptiveSegmentSizer(IdTag tag) {
        minSize = tag.step();
        // A small step indicates that gaps should stay small, so the size is capped at its square.
        long square = LongMath.saturatedMultiply(minSize, minSize);
        maxSize = Math.max(minSize, Longs.min(square, IdTags.MAX_STEP, tag.limit() / MIN_SEGMENTS_PER_TAG));
    }

    /** Returns the size of a segment that is requested at {@code nanos}, a value of {@link System#nanoTime}. */
    long computeSize(long nanos) {
        long elapsedNanos = nanos - lastFetchNanos;
        long size = elapsedNanos < MIN_LIFETIME_NANOS
                ? lastSize * 2
                : elapsedNanos > MAX_LIFETIME_NANOS ? lastSize / 2 : lastSize;
        return Longs.constrainToRange(size, minSize, maxSize);
    }

    void recordFetch(long size, long nanos) {
        lastSize = size;
        lastFetchNanos = nanos;
    }
}
