package io.ringshift.proxy;

import static io.ringshift.proxy.ProtocolFixture.ADMIN;
import static io.ringshift.proxy.ProtocolFixture.CLUSTER;
import static io.ringshift.proxy.ProtocolFixture.PASSWORD;
import static io.ringshift.proxy.ProtocolFixture.awaitWithTimeout;
import static io.ringshift.proxy.RawClient.DEFAULT;
import static io.ringshift.proxy.RawClient.SHA2_PLUGIN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.proxy.login.Account;
import io.ringshift.query.wire.CommandCodes;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The proxy's limits, and its shutdown. */
class ProxyLimitsTest {
    private static final Duration LONG_TIMEOUT = Duration.ofMinutes(2);

    @Test
    void limitsConnectionsOfTheProxyAndOfEachAccount() throws IOException {
        String user = CLUSTER.createApplicationUser();
        try (ProtocolFixture fixture =
                ProtocolFixture.withLimits(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 3, 2)) {
            RawClient first = fixture.connect(user, DEFAULT);
            fixture.connect(user, DEFAULT);
            assertThat(fixture.open(DEFAULT).logIn(user, PASSWORD, "", SHA2_PLUGIN))
                    .isEqualTo("ERR 1203 #42000");
            awaitConnectionCount(fixture, 2);
            fixture.connect();
            assertThat(fixture.open(DEFAULT).readGreeting()).isEqualTo("ERR 1040");

            assertThat(first.changeUser(user, PASSWORD, "")).startsWith("OK");
            first.close();
            awaitConnectionCount(fixture, 2);
            fixture.connect(user, DEFAULT);
        }
    }

    private static void awaitConnectionCount(ProtocolFixture fixture, long expectedCount) {
        awaitWithTimeout()
                .until(() -> fixture.proxy.countConnections().equals(Map.of(ConnectionState.IDLE, expectedCount)));
    }

    @Test
    @Tag("long")
    void closesClientsThatDoNotLogInOrStayIdle() throws IOException {
        try (ProtocolFixture fixture =
                        ProtocolFixture.withTimeouts(Duration.ofMillis(300), LONG_TIMEOUT, LONG_TIMEOUT);
                ProtocolFixture defaults = new ProtocolFixture()) {
            RawClient idle = defaults.connect();
            idle.queryRows("SET wait_timeout = 1");
            RawClient partial = fixture.open(DEFAULT);
            partial.writeBytes(new byte[] {100, 0, 0, 1, 0});

            fixture.open(DEFAULT).readUntilClosed();
            partial.readUntilClosed();
            assertThat(fixture.proxy.getCounters().getCount(ProxyCounters.Event.LOGIN_TIMED_OUT))
                    .isEqualTo(2);
            assertThat(idle.readUntilClosed()).isZero();
        }
    }

    @Test
    @Tag("long")
    void limitsThePreparedStatementsOfASession() throws IOException {
        try (ProtocolFixture fixture = new ProtocolFixture()) {
            RawClient client = fixture.connect();
            for (int i = 0; i < PreparedStatements.MAX_COUNT; i++) {
                assertThat(client.prepare("DO 1").get(0)).startsWith("PREPARED");
            }
            assertThat(client.prepare("DO 1")).containsExactly("ERR 1461 #42000");
            client.send(RawClient.createCommand(CommandCodes.STMT_CLOSE, 1));
            assertThat(client.prepareAndExecute("DO 1").get(0)).startsWith("OK");
            assertThat(fixture.connect().prepare("DO ?" + ", ?".repeat(0xffff))).containsExactly("ERR 1390 #HY000");
        }
    }

    @Test
    void statementThatExceedsTheLimitOfAShardFailsBeforeItIsSent() throws IOException {
        // The server copies the limit to each session when that connects.
        String user = CLUSTER.createApplicationUser();
        String update = "UPDATE users SET name = name WHERE user_id = " + CLUSTER.findUserOnShard(1) + " AND name = '";
        try (ProtocolFixture fixture = new ProtocolFixture()) {
            RawClient client = fixture.connect(user, DEFAULT);
            SharedServers.mysql(1).execute("", "SET GLOBAL max_allowed_packet = 1048576");
            try {
                client.queryRows("BEGIN; " + update + "'");
            } finally {
                SharedServers.mysql(1).execute("", "SET GLOBAL max_allowed_packet = DEFAULT");
            }
            assertThat(client.query(update + "x".repeat(1 << 20) + "'")).containsExactly("ERR 1153 #HY000");
            assertThat(client.queryRows(update + "x".repeat(1_000_000) + "'; COMMIT"))
                    .isEmpty();
        }
    }

