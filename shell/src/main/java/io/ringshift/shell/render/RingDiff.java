package io.ringshift.shell.render;

import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.shell.output.TextFormatter;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Slot ownership of each shard before and after a list of slot moves, regardless of how many have completed. */
public record RingDiff(List<ShardDiff> shardDiffs) {
    /**
     * One shard's change. {@code weight} and {@code url} are display strings, which are also set for a removed shard.
     */
    public record ShardDiff(String shard, String weight, String url, Allocation before, Allocation after) {}

    /**
     * The slots allocated to a shard.
     *
     * @param share fraction of the total, from 0 to 1
     * @param amount the percentage or size, formatted for display
     */
    public record Allocation(SlotSet slots, double share, String amount) {
        private static Allocation of(SlotSet slots) {
            double share = slots.size() / (double) SlotHash.COUNT;
            return new Allocation(slots, share, TextFormatter.formatPercent(share));
        }

        private Allocation withSize(long bytes, long total) {
            return new Allocation(slots, bytes / (double) Math.max(1, total), TextFormatter.formatBytes(bytes));
        }
    }

    public static RingDiff of(List<Shard> shards, List<SlotMove> moves) {
        Map<String, SlotSet> before = mapSlotsByShard(shards, moves);
        Map<String, SlotSet> after = new LinkedHashMap<>(before);
        for (SlotMove move : moves) {
            applyMove(before, move.reversed());
            applyMove(after, move);
        }
        List<ShardDiff> shardDiffs = new ArrayList<>();
        before.forEach((name, slots) -> {
            Shard shard = shardDiffs.size() < shards.size() ? shards.get(shardDiffs.size()) : null;
            shardDiffs.add(new ShardDiff(
                    name,
                    shard == null ? "-" : TextFormatter.formatNumber(shard.weight()),
                    shard == null ? "(removed since)" : shard.url().isEmpty() ? "(hypothetical)" : shard.url(),
                    Allocation.of(slots),
                    Allocation.of(after.getOrDefault(name, SlotSet.NONE))));
        });
        return new RingDiff(shardDiffs);
    }

    public static RingDiff of(RebalancePlan plan) {
        RingDiff bySlots = of(plan.shards(), plan.getMoves());
        if (!plan.isByBytes()) {
            return bySlots;
        }
        long total = plan.bytes().values().stream().mapToLong(Long::longValue).sum();
        return new RingDiff(bySlots.shardDiffs.stream()
                .map(shardDiff -> new ShardDiff(
                        shardDiff.shard(),
                        shardDiff.weight(),
                        shardDiff.url(),
                        shardDiff.before().withSize(plan.getBytesBefore(shardDiff.shard()), total),
                        shardDiff.after().withSize(plan.getBytesAfter(shardDiff.shard()), total)))
                .toList());
    }

    /**
     * Returns the slots by shard name: {@code shards} in order, followed by shards that appear only in {@code moves}.
     */
    private static Map<String, SlotSet> mapSlotsByShard(List<Shard> shards, List<SlotMove> moves) {
        Map<String, SlotSet> owners = new LinkedHashMap<>();
        shards.forEach(shard -> owners.put(shard.name(), shard.slots()));
        for (SlotMove move : moves) {
            owners.putIfAbsent(move.from(), SlotSet.NONE);
            owners.putIfAbsent(move.to(), SlotSet.NONE);
        }
        return owners;
    }

    private static void applyMove(Map<String, SlotSet> owners, SlotMove move) {
        owners.merge(move.from(), move.slots(), SlotSet::minus);
        owners.merge(move.to(), move.slots(), SlotSet::plus);
    }

    List<SlotSet> getSlotsBefore() {
        return shardDiffs.stream().map(shardDiff -> shardDiff.before().slots()).toList();
    }

    List<SlotSet> getSlotsAfter() {
        return shardDiffs.stream().map(shardDiff -> shardDiff.after().slots()).toList();
    }

    /** Returns the maximum share, which sets the scale of the bars. Always positive. */
    public double getMaxShare() {
        return shardDiffs.stream()
                .mapToDouble(shardDiff ->
                        Math.max(shardDiff.before().share(), shardDiff.after().share()))
                .reduce(Double.MIN_NORMAL, Math::max);
    }
}
