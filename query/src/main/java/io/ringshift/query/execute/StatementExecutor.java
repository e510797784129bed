package io.ringshift.query.execute;

import com.google.common.collect.Iterables;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.plan.WriteTable;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Rows;
import io.ringshift.query.result.Warning;
import io.ringshift.query.route.GeneratedIds;
import io.ringshift.query.route.LockingClauses;
import io.ringshift.query.route.ParentChecks;
import io.ringshift.query.route.RouteResult;
import io.ringshift.query.route.RouteStrategy;
import io.ringshift.query.route.ShardKeyValue;
import io.ringshift.query.route.SingleKeyEnforcer;
import io.ringshift.query.route.StatementRouter;
import io.ringshift.query.route.UpsertGuard;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Executes one statement of a transaction on its shards, and combines their results. */
final class StatementExecutor {
    /** Enough to halve the largest insert down to one row, and then to move that row. */
    private static final int MAX_STEP_DEPTH = 32;

    final Router router;
    final ShardedTransaction transaction;
    final ExecutionContext execution;

    final Map<String, Object> sessionVariables;
    final LastInsertId lastInsertId;
    private StatementRouter statementRouter;
    /** The number of statements of which this one is a step. */
    private int stepDepth;
    /** The query whose locking clauses apply to the parts that this executor sends. */
    private PostProcessing.@Nullable Gather lockingGather;
    /** The results that a step has read. Null for a statement of the application. */
    private @Nullable List<MergedResultStream> openedStreams;

    @FunctionalInterface
    private interface RouteFunction {
        RouteResult apply(Topology topology) throws QueryException;
    }

    /** A statement whose connections are ready. */
    private record AcquiredRoute(RouteResult routing, ShardConnections route) {}

    StatementExecutor(
            Router router,
            ShardedTransaction transaction,
            Map<String, Object> sessionVariables,
            LastInsertId lastInsertId,
            ExecutionContext execution) {
        this.router = router;
        this.transaction = transaction;
        this.sessionVariables = sessionVariables;
        this.lastInsertId = lastInsertId;
        this.execution = execution;
        this.statementRouter = router.statementRouter;
    }

    /** Returns the executor for one step of this executor's statement, which must run in {@link #runAtomically}. */
    StatementExecutor createStep(boolean returnKeys) throws QueryException {
        if (stepDepth == MAX_STEP_DEPTH) {
            throw new UnsupportedStatementException(
                    "Cannot reduce the statement's shard keys or IDs to literals. Compute them in the application.");
        }
        StatementExecutor step = new StatementExecutor(
                router, transaction, sessionVariables, new LastInsertId(), execution.createStep(returnKeys));
        step.stepDepth = stepDepth + 1;
        step.openedStreams = new ArrayList<>();
        return step;
    }

    private StatementExecutor copy() {
        StatementExecutor copy = new StatementExecutor(router, transaction, sessionVariables, lastInsertId, execution);
        copy.stepDepth = stepDepth;
        copy.openedStreams = openedStreams;
        return copy;
    }

    StatementExecutor withStrategy(RouteStrategy strategy) {
        StatementExecutor copy = copy();
        copy.statementRouter = router.statementRouter.withStrategy(strategy);
        return copy;
    }

    private StatementExecutor withLocksOf(PostProcessing.Gather gather) {
        StatementExecutor copy = copy();
        copy.lockingGather = gather.original().locksRows() ? gather : null;
        return copy;
    }

    /** Undoes all writes of {@code step} if it throws. The failure of a step fails its statement, which undoes it. */
    <T> T runAtomically(ShardedTransaction.AtomicStep<T> step) throws QueryException {
        return stepDepth > 0 ? step.run() : transaction.runAtomically(step);
    }

    /** Returns the warnings of all results that this step has read to their end. */
    List<Warning> getStreamWarnings() {
        return Objects.requireNonNull(openedStreams).stream()
                .flatMap(stream -> stream.getWarnings().stream())
                .toList();
    }

