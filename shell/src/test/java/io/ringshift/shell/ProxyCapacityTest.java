package io.ringshift.shell;

import static io.ringshift.shell.ProxyClusterFixture.ACCOUNT_COUNT;
import static io.ringshift.shell.ProxyClusterFixture.BINARY_PROTOCOL;
import static io.ringshift.shell.ProxyClusterFixture.execute;
import static io.ringshift.shell.ProxyClusterFixture.queryValue;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import com.google.common.base.Stopwatch;
import com.google.common.collect.Iterables;
import io.ringshift.shell.ProxyClusterFixture.LaunchedProxy;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Loads a proxy whose heap is 256 MiB, and which exits if that is ever exhausted. */
@Tag("long")
class ProxyCapacityTest extends ProxyClusterLifecycle {
    private static final int CONNECTION_COUNT = Integer.getInteger("connections", 5000);
    private static final int BUSY_COUNT = 200;
    private static final int STATEMENTS_PER_CONNECTION = 5;
    private static final int ROUND_COUNT = 10;
    private static final int STALL_COUNT = 4;
    private static final Duration STALL = Duration.ofSeconds(2);
    private static final int ER_OUT_OF_RESOURCES = 1041;
    private static final int NOTE_BYTES = 1002;

    @Test
    void holdsFiveThousandConnectionsOfWhichTwoHundredAreBusy() throws Exception {
        LaunchedProxy proxy = cluster.launchProxy().awaitStart();
        Connection[] connections = new Connection[CONNECTION_COUNT];
        PreparedStatement[] lookups = new PreparedStatement[CONNECTION_COUNT];
        runForEachConnection(index -> {
            connections[index] = cluster.connect(proxy.port(), BINARY_PROTOCOL);
            for (int i = 0; i < STATEMENTS_PER_CONNECTION; i++) {
                lookups[index] = connections[index].prepareStatement(
                        "SELECT account_id, balance, note AS note" + i + " FROM accounts WHERE account_id = ?");
            }
            assertLookup(lookups[index]);
        });
        printMemory(proxy, CONNECTION_COUNT + " idle connections");

        Queue<Long> transferIds = new ConcurrentLinkedQueue<>();
        AtomicLong lastId = new AtomicLong();
        cluster.runInParallel(BUSY_COUNT, index -> {
            for (int round = 0; round < ROUND_COUNT; round++) {
                for (int i = 0; i < 10; i++) {
                    assertLookup(lookups[index]);
                }
                long transferId = lastId.incrementAndGet();
                ProxyClusterFixture.transfer(connections[index], transferId);
                transferIds.add(transferId);
                assertThat(queryValue(connections[index], "SELECT COUNT(*) FROM accounts WHERE account_id <= 100"))
                        .isEqualTo("100");
                assertThat(queryValue(
                                connections[index],
                                "SELECT account_id FROM accounts ORDER BY account_id LIMIT 20 OFFSET 5"))
                        .isEqualTo("6");
                if (transferId == BUSY_COUNT * ROUND_COUNT / 2) {
                    printMemory(proxy, BUSY_COUNT + " of them busy");
                }
            }
        });

        runForEachConnection(index -> {
            assertLookup(lookups[index]);
            connections[index].close();
        });
        cluster.assertExactlyTransfers(transferIds);
        assertThat(cluster.queryAllServers("SELECT @@max_connections")).containsOnly("151");
        assertThat(cluster.queryAllServers("SELECT variable_value FROM performance_schema.global_status"
                        + " WHERE variable_name = 'Connection_errors_max_connections'"))
                .containsOnly("0");
    }

    private static void runForEachConnection(ProxyClusterFixture.IndexedTask task) throws Exception {
        int threadCount = 4;
        cluster.runInParallel(threadCount, thread -> {
            for (int index = thread; index < CONNECTION_COUNT; index += threadCount) {
                task.run(index);
            }
        });
    }

    private static void assertLookup(PreparedStatement lookup) throws SQLException {
        int account = ThreadLocalRandom.current().nextInt(1, ACCOUNT_COUNT);
        lookup.setInt(1, account);
        try (ResultSet row = lookup.executeQuery()) {
            assertThat(row.next()).isTrue();
            assertThat(row.getInt(1)).isEqualTo(account);
        }
    }

    /** Each account yields {@code rowsPerAccount} rows. A merged result has all accounts, in order. */
    @ParameterizedTest
    @CsvSource({"false, 5000, DISABLED", "true, 5000, DISABLED", "false, 400, REQUIRED"})
    void streamsALargeResultToASlowReader(boolean isMerged, int megabytes, String sslMode) throws Exception {
        LaunchedProxy proxy = cluster.launchProxy().awaitStart();
        int rowCount = 40_000;
        int repeatCount = megabytes * (1_000_000 / rowCount) / 1000;
        int firstAccount = Integer.parseInt(
                cluster.queryServer(0, "SELECT MIN(account_id) FROM accounts").get(0));
        int rowsPerAccount = isMerged ? rowCount / ACCOUNT_COUNT : rowCount;
        String sql = "SELECT account_id, REPEAT(note, " + repeatCount
                + ") FROM accounts, JSON_TABLE(CONCAT('[0', REPEAT(',0', "
                + (rowsPerAccount - 1) + "), ']'), '$[*]' COLUMNS (n FOR ORDINALITY)) AS numbers "
                + (isMerged ? "ORDER BY account_id" : "WHERE account_id = " + firstAccount);
        long byteCount = 0;
        try (Connection connection = cluster.connect(proxy.port(), "allowPublicKeyRetrieval=true&sslMode=" + sslMode);
                Statement statement = connection.createStatement()) {
            statement.setFetchSize(Integer.MIN_VALUE);
            ResultSet rows = statement.executeQuery(sql);
            for (int index = 0; rows.next(); index++) {
                assertThat(rows.getInt(1)).isEqualTo(isMerged ? 1 + index / rowsPerAccount : firstAccount);
                byteCount += rows.getBytes(2).length;
                if (index % (rowCount / STALL_COUNT) == 0) {
                    Thread.sleep(STALL.toMillis());
                }
                if (index == rowCount / 2) {
                    printMemory(proxy, "a stalled result of " + megabytes + " MB, merged: " + isMerged);
                }
            }
        }
        assertThat(byteCount)
                .isEqualTo((long) rowCount * repeatCount * NOTE_BYTES)
                .isGreaterThan(megabytes * 1_000_000L);
    }

