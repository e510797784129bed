package io.ringshift.query.execute;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.collect.Sets;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.mysql.DdlHeader;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.ddl.DdlStatement;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.plan.TemporaryTableName;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.BuiltInFunctions;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.StatementValidator;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The temporary tables of one session. They are on a pinned connection to the home shard, and are planned as unsharded
 * tables. The server's reply to {@code SHOW CREATE TABLE} decides which exist, after each statement that may change that.
 */
final class TemporaryTables {
    static final String BRANCH_RESTRICTION = "MySQL allows no temporary table in an XA branch, and the transaction had"
            + " used another shard before the session had one. Create the temporary table before the transaction's"
            + " first statement.";

    private static final long PING_THRESHOLD_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
    private static final int NO_SUCH_TABLE = 1146;
    private static final int TOO_BIG_SELECT = 1104;

    /**
     * The errors of a name that is not a temporary table: a missing table or database, an invalid name, no privilege, or
     * a table that is not locked.
     */
    private static final Set<Integer> ABSENCE_ERRORS =
            Set.of(NO_SUCH_TABLE, 1049, 1059, 1064, 1102, 1103, 1044, 1142, 1100);

    /** By the identity of a CALL's plan, which is replaced whenever the schema changes. */
    private static final Cache<StatementPlan, Set<TemporaryTableName>> CREATED_BY_CALL =
            Caffeine.newBuilder().executor(Runnable::run).weakKeys().build();

    private final ClientSession session;
    private final SessionPins pins;
    private final Map<TemporaryTableName, List<SchemaCatalog.Column>> columnsByTable = new HashMap<>();

    /** Their names must not silently resolve to other tables, so each stays here until it is dropped or created again. */
    private final Set<TemporaryTableName> lostTables = new HashSet<>();

    /** A procedure can use a table without the CALL naming it, so a loss fails the next CALL if nothing has reported it. */
    private boolean isLossUnreported;

    private @Nullable BackendConnection connection;
    private long lastUseNanos;
    private @Nullable Router extendedRouter;
    private @Nullable Router statementRouter;
    private boolean isOnlyTargetOfStatement;

    TemporaryTables(ClientSession session, SessionPins pins) {
        this.session = session;
        this.pins = pins;
    }

    /** Returns null if the session has no temporary table, and is not about to create one. */
    @Nullable
    BackendConnection getConnection() {
        return connection;
    }

    boolean isOn(BackendConnection other) {
        return connection != null && connection.isSameConnection(other);
    }

    boolean hasLostTables() {
        return !lostTables.isEmpty();
    }

    /** Whether the running statement writes a temporary table and nothing else. */
    boolean isOnlyTarget() {
        return isOnlyTargetOfStatement;
    }

    /** Returns the view of the router that has the tables; null unless the running statement names one. */
    @Nullable
    Router getStatementRouter() {
        return statementRouter;
    }

    private Router getExtendedRouter() throws QueryException {
        Router shared = session.getSharedRouter();
        if (extendedRouter == null || !extendedRouter.plans.isCurrentExtensionOf(shared.plans, getTopology())) {
            extendedRouter =
                    shared.withPlans(shared.plans.withTemporaryTables(columnsByTable, shared.client::getTopology));
        }
        return extendedRouter;
    }

    private Topology getTopology() {
        return session.getSharedRouter().client.getTopology();
    }

    /** Returns the plan of {@code text}, which need not be the running statement. */
    StatementPlan getPlan(TokenizedStatement text) throws QueryException {
        Router view =
                findNamed(text, columnsByTable.keySet()).isEmpty() ? session.getSharedRouter() : getExtendedRouter();
        return view.plans.getPlan(text, getTopology());
    }

    /** Records the tables as lost if their connection is. No result may be streaming from it. */
    void validateConnection() {
        BackendConnection current = connection;
        if (current != null
                && (!current.isOpen()
                        || !isHomeOf(getTopology())
                        || (System.nanoTime() - lastUseNanos > PING_THRESHOLD_NANOS && !current.ping()))) {
            lostTables.addAll(columnsByTable.keySet());
            isLossUnreported = true;
            discardAll();
        }
    }

