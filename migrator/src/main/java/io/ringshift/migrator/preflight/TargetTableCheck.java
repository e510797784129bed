package io.ringshift.migrator.preflight;

import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.preflight.ServerVariables;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Checks that a registered table can be created on a target, or already exists there with the source's definition. */
final class TargetTableCheck {
    private TargetTableCheck() {}

    /** {@code session} is in the target's database if that exists. */
    static List<ValidationIssue> check(
            AdminConnection session, ServerVariables server, SourceTableDefinition sourceTable) {
        Shard shard = server.shard();
        String name = shard.getPhysicalName(sourceTable.rule().name());
        TableSchemaCopier ddl = sourceTable.ddl();
        List<ValidationIssue> issues = new ArrayList<>();
        if (name.length() > Shard.MAX_NAME_LENGTH) {
            return List.of(ValidationIssue.blocksMove(
                    "The name " + name + " is longer than " + Shard.MAX_NAME_LENGTH + " characters.",
                    "Use a shorter suffix."));
        }
        if (ddl.tableExists(session, shard)) {
            String remedy = "Make them the same" + (shard.slots().isEmpty() ? ", or drop it there." : ".");
            ddl.findMismatch(session, shard)
                    .ifPresent(problem -> issues.add(ValidationIssue.blocksMove(problem, remedy)));
        } else if (!shard.slots().isEmpty()) {
            issues.add(ValidationIssue.blocksMove(
                    "The table " + name + " is missing, though the shard owns slots.", "Restore it."));
        } else if (!sourceTable.hasPrimaryKey()) {
            Stream.of("sql_require_primary_key", "sql_generate_invisible_primary_key")
                    .filter(server::isOn)
                    .forEach(variable -> issues.add(ValidationIssue.blocksMove(
                            "The table " + name + " has no primary key, and " + variable + " is ON.",
                            "Give the table a primary key, or turn that off.")));
        }
        ddl.findMissingTriggers(session, shard)
                .forEach(trigger -> DefinerCheck.check(session, server, trigger).ifPresent(issues::add));
        return issues;
    }
}
