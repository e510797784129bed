package io.ringshift.migrator.sync;

import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.migrator.InDoubtResolution;
import io.ringshift.migrator.JobErrors;
import io.ringshift.migrator.ProgressTracker;
import io.ringshift.migrator.backup.JobBackup;
import io.ringshift.replication.JobFencedException;
import io.ringshift.replication.Throttler;
import io.ringshift.replication.job.InterruptibleIo;
import io.ringshift.replication.job.JobRunner;
import io.ringshift.replication.job.RunMode;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.TableRename;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Runs one command on a sync job, and stores the outcome in its {@link SyncState}. */
final class SyncRunner extends JobRunner {
    private final SyncSession session;
    private final SyncOwnership ownership;
    private final SyncState state;

    SyncRunner(SyncSession session, SyncOwnership ownership) {
        super(ownership);
        this.session = session;
        this.ownership = ownership;
        this.state = ownership.getState();
    }

    /**
     * Acquires a job, ends any interrupted cutover, runs {@code work}, and closes {@code session}.
     *
     * @param isRetryable selects the failures after which the job keeps its run mode; any other returns it to the operator
     * @throws JobFencedException if another process takes the job over
     */
    static <T> T run(
            SyncSession session,
            String name,
            Consumer<SyncState> onAcquire,
            Predicate<RuntimeException> isRetryable,
            Function<SyncRunner, T> work) {
        try (session) {
            return InterruptibleIo.run(
                    () -> new SyncRunner(session, session.acquireJob(name, onAcquire)).run(isRetryable, work),
                    session::close);
        }
    }

    private <T> T run(Predicate<RuntimeException> isRetryable, Function<SyncRunner, T> work) {
        state.setLastError(null);
        JobBackup backup = session.createBackup(state.getName());
        ownership.setSaveListener(backup::update);
        T result = runAndRelease(isRetryable, () -> {
            // Before any write, the backup must have the state that this run acts on, and no newer one.
            ownership.save();
            recoverJob();
            return work.apply(this);
        });
        backup.tryUpdate();
        return result;
    }

    SyncState getState() {
        return state;
    }

    /**
     * Completes a killed process's partial rename or cutover, so that the job's live tables accept writes before any
     * slow step.
     */
    void recoverJob() {
        TableRename rename = session.store().read().getPendingRename();
        if (rename != null
                && NameAlignment.usesAnyTable(
                        state.getSpec(), rename.storedNames().keySet())) {
            alignNames(List.of(), SyncService.DEFAULT_FREEZE_TIMEOUT);
        }
        session.addTime("stop", new WriteBlocks(session, state).recoverCutover());
    }

    void alignNames(Collection<String> tables, Duration freezeTimeout) {
        new NameAlignment(session, ownership).alignNames(tables, freezeTimeout);
    }

    /** Opens the job's endpoints, and runs {@code work} while its progress is published. */
    <T> T runWorkflow(Function<SyncWorkflow, T> work) {
        try (ProgressTracker progressTracker = new ProgressTracker(session.listener());
                SyncEndpoints endpoints = SyncEndpoints.open(session, state);
                Throttler throttler =
                        progressTracker.startThrottler(session.store(), session.adminPool(), endpoints.getServers())) {
            if (endpoints.getMysqlEndpoints().stream().anyMatch(ClusterEndpoint.class::isInstance)) {
                new InDoubtResolution(session.store(), session.adminPool()).schedule(progressTracker);
            }
            SyncWorkflow workflow = new SyncWorkflow(session, ownership, endpoints, progressTracker, throttler);
            return runWithHeartbeat(
                    progressTracker::schedulePeriodically,
                    progressTracker::formatRunnerStatus,
                    () -> work.apply(workflow));
        }
    }

    @Override
    protected void recordOutcome(@Nullable RuntimeException error, boolean isRetryable) {
        state.setLastError(error == null || InterruptibleIo.isInterrupt(error) ? null : error.getMessage());
        if (error != null && !isRetryable) {
            state.setRunMode(RunMode.OPERATOR);
        }
    }

    @Override
    protected RuntimeException translateError(RuntimeException error) {
        String name = state.getName();
        return JobErrors.translate(
                error,
                state.isCutoverInProgress()
                        ? "Writes may be blocked: run 'sync switch " + name + "' or 'sync rollback " + name
                                + "' to unblock them."
                        : "Run 'sync run " + name + "' to resume.",
                "'sync repair " + name + " --skip-log' streams from the current binlog position, compares all rows and"
                        + " copies those that differ.");
    }
}
