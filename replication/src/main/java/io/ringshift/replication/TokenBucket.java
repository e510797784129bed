package io.ringshift.replication;

import java.util.function.LongSupplier;

/**
 * Rate limiter for work whose size is known only afterwards: tokens are consumed then, and the next batch waits until
 * the balance is non-negative.
 */
final class TokenBucket {
    /** The bucket's capacity, in seconds of the rate. */
    private static final double BURST_SECONDS = 0.5;

    private final LongSupplier nanoClock;
    private long perSecond = 0;
    private double tokens;
    private long lastRefillNanos;

    TokenBucket(LongSupplier nanoClock) {
        this.nanoClock = nanoClock;
        this.lastRefillNanos = nanoClock.getAsLong();
    }

    synchronized void setRate(long perSecond) {
        refill();
        if (perSecond != this.perSecond) {
            // Cap the deficit, so that a large batch from a higher rate does not block for hours at a low one.
            tokens = Math.max(tokens, (double) -perSecond);
            this.perSecond = perSecond;
        }
    }

    synchronized void consume(long amount) {
        refill();
        tokens -= (double) amount;
    }

    synchronized boolean isOverdrawn() {
        refill();
        return tokens < 0;
    }

    private void refill() {
        long now = nanoClock.getAsLong();
        tokens = perSecond == 0
                ? 0
                : Math.min(perSecond * BURST_SECONDS, tokens + (now - lastRefillNanos) / 1e9 * perSecond);
        lastRefillNanos = now;
    }
}
