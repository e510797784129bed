package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.base.Ascii;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.scatter.GatheredColumn;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.text.TextCodec;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * Buffers shard rows for the home shard. They are encoded as JSON parameters, which {@code JSON_TABLE} converts to
 * columns of the original types and collations, so the home shard needs no extra privilege and stores nothing.
 */
final class JsonTableBuffer {
    private static final JsonFactory JSON = new JsonFactory();
    private static final int MAX_VARCHAR_LENGTH = 500;
    private static final int MAX_DECIMAL_DIGITS = 65;
    private static final int MIN_YEAR = 1901;
    private static final int MAX_YEAR = 2155;
    /** The scale of a floating-point value that is printed with all its digits. */
    private static final int UNFIXED_SCALE = 31;

    /**
     * These types keep their declared width, because a recursive query truncates later rows to the type of the first
     * rows.
     */
    private static final Set<String> TYPES_KEPT_AS_DECLARED =
            Set.of("char", "varchar", "tinytext", "text", "mediumtext", "longtext");
    /** The types for which a shard sends an empty string instead of a value that has no lossless text form. */
    private static final Set<String> TYPES_WITH_EMPTY_SENTINEL = Set.of("json", "timestamp");

    private final List<GatheredColumn> columns;
    private final ResultColumn[] fields;
    private final Map<String, TextCodec> codecs;
    private final int[] maxLengths;
    private final Map<Integer, EnumMembers> enumMembers = new HashMap<>();
    /** The indexes of the columns that hold {@code 0000-00-00}. */
    private final BitSet zeroDateColumns = new BitSet();

    /**
     * The indexes of YEAR columns with a value that only an expression can have, such as {@code YEAR('9999-12-31')}.
     */
    private final BitSet wideYearColumns = new BitSet();

    /** A JSON path must not be a binary string, as every plain literal is after {@code SET NAMES binary}. */
    private final String pathIntroducer;

    private SqlMode sqlMode;
    private final StringWriter document = new StringWriter();
    private final JsonGenerator json;

    /** The parameters of the documents that {@link #spill} has removed from memory. */
    private final List<ShardStatement> chunks = new ArrayList<>();

    private long spilledCharacterCount;

    JsonTableBuffer(
            List<GatheredColumn> columns,
            List<ResultColumn> fields,
            SchemaCatalog.ServerSettings server,
            SqlMode sqlMode)
            throws IOException {
        this.sqlMode = sqlMode;
        this.pathIntroducer = server.connectionCharset().equals("binary") ? "_utf8mb4 " : "";
        this.codecs = server.codecs();
        this.columns = columns;
        this.fields = fields.toArray(ResultColumn[]::new);

        this.maxLengths = new int[fields.size()];
        this.json = JSON.createGenerator(document).setHighestNonEscapedChar(server.usesUtf8() ? 0 : Ascii.MAX);
        json.writeStartArray();
    }

    private String getSourceKind(int column) {
        SchemaCatalog.Column source = columns.get(column).source();
        return source == null ? "" : source.kind();
    }

    void addRow(byte[][] row) throws IOException, UnsupportedStatementException {
        json.writeStartArray();
        for (int i = 0; i < fields.length; i++) {
            if (row[i] == null) {
                json.writeNull();
            } else {
                String value = fields[i].isBytes() ? HexFormat.of().formatHex(row[i]) : decodeText(row[i], i);
                maxLengths[i] = Math.max(maxLengths[i], value.length());
                json.writeString(encodeValue(value, i));
            }
        }
        json.writeEndArray();
    }

    private String encodeValue(String value, int column) throws UnsupportedStatementException {
        ColumnType type = fields[column].getType();
        if (columns.get(column).isEnumOrSet()) {
            String encoded =
                    fields[column].isBytes() ? null : getEnumMembers(column).add(value);
            if (encoded == null) {
                throw createUnsupportedValueError(column);
            }
            return encoded;
        }
        if (getSourceKind(column).equals("timestamp")
                || (fields[column].getType().isTemporal() && type != ColumnType.TIME && type != ColumnType.YEAR)) {
            sqlMode = sqlMode.allowDate(value);
            if (value.startsWith("0000-00-00")) {
                zeroDateColumns.set(column);
            }
        } else if (type == ColumnType.YEAR && !isInYearRange(value)) {
            wideYearColumns.set(column);
        }
        return value;
    }

    private static boolean isInYearRange(String value) {
        int year = Integer.parseInt(value);
        return value.equals("0000") || (year >= MIN_YEAR && year <= MAX_YEAR);
    }

