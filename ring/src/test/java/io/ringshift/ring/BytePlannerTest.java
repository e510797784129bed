package io.ringshift.ring;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class BytePlannerTest {
    private static Topology withWeights(Topology topology, int... weights) {
        return topology.next(draft -> {
            for (int i = 0; i < weights.length; i++) {
                draft.put(topology.findShard("s" + i)
                        .orElse(Shard.of("s" + i, "", 0))
                        .withWeight(weights[i]));
            }
        });
    }

    private static Topology rebalance(Topology topology, long[] bytes) {
        return topology.next(
                draft -> SizeBalancedPlanner.plan(topology.getShards(), bytes).forEach(draft::apply));
    }

    private static long computeLoad(Shard shard, long[] bytes) {
        return shard.slots().stream().mapToLong(slot -> bytes[slot] + 1).sum();
    }

    @Property(tries = 60, seed = "1")
    void noShardExceedsItsShareByMoreThanOneSlot(@ForAll long seed) {
        Random random = new Random(seed);
        double skew = random.nextDouble() * 1.5;
        double filled = Math.pow(random.nextDouble(), 3);
        long[] bytes = LongStream.generate(
                        () -> random.nextDouble() < filled ? (long) (1e4 * Math.pow(random.nextDouble(), -skew)) : 0)
                .limit(SlotHash.COUNT)
                .toArray();
        double total = LongStream.of(bytes).sum() + SlotHash.COUNT;
        long largest = LongStream.of(bytes).max().orElseThrow() + 1;
        Topology topology = Topology.initial();
        for (int round = 0; round < 3; round++) {
            int[] weights = random.ints(3 + 2 * round, 0, 4).toArray();
            weights[random.nextInt(weights.length)]++;
            Topology before = withWeights(topology, weights);
            List<SlotMove> moves = SizeBalancedPlanner.plan(before.getShards(), bytes);
            topology = rebalance(before, bytes);

            for (Shard shard : topology.getShards()) {
                double share = total * shard.weight() / SlotBalancedPlanner.sumWeights(topology.getShards());
                assertThat((double) computeLoad(shard, bytes))
                        .isLessThanOrEqualTo(share == 0 ? 0 : 1.02 * share + largest);
            }
            assertThat(moves.stream().map(move -> move.from() + ">" + move.to()))
                    .doesNotHaveDuplicates();
            assertThat(moves)
                    .noneMatch(move -> move.slots().isEmpty()
                            || moves.stream().anyMatch(other -> other.to().equals(move.from())));
        }
    }

    @Test
    void isolatesOversizedSlotAndBalancesRemainder() {
        long[] bytes = LongStream.generate(() -> 999).limit(SlotHash.COUNT).toArray();
        bytes[77] = 50_000_000;

        Topology after = rebalance(withWeights(Topology.initial(), 1, 1, 1), bytes);

        assertThat(after.getShard("s0").slots()).isEqualTo(SlotSet.of(77));
        assertThat(after.getShard("s1").slots().size()).isBetween(8191, 8192);
        assertThat(SizeBalancedPlanner.plan(after.getShards(), bytes)).isEmpty();
    }

    @Test
    void splitsEmptyClusterIntoContiguousRanges() {
        Topology after = rebalance(withWeights(Topology.initial(), 1, 3), new long[SlotHash.COUNT]);

        assertThat(after.getShard("s1").slots()).isEqualTo(SlotSet.range(4096, 16_383));
        assertThat(SizeBalancedPlanner.plan(after.getShards(), new long[SlotHash.COUNT]))
                .isEmpty();
    }
}
