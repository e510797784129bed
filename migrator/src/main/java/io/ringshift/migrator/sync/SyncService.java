package io.ringshift.migrator.sync;

import com.google.common.base.Throwables;
import io.ringshift.admin.table.RetiredTable;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.WriteBlockingTriggers;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.connectors.postgresql.PostgresDatabase;
import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.RunnerStatus;
import io.ringshift.migrator.backup.JobBackup;
import io.ringshift.migrator.sync.SyncWorkflow.Pipeline;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.replication.JobFencedException;
import io.ringshift.replication.job.EndpointConfig;
import io.ringshift.replication.job.EndpointRole;
import io.ringshift.replication.job.RunMode;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import io.ringshift.verify.VerificationResult;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.zookeeper.KeeperException;

/** API for a cluster's sync jobs. A call that runs a job takes it over from its current owner. */
public final class SyncService {
    public static final Duration DEFAULT_FREEZE_TIMEOUT = Duration.ofSeconds(1);

    private final RingStore store;
    private final CredentialsProvider passwords;
    private final JobListener listener;
    private final SyncJobStore jobStore;
    private final Map<String, Duration> stepDurations = new ConcurrentHashMap<>();

    public SyncService(RingStore store, CredentialsProvider passwords, JobListener listener) {
        this.store = store;
        this.passwords = passwords;
        this.listener = listener;
        this.jobStore = new SyncJobStore(store);
    }

    private SyncSession openSession() {
        return new SyncSession(store, passwords, new AdminConnectionPool(passwords), listener, stepDurations);
    }

