package io.ringshift.admin.table;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableStructureValidator;
import io.ringshift.cluster.validation.TriggerGuardValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.Grants;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Preflight checks for {@link TopologyBuilder#swapNames} and for the {@link PhysicalRename} that follows it. Between the two,
 * a database object that names one of the tables would use the other table's rows.
 */
public final class TableSwapValidator {
    private static final List<String> RENAME_PRIVILEGES = List.of("ALTER", "DROP", "CREATE", "INSERT");

    private TableSwapValidator() {}

    /**
     * Rejects the swap of {@code a} and {@code b} with every blocking issue. It reads every schema, so call it before a
     * freeze.
     */
    public static void requireSwappable(AdminConnectionPool adminPool, Topology topology, String a, String b) {
        requireSwappable(topology, a, b);
        requireNoIssuesOnShards(
                adminPool,
                topology,
                formatHeadline(a, b),
                (session, shard) -> checkSwap(session, shard, topology, List.of(a, b)));
    }

    /** The checks that need no server, for {@link QuiescedTopologyChange.Change#requireApplicable}. */
    public static void requireSwappable(Topology topology, String a, String b) {
        if (a.equals(b)) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The table " + a + " cannot be swapped with itself. Specify two different tables.");
        }
        topology.requireConsistentSchema();
        List<ValidationIssue> findings = new ArrayList<>(findRebalance(topology));
        if (!topology.isSplit()) {
            findings.add(ValidationIssue.blocksAdd(
                    "No slot has moved off the home shard yet, so the driver still passes statements"
                            + " through unchanged.",
                    "Rebalance first, or use RENAME TABLE on the home shard between 'table remove' and"
                            + " 'table add'."));
        }
        for (String name : List.of(a, b)) {
            TableAdmin.requireUnreservedName(name);
            TableRule table = topology.getTable(name);
            if (!table.isSharded()) {
                findings.add(ValidationIssue.blocksAdd(
                        "The table " + name + " is broadcast.", "Specify two sharded tables."));
            }
            findings.addAll(findDerivedTables(topology, name));
        }
        ValidationIssue.throwIfAny(formatHeadline(a, b), findings);
    }

    /** Rejects {@code rename} with every reason against it. It reads every schema, so call it before a freeze. */
    public static void requireRenamable(AdminConnectionPool adminPool, Topology topology, TableRename rename) {
        requireRenamable(topology, rename);
        requireNoIssuesOnShards(
                adminPool,
                topology,
                PhysicalRename.formatHeadline(rename) + ".",
                (session, shard) -> checkRename(session, shard, rename));
    }

    private static void requireNoIssuesOnShards(
            AdminConnectionPool adminPool,
            Topology topology,
            String headline,
            BiFunction<AdminConnection, Shard, List<ValidationIssue>> check) {
        List<List<ValidationIssue>> findings = ValidationIssue.callRejectingOnError(() -> adminPool.callInParallel(
                topology.getServingShards(),
                (session, shard) -> ValidationIssue.withShard(check.apply(session, shard), shard)));
        ValidationIssue.throwIfAny(
                headline, findings.stream().flatMap(List::stream).toList());
    }

    /** The checks of {@code rename} that need no server. */
    static void requireRenamable(Topology topology, TableRename rename) {
        if (!rename.equals(topology.getPendingRename())) {
            topology.requireConsistentSchema();
        }
        List<ValidationIssue> findings = new ArrayList<>(findRebalance(topology));
        rename.storedNames().keySet().forEach(name -> findings.addAll(findDerivedTables(topology, name)));
        ValidationIssue.throwIfAny(PhysicalRename.formatHeadline(rename) + ".", findings);
    }

    private static List<ValidationIssue> findRebalance(Topology topology) {
        return topology.getJob() == null
                ? List.of()
                : List.of(ValidationIssue.blocksAdd(
                        "A rebalance is in progress.", "End it first, with 'rebalance cleanup' or 'rebalance abort'."));
    }

    private static List<ValidationIssue> findDerivedTables(Topology topology, String name) {
        return topology.getDerivedTables().stream()
                .filter(derived -> derived.isDerived()
                        && (derived.name().equals(name)
                                || derived.requireDerivedTableSpec().source().equals(name)))
                .map(derived -> ValidationIssue.blocksAdd(
                        "The outbox populates " + derived.name() + " from "
                                + derived.requireDerivedTableSpec().source() + ".",
                        "Run 'table remove " + derived.name() + "', and add it again afterwards."))
                .toList();
    }

    /** A table's own triggers and foreign keys follow a rename. Names inside stored SQL do not. */
    private static List<ValidationIssue> checkRename(AdminConnection session, Shard shard, TableRename rename) {
        List<ValidationIssue> findings = checkPrivileges(session, shard);
        List<TriggerDefinition> triggers = TriggerDefinition.readAll(session);
        for (String physical : rename.getNewNames(shard).keySet()) {
            triggers.stream()
                    .filter(trigger -> SqlQuoting.containsIdentifier(trigger.body(), physical))
                    .forEach(trigger -> findings.add(reportReference("trigger " + trigger.name(), physical)));
            checkStoredPrograms(session, physical).forEach(findings::add);
        }
        return findings;
    }

    private static List<ValidationIssue> checkPrivileges(AdminConnection session, Shard shard) {
        List<ValidationIssue> findings = new ArrayList<>();
        TriggerGuardValidator.checkTriggerPrivilege(session, shard).ifPresent(findings::add);
        String database = ShardIdentityValidator.getDatabaseName(shard);
        Grants grants = Grants.ofCurrentUser(session, database);
        String missing = RENAME_PRIVILEGES.stream()
                .filter(privilege -> !grants.hasDatabasePrivilege(privilege))
                .collect(Collectors.joining(", "));
        if (!missing.isEmpty()) {
            findings.add(ValidationIssue.blocksAdd(
                    "RENAME TABLE needs the privileges " + missing + " on " + database + ".",
                    "Run: GRANT " + missing + " ON " + SqlQuoting.quote(database) + ".* TO "
                            + Grants.readCurrentAccount(session)));
        }
        return findings;
    }

    private static ValidationIssue reportReference(String object, String physical) {
        return ValidationIssue.blocksAdd(
                "The " + object + " references the table " + physical + ", and that name will refer to another table.",
                "Save its definition, drop the " + object + ", and create it again afterwards.");
    }

    /**
     * The driver rejects the stored name of a registered table. Any other unregistered name is sent to the home shard
     * unchanged, where it must not resolve to the rows that it had before the swap.
     */
    static void requireRemovable(AdminConnectionPool adminPool, Topology topology, String name) {
        TableRule table = topology.getTable(name);
        if (table.isRenamed()
                && topology.getAllTables().stream()
                        .noneMatch(other -> other.storedName().equals(name))
                && adminPool
                        .call(
                                topology.getHomeShard(),
                                session -> DatabaseSchema.read(session).find(name))
                        .isPresent()) {
            throw RingshiftException.refused(
                    ErrorCode.TABLE_CONFLICT,
                    "The table " + name + " is stored as " + table.storedName()
                            + ", and once it is removed its name would refer to the home shard's other table " + name
                            + ". Run 'table align-names' first.");
        }
    }

    private static String formatHeadline(String a, String b) {
        return "The tables " + a + " and " + b + " cannot swap names.";
    }

    private static List<ValidationIssue> checkSwap(
            AdminConnection session, Shard shard, Topology topology, List<String> names) {
        ShardSchemaSnapshot catalog = ShardSchemaSnapshot.read(session, shard);
        List<ValidationIssue> findings = checkPrivileges(session, shard);
        for (String name : names) {
            if (topology.getShardsForTable(topology.getTable(name)).contains(shard)) {
                TableStructureValidator.checkExists(catalog, name).ifPresent(findings::add);
                String physical = shard.getPhysicalName(name);
                checkForeignKeys(catalog, physical).forEach(findings::add);
                checkTriggers(catalog, physical).forEach(findings::add);
                checkStoredPrograms(session, physical).forEach(findings::add);
            }
        }
        return findings;
    }

    private static Stream<ValidationIssue> checkForeignKeys(ShardSchemaSnapshot catalog, String physical) {
        return catalog.schema().foreignKeys().stream()
                .filter(key -> key.child().equals(physical) || key.parent().equals(physical))
                .map(key -> ValidationIssue.blocksAdd(
                        "The foreign key " + key.name() + " links " + key.child() + " to " + key.parent() + ".",
                        "Drop the foreign key, and add it again afterwards."));
    }

    private static Stream<ValidationIssue> checkTriggers(ShardSchemaSnapshot catalog, String physical) {
        return catalog.triggers().stream()
                .filter(trigger ->
                        trigger.table().equals(physical) || SqlQuoting.containsIdentifier(trigger.body(), physical))
                .map(trigger -> ValidationIssue.blocksAdd(
                        "The trigger " + trigger.name() + " would remain attached to the physical table " + physical
                                + ".",
                        "Save its definition, drop the trigger, and create it again afterwards."));
    }

    /** Also checks the views, routines and events of other databases that reference this database. */
    private static Stream<ValidationIssue> checkStoredPrograms(AdminConnection session, String physical) {
        return session
                .queryList(
                        "SELECT CONCAT(kind, ' ', db, '.', name), IFNULL(body, '') FROM ("
                                + "SELECT 'view' kind, table_schema db, table_name COLLATE utf8_bin name, view_definition body"
                                + " FROM information_schema.views"
                                + " UNION ALL SELECT 'routine', routine_schema, routine_name, routine_definition"
                                + " FROM information_schema.routines"
                                + " UNION ALL SELECT 'event', event_schema, event_name, event_definition"
                                + " FROM information_schema.events) p"
                                + " WHERE db = DATABASE() OR LOCATE(DATABASE(), body) > 0",
                        row -> Map.entry(row.getString(1), row.getString(2)))
                .stream()
                .filter(program ->
                        program.getValue().isEmpty() || SqlQuoting.containsIdentifier(program.getValue(), physical))
                .map(program -> program.getValue().isEmpty()
                        ? ValidationIssue.blocksAdd(
                                "This account cannot read the " + program.getKey()
                                        + ", which may reference the tables.",
                                "Grant it SHOW VIEW and SHOW_ROUTINE.")
                        : reportReference(program.getKey(), physical));
    }
}
