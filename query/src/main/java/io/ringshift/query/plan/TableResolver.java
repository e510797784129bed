package io.ringshift.query.plan;

import io.ringshift.mysql.MysqlUrl;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.TableRef;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotEncodedIdColumn;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Resolves table names against the topology's rules and the home server's schema. */
public final class TableResolver {
    final SchemaCatalog catalog;
    private final List<TableRule> rules;
    private final List<TableRule> swappedTables;
    private final Set<String> suffixes;
    private final String homeSuffix;
    private final LogicalNames logicalNames;
    private final Set<String> shardDatabases;
    private final Set<String> renamedOnHome;
    private final Map<String, TableRule> byName = new HashMap<>();
    private final Map<String, TableRule> byStoredName = new HashMap<>();

    TableResolver(SchemaCatalog catalog, Topology topology) {
        this.catalog = catalog;
        this.rules = topology.getAllTables();
        this.swappedTables = rules.stream().filter(TableRule::isRenamed).toList();
        this.suffixes = collectSuffixes(topology);
        this.shardDatabases = collectShardDatabases(catalog, topology);
        this.homeSuffix = topology.getHomeShard().suffix();
        rules.forEach(rule -> byName.put(catalog.foldName(rule.name()), rule));
        this.renamedOnHome = findRenamedOnHome(catalog, topology);
        rules.forEach(rule -> byStoredName.put(catalog.foldName(getCatalogName(rule)), rule));
        this.logicalNames = new LogicalNames(this, topology.getHomeShard(), rules);
    }

    /** The tables of a pending rename, if {@code catalog} was read after the home shard had run it. */
    private static Set<String> findRenamedOnHome(SchemaCatalog catalog, Topology topology) {
        TableRename rename = topology.getPendingRename();
        return rename == null
                        || catalog.getColumns(rename.getDoneMarker(topology.getHomeShard()))
                                .isEmpty()
                ? Set.of()
                : rename.storedNames().keySet();
    }

    /** The name of {@code table} in the catalog, without the suffix. */
    private String getCatalogName(TableRule table) {
        return renamedOnHome.contains(table.name()) ? table.name() : table.storedName();
    }

    private static Set<String> collectSuffixes(Topology topology) {
        return topology.getShards().stream().map(Shard::suffix).collect(Collectors.toSet());
    }

    private static Set<String> collectShardDatabases(SchemaCatalog catalog, Topology topology) {
        return topology.getShards().stream()
                .map(shard -> catalog.foldName(MysqlUrl.parse(shard.url()).database()))
                .filter(database -> !catalog.isHomeDatabase(database))
                .collect(Collectors.toUnmodifiableSet());
    }

    /** Whether plans built with this resolver are also valid for {@code topology}. */
    boolean isValidFor(Topology topology) {
        return rules.equals(topology.getAllTables())
                && renamedOnHome.equals(findRenamedOnHome(catalog, topology))
                && suffixes.equals(collectSuffixes(topology))
                && shardDatabases.equals(collectShardDatabases(catalog, topology))
                && homeSuffix.equals(topology.getHomeShard().suffix());
    }

    @Nullable
    TableRule findRule(@Nullable String database, String name) {
        return catalog.isHomeDatabase(database) ? byName.get(catalog.foldName(name)) : null;
    }

    @Nullable
    TableRule findRule(TableRef ref) {
        return findRule(ref.database(), ref.name());
    }

    public boolean isRegistered(String name) {
        return findRule(null, name) != null;
    }

    boolean isSharded(@Nullable String database, String name) {
        TableRule rule = findRule(database, name);
        return rule != null && rule.isSharded();
    }

    /** Returns the registered table whose physical name on some shard is {@code name}, or null. */
    @Nullable
    TableRule findRuleByPhysicalName(@Nullable String database, String name) {
        TableRule unsuffixed = catalog.isHomeDatabase(database) ? byStoredName.get(catalog.foldName(name)) : null;
        return unsuffixed != null ? unsuffixed : findRuleBySuffixedName(name);
    }

