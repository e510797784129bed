package io.ringshift.shell;

import static io.ringshift.shell.ProxyClusterFixture.BINARY_PROTOCOL;
import static io.ringshift.shell.ProxyClusterFixture.execute;
import static io.ringshift.shell.ProxyClusterFixture.postEntry;
import static io.ringshift.shell.ProxyClusterFixture.queryValue;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import com.google.common.base.Stopwatch;
import io.ringshift.shell.ProxyClusterFixture.LaunchedProxy;
import java.io.IOException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicLong;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests the {@code proxy} process while a shard or ZooKeeper is down, and while it is restarted. */
@Tag("long")
class ProxyOutageTest extends ProxyClusterLifecycle {
    private static final int ER_SERVER_SHUTDOWN = 1053;
    private static final int ER_NET_READ_ERROR = 1158;

    /** Far more than any single timeout, and far less than those of all waiting clients together. */
    private static final Duration LOGIN_FAILURE_TIMEOUT = Duration.ofSeconds(45);

    private static final int WAITING_CLIENT_COUNT = 12;

    private static int findAccount(int shard) {
        return Integer.parseInt(cluster.queryServer(shard, "SELECT MIN(account_id) FROM accounts")
                .get(0));
    }

    private static String readBalance(Connection connection, int account) throws SQLException {
        return queryValue(connection, "SELECT balance FROM accounts WHERE account_id = " + account);
    }

    private static SQLException assertFails(ThrowingCallable call, String sqlState, String... messageParts) {
        SQLException error = catchThrowableOfType(SQLException.class, call);
        assertThat((Throwable) error).hasMessageContainingAll(messageParts);
        assertThat(error.getSQLState()).as("SQLSTATE of %s", error).isEqualTo(sqlState);
        return error;
    }

    private static void awaitSuccess(ThrowingRunnable call) {
        await().atMost(Duration.ofMinutes(1)).ignoreExceptions().untilAsserted(call);
    }

    @Test
    void killedShardFailsOnlyTheStatementsThatNeedIt() throws Exception {
        int port = cluster.launchProxy().awaitStart().port();
        int healthyAccount = findAccount(2);
        int lostAccount = findAccount(1);
        String manyRows =
                " FROM accounts, JSON_TABLE(CONCAT('[0', REPEAT(',0', 500000), ']'), '$[*]' COLUMNS (n FOR ORDINALITY)) AS numbers";
        String oneShard = " WHERE account_id = " + lostAccount;
        try (Connection writer = cluster.connect(port, BINARY_PROTOCOL);
                Connection committer = cluster.connect(port, "");
                Connection forwarding = cluster.connect(port, "");
                Connection merging = cluster.connect(port, "");
                Connection wide = cluster.connect(port, "")) {
            execute(writer, "BEGIN");
            postEntry(writer, healthyAccount, 1, -1);
            postEntry(writer, lostAccount, 1, 1);
            execute(committer, "BEGIN");
            postEntry(committer, findAccount(0), 2, -1);
            execute(committer, "INSERT INTO ledger VALUES (?, 2, 1)", lostAccount);
            ResultSet forwarded = openStream(forwarding, "SELECT note" + manyRows + oneShard);
            ResultSet merged = openStream(merging, "SELECT note" + manyRows);
            ResultSet wideRows = openStream(wide, "SELECT REPEAT(note, 20000)" + manyRows + oneShard);

            cluster.servers.get(1).kill();
            try {
                for (ResultSet rows : List.of(forwarded, merged)) {
                    assertThat(assertFails(() -> readAll(rows), "08S01", "Shard s1")
                                    .getErrorCode())
                            .isEqualTo(ER_NET_READ_ERROR);
                }
                // No error can follow a part of a row, so that client loses its connection.
                assertThat((Throwable) catchThrowableOfType(SQLException.class, () -> readAll(wideRows)))
                        .isNotNull();
                assertFails(() -> readBalance(writer, lostAccount), "08S01", "Shard s1");
                assertFails(() -> execute(writer, "COMMIT"), "40000", "nothing was committed");
                assertFails(() -> execute(committer, "COMMIT"), "40000", "s1");
                for (Connection connection : List.of(writer, committer, forwarding, merging)) {
                    assertThat(readBalance(connection, healthyAccount)).isEqualTo("0");
                    awaitSuccess(() -> assertFails(() -> readBalance(connection, lostAccount), "HYT01", "Shard s1"));
                }
                execute(writer, "BEGIN");
                postEntry(writer, healthyAccount, 3, -1);
                postEntry(writer, findAccount(0), 3, 1);
                execute(writer, "COMMIT");
            } finally {
                cluster.servers.get(1).restart();
            }
            awaitSuccess(() -> assertThat(readBalance(writer, lostAccount)).isEqualTo("0"));
        }
        cluster.assertExactlyTransfers(List.of(3L));
    }

