package io.ringshift.connectors.mysql.sink;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.base.Predicates;
import com.google.common.base.Splitter;
import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.replication.RowRejectedException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Binds an output column to a MySQL target column. The server warns about most conversions, but silently rounds or pads
 * some values, so those are validated here.
 *
 * @param from the output column, in its transfer encoding
 * @param to the target column, in its transfer encoding
 */
record MysqlColumnBinding(Column from, Column to, Predicate<byte[]> validator) {
    private static final Predicate<byte[]> ACCEPT_ALL = Predicates.alwaysTrue();
    private static final Pattern DIGITS = Pattern.compile("\\((?:\\d+,)?(\\d+)\\)");

    /** With {@code asUnicode}, text is encoded as UTF-8 even if both columns have the same character set. */
    static MysqlColumnBinding of(TargetTablePlan tablePlan, Column from, Column to, boolean asUnicode) {
        boolean isSameFamily = tablePlan.hasUniformType(from.name()) && from.getTypeFamily() == to.getTypeFamily();
        boolean isSameType = isSameFamily && from.columnType().equals(to.columnType());
        if (ValueNormalizer.isText(to)
                && from.getTypeFamily() != ColumnTypeFamily.BYTES
                && !from.dataType().equals("bit")) {
            boolean isPassThrough = !asUnicode
                    && (from.getTypeFamily() == ColumnTypeFamily.TEXT
                            ? isSameFamily && from.charset().equals(to.charset())
                            : isSameType);
            boolean isWideCharset = isPassThrough && to.charset().matches("utf16.*|utf32|ucs2");
            Predicate<byte[]> validator = to.dataType().equals("char") && !(isSameType && isWideCharset)
                    ? value -> value.length == 0 || value[value.length - 1] != ' '
                    : ACCEPT_ALL;
            return isPassThrough
                    ? new MysqlColumnBinding(from, to, validator)
                    : new MysqlColumnBinding(
                            TableMapping.asUnicode(tablePlan, from),
                            to.asUnicode(),
                            to.getTypeFamily() == ColumnTypeFamily.ORDINAL ? value -> hasLabels(to, value) : validator);
        }
        Predicate<byte[]> validator = isSameType ? ACCEPT_ALL : createValidator(from, to);
        if (validator == null) {
            throw RingshiftException.refused(
                    ErrorCode.SCHEMA_MISMATCH,
                    "The column " + tablePlan.name() + "." + to.name() + " is " + to.columnType()
                            + ", which is incompatible with the job's output type " + from.columnType()
                            + ". CAST it in the select, or change the column.");
        }
        return new MysqlColumnBinding(from, to, validator);
    }

    /** Returns the value validator, or null if the types of {@code from} and {@code to} are incompatible. */
    private static @Nullable Predicate<byte[]> createValidator(Column from, Column to) {
        Matcher digitsMatcher = DIGITS.matcher(to.columnType());
        int digits = digitsMatcher.find() ? Integer.parseInt(digitsMatcher.group(1)) : 0;
        boolean isExact = from.getTypeFamily() == ColumnTypeFamily.INTEGER
                || from.getTypeFamily() == ColumnTypeFamily.DECIMAL
                || from.dataType().equals("bit");
        return switch (to.getTypeFamily()) {
            case INTEGER, DECIMAL ->
                !isExact
                        ? null
                        : from.getTypeFamily() != ColumnTypeFamily.DECIMAL
                                ? ACCEPT_ALL
                                : value -> ValueNormalizer.parseNumber(new String(value, US_ASCII))
                                                .scale()
                                        <= (to.getTypeFamily() == ColumnTypeFamily.DECIMAL ? digits : 0);
            case FLOATING ->
                from.getTypeFamily() != ColumnTypeFamily.FLOATING
                                || to.columnType().contains("(")
                        ? null
                        : to.dataType().equals("double") ? ACCEPT_ALL : ValueNormalizer::isFloat;
            case TEMPORAL ->
                getTemporalFamily(from).equals(getTemporalFamily(to))
                        ? value -> fitsTime(ValueNormalizer.normalizeTemporal(new String(value, US_ASCII)), to, digits)
                        : null;
            case BYTES ->
                from.getTypeFamily() != ColumnTypeFamily.BYTES
                        ? null
                        : to.dataType().equals("binary") ? value -> value.length == to.maxLength() : ACCEPT_ALL;
            case ORDINAL, JSON -> from.dataType().equals(to.dataType()) ? ACCEPT_ALL : null;
            case TEXT, UNICODE, UNKNOWN -> null;
        };
    }

    /** The server would interpret a number as a label index, and match labels case-insensitively. */
    private static boolean hasLabels(Column column, byte[] value) {
        String text = new String(value, UTF_8);
        List<String> labels = column.dataType().equals("enum")
                ? List.of(text)
                : Splitter.on(',').omitEmptyStrings().splitToList(text);
        // The column type string reproduces only labels without special characters exactly.
        return labels.stream()
                .allMatch(label ->
                        !label.matches("[\\w .-]*") || column.columnType().contains("'" + label + "'"));
    }

    private static String getTemporalFamily(Column column) {
        return column.dataType().matches("date|datetime|timestamp") ? "date" : column.dataType();
    }

    private static boolean fitsTime(String value, Column to, int digits) {
        return to.dataType().equals("date")
                ? !value.contains(" ")
                : !value.contains(".") || value.length() - value.indexOf('.') - 1 <= digits;
    }

    void requireValidValue(byte @Nullable [] value) {
        if (value == null ? !to.nullable() : !validator.test(value)) {
            throw RowRejectedException.ofInvalidValue("the column " + to.name() + " is " + to.columnType()
                    + (value == null ? " NOT NULL, and the value is NULL" : ", which would change the value"));
        }
    }
}
