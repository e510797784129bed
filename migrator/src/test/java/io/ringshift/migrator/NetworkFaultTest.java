package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.migrator.FaultyTcpProxy.Loss;
import io.ringshift.migrator.FaultyTcpProxy.Party;
import io.ringshift.migrator.RebalanceStatus.Phase;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException.Kind;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Resets connections, or silently drops their traffic, during a rebalance under a live workload. */
class NetworkFaultTest {
    private FaultInjectionFixture fixture;
    private FaultyTcpProxy source;
    private FaultyTcpProxy target;

    @BeforeEach
    void setUp() {
        fixture = new FaultInjectionFixture();
        source = fixture.proxies.get(0);
        target = fixture.proxies.get(1);
    }

    @AfterEach
    void tearDown() throws IOException {
        fixture.close();
    }

    @Test
    void rebalanceRetriesCommitsAfterConnectionReset() throws Exception {
        dropRebalanceCommits(Map.of(
                WorkflowEvent.START_MARKED,
                Loss.CUT_REPLY,
                WorkflowEvent.INDEXED,
                Loss.CUT_REQUEST,
                WorkflowEvent.CHECKED,
                Loss.CUT_REPLY));
    }

    @Tag("long")
    @ParameterizedTest
    @EnumSource(names = {"CUT_REQUEST", "SWALLOW_REQUEST", "SWALLOW_REPLY"})
    void rebalanceRetriesLostCommits(Loss loss) throws Exception {
        dropRebalanceCommits(Map.of(WorkflowEvent.START_MARKED, loss, WorkflowEvent.CAUGHT_UP, loss));
    }

    /**
     * Blackholed connections stay open, so the rebalance process must also release the locks that the server holds for
     * them.
     */
    private void dropRebalanceCommits(Map<WorkflowEvent, Loss> losses) throws Exception {
        List<CompletableFuture<Boolean>> lost = new CopyOnWriteArrayList<>();
        Rebalancer rebalancer = fixture.cluster.createRebalancer(progress -> {}, event -> {
            if (losses.containsKey(event)) {
                lost.add(target.dropNextCommit(Party.RUNNER, losses.get(event)));
                if (event.compareTo(WorkflowEvent.CAUGHT_UP) >= 0) {
                    lost.get(lost.size() - 1).orTimeout(1, TimeUnit.MINUTES).join();
                }
            }
        });
        assertThat(BackgroundCommand.run(() -> RebalanceCommand.APPLY.run(rebalancer))
                        .awaitResult()
                        .phase())
                .isEqualTo(Phase.SWITCHED);
        assertThat(lost).hasSize(losses.size()).allMatch(CompletableFuture::isDone);
        fixture.completeRebalance();
        assertThat(fixture.shop.getErrors()).isEmpty();
    }

    @Test
    void applicationCommitWithLostReplyReportsUnknownOutcome() throws Exception {
        dropApplicationCommit(Loss.CUT_REPLY);
    }

    @Tag("long")
    @ParameterizedTest
    @EnumSource(names = {"CUT_REQUEST", "SWALLOW_REQUEST", "SWALLOW_REPLY"})
    void survivesApplicationCommitLostJustBeforeCutover(Loss loss) throws Exception {
        dropApplicationCommit(loss);
    }

    private void dropApplicationCommit(Loss loss) throws Exception {
        assertThat(fixture.runWithFault(
                        RebalanceCommand.APPLY,
                        WorkflowEvent.CHECKED,
                        () -> source.dropNextCommit(Party.APPLICATION, loss)
                                .orTimeout(1, TimeUnit.MINUTES)
                                .join()))
                .isEmpty();
        fixture.completeRebalance();
        assertThat(fixture.shop.getErrors()).anyMatch(error -> error.startsWith("08007"));
    }

    @Test
    @Tag("long")
    void survivesRepeatedApplicationConnectionResets() throws Exception {
        fixture.cluster.apply();
        Random random = new Random(1);
        for (int resetCount = 0; resetCount < 400; resetCount++) {
            fixture.proxies.get(random.nextInt(2)).closeAllConnections();
            ParallelTasks.sleep(random.nextInt(300));
            fixture.shop.assertNoWrongRead();
        }
        fixture.completeRebalance();
    }

