package io.ringshift.outbox;

import com.google.common.primitives.Ints;
import com.google.common.primitives.Longs;
import io.ringshift.ring.ParallelTasks;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** Delivers the messages of one outbox partition to one destination. Not thread-safe. */
final class DeliveryWorker {
    private static final int MAX_BATCH_SIZE = 2000;
    private static final int MAX_MESSAGES_PER_TRANSACTION = 1000;
    /** A transaction holds row locks, and a cutover must wait for it. */
    private static final long TARGET_TRANSACTION_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private static final long RETRY_POLL_INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    private final OutboxPartition partition;
    private final String destinationName;
    private final MessageSink sink;
    private final RetryPolicy retryPolicy;
    private final Map<String, DeliveryBatch.Outage> outages = new HashMap<>();
    private int messagesPerTransaction = 16;
    private long lastReadSeq;
    private long lastRetryPollNanos = System.nanoTime() - RETRY_POLL_INTERVAL_NANOS;

    /** The numbers of messages fetched, and of those delivered and deleted. */
    record DeliveryCounts(long fetched, long delivered) {
        static final DeliveryCounts NONE = new DeliveryCounts(0, 0);

        DeliveryCounts plus(DeliveryCounts other) {
            return new DeliveryCounts(fetched + other.fetched, delivered + other.delivered);
        }
    }

    DeliveryWorker(OutboxPartition partition, String destinationName, MessageSink sink, RetryPolicy retryPolicy) {
        this.partition = partition;
        this.destinationName = destinationName;
        this.sink = sink;
        this.retryPolicy = retryPolicy;
    }

    /** Delivers one batch of new messages, and periodically one batch of previously failed messages. */
    DeliveryCounts deliverNextBatch(OutboxConnection outboxConnection) {
        DeliveryCounts counts = DeliveryCounts.NONE;
        if (System.nanoTime() - lastRetryPollNanos >= RETRY_POLL_INTERVAL_NANOS) {
            counts = deliverBatch(outboxConnection, OutboxRecord.State.WAITING);
            lastRetryPollNanos = counts.fetched() == 0 ? System.nanoTime() : lastRetryPollNanos;
        }
        return counts.plus(deliverBatch(outboxConnection, OutboxRecord.State.READY));
    }

    /** Delivers batches until no message is due, or the sequence number {@code lastSeq} is reached. */
    DeliveryCounts drain(OutboxConnection outboxConnection, long lastSeq) {
        DeliveryCounts total = DeliveryCounts.NONE;
        DeliveryCounts counts;
        do {
            ParallelTasks.throwIfInterrupted();
            counts = deliverNextBatch(outboxConnection);
            total = total.plus(counts);
        } while (counts.fetched() > 0 && lastReadSeq < lastSeq);
        return total;
    }

    private DeliveryCounts deliverBatch(OutboxConnection outboxConnection, OutboxRecord.State state) {
        OutboxTable outboxTable = new OutboxTable(outboxConnection);
        // A batch needs one transaction on each shard. The 20% margin keeps a slightly larger share from needing two.
        int batchSize = !sink.holdsRowLocks()
                ? MAX_BATCH_SIZE
                : Ints.constrainToRange(
                        messagesPerTransaction
                                * outboxConnection.getTopology().getOwners().size()
                                * 4
                                / 5,
                        messagesPerTransaction,
                        MAX_BATCH_SIZE);
        List<OutboxRecord> messages = outboxTable.fetchBatch(partition, destinationName, state, batchSize);
        if (messages.isEmpty()) {
            return DeliveryCounts.NONE;
        }
        lastReadSeq = state == OutboxRecord.State.READY
                ? messages.get(messages.size() - 1).seq()
                : lastReadSeq;
        Map<Boolean, List<OutboxRecord>> byBlocked = messages.stream()
                .collect(Collectors.partitioningBy(message -> sink.preservesOrder() && message.isBlocked()));
        DeliveryBatch deliveryBatch =
                new DeliveryBatch(destinationName, sink.preservesOrder(), retryPolicy, outages, messagesPerTransaction);
        long startNanos = System.nanoTime();
        sink.deliver(outboxConnection, byBlocked.getOrDefault(false, List.of()), deliveryBatch);
        long estimatedCapacity =
                messages.size() * TARGET_TRANSACTION_NANOS / Math.max(1, System.nanoTime() - startNanos);
        if (deliveryBatch.failures.isEmpty()
                && (estimatedCapacity < Math.min(messages.size(), messagesPerTransaction)
                        || messages.size() == batchSize)) {
            messagesPerTransaction = (int) Longs.constrainToRange(
                    estimatedCapacity,
                    /* min= */ Math.max(1, messagesPerTransaction / 4),
                    /* max= */ Math.min(MAX_MESSAGES_PER_TRANSACTION, 2 * messagesPerTransaction));
        }
        if (deliveryBatch.claim == null) {
            outboxTable.remove(deliveryBatch.delivered);
        } else if (!outboxTable.removeClaimed(deliveryBatch.delivered, deliveryBatch.claim)) {
            // A failed message that was rescheduled now could be retried before its predecessors, which are not deleted
            // yet.
            return new DeliveryCounts(messages.size(), 0);
        }
        outboxTable.recordFailures(deliveryBatch.failures);
        outboxTable.blockBehindFailures(byBlocked.getOrDefault(true, List.of()));
        return new DeliveryCounts(messages.size(), deliveryBatch.delivered.size());
    }
}
