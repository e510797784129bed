package io.ringshift.bench;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.ringshift.bench.ProxyHarness.Contender;
import io.ringshift.bench.ProxyHarness.Sample;
import io.ringshift.bench.ProxyHarness.SysbenchWorkload;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;

/** Runs sysbench through {@code ringshift proxy}, HAProxy and ShardingSphere-Proxy, and compares them in each round. */
final class ProxyBench {
    private static final int WARM_UP_STEP_SECONDS = 5;

    /** Few threads leave CPU time for the JIT compiler, which shortens the warm-up. */
    private static final int WARM_UP_THREAD_COUNT = 2;

    /** A step that exceeds the best earlier throughput by this factor continues the warm-up. */
    private static final double RISING_THROUGHPUT_FACTOR = 1.03;

    /** So does a step in which the JIT compiler uses more than this fraction of the process's CPU time. */
    private static final double BUSY_COMPILER_FRACTION = 0.1;

    private enum TlsMode {
        OFF,
        ON
    }

    private final PrintStream out;
    private final Set<SysbenchWorkload> workloads;
    private final Set<TlsMode> tlsModes;
    private final Set<Contender> contenders;
    private final int rowCount;
    private final int threadCount;
    private final int rounds;
    private final int sampleSeconds;
    private final int maxWarmUpSeconds;
    private final Optional<String> profileDirectory;

    ProxyBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.workloads = options.readEnumSet("--case", SysbenchWorkload.class);
        this.tlsModes = options.readEnumSet("--tls", TlsMode.class);
        this.contenders = options.readEnumSet("--peers", Contender.class);
        contenders.add(Contender.RINGSHIFT);
        this.rowCount = options.readInt("--rows", 100_000, 1000, 100_000_000);
        this.threadCount = options.readInt("--threads", 8, 1, 32);
        this.rounds = options.readInt("--rounds", 4, 1, 1000);
        this.sampleSeconds = options.readInt("--seconds", 2, 1, 3600);
        this.maxWarmUpSeconds = options.readInt("--warm-up", 40, 0, 3600);
        this.profileDirectory = options.readString("--profile");
        options.requireAllRead();
    }

    void run() throws IOException {
        Path tempDirectory = Files.createTempDirectory("ringshift-bench-");
        try {
            for (TlsMode tlsMode : tlsModes) {
                try (ProxyHarness harness = new ProxyHarness(tlsMode == TlsMode.ON, rowCount, tempDirectory)) {
                    out.println(harness.describe());
                    harness.start(contenders, profileDirectory);
                    for (SysbenchWorkload workload : workloads) {
                        out.printf(
                                Locale.ROOT,
                                "%n%s, %,d rows, %d threads, TLS %s%n",
                                workload.script,
                                rowCount,
                                threadCount,
                                tlsMode.name().toLowerCase(Locale.ROOT));
                        compareContenders(harness, workload);
                    }
                    out.printf("%nAfter every run, each server had its initial row count.%n%n");
                }
            }
        } finally {
            MoreFiles.deleteRecursively(tempDirectory, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }

    private void compareContenders(ProxyHarness harness, SysbenchWorkload workload) throws IOException {
        List<Contender> measured = new ArrayList<>(contenders);
        if (workload == SysbenchWorkload.POINT && measured.contains(Contender.SHARDINGSPHERE)) {
            // The workload has no transactions.
            measured.remove(Contender.SHARDINGSPHERE_LOCAL);
        }
        for (Contender contender : measured) {
            warmUp(harness, contender, workload);
        }
        ListMultimap<Contender, Sample> samples = ArrayListMultimap.create();
        for (int round = 0; round < rounds; round++) {
            for (Contender contender : BenchStatistics.rotateForRound(measured, round)) {
                samples.put(contender, harness.measure(contender, workload, threadCount, sampleSeconds));
            }
        }
        out.printf(
                "  %-34s%16s%10s%8s%8s%8s%n",
                "medians, for each " + workload.eventName, "per second", "CPU µs", "JIT µs", "p95 ms", "errors");
        measured.forEach(contender -> printMedians(contender, samples.get(contender)));
        for (Contender peer : measured.subList(1, measured.size())) {
            Function<Function<Sample, Double>, String> formatRatio = metric -> BenchStatistics.formatRatio(
                    "%.2f",
                    Lists.transform(samples.get(Contender.RINGSHIFT), metric::apply),
                    Lists.transform(samples.get(peer), metric::apply));
            out.printf(
                    "  ringshift over %-34s CPU %s, throughput %s%n",
                    peer.title + ":",
                    formatRatio.apply(Sample::getCpuMicrosPerEvent),
                    formatRatio.apply(sample -> sample.report().getEventsPerSecond()));
        }
    }

    /** Runs {@code workload} until throughput stops rising and the JIT compiler is idle, or until the time limit. */
    private void warmUp(ProxyHarness harness, Contender contender, SysbenchWorkload workload) throws IOException {
        if (contender == Contender.HAPROXY
                || (contender == Contender.SHARDINGSPHERE_LOCAL && contenders.contains(Contender.SHARDINGSPHERE))) {
            // The process needs no compilation, or has just been warmed up.
            harness.measure(contender, workload, threadCount, 1);
            return;
        }
        List<Double> rates = new ArrayList<>();
        int elapsedSeconds = 0;
        boolean isStable = false;
        while (!isStable && elapsedSeconds < maxWarmUpSeconds) {
            int stepSeconds = Math.min(WARM_UP_STEP_SECONDS, maxWarmUpSeconds - elapsedSeconds);
            Sample sample = harness.measure(contender, workload, WARM_UP_THREAD_COUNT, stepSeconds);
            double rate = sample.report().getEventsPerSecond();
            isStable = !rates.isEmpty()
                    && rate < Collections.max(rates) * RISING_THROUGHPUT_FACTOR
                    && sample.compilerCpuSeconds() < sample.cpuSeconds() * BUSY_COMPILER_FRACTION;
            rates.add(rate);
            elapsedSeconds += stepSeconds;
        }
        out.printf(
                "  %s warmed up for %d s, %s: %s per second%n",
                contender.title,
                elapsedSeconds,
                isStable ? "until stable" : "the limit of --warm-up",
                Lists.transform(rates, Math::round));
    }

    private void printMedians(Contender contender, List<Sample> samples) {
        Function<Function<Sample, Double>, Double> computeMedian =
                metric -> BenchStatistics.computeMedian(Lists.transform(samples, metric::apply));
        out.printf(
                Locale.ROOT,
                "  %-34s%16.0f%10.1f%8.1f%8.2f%8d%n",
                contender.title,
                computeMedian.apply(sample -> sample.report().getEventsPerSecond()),
                computeMedian.apply(Sample::getCpuMicrosPerEvent),
                computeMedian.apply(Sample::getCompilerMicrosPerEvent),
                computeMedian.apply(sample -> sample.report().getP95Millis()),
                samples.stream()
                        .mapToLong(sample -> sample.report().getRetryCount())
                        .sum());
    }
}
