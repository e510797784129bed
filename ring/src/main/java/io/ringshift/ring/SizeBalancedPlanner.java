package io.ringshift.ring;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Plans slot moves that make each shard's data size proportional to its weight, as closely as whole slots allow. Heavy
 * slots are assigned individually, largest first. Light slots are assigned in contiguous runs, so that currently empty
 * slots are distributed with them.
 */
public final class SizeBalancedPlanner {
    /** A shard within this factor of its share is not a source, so that small changes cause no moves. */
    private static final double TOLERANCE = 1.02;
    /** A slot is heavy if it has more than this part of an average shard's bytes. */
    private static final double HEAVY_FRACTION = 0.01;

    private final long[] bytes;
    private final List<ShardLoad> sources = new ArrayList<>();
    private final List<ShardLoad> targets = new ArrayList<>();
    private final Map<List<String>, BitSet> moves = new LinkedHashMap<>();
    /** The bytes for each unit of weight, if they could be split evenly. */
    private final double idealLoad;

    private final double heavyThresholdBytes;

    /** A shard, and the bytes assigned to it so far. */
    private static final class ShardLoad {
        final Shard shard;
        double assignedBytes;
        /** For a source shard: the total bytes of its light slots. */
        double lightBytes;

        ShardLoad(Shard shard) {
            this.shard = shard;
        }

        double getCapacityAt(double targetLoad) {
            return Math.max(0, targetLoad * shard.weight() - assignedBytes);
        }

        double getLoadWith(double additionalBytes) {
            return (assignedBytes + additionalBytes) / shard.weight();
        }
    }

    private SizeBalancedPlanner(List<Shard> shards, long[] bytes) {
        this.bytes = bytes;
        double total = sumSlotSizes(SlotSet.ALL.stream());
        this.idealLoad = total / SlotBalancedPlanner.sumWeights(shards);
        this.heavyThresholdBytes = HEAVY_FRACTION
                * total
                / shards.stream().filter(s -> s.weight() > 0).count();
        for (Shard shard : shards) {
            ShardLoad load = new ShardLoad(shard);
            double owned = sumSlotSizes(shard.slots().stream());
            if (owned > TOLERANCE * idealLoad * shard.weight()) {
                load.lightBytes = sumSlotSizes(getLightSlots(load));
                sources.add(load);
            } else if (shard.weight() > 0) {
                load.assignedBytes = owned;
                targets.add(load);
            }
        }
    }

    /**
     * Returns the moves, at most one per pair of shards. No shard is both a source and a target. {@code bytes} has each
     * slot's size.
     */
    public static List<SlotMove> plan(List<Shard> shards, long[] bytes) {
        SizeBalancedPlanner planner = new SizeBalancedPlanner(shards, bytes);
        planner.assignHeavySlots();
        planner.assignLightSlots();
        return planner.moves.entrySet().stream()
                .map(move -> new SlotMove(
                        move.getKey().get(0),
                        move.getKey().get(1),
                        SlotSet.of(move.getValue().stream().toArray())))
                .toList();
    }

    /** Returns the slot's bytes plus 1, so that a cluster without rows is balanced by slot count. */
    private double getSlotSize(int slot) {
        return bytes[slot] + 1.0;
    }

    private double sumSlotSizes(IntStream slots) {
        return slots.mapToDouble(this::getSlotSize).sum();
    }

    private IntStream getLightSlots(ShardLoad load) {
        return load.shard.slots().stream().filter(slot -> getSlotSize(slot) <= heavyThresholdBytes);
    }

    private void assignHeavySlots() {
        record OwnedSlot(int slot, ShardLoad owner) {}
        List<OwnedSlot> slots = sources.stream()
                .flatMap(source -> source.shard.slots().stream()
                        .filter(slot -> getSlotSize(slot) > heavyThresholdBytes)
                        .mapToObj(slot -> new OwnedSlot(slot, source)))
                .sorted(Comparator.comparingLong(owned -> -bytes[owned.slot()]))
                .toList();
        for (OwnedSlot owned : slots) {
            double size = getSlotSize(owned.slot());
            ShardLoad target = findLeastLoadedTarget(size);
            if (owned.owner().getLoadWith(size) <= Math.max(idealLoad, target.getLoadWith(size))) {
                owned.owner().assignedBytes += size;
            } else {
                move(owned.slot(), owned.owner(), target);
            }
        }
    }

    private ShardLoad findLeastLoadedTarget(double size) {
        return targets.stream()
                .min(Comparator.comparingDouble(target -> target.getLoadWith(size)))
                .orElseThrow();
    }

    private void assignLightSlots() {
        double targetLoad = computeTargetLoad();
        int next = 0;
        for (ShardLoad source : sources) {
            for (int slot : getLightSlots(source).toArray()) {
                double halfSize = getSlotSize(slot) / 2;
                while (next < targets.size() && targets.get(next).getCapacityAt(targetLoad) < halfSize) {
                    next++;
                }
                ShardLoad target = next < targets.size() ? targets.get(next) : findLeastLoadedTarget(getSlotSize(slot));
                boolean noImprovement =
                        next == targets.size() && source.getLoadWith(halfSize) <= target.getLoadWith(halfSize);
                if (source.getCapacityAt(targetLoad) >= halfSize || noImprovement) {
                    source.assignedBytes += getSlotSize(slot);
                } else {
                    move(slot, source, target);
                }
            }
        }
    }

    /** Returns the bytes per unit of weight up to which shards receive light slots, found by binary search. */
    private double computeTargetLoad() {
        double lightBytes =
                sources.stream().mapToDouble(source -> source.lightBytes).sum();
        double low = 0;
        double high = sumSlotSizes(SlotSet.ALL.stream());
        for (int i = 0; i < 100; i++) {
            double targetLoad = (low + high) / 2;
            double capacity = targets.stream()
                            .mapToDouble(target -> target.getCapacityAt(targetLoad))
                            .sum()
                    + sources.stream()
                            .mapToDouble(source -> Math.min(source.lightBytes, source.getCapacityAt(targetLoad)))
                            .sum();
            low = capacity < lightBytes ? targetLoad : low;
            high = capacity < lightBytes ? high : targetLoad;
        }
        return high;
    }

    private void move(int slot, ShardLoad from, ShardLoad to) {
        to.assignedBytes += getSlotSize(slot);
        moves.computeIfAbsent(List.of(from.shard.name(), to.shard.name()), pair -> new BitSet())
                .set(slot);
    }
}
