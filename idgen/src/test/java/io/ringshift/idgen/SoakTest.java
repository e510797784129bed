package io.ringshift.idgen;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.idgen.IdGeneratorProcess.Kind;
import io.ringshift.idgen.IdGeneratorProcess.Run;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Four processes generate IDs of every type under kills, pauses, clock steps and ZooKeeper restarts. */
@Tag("long")
class SoakTest {
    private static final Duration LEASE = Duration.ofSeconds(2);
    private static final Map<Kind, Long> MIN_ID_COUNTS = Map.of(
            Kind.SEGMENT,
            100_000_000L,
            Kind.SLOTTED,
            100_000_000L,
            Kind.SNOWFLAKE,
            100_000_000L,
            Kind.DATED,
            10_000_000L);
    private static final int MIN_ROUNDS = 4;

    private final EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
    private final Random random = new Random(1);
    private final List<Child> allChildren = new ArrayList<>();
    private final List<Child> running = new ArrayList<>();

    @TempDir
    Path directory;

    private record Child(Process process, String filePrefix) {
        long getBytesWritten() {
            assertThat(process.isAlive()).as("%s is alive", filePrefix).isTrue();
            return Path.of(filePrefix + ".all").toFile().length();
        }

        void awaitProgress() {
            long before = getBytesWritten();
            await().atMost(Duration.ofMinutes(2)).until(() -> getBytesWritten() > before + 20 * Run.BYTES);
        }

        void sendSignal(String name) throws IOException, InterruptedException {
            assertThat(new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid())
                            .start()
                            .waitFor())
                    .isZero();
        }

        void setClockOffset(long millis) throws IOException {
            process.getOutputStream().write((millis + "\n").getBytes(UTF_8));
            process.getOutputStream().flush();
        }

