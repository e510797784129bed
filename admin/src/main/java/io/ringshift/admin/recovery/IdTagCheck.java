package io.ringshift.admin.recovery;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardReservationLog;
import io.ringshift.cluster.ShardReservationLog.Entry;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.Reservation;
import io.ringshift.idgen.ZooKeeperTrust;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.function.Supplier;

/** Finds ID tags for which the shards have recorded more than ZooKeeper shows, as after a restore from a backup. */
public final class IdTagCheck {
    private IdTagCheck() {}

    /** One message for each such tag. A shard that cannot be read is skipped, since other checks report it. */
    public static List<String> findProblems(
            RingStore store, AdminConnectionPool adminPool, String clusterId, List<Shard> shards) {
        IdTags tags = new IdTags(store);
        return ParallelTasks.map(shards, shard -> findStaleTags(tags, adminPool, clusterId, shard)).stream()
                .flatMap(List::stream)
                .distinct()
                .sorted()
                .map(tag -> "ZooKeeper has lost reservations of the ID sequence '" + tag
                        + "' that the shards have recorded, as after a restore from a backup. Run 'cluster recover'.")
                .toList();
    }

    /** A warning while {@link ZooKeeperTrust} is granted. */
    public static List<String> findWarnings(RingStore store) {
        return new ZooKeeperTrust(store).isGranted()
                ? List.of(
                        "Processes that reach no shard may issue IDs, which repeat if ZooKeeper is restored from a backup."
                                + " 'id trust-zookeeper --revoke' rejects them.")
                : List.of();
    }

    /**
     * Whether a recovery must move the tags although the topology is current. Under {@link ZooKeeperTrust} that is
     * always so, because lost reservations may have left no record.
     */
    static boolean needsRecovery(RingStore store, AdminConnectionPool adminPool, ShardTopologyScan scan) {
        return new ZooKeeperTrust(store).isGranted()
                || !findProblems(store, adminPool, scan.newest().getClusterId(), scan.getShards())
                        .isEmpty();
    }

    private static List<String> findStaleTags(
            IdTags tags, AdminConnectionPool adminPool, String clusterId, Shard shard) {
        Supplier<List<Entry>> readLog =
                () -> adminPool.call(shard, session -> ShardReservationLog.readEntries(session, clusterId));
        try {
            // The log is written after ZooKeeper, so it is read first. The second read drops leases that ended
            // meanwhile.
            List<Entry> stale = readLog.get().stream()
                    .filter(entry -> isAheadOfZooKeeper(tags, entry))
                    .toList();
            return stale.isEmpty()
                    ? List.of()
                    : readLog.get().stream()
                            .filter(stale::contains)
                            .map(Entry::tag)
                            .toList();
        } catch (MysqlException unreadable) {
            return List.of();
        }
    }

    private static boolean isAheadOfZooKeeper(IdTags tags, Entry entry) {
        return tags.find(entry.tag())
                .map(tag -> entry.worker() == Reservation.COUNTER
                        ? !tag.type().isTimed() && entry.highest() > tag.reserved()
                        : tag.type().isTimed() && entry.highest() > tags.readReservedMillis(tag, entry.worker()))
                .orElse(true);
    }
}
