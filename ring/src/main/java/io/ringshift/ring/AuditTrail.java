package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.data.Stat;
import org.jspecify.annotations.Nullable;

/**
 * Records who ran which command on a cluster, and when, in the znodes {@code audit/entry-N}. The oldest entries are
 * deleted.
 */
public final class AuditTrail {
    public static final int MAX_ENTRIES = 5000;

    private static final int MAX_COMMAND_LENGTH = 1000;
    private static final int FORMAT = 1;
    private static final String NODE = "audit";

    private final RingStore store;
    private final int maxEntries;

    /**
     * One execution of a command.
     *
     * @param startTime by ZooKeeper's clock
     * @param login the name of the ZooKeeper login, if there was one
     * @param outcome null while the command runs, and permanently if its process crashed
     */
    public record Entry(
            Instant startTime,
            @Nullable Instant endTime,
            String user,
            @Nullable String login,
            String command,
            @Nullable String outcome) {}

    /** An entry whose start is recorded and whose outcome is pending. */
    @FunctionalInterface
    public interface PendingEntry {
        void end(String outcome);
    }

    public AuditTrail(RingStore store) {
        this(store, MAX_ENTRIES);
    }

    AuditTrail(RingStore store, int maxEntries) {
        this.store = store;
        this.maxEntries = maxEntries;
    }

    /** {@code command} must hold no secret. */
    public PendingEntry begin(String user, String command) {
        ZooKeeperLogin login = store.access().login();
        VersionedJson entry = VersionedJson.ofFormat(FORMAT)
                .put("user", user)
                .put("login", login == null ? null : login.getName())
                .put("command", Ascii.truncate(command, MAX_COMMAND_LENGTH, "..."));
        String path = store.call(zk -> zk.create()
                .creatingParentsIfNeeded()
                .withMode(CreateMode.PERSISTENT_SEQUENTIAL)
                .forPath(store.path(NODE + "/entry-"), entry.toJson().getBytes(UTF_8)));
        trim();
        return outcome -> store.ifPresent(zk -> zk.setData()
                .forPath(path, entry.put("outcome", outcome).toJson().getBytes(UTF_8)));
    }

    /** Deletes an extra 2% of the maximum entry count at a time, so that few commands have to list the entries. */
    private void trim() {
        Stat parent = store.call(zk -> zk.checkExists().forPath(store.path(NODE)));
        if (parent.getNumChildren() > maxEntries) {
            List<String> names = listEntryNames();
            for (String old : names.subList(0, Math.max(0, names.size() - maxEntries + maxEntries / 50))) {
                store.deleteNode(store.path(NODE + "/" + old));
            }
        }
    }

    /** The last {@code count} entries, oldest first. */
    public List<Entry> readLastEntries(int count) {
        List<String> names = listEntryNames();
        return names.subList(Math.max(0, names.size() - count), names.size()).stream()
                .flatMap(name -> read(name).stream())
                .toList();
    }

    private List<String> listEntryNames() {
        return store.children(NODE).stream().sorted().toList();
    }

    private Optional<Entry> read(String name) {
        Stat stat = new Stat();
        return store.readText(store.path(NODE + "/" + name), stat)
                .map(json -> VersionedJson.read(
                        "The audit trail's " + name,
                        json,
                        FORMAT,
                        entry -> new Entry(
                                Instant.ofEpochMilli(stat.getCtime()),
                                entry.has("outcome") ? Instant.ofEpochMilli(stat.getMtime()) : null,
                                entry.getString("user"),
                                entry.getOptionalString("login"),
                                entry.getString("command"),
                                entry.getOptionalString("outcome"))));
    }
}
