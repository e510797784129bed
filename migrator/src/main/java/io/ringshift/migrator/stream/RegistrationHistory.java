package io.ringshift.migrator.stream;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import com.google.common.hash.Hashing;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.binlog.Xid;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Retry;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Tells which connection IDs were registered at a position of a shard's binlog. The registration table cannot, because
 * a server reuses connection IDs after a restart.
 *
 * <ol>
 *   <li>An interval begins where a stream is started, with the connections that are registered and live.
 *   <li>Another, empty interval begins at each server start that the binlog shows.
 *   <li>A connection joins the current interval when the binlog shows its registration.
 *   <li>The connections that are live when a streamer starts join it once the streamer reaches the binlog file that was
 *       current then. A runner of an earlier release may have passed their registrations without storing them.
 *   <li>Each entry is stored before a checkpoint passes it, as a row of the registration table whose lock nobody holds.
 *       Clients purge such rows after the job.
 * </ol>
 */
final class RegistrationHistory {
    /** Starts the client name of an entry. The rest is its interval's binlog file number and offset. */
    private static final String CLIENT_PREFIX = "binlog:";

    private static final String IS_ENTRY_SQL = "client LIKE '" + CLIENT_PREFIX + "%'";
    /** No connection has this ID. Its entry stores an interval that is otherwise empty. */
    private static final long NO_CONNECTION = 0;

    private static final int ENTRIES_PER_INSERT = 500;

    private final RebalanceOwnership ownership;
    private final Shard source;
    private final NavigableMap<BinlogPosition, Set<Long>> idsByIntervalStart = new TreeMap<>();
    private final List<Map.Entry<BinlogPosition, Long>> pendingEntries = new ArrayList<>();
    /** The IDs in the registration table, for positions before the first interval. */
    private final Set<Long> unattributedIds = new HashSet<>();

    /** The registered connections that were live while {@link #liveFile} was the current binlog file. */
    private final Set<Long> liveIds = new HashSet<>();

    /** Where the XA branch that is being committed was prepared; null in any other transaction. */
    private @Nullable BinlogPosition preparePosition;

    private boolean isDriverBranch;
    private String liveFile = "";
    private long lastUnregisteredId = NO_CONNECTION;

    private RegistrationHistory(RebalanceOwnership ownership, Shard source) {
        this.ownership = ownership;
        this.source = source;
    }

    static RegistrationHistory load(RebalanceOwnership ownership, Shard source) {
        RegistrationHistory history = new RegistrationHistory(ownership, source);
        String sql = "SELECT client, connection_id FROM " + RegisteredConnection.TABLE + " WHERE shard = ? AND "
                + IS_ENTRY_SQL;
        List<Map.Entry<String, Long>> entries = ownership.call(
                source,
                session -> session.queryList(sql, row -> Map.entry(row.getString(1), row.getLong(2)), source.name()));
        for (Map.Entry<String, Long> entry : entries) {
            String[] parts = entry.getKey().split(":", -1);
            history.getIds(new BinlogPosition(parts[1], Long.parseLong(parts[2])))
                    .add(entry.getValue());
        }
        // One session reads both, so no restart is between them.
        ownership.run(source, session -> {
            history.liveFile = BinlogPosition.readCurrent(session).file();
            RegisteredConnection.listLive(session, source.name())
                    .forEach(connection -> history.liveIds.add(connection.connectionId()));
        });
        return history;
    }

    /** Adds {@link #liveIds} if {@code position} is in their server run for certain: a binlog file never spans a restart. */
    void addLiveConnections(BinlogPosition position) {
        if (!liveIds.isEmpty()
                && position.file().equals(liveFile)
                && position.isAfter(BinlogPosition.startOf(liveFile))) {
            liveIds.forEach(id -> addRegistration(id, position));
            liveIds.clear();
        }
    }

    /**
     * Begins an interval at the offset that {@code capture} reads, and returns that offset.
     *
     * @param discardsHistory whether no stream reads the earlier intervals again; they may belong to another server
     */
    static BinlogOffset beginInterval(
            RebalanceOwnership ownership, Shard source, boolean discardsHistory, Supplier<BinlogOffset> capture) {
        // A connection that has ended before the capture cannot write after the offset.
        Map<String, Long> released =
                readRegistrations(ownership, source, "NOT IS_USED_LOCK(lock_name) <=> connection_id");
        BinlogOffset start = capture.get();
        Map<String, Long> registrations =
                Maps.filterKeys(readRegistrations(ownership, source, "TRUE"), lock -> !released.containsKey(lock));

        RegistrationHistory history = new RegistrationHistory(ownership, source);
        history.beginEmptyInterval(start.position());
        registrations.values().forEach(id -> history.addRegistration(id, start.position()));
        ownership.runFencedWrite(source, session -> {
            if (discardsHistory) {
                session.update(
                        "DELETE FROM " + RegisteredConnection.TABLE + " WHERE shard = ? AND " + IS_ENTRY_SQL,
                        source.name());
            }
            return history.insertPending(session);
        });
        return start;
    }

