package io.ringshift.connectors.mysql.binlog;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.fasterxml.jackson.jr.ob.JSON;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import java.util.Arrays;

/**
 * Decodes one column from its binlog storage format to the encoding used for row values.
 *
 * @param meta the type's parameter: a length, a precision and scale, or the fractional-second digits
 */
record BinlogColumnDecoder(int type, int meta) {
    private static final int TINY = 1;
    private static final int SHORT = 2;
    private static final int INT = 3;
    private static final int FLOAT = 4;
    private static final int DOUBLE = 5;
    private static final int BIGINT = 8;
    private static final int MEDIUMINT = 9;
    private static final int DATE = 10;
    private static final int YEAR = 13;
    private static final int VARCHAR = 15;
    private static final int BIT = 16;
    private static final int TIMESTAMP = 17;
    private static final int DATETIME = 18;
    private static final int TIME = 19;
    private static final int VECTOR = 242;
    private static final int JSON = 245;
    private static final int DECIMAL = 246;
    private static final int ENUM = 247;
    private static final int SET = 248;
    private static final int BLOB = 252;
    private static final int CHAR = 254;
    private static final int GEOMETRY = 255;

    /** Reads a type's parameter from a table map. */
    static BinlogColumnDecoder read(int type, ByteCursor metadata) {
        return switch (type) {
            case TINY, SHORT, INT, BIGINT, MEDIUMINT, DATE, YEAR -> new BinlogColumnDecoder(type, 0);
            case FLOAT, DOUBLE, TIMESTAMP, DATETIME, TIME, VECTOR, JSON, BLOB, GEOMETRY ->
                new BinlogColumnDecoder(type, metadata.readUnsigned(1));
            case VARCHAR, BIT, DECIMAL -> new BinlogColumnDecoder(type, metadata.readUnsigned(2));
            case CHAR -> {
                // The first byte is the real type, with the top two bits of a long CHAR's length folded in.
                int first = metadata.readUnsigned(1);
                yield new BinlogColumnDecoder(first | 0x30, ((first & 0x30) ^ 0x30) << 4 | metadata.readUnsigned(1));
            }
            default -> throw new IllegalArgumentException("a column has the unknown type " + type);
        };
    }

    /** Whether values of this format can belong to {@code column}. */
    boolean isCompatibleWith(Column column) {
        ColumnTypeFamily kind = column.getTypeFamily();
        // No value of a column of unknown type is ever decoded.
        return kind == ColumnTypeFamily.UNKNOWN
                || switch (type) {
                    case TINY, SHORT, INT, BIGINT, MEDIUMINT -> kind == ColumnTypeFamily.INTEGER;
                    case FLOAT, DOUBLE -> kind == ColumnTypeFamily.FLOATING;
                    case DECIMAL -> kind == ColumnTypeFamily.DECIMAL;
                    case DATE, YEAR, TIMESTAMP, DATETIME, TIME -> kind == ColumnTypeFamily.TEMPORAL;
                    case BIT, ENUM, SET -> kind == ColumnTypeFamily.ORDINAL;
                    case JSON -> kind == ColumnTypeFamily.JSON;
                    default -> kind == ColumnTypeFamily.TEXT || kind == ColumnTypeFamily.BYTES;
                };
    }

    boolean isJson() {
        return type == JSON;
    }

    /** The length of the value at the cursor, which moves past any length prefix. */
    int readLength(ByteCursor value) {
        return switch (type) {
            case TINY, YEAR -> 1;
            case SHORT -> 2;
            case MEDIUMINT, DATE -> 3;
            case INT, FLOAT -> 4;
            case BIGINT, DOUBLE -> 8;
            case TIME -> 3 + TemporalDecoder.getFractionBytes(meta);
            case TIMESTAMP -> 4 + TemporalDecoder.getFractionBytes(meta);
            case DATETIME -> 5 + TemporalDecoder.getFractionBytes(meta);
            case DECIMAL -> DecimalDecoder.getByteLength(meta & 0xFF, meta >> 8);
            case BIT -> (meta >> 8) + ((meta & 0xFF) == 0 ? 0 : 1);
            case ENUM, SET -> meta;
            case VARCHAR, CHAR -> value.readUnsigned(meta > 0xFF ? 2 : 1);
            default -> value.readUnsigned(meta);
        };
    }

    /**
     * Decodes the value at the cursor. JSON is returned in MySQL's binary format, which is usable only for change
     * detection.
     */
    byte[] decode(ByteCursor value, Column column) {
        int length = readLength(value);
        return switch (type) {
            case TINY, SHORT, MEDIUMINT, INT, BIGINT -> {
                long bits = value.readLittleEndian(length);
                int unusedBits = Long.SIZE - length * Byte.SIZE;
                yield encodeAscii(
                        column.isUnsigned()
                                ? Long.toUnsignedString(bits)
                                : Long.toString(bits << unusedBits >> unusedBits));
            }
            case FLOAT -> encodeAscii(Double.toString(Float.intBitsToFloat((int) value.readLittleEndian(length))));
            case DOUBLE -> encodeAscii(Double.toString(Double.longBitsToDouble(value.readLittleEndian(length))));
            case DECIMAL -> encodeAscii(DecimalDecoder.decode(value.readBytes(length), meta & 0xFF, meta >> 8));
            case BIT -> encodeAscii(Long.toUnsignedString(value.readBigEndian(length)));
            case ENUM, SET -> encodeAscii(Long.toUnsignedString(value.readLittleEndian(length)));
            case YEAR -> encodeAscii(TemporalDecoder.decodeYear(value));
            case DATE -> encodeAscii(TemporalDecoder.decodeDate(value));
            case TIME -> encodeAscii(TemporalDecoder.decodeTime(value, meta));
            case DATETIME -> encodeAscii(TemporalDecoder.decodeDateTime(value, meta));
            case TIMESTAMP -> encodeAscii(TemporalDecoder.decodeTimestamp(value, meta));
            // The binlog drops the zeros that pad a BINARY, and without them a key matches no row.
            case CHAR ->
                Arrays.copyOf(
                        value.readBytes(length), column.getTypeFamily() == ColumnTypeFamily.BYTES ? meta : length);
            default -> value.readBytes(length);
        };
    }

    private static byte[] encodeAscii(String text) {
        return text.getBytes(US_ASCII);
    }
}
