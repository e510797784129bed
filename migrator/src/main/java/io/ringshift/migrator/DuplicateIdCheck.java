package io.ringshift.migrator;

import com.google.common.collect.AbstractIterator;
import com.google.common.collect.Iterables;
import com.google.common.collect.Iterators;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import io.ringshift.verify.RowDifference;
import io.ringshift.verify.VerificationResult;
import java.math.BigInteger;
import java.util.Comparator;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Finds {@code AUTO_INCREMENT} values that several shards have. It merges the shards' values in index order, and holds
 * one page of each in memory.
 */
final class DuplicateIdCheck {
    private static final int MAX_BUFFERED_IDS = 100_000;
    private static final int MIN_PAGE_SIZE = 100;

    private final AdminConnectionPool adminPool;
    private final List<Shard> owners;
    private final ReplicatedTable table;
    private final String column;
    private final int pageSize;

    DuplicateIdCheck(AdminConnectionPool adminPool, List<Shard> owners, ReplicatedTable table) {
        this.adminPool = adminPool;
        this.owners = owners;
        this.table = table;
        this.column = Objects.requireNonNull(table.getRule().autoId()).column();
        this.pageSize = Math.max(MIN_PAGE_SIZE, MAX_BUFFERED_IDS / owners.size());
    }

    VerificationResult run() {
        Iterator<BigInteger> merged =
                Iterators.mergeSorted(owners.stream().map(this::iterateIds).toList(), Comparator.naturalOrder());
        Set<RowDifference> differences = new LinkedHashSet<>();
        BigInteger previous = null;
        while (merged.hasNext() && differences.size() < RowDifference.MAX_REPORTED) {
            BigInteger id = merged.next();
            if (id.equals(previous)) {
                differences.addAll(confirmDuplicate(id));
            }
            previous = id;
        }
        return new VerificationResult(0, List.copyOf(differences), 0);
    }

    private Iterator<BigInteger> iterateIds(Shard shard) {
        return Iterators.concat(new AbstractIterator<Iterator<BigInteger>>() {
            private String condition = "TRUE";

            @Override
            protected @Nullable Iterator<BigInteger> computeNext() {
                ParallelTasks.throwIfInterrupted();
                List<BigInteger> page = readPage(shard, condition);
                if (page.isEmpty()) {
                    return endOfData();
                }
                condition = SqlQuoting.quote(column) + " > " + Iterables.getLast(page);
                return page.iterator();
            }
        });
    }

    /** The pages were read at different times, between which a row can be deleted and inserted under another key. */
    private List<RowDifference> confirmDuplicate(BigInteger id) {
        List<RowDifference> found = owners.stream()
                .filter(shard ->
                        !readPage(shard, SqlQuoting.quote(column) + " = " + id).isEmpty())
                .map(shard -> new RowDifference(
                        table.getName(), column + "=" + id, RowDifference.Kind.DUPLICATE_ID, shard.name()))
                .toList();
        return found.size() > 1 ? found : List.of();
    }

    private List<BigInteger> readPage(Shard shard, String condition) {
        String query = "SELECT DISTINCT " + SqlQuoting.quote(column) + " FROM "
                + SqlQuoting.quote(shard.getPhysicalName(table.getName())) + " WHERE " + condition + " AND "
                + table.buildSlotFilter(shard.slots()) + " ORDER BY 1 LIMIT " + pageSize;
        return Retry.get(() -> adminPool.call(
                shard,
                session -> session.queryList(query, row -> row.getBigDecimal(1).toBigInteger())));
    }
}