    private static ResultSet openStream(Connection connection, String sql) throws SQLException {
        Statement statement = connection.createStatement();
        statement.setFetchSize(Integer.MIN_VALUE);
        ResultSet rows = statement.executeQuery(sql);
        assertThat(rows.next()).isTrue();
        return rows;
    }

    private static void readAll(ResultSet rows) throws SQLException {
        try (rows) {
            while (rows.next()) {
                assertThat(rows.getString(1)).startsWith("€");
            }
        }
    }

    /** Asserts that simultaneous logins all fail soon, with {@code cause} in their message. */
    private static void assertLoginsFail(int port, String cause) throws Exception {
        Stopwatch stopwatch = Stopwatch.createStarted();
        cluster.runInParallel(
                WAITING_CLIENT_COUNT,
                index -> assertThat(
                                (Throwable) catchThrowableOfType(SQLException.class, () -> cluster.connect(port, "")))
                        .hasMessageContaining(cause));
        assertThat(stopwatch.elapsed()).isLessThan(LOGIN_FAILURE_TIMEOUT);
    }

    private static void assertLoginWorks(int port, int account) throws SQLException {
        try (Connection connection = cluster.connect(port, "")) {
            assertThat(readBalance(connection, account)).isEqualTo("0");
        }
    }

    /** Unlike Connector/J, this client needs no answer from the home shard to connect. */
    private static void assertMysqlClientWorks(int port, int account) throws IOException {
        Process client = new ProcessBuilder(cluster.servers
                        .get(0)
                        .clientCommand(
                                "mysql",
                                "--port=" + port,
                                "--skip-column-names",
                                "--execute=SELECT account_id FROM accounts WHERE account_id = " + account,
                                "bank"))
                .redirectErrorStream(true)
                .start();
        assertThat(client.inputReader(UTF_8).lines()).containsExactly(String.valueOf(account));
    }

    @Test
    void homeShardOutageFailsOnlyFirstLogins() throws Exception {
        int usedPort = cluster.launchProxy().awaitStart().port();
        int account = findAccount(1);
        int newPort;
        try (Connection session = cluster.connect(usedPort, "")) {
            assertMysqlClientWorks(usedPort, account);
            cluster.servers.get(0).suspendProcess();
            try {
                newPort = cluster.launchProxy().awaitStart().port();
                assertLoginsFail(newPort, "Shard s0");
                assertThat(readBalance(session, account)).isEqualTo("0");
                cluster.servers.get(0).kill();
                assertLoginsFail(newPort, "Shard s0");
                assertThat(readBalance(session, account)).isEqualTo("0");
                assertMysqlClientWorks(usedPort, account);
            } finally {
                cluster.servers.get(0).kill();
                cluster.servers.get(0).restart();
            }
        }
        awaitSuccess(() -> assertLoginWorks(newPort, account));
    }

    @Test
    void zooKeeperOutageFailsOnlyStartsAndFirstLogins() throws Exception {
        LaunchedProxy unused = cluster.launchProxy();
        int usedPort = cluster.launchProxy().awaitStart().port();
        int account = findAccount(1);
        assertLoginWorks(usedPort, account);
        unused.awaitStart();
        cluster.zooKeeper.stop();
        try {
            LaunchedProxy late = cluster.launchProxy();
            assertLoginsFail(unused.port(), "ZooKeeper");
            assertLoginWorks(usedPort, account);
            late.running().awaitExit().assertExitCode(1).assertStderrContains("ZooKeeper");
        } finally {
            cluster.zooKeeper.restart();
        }
        awaitSuccess(() -> assertLoginWorks(unused.port(), account));
    }

