package io.ringshift.migrator.plan;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.stream.Collectors;

/** The rows in each slot and the length of their values, from one pass over every sharded row, without locks. */
final class SlotSizes {
    final long[] bytes = new long[SlotHash.COUNT];
    private final long[] rows = new long[SlotHash.COUNT];

    private SlotSizes() {}

    static SlotSizes measure(AdminConnectionPool adminPool, Topology topology) {
        SlotSizes sizes = new SlotSizes();
        ParallelTasks.forEach(
                topology.getOwners(),
                shard -> ReplicatedTable.getAll(topology, shard, adminPool.call(shard, DatabaseSchema::read)).stream()
                        .filter(table -> table.getRule().isSharded())
                        .forEach(table -> sizes.addTable(adminPool, shard, table)));
        return sizes;
    }

    private void addTable(AdminConnectionPool adminPool, Shard shard, ReplicatedTable table) {
        ShardKey key = table.getRule().requireShardKey();
        String length = table.getDefinition().columns().stream()
                .filter(column -> !column.virtual())
                .map(SlotSizes::buildLengthSql)
                .collect(Collectors.joining(" + "));
        String select = "SELECT " + key.type().buildSlotSql(SqlQuoting.quote(key.column()))
                + " AS _ringshift_slot, COUNT(*), SUM(" + length + ") FROM "
                + SqlQuoting.quote(shard.getPhysicalName(table.getName())) + " WHERE ";
        table.forEachRange(adminPool, shard, range -> {
            for (long[] sum : adminPool.call(
                    shard,
                    session -> session.queryList(select + range + " GROUP BY _ringshift_slot", row ->
                            new long[] {row.getLong(1), row.getLong(2), row.getLong(3)}))) {
                // Each shard's thread writes only that shard's slots.
                if (shard.slots().contains((int) sum[0])) {
                    rows[(int) sum[0]] += sum[1];
                    bytes[(int) sum[0]] += sum[2];
                }
            }
            return true;
        });
    }

    private static String buildLengthSql(Column column) {
        return "IFNULL(LENGTH(" + column.getQuotedName() + "), 0)";
    }

    TableSizeEstimator.Size getSize(SlotSet slots) {
        return new TableSizeEstimator.Size(
                slots.stream().mapToLong(slot -> rows[slot]).sum(),
                slots.stream().mapToLong(slot -> bytes[slot]).sum());
    }
}
