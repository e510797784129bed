package io.ringshift.bench;

import com.google.common.collect.ImmutableList;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.SlotSet;
import java.util.stream.IntStream;

/**
 * A rebalance scenario: how many shards initially own equal shares of the slots, and the target weights of all shards.
 */
enum RebalanceLayout {
    /** Every slot, to one shard. */
    ALL(1, 1, 0, 1),
    /** A third of the slots, to one shard. */
    THIRD(1, 1, 2, 1),
    /** A third of the slots to each of two shards. */
    SPLIT(1, 1, 1, 1, 1),
    /** Half of the slots, to the shard that serves the other half. */
    SERVING(2, 1, 0, 1),
    /** From three shards to four. */
    FOURTH(3, 3, 1, 1, 1, 1);

    final int ownerCount;

    /** Number of leading shards that are sources; the remaining shards are targets. */
    final int sourceCount;

    final ImmutableList<Integer> weights;

    RebalanceLayout(int ownerCount, int sourceCount, Integer... weights) {
        this.ownerCount = ownerCount;
        this.sourceCount = sourceCount;
        this.weights = ImmutableList.copyOf(weights);
    }

    /** The slots that a server owns before the rebalance. */
    SlotSet getInitialSlots(int serverIndex) {
        return SlotSet.of(IntStream.range(0, SlotHash.COUNT)
                .filter(slot -> slot * ownerCount / SlotHash.COUNT == serverIndex)
                .toArray());
    }
}
