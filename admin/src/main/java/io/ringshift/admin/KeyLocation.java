package io.ringshift.admin;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.KeyTypes;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.math.BigInteger;
import org.jspecify.annotations.Nullable;

/** The shard of a key. {@code slot} and {@code keyType} are null for a table with a fixed layout. */
public record KeyLocation(
        Shard shard, @Nullable Integer slot, @Nullable KeyType keyType) {
    /** Locates {@code key} in {@code table}. If {@code table} is null, uses {@link KeyTypes#inferCommonType}. */
    public static KeyLocation locate(Topology topology, @Nullable String table, String key) {
        FixedShardingLayout layout =
                table == null ? null : topology.getTable(table).layout();
        if (layout == null) {
            KeyType type = resolveKeyType(topology, table, key);
            int slot = type.slotOf(key);
            return new KeyLocation(topology.getOwner(slot), slot, type);
        }
        String shard = key.matches("-?[0-9]{1,20}") ? layout.findShard(new BigInteger(key)) : null;
        if (shard == null) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The table's fixed layout maps that key to no shard. Expected a non-negative integer.");
        }
        return new KeyLocation(topology.getShard(shard), null, null);
    }

    /** Returns the type by which {@code key} hashes to a slot. Rejects a {@code table} that has no slots. */
    public static KeyType resolveKeyType(Topology topology, @Nullable String table, String key) {
        return table == null
                ? KeyTypes.inferCommonType(topology, key)
                : KeyTypes.getRingKeyType(topology.getTable(table));
    }
}
