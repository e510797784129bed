package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.IGNORE_EXTERNAL_WRITERS;
import static io.ringshift.migrator.TestCluster.LONG_FREEZE_TIMEOUT;
import static io.ringshift.migrator.TestCluster.buildFillSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.migrator.RebalanceStatus.Phase;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A repair changes the copy to match the owner, and never the other way. */
class RepairTest {
    private TestCluster cluster;

    @BeforeEach
    void startHeldRebalance() {
        cluster = new TestCluster(
                "CREATE TABLE t (k INT PRIMARY KEY, seat INT, v INT, UNIQUE seat (seat))",
                "CREATE TABLE u (k INT PRIMARY KEY)",
                buildFillSql("t", 200, "n, n, 0"));
        cluster.shardBy("k", "t", "seat")
                .shardBy("k", "u")
                .addShardAndDrainFirst()
                .applyAndHold();
    }

    @AfterEach
    void tearDown() {
        cluster.close();
    }

    @Test
    void repairsCopyWithSwappedUniqueValues() {
        List<String> original = cluster.dump(0, "t");
        cluster.execute(
                1, "UPDATE t SET seat = -seat", "UPDATE t SET seat = 201 + seat", "UPDATE t SET k = 0 WHERE k = 7");

        assertThat(cluster.createRebalancer().verify(null, true).isSuccessful()).isTrue();

        assertThat(cluster.dump(1, "t")).isEqualTo(original).isEqualTo(cluster.dump(0, "t"));
    }

    @Test
    void preservesConcurrentWrites() {
        cluster.execute(1, "UPDATE t SET v = -1 WHERE k % 2 = 0", "DELETE FROM t WHERE k % 3 = 0");
        String[] round = IntStream.rangeClosed(1, 20)
                .mapToObj(k -> "UPDATE t SET v = v + 1 WHERE k = " + k)
                .toArray(String[]::new);
        cluster.executeThroughDriver(round);
        AtomicBoolean stop = new AtomicBoolean();
        CompletableFuture<Integer> rounds = CompletableFuture.supplyAsync(
                () -> {
                    int done = 1;
                    for (; !stop.get(); done++) {
                        cluster.executeThroughDriver(round);
                    }
                    return done;
                },
                task -> new Thread(task).start());
        try {
            assertThat(cluster.createRebalancer().verify(null, true).isSuccessful())
                    .isTrue();
        } finally {
            stop.set(true);
        }
        int writes = 20 * rounds.join();

        cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);

        assertThat(cluster.queryValue(1, "SELECT COUNT(*), SUM(v) FROM t")).isEqualTo("200|" + writes);
    }

    @Test
    void repairsReverseReplicationAfterCutover() {
        cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
        cluster.execute(1, "SET binlog_format = STATEMENT", "UPDATE t SET v = k", "DELETE FROM t WHERE k > 150");
        List<String> expectedRows = cluster.dump(1, "t");
        assertThatThrownBy(() -> cluster.createRebalancer().rollback(LONG_FREEZE_TIMEOUT))
                .hasMessageContaining("verify --repair");

        assertThat(cluster.createRebalancer().verify(null, true).rowsRepaired()).isEqualTo(200);

        assertThat(cluster.createRebalancer().rollback(LONG_FREEZE_TIMEOUT).phase())
                .isEqualTo(Phase.HELD);
        assertThat(cluster.dump(0, "t")).isEqualTo(expectedRows).isEqualTo(cluster.dump(1, "t"));
    }

    @Test
    void singleTableRepairDoesNotSkipVerificationOfOtherTables() {
        cluster.execute(0, "SET binlog_format = STATEMENT", "UPDATE t SET v = 1", "INSERT INTO u VALUES (1)");

        assertThat(cluster.createRebalancer().verify("t", true).isSuccessful()).isTrue();

        assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT))
                .isInstanceOf(VerificationFailedException.class);
    }

    @Test
    @Tag("long")
    void changedKeyOverflowForcesFullVerification() {
        Rebalancer rebalancer = cluster.createRebalancerWithStepHook("switch", () -> {
            cluster.executeThroughDriverWithOptions(
                    "?commit=best-effort",
                    IntStream.range(0, 60)
                            .mapToObj(part -> IntStream.range(0, 10_000)
                                    .mapToObj(n -> "(" + (part * 10_000 + n) + ")")
                                    .collect(Collectors.joining(",", "INSERT INTO u VALUES ", "")))
                            .toArray(String[]::new));
            cluster.execute(1, "SET sql_log_bin = 0", "UPDATE t SET v = -1 WHERE k = 1");
        });

        assertThatThrownBy(() -> rebalancer.switchSlots(IGNORE_EXTERNAL_WRITERS))
                .isInstanceOf(VerificationFailedException.class);
    }
}
