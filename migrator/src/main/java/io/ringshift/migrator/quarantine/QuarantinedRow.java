package io.ringshift.migrator.quarantine;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Objects;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One version of a row that was found on a shard that does not own it.
 *
 * @param rowId identifies the shard, table and key
 * @param versionId identifies {@code assignments}, so that finding a version twice stores it once
 * @param assignments the values, as the list that follows {@code INSERT INTO table SET}
 */
public record QuarantinedRow(
        String rowId, String versionId, String shard, String table, String rowKey, Reason reason, String assignments) {
    /** Why a row is in the quarantine. */
    public enum Reason {
        /** The shard's binlog shows that an external writer inserted it. */
        EXTERNAL_INSERT,
        /** The shard's binlog shows that an external writer updated it. */
        EXTERNAL_UPDATE,
        /** The shard's binlog shows a write in statement format. The entry holds the SQL text, not a row. */
        EXTERNAL_STATEMENT,
        /** It differed from the owner's row. It may be an unlogged write, or merely stale. */
        DIFFERED,
        /** It was on a shard that kept no copy of its slot. */
        MISPLACED
    }

    /** {@code hasColumn} selects the indexes in {@link ReplicatedTable#getColumns} for which {@code row} has a value. */
    public static QuarantinedRow create(
            Shard shard, ReplicatedTable table, RowKey key, Reason reason, Row row, IntPredicate hasColumn) {
        List<Column> columns = table.getColumns();
        String assignments = IntStream.range(0, columns.size())
                .filter(hasColumn)
                .mapToObj(index -> columns.get(index).getQuotedName() + " = "
                        + Objects.requireNonNullElseGet(
                                row.getExpression(index), () -> formatLiteral(columns.get(index), row.getValue(index))))
                .collect(Collectors.joining(", "));
        return new QuarantinedRow(
                computeDigest(shard.name() + "/" + table.getName() + "/" + key),
                computeDigest(assignments),
                shard.name(),
                table.getName(),
                table.getKeys().formatKey(key),
                reason,
                assignments);
    }

    /** Creates the entry for {@code sql}, which ends at {@code binlogPosition} and may have written to any table. */
    public static QuarantinedRow createForStatement(Shard shard, String binlogPosition, String sql) {
        return new QuarantinedRow(
                computeDigest(shard.name() + "/" + binlogPosition),
                computeDigest(sql),
                shard.name(),
                "*",
                binlogPosition,
                Reason.EXTERNAL_STATEMENT,
                sql);
    }

    /** Printable ASCII stays readable. Any other text is hexadecimal, which no character set or sql_mode alters. */
    private static String formatLiteral(Column column, byte @Nullable [] value) {
        if (value != null
                && (column.getTypeFamily() == ColumnTypeFamily.JSON
                        || column.charset().matches("utf8.*|latin1|ascii"))
                && column.getTypeFamily() != ColumnTypeFamily.ORDINAL) {
            String text = new String(value, ISO_8859_1);
            if (text.chars().allMatch(code -> code >= ' ' && code <= '~' && code != '\'' && code != '\\')) {
                return "'" + text + "'";
            }
        }
        return column.toLiteral(value);
    }

    private static String computeDigest(String text) {
        return Hashing.sha256().hashString(text, UTF_8).toString();
    }
}
