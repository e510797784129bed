package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.primitives.UnsignedLong;
import io.ringshift.query.backend.TemporalParameter;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.wire.BinaryValues;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.query.wire.PayloadReader;
import java.math.BigDecimal;
import java.util.regex.Pattern;

/** Converts a parameter of the binary protocol to a value that can be routed by, and sent to a shard. */
final class ParameterDecoder {
    private static final Pattern DECIMAL =
            Pattern.compile("[+-]?(\\d{1,81}\\.?\\d{0,81}|\\.\\d{1,81})([eE][+-]?\\d{1,2})?");
    private static final int TYPE_MASK = 0xff;

    private ParameterDecoder() {}

    /** {@code flaggedType} may include {@link FieldTypes#UNSIGNED_PARAMETER}. */
    static BindValue read(PayloadReader block, int flaggedType, ProxySession session) throws QueryException {
        int type = flaggedType & TYPE_MASK;
        int integerLength = FieldTypes.getIntegerLength(type);
        if (integerLength > 0) {
            boolean isUnsigned = (flaggedType & FieldTypes.UNSIGNED_PARAMETER) != 0;
            long value = BinaryValues.readInteger(block, integerLength, isUnsigned);
            return isUnsigned
                    ? BindValue.ofObject(UnsignedLong.fromLongBits(value).bigIntegerValue())
                    : BindValue.of(value);
        }
        return switch (type) {
            case FieldTypes.NULL -> BindValue.NULL;
            case FieldTypes.FLOAT -> ofFloatingPoint(Float.intBitsToFloat(block.readInt()));
            case FieldTypes.DOUBLE -> ofFloatingPoint(Double.longBitsToDouble(block.readInteger(Long.BYTES)));
            case FieldTypes.DATE, FieldTypes.DATETIME, FieldTypes.TIMESTAMP, FieldTypes.TIME ->
                new BindValue(
                        BindValue.Marker.OPAQUE,
                        new TemporalParameter(type, block.readBytes(1L + Math.max(0, block.peekByte()))));
            case FieldTypes.DECIMAL, FieldTypes.NEWDECIMAL ->
                ofDecimal(new String(block.readLengthEncodedBytes(), US_ASCII));
            default -> ofBytes(block.readLengthEncodedBytes(), type, session);
        };
    }

    private static BindValue ofFloatingPoint(Number number) throws QueryException {
        if (!Double.isFinite(number.doubleValue())) {
            throw ServerError.WRONG_ARGUMENTS.create("A parameter is NaN or infinite, which MySQL cannot store");
        }
        return new BindValue(number.doubleValue(), number);
    }

    private static BindValue ofDecimal(String text) {
        return DECIMAL.matcher(text).matches()
                ? BindValue.ofObject(new BigDecimal(text))
                : new BindValue(BindValue.Marker.OPAQUE, text);
    }

    static BindValue ofBytes(byte[] bytes, int flaggedType, ProxySession session) {
        return FieldTypes.isBlob(flaggedType & TYPE_MASK)
                ? BindValue.ofObject(bytes)
                : session.getDecoder().decodeParameter(bytes);
    }
}
