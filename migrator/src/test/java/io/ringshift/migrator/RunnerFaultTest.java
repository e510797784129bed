package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.migrator.RebalanceStatus.Phase;
import io.ringshift.migrator.plan.RebalancePlan;
import java.io.IOException;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests a rebalance process that is killed, suspended or run concurrently with another, under a live workload. */
class RunnerFaultTest {
    private FaultInjectionFixture fixture;

    @BeforeEach
    void open() {
        fixture = new FaultInjectionFixture();
    }

    @AfterEach
    void close() throws IOException {
        fixture.close();
    }

    /** Kills the command at the first milestone, and its resumption at each further one. */
    private void killAt(RebalanceCommand command, Set<WorkflowEvent> events) {
        for (WorkflowEvent event : events) {
            RebalanceChildProcess.startAndHaltAt(event, fixture.cluster, command)
                    .close();
            // During a freeze, progress requires the clients to abort the freeze themselves.
            fixture.shop.awaitOperations(5);
            command = RebalanceCommand.RESUME;
        }
    }

    @Test
    void resumesAfterKillDuringCopyFreezeAndCleanup() throws Exception {
        killAt(RebalanceCommand.APPLY, EnumSet.of(WorkflowEvent.RANGE_COPIED, WorkflowEvent.DECIDING));
        assertThat(fixture.cluster.readTopology().isSplit()).isFalse();
        fixture.resumeTo(Phase.SWITCHED);
        killAt(RebalanceCommand.CLEANUP, EnumSet.of(WorkflowEvent.BATCH_DELETED));
        fixture.completeRebalance();
        assertThat(fixture.shop.getErrors()).isEmpty();
    }

    @Test
    @Tag("long")
    void resumesAfterKillAtEveryWorkflowEvent() throws Exception {
        killAt(RebalanceCommand.APPLY, EnumSet.range(WorkflowEvent.TAKEN, WorkflowEvent.DECIDED));
        fixture.resumeTo(Phase.SWITCHED);
        killAt(RebalanceCommand.ROLLBACK, EnumSet.range(WorkflowEvent.CAUGHT_UP, WorkflowEvent.DECIDED));
        fixture.resumeTo(Phase.HELD);
        assertThat(fixture.cluster.readTopology().getSwitchedMoves()).isEmpty();
        RebalanceCommand.SWITCH.run(fixture.cluster.createRebalancer());
        killAt(RebalanceCommand.CLEANUP, EnumSet.range(WorkflowEvent.CLEANING, WorkflowEvent.ENDED));
        fixture.resumeTo(Phase.DONE);
        fixture.assertNothingLost();
        assertThat(fixture.shop.getErrors()).isEmpty();
    }

    @Test
    @Tag("long")
    void abortCompletesOnResumeAfterProcessKill() throws Exception {
        killAt(RebalanceCommand.APPLY, EnumSet.of(WorkflowEvent.CHECKED));
        killAt(RebalanceCommand.ABORT, EnumSet.of(WorkflowEvent.TAKEN, WorkflowEvent.BATCH_DELETED));
        fixture.resumeTo(Phase.ABORTED);
        fixture.assertNothingLost();
    }

    @Test
    void processSuspendedBeforeCommitCannotCutOverAbortedJob() throws Exception {
        runWhileSuspended(
                RebalanceCommand.APPLY,
                WorkflowEvent.DECIDING,
                () -> RebalanceCommand.ABORT.run(fixture.cluster.createRebalancer()));
        assertThat(fixture.cluster.readTopology().isSplit()).isFalse();
        fixture.assertNothingLost();
        assertThat(fixture.shop.getErrors()).isEmpty();
    }

    @Tag("long")
    @ParameterizedTest
    @EnumSource(names = {"TAKEN", "START_MARKED", "CAUGHT_UP", "DRAINED"})
    void processSuspendedDuringTakeoverWritesNoStaleRows(WorkflowEvent event) throws Exception {
        runWhileSuspended(RebalanceCommand.APPLY, event, () -> fixture.resumeTo(Phase.SWITCHED));
        assertThat(fixture.cluster.createRebalancer().getStatus().finished()).isTrue();
        fixture.completeRebalance();
        assertThat(fixture.shop.getErrors()).isEmpty();
    }

    @Test
    @Tag("long")
    void processSuspendedDuringCleanupKeepsRowsThatMovedBack() throws Exception {
        fixture.cluster.apply();
        runWhileSuspended(RebalanceCommand.CLEANUP, WorkflowEvent.CLEANING, () -> {
            fixture.resumeTo(Phase.DONE);
            fixture.cluster.getShardAdmin().setWeight("s1", 0);
            fixture.cluster.apply();
        });
        RebalanceCommand.CLEANUP.run(fixture.cluster.createRebalancer());
        fixture.assertNothingLost();
    }

    private void runWhileSuspended(RebalanceCommand command, WorkflowEvent event, Runnable action) {
        try (RebalanceChildProcess suspendedProcess =
                RebalanceChildProcess.startAndHaltAt(event, fixture.cluster, command)) {
            suspendedProcess.sendSignal("STOP");
            suspendedProcess.resumeFromHalt();
            action.run();
            fixture.shop.awaitOperations(10);
            suspendedProcess.sendSignal("CONT");
            assertThat(suspendedProcess.awaitOutput()).contains("was taken over by another process");
        }
    }

    @Test
    void atLeastOneOfTwoConcurrentCommandsSucceeds() throws Exception {
        RebalancePlan plan = fixture.cluster.createRebalancer().createPlan();
        Callable<RebalanceStatus> apply =
                () -> fixture.cluster.createRebalancer().apply(plan, true, TestCluster.LONG_FREEZE_TIMEOUT);
        assertOneSucceeds(apply, apply);
        assertOneSucceeds(
                () -> RebalanceCommand.SWITCH.run(fixture.cluster.createRebalancer()),
                () -> RebalanceCommand.SWITCH.run(fixture.cluster.createRebalancer()));
        assertOneSucceeds(
                () -> RebalanceCommand.ROLLBACK.run(fixture.cluster.createRebalancer()),
                () -> RebalanceCommand.RESUME.run(fixture.cluster.createRebalancer()));
        fixture.completeRebalance();
        assertThat(fixture.shop.getErrors()).isEmpty();
    }

    private void assertOneSucceeds(Callable<RebalanceStatus> first, Callable<RebalanceStatus> second) {
        List<BackgroundCommand<RebalanceStatus>> concurrentCommands =
                List.of(BackgroundCommand.run(first), BackgroundCommand.run(second));
        assertThat(concurrentCommands.stream().flatMap(command -> command.awaitError().stream()))
                .hasSizeLessThan(2)
                .allSatisfy(error -> assertThat(error.getMessage())
                        .containsAnyOf(
                                "was taken over by another process",
                                "is being run by",
                                "topology changed",
                                "owns no slots"));
    }
}
