package io.ringshift.cluster;

import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;

/**
 * The {@link QueryGate}'s state for one open transaction or auto-commit statement. All fields are guarded by the gate's
 * lock.
 */
final class SlotClaim {
    /** The newest topology with which this work does not conflict. */
    Topology topology;

    /** The rows that its statements have used. */
    RoutingScope usedScope = RoutingScope.HOME;
    /** Whether its latest statement can touch rows of several slots, and so would also see rows that a new job copies in. */
    boolean multiSlot;
    /** The slots that have changed owner since the work began, oldest change first. */
    final List<SlotSet> moves = new ArrayList<>(0);
    /** Whether a rebalance has been in progress at any time since the work began. */
    boolean sawJob;
    /** Whether home, or slots that it used, have moved, which happens only once its connection to their owner has ended. */
    boolean ownershipLost;

    /** Its index among the gate's open claims, or -1. */
    int index = -1;

    SlotClaim(Topology topology) {
        this.topology = topology;
        this.sawJob = topology.getJob() != null;
    }

    /** Advances to {@code next}, or returns false if this claim conflicts with it. */
    boolean tryAdvanceTo(Topology next) {
        SlotSet moved = computeMovedSlots(next);
        ownershipLost |= usedScope.intersects(moved)
                || next.getShards().isEmpty()
                || !topology.getHomeShard().name().equals(next.getHomeShard().name());
        if (usedScope.isFrozenIn(next) || (multiSlot && announcesJob(next))) {
            return false;
        }
        if (!moved.isEmpty()) {
            moves.add(moved);
        }
        sawJob |= next.getJob() != null || next.getLayoutEpoch() != topology.getLayoutEpoch();
        topology = next;
        return true;
    }

    private boolean announcesJob(Topology next) {
        RebalanceJob before = topology.getJob();
        RebalanceJob after = next.getJob();
        return after != null && (before == null || !before.id().equals(after.id()));
    }

    private SlotSet computeMovedSlots(Topology next) {
        if (next.getLayoutEpoch() == topology.getLayoutEpoch()) {
            return SlotSet.NONE;
        }
        return next.getShards().stream()
                .map(now -> topology.findShard(now.name())
                        .map(before -> now.slots().minus(before.slots()))
                        .orElse(now.slots()))
                .reduce(SlotSet.NONE, SlotSet::plus);
    }
}
