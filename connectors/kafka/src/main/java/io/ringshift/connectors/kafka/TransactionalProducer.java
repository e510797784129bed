package io.ringshift.connectors.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.common.base.Throwables;
import io.ringshift.replication.SourceSchemaChangedException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.ApplicationRecoverableException;
import org.apache.kafka.common.errors.InvalidTxnStateException;
import org.apache.kafka.common.errors.RecordBatchTooLargeException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.errors.TransactionAbortableException;
import org.jspecify.annotations.Nullable;

/** The job's transactional producer. Creating it fences all earlier producers and ends their open transactions. */
final class TransactionalProducer implements AutoCloseable {
    private static final int MAX_DISPLAYED_KEY_LENGTH = 200;

    private final KafkaClients kafkaClients;
    private final Runnable requireOwnership;
    private final Producer<byte[], byte[]> producer;
    private final ReentrantLock lock = new ReentrantLock(true);

    /** Nothing is sent after a failure: only the next producer can learn whether the transaction was committed. */
    private final AtomicReference<@Nullable RuntimeException> failure = new AtomicReference<>();

    /** {@code requireOwnership} throws if the job is another process's by now. */
    TransactionalProducer(KafkaClients kafkaClients, String transactionalId, Runnable requireOwnership) {
        this.kafkaClients = kafkaClients;
        this.requireOwnership = requireOwnership;
        this.producer = kafkaClients.createProducer(transactionalId);
        try {
            producer.initTransactions();
            // Kafka lets the latest producer win, which can be that of a runner that was paused before it got here.
            requireOwnership.run();
        } catch (RuntimeException e) {
            RuntimeException translated = translateError(e);
            close();
            throw translated;
        }
    }

    /** Commits all that {@code work} sends or none of it, with nothing else sent in between. */
    void runInTransaction(Runnable work) {
        try {
            lock.lockInterruptibly();
        } catch (InterruptedException e) {
            throw new CancellationException();
        }
        try {
            if (failure.get() == null) {
                producer.beginTransaction();
                work.run();
                producer.commitTransaction();
            }
        } catch (RuntimeException e) {
            failure.compareAndSet(null, translateError(e));
        } finally {
            lock.unlock();
        }
        RuntimeException failed = failure.get();
        if (failed != null) {
            throw failed;
        }
    }

    /** Within {@link #runInTransaction}. A null value is a tombstone. */
    @SuppressWarnings("FutureReturnValueIgnored") // The commit fails if a record did.
    void send(TopicMetadata topic, byte[] key, byte @Nullable [] value) {
        int bytes = key.length + (value == null ? 0 : value.length);
        producer.send(new ProducerRecord<>(topic.name(), topic.getPartition(key), key, value), (sent, error) -> {
            if (error instanceof RecordTooLargeException || error instanceof RecordBatchTooLargeException) {
                failure.compareAndSet(null, createTooLargeError(topic, key, bytes));
            }
        });
        RuntimeException failed = failure.get();
        if (failed != null) {
            throw failed;
        }
    }

    private static RingshiftException createTooLargeError(TopicMetadata topic, byte[] key, int bytes) {
        return RingshiftException.failed(
                ErrorCode.ROW_REJECTED,
                "The row " + Ascii.truncate(new String(key, UTF_8), MAX_DISPLAYED_KEY_LENGTH, "...")
                        + " produces a record of " + bytes + " bytes, which is too large for the topic " + topic.name()
                        + ", and was not sent. Raise the topic's max.message.bytes (past 32 MiB, also max.request.size and"
                        + " buffer.memory in to-config), or omit the large column from the select.");
    }

    private RuntimeException translateError(RuntimeException error) {
        if (Throwables.getCausalChain(error).stream()
                .noneMatch(cause -> cause instanceof ApplicationRecoverableException
                        || cause instanceof InvalidTxnStateException
                        || cause instanceof TransactionAbortableException)) {
            return kafkaClients.translateError(error);
        }
        try {
            requireOwnership.run();
            // This process still owns the job, so the transaction timed out, or a replaced runner fenced this producer.
            return new SourceSchemaChangedException();
        } catch (RuntimeException e) {
            return e;
        }
    }

    @Override
    public void close() {
        failure.compareAndSet(null, new CancellationException());
        boolean interrupted = Thread.interrupted();
        try {
            // Time enough to abort an open transaction.
            producer.close(Duration.ofSeconds(1));
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
