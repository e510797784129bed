package io.ringshift.query.execute;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.BatchException;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.route.GeneratedIds;
import io.ringshift.query.route.ParentChecks;
import io.ringshift.query.route.RouteResult;
import io.ringshift.query.route.ShardKeyValue;
import io.ringshift.query.route.SingleKeyEnforcer;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.VariableUsage;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Executes a batch. Consecutive single-shard statements are grouped into one batch per shard, in their original
 * order; the shards run in parallel.
 */
final class BatchExecutor {
    /** Bounded because a cutover must wait for all statements of a group. */
    private static final int MAX_GROUP_SIZE = 1000;
    /** The errors that fail one statement, and leave its transaction usable. */
    private static final Set<QueryException.Kind> STATEMENT_ERROR_KINDS =
            Set.of(QueryException.Kind.GENERAL, QueryException.Kind.SYNTAX, QueryException.Kind.CONSTRAINT);

    private final Router router;
    private final ClientSession session;
    private final List<BoundStatement> statements;
    private final ExecutionContext execution;
    private final long[] updateCounts;
    private final List<List<Long>> keys;
    private final long[] insertIds;
    private final List<RouteResult> routings = new ArrayList<>();

    /** The first statement that has not been sent. */
    private int nextIndex;

    /** The statements below this index are sent one by one, because one of them has a duplicate ID. */
    private int sendIndividuallyUntil;
    /** The first statement whose commit waits for the check of its IDs, if there is one. */
    private int firstUncommitted = Integer.MAX_VALUE;

    /** Whether a failed check of IDs undoes the current group, and nothing before it. */
    private boolean isGroupUndoable;

    private volatile @Nullable QueryException failure;
    private volatile boolean stopped;

    BatchExecutor(Router router, ClientSession session, List<BoundStatement> statements, ExecutionContext execution) {
        this.router = router;
        this.session = session;
        this.statements = statements;
        this.execution = execution;
        this.updateCounts = new long[statements.size()];
        this.insertIds = new long[statements.size()];
        this.keys = new ArrayList<>(Collections.nCopies(statements.size(), List.of()));
        Arrays.fill(updateCounts, BatchException.FAILED);
    }

    /**
     * Like Connector/J, continues after a failed statement, unless the failure ended the transaction or was a timeout.
     */
    QueryResult run() throws QueryException {
        while (nextIndex < statements.size() && !stopped) {
            try {
                if (nextIndex < sendIndividuallyUntil
                        || mustRunIndividually(statements.get(nextIndex))
                        || session.needsOwnChanges(statements.get(nextIndex))
                        || !sendNextGroup()) {
                    sendIndividually(nextIndex++);
                }
            } catch (QueryException e) {
                Arrays.fill(updateCounts, Math.min(firstUncommitted, nextIndex), nextIndex, BatchException.FAILED);
                if (isGroupUndoable && e instanceof ExplicitIdCheck.DuplicateIdException) {
                    // A concurrent insert has taken an ID, and only that statement must fail.
                    sendIndividuallyUntil = nextIndex;
                    nextIndex = firstUncommitted;
                } else {
                    failure = e;
                    stopped = true;
                }
            }
            firstUncommitted = Integer.MAX_VALUE;
            isGroupUndoable = false;
        }
        QueryException error = failure;
        if (error != null) {
            throw new BatchException(error, Arrays.copyOf(updateCounts, nextIndex));
        }
        return new QueryResult(
                Arrays.stream(updateCounts).mapToObj(QueryResult.Result::of).toList(),
                keys.stream().flatMap(List::stream).toList(),
                0,
                List.of());
    }

    private boolean sendNextGroup() throws QueryException {
        return session.getState()
                .runWithUserVariables(VariableUsage.NONE, () -> session.runWrite(execution, this::sendGroup));
    }

    private boolean mustRunIndividually(BoundStatement statement) {
        TokenizedStatement text = statement.text();
        return !ClientSession.DML_VERBS.contains(text.getVerb())
                || session.getState().needsRunner(text)
                || session.hasPinnedState()
                || session.needsSchemaResolution(text);
    }

    private void sendIndividually(int index) {
        try {
            if (index > 0) {
                session.getState().diagnostics.recordUpdateCount(updateCounts[index - 1]);
            }
            QueryResult result = session.run(statements.get(index), execution);
            updateCounts[index] = result.getCount();
            keys.set(index, result.keys());
        } catch (QueryException e) {
            failure = e;
            stopped = e.getErrorNumber() == 0
                    || !STATEMENT_ERROR_KINDS.contains(e.getKind())
                    || !router.backend.continuesBatchOnError();
        }
    }

