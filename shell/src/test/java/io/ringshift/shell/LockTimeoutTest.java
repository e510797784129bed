package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.mysql.AdminConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** DDL behind an open transaction does not hold up the table's other statements. */
class LockTimeoutTest extends RelayedClusterFixture {
    private static final String ALTER = "table alter orders \"ADD COLUMN note INT\" --yes";

    private final List<AdminConnection> sessions = new ArrayList<>();

    @BeforeEach
    void createCluster() {
        cluster.runAll(List.of(
                "0: CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL)",
                "cluster init",
                "shard add s0 --url URL0",
                "table add orders --key user_id"));
    }

    @AfterEach
    void closeSessions() {
        sessions.forEach(AdminConnection::close);
    }

    @Test
    void alterLetsWritesThroughAndFinishesOnceTheBlockerCommits() throws Exception {
        AdminConnection blocker = openBlocker(0);
        CompletableFuture<ShellProcessFixture.Result> alter = startCommand(ALTER);
        waitUntilQueued(0);

        insertOrder(0);

        blocker.update("COMMIT");
        alter.get().assertExitCode(0);
        assertThat(blocker.queryLong("SELECT COUNT(*) FROM orders WHERE note IS NULL"))
                .isEqualTo(1);
    }

    @Tag("long")
    @Test
    void alterLetsTheApplicationSetALongerTimeout() throws Exception {
        AdminConnection blocker = openBlocker(0);
        AdminConnection application = AdminConnection.wrap("The driver", cluster.connectDriver(""));
        sessions.add(application);
        application.update("SET lock_wait_timeout = 200");
        CompletableFuture<Long> alter =
                CompletableFuture.supplyAsync(() -> application.update("ALTER TABLE orders ADD COLUMN note INT"));

        await().atMost(Duration.ofMinutes(1))
                .until(() -> !readColumn(
                                0,
                                "SELECT id FROM performance_schema.processlist"
                                        + " WHERE db = DATABASE() AND info LIKE 'ALTER%' AND time > 2")
                        .isEmpty());

        blocker.update("COMMIT");
        alter.get();
        assertThat(readColumn(0, "SHOW COLUMNS FROM orders")).contains("note");
    }

    @Test
    void killedAlterLeavesNothingQueued() throws Exception {
        AdminConnection blocker = openBlocker(0);
        ShellProcessFixture shell = new ShellProcessFixture(directory);
        shell.environment.putAll(cluster.shell.environment);
        try (ShellProcessFixture.RunningProcess alter =
                shell.start("table", "alter", "orders", "ADD COLUMN note INT", "--yes")) {
            waitUntilQueued(0);
            alter.process().destroyForcibly().waitFor();
        }

        insertOrder(0);

        blocker.update("COMMIT");
        assertThat(blocker.queryList("SHOW COLUMNS FROM orders", row -> row.getString(1)))
                .containsExactly("id", "user_id");
        cluster.shell.runSuccessfully(ALTER);
        assertThat(blocker.queryLong("SELECT COUNT(*) FROM orders WHERE note IS NULL"))
                .isEqualTo(1);
    }

    @Test
    void optimizeReturnsTheErrorOfAShardThatIsNotTheLast() throws Exception {
        cluster.runAll(List.of("shard add s1 --url URL1", "rebalance apply", "rebalance cleanup"));
        openBlocker(1);

        ShellProcessFixture.Result result =
                startCommand("sql \"OPTIMIZE TABLE orders\" --yes").get(1, TimeUnit.MINUTES);

        assertThat(result.out()).contains("Lock wait timeout exceeded");
    }

    @Tag("long")
    @Test
    void alterNamesTheBlockerAndItsRemedyWorks() throws Exception {
        cluster.runAll(List.of("shard add s1 --url URL1", "rebalance apply", "rebalance cleanup"));

        killNamedBlockerAndRerun(0, ALTER);

        for (int server = 0; server < RelayedCluster.SERVER_COUNT; server++) {
            assertThat(openSession(server).queryList("SHOW COLUMNS FROM orders", row -> row.getString(1)))
                    .containsExactly("id", "user_id", "note");
        }
    }

    @Tag("long")
    @Test
    void abortNamesTheBlockerOfItsDropAndItsRemedyWorks() throws Exception {
        cluster.runAll(List.of("shard add s1 --url URL1", "rebalance apply --hold"));

        killNamedBlockerAndRerun(1, "rebalance abort --yes");

        assertThat(openSession(1).queryString("SHOW TABLES LIKE 'orders'")).isEmpty();
    }

    private void killNamedBlockerAndRerun(int server, String command) throws Exception {
        long blockerId = openBlocker(server).queryLong("SELECT CONNECTION_ID()");

        startCommand(command)
                .get(2, TimeUnit.MINUTES)
                .assertStderrContains("connection " + blockerId + " (admin@", "on table orders", "KILL " + blockerId);

        openSession(server).update("KILL " + blockerId);
        cluster.shell.runSuccessfully(command);
    }

    private CompletableFuture<ShellProcessFixture.Result> startCommand(String line) {
        return CompletableFuture.supplyAsync(() -> cluster.shell.run(line), task -> new Thread(task).start());
    }

    private AdminConnection openSession(int server) throws SQLException {
        Connection connection = RelayedCluster.getServer(server).connect(cluster.name);
        AdminConnection session = AdminConnection.wrap("Server " + server, connection);
        sessions.add(session);
        return session;
    }

    private AdminConnection openBlocker(int server) throws SQLException {
        AdminConnection blocker = openSession(server);
        blocker.update("START TRANSACTION");
        blocker.queryLong("SELECT COUNT(*) FROM orders");
        return blocker;
    }

    /** Fails with a lock timeout if DDL stays queued. */
    private void insertOrder(int server) throws SQLException {
        AdminConnection writer = openSession(server);
        writer.update("SET lock_wait_timeout = 10");
        writer.update("INSERT INTO orders (id, user_id) VALUES (1, 1)");
    }

    private void waitUntilQueued(int server) throws SQLException {
        AdminConnection observer = openSession(server);
        await().atMost(ShellProcessFixture.TIMEOUT)
                .pollInterval(Duration.ofMillis(20))
                .until(() -> observer.queryLong("SELECT COUNT(*) FROM performance_schema.metadata_locks"
                                + " WHERE object_schema = DATABASE() AND lock_status = 'PENDING'")
                        > 0);
    }
}
