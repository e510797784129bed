package io.ringshift.migrator.job;

import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.List;

/**
 * The job state that the operator last requested, which a resumed job works towards.
 *
 * @param percent the percentage of the job's slots to cut over
 */
public record DesiredState(Kind kind, double percent, Duration freezeTimeout) {
    /** The state in which the job stops. */
    public enum Kind {
        HOLD,
        SWITCH,
        ROLL_BACK
    }

    public DesiredState withFreezeTimeout(Duration timeout) {
        return new DesiredState(kind, percent, timeout);
    }

    /** Returns the slot moves needed to reach this state; for {@code HOLD}, those of a full cutover. */
    public List<SlotMove> getPendingMoves(Topology topology, RebalanceJob job) {
        if (kind == Kind.ROLL_BACK) {
            return topology.getSwitchedMoves().stream().map(SlotMove::reversed).toList();
        }
        int targetSlotCount = (int) Math.ceil(job.getSlots().size() * (kind == Kind.HOLD ? 100 : percent) / 100);
        int switchedSlotCount =
                SlotMove.collectSlots(topology.getSwitchedMoves()).size();
        SlotSet unswitchedSlots = SlotMove.collectSlots(topology.getUnswitchedMoves());
        SlotSet slots = unswitchedSlots.takeLowest(Math.max(0, targetSlotCount - switchedSlotCount));
        return topology.getUnswitchedMoves().stream()
                .map(move -> move.limitedTo(slots))
                .filter(move -> !move.slots().isEmpty())
                .toList();
    }

    public boolean isReached(Topology topology, RebalanceJob job) {
        return job.stage() == RebalanceJob.Stage.FOLLOWING
                && (kind == Kind.HOLD || getPendingMoves(topology, job).isEmpty());
    }
}
