package io.ringshift.migrator.job;

import io.ringshift.replication.job.JobStore;
import io.ringshift.replication.job.RunMode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import java.time.Duration;
import java.util.Comparator;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import org.apache.zookeeper.data.Stat;

/**
 * The nodes that ZooKeeper keeps for jobs: {@code jobs/ID} with the record, and {@code runners/NAME} for as long as a
 * runner's session lasts.
 */
public final class RebalanceJobStore extends JobStore<RebalanceJobRecord, String> {
    /** Longer than a ZooKeeper session. */
    private static final Duration UNRESPONSIVE_RUNNER_TIMEOUT = Duration.ofSeconds(15);

    private static final long POLL_MILLIS = 100;

    /** Prefix of the placeholder runner ID of a paused job, which belongs to no process. */
    private static final String PAUSED_PREFIX = "paused-";

    /**
     * Prefix of the runner ID while the job is assigned to the workers. An operator's command acquires the job without
     * it, which unassigns the workers.
     */
    private static final String DETACHED_PREFIX = "worker-";

    public RebalanceJobStore(RingStore store) {
        super(store, "jobs", RebalanceJobRecord::fromJson);
    }

    /** Returns a new runner ID, whose prefix stores {@code runMode} in the topology. */
    public static String createRunnerId(RunMode runMode) {
        return (runMode == RunMode.NOBODY ? PAUSED_PREFIX : runMode == RunMode.WORKERS ? DETACHED_PREFIX : "")
                + UUID.randomUUID();
    }

    /** Returns the run mode that the last acquisition of {@code job} requested. */
    public static RunMode getRequestedRunMode(RebalanceJob job) {
        String runner = job.runnerId();
        return runner.startsWith(PAUSED_PREFIX)
                ? RunMode.NOBODY
                : runner.startsWith(DETACHED_PREFIX) ? RunMode.WORKERS : RunMode.OPERATOR;
    }

    /** Returns the current run mode. Workers return a job to the operator through its {@code record}. */
    public static RunMode getRunMode(RebalanceJob job, RebalanceJobRecord record) {
        RunMode requested = getRequestedRunMode(job);
        return requested == RunMode.WORKERS && !record.isDetached() ? RunMode.OPERATOR : requested;
    }

    /** Reads the job's record. A missing record defaults to {@code HOLD}, the safe state. */
    public RebalanceJobRecord read(String job) {
        return find(job)
                .orElseGet(() -> new RebalanceJobRecord(new DesiredState(DesiredState.Kind.HOLD, 0, Duration.ZERO)));
    }

    /** Stores the record of a job's runner, unless a later runner has stored its own. */
    public void save(RebalanceJob job, RebalanceJobRecord record) {
        saveIf(
                job.id(),
                record.toJson(job.fencingToken()),
                stored -> stored.map(RebalanceJobRecord::parseFencingToken).orElse(0L) <= job.fencingToken());
    }

    /** Deletes the records of jobs that lost the announcement at {@code job}'s epoch, or were killed before it. */
    public void deleteUnannounced(RebalanceJob job) {
        String epochPrefix = job.id().substring(0, job.id().indexOf('-') + 1);
        listNames().stream()
                .filter(id -> id.startsWith(epochPrefix) && !id.equals(job.id()))
                .forEach(this::remove);
    }

    /** Clears the last error in the record of a finished job. */
    public void clearLastError(String job) {
        store.updateText(
                getJobPath(job),
                stored -> stored.map(json -> {
                    RebalanceJobRecord record = RebalanceJobRecord.fromJson(json);
                    record.setLastError(null);
                    return record.toJson(RebalanceJobRecord.parseFencingToken(json));
                }));
    }

    /**
     * Waits until the node of the active job's runner is updated, which a live runner does every second, or is gone. That
     * of a killed process stays until its ZooKeeper session expires.
     */
    public void waitWhileRunnerIsUnresponsive() {
        RebalanceJob job = store.read().getJob();
        Supplier<Optional<Long>> readVersion = () -> Optional.ofNullable(job)
                .flatMap(active -> statRunner(active.runnerId()))
                .map(Stat::getMzxid);
        Optional<Long> initialVersion = readVersion.get();
        waitUntil(
                POLL_MILLIS,
                UNRESPONSIVE_RUNNER_TIMEOUT,
                () -> initialVersion.isEmpty() || !initialVersion.equals(readVersion.get()));
    }

    /** Returns the newest job ID. IDs begin with the epoch at which the job was published. */
    public Optional<String> findLastJobId() {
        return listNames().stream()
                .max(Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder()));
    }

    @Override
    protected String getRunnerPath(String runner) {
        return store.path("runners/" + runner);
    }
}
