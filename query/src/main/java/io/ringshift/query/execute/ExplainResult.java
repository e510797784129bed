package io.ringshift.query.execute;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.query.backend.ConnectionScope;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.route.RouteResult;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.Fingerprint;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * The route that a statement would take.
 *
 * @param slots the number of slots that it can access; 0 if it uses no table of the ring
 * @param parts the per-shard statements; empty if the driver handles the statement itself
 * @param warnings the tables that it can read whole; before the first cutover, those that it could read afterwards
 */
public record ExplainResult(Fingerprint fingerprint, int slots, List<Part> parts, List<String> warnings) {
    /** What one shard would be sent. */
    public record Part(String shard, String sql) {}

    public static ExplainResult of(ClientSession session, BoundStatement written) throws QueryException {
        Fingerprint fingerprint = written.text().getFingerprint();
        if (SessionStatementHandler.canHandle(written.text()) || SessionStateRunner.hasHandler(written.text())) {
            return new ExplainResult(fingerprint, 0, List.of(), List.of());
        }
        return explain(fingerprint, session.getRouter(), new SessionStateRunner(session).substituteValues(written));
    }

    private static ExplainResult explain(Fingerprint fingerprint, Router router, BoundStatement original)
            throws QueryException {
        BoundStatement statement;
        try (ShardedTransaction lookup = new ShardedTransaction(router, true, true, null)) {
            statement = IndexLookup.addKeyPredicate(
                    router,
                    original,
                    new StatementExecutor(
                                    router, lookup, Map.of(), new LastInsertId(), ExecutionContext.createDefault())
                            ::queryWithoutSnapshot);
        }
        AtomicReference<@Nullable RouteResult> routed = new AtomicReference<>();
        try (ConnectionScope connections = new ConnectionScope(router.client.begin())) {
            ShardConnections route = connections.acquire(topology -> {
                RouteResult routing = router.statementRouter
                        .withoutIdGeneration()
                        .route(statement, topology, router.createKeyEnforcer());
                routed.set(routing);
                return routing.scope();
            });
            RouteResult routing = Objects.requireNonNull(routed.get());
            if (routing.postProcessing() instanceof PostProcessing.Gather gather) {
                return explainGather(
                        fingerprint,
                        router,
                        connections,
                        route.connections().get(0).shard(),
                        gather);
            } else if (routing.coordination() == null) {
                return new ExplainResult(
                        fingerprint,
                        countSlots(routing.scope()),
                        createParts(route, routing),
                        findWarningsAfterSplit(router, statement, route.topology()));
            }
        }
        return explainCoordinatedWrite(
                fingerprint,
                router,
                Objects.requireNonNull(Objects.requireNonNull(routed.get()).coordination()));
    }

    private static List<String> findWarningsAfterSplit(Router router, BoundStatement statement, Topology topology)
            throws QueryException {
        try {
            return !topology.isSplit()
                            && statement.text().isQuery()
                            && router.statementRouter
                                            .routeAsIfSplit(statement, topology)
                                            .postProcessing()
                                    instanceof PostProcessing.Gather gather
                    ? gather.findWarnings()
                    : List.of();
        } catch (UnsupportedStatementException e) {
            return List.of("The statement would fail after the first cutover: " + e.getReason());
        }
    }

    /** Shows the write's query. The shards that it then writes depend on that query's rows. */
    private static ExplainResult explainCoordinatedWrite(
            Fingerprint fingerprint, Router router, RouteResult.Coordination coordination) throws QueryException {
        ShardStatement query;
        try (ShardedTransaction unused = new ShardedTransaction(router, true, true, null)) {
            query = CoordinatedWriteExecutor.findQuery(
                    new StatementExecutor(
                            router, unused, Map.of(), new LastInsertId(), ExecutionContext.createDefault()),
                    coordination);
        }
        ExplainResult read = query == null ? null : explain(fingerprint, router, router.plans.bind(query));
        List<Part> parts = new ArrayList<>(read == null ? List.of() : read.parts());
        parts.add(new Part(
                "(by key)",
                coordination.statement().text().getVerb() + " of the rows that were read, each on its own shard"));
        return new ExplainResult(
                fingerprint, countSlots(RoutingScope.ALL_SLOTS), parts, read == null ? List.of() : read.warnings());
    }

    private static ExplainResult explainGather(
            Fingerprint fingerprint,
            Router router,
            ConnectionScope connections,
            Shard home,
            PostProcessing.Gather gather)
            throws QueryException {
        List<Part> parts = new ArrayList<>();
        List<ShardStatement> tables = new ArrayList<>();
        int slots = 0;
        for (int i = 0; i < gather.parts().size(); i++) {
            PostProcessing.Part part = gather.parts().get(i);
            SqlRewriter query = new SqlRewriter(router.plans.bind(part.query()));
            if (!part.keyFilters().isEmpty()) {
                query.addCondition(ShardStatement.join(
                        " AND ",
                        part.keyFilters().stream()
                                .map(filter -> filter.toCondition(
                                        ShardStatement.of("keys of query " + (filter.sourceIndex() + 1))))
                                .toList()));
            }
            RouteResult routing =
                    router.statementRouter.routePart(router.plans.bind(query.build()), router.client.getTopology());
            slots = Math.max(slots, countSlots(routing.scope()));
            parts.addAll(createParts(connections.acquire(topology -> routing.scope()), routing));
            if (!part.isKeyQuery()) {
                tables.add(ShardStatement.of("(rows of query " + (i + 1) + ")"));
            }
        }
        parts.add(new Part(
                home.name(), gather.finalQueryBuilder().build(home, tables).sql()));
        return new ExplainResult(fingerprint, slots, parts, gather.findWarnings());
    }

    private static int countSlots(RoutingScope scope) {
        SlotSet slots = scope.slots();
        return slots != null ? slots.size() : scope.slot() < 0 ? 0 : 1;
    }

    private static List<Part> createParts(ShardConnections route, RouteResult routing) {
        return route.connections().stream()
                .map(shardConnection -> new Part(
                        shardConnection.shard().name(),
                        routing.text().apply(shardConnection).sql()))
                .toList();
    }
}
