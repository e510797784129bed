package io.ringshift.query.wire;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.base.Strings;
import java.util.Arrays;

/** Converts values between the forms of the binary protocol and the text protocol. */
public final class BinaryValues {
    private static final int MICROSECOND_DIGITS = 6;
    private static final int HOURS_PER_DAY = 24;
    private static final int DATE_LENGTH = 4;
    private static final int DATETIME_LENGTH = 7;
    private static final int TIME_LENGTH = 8;

    private BinaryValues() {}

    /** Reads an integer of {@code length} bytes. An unsigned one of eight bytes may be returned as a negative number. */
    public static long readInteger(PayloadReader packet, int length, boolean isUnsigned) {
        long value = packet.readInteger(length);
        int unusedBitCount = Long.SIZE - length * Byte.SIZE;
        return isUnsigned ? value : value << unusedBitCount >> unusedBitCount;
    }

    /** Reads a value and returns its text. A floating-point number gets all the digits that distinguish it. */
    static byte[] readAsText(PayloadReader packet, ColumnPacket column) {
        int integerLength = FieldTypes.getIntegerLength(column.type());
        if (integerLength > 0) {
            long value = readInteger(packet, integerLength, column.isUnsigned());
            return (column.isUnsigned() ? Long.toUnsignedString(value) : Long.toString(value)).getBytes(US_ASCII);
        }
        return switch (column.type()) {
            case FieldTypes.FLOAT ->
                Double.toString(Float.intBitsToFloat(packet.readInt())).getBytes(US_ASCII);
            case FieldTypes.DOUBLE ->
                Double.toString(Double.longBitsToDouble(packet.readInteger(Long.BYTES)))
                        .getBytes(US_ASCII);
            case FieldTypes.DATE, FieldTypes.DATETIME, FieldTypes.TIMESTAMP, FieldTypes.TIME ->
                readTemporal(packet, column.type(), column.decimals() > 0).getBytes(US_ASCII);
            default -> packet.readLengthEncodedBytes();
        };
    }

    /** Reads a date, a time or both. The text has a fraction if that is not zero, or if {@code alwaysHasFraction}. */
    public static String readTemporal(PayloadReader packet, int type, boolean alwaysHasFraction) {
        int length = packet.readByte();
        // The sender omits trailing fields that are zero.
        byte[] padded =
                Arrays.copyOf(packet.readBytes(length), Math.max(length, TIME_LENGTH + Integer.BYTES + Short.BYTES));
        PayloadReader fields = new PayloadReader(padded, 0, padded.length);
        StringBuilder text = new StringBuilder();
        long hours;
        if (type == FieldTypes.TIME) {
            text.append(fields.readByte() == 0 ? "" : "-");
            hours = fields.readInteger(Integer.BYTES) * HOURS_PER_DAY + fields.readByte();
        } else {
            text.append(pad(fields.readShort(), 4))
                    .append('-')
                    .append(pad(fields.readByte(), 2))
                    .append('-')
                    .append(pad(fields.readByte(), 2));
            if (type == FieldTypes.DATE) {
                return text.toString();
            }
            text.append(' ');
            hours = fields.readByte();
        }
        text.append(pad(hours, 2))
                .append(':')
                .append(pad(fields.readByte(), 2))
                .append(':')
                .append(pad(fields.readByte(), 2));
        long microseconds = fields.readInteger(Integer.BYTES);
        if (microseconds != 0 || alwaysHasFraction) {
            text.append('.').append(pad(microseconds, MICROSECOND_DIGITS));
        }
        if (type != FieldTypes.TIME && length > DATETIME_LENGTH + Integer.BYTES) {
            long offsetMinutes = readInteger(fields, Short.BYTES, false);
            text.append(offsetMinutes < 0 ? '-' : '+')
                    .append(pad(Math.abs(offsetMinutes) / 60, 2))
                    .append(':')
                    .append(pad(Math.abs(offsetMinutes) % 60, 2));
        }
        return text.toString();
    }

    private static String pad(long number, int digitCount) {
        return Strings.padStart(Long.toString(number), digitCount, '0');
    }

