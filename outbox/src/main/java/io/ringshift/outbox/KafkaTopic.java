package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Throwables;
import com.google.common.collect.Lists;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.InvalidProducerEpochException;
import org.apache.kafka.common.errors.InvalidTopicException;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.errors.RecordBatchTooLargeException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.errors.TopicAuthorizationException;
import org.jspecify.annotations.Nullable;

/**
 * Delivers to one Kafka topic, such that the last record of each stream is its newest. A batch takes four steps:
 *
 * <ol>
 *   <li>Initialize a producer with the topic's {@code transactional.id}, unless this relay has one. The brokers then
 *       reject all earlier producers, so a relay that was paused cannot append an outdated record.
 *   <li>Claim the messages in the outbox. This fails if another relay has delivered and deleted one of them.
 *   <li>Send them in a Kafka transaction.
 *   <li>Delete them, unless another relay has claimed one since. That relay may resend an older message after this
 *       batch, so the newer messages must be resent too.
 * </ol>
 */
final class KafkaTopic implements MessageSink {
    private static final String ID_HEADER = "ringshift-id";
    /** Each message of a stream costs a round trip, and the transaction must end within its timeout. */
    private static final int MAX_MESSAGES_PER_STREAM = 100;
    /** Each attempt waits for {@code max.block.ms}. A cluster's first transaction creates the transaction log. */
    private static final int MAX_COORDINATOR_ATTEMPTS = 6;

    private static final long INITIAL_BACKOFF_MILLIS = 500;
    private static final int MAX_BACKOFF_DOUBLINGS = 3;

    private final String topic;
    private final Function<String, Producer<byte[], byte[]>> producerFactory;
    private volatile @Nullable Producer<byte[], byte[]> producer;
    private int consecutiveFenceCount;

    /** {@code producerFactory} creates a producer for a {@code transactional.id}. */
    KafkaTopic(String topic, Function<String, Producer<byte[], byte[]>> producerFactory) {
        this.topic = topic;
        this.producerFactory = producerFactory;
    }

    @Override
    public boolean holdsRowLocks() {
        return false;
    }

    /** The threads of all outbox partitions share the producer, which has one transaction at a time. */
    @Override
    public synchronized void deliver(
            OutboxConnection outboxConnection, List<OutboxRecord> messages, DeliveryBatch deliveryBatch) {
        Map<Long, Integer> streamSizes = new HashMap<>();
        List<OutboxRecord> batch = messages.stream()
                .filter(message -> streamSizes.merge(message.stream(), 1, Integer::sum) <= MAX_MESSAGES_PER_STREAM)
                .toList();
        if (batch.isEmpty()) {
            return;
        }
        try {
            Producer<byte[], byte[]> current =
                    getProducer(outboxConnection.getTopology().getClusterId());
            String claim = "Being sent as batch " + UUID.randomUUID();
            if (new OutboxTable(outboxConnection).claim(batch, claim)) {
                deliveryBatch.claim = claim;
                sendBisecting(current, batch, deliveryBatch);
                consecutiveFenceCount = 0;
            }
        } catch (InterruptException e) {
            closeProducer();
            throw new CancellationException();
        } catch (KafkaException | IllegalStateException e) {
            closeProducer();
            if (hasCause(e, ProducerFencedException.class, InvalidProducerEpochException.class)) {
                backOffAfterFencing();
            } else {
                RuntimeException failure = hasCause(e, InvalidTopicException.class, TopicAuthorizationException.class)
                        ? new MessageRejectedException(Throwables.getRootCause(e))
                        : RingshiftException.failed(
                                ErrorCode.SERVER_ERROR,
                                "Kafka: " + Throwables.getRootCause(e).getMessage(),
                                e);
                batch.stream()
                        .filter(message -> !deliveryBatch.delivered.contains(message))
                        .forEach(message -> deliveryBatch.recordFailure(message, failure));
            }
        }
    }

    /** The first fencing is a normal takeover. After that, two relays would keep each other from ever committing. */
    private void backOffAfterFencing() {
        if (consecutiveFenceCount > 0) {
            long delayMillis = INITIAL_BACKOFF_MILLIS << Math.min(consecutiveFenceCount - 1, MAX_BACKOFF_DOUBLINGS);
            ParallelTasks.sleep(ThreadLocalRandom.current().nextLong(delayMillis, 2 * delayMillis));
        }
        consecutiveFenceCount++;
    }

