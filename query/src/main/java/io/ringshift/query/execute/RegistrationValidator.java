package io.ringshift.query.execute;

import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.ddl.AddedForeignKey;
import io.ringshift.query.ddl.DdlRewriter;
import io.ringshift.query.ddl.DdlStatement;
import io.ringshift.query.ddl.TableObjects;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Checks on the home shard, by the rules of {@code table add}, that a statement which creates or drops a registered
 * table or creates a trigger on one fits the table's registration. Checks a new foreign key against the rows of all shards.
 *
 * @param sender runs a statement under the session's variables
 */
record RegistrationValidator(Router router, DdlStatement ddl, Topology topology, DdlExecutor.DdlSender sender) {
    /** The stored name under which the server parses a new definition. The DDL lock gives it one user at a time. */
    private static final String SCRATCH_TABLE = TableRule.INTERNAL_PREFIX + "new";

    private static final int NO_REFERENCED_ROW = 1452;

    void validate() throws QueryException {
        DdlStatement.Kind kind = ddl.getKind();
        if (kind == DdlStatement.Kind.ALTER && topology.isSplit()) {
            requireUnchangedKeyType();
            for (AddedForeignKey key : AddedForeignKey.findByParentId(ddl, topology)) {
                validateParentKeys(key);
            }
        }
        if (kind == DdlStatement.Kind.ALTER || kind == DdlStatement.Kind.DROP_TRIGGER) {
            return;
        }
        try (BackendConnection home = router.backend.connect(topology.getHomeShard())) {
            switch (kind) {
                case CREATE_TABLE -> validateDefinition(home);
                case DROP_TABLE -> requireNoWriteBlock(home.toAdminConnection());
                default -> validateTrigger(home.toAdminConnection());
            }
        }
    }

    /** Outside strict mode, another integer type could clamp keys, and so change their slots. */
    private void requireUnchangedKeyType() throws QueryException {
        TokenizedStatement text = ddl.statement().text();
        List<String> types = text.splitItems(ddl.name().to(), text.size()).stream()
                .map(ddl::findRestatedKeyType)
                .filter(Objects::nonNull)
                .toList();
        if (types.isEmpty()) {
            return;
        }
        try (BackendConnection home = router.backend.connect(topology.getHomeShard())) {
            String currentType = DatabaseSchema.readTable(
                            home.toAdminConnection(),
                            home.shard().getPhysicalName(ddl.table().name()))
                    .getColumn(ddl.table().requireShardKey().column())
                    .columnType();
            if (!types.stream().allMatch(currentType::equals)) {
                throw ddl.createKeyChangeError();
            }
        }
    }

    /** A server accepts a parent with any shard key, from which a rebalance would separate the row. */
    private void validateParentKeys(AddedForeignKey key) throws QueryException {
        for (Shard shard : topology.getShardsForTable(ddl.table())) {
            try (BackendConnection connection = router.backend.connect(shard)) {
                AdminConnection session = connection.toAdminConnection();
                for (TriggerDefinition trigger : TriggerDefinition.readAll(session)) {
                    if (!trigger.name().startsWith(TableRule.INTERNAL_PREFIX)
                            && Stream.concat(
                                            key.columns().stream(),
                                            Stream.of(ddl.table().name()))
                                    .anyMatch(name -> SqlQuoting.containsIdentifier(trigger.body(), name))) {
                        throw ddl.createUnsupportedError(
                                "add the foreign key " + key + ", which the trigger " + trigger.name() + " may set,");
                    }
                }
                String query = key.buildViolationQuery(shard);
                if (query != null && !session.queryTextRows(query).isEmpty()) {
                    throw new QueryException(
                            "Cannot add or update a child row: a foreign key constraint fails (" + key
                                    + "). A row on shard " + shard.name() + " has no parent under its own shard key.",
                            "23000",
                            NO_REFERENCED_ROW);
                }
            }
        }
    }

    private void requireNoWriteBlock(AdminConnection home) throws UnsupportedStatementException {
        String name = ddl.table().name();
        String physical = topology.getHomeShard().getPhysicalName(name);
        if (TriggerDefinition.readWriteBlocks(home).stream()
                .anyMatch(trigger -> trigger.table().equals(physical))) {
            throw new UnsupportedStatementException("A sync job has blocked writes to the registered table " + name
                    + ". If a cutover has retired the table, 'table drop " + name + "' drops it on every shard.");
        }
    }

