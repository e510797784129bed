package io.ringshift.replication;

import java.util.Optional;

/** What a {@link Throttler} reads about a job's servers and the operator's limits. */
public interface LoadMonitor extends AutoCloseable {
    /** Each rate is positive, or 0 for no limit. */
    record RateLimits(long rowsPerSecond, long bytesPerSecond) {}

    RateLimits readLimits();

    /** Returns the reason to throttle the job, if a server exceeds a limit. */
    Optional<String> findOverload();

    /** Returns the reason to pause the job, if it slows other clients down. */
    Optional<String> findPauseReason(boolean isPaused);

    @Override
    void close();
}
