package io.ringshift.idgen;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.time.Instant;

/** The parts of a snowflake ID: 41 bits of milliseconds since 2025 began in UTC, 10 of worker and 12 of sequence. */
public record SnowflakeId(Instant time, int worker, int sequence) {
    private static final int SEQUENCE_BITS = 12;
    private static final int TIME_SHIFT = 22;

    /** How many IDs one worker has for each millisecond. */
    public static final int SEQUENCES = 1 << SEQUENCE_BITS;

    static final int WORKERS = 1 << (TIME_SHIFT - SEQUENCE_BITS);
    static final long EPOCH = Instant.parse("2025-01-01T00:00:00Z").toEpochMilli();
    static final long LAST_MILLIS = extractMillis(Long.MAX_VALUE);

    public static SnowflakeId decode(long id) {
        if (id < 0) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT, "A snowflake ID must not be negative (was " + id + ").");
        }
        return new SnowflakeId(Instant.ofEpochMilli(extractMillis(id)), extractWorker(id), extractSequence(id));
    }

    /** Here and throughout the package, milliseconds count from 1970. */
    static long compose(long millis, int worker, int sequence) {
        return (millis - EPOCH) << TIME_SHIFT | (long) worker << SEQUENCE_BITS | sequence;
    }

    /** The highest ID that any worker has in a millisecond. */
    static long getMaxId(long millis) {
        return compose(Math.min(millis, LAST_MILLIS), WORKERS - 1, SEQUENCES - 1);
    }

    static long extractMillis(long id) {
        return EPOCH + (id >> TIME_SHIFT);
    }

    static int extractWorker(long id) {
        return (int) ((id >> SEQUENCE_BITS) & (WORKERS - 1));
    }

    static int extractSequence(long id) {
        return (int) (id & (SEQUENCES - 1));
    }
}