    /** Checks a job against its servers, and reads its first rows. Changes nothing. */
    public List<TablePreview> preview(SyncSpec requested) {
        SyncState stored = jobStore.find(requested.name()).orElse(null);
        SyncSpec spec = stored == null ? requested : SyncTlsPinning.restorePins(requested, stored.getSpec());
        if (stored != null && stored.hasStarted() && !stored.getSpec().hasSameEndpoints(spec)) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_EXISTS,
                    "The sync job " + spec.name() + " already exists, from "
                            + stored.getSpec().from() + " to "
                            + stored.getSpec().to()
                            + ". Choose another name, or run 'sync remove' first.");
        }
        if (stored != null) {
            requireNotSwitched(stored);
        }
        SyncState state = stored == null ? SyncState.of(spec) : stored;
        state.updateSpec(spec);
        try (SyncSession session = openSession();
                SyncEndpoints endpoints =
                        ValidationIssue.callRejectingOnError(() -> SyncEndpoints.open(session, state))) {
            return ValidationIssue.callRejectingOnError(() -> SyncPreviewer.preview(state, endpoints));
        }
    }

    private static void requireNotSwitched(SyncState state) {
        if (state.isSwitched()) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_STATE_CONFLICT,
                    "The sync job " + state.getName()
                            + " has switched, so it cannot be changed. Roll it back or remove it first.");
        }
    }

    /** Stores a job, or changes the one of its name. Nothing runs yet. */
    public List<TablePreview> create(SyncSpec requested) {
        Topology topology = store.read();
        SyncState stored = jobStore.find(requested.name()).orElse(null);
        SyncSpec withStoredPins = stored == null ? requested : SyncTlsPinning.restorePins(requested, stored.getSpec());
        if (stored != null && stored.isSwitched() && stored.getSpec().equals(withStoredPins)) {
            return List.of();
        }
        List<TablePreview> previews = preview(withStoredPins);
        SyncSpec spec = SyncTlsPinning.pinNewUrls(withStoredPins, stored == null ? null : stored.getSpec());
        jobStore.create(spec, topology.getStoredName(spec.tables().get(0).source()));
        if (!jobStore.read(spec.name()).getSpec().equals(spec)) {
            changeJob(spec.name(), state -> {}, (session, job) -> {
                SyncState state = job.getState();
                // Unlike the stored state that preview read, this one includes a name swap by a killed cutover.
                requireNotSwitched(state);
                state.updateSpec(spec);
                state.setFirstPhysicalName(
                        topology.getStoredName(spec.tables().get(0).source()));
            });
        } else {
            backUp(spec.name(), JobBackup::tryUpdate);
        }
        return previews;
    }

    /** Completes the snapshot, and returns once the target has caught up. */
    public SyncStatus catchUp(String name) {
        runOnce(name, Pipeline::runPendingRepairs);
        return getStatus(name);
    }

    /**
     * Copies and streams until the thread is interrupted or the job ends. Retries while servers are unreachable, and
     * resumes after another process has owned the job, unless that process paused or detached it.
     */
    public SyncStatus run(String name) {
        new ContinuousSyncLoop(jobStore, this::openSession, listener, name)
                .runAsOperator(requireReplicating(name).getId());
        return jobStore.find(name)
                .map(this::getStatus)
                .orElseThrow(() -> RingshiftException.failed(
                        ErrorCode.JOB_NOT_FOUND, "The sync job " + name + " has been removed."));
    }

    /** Assigns a job to the workers, which keep it streaming and resume it after each command that acquires it. */
    public SyncStatus detach(String name) {
        return setRunMode(RunMode.WORKERS, requireReplicating(name));
    }

    /** Stops the job's runner, in whichever process, until the job is run again. */
    public SyncStatus pause(String name) {
        return setRunMode(RunMode.NOBODY, jobStore.read(name));
    }

    private SyncStatus setRunMode(RunMode runMode, SyncState stored) {
        String name = stored.getName();
        Consumer<SyncState> onAcquire = state -> {
            if (state.isCutoverInProgress()) {
                throw RingshiftException.refused(
                        ErrorCode.JOB_STATE_CONFLICT,
                        "The sync job " + name + " has a cutover in progress, and writes may be blocked."
                                + " Wait for it to finish, or end it with 'sync switch " + name + "' or 'sync rollback "
                                + name + "'.");
            }
            state.setRunMode(runMode);
        };
        if (stored.getRunMode() != runMode) {
            changeJob(name, onAcquire, (session, job) -> {
                if (runMode == RunMode.WORKERS) {
                    job.getState().setLastError(null);
                }
            });
        }
        return getStatus(name);
    }

    /**
     * Copies and streams a detached job until the thread is interrupted. Returns if the job is not waiting for a
     * worker, or once another process has taken it over.
     *
     * @param isRetryable the failures after which the job stays with the workers; any other returns it to the operator
     */
    public void resumeAsWorker(String name, Predicate<RuntimeException> isRetryable) {
        new ContinuousSyncLoop(jobStore, this::openSession, listener, name).runAsWorker(isRetryable);
    }

    /** Whether {@code error} comes from an unreachable or busy server, so that a retry may succeed. */
    public static boolean isOutage(RingshiftException error) {
        return error.kind() == RingshiftException.Kind.FAILED
                && Throwables.getCausalChain(error).stream()
                        .anyMatch(cause -> cause instanceof IOException
                                || cause instanceof KeeperException
                                || cause instanceof RetriableException
                                || (cause instanceof MysqlException mysql
                                        && (mysql.is(ErrorCategory.CONNECTION) || mysql.is(ErrorCategory.CONTENTION))));
    }

    /** Catches up, and compares every row while both sides are written. */
    public VerificationResult verify(String name) {
        requireStarted(name);
        return runOnce(name, Pipeline::verify);
    }

    /**
     * Skips the event that stopped a job, repairs the rows that differ, and verifies all rows again.
     *
     * @param skipLog whether to stream from the current binlog position, when the stored one cannot be read
     */
    public VerificationResult repair(String name, boolean skipLog) {
        requireStarted(name);
        return runCommand(
                name,
                openSession(),
                runner -> runner.runWorkflow(workflow -> {
                    SyncState state = runner.getState();
                    state.requestFullRepair();
                    if (skipLog) {
                        state.getOffsets().keySet().forEach(state::removeOffset);
                    }
                    return workflow.runWhileStreaming(true, Pipeline::verify);
                }));
    }

    /** Verifies that the target equals the source, and cuts writes over to it. */
    public SyncStatus switchOver(String name, boolean withReverseReplication, Duration freezeTimeout) {
        SyncSpec spec = jobStore.read(name).getSpec();
        if (spec.twoWay() || spec.to().kind() == EndpointConfig.Kind.KAFKA) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_STATE_CONFLICT,
                    "The sync job " + name + " is a continuous sync (two-way or to Kafka), which has no cutover.");
        }
        return runCutover(name, true, withReverseReplication, freezeTimeout);
    }

    /** Cuts back over to the source, keeping the writes made since the cutover. */
    public SyncStatus rollback(String name, Duration freezeTimeout) {
        requireReplicating(name);
        return runCutover(name, false, true, freezeTimeout);
    }

    private SyncStatus runCutover(
            String name, boolean toTarget, boolean withReverseReplication, Duration freezeTimeout) {
        SyncSession session = openSession();
        runCommand(name, session, runner -> {
            SyncState state = runner.getState();
            if (state.isSwitched() != toTarget) {
                alignJobNames(runner, freezeTimeout);
                long rowCount =
                        runner.runWorkflow(workflow -> workflow.runCutover(withReverseReplication, freezeTimeout));
                listener.onNotice(
                        String.format("Verification passed: source and target have the same %,d rows.", rowCount));
            } else if (toTarget) {
                new WriteBlocks(session, state).verifyRetiredTables();
                completeLegacyPostgresCutover(session, state);
            }
            alignJobNames(runner, freezeTimeout);
            return true;
        });
        return getStatus(name);
    }

    /** Release 0.1.0, which counted no cutovers, left a PostgreSQL target without identity columns and defaults. */
    private void completeLegacyPostgresCutover(SyncSession session, SyncState state) {
        SyncSpec spec = state.getSpec();
        if (spec.to().kind() != EndpointConfig.Kind.POSTGRESQL || state.getCutoverCount() > 0) {
            return;
        }
        MysqlEndpoint source = session.createEndpoint(spec, EndpointRole.SOURCE);
        List<TargetTablePlan> tablePlans = TargetTablePlan.of(spec.tables(), source);
        try (PostgresDatabase database =
                new PostgresDatabase(spec.to(), source, state, passwords, listener::onNotice)) {
            tablePlans.forEach(tablePlan -> database.open(tablePlan, false));
            database.fencePreviousRunners();
            database.prepareCutover(tablePlans, tablePlan -> AutoIncrementAdjuster.readNextSourceId(source, tablePlan))
                    .run();
        }
    }

    /** A cutover within the cluster starts and ends with physical names that equal the logical names. */
    private static void alignJobNames(SyncRunner runner, Duration freezeTimeout) {
        SyncSpec spec = runner.getState().getSpec();
        if (spec.isWithinCluster()) {
            runner.alignNames(spec.getTableNames(), freezeTimeout);
        }
    }

    /**
     * Renames the tables on the shards whose physical name is not their logical name. Sync jobs on them continue.
     *
     * @param freezeTimeout how long one attempt may buffer the clients' statements
     */
    public void alignNames(Duration freezeTimeout) {
        try (SyncSession session = openSession()) {
            new NameAlignment(session, null)
                    .alignNames(store.read().getStoredNames().keySet(), freezeTimeout);
        } catch (JobFencedException e) {
            throw RingshiftException.failed(
                    ErrorCode.JOB_TAKEN_OVER,
                    "Stopped: another process took over a sync job on these tables. Run 'table align-names' again.");
        }
    }

    /**
     * Drops a table of the cluster that a cutover has retired. Returns false if there is no such table.
     *
     * @param confirmation sees the physical tables before anything changes, and throws to stop there
     */
    public boolean dropRetiredTable(String table, Consumer<RetiredTable> confirmation) {
        try (SyncSession session = openSession()) {
            RetiredTable retired = RetiredTable.findParts(session.adminPool(), store.read(), table);
            if (retired.parts().isEmpty()) {
                return false;
            }
            requireNoJobUses(retired);
            confirmation.accept(retired);
            requireNoJobUses(retired);
            retired.dropParts(store, session.adminPool());
            return true;
        }
    }

    private void requireNoJobUses(RetiredTable table) {
        for (SyncState job : jobStore.listJobs()) {
            String name = job.getName();
            if (NameAlignment.usesAnyTable(job.getSpec(), List.of(table.name()))
                    || table.parts().stream()
                            .flatMap(part -> part.triggerNames().stream())
                            .anyMatch(trigger -> trigger.startsWith(WriteBlockingTriggers.getTriggerPrefix(job)))) {
                throw RingshiftException.refused(
                        ErrorCode.JOB_IN_PROGRESS,
                        "Cannot drop table " + table.name() + ": the sync job " + name + " uses it. Run 'sync remove "
                                + name + "' first, which also makes a rollback impossible.");
            }
        }
    }

    /** Removes a job and keeps the target's rows. With {@code reopen}, its write-blocked tables accept writes again. */
    public void remove(String name, boolean reopen) {
        if (jobStore.find(name).isEmpty()) {
            return;
        }
        changeJob(name, state -> {}, (session, job) -> {
            SyncState state = job.getState();
            new SyncRunner(session, job).recoverJob();
            if (reopen && state.hasStarted()) {
                new WriteBlocks(session, state).unblockAllTables();
            }
            fenceRunners(session, state);
            state.setRunMode(RunMode.NOBODY);
        });
        backUp(name, JobBackup::tryMarkRemoved);
        jobStore.remove(name);
    }

    /**
     * A job must be removable when its target is permanently unavailable. Its runners then stop when they next read
     * ZooKeeper.
     */
    private void fenceRunners(SyncSession session, SyncState state) {
        if (state.hasStarted() && !state.isFinished()) {
            try (SyncEndpoints endpoints = SyncEndpoints.open(session, state)) {
                endpoints.target().revokeToken();
            } catch (MysqlException | RingshiftException e) {
                listener.onNotice(e.getMessage() + " The job is removed anyway.");
            }
        }
    }

    public SyncStatus getStatus(String name) {
        return getStatus(jobStore.read(name));
    }

    public List<SyncStatus> listStatuses() {
        store.read();
        return jobStore.listJobs().stream().map(this::getStatus).toList();
    }

    private SyncStatus getStatus(SyncState state) {
        state.reconcileWithTopology(store::read);
        return SyncStatus.of(
                state, jobStore.findRunner(state).map(RunnerStatus::fromJson).orElse(null), stepDurations);
    }

    private SyncState requireReplicating(String name) {
        SyncState state = jobStore.read(name);
        if (state.isFinished()) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_STATE_CONFLICT,
                    "The sync job " + name
                            + " has switched without reverse replication, so it no longer replicates rows. Run"
                            + " 'sync remove " + name + "' to remove it.");
        }
        return state;
    }

    private void requireStarted(String name) {
        if (!requireReplicating(name).hasStarted()) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_STATE_CONFLICT,
                    "The sync job " + name + " has copied nothing yet. Start it with 'sync run " + name + "'.");
        }
    }

    /** Acquires a job for a {@code change} that copies no rows. */
    private void changeJob(String name, Consumer<SyncState> onAcquire, BiConsumer<SyncSession, SyncOwnership> change) {
        try (SyncSession session = openSession()) {
            SyncOwnership job = session.acquireJob(name, onAcquire);
            try {
                change.accept(session, job);
            } finally {
                job.release();
            }
        }
        backUp(name, JobBackup::tryUpdate);
    }

    private void backUp(String name, Consumer<JobBackup> action) {
        try (SyncSession session = openSession()) {
            action.accept(session.createBackup(name));
        }
    }

    private <T> T runOnce(String name, Function<Pipeline, T> work) {
        requireReplicating(name);
        return runCommand(
                name, openSession(), runner -> runner.runWorkflow(workflow -> workflow.runWhileStreaming(false, work)));
    }

    private static <T> T runCommand(String name, SyncSession session, Function<SyncRunner, T> work) {
        try {
            return SyncRunner.run(session, name, state -> {}, error -> true, work);
        } catch (JobFencedException e) {
            throw RingshiftException.failed(
                    ErrorCode.JOB_TAKEN_OVER,
                    "Stopped: sync job " + name + " was taken over by another process. Run 'sync status " + name
                            + "'.");
        }
    }
}
