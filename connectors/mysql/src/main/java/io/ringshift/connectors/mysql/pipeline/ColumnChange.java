package io.ringshift.connectors.mysql.pipeline;

import com.google.common.base.CharMatcher;
import com.google.common.collect.Iterables;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.DdlHeader;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * The effect of a logged DDL statement on the columns of a job's table.
 *
 * @param columns the table's columns afterwards
 * @param columnsToVerify the names of the columns that are new, or whose values need verification
 * @param rewrittenColumns the old names of the columns whose name or values may have changed
 */
record ColumnChange(String table, List<Column> columns, List<String> columnsToVerify, List<String> rewrittenColumns) {
    private static final String[] NON_COLUMN_KEYWORDS = {
        "INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "CONSTRAINT", "FOREIGN", "CHECK", "PARTITION"
    };

    /** Whether it changes no row and no column, as an index or a trigger does not. */
    static boolean isHarmless(DdlHeader header, SqlTokens tokens) {
        return tokens.get(0).is("CREATE", "REPAIR")
                || (header.is("DROP", "INDEX", "TRIGGER")
                        && !tokens.get(2).text().equalsIgnoreCase("PRIMARY"));
    }

    /**
     * Returns empty if rows may have been added or removed, or the key has changed. The binlog has only the statement's
     * text, so new types are taken from the current columns, {@code currentColumns}.
     */
    static Optional<ColumnChange> of(
            String table, SqlTokens clauses, List<Column> before, List<Column> currentColumns) {
        ColumnChange result = new ColumnChange(table, new ArrayList<>(before), new ArrayList<>(), new ArrayList<>());

        // MySQL drops columns first, whatever the order of the clauses.
        boolean isSupported = clauses.isBalanced()
                && clauses.split(",").stream()
                        .sorted(Comparator.comparing(clause -> !clause.get(0).is("DROP")))
                        .allMatch(clause -> result.applyClause(clause, currentColumns));
        return isSupported ? Optional.of(result) : Optional.empty();
    }

    private boolean applyClause(SqlTokens clause, List<Column> currentColumns) {
        SqlToken verb = clause.get(0);
        SqlToken second = clause.get(1);
        if (verb.is("TRUNCATE", "EXCHANGE", "DISCARD", "IMPORT")
                || clause.matchesAt(0, "DROP", "PARTITION")
                || second.is("PRIMARY")
                || (verb.is("RENAME") && !second.is("COLUMN", "INDEX", "KEY"))) {
            return false;
        }
        if (verb.is("CONVERT")) {
            List.copyOf(columns).stream()
                    .filter(column -> !column.charset().isEmpty())
                    .forEach(column -> redefineColumn(column.name(), column.name(), SqlTokens.of(""), currentColumns));
        }
        if (!verb.is("ADD", "DROP", "MODIFY", "CHANGE", "RENAME") || second.is(NON_COLUMN_KEYWORDS)) {
            return true;
        }
        SqlTokens rest = clause.slice(second.is("COLUMN") ? 2 : 1, clause.size());
        String name = rest.get(0).text();
        if (verb.is("ADD")) {
            List<SqlTokens> definitions =
                    rest.get(0).is("(") ? rest.slice(1, rest.size() - 1).split(",") : List.of(rest);
            definitions.stream()
                    .filter(definition -> !definition.get(0).is(NON_COLUMN_KEYWORDS))
                    .forEach(definition -> addColumn(definition, currentColumns));
            return true;
        }
        if (indexOfColumn(name) < 0) {
            return false;
        }
        if (verb.is("DROP")) {
            columns.remove(indexOfColumn(name));
        } else {
            redefineColumn(
                    name,
                    verb.is("MODIFY")
                            ? name
                            : rest.get(verb.is("CHANGE") ? 1 : 2).text(),
                    rest,
                    currentColumns);
        }
        return true;
    }

    private void addColumn(SqlTokens definition, List<Column> currentColumns) {
        String name = definition.get(0).text();
        columns.removeIf(column -> column.name().equalsIgnoreCase(name));
        // A column that has since been dropped is skipped when decoding, whatever its type.
        Column column = findColumn(currentColumns, name)
                .orElseGet(() -> new Column(name, "gone", "gone", true, "", "", 0, false, "", false));
        columns.add(resolveColumnIndex(definition, columns.size()), column);
        columnsToVerify.add(name);
    }

    private void redefineColumn(String name, String newName, SqlTokens definition, List<Column> currentColumns) {
        int position = indexOfColumn(name);
        Column old = columns.remove(position);
        Column next = findColumn(currentColumns, newName).orElse(old.withName(newName));
        columns.add(resolveColumnIndex(definition, position), next);
        if (!name.equalsIgnoreCase(newName) || !preservesValues(old, next)) {
            rewrittenColumns.add(name);
        } else if (definition.size() > 0
                && (next.isGenerated()
                        || !definition
                                .get(definition.get(1).text().equalsIgnoreCase(newName) ? 2 : 1)
                                .is("TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT", "VARCHAR"))) {
            // The current type equals the old one, but may have differed in between.
            columnsToVerify.add(name);
        }
    }

    /** True only for a change that cannot have truncated or rounded a value. */
    private static boolean preservesValues(Column old, Column next) {
        List<String> integers = List.of("tinyint", "smallint", "mediumint", "int", "bigint");
        if (old.getTypeFamily() == ColumnTypeFamily.INTEGER) {
            return old.isUnsigned() == next.isUnsigned()
                    && integers.indexOf(next.dataType()) >= integers.indexOf(old.dataType());
        }
        return old.collation().equals(next.collation())
                && (old.columnType().equals(next.columnType())
                        || (old.dataType().equals("varchar")
                                && next.getTypeFamily() == ColumnTypeFamily.TEXT
                                && !next.dataType().equals("char")
                                && next.maxLength()
                                        >= Long.parseLong(
                                                CharMatcher.inRange('0', '9').retainFrom(old.columnType()))));
    }

    private int resolveColumnIndex(SqlTokens definition, int defaultIndex) {
        int last = definition.size() - 1;
        if (last > 1 && definition.get(last - 1).is("AFTER")) {
            return indexOfColumn(definition.get(last).text()) + 1;
        }
        return last > 1 && definition.get(last).is("FIRST") ? 0 : defaultIndex;
    }

    private int indexOfColumn(String name) {
        return Iterables.indexOf(columns, column -> column.name().equalsIgnoreCase(name));
    }

    private static Optional<Column> findColumn(List<Column> columns, String name) {
        return columns.stream()
                .filter(column -> column.name().equalsIgnoreCase(name))
                .findFirst();
    }
}
