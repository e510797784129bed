package io.ringshift.outbox;

import com.google.common.collect.Lists;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;

/**
 * Delivers to an application's handler. A message's deduplication record commits with its effect, so a retry detects
 * the duplicate.
 */
record HandlerSink(Handler.Batch handler, boolean acceptsBatches) implements MessageSink {
    /** Some of the messages have already been delivered. */
    private static final class AlreadyDeliveredException extends RuntimeException {
        private static final long serialVersionUID = 1L;
    }

    @Override
    public void deliver(OutboxConnection outboxConnection, List<OutboxRecord> messages, DeliveryBatch deliveryBatch) {
        deliveryBatch.attemptByShard(outboxConnection.getTopology(), messages, group -> {
            List<OutboxRecord> pending = group;
            while (!pending.isEmpty() && !tryApply(outboxConnection, pending)) {
                pending = filterUndelivered(outboxConnection, pending);
            }
        });
    }

    private boolean tryApply(OutboxConnection outboxConnection, List<OutboxRecord> messages) {
        try {
            outboxConnection.inTransaction(OutboxConnection.Isolation.READ_COMMITTED, () -> {
                // A deduplication record is purged once its message is deleted, and this thread may have been paused
                // since it read the message. In this order, it either conflicts with that record or sees that the
                // message is deleted.
                if (!new DeduplicationTable(outboxConnection).tryInsert(messages)
                        || new OutboxTable(outboxConnection)
                                        .findExistingIds(messages, OutboxRecord::id, OutboxRecord::slot)
                                        .size()
                                < messages.size()) {
                    throw new AlreadyDeliveredException();
                }
                invokeHandler(outboxConnection, messages);
            });
            return true;
        } catch (AlreadyDeliveredException alreadyDelivered) {
            return false;
        }
    }

    private static List<OutboxRecord> filterUndelivered(
            OutboxConnection outboxConnection, List<OutboxRecord> messages) {
        Set<UUID> pending = new HashSet<>();
        outboxConnection.runInAutoCommit(() -> {
            pending.addAll(
                    new OutboxTable(outboxConnection).findExistingIds(messages, OutboxRecord::id, OutboxRecord::slot));
            pending.removeAll(new DeduplicationTable(outboxConnection).findDeliveredIds(messages));
        });
        return messages.stream()
                .filter(message -> pending.contains(message.id()))
                .toList();
    }

    /** By key, so that two relays lock rows in the same order. The sort keeps the order within a key. */
    private void invokeHandler(OutboxConnection outboxConnection, List<OutboxRecord> messages) {
        List<OutboxRecord> sorted = messages.stream()
                .sorted(Comparator.comparing(message -> message.to().bytes()))
                .toList();
        for (List<OutboxRecord> chunk : Lists.partition(sorted, acceptsBatches ? sorted.size() : 1)) {
            outboxConnection.restrictWritesTo(
                    chunk.stream().map(OutboxRecord::to).toList());
            try {
                handler.handle(
                        outboxConnection.getConnection(),
                        chunk.stream().map(Message::new).toList());
            } catch (Exception | AssertionError | LinkageError | StackOverflowError e) {
                throw new MessageRejectedException(e);
            }
        }
    }
}
