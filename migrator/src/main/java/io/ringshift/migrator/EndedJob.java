package io.ringshift.migrator;

import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.migrator.job.RebalanceJobStore;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.Optional;
import java.util.stream.Stream;

/** The steps that follow a job's removal from the topology, for a runner that was killed before them. */
final class EndedJob {
    private EndedJob() {}

    /** Does nothing if the last job's runner stored its own end, which clears the record's last error. */
    static void finishSteps(RingStore store, CredentialsProvider credentialsProvider) {
        RebalanceJobStore jobStore = new RebalanceJobStore(store);
        Optional<String> lastJob =
                jobStore.findLastJobId().filter(id -> jobStore.read(id).getLastError() != null);
        Topology topology = store.read();
        if (lastJob.isEmpty() || topology.getJob() != null) {
            return;
        }
        try (AdminConnectionPool adminPool = new AdminConnectionPool(credentialsProvider)) {
            new TopologyPublisher(store, adminPool).propagateAndAwait(topology);
            jobStore.read(lastJob.get()).getMoves().stream()
                    .flatMap(move -> Stream.of(move.from(), move.to()))
                    .distinct()
                    .flatMap(name -> topology.findShard(name).stream())
                    .filter(shard -> !topology.getServingShards().contains(shard))
                    .forEach(shard -> storeTopologyOnEmptyShard(adminPool, shard, topology));
        }
        jobStore.clearLastError(lastJob.get());
    }

    private static void storeTopologyOnEmptyShard(AdminConnectionPool adminPool, Shard shard, Topology topology) {
        try {
            adminPool.run(shard, session -> ShardTopologyTable.storeIfNewer(session, shard.name(), topology));
        } catch (MysqlException ignored) {
            // A job may end without a shard that owns no slots.
        }
    }
}
