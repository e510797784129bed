package io.ringshift.idgen;

import io.ringshift.ring.RingshiftException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Renews a generator's {@link LeasedTimeRange} on a background thread before it expires. */
final class WorkerIdLease {
    private static final int RENEWALS_PER_LEASE = 10;
    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final WorkerIdAllocator allocator;
    private final LongSupplier lastUsedMillis;
    private final long periodNanos;
    /** One thread, so that no renewal can follow the release. */
    private final ScheduledExecutorService executor =
            Executors.newSingleThreadScheduledExecutor(AsyncTasks::newDaemonThread);

    private volatile LeasedTimeRange timeRange;
    private volatile long renewedAtNanos = System.nanoTime();
    private @Nullable Future<?> renewal;

    /** Acquires a worker ID. {@code lastUsedMillis} supplies the latest millisecond that the generator has used. */
    WorkerIdLease(WorkerIdAllocator allocator, LongSupplier lastUsedMillis) {
        this.allocator = allocator;
        this.lastUsedMillis = lastUsedMillis;
        this.periodNanos = TimeUnit.MILLISECONDS.toNanos(allocator.getLeaseMillis()) / RENEWALS_PER_LEASE;
        this.timeRange = allocator.reserve(null, lastUsedMillis.getAsLong());
        long checkIntervalNanos = Math.min(periodNanos, RETRY_NANOS);
        Future<?> unused = executor.scheduleWithFixedDelay(
                this::renewIfDue, checkIntervalNanos, checkIntervalNanos, TimeUnit.NANOSECONDS);
    }

    LeasedTimeRange getTimeRange() {
        return timeRange;
    }

    /**
     * Failures are ignored here: the renewal is retried, and {@link #renewNow} reports the error once the lease has
     * expired.
     */
    private void renewIfDue() {
        if (System.nanoTime() - renewedAtNanos >= periodNanos) {
            Future<?> unused = startRenewal();
        }
    }

    /** All threads wait for the same attempt, so an outage fails them together. */
    void renewNow() {
        try {
            AsyncTasks.await(startRenewal());
        } catch (RingshiftException e) {
            throw e.kind() == RingshiftException.Kind.INTERRUPTED
                    ? e
                    : new RingshiftException(
                            e.kind(),
                            e.getErrorCode(),
                            "The lease of ID sequence '" + allocator.getTag() + "' has expired. " + e.getMessage(),
                            e);
        }
    }

    private synchronized Future<?> startRenewal() {
        if (executor.isShutdown()) {
            return CompletableFuture.completedFuture(null);
        }
        if (renewal == null || renewal.isDone()) {
            renewal = executor.submit(this::renew);
        }
        return renewal;
    }

    private void renew() {
        timeRange = allocator.reserve(timeRange, lastUsedMillis.getAsLong());
        renewedAtNanos = System.nanoTime();
    }

    /** Releases the worker ID. The generator must have stopped issuing IDs. */
    void release() {
        Future<?> release;
        synchronized (this) {
            if (executor.isShutdown()) {
                return;
            }
            release = executor.submit(() -> allocator.release(timeRange, lastUsedMillis.getAsLong()));
            executor.shutdown();
        }
        try {
            release.get();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } catch (ExecutionException e) {
            // The worker ID becomes free when the lease expires.
        }
    }
}
