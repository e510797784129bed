package io.ringshift.cluster;

import io.ringshift.ring.ReadReplica;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One query that reads from eligible replicas, and from the primaries of the other shards. Replica connections are not
 * registered with the barrier, so the result is valid only if {@link #isResultValid} returns true afterwards.
 */
public final class ReplicaReadContext implements AutoCloseable {
    private final ClusterClient client;
    private final ReplicaSelector pools;
    private final long sinceNanos;
    private final Map<String, ReplicaSelector.BorrowedReplicaConnection> borrowedByShard = new HashMap<>();
    private long minEpoch = Long.MAX_VALUE;

    ReplicaReadContext(ClusterClient client, ReplicaSelector pools, long sinceNanos) {
        this.client = client;
        this.pools = pools;
        this.sinceNanos = sinceNanos;
    }

    /** As {@link FencedTransaction#routeStatement}, which gets the part that no replica serves. */
    public <E extends Exception> ShardConnections routeStatement(
            FencedTransaction transaction, FencedTransaction.ScopeResolver<E> scopeResolver) throws SQLException, E {
        List<ShardConnections.ShardConnection> shardConnections = new ArrayList<>();
        ShardConnections primaryConnections = transaction.routeStatement(topology -> {
            shardConnections.clear();
            RoutingScope scope = scopeResolver.resolveScope(topology);
            RebalanceJob job = topology.getJob();
            // A replica may be before or after its primary's RENAME TABLE.
            if ((job != null && scope.intersects(job.getSlots())) || topology.getPendingRename() != null) {
                return scope;
            }
            RoutingScope remainingScope = scope;
            for (Shard shard : scope.resolveShards(topology)) {
                Connection connection = findReplicaConnection(shard, topology);
                if (connection != null) {
                    shardConnections.add(new ShardConnections.ShardConnection(shard, connection, null));
                    remainingScope = remainingScope.withoutShard(shard);
                }
            }
            return remainingScope;
        });
        shardConnections.addAll(primaryConnections.connections());
        return new ShardConnections(primaryConnections.topology(), shardConnections);
    }

    private @Nullable Connection findReplicaConnection(Shard shard, Topology topology) {
        ReplicaSelector.BorrowedReplicaConnection borrowed =
                borrowedByShard.computeIfAbsent(shard.name(), name -> pools.borrow(shard, topology, sinceNanos));
        if (borrowed == null) {
            return null;
        }
        minEpoch = Math.min(minEpoch, topology.getEpoch());
        return borrowed.getConnection();
    }

    public boolean hasUsedReplicas() {
        return !borrowedByShard.isEmpty();
    }

    /**
     * Whether no slot move or table rename can have affected the replicas' results. Call it after every replica has started to respond.
     */
    public boolean isResultValid() throws SQLException {
        for (Map.Entry<String, ReplicaSelector.BorrowedReplicaConnection> borrowed : borrowedByShard.entrySet()) {
            Topology topology = client.getTopology();
            if (topology.getEpoch() != minEpoch) {
                return false;
            }
            // Tables with swapped names can be renamed at any time, and a rename does not wait for the lease to expire.
            boolean isLeaseValid = topology.getStoredNames().isEmpty()
                    && System.nanoTime() - borrowed.getValue().probeNanos() < ReadReplica.LEASE.toNanos();
            if (!isLeaseValid
                    && ReplicaPool.PrimaryPosition.of(client, borrowed.getKey()).epoch() > minEpoch) {
                return false;
            }
        }
        return true;
    }

    /** Makes the query's replicas ineligible until their next probe. */
    public void recordConnectionFailure() {
        borrowedByShard.values().forEach(borrowed -> borrowed.source().invalidateProbe());
    }

    @Override
    public void close() {
        borrowedByShard.values().forEach(ReplicaSelector.BorrowedReplicaConnection::release);
    }
}
