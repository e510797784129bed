package io.ringshift.ring;

import com.google.common.base.Splitter;
import com.google.common.collect.Comparators;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The modulo or range sharding, by integer key, of a table that was sharded before ringshift was adopted. Rebalances do
 * not move it.
 *
 * @param shards in the order of their remainders or ranges
 * @param bounds the first key of each shard but the first; empty for modulo sharding
 */
public record FixedShardingLayout(List<String> shards, List<BigInteger> bounds) {
    public FixedShardingLayout {
        shards = List.copyOf(shards);
        bounds = List.copyOf(bounds);
        if (shards.size() < 2 || Set.copyOf(shards).size() < shards.size()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT, "A fixed layout requires two or more shards, each listed once.");
        }
        if (!bounds.isEmpty()
                && (bounds.size() != shards.size() - 1
                        || !Comparators.isInStrictOrder(bounds, Comparator.naturalOrder()))) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "In a range layout, each shard except the last requires a bound, and the bounds must"
                            + " be strictly increasing.");
        }
    }

    /** Reads {@code SHARD,SHARD,…}. */
    public static FixedShardingLayout modulo(String text) {
        return new FixedShardingLayout(Splitter.on(',').trimResults().splitToList(text), List.of());
    }

    /** Reads {@code SHARD,BOUND,SHARD,…}, where a bound is the first key of the shard after it. */
    public static FixedShardingLayout range(String text) {
        List<String> shards = new ArrayList<>();
        List<BigInteger> bounds = new ArrayList<>();
        for (String part : Splitter.on(',').trimResults().split(text)) {
            if (shards.size() == bounds.size()) {
                shards.add(part);
            } else if (part.matches("-?[0-9]{1,20}")) {
                bounds.add(new BigInteger(part));
            } else {
                throw RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT,
                        "A range layout requires an integer bound between adjacent shards, such as s0,1000000,s1.");
            }
        }
        return new FixedShardingLayout(shards, bounds);
    }

    public boolean isModulo() {
        return bounds.isEmpty();
    }

    /** Null for a negative key under modulo, on whose remainder languages disagree. */
    public @Nullable String findShard(BigInteger key) {
        if (isModulo()) {
            return key.signum() < 0
                    ? null
                    : shards.get(key.mod(BigInteger.valueOf(shards.size())).intValue());
        }
        return shards.get(Math.abs(Collections.binarySearch(bounds, key) + 1));
    }

    /** Returns the SQL condition that the expression {@code key} belongs on {@code shard}. */
    public String buildOwnershipSql(String shard, String key) {
        int index = shards.indexOf(shard);
        if (isModulo()) {
            return key + " >= 0 AND " + key + " % " + shards.size() + " = " + index;
        }
        return (index == 0 ? "TRUE" : key + " >= " + bounds.get(index - 1))
                + (index == bounds.size() ? "" : " AND " + key + " < " + bounds.get(index));
    }

    VersionedJson toDocument() {
        return new VersionedJson()
                .put("shards", shards)
                .put("bounds", bounds.stream().map(BigInteger::toString).toList());
    }

    static FixedShardingLayout from(VersionedJson layout) {
        return new FixedShardingLayout(
                layout.getStringList("shards"),
                layout.getStringList("bounds").stream().map(BigInteger::new).toList());
    }
}
