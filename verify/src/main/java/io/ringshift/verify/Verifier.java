package io.ringshift.verify;

import com.google.common.collect.HashMultimap;
import com.google.common.collect.Iterables;
import com.google.common.collect.SetMultimap;
import io.ringshift.ring.ParallelTasks;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.LongConsumer;

/**
 * Verifies the final value of every row of a job. Steps 2 and 3 need the job to call {@link #recordChange} from before
 * step 1.
 *
 * <ol>
 *   <li>{@link #verifyAllRows} compares every range once, and confirms each mismatch.
 *   <li>{@link #verifyChangedRows} compares again each row that the job has written since.
 *   <li>{@link #verifyQuiescedChanges} compares the last changed rows, once the source has no writers.
 * </ol>
 *
 * @param <K> the key of a row
 */
public final class Verifier<K> {
    private static final int MAX_PENDING_KEYS = 20_000;

    /** Above this count, verifying every row again costs less than the memory for the keys. */
    private static final int MAX_TRACKED_KEYS = 500_000;

    private final List<RangeComparator<K>> comparators;
    private final int rangeThreadCount;
    private final int keyThreadCount;
    private final Set<RowDifference> differences = ConcurrentHashMap.newKeySet();
    private final AtomicLong checkedRowCount = new AtomicLong();

    /** Keys that differed while the source was quiesced, when there was no time to confirm them. */
    private final Queue<KeyBatch<K>> unconfirmedBatches = new ConcurrentLinkedQueue<>();

    /** The keys written since they were last compared. Guarded by this object. */
    private final SetMultimap<RangeComparator<K>, K> changedKeys = HashMultimap.create();

    private volatile boolean keysOverflowed;

    private record KeyBatch<K>(RangeComparator<K> comparator, Collection<K> keys) {}

    private static final class DifferenceLimitReached extends RuntimeException {
        private static final long serialVersionUID = 1L;
    }

    /** {@code rangeThreadCount} threads scan the tables, and {@code keyThreadCount} compare changed keys. */
    public Verifier(Collection<? extends RangeComparator<K>> comparators, int rangeThreadCount, int keyThreadCount) {
        this.comparators = List.copyOf(comparators);
        this.rangeThreadCount = rangeThreadCount;
        this.keyThreadCount = keyThreadCount;
    }

    /** Records that the job has written the row of {@code key} to the copy that {@code comparator} reads. */
    public synchronized void recordChange(RangeComparator<K> comparator, K key) {
        if (!keysOverflowed && changedKeys.put(comparator, key) && changedKeys.size() > MAX_TRACKED_KEYS) {
            keysOverflowed = true;
            changedKeys.clear();
        }
    }

    /** Compares every row, and passes each range's row count to {@code afterRange}. */
    public VerificationResult verifyAllRows(LongConsumer afterRange) {
        synchronized (this) {
            changedKeys.clear();
            keysOverflowed = false;
        }
        checkedRowCount.set(0);
        try {
            scanRanges((comparator, range) -> {
                recordDifferences(comparator, range.mismatchedKeys());
                checkedRowCount.addAndGet(range.rowCount());
                afterRange.accept(range.rowCount());
                if (differences.size() >= RowDifference.MAX_REPORTED) {
                    throw new DifferenceLimitReached();
                }
                if (getChangedKeyCount() > MAX_PENDING_KEYS) {
                    compareChangedKeys();
                }
            });
        } catch (DifferenceLimitReached e) {
            // The result lists the differences found so far.
        }
        return buildResult();
    }

    /** Compares every row like {@link #verifyAllRows}, but copies those that differ again, and returns their count. */
    public long repairAllRows(LongConsumer afterRange) {
        AtomicLong repairedRowCount = new AtomicLong();
        scanRanges((comparator, range) -> {
            if (!range.mismatchedKeys().isEmpty()) {
                repairedRowCount.addAndGet(comparator.repairRows(range.mismatchedKeys()));
            }
            afterRange.accept(range.rowCount());
        });
        return repairedRowCount.get();
    }

