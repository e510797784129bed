package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.scatter.GatheredColumn;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.Conditions;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Arrays;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Turns a value of a result into a literal from which a column receives what it would from the value's expression. */
final class ValueLiterals {
    static final ShardStatement NULL = ShardStatement.of("NULL");
    private static final Pattern STRING_KIND = Pattern.compile(".*(char|text|binary|blob)");
    /** These store a number's text. Other string columns format its value. */
    private static final Pattern LARGE_OBJECT_KIND = Pattern.compile(".*(text|blob)");

    private static final Pattern INTEGER_KIND = Pattern.compile("(tiny|small|medium|big)?int");
    private static final Pattern NUMBER_KIND =
            Pattern.compile("(tiny|small|medium|big)?int|decimal|float|double|bit|year");
    private static final Pattern DATE_KIND = Pattern.compile("date|datetime|timestamp");
    private static final Set<ColumnType> DATE_TYPES =
            Set.of(ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP);
    /** An introducer gives these by itself. A COLLATE clause would also override the collation of the other operand. */
    private static final Set<String> DEFAULT_COLLATIONS =
            Set.of("utf8mb4_0900_ai_ci", "utf8mb3_general_ci", "latin1_swedish_ci", "ascii_general_ci");

    /** The scale of a floating-point value that is printed with all its digits. */
    private static final int UNFIXED_SCALE = 31;

    private static final int MAX_FRACTIONAL_DIGITS = 6;

    private ValueLiterals() {}

    /**
     * Returns the expression to select in place of {@code value}, or null if its text loses nothing. For JSON and
     * timestamps, that expression is an empty string if no text denotes the value.
     *
     * @param destination null if the value is an operand
     * @param mayBeQuotient whether a decimal may have more digits than its text shows
     */
    static @Nullable ShardStatement toLosslessExpression(
            ShardStatement value,
            ResultColumn source,
            SchemaCatalog.@Nullable Column destination,
            boolean mayBeQuotient) {
        if (source.getType() == ColumnType.DECIMAL && mayBeQuotient && hasKind(destination, STRING_KIND)) {
            // Like the column, JSON takes all digits of the quotient.
            return ShardStatement.fillTemplate("CAST(CAST($0 AS JSON) AS CHAR CHARACTER SET utf8mb4)", value);
        } else if (hasKind(
                destination,
                source.getType().isNumber() || source.getType() == ColumnType.BIT ? LARGE_OBJECT_KIND : STRING_KIND)) {
            return null;
        }
        boolean isNumber = isNumeric(destination);
        String kind = destination == null ? "" : destination.kind();
        return switch (source.getType()) {
            case FLOAT -> GatheredColumn.toLosslessExpression("float", value);
            case DOUBLE ->
                source.getScale() < UNFIXED_SCALE ? GatheredColumn.toLosslessExpression("float", value) : null;
            case DECIMAL ->
                isNumber && mayBeQuotient ? ShardStatement.fillTemplate("CAST($0 AS DECIMAL(65, 30))", value) : null;
            case BIT -> GatheredColumn.toLosslessExpression("bit", value);
            case JSON, TIMESTAMP ->
                kind.equalsIgnoreCase(source.getType().name())
                        ? GatheredColumn.toLosslessExpression(kind, value)
                        : null;
            default -> source.isEnumOrSet() && isNumber ? GatheredColumn.toLosslessExpression("bit", value) : null;
        };
    }

    /** Whether {@code value} is a hexadecimal or bit literal that {@code destination} takes as a number. A query returns a string. */
    static boolean isBinaryNumber(BoundStatement statement, Span value, SchemaCatalog.@Nullable Column destination) {
        Span literal = new Conditions(statement.text()).stripParentheses(value);
        return literal.isSingle()
                && isNumeric(destination)
                && (statement.getValue(literal) instanceof byte[]
                        || statement.text().getToken(literal.from()).kind() == SqlToken.Kind.BITS);
    }

    static boolean isNumeric(SchemaCatalog.@Nullable Column column) {
        return hasKind(column, NUMBER_KIND);
    }