    private void validateDefinition(BackendConnection home) throws QueryException {
        TableRule table = ddl.table();
        ddl.validateTableReplacement(topology);
        if (!topology.isSplit() && table.derivedTableSpec() == null) {
            // As after an ALTER TABLE, the first rebalance checks the table again.
            return;
        }
        Shard shard = home.shard();
        Map<String, String> storedNames = new HashMap<>(shard.storedNames());
        storedNames.put(table.name(), SCRATCH_TABLE);
        Shard scratchShard = new Shard(
                shard.name(),
                shard.url(),
                shard.weight(),
                shard.suffix(),
                shard.passwordEnv(),
                shard.passwordFile(),
                shard.slots(),
                storedNames);
        TableObjects scratch =
                new TableObjects(scratchShard, scratchShard.getPhysicalName(table.name()), "", List.of());
        String quotedScratch = SqlQuoting.quote(scratch.physicalTable());
        ShardStatement dropScratch = ShardStatement.of("DROP TABLE IF EXISTS " + quotedScratch);
        DdlExecutor.acquireDdlLock(home);
        DdlExecutor.sendWithRetries(home, dropScratch, sender);
        List<String> problems;
        try {
            DdlExecutor.sendWithRetries(
                    home,
                    new DdlRewriter(ddl, topology, scratch, scratch)
                            .rewrite(router.plans.getServerSettings().sqlMode()),
                    sender);
            if (table.derivedTableSpec() != null) {
                // Fails if the account cannot create the outbox's triggers.
                home.execute(
                        "CREATE TRIGGER " + quotedScratch + " AFTER INSERT ON " + quotedScratch + " FOR EACH ROW DO 0");
            }
            try (BackendConnection reader = router.backend.connect(shard)) {
                AdminConnection session = reader.toAdminConnection();
                problems = findDefinitionProblems(session, ShardSchemaSnapshot.read(session, scratchShard));
            }
        } finally {
            if (home.isOpen()) {
                DdlExecutor.sendWithRetries(home, dropScratch, sender);
            }
        }
        if (!problems.isEmpty()) {
            throw new UnsupportedStatementException(
                    "The definition does not fit the registered table " + table.name() + ". "
                            + String.join(" ", problems).replace(scratch.physicalTable(), table.name())
                            + " Correct the definition, or run 'table remove " + table.name()
                            + "', create the table, and register it again with 'table add'.");
        }
    }

    private List<String> findDefinitionProblems(AdminConnection session, ShardSchemaSnapshot schema) {
        TableRule table = ddl.table();
        List<String> problems = new ArrayList<>(new TableValidator(session, schema)
                .revalidate(topology, table).stream()
                        .map(ValidationIssue::problem)
                        .toList());
        if (table.isSharded() || !problems.isEmpty()) {
            return problems;
        }
        TableDefinition definition = schema.getTable(table.name());
        schema.schema().foreignKeys().stream()
                .filter(key -> topology.isSplit()
                        && key.child().equals(definition.name())
                        && schema.findRule(key.parent(), topology.getAllTables())
                                .filter(TableRule::isSharded)
                                .isPresent())
                .forEach(key -> problems.add(
                        "Its foreign key " + key.name() + " references the sharded table " + key.parent() + "."));
        DerivedTableSpec copies = table.derivedTableSpec();
        List<Column> key = new RowKeySqlBuilder(definition).getColumns();
        if (copies != null
                && (!key.stream().map(Column::name).toList().equals(copies.columns())
                        || key.stream().anyMatch(column -> column.dataType().equals("timestamp")))) {
            problems.add("Writes reach its copies by the primary key (" + String.join(", ", copies.columns())
                    + "), which must keep its columns and have no TIMESTAMP.");
        }
        return problems;
    }

    private void validateTrigger(AdminConnection home) throws UnsupportedStatementException {
        if (!topology.isSplit()) {
            return;
        }
        Shard shard = topology.getHomeShard();
        ShardSchemaSnapshot before = ShardSchemaSnapshot.read(home, shard);
        if (before.schema().find(shard.getPhysicalName(ddl.table().name())).isEmpty()) {
            // The first shard reports the missing table.
            return;
        }
        TriggerDefinition trigger = DdlRewriter.createTriggerDefinition(
                ddl, shard, topology, router.plans.getServerSettings().sqlMode());
        ShardSchemaSnapshot after = new ShardSchemaSnapshot(
                shard,
                before.schema(),
                Stream.concat(before.triggers().stream(), Stream.of(trigger)).toList(),
                before.views(),
                before.routines());
        List<ValidationIssue> issues = new ArrayList<>(findTriggerIssues(home, after));
        issues.removeAll(findTriggerIssues(home, before));
        if (issues.isEmpty()) {
            issues.addAll(findRenamedTables());
        }
        if (!issues.isEmpty()) {
            throw new UnsupportedStatementException("Cannot create the trigger on the registered table "
                    + ddl.table().name() + ". "
                    + issues.stream().map(ValidationIssue::toString).distinct().collect(Collectors.joining(" ")));
        }
    }

    private List<ValidationIssue> findTriggerIssues(AdminConnection home, ShardSchemaSnapshot schema) {
        TableValidator validator = new TableValidator(home, schema);
        return topology.getAllTables().stream()
                .filter(rule -> schema.schema()
                        .find(schema.shard().getPhysicalName(rule.name()))
                        .isPresent())
                .flatMap(rule -> validator.checkTriggers(topology, rule).stream())
                .filter(issue -> issue.severity() != ValidationIssue.Severity.INFORMATION)
                .toList();
    }

    /** A trigger's body is the same text on every shard, so it cannot use a table whose name differs there. */
    private List<ValidationIssue> findRenamedTables() {
        TokenizedStatement text = ddl.statement().text();
        List<Shard> shards = ddl.getShardOrder(topology);
        return topology.getAllTables().stream()
                .filter(rule -> rule.isRenamed()
                        || shards.stream().anyMatch(shard -> !shard.suffix().isEmpty()))
                .filter(rule -> text.anyMatch(ddl.getTriggerBody(), index -> {
                    SqlToken token = text.getToken(index);
                    return token.matchesName(rule.name())
                            && !text.getToken(index - 1).is(".");
                }))
                .map(rule -> ValidationIssue.blocksMove(
                        "It references " + rule.name() + ", which has another name on a shard.",
                        "Move that logic to the application."))
                .toList();
    }
}
