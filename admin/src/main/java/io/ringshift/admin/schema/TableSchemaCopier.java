package io.ringshift.admin.schema;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.TriggerGuard;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Creates a registered table on another shard, with its source's definition. A copy of a broadcast table gets no
 * foreign keys or triggers. Each connection must use its shard's database, and every DDL statement is marked as
 * ringshift's own.
 */
public final class TableSchemaCopier {

    private final Shard sourceShard;
    private final TableRule rule;
    /** Whether the table keeps its foreign keys and triggers. */
    private final boolean copiesForeignKeysAndTriggers;

    private final ParsedCreateTable table;
    private final List<TriggerDefinition> triggers;
    private final List<String> floatDefaults;
    /** The indexes that other tables' foreign keys point at. */
    private final List<String> referencedIndexes;

    private TableSchemaCopier(
            AdminConnection source, Shard sourceShard, TableRule rule, boolean copiesForeignKeysAndTriggers) {
        String name = sourceShard.getPhysicalName(rule.name());
        this.sourceShard = sourceShard;
        this.rule = rule;
        this.copiesForeignKeysAndTriggers = copiesForeignKeysAndTriggers;
        this.table = ParsedCreateTable.read(source, name);
        this.floatDefaults = FloatDefaults.readAlterClauses(source, name, table);
        this.triggers = copiesForeignKeysAndTriggers ? TriggerDefinition.readForTable(source, name) : List.of();
        this.referencedIndexes = source.queryList(
                "SELECT IFNULL(unique_constraint_name, '') FROM information_schema.referential_constraints"
                        + " WHERE constraint_schema = DATABASE() AND referenced_table_name = ?",
                row -> row.getString(1),
                name);
    }

    public static TableSchemaCopier read(AdminConnection source, Shard sourceShard, TableRule rule) {
        return new TableSchemaCopier(source, sourceShard, rule, rule.isSharded());
    }

    /** A table that is not sharded, as only home has it: with its foreign keys and triggers. */
    public static TableSchemaCopier readUnsharded(AdminConnection source, Shard sourceShard, String name) {
        return new TableSchemaCopier(source, sourceShard, TableRule.broadcast(name), true);
    }

    /** Creates the target's database, unless it exists, with the default character set and collation of another. */
    public static void createDatabase(AdminConnectionPool adminPool, Shard templateShard, Shard target) {
        try (AdminConnection server = adminPool.openServer(target)) {
            if (!ShardIdentityValidator.databaseExists(server, target)) {
                String collation = adminPool.call(
                        templateShard,
                        session -> session.queryString(
                                        "SELECT default_collation_name FROM information_schema.schemata WHERE schema_name = DATABASE()")
                                .orElseThrow());
                server.update("CREATE /* ringshift */ DATABASE IF NOT EXISTS "
                        + SqlQuoting.quote(ShardIdentityValidator.getDatabaseName(target)) + " COLLATE "
                        + SqlQuoting.quote(collation));
            }
        }
    }

    public boolean tableExists(AdminConnection target, Shard targetShard) {
        return target.queryLong(
                        "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
                        targetShard.getPhysicalName(rule.name()))
                > 0;
    }

    /**
     * Creates the table with only the elements needed to load rows. An existing table is kept if it matches, and
     * rejected otherwise.
     */
    public void createForLoading(AdminConnection target, Shard targetShard) {
        if (!tableExists(target, targetShard)) {
            ParsedCreateTable expected = getExpectedDefinition(targetShard);
            List<TableElement> deferred = new ArrayList<>(expected.getElements(TableElement.Kind.INDEX));
            // Indexes keep their creation order, so those before a required index cannot be deferred either.
            deferred.subList(0, countRequiredIndexes(expected)).clear();
            deferred.addAll(expected.getElements(TableElement.Kind.FULLTEXT));
            deferred.addAll(expected.getElements(TableElement.Kind.FOREIGN_KEY));
            String elements = expected.elements().stream()
                    .filter(element -> !deferred.contains(element))
                    .map(TableElement::sql)
                    .collect(Collectors.joining(",\n  ", " (\n  ", "\n)"));
            executeDdl(
                    target,
                    "CREATE /* ringshift */ TABLE IF NOT EXISTS " + getQuotedName(targetShard) + elements
                            + expected.options());
        }
        requireMatch(target, targetShard);
    }

