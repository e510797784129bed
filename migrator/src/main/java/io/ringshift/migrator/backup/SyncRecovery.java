package io.ringshift.migrator.backup;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.WriteBlockingTriggers;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.replication.job.EndpointRole;
import io.ringshift.replication.job.JobSnapshot;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.ring.VersionedJson;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BinaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Restores sync jobs in ZooKeeper, once that has a topology again. An export, a shard or a given database only tells
 * that a job exists. Its state comes from the newest {@link JobBackup} in the job's own databases.
 */
public final class SyncRecovery {
    private final RingStore store;
    private final SyncJobStore jobStore;
    private final AdminConnectionPool adminPool;

    /**
     * What a recovery would do.
     *
     * @param jobs the snapshots to restore
     * @param problems one for each job whose direction could not be established, and which is left out
     */
    public record Plan(List<JobSnapshot> jobs, List<ValidationIssue> problems) {}

    public SyncRecovery(RingStore store, AdminConnectionPool adminPool) {
        this.store = store;
        this.jobStore = new SyncJobStore(store);
        this.adminPool = adminPool;
    }

    /** The jobs in ZooKeeper, for an export. */
    public static List<VersionedJson> exportJobs(RingStore store) {
        return new SyncJobStore(store)
                .listSnapshots().stream().map(JobSnapshot::toDocument).toList();
    }

    /** Whether {@code database} has backups of sync jobs and is not a shard. */
    public boolean isJobDatabase(Shard database) {
        return ValidationIssue.callRejectingOnError(() -> adminPool.call(
                database,
                connection -> ShardTopologyTable.readIdentities(connection).isEmpty()
                        && !SyncBackupTable.readSnapshots(connection).isEmpty()));
    }

    /**
     * Finds the jobs that ZooKeeper lacks, or has in an outdated direction. Changes nothing.
     *
     * @param databases searched for jobs, besides the shards
     * @param exportedJobs from {@link #exportJobs}, of any age
     */
    public Plan createPlan(List<Shard> databases, List<VersionedJson> exportedJobs) {
        Topology topology = store.read();
        List<JobSnapshot> found = new ArrayList<>(jobStore.listSnapshots());
        exportedJobs.forEach(job -> found.add(JobSnapshot.fromJson(job.toJson())));
        List<Shard> searched = new ArrayList<>(databases);
        searched.addAll(topology.getShards().isEmpty() ? List.of() : topology.getServingShards());
        ParallelTasks.map(searched, database -> adminPool.call(database, SyncBackupTable::readSnapshots)).stream()
                .flatMap(List::stream)
                // A cluster without shards gets a new id from 'cluster init'.
                .filter(job -> job.clusterId().equals(topology.getClusterId())
                        || (topology.getShards().isEmpty() && job.clusterName().equals(store.cluster())))
                .forEach(found::add);

        Map<String, JobSnapshot> jobsByName = new TreeMap<>();
        List<ValidationIssue> problems = new ArrayList<>();
        for (JobSnapshot job : found.stream()
                .collect(Collectors.toMap(
                        job -> job.state().getId(), job -> job, BinaryOperator.maxBy(JobSnapshot.OLDEST_FIRST)))
                .values()) {
            findStateToRestore(job, problems)
                    .ifPresent(newest -> jobsByName.merge(
                            newest.getName(),
                            newest,
                            BinaryOperator.maxBy(Comparator.comparingLong(
                                    other -> other.state().getFencingToken()))));
        }
        return new Plan(List.copyOf(jobsByName.values()), problems);
    }

