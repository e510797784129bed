package io.ringshift.mysql;

import org.jspecify.annotations.Nullable;

/** The key range from {@code after} (exclusive) to {@code upTo} (inclusive). A null bound is unbounded. */
public record KeyRange(@Nullable RowKey after, @Nullable RowKey upTo) {
    private static final long TARGET_CHUNK_BYTES = 16 << 20;
    private static final long MAX_CHUNK_ROWS = 50_000;
    private static final long SMALL_CHUNK_ROWS = 1000;

    /** Ensures that even a table of a few megabytes is processed by several threads. */
    private static final long MIN_CHUNK_COUNT = 8;

    /** Returns the number of rows of {@code table} in a chunk of a few megabytes. */
    public static int computeChunkRowCount(TableDefinition table) {

        // The estimate for a table of few rows is mostly its empty first page.
        long rowLimit = Math.max(
                table.estimatedBytes() < TARGET_CHUNK_BYTES ? SMALL_CHUNK_ROWS : 1,
                Math.min(MAX_CHUNK_ROWS, TARGET_CHUNK_BYTES / table.estimateRowBytes()));
        return (int) Math.min(rowLimit, Math.max(SMALL_CHUNK_ROWS, table.estimatedRows() / MIN_CHUNK_COUNT));
    }

    public String toSql(RowKeySqlBuilder keys) {
        return (after == null ? "TRUE" : keys.buildAfterSql(after))
                + (upTo == null ? "" : " AND " + keys.buildUpToSql(upTo));
    }
}
