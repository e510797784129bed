package io.ringshift.bench;

import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.collect.Streams;
import io.ringshift.ring.SlotSet;
import java.io.IOException;
import java.io.PrintStream;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;

/** Times every phase of a rebalance, its rollback and its clean-up, on many kinds of table and layout. */
final class ShapesBench {
    private static final String ROW_FORMAT = "%-12s%9s%7s%7s%7s%7s%7s%7s%7s%9s%8s%7s%n";
    private static final Duration ROUND_TRIP = Duration.ofMillis(5);
    private static final int HOT_WRITERS = 4;

    private final PrintStream out;
    private final List<Shape> shapes;
    private final int rows;

    /** Shapes that can share servers are declared consecutively. */
    private enum Shape {
        ALL(RebalanceLayout.ALL),
        TINY(RebalanceLayout.ALL),
        ORDERS(RebalanceLayout.ALL),
        WIDE(RebalanceLayout.ALL),
        BLOBS(RebalanceLayout.ALL),
        JSON(RebalanceLayout.ALL),
        UUID(RebalanceLayout.ALL),
        COMPOSITE(RebalanceLayout.ALL),
        UNINDEXED(RebalanceLayout.ALL),
        INDEXED(RebalanceLayout.ALL),
        TABLES(RebalanceLayout.ALL),
        HOT(RebalanceLayout.ALL),
        DELAYED(RebalanceLayout.ALL),
        UNCACHED(RebalanceLayout.ALL),
        THIRD(RebalanceLayout.THIRD),
        SPLIT(RebalanceLayout.SPLIT),
        FOURTH(RebalanceLayout.FOURTH);

        final RebalanceLayout layout;

        Shape(RebalanceLayout layout) {
            this.layout = layout;
        }

        boolean canShareServersWith(Shape other) {
            return layout == other.layout && (this == UNCACHED) == (other == UNCACHED);
        }
    }

    ShapesBench(BenchOptions options, PrintStream out) {
        this.out = out;
        Shape selectedShape = options.readEnum("--case", Shape.ALL);
        this.shapes = selectedShape == Shape.ALL
                ? List.copyOf(EnumSet.complementOf(EnumSet.of(Shape.ALL)))
                : List.of(selectedShape);
        this.rows = options.readInt("--rows", 200_000, 2000, 1_000_000_000);
        options.requireAllRead();
    }

    private List<SyntheticTable> createTables(Shape shape) {
        SyntheticTable orders = SyntheticTable.orders("orders", rows);
        return switch (shape) {
            case TINY -> List.of(SyntheticTable.orders("orders", 1000));
            case WIDE -> List.of(SyntheticTable.wide(rows / 20));
            case BLOBS -> List.of(SyntheticTable.blobs(rows / 2000));
            case JSON -> List.of(SyntheticTable.json(rows / 4));
            case UUID ->
                List.of(orders.withReplacements(
                        "id BIGINT", "id CHAR(36)", "n,", "LOWER(BIN_TO_UUID(LEFT(UNHEX(SHA2(n, 256)), 16))),"));
            case COMPOSITE ->
                List.of(orders.withReplacements(
                        "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL",
                        "id BIGINT, user_id BIGINT, PRIMARY KEY (user_id, id)",
                        "",
                        ""));
            case UNINDEXED -> List.of(orders.withIndexes());
            case INDEXED ->
                List.of(orders.withIndexes(
                        "user_id, created_at", "sku", "status, amount", "created_at", "updated_at", "note"));
            case TABLES -> SyntheticTable.manyOrderTables(Math.min(500, rows / 400), 200);
            default -> List.of(orders);
        };
    }

    void run() throws IOException {
        for (int index = 0; index < shapes.size(); ) {
            Shape firstShape = shapes.get(index);
            try (BenchEnvironment environment = new BenchEnvironment(
                    firstShape.layout,
                    true,
                    false,
                    firstShape == Shape.UNCACHED ? "--innodb-buffer-pool-size=16M" : BenchEnvironment.BUFFER_POOL)) {
                if (index == 0) {
                    out.printf(
                            "%s%nSeconds; ratio is the time of mysqldump | mysql divided by that of copy and index.%n%n",
                            environment.describe());
                    out.printf(
                            ROW_FORMAT,
                            "",
                            "rows",
                            "start",
                            "copy",
                            "index",
                            "follow",
                            "verify",
                            "switch",
                            "apply",
                            "rollback",
                            "cleanup",
                            "ratio");
                }
                while (index < shapes.size() && shapes.get(index).canShareServersWith(firstShape)) {
                    measureShape(environment, shapes.get(index++));
                }
            }
        }
        out.printf("%nAfter each rebalance, the targets' rows and indexes matched the sources'.%n");
    }

    private void measureShape(BenchEnvironment environment, Shape shape) throws IOException {
        environment.populateSources(createTables(shape), 1);
        Map<String, SlotSet> slots = environment.resetCluster();
        double mysqldumpSeconds = DumpTool.MYSQLDUMP.run(environment, slots, 1).wallSeconds();
        new ExpectedTableContents(environment, slots).verifyTargets("mysqldump");
        environment.setNetworkLatency(shape == Shape.DELAYED ? ROUND_TRIP : Duration.ZERO);
        environment.resetCluster();
        ShellLauncher shell = new ShellLauncher(environment);
        ShellLauncher.CommandResult apply;
        try (ConcurrentWriteLoad writers =
                shape == Shape.HOT ? new ConcurrentWriteLoad(environment, HOT_WRITERS, 1) : null) {
            apply = shell.run("rebalance apply");
        }
        ShellLauncher.CommandResult rollback = shell.run("rebalance rollback");
        ExpectedTableContents contents = new ExpectedTableContents(environment, slots);
        shell.run("rebalance switch");
        ShellLauncher.CommandResult cleanup = shell.run("rebalance cleanup");
        contents.verifyTargets("the rebalance");
        environment.setNetworkLatency(Duration.ZERO);
        Stream<String> seconds = Stream.of(
                        apply.sumSteps(ShellLauncher.START, "check"),
                        apply.sumSteps("announce", "copy"),
                        apply.sumSteps("index"),
                        apply.sumSteps("follow"),
                        apply.sumSteps("verify"),
                        apply.sumSteps("switch"),
                        apply.total(),
                        rollback.total(),
                        cleanup.total())
                .map(cost -> String.format(Locale.ROOT, "%.1f", cost.wallSeconds()));
        out.printf(
                ROW_FORMAT,
                Streams.concat(
                                Stream.of(
                                        shape.name().toLowerCase(Locale.ROOT),
                                        String.format(Locale.ROOT, "%,d", apply.getLongField("rowsCopied"))),
                                seconds,
                                Stream.of(
                                        shape == Shape.HOT || shape == Shape.DELAYED
                                                ? ""
                                                : String.format(
                                                        Locale.ROOT,
                                                        "%.2f",
                                                        mysqldumpSeconds / apply.getPhaseSeconds("copy"))))
                        .toArray());
    }
}