    private MergedResultStream recordStream(MergedResultStream stream) {
        if (openedStreams != null) {
            openedStreams.add(stream);
        }
        return stream;
    }

    /** Returns the columns of {@code query}, without reading a row. */
    List<ResultColumn> describeQuery(BoundStatement query) throws QueryException {
        ShardConnection home = acquireHomeConnection();
        return send(home, statementRouter.createDescribeQuery(query, home.shard(), router.client.getTopology()), false)
                .getBufferedRows()
                .columns();
    }

    /** Throws the error that the server finds in {@code outgoing} before it would run it. */
    void validate(ShardConnection shardConnection, ShardStatement outgoing) throws QueryException {
        transaction.applySessionVariables(shardConnection, sessionVariables);
        try {
            BackendConnection.of(shardConnection).validate(outgoing.sql());
        } catch (QueryException e) {
            throw transaction.handleError(shardConnection, e, false);
        }
    }

    /** Routes a statement that the transaction may run. */
    RouteResult route(BoundStatement statement, Topology topology, SingleKeyEnforcer keyEnforcer)
            throws QueryException {
        RouteResult routing = statementRouter.route(statement, topology, keyEnforcer);
        if (routing.effect() != StatementPlan.Effect.READ) {
            transaction.requireWritable();
            if (!router.checksForeignKeys(sessionVariables)) {
                ParentChecks.requireNoOrphans(router.plans, statement, topology);
            }
            return UpsertGuard.apply(routing, statement, router.plans, topology);
        }
        return routing;
    }

    private AcquiredRoute acquireRoute(RouteFunction routeFunction) throws QueryException {
        RouteResult[] routed = new RouteResult[1];
        ShardConnections route = transaction.acquireConnections(topology -> {
            routed[0] = routeFunction.apply(topology);
            return routed[0].scope();
        });
        return new AcquiredRoute(routed[0], route);
    }

    private AcquiredRoute acquirePartRoute(BoundStatement query) throws QueryException {
        AcquiredRoute acquired = acquireRoute(topology -> router.statementRouter.routePart(query, topology));
        query.text().checkHeapForShards(acquired.route().connections().size());
        return acquired;
    }

    void enlistShards(ShardConnections route, boolean writes) throws QueryException {
        for (ShardConnection shardConnection : route.connections()) {
            execution.recordShard(shardConnection.shard());
            // Before the first cutover, no statement is guaranteed to be read-only.
            transaction.enlist(
                    shardConnection,
                    sessionVariables,
                    writes || !route.topology().isSplit());
        }
    }

    QueryResult run(BoundStatement original) throws QueryException {
        BoundStatement statement = transaction.canUseLookupIndexes()
                ? IndexLookup.addKeyPredicate(router, original, this::queryWithoutSnapshot)
                : original;
        AcquiredRoute acquired = acquireRoute(topology -> route(statement, topology, transaction.keyEnforcer));
        RouteResult routing = acquired.routing();
        ShardConnections route = acquired.route();
        if (routing.coordination() != null) {
            return CoordinatedWriteExecutor.run(
                    this, routing, route.connections().get(0));
        }
        statement.text().checkHeapForShards(route.connections().size());
        PostProcessing.KeyLookupStep keyLookup = findRequiredKeyLookup(routing, route.topology());
        if (keyLookup != null && route.topology().isSplit()) {
            // It repeats the statement if that finds no row.
            execution.disableForwarding();
            return new ShardKeyLookup(this, keyLookup).run(statement);
        } else if (keyLookup != null) {
            new ShardKeyLookup(this, keyLookup).reportIfUnsupportedAfterSplit(statement, route.topology());
        }
        if (routing.effect() != StatementPlan.Effect.READ
                || statement.text().getVerb().equals("CALL")) {
            return executeWrite(statement, routing, route);
        }
        if (routing.postProcessing() instanceof PostProcessing.Gather gather
                && gather.parts().size() > 1) {
            transaction.useConsistentSnapshot();
        }
        enlistShards(route, false);
        ShardConnection first = route.connections().get(0);
        if (!(routing.postProcessing() instanceof PostProcessing.Merge merge)) {
            QueryResult result = send(first, routing.text().apply(first), false);
            return routing.postProcessing() instanceof PostProcessing.Gather gather
                    ? new GatherExecutor(withLocksOf(gather), gather).run(result)
                    : result;
        }
        TokenizedStatement text = statement.text();
        boolean forwards = execution.mayForwardReply()
                && !text.mayUseLastInsertId
                && (text.isQuery() || text.getVerb().equals("TABLE"));
        boolean streams = execution.fetchMode == ExecutionContext.FetchMode.STREAM
                && text.isQuery()
                && !forwards
                && !text.hasKeyword("INTO");
        if (route.connections().size() > 1 || !merge.equals(PostProcessing.CONCATENATE) || streams) {
            return executeRead(route, routing, merge);
        }
        execution.beginFinalStatement(forwards);
        try {
            return send(first, routing.text().apply(first), false);
        } finally {
            execution.endFinalStatement();
        }
    }

