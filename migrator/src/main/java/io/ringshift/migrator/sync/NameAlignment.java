package io.ringshift.migrator.sync;

import io.ringshift.admin.TopologyPublisher;
import io.ringshift.admin.table.PhysicalRename;
import io.ringshift.admin.table.TableSwapValidator;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.pipeline.NewShardOffsets;
import io.ringshift.migrator.backup.JobBackup;
import io.ringshift.replication.job.EndpointConfig;
import io.ringshift.replication.job.EndpointRole;
import io.ringshift.replication.job.ExpectedRename;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs a {@link PhysicalRename} so that the sync jobs on its tables keep streaming the same rows across it.
 *
 * @param ownJob the job that the caller has acquired already, if any
 */
record NameAlignment(SyncSession session, @Nullable SyncOwnership ownJob) {

    /** Finishes any pending rename, and makes the physical names of {@code tables} equal to their logical names. */
    void alignNames(Collection<String> tables, Duration freezeTimeout) {
        while (true) {
            Topology topology = new TopologyPublisher(session.store(), session.adminPool()).awaitUnfrozen();
            Optional<TableRename> rename = PhysicalRename.planRename(topology, tables);
            if (rename.isEmpty()) {
                // A killed run may have left jobs that do not know of its rename. A later swap would hide it from them.
                releaseJobs(acquireJobs(state -> state.applyRenames(topology)));
                new PhysicalRename(session.store(), session.adminPool()).dropMarkers();
                return;
            }
            renameTables(topology, rename.get(), freezeTimeout);
        }
    }

    private void renameTables(Topology topology, TableRename rename, Duration freezeTimeout) {
        TableSwapValidator.requireRenamable(session.adminPool(), topology, rename);
        // Acquiring a job pauses its runner, which would otherwise keep using the old names.
        List<SyncOwnership> jobs = acquireJobs(
                state -> usesAnyTable(state.getSpec(), rename.storedNames().keySet()));
        try {
            for (SyncOwnership job : jobs) {
                job.getState().expectRename(new ExpectedRename(rename, findStreamedShards(job.getState()), false));
                job.save();
            }
            PhysicalRename physicalRename = new PhysicalRename(session.store(), session.adminPool());
            session.addTime("stop", physicalRename.renameTables(topology, rename, freezeTimeout));
            Topology renamed = session.store().read();
            jobs.forEach(job -> job.getState().applyRenames(renamed));
        } finally {
            releaseJobs(jobs);
        }
    }

    /** The shards in whose binlog the job may start before the rename. */
    private Set<String> findStreamedShards(SyncState state) {
        Set<String> shards = new HashSet<>();
        if (state.getCurrentDirection().from().kind() == EndpointConfig.Kind.CLUSTER) {
            shards.addAll(state.getOffsets().keySet());
            if (!shards.isEmpty()) {
                new NewShardOffsets(session.store())
                        .listOffsets(state.getName())
                        .forEach(join -> shards.add(join.server().name()));
            }
        }
        return shards;
    }

    /** Whether {@code spec} reads or writes one of the cluster's {@code tables}. */
    static boolean usesAnyTable(SyncSpec spec, Collection<String> tables) {
        return Stream.of(EndpointRole.values())
                .filter(role -> role.getConfig(spec).kind() == EndpointConfig.Kind.CLUSTER)
                .flatMap(role -> role.getTablePatterns(spec).stream())
                .anyMatch(pattern -> tables.stream().anyMatch(MysqlEndpoint.compileTablePattern(pattern)));
    }

    /** {@code filter} receives a copy of each job's stored state. */
    private List<SyncOwnership> acquireJobs(Predicate<SyncState> filter) {
        List<SyncOwnership> jobs = new ArrayList<>();
        try {
            for (SyncState state : new SyncJobStore(session.store()).listJobs()) {
                if (filter.test(state)) {
                    jobs.add(isOwnJob(state) && ownJob != null ? ownJob : acquireJob(state.getName()));
                }
            }
            return jobs;
        } catch (RuntimeException e) {
            releaseJobs(jobs);
            throw e;
        }
    }

    /** A rename decides the direction of a job within the cluster. Any other job's outage must not prevent it. */
    private SyncOwnership acquireJob(String name) {
        SyncOwnership job = session.acquireJob(name, state -> {});
        JobBackup backup = session.createBackup(name);
        job.setSaveListener(job.getState().getSpec().isWithinCluster() ? backup::update : backup::tryUpdate);
        return job;
    }

    private boolean isOwnJob(SyncState state) {
        return ownJob != null && ownJob.getState().getId().equals(state.getId());
    }

    private void releaseJobs(List<SyncOwnership> jobs) {
        for (SyncOwnership job : jobs) {
            if (isOwnJob(job.getState())) {
                job.save();
            } else {
                job.release();
            }
        }
    }
}
