package io.ringshift.ring;

import java.util.List;

/**
 * Specifies a derived table, whose rows the outbox keeps equal to those of a source table.
 *
 * @param source the table that applications write; for a broadcast table, the original on the home shard
 * @param columns the source's columns that must keep their names and types
 * @param backfilled whether the source's existing rows have been backfilled
 */
public record DerivedTableSpec(Kind kind, String source, List<String> columns, boolean backfilled) {
    /** The relationship of the derived table to its source. */
    public enum Kind {
        BROADCAST,
        /** The same rows under another shard key. */
        MIRROR,
        /**
         * A lookup index: only the columns that map another column to a row. It may have stale entries, but no missing
         * ones.
         */
        INDEX
    }

    public DerivedTableSpec {
        columns = List.copyOf(columns);
    }

    public DerivedTableSpec asBackfilled() {
        return new DerivedTableSpec(kind, source, columns, true);
    }

    VersionedJson toDocument() {
        return new VersionedJson()
                .put("kind", kind.name())
                .put("source", source)
                .put("columns", columns)
                .put("filled", backfilled);
    }

    static DerivedTableSpec from(VersionedJson document) {
        return new DerivedTableSpec(
                Kind.valueOf(document.getString("kind")),
                document.getString("source"),
                document.getStringList("columns"),
                document.getBoolean("filled"));
    }
}
