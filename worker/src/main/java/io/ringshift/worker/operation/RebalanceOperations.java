package io.ringshift.worker.operation;

import io.ringshift.admin.WorkerRegistry;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.migrator.job.RebalanceJobStore;
import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.migrator.plan.RebalancePlanner;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The rebalance operations that need a confirmation or a worker. One that has nothing to do asks for no confirmation. */
public final class RebalanceOperations {
    private final RingStore store;
    private final Rebalancer rebalancer;

    /** A job's status and slot moves, read at the epoch of {@code topology}. */
    public record JobReport(Topology topology, RebalanceStatus status, List<SlotMove> moves) {}

    /** With {@code detach}, the operations assign the job to the workers. Throws if no worker would accept it. */
    public RebalanceOperations(RingStore store, Rebalancer rebalancer, boolean detach) {
        if (detach) {
            new WorkerRegistry(store).requireWorker(WorkerRegistry.WorkerInfo::rebalances);
        }
        this.store = store;
        this.rebalancer = detach ? rebalancer.withDetach() : rebalancer;
    }

    /** Plans a rebalance as if the shards {@code added}, with these weights, existed, and the shards {@code removed} had weight 0. */
    public RebalancePlan createPlan(
            AdminConnectionPool adminPool, Map<String, Integer> added, List<String> removed, boolean byBytes) {
        RebalancePlanner planner = new RebalancePlanner(store, adminPool);
        // Return the active job's plan, so that a batch file that stopped during the job can be rerun.
        if (added.isEmpty() && removed.isEmpty() && store.read().getJob() != null) {
            return planner.getCurrentPlan();
        }
        return byBytes ? planner.createSizeBalancedPlan(added, removed) : planner.createPlan(added, removed);
    }

    /** Applies {@code savedPlan}, or a new plan if that is null. */
    public RebalanceStatus apply(
            @Nullable RebalancePlan savedPlan,
            boolean hold,
            CutoverOptions options,
            Consumer<RebalancePlan> confirmation) {
        RebalancePlan plan = savedPlan == null ? rebalancer.createPlan() : savedPlan;
        Topology topology = store.read();
        if (!plan.isAppliedIn(topology)) {
            if (topology.getJob() == null) {
                // Validate first, so that the operator never confirms a plan that is then rejected.
                plan.requireMatchingLayout(topology);
            }
            confirmation.accept(plan);
        }
        return rebalancer.apply(plan, hold, options);
    }

    public RebalanceStatus resume(@Nullable Duration freezeTimeout) {
        return rebalancer.resume(freezeTimeout);
    }

    public RebalanceStatus switchSlots(CutoverOptions options, Consumer<List<SlotMove>> confirmation) {
        confirmUnlessEmpty(store.read().getUnswitchedMoves(), confirmation);
        return rebalancer.switchSlots(options);
    }

    /** {@code confirmation} receives the reversed moves. */
    public RebalanceStatus rollback(CutoverOptions options, Consumer<List<SlotMove>> confirmation) {
        confirmUnlessEmpty(
                store.read().getSwitchedMoves().stream().map(SlotMove::reversed).toList(), confirmation);
        return rebalancer.rollback(options);
    }

    public RebalanceStatus abort(Consumer<List<SlotMove>> confirmation) {
        confirmUnlessEmpty(readJobMoves(), confirmation);
        return rebalancer.abort();
    }

    public RebalanceStatus cleanup(boolean ignoreExternalWriters, Consumer<List<SlotMove>> confirmation) {
        confirmUnlessEmpty(readJobMoves(), confirmation);
        return rebalancer.cleanup(ignoreExternalWriters);
    }

    private List<SlotMove> readJobMoves() {
        RebalanceJob job = store.read().getJob();
        return job == null ? List.of() : job.moves();
    }

    private static void confirmUnlessEmpty(List<SlotMove> moves, Consumer<List<SlotMove>> confirmation) {
        if (!moves.isEmpty()) {
            confirmation.accept(moves);
        }
    }

    /** Reads the active job, or else the last one. */
    public JobReport readJobReport() {
        Topology topology;
        RebalanceStatus status;
        do {
            topology = store.read();
            status = rebalancer.getStatus();
        } while (topology.getEpoch() != store.read().getEpoch());
        String id = status.job();
        if (id == null) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_NOT_FOUND,
                    "The cluster has had no rebalance. For the report of a plan, save it with"
                            + " 'rebalance plan --out FILE', and pass --plan FILE.");
        }
        RebalanceJob job = topology.getJob();
        return new JobReport(
                topology,
                status,
                job != null
                        ? job.moves()
                        : new RebalanceJobStore(store).read(id).getMoves());
    }
}
