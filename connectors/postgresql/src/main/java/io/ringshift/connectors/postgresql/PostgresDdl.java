package io.ringshift.connectors.postgresql;

import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.connectors.mysql.transform.OutputColumn;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.Index;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Generates PostgreSQL DDL for a table plan: columns, primary key, and the source indexes whose columns are all mapped.
 */
final class PostgresDdl {
    private static final Set<String> SYSTEM_COLUMNS = Set.of("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid");

    private final TargetTablePlan tablePlan;
    private final String table;

    PostgresDdl(TargetTablePlan tablePlan, PostgresUrl url) {
        this.tablePlan = tablePlan;
        this.table = url.qualifyTableName(tablePlan.name());
    }

    private static Stream<Column> streamInputTypes(TargetTablePlan tablePlan, String column) {
        return tablePlan.inputs().stream()
                .map(input -> input.transform().getOutput(column).type());
    }

    /** Returns a PostgreSQL type that can store the values of {@code column} from every input. */
    static String toPostgresType(TargetTablePlan tablePlan, String column) {
        List<String> types = streamInputTypes(tablePlan, column)
                .map(PostgresDdl::toPostgresType)
                .distinct()
                .toList();
        if (types.size() == 1) {
            return types.get(0);
        }
        return switch (tablePlan.getOutput(column).type().getTypeFamily()) {
            case INTEGER -> types.contains("numeric(20)") ? "numeric(20)" : "bigint";
            case DECIMAL, ORDINAL -> "numeric";
            case FLOATING -> "double precision";
            default -> types.stream().allMatch(type -> type.matches("date|timestamp.*")) ? "timestamp" : "text";
        };
    }

    private static String toPostgresType(Column column) {
        String typeModifiers = column.columnType().replaceFirst("(?s)^\\w+(\\([\\d,]+\\))?.*", "$1");
        String precision = typeModifiers.isEmpty() ? "(0)" : typeModifiers;
        return switch (column.dataType()) {
            case "tinyint", "year" -> "smallint";
            case "smallint" -> column.isUnsigned() ? "integer" : "smallint";
            case "mediumint" -> "integer";
            case "int" -> column.isUnsigned() ? "bigint" : "integer";
            case "bigint" -> column.isUnsigned() ? "numeric(20)" : "bigint";
            case "decimal" -> "numeric" + typeModifiers;
            case "float" -> "real";
            case "double" -> "double precision";
            case "bit" -> "bit" + typeModifiers;
            case "date" -> "date";
            case "time" -> "interval" + precision;
            case "datetime" -> "timestamp" + precision;
            case "timestamp" -> "timestamptz" + precision;
            case "json" -> "jsonb";
            default -> column.getTypeFamily() == ColumnTypeFamily.BYTES ? "bytea" : "text";
        };
    }

    /** Returns the definition of a nullable column. */
    String buildColumnSql(String name) {
        if (SYSTEM_COLUMNS.contains(name)) {
            throw RingshiftException.refused(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    "PostgreSQL reserves the name " + name + " for a system column. Rename " + tablePlan.name() + "."
                            + name + " with AS in a select.");
        }
        return Identifiers.quote(name) + " " + toPostgresType(tablePlan, name);
    }

    /**
     * Returns the statements that create the table and its unique indexes. Rejects columns that PostgreSQL does not
     * support.
     */
    List<String> buildCreateSql() {
        List<String> key = tablePlan.getKeyColumns();
        List<String> parts = new ArrayList<>();
        for (OutputColumn output : tablePlan.outputs()) {
            boolean inKey = key.contains(output.name());
            if (inKey && output.type().getTypeFamily() == ColumnTypeFamily.JSON) {
                throw RingshiftException.refused(
                        ErrorCode.UNSUPPORTED_SCHEMA,
                        "The column " + output.name() + " of " + tablePlan.name()
                                + " is JSON, which cannot be part of a key. Specify another key with primary-key.");
            }
            parts.add(buildColumnSql(output.name())
                    + (inKey && ValueNormalizer.isText(output.type()) ? " COLLATE \"C\"" : "")
                    + (streamInputTypes(tablePlan, output.name()).anyMatch(Column::nullable) ? "" : " NOT NULL"));
        }
        parts.add("CONSTRAINT " + quoteIndexName("PRIMARY") + " PRIMARY KEY (" + Identifiers.quoteAll(key) + ")");
        return Stream.concat(
                        Stream.of("CREATE TABLE " + table + " (" + String.join(", ", parts) + ")"),
                        streamSecondaryIndexes().filter(Index::unique).flatMap(index -> buildIndexSql(index).stream()))
                .toList();
    }

    /** Returns the source's indexes, except its primary key and any index on exactly the target's key columns. */
    Stream<Index> streamSecondaryIndexes() {
        List<Optional<String>> key =
                tablePlan.getKeyColumns().stream().map(Optional::of).toList();
        return tablePlan.getFirstInput().getDefinition().indexes().stream()
                .filter(index -> !index.isPrimary()
                        && !index.getColumnNames().stream()
                                .map(column ->
                                        tablePlan.findOutputByOrigin(column).map(OutputColumn::name))
                                .toList()
                                .equals(key));
    }

    /** Returns empty if {@code index} contains an expression or an unmapped column. */
    Optional<String> buildIndexSql(Index index) {
        List<String> parts = index.parts().stream()
                .flatMap(part ->
                        tablePlan
                                .findOutputByOrigin(part.column())
                                .map(output -> buildIndexPartSql(part, output))
                                .stream())
                .toList();
        return Optional.of("CREATE " + (index.unique() ? "UNIQUE " : "") + "INDEX IF NOT EXISTS "
                        + quoteIndexName(index.name()) + " ON " + table + " (" + String.join(", ", parts) + ")")
                .filter(sql -> parts.size() == index.parts().size());
    }

    private static String buildIndexPartSql(Index.Part part, OutputColumn output) {
        String column = Identifiers.quote(output.name());
        return (part.prefix() == 0 ? column : "substr(" + column + ", 1, " + part.prefix() + ")")
                + (part.descending() ? " DESC" : "");
    }

    /** Whether the table was created by {@link #buildCreateSql}, which gives the primary key a name with a hash. */
    boolean isCreatedByJob(PostgresConnection connection) throws SQLException {
        return connection.queryBoolean(
                "SELECT TRUE FROM pg_constraint WHERE conrelid = ?::regclass AND conname = ?",
                table,
                Identifiers.buildIndexName(tablePlan.name(), "PRIMARY"));
    }

    private String quoteIndexName(String index) {
        return Identifiers.quote(Identifiers.buildIndexName(tablePlan.name(), index));
    }
}
