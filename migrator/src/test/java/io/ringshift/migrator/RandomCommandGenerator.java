package io.ringshift.migrator;

import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Random;

/** Chooses an operator's next command at random, among those that the state of the rebalance allows. */
record RandomCommandGenerator(RingStore store, ShardAdmin shardAdmin, Rebalancer rebalancer, Random random) {
    record Step(RebalanceCommand command, double percent) {}

    /** If the cluster has no job, also changes the weights of its shards. */
    Step generateStep() {
        Topology topology = store.read();
        RebalanceJob job = topology.getJob();
        RebalanceCommand command;
        double switched = 0;
        if (job == null) {
            randomizeWeights(topology.getShards().size());
            command = RebalanceCommand.APPLY;
        } else if (topology.getSwitchedMoves().isEmpty()) {
            command = pickRandom(List.of(RebalanceCommand.SWITCH, RebalanceCommand.ABORT));
        } else if (topology.getUnswitchedMoves().isEmpty()) {
            command =
                    pickRandom(List.of(RebalanceCommand.ROLLBACK, RebalanceCommand.CLEANUP, RebalanceCommand.CLEANUP));
        } else {
            command = pickRandom(List.of(RebalanceCommand.ROLLBACK, RebalanceCommand.SWITCH, RebalanceCommand.SWITCH));
            switched = 100.0
                    * SlotMove.collectSlots(topology.getSwitchedMoves()).size()
                    / job.getSlots().size();
        }
        return new Step(
                command, random.nextInt(3) > 0 ? 100 : Math.min(100, Math.ceil(switched) + 1 + random.nextInt(70)));
    }

    /** Draws weights until they move something. A weight of 0 empties a shard. */
    private void randomizeWeights(int shardCount) {
        do {
            int nonEmptyShard = random.nextInt(shardCount);
            shardAdmin.setWeight("s" + nonEmptyShard, 1 + random.nextInt(4));
            for (int shard = 0; shard < shardCount; shard++) {
                if (shard != nonEmptyShard) {
                    shardAdmin.setWeight("s" + shard, random.nextInt(4));
                }
            }
        } while (rebalancer.createPlan().getMovedSlotCount() < 200);
    }

    <T> T pickRandom(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}
