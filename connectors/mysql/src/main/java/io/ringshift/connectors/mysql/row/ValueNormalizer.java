package io.ringshift.connectors.mysql.row;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.base.CharMatcher;
import com.google.common.primitives.Bytes;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.TypedJsonCodec;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;

/** Normalizes values to a canonical text form, because servers and column types format the same value differently. */
public final class ValueNormalizer {
    private static final String MIDNIGHT = " 00:00:00";

    private ValueNormalizer() {}

    /** Whether {@code column} has a character type, {@code ENUM} or {@code SET}. */
    public static boolean isText(Column column) {
        return column.getTypeFamily() == ColumnTypeFamily.TEXT
                || column.getTypeFamily() == ColumnTypeFamily.UNICODE
                || column.dataType().matches("enum|set");
    }

    public static UnaryOperator<byte[]> createNormalizer(Column column) {
        return switch (column.getTypeFamily()) {
            case INTEGER, DECIMAL ->
                value -> value[0] != '0' && value[0] != '-' && !Bytes.contains(value, (byte) '.')
                        ? value
                        : encodeAscii(parseNumber(decodeAscii(value)).toPlainString());
            case FLOATING -> value -> encodeAscii(Double.toString(Double.parseDouble(decodeAscii(value))));
            case TEMPORAL -> value -> encodeAscii(normalizeTemporal(decodeAscii(value)));
            case JSON -> ValueNormalizer::normalizeJson;
            default -> value -> value;
        };
    }

    public static BigDecimal parseNumber(String digits) {
        return new BigDecimal(digits).stripTrailingZeros();
    }

    /** Whether single precision holds a number exactly. */
    public static boolean isFloat(byte[] digits) {
        double value = Double.parseDouble(decodeAscii(digits));
        return (float) value == value;
    }

    /** Strips trailing zeros from the fractional seconds, and a time part of 00:00:00. */
    public static String normalizeTemporal(String text) {
        String exact = text.indexOf('.') < 0
                ? text
                : CharMatcher.is('.').trimTrailingFrom(CharMatcher.is('0').trimTrailingFrom(text));
        return exact.endsWith(MIDNIGHT) ? exact.substring(0, exact.length() - MIDNIGHT.length()) : exact;
    }

    private static byte[] normalizeJson(byte[] value) {
        try (JsonParser parser = TypedJsonCodec.JSON_FACTORY.createParser(value)) {
            parser.nextToken();
            return normalizeJson(parser).getBytes(UTF_8);
        } catch (IOException e) {
            // A copy in a text column need not be JSON, and then differs.
            return value;
        }
    }

    private static String normalizeJson(JsonParser parser) throws IOException {
        JsonToken token = parser.currentToken();
        if (!token.isStructStart()) {
            return token.isNumeric()
                    ? parseNumber(parser.getText()).toString()
                    : token == JsonToken.VALUE_STRING ? encodeString(parser.getText()) : parser.getText();
        }
        List<String> parts = new ArrayList<>();
        while (!parser.nextToken().isStructEnd()) {
            String name = token == JsonToken.START_OBJECT ? encodeString(parser.currentName()) : "";
            if (token == JsonToken.START_OBJECT) {
                parser.nextToken();
            }
            parts.add(name + normalizeJson(parser));
        }
        if (token == JsonToken.START_OBJECT) {
            Collections.sort(parts);
        }
        return token.asString() + parts;
    }

    private static String encodeString(String text) {
        return "\"" + text.length() + ":" + text;
    }

    private static String decodeAscii(byte[] value) {
        return new String(value, US_ASCII);
    }

    private static byte[] encodeAscii(String text) {
        return text.getBytes(US_ASCII);
    }
}
