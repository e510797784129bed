package io.ringshift.connectors.mysql.pipeline;

import static io.ringshift.connectors.mysql.pipeline.SourceReader.COLLISION_RETRY_MILLIS;
import static io.ringshift.connectors.mysql.pipeline.SourceReader.MAX_COLLISION_ATTEMPTS;

import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.ChangeBatch;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowRejectedException;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Applies change batches to target tables.
 * <ol>
 *   <li>If one binlog has all changes of a key, the key's last row image is written.
 *   <li>If rows of several sources can share a key, their binlogs have no common order, so a delete, or an insert whose
 *       key exists, is resolved by re-reading the key from the sources.
 *   <li>{@link ChangeBatch} re-reads an image that the target rejects, since it may be stale.
 * </ol>
 */
public final class TableApplier implements SinkWriter {

    private static final int MAX_CONFLICTS = 10_000;

    private final SourceReader sources;
    private final Map<TableMapping, LockedTable> tables = new LinkedHashMap<>();
    private final List<WriteListener> writeListeners = new CopyOnWriteArrayList<>();
    private final ReentrantReadWriteLock writeGuard = new ReentrantReadWriteLock();
    private boolean isStopped;

    /** The lock keeps a row that was read from its source from overwriting a newer image. */
    private record LockedTable(SinkTable target, ReentrantLock lock) {}

    /** Is called just before each write. A null row is a delete. */
    interface WriteListener {
        void onWrite(TableMapping mapping, RowKey key, @Nullable Row row);
    }

    public TableApplier(SourceReader sources, List<SinkTable> targets) {
        this.sources = sources;
        targets.forEach(target -> tables.put(target.getMapping(), new LockedTable(target, new ReentrantLock(true))));
    }

    @Override
    public List<TableMapping> getMappings() {
        return List.copyOf(tables.keySet());
    }

    @Override
    public Optional<TableApplier> getApplier() {
        return Optional.of(this);
    }

    public SinkTable getSinkTable(TableMapping mapping) {
        return Objects.requireNonNull(tables.get(mapping)).target();
    }

    /** Runs work while no change is applied to a mapping's table. */
    void runExclusively(TableMapping mapping, Runnable work) {
        Lock lock = Objects.requireNonNull(tables.get(mapping)).lock();
        try {
            lock.lockInterruptibly();
        } catch (InterruptedException e) {
            throw new CancellationException();
        }
        try {
            work.run();
        } finally {
            lock.unlock();
        }
    }

    void addWriteListener(WriteListener listener) {
        writeListeners.add(listener);
    }

    void removeWriteListener(WriteListener listener) {
        writeListeners.remove(listener);
    }

    /** Writes rows of the snapshot. */
    public void writeSnapshotRows(TableMapping mapping, List<Row> rows) {
        try {
            runUnlessClosed(() -> getSinkTable(mapping).insertRows(rows));
        } catch (RowRejectedException e) {
            // Ranges are read at different times, and one that was interrupted by a crash is read again.
            refresh(mapping, rows.stream().map(mapping::extractKey).collect(Collectors.toSet()));
        }
    }

    @Override
    public void writeChanges(List<ChangeEvent> changes, SourceOffset upTo) {
        changes.stream()
                .collect(Collectors.groupingBy(ChangeEvent::mapping))
                .forEach((mapping, tableChanges) -> runExclusively(mapping, () -> apply(mapping, tableChanges)));
    }

