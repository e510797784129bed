package io.ringshift.ring;

import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * A rebalance that has been published and not yet cleaned up. While it is in progress, shards hold rows that they do
 * not own. A slot of a move is switched if the move's target owns it.
 *
 * @param newShards the targets that owned no slots when the job began, and so need the broadcast tables
 * @param runnerId a random ID of the process that last acquired the job
 * @param fencingToken the epoch at which it acquired the job; shards reject the writes of earlier runners
 */
public record RebalanceJob(
        String id, Stage stage, List<SlotMove> moves, List<String> newShards, String runnerId, long fencingToken) {
    /** The job's current stage. */
    public enum Stage {
        COPYING,
        /** Source and target both have the rows, and slots can be switched in either direction. */
        FOLLOWING,
        /** The rows that shards do not own are being deleted; no slot switches any more. */
        CLEANING
    }

    public RebalanceJob {
        moves = List.copyOf(moves);
        newShards = List.copyOf(newShards);
    }

    public SlotSet getSlots() {
        return SlotMove.collectSlots(moves);
    }

    /** The slots that it moves from or to a shard. */
    public SlotSet getSlotsOf(String shard) {
        return SlotMove.collectSlots(moves.stream()
                .filter(move -> move.from().equals(shard) || move.to().equals(shard))
                .toList());
    }

    /** Every source and target. */
    public Set<String> getShardNames() {
        Set<String> shards = new TreeSet<>();
        for (SlotMove move : moves) {
            shards.add(move.from());
            shards.add(move.to());
        }
        return shards;
    }

    public RebalanceJob withStage(Stage stage) {
        return new RebalanceJob(id, stage, moves, newShards, runnerId, fencingToken);
    }

    public RebalanceJob withRunner(String runnerId, long fencingToken) {
        return new RebalanceJob(id, stage, moves, newShards, runnerId, fencingToken);
    }
}
