package io.ringshift.idgen;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.TableRule;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.SharedServers;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class SegmentIdsTest {
    private final RingStore store =
            RingStore.connect(SharedServers.zooKeeper().connectString(), SharedServers.uniqueName("ids"));
    private final IdTags tags = new IdTags(store);

    @BeforeEach
    void trustZooKeeper() {
        new ZooKeeperTrust(store).setGranted(true);
    }

    @AfterEach
    void close() {
        store.close();
    }

    private static long[] generateIds(SegmentIds ids, int count) {
        return LongStream.generate(ids::next).limit(count).toArray();
    }

    /** Asserts that each thread's IDs increase, and returns all of them in order. */
    private static long[] generateOnThreads(int threadCount, Supplier<long[]> generator) {
        return Stream.generate(() -> CompletableFuture.supplyAsync(generator, work -> new Thread(work).start()))
                .limit(threadCount)
                .toList()
                .stream()
                .map(CompletableFuture::join)
                .peek(generated -> assertThat(generated).isSorted())
                .flatMapToLong(Arrays::stream)
                .sorted()
                .toArray();
    }

    @Test
    void createIsIdempotentAndRejectsDifferentSettings() {
        assertThat(tags.list()).isEmpty();
        assertThat(tags.create("order", 5, 10, 100)).isTrue();
        assertThat(tags.open("order", 1).next()).isEqualTo(5);
        assertThat(tags.create("order", 5, 10, 100)).isFalse();
        assertThatThrownBy(() -> tags.create("order", 1, 10, 100)).hasMessageContaining("exists with the start 5");
        assertThat(tags.list()).containsExactly(new IdTag("order", 5, 10, 100, 5));
    }

    @Test
    void reportsInvalidSettingsAndUnknownTags() {
        assertThatThrownBy(() -> tags.create("a/b", 1, 1, 1)).hasMessageContaining("not a valid tag name");
        assertThatThrownBy(() -> tags.create("a", 1, 0, 1)).hasMessageContaining("step");
        assertThatThrownBy(() -> tags.create("a", 2, 1, 1)).hasMessageContaining("limit");
        assertThatThrownBy(() -> tags.open("a")).hasMessageContaining("id create a");
    }

    @Test
    void threadsOfSeveralClientsNeverGetTheSameId() throws Exception {
        tags.create("t", 1, 50, Long.MAX_VALUE);
        ExecutorService threads = Executors.newFixedThreadPool(6);
        try (RingStore other = RingStore.connect(store.address(), store.cluster())) {
            List<Callable<long[]>> tasks = new ArrayList<>();
            for (SegmentIds ids : List.of(tags.open("t"), new IdTags(other).open("t"))) {
                for (int i = 0; i < 3; i++) {
                    tasks.add(() -> generateIds(ids, 2000));
                }
            }
            LongStream.Builder all = LongStream.builder();
            for (Future<long[]> generated : threads.invokeAll(tasks)) {
                assertThat(generated.get()).isSorted();
                Arrays.stream(generated.get()).forEach(all);
            }
            assertThat(all.build().distinct().count()).isEqualTo(12_000);
        } finally {
            threads.shutdown();
        }
    }

    @Test
    void concurrentRangesOverlapNoOtherId() {
        tags.create("t", 1, 50, Long.MAX_VALUE);
        try (SegmentIds ids = tags.open("t")) {
            ids.skipPast(70);
            // Some ranges are longer than a segment, and single IDs come from thread-local blocks.
            Supplier<long[]> generator = () -> IntStream.of(1, 2, 49, 1, 50, 51, 1, 3, 5000, 1, 7)
                    .mapToObj(count -> {
                        long first =
                                count == 1 ? ids.next() : ids.nextRange(count).orElseThrow();
                        return LongStream.range(first, first + count);
                    })
                    .flatMapToLong(range -> range)
                    .toArray();
            long[] all = generateOnThreads(4, generator);
            assertThat(Arrays.stream(all).distinct().count()).isEqualTo(4 * 5166);
            assertThat(all[0]).isGreaterThan(70);
            assertThat(tags.list().get(0).reserved()).isGreaterThanOrEqualTo(all[all.length - 1]);
        }
    }

    @Test
    void threadLocalBlocksYieldUniqueIdsWithBoundedWaste() {
        tags.create("t", 0, 10_000, Long.MAX_VALUE);
        try (SegmentIds ids = tags.open("t")) {
            long[] all = generateOnThreads(3, () -> generateIds(ids, 300_000));
            assertThat(IntStream.range(1, all.length).filter(i -> all[i] == all[i - 1]))
                    .isEmpty();
            assertThat(all[0]).isZero();
            assertThat(all[all.length - 1]).isLessThan(900_000 + 3 * 1024);
        }
    }

    @Test
    void slowThreadsGetConsecutiveIds() throws Exception {
        tags.create("t", 1, 1_000_000, Long.MAX_VALUE);
        ExecutorService other = Executors.newSingleThreadExecutor();
        try (SegmentIds ids = tags.open("t")) {
            for (long id = 1; id < 40; id += 2) {
                assertThat(ids.next()).isEqualTo(id);
                assertThat(other.submit(ids::next).get()).isEqualTo(id + 1);
                Thread.sleep(1);
            }
        } finally {
            other.shutdown();
        }
    }

    @Test
    void skipAndCloseInvalidateThreadLocalBlocks() {
        tags.create("t", 1, 1_000_000, Long.MAX_VALUE);
        SegmentIds ids = tags.open("t");
        for (int gap : new int[] {1, 7, 5000, 3_000_000}) {
            long past = generateIds(ids, 50_000)[49_999] + gap;
            CompletableFuture.runAsync(() -> ids.skipPast(past)).join();
            assertThat(ids.next()).isEqualTo(past + 1);
        }
        generateIds(ids, 50_000);
        CompletableFuture.runAsync(ids::close).join();
        assertThatThrownBy(ids::next).hasMessageContaining("closed");
    }

    @Test
    void rangesGrowWithTheRateAndShrinkAgain() {
        AdaptiveSegmentSizer sizes = new AdaptiveSegmentSizer(new IdTag("t", 1, 10, Long.MAX_VALUE, 0));
        assertThat(computeSizes(sizes, 0, 1, 1, 1, 1, 1, 60, 600, 600, 600, 600))
                .containsExactly(10, 20, 40, 80, 100, 100, 100, 50, 25, 12, 10);
        AdaptiveSegmentSizer ofAnInt = new AdaptiveSegmentSizer(new IdTag("t", 1, 10_000, Integer.MAX_VALUE, 0));
        assertThat(computeSizes(ofAnInt, 0, 1, 1, 1)).containsExactly(10_000, 20_000, 21_474, 21_474);
        AdaptiveSegmentSizer narrow = new AdaptiveSegmentSizer(new IdTag("t", 1, 50, 1000, 0));
        assertThat(computeSizes(narrow, 0, 1)).containsExactly(50, 50);
    }

    private static long[] computeSizes(AdaptiveSegmentSizer sizes, long... pausesInSeconds) {
        AtomicLong nanos = new AtomicLong();
        return LongStream.of(pausesInSeconds)
                .map(pause -> {
                    long size = sizes.computeSize(nanos.addAndGet(pause * 1_000_000_000));
                    sizes.recordFetch(size, nanos.get());
                    return size;
                })
                .toArray();
    }

    @Test
    void explicitCountWastesNoIds() {
        tags.create("t", 1, 10, Long.MAX_VALUE);
        try (SegmentIds ids = tags.open("t", 1_000_000)) {
            assertThat(generateIds(ids, 1_000_000)).endsWith(1_000_000);
        }
        assertThat(tags.open("t", 1).next()).isEqualTo(1_000_001);
    }

    @Test
    void stopsAtLongMaxValue() {
        tags.create("t", Long.MAX_VALUE - 2, 2, Long.MAX_VALUE);
        SegmentIds ids = tags.open("t");
        assertThat(generateIds(ids, 3)).containsExactly(Long.MAX_VALUE - 2, Long.MAX_VALUE - 1, Long.MAX_VALUE);
        assertThatThrownBy(ids::next).hasMessageContaining("reached its limit");
        assertThatThrownBy(ids::next).hasMessageContaining("reached its limit");
    }

    @Test
    void aTagOnlyMovesForward() {
        tags.create("t", 1, 100, 10_000);
        assertThat(tags.advance("t", 500).reserved()).isEqualTo(499);
        assertThat(tags.advance("t", 20).reserved()).isEqualTo(499);
        assertThatThrownBy(() -> tags.advance("t", 10_001)).hasMessageContaining("ends at 10000");
        SegmentIds ids = tags.open("t");
        assertThat(ids.next()).isEqualTo(500);
        ids.skipPast(510);
        assertThat(ids.next()).isEqualTo(511);
        ids.skipPast(5000);
        assertThat(ids.next()).isEqualTo(5001);
    }

    @Test
    void issuesNoIdAboveStoredCeiling() {
        AtomicLong storedCeiling = new AtomicLong();
        IdTags recorded = new IdTags(store, tag -> storedCeiling.accumulateAndGet(tag.ceiling(), Math::max) > 0);
        recorded.create("t", 1, 1, Long.MAX_VALUE);
        assertThat(storedCeiling).hasValue(1_000_000_000);

        assertThat(tags.advance("t", 1_000_000_000).isNearCeiling()).isTrue();
        SegmentIds withoutCeilingStore = tags.open("t");
        assertThat(withoutCeilingStore.next()).isEqualTo(1_000_000_000);
        assertThatThrownBy(withoutCeilingStore::next).hasMessageContaining("'id record'");
        assertThatThrownBy(() -> withoutCeilingStore.skipPast(2_000_000_000)).hasMessageContaining("'id record'");

        assertThat(recorded.recordAll().get(0).isNearCeiling()).isFalse();
        assertThat(withoutCeilingStore.next()).isEqualTo(1_000_000_001);
        assertThat(recorded.open("t", 3_000_000_000L).next()).isPositive();
        assertThat(storedCeiling).hasValueGreaterThan(4_000_000_000L);
    }

    @Test
    void columnTagRequiresStoredCeilingAndAdaptsToWidenedColumn() {
        TableRule narrow = new TableRule("t", null, new AutoIncrementColumn("id", 126, 127), List.of());
        assertThatThrownBy(tags.openColumn(narrow)::next).hasMessageContaining("'cluster recover'");

        IdTags recorded = new IdTags(store, tag -> true);
        SegmentIds ids = recorded.openColumn(narrow);
        assertThat(generateIds(ids, 2)).containsExactly(126, 127);
        assertThatThrownBy(ids::next).hasMessageContaining("Widen the column");

        assertThat(recorded.openColumn(narrow.withAutoId(new AutoIncrementColumn("id", 126, Integer.MAX_VALUE)))
                        .next())
                .isEqualTo(128);
        assertThat(tags.list()).extracting(IdTag::name, IdTag::step).containsExactly(tuple("table.t", 10_000L));
    }

    @Test
    void survivesOutageUntilSegmentsAreExhausted() {
        try (EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
                RingStore own = RingStore.connect(zooKeeper.connectString(), "c")) {
            new ZooKeeperTrust(own).setGranted(true);
            IdTags ownTags = new IdTags(own);
            ownTags.create("t", 1, 100, Long.MAX_VALUE);
            SegmentIds ids = ownTags.open("t");
            generateIds(ids, 50);
            await().until(() -> ownTags.list().get(0).reserved() == 300);
            zooKeeper.stop();
            assertThat(generateIds(ids, 250)).startsWith(51).endsWith(300);
            assertThatThrownBy(ids::next).hasMessageContaining("does not respond");
            zooKeeper.restart();
            await().ignoreException(RingshiftException.class).until(() -> ids.next() > 300);
        }
    }
}
