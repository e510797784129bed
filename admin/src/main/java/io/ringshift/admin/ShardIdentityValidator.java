package io.ringshift.admin;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Optional;

/**
 * Checks which shard a database belongs to. A new shard's database and suffix must not be those of another shard of any
 * cluster.
 */
public final class ShardIdentityValidator {
    private ShardIdentityValidator() {}

    /** Whether the shard's database exists. {@code server} is a session on its server. */
    public static boolean databaseExists(AdminConnection server, Shard shard) {
        return server.queryLong(
                        "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?",
                        getDatabaseName(shard))
                > 0;
    }

    public static String getDatabaseName(Shard shard) {
        return MysqlUrl.parse(shard.url()).database();
    }

    public static void requireUnclaimed(
            AdminConnectionPool adminPool, Topology topology, Shard shard, AdminConnection server) {
        List<Shard> colocatedShards = findShardsInSameDatabase(adminPool, topology, shard, server);
        for (Shard other : colocatedShards) {
            if (other.suffix().equalsIgnoreCase(shard.suffix())) {
                throw RingshiftException.refused(
                        ErrorCode.SHARD_CONFLICT,
                        server.getServerLabel()
                                + " is the same database on the same server as shard "
                                + other.name()
                                + ". Use another server, database or --suffix. If the server is a copy of that"
                                + " one, give it its own server_uuid by deleting its auto.cnf and restarting it.");
            }
        }
        if (!databaseExists(server, shard)) {
            return;
        }
        for (ShardTopologyTable.ShardIdentity identity : adminPool.call(shard, ShardTopologyTable::readIdentities)) {
            boolean isSameCluster = identity.clusterId().equals(topology.getClusterId());
            boolean expected = identity.shard().equals(shard.name())
                    || colocatedShards.stream().anyMatch(other -> other.name().equals(identity.shard()));
            if (!isSameCluster || !expected) {
                throw RingshiftException.refused(
                        ErrorCode.SHARD_CONFLICT,
                        reportClaimedDatabase(shard, identity, isSameCluster)
                                .withShard(shard)
                                .toString());
            }
        }
    }

    /**
     * Returns the shard's stored topology. Throws unless the database of {@code session} is {@code shard} of this
     * cluster.
     */
    public static Topology requireShardIdentity(AdminConnection session, Topology topology, Shard shard) {
        if (!ShardTopologyTable.readIdentities(session)
                .contains(new ShardTopologyTable.ShardIdentity(topology.getClusterId(), shard.name()))) {
            throw RingshiftException.refused(
                    ErrorCode.SHARD_IDENTITY_MISMATCH,
                    session.getServerLabel()
                            + " is not initialized as that shard of this cluster. Check that the URL points to the"
                            + " shard's own database, or to a replica of it.");
        }
        return ShardTopologyTable.readTopology(session, shard.name());
    }

    public static void requireWritable(AdminConnection session) {
        if (session.queryLong("SELECT @@read_only") != 0) {
            throw RingshiftException.refused(
                    ErrorCode.SERVER_MISCONFIGURED,
                    session.getServerLabel() + " is read-only. Make it writable, or point the shard"
                            + " at its primary with 'shard set-url'.");
        }
    }

    /**
     * Reports shard identities of other clusters in the database, which may have been stored since {@code shard} was
     * added.
     */
    public static List<ValidationIssue> findForeignClaims(AdminConnection session, Topology topology, Shard shard) {
        return ShardTopologyTable.readIdentities(session).stream()
                .filter(identity -> !identity.clusterId().equals(topology.getClusterId()))
                .map(identity -> reportClaimedDatabase(shard, identity, false))
                .toList();
    }

    private static ValidationIssue reportClaimedDatabase(
            Shard shard, ShardTopologyTable.ShardIdentity identity, boolean byThisCluster) {
        return ValidationIssue.blocksMove(
                "The database " + getDatabaseName(shard) + " is initialized as shard " + identity.shard() + " of "
                        + (byThisCluster ? "this" : "another") + " cluster.",
                "Use another database. If ZooKeeper has lost its data, run 'cluster recover'."
                        + " If that shard is no longer in use, delete its identity row with: DELETE FROM "
                        + SqlQuoting.quote(getDatabaseName(shard)) + "." + ShardTopologyTable.TABLE + " WHERE shard = '"
                        + identity.shard() + "'");
    }

    private static List<Shard> findShardsInSameDatabase(
            AdminConnectionPool adminPool, Topology topology, Shard shard, AdminConnection server) {
        String uuid = readServerUuid(server);
        boolean ignoresCase = server.queryLong("SELECT @@lower_case_table_names") != 0;
        List<Shard> sameNameShards = topology.getShards().stream()
                .filter(other -> !other.name().equals(shard.name()))
                .filter(other -> ignoresCase
                        ? getDatabaseName(other).equalsIgnoreCase(getDatabaseName(shard))
                        : getDatabaseName(other).equals(getDatabaseName(shard)))
                .toList();
        List<Optional<Shard>> matches = ParallelTasks.map(sameNameShards, other -> {
            try (AdminConnection session = adminPool.openServer(other)) {
                return readServerUuid(session).equals(uuid) ? Optional.of(other) : Optional.empty();
            }
        });
        return matches.stream().flatMap(Optional::stream).toList();
    }

    public static boolean hasGtids(AdminConnection server) {
        return server.queryLong("SELECT @@gtid_mode = 'ON'") == 1;
    }

    public static String readServerUuid(AdminConnection server) {
        return server.queryString("SELECT @@server_uuid").orElseThrow();
    }
}
