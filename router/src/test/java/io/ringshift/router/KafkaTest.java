package io.ringshift.router;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.common.collect.Maps;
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
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class KafkaTest {
    private static KafkaBroker broker;
    private static DifferentialFixture fixture;

    @BeforeAll
    static void start() {
        broker = KafkaBroker.start();
        fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT, true);
    }

    @AfterAll
    static void stop() {
        fixture.close();
        broker.close();
    }

    private static Map<String, Object> getKafkaSettings() {
        return Map.of("bootstrap.servers", broker.address());
    }

    private static void createTopic(String name) throws Exception {
        try (Admin admin = Admin.create(getKafkaSettings())) {
            admin.createTopics(List.of(new NewTopic(name, 3, (short) 1).configs(Map.of("max.message.bytes", "50000"))))
                    .all()
                    .get();
        }
    }

    /** Each key's records in order, as their id and value. */
    private static Map<String, List<String>> readRecords(String topic) {
        Map<String, List<String>> records = new TreeMap<>();
        Map<String, Object> settings = new HashMap<>(getKafkaSettings());
        settings.put("isolation.level", "read_committed");
        try (KafkaConsumer<String, String> consumer =
                new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            List<TopicPartition> partitions = IntStream.range(0, 3)
                    .mapToObj(i -> new TopicPartition(topic, i))
                    .toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> endOffsets = getLogEndOffsets(partitions);
            while (partitions.stream()
                    .anyMatch(partition -> consumer.position(partition) < endOffsets.get(partition))) {
                consumer.poll(Duration.ofMillis(100))
                        .forEach(record -> records.computeIfAbsent(record.key(), key -> new ArrayList<>())
                                .add(new String(
                                                record.headers()
                                                        .lastHeader("ringshift-id")
                                                        .value(),
                                                UTF_8) + " " + record.value()));
            }
        }
        return records;
    }

    /** Includes the last transaction, whose commit marker the broker may not have written yet. */
    private static Map<TopicPartition, Long> getLogEndOffsets(List<TopicPartition> partitions) {
        try (KafkaConsumer<String, String> consumer =
                new KafkaConsumer<>(getKafkaSettings(), new StringDeserializer(), new StringDeserializer())) {
            return consumer.endOffsets(partitions);
        }
    }

    private static void publish(String topic, int user, String value, Map<String, List<String>> sent)
            throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            UUID id = Outbox.publish(connection, Address.of("users", user), topic, "é" + user, value.getBytes(UTF_8));
            sent.computeIfAbsent("é" + user, key -> new ArrayList<>()).add(id + " " + value);
        }
    }

    private static List<String> readPendingStates(String topic) throws SQLException {
        return fixture.queryShards("SELECT state FROM _ringshift_outbox%s WHERE destination = 'kafka:" + topic + "'");
    }

    @Test
    void deliversInOrderAndRejectedRecordBlocksOnlyItsKey() throws Exception {
        createTopic("events");
        Map<String, List<String>> sent = new TreeMap<>();
        for (int n = 0; n < 100; n++) {
            publish("events", n % 10, "v" + n, sent);
        }
        publish("events", 3, "x".repeat(60_000), new TreeMap<>());
        publish("events", 3, "behind", new TreeMap<>());
        publish("events", 4, "last", sent);

        assertThat(Relay.connecting(fixture::connectDriver)
                        .kafka(getKafkaSettings())
                        .retry(2, Duration.ZERO)
                        .drain())
                .isEqualTo(101);

        assertThat(readRecords("events")).isEqualTo(sent);
        Relay.connecting(fixture::connectDriver)
                .kafka(getKafkaSettings())
                .retry(2, Duration.ZERO)
                .drain();
        assertThat(readPendingStates("events")).map(row -> row.substring(3)).containsExactlyInAnyOrder("2", "3");
    }

    @Test
    void errorOmitsKafkaPassword() {
        assertThatThrownBy(() -> Relay.connecting(fixture::connectDriver)
                        .kafka(
                                Map.of(
                                        "bootstrap.servers",
                                        broker.address(),
                                        "security.protocol",
                                        "SASL_PLAINTEXT",
                                        "sasl.mechanism",
                                        "PLAIN",
                                        "sasl.jaas.config",
                                        "org.apache.kafka.common.security.plain.PlainLoginModule required password=\"a\"secret b;"))
                        .drain())
                .hasMessageContaining("sasl.jaas.config")
                .hasMessageNotContaining("secret");
    }

    @Test
    @Tag("long")
    void brokerOutageCausesNoLossOrDeadLetters() throws Exception {
        createTopic("outage");
        Map<String, Object> shortTimeoutSettings = new HashMap<>(getKafkaSettings());
        shortTimeoutSettings.putAll(
                Map.of("request.timeout.ms", 500, "delivery.timeout.ms", 1000, "max.block.ms", 500));
        Map<String, List<String>> sent = new TreeMap<>();
        try (Relay relay = Relay.connecting(fixture::connectDriver)
                .kafka(shortTimeoutSettings)
                .retry(1, Duration.ZERO)
                .start()) {
            for (int n = 0; n < 600; n++) {
                publish("outage", n % 20, "v" + n, sent);
                if (n == 300) {
                    broker.kill();
                }
            }
            await().atMost(Duration.ofMinutes(1))
                    .until(() -> readPendingStates("outage").stream().anyMatch(row -> row.endsWith("1")));
            broker.restart();
            await().atMost(Duration.ofMinutes(1))
                    .until(() -> relay.delivered() >= 600
                            && readPendingStates("outage").isEmpty());
        }
        assertThat(Maps.transformValues(
                        readRecords("outage"),
                        records -> records.stream().distinct().toList()))
                .isEqualTo(sent);
    }
}
