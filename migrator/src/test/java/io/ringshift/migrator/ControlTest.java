package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.connectors.mysql.throttle.MonitoredReplica;
import io.ringshift.connectors.mysql.throttle.ThrottleConfig;
import io.ringshift.migrator.RebalanceStatus.Phase;
import io.ringshift.ring.RingshiftException.Kind;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Slowing, stopping, awaiting and resuming a job from another process. */
class ControlTest {
    private static final int ROWS = 2000;

    private TestCluster cluster;

    private void createCluster() {
        cluster = new TestCluster(
                "CREATE TABLE t (k INT PRIMARY KEY, v VARCHAR(200))",
                TestCluster.buildFillSql("t", ROWS, "n, REPEAT('v', 200)"),
                "ANALYZE TABLE t");
        cluster.shardBy("k", "t").addShardAndDrainFirst();
    }

    @AfterEach
    void close() {
        cluster.close();
    }

    /** Returns the throttle reason in the job's status, as another process reads it. */
    static String getThrottleReason(TestCluster cluster) {
        return Optional.ofNullable(cluster.createRebalancer().getStatus().progress())
                .map(Progress::waitReason)
                .orElse("");
    }

    private void awaitThrottleReason(String... reason) {
        await().atMost(FaultInjectionFixture.TIMEOUT)
                .untilAsserted(() -> assertThat(getThrottleReason(cluster)).contains(reason));
    }

    private void setRateLimits(long rows, long bytes) {
        cluster.createRebalancer().updateThrottleConfig(limits -> limits.withRates(rows, bytes));
    }

    private long countCopiedRows() {
        return Long.parseLong(cluster.queryValue(1, "SELECT COUNT(*) FROM t"));
    }

    private void assertMoved(RebalanceStatus status) {
        assertThat(status.phase()).isEqualTo(Phase.SWITCHED);
        assertThat(status.rowsCopied()).isEqualTo(ROWS);
        assertThat(cluster.dump(1, "t")).isEqualTo(cluster.dump(0, "t"));
    }

