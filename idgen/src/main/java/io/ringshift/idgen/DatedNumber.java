package io.ringshift.idgen;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotHash;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.format.ResolverStyle;
import java.util.regex.Pattern;

/**
 * The parts of a dated number. Its 32 digits are the time in UTC as {@code yyyyMMddHHmmssSSS}, then 2 for the business
 * type, 5 for the slot, 4 for the worker and 4 for the sequence.
 */
public record DatedNumber(Instant time, int business, int slot, int worker, int sequence) {
    public static final int DIGITS = 32;
    public static final int MAX_BUSINESS = 99;

    private static final int BUSINESS_OFFSET = 17;
    private static final int SLOT_OFFSET = 19;
    private static final int WORKER_OFFSET = 24;
    private static final int SEQUENCE_OFFSET = 28;
    private static final Pattern NUMBER_PATTERN = Pattern.compile("[0-9]{" + DIGITS + "}");

    public static DatedNumber decode(String number) {
        if (!NUMBER_PATTERN.matcher(number).matches()) {
            throw createFormatError(number, "it must have " + DIGITS + " digits");
        }
        int slot = parseDigits(number, SLOT_OFFSET, WORKER_OFFSET);
        int worker = parseDigits(number, WORKER_OFFSET, SEQUENCE_OFFSET);
        int sequence = parseDigits(number, SEQUENCE_OFFSET, DIGITS);
        if (slot >= SlotHash.COUNT || worker >= SnowflakeId.WORKERS || sequence >= SnowflakeId.SEQUENCES) {
            throw createFormatError(number, "its slot, worker or sequence is out of range");
        }
        try {
            DateTimeFormatter format =
                    DateTimeFormatter.ofPattern("uuuuMMddHHmmssSSS").withResolverStyle(ResolverStyle.STRICT);
            Instant time = LocalDateTime.parse(number.substring(0, BUSINESS_OFFSET), format)
                    .toInstant(ZoneOffset.UTC);
            return new DatedNumber(time, parseDigits(number, BUSINESS_OFFSET, SLOT_OFFSET), slot, worker, sequence);
        } catch (DateTimeException e) {
            throw createFormatError(number, "its first " + BUSINESS_OFFSET + " digits are not a valid timestamp");
        }
    }

    private static RingshiftException createFormatError(String number, String reason) {
        return RingshiftException.usage(
                ErrorCode.INVALID_ARGUMENT, "'" + number + "' is not a dated number: " + reason + ".");
    }

    private static int parseDigits(String number, int from, int to) {
        return Integer.parseInt(number, from, to, 10);
    }

    /** The number that has the time, worker and sequence of a snowflake ID. */
    static String compose(long snowflake, int business, int slot) {
        long millis = SnowflakeId.extractMillis(snowflake);
        LocalDateTime time = LocalDateTime.ofEpochSecond(millis / 1000, 0, ZoneOffset.UTC);
        byte[] digits = new byte[DIGITS];
        writeDigits(digits, 0, 8, time.getYear() * 10_000 + time.getMonthValue() * 100 + time.getDayOfMonth());
        writeDigits(digits, 8, 14, time.getHour() * 10_000 + time.getMinute() * 100 + time.getSecond());
        writeDigits(digits, 14, BUSINESS_OFFSET, (int) (millis % 1000));
        writeDigits(digits, BUSINESS_OFFSET, SLOT_OFFSET, business);
        writeDigits(digits, SLOT_OFFSET, WORKER_OFFSET, slot);
        writeDigits(digits, WORKER_OFFSET, SEQUENCE_OFFSET, SnowflakeId.extractWorker(snowflake));
        writeDigits(digits, SEQUENCE_OFFSET, DIGITS, SnowflakeId.extractSequence(snowflake));
        return new String(digits, US_ASCII);
    }

    private static void writeDigits(byte[] digits, int from, int to, int value) {
        int remaining = value;
        for (int i = to - 1; i >= from; i--) {
            digits[i] = (byte) ('0' + remaining % 10);
            remaining /= 10;
        }
    }
}
