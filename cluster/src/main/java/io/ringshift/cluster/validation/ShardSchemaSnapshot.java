package io.ringshift.cluster.validation;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * Snapshot of the tables, triggers, views and routines in a shard's database.
 *
 * @param views the definition of each view, by name; empty if the account may not read it
 * @param routines the same for stored procedures and functions
 */
public record ShardSchemaSnapshot(
        Shard shard,
        DatabaseSchema schema,
        List<TriggerDefinition> triggers,
        Map<String, String> views,
        Map<String, String> routines) {

    public static ShardSchemaSnapshot read(AdminConnection session, Shard shard) {
        return new ShardSchemaSnapshot(
                shard,
                DatabaseSchema.read(session),
                TriggerDefinition.readAll(session),
                readDefinitions(
                        session, "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema"),
                readDefinitions(
                        session,
                        "SELECT routine_name, routine_definition FROM information_schema.routines WHERE routine_schema"));
    }

    private static Map<String, String> readDefinitions(AdminConnection session, String query) {
        Map<String, String> definitions = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        session.queryList(
                        query + " = DATABASE()",
                        row -> Map.entry(row.getString(1), Objects.requireNonNullElse(row.getString(2), "")))
                .forEach(entry -> definitions.merge(entry.getKey(), entry.getValue(), (a, b) -> a + "\n" + b));
        return definitions;
    }

    public String getDatabaseName() {
        return MysqlUrl.parse(shard.url()).database();
    }

    /** The definition of a registered table that is known to exist. */
    public TableDefinition getTable(String name) {
        return schema.getTable(shard.getPhysicalName(name));
    }

    public List<TriggerDefinition> getTriggers(String name) {
        return triggers.stream()
                .filter(trigger -> trigger.table().equals(shard.getPhysicalName(name)))
                .toList();
    }

    /** The rule, among {@code rules}, of the table that this database calls {@code physical}. */
    public Optional<TableRule> findRule(String physical, List<TableRule> rules) {
        // Under lower_case_table_names, SQL may spell a table in another case than the server does.
        boolean exact = schema.find(physical).isPresent();
        return rules.stream()
                .filter(rule -> exact
                        ? shard.getPhysicalName(rule.name()).equals(physical)
                        : shard.getPhysicalName(rule.name()).equalsIgnoreCase(physical))
                .findFirst();
    }

    /** Returns the views and routines that reference the registered table {@code name}, directly or transitively. */
    public Set<String> findDependents(String name) {
        Set<String> found = new TreeSet<>(String.CASE_INSENSITIVE_ORDER);
        Deque<String> pending = new ArrayDeque<>(List.of(shard.getPhysicalName(name)));
        while (!pending.isEmpty()) {
            String referencedName = pending.remove();
            Stream.concat(views.entrySet().stream(), routines.entrySet().stream())
                    .filter(entry -> SqlQuoting.containsIdentifier(entry.getValue(), referencedName)
                            && found.add(entry.getKey()))
                    .forEach(entry -> pending.add(entry.getKey()));
        }
        return found;
    }
}
