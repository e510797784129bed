package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.LONG_FREEZE_TIMEOUT;
import static io.ringshift.migrator.TestCluster.buildFillSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import io.ringshift.migrator.RebalanceStatus.Phase;
import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.verify.RowDifference;
import io.ringshift.verify.RowDifference.Kind;
import io.ringshift.verify.VerificationResult;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Holding, checking, switching, rolling back, aborting and cleaning up. */
class LifeCycleTest {
    /** Key 42 is in slot 14337, which goes to the newest shard. */
    private static final String MOVING_ROW_FILTER = " WHERE id = 42";

    private TestCluster cluster;
    private List<String> orders;

    @BeforeEach
    void createCluster() {
        cluster = new TestCluster(
                "CREATE TABLE countries (code CHAR(2) PRIMARY KEY, name VARCHAR(20))",
                "INSERT INTO countries VALUES ('fr', 'France'), ('jp', 'Japan')",
                "CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, a VARCHAR(9), b VARCHAR(9), f FLOAT, KEY (k))",
                buildFillSql("orders", 3000, "n, n, CONCAT('a', n), NULL, 16777215"));
        cluster.getTableAdmin().addBroadcast("countries");
        cluster.shardBy("k", "orders").addShard();
        orders = cluster.dump(0, "orders");
    }

    @AfterEach
    void close() {
        cluster.close();
    }

    private void assertIdleAndConsistent() {
        assertThat(cluster.dumpAll("orders")).isEqualTo(orders);
        cluster.assertEachRowOnItsOwner("orders", "k");
        assertThat(cluster.readTopology().getJob()).isNull();
        assertThat(cluster.createRebalancer().verify(null, false).isSuccessful())
                .isTrue();
    }

