package io.ringshift.cluster.validation;

import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Validates that a trigger on a sharded table uses only objects that every shard has, and does not assign the shard
 * key.
 */
final class ShardedTriggerValidator {
    private static final String REMEDY = "Move that logic to the application.";

    private ShardedTriggerValidator() {}

    static List<ValidationIssue> check(Topology topology, ShardSchemaSnapshot catalog, TableRule rule) {
        List<ValidationIssue> findings = new ArrayList<>();
        for (TriggerDefinition trigger : catalog.getTriggers(rule.name())) {
            TriggerBodyAnalyzer body = new TriggerBodyAnalyzer(trigger);
            String subject = "The trigger " + trigger.name() + " on " + trigger.table();
            if (body.assignsColumn(rule.requireShardKey().column())) {
                findings.add(ValidationIssue.blocksMove(
                        subject + " sets the shard key "
                                + rule.requireShardKey().column() + ", after the row has been routed.",
                        REMEDY));
            }
            if (rule.layout() != null) {
                // Each part of a fixed layout has its own triggers, and no rebalance copies them.
                continue;
            }
            ForeignKeyValidator.findUnpaired(topology, catalog, rule).stream()
                    .filter(key -> key.columns().stream().anyMatch(body::assignsColumn))
                    .forEach(key -> findings.add(ValidationIssue.blocksMove(
                            subject + " sets a column of the foreign key " + key.name()
                                    + ", after the driver has checked the parent's shard key.",
                            REMEDY)));
            Stream.concat(
                            body.procedures.stream(),
                            body.functions.stream()
                                    .filter(call -> !call.database().isEmpty()
                                            || catalog.routines().containsKey(call.name())))
                    .forEach(call -> findings.add(ValidationIssue.blocksMove(
                            subject + " calls the stored routine " + call + ", which exists only on the home shard.",
                            "Write the routine's statements into the trigger.")));
            body.tables.stream()
                    .filter(table -> !table.database().equalsIgnoreCase("information_schema"))
                    .forEach(table ->
                            checkUse(topology, catalog, subject, body, table).ifPresent(findings::add));
        }
        return findings;
    }

    private static Optional<ValidationIssue> checkUse(
            Topology topology,
            ShardSchemaSnapshot catalog,
            String subject,
            TriggerBodyAnalyzer body,
            TriggerBodyAnalyzer.ObjectReference table) {
        if (!table.database().isEmpty()) {
            return reportBlocksMove(
                    subject + " references " + table + " with its database, which may not exist on other shards.",
                    "Reference only registered tables, without the database.");
        }
        TableRule used =
                catalog.findRule(table.name(), topology.getRingTables()).orElse(null);
        if (used == null) {
            boolean exists = catalog.views().containsKey(table.name())
                    || catalog.schema().tables().keySet().stream().anyMatch(table.name()::equalsIgnoreCase);
            return exists
                    ? reportBlocksMove(
                            subject + " references " + table + ", which exists only on the home shard.",
                            "Register that table too, or change the trigger.")
                    : Optional.empty();
        }
        if (!used.isSharded() && table.accessType() != TriggerBodyAnalyzer.AccessType.READ) {
            return reportBlocksMove(
                    subject + " writes the broadcast table " + table + ", and would change one copy only.", REMEDY);
        }
        AutoIncrementColumn id = used.autoId();
        if (id != null
                && table.accessType() == TriggerBodyAnalyzer.AccessType.INSERT
                && !body.listsColumn(id.column())) {
            return reportBlocksMove(
                    subject + " inserts into " + table + " without a value for its AUTO_INCREMENT column " + id.column()
                            + ", so two shards would issue the same id.",
                    "List that column and give it a value, or remove it from the table's key.");
        }
        return topology.getShards().stream()
                        .allMatch(shard -> shard.suffix().equals(catalog.shard().suffix()))
                ? Optional.empty()
                : reportBlocksMove(
                        subject + " references " + table + ", which has another name on a shard with another suffix.",
                        "Use shards with the same suffix, or change the trigger.");
    }

    private static Optional<ValidationIssue> reportBlocksMove(String problem, String remedy) {
        return Optional.of(ValidationIssue.blocksMove(problem, remedy));
    }
}