    private static boolean hasKind(SchemaCatalog.@Nullable Column column, Pattern kind) {
        return column != null && kind.matcher(column.kind()).matches();
    }

    /** {@code destination} is null if the value is an operand, which must keep its type. */
    static ShardStatement toLiteral(
            byte @Nullable [] value, ResultColumn source, SchemaCatalog.@Nullable Column destination) {
        if (value == null) {
            return NULL;
        }
        ColumnType type = source.getType();
        if (type == ColumnType.JSON) {
            return ShardStatement.of("CAST(_utf8mb4 " + SqlQuoting.toHexLiteral(value) + " AS JSON)");
        } else if (type.isNumber() || type == ColumnType.YEAR) {
            return ShardStatement.of(formatNumber(new String(value, US_ASCII), source, destination));
        } else if (type.isTemporal()) {
            return ShardStatement.of(formatTemporal(new String(value, US_ASCII), source, destination));
        }
        if (!source.isText()) {
            return toStringLiteral(value, "binary");
        }
        if (destination == null && !DEFAULT_COLLATIONS.contains(source.getCollationName())) {
            return ShardStatement.of(
                    "(" + toStringLiteral(value, source.getCharsetName()).sql() + " COLLATE "
                            + source.getCollationName() + ")");
        }
        // The driver can route by a key in UTF-8. Any other conversion is left to the server.
        String text = new String(value, source.getCharset());
        boolean isConvertible = destination != null
                && !(hasKind(destination, STRING_KIND) && destination.charset().isEmpty())
                && (CharMatcher.ascii().matchesAllOf(text)
                        ? Arrays.equals(text.getBytes(US_ASCII), value)
                        : source.getCharsetName().equals("latin1")
                                && !destination.charset().isEmpty()
                                && Arrays.equals(text.getBytes(source.getCharset()), value));
        return isConvertible
                ? toStringLiteral(text.getBytes(UTF_8), "utf8mb4")
                : toStringLiteral(value, source.getCharsetName());
    }

    static ShardStatement toStringLiteral(byte[] value, String charset) {
        return ShardStatement.of("_" + charset + " " + SqlQuoting.toHexLiteral(value));
    }

    private static String formatNumber(String number, ResultColumn source, SchemaCatalog.@Nullable Column destination) {
        boolean isFloatingPoint = source.getType() == ColumnType.DOUBLE || source.getType() == ColumnType.FLOAT;
        if (hasKind(destination, LARGE_OBJECT_KIND)) {
            // The text has the zeros of ZEROFILL and of a fixed scale.
            return "'" + number + "'";
        } else if (hasKind(destination, INTEGER_KIND) && number.matches("-?\\d+\\.\\d+")) {
            // The driver routes only by a key that its column stores unchanged.
            return new BigDecimal(number)
                    .setScale(0, isFloatingPoint ? RoundingMode.HALF_EVEN : RoundingMode.HALF_UP)
                    .toPlainString();
        } else if (isFloatingPoint) {
            return number.contains("e") ? number : number + "e0";
        }
        return destination == null && source.isUnsigned() && source.getType() != ColumnType.DECIMAL
                ? "CAST(" + number + " AS UNSIGNED)"
                : number;
    }

    private static String formatTemporal(
            String value, ResultColumn source, SchemaCatalog.@Nullable Column destination) {
        ColumnType type = source.getType();
        boolean isSameKind = DATE_TYPES.contains(type)
                ? hasKind(destination, DATE_KIND)
                : destination != null && destination.kind().equals("time");
        if (isSameKind || hasKind(destination, STRING_KIND)) {
            return "'" + value + "'";
        }
        return "CAST('" + value + "' AS "
                + (type == ColumnType.DATE
                        ? "DATE"
                        : (type == ColumnType.TIME ? "TIME(" : "DATETIME(")
                                + Math.min(MAX_FRACTIONAL_DIGITS, source.getScale()) + ")")
                + ")";
    }
}
