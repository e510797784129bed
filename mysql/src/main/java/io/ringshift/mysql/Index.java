package io.ringshift.mysql;

import java.util.List;

/** An index, with its parts in index order. */
public record Index(String name, boolean unique, List<Part> parts) {
    /**
     * One column of an index.
     *
     * @param column empty if the part is an expression
     * @param prefix how many leading characters or bytes are indexed; 0 for all
     */
    public record Part(String column, int prefix, boolean descending) {}

    public Index {
        parts = List.copyOf(parts);
    }

    public boolean isPrimary() {
        return name.equals("PRIMARY");
    }

    public List<String> getColumnNames() {
        return parts.stream().map(Part::column).toList();
    }

    /** Whether all of {@code column}, not a prefix, is one of the parts. */
    public boolean covers(String column) {
        return parts.stream()
                .anyMatch(part -> part.prefix() == 0 && part.column().equalsIgnoreCase(column));
    }
}
