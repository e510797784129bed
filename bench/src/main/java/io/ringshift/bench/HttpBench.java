package io.ringshift.bench;

import com.google.common.net.HostAndPort;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.ringshift.idgen.IdTags;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.worker.IdHttpHandler;
import io.ringshift.worker.http.EndpointHandler;
import io.ringshift.worker.http.HttpAccessPolicy;
import io.ringshift.worker.http.HttpReply;
import io.ringshift.worker.http.HttpServer;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.IntToDoubleFunction;

/**
 * Benchmarks the worker's HTTP ID endpoints in short alternating samples, compared with a no-op handler on the same
 * server.
 */
final class HttpBench {
    private static final int WARM_UP_ROUNDS = 5;
    private static final String IDS = "\"ids\":[\"";
    private static final Case EMPTY = new Case("empty handler", "/empty", "");
    private static final List<Case> CASES = List.of(
            EMPTY,
            new Case("segment", "/ids/segment", IDS),
            new Case("slotted, by key", "/ids/slotted?key=1234567", IDS),
            new Case("snowflake", "/ids/snowflake", IDS),
            new Case("dated, by key", "/ids/dated?key=1234567&business=7", IDS),
            new Case("segment, 100 at once", "/ids/segment?count=100", IDS));

    private final PrintStream out;
    private final int rounds;
    private final int connections;
    private final long sampleNanos;
    private final String token = UUID.randomUUID().toString();
    private final Map<Case, List<Sample>> samples = new HashMap<>();

    private record Case(String name, String path, String expected) {}

    private record Sample(HttpLoad.Result load, double serverMicros) {}

    HttpBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.rounds = options.readInt("--rounds", 15, 1, 1000);
        this.sampleNanos = TimeUnit.MILLISECONDS.toNanos(options.readInt("--millis", 300, 10, 10_000));
        this.connections = options.readInt("--connections", 16, 1, HttpServer.MAX_CONNECTIONS);
        options.requireAllRead();
    }

    void run() throws IOException {
        try (EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
                RingStore store = RingStore.connect(zooKeeper.connectString(), "bench")) {
            store.init();
            Topology topology = store.read();
            IdTags tags = IdBench.createTagOfEachType(store);
            HttpReply emptyReply = new HttpReply(200, "text/plain", new byte[0]);
            EndpointHandler empty = (rest, query) -> CompletableFuture.completedFuture(emptyReply);
            PrometheusRegistry metrics = new PrometheusRegistry();
            HttpAccessPolicy access = new HttpAccessPolicy(HostAndPort.fromParts("127.0.0.1", 0), token);
            try (IdHttpHandler ids = new IdHttpHandler(tags, () -> topology, metrics);
                    HttpServer server = new HttpServer(access, Map.of("/ids", ids, "/empty", empty), metrics);
                    HttpLoad load = new HttpLoad(server.getAddress(), connections)) {
                runRounds(load);
            }
        }
        printReport();
    }

    private void runRounds(HttpLoad load) throws IOException {
        long serverThreadId = Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith(HttpServer.THREAD_NAME))
                .findFirst()
                .orElseThrow()
                .getId();
        for (int round = -WARM_UP_ROUNDS; round < rounds; round++) {
            for (Case benchCase : BenchStatistics.rotateForRound(CASES, round)) {
                long cpuNanosBefore = ManagementFactory.getThreadMXBean().getThreadCpuTime(serverThreadId);
                HttpLoad.Result result = load.run(benchCase.path(), token, benchCase.expected(), sampleNanos);
                long cpuNanos = ManagementFactory.getThreadMXBean().getThreadCpuTime(serverThreadId) - cpuNanosBefore;
                if (round >= 0) {
                    samples.computeIfAbsent(benchCase, first -> new ArrayList<>())
                            .add(new Sample(result, cpuNanos / 1e3 / result.requests()));
                }
            }
        }
    }

    private void printReport() {
        out.printf("%d connections; medians of %d rounds, with the quartiles of the ratio%n", connections, rounds);
        out.printf(
                "  %-22s %11s %8s %14s   %s%n", "", "requests/s", "p99 µs", "server CPU µs", "ratio to empty handler");
        for (Case benchCase : CASES) {
            List<Double> ratios = BenchStatistics.collectByRound(
                    rounds,
                    round -> getSample(benchCase, round).load().perSecond()
                            / getSample(EMPTY, round).load().perSecond());
            out.printf(
                    Locale.ROOT,
                    "  %-22s %,11.0f %8.0f %14.1f   %s%n",
                    benchCase.name(),
                    computeMedian(round -> getSample(benchCase, round).load().perSecond()),
                    computeMedian(round -> getSample(benchCase, round).load().p99Micros()),
                    computeMedian(round -> getSample(benchCase, round).serverMicros()),
                    BenchStatistics.formatQuartiles("%.2f", ratios));
        }
    }

    private Sample getSample(Case benchCase, int round) {
        return Objects.requireNonNull(samples.get(benchCase)).get(round);
    }

    private double computeMedian(IntToDoubleFunction valueForRound) {
        return BenchStatistics.computeMedian(BenchStatistics.collectByRound(rounds, valueForRound));
    }
}
