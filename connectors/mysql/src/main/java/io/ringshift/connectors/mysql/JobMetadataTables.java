package io.ringshift.connectors.mysql;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;

/**
 * Tables that store a job's state on the shards. A transaction whose first write is to {@link #RANGES} or
 * {@link #STREAMS} belongs to the rebalance process, and no binlog streamer replicates it.
 */
public final class JobMetadataTables {
    /** The fencing token. */
    public static final String RUNNER = "_ringshift_runner";
    /** A counter, updated only to write a marker transaction to the binlog. */
    public static final String MARKS = "_ringshift_marks";
    /** The ranges that have been copied to this shard. */
    public static final String RANGES = "_ringshift_ranges";
    /** The binlog position that this shard has applied from each source. */
    public static final String STREAMS = "_ringshift_streams";

    private static final String NAME_COLUMN_TYPE = " VARCHAR(64) NOT NULL";

    /** A versioned offset with its GTID set. Invisible, because earlier releases insert without naming the columns. */
    private static final String DOCUMENT_COLUMN = "document MEDIUMTEXT /*!80023 INVISIBLE */";

    private static final int DUPLICATE_COLUMN = 1060;

    private JobMetadataTables() {}

    public static void install(AdminConnection session) {
        long tableCount = session.queryLong(
                "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
                STREAMS);
        if (tableCount == 0) {
            createTable(session, RUNNER, "shard" + NAME_COLUMN_TYPE + " PRIMARY KEY, fence BIGINT NOT NULL");
            installMarkerTable(session);
            createTable(
                    session,
                    RANGES,
                    "job" + NAME_COLUMN_TYPE + ", shard" + NAME_COLUMN_TYPE + ", origin" + NAME_COLUMN_TYPE
                            + ", table_name" + NAME_COLUMN_TYPE
                            + ", number BIGINT NOT NULL, after_key TEXT, last_key TEXT, row_count BIGINT NOT NULL,"
                            + " PRIMARY KEY (job, shard, origin, table_name, number)");
            createTable(
                    session,
                    STREAMS,
                    "job" + NAME_COLUMN_TYPE + ", shard" + NAME_COLUMN_TYPE + ", origin" + NAME_COLUMN_TYPE
                            + ", server_uuid CHAR(36) NOT NULL,"
                            + " file VARCHAR(512) NOT NULL, position BIGINT NOT NULL, outsider TEXT, stray TEXT,"
                            + " writes BIGINT NOT NULL, " + DOCUMENT_COLUMN + ", PRIMARY KEY (job, shard, origin)");
        }
    }

    /** Upgrades the tables of an earlier release. Its runners must be fenced, or their transactions could block this. */
    public static void migrate(AdminConnection session) {
        try {
            if (session.queryString("SHOW COLUMNS FROM " + STREAMS + " LIKE 'document'")
                    .isEmpty()) {
                session.update("ALTER /* ringshift */ TABLE " + STREAMS + " ADD COLUMN " + DOCUMENT_COLUMN);
            }
        } catch (MysqlException e) {
            // Another shard in the same database may have been first.
            if (e.getSqlException().getErrorCode() != DUPLICATE_COLUMN) {
                throw e;
            }
        }
    }

    /** Makes {@link #commitMarker} work in the session's database. */
    public static void installMarkerTable(AdminConnection session) {
        createTable(session, MARKS, "shard" + NAME_COLUMN_TYPE + " PRIMARY KEY, mark BIGINT NOT NULL");
    }

    /**
     * Tags the open transaction as written by the rebalance process, when it does not begin with a range or checkpoint
     * write.
     */
    public static void tagTransaction(AdminConnection session, String job, String shard) {
        session.update(
                "INSERT INTO " + RANGES
                        + " VALUES (?, ?, '', '', 0, NULL, NULL, 0) ON DUPLICATE KEY UPDATE row_count = row_count + 1",
                job,
                shard);
    }

    /** Whether a write to {@code table} tags the rest of its transaction as written by the rebalance process. */
    public static boolean tagsTransaction(String table) {
        return table.equals(STREAMS) || table.equals(RANGES);
    }

    private static void createTable(AdminConnection session, String table, String columns) {
        session.update("CREATE TABLE IF NOT EXISTS " + table + " (" + columns
                + ") ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin");
    }

    /**
     * Commits a marker transaction. A transaction appears in the binlog before it is visible to SELECT; commits finish
     * in binlog order, so once this returns, every earlier binlog transaction is visible.
     */
    public static void commitMarker(AdminConnection session, String shard) {
        session.update("INSERT INTO " + MARKS + " VALUES (?, 1) ON DUPLICATE KEY UPDATE mark = mark + 1", shard);
    }

    /** Deletes a finished job's range and checkpoint rows on {@code shard}, and returns the row count. */
    public static long deleteJobRows(AdminConnection session, String job, String shard) {
        return session.update("DELETE FROM " + RANGES + " WHERE job = ? AND shard = ?", job, shard)
                + session.update("DELETE FROM " + STREAMS + " WHERE job = ? AND shard = ?", job, shard);
    }
}
