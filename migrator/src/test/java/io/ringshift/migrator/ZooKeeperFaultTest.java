package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.migrator.RebalanceStatus.Phase;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** ZooKeeper fails under a live shop, which must see no error. */
class ZooKeeperFaultTest {
    @Test
    @Tag("long")
    void resumesAfterZooKeeperStopsBeforeCutoverCommit() throws Exception {
        stopZooKeeperAt(WorkflowEvent.DECIDING);
    }

    @Tag("long")
    @ParameterizedTest
    @EnumSource(names = {"RANGE_COPIED", "CHECKED", "DECIDED"})
    void resumesAfterZooKeeperStops(WorkflowEvent event) throws Exception {
        stopZooKeeperAt(event);
    }

    private static void stopZooKeeperAt(WorkflowEvent event) throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture()) {
            assertThat(fixture.runWithFault(RebalanceCommand.APPLY, event, fixture.zooKeeper::stop)
                            .orElseThrow())
                    .hasMessageContainingAll("ZooKeeper", "'rebalance ");
            if (event.compareTo(WorkflowEvent.FROZEN) < 0) {
                fixture.shop.awaitOperations(20);
            }
            fixture.zooKeeper.restart();
            fixture.resumeTo(Phase.SWITCHED);
            fixture.completeRebalance();
            // Just after the first switch, a client has yet to fetch its first range of IDs.
            assertThat(fixture.shop.getErrors())
                    .allMatch(error -> event == WorkflowEvent.DECIDED && error.endsWith("The statement was not sent."));
        }
    }

    @Test
    @Tag("long")
    void survivesSessionExpiryAtEveryWorkflowEvent() throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture()) {
            Set<WorkflowEvent> seenEvents = ConcurrentHashMap.newKeySet();
            Rebalancer rebalancer = fixture.cluster.createRebalancer(progress -> {}, event -> {
                if (seenEvents.add(event)) {
                    fixture.zooKeeper.expireSessions();
                }
            });
            assertThat(RebalanceCommand.APPLY.run(rebalancer).phase()).isEqualTo(Phase.SWITCHED);
            assertThat(RebalanceCommand.CLEANUP.run(rebalancer).phase()).isEqualTo(Phase.DONE);
            assertThat(seenEvents).containsExactlyInAnyOrder(WorkflowEvent.values());
            fixture.assertNothingLost();
            assertThat(fixture.shop.getErrors()).isEmpty();
        }
    }
}
