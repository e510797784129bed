package io.ringshift.bench;

import io.ringshift.idgen.DatedIds;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.SegmentIds;
import io.ringshift.idgen.SlottedIds;
import io.ringshift.idgen.SnowflakeId;
import io.ringshift.idgen.SnowflakeIds;
import io.ringshift.idgen.ZooKeeperTrust;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import java.io.PrintStream;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntToDoubleFunction;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import me.ahoo.cosid.segment.SegmentChainId;

/**
 * Benchmarks the ID generators in one JVM, in short alternating samples, with ranges and leases from a real ZooKeeper.
 */
final class IdBench {
    private static final int WARM_UP_ROUNDS = 3;
    /** Number of IDs that a thread generates between clock reads. */
    private static final int BATCH_SIZE = 4096;

    private static final String PEER = "CosId, step 10,000";
    private static final String TUNED_PEER = "CosId, step 100,000,000";
    private static final long LARGE_STEP = 100_000_000;
    private static final double LAYOUT_LIMIT = SnowflakeId.SEQUENCES * 1000 / 1e6;

    private final PrintStream out;
    private final int rounds;
    private final long sampleNanos;
    private final ExecutorService executor = Executors.newFixedThreadPool(2);

    /**
     * A benchmarked generator. {@code batch} has its own loop, so that the call site is monomorphic for the JIT
     * compiler; it returns the sum of the IDs.
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record GeneratorCase(String name, LongSupplier batch, double[] rates) {}

    /** Prevents dead-code elimination of the generated IDs. */
    private final AtomicLong sink = new AtomicLong();

    IdBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.rounds = options.readInt("--rounds", 15, 1, 1000);
        this.sampleNanos = TimeUnit.MILLISECONDS.toNanos(options.readInt("--millis", 300, 10, 60_000));
        options.requireAllRead();
    }

    void run() {
        try (EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
                RingStore store = RingStore.connect(zooKeeper.connectString(), "bench")) {
            IdTags tags = createTagOfEachType(store);
            try (SegmentIds segment = tags.open("segment");
                    SegmentChainId defaultStepPeer = new SegmentChainId(new MemoryDistributor(IdTags.DEFAULT_STEP));
                    SegmentChainId largeStepPeer = new SegmentChainId(new MemoryDistributor(LARGE_STEP));
                    SlottedIds slotted = tags.openSlotted("slotted");
                    SnowflakeIds snowflake = tags.openSnowflake("snowflake");
                    DatedIds dated = tags.openDated("dated")) {
                List<GeneratorCase> generators = List.of(
                        createCase("segment", () -> generateBatch(segment)),
                        createCase(PEER, () -> generateBatch(defaultStepPeer)),
                        createCase(TUNED_PEER, () -> generateBatch(largeStepPeer)),
                        createCase("slotted", () -> generateBatch(slotted)),
                        createCase("slotted, by key", () -> generateBatchByKey(slotted)),
                        createCase("snowflake", () -> generateBatch(snowflake)),
                        createCase("dated", () -> generateBatch(dated)));
                for (int threadCount = 1; threadCount <= 2; threadCount++) {
                    runRounds(generators, threadCount);
                    printReport(generators, threadCount);
                }
            }
        } finally {
            executor.shutdownNow();
        }
    }

    /** Creates one ID sequence of each type, named after the type, with the default step or lease. */
    static IdTags createTagOfEachType(RingStore store) {
        new ZooKeeperTrust(store).setGranted(true);
        IdTags tags = new IdTags(store);
        tags.create("segment", 1, IdTags.DEFAULT_STEP, Long.MAX_VALUE);
        tags.createSlotted("slotted", 1, IdTags.DEFAULT_STEP);
        tags.createSnowflake("snowflake", IdTags.DEFAULT_LEASE);
        tags.createDated("dated", IdTags.DEFAULT_LEASE);
        return tags;
    }

    private GeneratorCase createCase(String name, LongSupplier batch) {
        return new GeneratorCase(name, batch, new double[rounds]);
    }

    private void runRounds(List<GeneratorCase> generators, int threadCount) {
        for (int round = -WARM_UP_ROUNDS; round < rounds; round++) {
            for (GeneratorCase generator : BenchStatistics.rotateForRound(generators, round)) {
                generator.rates()[Math.max(0, round)] = measureRate(generator, threadCount);
            }
        }
    }

    /** Millions of IDs a second, of all threads together. */
    private double measureRate(GeneratorCase generator, int threadCount) {
        long startNanos = System.nanoTime();
        List<CompletableFuture<Long>> generatedCounts = Stream.generate(() -> CompletableFuture.supplyAsync(
                        () -> generateUntil(generator, startNanos + sampleNanos), executor))
                .limit(threadCount)
                .toList();
        return generatedCounts.stream().mapToLong(CompletableFuture::join).sum()
                * 1e3
                / (double) (System.nanoTime() - startNanos);
    }

    private long generateUntil(GeneratorCase generator, long deadline) {
        long ids = 0;
        long sum = 0;
        do {
            sum += generator.batch().getAsLong();
            ids += BATCH_SIZE;
        } while (System.nanoTime() - deadline < 0);
        sink.addAndGet(sum);
        return ids;
    }

    private void printReport(List<GeneratorCase> generators, int threadCount) {
        out.printf(
                "%d thread%s: millions of IDs per second, median (quartiles) of %d rounds%n",
                threadCount, threadCount == 1 ? "" : "s", rounds);
        generators.forEach(
                generator -> printRow(generator.name(), round -> generator.rates()[round]));
        IntToDoubleFunction fasterPeer =
                round -> Math.max(getRate(generators, PEER, round), getRate(generators, TUNED_PEER, round));
        printRow(
                "segment / faster CosId",
                round -> getRate(generators, "segment", round) / fasterPeer.applyAsDouble(round));
        printRow("snowflake / its limit", round -> getRate(generators, "snowflake", round) / LAYOUT_LIMIT);
    }

    private static double getRate(List<GeneratorCase> generators, String name, int round) {
        return generators.stream()
                .filter(generator -> generator.name().equals(name))
                .findFirst()
                .orElseThrow()
                .rates()[round];
    }

    private void printRow(String name, IntToDoubleFunction valueForRound) {
        out.printf(
                "  %-26s %s%n",
                name, BenchStatistics.formatQuartiles("%.3f", BenchStatistics.collectByRound(rounds, valueForRound)));
    }

    private static long generateBatch(SegmentIds ids) {
        long sum = 0;
        for (int i = 0; i < BATCH_SIZE; i++) {
            sum += ids.next();
        }
        return sum;
    }

    private static long generateBatch(SegmentChainId ids) {
        long sum = 0;
        for (int i = 0; i < BATCH_SIZE; i++) {
            sum += ids.generate();
        }
        return sum;
    }

    private static long generateBatch(SlottedIds ids) {
        long sum = 0;
        for (int i = 0; i < BATCH_SIZE; i++) {
            sum += ids.nextInSlot(i);
        }
        return sum;
    }

    private static long generateBatchByKey(SlottedIds ids) {
        long sum = 0;
        for (int i = 0; i < BATCH_SIZE; i++) {
            sum += ids.nextForKey(1_000_000L + i);
        }
        return sum;
    }

    private static long generateBatch(SnowflakeIds ids) {
        long sum = 0;
        for (int i = 0; i < BATCH_SIZE; i++) {
            sum += ids.next();
        }
        return sum;
    }

    private static long generateBatch(DatedIds ids) {
        long sum = 0;
        for (int i = 0; i < BATCH_SIZE; i++) {
            sum += ids.nextInSlot(1, i).hashCode();
        }
        return sum;
    }
}
