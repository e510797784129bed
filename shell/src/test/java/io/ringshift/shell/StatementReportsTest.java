package io.ringshift.shell;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.RingStore;
import io.ringshift.router.RingshiftDriver;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Reports of statements that a split would break last until they are dismissed. */
class StatementReportsTest extends RelayedClusterFixture {
    private static final String UNSAFE_SQL =
            "DELETE FROM orders WHERE note IN ('secret1', \"secret2\", x'5ec2e7', 987654) /* secret3 */ AND IS_FREE_LOCK('secret4')";

    @BeforeEach
    void createCluster() {
        cluster.runAll(List.of(
                "0: CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL, note VARBINARY(20))",
                "cluster init",
                "shard add s0 --url URL0",
                "table add orders --key user_id",
                "shard add s1 --url URL1"));
    }

    @Test
    void reportOfAnExitedClientOnASecuredClusterBlocksTheFirstMoveUntilDismissed() throws Exception {
        Path loginFile = Files.writeString(directory.resolve("application"), "application:" + "a".repeat(24));
        cluster.shell.environment.put("RINGSHIFT_ZK_LOGIN", "operator:" + "o".repeat(24));
        cluster.runAll(List.of("cluster secure --application " + loginFile));
        runUnsafeStatementAndExit("?zkLoginFile=" + loginFile);

        Map<String, Object> report = cluster.shell
                .run("cluster check --json")
                .assertExitCode(1)
                .getJsonList("reports")
                .get(0);
        assertThat((String) report.get("statement")).contains("DELETE FROM orders");
        try (RingStore operatorStore = cluster.connectStore()) {
            assertThat(new String(operatorStore.call(zk -> zk.getData().forPath(store.path("clients"))), UTF_8))
                    .contains("DELETE FROM orders")
                    .doesNotContain("secret", "5ec2e7", "987654");
        }
        String remedy = "cluster dismiss " + report.get("id");
        cluster.shell.run("rebalance apply --yes").assertExitCode(4).assertStderrContains("'" + remedy + "'");

        cluster.runAll(List.of(remedy, remedy, "cluster check", "rebalance apply"));
    }

    @Test
    void reportDuringAHeldRebalanceBlocksTheCutover() throws SQLException {
        cluster.runAll(List.of("rebalance apply --hold"));
        runUnsafeStatementAndExit("");

        cluster.shell.run("rebalance switch --yes").assertExitCode(4).assertStderrContains("DELETE FROM orders");

        cluster.runAll(List.of("cluster dismiss --all", "rebalance switch"));
    }

    @Test
    void dismissedReportOfARunningClientReturnsOnlyIfTheStatementRunsAgain() throws SQLException {
        try (Connection connection = cluster.connectDriver("")) {
            runUnsafeStatement(connection);
            await().atMost(ShellProcessFixture.TIMEOUT)
                    .until(() -> cluster.shell.run("cluster check").code() == 1);
            cluster.runAll(List.of("cluster dismiss --all", "shard weight s1 2", "cluster check"));

            runUnsafeStatement(connection);

            await().atMost(ShellProcessFixture.TIMEOUT)
                    .until(() -> cluster.shell.run("cluster check").code() == 1);
        }
    }

    @Test
    void wholeTableReadIsAWarningThatBlocksNothing() throws SQLException {
        String query = "SELECT a.id FROM orders a JOIN orders b ON a.id = b.user_id + 987654 WHERE a.id = 1";
        assertThat(cluster.shell
                        .run("explain \"" + query + "\"")
                        .assertExitCode(0)
                        .out())
                .contains("warn  The statement can read the whole table orders");
        try (Connection connection = cluster.connectDriver("");
                Statement statement = connection.createStatement()) {
            statement.execute(query);
        }
        RingshiftDriver.closeIdle();

        await().atMost(ShellProcessFixture.TIMEOUT)
                .untilAsserted(() -> assertThat(cluster.shell
                                .run("cluster check")
                                .assertExitCode(0)
                                .out())
                        .contains("warn  Report", "b.user_id + ?", "whole table orders")
                        .doesNotContain("987654"));
        cluster.runAll(List.of("rebalance apply", "cluster dismiss --all"));
        assertThat(cluster.shell.run("cluster check").out()).doesNotContain("whole table");
    }

    private void runUnsafeStatementAndExit(String urlOptions) throws SQLException {
        try (Connection connection = cluster.connectDriver(urlOptions)) {
            runUnsafeStatement(connection);
        }
        RingshiftDriver.closeIdle();
        try (RingStore operatorStore = cluster.connectStore()) {
            await().atMost(ShellProcessFixture.TIMEOUT)
                    .until(() -> operatorStore.children("clients").isEmpty());
        }
    }

    private static void runUnsafeStatement(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(UNSAFE_SQL);
        }
    }
}
