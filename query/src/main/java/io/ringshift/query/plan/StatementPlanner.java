package io.ringshift.query.plan;

import io.ringshift.mysql.DdlHeader;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.query.ddl.DdlStatement;
import io.ringshift.query.plan.IndirectAccessAnalyzer.WriteEffect;
import io.ringshift.query.plan.StatementPlan.Effect;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.Assignment;
import io.ringshift.query.sql.BuiltInFunctions;
import io.ringshift.query.sql.CommonTable;
import io.ringshift.query.sql.ConstantExpression;
import io.ringshift.query.sql.InsertStatement;
import io.ringshift.query.sql.ObjectNames;
import io.ringshift.query.sql.ShowStatement;
import io.ringshift.query.sql.StatementValidator;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Builds the {@link StatementPlan} of one normalized statement. */
final class StatementPlanner {
    private static final Set<String> READ_VERBS = Set.of("SELECT", "TABLE", "VALUES", "WITH", "DO", "CALL", "(");
    private static final Set<String> WRITE_VERBS = Set.of("INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD");
    private static final Set<String> DESCRIBE_VERBS = Set.of("SHOW", "DESC", "DESCRIBE", "EXPLAIN");
    private static final Set<String> DDL_VERBS = Set.of(
            "CREATE",
            "ALTER",
            "DROP",
            "RENAME",
            "TRUNCATE",
            "GRANT",
            "REVOKE",
            "ANALYZE",
            "OPTIMIZE",
            "REPAIR",
            "CHECK");
    private static final Set<String> BEFORE_DEFINED_TABLE =
            Set.of("TABLE", "TABLES", "VIEW", "EXISTS", "ON", "TO", "TRUNCATE", "RENAME", "AS");
    private static final Set<String> BEFORE_USED_TABLE = Set.of("FROM", "JOIN", "REFERENCES", "LIKE", "INTO", "UPDATE");

    /** Bounds the key analysis, which is quadratic in their number. */
    private static final int MAX_TABLE_REFERENCES = 5000;

    private final TokenizedStatement text;
    private final TableResolver tables;
    private final IndirectAccessAnalyzer indirectAccess;
    private final String verb;
    private List<TableRef> refs = List.of();
    private Effect effect = Effect.READ;
    private boolean provisional;
    private boolean inlinesDatabaseName;
    private String writtenName = "";
    private final List<TableRule> writtenTables = new ArrayList<>();

    private StatementPlanner(TokenizedStatement text, TableResolver tables) {
        this.text = text;
        this.tables = tables;
        this.indirectAccess = new IndirectAccessAnalyzer(tables);
        this.verb = text.getVerb();
    }

    /** Throws only for statements that are also rejected before the first cutover. */
    static StatementPlan createPlan(TokenizedStatement text, TableResolver tables) throws QueryException {
        StatementValidator.validate(text);
        if (text.anyMatch(i -> text.getToken(i).isName()
                && tables.isShardDatabase(text.getToken(i).text()))) {
            for (String database : ObjectNames.of(text).getDatabases()) {
                tables.requireVisibleDatabase(database);
            }
        }
        return new StatementPlanner(text, tables).createPlan();
    }

    private StatementPlan createPlan() throws UnsupportedStatementException {
        StatementPlan.Access access;
        boolean isDataStatement = READ_VERBS.contains(verb) || WRITE_VERBS.contains(verb);
        try {
            access = isDataStatement ? planDataStatement() : planNonDataStatement();
        } catch (UnsupportedStatementException error) {
            access = new StatementPlan.Unsupported(error.getReason(), !isDataStatement && !verb.equals("TRUNCATE"));
        }
        List<TableRef> registered =
                refs.stream().filter(ref -> tables.findRule(ref) != null).toList();
        boolean updatesDerivedTables = writtenTables.stream()
                .anyMatch(rule -> !tables.findDerivedTables(rule).isEmpty());
        StatementPlan plan = new StatementPlan(
                effect,
                access,
                registered,
                findStoredNames(registered),
                findDatabaseNameIndexes(registered),
                provisional,
                isPlainRead(access),
                updatesDerivedTables,
                inlinesDatabaseName,
                writtenName);
        DerivedTableValidator.validate(text, tables, plan, writtenTables);
        return plan;
    }

