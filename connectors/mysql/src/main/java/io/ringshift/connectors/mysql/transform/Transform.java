package io.ringshift.connectors.mysql.transform;

import io.ringshift.connectors.mysql.row.RowCodec;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A transform query compiled for one table. The source server evaluates it, on the table itself for the snapshot and on
 * a temporary table for binlog rows, so both have MySQL's semantics.
 *
 * @param selectsAllColumns whether it selects all columns, including those added to the table later
 */
public record Transform(List<OutputColumn> outputs, String filter, boolean selectsAllColumns) {
    private static final String INPUT = "_ringshift_input";
    private static final String OUTPUT = "_ringshift_output";
    private static final Set<Integer> NONDETERMINISTIC_ERROR_CODES = Set.of(3102, 3763, 3770, 3772);

    /** Uses the server to validate the expressions and infer their types. Reads no rows and modifies no data. */
    public static Transform compile(AdminConnection connection, TransformQuery select, TableDefinition table) {
        List<TransformQuery.Item> items = select.items().stream()
                .flatMap(item -> item.equals(TransformQuery.Item.STAR)
                        ? table.columns().stream()
                                .map(column -> new TransformQuery.Item(
                                        column.name(), column.getQuotedName(), column.name(), null))
                        : Stream.of(item))
                .toList();
        Set<String> names = new TreeSet<>(String.CASE_INSENSITIVE_ORDER);
        for (TransformQuery.Item item : items) {
            if (!names.add(item.name())) {
                throw createRejection(table, "it has two columns named " + item.name() + ".");
            }
        }
        List<TransformQuery.Item> computed = items.stream()
                .filter(item -> item.integerType() != null || findOriginColumn(item, table) == null)
                .toList();
        Map<String, Column> types = computed.isEmpty() && select.filter().equals(TransformQuery.NO_FILTER)
                ? Map.of()
                : inferColumnTypes(connection, computed, select.filter(), table);
        List<OutputColumn> outputs = items.stream()
                .map(item -> {
                    Column origin = findOriginColumn(item, table);
                    Column type = types.get(item.name());
                    return new OutputColumn(
                            type != null ? type : Objects.requireNonNull(origin).withName(item.name()),
                            origin == null ? item.sql() : origin.getQuotedName(),
                            origin);
                })
                .toList();
        for (OutputColumn output : outputs) {
            if (output.type().getTypeFamily() == ColumnTypeFamily.UNKNOWN) {
                throw createRejection(
                        table,
                        output.name() + " has the type " + output.type().dataType()
                                + ", which this release does not support.");
            }
        }
        return new Transform(outputs, select.filter(), select.items().contains(TransformQuery.Item.STAR));
    }

    /** A cast that changes no value is left out, so that the column's index still finds rows by it. */
    private static @Nullable Column findOriginColumn(TransformQuery.Item item, TableDefinition table) {
        Column column =
                item.column() == null ? null : table.findColumn(item.column()).orElse(null);
        String cast = item.integerType();
        if (column == null || cast == null) {
            return column;
        }
        boolean keepsValues = column.getTypeFamily() == ColumnTypeFamily.INTEGER
                && !column.columnType().endsWith("zerofill")
                && (cast.endsWith("unsigned")
                        ? column.isUnsigned() || column.autoIncrement()
                        : !(column.isUnsigned() && column.dataType().equals("bigint")));
        return keepsValues ? column : null;
    }

