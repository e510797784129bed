package io.ringshift.verify;

import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The strategy by which a {@link Verifier} compares one table with its copy while both are being written.
 *
 * @param <K> the key of a row
 */
public interface RangeComparator<K> {
    /** The number of source rows in a range, and the keys that differed when the range was read. */
    record RangeResult<K>(long rowCount, Set<K> mismatchedKeys) {}

    /** One pass over all rows of the table and of its copy. */
    @FunctionalInterface
    interface Scan<K> {
        /** Compares one or more unclaimed ranges, and returns false if none is left for a further call. */
        boolean compareNextRanges(Consumer<RangeResult<K>> results);
    }

    Scan<K> startScan();

    /**
     * Returns those of {@code keys} that may differ. A comparator that cannot read rows by key returns all of them.
     *
     * @param isQuiesced whether the rows have no writers and the copy has caught up
     */
    default Set<K> findMismatches(Collection<K> keys, boolean isQuiesced) {
        return Set.copyOf(keys);
    }

    /** Returns the largest number of keys to pass to {@link #findMismatches} at once. */
    default int getMaxBatchSize() {
        return 10_000;
    }

    /** Returns up to {@code limit} differences among {@code mismatchedKeys} that no concurrent write explains. */
    List<RowDifference> confirmDifferences(Set<K> mismatchedKeys, int limit);

    /** Copies again the rows of {@code mismatchedKeys} that still differ, and returns their count. */
    long repairRows(Set<K> mismatchedKeys);
}
