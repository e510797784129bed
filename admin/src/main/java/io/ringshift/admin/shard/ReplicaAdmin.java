package io.ringshift.admin.shard;

import io.ringshift.admin.Removal;
import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.TlsPinning;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.ReadReplica;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.Optional;
import java.util.UUID;

/** Adds and removes read replicas. Each method returns the resulting topology. */
public record ReplicaAdmin(RingStore store, AdminConnectionPool adminPool) {
    private static final int MAX_REPLICAS_PER_SHARD = 32;
    private static final int CATCH_UP_TIMEOUT_SECONDS = 5;

    private TopologyPublisher getPublisher() {
        return new TopologyPublisher(store, adminPool);
    }

    /** Adding a replica again sets its weight and zone. */
    public Topology add(ReadReplica replica) {
        return ValidationIssue.callRejectingOnError(() -> getPublisher().update(current -> {
            Shard shard = current.getShard(replica.shard());
            Optional<String> storedUrl = findStoredUrl(current, replica.shard(), replica.url());
            if (storedUrl.isEmpty()) {
                if (current.getReplicasOf(shard.name()).size() >= MAX_REPLICAS_PER_SHARD) {
                    throw RingshiftException.refused(
                            ErrorCode.LIMIT_EXCEEDED,
                            "A shard has at most " + MAX_REPLICAS_PER_SHARD + " replicas. Remove one first.");
                }
                requireReplicates(current, shard, replica.url());
            }
            ReadReplica pinned = new ReadReplica(
                    replica.shard(),
                    storedUrl.orElseGet(() -> TlsPinning.pinIfOffered(replica.url())),
                    replica.weight(),
                    replica.zone());
            return current.getReplicas().contains(pinned) ? current : current.next(draft -> draft.put(pinned));
        }));
    }

    /** Returns the URL under which the replica at {@code url} is registered. */
    private static Optional<String> findStoredUrl(Topology topology, String shard, String url) {
        return topology.getReplicasOf(shard).stream()
                .map(ReadReplica::url)
                .filter(storedUrl -> TlsPinning.matches(storedUrl, url))
                .findFirst();
    }

    /** Writes a marker row on the primary, and waits until the replica at {@code url} has applied it. */
    private void requireReplicates(Topology topology, Shard shard, String url) {
        if (!topology.getServingShards().contains(shard)
                && adminPool.call(shard, ShardTopologyTable::readIdentities).isEmpty()) {
            throw RingshiftException.refused(
                    ErrorCode.SHARD_IDENTITY_MISMATCH,
                    "Shard " + shard.name() + " has no tables yet. Add its replicas after a rebalance has started.");
        }
        MysqlUrl endpoint = MysqlUrl.parse(url);
        try (AdminConnection replica = AdminConnection.open(
                "The replica " + endpoint.getAddress(), endpoint, adminPool.getCredentials(shard.withUrl(url)))) {
            adminPool.run(shard, primary -> {
                requireGtids(primary);
                requireGtids(replica);
                if (ShardIdentityValidator.readServerUuid(primary)
                        .equals(ShardIdentityValidator.readServerUuid(replica))) {
                    throw RingshiftException.refused(
                            ErrorCode.SHARD_CONFLICT,
                            replica.getServerLabel() + " is the server of shard " + shard.name()
                                    + " itself. Check the URL.");
                }
                String marker = "replica-check-" + UUID.randomUUID();
                primary.update(
                        "INSERT INTO " + RegisteredConnection.TABLE + " VALUES (?, ?, '', 0)", marker, shard.name());
                replica.queryLong(
                        "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, ?)",
                        primary.queryString("SELECT @@GLOBAL.gtid_executed").orElseThrow(),
                        CATCH_UP_TIMEOUT_SECONDS);
                ShardIdentityValidator.requireShardIdentity(replica, topology, shard);
                if (replica.queryString("SELECT 1 FROM " + RegisteredConnection.TABLE + " WHERE lock_name = ?", marker)
                        .isEmpty()) {
                    throw RingshiftException.refused(
                            ErrorCode.REPLICA_BEHIND,
                            replica.getServerLabel() + " did not receive a test write from shard " + shard.name()
                                    + " within " + CATCH_UP_TIMEOUT_SECONDS
                                    + " s. Start its replication, let it catch up, and remove any filter on this database.");
                }
            });
        }
    }

    private static void requireGtids(AdminConnection server) {
        if (!ShardIdentityValidator.hasGtids(server)) {
            throw RingshiftException.refused(
                    ErrorCode.SERVER_MISCONFIGURED,
                    server.getServerLabel()
                            + " does not have gtid_mode = ON, which clients need to track a replica's position."
                            + " Enable it.");
        }
    }

    /** Removes a replica, and returns once no client can start a read on it. */
    public Removal remove(String shard, String url) {
        Topology before = store.read();
        before.getShard(shard);
        Topology updated = getPublisher()
                .update(current -> findStoredUrl(current, shard, url)
                        .map(storedUrl -> current.next(draft -> draft.removeReplica(shard, storedUrl)))
                        .orElse(current));
        // Wait even if the replica was not listed: a killed run may have just removed it.
        ParallelTasks.sleep(ReadReplica.LEASE.toMillis());
        return new Removal(updated, findStoredUrl(before, shard, url).isPresent());
    }
}
