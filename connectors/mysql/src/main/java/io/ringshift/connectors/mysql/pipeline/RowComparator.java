package io.ringshift.connectors.mysql.pipeline;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.verify.RangeComparator;
import io.ringshift.verify.RowDifference;
import io.ringshift.verify.Verifier;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Compares the transformed rows of one mapping with its sink table. If the sink offers a {@link DigestScan}, only the
 * ranges whose digests differ are read; otherwise every row is read from both sides and compared value by value.
 */
public final class RowComparator implements RangeComparator<RowKey> {
    private static final int MAX_RECHECKS = 3;

    private final TableMapping mapping;
    private final SourceReader sources;
    private final SinkWriter sinkWriter;
    private final TableApplier applier;
    private final SinkTable sinkTable;
    private final SyncStreamCoordinator streams;

    /** Returns a verifier of all tables of {@code sinkWriter}. With {@code tracksChanges}, it sees all later writes. */
    public static Verifier<RowKey> createVerifier(
            SinkWriter sinkWriter, SyncStreamCoordinator streams, boolean tracksChanges) {
        TableApplier applier = sinkWriter.getApplier().orElseThrow();

        Map<TableMapping, RowComparator> comparators =
                Maps.toMap(applier.getMappings(), mapping -> new RowComparator(mapping, sinkWriter, streams));
        // A scan without digests reads several ranges at once by itself, and holds them in memory.
        int threadCount = comparators.values().stream().allMatch(RowComparator::usesDigests) ? 2 : 1;
        Verifier<RowKey> verifier = new Verifier<>(comparators.values(), threadCount, 1);
        if (tracksChanges) {
            applier.addWriteListener((mapping, key, row) ->
                    verifier.recordChange(Objects.requireNonNull(comparators.get(mapping)), key));
        }
        return verifier;
    }

    private RowComparator(TableMapping mapping, SinkWriter sinkWriter, SyncStreamCoordinator streams) {
        this.mapping = mapping;
        this.sources = new SourceReader(streams.source);
        this.sinkWriter = sinkWriter;
        this.applier = sinkWriter.getApplier().orElseThrow();
        this.sinkTable = applier.getSinkTable(mapping);
        this.streams = streams;
    }

    private boolean usesDigests() {
        return sinkTable.startDigestScan(streams.source).isPresent();
    }

    @Override
    public Scan<RowKey> startScan() {
        // Catch up first, so that the DDL or cascade that requested this verification has been applied.
        streams.catchUp();
        sources.waitUntilLoggedRowsVisible(mapping);
        DigestScan digests = sinkTable.startDigestScan(streams.source).orElse(null);
        return results -> {
            Consumer<List<Row>> compareRows = rows -> results.accept(compareRows(rows));
            Consumer<List<RowKey>> findExtraKeys = keys -> results.accept(
                    new RangeResult<>(0, Sets.difference(Set.copyOf(keys), sources.findExistingKeys(mapping, keys))));
            if (digests != null) {
                return digests.compareNextRange(
                        rowCount -> results.accept(new RangeResult<>(rowCount, Set.of())), compareRows, findExtraKeys);
            }
            sources.readAll(mapping, compareRows);
            if (!mapping.isArchive()) {
                sinkTable.forEachKey(findExtraKeys);
            }
            return false;
        };
    }

    private RangeResult<RowKey> compareRows(List<Row> rows) {
        List<RowKey> keys = mapping.extractKeys(rows);
        Map<RowKey, List<Row>> targetRows = readTargetRows(keys);
        return new RangeResult<>(
                rows.size(),
                IntStream.range(0, rows.size())
                        .filter(i -> !matches(rows.get(i), targetRows.get(keys.get(i))))
                        .mapToObj(keys::get)
                        .collect(Collectors.toSet()));
    }

    @Override
    public int getMaxBatchSize() {
        return mapping.getInputs().stream()
                .mapToInt(input -> KeyRange.computeChunkRowCount(input.getDefinition()))
                .reduce(RangeComparator.super.getMaxBatchSize(), Math::min);
    }

