package io.ringshift.idgen;

import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import java.util.Comparator;
import java.util.List;

/**
 * The values of a column's tag that no driver can generate any more: they were skipped, already issued, or returned.
 * Omitting a range is always safe, because it only makes the driver reject explicit IDs in it.
 */
record ReleasedRanges(ImmutableRangeSet<Long> ranges) {
    static final ReleasedRanges NONE = new ReleasedRanges(ImmutableRangeSet.of());
    /** Bounds the size of the tag's node. Beyond it, the narrowest ranges are dropped. */
    private static final int MAX_RANGE_COUNT = 2000;

    /** The values from {@code first} to {@code last}, in a form that coalesces with adjacent ranges. */
    static Range<Long> toRange(long first, long last) {
        return Range.openClosed(first - 1, last);
    }

    static ReleasedRanges fromTexts(List<String> texts) {
        RangeSet<Long> ranges = TreeRangeSet.create();
        for (String text : texts) {
            int dash = text.indexOf('-');
            ranges.add(toRange(Long.parseLong(text.substring(0, dash)), Long.parseLong(text.substring(dash + 1))));
        }
        return new ReleasedRanges(ImmutableRangeSet.copyOf(ranges));
    }

    List<String> toTexts() {
        return ranges.asRanges().stream()
                .map(range -> (range.lowerEndpoint() + 1) + "-" + range.upperEndpoint())
                .toList();
    }

    boolean contains(long value) {
        return ranges.contains(value);
    }

    ReleasedRanges addRange(long first, long last) {
        return first > last ? this : addAll(ImmutableRangeSet.of(toRange(first, last)));
    }

    ReleasedRanges addAll(RangeSet<Long> added) {
        return new ReleasedRanges(ImmutableRangeSet.unionOf(ranges.union(added).asRanges().stream()
                .sorted(Comparator.comparingLong(range -> range.lowerEndpoint() - range.upperEndpoint()))
                .limit(MAX_RANGE_COUNT)
                .toList()));
    }
}