    @Test
    void rejectsOppositeCommandWhileDetachedCutoverOrRollbackIsPending() {
        createCluster();
        Rebalancer detachedRebalancer = cluster.createRebalancer().withDetach();
        detachedRebalancer.apply(detachedRebalancer.createPlan(), false, TestCluster.LONG_FREEZE_TIMEOUT);
        assertThatThrownBy(() -> cluster.createRebalancer().rollback(TestCluster.LONG_FREEZE_TIMEOUT))
                .hasMessageContaining("running toward a cutover");

        assertThat(cluster.createRebalancer().resumeAsWorker(error -> false)).isTrue();
        detachedRebalancer.rollback(TestCluster.LONG_FREEZE_TIMEOUT);
        assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT))
                .hasMessageContaining("running toward a rollback");

        cluster.createRebalancer().pause();
        assertMoved(cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT));
    }

    @Test
    void rateLimitsApplyAndCanChangeDuringJob() {
        createCluster();
        setRateLimits(4, ThrottleConfig.OFF);
        long startNanos = System.nanoTime();
        BackgroundCommand<RebalanceStatus> rebalance = BackgroundCommand.run(cluster::apply);
        awaitThrottleReason("4 rows a second");
        assertThat(countCopiedRows())
                .isLessThanOrEqualTo(4 * (2 + TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - startNanos)));

        setRateLimits(ThrottleConfig.OFF, 1000);
        awaitThrottleReason("1,000 bytes a second");
        assertThat(countCopiedRows())
                .isLessThanOrEqualTo(5 * (4 + TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - startNanos)));
        assertThatThrownBy(() -> cluster.createRebalancer().await(Duration.ofMillis(100)))
                .hasMessageContaining("Timed out after");

        setRateLimits(ThrottleConfig.OFF, ThrottleConfig.OFF);
        assertMoved(cluster.createRebalancer().await(null));
        assertMoved(rebalance.awaitResult());
    }

    @Test
    void cleanupObeysRateLimit() {
        cluster = new TestCluster("CREATE TABLE t (k INT PRIMARY KEY)", TestCluster.buildFillSql("t", ROWS, "n"));
        cluster.shardBy("k", "t").addShard().apply();
        setRateLimits(4, ThrottleConfig.OFF);
        long startNanos = System.nanoTime();
        BackgroundCommand<RebalanceStatus> cleanUp =
                BackgroundCommand.run(() -> cluster.createRebalancer().cleanup(false));
        awaitThrottleReason("4 rows a second");
        assertThat(ROWS - cluster.dump(0, "t").size())
                .isBetween(1, 4 * (2 + (int) TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - startNanos)));
        setRateLimits(ThrottleConfig.OFF, ThrottleConfig.OFF);
        assertThat(cleanUp.awaitResult().rowsDeleted()).isEqualTo(countCopiedRows());
    }

    @Test
    void aPausedJobWritesNothingUntilItIsResumed() {
        createCluster();
        setRateLimits(40, ThrottleConfig.OFF);
        BackgroundCommand<RebalanceStatus> rebalance = BackgroundCommand.run(cluster::apply);
        awaitThrottleReason("rows a second");

        assertThat(cluster.createRebalancer().pause().paused()).isTrue();
        long copied = countCopiedRows();
        setRateLimits(ThrottleConfig.OFF, ThrottleConfig.OFF);
        assertThat(rebalance.awaitError().orElseThrow())
                .hasMessageContainingAll("Paused", "rebalance resume")
                .extracting("kind")
                .isEqualTo(Kind.INTERRUPTED);
        assertThat(countCopiedRows()).isEqualTo(copied).isLessThan(ROWS);
        assertThatThrownBy(() -> cluster.createRebalancer().await(null)).hasMessageContaining("is paused");
        long epoch = cluster.readTopology().getEpoch();
        cluster.createRebalancer().pause();
        assertThat(cluster.readTopology().getEpoch()).isEqualTo(epoch);

        assertMoved(cluster.createRebalancer().resume());
        assertThat(cluster.createRebalancer().pause().paused()).isFalse();
    }

    @Test
    @Tag("long")
    void killedCopyIsReportedAndResumesWithMissingRowsOnly() {
        createCluster();
        setRateLimits(400, ThrottleConfig.OFF);
        RebalanceChildProcess.startAndHaltAt(WorkflowEvent.RANGE_COPIED, cluster, RebalanceCommand.APPLY)
                .close();
        setRateLimits(ThrottleConfig.OFF, ThrottleConfig.OFF);
        assertThatThrownBy(() -> cluster.createRebalancer().await(null))
                .hasMessageContainingAll("was killed", "rebalance resume");

        // The server's own count of inserts also has those that were rolled back, or skipped as duplicates.
        String inserts = "SELECT count_insert FROM performance_schema.table_io_waits_summary_by_table"
                + " WHERE object_schema = DATABASE() AND object_name = 't'";
        long copiedBeforeResume = countCopiedRows();
        long before = Long.parseLong(cluster.queryValue(1, inserts));
        AtomicLong after = new AtomicLong();
        assertMoved(cluster.createRebalancer(progress -> {}, event -> {
                    if (event == WorkflowEvent.COPIED) {
                        after.set(Long.parseLong(cluster.queryValue(1, inserts)));
                    }
                })
                .resume());
        assertThat(copiedBeforeResume).isBetween(1L, ROWS - 1L);
        assertThat(after.get() - before).isEqualTo(ROWS - copiedBeforeResume);
    }

    @Test
    void throttlesWhileThreadsRunningExceedsLimit() throws SQLException {
        createCluster();
        cluster.createRebalancer().updateThrottleConfig(limits -> limits.withBackOff(ThrottleConfig.OFF, 12));
        BackgroundCommand<RebalanceStatus> rebalance;
        try (Connection holder = cluster.getServer(0).connect("");
                Statement statement = holder.createStatement()) {
            statement.execute("DO GET_LOCK('" + cluster.name + "', 0)");
            for (int i = 0; i < 13; i++) {
                BackgroundCommand.run(() -> cluster.queryValue(0, "SELECT GET_LOCK('" + cluster.name + "', 300)"));
            }
            await().atMost(FaultInjectionFixture.TIMEOUT)
                    .until(() ->
                            cluster.query(0, "SELECT id FROM information_schema.processlist WHERE state = 'User lock'")
                                            .size()
                                    >= 13);
            rebalance = BackgroundCommand.run(cluster::apply);
            awaitThrottleReason("Shard s0", "threads running, over the limit of 12");
            assertThat(countCopiedRows()).isZero();
        }
        assertMoved(rebalance.awaitResult());
    }

    @Test
    @Tag("long")
    void throttlesWhileReplicaIsLaggingStoppedOrUnreachable() {
        try (ReplicaServer replicaServer = new ReplicaServer(SharedServers.mysql(0))) {
            createCluster();
            MonitoredReplica replica = new MonitoredReplica(replicaServer.server.url(cluster.database), null, null);
            assertThatThrownBy(() -> cluster.createRebalancer()
                            .updateThrottleConfig(limits -> limits.withReplica(
                                    new MonitoredReplica(cluster.getServer(1).url("x"), null, null))))
                    .hasMessageContaining("is not a replica");
            cluster.createRebalancer()
                    .updateThrottleConfig(limits -> limits.withReplica(replica).withBackOff(1000, ThrottleConfig.OFF));
            String stored = cluster.store
                    .readText(zk -> zk.getData().forPath(cluster.store.path("throttle")))
                    .orElseThrow();
            assertThat(stored).contains(replica.url()).doesNotContain(replicaServer.server.password());

            replicaServer.server.execute(
                    "", "STOP REPLICA SQL_THREAD", "CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 3600");
            // Keeps the copy from ending in the second before the lag shows.
            setRateLimits(40, ThrottleConfig.OFF);
            BackgroundCommand<RebalanceStatus> rebalance = BackgroundCommand.run(cluster::apply);
            awaitThrottleReason(replica.getAddress(), "is not replicating");
            assertThat(countCopiedRows()).isZero();
            replicaServer.server.execute("", "START REPLICA SQL_THREAD");
            awaitThrottleReason("s behind, over the limit of 1 s");
            replicaServer.server.kill();
            awaitThrottleReason("cannot be read");
            cluster.createRebalancer()
                    .updateThrottleConfig(limits -> limits.withoutReplica(replica.getAddress())
                            .withRates(ThrottleConfig.OFF, ThrottleConfig.OFF));
            assertMoved(rebalance.awaitResult());
        }
    }
}
