package io.ringshift.connectors.mysql.transform;

import io.ringshift.mysql.Column;
import org.jspecify.annotations.Nullable;

/**
 * One result column of a transform.
 *
 * @param type its name, and the type that MySQL infers for its expression
 * @param origin the source column that it copies, possibly into a wider type; null if it is computed
 */
public record OutputColumn(
        Column type, String sql, @Nullable Column origin) {
    public String name() {
        return type.name();
    }

    /** Whether it is a column of the source with its type unchanged. */
    public boolean isUnchangedColumn() {
        return origin != null && origin.columnType().equals(type.columnType());
    }
}
