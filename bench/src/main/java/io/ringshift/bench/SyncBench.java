package io.ringshift.bench;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/** Times a sync job with a transform, a plain one and a rebalance, through the shell, on the same servers and rows. */
final class SyncBench {
    private static final List<String> STEPS = List.of("copy", "follow", "verify");
    private static final int ROWS_PER_UPDATE = 100;

    private final PrintStream out;
    private final int rows;
    private final int repeats;

    /** Both give the target as many bytes, and the same two indexes. */
    private enum Job {
        PLAIN("id, user_id, status, amount, sku, note, created_at, updated_at", "TRUE"),
        TRANSFORM(
                "id, user_id AS customer_id, CASE status WHEN 0 THEN 'new' ELSE 'old' END AS state, CAST(amount * 100 AS SIGNED) AS cents, sku,"
                        + " CONCAT(UPPER(LEFT(note, 5)), ' ', SUBSTRING(note, 7)) AS remark, created_at, DATE(updated_at) AS updated_on",
                "id % 1000 <> 0");

        final String columns;
        final String filter;

        Job(String columns, String filter) {
            this.columns = columns;
            this.filter = filter;
        }

        String buildSelect(String table) {
            return "SELECT " + columns + " FROM " + table + " WHERE " + filter;
        }
    }

    SyncBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.rows = options.readInt("--rows", 1_000_000, 1000, 1_000_000_000);
        this.repeats = options.readInt("--repeats", 3, 1, 100);
        options.requireAllRead();
    }

    void run() throws IOException {
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.ALL, true, false)) {
            out.println(environment.describe());
            environment.populateSources(List.of(SyntheticTable.orders("orders", rows)), 1);
            out.printf(
                    Locale.ROOT,
                    "%,d rows, %,d updated%n%n%-12s%8s%8s%8s%n",
                    rows,
                    rows / 10,
                    "seconds",
                    "copy",
                    "follow",
                    "verify");
            Map<String, List<Double>> ratios = new LinkedHashMap<>();
            List<Double> rebalanceRatios = new ArrayList<>();
            for (int round = 0; round < repeats; round++) {
                Map<Job, List<Double>> seconds = new EnumMap<>(Job.class);
                for (Job job : BenchStatistics.rotateForRound(List.of(Job.values()), round)) {
                    List<Double> stepSeconds = measureJob(environment, job);
                    seconds.put(job, stepSeconds);
                    out.printf(
                            Locale.ROOT,
                            "%-12s%8.1f%8.1f%8.1f%n",
                            job.name().toLowerCase(Locale.ROOT),
                            stepSeconds.get(0),
                            stepSeconds.get(1),
                            stepSeconds.get(2));
                }
                List<Double> plain = Objects.requireNonNull(seconds.get(Job.PLAIN));
                rebalanceRatios.add((plain.get(0) + plain.get(2)) / measureRebalance(environment));
                for (int i = 0; i < STEPS.size(); i++) {
                    ratios.computeIfAbsent(STEPS.get(i), step -> new ArrayList<>())
                            .add(Objects.requireNonNull(seconds.get(Job.TRANSFORM))
                                            .get(i)
                                    / plain.get(i));
                }
            }
            out.printf("%nEach target matched the SELECT on the source. Transform time relative to the plain job:%n");
            ratios.forEach((step, stepRatios) ->
                    out.printf("%-12s%s%n", step, BenchStatistics.formatMedianAndRange("%.2f", stepRatios)));
            out.printf(
                    "Copy and verification of the plain job relative to a rebalance: %s%n",
                    BenchStatistics.formatMedianAndRange("%.2f", rebalanceRatios));
        }
    }

    /** Returns the seconds in which a rebalance copies and verifies all rows. */
    private double measureRebalance(BenchEnvironment environment) {
        environment.resetCluster();
        ShellLauncher.CommandResult run = new ShellLauncher(environment).run("rebalance apply --hold");
        double copy = run.getPhaseSeconds("copy");
        double verify = run.sumSteps("verify").wallSeconds();
        out.printf(Locale.ROOT, "%-12s%8.1f%16.1f%n", "rebalance", copy, verify);
        return copy + verify;
    }

    private List<Double> measureJob(BenchEnvironment environment, Job job) throws IOException {
        environment.resetCluster();
        BenchServer target = environment.getTargets().get(0);
        String yaml = "name: job\nfrom: " + environment.getSource().mysql().url(BenchServer.DATABASE) + "\nto: "
                + target.mysql().url(BenchServer.DATABASE) + "\ntables:\n  - source: orders\n"
                + (job == Job.PLAIN ? "" : "    select: " + job.buildSelect("source"));
        ShellLauncher shell = new ShellLauncher(environment);
        Path file = Files.writeString(Files.createTempFile("ringshift-bench-", ".yaml"), yaml);
        shell.run("sync create " + file);
        Files.delete(file);
        double copy = shell.run("sync run job --until caught-up").getPhaseSeconds("copy");
        for (int id = 0; id < rows; id += 10 * ROWS_PER_UPDATE) {
            environment
                    .getSource()
                    .connection()
                    .update("UPDATE orders SET amount = amount + 1 WHERE id > " + id + " AND id <= "
                            + (id + ROWS_PER_UPDATE));
        }
        ShellLauncher.CommandResult verifyRun = shell.run("sync verify job");
        String checksum =
                "SELECT CONCAT(COUNT(*), ' rows, checksum ', SUM(CRC32(CONCAT_WS(',', a, b, c, d, e, f, g, h)))) FROM (%s) t (a, b, c, d, e, f, g, h)";
        if (!environment
                .getSource()
                .connection()
                .queryString(checksum.formatted(job.buildSelect("orders")))
                .equals(target.connection().queryString(checksum.formatted("TABLE orders")))) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED, "The target differs from the source after the job " + job + ".");
        }
        return List.of(
                copy,
                verifyRun.sumSteps("follow").wallSeconds(),
                verifyRun.sumSteps("verify").wallSeconds());
    }
}
