package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.cluster.FreezeAttempt;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.SnowflakeIds;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.ring.ZooKeeperAccess;
import io.ringshift.ring.ZooKeeperLogin;
import io.ringshift.router.RingshiftDriver;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SecurityTest {
    private static final String SECRET = "0123456789abcdef0123456789abcdef";

    private final EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
    private ShellProcessFixture shell;
    private ShopDatabaseFixture shop;

    @BeforeEach
    void setUpCluster(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
        shop = new ShopDatabaseFixture(shell);
        shell.writeFile("shop.login", "shop:" + SECRET + "\n");
        shell.environment.put("RINGSHIFT_ZK", zooKeeper.connectString());
        shell.environment.put(
                "RINGSHIFT_ZK_LOGIN_FILE",
                shell.writeFile("ops.login", "ops:" + SECRET + "\n").toString());
    }

    @AfterEach
    void tearDownCluster() {
        RingshiftDriver.closeIdle();
        zooKeeper.close();
    }

    private String buildSetupScript() {
        return """
                cluster init
                cluster secure --application shop.login
                shard add s0 --url %s
                table add countries --broadcast
                table add customers --key id
                table add orders --key user_id
                id create events --type snowflake
                """.formatted(shop.getUrl(0));
    }

    private Connection connect(String options) throws SQLException {
        return DriverManager.getConnection(
                "jdbc:ringshift://" + zooKeeper.connectString() + "/" + shell.cluster + options,
                shop.getServer(0).user(),
                shop.getServer(0).password());
    }

    private Connection connectAsApplication() throws SQLException {
        return connect("?longestHold=20s&zkLoginFile=" + shell.directory.resolve("shop.login"));
    }

    private RingStore connectStore(String login) {
        ZooKeeperAccess access = new ZooKeeperAccess(ZooKeeperLogin.read(shell.directory.resolve(login)), null, null);
        return RingStore.connect(zooKeeper.connectString(), shell.cluster, access);
    }

    @Test
    @Tag("long")
    void applicationSurvivesRebalanceAndProcessCrashButCannotAlterTable() throws SQLException {
        shell.runWithInput(buildSetupScript(), "--yes").assertExitCode(0);
        assertThatThrownBy(() -> connect("")).hasMessageContaining("zkLoginFile");

        try (Connection application = connectAsApplication();
                Statement statement = application.createStatement();
                RingStore operator = connectStore("ops.login");
                RingStore applicationStore = connectStore("shop.login")) {
            statement.executeUpdate("INSERT INTO orders (user_id, total) VALUES (42, 771)");
            List<Map<String, Object>> documents = shell.runWithInput("""
                            shard add s1 --url %s
                            rebalance apply
                            sql "UPDATE customers SET name = 'private' WHERE id = 42"
                            sql "SELECT 1"
                            cluster check
                            audit --last 3
                            """.formatted(shop.getUrl(1)), "--yes", "--json")
                    .assertExitCode(0)
                    .parseJsonDocuments();
            assertThat(documents.get(4)).containsEntry("secured", true);
            assertThat((List<?>) documents.get(5).get("entries"))
                    .allSatisfy(entry -> assertThat(entry.toString())
                            .contains("login=ops", "outcome=done", System.getProperty("user.name") + "@"))
                    .extracting("command")
                    .containsExactly(
                            "shard add s1 --url " + shop.getUrl(1),
                            "rebalance apply",
                            "sql \"UPDATE customers SET name = ? WHERE id = ?\"");

            // Simulate a crashed rebalance process: open a freeze window and never close it.
            Topology before = operator.read();
            assertThat(FreezeAttempt.open(operator, before, SlotSet.ALL, Duration.ofMillis(500)))
                    .isPresent();
            await().until(() -> new ClientRegistry(operator)
                    .readAll().stream().anyMatch(client -> client.seenEpoch() > before.getEpoch()));
            statement.executeUpdate("INSERT INTO orders (user_id, total) VALUES (42, 772)");
            assertThat(operator.read().getFreeze()).isNull();
            assertThat(operator.read().getEpoch()).isEqualTo(before.getEpoch() + 2);

            statement.executeUpdate("INSERT INTO countries VALUES ('FR', 'France')");
            shell.run("id trust-zookeeper --yes").assertExitCode(0);
            try (SnowflakeIds ids = new IdTags(applicationStore).openSnowflake("events")) {
                assertThat(ids.next()).isPositive();
            }
            shell.runWithInput("rebalance cleanup\ntable alter orders 'ADD COLUMN note INT'\n", "--yes")
                    .assertExitCode(0);
            assertThatThrownBy(() -> statement.execute("ALTER TABLE orders ADD COLUMN other INT"))
                    .isInstanceOf(SQLException.class)
                    .hasMessageContaining("operator's login");
        }
        assertThat(shop.queryColumn(1, "SELECT total FROM orders WHERE total > 700 ORDER BY 1"))
                .containsExactly("771.00", "772.00");
        assertThat(shop.queryColumn(1, "SELECT name FROM countries")).contains("France");
        assertThat(shop.queryColumn(1, "SHOW COLUMNS FROM orders"))
                .contains("note")
                .doesNotContain("other");
    }

    @Test
    @Tag("long")
    void recoversSecuredClusterAfterZooKeeperLossAndAuditsRejections() throws SQLException {
        shell.runWithInput(buildSetupScript(), "--yes").assertExitCode(0);
        zooKeeper.wipe();
        String recover = "cluster recover --url " + shop.getUrl(0) + "\n";

        shell.runWithInput(recover, "--yes").assertExitCode(4).assertStderrContains("'cluster secure' first");
        shell.runWithInput("cluster secure --application shop.login\n" + recover + "shard remove s0\n", "--yes")
                .assertExitCode(4)
                .assertStderrContains("line 3");

        assertThat(shell.run("audit --json").assertExitCode(0).getJsonList("entries"))
                .extracting("outcome")
                .containsExactly("done", "refused");
        connectAsApplication().close();
        assertThatThrownBy(() -> connect("")).hasMessageContaining("is secured");
        shell.environment.put("RINGSHIFT_ZK_LOGIN_FILE", "shop.login");
        shell.runWithInput("ring show\nshard weight s0 2\n")
                .assertExitCode(4)
                .assertStderrContains("operator's login", "line 2");
    }
}
