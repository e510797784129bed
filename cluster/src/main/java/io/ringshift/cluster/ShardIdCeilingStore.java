package io.ringshift.cluster;

import io.ringshift.idgen.IdCeilingStore;
import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.Reservation;
import io.ringshift.idgen.ReservationLog;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ConnectionFactory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * Stores the ID tags' ceilings in a table on the shards. A write to one shard suffices, because recovery reads every
 * shard. It goes to the home shard, or else to the first slot owner that accepts it.
 */
public final class ShardIdCeilingStore implements IdCeilingStore {
    public static final String TABLE = "_ringshift_ids";

    private final RingStore store;
    private final Supplier<Optional<Topology>> topology;
    private final BiConsumer<Shard, Consumer<AdminConnection>> shardExecutor;

    private ShardIdCeilingStore(
            RingStore store,
            Supplier<Optional<Topology>> topology,
            BiConsumer<Shard, Consumer<AdminConnection>> shardExecutor) {
        this.store = store;
        this.topology = topology;
        this.shardExecutor = shardExecutor;
    }

    /** Creates a store that uses the operator's connections. */
    public static ShardIdCeilingStore of(RingStore store, AdminConnectionPool adminPool) {
        return new ShardIdCeilingStore(store, store::find, adminPool::run);
    }

    /**
     * Creates a store for an application. It opens unpooled connections, because every pooled connection may be waiting
     * for an ID.
     */
    public static ShardIdCeilingStore of(RingStore store, String clusterId, ClientSettings settings) {
        return new ShardIdCeilingStore(
                store, () -> store.find().filter(found -> found.getClusterId().equals(clusterId)), (shard, action) -> {
                    try (AdminConnection session = openConnection(shard, settings)) {
                        action.accept(session);
                    }
                });
    }

    private static AdminConnection openConnection(Shard shard, ClientSettings settings) {
        Properties options = new Properties();
        options.putAll(settings.connectorOptions());
        try {
            return AdminConnection.wrap(
                    AdminConnectionPool.describe(shard),
                    ConnectionFactory.openWithStatementCache(
                            MysqlUrl.parse(shard.url()), settings.logins().apply(shard), options));
        } catch (SQLException e) {
            throw new MysqlException(AdminConnectionPool.describe(shard), e);
        }
    }

    static void createTable(AdminConnection session) {
        session.update("CREATE TABLE IF NOT EXISTS " + TABLE + " (cluster_id CHAR(36) NOT NULL,"
                + " tag VARCHAR(64) NOT NULL, ceiling BIGINT NOT NULL, document TEXT NOT NULL,"
                + " PRIMARY KEY (cluster_id, tag)) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin");
    }

    /** The tags that the session's database has, each at the highest value that it has logged for its counter. */
    public static List<IdTag> readTags(AdminConnection session, String clusterId) {
        Map<String, Long> highestByTag = ShardReservationLog.readEntries(session, clusterId).stream()
                .filter(entry -> entry.worker() == Reservation.COUNTER)
                .collect(Collectors.toMap(ShardReservationLog.Entry::tag, ShardReservationLog.Entry::highest));
        return session.queryList(
                "SELECT tag, document FROM " + TABLE + " WHERE cluster_id = ?",
                row -> IdTag.fromJson(row.getString(1), row.getString(2))
                        .reservedUpTo(highestByTag.getOrDefault(row.getString(1), -1L)),
                clusterId);
    }

    @Override
    public Optional<ReservationLog> findReservationLog() {
        return topology.get()
                .filter(current -> !current.getShards().isEmpty())
                .map(current -> new ShardReservationLog(current, store, shardExecutor));
    }

    @Override
    public boolean record(IdTag tag) {
        Topology current = topology.get().orElse(null);
        if (current == null || current.getShards().isEmpty()) {
            return false;
        }
        MysqlException firstFailure = null;
        for (Shard shard : current.getServingShards()) {
            try {
                shardExecutor.accept(shard, session -> writeTag(session, current.getClusterId(), tag));
                return true;
            } catch (MysqlException e) {
                firstFailure = firstFailure == null ? e : firstFailure;
            }
        }
        throw new RingshiftException(
                RingshiftException.Kind.REFUSED,
                ErrorCode.ID_UNSAFE,
                "No shard could record the ID sequence '" + tag.name()
                        + "', which is required to recover from ZooKeeper data loss. "
                        + (firstFailure == null ? "" : firstFailure.getMessage()),
                firstFailure);
    }

    private static void writeTag(AdminConnection session, String clusterId, IdTag tag) {
        session.runInTransaction(() -> session.update(
                "INSERT INTO " + TABLE + " VALUES (?, ?, ?, ?) AS given (c, t, higher, newer) ON DUPLICATE KEY UPDATE"
                        + " document = IF(higher >= ceiling, newer, document), ceiling = GREATEST(ceiling, higher)",
                clusterId,
                tag.name(),
                tag.ceiling(),
                tag.toDocument().toJson()));
    }
}
