package io.ringshift.router.jdbc;

import com.mysql.cj.jdbc.result.ResultSetImpl;
import com.mysql.cj.protocol.ResultsetRows;
import com.mysql.cj.protocol.a.result.ByteArrayRow;
import com.mysql.cj.protocol.a.result.ResultsetRowsStatic;
import com.mysql.cj.result.Field;
import com.mysql.cj.result.Row;
import io.ringshift.query.plan.LogicalNames;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.ring.TableRule;
import java.nio.charset.Charset;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Applies {@link LogicalNames} to one {@link DatabaseMetaData} call, which Connector/J runs directly on the home shard. */
final class MetaDataNameMapper {
    private static final Set<String> PATTERN_METHODS = Set.of("getTables", "getColumns", "getTablePrivileges");
    private static final Set<String> EXACT_NAME_METHODS = Set.of(
            "getPrimaryKeys",
            "getIndexInfo",
            "getImportedKeys",
            "getExportedKeys",
            "getCrossReference",
            "getBestRowIdentifier",
            "getVersionColumns",
            "getColumnPrivileges");
    /** Labels of the columns that hold a table name. The database name is two columns before each. */
    private static final Set<String> TABLE_NAME_LABELS = Set.of("TABLE_NAME", "PKTABLE_NAME", "FKTABLE_NAME");

    private static final Pattern DATABASE_LABEL = Pattern.compile("\\w+_(CAT|SCHEM)");

    private final TableResolver tables;
    private final String method;
    private final @Nullable Object[] originalArguments;
    private final @Nullable String pattern;

    MetaDataNameMapper(TableResolver tables, String method, @Nullable Object @Nullable [] arguments) {
        this.tables = tables;
        this.method = method;
        this.originalArguments = arguments == null ? new Object[0] : arguments;
        this.pattern =
                PATTERN_METHODS.contains(method) && tables.getLogicalNames().renamesTables()
                        ? (String) originalArguments[2]
                        : null;
    }

    /** A table is named by three arguments: its database, a schema, and its name. */
    @Nullable
    Object[] toPhysicalArguments() {
        @Nullable Object[] arguments = originalArguments.clone();
        if (pattern != null) {
            boolean renamed = tables.getSwappedTables().stream()
                    .map(TableRule::name)
                    .anyMatch(tables.compileLikePattern(pattern));
            arguments[2] = renamed ? "%" : pattern + "%";
        }
        for (int i = 2; EXACT_NAME_METHODS.contains(method) && i < arguments.length; i += 3) {
            if (arguments[i] instanceof String table && tables.isHomeDatabase((String) arguments[i - 2])) {
                arguments[i] = tables.toPhysicalName(table);
            }
        }
        return arguments;
    }

    /** Omits ringshift's internal tables, other shards' databases and tables, and tables that match only the widened pattern. */
    ResultsetRows toLogicalRows(ResultSet results) throws SQLException {
        ResultsetRows allRows = results.unwrap(ResultSetImpl.class).getRows();
        Field[] fields = allRows.getMetadata().getFields();
        Predicate<String> matchesPattern = pattern == null ? name -> true : tables.compileLikePattern(pattern);
        List<Row> visibleRows = new ArrayList<>();
        for (int i = 0; results.next(); i++) {
            byte[][] values = new byte[fields.length][];
            boolean isVisible = true;
            for (int column = 0; column < fields.length; column++) {
                values[column] = allRows.get(i).getBytes(column);
                String label = fields[column].getName();
                if (DATABASE_LABEL.matcher(label).matches()) {
                    isVisible &= !tables.isShardDatabase(results.getString(column + 1));
                } else if (label.equals("FK_NAME") && values[column] != null) {
                    values[column] = tables.getLogicalNames()
                            .toLogicalObject(results.getString(label), results.getString("FKTABLE_NAME"))
                            .getBytes(Charset.forName(fields[column].getEncoding()));
                } else if (TABLE_NAME_LABELS.contains(label)) {
                    String name = readLogicalName(results, column + 1);
                    if (name == null || !matchesPattern.test(name)) {
                        isVisible = false;
                    } else {
                        values[column] = name.getBytes(Charset.forName(fields[column].getEncoding()));
                    }
                }
            }
            if (isVisible) {
                visibleRows.add(new ByteArrayRow(values, null));
            }
        }
        return new ResultsetRowsStatic(visibleRows, allRows.getMetadata());
    }

    private @Nullable String readLogicalName(ResultSet row, int column) throws SQLException {
        // With databaseTerm=SCHEMA, the database is given as the schema.
        String schema = row.getString(column - 1);
        String name = row.getString(column);
        return tables.isHomeDatabase(schema != null ? schema : row.getString(column - 2))
                ? tables.getLogicalNames().toLogicalTable(name)
                : name;
    }
}
