package io.ringshift.worker.operation;

import io.ringshift.admin.ClusterAdmin;
import io.ringshift.admin.recovery.ClusterExport;
import io.ringshift.admin.recovery.ZooKeeperRecovery;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.backup.SyncRecovery;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.ring.ClusterAclManager;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Exports and recovers everything that a cluster keeps in ZooKeeper: its topology, ID sequences and sync jobs. */
public record RecoveryOperations(RingStore store, AdminConnectionPool adminPool) {
    /**
     * The sources of a recovery.
     *
     * @param databases shards and databases of sync jobs; only their URLs and password sources are used
     * @param nextIds restart IDs by tag, which override the ceilings
     * @param allowOpen see {@link ClusterAdmin#requireAccessControl}
     */
    public record RecoveryRequest(
            List<Shard> databases, @Nullable ClusterExport export, Map<String, Long> nextIds, boolean allowOpen) {}

    /** What a recovery has stored. */
    public record RecoveryOutcome(ZooKeeperRecovery.RecoveryResult cluster, SyncRecovery.Plan syncPlan) {}

    public static ClusterExport export(RingStore store) {
        return ClusterExport.of(store).withSyncJobs(SyncRecovery.exportJobs(store));
    }

    /** Recovers the cluster, and then its sync jobs. {@code jobConfirmation} is called only if {@code clusterConfirmation} was not. */
    public RecoveryOutcome recover(
            RecoveryRequest request,
            Consumer<ZooKeeperRecovery.RecoveryResult> clusterConfirmation,
            Consumer<SyncRecovery.Plan> jobConfirmation) {
        requireAccessControl(request.allowOpen());
        SyncRecovery syncRecovery = new SyncRecovery(store, adminPool);
        List<Shard> jobDatabases =
                request.databases().stream().filter(syncRecovery::isJobDatabase).toList();
        List<Shard> shards = request.databases().stream()
                .filter(database -> !jobDatabases.contains(database))
                .toList();
        ClusterExport export = request.export();
        ZooKeeperRecovery.RecoveryResult cluster = new ZooKeeperRecovery(store, adminPool)
                .run(
                        shards,
                        export == null && shards.isEmpty() ? findStartWithoutShards(jobDatabases) : export,
                        request.nextIds(),
                        clusterConfirmation);
        SyncRecovery.Plan plan = syncRecovery.createPlan(jobDatabases, export == null ? List.of() : export.syncJobs());
        if (!cluster.wasDataLost() && !plan.jobs().isEmpty()) {
            jobConfirmation.accept(plan);
        }
        syncRecovery.restore(plan);
        return new RecoveryOutcome(cluster, plan);
    }

    private void requireAccessControl(boolean allowOpen) {
        new ClusterAdmin(store).requireAccessControl(allowOpen);
        if (store.access().login() != null
                && !store.exists()
                && new ClusterAclManager(store).readAuthorizedLogins().isEmpty()) {
            throw RingshiftException.refused(
                    ErrorCode.CONFIRMATION_REQUIRED,
                    "The cluster would be recovered without access control. Run 'cluster secure' first, with"
                            + " every application's login; or recover with no ZooKeeper login, if it is meant to be open.");
        }
    }

    /** A cluster that only runs sync jobs has no shard to start from, so its recovery starts from ZooKeeper's data. */
    private @Nullable ClusterExport findStartWithoutShards(List<Shard> jobDatabases) {
        if (store.exists()) {
            return jobDatabases.isEmpty() && new SyncJobStore(store).listNames().isEmpty()
                    ? null
                    : ClusterExport.of(store);
        }
        if (!jobDatabases.isEmpty()) {
            throw RingshiftException.usage(
                    ErrorCode.CONFLICTING_OPTIONS,
                    "The database at " + jobDatabases.get(0).url() + " has sync jobs and is not a shard."
                            + " Add --url with any shard; if the cluster had no shards, run 'cluster init' first.");
        }
        return null;
    }
}
