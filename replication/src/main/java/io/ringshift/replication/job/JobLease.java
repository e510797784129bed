package io.ringshift.replication.job;

import io.ringshift.replication.JobFencedException;
import io.ringshift.ring.RingshiftException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * This process's lease on a job, which it has acquired by a compare-and-set that raised the job's fencing token. The
 * lease lasts until it is released, or another process acquires the job.
 *
 * @param <R> what identifies a runner in the {@link JobStore}
 */
public abstract class JobLease<R> {
    private static final Logger LOG = LoggerFactory.getLogger(JobLease.class);

    private final JobStore<?, R> jobStore;
    private final R runner;
    private Runnable saveListener = () -> {};
    private boolean isReleased;

    protected JobLease(JobStore<?, R> jobStore, R runner) {
        this.jobStore = jobStore;
        this.runner = runner;
    }

    /**
     * Stores the job's record, without overwriting that of a later runner.
     *
     * @throws JobFencedException if the record holds the lease, and shows a takeover
     */
    protected abstract void writeRecord();

    /** Stores the job's record as it is now, unless the lease has been released. */
    public synchronized void save() {
        if (!isReleased) {
            writeRecord();
            saveListener.run();
        }
    }

    /** Has {@link #save} run {@code listener} once ZooKeeper has the record, and throw what that throws. */
    public synchronized void setSaveListener(Runnable listener) {
        saveListener = listener;
    }

    /**
     * Checks the lease and stores the record, for a heartbeat.
     *
     * @throws JobFencedException if another process has taken the job over
     */
    protected void renew() {
        save();
    }

    public synchronized void publishStatus(String status) {
        if (!isReleased) {
            jobStore.publishRunnerStatus(runner, status);
        }
    }

    /** Stores the record a last time, and deletes the status node. Returns false if the record showed a takeover. */
    public synchronized boolean release() {
        try {
            runUninterruptibly(this::writeRecord);
            return true;
        } catch (JobFencedException e) {
            return false;
        } finally {
            // Otherwise the job would be shown as running indefinitely after an outage that the ZooKeeper session
            // survives.
            isReleased = true;
            runUninterruptibly(() -> jobStore.removeRunner(runner));
        }
    }

    /** Like {@link #release}, but only logs a failure to store the record, which must not hide the command's outcome. */
    public boolean tryRelease() {
        try {
            return release();
        } catch (RingshiftException e) {
            LOG.debug("Failed to store the final record of the job", e);
            return true;
        }
    }

    /** Repeats {@code step} after an interrupt, and then restores the interrupt flag. */
    private static void runUninterruptibly(Runnable step) {
        try {
            step.run();
        } catch (RingshiftException e) {
            if (!InterruptibleIo.isInterrupt(e)) {
                throw e;
            }
            runUninterruptibly(step);
            Thread.currentThread().interrupt();
        }
    }
}