    private Optional<JobSnapshot> findStateToRestore(JobSnapshot found, List<ValidationIssue> problems) {
        if (found.isRemoved()) {
            return Optional.empty();
        }
        List<String> errors = Collections.synchronizedList(new ArrayList<>());
        List<JobSnapshot> backups = readBackups(found.state(), errors);
        JobSnapshot newest = Stream.concat(Stream.of(found), backups.stream())
                .max(JobSnapshot.OLDEST_FIRST)
                .orElseThrow();
        SyncState current = jobStore.find(found.getName()).orElse(null);
        boolean isSameJob =
                current != null && current.getId().equals(found.state().getId());
        if (newest.isRemoved() || (current != null && isSameJob && !newest.supersedes(current))) {
            return Optional.empty();
        }
        String subject = "Sync job " + found.getName() + ": ";
        if (current != null && !isSameJob) {
            if (!current.hasStarted()) {
                problems.add(ValidationIssue.blocksMove(
                        subject + "ZooKeeper has a new job of that name, which has not run.",
                        "Run 'sync remove " + found.getName() + "', and then 'cluster recover' again."));
            }
        } else if (!errors.isEmpty() && (backups.isEmpty() || newest.state().isCutoverInProgress())) {
            problems.add(ValidationIssue.blocksMove(
                    subject + "its databases have not confirmed its direction.  " + errors.get(0),
                    "Then run 'cluster recover' again."));
        } else if (isOriginWriteBlocked(newest.state())) {
            problems.add(ValidationIssue.blocksMove(
                    subject + "the tables that it would read are write-blocked, so it had a cutover after its last"
                            + " backup.",
                    "Do not modify its tables: the other endpoint has the live data."));
        } else {
            return Optional.of(newest);
        }
        return Optional.empty();
    }

    private List<JobSnapshot> readBackups(SyncState state, List<String> errors) {
        Queue<JobSnapshot> backups = new ConcurrentLinkedQueue<>();
        ParallelTasks.forEach(BackupSite.listEndpoints(state, store, adminPool), site -> {
            try {
                site.call(SyncBackupTable::readSnapshots).ifPresent(backups::addAll);
            } catch (MysqlException | RingshiftException e) {
                errors.add(String.valueOf(e.getMessage()));
            }
        });
        return backups.stream()
                .filter(backup -> backup.state().getId().equals(state.getId()))
                .toList();
    }

    /** Detects a cutover by release 0.1.0, which wrote no backup. Within a cluster, the topology has the direction. */
    private boolean isOriginWriteBlocked(SyncState state) {
        if (state.isCutoverInProgress() || state.getSpec().isWithinCluster()) {
            return false;
        }
        return BackupSite.list(state.getSpec(), state.getOriginRole(), store, adminPool).stream()
                .anyMatch(site -> {
                    List<String> blockedTables;
                    try {
                        blockedTables = site.call(connection -> listBlockedTables(connection, state))
                                .orElse(List.of());
                    } catch (MysqlException | RingshiftException e) {
                        // Another database of the job has confirmed its direction.
                        return false;
                    }
                    return !blockedTables.isEmpty() && mayIncludeOriginTable(blockedTables, site.server(), state);
                });
    }

    private static List<String> listBlockedTables(AdminConnection connection, SyncState state) {
        return connection.queryList(
                "SELECT event_object_table FROM information_schema.triggers WHERE trigger_schema = DATABASE()"
                        + " AND LOCATE(?, trigger_name) = 1",
                row -> row.getString(1),
                WriteBlockingTriggers.getTriggerPrefix(state));
    }

    /**
     * Both sides of a job can share a database, so {@code tables} on {@code server} may all be retired tables. Returns
     * true if the origin's tables cannot be listed.
     */
    private boolean mayIncludeOriginTable(List<String> tables, Shard server, SyncState state) {
        EndpointRole origin = state.getOriginRole();
        try {
            return MysqlEndpoint.of(origin.getConfig(state.getSpec()), origin.getLabel(), store, adminPool)
                    .findPhysicalTables(origin.getTablePatterns(state.getSpec()))
                    .stream()
                    .anyMatch(site -> site.server().name().equals(server.name()) && tables.contains(site.table()));
        } catch (MysqlException | RingshiftException e) {
            return true;
        }
    }

    /** Stores the plan's jobs. Each compares all rows at its next run, since its binlog positions can be old. */
    public void restore(Plan plan) {
        plan.jobs().forEach(jobStore::restore);
    }
}