    /**
     * Writes the value whose text is {@code value}.
     *
     * @throws NumberFormatException if the type of {@code column} cannot hold it
     */
    static void writeFromText(PayloadWriter packet, ColumnPacket column, byte[] value) {
        int integerLength = FieldTypes.getIntegerLength(column.type());
        if (integerLength > 0) {
            packet.writeInteger(
                    parseInteger(new String(value, US_ASCII), integerLength, column.isUnsigned()), integerLength);
            return;
        }
        switch (column.type()) {
            case FieldTypes.FLOAT ->
                packet.writeInt(Float.floatToRawIntBits((float) Double.parseDouble(new String(value, US_ASCII))));
            case FieldTypes.DOUBLE ->
                packet.writeInteger(
                        Double.doubleToRawLongBits(Double.parseDouble(new String(value, US_ASCII))), Long.BYTES);
            case FieldTypes.DATE, FieldTypes.DATETIME, FieldTypes.TIMESTAMP ->
                writeDateTime(packet, new String(value, US_ASCII));
            case FieldTypes.TIME -> writeTime(packet, new String(value, US_ASCII));
            default -> packet.writeLengthEncodedBytes(value);
        }
    }

    private static long parseInteger(String text, int length, boolean isUnsigned) {
        long value = isUnsigned ? Long.parseUnsignedLong(text) : Long.parseLong(text);
        int unusedBitCount = Long.SIZE - length * Byte.SIZE;
        long shifted = value << unusedBitCount;
        if (value != (isUnsigned ? shifted >>> unusedBitCount : shifted >> unusedBitCount)) {
            throw new NumberFormatException("An integer does not fit in " + length + " bytes");
        }
        return value;
    }

    /** {@code text} has the form {@code YYYY-MM-DD[ hh:mm:ss[.f]]}. */
    private static void writeDateTime(PayloadWriter packet, String text) {
        int year = Integer.parseInt(text, 0, 4, 10);
        int month = Integer.parseInt(text, 5, 7, 10);
        int day = Integer.parseInt(text, 8, 10, 10);
        // Hours, minutes and seconds, in the order of their bytes.
        int time = text.length() == 10 ? 0 : Integer.parseInt(text, 11, 13, 10) | parseMinutesAndSeconds(text, 13) << 8;
        int microseconds = parseMicroseconds(text);
        if ((year | month | day | time | microseconds) == 0) {
            packet.writeByte(0);
            return;
        }
        int length = microseconds != 0 ? DATETIME_LENGTH + Integer.BYTES : time != 0 ? DATETIME_LENGTH : DATE_LENGTH;
        packet.writeByte(length).writeShort(year).writeByte(month).writeByte(day);
        packet.writeInteger(time | (long) microseconds << 24, length - DATE_LENGTH);
    }

    /** {@code text} has the form {@code [-]h:mm:ss[.f]}. */
    private static void writeTime(PayloadWriter packet, String text) {
        int signLength = text.startsWith("-") ? 1 : 0;
        int colonIndex = text.indexOf(':');
        int hours = Integer.parseInt(text, signLength, colonIndex, 10);
        int minutesAndSeconds = parseMinutesAndSeconds(text, colonIndex);
        int microseconds = parseMicroseconds(text);
        if ((hours | minutesAndSeconds | microseconds) == 0) {
            packet.writeByte(0);
            return;
        }
        int fractionLength = microseconds == 0 ? 0 : Integer.BYTES;
        packet.writeByte(TIME_LENGTH + fractionLength)
                .writeByte(signLength)
                .writeInt(hours / HOURS_PER_DAY)
                .writeByte(hours % HOURS_PER_DAY);
        packet.writeShort(minutesAndSeconds).writeInteger(microseconds, fractionLength);
    }

    /** Parses {@code :mm:ss}, and returns the minutes in the lowest byte and the seconds in the next. */
    private static int parseMinutesAndSeconds(String text, int colonIndex) {
        return Integer.parseInt(text, colonIndex + 1, colonIndex + 3, 10)
                | Integer.parseInt(text, colonIndex + 4, colonIndex + 6, 10) << 8;
    }

    private static int parseMicroseconds(String text) {
        int pointIndex = text.indexOf('.');
        return pointIndex < 0
                ? 0
                : Integer.parseInt(Strings.padEnd(text.substring(pointIndex + 1), MICROSECOND_DIGITS, '0'));
    }
}
