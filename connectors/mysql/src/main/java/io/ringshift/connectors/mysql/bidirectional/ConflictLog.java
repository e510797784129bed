package io.ringshift.connectors.mysql.bidirectional;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.connectors.mysql.pipeline.ChangeEvent;
import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.replication.job.SyncState;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Stores a two-way job's applied offsets and conflict records. Both are written in the same transaction as the changes
 * they describe, so a crash cannot apply a change twice or lose a conflict record.
 */
final class ConflictLog {
    static final String CONFLICT_TABLE = "_ringshift_conflicts";

    private final String jobId;
    private final String jobName;

    ConflictLog(SyncState state) {
        this.jobId = state.getId();
        this.jobName = state.getName();
    }

    static void createConflictTable(AdminConnection source) {
        source.update("CREATE TABLE IF NOT EXISTS " + CONFLICT_TABLE
                + " (number BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, job VARCHAR(64) NOT NULL, table_name VARCHAR(64) NOT NULL,"
                + " row_key TEXT NOT NULL, lost_row LONGTEXT, found_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, unsettled TEXT)"
                + " ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin");
    }

    /**
     * Returns the {@code changes} not yet applied to {@code table}. Locks the offset row, which serializes such
     * transactions.
     */
    List<ChangeEvent> filterUnappliedChanges(
            AdminConnection connection, String table, SourceOffset endOffset, List<ChangeEvent> changes) {
        return connection
                .queryFirst(
                        "SELECT file, position FROM " + FencedMysqlWriter.ORIGIN_TAG_TABLE
                                + " WHERE job = ? AND name = ? AND server_uuid = ? FOR UPDATE",
                        row -> new BinlogPosition(row.getString(1), row.getLong(2)),
                        jobId,
                        table,
                        BinlogOffset.from(endOffset).serverUuid())
                .map(applied -> changes.stream()
                        .filter(change -> change.endPosition().isAfter(applied))
                        .toList())
                .orElse(changes);
    }

    void saveAppliedOffset(AdminConnection connection, String table, SourceOffset endOffset) {
        BinlogOffset binlogOffset = BinlogOffset.from(endOffset);
        connection.update(
                "REPLACE INTO " + FencedMysqlWriter.ORIGIN_TAG_TABLE + " VALUES (?, ?, 0, ?, ?, ?)",
                jobId,
                table,
                binlogOffset.serverUuid(),
                binlogOffset.position().file(),
                binlogOffset.position().offset());
    }

    /**
     * Records a conflict with the losing row as SQL literals. {@code losingRow} is null if the losing change was a delete.
     */
    void recordConflict(AdminConnection source, TableMapping mapping, RowKey key, @Nullable Row losingRow) {
        String values = losingRow == null
                ? null
                : IntStream.range(0, losingRow.size())
                        .mapToObj(i -> mapping.getColumns().get(i).getQuotedName() + " = "
                                + toSqlLiteral(mapping.getColumns().get(i), losingRow.getValue(i)))
                        .collect(Collectors.joining(", "));
        source.update(
                "INSERT INTO " + CONFLICT_TABLE
                        + " (job, table_name, row_key, lost_row, unsettled) VALUES (?, ?, ?, ?, ?)",
                jobName,
                mapping.getName(),
                mapping.formatKey(key),
                values,
                key.toString());
    }

    private static String toSqlLiteral(Column column, byte @Nullable [] value) {
        String text = value == null ? "" : new String(value, UTF_8);
        return value != null
                        && ValueNormalizer.isText(column)
                        && column.getTypeFamily() != ColumnTypeFamily.ORDINAL
                        && text.matches("[ -&(-\\[\\]-~]*")
                ? "'" + text + "'"
                : column.toLiteral(value);
    }

    /** Returns the keys of {@code table} for which the target may still hold the losing row. */
    List<RowKey> readUnresolvedKeys(AdminConnection source, String table) {
        return source.queryList(
                "SELECT unsettled FROM " + CONFLICT_TABLE
                        + " WHERE job = ? AND table_name = ? AND unsettled IS NOT NULL",
                row -> RowKey.parse(row.getString(1)),
                jobName,
                table);
    }

    long readLatestConflictNumber(AdminConnection source) {
        return source.queryLong("SELECT MAX(number) FROM " + CONFLICT_TABLE);
    }

    void markResolved(AdminConnection source, long after, long upTo) {
        source.update(
                "UPDATE " + CONFLICT_TABLE + " SET unsettled = NULL WHERE job = ? AND number > ? AND number <= ?",
                jobName,
                after,
                upTo);
    }
}
