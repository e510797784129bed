package io.ringshift.admin.table;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MetadataLocks;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.Topology;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Runs a {@link TableRename} for the shards of one server, on the one connection that holds their rename locks. */
final class RenameSession implements AutoCloseable {
    private static final int ER_LOCK_WAIT_TIMEOUT = 1205;

    private final AdminConnection session;
    private final List<Shard> shards;
    private final TableRename rename;

    RenameSession(AdminConnectionPool adminPool, List<Shard> shards, TableRename rename) {
        this.session = adminPool.openServer(shards.get(0));
        this.shards = shards;
        this.rename = rename;
    }

    /** Creates each shard's marker table, unless the shard has one. */
    void createMarkers() {
        for (Shard shard : shards) {
            if (!hasTable(session, shard, rename.getDoneMarker(shard))) {
                session.update("CREATE /* ringshift */ TABLE IF NOT EXISTS "
                        + qualifyName(shard, rename.getPendingMarker(shard)) + " (id INT PRIMARY KEY) ENGINE = InnoDB");
            }
        }
    }

    /** Acquires the rename locks. If this process then stalls for longer than {@code idleTimeout}, the server frees them. */
    void acquireLocks(Topology topology, Duration idleTimeout) {
        session.update("SET lock_wait_timeout = " + MetadataLocks.TIMEOUT_SECONDS + ", wait_timeout = "
                + (idleTimeout.toSeconds() + 1));
        for (Shard shard : shards) {
            String lock = TableRename.getLockName(topology, shard);
            if (session.queryLong("SELECT GET_LOCK(?, ?)", lock, MetadataLocks.TIMEOUT_SECONDS) != 1) {
                throw new MysqlException(
                        session.getServerLabel(),
                        new SQLException("Another session holds the lock " + lock, "HY000", ER_LOCK_WAIT_TIMEOUT));
            }
        }
    }

    void releaseLocks() {
        session.update("DO RELEASE_ALL_LOCKS()");
        session.update("SET " + AdminConnection.LONG_TIMEOUT_SETTINGS);
    }

    /** Renames the tables of each shard that has not been renamed, in one atomic statement per shard. */
    void renameTables() {
        for (Shard shard : shards) {
            if (!hasTable(session, shard, rename.getDoneMarker(shard))) {
                // Not marked as ringshift's own DDL: a binlog streamer of these tables must not skip it.
                session.update("RENAME TABLE " + String.join(", ", buildClauses(shard)));
            }
        }
    }

    private List<String> buildClauses(Shard shard) {
        List<String> clauses = new ArrayList<>();
        List<String> finalClauses = new ArrayList<>();
        for (Map.Entry<String, String> names : rename.getNewNames(shard).entrySet()) {
            if (hasTable(session, shard, names.getKey())) {
                String temporaryName = "_ringshift_tmp" + clauses.size() + shard.suffix();
                clauses.add(buildClause(shard, names.getKey(), temporaryName));
                finalClauses.add(buildClause(shard, temporaryName, names.getValue()));
            }
        }
        clauses.addAll(finalClauses);
        clauses.add(buildClause(shard, rename.getPendingMarker(shard), rename.getDoneMarker(shard)));
        return clauses;
    }

    private static String buildClause(Shard shard, String oldName, String newName) {
        return qualifyName(shard, oldName) + " TO " + qualifyName(shard, newName);
    }

    static String qualifyName(Shard shard, String table) {
        return SqlQuoting.quote(ShardIdentityValidator.getDatabaseName(shard)) + "." + SqlQuoting.quote(table);
    }

    /** Whether the database of {@code shard}, which need not exist, has the physical table {@code table}. */
    static boolean hasTable(AdminConnection session, Shard shard, String table) {
        return session.queryLong(
                        "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
                        ShardIdentityValidator.getDatabaseName(shard),
                        table)
                > 0;
    }

    @Override
    public void close() {
        session.close();
    }
}
