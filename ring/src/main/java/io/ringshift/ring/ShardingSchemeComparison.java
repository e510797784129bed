package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.HashFunction;
import com.google.common.hash.Hashing;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.IntUnaryOperator;

/**
 * Compares how three sharding schemes assign sample keys before and after a change in the number of equal-weight
 * shards. Needs no server.
 */
public final class ShardingSchemeComparison {
    public static final int KEY_COUNT = 1_000_000;
    public static final int VIRTUAL_NODES = 160;

    /**
     * The result of one scheme.
     *
     * @param moved the fraction of the keys that changed shard, from 0 to 1
     * @param skew how far the largest shard is above the mean afterwards; 0.05 is 5% above
     */
    public record SchemeResult(String scheme, double moved, double skew) {}

    private ShardingSchemeComparison() {}

    /** The share that any balanced scheme must move. */
    public static double computeMinMovedFraction(int from, int to) {
        return Math.abs(to - from) / (double) Math.max(from, to);
    }

    public static List<SchemeResult> run(int from, int to) {
        if (Math.min(from, to) < 1 || Math.max(from, to) > Topology.MAX_SHARDS) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The shard count must be from 1 to " + Topology.MAX_SHARDS + " (was " + from + " and " + to + ").");
        }
        Topology before = resize(Topology.initial(), from);
        return List.of(
                measure("ringshift", createSlotMapping(before), createSlotMapping(resize(before, to)), to),
                measure("modulo", key -> key % from, key -> key % to, to),
                measure("virtual nodes", createVirtualNodeMapping(from), createVirtualNodeMapping(to), to));
    }

    private static SchemeResult measure(String scheme, IntUnaryOperator before, IntUnaryOperator after, int shards) {
        int moved = 0;
        int[] load = new int[shards];
        for (int key = 1; key <= KEY_COUNT; key++) {
            int shard = after.applyAsInt(key);
            load[shard]++;
            moved += shard == before.applyAsInt(key) ? 0 : 1;
        }
        double maxLoad = Arrays.stream(load).max().orElseThrow();
        return new SchemeResult(scheme, moved / (double) KEY_COUNT, maxLoad * shards / KEY_COUNT - 1);
    }

    private static Topology resize(Topology topology, int count) {
        Topology weighted = topology.next(draft -> {
            for (int i = 0; i < Math.max(count, topology.getShards().size()); i++) {
                String name = String.valueOf(i);
                draft.put(topology.findShard(name).orElse(Shard.of(name, "", 1)).withWeight(i < count ? 1 : 0));
            }
        });
        return weighted.next(
                draft -> SlotBalancedPlanner.plan(weighted.getShards()).forEach(draft::apply));
    }

    private static IntUnaryOperator createSlotMapping(Topology topology) {
        return key -> Integer.parseInt(topology.getOwner(KeyType.slotOf(key)).name());
    }

    private static IntUnaryOperator createVirtualNodeMapping(int shards) {
        HashFunction hash = Hashing.murmur3_32_fixed();
        TreeMap<Integer, Integer> ring = new TreeMap<>();
        for (int shard = 0; shard < shards; shard++) {
            for (int node = 0; node < VIRTUAL_NODES; node++) {
                ring.put(hash.hashString(shard + "#" + node, UTF_8).asInt(), shard);
            }
        }
        Map.Entry<Integer, Integer> first = ring.firstEntry();
        return key -> Objects.requireNonNullElse(
                        ring.ceilingEntry(hash.hashInt(key).asInt()), first)
                .getValue();
    }
}
