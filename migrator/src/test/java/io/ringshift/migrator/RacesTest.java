package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.LONG_FREEZE_TIMEOUT;
import static io.ringshift.migrator.TestCluster.buildFillSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.migrator.RebalanceStatus.Phase;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Tests writes that race with the steps of a rebalance, with repair disabled. */
class RacesTest {
    private static final String TABLE = "CREATE TABLE t (k INT PRIMARY KEY, v INT, doc JSON)";
    private static final Duration TIMEOUT = Duration.ofMinutes(1);

    private TestCluster cluster;

    @BeforeEach
    void setUp() {
        cluster = new TestCluster(TABLE, buildFillSql("t", 20, "n, n, NULL"));
        cluster.shardBy("k", "t").addShardAndDrainFirst();
    }

    @AfterEach
    void tearDown() {
        cluster.execute(0, "SET GLOBAL binlog_group_commit_sync_delay = 0");
        cluster.close();
    }

    private static <T> CompletableFuture<T> runAsync(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
    }

    @Test
    void rowUpdatedDuringChunkCopyGetsNewerValue() throws SQLException {
        cluster.getServer(1).execute("", "CREATE DATABASE " + cluster.database);
        cluster.execute(1, TABLE);
        try (Connection blockingConnection = cluster.getServer(1).connect(cluster.database)) {
            blockingConnection.setAutoCommit(false);
            blockingConnection.createStatement().execute("INSERT INTO t (k) VALUES (1)");
            CompletableFuture<RebalanceStatus> move = runAsync(cluster::apply);
            await().atMost(TIMEOUT)
                    .until(() -> !cluster.query(1, "SELECT 1 FROM performance_schema.data_lock_waits")
                            .isEmpty());

            cluster.executeThroughDriver("UPDATE t SET v = -1 WHERE k = 1", "DELETE FROM t WHERE k = 2");
            blockingConnection.rollback();

            assertThat(move.join().rowsCopied()).isEqualTo(20);
        }
        assertThat(cluster.query(1, "SELECT v FROM t WHERE k <= 2")).containsExactly("-1");
    }

    @Test
    void replicatesDeleteMadeWhileJobIsStopped() {
        Rebalancer rebalancer = cluster.createRebalancerWithStepHook("index", Thread.currentThread()::interrupt);
        assertThatThrownBy(() -> rebalancer.apply(rebalancer.createPlan(), false, LONG_FREEZE_TIMEOUT))
                .hasMessageContaining("Interrupted");
        Thread.interrupted();
        assertThat(cluster.dump(1, "t")).hasSize(20);

        cluster.executeThroughDriver("DELETE FROM t WHERE k = 2");

        assertThat(cluster.createRebalancer().resume().phase()).isEqualTo(Phase.SWITCHED);
        assertThat(cluster.dump(1, "t")).hasSize(19).isEqualTo(cluster.dump(0, "t"));
    }

    /** The shared servers do not sync, so they send an event at once, and show its row only after the delay. */
    @Test
    void replicatesRowLoggedBeforeItIsVisible() {
        Rebalancer rebalancer = cluster.createRebalancerWithStepHook("switch", () -> {
            // The first such row makes the binlog streamer open its connections, whose own commits would hide the race.
            for (int k = 21; k <= 23; k++) {
                cluster.execute(0, "SET GLOBAL binlog_group_commit_sync_delay = " + (k == 21 ? 0 : 400_000));
                cluster.executeThroughDriver("INSERT INTO t VALUES (" + k + ", 0, '[]')");
            }
            cluster.execute(0, "SET GLOBAL binlog_group_commit_sync_delay = 0");
        });

        rebalancer.apply(rebalancer.createPlan(), false, LONG_FREEZE_TIMEOUT);

        assertThat(cluster.dump(1, "t")).hasSize(23).isEqualTo(cluster.dump(0, "t"));
    }

    @Test
    void replicatesCommitLoggedButInvisibleAtJobStart() {
        String logEnd = "SELECT local->>'$.binary_log_position' FROM performance_schema.log_status";
        Rebalancer rebalancer = cluster.createRebalancerWithStepHook("announce", () -> {
            String before = cluster.queryValue(0, logEnd);
            cluster.execute(0, "SET GLOBAL binlog_group_commit_sync_delay = 1000000");
            new Thread(() -> cluster.execute(0, "INSERT INTO t (k) VALUES (21)")).start();
            await().pollInterval(Duration.ofMillis(5))
                    .until(() -> !cluster.queryValue(0, logEnd).equals(before));
            cluster.execute(0, "SET GLOBAL binlog_group_commit_sync_delay = 0");
        });

        rebalancer.apply(rebalancer.createPlan(), true, LONG_FREEZE_TIMEOUT);

        assertThat(cluster.dump(1, "t")).hasSize(21).isEqualTo(cluster.dump(0, "t"));
    }

    @Test
    void cutoverWaitsForOpenTransaction() throws SQLException {
        cluster.applyAndHold();
        try (Connection application = cluster.openDriverConnection()) {
            application.setAutoCommit(false);
            application.createStatement().execute("UPDATE t SET v = -1 WHERE k = 1");
            CompletableFuture<RebalanceStatus> move = runAsync(() ->
                    cluster.createRebalancer().switchSlots(new CutoverOptions(100, Duration.ofSeconds(1), false)));
            await().atMost(TIMEOUT)
                    .until(() -> cluster.notices.stream().anyMatch(notice -> notice.contains("still open")));
            assertThat(cluster.readTopology().isSplit()).isFalse();

            application.commit();

            assertThat(move.join().phase()).isEqualTo(Phase.SWITCHED);
        }
        assertThat(cluster.queryValue(1, "SELECT v FROM t WHERE k = 1")).isEqualTo("-1");
    }
}
