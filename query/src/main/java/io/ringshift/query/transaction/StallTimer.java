package io.ringshift.query.transaction;

import java.time.Duration;

/** Tells a monitoring thread when to look at an operation that another thread has not finished. */
final class StallTimer {
    private final long firstDelayNanos;
    private final long maxIntervalNanos;
    private volatile boolean running;
    private volatile long startNanos;
    private volatile long dueNanos;

    /** The interval between two checks is the operation's age, up to {@code maxInterval}. */
    StallTimer(Duration firstDelay, Duration maxInterval) {
        this.firstDelayNanos = firstDelay.toNanos();
        this.maxIntervalNanos = maxInterval.toNanos();
    }

    void start() {
        startNanos = System.nanoTime();
        dueNanos = startNanos + firstDelayNanos;
        running = true;
    }

    void stop() {
        running = false;
    }

    boolean isRunning() {
        return running;
    }

    /** Returns whether a check is due, and if so schedules the next. */
    boolean pollDue() {
        long now = System.nanoTime();
        boolean due = running && now - dueNanos >= 0;
        if (due) {
            dueNanos = now + Math.min(now - startNanos, maxIntervalNanos);
        }
        return due;
    }
}
