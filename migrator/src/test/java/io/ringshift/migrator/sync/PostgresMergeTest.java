package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.sandbox.PostgresServer;
import io.ringshift.sandbox.SharedServers;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;

/** A cluster merges into one database under writes, whatever happens to the job's process. No repair is ever run. */
@Tag("long")
@EnabledIf("io.ringshift.sandbox.PostgresServer#isAvailable")
class PostgresMergeTest {
    private static final int ROW_COUNT = 30_000;
    private static final String ORDERS_QUERY = "SELECT user_id, id, total, note FROM orders";

    private final SyncFixture fixture = new SyncFixture();

    @AfterEach
    void close() {
        fixture.close();
    }

    /** Most rows are written once at most, so that a later write does not hide a lost one. */
    private static String buildRandomWrite(Random random) {
        int id = random.nextInt(ROW_COUNT + 3000);
        String row = " WHERE user_id = " + id / 10 + " AND id = " + id;
        return switch (random.nextInt(5)) {
            case 0 -> "DELETE FROM orders" + row;
            case 1 ->
                "INSERT INTO orders (user_id, id, total, note) VALUES (" + id / 10 + ", " + id
                        + ", 1, 'new') ON DUPLICATE KEY UPDATE total = total + 1";
            default -> "UPDATE orders SET total = total + 0.01, note = 'é" + random.nextInt() + "'" + row;
        };
    }

    @Test
    void targetMatchesShardsAfterKillsRebalancePauseAndServerCrash() throws Exception {
        List<Db> shards = List.of(
                fixture.createDatabase(
                        "s0",
                        "CREATE TABLE orders (user_id INT, id BIGINT, total DECIMAL(9, 2) NOT NULL, note VARCHAR(20), PRIMARY KEY (user_id, id), KEY (total))",
                        "SET cte_max_recursion_depth = " + ROW_COUNT,
                        "INSERT INTO orders WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < "
                                + ROW_COUNT + ") SELECT i DIV 10, i, i / 100, NULL FROM n"),
                fixture.createDatabase(SharedServers.mysql(1), "s1"),
                fixture.createDatabase("s2"));
        fixture.addShard("s0", shards.get(0));
        new TableAdmin(fixture.store, fixture.fleet).add("orders", "user_id", false, List.of());
        fixture.addShard("s1", shards.get(1));
        fixture.rebalance();
        fixture.createRebalancer().cleanup(false);
        try (PostgresServer server = PostgresServer.start()) {
            PostgresFixture to = PostgresFixture.create(server, "");
            fixture.createJob("cluster", to.getTargetConfig(), "- source: orders");
            try (RandomWriteWorkload workload =
                    new RandomWriteWorkload(1, fixture::openDriverConnection, PostgresMergeTest::buildRandomWrite)) {
                killDuringSnapshot(to);
                killDuringRebalance(shards.get(2), workload);
                try (JobProcess paused = new JobProcess(fixture)) {
                    paused.awaitNotice("Caught up");
                    paused.pause();
                    try (JobProcess next = new JobProcess(fixture)) {
                        next.awaitNotice("Caught up");
                        paused.resume();
                        paused.awaitNotice("was taken over by another process");
                        paused.kill();
                        server.kill();
                        next.awaitNotice("Retrying");
                        assertThat(next.readOutput()).contains("The target 127.0.0.1:");
                        server.restart();
                        workload.awaitStatements(200);
                        next.waitUntil(
                                () -> assertThat(next.readOutput()).containsSubsequence("Retrying", "Caught up"));
                        next.kill();
                    }
                }
            }
            fixture.catchUp();
            assertThat(shards)
                    .allSatisfy(
                            shard -> assertThat(shard.queryRows(ORDERS_QUERY)).hasSizeGreaterThan(ROW_COUNT / 5));
            assertThat(to.queryRows(ORDERS_QUERY)).isEqualTo(SyncFixture.queryRows(shards, ORDERS_QUERY));
            assertThat(to.queryRows("SELECT count(*) FROM pg_indexes WHERE tablename = 'orders'"))
                    .containsExactly("2");
        }
    }

    private void killDuringSnapshot(PostgresFixture to) throws Exception {
        fixture.createRebalancer().updateThrottleConfig(limits -> limits.withRates(2000, 0));
        try (JobProcess job = new JobProcess(fixture)) {
            job.waitUntil(() -> assertThat(
                            fixture.createSyncService().getStatus("job").rowsCopied())
                    .isPositive());
            job.kill();
        }
        assertThat(to.queryRows(ORDERS_QUERY)).hasSizeBetween(1, ROW_COUNT * 9 / 10);
        fixture.createRebalancer().updateThrottleConfig(limits -> limits.withRates(0, 0));
    }

    /** One process dies while rows move, and the next after they have changed their shard. */
    private void killDuringRebalance(Db shard, RandomWriteWorkload workload) throws Exception {
        try (JobProcess job = new JobProcess(fixture)) {
            job.awaitNotice("Caught up");
            fixture.addShard("s2", shard);
            fixture.createRebalancer().apply(fixture.createRebalancer().createPlan(), true, CutoverOptions.DEFAULT);
            job.kill();
        }
        try (JobProcess job = new JobProcess(fixture)) {
            job.awaitNotice("Caught up");
            fixture.createRebalancer().switchSlots(CutoverOptions.DEFAULT);
            workload.awaitStatements(100);
            job.kill();
        }
        fixture.createRebalancer().cleanup(false);
        workload.awaitStatements(100);
    }
}
