package io.ringshift.migrator;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.EpochBarrier;
import io.ringshift.connectors.mysql.throttle.ThrottleConfig;
import io.ringshift.connectors.mysql.throttle.ThrottleConfigStore;
import io.ringshift.migrator.job.DesiredState;
import io.ringshift.migrator.job.RebalanceJobRecord;
import io.ringshift.migrator.job.RebalanceJobStore;
import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.migrator.plan.RebalancePlanner;
import io.ringshift.migrator.preflight.Preflight;
import io.ringshift.replication.job.InterruptibleIo;
import io.ringshift.replication.job.RunMode;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.ShadowReadStats;
import io.ringshift.ring.Topology;
import io.ringshift.verify.VerificationResult;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Operator API for rebalances, usable from any machine. Each method blocks until it completes, and stops at a resumable
 * point if the calling thread is interrupted. A method whose result is already applied does nothing.
 */
public final class Rebalancer {
    private final RingStore store;
    private final CredentialsProvider credentialsProvider;
    private final JobListener listener;
    private final Duration clientTimeout;
    private final RebalanceJobStore jobStore;
    private final boolean detach;

    public Rebalancer(RingStore store, CredentialsProvider credentialsProvider, JobListener listener) {
        this(store, credentialsProvider, listener, EpochBarrier.DEFAULT_EVICTION_TIMEOUT);
    }

    /**
     * {@code clientTimeout} is how long a client may fail to acknowledge a barrier before its connections are killed.
     */
    public Rebalancer(
            RingStore store, CredentialsProvider credentialsProvider, JobListener listener, Duration clientTimeout) {
        this(store, credentialsProvider, listener, clientTimeout, false);
    }

    private Rebalancer(
            RingStore store,
            CredentialsProvider credentialsProvider,
            JobListener listener,
            Duration clientTimeout,
            boolean detach) {
        this.detach = detach;
        this.store = store;
        this.credentialsProvider = credentialsProvider;
        this.listener = listener;
        this.clientTimeout = clientTimeout;
        this.jobStore = new RebalanceJobStore(store);
    }

    /**
     * Returns an instance whose apply, resume, cutover and rollback assign the job to the workers and return without
     * running it.
     */
    public Rebalancer withDetach() {
        return new Rebalancer(store, credentialsProvider, listener, clientTimeout, true);
    }

    /** Returns the moves of the active job, or else the moves that would match the shards' weights. */
    public RebalancePlan createPlan() {
        try (AdminConnectionPool adminPool = new AdminConnectionPool(credentialsProvider)) {
            return new RebalancePlanner(store, adminPool).getCurrentPlan();
        }
    }

    /** Runs the preflight checks, copies, streams and verifies, and cuts over unless {@code hold} is set. */
    public RebalanceStatus apply(RebalancePlan plan, boolean hold, CutoverOptions options) {
        DesiredState desiredState = new DesiredState(
                hold ? DesiredState.Kind.HOLD : DesiredState.Kind.SWITCH, options.percent(), options.freezeTimeout());
        Topology topology = store.read();
        RebalanceJob activeJob = topology.getJob();
        if (plan.isAppliedIn(topology)) {
            finishInterruptedCutover(desiredState);
            return activeJob == null ? RebalanceStatusReader.NONE : getStatusWithoutDurations();
        }
        if (activeJob != null) {
            if (!activeJob.moves().equals(plan.getMoves())) {
                throw RingshiftException.refused(
                        ErrorCode.JOB_IN_PROGRESS,
                        "Job " + activeJob.id()
                                + " is in progress, and its slot moves differ from this plan's. Finish it first; "
                                + "run 'rebalance status' for its status.");
            }
            return runToDesiredState(desiredState, options.ignoreExternalWriters(), JobAcquirer.Precondition.ANY);
        }
        plan.requireMatchingLayout(topology);
        return callInSession(session -> {
            session.progressTracker().beginStep("check", 0, 0);
            Preflight.check(topology, plan.getMoves(), session.adminPool(), new ClientRegistry(store));
            return runOrDetach(
                    session,
                    new JobAcquirer(session).startJob(topology, plan, desiredState),
                    options.ignoreExternalWriters());
        });
    }

