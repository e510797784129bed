package io.ringshift.bench;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.SlotSet;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Random;

/**
 * Benchmarks the JDBC driver against other clients in alternating order, each in its own JVM, on the same three servers
 * and rows.
 */
final class DriverBench {
    private static final int HEAP_ROWS = 10_000_000;
    private static final String SMALL_HEAP = "-Xmx128m";
    private static final String DEFAULT_HEAP = "-Xmx512m";

    /** A third of these are kept, each on one server. */
    private static final SyntheticTable ORDERS = new SyntheticTable(
            "orders",
            "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, amount DECIMAL(12,2), sku VARCHAR(32),"
                    + " created_at DATETIME(3), KEY by_user (user_id), KEY by_sku (sku, created_at)",
            300_000,
            "n + 3, (n + 3) DIV " + JdbcWorkloadRunner.ORDERS_PER_USER + " AS user_id, FLOOR(RAND() * 100000) / 100,"
                    + " CONCAT('SKU-', FLOOR(RAND() * " + JdbcWorkloadRunner.SKUS + ")),"
                    + " TIMESTAMP'2024-01-01 00:00:00' + INTERVAL FLOOR(RAND() * 31536e6) * 1000 MICROSECOND");

    private static final SyntheticTable PAYMENTS = new SyntheticTable(
            "payments",
            "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, amount DECIMAL(12,2), note VARCHAR(200)",
            0,
            "");

    private final PrintStream out;
    private final Case selectedCase;
    private final int rounds;
    private final int percent;
    private final boolean pooled;
    private final boolean serverPrepare;
    private final Optional<String> profileDirectory;

    private enum Case {
        ALL,
        START,
        POINT,
        LITERAL,
        INSERT,
        BATCH,
        TOP,
        SORTED,
        HEAP
    }

    DriverBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.selectedCase = options.readEnum("--case", Case.ALL);
        this.rounds = options.readInt("--rounds", 20, 1, 10_000);
        this.percent = options.readInt("--percent", 100, 1, 1000);
        this.pooled = options.readBoolean("--pool", true);
        this.serverPrepare = options.readBoolean("--server-prepare", false);
        this.profileDirectory = options.readString("--profile");
        options.requireAllRead();
    }

    void run() throws IOException {
        Path tempDirectory = Files.createTempDirectory("ringshift-bench-");
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.SPLIT, true, false)) {
            // Disable synchronous flushing, whose latency would hide the client overhead.
            environment
                    .getServers()
                    .forEach(server -> server.connection()
                            .update("SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 2"));
            out.println(environment.describe());
            if (selectedCase == Case.HEAP) {
                readInSmallHeap(environment, tempDirectory);
            } else {
                runComparison(environment, tempDirectory);
            }
        } finally {
            MoreFiles.deleteRecursively(tempDirectory, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }

    private void runComparison(BenchEnvironment environment, Path tempDirectory) throws IOException {
        Path users = Files.write(tempDirectory.resolve("users"), fillOrders(environment));
        DriverComparison comparison = new DriverComparison(
                environment,
                List.of(
                        JdbcClientConfig.forHikari(environment, serverPrepare),
                        JdbcClientConfig.forRingshift(environment, pooled, true),
                        JdbcClientConfig.forShardingSphere(environment, serverPrepare, false, tempDirectory)),
                out);
        if (selectedCase == Case.ALL || selectedCase == Case.START) {
            // With one user, no time goes into reading the list.
            Path singleUserFile = Files.write(
                    tempDirectory.resolve("user"), Files.readAllLines(users).subList(0, 1));
            comparison.measureStartup(
                    Math.max(1, rounds / 2),
                    clientConfig -> launchClient(environment, clientConfig, singleUserFile, DEFAULT_HEAP, "start"));
        }
        for (Workload workload : Workload.values()) {
            if (workload.rows > 0
                    && (selectedCase == Case.ALL || selectedCase.name().equals(workload.name()))) {
                comparison.measureWorkload(
                        workload,
                        rounds,
                        Math.max(1, workload.iterationsPerRound * percent / 100),
                        clientConfig -> launchClient(environment, clientConfig, users, DEFAULT_HEAP, workload.name()));
            }
        }
        out.printf("%nAll clients read the same rows, and wrote the same rows to each server.%n");
    }

    /**
     * Inserts only users that the ring and {@code user_id % 3} map to the same server, so that the other clients can
     * use their cheapest routing. Returns the user ids.
     */
    private static List<String> fillOrders(BenchEnvironment environment) throws IOException {
        List<SlotSet> slots = environment.shardEmptyTables(List.of(ORDERS, PAYMENTS));
        List<Long> users = new ArrayList<>();
        for (int i = 0; i < slots.size(); i++) {
            AdminConnection connection = environment.getServers().get(i).connection();
            ORDERS.insertRows(connection, new Random(i), buildCommonOwnerPredicate(i, slots.get(i)));
            connection.queryString("ANALYZE TABLE orders");
            users.addAll(connection.queryList("SELECT DISTINCT user_id FROM orders", row -> row.getLong(1)));
        }
        return users.stream().sorted().map(String::valueOf).toList();
    }

    /** Selects the users that both the ring and {@code user_id % 3} map to the server with {@code serverIndex}. */
    static String buildCommonOwnerPredicate(int serverIndex, SlotSet slots) {
        return "user_id % 3 = " + serverIndex + " AND " + ExpectedTableContents.buildSlotPredicate(slots);
    }

    private void readInSmallHeap(BenchEnvironment environment, Path tempDirectory) throws IOException {
        SyntheticTable events = new SyntheticTable(
                "events",
                "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, amount INT, label VARCHAR(32)",
                HEAP_ROWS / 100 * percent,
                "n, n DIV 50 AS user_id, FLOOR(RAND() * 100000), CONCAT('event', REVERSE(n))");
        List<SlotSet> slots = environment.shardEmptyTables(List.of(events));
        long checksum = 0;
        for (int i = 0; i < slots.size(); i++) {
            AdminConnection connection = environment.getServers().get(i).connection();
            connection.update("SET sql_log_bin = 0");
            events.insertRows(connection, new Random(i), ExpectedTableContents.buildSlotPredicate(slots.get(i)));
            checksum +=
                    connection.queryLong("SELECT SUM(CRC32(CONCAT_WS(',', id, user_id, amount, label))) FROM events");
        }
        JdbcClientConfig defaults = JdbcClientConfig.forRingshift(environment, pooled, false);
        Path noUsers = Files.createFile(tempDirectory.resolve("users"));
        out.printf(Locale.ROOT, "%n%,d rows, %s%n%-26s%8s%8s%n", events.rows(), SMALL_HEAP, "", "wall s", "CPU s");
        for (Workload workload : List.of(Workload.ALL_ROWS, Workload.ALL_SORTED)) {
            long startNanos = System.nanoTime();
            try (BenchClientProcess client =
                    launchClient(environment, defaults, noUsers, SMALL_HEAP, workload.name())) {
                DriverComparison.requireResult(
                        defaults, client.runWorkload(workload, 0, 1), events.rows() + " " + checksum);
                out.printf(
                        Locale.ROOT,
                        "%-26s%8.1f%8.1f%n",
                        workload.title,
                        (System.nanoTime() - startNanos) / 1e9,
                        client.getCpuSeconds());
            }
        }
        out.printf("%nRow count, order and checksum matched the servers'.%n");
    }

    private BenchClientProcess launchClient(
            BenchEnvironment environment, JdbcClientConfig clientConfig, Path users, String heap, String task)
            throws IOException {
        List<String> options = new ArrayList<>(List.of(heap));
        options.addAll(BenchClientProcess.buildProfileOptions(profileDirectory, clientConfig.title() + "-" + task));
        return new BenchClientProcess(clientConfig, environment.getSource().mysql(), users, options);
    }
}
