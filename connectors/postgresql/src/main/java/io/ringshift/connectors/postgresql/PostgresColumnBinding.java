package io.ringshift.connectors.postgresql;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.replication.RowRejectedException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Binds an output column to the PostgreSQL column that stores its values.
 *
 * @param from the output column, as its values are encoded
 */
record PostgresColumnBinding(Column from, PostgresColumn to, PostgresTypeConverter codec) {
    private static final Pattern NUMBER = Pattern.compile("-?\\d+(\\.\\d+)?(e[-+]?\\d+)?");
    private static final Pattern TEMPORAL = Pattern.compile("[-\\d:. ]+");

    /** Rejects a column whose type is incompatible with the output's. */
    static PostgresColumnBinding of(TargetTablePlan tablePlan, Column output, PostgresColumn to) {
        Column from = ValueNormalizer.isText(output) ? TableMapping.asUnicode(tablePlan, output) : output;
        PostgresTypeConverter codec = PostgresTypeConverter.of(from, to);
        if (codec == null) {
            throw RingshiftException.refused(
                    ErrorCode.SCHEMA_MISMATCH,
                    "The column " + tablePlan.name() + "." + to.name() + " is " + to.type()
                            + ", which is incompatible with the job's output type " + from.columnType()
                            + ". CAST it in the select, or change the column to "
                            + PostgresDdl.toPostgresType(tablePlan, output.name())
                            + ".");
        }
        return new PostgresColumnBinding(from, to, codec);
    }

    /** Whether PostgreSQL's equality on this column matches the job's. */
    boolean isUsableInKey() {
        return to.deterministicCollation()
                && from.getTypeFamily() != ColumnTypeFamily.JSON
                // Text keeps 01:00:00.50 apart from 01:00:00.5, and a key has only one spelling.
                && !(to.baseType().matches("text|character varying")
                        && !ValueNormalizer.isText(from)
                        && !from.dataType().equals("date"));
    }

    /** Whether a key that was read here can be put into SQL for the source. */
    boolean isLiteral(byte[] value) {
        return switch (from.getTypeFamily()) {
            case INTEGER, DECIMAL, FLOATING, ORDINAL ->
                NUMBER.matcher(new String(value, UTF_8)).matches();
            case TEMPORAL -> TEMPORAL.matcher(new String(value, UTF_8)).matches();
            case TEXT, UNICODE, BYTES, JSON, UNKNOWN -> true;
        };
    }

    /** @throws RowRejectedException if the column would not hold the value unchanged */
    byte @Nullable [] encode(byte @Nullable [] value) {
        if (value == null ? !to.nullable() : !codec.fits().test(value)) {
            throw RowRejectedException.ofInvalidValue(
                    "the column " + to.name() + " is " + to.type() + describeMismatch(value));
        }
        return value == null ? null : codec.encode().apply(value);
    }

    private String describeMismatch(byte @Nullable [] value) {
        if (value == null) {
            return " NOT NULL, and the value is NULL";
        }
        if (from.getTypeFamily() == ColumnTypeFamily.TEMPORAL) {
            return ", which cannot store " + from.formatValue(value);
        }
        return !PostgresTypeConverter.isText(value)
                        || (from.getTypeFamily() == ColumnTypeFamily.JSON && PostgresTypeConverter.hasEscapedNul(value))
                ? ", which cannot store a NUL character or bytes that are not UTF-8"
                : ", which would change the value";
    }

    /** Reads the column of the table {@code t}. */
    String buildSelectSql() {
        return codec.select().formatted("t." + to.getQuotedName());
    }

    /** Parses a text as a value of the column. */
    String buildCastSql(String text) {
        return text + "::" + to.baseType();
    }
}
