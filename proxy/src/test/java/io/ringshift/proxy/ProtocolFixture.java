package io.ringshift.proxy;

import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.router.DifferentialFixture;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.awaitility.core.ConditionFactory;

/** A proxy for {@link RawClient}s, in front of one cluster that all its instances share. */
final class ProtocolFixture implements AutoCloseable {
    static final DifferentialFixture CLUSTER = new DifferentialFixture(DifferentialFixture.State.SPLIT, true);

    /** The password of the accounts from {@link DifferentialFixture#createApplicationUser}. */
    static final String PASSWORD = "secret";

    static final String ADMIN = SharedServers.mysql(0).user();

    final ProxyServer proxy;

    private final List<RawClient> clients = new ArrayList<>();

    ProtocolFixture() {
        this(UnaryOperator.identity());
    }

    ProtocolFixture(UnaryOperator<ProxySettings> configurer) {
        proxy = new ProxyFixture(CLUSTER, configurer).proxy;
    }

    static ProtocolFixture withDriverOptions(Map<String, String> options) {
        return new ProtocolFixture(base -> new ProxySettings(
                base.address(),
                base.tls(),
                base.maxConnections(),
                base.maxUserConnections(),
                options,
                base.timeouts()));
    }

    static ProtocolFixture withTimeouts(Duration login, Duration drain, Duration loginCheckInterval) {
        return new ProtocolFixture(base -> new ProxySettings(
                base.address(),
                base.tls(),
                base.maxConnections(),
                base.maxUserConnections(),
                Map.of(),
                new ProxySettings.Timeouts(login, drain, loginCheckInterval)));
    }

    static ProtocolFixture withLimits(InetSocketAddress address, int maxConnections, int maxUserConnections) {
        return new ProtocolFixture(base ->
                new ProxySettings(address, base.tls(), maxConnections, maxUserConnections, Map.of(), base.timeouts()));
    }

    static ConditionFactory awaitWithTimeout() {
        return await().atMost(Duration.ofSeconds(60))
                .pollInterval(Duration.ofMillis(20))
                .pollInSameThread();
    }

    static void executeOnServers(String... sql) {
        SharedServers.mysql(0).execute("", sql);
        SharedServers.mysql(1).execute("", sql);
    }

    /** Returns the rows of {@code sql} from both servers. */
    static List<String> queryServers(String sql) throws SQLException {
        List<String> rows = new ArrayList<>();
        for (int shard = 0; shard < 2; shard++) {
            try (Connection connection = CLUSTER.connectShard(shard)) {
                rows.addAll(readRows(connection, sql));
            }
        }
        return rows;
    }

    /** Waits until the servers run {@code expectedCount} statements that contain {@code marker}. */
    static void awaitRunningStatements(String marker, int expectedCount) {
        awaitWithTimeout()
                .untilAsserted(() -> assertThat(queryServers(
                                "SELECT info FROM performance_schema.processlist WHERE id <> CONNECTION_ID() AND info LIKE '%"
                                        + marker + "%'"))
                        .hasSize(expectedCount));
    }

    /** Whether a thread of this process is serving a client of any proxy. */
    static boolean isAnyThreadServing() {
        return Thread.getAllStackTraces().values().stream()
                .flatMap(Arrays::stream)
                .anyMatch(frame -> frame.getClassName().equals(ClientConnection.class.getName()));
    }

    int getPort() {
        return proxy.getAddress().getPort();
    }

    /** Opens a socket, which is closed with this fixture. */
    RawClient open(int capabilities) throws IOException {
        RawClient client = new RawClient(getPort(), capabilities);
        clients.add(client);
        return client;
    }

    RawClient connect() throws IOException {
        return connect(ADMIN, RawClient.DEFAULT);
    }

    RawClient connect(String user, int capabilities) throws IOException {
        return logIn(open(capabilities), user, CLUSTER.database);
    }

    RawClient connectReference(int capabilities) throws IOException {
        RawClient client = new RawClient(SharedServers.mysql(0).port(), capabilities);
        clients.add(client);
        return logIn(client, ADMIN, CLUSTER.referenceDatabase);
    }

    static String getPassword(String user) {
        return user.equals(ADMIN) ? SharedServers.mysql(0).password() : PASSWORD;
    }

    private static RawClient logIn(RawClient client, String user, String database) throws IOException {
        assertThat(client.logIn(user, getPassword(user), database, RawClient.SHA2_PLUGIN))
                .as(client.errorMessage)
                .startsWith("OK");
        return client;
    }

    /** Disconnects all clients, and asserts that they leave no session and no reserved memory. */
    void closeClients() throws IOException {
        for (RawClient client : clients) {
            client.close();
        }
        clients.clear();
        awaitWithTimeout()
                .untilAsserted(() -> assertThat(proxy.countConnections()).isEmpty());
        assertThat(ProxyServer.getReservedBytes()).isZero();
    }

    @Override
    public void close() throws IOException {
        try (proxy) {
            closeClients();
        }
    }
}
