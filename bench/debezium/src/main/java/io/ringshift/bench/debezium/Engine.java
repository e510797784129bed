package io.ringshift.bench.debezium;

import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import java.io.StringReader;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Runs Debezium's embedded engine into Kafka. Its arguments: the broker, how many records to send, and its properties. */
public final class Engine {
    private Engine() {}

    public static void main(String[] arguments) throws Exception {
        AtomicLong remainingRecords = new AtomicLong(Long.parseLong(arguments[1]));
        Properties settings = new Properties();
        settings.load(new StringReader(arguments[2]));
        settings.put("database.password", System.getenv("RINGSHIFT_PASSWORD"));
        Producer<byte[], byte[]> producer = new KafkaProducer<>(
                Map.of("bootstrap.servers", arguments[0], "acks", "all", "batch.size", 256 << 10, "linger.ms", 20),
                new ByteArraySerializer(),
                new ByteArraySerializer());
        CompletableFuture<Boolean> done = new CompletableFuture<>();
        DebeziumEngine<ChangeEvent<byte[], byte[]>> engine = DebeziumEngine.create(JsonByteArray.class)
                .using(settings)
                .using((success, message, error) ->
                        done.completeExceptionally(new IllegalStateException(message, error)))
                .notifying((events, committer) -> {
                    for (ChangeEvent<byte[], byte[]> event : events) {
                        producer.send(new ProducerRecord<>(event.destination(), event.key(), event.value()));
                    }
                    // An offset may be stored only once the broker has the records before it.
                    producer.flush();
                    if (!events.isEmpty()) {
                        committer.markProcessed(events.get(events.size() - 1));
                    }
                    committer.markBatchFinished();
                    if (remainingRecords.addAndGet(-events.size()) <= 0) {
                        done.complete(true);
                    }
                })
                .build();
        Thread thread = new Thread(engine);
        thread.setDaemon(true);
        thread.start();
        try {
            done.get();
            engine.close();
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
