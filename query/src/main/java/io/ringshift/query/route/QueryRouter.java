package io.ringshift.query.route;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.ShardKeyAnalyzer;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.scatter.AggregationPlanner;
import io.ringshift.query.scatter.FullText;
import io.ringshift.query.scatter.GatherPlanner;
import io.ringshift.query.scatter.KeyLookupPlanner;
import io.ringshift.query.scatter.MergeSortPlanner;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.scatter.Volatility;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Routes a SELECT, UPDATE or DELETE on sharded tables, by the cheapest strategy that returns the same result as a
 * single server.
 */
record QueryRouter(
        BoundStatement statement, StatementPlan plan, StatementPlan.Query query, SchemaCatalog.ServerSettings server) {
    /** Returns null for a write that the shards cannot run by themselves. */
    @Nullable
    RouteResult route(RouteStrategy strategy) throws UnsupportedStatementException {
        TokenizedStatement text = statement.text();
        if (plan.effect() == StatementPlan.Effect.READ
                && (strategy == RouteStrategy.GATHER
                        || (text.anyMatch(i -> Volatility.readsHomeState(text, i)) && !text.locksRows()))) {
            return routeGather(null);
        }
        Set<ShardKeyValue> matchedKeys = findSingleKey();
        if (matchedKeys != null) {
            return changesKey(matchedKeys) ? null : routeToSingleKey(matchedKeys);
        }
        FullText.rejectRelevance(text, query.getQualifiedKeyName());
        ShardKeyAnalyzer.Anchor anchor = query.keys().anchor();
        // Shards without a matching row would take gap locks, and no server could detect the resulting cross-shard
        // deadlocks.
        PostProcessing.KeyLookupStep keyLookup = anchor != null
                        && strategy == RouteStrategy.CHEAPEST
                        && (plan.effect() == StatementPlan.Effect.WRITE || waitsForLocks())
                ? KeyLookupPlanner.of(statement, query, anchor)
                : null;
        if (anchor != null && keyLookup != null) {
            return new RouteResult(
                    plan.effect(),
                    getScope(anchor),
                    WrittenKeys.NONE,
                    shardConnection -> keyLookup.lookup(),
                    keyLookup,
                    GeneratedIds.NONE);
        }
        if (plan.effect() == StatementPlan.Effect.WRITE) {
            return routeMultiKeyWrite(anchor);
        }
        SelectStatement select = anchor == null ? null : SelectStatement.parse(statement.text());
        if (anchor == null || select == null || selectsRandomSequence(select)) {
            return routeGather(null);
        }
        MergeSortPlanner mergeSort = MergeSortPlanner.of(statement, query, anchor, select);
        return mergeSort == null
                ? routeGather(AggregationPlanner.of(statement, query, select, server.roundsQuotients()))
                : routeToMultipleShards(
                        anchor,
                        WrittenKeys.NONE,
                        mergeSort.createMerge(),
                        (shard, rewrite) ->
                                mergeSort.apply(rewrite, TableNameRewriter.rewriteForShard(shard, statement, plan)));
    }

    private boolean selectsRandomSequence(SelectStatement select) {
        TokenizedStatement text = statement.text();
        return select.items().stream()
                .anyMatch(item -> text.anyMatch(item.expression(), i -> Volatility.startsRandomSequence(text, i)));
    }

    private boolean waitsForLocks() {
        TokenizedStatement text = statement.text();
        return text.anyMatch(i -> text.matchesKeywords(i, "FOR", "UPDATE"))
                && !text.hasKeyword("NOWAIT")
                && !text.hasKeyword("SKIP");
    }

    /** Routes a {@link PostProcessing.Part}. */
    RouteResult routePart() throws UnsupportedStatementException {
        Set<ShardKeyValue> matchedKeys = findSingleKey();
        return matchedKeys != null
                ? routeToSingleKey(matchedKeys)
                : routeToMultipleShards(
                        Objects.requireNonNull(query.keys().anchor()),
                        WrittenKeys.NONE,
                        PostProcessing.CONCATENATE,
                        (shard, rewrite) -> {});
    }

    /**
     * Returns null unless at most one key matches. If no key matches, no row can match, so any shard gives the correct
     * result.
     */
    private @Nullable Set<ShardKeyValue> findSingleKey() {
        Set<ShardKeyValue> matchedKeys =
                ShardKeyConverter.of(server).findKeys(statement, query.keys().constraints());
        // A write must know its key, and not only the slot.
        if (matchedKeys == null
                || matchedKeys.size() > 1
                || (plan.effect() == StatementPlan.Effect.WRITE
                        && query.keys().constraints().stream()
                                .anyMatch(constraint -> constraint.slotIdColumn() != null))) {
            return null;
        }
        return matchedKeys;
    }

    private boolean changesKey(Set<ShardKeyValue> matchedKeys) {
        for (ShardKeyAnalyzer.KeyConstraint assigned : query.keyAssignments()) {
            if (!matchedKeys.isEmpty()
                    && !matchedKeys.equals(ShardKeyConverter.of(server).findKeys(statement, List.of(assigned)))) {
                return true;
            }
        }
        return false;
    }

    private RouteResult routeToSingleKey(Set<ShardKeyValue> matchedKeys) {
        return new RouteResult(
                plan.effect(),
                matchedKeys.isEmpty() ? getArbitraryScope() : RouteResult.unionScopes(matchedKeys),
                plan.effect() == StatementPlan.Effect.WRITE ? WrittenKeys.of(matchedKeys) : WrittenKeys.NONE,
                shardConnection -> rewriteNames(shardConnection.shard()).build(),
                PostProcessing.CONCATENATE,
                GeneratedIds.NONE);
    }

    /** Names the tables as {@code shard} does, and keeps its suffix out of the labels of subqueries in the select list. */
    private SqlRewriter rewriteNames(Shard shard) {
        SqlRewriter rewrite = TableNameRewriter.rewriteForShard(shard, statement, plan);
        if (!shard.suffix().isEmpty() && !plan.registeredTables().stream().allMatch(TableRef::outermost)) {
            SelectStatement.preserveLabels(
                    statement.text(),
                    rewrite,
                    i -> plan.registeredTables().stream().anyMatch(table -> table.index() == i));
        }
        return rewrite;
    }

    private RoutingScope getArbitraryScope() {
        return query.table().layout() == null ? RoutingScope.of(0) : RoutingScope.HOME;
    }

    /** Returns null unless each shard can run the statement on its own rows. */
    private @Nullable RouteResult routeMultiKeyWrite(ShardKeyAnalyzer.@Nullable Anchor anchor) {
        TokenizedStatement text = statement.text();
        if (anchor == null
                || !query.keyAssignments().isEmpty()
                || ClauseRanges.outermost(text).hasClause("LIMIT")
                || text.anyMatch(i -> Volatility.startsRandomSequence(text, i))) {
            return null;
        }
        return routeToMultipleShards(anchor, WrittenKeys.MULTIPLE, PostProcessing.CONCATENATE, (shard, rewrite) -> {});
    }

    private RouteResult routeToMultipleShards(
            ShardKeyAnalyzer.Anchor anchor,
            WrittenKeys writes,
            PostProcessing postProcessing,
            BiConsumer<Shard, SqlRewriter> edit) {
        Function<ShardConnections.ShardConnection, ShardStatement> text = shardConnection -> {
            SqlRewriter rewrite = rewriteNames(shardConnection.shard());
            edit.accept(shardConnection.shard(), rewrite);
            SlotSet filter = shardConnection.filter();
            if (filter != null) {
                String slot = anchor.table().requireShardKey().type().buildSlotSql(anchor.getKeySql());
                rewrite.addCondition(ShardStatement.of(filter.buildContainsSql(slot)));
            }
            return rewrite.build();
        };
        return new RouteResult(plan.effect(), getScope(anchor), writes, text, postProcessing, GeneratedIds.NONE);
    }

    private RoutingScope getScope(ShardKeyAnalyzer.Anchor anchor) {
        ShardKeyAnalyzer.KeyConstraint constraint = anchor.constraint();
        Set<ShardKeyValue> matchedKeys =
                constraint == null ? null : ShardKeyConverter.of(server).findKeys(statement, List.of(constraint));
        return matchedKeys == null || matchedKeys.isEmpty()
                ? RouteResult.getTableScope(anchor.table())
                : RouteResult.unionScopes(matchedKeys);
    }

    private RouteResult routeGather(PostProcessing.@Nullable Gather grouped) throws UnsupportedStatementException {
        TokenizedStatement text = statement.text();
        if (!text.isQuery()) {
            throw new UnsupportedStatementException(
                    "A query that combines rows of several shards must be a SELECT. Filter by "
                            + query.getQualifiedKeyName() + " with =.");
        } else if (text.locksRows()) {
            LockingClauses.validateForGather(text, query.getQualifiedKeyName());
        }
        Set<TableRef> sharded = Set.copyOf(query.sharded());
        List<TableRef> broadcast = plan.registeredTables().stream()
                .filter(table -> !sharded.contains(table))
                .toList();
        return new RouteResult(
                plan.effect(),
                RoutingScope.HOME,
                WrittenKeys.NONE,
                shardConnection -> LockingClauses.withLimitZero(text, rewriteNames(shardConnection.shard())),
                grouped != null
                        ? grouped
                        : GatherPlanner.of(
                                statement,
                                query,
                                home -> LockingClauses.removeCopiedTables(
                                        text,
                                        query.sharded(),
                                        TableNameRewriter.rewriteForShard(home, statement, plan, broadcast))),
                GeneratedIds.NONE);
    }
}
