package io.ringshift.migrator;

import com.google.common.collect.Iterables;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.quarantine.RowRescue;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.verify.RowDifference;
import io.ringshift.verify.RowDifference.Kind;
import io.ringshift.verify.VerificationResult;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;

/** Finds rows that are on a shard that must not hold them, or that their ID does not route to. */
final class MisplacedRowScanner {
    private MisplacedRowScanner() {}

    /** Reads every row of the sharded tables among {@code tables}. Of the ring's, only {@code allowedSlots} may be there. */
    static VerificationResult scan(
            AdminConnectionPool adminPool,
            Shard shard,
            List<ReplicatedTable> tables,
            SlotSet allowedSlots,
            LongConsumer afterRange) {
        List<RowDifference> differences = new ArrayList<>();
        AtomicLong rowCount = new AtomicLong();
        for (ReplicatedTable table :
                Iterables.filter(tables, table -> table.getRule().isSharded())) {
            String physicalName = shard.getPhysicalName(table.getName());
            String allowed = "(" + RowRescue.buildHoldsSql(table, shard, allowedSlots) + ")";
            String wrong =
                    "(" + allowed + " IS NOT TRUE OR " + table.getRule().buildSlotMismatchSql(SqlQuoting::quote) + ")";
            String countSql = "SELECT COUNT(*), SUM(" + wrong + ") FROM " + SqlQuoting.quote(physicalName) + " WHERE ";
            table.forEachRange(adminPool, shard, range -> {
                long[] counts = adminPool.call(
                        shard,
                        session -> session.queryList(
                                        countSql + range, row -> new long[] {row.getLong(1), row.getLong(2)})
                                .get(0));
                for (Kind kind : counts[1] > 0 ? List.of(Kind.MISPLACED, Kind.UNROUTABLE) : List.<Kind>of()) {
                    String condition = range + " AND " + wrong + " AND " + allowed
                            + (kind == Kind.MISPLACED ? " IS FALSE" : " IS NOT FALSE");
                    adminPool.call(shard, session -> table.getKeys().find(session, physicalName, condition)).stream()
                            .limit(RowDifference.MAX_REPORTED - differences.size())
                            .map(table.getKeys()::formatKey)
                            .forEach(key ->
                                    differences.add(new RowDifference(table.getName(), key, kind, shard.name())));
                }
                rowCount.addAndGet(counts[0]);
                afterRange.accept(counts[0]);
                return differences.size() < RowDifference.MAX_REPORTED;
            });
        }
        return new VerificationResult(rowCount.get(), differences, 0);
    }
}