    private Map<TableRef, String> findStoredNames(List<TableRef> registered) {
        Map<TableRef, String> names = new HashMap<>();
        for (TableRef ref : registered) {
            TableRule rule = Objects.requireNonNull(tables.findRule(ref));
            if (rule.isRenamed()) {
                names.put(ref, rule.storedName());
            }
        }
        return Map.copyOf(names);
    }

    private boolean isPlainRead(StatementPlan.Access access) {
        return effect == Effect.READ
                && text.isQuery()
                && !(access instanceof StatementPlan.Unsupported)
                && !refs.isEmpty()
                && refs.stream().allMatch(ref -> tables.catalog.isHomeDatabase(ref.database()))
                && !text.locksRows()
                && !text.hasKeyword("INTO");
    }

    private StatementPlan.Access planNonDataStatement() throws UnsupportedStatementException {
        if (DESCRIBE_VERBS.contains(verb) && !text.getToken(1).is("ANALYZE")) {
            refs = findDescribedTables();
            for (TableRef ref : refs) {
                requireLogicalName(ref);
            }
            return new StatementPlan.HomeOnly(null, -1);
        }
        effect = DDL_VERBS.contains(verb) ? Effect.DEFINE : Effect.READ;
        Span target = DdlStatement.findName(text);
        TableRule registered = target == null ? null : findDdlTarget(target);
        if (target != null && registered != null) {
            return new StatementPlan.RegisteredTableDdl(registered, target);
        }
        DdlHeader header = DdlHeader.of(text::getToken);
        if ((header.is("CREATE", "VIEW") || header.is("ALTER", "VIEW")) && isInlinableView()) {
            return planView();
        }
        // The body of a trigger can name a table after any keyword.
        boolean hasQuery = text.hasKeyword("SELECT")
                || text.anyMatch(
                        i -> (i > 1 && text.getToken(i).is("TABLE")) || text.matchesKeywords(i, "VALUES", "ROW"))
                || (verb.equals("CREATE") && text.hasKeyword("TRIGGER"));
        boolean listsTables = !verb.equals("CREATE") && !verb.equals("ALTER");
        for (int i = 0; i < text.size(); i++) {
            String database = IndirectAccessAnalyzer.getQualifier(text, i);
            String name = text.getToken(i).text();
            if (!text.getToken(i).isName() || text.getToken(i + 1).is(".")) {
                continue;
            }
            SqlToken before = text.getToken(database == null ? i - 1 : i - 3);
            TableRule rule = tables.findRule(database, name) != null
                    ? tables.findRule(database, name)
                    : tables.findRuleByPhysicalName(database, name);
            boolean defined = listsTables || before.isAnyOf(BEFORE_DEFINED_TABLE);
            if (rule != null && (defined || (rule.isSharded() && (hasQuery || before.isAnyOf(BEFORE_USED_TABLE))))) {
                throw new UnsupportedStatementException(verb + " references the registered table " + rule.name()
                        + ", and would run only on the home shard. " + DdlRemedy.formatRemedy(text, tables, rule));
            }
            if (hasQuery) {
                indirectAccess.checkView(database, name, null);
            }
        }
        if (hasQuery) {
            indirectAccess.checkCalledRoutines(text);
        }
        if (header.objectKind().equals("TABLE")) {
            refs = findParentTables();
        }
        return new StatementPlan.HomeOnly(null, -1);
    }

