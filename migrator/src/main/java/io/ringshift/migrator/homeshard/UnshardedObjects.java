package io.ringshift.migrator.homeshard;

import io.ringshift.admin.shard.PendingHomeChange;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.ForeignKey;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.outbox.OutboxTables;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The tables, views and routines that only the home shard has, and that must be copied to the new home shard.
 *
 * @param unregisteredTables the tables to copy; empty if both shards are in one database
 * @param tablesWithTriggersOrForeignKeys the tables, not sharded, that have triggers or foreign keys, by their names on the home shard
 */
record UnshardedObjects(
        Topology topology,
        Shard target,
        DatabaseSchema schema,
        List<String> unregisteredTables,
        Set<String> tablesWithTriggersOrForeignKeys,
        List<StoredProgram> programs) {

    /**
     * Reads the objects, and throws one exception that lists every blocking issue. {@code newHome} is a connection to the
     * target's database.
     */
    static UnshardedObjects readAndValidate(
            AdminConnectionPool adminPool, Topology topology, Shard target, AdminConnection newHome) {
        return adminPool.call(topology.getHomeShard(), home -> {
            ShardSchemaSnapshot catalog = ShardSchemaSnapshot.read(home, withoutSuffix(topology.getHomeShard()));
            List<Shard> colocatedShards = ShardTopologyTable.readIdentities(home).stream()
                    .flatMap(holder -> topology.findShard(holder.shard()).stream())
                    .toList();
            Set<String> registeredTables = colocatedShards.stream()
                    .flatMap(shard -> topology.getRingTables().stream().map(rule -> shard.getPhysicalName(rule.name())))
                    .collect(Collectors.toSet());
            List<String> unregisteredTables = catalog.schema().tables().keySet().stream()
                    .filter(table -> !registeredTables.contains(table) && !OutboxTables.isMetadataTable(table))
                    .toList();
            Set<String> tablesWithTriggersOrForeignKeys = new TreeSet<>();
            catalog.schema().foreignKeys().stream()
                    .map(ForeignKey::child)
                    .forEach(tablesWithTriggersOrForeignKeys::add);
            catalog.triggers().stream().map(TriggerDefinition::table).forEach(tablesWithTriggersOrForeignKeys::add);
            tablesWithTriggersOrForeignKeys.removeIf(table -> !unregisteredTables.contains(table)
                    && getBroadcastTables(topology).noneMatch(table::equals));

            UnshardedObjects objects = new UnshardedObjects(
                    topology,
                    target,
                    catalog.schema(),
                    colocatedShards.contains(target) ? List.of() : unregisteredTables,
                    tablesWithTriggersOrForeignKeys,
                    StoredProgram.readAll(home));
            List<ValidationIssue> issues = new ArrayList<>(objects.checkTriggersAndForeignKeys(catalog));
            if (!colocatedShards.contains(target)) {
                issues.addAll(objects.checkTables(new TableValidator(home, catalog), newHome));
                issues.addAll(objects.checkPrograms(home, newHome));
            }
            ValidationIssue.throwIfAny("Shard " + target.name() + " cannot become the home shard.", issues);
            return objects;
        });
    }

    /** Lists what the change will create and archive. {@code newHome} is a connection to the target's database. */
    PendingHomeChange toPendingChange(AdminConnection newHome) {
        Shard home = topology.getHomeShard();
        List<String> existingPrograms = StoredProgram.readAll(newHome).stream()
                .map(StoredProgram::getQualifiedName)
                .toList();
        return new PendingHomeChange(
                home.name(),
                target.name(),
                unregisteredTables,
                home.slots().isEmpty() ? OldHomeArchiver.listRegisteredTables(topology, home) : List.of(),
                getBroadcastTables(topology)
                        .filter(tablesWithTriggersOrForeignKeys::contains)
                        .toList(),
                programs.stream()
                        .map(StoredProgram::getQualifiedName)
                        .filter(program -> !existingPrograms.contains(program))
                        .toList(),
                0,
                List.of());
    }

    /** The topology once the target is home. */
    Topology buildNextTopology() {
        return topology.next(draft -> draft.home(target.name()));
    }

    /** Unregistered tables have no suffix. */
    static Shard withoutSuffix(Shard shard) {
        return Shard.of(shard.name(), shard.url(), shard.weight()).withLocationOf(shard);
    }

    private static Stream<String> getBroadcastTables(Topology topology) {
        return topology.getRingTables().stream()
                .filter(rule -> !rule.isSharded())
                .map(TableRule::name)
                .map(topology.getHomeShard()::getPhysicalName);
    }

    private List<ValidationIssue> checkTriggersAndForeignKeys(ShardSchemaSnapshot catalog) {
        Shard home = topology.getHomeShard();
        List<String> broadcastTables = getBroadcastTables(topology).toList();
        List<ValidationIssue> issues = new ArrayList<>();
        if (!home.suffix().equals(target.suffix())
                && !(tablesWithTriggersOrForeignKeys.isEmpty() && programs.isEmpty())) {
            issues.add(ValidationIssue.blocksMove(
                    "The home shard has views, routines, triggers or foreign keys that may reference "
                            + "tables by its suffix, and shard "
                            + target.name() + " has a different suffix.",
                    "Choose a shard with the same suffix, or drop them and recreate them afterwards."));
        }
        catalog.triggers().stream()
                .filter(trigger -> broadcastTables.contains(trigger.table()))
                .forEach(trigger -> issues.add(ValidationIssue.blocksMove(
                        "The broadcast table " + trigger.table() + " has the trigger " + trigger.name()
                                + ", which must never be on two shards.",
                        "Drop it, and recreate it on the new home shard afterwards.")));
        for (ForeignKey key : schema.foreignKeys()) {
            if (schema.find(key.child()).isEmpty() || schema.find(key.parent()).isEmpty()) {
                issues.add(ValidationIssue.blocksMove(
                        "The foreign key " + key.name() + " of " + key.child() + " references another database.",
                        "Drop it."));
            } else if (broadcastTables.contains(key.child()) && !home.slots().isEmpty()) {
                issues.add(ValidationIssue.blocksMove(
                        "The broadcast table " + key.child() + " has a foreign key, which the copy on shard "
                                + home.name() + " could not keep.",
                        "Empty that shard first: 'shard weight " + home.name() + " 0', rebalance and clean up."));
            }
        }
        return issues;
    }

    private List<ValidationIssue> checkTables(TableValidator checks, AdminConnection newHome) {
        List<ValidationIssue> issues = new ArrayList<>();
        unregisteredTables.forEach(table -> issues.addAll(checks.checkBasics(table, null)));
        List<String> conflictingTables = DatabaseSchema.read(newHome).tables().keySet().stream()
                .filter(unregisteredTables::contains)
                .toList();
        if (!conflictingTables.isEmpty()) {
            issues.add(ValidationIssue.blocksMove(
                    newHome.getServerLabel() + " has tables with the same names as the home shard's unsharded tables.",
                    "Rename them there: RENAME TABLE "
                            + conflictingTables.stream()
                                    .map(table -> SqlQuoting.quote(table) + " TO " + SqlQuoting.quote(table + "_old"))
                                    .collect(Collectors.joining(", "))));
        }
        return issues;
    }

    private List<ValidationIssue> checkPrograms(AdminConnection home, AdminConnection newHome) {
        List<ValidationIssue> issues = new ArrayList<>();
        for (StoredProgram other : StoredProgram.readAll(newHome)) {
            if (programs.stream().anyMatch(other::conflictsWith)) {
                issues.add(ValidationIssue.blocksMove(
                        newHome.getServerLabel() + " has a definition of " + other
                                + " that differs from the home shard's.",
                        "Drop it there."));
            }
        }
        try {
            // Unlike information_schema.events, this fails for an account from which events are hidden.
            home.queryList("SHOW EVENTS", row -> true);
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.PRIVILEGE)) {
                throw e;
            }
            issues.add(ValidationIssue.blocksMove(
                    home.getServerLabel() + " hides its events from this account.",
                    "Grant it EVENT on this database."));
        }
        home.queryList(
                        "SELECT event_name FROM information_schema.events"
                                + " WHERE event_schema = DATABASE() AND status = 'ENABLED'",
                        row -> row.getString(1))
                .forEach(event -> issues.add(ValidationIssue.blocksMove(
                        "The event " + event + " would continue to run on the old home shard.",
                        "Disable it, and recreate it on the new home shard afterwards.")));
        return issues;
    }
}
