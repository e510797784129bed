package io.ringshift.migrator.preflight;

import com.google.common.base.CharMatcher;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Checks that each stored column generated from a {@code TIMESTAMP} holds the value computed in UTC. The target
 * recomputes it, so a value computed in another time zone would fail every verification and could not be repaired.
 */
final class GeneratedColumnCheck {
    private static final Set<String> TYPES_TRUNCATED_ON_STORE = Set.of("date", "datetime", "time");

    private GeneratedColumnCheck() {}

    /** Reads the whole table, if it has such a column. */
    static Stream<ValidationIssue> check(AdminConnection session, TableDefinition table) {
        return table.columns().stream()
                .filter(column -> !column.virtual() && usesTimestamp(table, column))
                // The data dictionary corrupts non-ASCII expressions. The verification before the cutover still covers
                // those columns.
                .filter(column -> CharMatcher.ascii().matchesAllOf(column.generation()))
                .flatMap(column -> check(session, table, column).stream());
    }

    private static boolean usesTimestamp(TableDefinition table, Column column) {
        return table.columns().stream()
                .anyMatch(input -> input.dataType().equals("timestamp")
                        && column.generation().contains(input.getQuotedName()));
    }

    private static Optional<ValidationIssue> check(AdminConnection session, TableDefinition table, Column column) {
        String expression = column.generation().replaceAll("\\\\([\\\\'])", "$1");
        String utcExpression = TYPES_TRUNCATED_ON_STORE.contains(column.dataType())
                ? "CAST(" + expression + " AS " + column.columnType() + ")"
                : expression;
        // A number that was rounded on storage differs in every time zone, so report a row only if its value depends on
        // the zone.
        String mismatchCondition = "NOT (" + column.getQuotedName() + " <=> (" + utcExpression + "))";
        RowKeySqlBuilder keys = new RowKeySqlBuilder(table);
        String from = " FROM " + SqlQuoting.quote(table.name()) + " WHERE ";
        return session.queryFirst("SELECT " + keys.buildSelectSql() + from + mismatchCondition + " LIMIT 1", keys::read)
                .filter(row -> dependsOnZone(session, "CONCAT(" + utcExpression + ")" + from + keys.buildMatchSql(row)))
                .map(row -> ValidationIssue.blocksMove(
                        "The stored column " + column.name() + " of " + table.name()
                                + " depends on the time zone, and the row " + keys.formatKey(row)
                                + " would get a different value on its new shard.",
                        "Make it a plain column, or a VIRTUAL one."));
    }

    private static boolean dependsOnZone(AdminConnection session, String query) {
        return Stream.of("+00:00", "-12:00", "+12:45")
                        .map(zone -> session.queryString("SELECT /*+ SET_VAR(time_zone = '" + zone + "') */ " + query))
                        .distinct()
                        .count()
                > 1;
    }
}