    @Override
    public Set<RowKey> findMismatches(Collection<RowKey> keys, boolean isQuiesced) {
        Map<RowKey, Row> sourceRows = applier.readCurrentRows(mapping, keys);
        if (!isQuiesced) {
            streams.catchUp();
        }
        Map<RowKey, List<Row>> targetRows = readTargetRows(keys);
        return keys.stream()
                .filter(key -> !matches(sourceRows.get(key), targetRows.get(key)))
                .collect(Collectors.toSet());
    }

    @Override
    public List<RowDifference> confirmDifferences(Set<RowKey> mismatchedKeys, int limit) {
        return findPersistentDifferences(mismatchedKeys).entrySet().stream()
                .limit(limit)
                .map(difference -> new RowDifference(
                        mapping.getName(), mapping.formatKey(difference.getKey()), difference.getValue(), "the target"))
                .toList();
    }

    @Override
    public long repairRows(Set<RowKey> mismatchedKeys) {
        Set<RowKey> keys = findPersistentDifferences(mismatchedKeys).keySet();
        sinkWriter.preserveBeforeRepair(mapping, keys);
        applier.refresh(mapping, keys);
        return keys.size();
    }

    /** Distinguishes persistent differences from transient ones caused by concurrent writes. */
    private Map<RowKey, RowDifference.Kind> findPersistentDifferences(Set<RowKey> candidates) {
        Map<RowKey, RowDifference.Kind> differences = new TreeMap<>();
        Set<RowKey> keys = Set.copyOf(candidates);
        for (int attempt = 1; !keys.isEmpty(); attempt++) {
            keys = recheckKeys(keys, attempt == MAX_RECHECKS, differences);
        }
        if (!differences.isEmpty()) {
            Set<RowKey> differingKeys = differences.keySet();
            differingKeys.retainAll(
                    sinkWriter.filterPersistentDifferences(mapping, Set.copyOf(differingKeys), streams));
        }
        return differences;
    }

    /** Adds the confirmed differences among {@code keys} to {@code differences}, and returns the keys to check again. */
    private Set<RowKey> recheckKeys(
            Set<RowKey> keys, boolean isLastAttempt, Map<RowKey, RowDifference.Kind> differences) {
        Map<RowKey, Long> writtenDigests = new ConcurrentHashMap<>();
        TableApplier.WriteListener listener = (other, key, row) -> {
            if (other.equals(mapping) && keys.contains(key)) {
                writtenDigests.put(key, mapping.hashRow(row));
            }
        };
        Set<RowKey> retryKeys = new HashSet<>();
        applier.addWriteListener(listener);
        try {
            Map<RowKey, Row> sourceRows = applier.readCurrentRows(mapping, keys);
            streams.catchUp();
            sinkWriter.reconcilePending(streams);
            applier.runExclusively(mapping, () -> {
                Map<RowKey, List<Row>> targetRows = readTargetRows(keys);

                for (RowKey key : keys) {
                    List<Row> targetRowsOfKey = targetRows.get(key);
                    Long digest = writtenDigests.get(key);
                    if (matches(sourceRows.get(key), targetRowsOfKey)) {
                        continue;
                    }
                    if (digest != null && !isLastAttempt) {
                        retryKeys.add(key);
                    } else if (digest == null
                            || digest != mapping.hashRow(targetRowsOfKey == null ? null : targetRowsOfKey.get(0))) {
                        // A row that is written all the time can only be compared with what was last written to it.
                        differences.put(
                                key, RowDifference.Kind.of(sourceRows.containsKey(key), targetRowsOfKey != null));
                    }
                }
            });
            return retryKeys;
        } finally {
            applier.removeWriteListener(listener);
        }
    }

    private Map<RowKey, List<Row>> readTargetRows(Collection<RowKey> keys) {
        return sinkTable.readRows(keys).stream().collect(Collectors.groupingBy(mapping::extractKey));
    }

    private boolean matches(@Nullable Row sourceRow, @Nullable List<Row> targetRows) {
        if (sourceRow == null) {
            return targetRows == null || mapping.isArchive();
        }
        return targetRows != null && targetRows.size() == 1 && mapping.areRowsEqual(sourceRow, targetRows.get(0));
    }
}
