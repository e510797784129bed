package io.ringshift.ring;

import java.util.List;

/** Determines the {@link KeyType} with which to parse a key that a user has entered. */
public final class KeyTypes {
    private KeyTypes() {}

    public static KeyType of(TableRule table) {
        if (!table.isSharded()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The table " + table.name()
                            + " is broadcast, so every shard has all its rows. Specify a sharded table.");
        }
        return table.requireShardKey().type();
    }

    /** Like {@link #of}, but rejects a table with a fixed layout, whose keys have no slots. */
    public static KeyType getRingKeyType(TableRule table) {
        if (table.layout() != null) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The table " + table.name()
                            + " has a fixed layout, so its keys have no slots. Specify a table that is on the ring.");
        }
        return of(table);
    }

    /** Returns the type that all sharded tables share, or else the type inferred from {@code key}. */
    public static KeyType inferCommonType(Topology topology, String key) {
        List<KeyType> types = topology.getRingTables().stream()
                .filter(table -> table.isSharded() && !table.isInternal())
                .map(KeyTypes::of)
                .filter(type -> type != KeyType.COLLATED_TEXT)
                .distinct()
                .toList();
        return types.size() == 1 ? types.get(0) : KeyType.guess(key);
    }
}