    /** Returns the registered table that DDL with the name {@code target} changes, if that can run on every shard. */
    private @Nullable TableRule findDdlTarget(Span target) {
        String database = IndirectAccessAnalyzer.getQualifier(text, target.to() - 1);
        String name = text.getToken(target.to() - 1).text();
        DdlStatement.Kind kind = DdlStatement.Kind.of(text);
        TableRule rule = tables.findRule(database, name);
        if (kind == DdlStatement.Kind.DROP_TRIGGER) {
            // The catalog may lack a trigger that was created directly on the servers.
            provisional = true;
            LogicalNames.PhysicalTrigger trigger = tables.getLogicalNames().findTrigger(name);
            rule = trigger == null ? null : tables.findRuleByPhysicalName(database, trigger.table());
            return tables.isHomeDatabase(database) ? rule : null;
        }
        return rule != null && rule.isRenamed() && kind != DdlStatement.Kind.ALTER ? null : rule;
    }

    /** Whether a query can replace the view that the statement defines by its definition. */
    private boolean isInlinableView() {
        int index = text.findKeyword(0, Set.of("VIEW"), 0) + 1;
        index += text.getToken(index + 1).is(".") ? 2 : 0;
        String name = text.getToken(index).text();
        return tables.isHomeDatabase(IndirectAccessAnalyzer.getQualifier(text, index))
                && !tables.isRegistered(name)
                && tables.findRuleByPhysicalName(null, name) == null
                && !usesSwappedTable(text.sql);
    }

    private StatementPlan.Access planView() throws UnsupportedStatementException {
        List<CommonTable> commonTables = CommonTable.findAll(text);
        refs = TableRef.findAll(text).stream()
                .filter(ref -> commonTables.stream().noneMatch(table -> table.isReferencedBy(ref)))
                .toList();
        boolean isSharded = false;
        for (TableRef ref : refs) {
            requireLogicalName(ref);
            try {
                new IndirectAccessAnalyzer(tables).checkView(ref.database(), ref.name(), null);
                isSharded |= tables.isSharded(ref.database(), ref.name());
            } catch (UnsupportedStatementException usesShardedTable) {
                isSharded = true;
            }
        }
        indirectAccess.checkCalledRoutines(text);
        return isSharded ? new StatementPlan.ShardedView() : new StatementPlan.HomeOnly(null, -1);
    }

    /** Returns the tables that the statement's foreign keys reference. */
    private List<TableRef> findParentTables() {
        List<TableRef> parents = new ArrayList<>();
        for (int i = 0; i < text.size(); i++) {
            if (text.getToken(i).is("REFERENCES")) {
                int index = i + (text.getToken(i + 2).is(".") ? 3 : 1);
                parents.add(TableRef.withoutAlias(text, IndirectAccessAnalyzer.getQualifier(text, index), index));
            }
        }
        return parents;
    }

    /** Returns the tables that SHOW, DESCRIBE or EXPLAIN asks about. */
    private List<TableRef> findDescribedTables() {
        ShowStatement show = ShowStatement.parse(text);
        if (show != null || verb.equals("SHOW")) {
            return Stream.ofNullable(show == null ? null : show.findTable(text)).toList();
        }
        List<TableRef> explained = new ArrayList<>(TableRef.findAll(text));
        int insertIndex = text.findKeyword(1, Set.of("SELECT", "INSERT", "REPLACE", "UPDATE", "DELETE"), 0);
        if (text.getToken(insertIndex).is("INSERT", "REPLACE") && !explained.isEmpty()) {
            TableRef target = explained.get(0);
            explained.set(0, TableRef.withoutAlias(text, target.database(), target.index()));
        }
        return explained;
    }

