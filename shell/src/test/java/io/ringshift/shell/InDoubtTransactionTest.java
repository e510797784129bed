package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.TransactionId;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.SharedServers;
import java.nio.file.Path;
import java.sql.Connection;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("long")
class InDoubtTransactionTest {
    private static final String TOTAL_SQL = "SELECT COUNT(*) FROM orders WHERE total = 4321";

    @Test
    void commandsAndWorkerSettleWhatACoordinatorLeft(@TempDir Path directory) throws Exception {
        ShellProcessFixture shell = new ShellProcessFixture(directory);
        ShopDatabaseFixture shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        shell.runWithInput("rebalance apply --yes\nrebalance cleanup --yes\n").assertExitCode(0);

        // As on a cluster that an earlier release has created.
        SharedServers.mysql(0).execute(shop.database, "DROP TABLE _ringshift_decisions, _ringshift_commit_gate");
        assertThat(shell.runWithInput("cluster check --json\n").out()).contains("transaction resolve");
        shell.runWithInput("sql 'UPDATE orders SET total = total + 1'\n")
                .assertExitCode(4)
                .assertStderrContains("transaction resolve");
        shell.runWithInput("transaction resolve\nsql 'UPDATE orders SET total = total + 1'\n")
                .assertExitCode(0);

        TransactionId committed = leavePreparedBranch(shop, true);
        assertThat(shell.runWithInput("transaction list\ntransaction list --json\n")
                        .assertExitCode(0)
                        .out())
                .containsPattern(committed.key() + " .* s0 +commit +127")
                .contains("\"decidingShard\":\"s0\",\"decision\":\"commit\"");
        assertThat(shop.queryColumn(1, TOTAL_SQL)).containsExactly("0");
        assertThat(shell.runWithInput("transaction resolve\n").assertExitCode(0).out())
                .contains("Settled 1 transaction.", "No transaction is in doubt.");
        assertThat(shop.queryColumn(1, TOTAL_SQL)).containsExactly("1");
        assertThat(shop.queryColumn(0, "SELECT transaction_key FROM _ringshift_decisions"))
                .isEmpty();

        TransactionId abandoned = leavePreparedBranch(shop, false);
        try (ShellProcessFixture.RunningProcess worker =
                shell.start("worker", "--no-relay", "--listen", "127.0.0.1:0")) {
            await().atMost(Duration.ofMinutes(1)).untilAsserted(() -> {
                assertThat(worker.process().isAlive()).isTrue();
                try (Connection server = SharedServers.mysql(1).connect(shop.database)) {
                    assertThat(AdminConnection.wrap("", server)
                                    .queryTextRows("XA RECOVER")
                                    .toString())
                            .doesNotContain(abandoned.key());
                }
            });
        }
        assertThat(shop.queryColumn(1, TOTAL_SQL)).containsExactly("1");
    }

    private static TransactionId leavePreparedBranch(ShopDatabaseFixture shop, boolean decided) {
        Topology topology = Topology.fromJson(
                shop.queryColumn(0, "SELECT topology FROM _ringshift_shard").get(0));
        TransactionId id = TransactionId.create(topology, "s0", 0, System.currentTimeMillis(), System.nanoTime());
        String xid = new BranchId(id, 1).toSql();
        if (decided) {
            SharedServers.mysql(0)
                    .execute(shop.database, "INSERT INTO _ringshift_decisions VALUES ('" + id.key() + "')");
        }
        SharedServers.mysql(1)
                .execute(
                        shop.database,
                        "XA START " + xid,
                        "UPDATE orders SET total = 4321 WHERE total <> 4321 LIMIT 1",
                        "XA END " + xid,
                        "XA PREPARE " + xid);
        return id;
    }
}
