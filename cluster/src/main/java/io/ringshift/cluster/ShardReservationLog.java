package io.ringshift.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.ringshift.idgen.Reservation;
import io.ringshift.idgen.ReservationLog;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.ring.VersionedJson;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * The highest reserved value of each ID counter and worker number, on the first three serving shards. A write needs two
 * of three, so any two writes meet on a shard. With two shards it goes to both and needs one, and if
 * only one responds, it grants only the values of that shard's {@link Parity}: odd for the home shard.
 *
 * <p>The rows share {@link ShardIdCeilingStore#TABLE}, under a {@code cluster_id} that is derived from the cluster's. So an
 * existing cluster needs no schema change, and applications no further privilege.
 */
public final class ShardReservationLog implements ReservationLog {
    private static final int FORMAT = 1;
    private static final int MAX_REPLICA_COUNT = 3;

    private final Topology topology;
    private final RingStore store;
    private final BiConsumer<Shard, Consumer<AdminConnection>> sessions;

    /** One row. {@code worker} is {@link Reservation#COUNTER} for a counter. */
    public record Entry(String tag, int worker, String holder, long highest) {}

    ShardReservationLog(Topology topology, RingStore store, BiConsumer<Shard, Consumer<AdminConnection>> sessions) {
        this.topology = topology;
        this.store = store;
        this.sessions = sessions;
    }

    /** The entries in the session's database. */
    public static List<Entry> readEntries(AdminConnection session, String clusterId) {
        return session.queryList(
                "SELECT ceiling, document FROM " + ShardIdCeilingStore.TABLE + " WHERE cluster_id = ?",
                row -> parseEntry(row.getLong(1), row.getString(2)),
                deriveLogId(clusterId));
    }

    private static Entry parseEntry(long highest, String json) {
        return VersionedJson.read(
                "An ID reservation",
                json,
                FORMAT,
                entry -> new Entry(
                        entry.getString("tag"), (int) entry.getLong("worker"), entry.getString("holder"), highest));
    }

    private static String deriveLogId(String clusterId) {
        return UUID.nameUUIDFromBytes(("reservations/" + clusterId).getBytes(UTF_8))
                .toString();
    }

    /** Hashed, because a tag's name can fill the column. */
    private static String deriveRowKey(String tag, int worker) {
        return Hashing.sha256().hashString(tag, UTF_8).toString().substring(0, 32) + "/" + worker;
    }

    @Override
    public Claim claim(Reservation reservation) {
        return callQuorum(
                reservation.tag(), false, session -> session.runInTransaction(() -> claimOn(session, reservation)));
    }

    private OptionalLong claimOn(AdminConnection session, Reservation reservation) {
        String logId = deriveLogId(topology.getClusterId());
        String rowKey = deriveRowKey(reservation.tag(), reservation.worker());
        String document = VersionedJson.ofFormat(FORMAT)
                .put("tag", reservation.tag())
                .put("worker", reservation.worker())
                .put("holder", reservation.holder())
                .toJson();
        session.update(
                "INSERT INTO " + ShardIdCeilingStore.TABLE
                        + " VALUES (?, ?, ?, ?) AS given (c, t, new_highest, new_document)"
                        + " ON DUPLICATE KEY UPDATE document = IF(ceiling < ?, new_document, document),"
                        + " ceiling = IF(document = new_document, new_highest, ceiling)",
                logId,
                rowKey,
                reservation.last(),
                document,
                reservation.first());
        Entry stored = findEntry(session, rowKey).orElseThrow();
        return stored.holder().equals(reservation.holder()) ? OptionalLong.empty() : OptionalLong.of(stored.highest());
    }

    @Override
    public long readHighest(String tag) {
        return callQuorum(
                        tag,
                        true,
                        session -> findEntry(session, deriveRowKey(tag, Reservation.COUNTER)).stream()
                                .mapToLong(Entry::highest)
                                .max())
                .conflict()
                .orElse(-1);
    }

    private Optional<Entry> findEntry(AdminConnection session, String rowKey) {
        return session.queryFirst(
                "SELECT ceiling, document FROM " + ShardIdCeilingStore.TABLE + " WHERE cluster_id = ? AND tag = ?",
                row -> parseEntry(row.getLong(1), row.getString(2)),
                deriveLogId(topology.getClusterId()),
                rowKey);
    }

    /**
     * Calls {@code operation} on shards until a majority has answered, and returns the highest result. One of two shards
     * suffices unless {@code requiresMajority} is set.
     */
    private Claim callQuorum(String tag, boolean requiresMajority, Function<AdminConnection, OptionalLong> operation) {
        List<Shard> replicas =
                topology.getServingShards().stream().limit(MAX_REPLICA_COUNT).toList();
        Map<Shard, OptionalLong> results = new HashMap<>();
        MysqlException firstFailure = null;
        for (Shard shard : replicas) {
            if (results.size() > replicas.size() / 2) {
                break;
            }
            try {
                sessions.accept(shard, session -> {
                    requireCurrentTopology(session, shard);
                    results.put(shard, operation.apply(session));
                });
            } catch (MysqlException e) {
                firstFailure = firstFailure == null ? e : firstFailure;
            }
        }
        boolean hasMajority = results.size() > replicas.size() / 2;
        if (firstFailure != null && !hasMajority && (requiresMajority || results.size() * 2 < replicas.size())) {
            throw RingshiftException.failed(
                    ErrorCode.ID_UNSAFE,
                    "Cannot record a reservation of the ID sequence '" + tag + "': " + results.size() + " of "
                            + replicas.size() + " shards responded. " + firstFailure.getMessage(),
                    firstFailure);
        }
        Parity parity = hasMajority ? Parity.ANY : results.containsKey(replicas.get(0)) ? Parity.ODD : Parity.EVEN;
        return new Claim(
                results.values().stream().flatMapToLong(OptionalLong::stream).max(), parity);
    }

    /** A restored topology may name other shards than those that logged the latest reservations. */
    private void requireCurrentTopology(AdminConnection session, Shard shard) {
        if (ShardTopologyTable.readEpoch(session, shard.name(), topology) > topology.getEpoch()) {
            ShardTopologyTable.requireNotAhead(session, store, ShardTopologyTable.readTopology(session, shard.name()));
        }
    }
}
