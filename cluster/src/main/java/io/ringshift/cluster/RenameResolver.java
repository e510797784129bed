package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.Topology;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * The client's half of a {@link TableRename}. If the freeze ends before the rename is committed, any subset of the
 * shards may have been renamed, and this class reads each shard's marker table to find out which.
 *
 * <p>A shard is renamed only by a session that acquired the shard's rename lock while the freeze was in effect. So once
 * that lock is free after the freeze, the shard's names cannot change until the next freeze.
 */
final class RenameResolver {
    private static final long POLL_INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private final Scheduler scheduler;
    private final Map<String, ShardState> stateByShard = new ConcurrentHashMap<>();

    /** {@code schemaEpoch} rises whenever a freeze ends while a rename is pending. */
    private record ShardState(long schemaEpoch, boolean renamed) {}

    RenameResolver(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    /** Returns {@code route} with each connection's shard carrying the physical table names that the shard has now. */
    ShardConnections resolveNames(ShardConnections route, long deadlineNanos) throws SQLException {
        Topology topology = route.topology();
        TableRename rename = topology.getPendingRename();
        if (rename == null) {
            return route;
        }
        List<ShardConnections.ShardConnection> resolvedConnections = new ArrayList<>();
        for (ShardConnections.ShardConnection shardConnection : route.connections()) {
            ShardState state = stateByShard.get(shardConnection.shard().name());
            if (state == null || state.schemaEpoch() != topology.getSchemaEpoch()) {
                state = new ShardState(
                        topology.getSchemaEpoch(), isRenamed(shardConnection, topology, rename, deadlineNanos));
                stateByShard.put(shardConnection.shard().name(), state);
            }
            resolvedConnections.add(new ShardConnections.ShardConnection(
                    shardConnection.shard().resolveRename(rename, state.renamed()),
                    shardConnection.connection(),
                    shardConnection.filter()));
        }
        return new ShardConnections(topology, resolvedConnections);
    }

    private boolean isRenamed(
            ShardConnections.ShardConnection shardConnection, Topology topology, TableRename rename, long deadlineNanos)
            throws SQLException {
        Shard shard = shardConnection.shard();
        AdminConnection session =
                AdminConnection.wrap(AdminConnectionPool.describe(shard), shardConnection.connection());
        try {
            while (session.queryLong("SELECT IS_FREE_LOCK(?)", TableRename.getLockName(topology, shard)) == 0) {
                if (deadlineNanos - scheduler.nanoTime() <= 0) {
                    throw new SQLTransientException(
                            "Statement not sent: timed out waiting for RENAME TABLE on shard " + shard.name() + ".",
                            "HYT00");
                }
                scheduler.await(new CountDownLatch(1), POLL_INTERVAL_NANOS);
            }
            List<String> markers = session.queryList(
                    "SELECT table_name FROM information_schema.tables"
                            + " WHERE table_schema = DATABASE() AND table_name IN (?, ?)",
                    row -> row.getString(1),
                    rename.getPendingMarker(shard),
                    rename.getDoneMarker(shard));
            if (markers.isEmpty()) {
                throw new SQLException(
                        "Statement not sent: a table rename is incomplete, and the marker table "
                                + rename.getPendingMarker(shard) + " is not visible on shard " + shard.name()
                                + ". Run 'table align-names' to finish the rename.",
                        "HY000");
            }
            return markers.stream().anyMatch(rename.getDoneMarker(shard)::equalsIgnoreCase);
        } catch (MysqlException e) {
            throw e.getSqlException();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new SQLTransientException("Statement not sent: interrupted during a table rename.", "70100", e);
        }
    }
}
