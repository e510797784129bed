package io.ringshift.query.route;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.query.plan.CoordinatedWrite;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.TableRule;
import java.util.Collection;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The route of one execution of a statement.
 *
 * @param text builds the statement for each shard connection
 * @param postProcessing how the per-shard rows are combined into one result
 * @param coordination if it is not null, {@code text} is only validated on the home shard
 */
public record RouteResult(
        StatementPlan.Effect effect,
        RoutingScope scope,
        WrittenKeys writes,
        Function<ShardConnections.ShardConnection, ShardStatement> text,
        PostProcessing postProcessing,
        GeneratedIds ids,
        @Nullable Coordination coordination) {
    /** A write that the driver coordinates, and its statement after any rewriting. */
    public record Coordination(BoundStatement statement, CoordinatedWrite write) {}

    RouteResult(
            StatementPlan.Effect effect,
            RoutingScope scope,
            WrittenKeys writes,
            Function<ShardConnections.ShardConnection, ShardStatement> text,
            PostProcessing postProcessing,
            GeneratedIds ids) {
        this(effect, scope, writes, text, postProcessing, ids, null);
    }

    /** Names the table that {@code plan} writes, for error messages. */
    RouteResult withWrittenName(StatementPlan plan) {
        return effect == StatementPlan.Effect.READ
                ? this
                : new RouteResult(
                        effect,
                        scope,
                        writes.withTableName(plan.writtenName()),
                        text,
                        postProcessing,
                        ids,
                        coordination);
    }

    /** Whether one server runs the whole statement, wherever the slots are. */
    public boolean runsOnOneServer() {
        return coordination == null
                && postProcessing.equals(PostProcessing.CONCATENATE)
                && scope.slots() == null
                && scope.shards().size() <= 1;
    }

    RouteResult withScope(RoutingScope newScope) {
        return new RouteResult(effect, newScope, writes, text, postProcessing, ids, coordination);
    }

    public RouteResult withIds(GeneratedIds newIds) {
        return new RouteResult(effect, scope, writes, text, postProcessing, newIds, coordination);
    }

    static RoutingScope unionScopes(Collection<ShardKeyValue> keys) {
        return keys.size() == 1
                ? keys.iterator().next().scope()
                : RoutingScope.union(keys.stream().map(ShardKeyValue::scope).toList());
    }

    /** Returns the scope that covers every row of {@code table}. */
    static RoutingScope getTableScope(TableRule table) {
        FixedShardingLayout layout = table.layout();
        return layout == null ? RoutingScope.ALL_SLOTS : RoutingScope.ofShards(layout.shards());
    }
}