    private EnumMembers getEnumMembers(int column) {
        return enumMembers.computeIfAbsent(
                column,
                index -> new EnumMembers(
                        Objects.requireNonNull(columns.get(index).source())));
    }

    /**
     * Returns the constructor's {@code sqlMode}, relaxed just enough for the home shard to accept all dates added so
     * far.
     */
    SqlMode getSqlMode() {
        return sqlMode;
    }

    private String decodeText(byte[] value, int column) throws UnsupportedStatementException {
        ResultColumn field = fields[column];
        TextCodec codec = field.isText() ? codecs.get(field.getCharsetName()) : null;
        // The home shard converts the text back with its own tables, from which Java's differ.
        String text = codec == null || codec instanceof TextCodec.Utf8Codec
                ? decodeWithJava(value, field)
                : codec.decodeExactly(value);
        if (text == null || (TYPES_WITH_EMPTY_SENTINEL.contains(getSourceKind(column)) && text.isEmpty())) {
            throw createUnsupportedValueError(column);
        }
        return text;
    }

    private byte[] encodeText(String text, ResultColumn field) {
        TextCodec codec = codecs.get(field.getCharsetName());
        return codec == null ? text.getBytes(field.getCharset()) : codec.encode(text);
    }

    /** Returns null unless the same bytes can be restored from the text. */
    private static @Nullable String decodeWithJava(byte[] value, ResultColumn field) {
        Charset charset = field.isText() ? field.getCharset() : UTF_8;
        String text = new String(value, charset);
        return charset.equals(UTF_8) || Arrays.equals(text.getBytes(charset), value) ? text : null;
    }

    private UnsupportedStatementException createUnsupportedValueError(int column) {
        return new UnsupportedStatementException("The query combines rows of several shards, and "
                + (columns.get(column).source() == null
                        ? "an expression of type " + fields[column].getTypeName()
                        : "a value of "
                                + Objects.requireNonNull(columns.get(column).source())
                                        .name())
                + " cannot be transferred losslessly. Filter by the shard key with =, or remove the value"
                + " from the query.");
    }

    /** Returns the length of all JSON documents so far, in characters. */
    long getCharacterCount() {
        return spilledCharacterCount + document.getBuffer().length();
    }

    /** Returns the length of the document that {@link #spill} would remove from memory. */
    int getUnspilledCharacterCount() {
        return document.getBuffer().length();
    }

    /** Moves the rows in memory to {@code spilled}. After the first call, one must follow the last row. */
    void spill(SpilledRows spilled) throws IOException {
        String rows = finishDocument();
        spilledCharacterCount += rows.length();
        chunks.add(ShardStatement.fillTemplate("CAST($0 AS BINARY)", spilled.addChunk(rows)));
        json.writeStartArray();
    }

    private String finishDocument() throws IOException {
        json.writeEndArray();
        json.flush();
        String rows = document.toString();
        document.getBuffer().setLength(0);
        document.getBuffer().trimToSize();
        return rows;
    }

    /**
     * Returns the rows as a derived table. Its LIMIT makes the server materialize it once, and index it where that
     * helps.
     */
    ShardStatement toDerivedTable() throws IOException, UnsupportedStatementException {

        StringJoiner selected = new StringJoiner(", ");
        StringJoiner declared = new StringJoiner(", ");
        for (int i = 0; i < fields.length; i++) {
            selected.add(buildSelectExpression(i) + " AS "
                    + SqlQuoting.quote(columns.get(i).name()));
            declared.add(
                    "c" + i + " " + buildColumnType(i) + " PATH " + pathIntroducer + "'$[" + i + "]' ERROR ON ERROR");
        }
        return ShardStatement.join(
                "",
                List.of(
                        ShardStatement.of("(SELECT " + selected + " FROM "),
                        buildJsonSource(),
                        ShardStatement.of(", " + pathIntroducer + "'$[*]' COLUMNS (" + declared
                                + ")) AS gathered_rows LIMIT " + Long.MAX_VALUE + ")")));
    }