        /** A kill may have cut the last run short. */
        List<Run> readRuns() throws IOException {
            List<Run> runs = new ArrayList<>();
            for (String thread : List.of(".all", ".counted")) {
                ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(Path.of(filePrefix + thread)));
                while (bytes.remaining() >= Run.BYTES) {
                    runs.add(Run.read(bytes));
                }
            }
            return runs;
        }
    }

    @AfterEach
    void stop() {
        allChildren.forEach(child -> child.process().destroyForcibly().onExit().join());
        zooKeeper.close();
    }

    @Test
    void noIdIsIssuedTwice() throws Exception {
        try (RingStore store = RingStore.connect(zooKeeper.connectString(), "soak")) {
            new ZooKeeperTrust(store).setGranted(true);
            IdTags tags = new IdTags(store);
            tags.create("segment", 1, 500, Long.MAX_VALUE);
            tags.createSlotted("slotted", 1, 500);
            tags.createSnowflake("snowflake", LEASE);
            tags.createDated("dated", LEASE);
        }
        for (int i = 0; i < 4; i++) {
            running.add(start());
        }
        int rounds = 0;
        for (; rounds < MIN_ROUNDS || !hasMinimumCounts(countIds()); rounds++) {
            suspendUntilLeaseExpires(rounds % 4, (rounds + 1) % 4);
            stepClocks();
            restartZooKeeper(rounds % 2 == 0 ? Duration.ofSeconds(12) : Duration.ZERO);
        }
        running.forEach(SoakTest::kill);

        List<Run> runs = new ArrayList<>();
        for (Child child : allChildren) {
            runs.addAll(child.readRuns());
        }
        assertThat(findDuplicates(runs)).isEmpty();
        // Verifies that the check detects a single duplicate ID.
        Run sample = runs.get(0);
        runs.add(new Run(sample.kind(), sample.prefix(), sample.first() + sample.count() - 1, 1));
        assertThat(findDuplicates(runs)).hasSize(1);

        Map<Kind, Long> counts = countIds();
        assertThat(counts).containsKeys(Kind.CLOCK_BEHIND, Kind.OUTAGE);
        System.out.printf("%d rounds of faults, %d processes: %s%n", rounds, allChildren.size(), counts);
        assertWorkerIdsReassigned(Kind.SNOWFLAKE, run -> run.first() >> 12 & 1023);
        assertWorkerIdsReassigned(Kind.DATED, run -> run.first() / 10_000 % 10_000);
    }

    private Child start() throws IOException {
        String filePrefix = directory.resolve("process" + allChildren.size()).toString();
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-Xmx128m",
                        "-XX:+UseSerialGC",
                        "-Dorg.slf4j.simpleLogger.defaultLogLevel=off",
                        "-cp",
                        System.getProperty("java.class.path"),
                        IdGeneratorProcess.class.getName(),
                        zooKeeper.connectString(),
                        filePrefix)
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        Child child = new Child(process, filePrefix);
        allChildren.add(child);
        child.awaitProgress();
        return child;
    }

    private static void kill(Child child) {
        assertThat(child.process().destroyForcibly().onExit().join().exitValue())
                .isEqualTo(128 + 9);
    }

    private void replace(int index) throws IOException {
        kill(running.get(index));
        running.set(index, start());
    }

    /** A process that starts meanwhile finds the suspended process's worker IDs free. */
    private void suspendUntilLeaseExpires(int suspendedIndex, int otherIndex) throws Exception {
        Child suspended = running.get(suspendedIndex);
        suspended.sendSignal("STOP");
        Thread.sleep(LEASE.toMillis());
        long written = suspended.getBytesWritten();
        Thread.sleep(LEASE.toMillis() / 2);
        replace(otherIndex);
        assertThat(suspended.getBytesWritten()).isEqualTo(written);
        suspended.sendSignal("CONT");
        suspended.awaitProgress();
    }

    /** A process whose clock is ahead takes numbers that are in use, and leaves them reserved in the future. */
    private void stepClocks() throws Exception {
        for (int step = 0; step < 3; step++) {
            for (Child child : running) {
                child.setClockOffset(random.nextInt(4) == 0 ? -3_600_000 : random.nextLong(-4000, 4000));
            }
            Thread.sleep(700);
        }
        replace(random.nextInt(4));
        for (Child child : running) {
            child.setClockOffset(0);
        }
    }

    private void restartZooKeeper(Duration outage) throws InterruptedException {
        zooKeeper.stop();
        Thread.sleep(outage.toMillis());
        zooKeeper.restart();
        Thread.sleep(LEASE.toMillis());
        running.forEach(Child::awaitProgress);
    }

    private Map<Kind, Long> countIds() throws IOException {
        Map<Kind, Long> counts = new EnumMap<>(Kind.class);
        for (Child child : allChildren) {
            child.readRuns().forEach(run -> counts.merge(run.kind(), (long) run.count(), Long::sum));
        }
        return counts;
    }

    private static boolean hasMinimumCounts(Map<Kind, Long> counts) {
        return MIN_ID_COUNTS.keySet().stream()
                .allMatch(kind -> counts.getOrDefault(kind, 0L) >= MIN_ID_COUNTS.get(kind));
    }

    /** If any two runs overlap, then so do two neighbours in sorted order. */
    private static List<Run> findDuplicates(List<Run> all) {
        List<Run> runs = all.stream()
                .filter(run -> MIN_ID_COUNTS.containsKey(run.kind()))
                .sorted(Comparator.comparing(Run::kind)
                        .thenComparingLong(Run::prefix)
                        .thenComparingLong(Run::first))
                .toList();
        return IntStream.range(1, runs.size())
                .filter(i -> overlap(runs.get(i - 1), runs.get(i)))
                .mapToObj(runs::get)
                .limit(10)
                .toList();
    }

    private static boolean overlap(Run lower, Run higher) {
        return lower.kind() == higher.kind()
                && lower.prefix() == higher.prefix()
                && higher.first() < lower.first() + lower.count();
    }

    private void assertWorkerIdsReassigned(Kind kind, Function<Run, Long> workerOf) throws IOException {
        Map<Long, Integer> holders = new TreeMap<>();
        int displaced = 0;
        for (Child child : allChildren) {
            List<Long> numbers = child.readRuns().stream()
                    .filter(run -> run.kind() == kind)
                    .map(workerOf)
                    .distinct()
                    .toList();
            numbers.forEach(number -> holders.merge(number, 1, Integer::sum));
            displaced += numbers.size() > 1 ? 1 : 0;
        }
        System.out.printf(
                "%s: processes by worker number %s; %d lost a number and went on%n", kind, holders, displaced);
        assertThat(holders.values()).anyMatch(processes -> processes > 1);
        assertThat(displaced).isPositive();
    }
}
