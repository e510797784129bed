package io.ringshift.outbox;

import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.HexFormat;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * One row of the outbox table.
 *
 * @param slot the slot of its sender's key
 * @param stream shared by the messages that must be delivered in order
 * @param isBlocked whether an earlier message of its stream has failed and is not deleted yet
 */
@SuppressWarnings("ArrayRecordComponent") // Messages are compared by ID.
record OutboxRecord(
        UUID id, int slot, long seq, long stream, ResolvedAddress to, byte[] body, int attempts, boolean isBlocked) {
    /** A message's delivery state. The ordinals are stored. */
    enum State {
        READY,
        /** It has failed, and is tried again when it is due. */
        WAITING,
        DEAD,
        /** It is excluded from delivery until the earlier failed message is deleted. */
        HELD;

        @SuppressWarnings("EnumOrdinal")
        int getCode() {
            return ordinal();
        }
    }

    OutboxRecord withBody(byte[] fullBody) {
        return new OutboxRecord(id, slot, seq, stream, to, fullBody, attempts, isBlocked);
    }

    /**
     * Generates a version 7 UUID. IDs start with the timestamp, so that new deduplication records are adjacent and old
     * ones form one range.
     */
    static UUID generateId() {
        UUID random = UUID.randomUUID();
        return new UUID(
                System.currentTimeMillis() << 16 | 0x7000 | (random.getMostSignificantBits() & 0xFFF),
                random.getLeastSignificantBits());
    }

    static UUID decodeId(byte[] stored) {
        ByteBuffer bytes = ByteBuffer.wrap(stored);
        return new UUID(bytes.getLong(), bytes.getLong());
    }

    static String toSqlLiteral(UUID id) {
        return "x'" + HexFormat.of().toHexDigits(id.getMostSignificantBits())
                + HexFormat.of().toHexDigits(id.getLeastSignificantBits()) + "'";
    }

    /** Returns the SQL condition for the messages or deduplication records with the IDs of {@code items}. */
    static <T> String buildIdCondition(Collection<T> items, Function<T, UUID> id) {
        return items.stream().map(id).map(OutboxRecord::toSqlLiteral).collect(Collectors.joining(",", "id IN (", ")"));
    }
}