    private static Map<String, Long> readRegistrations(RebalanceOwnership ownership, Shard source, String condition) {
        String sql = "SELECT lock_name, connection_id FROM " + RegisteredConnection.TABLE + " WHERE NOT ("
                + IS_ENTRY_SQL + ") AND (" + condition + ")";
        List<Map.Entry<String, Long>> entries = Retry.get(() -> ownership.call(
                source, session -> session.queryList(sql, row -> Map.entry(row.getString(1), row.getLong(2)))));
        return ImmutableMap.copyOf(entries);
    }

    void beginEmptyInterval(BinlogPosition start) {
        getIds(removeBaseName(start));
        addRegistration(NO_CONNECTION, start);
    }

    void addRegistration(long connectionId, BinlogPosition position) {
        Map.Entry<BinlogPosition, Set<Long>> interval = idsByIntervalStart.floorEntry(removeBaseName(position));
        if (interval != null && interval.getValue().add(connectionId)) {
            pendingEntries.add(Map.entry(interval.getKey(), connectionId));
        }
    }

    /** Makes {@link #isRegistered} judge a branch as of its prepare: the server may have restarted before its commit. */
    void beginBranch(Xid xid, BinlogPosition preparePosition) {
        this.preparePosition = preparePosition;
        this.isDriverBranch = !xid.isForeign();
    }

    void endBranch() {
        preparePosition = null;
        isDriverBranch = false;
    }

    boolean isRegistered(long connectionId, BinlogPosition position) {
        addLiveConnections(position);
        // The driver prepares only on registered connections, and may have done so before the first interval.
        return isDriverBranch || wasRegistered(connectionId, Objects.requireNonNullElse(preparePosition, position));
    }

    private boolean wasRegistered(long connectionId, BinlogPosition position) {
        Map.Entry<BinlogPosition, Set<Long>> interval = idsByIntervalStart.floorEntry(removeBaseName(position));
        if (interval != null) {
            return interval.getValue().contains(connectionId);
        }
        // A job that an earlier release began has no interval until the first restart.
        if (!unattributedIds.contains(connectionId) && connectionId != lastUnregisteredId) {
            unattributedIds.addAll(readRegistrations(ownership, source, "TRUE").values());
            lastUnregisteredId = unattributedIds.contains(connectionId) ? lastUnregisteredId : connectionId;
        }
        return unattributedIds.contains(connectionId);
    }

    void commitPending() {
        if (!pendingEntries.isEmpty()) {
            ownership.runFencedWrite(source, this::insertPending);
            pendingEntries.clear();
        }
    }

    private boolean insertPending(AdminConnection session) {
        for (List<Map.Entry<BinlogPosition, Long>> entries : Lists.partition(pendingEntries, ENTRIES_PER_INSERT)) {
            List<Object> values = new ArrayList<>();
            for (Map.Entry<BinlogPosition, Long> entry : entries) {
                String client = CLIENT_PREFIX + entry.getKey();
                String lock = Hashing.sha256()
                        .hashString(source.name() + "/" + client + "/" + entry.getValue(), UTF_8)
                        .toString();
                values.addAll(List.of(lock, source.name(), client, entry.getValue()));
            }
            session.update(
                    "INSERT INTO " + RegisteredConnection.TABLE + " VALUES (?, ?, ?, ?)"
                            + ", (?, ?, ?, ?)".repeat(entries.size() - 1) + " ON DUPLICATE KEY UPDATE shard = shard",
                    values.toArray());
        }
        return true;
    }

    private Set<Long> getIds(BinlogPosition intervalStart) {
        return idsByIntervalStart.computeIfAbsent(intervalStart, start -> new HashSet<>());
    }

    /** Keeps only the file's number, because its whole name can exceed the length of a client name. */
    private static BinlogPosition removeBaseName(BinlogPosition position) {
        return new BinlogPosition(position.file().substring(position.file().lastIndexOf('.') + 1), position.offset());
    }
}
