package io.ringshift.query.plan;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The rules by which the objects of the home server appear to applications. Each rule has a Java form, for results, and
 * an SQL form, for queries that filter or join by the names. A {@code ...Sql} method takes SQL expressions.
 */
public final class LogicalNames {
    private final TableResolver tables;
    private final Shard home;

    /** The logical name of each registered table, by its case-folded name on the home shard. */
    private final Map<String, String> logicalByPhysical = new TreeMap<>();

    LogicalNames(TableResolver tables, Shard home, List<TableRule> rules) {
        this.tables = tables;
        this.home = home;
        rules.forEach(rule -> logicalByPhysical.put(tables.toPhysicalName(rule.name()), rule.name()));
    }

    /** Whether a registered table has another name on the home shard. */
    public boolean renamesTables() {
        return hasHomeSuffix() || !tables.getSwappedTables().isEmpty();
    }

    public boolean hasHomeSuffix() {
        return !home.suffix().isEmpty();
    }

    /** Whether an object of the cluster's database belongs to ringshift. */
    public static boolean isInternal(String name) {
        return name.startsWith(TableRule.INTERNAL_PREFIX);
    }

    public static String buildIsInternalSql(String name) {
        return "LEFT(" + name + ", " + TableRule.INTERNAL_PREFIX.length() + ") = "
                + SqlQuoting.toStringLiteral(TableRule.INTERNAL_PREFIX);
    }

    public String buildIsClusterDatabaseSql(String database) {
        return database + " = "
                + SqlQuoting.toStringLiteral(tables.catalog.server().database());
    }

    /** See {@link TableResolver#isShardDatabase}. */
    public String buildIsShardDatabaseSql(String database) {
        return buildInSql(database, tables.getShardDatabases());
    }

    /**
     * Returns the logical name of a table in the cluster's database; null if it belongs to ringshift or to another
     * shard, or if a registered table shadows its name.
     */
    public @Nullable String toLogicalTable(String physical) {
        String logical = logicalByPhysical.get(tables.catalog.foldName(physical));
        if (isInternal(physical)) {
            return null;
        } else if (logical != null) {
            return logical;
        }
        return tables.isRegistered(physical) || tables.findRuleByPhysicalName(null, physical) != null ? null : physical;
    }

    /** Whether {@link #toLogicalTable} is null. Its length grows with the sum, not the product, of tables and suffixes. */
    public String buildIsHiddenTableSql(String table) {
        Set<String> storedNames = tables.getStoredNames();
        Set<String> unsuffixedNames = new TreeSet<>(storedNames);
        unsuffixedNames.addAll(logicalByPhysical.values());
        Stream<String> suffixed = tables.getSuffixes().stream()
                .filter(suffix -> !suffix.isEmpty())
                .collect(groupingBy(String::length))
                .entrySet()
                .stream()
                .map(group -> buildInSql("RIGHT(" + table + ", " + group.getKey() + ")", group.getValue()) + " AND "
                        + buildInSql(buildWithoutEndSql(table, group.getKey()), storedNames));
        return "(" + buildIsInternalSql(table) + " OR NOT (" + buildInSql(table, logicalByPhysical.keySet()) + ") AND "
                + Stream.concat(Stream.of(buildInSql(table, unsuffixedNames)), suffixed)
                        .collect(joining(" OR ", "(", ")"))
                + ")";
    }

    /** The logical name of {@code table}, which is in {@code database} and not hidden. */
    public String buildLogicalTableSql(String database, String table) {
        String branches = logicalByPhysical.entrySet().stream()
                .filter(names -> !tables.isSameName(names.getKey(), names.getValue()))
                .map(names -> " WHEN " + table + " = " + SqlQuoting.toStringLiteral(names.getKey()) + " THEN "
                        + SqlQuoting.toStringLiteral(names.getValue()))
                .collect(joining());
        return "CASE WHEN NOT (" + buildIsClusterDatabaseSql(database) + ") THEN " + table + branches + " ELSE " + table
                + " END";
    }

    /** Returns the logical name of a trigger, a foreign key or a check constraint of the table {@code physicalTable}. */
    public String toLogicalObject(String name, String physicalTable) {
        return logicalByPhysical.containsKey(tables.catalog.foldName(physicalTable))
                ? home.toLogicalObjectName(name, physicalTable)
                : name;
    }

    /** See {@link #toLogicalObject}. It applies to the rows for which {@code condition} holds. */
    public String buildLogicalObjectSql(String condition, String name, String table) {
        int suffixLength = home.suffix().length();
        String isGenerated = Shard.GENERATED_NAME_INFIXES.stream()
                .map(infix -> "LEFT(" + name + ", CHAR_LENGTH(" + table + ") + " + infix.length() + ") = CONCAT("
                        + table + ", '" + infix + "')")
                .collect(joining(" OR "));
        return "CASE WHEN (" + condition + " AND " + buildInSql(table, logicalByPhysical.keySet())
                + ") IS NOT TRUE THEN "
                + name + " WHEN " + isGenerated + " THEN INSERT(" + name + ", CHAR_LENGTH(" + table + ") - "
                + (suffixLength - 1) + ", " + suffixLength + ", '') WHEN RIGHT(" + name + ", " + suffixLength + ") = '"
                + home.suffix() + "' THEN " + buildWithoutEndSql(name, suffixLength) + " ELSE " + name + " END";
    }

    /** A trigger as the home shard names it and its table. */
    public record PhysicalTrigger(String name, String table) {}

    /** Returns the trigger of the cluster's database with the logical name {@code name}, or null. */
    public @Nullable PhysicalTrigger findTrigger(String name) {
        return tables.catalog.triggers().entrySet().stream()
                .flatMap(table ->
                        table.getValue().stream().map(trigger -> new PhysicalTrigger(trigger.name(), table.getKey())))
                .filter(trigger -> toLogicalTable(trigger.table()) != null
                        && toLogicalObject(trigger.name(), trigger.table()).equalsIgnoreCase(name))
                .findFirst()
                .orElse(null);
    }

    /** Returns {@code identifier} without the home shard's suffix, if it is the name of a registered table there. */
    public String removeTableSuffix(String identifier) {
        return hasHomeSuffix()
                ? logicalByPhysical.getOrDefault(tables.catalog.foldName(identifier), identifier)
                : identifier;
    }

    private static String buildWithoutEndSql(String name, int length) {
        return "LEFT(" + name + ", CHAR_LENGTH(" + name + ") - " + length + ")";
    }

    private static String buildInSql(String expression, Collection<String> values) {
        return values.isEmpty()
                ? "FALSE"
                : values.stream()
                        .sorted()
                        .map(SqlQuoting::toStringLiteral)
                        .collect(joining(", ", expression + " IN (", ")"));
    }
}