    /** Returns false if the next statement needs several shards. */
    private boolean sendGroup(ShardedTransaction transaction, StatementExecutor executor) throws QueryException {
        ShardConnections route =
                transaction.acquireConnections(topology -> routeGroup(transaction, executor, topology));
        if (routings.isEmpty()) {
            return false;
        }
        int first = nextIndex;
        List<ExplicitIdCheck> idChecks;
        boolean autoCommits = transaction.isAutoCommit();
        try {
            idChecks = ExplicitIdCheck.checkBeforeWrite(executor, route.topology(), routings);
        } catch (ExplicitIdCheck.DuplicateIdException duplicate) {
            sendIndividuallyUntil = first + routings.size();
            return false;
        }
        if (!idChecks.isEmpty()) {
            // A savepoint would cost a transaction on one shard a round trip.
            isGroupUndoable = autoCommits || route.connections().size() > 1;
            firstUncommitted = isGroupUndoable ? first : 0;
        }
        ShardedTransaction.AtomicStep<Boolean> step = () -> {
            writeGroup(route, executor, autoCommits);
            ExplicitIdCheck.checkAfterWrite(idChecks, isGroupUndoable);
            return true;
        };
        return isGroupUndoable ? transaction.runAtomically(step) : step.run();
    }

    private void writeGroup(ShardConnections route, StatementExecutor executor, boolean autoCommits)
            throws QueryException {
        ShardedTransaction transaction = executor.transaction;
        int first = nextIndex;
        for (int i = 0; i < routings.size(); i++) {
            executor.recordDerivedTableWrites(statements.get(first + i), routings.get(i), route.topology());
        }
        executor.enlistShards(route, true);
        nextIndex += routings.size();
        routings.forEach(routing -> transaction.keyEnforcer.add(routing.writes()));
        ScatterExecutor.runOnShards(route.connections(), router.threadPool, shardConnection -> {
            sendToShard(shardConnection, route, first, transaction, executor);
            return true;
        });
        for (int i = first; i < nextIndex; i++) {
            if (updateCounts[i] != BatchException.FAILED) {
                executor.recordWrite(statements.get(i), routings.get(i - first), insertIds[i], updateCounts[i]);
            }
        }
        QueryException error = failure;
        if (error != null && transaction.isBroken()) {
            if (!autoCommits) {
                Arrays.fill(updateCounts, BatchException.FAILED);
            }
            throw error;
        }
    }

    /** Routes as many statements as can form one group. If one of them is rejected, none is sent. */
    private RoutingScope routeGroup(ShardedTransaction transaction, StatementExecutor executor, Topology topology)
            throws QueryException {
        routings.clear();
        SingleKeyEnforcer keyEnforcer = transaction.keyEnforcer.copy();
        for (int i = nextIndex;
                i < statements.size() && routings.size() < MAX_GROUP_SIZE && !mustRunIndividually(statements.get(i));
                i++) {
            RouteResult routing = executor.route(statements.get(i), topology, keyEnforcer);
            RoutingScope scope = routing.scope();
            boolean oneShard = (scope.slots() == null && scope.shards().size() <= 1)
                    || (!topology.isSplit() && executor.findRequiredKeyLookup(routing, topology) == null);
            // Writing the outbox messages requires a transaction.
            boolean needsOutboxTransaction = transaction.isAutoCommit()
                    && !topology.getDerivedTables().isEmpty()
                    && router.plans.getPlan(statements.get(i).text(), topology).updatesDerivedTables();
            if (!oneShard
                    || routing.coordination() != null
                    || (execution.returnGeneratedKeys && routing.ids().maySkipGeneratedIds())
                    || needsOutboxTransaction
                    || ParentChecks.forStatement(router.plans, statements.get(i), topology)
                            .needsPrecheck()
                    || (i > nextIndex && !isSameScopeKind(scope, routings.get(0).scope()))) {
                break;
            }
            routings.add(routing);
            if (!transaction.isAutoCommit()) {
                // An ID that the server has not generated yet counts as a distinct shard key.
                keyEnforcer.add(
                        routing.writes().serverGeneratedKey()
                                ? routing.writes().withKey(ShardKeyValue.of(Long.MIN_VALUE))
                                : routing.writes());
            }
        }
        if (routings.isEmpty() || !topology.isSplit()) {
            return routings.isEmpty() ? RoutingScope.HOME : routings.get(0).scope();
        }
        return RoutingScope.union(routings.stream().map(RouteResult::scope).toList());
    }

