package io.ringshift.migrator.plan;

import com.google.common.collect.ImmutableMap;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.migrator.plan.TableSizeEstimator.Size;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SizeBalancedPlanner;
import io.ringshift.ring.SlotBalancedPlanner;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/** Builds rebalance plans; read-only. A slot-balanced plan reads only the source shards and the home shard. */
public final class RebalancePlanner {
    /** Order-of-magnitude throughput of copying and verification on modest servers. */
    private static final double ROWS_PER_SECOND = 50_000;

    private static final double BYTES_PER_SECOND = 15_000_000;

    private final RingStore store;
    private final AdminConnectionPool adminPool;

    public RebalancePlanner(RingStore store, AdminConnectionPool adminPool) {
        this.store = store;
        this.adminPool = adminPool;
    }

    /**
     * Builds a slot-balanced plan for the current cluster, or for a hypothetical one.
     *
     * @param whatIfAdd hypothetical shards with their weights, in the order in which they would be added
     * @param whatIfRemove shards to treat as having weight 0
     */
    public RebalancePlan createPlan(Map<String, Integer> whatIfAdd, List<String> whatIfRemove) {
        Topology actual = readTopologyWithoutJob();
        Topology hypothetical = applyWhatIf(actual, whatIfAdd, whatIfRemove);
        return estimatePlan(actual, hypothetical, SlotBalancedPlanner.plan(hypothetical.getShards()));
    }

    /** Like {@link #createPlan}, but balances bytes. Scans every sharded row. */
    public RebalancePlan createSizeBalancedPlan(Map<String, Integer> whatIfAdd, List<String> whatIfRemove) {
        Topology actual = readTopologyWithoutJob();
        Topology hypothetical = applyWhatIf(actual, whatIfAdd, whatIfRemove);
        SlotSizes sizes = ValidationIssue.callRejectingOnError(() -> SlotSizes.measure(adminPool, actual));
        List<RebalancePlan.Step> steps = SizeBalancedPlanner.plan(hypothetical.getShards(), sizes.bytes).stream()
                .map(move -> createTimedStep(move, sizes.getSize(move.slots())))
                .toList();
        Map<String, Long> bytes = new HashMap<>();
        hypothetical
                .getShards()
                .forEach(shard ->
                        bytes.put(shard.name(), sizes.getSize(shard.slots()).bytes()));
        return buildPlan(actual, hypothetical, steps, bytes);
    }

    private Topology readTopologyWithoutJob() {
        Topology actual = store.read();
        if (actual.getJob() != null) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_IN_PROGRESS,
                    "A rebalance is in progress, so no new plan can be created. 'rebalance status'"
                            + " shows it; 'rebalance cleanup' or 'rebalance abort' ends it.");
        }
        return actual;
    }

    /** Returns the moves of the active job, or else those that would balance the shards by weight. */
    public RebalancePlan getCurrentPlan() {
        Topology actual = store.read();
        RebalanceJob job = actual.getJob();
        return job == null ? createPlan(Map.of(), List.of()) : estimatePlan(actual, actual, job.moves());
    }

    private RebalancePlan estimatePlan(Topology actual, Topology hypothetical, List<SlotMove> moves) {
        String home = actual.getHomeShard().name();
        Set<String> shardsToMeasure = moves.stream().map(SlotMove::from).collect(Collectors.toCollection(HashSet::new));
        if (moves.stream().anyMatch(move -> copiesBroadcastTables(hypothetical, moves, move))) {
            shardsToMeasure.add(home);
        }
        Map<String, TableSizeEstimator> estimators =
                ImmutableMap.copyOf(ValidationIssue.callRejectingOnError(() -> ParallelTasks.map(
                        shardsToMeasure, name -> Map.entry(name, measureShard(actual, actual.getShard(name))))));
        List<RebalancePlan.Step> steps = new ArrayList<>();
        for (SlotMove move : moves) {
            SlotSet storedSlots = actual.getShard(move.from()).slots().plus(move.slots());
            Size size =
                    Objects.requireNonNull(estimators.get(move.from())).estimateShardedSize(move.slots(), storedSlots);
            if (copiesBroadcastTables(hypothetical, moves, move)) {
                size = size.plus(Objects.requireNonNull(estimators.get(home)).getBroadcastSize());
            }
            steps.add(createTimedStep(move, size));
        }
        return buildPlan(actual, hypothetical, steps, Map.of());
    }

    private static RebalancePlan buildPlan(
            Topology actual, Topology hypothetical, List<RebalancePlan.Step> steps, Map<String, Long> bytes) {
        // Where a password comes from is no part of the layout.
        List<Shard> shards = hypothetical.getShards().stream()
                .map(shard ->
                        new Shard(shard.name(), shard.url(), shard.weight(), shard.suffix(), null, null, shard.slots()))
                .toList();
        return new RebalancePlan(
                actual.getClusterId(),
                shards,
                RebalancePlan.describeTables(actual),
                steps,
                !hypothetical.getShards().equals(actual.getShards()),
                bytes);
    }

    private static Topology applyWhatIf(Topology actual, Map<String, Integer> added, List<String> removed) {
        return actual.next(draft -> {
            added.forEach((name, weight) -> draft.put(actual.findShard(name)
                    .orElseGet(() -> Shard.of(name, RebalancePlan.NO_URL, 1))
                    .withWeight(weight)));
            for (String name : removed) {
                if (added.containsKey(name)) {
                    throw RingshiftException.usage(
                            ErrorCode.CONFLICTING_OPTIONS,
                            "Shard " + name + " is both added and removed. Omit one of the two options.");
                }
                draft.put(actual.getShard(name).withWeight(0));
            }
        });
    }

    private TableSizeEstimator measureShard(Topology topology, Shard shard) {
        return adminPool.call(shard, session -> TableSizeEstimator.measure(session, topology, shard));
    }

    private static RebalancePlan.Step createTimedStep(SlotMove move, Size size) {
        double seconds = Math.max(size.rows() / ROWS_PER_SECOND, size.bytes() / BYTES_PER_SECOND);
        return new RebalancePlan.Step(move, size.rows(), size.bytes(), Math.max(1, Math.round(seconds)));
    }

    private static boolean copiesBroadcastTables(Topology topology, List<SlotMove> moves, SlotMove move) {
        RebalanceJob job = topology.getJob();
        Shard target = topology.getShard(move.to());
        boolean isNew = job == null ? target.slots().isEmpty() : job.newShards().contains(move.to());
        return isNew
                && !target.equals(topology.getHomeShard())
                && moves.stream()
                        .filter(other -> other.to().equals(move.to()))
                        .limit(1)
                        .anyMatch(move::equals);
    }
}
