package io.ringshift.admin.table;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** A change of the topology's tables that has no actions of its own. */
record TableChange(Predicate<Topology> isApplied, Consumer<Topology> precondition, Consumer<TopologyBuilder> edit)
        implements QuiescedTopologyChange.Change {
    @Override
    public boolean isAppliedIn(Topology topology) {
        return isApplied.test(topology);
    }

    @Override
    public void requireApplicable(Topology current) {
        precondition.accept(current);
    }

    @Override
    public void apply(TopologyBuilder draft) {
        edit.accept(draft);
    }
}
