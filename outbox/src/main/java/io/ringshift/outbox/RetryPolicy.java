package io.ringshift.outbox;

import com.google.common.collect.Comparators;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Retry policy: at most {@code maxAttempts} deliveries, with exponential backoff from {@code initialDelay}, capped at 1 hour. */
record RetryPolicy(int maxAttempts, Duration initialDelay) {
    private static final Duration MAX_DELAY = Duration.ofHours(1);

    static final RetryPolicy DEFAULT = new RetryPolicy(10, Duration.ofSeconds(1));

    RetryPolicy {
        if (maxAttempts < 1 || initialDelay.isNegative() || initialDelay.compareTo(MAX_DELAY) > 0) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Invalid retry policy: attempts must be at least 1 (was " + maxAttempts
                            + "), and firstDelay between 0 and 1 h (was " + initialDelay + ").");
        }
    }

    /** Returns the delay before the next attempt, or null if {@code failureCount} has reached the maximum. */
    @Nullable
    Duration getDelayAfter(int failureCount) {
        return failureCount >= maxAttempts
                ? null
                : Comparators.min(MAX_DELAY, initialDelay.multipliedBy(1L << Math.min(30, failureCount - 1)));
    }
}