    /**
     * Acquires the job, even from a process that is still running it, and resumes it toward its stored desired state.
     */
    public RebalanceStatus resume() {
        return resume(null);
    }

    /** The same with {@code freezeTimeout} as the freeze timeout; null keeps the last one. */
    public RebalanceStatus resume(@Nullable Duration freezeTimeout) {
        if (store.read().getJob() == null) {
            return finishEndedJob();
        }
        return callInSession(session -> {
            RebalanceRunner runner =
                    new JobAcquirer(session).acquireEvenIfRunning(RunMode.OPERATOR, JobAcquirer.Precondition.ANY);
            if (freezeTimeout != null) {
                RebalanceJobRecord record = runner.getOwnership().getRecord();
                record.setDesiredState(record.getDesiredState().withFreezeTimeout(freezeTimeout));
            }
            return runOrDetach(session, runner, false);
        });
    }

    /**
     * Acquires a detached job and runs it to its desired state. Returns false if no job is waiting for a worker.
     *
     * @param isRetryable selects the failures after which the job stays assigned to the workers; any other leaves it to the
     *     operator
     */
    public boolean resumeAsWorker(Predicate<RuntimeException> isRetryable) {
        return callInSession(session -> {
            Optional<RebalanceRunner> runner = new JobAcquirer(session).acquireAsWorker();
            runner.ifPresent(acquired -> acquired.run(isRetryable, workflow -> workflow.runToDesiredState(false)));
            return runner.isPresent();
        });
    }

    /** Fences the job's runner on any machine, so that nothing more is written until the job is resumed. */
    public RebalanceStatus pause() {
        RebalanceStatus status = getStatusWithoutDurations();
        if (status.paused() || status.finished()) {
            return status;
        }
        return callInSession(session -> {
            new JobAcquirer(session)
                    .acquireEvenIfRunning(RunMode.NOBODY, JobAcquirer.Precondition.ANY)
                    .fencePreviousRunner();
            return getStatusWithoutDurations();
        });
    }

    /** Waits until no process runs the job, and fails if it has not reached its desired state. */
    public RebalanceStatus await(@Nullable Duration timeout) {
        return new RebalanceWaiter(store, listener).await(timeout);
    }

    /** Changes the limits of the running job and of later ones, and returns them. */
    public ThrottleConfig updateThrottleConfig(UnaryOperator<ThrottleConfig> change) {
        try (AdminConnectionPool adminPool = new AdminConnectionPool(credentialsProvider)) {
            return new ThrottleConfigStore(store).update(adminPool, change);
        }
    }

    public RebalanceStatus switchSlots(CutoverOptions options) {
        Topology topology = store.read();
        DesiredState desiredState =
                new DesiredState(DesiredState.Kind.SWITCH, options.percent(), options.freezeTimeout());
        if (topology.getUnswitchedMoves().isEmpty()) {
            finishInterruptedCutover(desiredState);
            return getStatusUnlessTargeting(DesiredState.Kind.ROLL_BACK);
        }
        return runToDesiredState(desiredState, options.ignoreExternalWriters(), Rebalancer::requireStreamingStage);
    }