    /** Each client alternates between the proxies when it loses its connection, as behind a load balancer. */
    @Test
    void rollingRestartLeavesNoWriteLostOrInDoubt() throws Exception {
        List<LaunchedProxy> proxies = new ArrayList<>(List.of(cluster.launchProxy(), cluster.launchProxy()));
        List<Integer> ports =
                proxies.stream().map(proxy -> proxy.awaitStart().port()).toList();
        Queue<Long> transferIds = new ConcurrentLinkedQueue<>();
        AtomicIntegerArray commitCounts = new AtomicIntegerArray(ports.size());
        AtomicInteger shutdownErrorCount = new AtomicInteger();
        AtomicLong lastId = new AtomicLong();
        AtomicBoolean stopped = new AtomicBoolean();
        Future<?> clients = cluster.threads.submit(() -> {
            cluster.runInParallel(8, client -> {
                for (int index = client % 2; !stopped.get(); index = 1 - index) {
                    Connection connection;
                    try {
                        connection = cluster.connect(ports.get(index), client < 4 ? BINARY_PROTOCOL : "");
                    } catch (SQLException notListening) {
                        continue;
                    }
                    try (connection) {
                        for (int count = 0; count < 200 && !stopped.get(); count++) {
                            long transferId = lastId.incrementAndGet();
                            if (count % 2 == 0) {
                                ProxyClusterFixture.transfer(connection, transferId);
                            } else {
                                execute(
                                        connection,
                                        "INSERT INTO ledger VALUES (-1, ?, -1), (-2, ?, 1)",
                                        transferId,
                                        transferId);
                            }
                            transferIds.add(transferId);
                            commitCounts.incrementAndGet(index);
                            Thread.sleep(10);
                        }
                    } catch (SQLException e) {
                        // Any other error would not tell the client whether an auto-commit statement has committed.
                        assertThat(e.getErrorCode()).as("the number of %s", e).isEqualTo(ER_SERVER_SHUTDOWN);
                        shutdownErrorCount.incrementAndGet();
                    }
                }
            });
            return true;
        });
        try {
            for (int index : List.of(0, 1)) {
                int count = commitCounts.get(index);
                await().atMost(ShellProcessFixture.TIMEOUT)
                        .until(() -> commitCounts.get(index) > count + 30 || clients.isDone());
                proxies.get(index).running().sendSignal("TERM");
                assertThat(proxies.get(index)
                                .running()
                                .awaitExit()
                                .assertExitCode(0)
                                .out())
                        .contains("The proxy has stopped.");
                proxies.set(index, cluster.launchProxy(ports.get(index)).awaitStart());
            }
        } finally {
            stopped.set(true);
        }
        clients.get();
        assertThat(shutdownErrorCount).hasPositiveValue();
        cluster.assertExactlyTransfers(transferIds);
    }

    @Test
    void drainFinishesAnOpenTransactionAndTellsAnIdleClient() throws Exception {
        LaunchedProxy proxy = cluster.launchProxy().awaitStart();
        try (Connection idle = cluster.connect(proxy.port(), "");
                Connection writer = cluster.connect(proxy.port(), "")) {
            execute(writer, "BEGIN");
            postEntry(writer, findAccount(0), 1, -1);
            proxy.running().sendSignal("TERM");
            await().atMost(Duration.ofSeconds(20))
                    .ignoreExceptions()
                    .until(() -> countRows(writer, "SHOW PROCESSLIST") == 1);
            postEntry(writer, findAccount(1), 1, 1);
            execute(writer, "COMMIT");
            proxy.running().awaitExit().assertExitCode(0);
            assertThat(assertFails(() -> execute(idle, "INSERT INTO ledger VALUES (1, 2, 1)"), "08S01", "not run")
                            .getErrorCode())
                    .isEqualTo(ER_SERVER_SHUTDOWN);
        }
        cluster.assertExactlyTransfers(List.of(1L));
    }

    private static int countRows(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery(sql)) {
            int count = 0;
            while (rows.next()) {
                count++;
            }
            return count;
        }
    }
}
