package io.ringshift.connectors.mysql.bidirectional;

import io.ringshift.connectors.mysql.pipeline.ChangeEvent;
import io.ringshift.connectors.mysql.pipeline.SinkWriter;
import io.ringshift.connectors.mysql.pipeline.TableApplier;
import io.ringshift.connectors.mysql.sink.MysqlSinkTable;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.ChangeBatch;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowRejectedException;
import io.ringshift.replication.job.SourceOffset;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One direction of a two-way job. A change is applied only if the current row matches its before image. In the
 * target-to-source direction, any other change is recorded as the loser of a conflict.
 */
final class ConflictCheckingWriter implements SinkWriter {
    private final Map<TableMapping, TableReconciler> reconcilers = new LinkedHashMap<>();
    private final boolean toSource;
    private final ConflictLog conflictLog;
    private final Consumer<String> conflictListener;

    /** The versions of one key's row in a batch, oldest first. Null means that the row did not exist. */
    private record RowVersions(List<@Nullable Row> rows) {
        @Nullable
        Row getLatest() {
            return rows.get(rows.size() - 1);
        }
    }

    ConflictCheckingWriter(
            List<TableReconciler> reconcilers,
            boolean toSource,
            ConflictLog conflictLog,
            Consumer<String> conflictListener) {
        this.toSource = toSource;
        this.conflictLog = conflictLog;
        this.conflictListener = conflictListener;
        reconcilers.forEach(reconciler ->
                this.reconcilers.put(getDestinationTable(reconciler).getMapping(), reconciler));
    }

    private MysqlSinkTable getDestinationTable(TableReconciler reconciler) {
        return toSource ? reconciler.source : reconciler.target;
    }

    @Override
    public List<TableMapping> getMappings() {
        return List.copyOf(reconcilers.keySet());
    }

    @Override
    public void writeChanges(List<ChangeEvent> changes, SourceOffset endOffset) {
        changes.stream().collect(Collectors.groupingBy(ChangeEvent::mapping)).forEach((mapping, tableChanges) -> {
            TableReconciler reconciler = Objects.requireNonNull(reconcilers.get(mapping));
            List<RowKey> keys = List.copyOf(collectRowVersions(tableChanges).keySet());
            try {
                apply(reconciler, tableChanges, keys, endOffset, ApplyMode.FULL_BATCH);
            } catch (RowRejectedException e) {
                applyInParts(reconciler, tableChanges, endOffset);
                apply(reconciler, List.of(), List.of(), endOffset, ApplyMode.FULL_BATCH);
            }
            // Even an applied change can be concurrent with an opposite-direction change that left the row unchanged.
            reconciler.addPendingKeys(keys);
        });
    }

    private enum ApplyMode {
        /** All of a batch, which is then recorded as applied. */
        FULL_BATCH,
        /** Some keys, whose rows are deleted first so that they can exchange unique values. */
        PARTIAL_BATCH,
        /** A key whose row conflicts with another row on a unique key. */
        UNIQUE_CONFLICT
    }

    private void applyInParts(TableReconciler reconciler, List<ChangeEvent> changes, SourceOffset endOffset) {
        List<RowKey> deletesFirst = collectRowVersions(changes).entrySet().stream()
                .sorted(Comparator.comparing(entry -> entry.getValue().getLatest() != null))
                .map(Map.Entry::getKey)
                .toList();
        ChangeBatch.writeOrBisect(
                deletesFirst,
                keys -> apply(reconciler, changes, keys, endOffset, ApplyMode.PARTIAL_BATCH),
                (key, rejection) -> {
                    TableApplier.requireDuplicate(
                            getDestinationTable(reconciler).getMapping(), key, rejection);
                    apply(reconciler, changes, List.of(key), endOffset, ApplyMode.UNIQUE_CONFLICT);
                });
    }

    private void apply(
            TableReconciler reconciler,
            List<ChangeEvent> changes,
            List<RowKey> keys,
            SourceOffset endOffset,
            ApplyMode mode) {
        TableMapping mapping = getDestinationTable(reconciler).getMapping();
        Set<RowKey> conflictingKeys = new LinkedHashSet<>();
        getDestinationTable(reconciler)
                .readModifyWrite(keys, mode == ApplyMode.PARTIAL_BATCH, (connection, currentRows) -> {
                    conflictingKeys.clear();
                    Map<RowKey, RowVersions> unapplied = collectRowVersions(
                            conflictLog.filterUnappliedChanges(connection, mapping.getName(), endOffset, changes));
                    Map<RowKey, @Nullable Row> rows = new HashMap<>();
                    for (RowKey key : keys) {
                        RowVersions versions = unapplied.get(key);
                        if (versions == null || reconciler.areRowsEqual(currentRows.get(key), versions.getLatest())) {
                            continue;
                        }
                        if (mode != ApplyMode.UNIQUE_CONFLICT
                                && versions.rows().stream()
                                        .anyMatch(row -> reconciler.areRowsEqual(currentRows.get(key), row))) {
                            rows.put(key, versions.getLatest());
                        } else if (toSource) {
                            conflictLog.recordConflict(connection, mapping, key, versions.getLatest());
                            conflictingKeys.add(key);
                        }
                    }
                    if (mode == ApplyMode.FULL_BATCH && (changes.isEmpty() || !unapplied.isEmpty())) {
                        conflictLog.saveAppliedOffset(connection, mapping.getName(), endOffset);
                    }
                    return rows;
                });
        conflictingKeys.forEach(key -> conflictListener.accept("Conflict: both sides changed "
                + mapping.formatKey(key) + " of " + mapping.getName()
                + ". The source's row is kept, and the target's is recorded in the source's table "
                + ConflictLog.CONFLICT_TABLE + "."));
    }

    private static Map<RowKey, RowVersions> collectRowVersions(List<ChangeEvent> changes) {
        Map<RowKey, RowVersions> byKey = new TreeMap<>();
        for (ChangeEvent change : changes) {
            RowKey from = change.extractKey(change.before());
            RowKey to = change.extractKey(change.after());
            for (RowKey key :
                    Stream.of(from, to).filter(Objects::nonNull).distinct().toList()) {
                List<@Nullable Row> rows = byKey.computeIfAbsent(key, unused -> new RowVersions(new ArrayList<>()))
                        .rows();
                rows.add(key.equals(from) ? change.before() : null);
                rows.add(key.equals(to) ? change.after() : null);
            }
        }
        return byKey;
    }
}
