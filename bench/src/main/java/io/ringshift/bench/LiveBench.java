package io.ringshift.bench;

import com.google.common.collect.Iterables;
import com.google.common.math.Quantiles;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import java.io.IOException;
import java.io.PrintStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;

/** Measures the impact of a rebalance on an application: throughput, replication lag and latency at cutover. */
final class LiveBench {
    private static final int WRITERS = 8;
    private static final long PROBE_MILLIS = 40;

    private final PrintStream out;
    private final int rows;
    private final int seconds;
    private final int cutoverCount;

    LiveBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.rows = options.readInt("--rows", 1_000_000, 1000, 1_000_000_000);
        this.seconds = options.readInt("--seconds", 8, 1, 3600);
        this.cutoverCount = options.readInt("--switches", 5, 1, 1000);
        options.requireAllRead();
    }

    void run() throws IOException {
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.THIRD, true, false)) {
            out.println(environment.describe());
            environment.populateSources(List.of(SyntheticTable.orders("orders", rows)), 1);
            SlotSet moving = Iterables.getOnlyElement(environment.resetCluster().values());
            ShellLauncher shell = new ShellLauncher(environment);
            try (ConcurrentWriteLoad writers = new ConcurrentWriteLoad(environment, WRITERS, rows)) {
                ParallelTasks.sleep(1500L * seconds);
                long startNanos = System.nanoTime();
                ParallelTasks.sleep(1000L * seconds);
                long launchNanos = System.nanoTime();
                double baselineRate = writers.getWritesPerSecond(startNanos, launchNanos);
                double medianCommitMillis =
                        BenchStatistics.computeMedian(writers.getLatenciesMillis(startNanos, launchNanos));
                out.printf(
                        Locale.ROOT,
                        "%,d rows, a third of which move. %d writers commit %,.0f per second;"
                                + " latency: median %.2f ms, maximum %.0f ms.%n%n",
                        rows,
                        WRITERS,
                        baselineRate,
                        medianCommitMillis,
                        Collections.max(writers.getLatenciesMillis(startNanos, launchNanos)));
                reportThroughput(shell.run("rebalance apply --hold"), writers, launchNanos, baselineRate);
                measureLag(environment, shell, writers, moving, medianCommitMillis);
                measureCutoverLatency(shell, writers, medianCommitMillis);
            } catch (SQLException e) {
                throw new MysqlException("The application", e);
            }
            out.printf("%nThe application had no errors, and each of its writes is stored exactly once.%n");
        }
    }

    private void reportThroughput(
            ShellLauncher.CommandResult rebalanceRun,
            ConcurrentWriteLoad writers,
            long launchNanos,
            double baselineRate) {
        out.printf("  %-10s%s  throughput%n", "", TimeUsage.HEADING);
        long from = launchNanos;
        for (Map.Entry<String, TimeUsage> step : rebalanceRun.steps().entrySet()) {
            long to = from + (long) (step.getValue().wallSeconds() * 1e9);
            out.printf(
                    Locale.ROOT,
                    "  %-10s%s%11.0f%%%n",
                    step.getKey(),
                    step.getValue().formatColumns(),
                    100 * writers.getWritesPerSecond(from, to) / baselineRate);
            from = to;
        }
        out.printf(
                Locale.ROOT,
                "Throughput during the rebalance (%.1f s): %.0f%% of normal%n",
                rebalanceRun.total().wallSeconds(),
                100 * writers.getWritesPerSecond(launchNanos, from) / baselineRate);
    }

    /** Measures replication lag. Read shadowing keeps the job replicating, and these writers issue no reads. */
    private void measureLag(
            BenchEnvironment environment,
            ShellLauncher shell,
            ConcurrentWriteLoad writers,
            SlotSet moving,
            double medianCommitMillis)
            throws SQLException {
        long user = LongStream.iterate(1, next -> next + 1)
                .filter(key -> moving.contains(KeyType.slotOf(key)))
                .findFirst()
                .orElseThrow();
        CompletableFuture<ShellLauncher.CommandResult> replication = CompletableFuture.supplyAsync(
                () -> shell.run("rebalance shadow --percent 1 --for " + (2 * seconds + 1) + "s"),
                task -> new Thread(task).start());
        List<Double> lags = new ArrayList<>();
        try (Connection connection = writers.connect()) {
            AdminConnection target = environment.getTargets().get(0).connection();
            long from = 0;
            while (from == 0 || System.nanoTime() - from < seconds * 1_000_000_000L) {
                long id = writers.insertOrder(connection, user);
                long committed = System.nanoTime();
                while (target.queryLong("SELECT COUNT(*) FROM orders WHERE id = " + id) == 0) {
                    if (replication.isDone()) {
                        replication.join();
                        throw RingshiftException.failed(
                                ErrorCode.INTERNAL_ERROR, "The job stopped replicating before the lag was measured.");
                    }
                    ParallelTasks.sleep(1);
                }
                // The first replicated row shows that replication is running; a JIT warm-up period follows it.
                from = from == 0 ? System.nanoTime() + seconds * 750_000_000L : from;
                if (committed - from > 0) {
                    lags.add((System.nanoTime() - committed) / 1e6);
                }
                ParallelTasks.sleep(ThreadLocalRandom.current().nextLong(2 * PROBE_MILLIS));
            }
        }
        replication.join();
        double p80 = Quantiles.percentiles().index(80).compute(lags);
        out.printf(
                Locale.ROOT,
                "Lag of %d writes: p50 %.1f ms, p80 %.1f ms, which is %.1f times the median commit%n",
                lags.size(),
                BenchStatistics.computeMedian(lags),
                p80,
                p80 / medianCommitMillis);
    }

    /** Alternates cutover and rollback, and reports the maximum write latency of each. */
    private void measureCutoverLatency(ShellLauncher shell, ConcurrentWriteLoad writers, double medianCommitMillis) {
        List<Double> maxLatencies = new ArrayList<>();
        List<Double> freezes = new ArrayList<>();
        for (int i = 0; i < cutoverCount; i++) {
            AtomicLong startNanos = new AtomicLong();
            ShellLauncher.CommandResult run = shell.run(
                    i % 2 == 0 ? "rebalance switch" : "rebalance rollback",
                    step -> startNanos.set(step.equals("switch") ? System.nanoTime() : startNanos.get()));
            ParallelTasks.sleep(200);
            maxLatencies.add(Collections.max(writers.getLatenciesMillis(startNanos.get(), System.nanoTime())));
            freezes.add((double) run.getLongField("longestFreezeMillis"));
        }
        out.printf(
                Locale.ROOT,
                "Maximum latency in each of %d cutovers: %s ms, which is %s times the median commit."
                        + " Maximum freeze: %.0f ms.%n",
                cutoverCount,
                BenchStatistics.formatMedianAndRange("%.0f", maxLatencies),
                BenchStatistics.formatRatio(
                        "%.0f", maxLatencies, Collections.nCopies(cutoverCount, medianCommitMillis)),
                Collections.max(freezes));
    }
}
