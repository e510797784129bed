package io.ringshift.cluster.validation;

import io.ringshift.cluster.validation.TriggerKeyAnalysis.Assignment;
import io.ringshift.cluster.validation.TriggerKeyAnalysis.Reference;
import io.ringshift.mysql.ForeignKey;
import io.ringshift.mysql.Index;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A trigger on a sharded table accesses only sharded rows that have the shard key of the triggering row. */
final class TriggerKeyRule {
    private static final String MOVE_TO_APPLICATION =
            "Remove that statement from the trigger and run it in the application, through the outbox if it writes"
                    + " under another shard key.";

    private final Topology topology;
    private final ShardSchemaSnapshot catalog;
    private final TriggerDefinition trigger;
    private final TableRule triggerTable;
    private final List<Reference> references = new ArrayList<>();
    private final TriggerKeyAnalysis analysis;

    private TriggerKeyRule(
            Topology topology, ShardSchemaSnapshot catalog, TriggerDefinition trigger, TableRule triggerTable) {
        this.topology = topology;
        this.catalog = catalog;
        this.trigger = trigger;
        this.triggerTable = triggerTable;
        TriggerBodyAnalyzer body = new TriggerBodyAnalyzer(trigger);
        for (TriggerBodyAnalyzer.ObjectReference name : body.tables) {
            if (name.database().isEmpty() || name.database().equalsIgnoreCase(catalog.getDatabaseName())) {
                findShardedTable(topology, catalog, name.name())
                        .ifPresent(rule -> catalog.schema()
                                .find(catalog.shard().getPhysicalName(rule.name()))
                                .ifPresent(definition -> references.add(new Reference(name, rule, definition))));
            }
        }
        this.analysis =
                new TriggerKeyAnalysis(body, triggerTable.requireShardKey().column(), references);
    }

    /** Checks the triggers on {@code table}, and its use by the triggers on other sharded tables. */
    static List<ValidationIssue> check(Topology topology, ShardSchemaSnapshot catalog, TableRule table) {
        return catalog.triggers().stream()
                .flatMap(trigger -> findShardedTable(topology, catalog, trigger.table()).stream()
                        .map(triggerTable -> new TriggerKeyRule(topology, catalog, trigger, triggerTable)))
                .flatMap(rule -> rule.references.stream()
                        .filter(reference -> rule.triggerTable.name().equals(table.name())
                                || reference.rule().name().equals(table.name()))
                        .flatMap(reference -> rule.checkReference(reference).stream()))
                .distinct()
                .toList();
    }

    private static Optional<TableRule> findShardedTable(
            Topology topology, ShardSchemaSnapshot catalog, String physicalName) {
        return catalog.findRule(physicalName, topology.getAllTables()).filter(TableRule::isSharded);
    }

    private Optional<ValidationIssue> checkReference(Reference reference) {
        TableRule table = reference.rule();
        String rowKey = (trigger.timingAndEvent().endsWith("DELETE") ? "OLD." : "NEW.")
                + triggerTable.requireShardKey().column();
        String keyColumn = reference.getKeyColumn();
        boolean inserts = reference.name().accessType() == TriggerBodyAnalyzer.AccessType.INSERT;
        if (table.requireShardKey().type() != triggerTable.requireShardKey().type()
                || !Objects.equals(table.layout(), triggerTable.layout())) {
            return reject(
                    "uses " + table.name() + ", which has another shard key type or layout, so equal keys can be on"
                            + " different shards.",
                    MOVE_TO_APPLICATION);
        }
        if (!analysis.isBound(reference)) {
            return reject(
                    "uses rows of the sharded table " + table.name() + " that may have another shard key than " + rowKey
                            + ", and so be on another shard.",
                    (inserts
                                    ? "If they have that key, list the columns and give " + keyColumn + " exactly as "
                                    : "If they have that key, add to the WHERE clause with AND: " + keyColumn + " = ")
                            + rowKey + ". Otherwise: " + MOVE_TO_APPLICATION);
        }
        if (analysis.getUpdates(reference).stream()
                .anyMatch(update -> update.column().equalsIgnoreCase(keyColumn)
                        && !analysis.isRowColumn(
                                update.value(), triggerTable.requireShardKey().column()))) {
            return reject("assigns the shard key " + table.name() + "." + keyColumn + ".", MOVE_TO_APPLICATION);
        }
        if (reference.name().accessType() != TriggerBodyAnalyzer.AccessType.READ
                && topology.getDerivedTables().stream()
                        .anyMatch(derived -> derived.isDerived()
                                && (derived.name().equals(table.name())
                                        || (derived.isIndex()
                                                && derived.requireDerivedTableSpec()
                                                        .source()
                                                        .equals(table.name()))))) {
            return reject("writes " + table.name() + ", which is a mirror or has a lookup index.", MOVE_TO_APPLICATION);
        }
        return (inserts ? checkInsert(reference) : Optional.<ValidationIssue>empty()).or(() -> checkParents(reference));
    }