    private int countRequiredIndexes(ParsedCreateTable expected) {
        List<String> unindexedIds = expected.getElements(TableElement.Kind.COLUMN).stream()
                .filter(column -> column.tokens().indexOf("AUTO_INCREMENT") >= 0)
                .map(TableElement::getName)
                .filter(id -> expected.getElements(TableElement.Kind.UNIQUE_KEY).stream()
                        .noneMatch(key -> key.getLeadingColumn().equals(id)))
                .toList();
        List<TableElement> indexes = expected.getElements(TableElement.Kind.INDEX);
        return IntStream.range(0, indexes.size())
                .filter(i -> unindexedIds.contains(indexes.get(i).getLeadingColumn())
                        || referencedIndexes.contains(indexes.get(i).getName()))
                .map(i -> i + 1)
                .max()
                .orElse(0);
    }

    /** Adds the indexes, foreign keys and triggers that the table still lacks. */
    public void addDeferredObjects(AdminConnection target, Shard targetShard) {
        ParsedCreateTable expected = getExpectedDefinition(targetShard);
        ParsedCreateTable actual = ParsedCreateTable.read(target, targetShard.getPhysicalName(rule.name()));
        Set<String> indexes = Stream.of(TableElement.Kind.INDEX, TableElement.Kind.FULLTEXT)
                .flatMap(kind -> actual.getElements(kind).stream())
                .map(TableElement::getName)
                .collect(Collectors.toSet());
        Predicate<TableElement> isMissing = index -> !indexes.contains(index.getName());

        addElements(
                target,
                targetShard,
                expected.getElements(TableElement.Kind.INDEX).stream()
                        .filter(isMissing)
                        .toList());
        // InnoDB builds only one FULLTEXT index at a time in place.
        expected.getElements(TableElement.Kind.FULLTEXT).stream()
                .filter(isMissing)
                .forEach(index -> addElements(target, targetShard, List.of(index)));
        addElements(target, targetShard, findMissingForeignKeys(expected, actual));
        if (!floatDefaults.isEmpty()) {
            // Last, because any other ALTER TABLE rounds them again.
            alterTable(target, targetShard, String.join(", ", floatDefaults));
        }
        findMissingTriggers(target, targetShard).forEach(trigger -> trigger.create(target));
    }

    /** Drops the foreign keys and triggers that {@link #addDeferredObjects} adds. */
    public void dropForeignKeysAndTriggers(AdminConnection target, Shard targetShard) {
        if (tableExists(target, targetShard)) {
            String name = targetShard.getPhysicalName(rule.name());
            TriggerDefinition.readForTable(target, name)
                    .forEach(trigger ->
                            target.update("DROP /* ringshift */ TRIGGER " + SqlQuoting.quote(trigger.name())));
            ParsedCreateTable.read(target, name)
                    .getElements(TableElement.Kind.FOREIGN_KEY)
                    .forEach(key ->
                            alterTable(target, targetShard, "DROP FOREIGN KEY " + SqlQuoting.quote(key.getName())));
        }
    }

    private void addElements(AdminConnection target, Shard targetShard, List<TableElement> elements) {
        if (!elements.isEmpty()) {
            // With no ALGORITHM, the server works in place wherever it can.
            alterTable(
                    target,
                    targetShard,
                    elements.stream().map(element -> "ADD " + element.sql()).collect(Collectors.joining(", ")));
        }
    }

    private void alterTable(AdminConnection target, Shard targetShard, String clauses) {
        executeDdl(target, "ALTER /* ringshift */ TABLE " + getQuotedName(targetShard) + " " + clauses);
    }

    /** Runs DDL without checking rows against parents that may not be there yet, and with no implied defaults. */
    private static void executeDdl(AdminConnection target, String ddl) {
        String restoreSql = target.queryString("SELECT CONCAT('SET foreign_key_checks = ', @@foreign_key_checks,"
                        + " ', explicit_defaults_for_timestamp = ', @@explicit_defaults_for_timestamp)")
                .orElseThrow();
        target.update("SET foreign_key_checks = 0, explicit_defaults_for_timestamp = 1");
        try {
            target.update(ddl);
        } finally {
            if (target.isOpen()) {
                target.update(restoreSql);
            }
        }
    }

    /** The triggers that {@link #addDeferredObjects} would create. The target's database need not exist. */
    public List<TriggerDefinition> findMissingTriggers(AdminConnection target, Shard targetShard) {
        String name = targetShard.getPhysicalName(rule.name());
        return findUnmatchedTriggers(triggers, TriggerDefinition.readForTable(target, name)).stream()
                .map(trigger -> trigger.withNameAndTable(mapObjectName(trigger.name(), targetShard), name))
                .toList();
    }

