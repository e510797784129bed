package io.ringshift.bench;

import com.google.common.collect.Iterables;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.MysqlServer;
import java.io.IOException;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;

/** Benchmarks catching up on a backlog of sysbench writes, compared with a native MySQL replica. */
final class FollowBench {
    private static final int TABLES = 4;

    /** Two updates, a delete and an insert. */
    private static final int CHANGES_PER_TRANSACTION = 4;

    private final PrintStream out;
    private final int rows;
    private final int transactions;
    private final int repeats;

    FollowBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.rows = options.readInt("--rows", 400_000, 1000, 1_000_000_000);
        this.transactions = options.readInt("--transactions", 50_000, 100, 100_000_000);
        this.repeats = options.readInt("--repeats", 3, 1, 100);
        options.requireAllRead();
    }

    void run() throws IOException {
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.ALL, true, false);
                BenchServer replica = environment.startExtraServer("replica", "--replica-parallel-workers=32")) {
            out.println(environment.describe());
            MysqlServer source = environment.getSource().mysql();
            BinlogPosition start =
                    BinlogPosition.readCurrent(environment.getSource().connection());
            replica.connection()
                    .update(
                            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = ?, SOURCE_PORT = ?, SOURCE_USER = ?, SOURCE_PASSWORD = ?, GET_SOURCE_PUBLIC_KEY = 1, SOURCE_LOG_FILE = ?, SOURCE_LOG_POS = ?",
                            source.host(),
                            source.port(),
                            source.user(),
                            source.password(),
                            start.file(),
                            start.offset());
            runSysbench(source, "--threads=2", "prepare");
            environment.useExistingTables(IntStream.rangeClosed(1, TABLES)
                    .mapToObj(i -> new SyntheticTable("sbtest" + i, "id", "", 0, ""))
                    .toList());
            Map<String, SlotSet> slots = environment.resetCluster();
            ShellLauncher shell = new ShellLauncher(environment);
            shell.run("rebalance apply --hold");
            measureReplicaCatchUp(environment, replica);
            out.printf(
                    Locale.ROOT,
                    "oltp_write_only on %,d rows, %,d row changes per round%n%n%-24s%s%n",
                    rows,
                    CHANGES_PER_TRANSACTION * transactions,
                    "",
                    TimeUsage.HEADING);
            List<Double> ringshiftSeconds = new ArrayList<>();
            List<Double> secondsFromLaunch = new ArrayList<>();
            List<Double> replicaSeconds = new ArrayList<>();
            for (int round = 0; round < repeats; round++) {
                runSysbench(
                        source,
                        "--threads=16",
                        "--events=" + transactions,
                        "--time=0",
                        "--rand-type=uniform",
                        "--rand-seed=" + (round + 1),
                        "run");
                for (boolean isRingshift : BenchStatistics.rotateForRound(List.of(true, false), round)) {
                    if (isRingshift) {
                        ShellLauncher.CommandResult run = shell.run("rebalance resume");
                        ringshiftSeconds.add(run.getPhaseSeconds("follow"));
                        secondsFromLaunch.add(
                                run.sumSteps(ShellLauncher.START, "follow").wallSeconds());
                        out.printf(
                                "%-24s%s%n", "ringshift", run.sumSteps("follow").formatColumns());
                    } else {
                        replicaSeconds.add(measureReplicaCatchUp(environment, replica));
                        out.printf(
                                Locale.ROOT, "%-24s%8.1f%n", "replica, 32 workers", Iterables.getLast(replicaSeconds));
                    }
                }
                ExpectedTableContents contents = new ExpectedTableContents(environment, slots);
                contents.verifyTargets("ringshift's replication");
                contents.verifyServer(replica, environment.getTargets().get(0), "native replication");
            }
            out.printf("%nBoth matched the source's rows. Median (minimum, maximum) of %d rounds:%n", repeats);
            out.printf(
                    "  row changes per second  %s%n",
                    BenchStatistics.formatRatio(
                            "%,.0f",
                            Collections.nCopies(repeats, (double) CHANGES_PER_TRANSACTION * transactions),
                            ringshiftSeconds));
            out.printf(
                    "  speedup over replica    %s; from launch %s%n",
                    BenchStatistics.formatRatio("%.2f", replicaSeconds, ringshiftSeconds),
                    BenchStatistics.formatRatio("%.2f", replicaSeconds, secondsFromLaunch));
        }
    }

    /** Lets the replica apply all that the source has logged, and returns the seconds that took. */
    private static double measureReplicaCatchUp(BenchEnvironment environment, BenchServer replica) {
        BinlogPosition end = BinlogPosition.readCurrent(environment.getSource().connection());
        long startNanos = System.nanoTime();
        replica.connection().update("START REPLICA");
        if (replica.connection()
                .queryString("SELECT SOURCE_POS_WAIT(?, ?)", end.file(), end.offset())
                .isEmpty()) {
            throw RingshiftException.failed(
                    ErrorCode.SERVER_ERROR, "Replication stopped before " + end.file() + ":" + end.offset() + ".");
        }
        double seconds = (System.nanoTime() - startNanos) / 1e9;
        replica.connection().update("STOP REPLICA");
        return seconds;
    }

    private void runSysbench(MysqlServer server, String... arguments) throws IOException {
        List<String> allArguments =
                new ArrayList<>(List.of("oltp_write_only", "--tables=" + TABLES, "--table-size=" + rows / TABLES));
        allArguments.addAll(List.of(arguments));
        new Sysbench(server, server.port(), BenchServer.DATABASE).run(allArguments);
    }
}