    private boolean isHomeOf(Topology topology) {
        Shard shard = Objects.requireNonNull(connection).shard();
        return shard.name().equals(topology.getHomeShard().name())
                && shard.url().equals(topology.getHomeShard().url());
    }

    /** Fails a statement that has been routed by a {@code topology} with another home shard than the tables'. */
    void requireSameHome(Topology topology) throws QueryException {
        if (statementRouter != null && connection != null && !isHomeOf(topology)) {
            throw createLostError(findAny(columnsByTable.keySet()));
        }
    }

    private static TemporaryTableName findAny(Set<TemporaryTableName> names) {
        return names.iterator().next();
    }

    private static QueryException createLostError(TemporaryTableName name) {
        return new QueryException(
                "The temporary table " + name.toSql() + " was lost, because the session's connection to the home shard"
                        + " has ended or the home shard has changed. Create it again.",
                "42S02",
                NO_SUCH_TABLE);
    }

    /** Closes the connection, which drops the tables. */
    void discardAll() {
        if (connection != null) {
            connection.abort();
        }
        connection = null;
        extendedRouter = null;
        columnsByTable.clear();
    }

    /** Runs DDL on temporary tables itself, and any other statement through {@code routed}. */
    QueryResult run(BoundStatement statement, ExecutionContext execution, Router.Call routed) throws QueryException {
        TokenizedStatement text = statement.text();
        DdlHeader header = DdlHeader.of(text::getToken);
        boolean creates = header.isTemporary() && header.verb().equals("CREATE");
        if (hasLostTables() && dropOrRejectLostTables(text, header, creates)) {
            return QueryResult.EMPTY;
        }
        Set<TemporaryTableName> named = findNamed(text, columnsByTable.keySet());
        Router previousRouter = statementRouter;
        boolean wasOnlyTarget = isOnlyTargetOfStatement;
        statementRouter = named.isEmpty() ? null : getExtendedRouter();
        isOnlyTargetOfStatement = (creates || writesOneOf(text, named)) && !callsFunction(text, header.tableEnd());
        Set<TemporaryTableName> changed = new HashSet<>();
        try {
            if (creates) {
                return new TemporaryTableCreator(session.getRouter(), session, this, statement, execution)
                        .run(getName(header));
            } else if (text.getVerb().equals("CALL")) {
                prepareCall(text, execution, changed);
            } else if (!header.objectKind().isEmpty()) {
                changed.addAll(named);
                if (header.isTemporary() || (named.contains(getName(header)) && isSingleTableDdl(text, header))) {
                    changed.addAll(findNewNames(text, header));
                    return runDdl(statement, execution, !header.isTemporary());
                }
            }
            return routed.run();
        } finally {
            statementRouter = previousRouter;
            isOnlyTargetOfStatement = wasOnlyTarget;
            lastUseNanos = named.isEmpty() ? lastUseNanos : System.nanoTime();
            changed.forEach(this::reloadTable);
            if (columnsByTable.isEmpty()) {
                connection = null;
            }
        }
    }

    private TableResolver getResolver() {
        return session.getSharedRouter().getTableResolver();
    }

    private TemporaryTableName getName(DdlHeader header) {
        return TemporaryTableName.of(header.database(), header.table(), getResolver());
    }

    /** Returns those of {@code candidates} that {@code text} may name. */
    Set<TemporaryTableName> findNamed(TokenizedStatement text, Set<TemporaryTableName> candidates) {
        if (candidates.isEmpty()) {
            return Set.of();
        }
        TableResolver tables = getResolver();
        IntStream indexes = text.isQuery() || ClientSession.DML_VERBS.contains(text.getVerb())
                ? TableRef.findAll(text).stream().mapToInt(TableRef::index)
                : IntStream.range(0, text.size()).filter(i -> text.getToken(i).isName());
        return Set.copyOf(indexes.mapToObj(i -> TemporaryTableName.readAt(text, i, tables))
                .filter(candidates::contains)
                .toList());
    }

