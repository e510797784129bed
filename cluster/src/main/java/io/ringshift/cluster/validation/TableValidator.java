package io.ringshift.cluster.validation;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Runs the table validators against one shard's current schema. None of them reads table rows. */
public final class TableValidator {
    private final AdminConnection session;
    private final ShardSchemaSnapshot catalog;
    private @Nullable ExternalReferences externalReferences;

    public TableValidator(AdminConnection session, ShardSchemaSnapshot catalog) {
        this.session = session;
        this.catalog = catalog;
    }

    /**
     * Returns the issues that prevent building a rule for the table. {@code keyColumn} is null for a broadcast table.
     */
    public List<ValidationIssue> checkBasics(String name, @Nullable String keyColumn) {
        return checkDefinition(name, keyColumn, false);
    }

    /** The same; {@code isDerivedKey} is set if {@code keyColumn} is the key of a mirror or an index. */
    public List<ValidationIssue> checkDefinition(String name, @Nullable String keyColumn, boolean isDerivedKey) {
        Optional<ValidationIssue> missingTableIssue = TableStructureValidator.checkExists(catalog, name);
        if (missingTableIssue.isPresent()) {
            return List.of(missingTableIssue.get());
        }
        TableDefinition table = catalog.getTable(name);
        List<ValidationIssue> findings = new ArrayList<>(TableStructureValidator.check(table));
        if (keyColumn != null) {
            ShardKeyValidator.check(table, keyColumn, isDerivedKey).ifPresent(findings::add);
            AutoIncrementValidator.check(table).ifPresent(findings::add);
        }
        return findings;
    }

    /** The rule of a table that passed {@link #checkBasics}, as if each of its unique keys had been accepted. */
    public TableRule buildRule(String name, @Nullable String keyColumn) {
        if (keyColumn == null) {
            return TableRule.broadcast(name);
        }
        TableDefinition table = catalog.getTable(name);
        ShardKey key = ShardKeyValidator.toShardKey(table.getColumn(keyColumn));
        return new TableRule(
                name,
                key,
                AutoIncrementValidator.findAutoIncrementColumn(table),
                UniqueKeyValidator.findPerShardKeys(table, key));
    }

    /**
     * Checks the table's triggers and outgoing foreign keys, and the home shard's triggers that use it.
     * {@code topology} contains {@code rule}.
     */
    public List<ValidationIssue> checkDependencies(Topology topology, TableRule rule) {
        List<ValidationIssue> findings = checkTriggers(topology, rule);
        if (rule.isSharded()) {
            findings.addAll(ForeignKeyValidator.checkOutgoing(topology, catalog, rule));
        }
        return findings;
    }

    /** Checks the triggers on {@code rule}'s table, and the triggers that use it. {@code topology} has the rule. */
    public List<ValidationIssue> checkTriggers(Topology topology, TableRule rule) {
        List<ValidationIssue> findings = new ArrayList<>(UnshardedTriggerValidator.check(topology, catalog, rule));
        findings.addAll(getExternalReferences().checkTriggers(rule));
        if (rule.isSharded()) {
            findings.addAll(ShardedTriggerValidator.check(topology, catalog, rule));
            findings.addAll(TriggerKeyRule.check(topology, catalog, rule));
        }
        return findings;
    }

    /** The collations and triggers that can misplace or miss rows of a table that is already registered. */
    public List<ValidationIssue> checkRegistered(Topology topology, TableRule rule) {
        List<ValidationIssue> findings =
                new ArrayList<>(checkCollation(rule).stream().toList());
        // Before the first cutover, the tables that a trigger uses may still be waiting for their registration.
        checkTriggers(topology, rule).stream()
                .filter(finding -> topology.isSplit() || finding.severity() == ValidationIssue.Severity.BLOCKS_ADD)
                .forEach(findings::add);
        return findings;
    }

    private ExternalReferences getExternalReferences() {
        if (externalReferences == null) {
            externalReferences = ExternalReferences.read(session, catalog);
        }
        return externalReferences;
    }

    private Optional<ValidationIssue> checkCollation(TableRule rule) {
        return Optional.ofNullable(rule.key())
                .flatMap(key -> catalog.schema()
                        .find(catalog.shard().getPhysicalName(rule.name()))
                        .flatMap(table -> table.findColumn(key.column())))
                .flatMap(column -> KeyCollationValidator.checkRegistered(rule, column));
    }

    public static String formatMissingTableRemedy(TableRule registered) {
        return registered.isInternal()
                ? "Restore it."
                : "Restore it. If " + registered.name()
                        + " was dropped through ringshift, it is still registered: run its"
                        + " CREATE TABLE through ringshift, or 'table remove " + registered.name() + "'.";
    }

    /** Returns all issues that block moving a registered table, including changes since its registration. */
    public List<ValidationIssue> revalidate(Topology topology, TableRule registered) {
        String physical = catalog.shard().getPhysicalName(registered.name());
        if (catalog.schema().find(physical).isEmpty() && !catalog.views().containsKey(physical)) {
            return List.of(ValidationIssue.blocksAdd(
                    "There is no table " + physical + " in the database " + catalog.getDatabaseName() + ".",
                    formatMissingTableRemedy(registered)));
        }
        ShardKey key = registered.key();
        String keyColumn = key == null ? null : key.column();
        Optional<ValidationIssue> unsafeCollation = checkCollation(registered);
        if (unsafeCollation.isPresent()) {
            return List.of(unsafeCollation.get());
        }
        List<ValidationIssue> findings =
                new ArrayList<>(checkDefinition(registered.name(), keyColumn, registered.isDerived()));
        if (!findings.isEmpty() || registered.isInternal()) {
            return findings;
        }
        if (key != null) {
            TableRule currentRule = buildRule(registered.name(), keyColumn);
            String reregisterRemedy =
                    "Register it again: 'table add " + registered.name() + " --key " + keyColumn + "'.";
            if (!registered.isDerived() && !key.equals(currentRule.key())) {
                findings.add(ValidationIssue.blocksMove(
                        "The key column " + registered.name() + "." + keyColumn
                                + " has changed since the table was registered.",
                        reregisterRemedy));
            }
            if (!AutoIncrementValidator.equalsIgnoringFloor(registered.autoId(), currentRule.autoId())) {
                findings.add(ValidationIssue.blocksMove(
                        "The AUTO_INCREMENT column of " + registered.name()
                                + " has changed since the table was registered.",
                        reregisterRemedy));
            }
            findings.addAll(
                    UniqueKeyValidator.check(catalog.getTable(registered.name()), key, registered.uniquePerShard()));
            findings.addAll(TriggerGuardValidator.check(catalog.getTriggers(registered.name())));
            findings.addAll(ForeignKeyValidator.checkIncoming(topology, catalog, registered));
            if (!topology.isSplit()) {
                getExternalReferences().visibility().ifPresent(findings::add);
            }
        }
        findings.addAll(checkDependencies(topology, registered));
        findings.removeIf(finding -> finding.severity() == ValidationIssue.Severity.INFORMATION);
        return findings;
    }
}
