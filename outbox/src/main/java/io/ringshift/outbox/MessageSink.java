package io.ringshift.outbox;

import io.ringshift.mysql.MysqlException;
import java.util.List;

/** A target to which messages are delivered. */
interface MessageSink {
    /** Attempts to deliver {@code messages}, and records the outcome of each in {@code deliveryBatch}. */
    void deliver(OutboxConnection outboxConnection, List<OutboxRecord> messages, DeliveryBatch deliveryBatch);

    /** Whether a message must wait for the earlier messages of its stream. */
    default boolean preservesOrder() {
        return true;
    }

    /** Whether delivery holds row locks on the shards, so that its batches must be small. */
    default boolean holdsRowLocks() {
        return true;
    }

    /** A failure caused by the message itself, which counts towards its maximum attempts. An outage does not count. */
    final class MessageRejectedException extends RuntimeException {
        private static final long serialVersionUID = 1L;

        MessageRejectedException(Throwable cause) {
            super(cause instanceof MysqlException ? cause.getMessage() : cause.toString(), cause);
        }
    }
}
