package io.ringshift.replication;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Rows, one at a time. */
@FunctionalInterface
public interface RowSource {
    /** The next row, or null from the last one on. */
    @Nullable
    Row next();

    static RowSource of(Collection<Row> rows) {
        Iterator<Row> iterator = rows.iterator();
        return () -> iterator.hasNext() ? iterator.next() : null;
    }

    /** Reads all remaining rows. */
    default List<Row> toList() {
        List<Row> rows = new ArrayList<>();
        for (Row row = next(); row != null; row = next()) {
            rows.add(row);
        }
        return rows;
    }
}
