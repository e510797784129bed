package io.ringshift.migrator;

import io.ringshift.admin.shard.PendingHomeChange;
import io.ringshift.migrator.job.DesiredState;
import io.ringshift.migrator.job.RebalanceJobRecord;
import io.ringshift.migrator.job.RebalanceJobRecord.Metric;
import io.ringshift.migrator.job.RebalanceJobStore;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.replication.JobFencedException;
import io.ringshift.replication.job.RunMode;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Acquires ownership of a job. Each acquisition is one compare-and-set on the topology, whose epoch fences the previous
 * runner.
 */
final class JobAcquirer {
    private final RebalanceSession session;
    private final RingStore store;
    private final RebalanceJobStore jobStore;

    /** Checks, inside the compare-and-set, that the job may be taken, and returns the stage that it must be in. */
    @FunctionalInterface
    interface Precondition {
        Precondition ANY = (topology, job) -> job.stage();

        RebalanceJob.Stage check(Topology topology, RebalanceJob job);
    }

    JobAcquirer(RebalanceSession session) {
        this.session = session;
        this.store = session.store();
        this.jobStore = new RebalanceJobStore(store);
    }

    /** Announces a new job, if the topology is still the one that was checked. */
    RebalanceRunner startJob(Topology checkedTopology, RebalancePlan plan, DesiredState desiredState) {
        checkedTopology.requireConsistentSchema();
        PendingHomeChange.requireNone(store);
        String runner = RebalanceJobStore.createRunnerId(RunMode.OPERATOR);
        long epoch = checkedTopology.getEpoch() + 1;
        List<String> newShards = plan.getMoves().stream()
                .map(SlotMove::to)
                .distinct()
                .filter(name -> checkedTopology.getShard(name).slots().isEmpty()
                        && !name.equals(checkedTopology.getHomeShard().name()))
                .toList();
        RebalanceJob job = new RebalanceJob(
                epoch + "-" + runner.substring(0, 6),
                RebalanceJob.Stage.COPYING,
                plan.getMoves(),
                newShards,
                runner,
                epoch);
        RebalanceJobRecord record = new RebalanceJobRecord(desiredState);
        record.setMoves(job.moves());
        record.set(Metric.SLOTS, job.getSlots().size());
        record.set(Metric.EXPECTED_ROWS, plan.getRowCount());
        jobStore.save(job, record);
        Topology announced = checkedTopology.next(draft -> draft.job(job));
        // After a lost reply, the update may have been applied even though a later one has followed it.
        if (!store.compareAndSet(announced) && !isActive(job)) {
            jobStore.remove(job.id());
            throw RingshiftException.refused(
                    ErrorCode.CONCURRENT_CHANGE,
                    "The topology changed during the preflight checks. Run 'rebalance plan' again.");
        }
        jobStore.deleteUnannounced(job);
        return createRunner(announced, job, record);
    }

    private boolean isActive(RebalanceJob job) {
        RebalanceJob activeJob = store.read().getJob();
        return activeJob != null && activeJob.id().equals(job.id());
    }

    /** Acquires the job unless a process is running it. A null {@code desiredState} keeps the stored desired state. */
    RebalanceRunner acquireIfIdle(Precondition precondition, @Nullable DesiredState desiredState) {
        jobStore.waitWhileRunnerIsUnresponsive();
        Precondition requireIdle = (topology, job) -> {
            jobStore.findRunner(job.runnerId()).map(RunnerStatus::fromJson).ifPresent(running -> {
                throw RingshiftException.refused(
                        ErrorCode.JOB_IN_PROGRESS,
                        "Job " + job.id() + " is being run by " + running.process()
                                + ". Wait for it with 'rebalance wait', stop it with 'rebalance pause', or take the job over"
                                + " with 'rebalance resume'.");
            });
            return precondition.check(topology, job);
        };
        return acquire(RebalanceJobStore.createRunnerId(RunMode.OPERATOR), requireIdle, desiredState);
    }

    /** This fences even a runner that would never read a stop request. */
    RebalanceRunner acquireEvenIfRunning(RunMode runMode, Precondition precondition) {
        return acquire(RebalanceJobStore.createRunnerId(runMode), precondition, null);
    }

    /**
     * Assigns a newly acquired job to the workers. Stores its desired state first, so that no worker reads the previous
     * one.
     */
    void detach(RebalanceOwnership acquired) {
        RebalanceJob job = acquired.getJob();
        acquired.getRecord().setLastError(null);
        acquired.getRecord().setDetached(true);
        acquired.save();
        String placeholderRunner = RebalanceJobStore.createRunnerId(RunMode.WORKERS);
        store.update(current -> {
            RebalanceJob currentJob = requireJob(current);
            if (currentJob.id().equals(job.id())
                    && RebalanceJobStore.getRequestedRunMode(currentJob) == RunMode.WORKERS) {
                return current;
            }
            if (!currentJob.runnerId().equals(job.runnerId())) {
                throw RingshiftException.failed(
                                ErrorCode.JOB_TAKEN_OVER,
                                "Job " + job.id()
                                        + " was taken over by another process before it was assigned to the workers.")
                        .withResumeHint("Run 'rebalance status'.");
            }
            return current.next(draft -> draft.job(currentJob.withRunner(placeholderRunner, draft.epoch())));
        });
    }

    /**
     * Acquires the job if it is waiting for a worker. Creates the status znode first, so that no other worker finds the
     * job idle.
     */
    Optional<RebalanceRunner> acquireAsWorker() {
        String runner = RebalanceJobStore.createRunnerId(RunMode.WORKERS);
        Precondition requireDetached = (topology, job) -> {
            jobStore.requireWaitingFor(
                    RunMode.WORKERS, job.runnerId(), () -> RebalanceJobStore.getRunMode(job, jobStore.read(job.id())));
            return job.stage();
        };
        jobStore.publishRunnerStatus(runner, RunnerStatus.createInitial().toJson());
        try {
            return Optional.of(acquire(runner, requireDetached, null));
        } catch (RuntimeException e) {
            jobStore.removeRunner(runner);
            if (e instanceof JobFencedException) {
                return Optional.empty();
            }
            throw e;
        }
    }

    private RebalanceRunner acquire(String runner, Precondition precondition, @Nullable DesiredState desiredState) {
        Topology acquired = store.update(current -> {
            RebalanceJob job = requireJob(current);
            if (job.runnerId().equals(runner)) {
                return current;
            }
            RebalanceJob.Stage stage = precondition.check(current, job);
            return current.next(
                    draft -> draft.freeze(null).job(job.withStage(stage).withRunner(runner, draft.epoch())));
        });
        RebalanceJob job = requireJob(acquired);
        jobStore.deleteUnannounced(job);
        RebalanceJobRecord record = jobStore.read(job.id());
        record.setDesiredState(Objects.requireNonNullElse(desiredState, record.getDesiredState()));
        return createRunner(acquired, job, record);
    }

    private RebalanceRunner createRunner(Topology acquired, RebalanceJob job, RebalanceJobRecord record) {
        return new RebalanceRunner(session, new RebalanceOwnership(store, session.adminPool(), acquired, job, record));
    }

    private static RebalanceJob requireJob(Topology topology) {
        RebalanceJob job = topology.getJob();
        if (job == null) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_NOT_FOUND, "The job has just been ended by another process.");
        }
        return job;
    }
}