    private static Map<String, Column> inferColumnTypes(
            AdminConnection connection, List<TransformQuery.Item> items, String filter, TableDefinition table) {
        try {
            for (String sql : Stream.concat(items.stream().map(TransformQuery.Item::sql), Stream.of(filter))
                    .toList()) {
                // A generated column may depend only on its own row, which is the same restriction that a transform
                // has.
                connection.update("DROP TEMPORARY TABLE IF EXISTS " + INPUT + ", " + OUTPUT);
                connection.update(TempTableEvaluator.buildCreateSql(
                        INPUT, table.columns(), ", _ringshift_probe INT AS (LENGTH(" + sql + ")) VIRTUAL"));
            }
            connection.update("CREATE TEMPORARY TABLE " + OUTPUT
                    + " (_ringshift_n INT NOT NULL DEFAULT 0 PRIMARY KEY) SELECT 0 AS _ringshift_probe"
                    + items.stream()
                            .map(item -> ", " + item.sql() + " AS " + SqlQuoting.quote(item.name()))
                            .collect(Collectors.joining())
                    + " FROM " + INPUT + " LIMIT 0");
            List<Column> resultColumns = connection.queryList(
                    "SHOW FULL COLUMNS FROM " + OUTPUT,
                    row -> createColumn(
                            row.getString(1),
                            row.getString(2),
                            Objects.requireNonNullElse(row.getString(3), ""),
                            true));
            connection.update("DROP TEMPORARY TABLE " + INPUT + ", " + OUTPUT);
            Map<String, Column> types = new HashMap<>();
            for (int i = 0; i < items.size(); i++) {
                TransformQuery.Item item = items.get(i);
                Column origin = findOriginColumn(item, table);
                types.put(
                        item.name(),
                        item.integerType() == null
                                ? resultColumns.get(i + 2)
                                : createColumn(
                                        item.name(), item.integerType(), "", origin == null || origin.nullable()));
            }
            return types;
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.OTHER)) {
                throw e;
            }
            String reason = String.valueOf(e.getSqlException().getMessage())
                    .replaceAll(
                            "(?i)(expression of |in )?'?generated column( function'| '_ringshift_probe')?",
                            "the select");
            String remedy =
                    NONDETERMINISTIC_ERROR_CODES.contains(e.getSqlException().getErrorCode())
                            ? " A function must be deterministic and depend only on the row, or the snapshot"
                                    + " and the binlog stream would produce different values."
                            : "";
            throw createRejection(table, reason + (reason.endsWith(".") ? "" : ".") + remedy);
        }
    }

    private static Column createColumn(String name, String type, String collation, boolean nullable) {
        Matcher parts = Pattern.compile("(\\w+)(?:\\((\\d+)\\))?").matcher(type);
        parts.lookingAt();
        long maxLength = parts.group(1).matches("(var)?(char|binary)") ? Long.parseLong(parts.group(2)) : 0;
        String charset = collation.replaceFirst("_.*", "");
        return new Column(name, parts.group(1), type, nullable, charset, collation, maxLength, false, "", false);
    }

    private static RingshiftException createRejection(TableDefinition table, String reason) {
        return RingshiftException.refused(
                ErrorCode.INVALID_TRANSFORM, "The select for " + table.name() + " cannot be used: " + reason);
    }

    public Optional<OutputColumn> findOutput(String name) {
        return outputs.stream()
                .filter(output -> output.name().equalsIgnoreCase(name))
                .findFirst();
    }

    public OutputColumn getOutput(String name) {
        return findOutput(name).orElseThrow();
    }

    /** The output that has a source column's values, if one has. */
    public Optional<OutputColumn> findOutputByOrigin(String column) {
        return outputs.stream()
                .filter(output ->
                        output.origin() != null && output.origin().name().equalsIgnoreCase(column))
                .findFirst();
    }

    /** As {@link #findOutputByOrigin}, or else the computed output that has the column's name. */
    public Optional<OutputColumn> findOutputByOriginOrName(String column) {
        return findOutputByOrigin(column).or(() -> findOutput(column));
    }

    /** Whether a source's column can have any effect on the result. */
    public boolean usesColumn(String column) {
        return findOutputByOrigin(column).isPresent() || isUsedInExpression(column) || referencesColumn(filter, column);
    }

    public boolean isUsedInExpression(String column) {
        return outputs.stream().anyMatch(output -> output.origin() == null && referencesColumn(output.sql(), column));
    }

    private static boolean referencesColumn(String sql, String column) {
        return SqlTokens.of(sql).list().stream()
                .anyMatch(token -> token.getIdentifier().equalsIgnoreCase(column));
    }

    /** The expression for a column of its result. */
    public String getExpressionSql(Column column) {
        OutputColumn output = getOutput(column.name());
        return output.origin() == null ? "(" + output.sql() + ")" : output.sql();
    }

    /**
     * Returns the query that selects the columns of {@code format}, then {@code extraColumnsSql}, from the rows of {@code table}
     * that match {@code condition}.
     */
    public String buildQuery(RowCodec format, String extraColumnsSql, String table, String condition) {
        return "SELECT " + format.buildSelectList(this::getExpressionSql) + extraColumnsSql + " FROM " + table
                + " WHERE " + filter + " AND " + condition;
    }
}
