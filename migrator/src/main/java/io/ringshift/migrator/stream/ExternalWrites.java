package io.ringshift.migrator.stream;

import com.google.common.collect.Sets;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.binlog.BinaryJsonDecoder;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.binlog.QueryEventClassifier;
import io.ringshift.connectors.mysql.binlog.RowImage;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.quarantine.Quarantine;
import io.ringshift.migrator.quarantine.QuarantinedRow;
import io.ringshift.migrator.quarantine.QuarantinedRow.Reason;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Quarantines what the binlog shows an external writer storing in a shard's copy of a row. Replication from the owner
 * may overwrite that copy at any time, also before this sees the write, so the values come from the binlog itself.
 */
final class ExternalWrites {
    /** The objects through which a statement can write to a table that it does not name. */
    private static final String INDIRECT_WRITE_NAMES_SQL =
            "SELECT table_name FROM information_schema.tables WHERE table_type = 'VIEW' AND table_schema <> 'sys'"
                    + " UNION ALL SELECT event_object_table FROM information_schema.triggers WHERE trigger_schema <> 'sys'"
                    + " UNION ALL SELECT routine_name FROM information_schema.routines"
                    + " WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys'";

    private static final String BASE_TABLES_SQL = "SELECT table_name FROM information_schema.tables"
            + " WHERE table_type = 'BASE TABLE' AND table_schema = DATABASE()";

    private final AdminConnectionPool adminPool;
    private final Shard source;
    private final List<TargetApplier> appliers;
    private final Quarantine quarantine;
    private final List<QuarantinedRow> pending = new ArrayList<>();
    private final Map<BinlogPosition, String> pendingStatements = new HashMap<>();
    private long pendingStatementBytes;

    ExternalWrites(RebalanceOwnership ownership, Shard source, List<TargetApplier> appliers) {
        this.adminPool = ownership.getConnectionPool();
        this.source = source;
        this.appliers = appliers;
        this.quarantine = new Quarantine(adminPool, ownership.getTopology().getHomeShard());
    }

    /** Takes an insert or update of a row that the source does not own, or whose slot the image does not show. */
    void addWrite(RowImageExtractor extractor, @Nullable RowImage before, RowImage after) {
        ReplicatedTable table = extractor.getTable();
        RowKey key = extractor.extractKey(after, before);
        if (table.getRule().isDerived()
                || (extractor.extractSlot(after, before) == RowImageExtractor.UNKNOWN_SLOT && isOwnRow(table, key))) {
            return;
        }
        List<Column> columns = table.getColumns();
        byte[][] values = new byte[columns.size()][];

        Set<Integer> logged = new HashSet<>();
        for (int index = 0; index < values.length; index++) {
            Column column = columns.get(index);
            int position = table.getDefinition().columns().indexOf(column);
            RowImage image = after.hasColumn(position) ? after : before;
            // A partial JSON update logs a list of changes in place of the value.
            if (image == null
                    || !image.hasColumn(position)
                    || (column.getTypeFamily() == ColumnTypeFamily.JSON
                            && after.hasPartialJson()
                            && after.hasColumn(position))) {
                continue;
            }
            logged.add(index);
            byte[] value = image.getValue(position);

            if (value != null) {
                values[index] = value;
            }
        }
        Reason reason = before == null ? Reason.EXTERNAL_INSERT : Reason.EXTERNAL_UPDATE;
        pending.add(QuarantinedRow.create(
                source, table, key, reason, BinaryJsonDecoder.decodeJsonValues(columns, values), logged::contains));
    }

    /** Buffers an external write in statement format, if the source has copies. */
    synchronized void addStatement(String sql, BinlogPosition position) {
        if (appliers.stream()
                .anyMatch(applier -> applier.isAfterResumePosition(position)
                        && applier.getReplicationStream().hasCopiesOnSource())) {
            // The statements of an XA branch or a compressed transaction share one position.
            pendingStatements.merge(position, sql, (first, second) -> first + ";\n" + second);
            pendingStatementBytes += sql.length();
        }
    }

    synchronized long getPendingStatementBytes() {
        return pendingStatementBytes;
    }

    /**
     * Quarantines the buffered statements, except those that name a table outside {@code trackedTables} and nothing that
     * can reach one of them. Must run before a checkpoint passes them.
     */
    synchronized void commitStatements(Set<String> trackedTables) {
        if (pendingStatements.isEmpty()) {
            return;
        }
        // Read for each batch, because a view, function or trigger can be created while the job runs.
        Set<String> reachingNames = Sets.union(trackedTables, queryNames(INDIRECT_WRITE_NAMES_SQL));
        Set<String> baseTables = queryNames(BASE_TABLES_SQL);
        quarantine.addAll(pendingStatements.entrySet().stream()
                .filter(entry ->
                        mayNameAny(entry.getValue(), reachingNames) || !mayNameAny(entry.getValue(), baseTables))
                .map(entry ->
                        QuarantinedRow.createForStatement(source, entry.getKey().toString(), entry.getValue()))
                .toList());
        pendingStatements.clear();
        pendingStatementBytes = 0;
    }

    private Set<String> queryNames(String sql) {
        return Set.copyOf(Retry.get(() ->
                adminPool.call(source, session -> session.queryList(sql, row -> row.getString(1)))));
    }

    private static boolean mayNameAny(String sql, Set<String> names) {
        return names.stream().anyMatch(name -> QueryEventClassifier.mayName(sql, name));
    }

    private boolean isOwnRow(ReplicatedTable table, RowKey key) {
        SlotSet copiedSlots = appliers.stream()
                .map(TargetApplier::getReplicationStream)
                .map(stream -> stream.jobSlots().minus(stream.slots()))
                .reduce(SlotSet.NONE, SlotSet::plus);
        String condition = table.getKeys().buildMatchSql(key) + " AND NOT (" + table.buildSlotFilter(copiedSlots) + ")";
        return !Retry.get(() -> adminPool.call(
                        source,
                        session -> table.getKeys().find(session, source.getPhysicalName(table.getName()), condition)))
                .isEmpty();
    }

    /** Called after each event, so that no checkpoint passes a write that is not stored. */
    void commitPending() {
        quarantine.addAll(pending);
        pending.clear();
    }
}
