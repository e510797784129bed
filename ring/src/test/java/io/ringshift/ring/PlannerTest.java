package io.ringshift.ring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;

class PlannerTest {
    private static Topology withWeights(Topology topology, List<Integer> weights) {
        return topology.next(draft -> {
            for (int i = 0; i < Math.max(weights.size(), topology.getShards().size()); i++) {
                String name = "s" + i;
                draft.put(topology.findShard(name)
                        .orElse(Shard.of(name, "", 0))
                        .withWeight(i < weights.size() ? weights.get(i) : 0));
            }
        });
    }

    private static Topology rebalance(Topology topology) {
        return topology.next(
                draft -> SlotBalancedPlanner.plan(topology.getShards()).forEach(draft::apply));
    }

    private static long countOwnerChanges(Topology before, Topology after) {
        return SlotSet.ALL.stream()
                .filter(slot -> !before.getOwner(slot)
                        .name()
                        .equals(after.getOwner(slot).name()))
                .count();
    }

    /** Tries every way to round the shares up or down. A shard must give up whatever it holds above its count. */
    private static long computeMinMoves(List<Shard> shards) {
        long total = shards.stream().mapToLong(Shard::weight).sum();
        long minMoves = Long.MAX_VALUE;
        for (int roundedUp = 0; roundedUp < 1 << shards.size(); roundedUp++) {
            long assigned = 0;
            long moved = 0;
            for (int i = 0; i < shards.size(); i++) {
                long count =
                        ((long) SlotHash.COUNT * shards.get(i).weight() + ((roundedUp >> i) & 1) * (total - 1)) / total;
                assigned += count;
                moved += Math.max(0, shards.get(i).slots().size() - count);
            }
            minMoves = assigned == SlotHash.COUNT ? Math.min(minMoves, moved) : minMoves;
        }
        return minMoves;
    }

    @Provide
    Arbitrary<List<List<Integer>>> histories() {
        return Arbitraries.oneOf(Arbitraries.integers().between(0, 4), Arbitraries.of(1, 1, 999_999, Shard.MAX_WEIGHT))
                .list()
                .ofMinSize(1)
                .ofMaxSize(9)
                .filter(weights -> weights.stream().anyMatch(weight -> weight > 0))
                .list()
                .ofMinSize(1)
                .ofMaxSize(5);
    }

    @Property(tries = 300, seed = "1")
    void everyPlanIsMinimalBalancedAndStable(@ForAll("histories") List<List<Integer>> history) {
        Topology topology = Topology.initial();
        for (List<Integer> weights : history) {
            Topology before = withWeights(topology, weights);
            List<SlotMove> moves = SlotBalancedPlanner.plan(before.getShards());
            topology = rebalance(before);

            double total = weights.stream().mapToLong(weight -> weight).sum();
            assertThat(topology.getShards())
                    .allSatisfy(shard -> assertThat(
                                    Math.abs(shard.slots().size() - SlotHash.COUNT * (double) shard.weight() / total))
                            .isLessThan(1));
            assertThat(countOwnerChanges(before, topology))
                    .isEqualTo(computeMinMoves(before.getShards()))
                    .isEqualTo(moves.stream()
                            .mapToLong(move -> move.slots().size())
                            .sum());
            assertThat(SlotBalancedPlanner.plan(topology.getShards())).isEmpty();
            assertThat(moves.stream().map(move -> move.from() + ">" + move.to()))
                    .doesNotHaveDuplicates();
            assertThat(moves)
                    .noneMatch(move -> move.slots().isEmpty()
                            || moves.stream().anyMatch(other -> other.to().equals(move.from())));
        }
    }

    @Test
    void goingFromThreeShardsToFourMovesAQuarter() {
        Topology three =
                rebalance(withWeights(rebalance(withWeights(Topology.initial(), List.of(1))), List.of(1, 1, 1)));
        Topology four = rebalance(withWeights(three, List.of(1, 1, 1, 1)));

        assertThat(countOwnerChanges(three, four)).isEqualTo(4096);
        assertThat(four.getShards()).allMatch(shard -> shard.slots().size() == 4096);
    }

    @Test
    void rejectsZeroTotalWeight() {
        assertThatThrownBy(() -> rebalance(withWeights(Topology.initial(), List.of(0, 0))))
                .hasMessageContaining("weight 0");
    }
}
