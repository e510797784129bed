package io.ringshift.cluster;

import com.google.common.cache.CacheBuilder;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.Grants;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/**
 * A connection that is registered on a shard. It is live while it holds its named lock, which the server releases only
 * after the connection's last transaction has ended.
 */
public record RegisteredConnection(String lock, String client, long connectionId) {
    public static final String TABLE = "_ringshift_connections";
    /** Prefix of a job runner's client name. Runners are fenced by their fencing token, not by the barrier. */
    public static final String RUNNER_PREFIX = "runner:";

    /** Prefix of a sync job's client name. A sync job reads the shard's epoch under a lock in each transaction. */
    public static final String SYNC_PREFIX = "sync:";

    private static final String IS_LIVE_SQL = "IS_USED_LOCK(lock_name) <=> connection_id";
    private static final int MAX_STALE_ROWS_PER_QUERY = 1000;

    /** The lock's prefix for an account with SYSTEM_USER. An operator cannot read another account's privileges. */
    private static final String SYSTEM_USER_LOCK_PREFIX = "ringshift-system-";

    /** Whether each {@code USER@HOST:PORT} has SYSTEM_USER. Entries expire, so that new connections reflect a later GRANT or REVOKE. */
    private static final Map<String, Boolean> SYSTEM_USER_CACHE = CacheBuilder.newBuilder()
            .expireAfterWrite(Duration.ofMinutes(1))
            .<String, Boolean>build()
            .asMap();

    public static void createTable(AdminConnection session) {
        session.update("CREATE TABLE IF NOT EXISTS " + TABLE + " (lock_name VARCHAR(64) NOT NULL PRIMARY KEY,"
                + " shard VARCHAR(64) NOT NULL, client VARCHAR(64) NOT NULL, connection_id BIGINT UNSIGNED NOT NULL)"
                + " ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin");
    }

    /**
     * Acquires the named lock and commits the registration. The caller may read its epoch or fencing token only
     * afterwards, so that either a barrier lists this connection, or this connection reads the barrier's epoch.
     */
    public static RegisteredConnection register(AdminConnection session, String shard, String client) {
        String lock = (hasSystemUser(session) ? SYSTEM_USER_LOCK_PREFIX : "ringshift-") + UUID.randomUUID();
        long id = session.queryLong("SELECT IF(GET_LOCK(?, 0), CONNECTION_ID(), 0)", lock);
        session.update("INSERT INTO " + TABLE + " VALUES (?, ?, ?, ?)", lock, shard, client, id);
        if (session.queryLong("SELECT IS_USED_LOCK(?) = ? AND CONNECTION_ID() = ?", lock, id, id) != 1) {
            throw RingshiftException.refused(
                    ErrorCode.SERVER_MISCONFIGURED,
                    session.getServerLabel() + " is behind a proxy that shares connections,"
                            + " so a connection cannot be fenced. Point the shard's URL at the server itself.");
        }
        return new RegisteredConnection(lock, client, id);
    }

    private static boolean hasSystemUser(AdminConnection session) {
        String accountAddress = session.getAccountAddress();
        // Not computeIfAbsent, whose lock would make other registrations wait for a stalled connection.
        Boolean hasPrivilege = SYSTEM_USER_CACHE.get(accountAddress);
        if (hasPrivilege == null) {
            hasPrivilege = Grants.ofCurrentUser(session, "").hasGlobalPrivilege("SYSTEM_USER");
            SYSTEM_USER_CACHE.put(accountAddress, hasPrivilege);
        }
        return hasPrivilege;
    }

    /** Whether only an account with SYSTEM_USER can kill it. */
    public boolean isSystemUser() {
        return lock.startsWith(SYSTEM_USER_LOCK_PREFIX);
    }

    public static List<RegisteredConnection> listLive(AdminConnection session, String shard) {
        return session.queryList(
                "SELECT lock_name, client, connection_id FROM " + TABLE + " WHERE shard = ? AND " + IS_LIVE_SQL,
                row -> new RegisteredConnection(row.getString(1), row.getString(2), row.getLong(3)),
                shard);
    }

    /** The id of every connection that has registered since before the current job began. */
    public static List<Long> listConnectionIds(AdminConnection session) {
        return session.queryList("SELECT connection_id FROM " + TABLE, row -> row.getLong(1));
    }

    public static List<String> listReleasedLocks(AdminConnection session, String shard) {
        return session.queryList(
                "SELECT lock_name FROM " + TABLE + " WHERE shard = ? AND NOT (" + IS_LIVE_SQL + ") LIMIT "
                        + MAX_STALE_ROWS_PER_QUERY,
                row -> row.getString(1),
                shard);
    }

    public static void deleteRegistrations(AdminConnection session, List<String> locks) {
        if (!locks.isEmpty()) {
            session.update(
                    "DELETE FROM " + TABLE + " WHERE lock_name IN (?" + ",?".repeat(locks.size() - 1) + ")",
                    locks.toArray());
        }
    }

    /** Whether a barrier must wait for it. */
    boolean isClient() {
        return !isRunner() && !client.startsWith(SYNC_PREFIX);
    }

    public boolean isRunner() {
        return client.startsWith(RUNNER_PREFIX);
    }

    /**
     * Kills {@code connections} and waits until they have ended: KILL returns immediately, and an in-flight commit can
     * still succeed.
     */
    public static void evict(AdminConnection session, Collection<RegisteredConnection> connections) {
        // Neither a lock nor a connection id belongs to one shard of the server.
        evict(BarrierCommands.of(session, ""), Scheduler.system(), connections);
    }

    static void evict(BarrierCommands commands, Scheduler scheduler, Collection<RegisteredConnection> connections) {
        connections.stream().filter(commands::isLive).forEach(commands::kill);
        for (RegisteredConnection connection : connections) {
            while (commands.isLive(connection)) {
                scheduler.sleep(2);
            }
        }
    }

    boolean isLive(AdminConnection session) {
        return session.queryLong("SELECT IS_USED_LOCK(?)", lock) == connectionId;
    }

    /** Ends a connection, through the procedure that Amazon RDS offers if the account may not KILL it. */
    public static void kill(AdminConnection session, long connectionId) {
        try {
            session.update("KILL CONNECTION " + connectionId);
        } catch (MysqlException denied) {
            if (denied.is(ErrorCategory.NO_CONNECTION_TO_KILL)) {
                return;
            }
            try {
                session.update("CALL mysql.rds_kill(" + connectionId + ")");
            } catch (MysqlException notRds) {
                throw denied.is(ErrorCategory.PRIVILEGE) ? explainDeniedKill(session, connectionId, denied) : denied;
            }
        }
    }

    private static RingshiftException explainDeniedKill(
            AdminConnection session, long connectionId, MysqlException denied) {
        // The server checks these two privileges in this order, and reports either with the same error.
        String privileges = Grants.ofCurrentUser(session, "").hasGlobalPrivilege("CONNECTION_ADMIN", "SUPER")
                ? "SYSTEM_USER"
                : "CONNECTION_ADMIN";
        return RingshiftException.failed(
                ErrorCode.PRIVILEGE_MISSING,
                session.getServerLabel() + ": cannot evict connection " + connectionId + " without the privilege "
                        + privileges
                        + ". Stop the client that holds it, or run: GRANT " + privileges + " ON *.* TO "
                        + Grants.readCurrentAccount(session) + ".",
                denied);
    }
}
