package io.ringshift.outbox;

import com.google.common.base.Throwables;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Delivers to Kafka. Only this class and {@link KafkaTopic} need Kafka's client on the class path. */
final class KafkaMessageSink implements AutoCloseable {
    private static final Map<String, Object> DEFAULTS =
            Map.of("max.block.ms", 5000, "linger.ms", 1, "retry.backoff.ms", 20);
    /** A message is deleted once the broker has acknowledged it. */
    private static final Map<String, Object> FORCED_SETTINGS = Map.of("acks", "all", "enable.idempotence", true);

    private final Map<String, Object> settings = new HashMap<>(DEFAULTS);
    private final Map<String, KafkaTopic> topics = new ConcurrentHashMap<>();
    private boolean closed;

    KafkaMessageSink(Map<String, ?> userSettings) {
        settings.putAll(userSettings);
        settings.putAll(FORCED_SETTINGS);
        // Invalid settings are rejected before the relay starts.
        createProducer("ringshift-outbox").close(Duration.ZERO);
    }

    private synchronized Producer<byte[], byte[]> createProducer(String transactionalId) {
        if (closed) {
            throw new CancellationException();
        }
        Map<String, Object> producerSettings = new HashMap<>(settings);
        producerSettings.put("transactional.id", transactionalId);
        try {
            return new KafkaProducer<>(producerSettings, new ByteArraySerializer(), new ByteArraySerializer());
        } catch (KafkaException e) {
            Throwable cause = Throwables.getRootCause(e);
            // The JAAS parser quotes the token at which it failed, which may be part of the password.
            boolean isJaasError = Stream.of(cause.getStackTrace())
                    .anyMatch(frame -> frame.getClassName().endsWith(".JaasConfig"));
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The Kafka client rejected its settings: "
                            + (isJaasError
                                    ? "sasl.jaas.config cannot be parsed. Check its quotes and its closing semicolon."
                                    : cause.getMessage()));
        }
    }

    MessageSink getTopicSink(String topic) {
        return topics.computeIfAbsent(topic, name -> new KafkaTopic(name, this::createProducer));
    }

    @Override
    public void close() {
        synchronized (this) {
            closed = true;
        }
        topics.values().forEach(KafkaTopic::closeProducer);
    }
}
