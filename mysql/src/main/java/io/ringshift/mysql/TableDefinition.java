package io.ringshift.mysql;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * A base table's columns, in order, and its indexes.
 *
 * @param estimatedRows the server's estimate
 * @param estimatedBytes the server's estimate of the rows without their secondary indexes
 * @param nextAutoIncrement 0 if it has no such column; capped at {@link Long#MAX_VALUE}
 */
public record TableDefinition(
        String name,
        String engine,
        List<Column> columns,
        List<Index> indexes,
        long estimatedRows,
        long estimatedBytes,
        long nextAutoIncrement) {
    public TableDefinition {
        columns = List.copyOf(columns);
        indexes = List.copyOf(indexes);
    }

    /** At least 1. */
    public long estimateRowBytes() {
        return Math.max(1, estimatedBytes / Math.max(1, estimatedRows));
    }

    public Optional<Column> findColumn(String name) {
        return columns.stream()
                .filter(column -> column.name().equalsIgnoreCase(name))
                .findFirst();
    }

    public Column getColumn(String name) {
        return findColumn(name).orElseThrow(() -> new IllegalArgumentException(this.name + " has no column " + name));
    }

    /** The columns that a write sets: all but the generated ones. */
    public List<Column> getWritableColumns() {
        return columns.stream().filter(column -> !column.isGenerated()).toList();
    }

    /** The index that identifies a row: the primary key, else the narrowest unique key on NOT NULL columns. */
    public Optional<Index> findIdentityIndex() {
        return indexes.stream()
                .filter(index ->
                        index.unique() && index.getColumnNames().stream().allMatch(this::isIdentityCandidate))
                .min(Comparator.comparing((Index index) -> !index.isPrimary())
                        .thenComparing(index -> index.parts().size())
                        .thenComparing(Index::name));
    }

    private boolean isIdentityCandidate(String name) {
        return findColumn(name)
                .filter(column -> !column.nullable() && !column.isGenerated() && column.comparesExactly())
                .isPresent();
    }
}