    private StatementPlan.Access planDataStatement() throws UnsupportedStatementException {
        effect = WRITE_VERBS.contains(verb) ? Effect.WRITE : Effect.READ;
        refs = TableRef.findAll(text);
        if (refs.size() > MAX_TABLE_REFERENCES) {
            throw new UnsupportedStatementException(
                    "The statement has " + refs.size() + " table references, and the limit is " + MAX_TABLE_REFERENCES
                            + ". Split it into smaller statements.");
        }
        List<String> commonTables = findCommonTableNames();
        List<TableRef> sharded = new ArrayList<>();
        List<StatementPlan.View> views = new ArrayList<>();
        String homeOnly = null;
        for (TableRef ref : refs) {
            boolean isCommonTable = ref.database() == null
                    && commonTables.stream().anyMatch(name -> tables.isSameName(name, ref.name()));
            provisional |= !isCommonTable
                    && tables.catalog.isHomeDatabase(ref.database())
                    && getColumns(ref).isEmpty();
            TableRule rule = tables.findRule(ref);
            requireLogicalName(ref);
            if (rule != null && isCommonTable) {
                throw new UnsupportedStatementException(
                        "A common table expression (WITH) has the name of the registered table " + rule.name()
                                + ". Rename it.");
            } else if (rule == null) {
                analyzeView(ref, isCommonTable, views);
                // A name that WITH defines may also be a table's, outside that query.
                homeOnly = isCommonTable && getColumns(ref).isEmpty() ? homeOnly : ref.name();
            } else if (rule.isSharded()) {
                sharded.add(ref);
            }
        }
        if (!views.isEmpty() && text.isQuery()) {
            return new StatementPlan.Views(views);
        }
        String routine = indirectAccess.checkCalledRoutines(text);
        provisional |= verb.equals("CALL") && routine == null;
        effect = indirectAccess.mayWrite() ? Effect.WRITE : effect;
        WriteTargets targets = WriteTargets.of(text, tables, refs);
        provisional |= targets.hasUnknownColumn(tables);
        writtenName = Stream.concat(targets.changes().keySet().stream().map(TableRef::name), Stream.ofNullable(routine))
                .findFirst()
                .orElse("");
        targets.changes().keySet().stream()
                .map(tables::findRule)
                .filter(Objects::nonNull)
                .forEach(writtenTables::add);
        for (Map.Entry<TableRef, WriteEffect> target : targets.changes().entrySet()) {
            checkTarget(target.getKey(), target.getValue());
        }
        if (sharded.isEmpty() && views.isEmpty()) {
            return planHomeAccess();
        }
        String shardedName = (sharded.isEmpty() ? views.get(0).reference() : sharded.get(0)).name();
        boolean needsHome = homeOnly != null
                || routine != null
                || !areTablesColocated()
                || writtenTables.stream().anyMatch(rule -> !rule.isSharded());
        if (needsHome && (indirectAccess.mayWrite() || !(text.isQuery() || WRITE_VERBS.contains(verb)))) {
            throw new UnsupportedStatementException("The statement uses the sharded table " + shardedName + " with "
                    + Objects.requireNonNullElse(
                            routine, Objects.requireNonNullElse(homeOnly, "a table of another layout"))
                    + ", which is not on all of its shards. Use two statements.");
        }
        if (effect != Effect.READ || text.locksRows()) {
            if (text.anyMatch(i -> BuiltInFunctions.readsNamedLock(text, i))) {
                throw new UnsupportedStatementException(
                        "A write or a locking read of the sharded table " + shardedName
                                + " cannot test named locks, which exist only on the home shard. Call IS_FREE_LOCK() or IS_USED_LOCK() in a separate SELECT.");
            }
            inlinesDatabaseName = text.anyMatch(i -> BuiltInFunctions.readsDatabaseName(text, i));
        }
        if (text.isInsert()) {
            return planShardedInsert(needsHome || !sharded.equals(refs.subList(0, 1)));
        }
        boolean isCoordinated = verb.equals("LOAD") || (WRITE_VERBS.contains(verb) && needsHome);
        return isCoordinated
                ? new StatementPlan.Coordinated()
                : planShardedQuery(sharded, targets, needsHome, routine != null);
    }

    private void requireLogicalName(TableRef ref) throws UnsupportedStatementException {
        TableRule logicalTable =
                tables.findRule(ref) == null ? tables.findRuleByPhysicalName(ref.database(), ref.name()) : null;
        if (logicalTable != null) {
            throw new UnsupportedStatementException(ref.name()
                    + " is the physical table of one shard. Use the logical name " + logicalTable.name() + ".");
        }
    }

