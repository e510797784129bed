package io.ringshift.router;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.outbox.Address;
import io.ringshift.outbox.Outbox;
import io.ringshift.outbox.Relay;
import io.ringshift.sandbox.KafkaBroker;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerInterceptor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** With several relays, the last record of a stream is its newest. */
public class KafkaOrderTest {
    private static final Duration TIMEOUT = Duration.ofMinutes(2);
    private static final String PAUSE_SETTING = "test.pause";
    private static final ExecutorService THREADS = Executors.newCachedThreadPool();

    private static KafkaBroker broker;
    private static DifferentialFixture twins;

    /** Suspends one relay thread, as a long garbage collection would. */
    private record Pause(CountDownLatch reached, CountDownLatch resumed) {
        Pause() {
            this(new CountDownLatch(1), new CountDownLatch(1));
        }

        void suspendThread() {
            reached.countDown();
            assertThat(Uninterruptibles.awaitUninterruptibly(resumed, TIMEOUT)).isTrue();
        }

        void waitUntilReached() {
            assertThat(Uninterruptibles.awaitUninterruptibly(reached, TIMEOUT)).isTrue();
        }
    }

    /** Pauses a relay after it has read a batch and before it sends the first record. */
    public static final class PausingInterceptor implements ProducerInterceptor<byte[], byte[]> {
        private Pause pause;

        @Override
        public void configure(Map<String, ?> settings) {
            pause = (Pause) settings.get(PAUSE_SETTING);
        }

        @Override
        public ProducerRecord<byte[], byte[]> onSend(ProducerRecord<byte[], byte[]> record) {
            pause.suspendThread();
            return record;
        }

        @Override
        public void onAcknowledgement(RecordMetadata metadata, Exception error) {}

        @Override
        public void close() {}
    }

    @BeforeAll
    static void startServers() {
        broker = KafkaBroker.start();
        twins = new DifferentialFixture(DifferentialFixture.State.SPLIT, true);
    }

    @AfterAll
    static void stopServers() {
        THREADS.shutdownNow();
        twins.close();
        broker.close();
    }

    private static Map<String, Object> getSettings() {
        return new HashMap<>(Map.of("bootstrap.servers", broker.address()));
    }

    private static void createTopic(String topic) throws Exception {
        try (Admin admin = Admin.create(getSettings())) {
            admin.createTopics(List.of(new NewTopic(topic, 1, (short) 1))).all().get();
        }
    }

    private static void publishVersions(String topic, int user, int first, int last) throws SQLException {
        try (Connection connection = twins.connectDriver()) {
            connection.setAutoCommit(false);
            for (int version = first; version <= last; version++) {
                Outbox.publish(
                        connection, Address.of("users", user), topic, "k" + user, ("v" + version).getBytes(UTF_8));
            }
            connection.commit();
        }
    }

    /** Each key's values as a consumer with the default isolation level reads them, including aborted ones. */
    private static Map<String, List<String>> readTopic(String topic) {
        Map<String, List<String>> values = new HashMap<>();
        try (KafkaConsumer<String, String> consumer =
                new KafkaConsumer<>(getSettings(), new StringDeserializer(), new StringDeserializer())) {
            TopicPartition partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            consumer.seekToBeginning(List.of(partition));
            long endOffset = consumer.endOffsets(List.of(partition)).get(partition);
            while (consumer.position(partition) < endOffset) {
                consumer.poll(Duration.ofMillis(100))
                        .forEach(record -> values.computeIfAbsent(record.key(), key -> new ArrayList<>())
                                .add(record.value()));
            }
        }
        return values;
    }

    private static long drainOutbox(Map<String, Object> settings) throws SQLException {
        return Relay.connecting(twins::connectDriver).kafka(settings).drain();
    }

    private static Future<Long> startPausedRelay(Pause pause) {
        Map<String, Object> settings = getSettings();
        settings.putAll(Map.of("interceptor.classes", PausingInterceptor.class.getName(), PAUSE_SETTING, pause));
        Future<Long> relay = THREADS.submit(() -> drainOutbox(settings));
        pause.waitUntilReached();
        return relay;
    }

    private static void waitUntilOutboxIsEmpty() {
        await().atMost(TIMEOUT)
                .until(() ->
                        twins.queryShards("SELECT 1 FROM _ringshift_outbox%s").isEmpty());
    }

    @Test
    void pausedRelayCannotAppendAnOutdatedRecord() throws Exception {
        createTopic("paused");
        publishVersions("paused", 1, 1, 1);
        Pause pause = new Pause();
        Future<Long> pausedRelay = startPausedRelay(pause);

        publishVersions("paused", 1, 2, 2);
        assertThat(drainOutbox(getSettings())).isEqualTo(2);
        pause.resumed().countDown();
        pausedRelay.get(TIMEOUT.toSeconds(), TimeUnit.SECONDS);

        assertThat(readTopic("paused").get("k1")).containsExactly("v1", "v2");
    }

    @Test
    void messagesThatAnotherRelayHasClaimedAreResentWithTheirSuccessors() throws Exception {
        createTopic("claimed");
        publishVersions("claimed", 1, 1, 2);
        Pause pause = new Pause();
        Future<Long> relay = startPausedRelay(pause);

        // What a relay leaves that claims only the first message and is then killed.
        try (Connection shard = twins.connectShard(twins.getShardIndex(1))) {
            DifferentialFixture.executeSql(
                    shard,
                    "UPDATE _ringshift_outbox" + (twins.getShardIndex(1) == 2 ? "_b" : "")
                            + " SET error = 'another claim' WHERE body = 'v1'");
        }
        pause.resumed().countDown();
        relay.get(TIMEOUT.toSeconds(), TimeUnit.SECONDS);

        assertThat(readTopic("claimed").get("k1")).containsExactly("v1", "v2", "v1", "v2");
        waitUntilOutboxIsEmpty();
    }

    @Test
    @Tag("long")
    void concurrentRelaysEndEveryStreamWithItsNewestRecord() throws Exception {
        createTopic("concurrent");
        try (Relay first = Relay.connecting(twins::connectDriver)
                        .kafka(getSettings())
                        .start();
                Relay second = Relay.connecting(twins::connectDriver)
                        .kafka(getSettings())
                        .start()) {
            for (int round = 0; round < 5; round++) {
                for (int user = 1; user <= 6; user++) {
                    publishVersions("concurrent", user, round * 10 + 1, round * 10 + 10);
                }
                drainOutbox(getSettings());
            }
            waitUntilOutboxIsEmpty();
        }

        assertThat(readTopic("concurrent").values())
                .hasSize(6)
                .allSatisfy(values -> assertThat(values).endsWith("v50"))
                .allSatisfy(values -> assertThat(values.stream().distinct()).hasSize(50));
    }
}
