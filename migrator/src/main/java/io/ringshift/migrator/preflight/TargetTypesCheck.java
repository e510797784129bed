package io.ringshift.migrator.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.preflight.ServerVariables;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import java.util.List;
import java.util.Set;

/** Checks that a target with an older MySQL version supports every column type and collation to be copied. */
final class TargetTypesCheck {
    private TargetTypesCheck() {}

    static List<ValidationIssue> check(
            AdminConnection session, ServerVariables server, List<SourceTableDefinition> sourceTables) {
        Set<String> collations = Set.copyOf(session.queryList(
                "SELECT collation_name FROM information_schema.collations",
                row -> normalizeCollation(row.getString(1))));
        return sourceTables.stream()
                .flatMap(sourceTable -> sourceTable.definition().columns().stream()
                        .filter(column -> !supportsColumn(server, collations, column))
                        .map(column -> ValidationIssue.blocksMove(
                                "MySQL " + server.getVariable("version") + " does not support the "
                                        + (column.collation().isEmpty()
                                                ? "type " + column.dataType()
                                                : "collation " + column.collation())
                                        + " of " + sourceTable.rule().name() + "." + column.name() + ".",
                                "Upgrade the server.")))
                .toList();
    }

    private static boolean supportsColumn(ServerVariables server, Set<String> collations, Column column) {
        return column.dataType().equals("vector")
                ? !server.getVariable("version").startsWith("8.")
                : column.collation().isEmpty() || collations.contains(normalizeCollation(column.collation()));
    }

    /** MySQL 8.0.30 renamed these. */
    private static String normalizeCollation(String collation) {
        return collation.replaceFirst("^utf8_", "utf8mb3_");
    }
}
