package io.ringshift.query.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import com.google.common.base.Utf8;
import com.google.common.primitives.Bytes;
import io.ringshift.query.sql.ConstantExpression.BinaryLiteral;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * MySQL's functions and conversions for {@link ConstantExpression}. Each returns {@code OPAQUE} unless the server's
 * result is certain.
 *
 * @param isUtf8Connection whether the connection's character set is utf8mb4; if not, only ASCII text is evaluated
 */
record ConstantFunctions(boolean isUtf8Connection) {
    static final Set<String> NAMES = Set.of("UUID_TO_BIN", "BIN_TO_UUID", "UNHEX", "HEX", "CONCAT", "REPLACE");

    private static final Object OPAQUE = BindValue.Marker.OPAQUE;
    private static final Object NULL = BindValue.Marker.NULL;
    /** The length limit of an InnoDB index key, in bytes. */
    private static final int MAX_LENGTH = 3072;

    private static final Pattern INTEGER = Pattern.compile("-?[0-9]{1,20}");
    private static final String DASHED_UUID = "\\p{XDigit}{8}(?:-\\p{XDigit}{4}){3}-\\p{XDigit}{12}";
    private static final Pattern UUID =
            Pattern.compile("\\p{XDigit}{32}|" + DASHED_UUID + "|\\{" + DASHED_UUID + "\\}");

    Object call(String name, List<Object> arguments) {
        Object first = arguments.get(0);
        if (first == NULL) {
            return NULL;
        }
        return switch (name) {
            case "UUID_TO_BIN" -> encodeUuid(first, getSwapFlag(arguments));
            case "BIN_TO_UUID" -> decodeUuid(first, getSwapFlag(arguments));
            case "UNHEX" -> toText(first) instanceof String digits ? decodeDigits(digits, 4) : OPAQUE;
            case "HEX" ->
                !(first instanceof Number) && toBinary(first) instanceof byte[] bytes
                        ? HexFormat.of().withUpperCase().formatHex(bytes)
                        : OPAQUE;
            case "CONCAT" -> concatenate(arguments);
            default -> replace(arguments);
        };
    }

    private static @Nullable Boolean getSwapFlag(List<Object> arguments) {
        BigInteger flag = arguments.size() == 1 ? BigInteger.ZERO : getExactInteger(arguments.get(1));
        return (flag == null || flag.bitLength() >= Integer.SIZE) ? null : flag.signum() != 0;
    }

    private Object encodeUuid(Object value, @Nullable Boolean swap) {
        if (swap == null
                || !(toText(value) instanceof String uuid)
                || !UUID.matcher(uuid).matches()) {
            return OPAQUE;
        }
        String hex = CharMatcher.anyOf("{-}").removeFrom(uuid);
        return HexFormat.of()
                .parseHex(
                        swap
                                ? hex.substring(12, 16) + hex.substring(8, 12) + hex.substring(0, 8) + hex.substring(16)
                                : hex);
    }

    private Object decodeUuid(Object value, @Nullable Boolean swap) {
        if (swap == null || !(toBinary(value) instanceof byte[] bytes) || bytes.length != 16) {
            return OPAQUE;
        }
        String hex = HexFormat.of().formatHex(bytes);
        return swap
                ? hex.replaceFirst("(.{4})(.{4})(.{8})(.{4})", "$3-$2-$1-$4-")
                : hex.replaceFirst("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-");
    }

    private Object concatenate(List<Object> arguments) {
        if (arguments.stream().allMatch(value -> value instanceof String || value instanceof Number)) {
            List<Object> parts = arguments.stream().map(this::toText).toList();
            return parts.contains(OPAQUE)
                    ? OPAQUE
                    : parts.stream().map(String.class::cast).collect(Collectors.joining());
        }
        List<Object> parts = arguments.stream().map(this::toBinary).toList();
        return parts.stream().allMatch(byte[].class::isInstance)
                ? Bytes.concat(parts.stream().map(byte[].class::cast).toArray(byte[][]::new))
                : OPAQUE;
    }

    private Object replace(List<Object> arguments) {
        if (arguments.size() == 3
                && arguments.stream().allMatch(String.class::isInstance)
                && toText(arguments.get(0)) instanceof String subject
                && toText(arguments.get(1)) instanceof String search
                && toText(arguments.get(2)) instanceof String replacement
                && replacement.length() <= search.length()) {
            return search.isEmpty() ? subject : subject.replace(search, replacement);
        }
        return OPAQUE;
    }