    /**
     * Returns the shard key lookup that must run first, or null. Before the first cutover, one runs only if its key
     * could get the statement rejected.
     */
    PostProcessing.@Nullable KeyLookupStep findRequiredKeyLookup(RouteResult routing, Topology topology) {
        return routing.postProcessing() instanceof PostProcessing.KeyLookupStep keyLookup
                        && (topology.isSplit()
                                || keyLookup.setsKey()
                                || !(transaction.isAutoCommit() || transaction.keyEnforcer.allowsMultipleKeys()))
                ? keyLookup
                : null;
    }

    QueryResult send(ShardConnection shardConnection, ShardStatement outgoing, boolean writes) throws QueryException {
        try {
            return BackendConnection.of(shardConnection).execute(outgoing, execution);
        } catch (QueryException e) {
            throw transaction.handleError(shardConnection, e, writes);
        }
    }

    private QueryResult executeRead(ShardConnections route, RouteResult routing, PostProcessing.Merge merge)
            throws QueryException {
        if (execution.expectedResult == ExecutionContext.ExpectedResult.COUNT) {
            throw new QueryException("executeUpdate() cannot run a statement that returns rows.", "01S03", 0);
        }

        execution.beginMergedQuery(route.connections().size());
        try {
            return toResult(MergedResultStream.open(route, routing, merge, execution.limits.maxRows(), this));
        } finally {
            execution.endFinalStatement();
        }
    }

    /** Returns a small result in memory, and a large one as a stream. */
    QueryResult toResult(MergedResultStream merged) throws QueryException {
        recordStream(merged);
        if (!merged.isFullyRead() && execution.fetchMode != ExecutionContext.FetchMode.ALL) {
            return QueryResult.of(transaction.startStreaming(merged), List.of());
        }
        try (merged) {
            List<byte[][]> rows = new ArrayList<>();
            for (byte[][] row = merged.nextRow(); row != null; row = merged.nextRow()) {
                rows.add(row);
            }
            return QueryResult.of(new Rows.Computed(merged.columns, rows), merged.getWarnings());
        }
    }

    /** Sends a {@link PostProcessing.Part}. */
    MergedResultStream openPartQuery(BoundStatement query, long maxRows) throws QueryException {
        AcquiredRoute acquired = acquirePartRoute(
                lockingGather == null ? query : router.plans.bind(LockingClauses.lockPart(lockingGather, query)));
        enlistShards(acquired.route(), false);
        return recordStream(MergedResultStream.open(
                acquired.route(), acquired.routing(), PostProcessing.CONCATENATE, maxRows, this));
    }

    /** Sends a query that takes no lock, and starts no snapshot on the shards that the transaction has yet to use. */
    MergedResultStream queryWithoutSnapshot(BoundStatement query) throws QueryException {
        AcquiredRoute acquired = acquirePartRoute(query);
        for (ShardConnection shardConnection : acquired.route().connections()) {
            transaction.applySessionVariables(shardConnection, sessionVariables);
        }
        return MergedResultStream.open(acquired.route(), acquired.routing(), PostProcessing.CONCATENATE, 0, this);
    }

