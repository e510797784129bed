package io.ringshift.bench;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import io.ringshift.ring.SlotSet;
import java.io.IOException;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Benchmarks ringshift's copy against dump tools, in alternating order on the same servers and rows. */
final class CopyBench {
    private static final String COPY = "ringshift copy";
    private static final String FROM_LAUNCH = "  from launch";
    private static final String WITH_VERIFICATION = "  with verification";
    private static final String BASELINE = "bulk load baseline";
    private static final int SMALL_TABLES = 100;

    private final PrintStream out;
    private final Shape shape;
    private final RebalanceLayout layout;
    private final int rows;
    private final int repeats;
    private final int seed;
    private final int threads;
    private final boolean localInfile;
    private final boolean tls;
    private final boolean pause;
    private final ListMultimap<String, Double> seconds = ArrayListMultimap.create();

    private enum Shape {
        ORDERS,
        WIDE,
        SMALL
    }

    CopyBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.shape = options.readEnum("--shape", Shape.ORDERS);
        this.layout = options.readEnum("--layout", RebalanceLayout.ALL);
        this.rows = options.readInt("--rows", shape == Shape.WIDE ? 20_000 : 1_000_000, SMALL_TABLES, 1_000_000_000);
        this.repeats = options.readInt("--repeats", 3, 1, 100);
        this.seed = options.readInt("--seed", 1, 0, Integer.MAX_VALUE);
        this.threads = options.readInt("--mydumper-threads", 2, 1, 256);
        this.localInfile = options.readBoolean("--local-infile", true);
        this.tls = options.readBoolean("--tls", false);
        this.pause = options.readBoolean("--pause", false);
        options.requireAllRead();
    }

    void run() throws IOException {
        try (BenchEnvironment environment = new BenchEnvironment(layout, localInfile, tls)) {
            out.println(environment.describe());
            environment.populateSources(createTables(), seed);
            ExpectedTableContents contents = new ExpectedTableContents(environment, environment.resetCluster());
            out.println(String.format(Locale.ROOT, "%,d rows, shape %s, layout %s, seed %d", rows, shape, layout, seed)
                    .toLowerCase(Locale.ROOT));
            List<DumpTool> peers = new ArrayList<>();
            for (DumpTool peer : DumpTool.values()) {
                peer.findSkipReason(environment, layout)
                        .ifPresentOrElse(
                                reason -> out.println("Skipped " + peer.getTitle() + ": " + reason),
                                () -> peers.add(peer));
            }
            if (pause) {
                out.println("Press Enter to start.");
                System.in.read();
            }
            out.printf("%n%-24s%s  binlog MB%n", "", TimeUsage.HEADING);
            List<String> titles = new ArrayList<>(List.of(COPY));
            peers.forEach(peer -> titles.add(peer.getTitle()));
            if (layout == RebalanceLayout.ALL && shape == Shape.ORDERS && localInfile) {
                titles.add(BASELINE);
            }
            for (int round = 0; round < repeats; round++) {
                for (String title : BenchStatistics.rotateForRound(titles, round)) {
                    Map<String, SlotSet> slots = environment.resetCluster();
                    if (title.equals(COPY)) {
                        runRingshift(environment);
                    } else {
                        recordResult(
                                environment,
                                title,
                                title.equals(BASELINE)
                                        ? BulkLoadBaseline.run(environment)
                                        : peers.get(titles.indexOf(title) - 1).run(environment, slots, threads));
                    }
                    contents.verifyTargets(title);
                }
            }
            printSummary(titles);
        }
    }

    private List<SyntheticTable> createTables() {
        return switch (shape) {
            case ORDERS -> List.of(SyntheticTable.orders("orders", rows));
            case WIDE -> List.of(SyntheticTable.wide(rows));
            case SMALL -> SyntheticTable.manyOrderTables(SMALL_TABLES, rows / SMALL_TABLES);
        };
    }

    private void runRingshift(BenchEnvironment environment) {
        ShellLauncher.CommandResult run = new ShellLauncher(environment).run("rebalance apply --hold");
        recordResult(
                environment, COPY, run.sumSteps("announce", "copy", "index").withWall(run.getPhaseSeconds("copy")));
        recordResult(environment, FROM_LAUNCH, run.sumSteps(ShellLauncher.START, "check", "announce", "copy", "index"));
        recordResult(environment, WITH_VERIFICATION, run.total());
    }

    private void recordResult(BenchEnvironment environment, String title, TimeUsage cost) {
        seconds.put(title, cost.wallSeconds());
        long binlogBytes = environment.getTargets().stream()
                .mapToLong(BenchServer::getBinlogBytes)
                .sum();
        out.printf(Locale.ROOT, "%-24s%s %10.1f%n", title, cost.formatColumns(), binlogBytes / 1e6);
    }

    private void printSummary(List<String> titles) {
        out.printf(
                "%nEvery copy matched the source's rows and indexes. Median (minimum, maximum) of %d rounds:%n",
                repeats);
        out.printf("%-24s%-22s%-22s%s%n", "", "seconds", "ratio to ringshift", "ratio, from launch");
        for (String title : titles) {
            List<Double> samples = seconds.get(title);
            out.printf(
                    "%-24s%-22s%-22s%s%n",
                    title,
                    BenchStatistics.formatMedianAndRange("%.1f", samples),
                    BenchStatistics.formatRatio("%.2f", samples, seconds.get(COPY)),
                    BenchStatistics.formatRatio("%.2f", samples, seconds.get(FROM_LAUNCH)));
        }
    }
}
