package io.ringshift.query.route;

import io.ringshift.cluster.ClusterClient;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.query.ddl.DdlStatement;
import io.ringshift.query.plan.CoordinatedWrite;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.plan.WriteTable;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.scatter.KeyLookupPlanner;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.InsertStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import org.jspecify.annotations.Nullable;

/**
 * Routes statements. Before the first cutover it sends all to the home shard, and reports those that would be rejected
 * afterwards.
 */
public record StatementRouter(
        PlanCache plans, @Nullable AutoIncrementGenerator autoIds, ClusterClient client, RouteStrategy strategy) {
    public StatementRouter(PlanCache plans, @Nullable AutoIncrementGenerator autoIds, ClusterClient client) {
        this(plans, autoIds, client, RouteStrategy.CHEAPEST);
    }

    public StatementRouter withStrategy(RouteStrategy newStrategy) {
        return new StatementRouter(plans, autoIds, client, newStrategy);
    }

    /** Returns a router that generates no IDs, for statements that will not be sent. */
    public StatementRouter withoutIdGeneration() {
        return new StatementRouter(plans, null, client);
    }

    /** {@code keyEnforcer} tracks the shard keys that the statement's transaction has written so far. */
    public RouteResult route(BoundStatement original, Topology topology, SingleKeyEnforcer keyEnforcer)
            throws QueryException {
        try {
            BoundStatement statement = rewrite(original, topology);
            StatementPlan plan = plans.getPlan(statement.text(), topology);
            if (keyEnforcer.isRestricted()
                    && (statement.text().getVerb().equals("CALL")
                            || statement.text().getToken(0).is("{"))) {
                throw new UnsupportedStatementException(
                        "An outbox handler cannot call a procedure, which could end the transaction and"
                                + " commit its writes separately from the deduplication record. Send the procedure's"
                                + " statements, or make it a function.");
            }
            if (plan.effect() == StatementPlan.Effect.DEFINE
                    && !(plan.access() instanceof StatementPlan.HomeOnly)
                    && topology.getJob() != null) {
                throw DdlStatement.createRebalanceInProgressError();
            }
            if (!topology.isSplit()
                    && plan.access() instanceof StatementPlan.ShardedInsert rows
                    && rows.table().slotId() != null) {
                return routeSlotIdInsert(statement, plan, rows, keyEnforcer);
            }
            if (!topology.isSplit() && !isCoordinatedSlotIdInsert(statement, plan, topology)) {
                return routeBeforeSplit(statement, statement, plan, topology, keyEnforcer);
            }
            RouteResult routing = routeAfterSplit(statement, plan, topology).withWrittenName(plan);
            keyEnforcer.check(routing.writes());
            return routing;
        } catch (RingshiftException e) {
            throw new QueryException(QueryException.Kind.GENERAL, e.getMessage() + " The statement was not sent.", e);
        }
    }

    /** IDs encode their slot even before the first cutover, so that these rows can be routed by ID afterwards. */
    private RouteResult routeSlotIdInsert(
            BoundStatement statement,
            StatementPlan plan,
            StatementPlan.ShardedInsert rows,
            SingleKeyEnforcer keyEnforcer)
            throws UnsupportedStatementException {
        RouteResult routing = new InsertRouter(statement, plan, rows, plans.getServerSettings())
                .route(autoIds)
                .withWrittenName(plan);
        try {
            keyEnforcer.check(routing.writes());
        } catch (UnsupportedStatementException error) {
            reportUnsupported(statement, error, keyEnforcer);
        }
        return new RouteResult(
                routing.effect(),
                RoutingScope.ALL_SLOTS,
                routing.writes(),
                routing.text(),
                routing.postProcessing(),
                routing.ids());
    }

    private boolean isCoordinatedSlotIdInsert(BoundStatement statement, StatementPlan plan, Topology topology) {
        if (!(plan.access() instanceof StatementPlan.Coordinated)
                || !(statement.text().isInsert() || statement.text().getVerb().equals("LOAD"))) {
            return false;
        }
        TableRule rule = WriteTable.of(TableRef.findAll(statement.text()).get(0), plans.getTableResolver(topology))
                .rule();
        return rule != null && rule.slotId() != null;
    }

    private void reportUnsupported(
            BoundStatement statement, UnsupportedStatementException error, SingleKeyEnforcer keyEnforcer)
            throws UnsupportedStatementException {
        if (keyEnforcer.isRestricted()) {
            throw error;
        }
        client.report(statement.text().normalizedSql, error.getReason());
    }

    /** Returns the route that the statement has after the first cutover, whether or not that has happened. */
    public RouteResult routeAsIfSplit(BoundStatement original, Topology topology) throws QueryException {
        BoundStatement statement = rewrite(original, topology);
        return routeAfterSplit(statement, plans.getPlan(statement.text(), topology), topology);
    }

    /** Routes a driver-generated query whose per-shard results need no merging. */
    public RouteResult routePart(BoundStatement part, Topology topology) throws QueryException {
        StatementPlan plan = plans.getPlan(part.text(), topology);
        if (plan.access() instanceof StatementPlan.Query query && query.keys().anchor() != null) {
            return new QueryRouter(part, plan, query, plans.getServerSettings()).routePart();
        } else if (plan.access() instanceof StatementPlan.HomeOnly) {
            return routeAfterSplit(part, plan, topology);
        }
        throw new UnsupportedStatementException(
                "Cannot analyze a part of this cross-shard query. Simplify its conditions.");
    }

    private BoundStatement rewrite(BoundStatement original, Topology topology) throws QueryException {
        boolean hasCommonTables =
                original.text().getToken(0).is("WITH") && original.text().isQuery();
        return withHintedKey(
                hasCommonTables
                        ? CommonTableRenamer.renameHidingTables(original, plans.getTableResolver(topology), plans)
                        : original,
                topology);
    }

    private BoundStatement withHintedKey(BoundStatement statement, Topology topology) throws QueryException {
        String key = statement.text().hints.key();
        if (key == null) {
            return statement;
        }
        if (plans.getPlan(statement.text(), topology).access() instanceof StatementPlan.Query query
                && query.keys().anchor() != null
                && ClauseRanges.outermost(statement.text()).end()
                        == statement.text().size()) {
            return plans.bind(KeyLookupPlanner.withKey(statement, query.keys().anchor(), ShardStatement.of(key)));
        }
        throw new UnsupportedStatementException(
                "The hint ringshift key= requires a single SELECT, UPDATE or DELETE whose sharded tables"
                        + " are joined on their keys.");
    }

    private RouteResult routeAfterSplit(BoundStatement statement, StatementPlan plan, Topology topology)
            throws QueryException {
        RouteResult routing = routeByAccess(statement, plan, topology);
        // The statement is routed again with the key that a lookup finds.
        if (statement.text().assignsUserVariable
                && !routing.runsOnOneServer()
                && !(routing.postProcessing() instanceof PostProcessing.KeyLookupStep)) {
            throw new UnsupportedStatementException(
                    "A statement that needs several shards cannot assign a user variable with :=, because each shard would have its own value."
                            + " Filter by one shard key with =, or use a window function or SELECT ... INTO.");
        }
        return routing;
    }

    private RouteResult routeByAccess(BoundStatement statement, StatementPlan plan, Topology topology)
            throws QueryException {
        if (plan.access() instanceof StatementPlan.Views || plan.inlinesDatabaseName()) {
            BoundStatement expanded = plans.bind(
                    plan.access() instanceof StatementPlan.Views views
                            ? TableNameRewriter.inlineViews(statement, views, plans)
                            : TableNameRewriter.inlineDatabaseName(
                                    statement, plans.getServerSettings().database()));
            return routeAfterSplit(expanded, plans.getPlan(expanded.text(), topology), topology);
        }
        if (plan.access() instanceof StatementPlan.Query query) {
            RouteResult routing = new QueryRouter(statement, plan, query, plans.getServerSettings()).route(strategy);
            return routing != null ? routing : routeCoordinated(statement, plan, topology);
        }
        if (plan.access() instanceof StatementPlan.Coordinated) {
            return routeCoordinated(statement, plan, topology);
        }
        if (plan.access() instanceof StatementPlan.ShardedInsert rows) {
            InsertRouter inserts = new InsertRouter(statement, plan, rows, plans.getServerSettings());
            return inserts.needsServerEvaluation()
                    ? routeCoordinated(statement, plan, topology)
                    : inserts.route(autoIds);
        }
        if (plan.access() instanceof StatementPlan.RegisteredTableDdl alters) {
            if (topology.isSplit()) {
                new DdlStatement(statement, alters.table(), alters.name()).validate(topology);
            }
            return routeToHome(statement, plan, RouteResult.getTableScope(alters.table()), WrittenKeys.NONE);
        }
        if (plan.access() instanceof StatementPlan.Unsupported unsupported) {
            throw new UnsupportedStatementException(unsupported.reason());
        }
        return routeToHome(
                statement,
                plan,
                RoutingScope.HOME,
                plan.effect() == StatementPlan.Effect.WRITE ? WrittenKeys.HOME : WrittenKeys.NONE);
    }

    private RouteResult routeCoordinated(BoundStatement statement, StatementPlan plan, Topology topology)
            throws QueryException {
        CoordinatedWrite write = CoordinatedWrite.plan(statement, plans.getTableResolver(topology));
        RouteResult pushedDown = write instanceof CoordinatedWrite.InsertSelect insert
                ? new InsertSelectRouter(statement, plan, insert, plans).route(topology)
                : null;
        return pushedDown != null
                ? pushedDown
                : new RouteResult(
                        plan.effect(),
                        RoutingScope.HOME,
                        WrittenKeys.MULTIPLE,
                        home -> TableNameRewriter.rewriteForShard(home.shard(), statement, plan)
                                .build(),
                        PostProcessing.CONCATENATE,
                        GeneratedIds.NONE,
                        new RouteResult.Coordination(statement, write));
    }

    /** Returns {@code statement} with the home shard's table names. */
    public ShardStatement rewriteForHome(BoundStatement statement, Topology topology) throws QueryException {
        return TableNameRewriter.rewriteForShard(
                        topology.getHomeShard(), statement, plans.getPlan(statement.text(), topology))
                .build();
    }

    /** Returns {@code statement} with the names that the tables have on {@code home}. */
    public ShardStatement rewriteForHome(BoundStatement statement, Shard home, Topology topology)
            throws QueryException {
        return TableNameRewriter.rewriteForShard(home, statement, plans.getPlan(statement.text(), topology))
                .build();
    }

    /** Returns the statement by which {@code home} describes the columns of {@code query}, without reading a row. */
    public ShardStatement createDescribeQuery(BoundStatement query, Shard home, Topology topology)
            throws QueryException {
        return LockingClauses.withLimitZero(
                query.text(), TableNameRewriter.rewriteForShard(home, query, plans.getPlan(query.text(), topology)));
    }

    /**
     * Before the first cutover, revalidates a write with the shard key that its lookup found, and returns the keys that
     * it writes.
     */
    public WrittenKeys validateWithKey(
            BoundStatement original, BoundStatement keyed, Topology topology, SingleKeyEnforcer keyEnforcer)
            throws QueryException {
        return routeBeforeSplit(original, keyed, plans.getPlan(keyed.text(), topology), topology, keyEnforcer)
                .writes();
    }

    private RouteResult routeBeforeSplit(
            BoundStatement original,
            BoundStatement statement,
            StatementPlan plan,
            Topology topology,
            SingleKeyEnforcer keyEnforcer)
            throws QueryException {
        try {
            WrittenKeys writes;
            PostProcessing postProcessing = PostProcessing.CONCATENATE;
            if (plan.access() instanceof StatementPlan.ShardedInsert rows) {
                InsertRouter inserts = new InsertRouter(statement, plan, rows, plans.getServerSettings());
                writes =
                        inserts.needsServerEvaluation() ? WrittenKeys.MULTIPLE : inserts.validateWithoutGeneratingIds();
            } else {
                RouteResult postSplitRoute = routeAfterSplit(statement, plan, topology);
                writes = postSplitRoute.writes();
                // A router without an ID generator routes statements that are not sent.
                if (postSplitRoute.postProcessing() instanceof PostProcessing.Gather gather && autoIds != null) {
                    gather.findWarnings()
                            .forEach(warning -> client.reportWarning(
                                    gather.original().getFingerprint().text(), warning));
                }
                if (postSplitRoute.postProcessing() instanceof PostProcessing.KeyLookupStep
                        && postSplitRoute.effect() == StatementPlan.Effect.WRITE) {
                    postProcessing = postSplitRoute.postProcessing();
                }
            }
            writes = writes.withTableName(plan.writtenName());
            keyEnforcer.check(writes);
            return routeToHome(statement, plan, RoutingScope.ALL_SLOTS, writes, postProcessing);
        } catch (UnsupportedStatementException error) {
            if (!(plan.access() instanceof StatementPlan.Unsupported unsupported && unsupported.isDdl())) {
                reportUnsupported(original, error, keyEnforcer);
            }
            return routeToHome(statement, plan, RoutingScope.ALL_SLOTS, WrittenKeys.NONE);
        }
    }

    private RouteResult routeToHome(
            BoundStatement statement, StatementPlan plan, RoutingScope scope, WrittenKeys writes) {
        return routeToHome(statement, plan, scope, writes, PostProcessing.CONCATENATE);
    }

    private RouteResult routeToHome(
            BoundStatement statement,
            StatementPlan plan,
            RoutingScope scope,
            WrittenKeys writes,
            PostProcessing postProcessing) {
        GeneratedIds ids = GeneratedIds.NONE;

        if (plan.access() instanceof StatementPlan.ShardedInsert rows) {
            ids = describeServerGeneratedIds(statement, rows.insert(), rows.idPosition());
        } else if (statement.text().isInsert() || statement.text().getVerb().equals("LOAD")) {
            ids = plan.access() instanceof StatementPlan.HomeOnly home
                    ? describeServerGeneratedIds(statement, home.insert(), home.idPosition())
                    : describeServerGeneratedIds(statement, null, -1);
        }
        return new RouteResult(
                plan.effect(),
                scope,
                writes,
                shardConnection -> TableNameRewriter.rewriteForShard(shardConnection.shard(), statement, plan)
                        .build(),
                postProcessing,
                ids);
    }

    private GeneratedIds describeServerGeneratedIds(
            BoundStatement statement, @Nullable InsertStatement insert, int idPosition) {
        return insert == null
                ? GeneratedIds.fromServer(true, true)
                : InsertRouter.describeServerGeneratedIds(statement, insert, idPosition, plans.getServerSettings());
    }
}