    private boolean writesOneOf(TokenizedStatement text, Set<TemporaryTableName> named) {
        if (named.isEmpty() || !ClientSession.DML_VERBS.contains(text.getVerb())) {
            return false;
        }
        return TableRef.findAll(text).stream()
                .filter(TableRef::outermost)
                .limit(text.isInsert() ? 1 : Long.MAX_VALUE)
                .allMatch(ref -> named.contains(TemporaryTableName.readAt(text, ref.index(), getResolver())));
    }

    private static boolean callsFunction(TokenizedStatement text, int ddlNameEnd) {
        int start = ddlNameEnd == 0 ? 0 : TemporaryTableCreator.findQueryStart(text, ddlNameEnd);
        return text.anyMatch(new Span(start, text.size()), i -> BuiltInFunctions.mayCallStoredFunction(text, i));
    }

    private static boolean isSingleTableDdl(TokenizedStatement text, DdlHeader header) {
        return !header.is("CREATE", "TABLE", "TRIGGER")
                && !text.getToken(header.tableEnd()).is(",", "TO");
    }

    /** Returns true if {@code text} only drops lost tables, and throws if it uses one. */
    private boolean dropOrRejectLostTables(TokenizedStatement text, DdlHeader header, boolean creates)
            throws QueryException {
        // A table stays lost if its new CREATE fails.
        Set<TemporaryTableName> candidates =
                creates ? Sets.difference(lostTables, Set.of(getName(header))) : lostTables;
        Set<TemporaryTableName> named =
                text.getVerb().equals("CALL") && isLossUnreported ? lostTables : findNamed(text, candidates);
        if (named.isEmpty()) {
            return false;
        }
        isLossUnreported = false;
        if (!header.is("DROP", "TABLE") || text.splitItems(1, text.size()).size() != named.size()) {
            throw createLostError(findAny(named));
        }
        lostTables.removeAll(named);
        return true;
    }

    /** Pins the connection before a procedure that may create a table, and adds the tables that it may change to {@code changed}. */
    private void prepareCall(TokenizedStatement text, ExecutionContext execution, Set<TemporaryTableName> changed)
            throws QueryException {
        StatementPlan plan = getPlan(text);
        Set<TemporaryTableName> created = CREATED_BY_CALL.getIfPresent(plan);
        if (created == null) {
            created = TemporaryTableName.findCreatedBy(text, getResolver());
            CREATED_BY_CALL.put(plan, created);
        }
        changed.addAll(Sets.union(created, columnsByTable.keySet()));
        if (!created.isEmpty() && connection == null && !session.isManagedTransaction()) {
            session.runInTransaction(execution, (transaction, executor) -> pinHome(transaction));
        }
    }

    /** Returns the route to the connection on which tables are created. Before the first cutover, it covers every table. */
    ShardConnections pinHome(ShardedTransaction transaction) throws QueryException {
        if (pins.tableLocks.isHandedOff()) {
            throw new UnsupportedStatementException("Cannot create a temporary table in a transaction that has written"
                    + " a sharded table under LOCK TABLES. Commit first.");
        }
        ShardConnections route = transaction.acquireConnections(
                topology -> topology.isSplit() ? RoutingScope.HOME : RoutingScope.ALL_SLOTS);
        BackendConnection home = BackendConnection.of(route.connections().get(0));
        if (transaction.hasBranchOn(home)) {
            throw new UnsupportedStatementException(BRANCH_RESTRICTION);
        } else if (connection != null && !isOn(home)) {
            throw new QueryException(
                    QueryException.Kind.TRANSIENT, "The home shard has changed during the statement. Retry it.", null);
        }
        pins.pin(transaction, home);
        connection = home;
        return route;
    }

    private List<TemporaryTableName> findNewNames(TokenizedStatement text, DdlHeader header)
            throws UnsupportedStatementException {
        List<TemporaryTableName> names = text.splitItems(header.tableEnd(), text.size()).stream()
                .filter(item -> DdlStatement.renamesTable(text, item))
                .map(item -> TemporaryTableName.readAt(text, item.to() - 1, getResolver()))
                .toList();
        for (TemporaryTableName name : names) {
            requireUnregistered(name);
        }
        return names;
    }