    private @Nullable TableRule findRuleBySuffixedName(String name) {
        for (String suffix : suffixes) {
            if (!suffix.isEmpty() && catalog.foldName(name).endsWith(catalog.foldName(suffix))) {
                TableRule rule = byStoredName.get(catalog.foldName(name.substring(0, name.length() - suffix.length())));
                if (rule != null) {
                    return rule;
                }
            }
        }
        return null;
    }

    /** A null {@code database} means the connection's default database. */
    public boolean isHomeDatabase(@Nullable String database) {
        return catalog.isHomeDatabase(database);
    }

    /**
     * Whether {@code database} is the name of another shard's database, and not of the cluster's. The shard's server is
     * not compared, because one server can have several addresses.
     */
    public boolean isShardDatabase(@Nullable String database) {
        return database != null && shardDatabases.contains(catalog.foldName(database));
    }

    /** Throws MySQL's error for an unknown database if {@code database} is another shard's. */
    public void requireVisibleDatabase(String database) throws QueryException {
        if (isShardDatabase(database)) {
            throw new QueryException(
                    QueryException.Kind.SYNTAX, "Unknown database '" + database + "'", "42000", 1049, null);
        }
    }

    /** Whether the catalog has the stored routine. A null {@code database} means the cluster's. */
    public boolean hasRoutine(@Nullable String database, String name) {
        return !catalog.getRoutineBodies(database, name).isEmpty();
    }

    /** Returns the registered tables whose names are swapped. */
    public List<TableRule> getSwappedTables() {
        return swappedTables;
    }

    /** Returns the logical name of {@code physical} if its table's name is swapped; otherwise {@code physical}. */
    public String resolveSwappedName(String physical) {
        TableRule rule = findRuleByPhysicalName(null, physical);
        return rule != null && rule.isRenamed() ? rule.name() : physical;
    }

    /** Whether {@code name} refers to different tables as a logical name and as a physical name. */
    boolean isSwapped(@Nullable String database, String name) {
        return Stream.of(
                        findRule(database, name),
                        catalog.isHomeDatabase(database) ? byStoredName.get(catalog.foldName(name)) : null)
                .anyMatch(rule -> rule != null && rule.isRenamed());
    }

    /** Matches the names of tables as {@code LIKE} does on the server. */
    public Predicate<String> compileLikePattern(String pattern) {
        String regex = Pattern.compile("\\\\?(.)")
                .matcher(catalog.foldName(pattern))
                .results()
                .map(part -> switch (part.group()) {
                    case "%" -> ".*";
                    case "_" -> ".";
                    default -> Pattern.quote(part.group(1));
                })
                .collect(Collectors.joining());
        Predicate<String> matches = Pattern.compile(regex).asMatchPredicate();
        return name -> matches.test(catalog.foldName(name));
    }

    public LogicalNames getLogicalNames() {
        return logicalNames;
    }

    Set<String> getSuffixes() {
        return suffixes;
    }

    Set<String> getShardDatabases() {
        return shardDatabases;
    }

    /** Returns the case-folded names of the registered tables on the home shard, without its suffix. */
    Set<String> getStoredNames() {
        return byStoredName.keySet();
    }

    /** Empty for a table that the home database does not show. */
    List<SchemaCatalog.Column> getColumns(@Nullable String database, String name) {
        return catalog.isHomeDatabase(database) ? catalog.getColumns(toPhysicalName(name)) : List.of();
    }

    boolean hasColumn(@Nullable String database, String table, String column) {
        return getColumns(database, table).stream().anyMatch(each -> each.name().equalsIgnoreCase(column));
    }

    /** Returns the character set of the shard key column, or an empty string if it has none. */
    String getKeyCharset(TableRule table) {
        return getColumns(null, table.name()).stream()
                .filter(column ->
                        column.name().equalsIgnoreCase(table.requireShardKey().column()))
                .map(SchemaCatalog.Column::charset)
                .findFirst()
                .orElse("");
    }

    List<Set<String>> getUniqueKeys(TableRule table) {
        return catalog.uniqueKeys().getOrDefault(toPhysicalName(table.name()), List.of());
    }

