package io.ringshift.cluster;

import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The rows that a statement can touch.
 *
 * @param slot its one slot, or -1
 * @param slots its slots if it has several
 * @param shards in place of slots, the shards of a fixed layout that it needs, in the order of their names
 * @param matchesOtherSlots whether a unique key can lead the statement to a row of another slot on the same shard
 */
public record RoutingScope(int slot, @Nullable SlotSet slots, List<String> shards, boolean matchesOtherSlots) {
    /** Only tables that are not sharded, on the home shard. */
    public static final RoutingScope HOME = new RoutingScope(-1, null, List.of());
    /** Any row. Before the first cutover, this is also the scope of a statement that is passed through unparsed. */
    public static final RoutingScope ALL_SLOTS = new RoutingScope(-1, SlotSet.ALL, List.of());

    private RoutingScope(int slot, @Nullable SlotSet slots, List<String> shards) {
        this(slot, slots, shards, false);
    }

    public static RoutingScope of(int slot) {
        return new RoutingScope(slot, null, List.of());
    }

    public static RoutingScope of(SlotSet slots) {
        return slots.size() == 1
                ? of(slots.stream().findFirst().orElseThrow())
                : new RoutingScope(-1, slots, List.of());
    }

    public static RoutingScope ofShards(Collection<String> shards) {
        return new RoutingScope(-1, null, shards.stream().distinct().sorted().toList());
    }

    /** Returns the union of {@code parts}, which must either all have one slot or all have named shards. */
    public static RoutingScope union(List<RoutingScope> parts) {
        RoutingScope union = parts.get(0).slot < 0
                ? ofShards(parts.stream().flatMap(part -> part.shards.stream()).toList())
                : of(SlotSet.of(parts.stream().mapToInt(RoutingScope::slot).toArray()));
        return parts.stream().anyMatch(RoutingScope::matchesOtherSlots) ? union.withOtherSlotMatches() : union;
    }

    public RoutingScope withOtherSlotMatches() {
        return new RoutingScope(slot, slots, shards, true);
    }

    private boolean hasSlots() {
        return slot >= 0 || slots != null;
    }

    List<Shard> resolveShards(Topology topology) {
        SlotSet slotSet = slots;
        if (slotSet != null) {
            return topology.getShards().stream()
                    .filter(shard -> shard.slots().intersects(slotSet))
                    .toList();
        }
        return shards.isEmpty()
                ? List.of(slot < 0 ? topology.getHomeShard() : topology.getOwner(slot))
                : shards.stream().map(topology::getShard).toList();
    }

    /** Returns this scope without {@code shard}, which must be one of {@link #resolveShards}. */
    RoutingScope withoutShard(Shard shard) {
        if (shards.size() > 1) {
            return ofShards(
                    shards.stream().filter(name -> !name.equals(shard.name())).toList());
        }
        return of(slots == null ? SlotSet.NONE : slots.minus(shard.slots()));
    }

    /** A freeze of all slots also blocks statements on the home shard, so that table rules can change during it. */
    boolean isFrozenIn(Topology topology) {
        return topology.getFreeze() != null
                && (intersects(topology.getFrozenSlots())
                        || topology.getFrozenSlots().equals(SlotSet.ALL));
    }

    RoutingScope plus(RoutingScope other) {
        if (!hasSlots() || equals(other)) {
            return other;
        }
        return !other.hasSlots() ? this : new RoutingScope(-1, toSlotSet().plus(other.toSlotSet()), List.of());
    }

    private SlotSet toSlotSet() {
        return slots != null ? slots : SlotSet.of(slot);
    }

    boolean intersects(SlotSet otherSlots) {
        return slots != null ? otherSlots.intersects(slots) : slot >= 0 && otherSlots.contains(slot);
    }
}
