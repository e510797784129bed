package io.ringshift.migrator.plan;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.migrator.preflight.PreflightFixture;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.assertj.core.api.AbstractStringAssert;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class PlansTest {
    private final PreflightFixture fixture = new PreflightFixture(
            "CREATE TABLE t (k INT PRIMARY KEY)",
            "CREATE TABLE b (id INT PRIMARY KEY)",
            "INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT i FROM n",
            "INSERT INTO b VALUES (1), (2), (3)");
    private final RebalancePlanner planner = new RebalancePlanner(fixture.store, fixture.fleet);

    @BeforeEach
    void registerTables() {
        fixture.shardBy("k", "t");
        fixture.tables.addBroadcast("b");
    }

    @AfterEach
    void close() {
        fixture.close();
    }

    private RebalancePlan createPlan() {
        return planner.createPlan(Map.of(), List.of());
    }

    private AbstractStringAssert<?> assertLayoutMismatch(RebalancePlan plan, Consumer<TopologyBuilder> change) {
        return PreflightFixture.assertError(
                RingshiftException.Kind.REFUSED,
                () -> plan.requireMatchingLayout(fixture.store.read().next(change)));
    }

    @Test
    void countsSmallTablesExactlyWithTheBroadcastRowsOfNewShards() {
        fixture.addShard("s1");
        Topology topology = fixture.shards.add(Shard.of("s2", fixture.server.url(fixture.name + "_s2"), 2));

        RebalancePlan plan = createPlan();

        assertThat(plan.whatIf()).isFalse();
        assertThat(plan.getMovedSlotCount()).isEqualTo(12_288);
        assertThat(plan.getBalances())
                .containsExactly(
                        new RebalancePlan.Balance("s0", 1, 16_384, 4096),
                        new RebalancePlan.Balance("s1", 1, 0, 4096),
                        new RebalancePlan.Balance("s2", 2, 0, 8192));
        assertThat(plan.steps()).hasSize(2).allSatisfy(step -> {
            long movedRowCount = IntStream.rangeClosed(1, 500)
                    .filter(key -> step.move().slots().contains(KeyType.slotOf(key)))
                    .count();
            assertThat(step.rows()).isEqualTo(movedRowCount + 3);
            assertThat(step.bytes()).isPositive();
        });
        assertThat(fixture.store.read().getEpoch()).isEqualTo(topology.getEpoch());
    }

    @Test
    void estimatesALargeTable() {
        fixture.executeSql("s0", "INSERT INTO t SELECT x.k * 1000 + y.k FROM t x, t y", "ANALYZE TABLE t");

        assertThat(planner.createPlan(Map.of("s1", 1), List.of()).steps().get(0).rows())
                .isBetween(100_000L, 150_000L);
    }

    @Test
    void aNewShardWithTwoSourcesCountsItsBroadcastRowsOnce() {
        fixture.executeSql("s0", "DELETE FROM t");
        fixture.addShard("s1");
        fixture.copyTablesTo("s1");
        fixture.reassignSlots();

        assertThat(planner.createPlan(Map.of("s2", 1), List.of()).steps())
                .extracting(RebalancePlan.Step::rows)
                .containsExactly(3L, 0L);
        assertThat(planner.createPlan(Map.of(), List.of("s1")).getBalances())
                .extracting(RebalancePlan.Balance::slotsAfter)
                .containsExactly(16_384, 0);
    }

    @Test
    void whatIfPlanMatchesOnceItsShardsExist() {
        RebalancePlan plan = planner.createPlan(Map.of("s1", 3), List.of());
        assertThat(plan.whatIf()).isTrue();
        assertLayoutMismatch(plan, draft -> {}).contains("there is no shard s1", "what-if");
        fixture.addShard("s1");
        assertLayoutMismatch(plan, draft -> {}).contains("weight 1, not 3");

        plan.requireMatchingLayout(fixture.shards.setWeight("s1", 3));

        assertThat(plan.isAppliedIn(fixture.store.read())).isFalse();
        assertThat(plan.isAppliedIn(fixture.reassignSlots())).isTrue();
    }

    @Test
    void rejectsDifferentLayoutButIgnoresEpoch() {
        fixture.addShard("s1");
        RebalancePlan plan = createPlan();
        Shard s1 = fixture.store.read().getShard("s1");

        plan.requireMatchingLayout(fixture.store.read().next(draft -> {}));

        assertLayoutMismatch(plan, draft -> draft.put(s1.withUrl(s1.url() + "x")))
                .contains("another URL");
        assertLayoutMismatch(plan, draft -> draft.put(Shard.of("s2", "", 0))).contains("does not include shard s2");
        assertLayoutMismatch(plan, draft -> draft.apply(new SlotMove("s0", "s1", SlotSet.of(9))))
                .contains("owns other slots");
        assertLayoutMismatch(plan, draft -> draft.put(TableRule.broadcast("t"))).contains("table t (key k");
        assertLayoutMismatch(plan, draft -> draft.put(TableRule.broadcast("c")))
                .contains("does not include the table c");
        assertLayoutMismatch(
                        new RebalancePlan("other", plan.shards(), plan.tables(), plan.steps(), false, Map.of()),
                        draft -> {})
                .contains("another cluster");
        RebalancePlan.Step unplannedStep =
                new RebalancePlan.Step(new SlotMove("s0", "s1", SlotSet.range(0, 8191)), 0, 0, 0);
        assertLayoutMismatch(
                        new RebalancePlan(
                                plan.clusterId(),
                                plan.shards(),
                                plan.tables(),
                                List.of(unplannedStep),
                                false,
                                Map.of()),
                        draft -> {})
                .contains("planner");
    }

    @Test
    void rejectsInvalidPlanRequests() {
        PreflightFixture.assertError(RingshiftException.Kind.USAGE, () -> planner.createPlan(Map.of(), List.of("s9")))
                .contains("no shard 's9'");
        PreflightFixture.assertError(
                        RingshiftException.Kind.USAGE, () -> planner.createPlan(Map.of("s1", -1), List.of()))
                .contains("weight");
        PreflightFixture.assertError(
                        RingshiftException.Kind.USAGE, () -> planner.createPlan(Map.of("s0", 1), List.of("s0")))
                .contains("both");
        PreflightFixture.assertError(RingshiftException.Kind.REFUSED, () -> planner.createPlan(Map.of(), List.of("s0")))
                .contains("weight 0");
        fixture.addShard("s1");
        fixture.executeSql("s0", "DROP TABLE b");
        PreflightFixture.assertError(RingshiftException.Kind.REFUSED, this::createPlan)
                .contains("no table b");
        fixture.store.update(current -> current.next(
                draft -> draft.job(new RebalanceJob("j", RebalanceJob.Stage.COPYING, List.of(), List.of(), "r", 1))));
        PreflightFixture.assertError(RingshiftException.Kind.REFUSED, this::createPlan)
                .contains("rebalance is in progress");
    }
}
