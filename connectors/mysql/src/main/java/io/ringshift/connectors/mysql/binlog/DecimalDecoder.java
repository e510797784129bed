package io.ringshift.connectors.mysql.binlog;

import com.google.common.base.Strings;
import java.math.BigDecimal;

/**
 * MySQL's binary DECIMAL: big-endian groups of nine digits on either side of the point, with a shorter group at each
 * outer end. The first bit is set for a positive number, and a negative one has every bit inverted.
 */
final class DecimalDecoder {
    private static final int DIGITS_PER_GROUP = 9;
    private static final int[] BYTES_FOR_DIGITS = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

    private DecimalDecoder() {}

    static int getByteLength(int precision, int scale) {
        return getBytesForDigits(precision - scale) + getBytesForDigits(scale);
    }

    private static int getBytesForDigits(int digits) {
        return digits / DIGITS_PER_GROUP * BYTES_FOR_DIGITS[DIGITS_PER_GROUP]
                + BYTES_FOR_DIGITS[digits % DIGITS_PER_GROUP];
    }

    /** Overwrites {@code stored}. */
    static String decode(byte[] stored, int precision, int scale) {
        boolean negative = stored[0] >= 0;
        stored[0] ^= (byte) 0x80;
        for (int i = 0; negative && i < stored.length; i++) {
            stored[i] ^= (byte) 0xFF;
        }
        ByteCursor groups = new ByteCursor(stored, 0, stored.length);
        StringBuilder text = new StringBuilder(negative ? "-0" : "0");
        int integerDigits = precision - scale;
        appendGroup(text, groups, integerDigits % DIGITS_PER_GROUP);
        for (int i = 0; i < integerDigits / DIGITS_PER_GROUP; i++) {
            appendGroup(text, groups, DIGITS_PER_GROUP);
        }
        text.append('.');
        for (int remainingDigits = scale; remainingDigits > 0; remainingDigits -= DIGITS_PER_GROUP) {
            appendGroup(text, groups, Math.min(remainingDigits, DIGITS_PER_GROUP));
        }
        return new BigDecimal(text.toString()).toPlainString();
    }

    private static void appendGroup(StringBuilder text, ByteCursor groups, int digits) {
        if (digits > 0) {
            text.append(Strings.padStart(Long.toString(groups.readBigEndian(BYTES_FOR_DIGITS[digits])), digits, '0'));
        }
    }
}
