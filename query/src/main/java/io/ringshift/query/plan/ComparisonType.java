package io.ringshift.query.plan;

import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ConstantExpression;

/** The column types for which a literal of a value compares exactly as the value does. */
public enum ComparisonType {
    EXACT_NUMBER,
    TEXT,
    BYTES,
    DATE,
    /** Approximate numbers, TIMESTAMP, ENUM, JSON and the other types. */
    OTHER;

    public static ComparisonType of(SchemaCatalog.Column column) {
        return switch (column.kind()) {
            case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal" -> EXACT_NUMBER;
            case "char", "varchar", "tinytext", "text", "mediumtext", "longtext" -> TEXT;
            case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob" -> BYTES;
            case "date", "datetime" -> DATE;
            default -> OTHER;
        };
    }

    /** Whether equality is transitive among the two columns and their literals. */
    static boolean areCompatible(SchemaCatalog.Column first, SchemaCatalog.Column second) {
        return of(first) == of(second)
                && switch (of(first)) {
                    case EXACT_NUMBER, BYTES -> true;
                    case TEXT -> first.collation().equals(second.collation());
                    case DATE -> first.type().equals(second.type());
                    case OTHER -> false;
                };
    }

    /** Whether MySQL compares a column of this type with {@code constant} as it does with a value of the column. */
    public boolean comparesExactly(ConstantExpression.Result constant) {
        Object value = constant.value();
        boolean isCoercibleText =
                value instanceof String && constant.collation() == ConstantExpression.Collation.COERCIBLE;
        return value == BindValue.Marker.NULL
                || switch (this) {
                    // A string may be compared as a double, which holds 15 digits.
                    case EXACT_NUMBER ->
                        value instanceof String text
                                ? text.matches("-?[0-9]{1,15}")
                                : value instanceof Number && !(value instanceof Double || value instanceof Float);
                    case TEXT, DATE -> isCoercibleText;
                    case BYTES ->
                        isCoercibleText || value instanceof byte[] || value instanceof ConstantExpression.BinaryLiteral;
                    case OTHER -> false;
                };
    }
}
