package io.ringshift.query.plan;

import io.ringshift.ring.TableRule;
import java.util.Locale;
import java.util.Objects;

/** Decides from a table's unique keys whether its {@code AUTO_INCREMENT} values must differ across shard keys. */
public final class IdUniqueness {
    private IdUniqueness() {}

    /** Whether a unique key has the ID column but not the shard key, so that no single shard can enforce it. */
    public static boolean spansShards(TableResolver tables, TableRule table) {
        String idColumn = Objects.requireNonNull(table.autoId()).column().toLowerCase(Locale.ROOT);
        String keyColumn = table.requireShardKey().column().toLowerCase(Locale.ROOT);
        return tables.getUniqueKeys(table).stream().anyMatch(key -> key.contains(idColumn) && !key.contains(keyColumn));
    }
}