    /** Has clients repeat a share of their reads on the shards that the unswitched slots are going to. */
    public ShadowReadStats runShadowReads(double percent, Duration duration) {
        if (store.read().getUnswitchedMoves().isEmpty()) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_STATE_CONFLICT,
                    "No slots are ready for cutover. Copy them first, with 'rebalance apply --hold'.");
        }
        return callInSession(session -> new JobAcquirer(session)
                .acquireIfIdle(Rebalancer::requireStreamingStage, null)
                .withRemedy("Run 'rebalance shadow' again.")
                .call(workflow -> workflow.runShadowReads(percent, duration)));
    }

    /**
     * Reassigns the switched slots to their previous owners, with the writes made since. The job is then ready for
     * cutover again.
     */
    public RebalanceStatus rollback(CutoverOptions options) {
        Topology topology = store.read();
        if (topology.getJob() == null) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_NOT_FOUND,
                    "There is no job to roll back; a job ends with its clean-up."
                            + " To move slots back, change the weights and rebalance.");
        }
        DesiredState desiredState = new DesiredState(DesiredState.Kind.ROLL_BACK, 0, options.freezeTimeout());
        if (topology.getSwitchedMoves().isEmpty()) {
            finishInterruptedCutover(desiredState);
            return getStatusUnlessTargeting(DesiredState.Kind.SWITCH);
        }
        return runToDesiredState(desiredState, options.ignoreExternalWriters(), Rebalancer::requireStreamingStage);
    }

    /**
     * Completes a cutover whose runner was killed after publishing it, before storing the epoch on the shards and
     * recording its outcome.
     */
    private void finishInterruptedCutover(DesiredState desiredState) {
        Topology topology = store.read();
        RebalanceJob job = topology.getJob();
        if (job == null
                || desiredState.kind() == DesiredState.Kind.HOLD
                || !desiredState.isReached(topology, job)
                || jobStore.read(job.id()).getDesiredState().kind() != desiredState.kind()) {
            return;
        }
        jobStore.waitWhileRunnerIsUnresponsive();
        RebalanceStatus status = getStatusWithoutDurations();
        if (status.problem() != null && !status.detached()) {
            runToDesiredState(desiredState, false, Rebalancer::requireStreamingStage);
        }
    }

    private RebalanceStatus finishEndedJob() {
        EndedJob.finishSteps(store, credentialsProvider);
        return getStatusWithoutDurations();
    }

    /** Returns the status, or fails if a running or detached job is about to move the slots toward {@code opposite}. */
    private RebalanceStatus getStatusUnlessTargeting(DesiredState.Kind opposite) {
        RebalanceStatus status = getStatusWithoutDurations();
        RebalanceJob job = store.read().getJob();
        if (job != null
                && job.stage() != RebalanceJob.Stage.CLEANING
                && (status.detached() || status.runner() != null)
                && jobStore.read(job.id()).getDesiredState().kind() == opposite) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_IN_PROGRESS,
                    "Job " + job.id() + " is still running toward a "
                            + (opposite == DesiredState.Kind.SWITCH ? "cutover" : "rollback")
                            + ". Stop it with 'rebalance pause', or wait for it with 'rebalance wait' and try again.");
        }
        return status;
    }

    private RebalanceStatus runToDesiredState(
            DesiredState desiredState, boolean ignoreExternalWriters, JobAcquirer.Precondition precondition) {
        if (detach && isAssignedToWorkers(desiredState)) {
            return getStatusWithoutDurations();
        }
        return callInSession(session -> runOrDetach(
                session, new JobAcquirer(session).acquireIfIdle(precondition, desiredState), ignoreExternalWriters));
    }

    private boolean isAssignedToWorkers(DesiredState desiredState) {
        RebalanceStatus status = getStatusWithoutDurations();
        String job = status.job();
        return job != null
                && status.detached()
                && jobStore.read(job).getDesiredState().equals(desiredState);
    }

    private RebalanceStatus runOrDetach(
            RebalanceSession session, RebalanceRunner runner, boolean ignoreExternalWriters) {
        if (!detach) {
            return runJob(runner, workflow -> workflow.runToDesiredState(ignoreExternalWriters));
        }
        new JobAcquirer(session).detach(runner.getOwnership());
        return getStatusWithoutDurations();
    }

    private static RebalanceJob.Stage requireStreamingStage(Topology topology, RebalanceJob job) {
        if (job.stage() != RebalanceJob.Stage.FOLLOWING) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_STATE_CONFLICT,
                    "Job " + job.id() + " has not finished "
                            + (job.stage() == RebalanceJob.Stage.COPYING
                                    ? "its copy"
                                    : "deleting rows, which cannot be undone")
                            + ". Run 'rebalance resume'.");
        }
        return job.stage();
    }

    /** Drops the copies of a job that has nothing switched, and stops its runner. */
    public RebalanceStatus abort() {
        if (store.read().getJob() == null) {
            return finishEndedJob();
        }
        JobAcquirer.Precondition nothingSwitched = (topology, job) -> {
            if (!topology.getSwitchedMoves().isEmpty()) {
                throw RingshiftException.refused(
                        ErrorCode.JOB_STATE_CONFLICT,
                        "Job " + job.id() + " has switched slots, whose newest rows"
                                + " are on their new shards. Run 'rebalance rollback' first, or finish with 'rebalance cleanup'.");
            }
            return RebalanceJob.Stage.CLEANING;
        };
        return callInSession(session -> runJob(
                new JobAcquirer(session).acquireEvenIfRunning(RunMode.OPERATOR, nothingSwitched),
                RebalanceWorkflow::cleanUp));
    }

    /** Deletes the old rows of a job that is fully switched. After this it cannot be rolled back. */
    public RebalanceStatus cleanup(boolean ignoreExternalWriters) {
        if (store.read().getJob() == null) {
            return finishEndedJob();
        }
        JobAcquirer.Precondition allSwitched = (topology, job) -> {
            if (!topology.getUnswitchedMoves().isEmpty() && job.stage() != RebalanceJob.Stage.CLEANING) {
                throw RingshiftException.refused(
                        ErrorCode.JOB_STATE_CONFLICT,
                        "Job " + job.id() + " has slots that are not switched. Finish with"
                                + " 'rebalance switch', or drop the copies with 'rebalance abort'.");
            }
            return ignoreExternalWriters ? RebalanceJob.Stage.CLEANING : job.stage();
        };
        String remedy = "Run 'rebalance cleanup' again. If an emptied shard is permanently unavailable, "
                + "pass --ignore-outside-writers to skip it.";
        return callInSession(session ->
                runJob(new JobAcquirer(session).acquireIfIdle(allSwitched, null).withRemedy(remedy), workflow -> {
                    workflow.requireNoWriteToOldOwner();
                    workflow.cleanUp();
                }));
    }

    /** Compares both copies of a job's rows and the broadcast copies, and looks for rows on the wrong shard. */
    public VerificationResult verify(@Nullable String table, boolean repair) {
        return verify(table, repair, () -> {});
    }

    /**
     * Verifies while broadcast tables are being written. {@code deliver} returns once the outbox has propagated their
     * writes.
     */
    public VerificationResult verify(@Nullable String table, boolean repair, Runnable deliver) {
        Topology topology = store.read();
        Predicate<String> tables =
                table == null ? name -> true : topology.getTable(table).name()::equals;
        return callInSession(session -> {
            VerificationResult jobResult = topology.getJob() == null
                    ? VerificationResult.EMPTY
                    : new JobAcquirer(session)
                            .acquireIfIdle(Rebalancer::requireStreamingStage, null)
                            .withRemedy("Run 'verify' again.")
                            .call(workflow -> workflow.verify(tables, repair));
            return jobResult.plus(new ClusterVerifier(session.adminPool(), topology, tables, session.progressTracker())
                    .verifyAll(store, repair, deliver));
        });
    }

    public RebalanceStatus getStatus() {
        return RebalanceStatusReader.read(store, true);
    }

    private RebalanceStatus getStatusWithoutDurations() {
        return RebalanceStatusReader.read(store, false);
    }

    private RebalanceStatus runJob(RebalanceRunner runner, Consumer<RebalanceWorkflow> work) {
        runner.run(error -> false, work);
        try {
            return getStatus();
        } catch (RingshiftException e) {
            throw new RingshiftException(e.kind(), e.getErrorCode(), e.getMessage(), e)
                    .withResumeHint("The command itself completed; 'rebalance status' shows the result.");
        }
    }

    private <T> T callInSession(Function<RebalanceSession, T> work) {
        try (AdminConnectionPool adminPool = new AdminConnectionPool(credentialsProvider);
                ProgressTracker progressTracker = new ProgressTracker(listener)) {
            progressTracker.setWaitReasonSupplier(adminPool::describeStall);
            RebalanceSession session = new RebalanceSession(store, adminPool, progressTracker, clientTimeout);
            return InterruptibleIo.run(() -> work.apply(session), adminPool::close);
        }
    }
}
