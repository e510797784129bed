package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.connectors.mysql.throttle.ThrottleConfig;
import io.ringshift.connectors.mysql.throttle.ThrottleConfigStore;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.sandbox.MysqlServer;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A job's process is killed or paused, or its servers restart. */
class FaultsTest {
    private static final String TABLE = "CREATE TABLE t_0 (id INT PRIMARY KEY, n INT NOT NULL)";
    private static final String ALL_SOURCE_ROWS = "TABLE t_0 UNION ALL TABLE t_1";

    private final SyncFixture fixture = new SyncFixture();

    @AfterEach
    void close() {
        fixture.close();
    }

    private Db createSource(MysqlServer server) {
        String fill =
                "INSERT INTO t_%d WITH RECURSIVE n AS (SELECT 0 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 999) SELECT 2 * i + %<d, 0 FROM n";
        return fixture.createDatabase(
                server, "from", TABLE, "CREATE TABLE t_1 LIKE t_0", fill.formatted(0), fill.formatted(1));
    }

    private static String generateWrite(Random random) {
        int id = random.nextInt(2000);
        return switch (random.nextInt(3)) {
            case 0 -> "DELETE FROM t_" + id % 2 + " WHERE id = " + id;
            default -> "INSERT INTO t_" + id % 2 + " VALUES (" + id + ", 1) ON DUPLICATE KEY UPDATE n = n + 1";
        };
    }

    @Test
    void killedCopyResumesAndPausedRunnerIsFenced() throws Exception {
        Db from = createSource(fixture.server);
        Db to = fixture.createDatabase("to");
        fixture.createJob(from.getUrl(), to.getUrl(), "- {source: t_*, target: t, modulo: id}");
        ThrottleConfigStore limits = new ThrottleConfigStore(fixture.store);
        limits.update(fixture.fleet, old -> old.withRates(400, 0));
        RandomWriteWorkload workload =
                new RandomWriteWorkload(1, () -> from.server().connect(from.name()), FaultsTest::generateWrite);
        try (JobProcess job = new JobProcess(fixture)) {
            job.waitUntil(() -> assertThat(
                            fixture.createSyncService().getStatus("job").rowsCopied())
                    .isPositive());
            job.kill();
        }
        assertThat(fixture.createSyncService().getStatus("job").phase()).isEqualTo(SyncStatus.Phase.COPYING);
        limits.update(fixture.fleet, old -> ThrottleConfig.DEFAULT);
        try (JobProcess job = new JobProcess(fixture)) {
            job.awaitNotice("Caught up");
            job.pause();
            workload.awaitStatements(200);
            fixture.createSyncService().switchOver("job", false, SyncService.DEFAULT_FREEZE_TIMEOUT);
            assertThat(workload.awaitErrorMessage()).contains("has moved this table");
            assertThat(to.queryRows("TABLE t")).isEqualTo(from.queryRows(ALL_SOURCE_ROWS));

            // The paused process has the last changes yet to apply.
            to.executeSql("UPDATE t SET n = -1");
            List<String> expectedRows = to.queryRows("TABLE t");
            job.resume();
            await().atMost(Duration.ofMinutes(1))
                    .untilAsserted(() -> assertThat(job.readOutput()).contains("was taken over by another process"));
            assertThat(to.queryRows("TABLE t")).isEqualTo(expectedRows);
        }
    }

    @Test
    @Tag("long")
    void continuousSyncSurvivesSourceAndTargetRestart() throws Exception {
        try (MysqlServer sourceServer = MysqlServer.start();
                MysqlServer targetServer = MysqlServer.start()) {
            Db from = createSource(sourceServer);
            Db to = fixture.createDatabase(targetServer, "to");
            fixture.createJob(from.getUrl(), to.getUrl(), "- {source: t_*, target: t}");
            SyncFixture.BackgroundJob job = fixture.startJob();
            job.waitUntil(() -> assertThat(fixture.notices).anyMatch(notice -> notice.startsWith("Caught up")));
            targetServer.kill();
            from.executeSql("UPDATE t_0 SET n = 1");
            job.waitUntil(() -> assertThat(fixture.notices).anyMatch(notice -> notice.endsWith("Retrying.")));
            targetServer.restart();
            sourceServer.kill();
            sourceServer.restart();
            from.executeSql("DELETE FROM t_1 WHERE id < 100");
            job.waitUntil(() -> assertThat(to.queryRows("TABLE t")).isEqualTo(from.queryRows(ALL_SOURCE_ROWS)));
        }
    }

    @Test
    @Tag("long")
    void runnerPausedDuringWriteDoesNotBlockRebalance() throws Exception {
        Db from = createSource(fixture.server);
        List<Db> shards = List.of(fixture.createDatabase("s0"), fixture.referenceDatabase("s1"));
        fixture.addShard("s0", shards.get(0));
        fixture.addShard("s1", shards.get(1));
        fixture.createJob(from.getUrl(), "cluster", "- {source: t_*, target: t, key: id}");
        try (JobProcess job = new JobProcess(fixture)) {
            job.awaitNotice("Caught up");
            try (Connection blocker = fixture.server.connect(shards.get(0).name())) {
                blocker.setAutoCommit(false);
                blocker.createStatement().execute("SELECT 1 FROM t WHERE id = 0 FOR UPDATE");
                from.executeSql("UPDATE t_0 SET n = 1");
                job.waitUntil(() -> assertThat(from.queryRows("TABLE performance_schema.data_lock_waits"))
                        .isNotEmpty());
                job.pause();
            }
            fixture.rebalance();
            fixture.createRebalancer().cleanup(false);
            job.resume();
            job.waitUntil(() ->
                    assertThat(SyncFixture.queryRows(shards, "TABLE t")).isEqualTo(from.queryRows(ALL_SOURCE_ROWS)));
        }
    }
}
