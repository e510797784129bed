package io.ringshift.connectors.kafka;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.base.CharMatcher;
import com.google.common.base.Strings;
import com.google.common.primitives.Bytes;
import io.ringshift.mysql.Column;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;

/** Writes a column's values as Debezium does, with {@code decimal.handling.mode=string}. */
interface DebeziumValueEncoder {
    /** Throws {@link DateTimeException} for an invalid date in a key. */
    void write(JsonGenerator json, byte[] value) throws IOException;

    static DebeziumValueEncoder of(Column column, boolean inKey) {
        return switch (column.getTypeFamily()) {
            case INTEGER -> (json, value) -> json.writeNumber(toAscii(value));
            case DECIMAL ->
                (json, value) -> {
                    // ZEROFILL pads a value that is read from the table.
                    int start = 0;
                    while (start + 1 < value.length && value[start] == '0' && value[start + 1] != '.') {
                        start++;
                    }
                    json.writeRawUTF8String(value, start, value.length - start);
                };
            case FLOATING ->
                column.dataType().equals("float") && getTypeLength(column) == 0
                        ? (json, value) -> json.writeNumber((float) Double.parseDouble(toAscii(value)))
                        : (json, value) -> json.writeNumber(Double.parseDouble(toAscii(value)));
            case ORDINAL -> createBitEncoder(getTypeLength(column));
            case TEMPORAL -> createTemporalEncoder(column, inKey);
            case TEXT, UNICODE, JSON -> (json, value) -> json.writeUTF8String(value, 0, value.length);
            case BYTES, UNKNOWN -> createBinaryEncoder(column.dataType());
        };
    }

    /**
     * For a column in a record's key. A {@code TIMESTAMP} has no trailing zeros there, because the key's bytes decide
     * the partition and compaction, and existing topics have that form.
     */
    static DebeziumValueEncoder createForRecordKey(Column column) {
        return column.dataType().equals("timestamp")
                ? (json, value) -> writeTimestamp(json, value, 0)
                : of(column, true);
    }

    /** The number in a type's parentheses, or 0. */
    private static int getTypeLength(Column column) {
        return Integer.parseInt("0" + CharMatcher.inRange('0', '9').retainFrom(column.columnType()));
    }

    private static DebeziumValueEncoder createBitEncoder(int count) {
        return count == 1
                ? (json, value) -> json.writeBoolean(value[0] != '0')
                : (json, value) -> json.writeBinary(
                        wrapLittleEndian(new byte[Long.BYTES])
                                .putLong(Long.parseUnsignedLong(toAscii(value)))
                                .array(),
                        0,
                        (count + Byte.SIZE - 1) / Byte.SIZE);
    }

    private static DebeziumValueEncoder createBinaryEncoder(String type) {
        if (type.endsWith("binary") || type.endsWith("blob")) {
            return JsonGenerator::writeBinary;
        }
        if (type.equals("vector")) {
            return (json, value) -> {
                json.writeStartArray();
                for (FloatBuffer floats = wrapLittleEndian(value).asFloatBuffer(); floats.hasRemaining(); ) {
                    json.writeNumber(floats.get());
                }
                json.writeEndArray();
            };
        }
        // MySQL stores a geometry as its SRID and then its WKB, in which a point's coordinates come last.
        return (json, value) -> {
            ByteBuffer stored = wrapLittleEndian(value);
            int start = Math.min(Integer.BYTES, value.length);
            json.writeStartObject();
            if (type.equals("point") && start > 0) {
                json.writeNumberField("x", stored.getDouble(value.length - 2 * Double.BYTES));
                json.writeNumberField("y", stored.getDouble(value.length - Double.BYTES));
            }
            json.writeBinaryField("wkb", Arrays.copyOfRange(value, start, value.length));
            if (start == 0 || stored.getInt(0) == 0) {
                json.writeNullField("srid");
            } else {
                json.writeNumberField("srid", stored.getInt(0));
            }
            if (!type.equals("point")) {
                json.writeNullField("extensions");
            }
            json.writeEndObject();
        };
    }

    private static DebeziumValueEncoder createTemporalEncoder(Column column, boolean inKey) {
        int digits = getTypeLength(column);
        String type = column.dataType();
        DebeziumValueEncoder strictEncoder = switch (type) {
            case "year" -> (json, value) -> json.writeNumber(parseDigits(value, 0, value.length));
            case "time" ->
                (json, value) -> json.writeNumber(value[0] == '-' ? -parseMicros(value, 1) : parseMicros(value, 0));
            case "date" -> (json, value) -> json.writeNumber(parseEpochDay(value));
            case "datetime" ->
                (json, value) -> {
                    long micros =
                            TimeUnit.DAYS.toMicros(parseEpochDay(value)) + parseMicros(value, "2000-01-01 ".length());
                    json.writeNumber(digits > 3 ? micros : Math.floorDiv(micros, 1000));
                };
            default -> (json, value) -> writeTimestamp(json, value, digits);
        };
        if (inKey || type.equals("year") || type.equals("time")) {
            return strictEncoder;
        }
        byte[] epoch = "1970-01-01 00:00:00".getBytes(US_ASCII);
        return (json, value) -> {
            try {
                strictEncoder.write(json, value);
            } catch (DateTimeException e) {
                if (column.nullable()) {
                    json.writeNull();
                } else {
                    strictEncoder.write(json, epoch);
                }
            }
        };
    }

    /** Pads the fraction with zeros to {@code minDigits}, and drops any further zeros at its end. */
    private static void writeTimestamp(JsonGenerator json, byte[] value, int minDigits) throws IOException {
        if (value[0] == '0') {
            throw new DateTimeException(toAscii(value));
        }
        int secondsEnd = "2000-01-01 00:00:00".length();
        String text = toAscii(value);
        String fraction = Strings.padEnd(
                CharMatcher.is('0').trimTrailingFrom(text.substring(Math.min(text.length(), secondsEnd + 1))),
                minDigits,
                '0');
        json.writeString(
                text.substring(0, secondsEnd).replace(' ', 'T') + (fraction.isEmpty() ? "" : "." + fraction) + "Z");
    }

    private static long parseEpochDay(byte[] date) {
        return LocalDate.of(parseDigits(date, 0, 4), parseDigits(date, 5, 7), parseDigits(date, 8, 10))
                .toEpochDay();
    }

    /**
     * Parses {@code H:MM:SS} with an optional fraction, starting at {@code from}. Returns 0 for a date without a time.
     */
    private static long parseMicros(byte[] value, int from) {
        int colon = Bytes.indexOf(value, (byte) ':');
        if (colon < 0) {
            return 0;
        }
        long total = (parseDigits(value, from, colon) * 60L + parseDigits(value, colon + 1, colon + 3)) * 60
                + parseDigits(value, colon + 4, colon + 6);
        for (int i = colon + 7; i < colon + 13; i++) {
            total = total * 10 + (i < value.length ? value[i] - '0' : 0);
        }
        return total;
    }

    private static int parseDigits(byte[] digits, int from, int to) {
        int number = 0;
        for (int i = from; i < to; i++) {
            number = number * 10 + digits[i] - '0';
        }
        return number;
    }

    private static ByteBuffer wrapLittleEndian(byte[] bytes) {
        return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    private static String toAscii(byte[] value) {
        return new String(value, US_ASCII);
    }
}