    private void apply(TableMapping mapping, List<ChangeEvent> changes) {
        SinkTable table = getSinkTable(mapping);
        ChangeBatch<RowKey> batch = new ChangeBatch<>();
        // The image of each key whose first change is an insert.
        Map<RowKey, Row> insertedRows = new HashMap<>();
        // The keys that the row of another source may have, now or earlier in the batch.
        Set<RowKey> ambiguousKeys = new HashSet<>();
        Set<RowKey> movedKeys = new HashSet<>();
        for (ChangeEvent change : changes) {
            Row before = change.before();
            // A row can be deleted before the snapshot reaches it, and an archive must still receive it.
            Row after = change.deleted() && mapping.isArchive() ? before : change.after();
            RowKey from = change.extractKey(before);
            RowKey to = change.extractKey(after);
            if (from != null && !from.equals(to)) {
                batch.put(from, null);
                ambiguousKeys.add(from);
            }
            if (to != null && after != null) {
                boolean isInsert = !to.equals(from);
                boolean isRepeated = batch.hasChange(to);
                if (isInsert && !isRepeated) {
                    insertedRows.put(to, after);
                } else if (isInsert || change.deleted()) {
                    ambiguousKeys.add(to);
                }
                if ((isRepeated && batch.getImage(to) == null)
                        || (before != null && table.isRelocated(before, after))) {
                    movedKeys.add(to);
                }
                batch.put(to, after);
            }
        }
        if (!mapping.isOneToOne()) {
            ambiguousKeys.forEach(batch::markForReread);
            table.findExistingKeys(insertedRows.keySet()).forEach(batch::markForReread);
        }
        preserveFilteredRows(table, batch, insertedRows);
        movedKeys.removeIf(key -> !batch.hasChange(key));
        batch.apply(
                images -> write(mapping, Set.of(), new TreeMap<>(images), movedKeys),
                keys -> refresh(mapping, keys, batch));
    }

    /** During reverse replication, the old tables still contain the rows that the job's filter excluded.  */
    private static void preserveFilteredRows(
            SinkTable table, ChangeBatch<RowKey> batch, Map<RowKey, Row> insertedRows) {
        TableMapping mapping = table.getMapping();

        for (Row existingRow : table.readRows(table.findOutOfScopeKeys(insertedRows.keySet()))) {
            RowKey key = mapping.extractKey(existingRow);
            Row lastImage = batch.getImage(key);
            // It is the job's own if a batch that is now repeated has written it.
            if (!batch.hasChange(key)
                    || Stream.of(insertedRows.get(key), lastImage)
                            .anyMatch(row -> row != null && mapping.areRowsEqual(existingRow, row))) {
                continue;
            }
            if (lastImage != null) {
                throw createFilteredRowConflict(mapping, key);
            }
            batch.remove(key);
        }
    }

    private static RingshiftException createFilteredRowConflict(TableMapping mapping, RowKey key) {
        return RingshiftException.failed(
                ErrorCode.KEY_COLLISION,
                "A new row has the key "
                        + mapping.formatKey(key) + ", which collides with a row of "
                        + mapping.getName()
                        + " that the job's filter excluded. That row was not overwritten. Delete that row"
                        + " or change its key, with @ringshift_mover set.");
    }

    /** Overwrites the rows of {@code keys} with their current values at the source. */
    void refresh(TableMapping mapping, Set<RowKey> keys) {
        runExclusively(mapping, () -> {
            getSinkTable(mapping).findOutOfScopeKeys(keys).stream().findFirst().ifPresent(key -> {
                throw createFilteredRowConflict(mapping, key);
            });
            refresh(mapping, keys, new ChangeBatch<>());
        });
    }

    /** {@code batch} has each key's last binlog image, which an archive keeps for a deleted row. */
    private void refresh(TableMapping mapping, Set<RowKey> keys, ChangeBatch<RowKey> batch) {
        if (keys.isEmpty()) {
            return;
        }
        Map<RowKey, @Nullable Row> rows = new TreeMap<>(readCurrentRows(mapping, keys));
        boolean archive = mapping.isArchive();
        for (RowKey key : keys) {
            if (!rows.containsKey(key) && (!archive || batch.hasChange(key))) {
                rows.put(key, archive ? batch.getImage(key) : null);
            }
        }
        // Deletes come first, since they can free a unique value.
        List<RowKey> deletesFirst = rows.keySet().stream()
                .sorted(Comparator.comparing(key -> rows.get(key) != null))
                .toList();
        ChangeBatch.writeOrBisect(
                deletesFirst,
                part -> write(mapping, Set.of(), selectRows(rows, part), Set.copyOf(part)),
                (key, rejection) -> {
                    requireDuplicate(mapping, key, rejection);
                    resolveUniqueConflicts(mapping, selectRows(rows, List.of(key)));
                });
    }

    /** Reads the current source rows for {@code keys}. Fails if two rows have the same key. */
    Map<RowKey, Row> readCurrentRows(TableMapping mapping, Collection<RowKey> keys) {
        return Maps.transformValues(sources.readCurrentRows(mapping, keys), SourceReader.SourceRow::row);
    }

    private static Map<RowKey, @Nullable Row> selectRows(Map<RowKey, @Nullable Row> rows, List<RowKey> keys) {
        Map<RowKey, @Nullable Row> selected = new LinkedHashMap<>();
        keys.forEach(key -> selected.put(key, rows.get(key)));
        return selected;
    }

