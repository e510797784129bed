package io.ringshift.connectors.postgresql;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Predicates;
import com.google.common.base.Strings;
import com.google.common.base.Utf8;
import com.google.common.primitives.Bytes;
import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Month;
import java.time.Year;
import java.util.HexFormat;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Converts the values of a MySQL type to a PostgreSQL type and back. The server silently rounds, pads and truncates
 * values, and one unparsable key would fail a whole lookup, so every limit is checked here.
 *
 * @param fits whether an encoded value round-trips unchanged
 * @param encode converts such a value to the text that the server parses
 * @param select the expression that reads it, with {@code %s} for the column
 * @param decode converts that expression's result to the encoded value
 */
record PostgresTypeConverter(
        Predicate<byte[]> fits, UnaryOperator<byte[]> encode, String select, UnaryOperator<byte[]> decode) {
    private static final Predicate<byte[]> ANY_VALUE = Predicates.alwaysTrue();
    private static final UnaryOperator<byte[]> IDENTITY = UnaryOperator.identity();
    private static final Pattern TYPE_MODIFIERS = Pattern.compile("\\((\\d+)(?:,(-?\\d+))?\\)");
    private static final Pattern UUID = Pattern.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}");
    private static final Pattern TIME_OF_DAY = Pattern.compile("([01]\\d|2[0-3]):.*|24:00:00(\\.0*)?");
    private static final byte[] ESCAPED_NUL = toAsciiBytes("\\u0000");
    private static final int NO_LIMIT = Integer.MAX_VALUE;
    private static final int DATE_LENGTH = 10;

    /** Null if the column is not meant for such values. */
    static @Nullable PostgresTypeConverter of(Column from, PostgresColumn to) {
        Matcher modifiers = TYPE_MODIFIERS.matcher(to.type());
        boolean hasModifiers = to.labels().isEmpty() && modifiers.find();
        int size = hasModifiers ? Integer.parseInt(modifiers.group(1)) : NO_LIMIT;
        int scale = hasModifiers && modifiers.group(2) != null ? Integer.parseInt(modifiers.group(2)) : 0;
        String type = hasModifiers ? modifiers.replaceFirst("") : to.type();
        if (type.matches("text|character varying")
                && (ValueNormalizer.isText(from)
                        || from.getTypeFamily() == ColumnTypeFamily.TEMPORAL
                        || from.getTypeFamily() == ColumnTypeFamily.JSON)) {
            return createPassThrough(
                    value -> isText(value) && (value.length <= size || countCodePoints(value) <= size));
        }
        return switch (from.getTypeFamily()) {
            case INTEGER, DECIMAL, ORDINAL -> createNumberConverter(from, type, size, scale);
            case FLOATING ->
                type.matches("real|double precision")
                        ? new PostgresTypeConverter(
                                type.equals("real") ? ValueNormalizer::isFloat : ANY_VALUE,
                                IDENTITY,
                                "%s::float8::text",
                                IDENTITY)
                        : null;
            case TEMPORAL ->
                from.dataType().equals("year") ? createYearConverter(type) : createTemporalConverter(from, type, size);
            case TEXT, UNICODE ->
                to.labels().isEmpty() ? createTextConverter(type, size) : createEnumConverter(Set.copyOf(to.labels()));
            case BYTES ->
                type.equals("bytea")
                        ? new PostgresTypeConverter(
                                ANY_VALUE,
                                value -> toAsciiBytes("\\x" + HexFormat.of().formatHex(value)),
                                "%s",
                                IDENTITY)
                        : null;
            case JSON ->
                type.matches("jsonb?")
                        ? createPassThrough(value -> isText(value) && (type.equals("json") || !hasEscapedNul(value)))
                        : null;
            case UNKNOWN -> null;
        };
    }

    private static PostgresTypeConverter createPassThrough(Predicate<byte[]> fits) {
        return new PostgresTypeConverter(fits, IDENTITY, "%s::text", IDENTITY);
    }

    private static @Nullable PostgresTypeConverter createNumberConverter(
            Column from, String type, int size, int scale) {
        boolean isInteger = from.getTypeFamily() != ColumnTypeFamily.DECIMAL;
        UnaryOperator<byte[]> digits =
                isInteger ? IDENTITY : value -> toAsciiBytes(parseNumber(value).toPlainString());
        return switch (type) {
            case "smallint" -> createIntegerConverter(isInteger, digits, Short.SIZE, 4);
            case "integer" -> createIntegerConverter(isInteger, digits, Integer.SIZE, 9);
            case "bigint" -> createIntegerConverter(isInteger, digits, Long.SIZE, 18);
            case "numeric" ->
                new PostgresTypeConverter(
                        size == NO_LIMIT ? ANY_VALUE : value -> fitsNumeric(value, size, scale),
                        IDENTITY,
                        // Only a value that begins with a digit or a sign is parsed when it is compared.
                        "replace(%s::text, '-Infinity', 'Infinity')",
                        IDENTITY);
            case "boolean" ->
                new PostgresTypeConverter(value -> isUnsigned(value, 1), digits, "%s::int::text", IDENTITY);
            case "bit" ->
                size == NO_LIMIT
                        ? null
                        : new PostgresTypeConverter(
                                value -> isUnsigned(value, size),
                                value -> toAsciiBytes(Strings.padStart(
                                        parseNumber(value).toBigInteger().toString(2), size, '0')),
                                "%s::text",
                                value -> toAsciiBytes(new BigInteger(decodeText(value), 2).toString()));
            default -> null;
        };
    }

    /** Any whole number of up to {@code safeLength} characters fits. */
    private static PostgresTypeConverter createIntegerConverter(
            boolean isInteger, UnaryOperator<byte[]> digits, int bits, int safeLength) {
        return new PostgresTypeConverter(
                value -> (isInteger && value.length <= safeLength)
                        || (parseNumber(value).scale() <= 0
                                && parseNumber(value).toBigInteger().bitLength() < bits),
                digits,
                "%s::text",
                IDENTITY);
    }

    private static boolean isUnsigned(byte[] value, int bits) {
        BigDecimal number = parseNumber(value);
        return number.signum() >= 0
                && number.scale() <= 0
                && number.toBigInteger().bitLength() <= bits;
    }

    private static boolean fitsNumeric(byte[] value, int precision, int scale) {
        int point = Bytes.indexOf(value, (byte) '.');
        if (point < 0
                ? scale >= 0 && value.length <= precision - scale
                : value.length - point - 1 <= scale && point <= precision - scale) {
            return true;
        }
        BigDecimal number = parseNumber(value);
        return number.signum() == 0
                || (number.scale() <= scale && number.precision() - number.scale() <= precision - scale);
    }

    private static @Nullable PostgresTypeConverter createYearConverter(String type) {
        return type.matches("smallint|integer|bigint")
                ? new PostgresTypeConverter(
                        ANY_VALUE,
                        IDENTITY,
                        "%s::text",
                        value -> toAsciiBytes(Strings.padStart(decodeText(value), 4, '0')))
                : null;
    }

    private static @Nullable PostgresTypeConverter createTemporalConverter(Column from, String type, int digits) {
        Predicate<byte[]> fitsPrecision = value -> countFractionDigits(value) <= digits;
        if (from.dataType().equals("time")) {
            return switch (type) {
                case "interval" -> createPassThrough(fitsPrecision);
                case "time without time zone" ->
                    createPassThrough(fitsPrecision.and(
                            value -> TIME_OF_DAY.matcher(decodeText(value)).matches()));
                default -> null;
            };
        }
        return switch (type) {
            case "date" ->
                createPassThrough(value -> isDate(value)
                        && (value.length == DATE_LENGTH
                                || ValueNormalizer.normalizeTemporal(decodeText(value))
                                                .length()
                                        == DATE_LENGTH));
            case "timestamp without time zone" -> createPassThrough(fitsPrecision.and(PostgresTypeConverter::isDate));
            // The session is in UTC, as the value is.
            case "timestamp with time zone" ->
                new PostgresTypeConverter(
                        fitsPrecision.and(PostgresTypeConverter::isDate), IDENTITY, "%s::timestamp::text", IDENTITY);
            default -> null;
        };
    }

    private static int countFractionDigits(byte[] value) {
        int point = Bytes.indexOf(value, (byte) '.');
        int end = value.length;
        while (point >= 0 && value[end - 1] == '0') {
            end--;
        }
        return point < 0 ? 0 : end - point - 1;
    }

    /** MySQL can store a zero in any part of a date, and the 31st of any month. */
    private static boolean isDate(byte[] value) {
        String date = new String(value, 0, DATE_LENGTH, US_ASCII);
        int year = Integer.parseInt(date, 0, 4, 10);
        int month = Integer.parseInt(date, 5, 7, 10);
        int day = Integer.parseInt(date, 8, 10, 10);
        return year > 0 && month > 0 && day > 0 && day <= Month.of(month).length(Year.isLeap(year));
    }

    private static @Nullable PostgresTypeConverter createTextConverter(String type, int size) {
        return switch (type) {
            // A shorter value would be padded, and a last space is not read back.
            case "character" ->
                createPassThrough(
                        value -> isText(value) && countCodePoints(value) == size && value[value.length - 1] != ' ');
            case "uuid" ->
                createPassThrough(value -> UUID.matcher(decodeText(value)).matches());
            default -> null;
        };
    }

    private static PostgresTypeConverter createEnumConverter(Set<String> labels) {
        return createPassThrough(value -> isText(value) && labels.contains(decodeText(value)));
    }

    static boolean isText(byte[] value) {
        return !Bytes.contains(value, (byte) 0) && Utf8.isWellFormed(value);
    }

    static boolean hasEscapedNul(byte[] json) {
        return Bytes.indexOf(json, ESCAPED_NUL) >= 0
                && decodeText(json).replace("\\\\", "").contains(decodeText(ESCAPED_NUL));
    }

    private static int countCodePoints(byte[] value) {
        String text = decodeText(value);
        return text.codePointCount(0, text.length());
    }

    private static BigDecimal parseNumber(byte[] value) {
        return ValueNormalizer.parseNumber(decodeText(value));
    }

    private static String decodeText(byte[] value) {
        return new String(value, UTF_8);
    }

    private static byte[] toAsciiBytes(String text) {
        return text.getBytes(US_ASCII);
    }
}
