package io.ringshift.query.wire;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.math.BigInteger;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** A value's text survives the conversion to the binary protocol and back. */
class BinaryValuesTest {
    private static final int ROUND_COUNT = 2000;

    private final Random random = new Random(1);

    private static ColumnPacket createColumn(int type, int flags, int decimals) {
        return new ColumnPacket(ColumnPacket.Names.ofLabel("value"), 63, 0, type, flags, decimals);
    }

    private static void assertRoundTrip(ColumnPacket column, String text) {
        PayloadWriter writer = new PayloadWriter();
        BinaryValues.writeFromText(writer, column, text.getBytes(US_ASCII));
        PayloadReader reader = new PayloadReader(writer.getArray(), 0, writer.size());
        assertThat(new String(BinaryValues.readAsText(reader, column), US_ASCII))
                .isEqualTo(text);
        assertThat(reader.getRemainingCount()).isZero();
    }

    @Test
    void integersFitExactlyTheirType() {
        for (int type = 0; type <= 0xff; type++) {
            int bitCount = FieldTypes.getIntegerLength(type) * Byte.SIZE;
            if (bitCount > 0) {
                assertRange(createColumn(type, ColumnPacket.UNSIGNED_FLAG, 0), BigInteger.ZERO, bitCount);
                assertRange(
                        createColumn(type, 0, 0),
                        BigInteger.ONE.shiftLeft(bitCount - 1).negate(),
                        bitCount);
            }
        }
    }

    private void assertRange(ColumnPacket column, BigInteger min, int bitCount) {
        BigInteger max = min.add(BigInteger.ONE.shiftLeft(bitCount)).subtract(BigInteger.ONE);
        assertRoundTrip(column, min.toString());
        assertRoundTrip(column, max.toString());
        for (int i = 0; i < 100; i++) {
            assertRoundTrip(column, min.add(new BigInteger(bitCount, random)).toString());
        }
        for (BigInteger outside : new BigInteger[] {min.subtract(BigInteger.ONE), max.add(BigInteger.ONE)}) {
            assertThatThrownBy(() -> assertRoundTrip(column, outside.toString()))
                    .isInstanceOf(NumberFormatException.class);
        }
    }

    @Test
    void floatingPointNumbersKeepAllBits() {
        for (int i = 0; i < ROUND_COUNT; i++) {
            assertRoundTrip(
                    createColumn(FieldTypes.DOUBLE, 0, 31),
                    Double.toString(Double.longBitsToDouble(random.nextLong())));
            assertRoundTrip(
                    createColumn(FieldTypes.FLOAT, 0, 31), Double.toString(Float.intBitsToFloat(random.nextInt())));
        }
    }

    /** Often zero, because the encoding omits trailing fields that are. */
    private int nextField(int bound) {
        return random.nextBoolean() ? 0 : random.nextInt(bound);
    }

    @Test
    void temporalValuesKeepAllFields() {
        for (int i = 0; i < ROUND_COUNT; i++) {
            String date = "%04d-%02d-%02d".formatted(nextField(10_000), nextField(13), nextField(32));
            String minutes = ":%02d:%02d".formatted(nextField(60), nextField(60));
            String fraction = ".%06d".formatted(nextField(1_000_000));
            String dateTime = date + " %02d".formatted(nextField(24)) + minutes;
            assertRoundTrip(createColumn(FieldTypes.DATE, 0, 0), date);
            assertRoundTrip(createColumn(FieldTypes.TIMESTAMP, 0, 0), dateTime);
            assertRoundTrip(createColumn(FieldTypes.DATETIME, 0, 6), dateTime + fraction);
            String time = "%02d".formatted(nextField(839)) + minutes + fraction;
            boolean isNegative = random.nextBoolean() && !time.equals("00:00:00.000000");
            assertRoundTrip(createColumn(FieldTypes.TIME, 0, 6), (isNegative ? "-" : "") + time);
        }
    }
}