    /** Matches triggers by timing, event and body, because their names vary with the suffix. */
    private static List<TriggerDefinition> findUnmatchedTriggers(
            List<TriggerDefinition> triggers, List<TriggerDefinition> others) {
        List<String> remainingSignatures = new ArrayList<>(
                others.stream().map(TableSchemaCopier::getTriggerSignature).toList());
        return triggers.stream()
                .filter(trigger -> !remainingSignatures.remove(getTriggerSignature(trigger)))
                .toList();
    }

    private static String getTriggerSignature(TriggerDefinition trigger) {
        SqlTokens tokens = SqlTokens.of(trigger.body(), trigger.sqlMode());
        return trigger.timingAndEvent()
                + IntStream.range(0, tokens.size()).mapToObj(tokens::getSource).toList();
    }

    /**
     * Describes how the target's table differs; empty if it matches or does not exist. Ignores what {@link #addDeferredObjects}
     * would add. Not for the source of a broadcast table, which may have objects that its copies must not.
     */
    public Optional<String> findMismatch(AdminConnection target, Shard targetShard) {
        if (!tableExists(target, targetShard)) {
            return Optional.empty();
        }
        String name = targetShard.getPhysicalName(rule.name());
        boolean isView = target.queryLong(
                        "SELECT COUNT(*) FROM information_schema.views WHERE table_schema = DATABASE() AND table_name = ?",
                        name)
                > 0;
        return (isView
                        ? Optional.of("it is a view")
                        : TableDefinitionDiff.findDifference(
                                getExpectedDefinition(targetShard), ParsedCreateTable.read(target, name)))
                .or(() -> findUnexpectedTrigger(TriggerDefinition.readForTable(target, name)))
                .map(difference -> describeDifference(targetShard, difference));
    }

    /** Like {@link #findMismatch}, for a table that is in use: it must not lack a trigger or foreign key either. */
    public Optional<String> findStrictMismatch(AdminConnection other, Shard otherShard) {
        if (!tableExists(other, otherShard)) {
            return Optional.empty();
        }
        return findMismatch(other, otherShard).or(() -> {
            ParsedCreateTable actual = ParsedCreateTable.read(other, otherShard.getPhysicalName(rule.name()));
            return Stream.concat(
                            findMissingForeignKeys(getExpectedDefinition(otherShard), actual).stream()
                                    .map(TableElement::sql),
                            findMissingTriggers(other, otherShard).stream()
                                    .map(trigger -> "the trigger " + trigger.name()))
                    .findFirst()
                    .map(missing -> describeDifference(otherShard, "it lacks " + missing));
        });
    }

    private static List<TableElement> findMissingForeignKeys(ParsedCreateTable expected, ParsedCreateTable actual) {
        return expected.getElements(TableElement.Kind.FOREIGN_KEY).stream()
                .filter(key -> !actual.containsElement(key))
                .toList();
    }

    private String describeDifference(Shard shard, String difference) {
        return "The table " + shard.getPhysicalName(rule.name()) + " on shard " + shard.name()
                + " differs from the one on shard " + sourceShard.name() + ": " + difference + ".";
    }

    private Optional<String> findUnexpectedTrigger(List<TriggerDefinition> actual) {
        return actual.stream()
                .filter(trigger -> rule.isSharded() && !TriggerGuard.isGuarded(trigger))
                .map(trigger -> "its trigger " + trigger.name() + " is not guarded")
                .findFirst()
                .or(() -> findUnmatchedTriggers(actual, triggers).stream()
                        .map(trigger -> "only it has the trigger " + trigger.name())
                        .findFirst());
    }

    public void requireMatch(AdminConnection target, Shard targetShard) {
        findMismatch(target, targetShard).ifPresent(difference -> {
            throw RingshiftException.refused(
                    ErrorCode.SCHEMA_MISMATCH,
                    difference + " Make the definitions identical, or drop it if its rows are not needed.");
        });
    }

    /** The table as a shard should have it. */
    private ParsedCreateTable getExpectedDefinition(Shard shard) {
        return new ParsedCreateTable(
                table.elements().stream()
                        .filter(element ->
                                copiesForeignKeysAndTriggers || element.getKind() != TableElement.Kind.FOREIGN_KEY)
                        .map(element -> element.withRenamedReferences(
                                name -> mapObjectName(name, shard),
                                parent -> Shard.removeSuffix(parent, sourceShard.suffix()) + shard.suffix()))
                        .toList(),
                table.options(),
                table.collations());
    }

    private String mapObjectName(String name, Shard shard) {
        return shard.mapObjectName(name, sourceShard.suffix());
    }

    private String getQuotedName(Shard shard) {
        return SqlQuoting.quote(shard.getPhysicalName(rule.name()));
    }
}
