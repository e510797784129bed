package io.ringshift.migrator.quarantine;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Suppliers;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.row.RowCodec;
import io.ringshift.connectors.mysql.row.RowWriter;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowSource;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The quarantine table. New rows go to the home shard, which outlives an emptied shard. No command purges it. */
public final class Quarantine {
    public static final String TABLE = "_ringshift_quarantine";
    private static final String FORMAT = "format 1";
    private static final String MATCHES_VERSION = " WHERE row_id = ? AND version_id = ?";

    private final AdminConnectionPool adminPool;
    private final Shard home;
    private final Supplier<TableDefinition> definition;

    public Quarantine(AdminConnectionPool adminPool, Shard home) {
        this.adminPool = adminPool;
        this.home = home;
        this.definition = Suppliers.memoize(() -> adminPool.call(home, Quarantine::createTable));
    }

    private static TableDefinition createTable(AdminConnection session) {
        if (!tableExists(session)) {
            session.update("CREATE TABLE IF NOT EXISTS " + TABLE + " (row_id CHAR(64) NOT NULL,"
                    + " version_id CHAR(64) NOT NULL, shard VARCHAR(64) NOT NULL, table_name VARCHAR(64) NOT NULL,"
                    + " row_key TEXT NOT NULL, reason VARCHAR(32) NOT NULL, assignments LONGTEXT NOT NULL,"
                    + " quarantined_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),"
                    + " PRIMARY KEY (row_id, version_id)) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin"
                    + " COMMENT = '" + FORMAT + "'");
        }
        return DatabaseSchema.readTable(session, TABLE);
    }

    private static boolean tableExists(AdminConnection session) {
        Optional<String> format = session.queryString(
                "SELECT table_comment FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
                TABLE);
        if (format.isPresent() && !format.get().equals(FORMAT)) {
            throw RingshiftException.refused(
                    ErrorCode.UNSUPPORTED_FORMAT_VERSION,
                    session.getServerLabel() + " has " + TABLE + " in '" + format.get() + "', and this release reads '"
                            + FORMAT + "'. Upgrade ringshift.");
        }
        return format.isPresent();
    }

    /** Commits {@code rows}. A version that is already stored keeps its reason. */
    public void addAll(List<QuarantinedRow> rows) {
        if (rows.isEmpty()) {
            return;
        }
        Retry.get(() -> {
            TableDefinition table = definition.get();
            return adminPool.call(home, session -> session.runInTransaction(() -> insertMissing(session, table, rows)));
        });
    }

    private static long insertMissing(AdminConnection session, TableDefinition table, List<QuarantinedRow> rows) {
        RowKeySqlBuilder keys = new RowKeySqlBuilder(table);
        Map<RowKey, Row> missing = new HashMap<>();
        rows.forEach(row -> missing.putIfAbsent(toKey(row), toRow(row)));
        keys.buildMatchSql(missing.keySet())
                .forEach(condition -> keys.find(session, TABLE, condition).forEach(missing::remove));
        // All columns but quarantined_at, which has a default.
        RowCodec codec = new RowCodec(table.columns().subList(0, table.columns().size() - 1), false);
        return new RowWriter(
                        session,
                        codec,
                        keys,
                        TABLE,
                        "TRUE",
                        reason -> RingshiftException.failed(
                                ErrorCode.ROW_REJECTED,
                                session.getServerLabel() + " cannot store a row in " + TABLE + ": " + reason
                                        + ". Raise max_allowed_packet, and run the command again."))
                .upsert(RowSource.of(missing.values()));
    }

    private static RowKey toKey(QuarantinedRow row) {
        return new RowKey(row.rowId().getBytes(UTF_8), row.versionId().getBytes(UTF_8));
    }

    private static Row toRow(QuarantinedRow row) {
        return new Row(Stream.of(
                        row.rowId(),
                        row.versionId(),
                        row.shard(),
                        row.table(),
                        row.rowKey(),
                        row.reason().name(),
                        row.assignments())
                .map(text -> text.getBytes(UTF_8))
                .toArray(byte[][]::new));
    }

    /** Whether the binlog showed an external writer inserting this row, and writing this version of it. */
    boolean isExternalInsert(String rowId, String versionId) {
        return adminPool.call(
                        home,
                        session -> session.queryLong(
                                "SELECT MAX(reason = 'EXTERNAL_INSERT') AND MAX(version_id = ? AND reason LIKE 'EXTERNAL%')"
                                        + " FROM " + TABLE + " WHERE row_id = ?",
                                versionId,
                                rowId))
                != 0;
    }

    Optional<String> readAssignments(String rowId, String versionId) {
        return adminPool.call(
                home,
                session -> session.queryString("SELECT assignments FROM " + TABLE + MATCHES_VERSION, rowId, versionId));
    }

    /**
     * Removes a version that is on its owner now, and the insert of which it is an update. If the key was inserted more
     * than once, the other inserts are different rows, and stay.
     */
    void removeRestored(String rowId, String versionId) {
        adminPool.run(home, session -> {
            long insertCount = session.queryLong(
                    "SELECT COUNT(*) FROM " + TABLE + " WHERE row_id = ? AND reason = 'EXTERNAL_INSERT'", rowId);
            session.update(
                    "DELETE FROM " + TABLE
                            + " WHERE row_id = ? AND (version_id = ? OR reason = 'EXTERNAL_INSERT' AND ? = 1)",
                    rowId,
                    versionId,
                    insertCount);
        });
    }

    /** One message for each shard that has quarantined rows. A former home shard keeps the rows quarantined while it was the home shard. */
    public static List<String> findWarnings(AdminConnectionPool adminPool, List<Shard> shards) {
        return ParallelTasks.map(shards, shard -> describeRows(adminPool, shard)).stream()
                .flatMap(Optional::stream)
                .toList();
    }

    private static Optional<String> describeRows(AdminConnectionPool adminPool, Shard shard) {
        try {
            List<String> counts = adminPool.call(
                    shard,
                    session -> !tableExists(session)
                            ? List.of()
                            : session.queryList(
                                    "SELECT COUNT(*), table_name FROM " + TABLE
                                            + " GROUP BY table_name ORDER BY table_name",
                                    row -> row.getLong(1) + " of " + row.getString(2)));
            return counts.isEmpty()
                    ? Optional.empty()
                    : Optional.of("The table " + TABLE + " on shard " + shard.name()
                            + " has rows that were found on a shard that does not own them: "
                            + String.join(", ", counts)
                            + ". Apply those that you need through the driver, then delete them from that table.");
        } catch (MysqlException unreadable) {
            // Other checks report a shard that is down, and a new shard has no database yet.
            return Optional.empty();
        }
    }
}
