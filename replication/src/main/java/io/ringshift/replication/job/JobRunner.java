package io.ringshift.replication.job;

import io.ringshift.replication.JobFencedException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.lang.management.ManagementFactory;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs one command on a job of any kind, under a {@link JobLease}.
 *
 * <ol>
 *   <li>Run the command's work.
 *   <li>Meanwhile send a heartbeat every second: renew the lease, and publish the runner's status.
 *   <li>If a heartbeat finds a takeover, interrupt the work. The servers reject its writes in any case; this stops a
 *       runner that is waiting rather than writing.
 *   <li>Record the outcome. After a retryable failure, a detached job stays assigned to the workers.
 *   <li>Release the lease.
 * </ol>
 */
public abstract class JobRunner {
    public static final String THIS_PROCESS =
            ManagementFactory.getRuntimeMXBean().getName();

    private static final long HEARTBEAT_INTERVAL_MILLIS = 1000;

    private final JobLease<?> lease;

    /** The thread that a takeover interrupts; null outside {@link #runWithHeartbeat}. Guarded by this object. */
    private @Nullable Thread jobThread;

    protected JobRunner(JobLease<?> lease) {
        this.lease = lease;
    }

    /** Returns the error to record and to throw, with the remedy for this kind of job. */
    protected abstract RuntimeException translateError(RuntimeException error);

    /** Updates the record that the release stores. {@code error} is null after a success. */
    protected abstract void recordOutcome(@Nullable RuntimeException error, boolean isRetryable);

    /**
     * Runs {@code work}, records its outcome, and releases the lease.
     *
     * @throws JobFencedException if {@code work} fails, and the release shows a takeover
     */
    protected final <T> T runAndRelease(Predicate<RuntimeException> isRetryable, Supplier<T> work) {
        T result;
        try {
            result = work.get();
        } catch (RuntimeException e) {
            Thread.interrupted();
            RuntimeException error = translateError(e);
            throw endRun(error, isRetryable.test(error)) ? error : new JobFencedException();
        } catch (OutOfMemoryError e) {
            RuntimeException error = translateError(RingshiftException.failed(
                    ErrorCode.OUT_OF_MEMORY, "The process " + THIS_PROCESS + " ran out of memory."));
            endRun(error, isRetryable.test(error));
            throw e;
        }
        endRun(null, false);
        return result;
    }

    /** Returns false if the release shows a takeover. */
    private boolean endRun(@Nullable RuntimeException error, boolean isRetryable) {
        recordOutcome(error, isRetryable);
        boolean wasOwned = lease.tryRelease();
        // The work has ended, so an interrupt during the release has nothing left to stop.
        Thread.interrupted();
        return wasOwned;
    }

    /** {@code scheduler} repeats a task at an interval in milliseconds. */
    protected final <T> T runWithHeartbeat(
            BiConsumer<Long, Runnable> scheduler, Supplier<String> status, Supplier<T> work) {
        setJobThread(Thread.currentThread());
        try {
            scheduler.accept(HEARTBEAT_INTERVAL_MILLIS, () -> sendHeartbeat(status));
            return work.get();
        } finally {
            setJobThread(null);
            Thread.interrupted();
        }
    }

    private void sendHeartbeat(Supplier<String> status) {
        try {
            lease.renew();
            lease.publishStatus(status.get());
        } catch (JobFencedException e) {
            interruptJobThread();
        }
    }

    private synchronized void setJobThread(@Nullable Thread thread) {
        jobThread = thread;
    }

    private synchronized void interruptJobThread() {
        if (jobThread != null) {
            jobThread.interrupt();
        }
    }
}
