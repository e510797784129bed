package io.ringshift.outbox;

import java.sql.Connection;
import java.util.List;

/**
 * Applies messages. Its writes on the connection commit together with the message's deduplication record, and so
 * exactly once. It may be called several times for one message, and by several threads concurrently, so it must have no
 * other side effect.
 */
@FunctionalInterface
public interface Handler {
    /**
     * Writes only under the key that the message was sent to, and may send further messages from that key. The relay
     * ends the transaction. If this throws, the message is tried again later.
     */
    void handle(Connection connection, Message message) throws Exception;

    /** A handler that takes many messages at a time, so that it can send them as one JDBC batch. */
    @FunctionalInterface
    interface Batch {
        /** As {@link Handler#handle}, for messages to keys on one shard. They must be applied in this order. */
        void handle(Connection connection, List<Message> messages) throws Exception;
    }
}