    /** Whether both are a slot, both a shard of a fixed layout, or both home. */
    private static boolean isSameScopeKind(RoutingScope scope, RoutingScope other) {
        return (scope.slot() < 0) == (other.slot() < 0)
                && scope.shards().isEmpty() == other.shards().isEmpty();
    }

    private void sendToShard(
            ShardConnection shardConnection,
            ShardConnections route,
            int first,
            ShardedTransaction transaction,
            StatementExecutor executor)
            throws QueryException {
        boolean isOnlyShard = route.connections().size() == 1;
        List<Integer> indexes = new ArrayList<>();
        List<ShardStatement> group = new ArrayList<>();
        for (int i = 0; i < routings.size(); i++) {
            RouteResult routing = routings.get(i);
            if (isOnlyShard || shardConnection.coversScope(routing.scope())) {
                ShardStatement outgoing = ParentChecks.forStatement(
                                router.plans, statements.get(first + i), route.topology())
                        .addChecks(shardConnection, routing.text().apply(shardConnection));
                if (!group.isEmpty()
                        && outgoing.parameters() != null
                        && !outgoing.sql().equals(group.get(0).sql())) {
                    flushGroup(shardConnection, indexes, group, first, transaction, executor);
                }
                indexes.add(first + i);
                group.add(outgoing);
                // In a multi-shard group, one shard's generated keys could not be ordered relative to those of the
                // others.
                if (needsSeparateReply(routing, executor)
                        || (execution.returnGeneratedKeys
                                && !isOnlyShard
                                && !routing.scope().shards().isEmpty())) {
                    flushGroup(shardConnection, indexes, group, first, transaction, executor);
                }
            }
        }
        flushGroup(shardConnection, indexes, group, first, transaction, executor);
    }

    /** A batch's generated keys do not identify the statement that produced each. */
    private boolean needsSeparateReply(RouteResult routing, StatementExecutor executor) {
        return execution.returnGeneratedKeys
                && !executor.hasDriverGeneratedKeys(routing)
                && !routing.ids().values().isEmpty();
    }

    private void flushGroup(
            ShardConnection shardConnection,
            List<Integer> indexes,
            List<ShardStatement> group,
            int first,
            ShardedTransaction transaction,
            StatementExecutor executor)
            throws QueryException {
        if (!group.isEmpty() && !stopped) {
            try {
                BackendConnection connection = BackendConnection.of(shardConnection);
                BackendConnection.BatchReply reply = connection.executeBatch(group, execution);
                recordUpdateCounts(indexes, reply.updateCounts());
                recordKeys(connection, reply, indexes, first, executor);
            } catch (QueryException e) {
                if (e instanceof BatchException batchError) {
                    recordUpdateCounts(indexes, batchError.getUpdateCounts());
                }
                QueryException error = transaction.handleError(shardConnection, e, true);
                if (!stopped) {
                    failure = error;
                    stopped = transaction.isBroken() || !canContinueAfter(e);
                }
            }
        }
        indexes.clear();
        group.clear();
    }

    private boolean canContinueAfter(QueryException error) {
        return error instanceof BatchException && error.getErrorNumber() != 0 && router.backend.continuesBatchOnError();
    }

    private void recordUpdateCounts(List<Integer> indexes, long[] replyCounts) {
        for (int i = 0; i < replyCounts.length; i++) {
            updateCounts[indexes.get(i)] = replyCounts[i];
        }
    }

    /** With {@code rewriteBatchedStatements}, the reply has no insert ID. */
    private long readInsertId(BackendConnection connection, BackendConnection.BatchReply reply, GeneratedIds ids)
            throws QueryException {
        if (reply.insertId() != -1) {
            return reply.insertId();
        } else if (execution.returnGeneratedKeys) {
            return reply.keys().stream().findFirst().orElse(0L);
        }
        return ids.generates() && ids.values().isEmpty() ? LastInsertId.readFromServer(connection) : 0;
    }

    private void recordKeys(
            BackendConnection connection,
            BackendConnection.BatchReply reply,
            List<Integer> indexes,
            int first,
            StatementExecutor executor)
            throws QueryException {
        int last = indexes.get(indexes.size() - 1);
        insertIds[last] =
                readInsertId(connection, reply, routings.get(last - first).ids());
        if (execution.returnGeneratedKeys
                && routings.get(last - first).ids().values().isEmpty()) {
            keys.set(last, reply.keys());
        } else if (needsSeparateReply(routings.get(last - first), executor) && insertIds[last] != 0) {
            keys.set(last, List.of(insertIds[last]));
        }
        for (int index : indexes) {
            if (executor.hasDriverGeneratedKeys(routings.get(index - first))) {
                keys.set(index, routings.get(index - first).ids().values());
            }
        }
    }
}