    /** Conflicting rows may be stale, so all of them are replaced together by their current source rows. */
    private void resolveUniqueConflicts(TableMapping mapping, Map<RowKey, @Nullable Row> first) {
        RowKey key = Iterables.getOnlyElement(first.keySet());
        Set<RowKey> conflictKeys = new LinkedHashSet<>(first.keySet());
        Map<RowKey, @Nullable Row> rows = new LinkedHashMap<>(first);
        for (int retryCount = 0; retryCount < MAX_COLLISION_ATTEMPTS && conflictKeys.size() < MAX_CONFLICTS; ) {
            List<RowKey> conflictingKeys = rows.values().stream()
                    .filter(Objects::nonNull)
                    .flatMap(row -> getSinkTable(mapping).findConflictingKeys(Objects.requireNonNull(row)).stream())
                    .toList();
            if (!conflictKeys.addAll(conflictingKeys)) {
                ParallelTasks.sleep(COLLISION_RETRY_MILLIS * retryCount++);
            }
            Map<RowKey, Row> sourceRows = readCurrentRows(mapping, conflictKeys);
            Set<RowKey> blockingKeys = Sets.difference(conflictKeys, first.keySet());
            // An archived row, or one that is not the job's, has no source to be read again from.
            if (!getSinkTable(mapping).findOutOfScopeKeys(blockingKeys).isEmpty()
                    || (mapping.isArchive() && !sourceRows.keySet().containsAll(blockingKeys))) {
                break;
            }
            conflictKeys.forEach(each -> rows.put(
                    each,
                    sourceRows.containsKey(each) || !mapping.isArchive() ? sourceRows.get(each) : first.get(each)));
            rows.putAll(sourceRows);
            try {
                write(mapping, blockingKeys, rows, rows.keySet());
                return;
            } catch (RowRejectedException e) {
                requireDuplicate(mapping, Iterables.getLast(conflictKeys), e);
            }
        }
        throw RingshiftException.failed(
                ErrorCode.KEY_COLLISION,
                "The row " + mapping.formatKey(key)
                        + " has the same value in a unique key of " + mapping.getName() + " as "
                        + conflictKeys.stream()
                                .skip(1)
                                .findFirst()
                                .map(other -> "the row " + mapping.formatKey(other))
                                .orElse("another row")
                        + ", and neither was overwritten. Change or delete one of them, or change that key.");
    }

    /** Fails the job unless the row was rejected for a duplicate in a unique key, which the caller can resolve. */
    public static void requireDuplicate(TableMapping mapping, RowKey key, RowRejectedException cause) {
        if (!cause.isDuplicate()) {
            throw RingshiftException.failed(
                    ErrorCode.ROW_REJECTED,
                    "The row " + mapping.formatKey(key) + " does not fit " + mapping.getName()
                            + ", and was not stored: " + cause.getMessage()
                            + ". Widen the target's column, correct the row at its source, or change the select.");
        }
    }

    /** A null row is deleted. So is each of {@code keysToReinsert}, before it is added again. */
    private void write(
            TableMapping mapping, Set<RowKey> keysToReinsert, Map<RowKey, @Nullable Row> rows, Set<RowKey> movedKeys) {
        if (rows.isEmpty()) {
            return;
        }
        Set<RowKey> deleted = new HashSet<>(keysToReinsert);
        List<Row> stored = new ArrayList<>();
        rows.forEach((key, row) -> {
            writeListeners.forEach(listener -> listener.onWrite(mapping, key, row));
            if (row == null) {
                deleted.add(key);
            } else {
                stored.add(row);
            }
        });
        runUnlessClosed(() -> getSinkTable(mapping).applyChanges(deleted, stored, movedKeys));
    }

    private void runUnlessClosed(Runnable write) {
        writeGuard.readLock().lock();
        try {
            if (isStopped) {
                throw new CancellationException();
            }
            write.run();
        } finally {
            writeGuard.readLock().unlock();
        }
    }

    /** Returns once none of its writes can commit, so that none overwrites those of the next applier. */
    public void stopWrites() {
        writeGuard.writeLock().lock();
        try {
            isStopped = true;
        } finally {
            writeGuard.writeLock().unlock();
        }
    }
}
