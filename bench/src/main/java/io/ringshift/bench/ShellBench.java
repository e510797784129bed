package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ListMultimap;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotBalancedPlanner;
import io.ringshift.ring.Topology;
import java.io.IOException;
import java.io.PrintStream;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooKeeper;

/** Times short commands from launch to exit, against a JVM that only reads one node from ZooKeeper. */
final class ShellBench {
    private static final int SHARD_COUNT = 1000;
    private static final int ID_COUNT = 1_000_000;
    private static final String BARE = "a bare JVM";

    private final PrintStream out;
    private final int repeats;

    ShellBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.repeats = options.readInt("--repeats", 10, 1, 1000);
        options.requireAllRead();
    }

    void run() throws IOException {
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.THIRD, true, false)) {
            out.println(environment.describe());
            environment.populateSources(List.of(SyntheticTable.orders("orders", 1000)), 1);
            environment.resetCluster();
            ShellLauncher shell = new ShellLauncher(environment);
            shell.run("id create orders");
            measureCommands(
                    environment,
                    ImmutableMap.of(
                            "ring show",
                            shell.createProcessBuilder("ring show"),
                            "id next --count " + ID_COUNT,
                            shell.createProcessBuilder("id next orders --count " + ID_COUNT)));
            // The new cluster takes over the database, in which the first one records its ID reservations.
            environment.resetCluster();
            addManyShards(environment);
            measureCommands(
                    environment,
                    Map.of("rebalance plan, " + SHARD_COUNT + " shards", shell.createProcessBuilder("rebalance plan")));
        }
    }

    private void measureCommands(BenchEnvironment environment, Map<String, ProcessBuilder> shellCommands)
            throws IOException {
        Map<String, ProcessBuilder> commands = new LinkedHashMap<>();
        commands.put(
                BARE,
                Subprocesses.createJvmBuilder(
                        environment,
                        Bare.class.getName(),
                        environment.getZooKeeperAddress(),
                        "/ringshift/" + environment.getClusterName() + "/topology"));
        commands.putAll(shellCommands);
        Map<String, Predicate<String>> checks = Map.of(
                "id",
                output -> output.lines().distinct().count() == ID_COUNT,
                "rebalance",
                output -> output.contains(" of 16,384 slots move"));
        ListMultimap<String, Double> seconds = ArrayListMultimap.create();
        for (int round = 0; round < repeats; round++) {
            for (Map.Entry<String, ProcessBuilder> command :
                    BenchStatistics.rotateForRound(List.copyOf(commands.entrySet()), round)) {
                seconds.put(
                        command.getKey(),
                        measureCommand(
                                command.getValue(),
                                checks.getOrDefault(
                                        command.getKey().replaceFirst(" .*", ""), output -> output.contains("s0"))));
            }
        }
        out.printf(
                "%nMedian (minimum, maximum) of %d rounds%n%-32s%-24s%s%n",
                repeats, "", "seconds", "ratio to the bare JVM");
        commands.keySet()
                .forEach(title -> out.printf(
                        "%-32s%-24s%s%n",
                        title,
                        BenchStatistics.formatMedianAndRange("%.2f", seconds.get(title)),
                        BenchStatistics.formatRatio("%.2f", seconds.get(title), seconds.get(BARE))));
    }

    /** Expands the cluster to 1,000 shards plus one empty shard. Only the shards that the plan reads get a database. */
    private static void addManyShards(BenchEnvironment environment) {
        try (RingStore store = RingStore.connect(environment.getZooKeeperAddress(), environment.getClusterName())) {
            IntFunction<Shard> shard =
                    i -> Shard.of("s" + i, environment.getSource().mysql().url("shop_" + i), 1);
            store.update(current -> current.next(draft -> IntStream.range(1, SHARD_COUNT)
                    .mapToObj(shard)
                    .forEach(draft.put(current.getHomeShard().withWeight(1))::put)));
            store.update(current -> current.next(
                    draft -> SlotBalancedPlanner.plan(current.getShards()).forEach(draft::apply)));
            Topology expandedTopology =
                    store.update(current -> current.next(draft -> draft.put(shard.apply(SHARD_COUNT))));
            SlotBalancedPlanner.plan(expandedTopology.getShards()).stream()
                    .map(move -> "shop_" + move.from().substring(1))
                    .distinct()
                    .forEach(database -> environment
                            .getSource()
                            .mysql()
                            .execute(
                                    "",
                                    "CREATE DATABASE " + database,
                                    "CREATE TABLE " + database + ".orders LIKE shop.orders",
                                    "INSERT INTO " + database + ".orders TABLE shop.orders"));
        }
    }

    private static double measureCommand(ProcessBuilder builder, Predicate<String> isExpectedOutput)
            throws IOException {
        long startNanos = System.nanoTime();
        Process process = builder.redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        int status = Subprocesses.waitForExit(process);
        double seconds = (System.nanoTime() - startNanos) / 1e9;
        if (status != 0 || !isExpectedOutput.test(output)) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "Unexpected command result (exit code " + status + "): " + Ascii.truncate(output, 1000, "..."));
        }
        return seconds;
    }

    /** Uses ZooKeeper's own client and nothing else. */
    static final class Bare {
        private Bare() {}

        public static void main(String[] arguments) throws IOException, InterruptedException, KeeperException {
            System.out.println(new String(
                    new ZooKeeper(arguments[0], 10_000, event -> {}).getData(arguments[1], false, null), UTF_8));
            Runtime.getRuntime().halt(0);
        }
    }
}
