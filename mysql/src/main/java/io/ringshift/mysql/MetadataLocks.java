package io.ringshift.mysql;

import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * Runs statements that need an exclusive metadata lock. Every other statement on the table queues behind a pending
 * request for that lock, even after its client has died, so each attempt has a short timeout and is followed by a pause.
 */
public final class MetadataLocks {
    /** The {@code lock_wait_timeout} of one attempt. MySQL accepts no shorter one. */
    public static final int TIMEOUT_SECONDS = 1;

    public static final int MAX_ATTEMPTS = 6;

    private static final long INITIAL_PAUSE_MILLIS = 500;
    private static final long MAX_PAUSE_MILLIS = 4000;
    private static final int MAX_LISTED_BLOCKERS = 3;
    private static final Set<String> EXCLUSIVE_VERBS = Set.of("ALTER", "CREATE", "DROP", "LOCK", "RENAME", "TRUNCATE");
    private static final String HOLDERS_SQL =
            "SELECT t.processlist_id, t.processlist_user, t.processlist_host, t.processlist_command,"
                    + " t.processlist_time, l.object_schema, l.object_name, l.object_schema = DATABASE()"
                    + " FROM performance_schema.metadata_locks l"
                    + " JOIN performance_schema.threads t ON t.thread_id = l.owner_thread_id"
                    + " WHERE l.object_type = 'TABLE' AND l.lock_status = 'GRANTED'"
                    + " AND t.processlist_id <> CONNECTION_ID() ORDER BY t.processlist_time DESC";

    private record Holder(long connectionId, String description, String schema, String table, boolean inDatabase) {}

    private MetadataLocks() {}

    static boolean isRequiredBy(String sql) {
        DdlHeader header = DdlHeader.of(sql);
        return EXCLUSIVE_VERBS.contains(header.verb()) && !header.isTemporary();
    }

    /**
     * Runs {@code statement} until it gets its locks, under the session's current {@code lock_wait_timeout}.
     *
     * @param sql the text of {@code statement}, in which the blocked tables are looked up
     * @throws MysqlException with the last attempt's error code, and a message that names the blocking connections
     */
    public static <T> T runWithRetries(AdminConnection session, String sql, int maxAttempts, Supplier<T> statement) {
        long pauseMillis = INITIAL_PAUSE_MILLIS;
        for (int attempt = 1; ; attempt++) {
            try {
                return statement.get();
            } catch (MysqlException e) {
                if (!e.is(ErrorCategory.CONTENTION)) {
                    throw e;
                }
                if (attempt == maxAttempts) {
                    SQLException error = e.getSqlException();
                    String message = "Timed out waiting for a table's metadata lock (attempts: " + attempt + "). "
                            + describeBlockers(session, sql);
                    throw new MysqlException(
                            session.getServerLabel(),
                            new SQLException(message, error.getSQLState(), error.getErrorCode(), error));
                }
            }
            try {
                Thread.sleep(pauseMillis);
            } catch (InterruptedException e) {
                throw new CancellationException();
            }
            pauseMillis = Math.min(2 * pauseMillis, MAX_PAUSE_MILLIS);
        }
    }

    private static String describeBlockers(AdminConnection session, String sql) {
        List<Holder> holders;
        try {
            holders = readHolders(session, sql);
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.PRIVILEGE)) {
                throw e;
            }
            return "This account lacks SELECT on performance_schema, so the blocking connection cannot be identified."
                    + " Find the oldest open transaction in information_schema.innodb_trx, and end it.";
        }
        // A statement that names a trigger, or a table with foreign keys, also locks tables that it does not name.
        List<Holder> ofNamedTables = holders.stream()
                .filter(holder -> SqlQuoting.containsIdentifier(sql, holder.table()))
                .toList();
        List<Holder> blockers = ofNamedTables.isEmpty() ? holders : ofNamedTables;
        if (blockers.isEmpty()) {
            return "No connection holds it now; check XA RECOVER for a prepared transaction.";
        }
        return blockers.stream()
                .map(Holder::description)
                .distinct()
                .limit(MAX_LISTED_BLOCKERS)
                .collect(Collectors.joining(
                        "; ",
                        "Blocked by ",
                        ". End that transaction, or run KILL " + blockers.get(0).connectionId()
                                + " on this server to roll it back."));
    }

    /** Longest wait first. The statements of the holders are not read, because they contain the application's values. */
    private static List<Holder> readHolders(AdminConnection session, String sql) {
        return session
                .queryList(
                        HOLDERS_SQL,
                        row -> new Holder(
                                row.getLong(1),
                                "connection " + row.getLong(1) + " (" + row.getString(2) + "@" + row.getString(3) + ", "
                                        + row.getString(4) + " for " + row.getLong(5) + " s) on table "
                                        + row.getString(7),
                                row.getString(6),
                                row.getString(7),
                                row.getBoolean(8)))
                .stream()
                .filter(holder -> holder.inDatabase() || SqlQuoting.containsIdentifier(sql, holder.schema()))
                .toList();
    }
}
