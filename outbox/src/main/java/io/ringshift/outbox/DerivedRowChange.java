package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;

/**
 * A row of a derived table that may differ from its source row.
 *
 * @param slot the slot of the source row
 * @param toSlot the slot of the derived row
 */
record DerivedRowChange(RowKey key, int slot, int toSlot) {
    /** Parses a message that a trigger has enqueued. */
    static DerivedRowChange of(OutboxRecord message) {
        return new DerivedRowChange(
                RowKey.parse(new String(message.body(), US_ASCII).substring(1)),
                message.slot(),
                message.to().slot());
    }

    /** Reads a row that has the columns of {@code keys}, followed by {@code slot} and {@code toSlot}. */
    static DerivedRowChange read(ResultSet row, RowKeySqlBuilder keys) throws SQLException {
        int keyCount = keys.getColumns().size();
        return new DerivedRowChange(keys.read(row), row.getInt(keyCount + 1), row.getInt(keyCount + 2));
    }

    static List<RowKey> getDistinctKeys(List<DerivedRowChange> changes) {
        return changes.stream().map(DerivedRowChange::key).distinct().toList();
    }
}