    ShardConnection acquireHomeConnection() throws QueryException {
        ShardConnections route = transaction.acquireConnections(topology -> RoutingScope.HOME);
        enlistShards(route, false);
        return route.connections().get(0);
    }

    String getSqlMode() {
        return sessionVariables
                .getOrDefault("sql_mode", router.plans.getServerSettings().sqlMode())
                .toString();
    }

    private QueryResult executeWrite(BoundStatement statement, RouteResult routing, ShardConnections route)
            throws QueryException {
        List<ExplicitIdCheck> idChecks;
        try {
            idChecks = ExplicitIdCheck.checkBeforeWrite(this, route.topology(), List.of(routing));
        } catch (ExplicitIdCheck.DuplicateIdException duplicate) {
            return IdConflictResolver.run(this, statement, routing, route.topology(), duplicate);
        }
        boolean isMultiShard = route.connections().size() > 1;
        // On one shard, the lookup would be an added round trip, unless the application has asked for its result.
        boolean looksUpIds =
                routing.ids().maySkipGeneratedIds() && (isMultiShard || stepDepth > 0 || execution.returnGeneratedKeys);
        ShardedTransaction.AtomicStep<QueryResult> write = () -> {
            List<QueryResult> shardResults = sendToShards(statement, routing, route, idChecks);
            QueryResult result = isMultiShard ? QueryResult.sumUpdateCounts(shardResults) : shardResults.get(0);
            RouteResult written =
                    looksUpIds ? routing.withIds(findInsertedIds(statement, routing, route.topology())) : routing;
            recordWrite(statement, written, result.insertId(), result.getCount());
            if (written.ids().firstGenerated() != 0 && written.ids().writesAllRows()) {
                result = result.withInsertId(written.ids().getReportedInsertId());
            } else if (isMultiShard
                    && !written.ids().explicit().isEmpty()
                    && written.ids().writesAllRows()) {
                // A server reports the last row's ID if it has generated none.
                result = result.withInsertId(
                        Iterables.getLast(written.ids().explicit()).id());
            }
            return hasDriverGeneratedKeys(written) || (looksUpIds && execution.returnGeneratedKeys)
                    ? result.withKeys(written.ids().values())
                    : result;
        };
        return isMultiShard || looksUpIds ? runAtomically(write) : write.run();
    }

    /** Returns the generated IDs of the rows that an insert has neither skipped nor turned into an update. */
    private GeneratedIds findInsertedIds(BoundStatement insert, RouteResult routing, Topology topology)
            throws QueryException {
        TableRule table = Objects.requireNonNull(
                WriteTable.of(TableRef.findAll(insert.text()).get(0), router.plans.getTableResolver(topology))
                        .rule());
        Set<Long> generatedIds = new HashSet<>(routing.ids().values());
        routing.ids().explicit().forEach(row -> generatedIds.remove(row.id()));
        return routing.ids()
                .retainInserted(new IdLookup(this, table, routing.scope())
                        .readUncommitted(generatedIds).stream()
                                .map(GeneratedIds.ExplicitId::id)
                                .collect(Collectors.toSet()));
    }

    private List<QueryResult> sendToShards(
            BoundStatement statement, RouteResult routing, ShardConnections route, List<ExplicitIdCheck> idChecks)
            throws QueryException {
        boolean isMultiShard = route.connections().size() > 1;
        ParentChecks parents = ParentChecks.forStatement(router.plans, statement, route.topology());
        if (recordDerivedTableWrites(statement, routing, route.topology()) || parents.needsPrecheck()) {
            transaction.deferCommit();
        }
        enlistShards(route, true);
        transaction.keyEnforcer.add(routing.writes());
        String timestamp = isMultiShard && StatementClock.isUsed(this, statement)
                ? StatementClock.read(this, route.connections().get(0))
                : null;
        List<QueryResult> shardResults =
                ScatterExecutor.runOnShards(route.connections(), router.threadPool, shardConnection -> {
                    ShardStatement outgoing = routing.text().apply(shardConnection);
                    return statement.text().getVerb().equals("CALL")
                            ? callProcedure(statement.text(), shardConnection, outgoing)
                            : sendWrite(
                                    shardConnection,
                                    timestamp == null
                                            ? outgoing
                                            : StatementClock.apply(router.plans.bind(outgoing), timestamp),
                                    parents,
                                    !isMultiShard && !statement.text().isQuery());
                });
        ExplicitIdCheck.checkAfterWrite(idChecks, isMultiShard || stepDepth > 0);
        return shardResults;
    }