    private Producer<byte[], byte[]> getProducer(String clusterId) {
        Producer<byte[], byte[]> existing = producer;
        Producer<byte[], byte[]> current =
                existing != null ? existing : producerFactory.apply("ringshift-outbox-" + clusterId + "-" + topic);
        producer = current;
        // Fails once for the whole batch if the brokers or the topic are unavailable.
        current.partitionsFor(topic);
        if (existing == null) {
            retryOnTimeout(current::initTransactions);
        }
        return current;
    }

    /** One invalid record fails the whole transaction, so it is isolated by bisection. */
    private void sendBisecting(
            Producer<byte[], byte[]> current, List<OutboxRecord> candidates, DeliveryBatch deliveryBatch) {
        List<OutboxRecord> messages =
                candidates.stream().filter(deliveryBatch::canAttempt).toList();
        if (messages.isEmpty()) {
            return;
        }
        Optional<Throwable> rejection = sendTransaction(current, messages);
        if (rejection.isEmpty()) {
            deliveryBatch.delivered.addAll(messages);
        } else if (messages.size() == 1) {
            deliveryBatch.recordFailure(messages.get(0), new MessageRejectedException(rejection.get()));
        } else {
            Lists.partition(messages, (messages.size() + 1) / 2)
                    .forEach(half -> sendBisecting(current, half, deliveryBatch));
        }
    }

    /** Returns the error of an invalid record, after aborting the transaction. */
    private Optional<Throwable> sendTransaction(Producer<byte[], byte[]> current, List<OutboxRecord> messages) {
        // Consumers read aborted records by default, so a record is sent only once its predecessor is in the log.
        Map<Long, Integer> positions = new HashMap<>();
        Map<Integer, List<OutboxRecord>> byPosition = messages.stream()
                .collect(Collectors.groupingBy(
                        message -> positions.merge(message.stream(), 1, Integer::sum),
                        TreeMap::new,
                        Collectors.toList()));
        current.beginTransaction();
        try {
            byPosition.values().forEach(group -> sendAndWait(current, group));
            retryOnTimeout(current::commitTransaction);
            return Optional.empty();
        } catch (KafkaException e) {
            if (!hasCause(
                    e,
                    RecordTooLargeException.class,
                    RecordBatchTooLargeException.class,
                    InvalidRecordException.class)) {
                throw e;
            }
            retryOnTimeout(current::abortTransaction);
            return Optional.of(Throwables.getRootCause(e));
        }
    }

    private void sendAndWait(Producer<byte[], byte[]> current, List<OutboxRecord> messages) {
        List<Future<RecordMetadata>> results = new ArrayList<>();
        for (OutboxRecord message : messages) {
            ProducerRecord<byte[], byte[]> record =
                    new ProducerRecord<>(topic, message.to().toKeyBytes(), message.body());
            record.headers().add(ID_HEADER, message.id().toString().getBytes(UTF_8));
            results.add(current.send(record));
        }
        try {
            for (Future<RecordMetadata> result : results) {
                result.get();
            }
        } catch (ExecutionException e) {
            throw new KafkaException(e);
        } catch (InterruptedException e) {
            throw new InterruptException(e);
        }
    }

    private static void retryOnTimeout(Runnable coordinatorCall) {
        for (int attempt = 1; ; attempt++) {
            try {
                coordinatorCall.run();
                return;
            } catch (TimeoutException e) {
                if (attempt == MAX_COORDINATOR_ATTEMPTS) {
                    throw e;
                }
            }
        }
    }

    private static boolean hasCause(Throwable error, Class<?>... types) {
        return Throwables.getCausalChain(error).stream()
                .anyMatch(cause -> Stream.of(types).anyMatch(type -> type.isInstance(cause)));
    }

    /** The next batch creates another producer, which aborts any transaction that this one left open. */
    void closeProducer() {
        Producer<byte[], byte[]> current = producer;
        producer = null;
        if (current != null) {
            current.close(Duration.ZERO);
        }
    }
}
