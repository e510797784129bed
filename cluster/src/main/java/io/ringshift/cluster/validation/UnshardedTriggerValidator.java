package io.ringshift.cluster.validation;

import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Validates that a trigger which runs only on the home shard neither uses a sharded table nor writes a broadcast table.
 */
final class UnshardedTriggerValidator {
    private UnshardedTriggerValidator() {}

    static List<ValidationIssue> check(Topology topology, ShardSchemaSnapshot catalog, TableRule rule) {
        List<ValidationIssue> findings = new ArrayList<>();
        Set<String> dependents = rule.isSharded() ? catalog.findDependents(rule.name()) : Set.of();
        for (TriggerDefinition trigger : catalog.triggers()) {
            if (catalog.findRule(trigger.table(), topology.getAllTables())
                    .filter(TableRule::isSharded)
                    .isPresent()) {
                continue;
            }
            TriggerBodyAnalyzer body = new TriggerBodyAnalyzer(trigger);
            boolean direct = body.tables.stream()
                    .filter(table ->
                            table.database().isEmpty() || table.database().equalsIgnoreCase(catalog.getDatabaseName()))
                    .filter(table -> rule.isSharded() || table.accessType() != TriggerBodyAnalyzer.AccessType.READ)
                    .anyMatch(table ->
                            catalog.findRule(table.name(), List.of(rule)).isPresent());
            boolean indirect = Stream.of(body.tables, body.procedures, body.functions)
                    .flatMap(List::stream)
                    .anyMatch(used -> dependents.contains(used.name()));
            if (direct || indirect) {
                findings.add(ValidationIssue.blocksMove(
                        "The trigger " + trigger.name() + " on " + trigger.table()
                                + " runs only on the home shard, and "
                                + (rule.isSharded()
                                        ? "uses the sharded table " + rule.name()
                                                + ", of which the home shard will hold only a part."
                                        : "writes the broadcast table " + rule.name()
                                                + ", whose copies would not change."),
                        "Move that logic to the application."));
            }
        }
        return findings;
    }
}
