package io.ringshift.cluster;

import io.ringshift.ring.ReadReplica;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** Chooses among the replicas of a client's shards: those of its own zone first, and then by weight. */
public final class ReplicaSelector implements AutoCloseable {
    private final ClusterClient client;
    private final ClientPools serverPools;
    private final Preference preference;
    private final Executor executor;
    private final Map<ReadReplica, ReplicaPool> pools = new ConcurrentHashMap<>();
    private volatile long epoch;

    /** {@code zone} is the client's zone, or empty. A {@code maxLag} of zero disables replica reads. */
    public record Preference(String zone, Duration maxLag) {}

    /** A borrowed connection, which the caller must release. */
    record BorrowedReplicaConnection(
            ReplicaPool source, long probeNanos, ConnectionBudget.Borrower borrower, PooledConnection pooled) {
        Connection getConnection() {
            return pooled.getConnection();
        }

        void release() {
            source.release(borrower, pooled);
        }
    }

    public ReplicaSelector(ClusterClient client, ClientSettings settings, Preference preference, Executor executor) {
        this.client = client;
        this.serverPools = new ClientPools(new MysqlShardConnector(settings), Scheduler.system());
        this.preference = preference;
        this.executor = executor;
    }

    /** Whether there is any replica that this client may use. Closes the pools of those that have been removed. */
    public boolean hasUsableReplicas(Topology topology) {
        if (topology.getEpoch() > epoch) {
            epoch = topology.getEpoch();
            pools.forEach((replica, pool) -> {
                if (!topology.getReplicas().contains(replica) && pools.remove(replica, pool)) {
                    executor.execute(pool::close);
                }
            });
        }
        return !topology.getReplicas().isEmpty() && !preference.maxLag().isZero();
    }

    /** Begins a read that must see what was committed before {@code sinceNanos}. */
    public ReplicaReadContext beginRead(long sinceNanos) {
        return new ReplicaReadContext(client, this, sinceNanos);
    }

    /** Returns null if {@code shard} has no eligible replica, or the chosen replica has no free connection. */
    @Nullable
    BorrowedReplicaConnection borrow(Shard shard, Topology topology, long sinceNanos) {
        ReplicaPool chosen = null;
        ReplicaPool.FreshnessProbe chosenProbe = null;
        boolean foundInZone = false;
        long totalWeight = 0;
        for (ReadReplica replica : topology.getReplicasOf(shard.name())) {
            boolean isInZone = !replica.zone().isEmpty() && replica.zone().equals(preference.zone());
            ReplicaPool pool = pools.computeIfAbsent(
                    replica, key -> new ReplicaPool(key, shard, client, serverPools, preference.maxLag(), executor));
            ReplicaPool.FreshnessProbe validProbe = replica.weight() == 0 || (foundInZone && !isInZone)
                    ? null
                    : pool.findValidProbe(topology.getEpoch(), sinceNanos);
            if (validProbe != null) {
                totalWeight = (isInZone && !foundInZone ? 0 : totalWeight) + replica.weight();
                foundInZone = isInZone;
                if (ThreadLocalRandom.current().nextLong(totalWeight) < replica.weight()) {
                    chosen = pool;
                    chosenProbe = validProbe;
                }
            }
        }
        if (chosen == null || chosenProbe == null) {
            return null;
        }
        ConnectionBudget.Borrower borrower = new ConnectionBudget.Borrower();
        PooledConnection pooled = chosen.tryBorrow(borrower);
        return pooled == null ? null : new BorrowedReplicaConnection(chosen, chosenProbe.nanos(), borrower, pooled);
    }

    @Override
    public void close() {
        pools.values().forEach(ReplicaPool::close);
        serverPools.close();
    }
}
