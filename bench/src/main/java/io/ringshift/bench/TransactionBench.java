package io.ringshift.bench;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.ringshift.bench.TransferRunner.Placement;
import io.ringshift.bench.TransferRunner.Result;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.query.transaction.CommitMode;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.MysqlServer;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.function.Function;
import java.util.function.ToLongFunction;

/**
 * Measures what atomic commits cost: the statements of a one-shard transaction, the latency of a two-shard one, and the
 * throughput of transfers against ShardingSphere-JDBC with XA. Commits are durable, and connections use TLS.
 */
final class TransactionBench {
    /** A third of these are kept. Balances start at 0, and may be negative. */
    private static final SyntheticTable ACCOUNTS = new SyntheticTable(
            "accounts", "user_id BIGINT PRIMARY KEY, balance BIGINT NOT NULL", 30_000, "n AS user_id, 0");

    private static final int CONCURRENT_SAMPLE_FACTOR = 4;

    private final PrintStream out;
    private final int rounds;
    private final int transferCount;
    private final int warmUpCount;
    private final int threadCount;
    private final Optional<String> profileDirectory;

    private final List<String> accounts = new ArrayList<>();
    private final Map<Long, Long> expectedBalances = new HashMap<>();
    private int lastSeed;

    TransactionBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.rounds = options.readInt("--rounds", 10, 1, 10_000);
        this.transferCount = options.readInt("--transfers", 250, 1, 1_000_000);
        this.warmUpCount = options.readInt("--warm-up", 8000, 1, 1_000_000);
        this.threadCount = options.readInt("--threads", 8, 2, BenchClientMain.POOL_SIZE);
        this.profileDirectory = options.readString("--profile");
        options.requireAllRead();
    }

    void run() throws IOException {
        Path tempDirectory = Files.createTempDirectory("ringshift-bench-");
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.SPLIT, true, true)) {
            out.println(environment.describe());
            fillAccounts(environment);
            compareStatements(environment);
            Path accountsFile = Files.write(tempDirectory.resolve("accounts"), accounts);
            try (BenchClientProcess ringshift = launchClient(
                            environment, JdbcClientConfig.forRingshift(environment, true, true), accountsFile);
                    BenchClientProcess peer = launchClient(
                            environment,
                            JdbcClientConfig.forShardingSphere(environment, false, true, tempDirectory),
                            accountsFile)) {
                warmUp(environment, ringshift);
                warmUp(environment, peer);
                measureLatency(ringshift);
                measureThroughput(ringshift, peer, 1, transferCount);
                measureThroughput(ringshift, peer, threadCount, transferCount * CONCURRENT_SAMPLE_FACTOR);
            }
            verifyBalances(environment);
            out.printf("%nEvery balance on the servers is the sum of its transfers, and the total is unchanged.%n");
        } finally {
            MoreFiles.deleteRecursively(tempDirectory, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }

    private void fillAccounts(BenchEnvironment environment) throws IOException {
        List<SlotSet> slots = environment.shardEmptyTables(List.of(ACCOUNTS));
        for (int i = 0; i < slots.size(); i++) {
            AdminConnection connection = environment.getServers().get(i).connection();
            ACCOUNTS.insertRows(connection, new Random(i), DriverBench.buildCommonOwnerPredicate(i, slots.get(i)));
            accounts.addAll(connection.queryList("SELECT user_id FROM accounts", row -> row.getString(1)));
        }
        accounts.forEach(account -> expectedBalances.put(Long.valueOf(account), 0L));
    }

    private void compareStatements(BenchEnvironment environment) {
        List<String> singleKey = traceTransaction(environment, CommitMode.SINGLE_KEY);
        List<String> atomic = traceTransaction(environment, CommitMode.ATOMIC);
        if (atomic.isEmpty() || !atomic.equals(singleKey)) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "A one-shard transaction sends " + atomic + " with commit=atomic, and " + singleKey
                            + " with commit=single-key.");
        }
        out.printf("%na one-shard transaction sends the same with commit=atomic as with commit=single-key%n");
        atomic.forEach(statement -> out.println("  " + statement));
    }

    /** Returns the general log of the connections that run a client's second transaction. The first one opens them. */
    private List<String> traceTransaction(BenchEnvironment environment, CommitMode mode) {
        MysqlServer login = environment.getSource().mysql();
        long account = Long.parseLong(accounts.get(0));
        try (Connection connection = DriverManager.getConnection(
                environment.getDriverUrl() + "?poolSize=1&commit=" + mode.getOptionValue(),
                login.user(),
                login.password())) {
            connection.setAutoCommit(false);
            for (int i = 0; i < 2; i++) {
                executeOnServers(environment, "TRUNCATE mysql.general_log");
                executeOnServers(environment, "SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON");
                new TransferRunner.Transfer(account, account, 1).execute(connection);
                connection.commit();
                executeOnServers(environment, "SET GLOBAL general_log = OFF");
            }
        } catch (SQLException e) {
            throw new MysqlException("The cluster", e);
        }
        return environment.getServers().stream()
                .flatMap(server -> server
                        .connection()
                        .queryList(
                                "SELECT argument FROM mysql.general_log WHERE thread_id IN (SELECT thread_id FROM mysql.general_log"
                                        + " WHERE argument LIKE 'UPDATE %') ORDER BY event_time",
                                row -> row.getString(1))
                        .stream())
                .toList();
    }

    private static void executeOnServers(BenchEnvironment environment, String sql) {
        environment.getServers().forEach(server -> server.connection().update(sql));
    }

    private BenchClientProcess launchClient(
            BenchEnvironment environment, JdbcClientConfig clientConfig, Path accountsFile) throws IOException {
        List<String> options =
                new ArrayList<>(List.of("-Xmx512m", "-Dcom.atomikos.icatch.log_base_dir=" + accountsFile.getParent()));
        options.addAll(
                BenchClientProcess.buildProfileOptions(profileDirectory, clientConfig.title() + "-transactions"));
        return new BenchClientProcess(clientConfig, environment.getSource().mysql(), accountsFile, options);
    }

    /** Also checks that {@code client} commits in two phases, without which the comparison would be meaningless. */
    private void warmUp(BenchEnvironment environment, BenchClientProcess client) throws IOException {
        runTransfers(client, Placement.RANDOM, warmUpCount, threadCount);
        long prepareCount = environment.countXaPrepares();
        runTransfers(client, Placement.TWO_SHARDS, transferCount, 1);
        if (environment.countXaPrepares() - prepareCount < transferCount) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    client.getTitle() + " has committed on two shards without XA PREPARE.");
        }
    }

    private Result runTransfers(BenchClientProcess client, Placement placement, int count, int threads)
            throws IOException {
        TransferRunner.Batch batch = new TransferRunner.Batch(placement, ++lastSeed, count, threads);
        for (TransferRunner.Transfer transfer : batch.generateTransfers(accounts)) {
            expectedBalances.merge(transfer.lowerAccount(), -transfer.amount(), Long::sum);
            expectedBalances.merge(transfer.higherAccount(), transfer.amount(), Long::sum);
        }
        return client.runTransfers(batch);
    }

    private void measureLatency(BenchClientProcess ringshift) throws IOException {
        ListMultimap<Placement, Result> results = ArrayListMultimap.create();
        for (int round = 0; round < rounds; round++) {
            for (Placement placement :
                    BenchStatistics.rotateForRound(List.of(Placement.ONE_SHARD, Placement.TWO_SHARDS), round)) {
                results.put(placement, runTransfers(ringshift, placement, transferCount, 1));
            }
        }
        out.printf("%n%-20s%12s%12s  %s%n", "latency, µs", "one shard", "two shards", "ratio (quartiles)");
        printLatency("commit", results, Result::commitNanos);
        printLatency("whole transaction", results, Result::transactionNanos);
    }

    private void printLatency(String title, ListMultimap<Placement, Result> results, ToLongFunction<Result> nanos) {
        Function<Placement, List<Double>> micros =
                placement -> Lists.transform(results.get(placement), result -> nanos.applyAsLong(result) / 1e3);
        List<Double> oneShard = micros.apply(Placement.ONE_SHARD);
        List<Double> twoShards = micros.apply(Placement.TWO_SHARDS);
        out.printf(
                Locale.ROOT,
                "  %-18s%12.0f%12.0f  %s%n",
                title,
                BenchStatistics.computeMedian(oneShard),
                BenchStatistics.computeMedian(twoShards),
                formatRatio(twoShards, oneShard));
    }

    private void measureThroughput(BenchClientProcess ringshift, BenchClientProcess peer, int threads, int count)
            throws IOException {
        ListMultimap<BenchClientProcess, Double> rates = ArrayListMultimap.create();
        Map<BenchClientProcess, Double> cpuMicros = new HashMap<>();
        for (int round = 0; round < rounds; round++) {
            for (BenchClientProcess client : BenchStatistics.rotateForRound(List.of(ringshift, peer), round)) {
                double cpuSeconds = client.getCpuSeconds();
                rates.put(
                        client,
                        count
                                * 1e9
                                / runTransfers(client, Placement.RANDOM, count, threads)
                                        .elapsedNanos());
                cpuMicros.merge(client, (client.getCpuSeconds() - cpuSeconds) * 1e6 / count / rounds, Double::sum);
            }
        }
        out.printf(
                "%n%-20s%12s%16s%n", threads == 1 ? "1 thread" : threads + " threads", "transfers/s", "client CPU µs");
        for (BenchClientProcess client : List.of(ringshift, peer)) {
            out.printf(
                    Locale.ROOT,
                    "  %-18s%12.0f%16.0f%n",
                    client.getTitle(),
                    BenchStatistics.computeMedian(rates.get(client)),
                    cpuMicros.get(client));
        }
        out.printf(
                "  ringshift has %s times ShardingSphere's throughput (median, quartiles)%n",
                formatRatio(rates.get(ringshift), rates.get(peer)));
    }

    private String formatRatio(List<Double> numerators, List<Double> denominators) {
        return BenchStatistics.formatQuartiles(
                "%.2f",
                BenchStatistics.collectByRound(rounds, round -> numerators.get(round) / denominators.get(round)));
    }

    private void verifyBalances(BenchEnvironment environment) {
        Map<Long, Long> balances = new HashMap<>();
        for (BenchServer server : environment.getServers()) {
            server.connection()
                    .queryList(
                            "SELECT user_id, balance FROM accounts", row -> Map.entry(row.getLong(1), row.getLong(2)))
                    .forEach(entry -> balances.put(entry.getKey(), entry.getValue()));
        }
        if (!balances.equals(expectedBalances)) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "The balances on the servers are not the sums of the transfers. Their total is "
                            + balances.values().stream()
                                    .mapToLong(Long::longValue)
                                    .sum() + "; expected 0.");
        }
    }
}
