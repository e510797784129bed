package io.ringshift.admin.schema;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import java.util.List;
import java.util.stream.Stream;

/** Reads the exact defaults of {@code FLOAT} columns, which {@code SHOW CREATE TABLE} rounds to six digits. */
final class FloatDefaults {
    /** The relative error of a value that is rounded to six significant digits. */
    private static final double MAX_ROUNDING_ERROR = 1e-5;

    private FloatDefaults() {}

    /**
     * The {@code ALTER TABLE} clauses that restore the rounded defaults. The server returns the default of a
     * {@code NOT NULL} column only for an existing row.
     */
    static List<String> readAlterClauses(AdminConnection session, String table, ParsedCreateTable definition) {
        return definition.getElements(TableElement.Kind.COLUMN).stream()
                .filter(column -> column.tokens().get(1).is("FLOAT"))
                .flatMap(column -> readAlterClause(session, table, column))
                .toList();
    }

    private static Stream<String> readAlterClause(AdminConnection session, String table, TableElement column) {
        int keyword = column.tokens().indexOf("DEFAULT");
        SqlToken printed = column.tokens().get(keyword + 1);
        if (keyword < 0 || printed.kind() != SqlToken.Kind.STRING) {
            return Stream.empty();
        }
        float rounded = Float.parseFloat(printed.text());
        String name = SqlQuoting.quote(column.getName());
        return session
                .queryList(
                        "SELECT DEFAULT(t." + name + ") * 1e0 FROM (SELECT 1) one LEFT JOIN " + SqlQuoting.quote(table)
                                + " t ON TRUE WHERE DEFAULT(t." + name + ") IS NOT NULL LIMIT 1",
                        row -> row.getDouble(1))
                .stream()
                .filter(exact -> exact.floatValue() != rounded)
                // For a NOT NULL column of an empty table, the server can return 0 instead of the default.
                .filter(exact -> Math.abs(exact - rounded) <= Math.abs(rounded) * MAX_ROUNDING_ERROR)
                .map(exact -> "ALTER " + name + " SET DEFAULT " + exact);
    }
}
