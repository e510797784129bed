package io.ringshift.migrator.row;

import io.ringshift.mysql.RowKey;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/**
 * The rows that one shard owns and replicates to another. Each slot move has two streams: forward for its slots before
 * cutover, and reverse for those after it.
 *
 * @param slots the slots that are currently replicated
 * @param jobSlots all the slots that the job moves between the two shards
 * @param broadcast whether the broadcast tables are replicated too
 */
public record ReplicationStream(
        Shard from, Shard to, boolean forward, SlotSet slots, SlotSet jobSlots, boolean broadcast) {
    /** Receives keys of one table of a stream. */
    @FunctionalInterface
    public interface KeyConsumer {
        void accept(ReplicationStream stream, ReplicatedTable table, Collection<RowKey> keys);
    }

    /** Returns the job's streams. The shard pairs and their order are stable for the lifetime of the job. */
    public static List<ReplicationStream> of(Topology topology, RebalanceJob job) {
        List<ReplicationStream> streams = new ArrayList<>();
        Shard home = topology.getHomeShard();
        List<String> needBroadcast = new ArrayList<>(job.newShards());
        if (topology.getRingTables().stream().allMatch(table -> table.isSharded())) {
            needBroadcast.clear();
        }
        for (SlotMove move : job.moves()) {
            Shard from = topology.getShard(move.from());
            Shard to = topology.getShard(move.to());
            boolean broadcast = from.equals(home) && needBroadcast.remove(to.name());
            streams.add(new ReplicationStream(
                    from, to, true, move.slots().intersect(from.slots()), move.slots(), broadcast));
            streams.add(
                    new ReplicationStream(to, from, false, move.slots().intersect(to.slots()), move.slots(), false));
        }
        needBroadcast.forEach(shard -> streams.add(broadcastOnly(home, topology.getShard(shard))));
        return streams;
    }

    public static ReplicationStream broadcastOnly(Shard home, Shard to) {
        return new ReplicationStream(home, to, true, SlotSet.NONE, SlotSet.NONE, true);
    }

    public boolean includesTable(ReplicatedTable table) {
        return table.getRule().isSharded() ? !slots.isEmpty() : broadcast;
    }

    public ReplicationStream limitedTo(SlotSet limit) {
        return new ReplicationStream(from, to, forward, slots.intersect(limit), jobSlots, broadcast);
    }

    /** Whether {@link #from} keeps a copy of slots that {@link #to} owns. */
    public boolean hasCopiesOnSource() {
        return !slots.equals(jobSlots);
    }

    public boolean isIdle() {
        return slots.isEmpty() && !broadcast;
    }

    public boolean connects(String from, String to) {
        return this.from.name().equals(from) && this.to.name().equals(to);
    }
}