    private Optional<ValidationIssue> checkInsert(Reference reference) {
        ShardKey source = triggerTable.requireShardKey();
        ShardKey target = reference.rule().requireShardKey();
        boolean rejectsOverflow = trigger.sqlMode().contains("STRICT_")
                && !analysis.hasModifier(reference, "IGNORE")
                && target.type() != KeyType.BINARY;
        if (!rejectsOverflow
                && (target.min().compareTo(source.min()) > 0 || target.max().compareTo(source.max()) < 0)) {
            return reject(
                    "inserts into " + reference.name() + ", whose key column " + target.column()
                            + " can truncate or pad the value of " + source.column() + ".",
                    "Give both columns the same type.");
        }
        return reference.definition().indexes().stream()
                .filter(index -> index.unique() && !index.covers(target.column()) && analysis.isUpsert(reference))
                .map(Index::name)
                .findFirst()
                .flatMap(index -> reject(
                        "upserts into " + reference.name() + ", whose unique key " + index
                                + " can match a row with another shard key.",
                        "Add " + target.column() + " to that unique key, or use a plain INSERT."));
    }

    /** The driver cannot check the parent of a child row that a trigger writes. */
    private Optional<ValidationIssue> checkParents(Reference reference) {
        List<Assignment> assignments = Stream.concat(
                        reference.name().accessType() == TriggerBodyAnalyzer.AccessType.INSERT
                                ? analysis.getInsertedRows(reference).stream().flatMap(List::stream)
                                : Stream.empty(),
                        analysis.getUpdates(reference).stream())
                .toList();
        return ForeignKeyValidator.findUnpaired(topology, catalog, reference.rule()).stream()
                .filter(key -> IntStream.range(0, key.columns().size())
                        .anyMatch(position -> assignments.stream()
                                .filter(assignment -> assignment
                                        .column()
                                        .equalsIgnoreCase(key.columns().get(position)))
                                .anyMatch(assignment -> !isParentOfRow(key, position, assignment))))
                .findFirst()
                .flatMap(key -> reject(
                        "sets the foreign key " + key.name() + " of " + key.child() + " to a row of " + key.parent()
                                + " that may have another shard key.",
                        "Add the shard key columns to that foreign key. Otherwise: " + MOVE_TO_APPLICATION));
    }

    /** Whether the value is NULL, or identifies the triggering row or that row's own parent. */
    private boolean isParentOfRow(ForeignKey key, int position, Assignment assignment) {
        return analysis.isNull(assignment.value())
                || (key.parent().equals(trigger.table())
                        && analysis.isRowColumn(
                                assignment.value(), key.parentColumns().get(position)))
                || catalog.schema().foreignKeys().stream()
                        .anyMatch(own -> own.child().equals(trigger.table())
                                && own.parent().equals(key.parent())
                                && own.parentColumns().equals(key.parentColumns())
                                && analysis.isRowColumn(
                                        assignment.value(), own.columns().get(position)));
    }

    private Optional<ValidationIssue> reject(String problem, String remedy) {
        return Optional.of(ValidationIssue.blocksAdd(
                "The trigger " + trigger.name() + " on " + trigger.table() + " " + problem, remedy));
    }
}
