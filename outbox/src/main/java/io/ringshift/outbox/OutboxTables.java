package io.ringshift.outbox;

import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Defines the outbox tables. Messages and deduplication records are sharded by a column that holds their slot, and so
 * move like other rows. Those of unsharded tables are in a separate pair of tables on the home shard.
 */
public final class OutboxTables {
    public static final String MESSAGES = TableRule.INTERNAL_PREFIX + "outbox";
    public static final String DEDUPLICATION_RECORDS = TableRule.INTERNAL_PREFIX + "receipts";
    public static final String INDEX_TABLE_PREFIX = TableRule.INTERNAL_PREFIX + "index_";
    /** The slot value for unsharded tables, which only the home shard has. */
    public static final int HOME_SLOT = -1;
    /** The server's time in microseconds, whatever the session's zone. */
    public static final String NOW_MICROS_SQL = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";

    private static final String HOME_TABLE_PREFIX = TableRule.INTERNAL_PREFIX + "home_";
    private static final String DESTINATION_PREFIX = "table:";

    private OutboxTables() {}

    public static boolean isInstalled(Topology topology) {
        return topology.findTable(MESSAGES).isPresent();
    }

    /**
     * Returns the physical name on {@code shard} of {@link #MESSAGES} or {@link #DEDUPLICATION_RECORDS}; if {@code unsharded} is set,
     * that of the unsharded variant.
     */
    public static String getPhysicalName(String table, Shard shard, boolean unsharded) {
        return unsharded
                ? HOME_TABLE_PREFIX + table.substring(TableRule.INTERNAL_PREFIX.length())
                : shard.getPhysicalName(table);
    }

    /** Whether {@code table} is a ringshift table that holds only shard metadata, and no application data. */
    public static boolean isMetadataTable(String table) {
        return table.startsWith(TableRule.INTERNAL_PREFIX)
                && Stream.of(MESSAGES, DEDUPLICATION_RECORDS, HOME_TABLE_PREFIX, INDEX_TABLE_PREFIX)
                        .noneMatch(table::startsWith);
    }

    /** Returns the message destination of the derived table {@code table}. */
    public static String getDestination(String table) {
        return DESTINATION_PREFIX + table;
    }

    /** The table of such a destination. */
    public static Optional<String> parseTableName(String destination) {
        return destination.startsWith(DESTINATION_PREFIX)
                ? Optional.of(destination.substring(DESTINATION_PREFIX.length()))
                : Optional.empty();
    }
}
