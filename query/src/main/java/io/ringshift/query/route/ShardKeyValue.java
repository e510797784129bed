package io.ringshift.query.route;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.SlotEncodedIdColumn;
import io.ringshift.ring.SlotHash;
import java.math.BigInteger;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A shard key. Values that MySQL treats as equal are the same key.
 *
 * @param bytes the key bytes, one to a character
 * @param scope its slot, or its shard in a fixed layout
 */
public record ShardKeyValue(String bytes, RoutingScope scope) {
    /** Sentinel for the unsharded tables, which a transaction may write instead of one key's rows. */
    static final ShardKeyValue HOME = new ShardKeyValue("", RoutingScope.HOME);

    public static ShardKeyValue of(byte[] keyBytes) {
        return new ShardKeyValue(new String(keyBytes, ISO_8859_1), RoutingScope.of(SlotHash.of(keyBytes)));
    }

    /**
     * Returns a placeholder for the shard key of the row whose ID is {@code value}; null if {@code value} encodes no
     * slot.
     */
    static @Nullable ShardKeyValue fromSlotId(SlotEncodedIdColumn id, Object value) {
        BigInteger integerValue = ShardKeyConverter.toExactInteger(value);
        // MySQL may compare text with an integer as a double, which several ids are equal to.
        int slot = integerValue == null || (value instanceof String && integerValue.bitLength() > 53)
                ? -1
                : id.slotOf(integerValue);
        return slot < 0 ? null : new ShardKeyValue("", RoutingScope.of(slot));
    }

    /** Returns null if {@code layout} maps {@code number} to no shard. */
    static @Nullable ShardKeyValue fromLayout(FixedShardingLayout layout, BigInteger number) {
        String shard = layout.findShard(number);
        return shard == null ? null : new ShardKeyValue(number.toString(), RoutingScope.ofShards(List.of(shard)));
    }

    public static ShardKeyValue of(long number) {
        return of(Long.toString(number).getBytes(US_ASCII));
    }
}
