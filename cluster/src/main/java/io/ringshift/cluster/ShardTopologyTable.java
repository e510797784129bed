package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import java.util.List;

/** The table in which a shard stores its copy of the topology and its epoch. The stored epoch never decreases. */
public final class ShardTopologyTable {
    public static final String TABLE = "_ringshift_shard";
    /** The version of all of ringshift's tables on a shard. */
    private static final int FORMAT_VERSION = 1;

    /** The cluster and shard that a database belongs to. */
    public record ShardIdentity(String clusterId, String shard) {}

    private ShardTopologyTable() {}

    /**
     * Initializes the database of {@code session} as a shard: creates any missing barrier tables, and stores
     * {@code topology}.
     */
    public static void install(AdminConnection session, String shard, Topology topology) {
        session.update("CREATE TABLE IF NOT EXISTS " + TABLE + " (shard VARCHAR(64) NOT NULL PRIMARY KEY,"
                + " format INT NOT NULL, cluster_id CHAR(36) NOT NULL, epoch BIGINT NOT NULL,"
                + " topology MEDIUMTEXT NOT NULL) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin");
        RegisteredConnection.createTable(session);
        ShardIdCeilingStore.createTable(session);
        session.update(
                "INSERT INTO " + TABLE + " VALUES (?, ?, ?, ?, ?) ON DUPLICATE KEY UPDATE shard = shard",
                shard,
                FORMAT_VERSION,
                topology.getClusterId(),
                topology.getEpoch(),
                topology.toJson());
        storeIfNewer(session, shard, topology);
        readEpoch(session, shard, topology);
        DecisionTables.install(session, shard);
    }

    /** Returns the shards in the database of {@code session}; several only if they differ by suffix. */
    public static List<ShardIdentity> readIdentities(AdminConnection session) {
        try {
            // Release 0.1.0 inserted epoch 0 with no topology first, and could be killed there.
            return session.queryList(
                    "SELECT cluster_id, shard FROM " + TABLE + " WHERE epoch > 0",
                    row -> new ShardIdentity(row.getString(1), row.getString(2)));
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.NO_TABLE)) {
                return List.of();
            }
            throw e;
        }
    }

    /** Stores a topology that ZooKeeper has published, unless the shard has a newer one. */
    public static void storeIfNewer(AdminConnection session, String shard, Topology topology) {
        session.update(
                "UPDATE " + TABLE + " SET epoch = ?, topology = ? WHERE shard = ? AND cluster_id = ? AND epoch < ?",
                topology.getEpoch(),
                topology.toJson(),
                shard,
                topology.getClusterId(),
                topology.getEpoch());
    }

    /** Stores {@code next} if the shard still has {@code expected}. */
    public static boolean compareAndSet(AdminConnection session, String shard, Topology expected, Topology next) {
        return session.update(
                        "UPDATE " + TABLE + " SET epoch = ?, topology = ? WHERE shard = ? AND epoch = ?",
                        next.getEpoch(),
                        next.toJson(),
                        shard,
                        expected.getEpoch())
                > 0;
    }

    /** The shard's epoch. Fails if the database is not this shard of the cluster that {@code knownTopology} describes. */
    static long readEpoch(AdminConnection session, String shard, Topology knownTopology) {
        return session.queryFirst(
                        "SELECT epoch, format FROM " + TABLE + " WHERE shard = ? AND cluster_id = ?",
                        row -> {
                            if (row.getInt(2) > FORMAT_VERSION) {
                                throw RingshiftException.refused(
                                        ErrorCode.UNSUPPORTED_FORMAT_VERSION,
                                        session.getServerLabel()
                                                + " was written by a newer release. Upgrade ringshift.");
                            }
                            return row.getLong(1);
                        },
                        shard,
                        knownTopology.getClusterId())
                .orElseThrow(() -> RingshiftException.refused(
                        ErrorCode.SHARD_IDENTITY_MISMATCH,
                        session.getServerLabel()
                                + " is not initialized as that shard of this cluster. Check the shard's URL and the"
                                + " cluster's name."));
    }

    public static Topology readTopology(AdminConnection session, String shard) {
        return Topology.fromJson(session.queryString("SELECT topology FROM " + TABLE + " WHERE shard = ?", shard)
                .orElseThrow());
    }

    /**
     * Throws if the epoch of {@code storedTopology} is newer than ZooKeeper's, which means that ZooKeeper has lost a topology.
     */
    public static void requireNotAhead(AdminConnection session, RingStore store, Topology storedTopology) {
        long epoch = store.read().getEpoch();
        if (storedTopology.getEpoch() > epoch) {
            throw RingshiftException.refused(
                    ErrorCode.ZOOKEEPER_STALE,
                    session.getServerLabel() + " has topology epoch " + storedTopology.getEpoch()
                            + ", which is newer than ZooKeeper's epoch " + epoch
                            + ". If the cluster was recovered into another ZooKeeper or"
                            + " name, use that one. If this ZooKeeper was restored from a backup, run 'cluster recover'.");
        }
    }
}