    /** Returns the FROM clause up to the first argument of the {@code JSON_TABLE} that has the rows. */
    private ShardStatement buildJsonSource() throws IOException {
        if (chunks.isEmpty()) {
            // Under NO_BACKSLASH_ESCAPES, Connector/J sends the parameter in hexadecimal. The introducer makes that
            // text,
            // and prevents a conversion to character_set_connection.
            return new ShardStatement(
                    "JSON_TABLE(_utf8mb4 ?", List.of(new BindValue(BindValue.Marker.OPAQUE, finishDocument())));
        }
        // A lateral join holds one parsed chunk at a time. UNCOMPRESS returns NULL past max_allowed_packet, which would
        // silently drop the chunk's rows, whereas the invalid JSON raises an error.
        return ShardStatement.fillTemplate(
                "$0, JSON_TABLE(CONVERT(IFNULL(UNCOMPRESS(ELT(chunk_number, $1)), 'invalid') USING utf8mb4)",
                ShardStatement.of("JSON_TABLE(_utf8mb4 '" + Collections.nCopies(chunks.size(), 0) + "', "
                        + pathIntroducer + "'$[*]' COLUMNS (chunk_number FOR ORDINALITY)) AS chunks"),
                ShardStatement.join(", ", chunks));
    }

    private String buildSelectExpression(int column) {
        String name = "c" + column;
        ResultColumn field = fields[column];
        if (getSourceKind(column).equals("json")) {
            return "CAST(" + name + " AS JSON)";
        }
        if (zeroDateColumns.get(column)
                && field.isNotNull()
                && getSourceKind(column).startsWith("date")) {
            // In WHERE, IS NULL finds the zero dates of a NOT NULL column, so the copy must be NOT NULL too.
            return "IFNULL(" + name
                    + (getSourceKind(column).equals("date")
                            ? ", DATE'2000-01-01')"
                            : ", TIMESTAMP'2000-01-01 00:00:00')");
        }
        // Without the cast, a UNION would coerce the bytes to text, as it does for a literal but not for a column.
        return field.isBytes() ? "CAST(UNHEX(" + name + ") AS BINARY)" : name;
    }

    private String buildColumnType(int column) throws UnsupportedStatementException {
        ResultColumn field = fields[column];
        ColumnType type = field.getType();
        SchemaCatalog.Column source = columns.get(column).source();
        long width = Math.max(maxLengths[column], source != null && field.isBytes() ? 2 * field.getLength() : 1);
        String text = width > MAX_VARCHAR_LENGTH ? "LONGTEXT" : "VARCHAR(" + width + ")";
        if (source != null && source.kind().equals("timestamp")) {
            return source.type();
        }
        String collation = " CHARACTER SET " + field.getCharsetName() + " COLLATE " + field.getCollationName();
        if (columns.get(column).isEnumOrSet()) {
            return getEnumMembers(column).toType(member -> encodeText(member, field)) + collation;
        }
        if (source != null && source.kind().equals("bit")) {
            // JSON_TABLE fills only whole bytes correctly. The value's bytes are the same.
            int bitCount = Integer.parseInt(source.type().replaceAll("\\D", ""));
            return "BIT(" + (bitCount + Byte.SIZE - 1) / Byte.SIZE * Byte.SIZE + ")";
        }
        if (wideYearColumns.get(column)) {
            return "INT UNSIGNED";
        }
        // The catalog may predate a change of scale that was made on the servers, and its type would round.
        boolean hasOtherScale = getSourceKind(column).equals("decimal")
                && !Objects.requireNonNull(source).type().contains("," + field.getScale() + ")");
        if (source != null
                && !hasOtherScale
                && (TYPES_KEPT_AS_DECLARED.contains(source.kind())
                        || field.getType().isNumber())) {
            return source.type() + (field.getType().isNumber() ? "" : collation);
        }
        if (field.isLossy() || type == ColumnType.BIT) {
            throw createUnsupportedValueError(column);
        }
        if (field.getType().isTemporal()) {
            return type.name()
                    + (type == ColumnType.DATE || type == ColumnType.YEAR
                            ? ""
                            : "(" + Math.min(6, field.getScale()) + ")");
        }
        if (!field.getType().isNumber()) {
            return text + (field.isBytes() ? " CHARACTER SET ascii" : collation);
        }
        return switch (type) {
            case DOUBLE ->
                field.getScale() > 0 && field.getScale() < UNFIXED_SCALE
                        ? "DOUBLE(255, " + field.getScale() + ")"
                        : "DOUBLE";
            case DECIMAL ->
                "DECIMAL(" + Math.min(MAX_DECIMAL_DIGITS, field.getLength()) + ", " + field.getScale() + ")";
            default -> (type == ColumnType.BIGINT ? "BIGINT" : "INT") + (field.isUnsigned() ? " UNSIGNED" : "");
        };
    }
}
