package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.hash.Hashing;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.jspecify.annotations.Nullable;

/** Reads topics of one partition, whose records are in Debezium's envelope. */
final class TopicReader {
    /**
     * @param seconds from the first record to the last, by the broker's clock
     * @param checksum over the text of each record's key, operation and rows, in any order
     */
    record Summary(long records, long bytes, double seconds, long checksum) {}

    /**
     * Trailing zeros in a timestamp's fraction. Debezium omits them in its snapshot but not when streaming; ringshift
     * always omits them.
     */
    private static final Pattern TRAILING_ZEROS = Pattern.compile("\\.(?:0+|(\\d*[1-9])0+)Z\"");

    private TopicReader() {}

    /** Summarizes {@code topic}, excluding the first {@code skipped} records. */
    static Summary summarizeTopic(String broker, String topic, long skipped) {
        AtomicLong seen = new AtomicLong();
        AtomicLong checksum = new AtomicLong();
        AtomicLong bytes = new AtomicLong();
        LongSummaryStatistics timestamps = new LongSummaryStatistics();
        readRecords(broker, topic, record -> {
            if (seen.incrementAndGet() > skipped) {
                timestamps.accept(record.timestamp());
                bytes.addAndGet(record.serializedKeySize() + Math.max(0, record.serializedValueSize()));
                checksum.addAndGet(Hashing.murmur3_128()
                        .hashString(record.key() + extractComparableFields(record.value()), UTF_8)
                        .asLong());
            }
        });
        return new Summary(
                timestamps.getCount(),
                bytes.get(),
                Math.max(1, timestamps.getMax() - timestamps.getMin()) / 1e3,
                checksum.get());
    }

    private static String trimTimestampZeros(String json) {
        return TRAILING_ZEROS.matcher(json).replaceAll(match -> match.group(1) == null ? "Z\"" : ".$1Z\"");
    }

    private static String extractComparableFields(@Nullable String value) {
        if (value == null) {
            return "";
        }
        int op = value.lastIndexOf("\"op\":");
        return trimTimestampZeros(value.substring(0, value.lastIndexOf("\"source\":")))
                + value.substring(op, value.indexOf(',', op));
    }

    /** Each record's {@code after}. */
    static List<Map<?, ?>> readAfterImages(String broker, String topic) {
        List<Map<?, ?>> rows = new ArrayList<>();
        readRecords(broker, topic, record -> {
            try {
                rows.add((Map<?, ?>) Objects.requireNonNull(
                        JSON.std.mapFrom(trimTimestampZeros(record.value())).get("after")));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
        return rows;
    }

    private static void readRecords(
            String broker, String topic, Consumer<ConsumerRecord<String, String>> recordConsumer) {
        try (KafkaConsumer<String, String> consumer = new KafkaConsumer<>(
                Map.of(
                        "bootstrap.servers",
                        broker,
                        "isolation.level",
                        "read_committed",
                        "auto.offset.reset",
                        "earliest",
                        "max.poll.records",
                        5000),
                new StringDeserializer(),
                new StringDeserializer())) {
            TopicPartition partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            long end = Objects.requireNonNull(
                    consumer.endOffsets(List.of(partition)).get(partition));
            while (consumer.position(partition) < end) {
                consumer.poll(Duration.ofMillis(100)).forEach(recordConsumer);
            }
        }
    }
}
