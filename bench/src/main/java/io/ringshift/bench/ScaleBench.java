package io.ringshift.bench;

import com.google.common.util.concurrent.Futures;
import com.google.errorprone.annotations.FormatMethod;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import java.io.IOException;
import java.io.PrintStream;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** Runs complete rebalances, through cutover, at extreme sizes. A run that exhausts the heap fails. */
final class ScaleBench {
    private final PrintStream out;
    private final Case selectedCase;
    private final RebalanceLayout layout;
    private final int percent;
    private final int heapMib;
    private final boolean localInfile;

    private enum Case {
        ALL,
        ROWS,
        TRANSACTION,
        VALUE,
        TABLES
    }

    ScaleBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.selectedCase = options.readEnum("--case", Case.ALL);
        this.layout = options.readEnum("--layout", RebalanceLayout.ALL);
        this.percent = options.readInt("--percent", 100, 1, 1000);
        this.heapMib = options.readInt("--heap", Subprocesses.HEAP_MIB, 16, 1 << 20);
        this.localInfile = options.readBoolean("--local-infile", true);
        options.requireAllRead();
    }

    void run() throws IOException {
        try (BenchEnvironment environment = new BenchEnvironment(layout, localInfile, false)) {
            out.printf("%s, heap %d MiB%n%n%-52s%s%n", environment.describe(), heapMib, "", TimeUsage.HEADING);
            if (isSelected(Case.ROWS)) {
                runRowsCase(environment);
            }
            if (isSelected(Case.TRANSACTION)) {
                runTransactionCase(environment);
            }
            if (isSelected(Case.VALUE)) {
                runLargeValueCase(environment);
            }
            if (isSelected(Case.TABLES)) {
                runTablesCase(environment);
            }
            out.printf("%nAfter each rebalance, the target's rows and indexes matched the source's.%n");
        }
    }

    private boolean isSelected(Case benchCase) {
        return selectedCase == Case.ALL || selectedCase == benchCase;
    }

    private int scaleByPercent(int full) {
        return (int) ((long) full * percent / 100);
    }

    private void runRowsCase(BenchEnvironment environment) throws IOException {
        TimeUsage smallRun = moveRows(environment, scaleByPercent(1_000_000));
        TimeUsage largeRun = moveRows(environment, scaleByPercent(10_000_000));
        printScalingRatio("rows", smallRun, largeRun);
    }

    private TimeUsage moveRows(BenchEnvironment environment, int rows) throws IOException {
        environment.populateSources(List.of(SyntheticTable.narrow(rows)), 1);
        return runRebalance(environment, format("%,d rows", rows));
    }

    private void runTablesCase(BenchEnvironment environment) throws IOException {
        TimeUsage smallRun = moveTables(environment, Math.max(1, scaleByPercent(50)));
        TimeUsage largeRun = moveTables(environment, 10 * Math.max(1, scaleByPercent(50)));
        printScalingRatio("tables", smallRun, largeRun);
    }

    private TimeUsage moveTables(BenchEnvironment environment, int tables) throws IOException {
        environment.populateSources(SyntheticTable.manyOrderTables(tables, 200), 1);
        return runRebalance(environment, format("%,d tables of 200 rows", tables));
    }

    private void printScalingRatio(String dimension, TimeUsage smallRun, TimeUsage largeRun) {
        out.println(format(
                "  ten times the %s: %.1f times the wall time, %.1f times the CPU time",
                dimension,
                largeRun.wallSeconds() / smallRun.wallSeconds(),
                largeRun.getTotalCpuSeconds() / smallRun.getTotalCpuSeconds()));
    }

    private void runTransactionCase(BenchEnvironment environment) throws IOException {
        int rows = scaleByPercent(1_000_000);
        for (String step : List.of("copy", "verify")) {
            environment.populateSources(List.of(SyntheticTable.orders("orders", rows)), 1);
            rebalanceWhileCommitting(
                    environment,
                    format("one UPDATE of %,d rows, during %s", rows, step),
                    step,
                    "UPDATE orders SET amount = amount + 1, note = REVERSE(note)");
        }
    }

    private void runLargeValueCase(BenchEnvironment environment) throws IOException {
        int bytes = scaleByPercent(64 << 20) / 64 * 64;
        String title = format("a value of %.0f MiB, ", bytes / (double) (1 << 20));
        String elements = "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, data LONGBLOB";
        String value = "REPEAT(UNHEX(SHA2('%s', 512)), " + bytes / 64 + ")";
        environment.populateSources(
                List.of(new SyntheticTable("files", elements, 6, "n, n, " + value.formatted("old"))), 1);
        runRebalance(environment, title + "in 6 rows, by copy");
        rebalanceWhileCommitting(
                environment,
                title + "in 6 updates and an insert",
                "copy",
                "UPDATE files SET data = " + value.formatted("new"),
                "INSERT INTO files VALUES (7, 7, " + value.formatted("added") + ")");
    }

    private ShellLauncher createShell(BenchEnvironment environment) {
        return new ShellLauncher(environment, "-Xmx" + heapMib + "m");
    }

    private TimeUsage runRebalance(BenchEnvironment environment, String title) throws IOException {
        Map<String, SlotSet> slots = environment.resetCluster();
        return verifyAndReport(
                environment, slots, title, createShell(environment).run("rebalance apply"));
    }

    /**
     * Executes {@code writes} before the rebalance and commits when {@code step} begins, so that the job must replicate
     * the whole transaction.
     */
    private void rebalanceWhileCommitting(BenchEnvironment environment, String title, String step, String... writes)
            throws IOException {
        Map<String, SlotSet> slots = environment.resetCluster();
        try (AdminConnection writer = environment.getSource().open()) {
            writer.update("START TRANSACTION");
            List.of(writes).forEach(writer::update);
            CompletableFuture<Boolean> stepStarted = new CompletableFuture<>();
            CompletableFuture<Long> committed = stepStarted.thenApplyAsync(unused -> writer.update("COMMIT"));
            ShellLauncher.CommandResult holdRun = createShell(environment).run("rebalance apply --hold", name -> {
                if (name.equals(step)) {
                    stepStarted.complete(true);
                }
            });
            if (!stepStarted.isDone()) {
                throw RingshiftException.failed(
                        ErrorCode.INTERNAL_ERROR, "The rebalance did not report the step '" + step + "'.");
            }
            Futures.getUnchecked(committed);
            // A small rebalance can finish before the commit does, so the cutover is a separate command.
            TimeUsage switched = createShell(environment)
                    .run("rebalance switch --ignore-outside-writers")
                    .total();
            verifyAndReport(environment, slots, title, holdRun);
            out.printf("%-52s%s%n", "  the cutover, as a second command", switched.formatColumns());
        }
    }

    private TimeUsage verifyAndReport(
            BenchEnvironment environment,
            Map<String, SlotSet> slots,
            String title,
            ShellLauncher.CommandResult result) {
        new ExpectedTableContents(environment, slots).verifyTargets(title);
        out.printf("%-52s%s%n", title, result.total().formatColumns());
        out.printf(
                "%-52s%s%n",
                "  of which the copy",
                result.sumSteps("announce", "copy", "index").formatColumns());
        return result.total();
    }

    @FormatMethod
    private static String format(String format, Object... values) {
        return String.format(Locale.ROOT, format, values);
    }
}