    @Test
    void concurrentGathersShareTheHeap() throws Exception {
        runInEachSession(connection -> assertThat(
                        queryValue(
                                connection,
                                "SELECT SUM(CHAR_LENGTH(CONCAT(a.note, b.note))) FROM accounts a JOIN accounts b ON b.account_id = a.partner_id"))
                .isEqualTo(String.valueOf(ACCOUNT_COUNT * 2000)));
    }

    @Test
    void concurrentStatementsWithManyTokensShareTheHeap() throws Exception {
        String sql = "SELECT COUNT(*) FROM accounts WHERE partner_id IN (" + "1,2,".repeat(25_000) + "3)";
        runInEachSession(retryAfterMemoryTimeout(
                connection -> assertThat(queryValue(connection, sql)).isEqualTo("3")));
    }

    /** The transactions hold all pooled connections, for which statements wait that hold memory. */
    @Test
    void concurrentTransactionsWithLongStatementsShareTheHeap() throws Exception {
        String note = "x".repeat(1 << 18);
        runInEachSession(connection -> {
            execute(connection, "BEGIN");
            for (int i = 0; i < 2; i++) {
                assertThat(queryValue(
                                connection,
                                "SELECT LENGTH('" + note + "') AS length FROM accounts WHERE account_id = 1"))
                        .isEqualTo(String.valueOf(note.length()));
            }
            execute(connection, "COMMIT");
        });
    }

    @Test
    void concurrentMergesOfWideRowsShareTheHeap() throws Exception {
        runInEachSession(retryAfterMemoryTimeout(connection -> {
            try (Statement statement = connection.createStatement()) {
                statement.setFetchSize(Integer.MIN_VALUE);
                ResultSet rows = statement.executeQuery(
                        "SELECT account_id, REPEAT(note, 2000) FROM accounts WHERE account_id <= 4 ORDER BY account_id");
                for (int account = 1; account <= 4; account++) {
                    assertThat(rows.next()).isTrue();
                    assertThat(rows.getBytes(2).length).isEqualTo(2000 * NOTE_BYTES);
                    Thread.sleep(20);
                }
            }
        }));
    }

    /** On a slow machine, the last sessions wait for memory for longer than the proxy allows. */
    private static SessionTask retryAfterMemoryTimeout(SessionTask task) {
        return connection -> {
            while (true) {
                try {
                    task.run(connection);
                    return;
                } catch (SQLException e) {
                    assertThat(e.getErrorCode()).as("the number of %s", e).isEqualTo(ER_OUT_OF_RESOURCES);
                }
            }
        };
    }

    @Test
    void oversizedRowIsForwardedButNotMerged() throws Exception {
        try (Connection connection =
                cluster.connect(cluster.launchProxy().awaitStart().port(), "")) {
            String sql = "SELECT REPEAT(note, 30000) FROM accounts WHERE ";
            SQLException error =
                    catchThrowableOfType(SQLException.class, () -> queryValue(connection, sql + "partner_id = 2"));
            assertThat((Throwable) error).hasMessageContaining("-Xmx");
            assertThat(error.getErrorCode()).isEqualTo(ER_OUT_OF_RESOURCES);
            assertThat(queryValue(connection, sql + "account_id = 1").length()).isEqualTo(30_000_000);
        }
    }

    @FunctionalInterface
    private interface SessionTask {
        void run(Connection connection) throws Exception;
    }

    /** Starts {@code task} in 200 sessions at once. How long they queue depends on the machine, so no wait times out. */
    private static void runInEachSession(SessionTask task) throws Exception {
        LaunchedProxy proxy =
                cluster.launchProxy("--driver-options", "poolWait=300s").awaitStart();
        String options = "allowPublicKeyRetrieval=true&sslMode=DISABLED";
        cluster.connect(proxy.port(), options).close();
        CyclicBarrier start = new CyclicBarrier(BUSY_COUNT);
        Stopwatch stopwatch = Stopwatch.createStarted();
        cluster.runInParallel(BUSY_COUNT, index -> {
            try (Connection connection = cluster.connect(proxy.port(), options)) {
                start.await();
                task.run(connection);
            }
        });
        printMemory(proxy, BUSY_COUNT + " sessions have finished in " + stopwatch);
    }

    /** Prints the heap that is left after a full collection, the resident memory and the number of threads. */
    private static void printMemory(LaunchedProxy proxy, String situation) throws IOException {
        String pid = String.valueOf(proxy.running().process().pid());
        Process jcmd = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "jcmd").toString(), pid, "GC.class_histogram")
                .start();
        List<String> histogram = jcmd.inputReader(UTF_8).lines().toList();
        Path status = Path.of("/proc", pid, "status");
        System.out.printf(
                "%s: %s (live objects and bytes) %s%n",
                situation,
                Iterables.getLast(histogram),
                Files.exists(status)
                        ? Files.readAllLines(status).stream()
                                .filter(line -> line.matches("(VmRSS|VmHWM|Threads):.*"))
                                .toList()
                        : "");
    }
}
