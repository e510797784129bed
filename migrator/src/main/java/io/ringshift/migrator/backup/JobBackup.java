package io.ringshift.migrator.backup;

import com.google.common.collect.Lists;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ErrorCodes;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.Retry;
import io.ringshift.replication.JobFencedException;
import io.ringshift.replication.job.EndpointConfig;
import io.ringshift.replication.job.JobSnapshot;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Copies a sync job's state from ZooKeeper to its MySQL databases.
 *
 * <p>A runner acts on a change of state only after {@link #update} has stored it in every MySQL database of the job. Any
 * one of them therefore has the job's direction, and lacks only progress, which a recovered job repeats as after a
 * crash. Once a cutover has begun, one database is enough, or an outage of the other would keep writes blocked; a
 * recovery that finds a cutover in progress reads them all. The home shard gets a copy too, so that a recovery finds the
 * job from any shard.
 */
public final class JobBackup {
    private static final Logger LOG = LoggerFactory.getLogger(JobBackup.class);
    private static final Duration PROGRESS_INTERVAL = Duration.ofSeconds(10);

    private final RingStore store;
    private final SyncJobStore jobStore;
    private final AdminConnectionPool adminPool;
    private final String name;
    private final Consumer<String> notices;

    private List<BackupSite> endpoints = List.of();
    private String storedFingerprint = "";
    private long storedAtNanos;

    /** Whether the previous update saw a cutover in progress; null before the first. */
    private @Nullable Boolean wasCutoverInProgress;

    public JobBackup(RingStore store, AdminConnectionPool adminPool, String name, Consumer<String> notices) {
        this.store = store;
        this.jobStore = new SyncJobStore(store);
        this.adminPool = adminPool;
        this.name = name;
        this.notices = notices;
    }

    /**
     * For a runner, after each write to ZooKeeper. Progress alone is copied only every {@link #PROGRESS_INTERVAL}.
     *
     * @throws RingshiftException if a change of state cannot be stored, or a database shows that ZooKeeper is out of date
     */
    public synchronized void update() {
        SyncState state = jobStore.find(name).orElseThrow(JobFencedException::new);
        boolean isCutoverInProgress = Objects.requireNonNullElse(wasCutoverInProgress, state.isCutoverInProgress());
        wasCutoverInProgress = state.isCutoverInProgress();
        String fingerprint = JobSnapshot.getFingerprint(state);
        boolean hasChanged = !fingerprint.equals(storedFingerprint);
        if (!hasChanged && System.nanoTime() - storedAtNanos < PROGRESS_INTERVAL.toNanos()) {
            return;
        }
        storedAtNanos = System.nanoTime();
        JobSnapshot snapshot = jobStore.findSnapshot(name).orElseThrow(JobFencedException::new);
        List<BackupSite> sites = getEndpoints(snapshot);
        List<MysqlException> errors = writeToEndpoints(sites, snapshot, hasChanged && !isCutoverInProgress);
        if (errors.isEmpty() && hasChanged) {
            tryWrite(listOtherSites(snapshot), snapshot);
            storedFingerprint = fingerprint;
        } else if (hasChanged && (!isCutoverInProgress || errors.size() == sites.size())) {
            throw RingshiftException.failed(
                    ErrorCodes.of(errors.get(0)), errors.get(0).getMessage(), errors.get(0));
        }
    }

    /** Returns an error for each database that was not written. */
    private List<MysqlException> writeToEndpoints(List<BackupSite> sites, JobSnapshot snapshot, boolean shouldRetry) {
        Queue<MysqlException> errors = new ConcurrentLinkedQueue<>();
        ParallelTasks.forEach(sites, site -> {
            try {
                requireCurrent(
                        snapshot.state(), shouldRetry ? Retry.get(() -> write(site, snapshot)) : write(site, snapshot));
            } catch (MysqlException e) {
                LOG.debug("Sync job {} could not be backed up", name, e);
                errors.add(e);
            }
        });
        return List.copyOf(errors);
    }

    /** For a change that no write to a table depends on. A database that cannot be reached gets it from the next runner. */
    public synchronized void tryUpdate() {
        try {
            jobStore.findSnapshot(name).ifPresent(this::tryWriteEverywhere);
        } catch (RingshiftException e) {
            LOG.debug("The state of sync job {} could not be read for its backup", name, e);
        }
    }

    /** Keeps a recovery from restoring a job that is about to be removed from ZooKeeper. */
    public synchronized void tryMarkRemoved() {
        jobStore.findSnapshot(name).map(JobSnapshot::toTombstone).ifPresent(this::tryWriteEverywhere);
    }

    /** Keeps the previous list while it has the same servers, so that their connections are reused. */
    private List<BackupSite> getEndpoints(JobSnapshot snapshot) {
        List<BackupSite> current = BackupSite.listEndpoints(snapshot.state(), store, adminPool);
        if (Lists.transform(current, BackupSite::server).equals(Lists.transform(endpoints, BackupSite::server))) {
            close(current);
        } else {
            close(endpoints);
            endpoints = current;
        }
        return endpoints;
    }

    private void close(List<BackupSite> sites) {
        sites.stream()
                .map(BackupSite::adminPool)
                .filter(own -> !own.equals(adminPool))
                .forEach(AdminConnectionPool::close);
    }

    private List<BackupSite> listOtherSites(JobSnapshot snapshot) {
        SyncSpec spec = snapshot.state().getSpec();
        boolean isHomeAnEndpoint = spec.from().kind() == EndpointConfig.Kind.CLUSTER
                || (spec.to().kind() == EndpointConfig.Kind.CLUSTER
                        && snapshot.state().hasStarted());
        return isHomeAnEndpoint
                ? List.of()
                : BackupSite.findHomeShard(store, adminPool).stream().toList();
    }

    private void tryWriteEverywhere(JobSnapshot snapshot) {
        List<BackupSite> sites = new ArrayList<>(getEndpoints(snapshot));
        sites.addAll(listOtherSites(snapshot));
        tryWrite(sites, snapshot);
    }

    private void tryWrite(List<BackupSite> sites, JobSnapshot snapshot) {
        ParallelTasks.forEach(sites, site -> {
            try {
                write(site, snapshot);
            } catch (MysqlException | RingshiftException e) {
                notices.accept(e.getMessage() + " That database's backup of sync job " + name + " was not updated.");
            }
        });
    }

    private static JobSnapshot write(BackupSite site, JobSnapshot snapshot) {
        return site.call(connection -> SyncBackupTable.writeSnapshot(connection, snapshot))
                .orElse(snapshot);
    }

    private void requireCurrent(SyncState state, JobSnapshot backup) {
        if (backup.isRemoved()) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_STATE_CONFLICT,
                    "The sync job " + name + " was removed, but still exists in ZooKeeper. Run 'sync remove " + name
                            + "'.");
        }
        if (backup.supersedes(state)) {
            throw RingshiftException.refused(
                    ErrorCode.ZOOKEEPER_STALE,
                    "ZooKeeper has missed a cutover of sync job " + name + ": its cutover count is "
                            + state.getCutoverCount() + ", and the job's databases have "
                            + backup.state().getCutoverCount() + ". Run 'cluster recover'.");
        }
    }
}
