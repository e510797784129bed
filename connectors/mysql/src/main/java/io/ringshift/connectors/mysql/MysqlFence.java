package io.ringshift.connectors.mysql;

import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.replication.Fence;
import io.ringshift.ring.Shard;
import java.util.Map;
import java.util.stream.Collectors;

/** The {@link Fence} of one job in one MySQL database. Runners are found by their {@link RegisteredConnection}s. */
public final class MysqlFence extends Fence<AdminConnection, RuntimeException> {
    private final Shard server;
    private final String table;
    private final String keyColumns;
    private final String keyValues;
    private final String fromClause;
    private final String clientPrefix;
    private final Runnable requireOwnership;

    /**
     * @param key the primary key of the token's row in {@code table}, by column name
     * @param clientPrefix what precedes the token in the client name of the job's connections
     * @param requireOwnership throws if the job has been taken over; runs while another runner holds the token's lock
     */
    public MysqlFence(
            Shard server,
            String table,
            Map<String, String> key,
            String clientPrefix,
            long fencingToken,
            Runnable requireOwnership) {
        super(fencingToken);
        this.server = server;
        this.table = table;
        this.keyColumns = String.join(", ", key.keySet());
        this.keyValues = key.values().stream().map(SqlQuoting::toStringLiteral).collect(Collectors.joining(", "));
        this.fromClause = key.entrySet().stream()
                .map(column -> column.getKey() + " = " + SqlQuoting.toStringLiteral(column.getValue()))
                .collect(Collectors.joining(" AND ", " FROM " + table + " WHERE ", ""));
        this.clientPrefix = clientPrefix;
        this.requireOwnership = requireOwnership;
    }

    /** Disables guarded triggers and foreign key checks, so that a child row can be written before its parent. */
    public static void enableReplicationMode(Shard shard, AdminConnection connection) {
        connection.update("SET @ringshift_mover = ?, foreign_key_checks = 0", shard.name());
    }

    /** Registers a new connection before it reads the token, so that a later runner either kills it or is seen by it. */
    public void registerConnection(AdminConnection connection) {
        RegisteredConnection.register(connection, server.name(), clientPrefix + fencingToken);
        requireToken(connection, false);
    }

    @Override
    protected void evictEarlierRunners(AdminConnection connection) {
        RegisteredConnection.evict(
                connection,
                RegisteredConnection.listLive(connection, server.name()).stream()
                        .filter(other -> other.client().startsWith(clientPrefix)
                                && Long.parseLong(other.client().substring(clientPrefix.length())) < fencingToken)
                        .toList());
    }

    @Override
    protected boolean tryStoreToken(AdminConnection connection) {
        connection.update("SET innodb_lock_wait_timeout = 1");
        try {
            connection.update(
                    "INSERT INTO " + table + " (" + keyColumns + ", fence) VALUES (" + keyValues
                            + ", ?) ON DUPLICATE KEY UPDATE fence = GREATEST(fence, ?)",
                    fencingToken,
                    fencingToken);
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.CONTENTION)) {
                throw e;
            }
            requireOwnership.run();
            return false;
        }
        connection.update("SET innodb_lock_wait_timeout = DEFAULT");
        return true;
    }

    @Override
    protected long readToken(AdminConnection connection, boolean isLocking) {
        return connection.queryLong("SELECT fence" + fromClause + (isLocking ? " LOCK IN SHARE MODE" : ""));
    }

    /** Deletes the token, so that no existing runner can write. */
    public void revokeToken(AdminConnection connection) {
        connection.update("DELETE" + fromClause);
    }
}
