package io.ringshift.migrator.plan;

import io.ringshift.mysql.TlsPinning;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotBalancedPlanner;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The slot moves that balance the shards by weight, and the layout that they start from.
 *
 * @param shards the shards at planning time, including hypothetical shards and weights
 * @param tables each registered table and its key, as text
 * @param whatIf whether the plan assumes hypothetical shards or weights
 * @param bytes the size of each shard's sharded rows if the plan balances bytes; empty if it balances slots
 */
public record RebalancePlan(
        String clusterId,
        List<Shard> shards,
        List<String> tables,
        List<Step> steps,
        boolean whatIf,
        Map<String, Long> bytes) {
    /** The URL of a hypothetical shard. */
    static final String NO_URL = "";

    /** A move, with estimates of what it copies and a rough time. */
    public record Step(SlotMove move, long rows, long bytes, long seconds) {}

    /** A shard's weight, and how many slots it owns before and after. */
    public record Balance(String shard, int weight, int slotsBefore, int slotsAfter) {}

    public RebalancePlan {
        shards = List.copyOf(shards);
        tables = List.copyOf(tables);
        steps = List.copyOf(steps);
        bytes = Map.copyOf(bytes);
    }

    public boolean isByBytes() {
        return !bytes.isEmpty();
    }

    /** Returns the size of {@code shard} before the moves. Only for a size-balanced plan. */
    public long getBytesBefore(String shard) {
        return bytes.getOrDefault(shard, 0L);
    }

    /**
     * Returns the size of {@code shard} after the moves. Only for a size-balanced plan, whose steps count sharded rows
     * only.
     */
    public long getBytesAfter(String shard) {
        long after = getBytesBefore(shard);
        for (Step step : steps) {
            after += step.move().to().equals(shard) ? step.bytes() : 0;
            after -= step.move().from().equals(shard) ? step.bytes() : 0;
        }
        return after;
    }

    public List<SlotMove> getMoves() {
        return steps.stream().map(Step::move).toList();
    }

    public int getMovedSlotCount() {
        return steps.stream().mapToInt(step -> step.move().slots().size()).sum();
    }

    public long getRowCount() {
        return steps.stream().mapToLong(Step::rows).sum();
    }

    public List<Balance> getBalances() {
        return shards.stream()
                .map(shard -> new Balance(
                        shard.name(),
                        shard.weight(),
                        shard.slots().size(),
                        getSlotsAfter(shard).size()))
                .toList();
    }

    private SlotSet getSlotsAfter(Shard shard) {
        SlotSet slots = shard.slots();
        for (Step step : steps) {
            if (step.move().to().equals(shard.name())) {
                slots = slots.plus(step.move().slots());
            } else if (step.move().from().equals(shard.name())) {
                slots = slots.minus(step.move().slots());
            }
        }
        return slots;
    }

    /** Whether every slot already is where this plan puts it. */
    public boolean isAppliedIn(Topology topology) {
        return clusterId.equals(topology.getClusterId())
                && shards.stream()
                        .allMatch(shard -> getSlotsAfter(shard)
                                .equals(topology.findShard(shard.name())
                                        .map(Shard::slots)
                                        .orElse(SlotSet.NONE)));
    }

    /** Throws unless the plan was made for the layout of {@code topology}. The epoch is ignored. */
    public void requireMatchingLayout(Topology topology) {
        findMismatch(topology).ifPresent(reason -> {
            throw RingshiftException.refused(
                    ErrorCode.PLAN_STALE,
                    "The plan was made for another layout: " + reason + ". "
                            + (whatIf
                                    ? "It is a what-if plan: add the shards and set the weights that it assumed, or create"
                                    : "Create")
                            + " a new plan with 'rebalance plan'.");
        });
    }

    private Optional<String> findMismatch(Topology topology) {
        if (!clusterId.equals(topology.getClusterId())) {
            return Optional.of("it belongs to another cluster");
        }
        Set<String> planned = shards.stream().map(Shard::name).collect(Collectors.toSet());
        return shards.stream()
                .flatMap(shard -> findMismatch(shard, topology).stream())
                .findFirst()
                .or(() -> topology.getShards().stream()
                        .filter(shard -> !planned.contains(shard.name()))
                        .map(shard -> "it does not include shard " + shard.name())
                        .findFirst())
                .or(() -> findFirstMissing(tables, describeTables(topology))
                        .map(table -> "the table " + table + " is no longer registered that way"))
                .or(() -> findFirstMissing(describeTables(topology), tables)
                        .map(table -> "it does not include the table " + table))
                .or(() -> Optional.of("its moves differ from those that the planner computes")
                        .filter(unused -> isByBytes()
                                ? !isExecutable()
                                : !getMoves().equals(SlotBalancedPlanner.plan(topology.getShards()))));
    }

    /**
     * Validates the moves structurally: sizes change constantly, so a size-balanced plan cannot be recomputed for
     * comparison.
     */
    private boolean isExecutable() {
        Map<String, SlotSet> slotsByShard = shards.stream().collect(Collectors.toMap(Shard::name, Shard::slots));
        Set<String> sourceShards = getMoves().stream().map(SlotMove::from).collect(Collectors.toSet());
        Set<List<String>> shardPairs = new HashSet<>();
        for (SlotMove move : getMoves()) {
            SlotSet unownedSlots = move.slots().minus(slotsByShard.getOrDefault(move.from(), SlotSet.NONE));
            boolean hasValidTarget = slotsByShard.containsKey(move.to()) && !sourceShards.contains(move.to());
            if (!shardPairs.add(List.of(move.from(), move.to()))
                    || !hasValidTarget
                    || move.slots().isEmpty()
                    || !unownedSlots.isEmpty()) {
                return false;
            }
        }
        return SlotMove.collectSlots(getMoves()).size() == getMovedSlotCount();
    }

    private static Optional<String> findMismatch(Shard planned, Topology topology) {
        String subject = "shard " + planned.name();
        Shard actual = topology.findShard(planned.name()).orElse(null);
        if (actual == null) {
            return Optional.of("there is no " + subject);
        }
        if (!planned.url().equals(NO_URL)
                && !(TlsPinning.matches(actual.url(), planned.url())
                        && planned.suffix().equals(actual.suffix()))) {
            return Optional.of(subject + " has another URL or suffix");
        }
        if (planned.weight() != actual.weight()) {
            return Optional.of(subject + " has the weight " + actual.weight() + ", not " + planned.weight());
        }
        return planned.slots().equals(actual.slots()) ? Optional.empty() : Optional.of(subject + " owns other slots");
    }

    private static Optional<String> findFirstMissing(List<String> from, List<String> in) {
        return from.stream().filter(table -> !in.contains(table)).findFirst();
    }

    static List<String> describeTables(Topology topology) {
        return topology.getRingTables().stream()
                .map(table -> table.name()
                        + (table.isSharded()
                                ? " (key " + table.requireShardKey().column() + ", "
                                        + table.requireShardKey().type() + ")"
                                : " (broadcast)"))
                .sorted()
                .toList();
    }
}
