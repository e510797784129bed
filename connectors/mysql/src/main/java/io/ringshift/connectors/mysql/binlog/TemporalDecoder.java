package io.ringshift.connectors.mysql.binlog;

import java.time.LocalDateTime;
import java.time.ZoneOffset;

/**
 * Decodes MySQL's packed dates and times to text. Fields are extracted individually, so zero and invalid dates are
 * preserved.
 */
final class TemporalDecoder {
    private TemporalDecoder() {}

    static int getFractionBytes(int digits) {
        return (digits + 1) / 2;
    }

    static String decodeYear(ByteCursor value) {
        int yearsSince1900 = value.readUnsigned(1);
        return yearsSince1900 == 0 ? "0000" : String.valueOf(1900 + yearsSince1900);
    }

    static String decodeDate(ByteCursor value) {
        int packed = value.readUnsigned(3);
        return formatDate(packed >> 9, packed >> 5 & 15, packed & 31).toString();
    }

    static String decodeDateTime(ByteCursor value, int digits) {
        return decodeDateTime(
                value.readBigEndian(5) - 0x80_0000_0000L, value.readBigEndian(getFractionBytes(digits)), digits);
    }

    /** Inside JSON, the low 24 bits of one number are the microseconds. */
    static String unpackDateTime(long packed) {
        return decodeDateTime(packed >> 24, packed & 0xFF_FFFF, 6);
    }

    static String unpackTime(long signed) {
        return decodeTime(signed, 24, 6);
    }

    private static String decodeDateTime(long packed, long fraction, int digits) {
        long months = packed >> 22;
        StringBuilder text =
                formatDate(months / 13, months % 13, packed >> 17 & 31).append(' ');
        return appendTimeOfDay(text, packed & 0x1FFFF, fraction, digits);
    }

    static String decodeTimestamp(ByteCursor value, int digits) {
        long seconds = value.readBigEndian(4);
        long fraction = value.readBigEndian(getFractionBytes(digits));
        if (seconds == 0) {
            return appendTimeOfDay(formatDate(0, 0, 0).append(' '), 0, fraction, digits);
        }
        LocalDateTime utc = LocalDateTime.ofEpochSecond(seconds, 0, ZoneOffset.UTC);
        StringBuilder text = formatDate(utc.getYear(), utc.getMonthValue(), utc.getDayOfMonth())
                .append(' ');
        return appendTimeOfDay(text, utc.getHour() << 12 | utc.getMinute() << 6 | utc.getSecond(), fraction, digits);
    }

    /** The time and its fractional seconds form one signed number, stored with an offset so that it sorts as bytes. */
    static String decodeTime(ByteCursor value, int digits) {
        int fractionBits = getFractionBytes(digits) * Byte.SIZE;
        return decodeTime(
                value.readBigEndian(3 + getFractionBytes(digits)) - (0x80_0000L << fractionBits), fractionBits, digits);
    }

    private static String decodeTime(long signed, int fractionBits, int digits) {
        long magnitude = Math.abs(signed);
        return appendTimeOfDay(
                new StringBuilder(signed < 0 ? "-" : ""),
                magnitude >> fractionBits,
                magnitude & ((1L << fractionBits) - 1),
                digits);
    }

    private static StringBuilder formatDate(long year, long month, long day) {
        StringBuilder text = new StringBuilder(26);
        appendZeroPadded(text, year, 4).append('-');
        appendZeroPadded(text, month, 2).append('-');
        return appendZeroPadded(text, day, 2);
    }

    private static String appendTimeOfDay(StringBuilder text, long packed, long fraction, int digits) {
        appendZeroPadded(text, packed >> 12, 2).append(':');
        appendZeroPadded(text, packed >> 6 & 63, 2).append(':');
        appendZeroPadded(text, packed & 63, 2);
        if (digits > 0) {
            // Fractions are stored in pairs of digits.
            appendZeroPadded(text.append('.'), digits % 2 == 0 ? fraction : fraction / 10, digits);
        }
        return text.toString();
    }

    private static StringBuilder appendZeroPadded(StringBuilder text, long number, int width) {
        for (long powerOfTen = 10, digits = 1; digits < width; powerOfTen *= 10, digits++) {
            if (number < powerOfTen) {
                text.append('0');
            }
        }
        return text.append(number);
    }
}
