package io.ringshift.connectors.mysql.endpoint;

import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotSet;
import org.jspecify.annotations.Nullable;

/**
 * A physical table on one server.
 *
 * @param slots the slots whose rows this table owns, by shard key; null if it owns all its rows
 */
public record PhysicalTable(
        Shard server,
        String table,
        @Nullable ShardKey key,
        @Nullable SlotSet slots) {
    PhysicalTable(Shard server, String table) {
        this(server, table, null, null);
    }

    /** Returns the SQL predicate that selects owned rows. Column names are prefixed with {@code qualifier}. */
    public String buildSlotFilter(String qualifier) {
        return buildSlotFilter(key, slots, qualifier);
    }

    /** Returns the SQL predicate that selects the rows whose {@code key} is in {@code slots}; all rows if either is null. */
    public static String buildSlotFilter(@Nullable ShardKey key, @Nullable SlotSet slots, String qualifier) {
        return key == null || slots == null || slots.equals(SlotSet.ALL)
                ? "TRUE"
                : slots.buildContainsSql(key.type().buildSlotSql(qualifier + SqlQuoting.quote(key.column())));
    }

    public String getQuotedName() {
        return SqlQuoting.quote(table);
    }

    @Override
    public String toString() {
        MysqlUrl endpoint = MysqlUrl.parse(server.url());
        return endpoint.getAddress() + "/" + endpoint.database() + "." + table;
    }
}
