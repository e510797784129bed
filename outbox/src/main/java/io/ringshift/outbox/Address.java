package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.Topology;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A shard key, named by its value in any table that is sharded by it. */
public final class Address {
    /** The address of all unsharded tables. */
    public static final Address HOME = new Address(null, "");

    static final int MAX_KEY_BYTES = 3072;

    private final @Nullable String table;
    private final Object key;

    private Address(@Nullable String table, Object key) {
        this.table = table;
        this.key = key;
    }

    public static Address of(String table, long key) {
        return of(table, Long.toString(key));
    }

    public static Address of(String table, String key) {
        return new Address(Objects.requireNonNull(table), Objects.requireNonNull(key));
    }

    /** For a binary key. */
    public static Address of(String table, byte[] key) {
        return new Address(Objects.requireNonNull(table), key.clone());
    }

    ResolvedAddress resolve(Topology topology) {
        if (table == null) {
            return ResolvedAddress.HOME;
        }
        ShardKey column = topology.findTable(table)
                .filter(rule -> rule.isSharded() && !rule.isInternal())
                .orElseThrow(() -> RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT,
                        "Invalid address: table " + table
                                + " is not sharded on the ring. For an unsharded table, use Address.HOME."))
                .requireShardKey();
        byte[] bytes = toKeyBytes(column);
        if (bytes.length > MAX_KEY_BYTES) {
            throw RingshiftException.usage(
                    ErrorCode.LIMIT_EXCEEDED,
                    "The key for table " + table + " has " + bytes.length + " bytes; the maximum is " + MAX_KEY_BYTES
                            + " bytes.");
        }
        return ResolvedAddress.of(bytes, SlotHash.of(bytes));
    }

    private byte[] toKeyBytes(ShardKey column) {
        if (column.type() == KeyType.BINARY) {
            byte[] bytes = key instanceof byte[] given ? given : key.toString().getBytes(UTF_8);
            return Arrays.copyOf(bytes, Math.max(bytes.length, column.min().intValue()));
        }
        if (!(key instanceof String text)) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The key " + table + "." + column.column() + " is not binary. Pass it as a string or a number.");
        }
        return column.type().keyBytes(text);
    }
}
