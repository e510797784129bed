package io.ringshift.proxy;

import static io.ringshift.proxy.ProtocolFixture.CLUSTER;
import static io.ringshift.proxy.ProtocolFixture.PASSWORD;
import static io.ringshift.proxy.ProtocolFixture.awaitWithTimeout;
import static io.ringshift.proxy.ProtocolFixture.executeOnServers;
import static io.ringshift.proxy.RawClient.DEFAULT;
import static io.ringshift.proxy.RawClient.SHA2_PLUGIN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.net.InetAddresses;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.ZKUtil;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LoginTest {
    private static final String DENIED = "ERR 1045 #28000";
    private static final int TLS = DEFAULT | Capabilities.SSL;
    private static ProtocolFixture fixture;

    private final String user = CLUSTER.createApplicationUser();

    @BeforeAll
    static void startProxy() {
        fixture = ProtocolFixture.withTimeouts(Duration.ofMinutes(1), Duration.ZERO, Duration.ofMillis(500));
    }

    @AfterAll
    static void stopProxy() throws IOException {
        fixture.close();
    }

    @AfterEach
    void closeClients() throws IOException {
        fixture.closeClients();
    }

    private static String logIn(RawClient client, String name, String password) throws IOException {
        return client.logIn(name, password, CLUSTER.database, SHA2_PLUGIN);
    }

    private static String logIn(String name, String password) throws IOException {
        try (RawClient client = fixture.open(DEFAULT)) {
            return logIn(client, name, password);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void onlyTheFirstLoginSendsThePassword(boolean usesTls) throws IOException {
        RawClient first = fixture.connect(user, usesTls ? TLS : DEFAULT);
        RawClient second = fixture.connect(user, usesTls ? TLS : DEFAULT);

        assertThat(String.join(" ", first.loginSteps)).isEqualTo(usesTls ? "full" : "full rsa");
        assertThat(second.loginSteps).containsExactly("fast");
        assertThat(second.queryRows("SELECT USER(), CURRENT_USER(), CONNECTION_ID()"))
                .containsExactly(user + "@localhost|" + user + "@%|" + second.connectionId);
    }

    @Test
    void switchesAClientThatAnnouncesAnotherPlugin() throws IOException {
        RawClient client = fixture.open(DEFAULT);
        assertThat(client.logIn(user, PASSWORD, "", "mysql_native_password")).startsWith("OK");
        assertThat(client.loginSteps).containsExactly("switch", "full", "rsa");
        assertThat(client.query("SELECT * FROM users")).containsExactly("ERR 1046 #3D000");

        assertThat(logIn(fixture.open(DEFAULT & ~Capabilities.PLUGIN_AUTH), user, PASSWORD))
                .isEqualTo("ERR 1251 #08004");
    }

    @Test
    void deniesWrongCredentialsAndDatabases() throws IOException {
        fixture.connect(user, DEFAULT);
        for (String password : new String[] {"", "secre", "secret ", "SECRET"}) {
            RawClient client = fixture.open(DEFAULT);
            assertThat(logIn(client, user, password)).isEqualTo(DENIED);
            assertThat(client.errorMessage).startsWith("Access denied for user '" + user + "'@'localhost'");
            assertThat(client.readUntilClosed()).isZero();
        }
        // A server denies each unknown name with a plugin that it has chosen at random.
        for (int i = 0; i < 12; i++) {
            assertThat(logIn("nobody" + i, PASSWORD)).isEqualTo(DENIED);
        }
        assertThat(logIn(user + "&password=" + PASSWORD, "")).isEqualTo(DENIED);
        assertThat(fixture.open(DEFAULT).logIn(user, PASSWORD, "mysql", SHA2_PLUGIN))
                .isEqualTo("ERR 1044 #42000");
        executeOnServers("CREATE USER " + user + "_bare IDENTIFIED BY 'secret'");
        assertThat(logIn(user + "_bare", PASSWORD)).isEqualTo("ERR 1044 #42000");
    }

    @Test
    void emptyUserNameIsNotTheOperatingSystemUser() throws IOException {
        String account = "'" + System.getProperty("user.name") + "'@'127.0.0.1'";
        executeOnServers(
                "CREATE USER " + account + " IDENTIFIED BY 'secret'",
                "GRANT SELECT ON " + CLUSTER.database + ".* TO " + account);
        try {
            assertThat(logIn("", PASSWORD)).isEqualTo(DENIED);
        } finally {
            executeOnServers("DROP USER " + account);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", " pässwörd 😀 &=%41${x} longer than the nonce "})
    void acceptsAnyPassword(String password) throws IOException {
        executeOnServers("ALTER USER " + user + " IDENTIFIED BY '" + password + "'");
        assertThat(logIn(user, password)).startsWith("OK");
        assertThat(logIn(user, password)).startsWith("OK");
        assertThat(logIn(user, password + "x")).isEqualTo(DENIED);
    }

    @Test
    void eachShardEnforcesThePrivilegesOfTheCurrentUser() throws IOException {
        SharedServers.mysql(1).execute("", "REVOKE DELETE ON " + CLUSTER.database + ".* FROM " + user);
        String delete = "DELETE FROM items WHERE order_id < 0 AND user_id = ";
        RawClient client = fixture.connect();
        assertThat(client.changeUser(user, PASSWORD, CLUSTER.database)).startsWith("OK");
        assertThat(client.loginSteps).containsExactly("switch", "full", "rsa");

        assertThat(client.queryRows(delete + CLUSTER.findUserOnShard(0))).isEmpty();
        assertThat(client.query(delete + CLUSTER.findUserOnShard(1))).containsExactly("ERR 1142 #42000");
        assertThat(client.query("SELECT * FROM mysql.user")).containsExactly("ERR 1142 #42000");
        assertThat(client.prepare("SELECT * FROM mysql.user")).containsExactly("ERR 1142 #42000");

        assertThat(client.changeUser(ProtocolFixture.ADMIN, PASSWORD, "")).isEqualTo(DENIED);
        assertThat(client.readUntilClosed()).isZero();
    }

    @Test
    @Tag("long")
    void passwordRotationClosesOnlyTheSessionsOfADiscardedPassword() throws IOException {
        RawClient oldSession = fixture.connect(user, DEFAULT);
        executeOnServers("ALTER USER " + user + " IDENTIFIED BY 'newer' RETAIN CURRENT PASSWORD");
        RawClient newSession = fixture.open(DEFAULT);
        assertThat(logIn(newSession, user, "newer")).startsWith("OK");
        assertThat(logIn(user, PASSWORD)).startsWith("OK");
        assertThat(oldSession.queryRows("SELECT COUNT(*) FROM users")).containsExactly("40");

        executeOnServers("ALTER USER " + user + " DISCARD OLD PASSWORD");
        assertThat(oldSession.readUntilClosed()).isZero();
        assertThat(logIn(user, PASSWORD)).isEqualTo(DENIED);
        assertThat(newSession.queryRows("SELECT COUNT(*) FROM users")).containsExactly("40");
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(
            strings = {
                "ALTER USER %s IDENTIFIED BY 'newer'",
                "DROP USER %s",
                "ALTER USER %s ACCOUNT LOCK",
                "ALTER USER %s PASSWORD EXPIRE"
            })
    void revokedLoginLosesItsSessionsAndTransactions(String change) throws Exception {
        RawClient session = fixture.connect(user, DEFAULT);
        session.queryRows("BEGIN; UPDATE users SET friend = -1 WHERE user_id = " + CLUSTER.findUserOnShard(1));
        executeOnServers(change.formatted(user));

        assertThat(session.readUntilClosed()).isZero();
        assertThat(logIn(user, PASSWORD)).matches("ERR (1045|1862|3118) .*");
        assertThat(CLUSTER.queryShards("SELECT 1 FROM users%s WHERE friend = -1 FOR UPDATE"))
                .isEmpty();
        awaitWithTimeout()
                .untilAsserted(() -> assertThat(ProtocolFixture.queryServers(
                                "SELECT id FROM performance_schema.processlist WHERE user = '" + user + "'"))
                        .isEmpty());

        executeOnServers(
                "CREATE USER IF NOT EXISTS " + user,
                "ALTER USER " + user + " IDENTIFIED BY 'secret' ACCOUNT UNLOCK",
                "GRANT SELECT, INSERT, UPDATE, DELETE ON " + CLUSTER.database + ".* TO " + user);
        assertThat(fixture.connect(user, DEFAULT).queryRows("SELECT COUNT(*) FROM users"))
                .containsExactly("40");
    }

    @Test
    @Tag("long")
    void droppedAccountIsRevokedWhicheverPluginTheServerImitates() throws IOException {
        List<RawClient> sessions = new ArrayList<>();
        for (int i = 0; i < 12; i++) {
            String dropped = CLUSTER.createApplicationUser();
            sessions.add(fixture.connect(dropped, DEFAULT));
            executeOnServers("DROP USER " + dropped);
        }
        for (RawClient session : sessions) {
            assertThat(session.readUntilClosed()).isZero();
        }
    }

    @Test
    void hostOfTheAccountMustMatchTheClient() throws IOException {
        executeOnServers("RENAME USER " + user + " TO " + user + "@'127.0.0.0/255.255.255.254'");
        fixture.connect(user, DEFAULT);
        try (LogCapture log = new LogCapture();
                RawClient other = new RawClient(fixture.getPort(), DEFAULT, InetAddresses.forString("127.0.0.2"))) {
            assertThat(logIn(other, user, PASSWORD)).isEqualTo(DENIED);
            assertThat(other.loginSteps).as("as for a wrong password").containsExactly("full", "rsa");
            assertThat(log.getText()).contains("WARN", user, "does not match");
        }
    }

    @Test
    void requiresTlsOnTheWildcardAddress() throws IOException {
        try (ProtocolFixture exposed = ProtocolFixture.withLimits(new InetSocketAddress(0), 10, 10)) {
            RawClient plain = exposed.open(DEFAULT);
            assertThat(logIn(plain, user, PASSWORD)).isEqualTo("ERR 3159 #HY000");
            assertThat(plain.loginSteps).isEmpty();
            assertThat(exposed.connect(user, TLS).queryRows("SELECT 1")).containsExactly("1");
        }
    }

    @Test
    void passwordsReachNeitherTheLogNorZooKeeperNorTheProcessList() throws Exception {
        String password = "hunter2-of-" + user;
        executeOnServers("ALTER USER " + user + " IDENTIFIED BY '" + password + "'");
        try (LogCapture log = new LogCapture();
                ProtocolFixture logging = ProtocolFixture.withDriverOptions(Map.of("slowStatement", "1ms"));
                CuratorFramework zooKeeper =
                        CuratorFrameworkFactory.newClient(CLUSTER.store.address(), new RetryOneTime(100))) {
            RawClient client = logging.open(DEFAULT);
            assertThat(logIn(client, user, password)).startsWith("OK");
            assertThat(logIn(logging.open(DEFAULT), user, password + "x")).isEqualTo(DENIED);
            client.query("ALTER USER " + user + " IDENTIFIED BY '" + password + "'");
            client.query("SET PASSWORD = '" + password + "'");
            client.sendQuery("SELECT SLEEP(60) AS secret_holder, '" + password + "' AS password");
            ProtocolFixture.awaitRunningStatements("secret_holder", 1);

            RawClient admin = logging.connect();
            assertThat(admin.queryRows("SHOW FULL PROCESSLIST"))
                    .anyMatch(row -> row.contains("secret_holder"))
                    .noneMatch(row -> row.contains(password));
            admin.queryRows("KILL QUERY " + client.connectionId);
            client.readResults(false);
            assertThat(log.getText()).contains("secret_holder").doesNotContain(password);
            zooKeeper.start();
            for (String path : ZKUtil.listSubTreeBFS(
                    zooKeeper.getZookeeperClient().getZooKeeper(), "/ringshift/" + CLUSTER.cluster)) {
                byte[] data = zooKeeper.getData().forPath(path);
                assertThat(path + (data == null ? "" : new String(data, UTF_8))).doesNotContain(password);
            }
        }
    }
}
