package io.ringshift.connectors.mysql.binlog;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.TypedJsonCodec;
import io.ringshift.replication.Row;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Decodes MySQL's binary JSON from the binlog into the text and type list that {@link TypedJsonCodec} accepts. */
public final class BinaryJsonDecoder {
    private static final int SMALL_OBJECT = 0;
    private static final int LARGE_OBJECT = 1;
    private static final int SMALL_ARRAY = 2;
    private static final int LARGE_ARRAY = 3;
    private static final int LITERAL = 4;
    private static final int INT16 = 5;
    private static final int UINT16 = 6;
    private static final int INT32 = 7;
    private static final int UINT32 = 8;
    private static final int INT64 = 9;
    private static final int UINT64 = 10;
    private static final int DOUBLE = 11;
    private static final int STRING = 12;
    private static final int OPAQUE = 15;

    private final StringBuilder text = new StringBuilder();
    private final List<String> elementTypes = new ArrayList<>();
    private final List<String> memberTypes = new ArrayList<>();
    private final String rootType;

    private BinaryJsonDecoder(byte[] stored) {
        // An empty value is the JSON null that a column gets when it is given none.
        ByteCursor value = stored.length == 0
                ? new ByteCursor(new byte[] {LITERAL, 0}, 0, 2)
                : new ByteCursor(stored, 0, stored.length);
        this.rootType = appendValue(value.readUnsigned(1), value);
    }

    /** Returns the row of {@code values}, in which it replaces the binary value of each JSON column with its text. */
    public static Row decodeJsonValues(List<Column> columns, byte[][] values) {
        Map<Integer, String> expressions = new HashMap<>();
        for (int i = 0; i < columns.size(); i++) {
            if (values[i] != null && columns.get(i).getTypeFamily() == ColumnTypeFamily.JSON) {
                BinaryJsonDecoder json = new BinaryJsonDecoder(values[i]);
                int index = i;
                values[i] = json.text.toString().getBytes(UTF_8);
                TypedJsonCodec.buildExactSql(values[i], json.getTypes()).ifPresent(sql -> expressions.put(index, sql));
            }
        }
        return new Row(values, expressions);
    }

    private String getTypes() {
        return rootType + ";" + String.join(",", elementTypes) + ";" + String.join(",", memberTypes);
    }

    /** Writes the value at the cursor, and returns what JSON_TYPE calls it. */
    private String appendValue(int type, ByteCursor value) {
        return switch (type) {
            case SMALL_OBJECT, LARGE_OBJECT -> appendContainer(value, true, type == LARGE_OBJECT ? 4 : 2);
            case SMALL_ARRAY, LARGE_ARRAY -> appendContainer(value, false, type == LARGE_ARRAY ? 4 : 2);
            case LITERAL -> {
                int literal = value.readUnsigned(1);
                yield literal == 0 ? appendUnquoted("NULL", "null") : appendUnquoted("BOOLEAN", literal == 1);
            }
            case INT16 -> appendUnquoted("INTEGER", (short) value.readLittleEndian(2));
            case INT32 -> appendUnquoted("INTEGER", (int) value.readLittleEndian(4));
            case INT64 -> appendUnquoted("INTEGER", value.readLittleEndian(8));
            case UINT16, UINT32, UINT64 ->
                appendUnquoted(
                        "UNSIGNED INTEGER",
                        Long.toUnsignedString(value.readLittleEndian(type == UINT16 ? 2 : type == UINT32 ? 4 : 8)));
            case DOUBLE -> appendUnquoted("DOUBLE", Double.longBitsToDouble(value.readLittleEndian(8)));
            case STRING -> appendQuoted("STRING", value.readString(readLength(value)));
            case OPAQUE -> appendOpaque(value.readUnsigned(1), value.readBytes(readLength(value)));
            default -> throw new IllegalArgumentException("a JSON value has the unknown type " + type);
        };
    }

    /** A count and a size, then an entry for each key and each value. Offsets count from the container's start. */
    private String appendContainer(ByteCursor header, boolean object, int width) {
        int start = header.position();
        int count = header.readUnsigned(width);
        header.skip(width);
        ByteCursor keys = header.duplicateAt(header.skip(object ? count * (width + 2) : 0));
        List<String> types = object ? memberTypes : elementTypes;
        // The types of all children come before those of any grandchild.
        int first = types.size();
        types.addAll(Collections.nCopies(count, ""));
        text.append(object ? '{' : '[');
        for (int i = 0; i < count; i++) {
            text.append(i == 0 ? "" : ", ");
            if (object) {
                appendQuoted(
                        "", header.duplicateAt(start + keys.readUnsigned(width)).readString(keys.readUnsigned(2)));
                text.append(": ");
            }
            int type = header.readUnsigned(1);
            boolean inline = type == LITERAL
                    || type == INT16
                    || type == UINT16
                    || (width == 4 && (type == INT32 || type == UINT32));
            types.set(
                    first + i,
                    appendValue(
                            type,
                            header.duplicateAt(inline ? header.skip(width) : start + header.readUnsigned(width))));
        }
        text.append(object ? '}' : ']');
        return object ? "OBJECT" : "ARRAY";
    }

    /** A value of one of MySQL's own column types, which is named by its number. */
    private String appendOpaque(int columnType, byte[] stored) {
        ByteCursor value = new ByteCursor(stored, 0, stored.length);
        return switch (columnType) {
            case 246 -> {
                int precision = value.readUnsigned(1);
                int scale = value.readUnsigned(1);
                yield appendUnquoted(
                        "DECIMAL", DecimalDecoder.decode(value.readBytes(value.remaining()), precision, scale));
            }
            case 10 ->
                appendQuoted(
                        "DATE",
                        TemporalDecoder.unpackDateTime(value.readLittleEndian(8))
                                .substring(0, 10));
            case 7, 12 ->
                appendQuoted(
                        columnType == 7 ? "TIMESTAMP" : "DATETIME",
                        TemporalDecoder.unpackDateTime(value.readLittleEndian(8)));
            case 11 -> appendQuoted("TIME", TemporalDecoder.unpackTime(value.readLittleEndian(8)));
            default ->
                appendQuoted(
                        "OPAQUE",
                        "base64:type" + columnType + ":" + Base64.getEncoder().encodeToString(stored));
        };
    }

    /** Reads a variable-length integer: seven bits per byte, least significant first. */
    private static int readLength(ByteCursor value) {
        int length = 0;
        for (int shift = 0, part = 0x80; part >= 0x80; shift += 7) {
            part = value.readUnsigned(1);
            length |= (part & 0x7F) << shift;
        }
        return length;
    }

    private String appendUnquoted(String type, Object value) {
        text.append(value);
        return type;
    }

    private String appendQuoted(String type, String value) {
        JsonStringEncoder.getInstance().quoteAsString(value, text.append('"'));
        text.append('"');
        return type;
    }
}