    @Test
    @Tag("long")
    void rejectsPacketsAndLongDataAboveTheLimit() throws IOException {
        try (ProtocolFixture fixture = new ProtocolFixture()) {
            RawClient client = fixture.connect();
            client.prepare("DO ?");
            for (int i = 0; i <= Account.MAX_PACKET_LENGTH >> 13; i++) {
                client.send(client.createLongData(0, new byte[1 << 13]));
            }
            assertThat(client.execute(Void.class)).containsExactly("ERR 1153 #08S01");
            assertThat(client.execute(1).get(0)).startsWith("OK");

            assertThat(client.run(createPing(Account.MAX_PACKET_LENGTH)).get(0)).startsWith("OK");
            assertThat(client.run(createPing(Account.MAX_PACKET_LENGTH + 1))).containsExactly("ERR 1153 #08S01");
            assertThat(client.readUntilClosed()).isZero();

            RawClient other = fixture.connect();
            other.prepare("DO ?");
            byte[] chunk = other.createLongData(0, new byte[Account.MAX_PACKET_LENGTH / 2]);
            other.send(chunk);
            assertThat(other.run(chunk)).containsExactly("ERR 1153 #08S01");
        }
    }

    private static byte[] createPing(int length) {
        byte[] command = new byte[length];
        command[0] = CommandCodes.PING;
        return command;
    }

    @Test
    @Tag("long")
    void accountThatUsesUpItsMemoryDelaysOnlyItself() throws IOException {
        String user = CLUSTER.createApplicationUser();
        try (ProtocolFixture fixture = new ProtocolFixture()) {
            RawClient holder = fixture.connect(user, DEFAULT);
            holder.prepare("DO ?");
            holder.send(holder.createLongData(0, new byte[Account.MAX_PACKET_LENGTH - 10_000]));
            holder.run(createPing(1));
            RawClient waiter = fixture.connect(user, DEFAULT);
            waiter.send(createPing(20_000));

            RawClient other = fixture.connect(ADMIN, DEFAULT);
            assertThat(other.run(createPing(Account.MAX_PACKET_LENGTH / 3)).get(0))
                    .startsWith("OK");
            assertThat(holder.queryRows("SELECT 1")).containsExactly("1");
            assertThat(waiter.readResults(false)).containsExactly("ERR 1041 #HY000");
        }
    }

    @Test
    @Tag("long")
    void limitsTheMemoryOfTheStatementsOfAnAccount() throws IOException {
        String sql = "DO '" + "x".repeat(300_000) + "'";
        try (ProtocolFixture fixture = new ProtocolFixture()) {
            RawClient client = fixture.connect(CLUSTER.createApplicationUser(), RawClient.CLASSIC_EOF);
            // A cursor reserves more than it uses. Without memory for one, the rows follow at once.
            do {
                assertThat(ProxyServer.getReservedBytes())
                        .isLessThanOrEqualTo(Runtime.getRuntime().maxMemory() / 6);
                client.prepare("SELECT id FROM coupons WHERE id = 1");
            } while (client.run(client.createExecute(true)).stream().noneMatch(line -> line.startsWith("ROW")));

            assertThat(client.prepare(sql)).containsExactly("ERR 1461 #42000");
            assertThat(fixture.connect().prepare(sql).get(0)).startsWith("PREPARED");
        }
    }

    @Test
    void drainLetsTransactionsFinishAndClosesTheRest() throws Exception {
        CLUSTER.addShardedTable("drained", "user_id BIGINT PRIMARY KEY");
        try (ProtocolFixture fixture = ProtocolFixture.withTimeouts(LONG_TIMEOUT, LONG_TIMEOUT, LONG_TIMEOUT)) {
            RawClient idle = fixture.connect();
            RawClient writer = fixture.connect();
            writer.queryRows("BEGIN; INSERT INTO drained VALUES (" + CLUSTER.findUserOnShard(0) + ")");
            CompletableFuture<Boolean> drained = CompletableFuture.supplyAsync(fixture.proxy::drain);

            awaitWithTimeout().until(fixture.proxy::isDraining);
            assertThat(idle.query("SELECT 1")).containsExactly("ERR 1053 #08S01");
            assertThat(idle.readUntilClosed()).isZero();
            awaitWithTimeout()
                    .untilAsserted(() ->
                            assertThatThrownBy(() -> fixture.open(DEFAULT)).isInstanceOf(ConnectException.class));
            writer.queryRows("INSERT INTO drained VALUES (" + CLUSTER.findUserOnShard(1) + ")");
            assertThat(drained).isNotDone();
            writer.queryRows("COMMIT");
            assertThat(drained.get()).isTrue();
            assertThat(writer.query("SELECT 1")).containsExactly("ERR 1053 #08S01");
        }
        assertThat(CLUSTER.queryShards("SELECT 1 FROM drained%s")).containsExactly("s0|1", "s1|1");
    }

    @Test
    void closeAfterTheDrainTimeoutRollsBackAndInterrupts() throws Exception {
        try (ProtocolFixture fixture =
                ProtocolFixture.withTimeouts(LONG_TIMEOUT, Duration.ofMillis(50), LONG_TIMEOUT)) {
            RawClient writer = fixture.connect();
            writer.sendQuery("BEGIN; UPDATE users SET friend = -1; SELECT SLEEP(300) AS drain_marker; COMMIT");
            ProtocolFixture.awaitRunningStatements("drain_marker", 1);

            assertThat(fixture.proxy.drain()).isFalse();
            fixture.proxy.close();
            ProtocolFixture.awaitRunningStatements("drain_marker", 0);
        }
        assertThat(CLUSTER.queryShards("SELECT 1 FROM users%s WHERE friend = -1 FOR UPDATE"))
                .isEmpty();
    }
}
