package io.ringshift.admin.table;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * A table of the cluster that a cutover has replaced. It is recognized on the shards, by the triggers that block its
 * writes, so a table that applications can write to is never dropped.
 *
 * @param parts its physical tables; empty if it has been dropped
 */
public record RetiredTable(String name, List<Part> parts) {
    private static final int WRITE_EVENT_COUNT = 3;

    /** A write-blocked physical table. */
    public record Part(Shard shard, String table, List<String> triggerNames) {}

    /** Finds the parts of the table {@code name}. Rejects a table that is not retired, or cannot be dropped now. */
    public static RetiredTable findParts(AdminConnectionPool adminPool, Topology topology, String name) {
        requireDroppable(topology, name);
        List<Part> parts = ValidationIssue.callRejectingOnError(() ->
                        ParallelTasks.map(topology.getShards(), shard -> findParts(adminPool, topology, shard, name)))
                .stream()
                .flatMap(List::stream)
                .toList();
        if (parts.isEmpty() && topology.findRegisteredTable(name).isPresent()) {
            throw createNotRetiredError(name, "no shard has a write-blocked part of it");
        }
        return new RetiredTable(name, parts);
    }

    private static void requireDroppable(Topology topology, String name) {
        TableAdmin.requireUnreservedName(name);
        TableAdmin.requireNoJob(topology, name);
        if (topology.getStoredNames().containsKey(name)) {
            throw RingshiftException.refused(
                    ErrorCode.SCHEMA_CHANGE_PENDING,
                    "Cannot drop table " + name + ": its name on the shards is " + topology.getStoredName(name)
                            + ". Run 'table align-names' first.");
        }
        for (TableRule table : topology.getAllTables()) {
            if (table.derivedTableSpec() != null
                    && table.requireDerivedTableSpec().source().equals(name)) {
                throw RingshiftException.refused(
                        ErrorCode.TABLE_IN_USE,
                        "Cannot drop table " + name + ": the outbox replicates it to " + table.name()
                                + ". Run 'table remove " + table.name() + "' first.");
            }
            if (!table.name().equals(name)
                    && topology.getShards().stream()
                            .anyMatch(
                                    shard -> shard.getPhysicalName(table.name()).equals(name))) {
                throw RingshiftException.refused(
                        ErrorCode.TABLE_IN_USE,
                        "Cannot drop table " + name + ": it is one shard's part of the table " + table.name() + ".");
            }
        }
    }

    private static List<Part> findParts(AdminConnectionPool adminPool, Topology topology, Shard shard, String name) {
        if (!topology.getServingShards().contains(shard)) {
            try (AdminConnection server = adminPool.openServer(shard)) {
                if (!ShardIdentityValidator.databaseExists(server, shard)) {
                    return List.of();
                }
            }
        }
        boolean isHome = shard.equals(topology.getHomeShard());
        boolean isInUse = topology.findRegisteredTable(name)
                .map(table -> topology.getShardsForTable(table).contains(shard))
                .orElse(isHome);
        boolean isHomeTable = isHome && topology.findRegisteredTable(name).isEmpty();
        return adminPool.call(shard, session -> {
            DatabaseSchema schema = DatabaseSchema.read(session);
            List<TriggerDefinition> blocks = TriggerDefinition.readWriteBlocks(session);
            List<Part> parts = new ArrayList<>();
            for (String table : Stream.of(shard.getPhysicalName(name), isHomeTable ? name : shard.getPhysicalName(name))
                    .distinct()
                    .filter(candidate -> schema.find(candidate).isPresent())
                    .toList()) {
                List<TriggerDefinition> triggers = blocks.stream()
                        .filter(trigger ->
                                trigger.table().equals(table) && !TriggerDefinition.exemptsDriver(trigger.name()))
                        .toList();
                if (triggers.stream()
                                .map(TriggerDefinition::timingAndEvent)
                                .distinct()
                                .count()
                        == WRITE_EVENT_COUNT) {
                    requireNoChildTable(schema, shard, table);
                    parts.add(new Part(
                            shard,
                            table,
                            triggers.stream().map(TriggerDefinition::name).toList()));
                } else if (isInUse) {
                    throw createNotRetiredError(name, table + " accepts writes on shard " + shard.name());
                }
            }
            return parts;
        });
    }

    private static void requireNoChildTable(DatabaseSchema schema, Shard shard, String table) {
        schema.foreignKeys().stream()
                .filter(key -> key.parent().equals(table) && !key.child().equals(table))
                .findFirst()
                .ifPresent(key -> {
                    throw RingshiftException.refused(
                            ErrorCode.TABLE_IN_USE,
                            "Cannot drop table " + table + " on shard " + shard.name()
                                    + ": the foreign key " + key.name() + " of " + key.child()
                                    + " references it. Drop the foreign key first.");
                });
    }

    private static RingshiftException createNotRetiredError(String name, String reason) {
        return RingshiftException.refused(
                ErrorCode.TABLE_IN_USE,
                "Cannot drop table " + name + ": " + reason
                        + ". 'table drop' drops only a table that 'sync switch' or 'sync rollback' has retired.");
    }

    /** Removes the table from the topology, and then drops its parts, which a rerun finds by their triggers. */
    public void dropParts(RingStore store, AdminConnectionPool adminPool) {
        new TopologyPublisher(store, adminPool).update(current -> {
            requireDroppable(current, name);
            return current.findRegisteredTable(name).isEmpty()
                    ? current
                    : current.next(draft -> draft.removeTable(name));
        });
        for (Part part : parts) {
            adminPool.run(part.shard(), session -> {
                // A cutover during the confirmation may have given this name to a live table.
                if (TriggerDefinition.readWriteBlocks(session).stream()
                        .anyMatch(trigger -> trigger.table().equals(part.table())
                                && part.triggerNames().contains(trigger.name()))) {
                    session.update("DROP TABLE IF EXISTS " + SqlQuoting.quote(part.table()));
                }
            });
        }
    }
}
