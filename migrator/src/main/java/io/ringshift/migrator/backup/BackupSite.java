package io.ringshift.migrator.backup;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.replication.job.EndpointRole;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * A MySQL database that holds backups of sync jobs.
 *
 * @param adminPool the connections to {@code server}, which name it in errors
 * @param mayBeMissing whether the database need not exist, as a target's before the job has created it
 */
record BackupSite(AdminConnectionPool adminPool, Shard server, boolean mayBeMissing) {
    /** The databases of a job's source and target. The home shard represents the cluster. */
    static List<BackupSite> listEndpoints(SyncState state, RingStore store, AdminConnectionPool adminPool) {
        return Stream.of(EndpointRole.values())
                .filter(role -> role == EndpointRole.SOURCE
                        || (state.hasStarted() && !state.getSpec().isWithinCluster()))
                .flatMap(role -> list(state.getSpec(), role, store, adminPool).stream())
                .toList();
    }

    static List<BackupSite> list(SyncSpec spec, EndpointRole role, RingStore store, AdminConnectionPool adminPool) {
        return switch (role.getConfig(spec).kind()) {
            case CLUSTER -> findHomeShard(store, adminPool).stream().toList();
            case MYSQL -> {
                MysqlEndpoint endpoint = MysqlEndpoint.of(role.getConfig(spec), role.getLabel(), store, adminPool);
                yield endpoint.getServers().stream()
                        .map(server -> new BackupSite(endpoint.getAdminPool(), server, role == EndpointRole.TARGET))
                        .toList();
            }
            case POSTGRESQL, KAFKA -> List.of();
        };
    }

    static Optional<BackupSite> findHomeShard(RingStore store, AdminConnectionPool adminPool) {
        return store.find()
                .filter(topology -> !topology.getShards().isEmpty())
                .map(topology -> new BackupSite(adminPool, topology.getHomeShard(), false));
    }

    /** Runs idempotent {@code work}. Returns empty if the database is missing and {@link #mayBeMissing}. */
    <T> Optional<T> call(Function<AdminConnection, T> work) {
        try {
            return Optional.of(adminPool.call(server, work));
        } catch (MysqlException e) {
            if (mayBeMissing && e.is(ErrorCategory.NO_DATABASE)) {
                return Optional.empty();
            }
            throw e;
        }
    }
}
