package io.ringshift.migrator.plan;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Estimates the size of the registered tables on one shard: counts rows in small tables, and uses server statistics for
 * large ones.
 */
final class TableSizeEstimator {
    static final int MAX_COUNTED_ROWS = 100_000;

    record Size(long rows, long bytes) {
        static final Size NONE = new Size(0, 0);

        Size plus(Size other) {
            return new Size(rows + other.rows, bytes + other.bytes);
        }
    }

    private final long[] countedRows = new long[SlotHash.COUNT];
    private final double[] countedBytes = new double[SlotHash.COUNT];
    private Size estimatedSize = Size.NONE;
    private Size broadcastSize = Size.NONE;

    private TableSizeEstimator() {}

    static TableSizeEstimator measure(AdminConnection session, Topology topology, Shard shard) {
        DatabaseSchema schema = DatabaseSchema.read(session);
        TableSizeEstimator estimator = new TableSizeEstimator();
        for (TableRule rule : topology.getRingTables()) {
            if (rule.isSharded() || shard.equals(topology.getHomeShard())) {
                estimator.addTable(
                        session,
                        rule.key(),
                        schema.find(shard.getPhysicalName(rule.name()))
                                .orElseThrow(() -> RingshiftException.refused(
                                        ErrorCode.TABLE_NOT_FOUND,
                                        session.getServerLabel() + " has no table " + shard.getPhysicalName(rule.name())
                                                + ". Restore it, or run 'table remove " + rule.name() + "'.")));
            }
        }
        return estimator;
    }

    private void addTable(AdminConnection session, @Nullable ShardKey key, TableDefinition table) {
        String slot = key == null ? "0" : key.type().buildSlotSql(SqlQuoting.quote(key.column()));
        // The estimate may be far too low just after a bulk load, so the count has a LIMIT.
        List<Map.Entry<Integer, Long>> counts = table.estimatedRows() > 2 * MAX_COUNTED_ROWS
                ? List.of(Map.entry(0, table.estimatedRows()))
                : session.queryList(
                        "SELECT slot, COUNT(*) FROM (SELECT " + slot + " AS slot FROM " + SqlQuoting.quote(table.name())
                                + " LIMIT " + (MAX_COUNTED_ROWS + 1) + ") sample GROUP BY slot",
                        row -> Map.entry(row.getInt(1), row.getLong(2)));
        long countedRowCount = counts.stream().mapToLong(Map.Entry::getValue).sum();
        boolean isExact = countedRowCount <= MAX_COUNTED_ROWS;
        Size tableSize = new Size(
                isExact ? countedRowCount : Math.max(countedRowCount, table.estimatedRows()),
                countedRowCount == 0 ? 0 : table.estimatedBytes());
        if (key == null) {
            broadcastSize = broadcastSize.plus(tableSize);
        } else if (isExact) {
            counts.forEach(count -> {
                countedRows[count.getKey()] += count.getValue();
                countedBytes[count.getKey()] += tableSize.bytes() * (count.getValue() / (double) countedRowCount);
            });
        } else {
            estimatedSize = estimatedSize.plus(tableSize);
        }
    }

    /** The sharded rows in {@code slots}, on a shard that holds the rows of {@code storedSlots}. */
    Size estimateShardedSize(SlotSet slots, SlotSet storedSlots) {
        double fraction = slots.size() / (double) Math.max(1, storedSlots.size());
        return new Size(
                Math.round(estimatedSize.rows() * fraction)
                        + slots.stream().mapToLong(slot -> countedRows[slot]).sum(),
                Math.round(estimatedSize.bytes() * fraction
                        + slots.stream().mapToDouble(slot -> countedBytes[slot]).sum()));
    }

    Size getBroadcastSize() {
        return broadcastSize;
    }
}
