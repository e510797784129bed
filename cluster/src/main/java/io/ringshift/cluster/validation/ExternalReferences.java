package io.ringshift.cluster.validation;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Grants;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.TableRule;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The references from other databases of a shard's server to the shard's tables.
 *
 * @param triggers those that mention the shard's database, named {@code database.trigger}
 * @param visibility set if the account cannot see all triggers and foreign keys of the server
 */
record ExternalReferences(
        ShardSchemaSnapshot catalog, List<TriggerDefinition> triggers, Optional<ValidationIssue> visibility) {
    static ExternalReferences read(AdminConnection session, ShardSchemaSnapshot catalog) {
        String database = catalog.getDatabaseName();
        List<TriggerDefinition> triggers = session.queryList(
                "SELECT CONCAT(trigger_schema, '.', trigger_name), CONCAT(trigger_schema, '.', event_object_table),"
                        + " action_statement, sql_mode FROM information_schema.triggers"
                        + " WHERE trigger_schema <> DATABASE()"
                        + " AND LOCATE(?, LOWER(CONVERT(action_statement USING utf8mb4))) > 0",
                row -> new TriggerDefinition(
                        row.getString(1), row.getString(2), "", row.getString(3), "", row.getString(4), ""),
                database.toLowerCase(Locale.ROOT));
        Grants grants = Grants.ofCurrentUser(session, database);
        return new ExternalReferences(
                catalog,
                triggers,
                grants.hasGlobalPrivilege("TRIGGER") && grants.hasGlobalPrivilege("REFERENCES")
                        ? Optional.empty()
                        : Optional.of(ValidationIssue.blocksMove(
                                "The account cannot see whether triggers or foreign keys in other databases refer to "
                                        + database + ".",
                                "Run: GRANT TRIGGER, REFERENCES ON *.* TO " + Grants.readCurrentAccount(session))));
    }

    /** {@link ForeignKeyValidator} checks the foreign keys. */
    List<ValidationIssue> checkTriggers(TableRule rule) {
        return triggers.stream()
                .filter(trigger -> usesTable(trigger, rule))
                .map(trigger -> ValidationIssue.blocksMove(
                        "The trigger " + trigger.name() + " on " + trigger.table() + " uses "
                                + catalog.shard().getPhysicalName(rule.name())
                                + " from another database, and would reach only this shard's rows.",
                        "Remove that statement from the trigger and run it in the application."))
                .toList();
    }

    private boolean usesTable(TriggerDefinition trigger, TableRule rule) {
        TriggerBodyAnalyzer body = new TriggerBodyAnalyzer(trigger);
        return Stream.of(body.tables, body.procedures, body.functions)
                .flatMap(List::stream)
                .filter(name -> name.database().equalsIgnoreCase(catalog.getDatabaseName()))
                .anyMatch(name -> catalog.findRule(name.name(), List.of(rule)).isPresent()
                        ? rule.isSharded() || name.accessType() != TriggerBodyAnalyzer.AccessType.READ
                        : rule.isSharded()
                                && catalog.findDependents(rule.name()).contains(name.name()));
    }
}
