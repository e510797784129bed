package io.ringshift.bench;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.MysqlServer;
import java.io.IOException;
import java.io.PrintStream;
import java.util.List;
import java.util.Locale;

/**
 * Benchmarks verification against pt-table-checksum, and against the minimum server work that any checksum requires.
 */
final class VerifyBench {
    private static final String RINGSHIFT = "ringshift, both servers";
    private static final String PT_TABLE_CHECKSUM = "pt-table-checksum, one server";
    private static final String BASELINE = "baseline scan, both servers";

    private final PrintStream out;
    private final int rows;
    private final int repeats;

    VerifyBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.rows = options.readInt("--rows", 1_000_000, 1000, 1_000_000_000);
        this.repeats = options.readInt("--repeats", 5, 1, 100);
        options.requireAllRead();
    }

    void run() throws IOException {
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.ALL, true, false)) {
            out.println(environment.describe());
            environment.populateSources(List.of(SyntheticTable.orders("orders", rows)), 1);
            environment.resetCluster();
            ShellLauncher shell = new ShellLauncher(environment);
            shell.run("rebalance apply --hold");
            out.printf(Locale.ROOT, "%,d rows%n%n%-32s%s%n", rows, "", TimeUsage.HEADING);
            ListMultimap<String, Double> seconds = ArrayListMultimap.create();
            for (int round = 0; round < repeats; round++) {
                for (String title :
                        BenchStatistics.rotateForRound(List.of(RINGSHIFT, PT_TABLE_CHECKSUM, BASELINE), round)) {
                    TimeUsage cost = title.equals(RINGSHIFT)
                            ? runRingshift(shell)
                            : environment.measureTime(
                                    title.equals(PT_TABLE_CHECKSUM)
                                            ? () -> runPtTableChecksum(environment)
                                            : () -> runBaseline(environment));
                    seconds.put(title, cost.wallSeconds());
                    out.printf("%-32s%s%n", title, cost.formatColumns());
                }
            }
            out.printf("%nAll row counts matched. Median (minimum, maximum) of %d rounds:%n", repeats);
            out.printf(
                    "  speedup over pt-table-checksum, per row read    %s%n",
                    BenchStatistics.formatRatio(
                            "%.2f",
                            seconds.get(PT_TABLE_CHECKSUM), Lists.transform(seconds.get(RINGSHIFT), time -> time / 2)));
            out.printf(
                    "  speedup over pt-table-checksum, per table row   %s%n",
                    BenchStatistics.formatRatio("%.2f", seconds.get(PT_TABLE_CHECKSUM), seconds.get(RINGSHIFT)));
            out.printf(
                    "  time relative to the baseline scan              %s%n",
                    BenchStatistics.formatRatio("%.2f", seconds.get(RINGSHIFT), seconds.get(BASELINE)));
        }
    }

    private TimeUsage runRingshift(ShellLauncher shell) {
        ShellLauncher.CommandResult run = shell.run("rebalance resume");
        requireRowCount(run.getLongField("rowsChecked"));
        return run.sumSteps("verify").withWall(run.getPhaseSeconds("verify"));
    }

    private void runPtTableChecksum(BenchEnvironment environment) {
        MysqlServer source = environment.getSource().mysql();
        Subprocesses.runPipeline(List.of(List.of(
                source.program("pt-table-checksum").toString(),
                "--defaults-file=" + source.clientOptionsFile(),
                "--host=" + source.host(),
                "--port=" + source.port(),
                "--no-version-check",
                "--no-check-binlog-format",
                // It writes statement-format binlog events, which the job cannot replicate.
                "--set-vars=sql_log_bin=0",
                "--recursion-method=none",
                "--tables=" + BenchServer.DATABASE + ".orders",
                "--replicate=percona.checksums")));
        requireRowCount(environment.getSource().connection().queryLong("SELECT SUM(this_cnt) FROM percona.checksums"));
    }

    private void runBaseline(BenchEnvironment environment) {
        ParallelTasks.forEach(
                environment.getServers(),
                server -> requireRowCount(
                        server.connection()
                                .queryLong(
                                        "SELECT COUNT(CONCAT_WS(',', id, user_id, status, amount, sku, note, created_at, updated_at) <> '' OR NULL) FROM orders")));
    }

    private void requireRowCount(long actualCount) {
        if (actualCount != rows) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "Verification counted " + actualCount + " rows; expected " + rows + ".");
        }
    }
}