    /**
     * Whether all registered tables store a given key's rows on the same shard. Broadcast tables follow the ring's
     * layout.
     */
    private boolean areTablesColocated() {
        long layouts = refs.stream()
                .map(tables::findRule)
                .filter(Objects::nonNull)
                .map(TableRule::layout)
                .distinct()
                .count();
        return layouts <= 1;
    }

    private void analyzeView(TableRef ref, boolean isCommonTable, List<StatementPlan.View> views)
            throws UnsupportedStatementException {
        try {
            new IndirectAccessAnalyzer(tables).checkView(ref.database(), ref.name(), null);
        } catch (UnsupportedStatementException error) {
            String definition = tables.catalog.getViewQuery(ref.name());
            if (definition.isEmpty() && !isCommonTable && !getColumns(ref).isEmpty() && isReadOnly(ref)) {
                throw new UnsupportedStatementException(
                        "Cannot read the definition of view '" + ref.name()
                                + "', which may use a sharded table. Grant SHOW VIEW to this account, or query the tables directly.");
            }
            if (isCommonTable
                    || definition.isEmpty()
                    || getColumns(ref).isEmpty()
                    || !isReadOnly(ref)
                    || usesSwappedTable(definition)) {
                throw error;
            }
            views.add(new StatementPlan.View(ref, removeTableSuffixes(definition), getColumns(ref)));
            return;
        }
        indirectAccess.checkView(ref.database(), ref.name(), null);
    }

    /** A view's definition has the home shard's table names, all in backticks. */
    private String removeTableSuffixes(String definition) {
        if (!tables.getLogicalNames().hasHomeSuffix()) {
            return definition;
        }
        SqlTokens tokens = SqlTokens.of(definition, tables.catalog.server().sqlMode());
        return tokens.replaceAll(index -> tokens.get(index).kind() == SqlToken.Kind.NAME
                ? SqlQuoting.quote(tables.getLogicalNames()
                        .removeTableSuffix(tokens.get(index).text()))
                : tokens.getSource(index));
    }

    /** Whether {@code ref} is read by a query, or by a write whose target it is not. */
    private boolean isReadOnly(TableRef ref) throws UnsupportedStatementException {
        return text.isQuery()
                || (WRITE_VERBS.contains(verb)
                        && !WriteTargets.of(text, tables, refs).changes().containsKey(ref));
    }

    /** A view definition uses physical names, which would resolve to other tables once inlined into the statement. */
    private boolean usesSwappedTable(String definition) {
        return tables.getSwappedTables().stream()
                .anyMatch(rule -> Stream.of(rule.name(), rule.storedName())
                        .anyMatch(name -> SqlQuoting.containsIdentifier(definition, name)));
    }

    private List<SchemaCatalog.Column> getColumns(TableRef ref) {
        return tables.getColumns(ref.database(), ref.name());
    }

    private List<String> findCommonTableNames() {
        return CommonTable.findAll(text).stream().map(CommonTable::name).toList();
    }

    private void checkTarget(TableRef target, WriteEffect change) throws UnsupportedStatementException {
        TableRule rule = tables.findRule(target);
        if (rule == null) {
            indirectAccess.checkWrite(target.database(), target.name(), change);
        } else if (!rule.isSharded() && rule.derivedTableSpec() == null) {
            throw new UnsupportedStatementException("The broadcast table " + rule.name()
                    + " cannot be written yet, because only the home shard's copy would change. Run 'outbox init'.");
        } else if (!rule.isSharded()) {
            indirectAccess.checkBroadcastWrite(rule, change);
        }
    }

    private StatementPlan.Access planHomeAccess() throws UnsupportedStatementException {
        InsertStatement insert = text.isInsert() && !refs.isEmpty() ? parseInsert() : null;
        if (insert == null || !insert.rowsMatchColumns()) {
            return new StatementPlan.HomeOnly(null, -1);
        }
        return new StatementPlan.HomeOnly(insert, findIdPosition(insert));
    }

    private int findIdPosition(InsertStatement insert) {
        return getColumns(insert.table()).stream()
                .filter(SchemaCatalog.Column::autoIncrement)
                .mapToInt(column -> insert.indexOfColumn(column.name()))
                .findFirst()
                .orElse(-1);
    }

