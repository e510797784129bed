package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.mysql.DdlHeader;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.ddl.DdlStatement;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Rows;
import io.ringshift.query.result.Warning;
import io.ringshift.query.route.ParentChecks;
import io.ringshift.query.route.SingleKeyEnforcer;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.PendingSchemaChange;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Runs DDL for a session: on the home shard, or on every shard if it changes a registered table. */
record DdlHandler(Router router, ClientSession session, BoundStatement statement, ExecutionContext execution) {
    private static final int MSG_TYPE_COLUMN = 2;
    private static final int NOT_SUPPORTED_BY_ENGINE = 1031;
    private static final int TABLE_EXISTS = 1050;

    /** Like MySQL, first commits the open transaction, unless the DDL is rejected. */
    QueryResult run() throws QueryException {
        Topology topology = router.client.getTopology();
        StatementPlan.Access access =
                router.plans.getPlan(statement.text(), topology).access();
        DdlStatement ddl = access instanceof StatementPlan.RegisteredTableDdl tableDdl
                ? new DdlStatement(statement, tableDdl.table(), tableDdl.name())
                : findPendingTriggerDrop(topology);
        if (ddl != null && DdlStatement.togglesKeys(statement.text(), ddl.name())) {
            // Registered tables use InnoDB, for which the statement only commits.
            session.endTransaction(true);
            String message = "Table storage engine for '" + ddl.table().name() + "' doesn't have this option";
            return QueryResult.of(0, List.of(new Warning("Note", message, "HY000", NOT_SUPPORTED_BY_ENGINE)));
        }
        router.statementRouter.route(statement, topology, new SingleKeyEnforcer(() -> null));
        if (!router.checksForeignKeys(session.getSessionVariables())) {
            ParentChecks.requireNoOrphans(router.plans, statement, topology);
        }
        session.endTransaction(true);
        try {
            if (ddl != null && !session.isReadOnly()) {
                return ddl.getKind() == DdlStatement.Kind.CREATE_TABLE ? createOnAllShards(ddl) : runOnAllShards(ddl);
            }
            return runOnHome(access instanceof StatementPlan.ShardedView);
        } catch (RingshiftException e) {
            throw new QueryException(
                    QueryException.Kind.GENERAL,
                    e.getMessage() + " Run the statement again to complete it on every shard.",
                    e);
        }
    }

    /** A DROP TRIGGER that was interrupted after its last shard names a trigger that the catalog no longer has. */
    private @Nullable DdlStatement findPendingTriggerDrop(Topology topology) {
        TokenizedStatement text = statement.text();
        PendingSchemaChange change = topology.getSchemaChange();
        TokenizedStatement.Span name = DdlStatement.findName(text);
        return change == null
                        || name == null
                        || DdlStatement.Kind.of(text) != DdlStatement.Kind.DROP_TRIGGER
                        || !change.statement().equals(text.getSourceText(new TokenizedStatement.Span(0, text.size())))
                ? null
                : topology.findRegisteredTable(change.table())
                        .map(table -> new DdlStatement(statement, table, name))
                        .orElse(null);
    }

    private QueryResult runOnHome(boolean definesShardedView) throws QueryException {
        QueryResult result;
        try (ShardedTransaction ddlTransaction = session.openTransaction(true, session.isReadOnly(), null)) {
            result = session.createExecutor(ddlTransaction, execution).run(statement);
        }
        if (definesShardedView && router.client.getTopology().isSplit()) {
            // Makes all clients reload the schema. With a replaced definition, they could read only the home shard's
            // rows.
            router.store.update(current -> current.getSchemaChange() != null
                    ? current
                    : current.next(draft -> draft.freeze(null).schemaChange(null)));
        }
        router.plans.refresh(System.nanoTime(), router.client.getTopology());
        return result;
    }

    private QueryResult createOnAllShards(DdlStatement ddl) throws QueryException {
        Topology topology = router.store.read();
        TableRule table = ddl.table();
        PendingSchemaChange change = topology.getSchemaChange();
        boolean isResumed = change != null
                && change.table().equals(table.name())
                && DdlHeader.of(change.statement()).is("CREATE", "TABLE");
        if (!isResumed
                && DdlExecutor.readObjects(router, topology.getHomeShard(), table)
                        .exists()) {
            // Not sent to the home shard, where it would create the table if a DROP TABLE ran first.
            String message = "Table '" + table.name() + "' already exists";
            if (!statement.text().getToken(2).is("IF")) {
                throw new QueryException(QueryException.Kind.SYNTAX, message, "42S01", TABLE_EXISTS, null);
            }
            return QueryResult.of(0, List.of(new Warning("Note", message, "42S01", TABLE_EXISTS)));
        }
        QueryResult result = runOnAllShards(ddl);
        AutoIncrementColumn id = table.autoId();
        if (id != null && ddl.findFirstId() > 1 && (topology.isSplit() || table.generatesSlotIds())) {
            router.autoIds.skipPast(table, Math.min(ddl.findFirstId() - 1, id.limit()));
        }
        return result;
    }

    private QueryResult send(BackendConnection connection, ShardStatement outgoing) throws QueryException {
        router.sessionVariableApplier.apply(connection, session.getSessionVariables(), null);
        return connection.execute(outgoing, execution);
    }

    private QueryResult runOnAllShards(DdlStatement ddl) throws QueryException {
        List<QueryResult> results = new ArrayList<>(List.of(QueryResult.EMPTY));
        Topology updatedTopology = new DdlExecutor(router, ddl)
                .run((connection, outgoing) -> results.add(send(connection, outgoing)), this::send);
        router.plans.refresh(System.nanoTime(), updatedTopology);
        QueryResult last = results.get(results.size() - 1);
        return last.getCount() < 0
                ? results.stream().filter(DdlHandler::hasErrorRow).findFirst().orElse(last)
                : QueryResult.sumUpdateCounts(results);
    }

    /** {@code OPTIMIZE} and {@code ANALYZE} return an error, such as a lock timeout, as a row of their result. */
    private static boolean hasErrorRow(QueryResult result) {
        return result.results().get(0).rows() instanceof Rows.Buffered rows
                && rows.values().stream()
                        .map(row -> new String(row[MSG_TYPE_COLUMN], UTF_8))
                        .anyMatch("error"::equalsIgnoreCase);
    }
}
