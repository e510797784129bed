package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.UUID;

/** A message as its handler gets it. */
public final class Message {
    final OutboxRecord outboxRecord;

    Message(OutboxRecord outboxRecord) {
        this.outboxRecord = outboxRecord;
    }

    /** The same each time the message is tried. */
    public UUID id() {
        return outboxRecord.id();
    }

    /** The key that it was sent to: digits for a number, and lower case for text whose collation ignores case. */
    public String key() {
        return new String(keyBytes(), UTF_8);
    }

    public byte[] keyBytes() {
        return outboxRecord.to().toKeyBytes();
    }

    public byte[] body() {
        return outboxRecord.body().clone();
    }

    /** The body as UTF-8. */
    public String text() {
        return new String(outboxRecord.body(), UTF_8);
    }
}
