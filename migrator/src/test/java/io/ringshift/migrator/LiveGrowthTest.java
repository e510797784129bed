package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Rebalances under a workload that must see no error and no stale read. */
class LiveGrowthTest {
    @Test
    @Tag("long")
    void growsFromOneServerToThreeToFour() throws Exception {
        try (TestCluster cluster = new TestCluster(ShopWorker.SCHEMA)) {
            ShopProcess.prepare(cluster);
            try (ShopProcess shop = new ShopProcess(cluster, 1)) {
                shop.awaitOperations(20);
                assertThat(rebalanceAndVerify(cluster.addShard().addShard(), shop))
                        .isEqualTo(10_922);
                assertThat(rebalanceAndVerify(cluster.addShard(), shop)).isEqualTo(4096);
                shop.stop();

                assertThat(shop.getErrors()).isEmpty();
                shop.assertNothingLost();
                assertThat(cluster.readTopology().getOwners())
                        .hasSize(4)
                        .allMatch(shard -> shard.slots().size() == 4096);
            }
        }
    }

    /** Returns how many slots changed their owner. */
    private static long rebalanceAndVerify(TestCluster cluster, ShopProcess shop) {
        Topology before = cluster.readTopology();
        RebalancePlan plan = cluster.createRebalancer().createPlan();
        assertThat(cluster.createRebalancer()
                        .apply(plan, false, CutoverOptions.DEFAULT)
                        .phase())
                .isEqualTo(RebalanceStatus.Phase.SWITCHED);
        shop.awaitOperations(30);
        assertThat(cluster.createRebalancer().verify(null, false).differences()).isEmpty();
        cluster.createRebalancer().cleanup(false);
        shop.awaitOperations(30);
        Topology after = cluster.readTopology();
        long moved = IntStream.range(0, 16_384)
                .filter(slot -> !before.getOwner(slot)
                        .name()
                        .equals(after.getOwner(slot).name()))
                .count();
        assertThat(plan.getMovedSlotCount()).isEqualTo(moved);
        return moved;
    }

    @Test
    @Tag("long")
    void repeatsPartialCutoversAndRollbackUnderLoad() throws Exception {
        try (TestCluster cluster = new TestCluster(ShopWorker.SCHEMA)) {
            ShopProcess.prepare(cluster);
            try (ShopProcess shop = new ShopProcess(cluster, 2)) {
                shop.awaitOperations(20);
                cluster.addShard().addShard().applyAndHold();
                for (int round = 0; round < 2; round++) {
                    for (double percent : new double[] {5, 50, 100}) {
                        cluster.createRebalancer()
                                .switchSlots(new CutoverOptions(percent, Duration.ofMillis(250), false));
                        shop.awaitOperations(10);
                    }
                    cluster.createRebalancer().rollback(CutoverOptions.DEFAULT);
                    shop.awaitOperations(10);
                }
                cluster.createRebalancer().abort();
                shop.stop();

                assertThat(shop.getErrors()).isEmpty();
                shop.assertNothingLost();
            }
        }
    }
}
