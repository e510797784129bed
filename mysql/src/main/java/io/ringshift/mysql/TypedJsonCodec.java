package io.ringshift.mysql;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Preserves the MySQL types inside a JSON value. MySQL prints a stored decimal, date or blob as a plain number or
 * string, and parses long doubles inexactly, so copying the text alone is lossy. The server lists the type of each
 * value together with the text, and a document whose text is lossy is written as an expression that reconstructs it.
 */
public final class TypedJsonCodec {
    /** Creates parsers that accept strings and field names of any length. */
    public static final JsonFactory JSON_FACTORY = JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxStringLength(Integer.MAX_VALUE)
                    .maxNameLength(Integer.MAX_VALUE)
                    .build())
            .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
            .build();

    private static final Pattern OPAQUE = Pattern.compile("(?s)base64:type(\\d+):(.*)");
    private static final Pattern SHORT_DOUBLE = Pattern.compile("-?[0-9.]{1,16}");
    private static final BigDecimal FIRST_PARSED_AS_UNSIGNED = BigDecimal.valueOf(1L << 32);

    private final JsonToken token;
    private final String text;
    private final List<String> names = new ArrayList<>();
    private final List<TypedJsonCodec> children = new ArrayList<>();
    private String type = "";

    private TypedJsonCodec(JsonParser parser) throws IOException {
        token = parser.currentToken();
        text = parser.getText();
        while (token.isStructStart() && !parser.nextToken().isStructEnd()) {
            if (token == JsonToken.START_OBJECT) {
                names.add(parser.currentName());
                parser.nextToken();
            }
            children.add(new TypedJsonCodec(parser));
        }
    }

    /** The types of the root, of all array elements and of all object members, in three groups. NULL for NULL. */
    public static String buildTypesSql(String column) {
        return "CONCAT(JSON_TYPE(" + column + "), ';', " + buildTypesAtPathSql(column, "$**[*]") + ", ';', "
                + buildTypesAtPathSql(column, "$**.*") + ")";
    }

    private static String buildTypesAtPathSql(String column, String path) {
        return "IFNULL((SELECT GROUP_CONCAT(IFNULL(JSON_TYPE(ringshift_v), 'NULL') ORDER BY ringshift_n) FROM JSON_TABLE("
                + column + ", '" + path + "' COLUMNS (ringshift_n FOR ORDINALITY, ringshift_v JSON PATH '$')) j), '')";
    }

    /** Returns the expression that stores the document exactly, or empty if {@code text} alone is lossless. */
    public static Optional<String> buildExactSql(byte[] text, String types) {
        TypedJsonCodec root;
        try (JsonParser parser = JSON_FACTORY.createParser(text)) {
            parser.nextToken();
            root = new TypedJsonCodec(parser);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        String[] groups = types.split(";", -1);
        root.type = groups[0];
        root.assignTypes(
                List.of(groups[1].split(",", -1)).iterator(),
                List.of(groups[2].split(",", -1)).iterator());
        if (root.isLosslessAsText()) {
            return Optional.empty();
        }
        // Only a scalar needs an array to become JSON, and a document can be too deep to fit in one.
        return Optional.of(
                root.token.isStructStart() ? root.toSql() : "JSON_EXTRACT(JSON_ARRAY(" + root.toSql() + "), '$[0]')");
    }

    /** MySQL visits containers from the outside in, and lists all children of one before it descends. */
    private void assignTypes(Iterator<String> elementTypes, Iterator<String> memberTypes) {
        for (TypedJsonCodec child : children) {
            child.type = (token == JsonToken.START_ARRAY ? elementTypes : memberTypes).next();
        }
        children.forEach(child -> child.assignTypes(elementTypes, memberTypes));
    }

    private boolean isLosslessAsText() {
        return switch (type) {
            case "OBJECT", "ARRAY" -> children.stream().allMatch(TypedJsonCodec::isLosslessAsText);
            case "STRING", "BOOLEAN", "NULL" -> true;
            case "INTEGER" -> new BigDecimal(text).compareTo(FIRST_PARSED_AS_UNSIGNED) < 0;
            case "UNSIGNED INTEGER" -> new BigDecimal(text).compareTo(FIRST_PARSED_AS_UNSIGNED) >= 0;
            case "DOUBLE" -> SHORT_DOUBLE.matcher(text).matches();
            default -> false;
        };
    }

    private String toSql() {
        return switch (type) {
            case "OBJECT", "ARRAY" -> {
                StringJoiner call = new StringJoiner(",", "JSON_" + type + "(", ")");
                for (int i = 0; i < children.size(); i++) {
                    call.add((names.isEmpty() ? "" : SqlQuoting.toStringLiteral(names.get(i)) + ",")
                            + children.get(i).toSql());
                }
                yield call.toString();
            }
            case "STRING" -> SqlQuoting.toStringLiteral(text);
            case "BOOLEAN", "NULL" -> "CAST('" + text + "' AS JSON)";
            case "INTEGER" -> "CAST(" + text + " AS SIGNED)";
            case "UNSIGNED INTEGER" -> "CAST(" + text + " AS UNSIGNED)";
            case "DOUBLE" -> "('" + text + "' * 1e0)";
            case "DECIMAL" -> {
                BigDecimal number = new BigDecimal(text);
                yield "CAST('" + text + "' AS DECIMAL(" + Math.max(number.precision(), number.scale()) + ","
                        + number.scale() + "))";
            }
            case "DATE" -> "CAST(" + SqlQuoting.toStringLiteral(text) + " AS DATE)";
            case "TIME", "DATETIME" -> "CAST(" + SqlQuoting.toStringLiteral(text) + " AS " + type + "(6))";
            case "TIMESTAMP" -> buildColumnCastSql("TIMESTAMP(6)", SqlQuoting.toStringLiteral(text));
            default -> buildOpaqueSql();
        };
    }

    /** An opaque value records the type of the column that it came from. */
    private String buildOpaqueSql() {
        Matcher opaque = OPAQUE.matcher(text);
        if (!opaque.matches()) {
            throw new IllegalArgumentException("a JSON value has the unknown type " + type);
        }
        byte[] bytes = Base64.getMimeDecoder().decode(opaque.group(2));
        String value = SqlQuoting.toHexLiteral(bytes);
        return switch (opaque.group(1)) {
            case "16" ->
                buildColumnCastSql(
                        "BIT(" + bytes.length * Byte.SIZE + ")", "CAST(CONV(HEX(" + value + "), 16, 10) AS UNSIGNED)");
            case "249" -> buildColumnCastSql("TINYBLOB", value);
            case "250" -> buildColumnCastSql("MEDIUMBLOB", value);
            case "251" -> buildColumnCastSql("LONGBLOB", value);
            case "252" -> buildColumnCastSql("BLOB", value);
            case "254" -> buildColumnCastSql("BINARY(" + bytes.length + ")", value);
            default -> value;
        };
    }

    /** Converts {@code value} through a JSON_TABLE column of {@code columnType}, for types that no cast produces. */
    private static String buildColumnCastSql(String columnType, String value) {
        return "(SELECT JSON_EXTRACT(JSON_ARRAY(v), '$[0]') FROM JSON_TABLE(JSON_ARRAY(" + value
                + "), '$[0]' COLUMNS (v " + columnType + " PATH '$')) j)";
    }
}
