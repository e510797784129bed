package io.ringshift.migrator.sync;

import io.ringshift.migrator.JobListener;
import io.ringshift.replication.JobFencedException;
import io.ringshift.replication.job.JobStore;
import io.ringshift.replication.job.RunMode;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * Keeps one job streaming, for {@code sync run} or a worker, and resumes after other commands have temporarily acquired
 * it.
 */
record ContinuousSyncLoop(SyncJobStore jobStore, Supplier<SyncSession> sessions, JobListener listener, String name) {
    private static final long STANDBY_MILLIS = 500;
    private static final long MAX_RETRY_DELAY_MILLIS = 30_000;

    /** Returns once the job with this {@code id} has ended, or its run mode is no longer {@code OPERATOR}. */
    void runAsOperator(String id) {
        AtomicLong retryDelayMillis = new AtomicLong();
        Consumer<SyncState> onAcquire = state -> state.setRunMode(RunMode.OPERATOR);
        for (boolean shouldContinue = true;
                shouldContinue;
                onAcquire = state -> jobStore.requireWaitingFor(RunMode.OPERATOR, state, state::getRunMode)) {
            try {
                streamUntilInterrupted(onAcquire, error -> true, () -> retryDelayMillis.set(STANDBY_MILLIS));
            } catch (JobFencedException e) {
                listener.onNotice("Sync job " + name
                        + " was taken over by another process. Waiting to resume after it finishes.");
                retryDelayMillis.set(STANDBY_MILLIS);
                shouldContinue = waitUntilUnowned(id, 0);
            } catch (RingshiftException e) {
                if (retryDelayMillis.get() == 0 || !SyncService.isOutage(e)) {
                    throw e;
                }
                listener.onNotice(e.getMessage() + " Retrying.");
                shouldContinue = waitUntilUnowned(
                        id, retryDelayMillis.getAndUpdate(millis -> Math.min(MAX_RETRY_DELAY_MILLIS, 2 * millis)));
            }
        }
    }

    /** Returns if the job does not wait for a worker, or once another process has taken it. */
    void runAsWorker(Predicate<RuntimeException> isRetryable) {
        Consumer<SyncState> onAcquire = state -> {
            jobStore.requireWaitingFor(RunMode.WORKERS, state, state::getRunMode);
            if (state.isFinished()) {
                throw new JobFencedException();
            }
        };
        try {
            streamUntilInterrupted(onAcquire, isRetryable, () -> {});
        } catch (JobFencedException e) {
            listener.onNotice("Sync job " + name + " is owned by another process.");
        }
    }

    /** Returns false if the job has ended, or its run mode is no longer {@code OPERATOR}. */
    private boolean waitUntilUnowned(String id, long delayMillis) {
        AtomicBoolean shouldResume = new AtomicBoolean();
        try {
            ParallelTasks.sleep(delayMillis + STANDBY_MILLIS);
            JobStore.waitUntil(STANDBY_MILLIS, null, () -> {
                try {
                    Optional<SyncState> resumable = jobStore.find(name)
                            .filter(state -> state.getId().equals(id)
                                    && !state.isFinished()
                                    && state.getRunMode() == RunMode.OPERATOR);
                    shouldResume.set(resumable.isPresent());
                    return resumable.flatMap(jobStore::findRunner).isEmpty();
                } catch (RingshiftException e) {
                    if (!SyncService.isOutage(e)) {
                        throw e;
                    }
                    return false;
                }
            });
        } catch (CancellationException e) {
            throw RingshiftException.interrupted();
        }
        return shouldResume.get();
    }

    private void streamUntilInterrupted(
            Consumer<SyncState> onAcquire, Predicate<RuntimeException> isRetryable, Runnable onCaughtUp) {
        Function<SyncWorkflow, Boolean> stream = workflow -> workflow.runWhileStreaming(false, pipeline -> {
            onCaughtUp.run();
            listener.onNotice("Caught up. Replicating until stopped.");
            pipeline.streamUntilInterrupted();
            return true;
        });
        SyncRunner.run(sessions.get(), name, onAcquire, isRetryable, runner -> runner.runWorkflow(stream));
    }
}
