package io.ringshift.query.session;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.sql.BindValue;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.Charset;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The value of a user variable that is not NULL. {@link #toString} returns the SQL from which a variable receives it,
 * with its type and collation.
 *
 * @param bytes a string in {@code charset}, or a number's text
 * @param encoding the Java equivalent of {@code charset}
 */
@SuppressWarnings("ArrayRecordComponent") // Compared by toString.
public record UserValue(Type type, byte[] bytes, String charset, String collation, Charset encoding) {
    private static final Set<String> DEFAULT_COLLATIONS =
            Set.of("utf8mb4_0900_ai_ci", "utf8mb3_general_ci", "latin1_swedish_ci", "ascii_general_ci");

    public enum Type {
        INTEGER,
        UNSIGNED,
        DECIMAL,
        DOUBLE,
        BINARY,
        TEXT
    }

    /** Converts a value of a result as an assignment to a variable does. Returns null for NULL. */
    public static @Nullable UserValue of(byte @Nullable [] value, ResultColumn column) {
        if (value == null) {
            return null;
        }
        return switch (column.getType()) {
            case TINYINT, SMALLINT, INT, BIGINT, YEAR ->
                ofNumber(column.isUnsigned() ? Type.UNSIGNED : Type.INTEGER, value);
            case BIT ->
                ofNumber(Type.UNSIGNED, new BigInteger(1, value).toString().getBytes(US_ASCII));
            case DECIMAL -> ofNumber(Type.DECIMAL, value);
            case FLOAT, DOUBLE -> ofNumber(Type.DOUBLE, value);
            case DATE, TIME, DATETIME, TIMESTAMP ->
                new UserValue(Type.TEXT, value, "latin1", "latin1_swedish_ci", US_ASCII);
            case JSON -> new UserValue(Type.TEXT, value, "utf8mb4", "utf8mb4_bin", UTF_8);
            case GEOMETRY, STRING ->
                column.getType() == ColumnType.STRING && column.isText()
                        ? new UserValue(
                                Type.TEXT,
                                value,
                                column.getCharsetName(),
                                column.getCollationName(),
                                column.getCharset())
                        : new UserValue(Type.BINARY, value, "binary", "binary", UTF_8);
        };
    }

    private static UserValue ofNumber(Type type, byte[] digits) {
        return new UserValue(type, digits, "binary", "binary", US_ASCII);
    }

    public boolean isNumber() {
        return type != Type.TEXT && type != Type.BINARY;
    }

    public String toText() {
        return new String(bytes, encoding);
    }

    /** Returns the parameter of an {@code EXECUTE ... USING}. */
    public BindValue toParameter() {
        return BindValue.ofObject(
                switch (type) {
                    case INTEGER -> Long.valueOf(toText());
                    case UNSIGNED -> new BigInteger(toText());
                    case DECIMAL -> new BigDecimal(toText());
                    case DOUBLE -> Double.valueOf(toText());
                    case BINARY -> bytes;
                    case TEXT -> toText();
                });
    }

    /** Returns a constant expression that compares as the variable does, or null if there is none. */
    public @Nullable String toOperand() {
        String hex = SqlQuoting.toHexLiteral(bytes);
        return switch (type) {
            case BINARY -> "CAST(" + hex + " AS BINARY)";
            // Only a conversion has a variable's coercibility, and it yields the default collation.
            case TEXT -> DEFAULT_COLLATIONS.contains(collation) ? "CONVERT(" + hex + " USING " + charset + ")" : null;
            default -> toString();
        };
    }

    /** Returns the literal for a string that is stored in a column, or compared with one. */
    public String toColumnOperand() {
        // Of two implicit collations of one character set, a binary one prevails; others must be equal.
        return collation.endsWith("_bin") ? toString() : "_" + charset + " " + SqlQuoting.toHexLiteral(bytes);
    }

    @Override
    public String toString() {
        return switch (type) {
            case INTEGER -> toText();
            case UNSIGNED -> "CAST(" + toText() + " AS UNSIGNED)";
            case DECIMAL -> toText().contains(".") ? toText() : "CAST(" + toText() + " AS DECIMAL(65))";
            case DOUBLE -> toText().contains("e") ? toText() : toText() + "e0";
            case BINARY -> "_binary " + SqlQuoting.toHexLiteral(bytes);
            case TEXT -> "_" + charset + " " + SqlQuoting.toHexLiteral(bytes) + " COLLATE " + collation;
        };
    }
}