    private @Nullable InsertStatement parseInsert() throws UnsupportedStatementException {
        List<String> visible = getColumns(refs.get(0)).stream()
                .filter(SchemaCatalog.Column::visible)
                .map(SchemaCatalog.Column::name)
                .toList();
        return InsertStatement.parse(text, refs.get(0), visible);
    }

    /** {@code readsOtherShards} says that the statement uses more than its sharded target and broadcast tables. */
    private StatementPlan.Access planShardedInsert(boolean readsOtherShards) throws UnsupportedStatementException {
        WriteTable table = WriteTable.of(refs.get(0), tables);
        if (!table.isSharded()) {
            return new StatementPlan.Coordinated();
        }
        TableRule rule = Objects.requireNonNull(table.rule());
        CoordinatedInsertPlanner coordinated = new CoordinatedInsertPlanner(text, table);
        InsertStatement insert = parseInsert();
        if (insert != null && !insert.rowsMatchColumns()) {
            provisional = true;
            throw new UnsupportedStatementException(
                    "A row's values do not match the columns of " + rule.name() + ". List the columns.");
        }
        for (Assignment assignment : InsertStatement.onDuplicate(text)) {
            checkUpsertAssignment(
                    table,
                    insert,
                    assignment,
                    InsertStatement.copiesNewValue(text, assignment, insert == null ? null : insert.rowAlias()));
        }
        String key = rule.requireShardKey().column();
        AutoIncrementColumn id = rule.autoId();
        if ((insert == null ? coordinated.findQueryColumns() : insert.columns())
                        .stream().noneMatch(table::isShardKey)
                && (id == null || !table.isShardKey(id.column()))) {
            throw new UnsupportedStatementException(
                    "An insert into " + rule.name() + " must specify its shard key " + key + ".");
        }
        if (insert == null || readsOtherShards || coordinated.hasComputedRoutingValue(insert)) {
            return new StatementPlan.Coordinated();
        }
        boolean serverGeneratesId =
                rule.layout() != null && table.columns().stream().anyMatch(SchemaCatalog.Column::autoIncrement);
        return new StatementPlan.ShardedInsert(
                rule,
                insert,
                insert.indexOfColumn(key),
                id == null ? findIdPosition(insert) : insert.indexOfColumn(id.column()),
                tables.getKeyCharset(rule),
                serverGeneratesId);
    }

    /** Rejects an assignment of {@code ON DUPLICATE KEY UPDATE} that could leave a row on the wrong shard, or with an ID that is not reserved. */
    private void checkUpsertAssignment(
            WriteTable table, @Nullable InsertStatement insert, Assignment assignment, boolean copiesNewValue)
            throws UnsupportedStatementException {
        TableRule rule = Objects.requireNonNull(table.rule());
        if (!table.isRoutingColumn(assignment.column()) || assignment.isSelfAssignment(text) || returnsId(assignment)) {
            return;
        }
        // The conflicting row is known to have the new row's value if every unique key that can conflict contains the
        // column. A generated ID conflicts with no row.
        AutoIncrementColumn id = rule.autoId();
        String generatedColumn = id != null
                        && insert != null
                        && insert.indexOfColumn(id.column()) < 0
                        && !assignment.assignsColumn(id.column())
                ? id.column().toLowerCase(Locale.ROOT)
                : null;
        String column = assignment.column().toLowerCase(Locale.ROOT);
        boolean isUnchanged = tables.getUniqueKeys(rule).stream()
                .allMatch(unique ->
                        unique.contains(column) || (generatedColumn != null && unique.contains(generatedColumn)));
        // Otherwise its key differs only if it conflicts by its ID, which the check of explicit IDs finds.
        boolean isMovedById = table.isShardKey(assignment.column())
                && table.hasIdAsPrimaryKey()
                && rule.uniquePerShard().isEmpty()
                && !tables.hasForeignKey(rule);
        if (!copiesNewValue || !(isUnchanged || isMovedById)) {
            throw StatementPlan.createMoveError(rule, "ON DUPLICATE KEY UPDATE assigns " + assignment.column());
        }
    }

