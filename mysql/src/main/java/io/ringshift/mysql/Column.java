package io.ringshift.mysql;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A column, and the SQL that reads, writes and hashes its values in the form that its {@link ColumnTypeFamily} describes.
 *
 * @param dataType such as {@code int}
 * @param columnType such as {@code int(5) unsigned zerofill}
 * @param charset empty unless it holds text
 * @param maxLength in characters for text, in bytes for a binary string, else 0
 * @param generation the expression of a generated column, else empty
 * @param virtual whether it is generated and not stored
 */
public record Column(
        String name,
        String dataType,
        String columnType,
        boolean nullable,
        String charset,
        String collation,
        long maxLength,
        boolean autoIncrement,
        String generation,
        boolean virtual) {
    /** A byte that UTF-8 never has. */
    public static final byte NOT_UNICODE = (byte) 0xFF;

    /** Longer values are hashed separately: MySQL returns NULL for a concatenation that exceeds max_allowed_packet. */
    private static final long MAX_CONCATENATED_LENGTH = 65_535;

    private static final Pattern MEMBER = Pattern.compile("(?:'[^']*+')++");
    /** MySQL compares a {@code SET} with a number as a double, which holds this many bits. */
    private static final int MAX_COMPARABLE_MEMBERS = 53;

    private static final int MAX_ENUMERATED_MEMBERS = 10;

    public ColumnTypeFamily getTypeFamily() {
        return ColumnTypeFamily.of(dataType);
    }

    /** Returns this column with its values encoded as UTF-8 text, an {@code ENUM} or {@code SET} as its labels. */
    public Column asUnicode() {
        return getTypeFamily() == ColumnTypeFamily.TEXT && charset.equals("utf8mb4") ? this : withUnicodeConversion();
    }

    /** Like {@link #asUnicode}, but converts even a utf8mb4 column. */
    public Column withUnicodeConversion() {
        return with(name, "unicode");
    }

    public Column withName(String name) {
        return with(name, dataType);
    }

    private Column with(String name, String dataType) {
        return new Column(
                name,
                dataType,
                columnType,
                nullable,
                charset,
                collation,
                maxLength,
                autoIncrement,
                generation,
                virtual);
    }

    /** Its type as a column definition has it, with any collation. */
    public String getTypeSql() {
        return collation.isEmpty() ? columnType : columnType + " CHARACTER SET " + charset + " COLLATE " + collation;
    }

    public boolean isGenerated() {
        return !generation.isEmpty();
    }

    public boolean isUnsigned() {
        return columnType.endsWith("unsigned") || columnType.endsWith("zerofill");
    }

    /** Returns whether a comparison with a {@link #toLiteral} distinguishes all values of this column. */
    public boolean comparesExactly() {
        return !dataType.equals("set") || countMembers() <= MAX_COMPARABLE_MEMBERS;
    }

    private long countMembers() {
        return MEMBER.matcher(columnType).results().count();
    }

    /**
     * Returns the condition for the values that follow {@code value} in an ascending index, or that precede it if
     * {@code after} is false.
     */
    String buildRangeCondition(byte[] value, boolean after) {
        boolean isEnum = dataType.equals("enum");
        if (!isEnum && !(dataType.equals("set") && countMembers() <= MAX_ENUMERATED_MEMBERS)) {
            return getQuotedName() + (after ? " > " : " < ") + toLiteral(value);
        }
        // For these two types MySQL uses an index only to find equal values.
        long number = Long.parseLong(toLiteral(value));
        LongStream ordinals = after
                ? LongStream.range(number + 1, isEnum ? countMembers() + 1 : 1L << countMembers())
                : LongStream.range(0, number);
        String ordinalList = ordinals.mapToObj(Long::toString).collect(Collectors.joining(","));
        return ordinalList.isEmpty() ? "FALSE" : getQuotedName() + " IN (" + ordinalList + ")";
    }

    public String getQuotedName() {
        return SqlQuoting.quote(name);
    }

    /** Returns the expression that selects this column's value in its transfer encoding. */
    public String buildSelectSql() {
        return buildSelectSql(getQuotedName());
    }

    /** Like {@link #buildSelectSql()}, for the expression {@code column} of this column's type. */
    public String buildSelectSql(String column) {
        return switch (getTypeFamily()) {
            case INTEGER -> columnType.endsWith("zerofill") ? column + " + 0" : column;
            // MySQL 5.7 cannot cast to DOUBLE.
            case FLOATING -> column + " * 1e0";
            case UNICODE -> buildUnicodeSql(column);
            case ORDINAL -> "CAST(" + column + " AS UNSIGNED)";
            case DECIMAL, TEMPORAL, TEXT, BYTES, JSON, UNKNOWN -> column;
        };
    }

    /**
     * The server silently converts a character without a Unicode mapping to '?'. Such a value is selected as
     * {@link #NOT_UNICODE}.
     */
    private String buildUnicodeSql(String column) {
        String text = "CONVERT(" + column + " USING utf8mb4)";
        return !mayLackUnicode()
                ? text
                : "IF(CHAR_LENGTH(REPLACE(" + text + ", '?', '')) < CHAR_LENGTH(REPLACE(" + column + ", '?', '')), "
                        + SqlQuoting.toHexLiteral(new byte[] {NOT_UNICODE}) + ", CAST(" + text + " AS BINARY))";
    }

    /**
     * Returns whether values are converted to UTF-8 from a character set that has byte sequences without a Unicode
     * mapping.
     */
    public boolean mayLackUnicode() {
        return getTypeFamily() == ColumnTypeFamily.UNICODE && !charset.matches("|utf.*|ucs2|latin1");
    }

    /** Returns a literal that stores, or compares equal to, {@code value}, which is in the transfer encoding. */
    public String toLiteral(byte @Nullable [] value) {
        if (value == null) {
            return "NULL";
        }
        return switch (getTypeFamily()) {
            case INTEGER, DECIMAL, ORDINAL -> new String(value, US_ASCII);
            case FLOATING -> {
                String digits = new String(value, US_ASCII);
                yield digits.contains("e") || digits.contains("E") ? digits : digits + "e0";
            }
            case TEMPORAL -> "'" + new String(value, US_ASCII) + "'";
            case TEXT -> "_" + charset + " " + SqlQuoting.toHexLiteral(value);
            case JSON, UNICODE -> "_utf8mb4 " + SqlQuoting.toHexLiteral(value);
            case BYTES, UNKNOWN -> SqlQuoting.toHexLiteral(value);
        };
    }

    /** How {@code LOAD DATA} must convert the raw field in {@code variable}; null if it can store it as it is. */
    public @Nullable String buildLoadSql(String variable) {
        return switch (getTypeFamily()) {
            case ORDINAL -> "CAST(" + variable + " AS UNSIGNED)";
            case JSON, UNICODE -> "CONVERT(" + variable + " USING utf8mb4)";
            case INTEGER, DECIMAL, FLOATING, TEMPORAL, TEXT, BYTES, UNKNOWN -> null;
        };
    }

    /** Whether {@code value} is the empty error value of an {@code ENUM}, which cannot be stored without a warning. */
    public boolean warnsWhenStored(byte @Nullable [] value) {
        return value != null && value.length == 1 && value[0] == '0' && dataType.equals("enum");
    }

    /**
     * Arguments for a comma-separated {@code CONCAT_WS} that no two values share: NULL is marked, and whatever could
     * hold a comma has its length in front.
     */
    public String buildDigestSql() {
        String value = switch (getTypeFamily()) {
            case INTEGER, DECIMAL, ORDINAL, TEMPORAL -> buildSelectSql();
            // Inside CONCAT, a server may truncate a double's text to 22 characters, and so drop its last digits.
            case FLOATING -> "CAST(" + buildSelectSql() + " AS JSON)";
            case JSON ->
                "SHA2(" + getQuotedName() + ", 256), SHA2(" + TypedJsonCodec.buildTypesSql(getQuotedName()) + ", 256)";
            case TEXT, UNICODE, BYTES, UNKNOWN ->
                maxLength > 0 && maxLength < MAX_CONCATENATED_LENGTH
                        ? "LENGTH(" + getQuotedName() + "), CAST(" + getQuotedName() + " AS BINARY)"
                        : "SHA2(" + getQuotedName() + ", 256)";
        };
        return nullable ? "ISNULL(" + getQuotedName() + "), " + value : value;
    }

    /** Formats {@code value} for display. */
    public String formatValue(byte[] value) {
        return switch (getTypeFamily()) {
            case INTEGER, DECIMAL, FLOATING, ORDINAL -> new String(value, US_ASCII);
            case TEMPORAL -> toLiteral(value);
            case TEXT, UNICODE, JSON, BYTES, UNKNOWN -> {
                String text = new String(value, UTF_8);
                boolean readable = getTypeFamily() != ColumnTypeFamily.BYTES && text.matches("[^\\p{Cc}\\uFFFD]*");
                yield readable ? "'" + text + "'" : SqlQuoting.toHexLiteral(value);
            }
        };
    }
}
