package io.ringshift.mysql;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Splits a table into consecutive key ranges, which together cover every possible key. Thread-safe. */
public final class KeyRangeSplitter {
    private final String table;
    private final RowKeySqlBuilder keys;
    private final int rowsPerRange;
    private @Nullable NumberedRange last;

    /** A range and its zero-based sequence number. */
    public record NumberedRange(long number, KeyRange range) {}

    /** Produces ranges of {@code rowsPerRange} rows, from the first key or from the upper bound of {@code last}. */
    public KeyRangeSplitter(String table, RowKeySqlBuilder keys, int rowsPerRange, @Nullable NumberedRange last) {
        this.table = table;
        this.keys = keys;
        this.rowsPerRange = rowsPerRange;
        this.last = last;
    }

    /**
     * Returns the next range, or empty after the last. Its upper bound comes from the rows that {@code session} sees,
     * so gaps between keys cost nothing; the last range is unbounded, and so also covers rows inserted later.
     */
    public Optional<NumberedRange> next(AdminConnection session) {
        return next(session, rowsPerRange);
    }

    /** Returns the next range, of at most {@code maxRows} rows. */
    public Optional<NumberedRange> next(AdminConnection session, int maxRows) {
        return next(session, table, maxRows);
    }

    /** Returns the next range, with its upper bound read from {@code boundaryTable}, another table with the same key. */
    public synchronized Optional<NumberedRange> next(AdminConnection session, String boundaryTable, int maxRows) {
        RowKey after = last == null ? null : last.range().upTo();
        if (last != null && after == null) {
            return Optional.empty();
        }
        Optional<RowKey> end =
                findUpperBound(session, boundaryTable, new KeyRange(after, null), Math.min(rowsPerRange, maxRows));
        last = new NumberedRange(last == null ? 0 : last.number() + 1, new KeyRange(after, end.orElse(null)));
        return Optional.of(last);
    }

    /** Splits {@code range}, which has grown since it was returned, into ranges of the configured size. */
    public List<KeyRange> split(AdminConnection session, KeyRange range) {
        List<KeyRange> parts = new ArrayList<>();
        KeyRange remainder = range;
        for (Optional<RowKey> end = findUpperBound(session, table, remainder, rowsPerRange);
                end.isPresent();
                end = findUpperBound(session, table, remainder, rowsPerRange)) {
            parts.add(new KeyRange(remainder.after(), end.get()));
            remainder = new KeyRange(end.get(), range.upTo());
        }
        parts.add(remainder);
        return parts;
    }

    private Optional<RowKey> findUpperBound(AdminConnection session, String boundaryTable, KeyRange within, int count) {
        return session.queryFirst(
                "SELECT " + keys.buildSelectSql() + " FROM " + SqlQuoting.quote(boundaryTable) + " "
                        + keys.buildIndexHint() + " WHERE " + within.toSql(keys) + " ORDER BY " + keys.buildOrderSql()
                        + " LIMIT 1 OFFSET " + (count - 1),
                keys::read);
    }
}
