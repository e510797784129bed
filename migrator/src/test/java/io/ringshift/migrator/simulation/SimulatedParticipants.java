package io.ringshift.migrator.simulation;

import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.TransactionId;
import io.ringshift.cluster.TwoPhaseCommit;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * The connections of one transaction, as in the driver's {@code Participants}. They commit by a real
 * {@link TwoPhaseCommit}.
 */
final class SimulatedParticipants {
    private final SimulatedCluster cluster;
    private final SimulatedApplication application;
    private final List<SimulatedConnection> members = new ArrayList<>();
    private final Set<SimulatedConnection> writers = new LinkedHashSet<>();
    private TransactionId id;

    SimulatedParticipants(SimulatedCluster cluster, SimulatedApplication application) {
        this.cluster = cluster;
        this.application = application;
    }

    /** The first connection has a local transaction, and each later one a branch. */
    SimulatedConnection enlist(ShardConnections.ShardConnection shardConnection, boolean writes) {
        SimulatedConnection connection = SimulatedConnector.unwrapConnection(shardConnection.connection());
        if (!members.contains(connection)) {
            members.add(connection);
        }
        if (id == null && members.size() > 1) {
            id = TransactionId.create(
                    application.getTopology(),
                    members.get(0).server.name,
                    members.get(0).id,
                    application.node.nanoTime() / DeterministicScheduler.MILLI,
                    cluster.scheduler.nextInt(Integer.MAX_VALUE));
        }
        if (writes) {
            writers.add(connection);
        }
        return connection;
    }

    void commit() {
        CommitOutcome outcome = new CommitOutcome(cluster.scheduler, id == null ? "a transaction" : id.key());
        writers.forEach(writer -> writer.joinOutcome(outcome));
        if (writers.size() > 1) {
            commitInTwoPhases(outcome);
        } else {
            writers.forEach(SimulatedConnection::commit);
        }
    }

    private void commitInTwoPhases(CommitOutcome outcome) {
        SimulatedConnection decider = members.get(0);
        decider.joinOutcome(outcome);
        List<SimulatedConnection> branchConnections =
                writers.stream().filter(writer -> !writer.equals(decider)).toList();
        List<TwoPhaseCommit.Branch> branches = branchConnections.stream()
                .map(writer ->
                        new TwoPhaseCommit.Branch(new BranchId(id, members.indexOf(writer)), writer.getCommands()))
                .toList();
        cluster.faultInjector.onCommitPhase(application);
        TwoPhaseCommit.Result result =
                new TwoPhaseCommit(id, decider.getCommands(), branches, this::runInParallel).run();
        if (result.state() != TwoPhaseCommit.State.IN_DOUBT) {
            outcome.recordResult(application.node.name, result.state() != TwoPhaseCommit.State.ABORTED);
        }
        switch (result.state()) {
            case COMPLETED -> {
                cluster.incrementCounter(SimulationCounter.TWO_PHASE_COMMITS);
                application.recovery.scheduleDeletion(id);
            }
            case DECIDED -> settleBranches(branchConnections);
            case IN_DOUBT -> {
                cluster.incrementCounter(SimulationCounter.COMMITS_IN_DOUBT);
                decider.close();
                settleBranches(branchConnections);
                throw result.error();
            }
            case ABORTED -> {
                branches.forEach(branch ->
                        application.recovery.runTask(() -> branch.commands().finishBranch(branch.id(), false)));
                throw result.error();
            }
        }
    }

    private void runInParallel(List<Runnable> tasks) {
        cluster.faultInjector.onCommitPhase(application);
        application.node.mapParallel(tasks, task -> {
            task.run();
            return true;
        });
        cluster.faultInjector.onCommitPhase(application);
    }

    private void settleBranches(List<SimulatedConnection> branchConnections) {
        for (SimulatedConnection connection : branchConnections) {
            application.recovery.runTask(() -> application.awaitSettled(List.of(connection.shard), 1000));
        }
    }
}
