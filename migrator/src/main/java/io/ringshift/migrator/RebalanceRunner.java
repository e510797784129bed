package io.ringshift.migrator;

import io.ringshift.migrator.job.RebalanceJobRecord;
import io.ringshift.migrator.job.RebalanceJobRecord.Metric;
import io.ringshift.migrator.job.RebalanceJobStore;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.mysql.MysqlException;
import io.ringshift.replication.JobFencedException;
import io.ringshift.replication.Throttler;
import io.ringshift.replication.job.InterruptibleIo;
import io.ringshift.replication.job.JobRunner;
import io.ringshift.replication.job.RunMode;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.RingshiftException.Kind;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Runs an acquired rebalance job, and stores the final error in its {@link RebalanceJobRecord}. */
final class RebalanceRunner extends JobRunner {
    private static final String WORKER_RESUMES_MESSAGE = " A worker will resume the job.";
    private static final String BINLOG_REMEDY =
            "Run 'verify --repair' to restart streaming at the current binlog position and "
                    + "recopy the rows that differ; then resume the job. During a cleanup, "
                    + "--ignore-outside-writers skips the binlog scan.";

    private final RebalanceSession session;
    private final RebalanceOwnership ownership;
    private final RebalanceJob job;
    private final RebalanceJobRecord record;
    private final boolean isWorker;
    private String remedy;

    RebalanceRunner(RebalanceSession session, RebalanceOwnership ownership) {
        super(ownership);
        this.session = session;
        this.ownership = ownership;
        this.job = ownership.getJob();
        this.record = ownership.getRecord();
        this.isWorker = RebalanceJobStore.getRequestedRunMode(job) == RunMode.WORKERS;
        this.remedy = "Job " + job.id() + " can be resumed with 'rebalance resume'.";
    }

    RebalanceOwnership getOwnership() {
        return ownership;
    }

    /** Sets the remedy appended to error messages, for operations that a resume would not repeat. */
    RebalanceRunner withRemedy(String remedy) {
        this.remedy = remedy;
        return this;
    }

    /** In a worker, {@code isRetryable} selects the failures after which the job stays assigned to the workers. */
    void run(Predicate<RuntimeException> isRetryable, Consumer<RebalanceWorkflow> work) {
        call(isRetryable, workflow -> {
            work.accept(workflow);
            return true;
        });
    }

    <T> T call(Function<RebalanceWorkflow, T> work) {
        return call(error -> false, work);
    }

    private <T> T call(Predicate<RuntimeException> isRetryable, Function<RebalanceWorkflow, T> work) {
        // Store a crash message now; it is overwritten on any orderly exit.
        record.setDetached(isWorker);
        record.setLastError("The process " + THIS_PROCESS + " was killed, or lost its ZooKeeper connection."
                + (isWorker ? WORKER_RESUMES_MESSAGE : " " + remedy));
        List.of(Metric.COPY_MILLIS, Metric.FOLLOW_MILLIS, Metric.VERIFY_MILLIS)
                .forEach(metric -> record.set(metric, 0));
        ProgressTracker progressTracker = session.progressTracker();
        return runAndRelease(isRetryable, () -> {
            try (ownership) {
                ownership.publishStatus(progressTracker.formatRunnerStatus());
                ownership.save();
                return runWithHeartbeat(
                        progressTracker::schedulePeriodically,
                        progressTracker::formatRunnerStatus,
                        () -> fenceAndCall(work));
            }
        });
    }

    private <T> T fenceAndCall(Function<RebalanceWorkflow, T> work) {
        ProgressTracker progressTracker = session.progressTracker();
        progressTracker.fireEvent(WorkflowEvent.TAKEN);
        ownership.fenceShards(progressTracker::sendNotice);
        progressTracker.fireEvent(WorkflowEvent.FENCED);
        new InDoubtResolution(session.store(), session.adminPool()).schedule(progressTracker);
        List<Shard> shards = job.getShardNames().stream()
                .map(ownership.getTopology()::getShard)
                .toList();
        try (Throttler throttler = progressTracker.startThrottler(session.store(), session.adminPool(), shards)) {
            return work.apply(new RebalanceWorkflow(session, ownership, throttler));
        }
    }

    /** Kills the previous runner's connections without running the job. */
    void fencePreviousRunner() {
        try (ownership) {
            ownership.fenceShards(session.progressTracker()::sendNotice);
        } catch (MysqlException e) {
            session.progressTracker()
                    .sendNotice(e.getMessageWithoutRemedy()
                            + " The job is paused anyway: its runner stops when it next reads ZooKeeper.");
        } catch (JobFencedException e) {
            // Another process has already resumed the job, as the status will show.
        }
    }

    @Override
    protected void recordOutcome(@Nullable RuntimeException error, boolean isRetryable) {
        // Stay detached if ownership was lost: if another worker has just acquired the job, clearing the flag would
        // unassign it from all workers.
        boolean detached = isWorker
                && error != null
                && (isRetryable || ownership.findTakeover(true).isPresent());
        record.setDetached(detached);
        if (detached && error instanceof RingshiftException known && known.hasResumeHint()) {
            record.setLastError(known.getMessageWithoutResumeHint() + WORKER_RESUMES_MESSAGE);
        } else {
            record.setLastError(error == null ? null : String.valueOf(error.getMessage()));
        }
    }

    @Override
    protected RuntimeException translateError(RuntimeException error) {
        // A takeover can first surface as any failure, such as a killed connection or a dropped table.
        Optional<Topology> takeover = ownership.findTakeover(!InterruptibleIo.isInterrupt(error));
        if (takeover.map(Topology::getJob)
                .map(RebalanceJobStore::getRequestedRunMode)
                .equals(Optional.of(RunMode.NOBODY))) {
            return new RingshiftException(Kind.INTERRUPTED, ErrorCode.INTERRUPTED, "Paused by another process.", error)
                    .withResumeHint(remedy);
        }
        if (takeover.isPresent() || error instanceof JobFencedException) {
            String message = "Stopped: job " + job.id()
                    + " was taken over by another process (this runner's fencing token: " + job.fencingToken() + ").";
            return RingshiftException.failed(ErrorCode.JOB_TAKEN_OVER, message)
                    .withResumeHint("Run 'rebalance status'.");
        }
        // Kind.REFUSED guarantees that nothing changed, which is no longer true once this command has copied rows.
        if (error instanceof RingshiftException known
                && known.kind() == Kind.REFUSED
                && job.stage() == RebalanceJob.Stage.COPYING) {
            return RingshiftException.failed(known.getErrorCode(), known.getMessage(), error)
                    .withResumeHint(remedy);
        }
        return JobErrors.translate(error, remedy, BINLOG_REMEDY);
    }
}
