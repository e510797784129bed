package io.ringshift.worker.operation;

import io.ringshift.admin.recovery.IdTagCheck;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.outbox.DerivedTableMaintenance;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.verify.RowDifference;
import io.ringshift.verify.VerificationResult;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Verifies a cluster's rows, its mirror tables and lookup indexes, and its ID sequences.
 *
 * @param derivedProgress receives the row count of each verified batch of a derived table
 */
public record VerifyOperation(
        RingStore store,
        AdminConnectionPool adminPool,
        ToolDataSource dataSource,
        Rebalancer rebalancer,
        LongConsumer derivedProgress) {
    /** {@code idProblems} names the ID sequences whose reservations ZooKeeper has lost. */
    public record VerifyOutcome(VerificationResult rows, List<String> idProblems) {}

    /** Verifies {@code table} and the tables derived from it, or all tables if it is null. */
    public VerifyOutcome run(@Nullable String table, boolean repair) {
        VerificationResult rows = verifyRows(table, repair);
        Topology topology = store.read();

        return new VerifyOutcome(
                rows, IdTagCheck.findProblems(store, adminPool, topology.getClusterId(), topology.getServingShards()));
    }

    private VerificationResult verifyRows(@Nullable String table, boolean repair) {
        List<TableRule> derivedTables = store.read().getDerivedTables().stream()
                .filter(rule -> rule.requireDerivedTableSpec().backfilled()
                        && (table == null
                                || table.equals(rule.name())
                                || table.equals(rule.requireDerivedTableSpec().source())))
                .toList();
        if (derivedTables.isEmpty()) {
            return rebalancer.verify(table, repair);
        }

        VerificationResult result = rebalancer.verify(
                table, repair, () -> dataSource.createDerivedTableMaintenance().deliverBroadcasts());
        return derivedTables.stream()
                .filter(TableRule::isDerived)
                .map(rule -> verifyDerivedTable(dataSource.createDerivedTableMaintenance(), rule.name(), repair))
                .reduce(result, VerificationResult::plus);
    }

    /** If {@code repair} is set, repairs {@code table} first and returns the result of a second pass. */
    private VerificationResult verifyDerivedTable(DerivedTableMaintenance maintenance, String table, boolean repair) {
        AtomicLong repairedCount = new AtomicLong();
        if (repair) {
            maintenance.verify(table, true, count -> {}, row -> repairedCount.incrementAndGet());
        }
        AtomicLong rowCount = new AtomicLong();
        List<RowDifference> differences = new ArrayList<>();
        maintenance.verify(table, false, derivedProgress.andThen(rowCount::addAndGet), row -> {
            if (differences.size() < RowDifference.MAX_REPORTED) {
                RowDifference.Kind kind = row.missing()
                        ? RowDifference.Kind.MISSING
                        : row.extra() ? RowDifference.Kind.EXTRA : RowDifference.Kind.CHANGED;
                differences.add(new RowDifference(table, row.key(), kind, row.shard()));
            }
        });
        return new VerificationResult(rowCount.get(), differences, repairedCount.get());
    }
}