    @Test
    void keepsSlotsUntilCutoverAndSourceRowsUntilCleanup() {
        RebalancePlan plan = cluster.createRebalancer().createPlan();
        RebalanceStatus held = cluster.applyAndHold();
        assertThat(held.phase()).isEqualTo(Phase.HELD);
        assertThat(held.rowsCopied())
                .isEqualTo(plan.getRowCount())
                .isEqualTo(held.rowsChecked())
                .isEqualTo(cluster.dump(1, "orders").size() + 2);
        assertThat(cluster.readTopology().getShard("s1").slots()).isEqualTo(SlotSet.NONE);
        assertThatThrownBy(() -> cluster.createRebalancer().cleanup(false)).hasMessageContaining("not switched");

        assertThat(cluster.createRebalancer()
                        .apply(plan, false, LONG_FREEZE_TIMEOUT)
                        .phase())
                .isEqualTo(Phase.SWITCHED);
        assertThat(cluster.dump(0, "orders")).isEqualTo(orders);
        assertThatThrownBy(cluster.createRebalancer()::abort).hasMessageContaining("rollback");

        assertThat(cluster.createRebalancer().cleanup(false).rowsDeleted()).isEqualTo(held.rowsCopied() - 2);
        assertIdleAndConsistent();
        assertThat(cluster.dump(1, "countries")).hasSize(2).isEqualTo(cluster.dump(0, "countries"));
        assertThat(cluster.queryValue(1, "SHOW CREATE TABLE orders")).contains("KEY `k`");

        long epoch = cluster.readTopology().getEpoch();
        cluster.createRebalancer().apply(plan, false, LONG_FREEZE_TIMEOUT);
        cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
        assertThat(cluster.createRebalancer().cleanup(false).phase()).isEqualTo(Phase.DONE);
        assertThat(cluster.readTopology().getEpoch()).isEqualTo(epoch);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            UPDATE orders SET a = 'other' WHERE id = 42         | orders    | id=42     | CHANGED
            UPDATE orders SET a = 'A42' WHERE id = 42           | orders    | id=42     | CHANGED
            UPDATE orders SET b = 'NULL' WHERE id = 42          | orders    | id=42     | CHANGED
            UPDATE orders SET b = a, a = NULL WHERE id = 42     | orders    | id=42     | CHANGED
            UPDATE orders SET f = 16777214 WHERE id = 42        | orders    | id=42     | CHANGED
            DELETE FROM orders WHERE id = 42                    | orders    | id=42     | MISSING
            INSERT INTO orders (id, k) VALUES (9000, 42)        | orders    | id=9000   | EXTRA
            UPDATE countries SET name = '' WHERE code = 'jp'    | countries | code='jp' | CHANGED
            """)
    void corruptionIsReportedAndBlocksCutover(String corruptingSql, String table, String key, Kind kind) {
        cluster.applyAndHold();
        cluster.execute(1, corruptingSql);
        RowDifference expected = new RowDifference(table, key, kind, "s1");

        assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT))
                .isInstanceOfSatisfying(
                        VerificationFailedException.class,
                        e -> assertThat(e.getResult().differences()).containsExactly(expected));
        assertThat(cluster.createRebalancer().verify(null, false).differences()).containsExactly(expected);
        assertThatThrownBy(cluster.createRebalancer()::resume).isInstanceOf(VerificationFailedException.class);
        assertThat(cluster.readTopology().isSplit()).isFalse();

        assertThat(cluster.createRebalancer().verify(null, true).rowsRepaired()).isEqualTo(1);
        cluster.createRebalancer().resume();
        cluster.createRebalancer().cleanup(false);
        if (kind == Kind.EXTRA) {
            // The repair has kept the only copy of the inserted row.
            assertThat(cluster.query(1, "SELECT k FROM orders WHERE id = 9000")).containsExactly("42");
            cluster.execute(1, "DELETE FROM orders WHERE id = 9000");
        }
        assertIdleAndConsistent();
    }

    @Test
    void twoRowsThatSwapAValueBothDiffer() {
        cluster.applyAndHold();
        List<String> ids = cluster.query(1, "SELECT id FROM orders ORDER BY id LIMIT 2");
        cluster.execute(
                1, "UPDATE orders SET a = CONCAT('a', " + String.join(" + ", ids) + " - id) ORDER BY id LIMIT 2");
        assertThat(cluster.createRebalancer().verify("orders", false).differences())
                .hasSize(2);
        assertThat(cluster.createRebalancer().verify("countries", false).isSuccessful())
                .isTrue();
    }

    @Test
    void emptiedTargetReportsCappedDifferencesAndIsFullyRepaired() {
        long copied = cluster.applyAndHold().rowsCopied();
        cluster.execute(1, "DELETE FROM orders");
        assertThat(cluster.createRebalancer().verify(null, false).differences()).hasSize(RowDifference.MAX_REPORTED);
        assertThat(cluster.createRebalancer().verify(null, true))
                .isEqualTo(new VerificationResult(copied, List.of(), copied - 2));
    }

    @Test
    void withNoJobItFindsMisplacedRowsAndStaleBroadcastCopies() {
        cluster.apply();
        cluster.createRebalancer().cleanup(false);
        cluster.execute(
                0, "INSERT INTO orders (id, k) VALUES (9000, 42)", "INSERT INTO countries VALUES ('pe', 'Peru')");

        assertThat(cluster.createRebalancer().verify(null, false).differences())
                .extracting(RowDifference::key, RowDifference::kind, RowDifference::shard)
                .containsExactlyInAnyOrder(
                        tuple("id=9000", Kind.MISPLACED, "s0"), tuple("code='pe'", Kind.MISSING, "s1"));
        assertThat(cluster.createRebalancer().verify(null, true).differences()).isEmpty();
    }

    @Test
    void abortLeavesSourceUnchangedAndAllowsNewJob() {
        cluster.applyAndHold();
        assertThat(cluster.createRebalancer().abort().phase()).isEqualTo(Phase.ABORTED);
        assertThat(cluster.query(1, "SHOW TABLES")).allMatch(table -> table.startsWith("_ringshift_"));
        assertIdleAndConsistent();

        cluster.apply();
        cluster.createRebalancer().cleanup(false);
        assertIdleAndConsistent();
    }

    @Test
    void abortKeepsRowsThatTargetOwns() {
        cluster.apply();
        cluster.createRebalancer().cleanup(false);
        cluster.getShardAdmin().setWeight("s1", 3);
        cluster.applyAndHold();
        cluster.createRebalancer().abort();
        assertIdleAndConsistent();
    }

    @Test
    void partialCutoversAndRollbackPreserveAllWrites() {
        cluster.addShard().applyAndHold();
        for (double percent : new double[] {0.1, 40, 100}) {
            RebalanceStatus status =
                    cluster.createRebalancer().switchSlots(new CutoverOptions(percent, Duration.ofSeconds(2), false));
            assertThat(status.slotsSwitched()).isEqualTo((int) Math.ceil(status.slots() * percent / 100));
            writeToAllShards(percent);
        }
        assertThat(cluster.createRebalancer().verify(null, false).isSuccessful())
                .isTrue();
        writeToAllShards(7);

        assertThat(cluster.createRebalancer().rollback(LONG_FREEZE_TIMEOUT).phase())
                .isEqualTo(Phase.HELD);
        assertThat(cluster.readTopology().getShard("s0").slots()).isEqualTo(SlotSet.ALL);
        assertThat(cluster.queryValue(0, "SELECT COUNT(*), MIN(b), MAX(b) FROM orders WHERE k <= 50"))
                .isEqualTo("50|4|4");
        writeToAllShards(8);
        orders = cluster.dump(0, "orders");

        cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
        cluster.createRebalancer().cleanup(false);
        assertIdleAndConsistent();
        assertThatThrownBy(() -> cluster.createRebalancer().rollback(LONG_FREEZE_TIMEOUT))
                .hasMessageContaining("no job");
    }

    private void writeToAllShards(double markerValue) {
        for (int k = 1; k <= 50; k++) {
            cluster.executeThroughDriver(
                    "UPDATE orders SET b = IFNULL(b, 0) + 1, f = " + markerValue + " WHERE k = " + k);
        }
    }

    @Test
    void aShardCanBeEmptiedRemovedAndReplacedByOneWithASuffixInHomesDatabase() {
        cluster.apply();
        cluster.createRebalancer().cleanup(false);
        cluster.getShardAdmin().setWeight("s1", 0);
        cluster.getShardAdmin()
                .add(new Shard("twin", cluster.getServer(0).url(cluster.database), 1, "_1", null, null, SlotSet.NONE));
        cluster.apply();
        assertThat(cluster.createRebalancer().verify(null, false).isSuccessful())
                .isTrue();
        cluster.createRebalancer().cleanup(false);
        assertThat(cluster.getShardAdmin().remove("s1").existed()).isTrue();

        assertThat(cluster.query(1, "SHOW TABLES LIKE 'orders'")).isEmpty();
        assertThat(cluster.queryValue(
                        0, "SELECT COUNT(*), COUNT(DISTINCT id) FROM (TABLE orders UNION ALL TABLE orders_1) rows_"))
                .isEqualTo("3000|3000");
        assertThat(cluster.query(0, "SELECT k FROM orders_1" + MOVING_ROW_FILTER))
                .containsExactly("42");
    }

    @Test
    void rejectsPlanForDifferentLayout() {
        RebalancePlan plan = cluster.createRebalancer().createPlan();
        cluster.addShard();
        long epoch = cluster.readTopology().getEpoch();
        assertThatThrownBy(() -> cluster.createRebalancer().apply(plan, false, LONG_FREEZE_TIMEOUT))
                .isInstanceOfSatisfying(
                        RingshiftException.class, e -> assertThat(e.kind()).isEqualTo(RingshiftException.Kind.REFUSED));
        assertThat(cluster.readTopology().getEpoch()).isEqualTo(epoch);
    }
}
