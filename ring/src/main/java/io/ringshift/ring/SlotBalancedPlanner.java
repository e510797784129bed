package io.ringshift.ring;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.stream.IntStream;

/** Finds the fewest slots to move so that each shard is within one slot of its weight's share. */
public final class SlotBalancedPlanner {
    private SlotBalancedPlanner() {}

    /** Returns the moves, at most one per pair of shards. No shard is both a source and a target. */
    public static List<SlotMove> plan(List<Shard> shards) {
        int[] quotas = computeQuotas(shards);
        Deque<Shard> surpluses = new ArrayDeque<>();
        for (int i = 0; i < quotas.length; i++) {
            Shard shard = shards.get(i);
            if (shard.slots().size() > quotas[i]) {
                surpluses.add(shard.withSlots(shard.slots().minus(shard.slots().takeLowest(quotas[i]))));
            }
        }
        List<SlotMove> moves = new ArrayList<>();
        for (int i = 0; i < quotas.length; i++) {
            int deficit = quotas[i] - shards.get(i).slots().size();
            while (deficit > 0) {
                Shard source = surpluses.removeFirst();
                SlotSet movedSlots = source.slots().takeLowest(deficit);
                moves.add(new SlotMove(source.name(), shards.get(i).name(), movedSlots));
                deficit -= movedSlots.size();
                if (movedSlots.size() < source.slots().size()) {
                    surpluses.addFirst(source.withSlots(source.slots().minus(movedSlots)));
                }
            }
        }
        return moves;
    }

    static long sumWeights(List<Shard> shards) {
        long total = shards.stream().mapToLong(Shard::weight).sum();
        if (total == 0) {
            throw RingshiftException.refused(
                    ErrorCode.INVALID_ARGUMENT,
                    "Every shard has weight 0, so no shard can own the slots. Set a positive weight with"
                            + " 'shard weight NAME W'.");
        }
        return total;
    }

    private static int[] computeQuotas(List<Shard> shards) {
        long total = sumWeights(shards);
        int[] quotas = new int[shards.size()];
        long[] remainders = new long[shards.size()];
        for (int i = 0; i < quotas.length; i++) {
            long scaled = (long) SlotHash.COUNT * shards.get(i).weight();
            quotas[i] = (int) (scaled / total);
            remainders[i] = scaled % total;
        }
        // Rounding up a shard that already holds the extra slot saves a move, so those come first.
        List<Integer> roundedUp = IntStream.range(0, quotas.length)
                .filter(i -> remainders[i] > 0)
                .boxed()
                .sorted(Comparator.<Integer, Boolean>comparing(
                                i -> shards.get(i).slots().size() <= quotas[i])
                        .thenComparing(i -> -remainders[i]))
                .limit(SlotHash.COUNT - IntStream.of(quotas).sum())
                .toList();
        roundedUp.forEach(i -> quotas[i]++);
        return quotas;
    }
}