    /**
     * Returns the foreign keys by which a {@code child} row references one {@code parent} row. Both rows have the same
     * shard key: a rebalance verifies that, and each shard enforces their colocation. Fixed layouts are not verified,
     * so they are excluded.
     */
    Stream<SchemaCatalog.ForeignKeyColumn> findForeignKeys(TableRule child, TableRule parent) {
        return catalog.foreignKeysByParent().getOrDefault(toPhysicalName(parent.name()), List.of()).stream()
                .filter(key -> key.isSingleColumn()
                        && parent.isSharded()
                        && parent.layout() == null
                        && isSameName(key.child(), toPhysicalName(child.name()))
                        && getUniqueKeys(parent)
                                .contains(Set.of(key.parentColumn().toLowerCase(Locale.ROOT))));
    }

    /** Returns the tables derived from {@code table}, including {@code table} if the outbox propagates its writes. */
    List<TableRule> findDerivedTables(TableRule table) {
        return rules.stream()
                .filter(rule -> rule.derivedTableSpec() != null
                        && (rule.equals(table)
                                || rule.requireDerivedTableSpec().source().equals(table.name())))
                .toList();
    }

    /** Returns the fully backfilled lookup index on {@code column}, or null. */
    @Nullable
    TableRule findLookupIndex(TableRule table, String column) {
        return findDerivedTables(table).stream()
                .filter(rule -> rule.isIndex()
                        && rule.requireDerivedTableSpec().backfilled()
                        && !rule.equals(table)
                        && rule.requireShardKey().column().equalsIgnoreCase(column))
                .findFirst()
                .orElse(null);
    }

    /**
     * Returns the slot-encoded ID column that {@code column} is, or that it references by a foreign key; otherwise
     * null.
     */
    @Nullable
    SlotEncodedIdColumn findSlotIdColumn(TableRule table, String column) {
        for (TableRule rule : rules) {
            SlotEncodedIdColumn id = rule.slotId();
            if (id != null
                    && ((rule.equals(table) && id.column().equalsIgnoreCase(column))
                            || findForeignKeys(table, rule)
                                    .anyMatch(key -> key.childColumn().equalsIgnoreCase(column)
                                            && key.parentColumn().equalsIgnoreCase(id.column())))) {
                return id;
            }
        }
        return null;
    }

    /** Returns the column sets, in lower case, whose values determine a single shard key of {@code table}. */
    List<Set<String>> findLookupColumnSets(TableRule table) {
        Stream<Set<String>> parents = rules.stream()
                .flatMap(parent -> findForeignKeys(table, parent))
                .map(key -> Set.of(key.childColumn().toLowerCase(Locale.ROOT)));
        return Stream.concat(getUniqueKeys(table).stream(), parents).toList();
    }

    /** Returns the table's case-folded physical name on the home shard. */
    public String toPhysicalName(String name) {
        TableRule rule = findRule(null, name);
        return catalog.foldName(rule == null ? name : getCatalogName(rule) + homeSuffix);
    }

    public boolean isSameName(String name, String other) {
        return catalog.foldName(name).equals(catalog.foldName(other));
    }

    /** Whether a write to {@code table} may store the statement's start time, through a default or a trigger. */
    public boolean mayStoreClock(String table) {
        return catalog.triggers().containsKey(toPhysicalName(table))
                || getColumns(null, table).stream().anyMatch(SchemaCatalog.Column::mayReadClock);
    }

    /** Whether {@code table} is the parent or the child of a foreign key. */
    public boolean hasForeignKey(TableRule table) {
        String physical = toPhysicalName(table.name());
        return catalog.foreignKeysByParent().containsKey(physical)
                || catalog.foreignKeysByParent().values().stream()
                        .flatMap(List::stream)
                        .anyMatch(key -> isSameName(key.child(), physical));
    }

    public boolean isInEveryUniqueKey(TableRule table, String column) {
        return getUniqueKeys(table).stream().allMatch(unique -> unique.contains(column.toLowerCase(Locale.ROOT)));
    }
}
