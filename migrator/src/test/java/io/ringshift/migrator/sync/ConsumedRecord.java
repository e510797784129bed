package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.collect.Maps;
import com.google.common.util.concurrent.Futures;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** A committed record, as Kafka's own consumer gives it. */
record ConsumedRecord(String key, String value, int partition) {
    /** Each partition's are in order. */
    static List<ConsumedRecord> from(String broker, String topic) {
        try (KafkaConsumer<String, String> consumer = new KafkaConsumer<>(
                        Map.of(
                                "bootstrap.servers",
                                broker,
                                "isolation.level",
                                "read_committed",
                                "auto.offset.reset",
                                "earliest",
                                "fetch.max.wait.ms",
                                10,
                                "allow.auto.create.topics",
                                false),
                        new StringDeserializer(),
                        new StringDeserializer());
                Admin admin = Admin.create(Map.of("bootstrap.servers", broker))) {
            List<TopicPartition> partitions = consumer.partitionsFor(topic).stream()
                    .map(partition -> new TopicPartition(topic, partition.partition()))
                    .toList();
            consumer.assign(partitions);
            // The consumer's own end offsets stop short of a commit whose markers are still being written.
            var endOffsets =
                    Futures.getUnchecked(admin.listOffsets(Maps.toMap(partitions, partition -> OffsetSpec.latest()))
                            .all());
            List<ConsumedRecord> records = new ArrayList<>();
            while (partitions.stream()
                    .anyMatch(partition -> consumer.position(partition)
                            < endOffsets.get(partition).offset())) {
                consumer.poll(Duration.ofMillis(10))
                        .forEach(record ->
                                records.add(new ConsumedRecord(record.key(), record.value(), record.partition())));
            }
            return records;
        }
    }

    /** The last version of each key that is not deleted, in the form of {@link SyncFixture.Db#queryRows}. */
    static List<String> getLatestRows(List<ConsumedRecord> records) {
        Map<String, ConsumedRecord> last = new HashMap<>();
        records.forEach(record -> {
            ConsumedRecord earlier = last.put(record.key, record);
            assertThat(earlier == null || earlier.partition == record.partition).isTrue();
        });
        return last.values().stream()
                .filter(record -> record.value != null)
                .map(record -> record.formatRow("after"))
                .sorted()
                .toList();
    }

    Map<String, Object> parseEnvelope() {
        try {
            return JSON.std.mapFrom(value);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    Map<?, ?> getObject(String field) {
        return (Map<?, ?>) parseEnvelope().get(field);
    }

    String getOperation() {
        return value == null ? "tombstone" : (String) parseEnvelope().get("op");
    }

    String formatRow(String field) {
        Map<?, ?> row = getObject(field);
        return row == null ? "-" : row.values().stream().map(String::valueOf).collect(Collectors.joining("|"));
    }

    /** As it was written. */
    String getRawAfter() {
        return value.substring(value.indexOf(",\"after\":") + ",\"after\":".length(), value.indexOf(",\"source\":{"));
    }

    @Override
    public String toString() {
        return key + " " + getOperation() + (value == null ? "" : " " + formatRow("before") + " " + formatRow("after"));
    }
}
