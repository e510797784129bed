package io.ringshift.idgen;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotHash;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.SharedServers;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class SnowflakeIdsTest {
    private static final long HOUR = 3_600_000;

    private final RingStore store =
            RingStore.connect(SharedServers.zooKeeper().connectString(), SharedServers.uniqueName("ids"));
    private final IdTags tags = new IdTags(store);
    private final AtomicLong skew = new AtomicLong();
    private final IdTags skewed = new IdTags(store, IdCeilingStore.NONE, millis -> millis + skew.get());

    @BeforeEach
    void createTag() {
        new ZooKeeperTrust(store).setGranted(true);
        tags.createSnowflake("t", IdTags.DEFAULT_LEASE);
    }

    @AfterEach
    void close() {
        store.close();
    }

    private static long[] generateIds(SnowflakeIds ids, int count) {
        return LongStream.generate(ids::next).limit(count).toArray();
    }

    private static long generateOneId(IdTags tags) {
        try (SnowflakeIds ids = tags.openSnowflake("t")) {
            return ids.next();
        }
    }

    private static void assertStrictlyIncreasing(long... ids) {
        assertThat(IntStream.range(1, ids.length).filter(i -> ids[i] <= ids[i - 1]))
                .isEmpty();
    }

    private static long getMillisAhead(long id) {
        return SnowflakeId.extractMillis(id) - System.currentTimeMillis();
    }

    @Test
    void theLayoutIsFixed() {
        assertThat(SnowflakeId.decode(1500L << 22 | 1023 << 12 | 7))
                .isEqualTo(new SnowflakeId(Instant.parse("2025-01-01T00:00:01.500Z"), 1023, 7));
        assertThatThrownBy(() -> SnowflakeId.decode(-1)).hasMessageContaining("negative");
    }

    @Test
    void generatorsAcquireLowestFreeWorkerIdAndReleaseUnusedTime() {
        SnowflakeIds first = tags.openSnowflake("t");
        long last = generateIds(first, 10_000)[9999];
        assertThat(SnowflakeId.extractWorker(generateOneId(tags))).isEqualTo(1);
        first.close();
        first.close();
        assertThatThrownBy(first::next).hasMessageContaining("closed");

        long next = generateOneId(tags);
        assertThat(SnowflakeId.extractWorker(next)).isZero();
        assertThat(next).isGreaterThan(last);
        assertThat(getMillisAhead(next)).isBetween(-30_000L, 10L);
    }

    @Test
    void threadsNeverGetTheSameId() {
        try (SnowflakeIds ids = tags.openSnowflake("t")) {
            CompletableFuture<long[]> other = CompletableFuture.supplyAsync(() -> generateIds(ids, 100_000));
            assertStrictlyIncreasing(
                    LongStream.concat(Arrays.stream(generateIds(ids, 100_000)), Arrays.stream(other.join()))
                            .sorted()
                            .toArray());
        }
    }

    @Test
    void idsIncreaseWithoutStallingUnderClockSteps() {
        Random random = new Random(1);
        LongStream.Builder all = LongStream.builder();
        try (SnowflakeIds ids = skewed.openSnowflake("t")) {
            for (int i = 0; i < 20; i++) {
                skew.set(random.nextLong(-HOUR, HOUR));
                Arrays.stream(generateIds(ids, 10_000)).forEach(all);
            }
        }
        assertStrictlyIncreasing(all.build().toArray());
    }

    @Test
    void timestampAdvancesAtMostInRealTimeWhileClockIsBehind() {
        try (SnowflakeIds ids = skewed.openSnowflake("t")) {
            long startNanos = System.nanoTime();
            long first = ids.next();
            skew.set(-HOUR);
            long last = generateIds(ids, 50 * 4096)[50 * 4096 - 1];
            assertThat(SnowflakeId.extractMillis(last) - SnowflakeId.extractMillis(first))
                    .isEqualTo(50)
                    .isLessThanOrEqualTo((System.nanoTime() - startNanos) / 1_000_000);
        }
    }

    @Test
    void aRestartWithAnEarlierClockStartsAboveItsWorkersLastId() {
        skew.set(60_000);
        long before = generateOneId(skewed);
        long after = generateOneId(tags);
        assertThat(SnowflakeId.extractWorker(after)).isEqualTo(SnowflakeId.extractWorker(before));
        assertThat(after).isGreaterThan(before);
    }

    @Test
    void skipsWorkerIdReservedFarInTheFuture() {
        skew.set(1000 * HOUR);
        generateOneId(skewed);
        assertThat(getMillisAhead(generateOneId(tags))).isLessThan(10);
        skew.set(-System.currentTimeMillis());
        assertThatThrownBy(() -> generateOneId(skewed)).hasMessageContaining("Correct that clock");
    }

    @Test
    void expiredGeneratorDoesNotOverlapNextHoldersTimeRange() {
        try (SnowflakeIds expiredHolder = skewed.openSnowflake("t")) {
            long before = expiredHolder.next();
            try (SnowflakeIds nextHolder =
                    new IdTags(store, IdCeilingStore.NONE, millis -> millis + HOUR).openSnowflake("t")) {
                long nextHolderId = nextHolder.next();
                assertThat(SnowflakeId.extractWorker(nextHolderId)).isZero();
                assertStrictlyIncreasing(before, expiredHolder.next(), nextHolderId);

                skew.set(HOUR);
                // By this clock the next holder's lease has expired too, so the worker ID is reacquired above that
                // holder's time range.
                assertThat(SnowflakeId.extractMillis(expiredHolder.next()) - SnowflakeId.extractMillis(nextHolderId))
                        .isGreaterThan(IdTags.DEFAULT_LEASE.toMillis() - 30_000);
            }
        }
    }

    @Test
    void closeDoesNotReleaseLostWorkerId() {
        SnowflakeIds expiredHolder = tags.openSnowflake("t");
        skew.set(HOUR);
        try (SnowflakeIds nextHolder = skewed.openSnowflake("t")) {
            expiredHolder.close();
            assertThat(SnowflakeId.extractWorker(generateOneId(tags)))
                    .isNotEqualTo(SnowflakeId.extractWorker(nextHolder.next()));
        }
    }

    @Test
    void advanceRaisesFloorUpToMaxTimestamp() {
        long floor = SnowflakeId.compose(System.currentTimeMillis() + HOUR, 5, 5);
        assertThat(tags.advance("t", floor).lead()).isBetween(HOUR - 30_000, HOUR + 10);
        assertStrictlyIncreasing(floor, generateOneId(tags), generateOneId(tags));

        tags.advance("t", SnowflakeId.compose(SnowflakeId.LAST_MILLIS, 0, 0));
        try (SnowflakeIds ids = tags.openSnowflake("t")) {
            assertStrictlyIncreasing(generateIds(ids, 4096));
            assertThatThrownBy(ids::next).hasMessageContaining("maximum timestamp");
        }
    }

    @Test
    void recoveredTagResumesAboveLeasesFromFutureFloor() {
        IdTag lost = tags.advance("t", SnowflakeId.getMaxId(System.currentTimeMillis() + HOUR));
        // Half an hour later, a generator that ran continuously is still an hour ahead.
        skew.set(HOUR / 2);
        long leasedUntil = lost.getFloorMillis() + HOUR / 2 + lost.step();
        assertThat(skewed.advancePastLeases(lost, null).getFloorMillis()).isGreaterThan(leasedUntil);
    }

    @Test
    void restoredFloorIsNotUsedUntilPersisted() {
        IdTags recorded = new IdTags(store, tag -> true);
        tags.restore(tags.advancePastLeases(recorded.recordAll().get(0), null));
        assertThatThrownBy(() -> generateOneId(tags)).hasMessageContaining("'id record'");
        recorded.recordAll();
        assertThat(getMillisAhead(generateOneId(tags))).isGreaterThan(IdTags.DEFAULT_LEASE.toMillis());
    }

    @Test
    void theLeaseIsRenewedInTheBackgroundAndFollowsTheFloor() {
        tags.createSnowflake("short", Duration.ofSeconds(1));
        try (SnowflakeIds ids = skewed.openSnowflake("short")) {
            long first = ids.next();
            // With the clock behind, no call of next() needs a new window.
            skew.set(-HOUR);
            long floor = SnowflakeId.getMaxId(SnowflakeId.extractMillis(first) + HOUR);
            tags.advance("short", floor);
            await().until(() -> ids.next() >= floor);
        }
    }

    @Test
    @Tag("long")
    void survivesOutageUntilLeaseExpires() {
        try (EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
                RingStore own = RingStore.connect(zooKeeper.connectString(), "c")) {
            new ZooKeeperTrust(own).setGranted(true);
            IdTags ownTags = new IdTags(own, IdCeilingStore.NONE, millis -> millis + skew.get());
            ownTags.createSnowflake("t", IdTags.DEFAULT_LEASE);
            try (SnowflakeIds ids = ownTags.openSnowflake("t")) {
                zooKeeper.stop();
                skew.set(240_000);
                long last = generateIds(ids, 10_000)[9999];
                skew.set(301_000);
                assertThatThrownBy(ids::next).hasMessageContainingAll("lease of ID sequence 't'", "does not respond");
                zooKeeper.restart();
                await().ignoreException(RingshiftException.class).until(() -> ids.next() > last);
            }
        }
    }

    @Test
    @Tag("long")
    void rejectsOpenWhenAllWorkerIdsAreLeased() {
        try (SnowflakeIds first = tags.openSnowflake("t")) {
            byte[] held = store.call(zk -> zk.getData().forPath(store.path("workers/t/0")));
            IntStream.range(1, 1023)
                    .forEach(number -> store.call(zk -> zk.create().forPath(store.path("workers/t/" + number), held)));
            try (SnowflakeIds last = tags.openSnowflake("t")) {
                assertThat(SnowflakeId.extractWorker(first.next())).isZero();
                assertThat(SnowflakeId.extractWorker(last.next())).isEqualTo(1023);
                assertThatThrownBy(() -> generateOneId(tags)).hasMessageContaining("All 1024 worker numbers");
            }
        }
    }

    @Test
    void datedNumbersRoundTrip() {
        long snowflakeId =
                SnowflakeId.compose(Instant.parse("2028-02-29T23:04:05.067Z").toEpochMilli(), 12, 345);
        assertThat(DatedNumber.compose(snowflakeId, 7, 89))
                .isEqualTo("20280229230405067" + "07" + "00089" + "0012" + "0345");
        Random random = new Random(1);
        for (int i = 0; i < 2000; i++) {
            long id = random.nextLong(Long.MAX_VALUE);
            int business = random.nextInt(100);
            int slot = random.nextInt(SlotHash.COUNT);
            SnowflakeId parts = SnowflakeId.decode(id);
            assertThat(DatedNumber.decode(DatedNumber.compose(id, business, slot)))
                    .isEqualTo(new DatedNumber(parts.time(), business, slot, parts.worker(), parts.sequence()));
        }
        for (String invalid : List.of("1", "20270229230405067070008900120345", "20280229230405067071638400120345")) {
            assertThatThrownBy(() -> DatedNumber.decode(invalid)).hasMessageContaining("is not a dated number");
        }
    }

    @Test
    void datedNumbersIncreaseAndCannotBeAdvanced() {
        tags.createDated("d", IdTags.DEFAULT_LEASE);
        try (DatedIds ids = tags.openDated("d")) {
            List<String> numbers =
                    Stream.generate(() -> ids.nextForKey(3, 42)).limit(10_000).toList();
            assertThat(numbers).isSorted().doesNotHaveDuplicates();
            assertThat(numbers.get(0)).matches("\\d{17}031433700000000");
            assertThatThrownBy(() -> ids.nextInSlot(100, 0)).hasMessageContaining("from 0 to 99");
        }
        assertThatThrownBy(() -> tags.advance("d", 5)).hasMessageContaining("cannot be advanced");
        assertThatThrownBy(() -> tags.createDated("d", Duration.ofHours(1))).hasMessageContaining("lease of 300000");
        assertThatThrownBy(() -> tags.createDated("e", Duration.ZERO)).hasMessageContaining("from 1 second");
    }
}