    private QueryResult sendWrite(
            ShardConnection shardConnection, ShardStatement outgoing, ParentChecks parents, boolean isWholeAnswer)
            throws QueryException {
        ShardStatement precheck = parents.createPrecheck(shardConnection, outgoing);
        if (precheck != null) {
            send(shardConnection, precheck, true);
        }
        execution.beginFinalStatement(isWholeAnswer);
        try {
            return send(shardConnection, parents.addChecks(shardConnection, outgoing), true);
        } finally {
            execution.endFinalStatement();
        }
    }

    /**
     * Records in the transaction that the statement's triggers may enqueue outbox messages, and returns whether they
     * may.
     */
    boolean recordDerivedTableWrites(BoundStatement statement, RouteResult routing, Topology topology)
            throws QueryException {
        StatementPlan plan =
                topology.getDerivedTables().isEmpty() ? null : router.plans.getPlan(statement.text(), topology);
        // A trigger, a view or a routine may write the source of a mirror, unseen by the plan.
        if (plan != null
                && (plan.updatesDerivedTables()
                        || topology.getDerivedTables().stream().anyMatch(TableRule::isDerived))) {
            router.derivedTableUpdater.startRelay();
        }
        if (plan == null || !plan.updatesDerivedTables()) {
            return false;
        }
        transaction.recordDerivedTableWrite(
                plan.access() instanceof StatementPlan.HomeOnly ? RoutingScope.HOME : routing.scope());
        if (plan.access() instanceof StatementPlan.Unsupported) {
            // It runs only before the first cutover, and may write a broadcast table.
            transaction.recordDerivedTableWrite(RoutingScope.HOME);
        }
        return true;
    }

    /** Whether the keys to return are the driver's own rather than the server's. */
    boolean hasDriverGeneratedKeys(RouteResult routing) {
        return execution.returnGeneratedKeys
                && routing.ids().writesAllRows()
                && !routing.ids().values().isEmpty();
    }

    void recordWrite(BoundStatement statement, RouteResult routing, long insertId, long count) {
        if (routing.effect() == StatementPlan.Effect.WRITE) {
            lastInsertId.update(statement.text(), routing.ids(), insertId, count);
            if (routing.writes().serverGeneratedKey()) {
                transaction.keyEnforcer.add(routing.writes().withKey(ShardKeyValue.of(insertId)));
            }
        }
    }

    private QueryResult callProcedure(TokenizedStatement call, ShardConnection shardConnection, ShardStatement outgoing)
            throws QueryException {
        BackendConnection connection = BackendConnection.of(shardConnection);
        if (router.plans.getProgramLocks().mayAcquireLock(call)) {
            // An error or an early exit can skip the procedure's RELEASE_LOCK().
            connection.preventReuse();
        }
        execution.beginFinalStatement(true);
        try {
            return lastInsertId.callProcedure(connection, outgoing, execution);
        } catch (QueryException e) {
            throw transaction.handleError(shardConnection, e, true);
        } finally {
            execution.endFinalStatement();
            // Otherwise the connection's next borrower would inherit the procedure's open transaction.
            if (transaction.isAutoCommit() && connection.isInTransaction()) {
                transaction.markRollbackOnly(new UnsupportedStatementException(
                        "The procedure left a transaction open. Call it inside a transaction."));
                connection.setAutoCommit(false);
                connection.execute("ROLLBACK");
            }
        }
    }
}
