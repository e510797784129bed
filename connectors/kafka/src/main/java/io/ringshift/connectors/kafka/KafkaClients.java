package io.ringshift.connectors.kafka;

import com.google.common.base.Throwables;
import com.google.common.collect.Maps;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListOffsetsResult.ListOffsetsResultInfo;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.jspecify.annotations.Nullable;

/** Admin, producer and consumer access to one Kafka cluster, with translation of its errors. */
final class KafkaClients implements AutoCloseable {
    private static final Duration POLL_INTERVAL = Duration.ofMillis(20);
    private static final Duration TIMEOUT = Duration.ofMinutes(2);

    private final String address;
    private final KafkaClientConfig clientConfig;
    private final Admin admin;

    KafkaClients(String address, @Nullable String configFile) {
        this.address = address;
        this.clientConfig = new KafkaClientConfig(address, configFile);
        this.admin = clientConfig.createClient(Map.of(), Admin::create);
    }

    Producer<byte[], byte[]> createProducer(String transactionalId) {
        return clientConfig.createClient(
                Map.of("acks", "all", "enable.idempotence", true, "transactional.id", transactionalId),
                properties -> new KafkaProducer<>(properties, new ByteArraySerializer(), new ByteArraySerializer()));
    }

    /** Returns the metadata of the topics in {@code names} that exist. */
    Map<String, TopicMetadata> findTopics(Collection<String> names) {
        Map<String, TopicMetadata> found = new HashMap<>();
        admin.describeTopics(names)
                .topicNameValues()
                .forEach((name, future) -> callIgnoring(UnknownTopicOrPartitionException.class, future::get)
                        .ifPresent(topic -> found.put(name, toTopicMetadata(topic))));
        return found;
    }

    private static TopicMetadata toTopicMetadata(TopicDescription topic) {
        return new TopicMetadata(
                topic.name(), topic.topicId().toString(), topic.partitions().size());
    }

    /** Creates those that are missing, and returns all. */
    Map<String, TopicMetadata> ensureTopics(List<NewTopic> requestedTopics) {
        List<String> names = requestedTopics.stream().map(NewTopic::name).toList();
        for (long deadline = computeDeadline(); ; ParallelTasks.sleep(POLL_INTERVAL.toMillis())) {
            Map<String, TopicMetadata> found = findTopics(names);
            if (found.size() == names.size()) {
                return found;
            }
            requireBeforeDeadline(deadline, "timed out waiting for the created topics to become visible");
            admin.createTopics(requestedTopics.stream()
                            .filter(topic -> !found.containsKey(topic.name()))
                            .toList())
                    .values()
                    .values()
                    .forEach(future -> callIgnoring(TopicExistsException.class, future::get));
        }
    }

    boolean isEmpty(TopicMetadata topic) {
        return getStartOffsets(topic).equals(getEndOffsets(topic));
    }

    Map<TopicPartition, Long> getStartOffsets(TopicMetadata topic) {
        return listOffsets(topic, OffsetSpec.earliest());
    }

    Map<TopicPartition, Long> getEndOffsets(TopicMetadata topic) {
        return listOffsets(topic, OffsetSpec.latest());
    }

    private Map<TopicPartition, Long> listOffsets(TopicMetadata topic, OffsetSpec offsetSpec) {
        List<TopicPartition> partitions = IntStream.range(0, topic.partitions())
                .mapToObj(partition -> new TopicPartition(topic.name(), partition))
                .toList();
        return Map.copyOf(Maps.transformValues(
                call(() -> admin.listOffsets(Maps.toMap(partitions, partition -> offsetSpec))
                        .all()
                        .get()),
                ListOffsetsResultInfo::offset));
    }

    /**
     * Passes the committed records from the offsets {@code from} to {@code recordHandler}, up to the topic's current end
     * offsets, and returns those.
     */
    Map<TopicPartition, Long> readRecords(
            TopicMetadata topic,
            Map<TopicPartition, Long> from,
            Consumer<ConsumerRecord<byte[], byte[]>> recordHandler) {
        Map<TopicPartition, Long> endOffsets = getEndOffsets(topic);
        if (endOffsets.equals(from)) {
            return endOffsets;
        }
        return call(() -> {
            try (KafkaConsumer<byte[], byte[]> consumer = clientConfig.createClient(
                    Map.ofEntries(
                            Map.entry("isolation.level", "read_committed"),
                            Map.entry("auto.offset.reset", "earliest"),
                            Map.entry("enable.auto.commit", false),
                            Map.entry("allow.auto.create.topics", false)),
                    properties -> new KafkaConsumer<>(
                            properties, new ByteArrayDeserializer(), new ByteArrayDeserializer()))) {
                consumer.assign(from.keySet());
                from.forEach(consumer::seek);
                long deadline = computeDeadline();
                while (endOffsets.entrySet().stream()
                        .anyMatch(end -> consumer.position(end.getKey()) < end.getValue())) {
                    requireBeforeDeadline(deadline, "timed out waiting for records of " + topic.name());
                    ConsumerRecords<byte[], byte[]> records = consumer.poll(POLL_INTERVAL);
                    records.forEach(recordHandler);
                    deadline = records.nextOffsets().isEmpty() ? deadline : computeDeadline();
                }
                return endOffsets;
            }
        });
    }

    private static long computeDeadline() {
        return System.nanoTime() + TIMEOUT.toNanos();
    }

    private void requireBeforeDeadline(long deadline, String problem) {
        if (System.nanoTime() - deadline > 0) {
            throw translateError(new TimeoutException(problem));
        }
    }

    private <T> Optional<T> callIgnoring(Class<? extends KafkaException> expected, Callable<T> work) {
        try {
            return Optional.ofNullable(work.call());
        } catch (Exception e) {
            if (expected.isInstance(e.getCause())) {
                return Optional.empty();
            }
            throw translateError(e);
        }
    }

    <T> T call(Callable<T> work) {
        try {
            return work.call();
        } catch (Exception e) {
            throw translateError(e);
        }
    }

    RuntimeException translateError(Exception error) {
        if (error instanceof InterruptedException || error instanceof InterruptException) {
            Thread.interrupted();
            return new CancellationException();
        }
        if (error instanceof RuntimeException other && !(error instanceof KafkaException)) {
            return other;
        }
        Throwable cause = error instanceof ExecutionException && error.getCause() != null ? error.getCause() : error;
        Throwable root = Throwables.getRootCause(cause);
        String reason = String.valueOf((root.getMessage() == null ? cause : root).getMessage());
        return RingshiftException.failed(
                cause instanceof TimeoutException ? ErrorCode.SERVER_UNAVAILABLE : ErrorCode.SERVER_ERROR,
                "Kafka at " + address + (cause instanceof TimeoutException ? " does not respond: " : " failed: ")
                        + reason + (reason.endsWith(".") ? "" : "."),
                cause);
    }

    @Override
    public void close() {
        admin.close(Duration.ZERO);
    }
}
