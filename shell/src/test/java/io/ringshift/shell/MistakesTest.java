package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.shell.ShellProcessFixture.Result;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each common operator error fails promptly with a short message and a remedy, and modifies nothing. */
class MistakesTest {
    /** Generous, for a busy machine; the libraries' own timeouts, which this guards against, are longer. */
    private static final Duration MAX_FAILURE_DURATION = Duration.ofSeconds(30);

    private ShellProcessFixture shell;
    private ShopDatabaseFixture shop;

    @BeforeEach
    void createShell(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
    }

    private void assertRejected(String line, int exitCode, String... causeAndRemedy) {
        String topology = shop.readTopology().toJson();
        Object tables = shop.queryColumn(0, "SHOW TABLES");
        long start = System.nanoTime();

        Result result = shell.run(line + " --json").assertExitCode(exitCode);

        assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(MAX_FAILURE_DURATION);
        String message = (String) result.getJsonObject("error").get("message");
        assertThat(message).contains(causeAndRemedy).hasSizeLessThan(600);
        assertThat(result.err()).contains(message);
        assertThat(shop.readTopology().toJson()).isEqualTo(topology);
        assertThat(shop.queryColumn(0, "SHOW TABLES")).isEqualTo(tables);
        assertThat(shop.existsOn(1)).isFalse();
    }

    @Test
    void reportsWrongPassword() {
        shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        shell.environment.put("RINGSHIFT_PASSWORD", "wrong");

        assertRejected("shard add s2 --url " + shop.getUrl(2), 4, "Access denied", "RINGSHIFT_PASSWORD");
        assertRejected("rebalance apply --yes", 4, "s0", "Access denied", "RINGSHIFT_PASSWORD");
    }

    @Test
    void reportsUnreachableServer() {
        shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        try (MysqlServer stoppedServer = MysqlServer.start()) {
            shell.run("shard add s2 --url " + stoppedServer.url("shop")).assertExitCode(0);
            stoppedServer.kill();

            assertRejected(
                    "rebalance apply --yes", 4, "s2", stoppedServer.toString(), "Check that the server is running");
            assertRejected("cluster check", 1, "s2", "Check that the server is running");
        }
    }

    @Test
    void reportsUnreachableZooKeeper() {
        shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        try (EmbeddedZooKeeper stoppedServer = EmbeddedZooKeeper.start()) {
            stoppedServer.stop();

            assertRejected(
                    "rebalance apply --yes --zk " + stoppedServer.connectString(),
                    1,
                    stoppedServer.connectString(),
                    "Check that it is running");
        }
    }

    @Test
    void rejectsDisabledBinlog() {
        try (MysqlServer serverWithoutBinlog = MysqlServer.start("--skip-log-bin")) {
            shop = new ShopDatabaseFixture(shell, serverWithoutBinlog).initializeCluster(2);

            assertRejected("rebalance apply --yes", 4, "s0", "log_bin");
        }
    }

    @Test
    void rejectsTableWithoutKey() {
        shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        shop.getServer(0).execute(shop.database, "CREATE TABLE clicks (user_id BIGINT NOT NULL)");

        assertRejected("table add clicks --key user_id", 4, "clicks", "primary key");
    }

    @Test
    void rejectsStaleOrMissingPlan() {
        shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        shell.runWithInput("rebalance plan --out old.json\nshard weight s1 2\n").assertExitCode(0);

        assertRejected("rebalance apply --plan old.json --yes", 4, "another layout", "'rebalance plan'");
        assertRejected("rebalance apply --plan absent.json --yes", 2, "absent.json", "'rebalance plan --out FILE'");
    }

    @Test
    void rejectsMistypedOptionOrMissingConfirmation() {
        shop = new ShopDatabaseFixture(shell).initializeCluster(2);

        assertRejected("rebalance apply --hodl --yes", 2, "--hodl", "Did you mean '--hold'?");
        assertRejected("rebalance apply", 4, "Add --yes");
    }
}