    /** Decodes hexadecimal or binary digits, padded on the left to whole bytes. */
    static Object decodeDigits(String digits, int bitsPerDigit) {
        if (digits.length() > MAX_LENGTH * Byte.SIZE / bitsPerDigit) {
            return OPAQUE;
        }
        byte[] bytes = new byte[(digits.length() * bitsPerDigit + Byte.SIZE - 1) / Byte.SIZE];
        for (int i = 0; i < digits.length(); i++) {
            char digit = digits.charAt(digits.length() - 1 - i);
            if (!HexFormat.isHexDigit(digit) || HexFormat.fromHexDigit(digit) >= 1 << bitsPerDigit) {
                return OPAQUE;
            }
            int bitOffset = i * bitsPerDigit;
            bytes[bytes.length - 1 - bitOffset / Byte.SIZE] |=
                    (byte) (HexFormat.fromHexDigit(digit) << (bitOffset % Byte.SIZE));
        }
        return bytes;
    }

    /** An introducer labels the bytes of a literal with {@code charset}, and does not convert them. */
    Object introduce(String charset, Object literal) {
        return literal instanceof Number ? OPAQUE : convert(charset, literal);
    }

    Object convert(String charset, Object value) {
        return switch (charset) {
            case "BINARY" -> toBinary(value);
            case "UTF8MB4" -> toText(value);
            case "UTF8MB3", "UTF8" ->
                toText(value) instanceof String text && text.codePoints().allMatch(Character::isBmpCodePoint)
                        ? text
                        : OPAQUE;
            case "LATIN1", "ASCII" ->
                toText(value) instanceof String text && CharMatcher.ascii().matchesAllOf(text) ? text : OPAQUE;
            default -> OPAQUE;
        };
    }

    Object toText(Object value) {
        Object bytes = toBinary(value);
        if (bytes instanceof byte[] encoded) {
            String text = new String(encoded, UTF_8);
            return Utf8.isWellFormed(encoded) && isTransferable(text) ? text : OPAQUE;
        }
        return bytes;
    }

    Object toBinary(Object value) {
        if (value instanceof BinaryLiteral literal) {
            return literal.bytes();
        } else if (value instanceof String text) {
            return isTransferable(text) ? text.getBytes(UTF_8) : OPAQUE;
        } else if (value instanceof Number) {
            BigInteger integer = getExactInteger(value);
            return integer == null ? OPAQUE : integer.toString().getBytes(UTF_8);
        }
        return value instanceof byte[] bytes && bytes.length > MAX_LENGTH ? OPAQUE : value;
    }

    private boolean isTransferable(String text) {
        return text.length() <= MAX_LENGTH
                && (isUtf8Connection || CharMatcher.ascii().matchesAllOf(text));
    }

    /** {@code CAST(value AS BINARY(length))} pads with zero bytes. */
    static Object resize(Object value, Object length) {
        BigInteger size = getExactInteger(length);
        return value instanceof byte[] bytes
                        && size != null
                        && size.bitLength() < Short.SIZE
                        && size.intValue() >= bytes.length
                ? Arrays.copyOf(bytes, size.intValue())
                : OPAQUE;
    }

    static Object toInteger(Object value, boolean signed) {
        BigInteger integer =
                value instanceof String text && INTEGER.matcher(text).matches()
                        ? new BigInteger(text)
                        : getExactInteger(value);
        boolean inRange = integer != null
                && (signed
                        ? integer.bitLength() < Long.SIZE
                        : integer.signum() >= 0 && integer.bitLength() <= Long.SIZE);
        return integer != null && inRange ? integer : value == NULL ? NULL : OPAQUE;
    }

    /** Integer arithmetic is exact in MySQL: an overflow is an error. */
    static Object calculate(String operator, Object left, Object right) {
        // A negated hexadecimal literal is a DOUBLE.
        BigInteger a = left instanceof Number ? getExactInteger(left) : null;
        BigInteger b = right instanceof Number ? getExactInteger(right) : null;
        if (a == null || b == null || a.bitLength() > Long.SIZE || b.bitLength() > Long.SIZE) {
            return OPAQUE;
        }
        return operator.equals("+") ? a.add(b) : operator.equals("-") ? a.subtract(b) : a.multiply(b);
    }

    private static @Nullable BigInteger getExactInteger(Object value) {
        Object number = value instanceof BinaryLiteral literal ? literal.toNumber() : value;
        if (number instanceof BigDecimal decimal) {
            return decimal.scale() == 0 ? decimal.toBigInteger() : null;
        } else if (number instanceof BigInteger integer) {
            return integer;
        }
        return number instanceof Long || number instanceof Integer || number instanceof Short || number instanceof Byte
                ? BigInteger.valueOf(((Number) number).longValue())
                : null;
    }
}
