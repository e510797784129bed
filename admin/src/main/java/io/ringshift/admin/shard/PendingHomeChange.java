package io.ringshift.admin.shard;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.VersionedJson;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.data.Stat;

/**
 * The record of a {@code shard set-home} from before its first write until after its last. With it, the next run removes
 * the copies of a run that was killed before the cutover, or retires the old tables of one that was killed after it.
 *
 * @param copiedTables the undeclared tables, which {@code to} did not have
 * @param unusedTables the physical names of the registered tables on {@code from}, if it owns no slots
 * @param wiredTables the broadcast tables that get foreign keys on {@code to}
 * @param programs the views and routines that {@code to} did not have, as {@code KIND NAME}
 * @param cutoverEpoch the epoch of the latest attempt's cutover; 0 before the first
 * @param checksums of {@link #listRetiredTables} on {@code from}, at that attempt's final comparison
 */
public record PendingHomeChange(
        String from,
        String to,
        List<String> copiedTables,
        List<String> unusedTables,
        List<String> wiredTables,
        List<String> programs,
        long cutoverEpoch,
        List<String> checksums) {
    private static final String NODE = "home-change";
    private static final int FORMAT = 1;

    public static Optional<PendingHomeChange> read(RingStore store) {
        return read(store, new Stat());
    }

    private static Optional<PendingHomeChange> read(RingStore store, Stat stat) {
        return store.readText(zk -> zk.getData().storingStatIn(stat).forPath(store.path(NODE)))
                .map(json -> VersionedJson.read(
                        "The record of 'shard set-home'",
                        json,
                        FORMAT,
                        document -> new PendingHomeChange(
                                document.getString("from"),
                                document.getString("to"),
                                document.getStringList("copiedTables"),
                                document.getStringList("unusedTables"),
                                document.getStringList("wiredTables"),
                                document.getStringList("programs"),
                                document.getLong("cutoverEpoch"),
                                document.getStringList("checksums"))));
    }

    public static void requireNone(RingStore store) {
        read(store).ifPresent(change -> {
            throw RingshiftException.refused(ErrorCode.JOB_IN_PROGRESS, change.describe());
        });
    }

    /** The problem and its remedy, for any command that cannot proceed meanwhile. */
    public String describe() {
        return "The home shard change from shard " + from + " to " + to + " is not finished. If its process has ended,"
                + " run 'shard set-home " + to + "' again.";
    }

    /** The tables that {@code from} no longer needs after the cutover. */
    public List<String> listRetiredTables() {
        return Stream.concat(copiedTables.stream(), unusedTables.stream()).toList();
    }

    public void create(RingStore store) {
        store.call(zk -> {
            try {
                return zk.create().idempotent().forPath(store.path(NODE), toBytes());
            } catch (KeeperException.NodeExistsException e) {
                throw RingshiftException.refused(
                        ErrorCode.JOB_IN_PROGRESS,
                        "Another process has started 'shard set-home'. Wait for it to finish.");
            }
        });
    }

    /** Replaces this stored record with one for an attempt at the cutover, and returns that. */
    public PendingHomeChange recordCutover(RingStore store, long epoch, List<String> tableChecksums) {
        PendingHomeChange next = new PendingHomeChange(
                from, to, copiedTables, unusedTables, wiredTables, programs, epoch, tableChecksums);
        Stat stat = new Stat();
        if (!read(store, stat).equals(Optional.of(this))) {
            throw RingshiftException.failed(
                    ErrorCode.JOB_TAKEN_OVER, "Stopped: another process has taken over 'shard set-home'.");
        }
        store.call(zk ->
                zk.setData().idempotent().withVersion(stat.getVersion()).forPath(store.path(NODE), next.toBytes()));
        return next;
    }

    /** Deletes the stored record, unless it is that of another change. */
    public void delete(RingStore store) {
        Stat stat = new Stat();
        if (read(store, stat)
                .filter(stored -> stored.from.equals(from) && stored.to.equals(to))
                .isPresent()) {
            store.call(zk -> {
                zk.delete().quietly().withVersion(stat.getVersion()).forPath(store.path(NODE));
                return true;
            });
        }
    }

    private byte[] toBytes() {
        return VersionedJson.ofFormat(FORMAT)
                .put("from", from)
                .put("to", to)
                .put("copiedTables", copiedTables)
                .put("unusedTables", unusedTables)
                .put("wiredTables", wiredTables)
                .put("programs", programs)
                .put("cutoverEpoch", cutoverEpoch)
                .put("checksums", checksums)
                .toJson()
                .getBytes(UTF_8);
    }
}