    @Test
    @Tag("long")
    void survivesConnectionResetAtEveryWorkflowEvent() throws Exception {
        Set<WorkflowEvent> seenEvents = ConcurrentHashMap.newKeySet();
        Rebalancer rebalancer = fixture.cluster.createRebalancer(progress -> {}, event -> {
            if (seenEvents.add(event)) {
                fixture.proxies.forEach(FaultyTcpProxy::closeAllConnections);
            }
        });
        for (RebalanceCommand command : List.of(RebalanceCommand.APPLY, RebalanceCommand.CLEANUP)) {
            for (int failureCount = 0;
                    BackgroundCommand.run(() -> command.run(rebalancer))
                            .awaitError()
                            .isPresent();
                    failureCount++) {
                assertThat(failureCount).isLessThan(seenEvents.size());
            }
        }
        assertThat(seenEvents).containsExactlyInAnyOrder(WorkflowEvent.values());
        fixture.assertNothingLost();
    }

    @Tag("long")
    @ParameterizedTest
    @EnumSource(names = {"START_MARKED", "FROZEN"})
    void resumesAfterSourceConnectionsAreBlackholed(WorkflowEvent event) throws Exception {
        fixture.runWithFault(RebalanceCommand.APPLY, event, () -> source.blackholeOpenConnections(Party.RUNNER))
                .ifPresent(error ->
                        assertThat(error).hasMessageContainingAll("Shard s0", "No response", "rebalance resume"));
        fixture.resumeTo(Phase.SWITCHED);
        fixture.completeRebalance();
        assertThat(fixture.shop.getErrors()).isEmpty();
    }

    @Test
    @Tag("long")
    void unresponsiveTargetStopsJob() throws Exception {
        assertThat(fixture.runWithFault(
                                RebalanceCommand.APPLY, WorkflowEvent.START_MARKED, target::blackholeAllConnections)
                        .orElseThrow())
                .hasMessageContainingAll("Shard s1", "rebalance resume");
        fixture.resumeTo(Phase.SWITCHED);
        fixture.completeRebalance();
        assertThat(fixture.shop.getErrors()).isEmpty();
    }

    @Test
    @Tag("long")
    void interruptEndsBlackholedWaitAndAbortSucceedsWithoutTarget() throws Exception {
        CompletableFuture<Boolean> blackholed = new CompletableFuture<>();
        Rebalancer rebalancer = fixture.createRebalancerWithFaultAt(WorkflowEvent.CAUGHT_UP, () -> {
            target.blackholeAllConnections();
            blackholed.complete(true);
        });
        BackgroundCommand<RebalanceStatus> move = BackgroundCommand.run(() -> RebalanceCommand.APPLY.run(rebalancer));
        blackholed.get(4, TimeUnit.MINUTES);
        await().atMost(FaultInjectionFixture.TIMEOUT)
                .untilAsserted(() -> assertThat(ControlTest.getThrottleReason(fixture.cluster))
                        .contains("Shard s1", "has not responded"));
        move.thread().interrupt();
        assertThat(move.awaitError().orElseThrow().kind()).isEqualTo(Kind.INTERRUPTED);

        target.refuseConnections();
        assertThat(RebalanceCommand.ABORT
                        .run(fixture.cluster.createRebalancer())
                        .phase())
                .isEqualTo(Phase.ABORTED);
        assertThat(fixture.cluster.notices).anyMatch(notice -> notice.contains("the job ends without it"));

        fixture.clearFaults();
        assertThatThrownBy(fixture.cluster::apply).hasMessageContaining("though the shard owns no slots");
        fixture.cluster.execute(1, "DROP TABLE orders, users, countries");
        fixture.cluster.apply();
        fixture.completeRebalance();
        assertThat(fixture.shop.getErrors()).isEmpty();
    }

    @Test
    @Tag("long")
    void abortRequiresServingTargetButCleanupSkipsEmptiedSource() throws Exception {
        fixture.cluster.apply();
        RebalanceCommand.CLEANUP.run(fixture.cluster.createRebalancer());
        fixture.cluster.getShardAdmin().setWeight("s1", 3);
        fixture.cluster.applyAndHold();
        target.refuseConnections();
        assertThatThrownBy(fixture.cluster.createRebalancer()::abort)
                .hasMessageContainingAll("Shard s1", "rebalance resume");
        fixture.resumeTo(Phase.ABORTED);

        fixture.cluster.getShardAdmin().setWeight("s1", 0);
        fixture.cluster.apply();
        target.refuseConnections();
        assertThatThrownBy(() -> fixture.cluster.createRebalancer().cleanup(false))
                .hasMessageContainingAll("Shard s1", "--ignore-outside-writers");
        assertThat(fixture.cluster.createRebalancer().cleanup(true).phase()).isEqualTo(Phase.DONE);
        fixture.assertNothingLost();
    }
}