    /** Whether it reads {@code id = LAST_INSERT_ID(id)}. */
    private boolean returnsId(Assignment assignment) {
        Span value = assignment.value();
        return value.to() - value.from() == 4
                && text.isCallAt(value.from(), "LAST_INSERT_ID")
                && text.getToken(value.from() + 2).matchesName(assignment.column());
    }

    private StatementPlan.Access planShardedQuery(
            List<TableRef> sharded, WriteTargets targets, boolean needsHome, boolean callsRoutines)
            throws UnsupportedStatementException {
        TableRule first = Objects.requireNonNull(tables.findRule(sharded.get(0)));
        if (text.anyMatch(i -> text.getToken(i).is("INTO") && !text.startsIntoVariables(i))) {
            throw new UnsupportedStatementException("Files cannot be used with the sharded table " + first.name()
                    + ". Read or insert the rows in the application.");
        }
        List<ShardKeyAnalyzer.KeyConstraint> keyAssignments = new ArrayList<>();
        for (Map.Entry<Assignment, TableRef> set : targets.assignments()) {
            Assignment assignment = set.getKey();
            TableRule rule = tables.findRule(set.getValue());
            if (rule == null || assignment.isSelfAssignment(text)) {
                // Without a rule it is a common table expression, which MySQL does not update.
                continue;
            }
            if (assignment.assignsColumn(rule.requireShardKey().column())
                    && ConstantExpression.isSupported(text, assignment.value())) {
                keyAssignments.add(new ShardKeyAnalyzer.KeyConstraint(
                        rule, tables.getKeyCharset(rule), List.of(assignment.value()), null));
            } else if (WriteTable.of(set.getValue(), tables).isRoutingColumn(assignment.column())) {
                return new StatementPlan.Coordinated();
            }
        }
        Map<TableRef, List<SchemaCatalog.Column>> columns = new LinkedHashMap<>();
        refs.forEach(ref -> columns.put(ref, getColumns(ref)));
        ShardKeyAnalyzer.Result keys = !needsHome
                ? analyzeShardKeys()
                : hasAmbiguousTableName()
                        ? ShardKeyAnalyzer.Result.UNCONSTRAINED
                        : analyzeShardKeys().withoutKeys();
        return new StatementPlan.Query(
                first, keys, keyAssignments, sharded, columns, tables.findLookupColumnSets(first), callsRoutines);
    }

    /** Whether a common table expression, or a table of another database, has the name of a home table. */
    private boolean hasAmbiguousTableName() {
        return Stream.concat(
                        findCommonTableNames().stream(),
                        refs.stream()
                                .filter(ref -> !tables.isHomeDatabase(ref.database()))
                                .map(TableRef::getLabel))
                .anyMatch(name -> !tables.getColumns(null, name).isEmpty());
    }

    /** Analyzes the shard keys. If that fails, a read is treated as unconstrained, and a write is rejected. */
    private ShardKeyAnalyzer.Result analyzeShardKeys() throws UnsupportedStatementException {
        try {
            return ShardKeyAnalyzer.of(text, tables, refs);
        } catch (UnsupportedStatementException parseError) {
            if (effect != Effect.READ) {
                throw parseError;
            }
            return ShardKeyAnalyzer.Result.UNCONSTRAINED;
        }
    }

    private List<Integer> findDatabaseNameIndexes(List<TableRef> registered) {
        List<Integer> indexes = new ArrayList<>();
        registered.stream()
                .filter(ref -> text.getToken(ref.index() - 1).is("."))
                .forEach(ref -> indexes.add(ref.index() - 2));
        for (int i = 0; i < text.size() && !registered.isEmpty(); i++) {
            if (text.getToken(i + 1).is(".")
                    && text.getToken(i + 3).is(".")
                    && tables.catalog.isHomeDatabase(text.getToken(i).text())) {
                indexes.add(i);
            }
        }
        return indexes;
    }
}