    /** Verifies every row, after a pass of repairs if {@code repair} is set. */
    public VerificationResult verifyAllRows(boolean repair, LongConsumer afterRange) {
        return VerificationResult.ofRepairs(repair ? repairAllRows(rows -> {}) : 0)
                .plus(verifyAllRows(afterRange));
    }

    private void scanRanges(BiConsumer<RangeComparator<K>, RangeComparator.RangeResult<K>> rangeHandler) {
        ParallelTasks.runRoundRobin(
                comparators.stream()
                        .map(comparator -> Map.entry(comparator, comparator.startScan()))
                        .toList(),
                rangeThreadCount,
                scan -> scan.getValue().compareNextRanges(range -> rangeHandler.accept(scan.getKey(), range)));
    }

    /** Compares the rows that were written since they were last compared. */
    public VerificationResult verifyChangedRows() {
        for (KeyBatch<K> batch = unconfirmedBatches.poll(); batch != null; batch = unconfirmedBatches.poll()) {
            recordDifferences(batch.comparator(), Set.copyOf(batch.keys()));
        }
        compareChangedKeys();
        return keysOverflowed && differences.isEmpty() ? verifyAllRows(rows -> {}) : buildResult();
    }

    private void compareChangedKeys() {
        ParallelTasks.forEach(takeChangedKeys(), keyThreadCount, batch -> {
            Set<K> mismatchedKeys = new HashSet<>(batch.comparator().findMismatches(batch.keys(), false));
            synchronized (this) {
                // A row that was written again in the meantime is in the next round.
                mismatchedKeys.removeIf(key -> changedKeys.containsEntry(batch.comparator(), key));
            }
            recordDifferences(batch.comparator(), mismatchedKeys);
        });
    }

    /**
     * Runs the final round, while the source has no writers and the copy has caught up. Returns whether every row is
     * verified; if not, {@link #verifyChangedRows} examines the remainder.
     */
    public boolean verifyQuiescedChanges() {
        ParallelTasks.forEach(takeChangedKeys(), keyThreadCount, batch -> {
            Set<K> mismatchedKeys = batch.comparator().findMismatches(batch.keys(), true);
            if (!mismatchedKeys.isEmpty()) {
                unconfirmedBatches.add(new KeyBatch<>(batch.comparator(), mismatchedKeys));
            }
        });
        return unconfirmedBatches.isEmpty() && !keysOverflowed;
    }

    /** Returns whether so many rows have changed that {@link #verifyChangedRows} would compare every row. */
    public boolean needsFullScan() {
        return keysOverflowed;
    }

    private synchronized int getChangedKeyCount() {
        return changedKeys.size();
    }

    private synchronized List<KeyBatch<K>> takeChangedKeys() {
        List<KeyBatch<K>> batches = new ArrayList<>();
        changedKeys
                .asMap()
                .forEach((comparator, keys) -> Iterables.partition(keys, comparator.getMaxBatchSize())
                        .forEach(batch -> batches.add(new KeyBatch<>(comparator, batch))));
        changedKeys.clear();
        return batches;
    }

    private void recordDifferences(RangeComparator<K> comparator, Set<K> mismatchedKeys) {
        int limit = RowDifference.MAX_REPORTED - differences.size();
        if (limit > 0 && !mismatchedKeys.isEmpty()) {
            differences.addAll(comparator.confirmDifferences(mismatchedKeys, limit));
        }
    }

    private VerificationResult buildResult() {
        return new VerificationResult(
                checkedRowCount.get(),
                differences.stream()
                        .sorted(Comparator.comparing(RowDifference::table).thenComparing(RowDifference::key))
                        .limit(RowDifference.MAX_REPORTED)
                        .toList(),
                0);
    }
}
