package io.ringshift.connectors.mysql.bidirectional;

import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import io.ringshift.connectors.mysql.pipeline.TableApplier;
import io.ringshift.connectors.mysql.sink.MysqlSinkTable;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.ChangeBatch;
import io.ringshift.replication.Row;
import io.ringshift.replication.job.SyncState;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Reconciles one table between source and target, by tracking the keys whose rows may differ. The source's rows are
 * authoritative.
 */
final class TableReconciler {
    private static final int MAX_PENDING_KEYS = 500_000;
    private static final int KEY_BATCH_SIZE = 5000;

    final MysqlSinkTable source;
    final MysqlSinkTable target;
    private final SyncState state;
    private Set<RowKey> pendingKeys = new HashSet<>();

    TableReconciler(MysqlSinkTable source, MysqlSinkTable target, SyncState state) {
        this.source = source;
        this.target = target;
        this.state = state;
    }

    synchronized void addPendingKeys(Collection<RowKey> keys) {
        pendingKeys.addAll(keys);
        if (pendingKeys.size() > MAX_PENDING_KEYS) {
            pendingKeys.clear();
            state.requestFullRepair();
        }
    }

    private synchronized Set<RowKey> drainPendingKeys() {
        Set<RowKey> taken = pendingKeys;
        pendingKeys = new HashSet<>();
        return taken;
    }

    /**
     * Copies the source row of each pending key to the target, and returns whether all were reconciled. A row is
     * replaced only if it has not changed since before {@code catchUp}, so each write to it has been applied or
     * recorded as a conflict by then.
     */
    boolean reconcile(Runnable catchUp) {
        boolean isReconciled = true;
        for (List<RowKey> keys : Iterables.partition(drainPendingKeys(), KEY_BATCH_SIZE)) {
            Map<RowKey, Row> targetRows = readRowsByKey(target, keys);
            catchUp.run();
            Map<RowKey, Row> sourceRows = readRowsByKey(source, keys);
            // Deletes come first, since they can free a unique value.
            List<RowKey> differingKeys = keys.stream()
                    .filter(key -> !areRowsEqual(targetRows.get(key), sourceRows.get(key)))
                    .sorted(Comparator.comparing(sourceRows::containsKey))
                    .toList();
            isReconciled &= differingKeys.isEmpty() || replaceRows(differingKeys, targetRows, sourceRows);
        }
        return isReconciled;
    }

    private boolean replaceRows(List<RowKey> keys, Map<RowKey, Row> targetRows, Map<RowKey, Row> sourceRows) {
        Set<RowKey> retryKeys = new HashSet<>();
        ChangeBatch.writeOrBisect(
                keys,
                part -> target.readModifyWrite(part, true, (connection, currentRows) -> {
                    Map<RowKey, @Nullable Row> rows = new HashMap<>();
                    for (RowKey key : part) {
                        if (areRowsEqual(currentRows.get(key), targetRows.get(key))) {
                            rows.put(key, sourceRows.get(key));
                        } else if (!areRowsEqual(currentRows.get(key), sourceRows.get(key))) {
                            retryKeys.add(key);
                        }
                    }
                    return rows;
                }),
                (key, rejection) -> {
                    TableApplier.requireDuplicate(target.getMapping(), key, rejection);
                    retryKeys.add(key);
                    retryKeys.addAll(target.findConflictingKeys(Objects.requireNonNull(sourceRows.get(key))));
                });
        addPendingKeys(retryKeys);
        return retryKeys.isEmpty();
    }

    /** The keys whose rows differ although neither side has written them while {@code catchUp} ran. */
    Set<RowKey> findPersistentDifferences(Set<RowKey> keys, Runnable catchUp) {
        Map<RowKey, Row> sourceBefore = readRowsByKey(source, keys);
        Map<RowKey, Row> targetBefore = readRowsByKey(target, keys);
        catchUp.run();
        Map<RowKey, Row> sourceAfter = readRowsByKey(source, keys);
        Map<RowKey, Row> targetAfter = readRowsByKey(target, keys);
        synchronized (this) {
            return keys.stream()
                    .filter(key -> !pendingKeys.contains(key)
                            && !areRowsEqual(sourceAfter.get(key), targetAfter.get(key))
                            && areRowsEqual(sourceBefore.get(key), sourceAfter.get(key))
                            && areRowsEqual(targetBefore.get(key), targetAfter.get(key)))
                    .collect(Collectors.toSet());
        }
    }

    /** The target's rows that hold a value which the source's row lacks. NULL, as in a column just added, is none. */
    Map<RowKey, Row> readRowsWithOwnValues(Set<RowKey> keys) {
        if (keys.isEmpty()) {
            return Map.of();
        }
        Map<RowKey, Row> sourceRows = readRowsByKey(source, keys);
        return Map.copyOf(Maps.filterEntries(readRowsByKey(target, keys), entry -> {
            Row sourceRow = sourceRows.get(entry.getKey());
            Row row = entry.getValue();
            return sourceRow == null
                    || IntStream.range(0, row.size())
                            .anyMatch(i ->
                                    row.getValue(i) != null && !Arrays.equals(row.getValue(i), sourceRow.getValue(i)));
        }));
    }

    private static Map<RowKey, Row> readRowsByKey(MysqlSinkTable table, Collection<RowKey> keys) {
        return Maps.uniqueIndex(table.readRows(keys), table.getMapping()::extractKey);
    }

    boolean areRowsEqual(@Nullable Row one, @Nullable Row other) {
        return (one == null || other == null)
                ? (one == null && other == null)
                : target.getMapping().areRowsEqual(one, other);
    }
}