    void requireUnregistered(TemporaryTableName name) throws UnsupportedStatementException {
        if (name.isRegistered(getResolver())) {
            throw new UnsupportedStatementException("A temporary table cannot have the name of the registered table "
                    + name.table() + ", because it would hide only the home shard's rows. Use another name.");
        }
    }

    private QueryResult runDdl(BoundStatement statement, ExecutionContext execution, boolean commits)
            throws QueryException {
        StatementValidator.validate(statement.text());
        if (commits) {
            session.endTransaction(true);
        }
        QueryResult result = session.runInTransaction(execution, (transaction, executor) -> {
            ShardConnections route = transaction.acquireConnections(topology -> RoutingScope.HOME);
            return sendDdl(executor, route.connections().get(0), statement.toUnmodifiedStatement());
        });
        if (commits) {
            session.endTransaction(true);
        }
        return result;
    }

    /** Does not enlist the connection: no rollback undoes such DDL, and an XA branch would rule out later tables. */
    static QueryResult sendDdl(StatementExecutor executor, ShardConnection home, ShardStatement ddl)
            throws QueryException {
        executor.transaction.applySessionVariables(home, executor.sessionVariables);
        executor.execution.recordShard(home.shard());
        return executor.send(home, ddl, false);
    }

    /** Drops a table whose creation has failed, even if the transaction can run no further statement. */
    void dropUnfilled(TemporaryTableName name) {
        BackendConnection current = connection;
        try {
            if (current != null) {
                current.execute("DROP TEMPORARY TABLE " + name.toSql());
            }
        } catch (QueryException e) {
            Objects.requireNonNull(current).abort();
        }
        reloadTable(name);
    }

    /** Whether the catalog or this session has a table of that name. Other databases are not in the catalog. */
    boolean isKnown(@Nullable String database, String table) {
        TemporaryTableName name = TemporaryTableName.of(database, table, getResolver());
        return exists(name)
                || name.isInCatalog(getResolver())
                || !name.database().isEmpty();
    }

    boolean exists(TemporaryTableName name) {
        return columnsByTable.containsKey(name);
    }

    /** Reads the columns of the table from the server, and returns them; empty if no such temporary table exists. */
    List<SchemaCatalog.Column> reloadTable(TemporaryTableName name) {
        BackendConnection current = connection;
        List<SchemaCatalog.Column> columns = List.of();
        try {
            if (current != null && isTemporaryOn(current, name)) {
                columns = readColumnRows(current, name).stream()
                        .map(SchemaCatalog.Column::ofShowColumnsRow)
                        .toList();
            }
        } catch (QueryException e) {
            // The table may exist, so its name must not resolve to the table that it hides.
            Objects.requireNonNull(current).abort();
            validateConnection();
            lostTables.add(name);
        }
        List<SchemaCatalog.Column> previous =
                columns.isEmpty() ? columnsByTable.remove(name) : columnsByTable.put(name, columns);
        if (!columns.equals(Objects.requireNonNullElse(previous, List.of()))) {
            extendedRouter = null;
            lostTables.remove(name);
        }
        return columns;
    }

    private static boolean isTemporaryOn(BackendConnection home, TemporaryTableName name) throws QueryException {
        try {
            return home.queryRows("SHOW CREATE TABLE " + name.toSql())
                    .get(0)
                    .get(1)
                    .startsWith("CREATE TEMPORARY");
        } catch (QueryException e) {
            if (ABSENCE_ERRORS.contains(e.getErrorNumber())) {
                return false;
            }
            throw e;
        }
    }

    /** Suspends the session's {@code max_join_size} if that rejects the statement. */
    private static List<List<String>> readColumnRows(BackendConnection home, TemporaryTableName name)
            throws QueryException {
        String sql = "SHOW FULL COLUMNS FROM " + name.toSql();
        try {
            return home.queryRows(sql);
        } catch (QueryException e) {
            if (e.getErrorNumber() != TOO_BIG_SELECT) {
                throw e;
            }
        }
        home.execute("SET sql_big_selects = ON");
        List<List<String>> rows = home.queryRows(sql);
        home.execute("SET sql_big_selects = OFF");
        return rows;
    }
}
