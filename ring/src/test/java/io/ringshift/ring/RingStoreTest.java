package io.ringshift.ring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.SharedServers;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Phaser;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class RingStoreTest {
    private static final int THREAD_COUNT = 6;

    private final String cluster = SharedServers.uniqueName("store");
    private final RingStore store = connect();

    private RingStore connect() {
        return RingStore.connect(SharedServers.zooKeeper().connectString(), cluster);
    }

    @AfterEach
    void close() {
        store.close();
    }

    private static Topology withTable(Topology topology, String table) {
        return topology.next(draft -> draft.put(TableRule.broadcast(table)));
    }

    /** Starts the racers together, each with a ZooKeeper session of its own. */
    private <T> List<T> runConcurrently(BiFunction<RingStore, Integer, T> work) {
        Phaser start = new Phaser(THREAD_COUNT);
        List<CompletableFuture<T>> futures = IntStream.range(0, THREAD_COUNT)
                .mapToObj(threadIndex -> CompletableFuture.supplyAsync(
                        () -> {
                            try (RingStore ownStore = connect()) {
                                start.arriveAndAwaitAdvance();
                                return work.apply(ownStore, threadIndex);
                            }
                        },
                        task -> new Thread(task).start()))
                .toList();
        return futures.stream().map(CompletableFuture::join).toList();
    }

    @Test
    void aClusterIsCreatedOnce() {
        assertThatThrownBy(store::read).hasMessageContaining("cluster init");

        assertThat(runConcurrently((ownStore, threadIndex) -> ownStore.init())).containsOnlyOnce(true);
    }

    @Test
    void exactlyOneCompareAndSetWins() {
        store.init();
        Topology base = store.read();

        List<Boolean> won =
                runConcurrently((ownStore, threadIndex) -> ownStore.compareAndSet(withTable(base, "t" + threadIndex)));

        assertThat(won).containsOnlyOnce(true);
        assertThat(store.read().getRingTables()).containsExactly(TableRule.broadcast("t" + won.indexOf(true)));
    }

    @Test
    void concurrentUpdatesAreNotLost() {
        store.init();

        runConcurrently((ownStore, threadIndex) -> IntStream.range(0, 10)
                .mapToObj(i -> ownStore.update(current -> withTable(current, threadIndex + "_" + i)))
                .toList());

        assertThat(store.read().getRingTables()).hasSize(THREAD_COUNT * 10);
        assertThat(store.read().getEpoch()).isEqualTo(1 + THREAD_COUNT * 10);
    }

    @Test
    void readLatestIncludesEveryCompletedUpdate() {
        store.init();

        assertThat(runConcurrently((ownStore, threadIndex) -> {
                    long epoch = ownStore.update(current -> withTable(current, "t" + threadIndex))
                            .getEpoch();
                    return store.readLatest().getEpoch() >= epoch;
                }))
                .containsOnly(true);
    }

    @Test
    void aChangeFromAnotherClusterOrEpochIsNotStored() {
        store.init();

        assertThat(store.compareAndSet(withTable(Topology.initial(), "t"))).isFalse();
        assertThat(store.compareAndSet(withTable(withTable(store.read(), "t"), "u")))
                .isFalse();
        assertThat(store.read().getRingTables()).isEmpty();
    }

    @Test
    @Tag("long")
    void reportsZooKeeperOutageAndRecoversAfterRestart() {
        try (EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
                RingStore ownStore = RingStore.connect(zooKeeper.connectString(), cluster)) {
            ownStore.init();
            Topology next = withTable(ownStore.read(), "t");
            zooKeeper.stop();

            String expectedMessage = zooKeeper.connectString() + " does not respond";
            assertThatThrownBy(() -> ownStore.compareAndSet(next)).hasMessageContaining(expectedMessage);
            assertThatThrownBy(() -> RingStore.connect(zooKeeper.connectString(), cluster))
                    .hasMessageContaining(expectedMessage);

            zooKeeper.restart();
            Awaitility.await()
                    .atMost(Duration.ofSeconds(30))
                    .ignoreExceptions()
                    .until(() -> ownStore.read().getEpoch() == 1);
            assertThat(ownStore.compareAndSet(next)).isTrue();
        }
    }

    @Test
    void badNamesAreRejectedBeforeConnecting() {
        assertThatThrownBy(() -> RingStore.connect("a b", cluster)).hasMessageContaining("HOST:PORT");
        assertThatThrownBy(() -> RingStore.connect(store.address(), "../x"))
                .hasMessageContaining("not a valid cluster name");
    }
}
