package io.ringshift.outbox;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.Collection;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;

/**
 * Runs the outbox's own statements on fenced connections. Not for applications. Every error is a
 * {@link io.ringshift.mysql.MysqlException}.
 */
@FunctionalInterface
public interface OutboxSqlExecutor {
    /** One shard's connection. */
    record ShardContext(Topology topology, ShardConnections.ShardConnection shardConnection, AdminConnection session) {
        Shard getShard() {
            return shardConnection.shard();
        }

        /** The physical name of an outbox table, or of its unsharded variant if {@code slot} is negative. */
        String getOutboxTableName(String table, int slot) {
            return OutboxTables.getPhysicalName(table, getShard(), slot < 0);
        }

        String getQuotedTableName(String name) {
            return SqlQuoting.quote(getShard().getPhysicalName(name));
        }

        /** The condition for the rows of the outbox's tables that lie in {@code scope}. */
        String buildScopeCondition(RoutingScope scope) {
            SlotSet filter = shardConnection.filter();
            return scope.slot() >= 0
                    ? "slot = " + scope.slot()
                    : filter == null ? "TRUE" : filter.buildContainsSql("slot");
        }
    }

    /** Runs {@code action} on each shard of the scope in turn, by their names, in the open transaction if there is one. */
    void run(RoutingScope scope, boolean isWrite, Consumer<ShardContext> action);

    /**
     * Runs {@code action} on each shard with the {@code items} whose slots it owns, and separately on the home shard with
     * the items of unsharded tables.
     */
    default <T> void runGroupedByShard(
            Collection<T> items,
            ToIntFunction<T> slotFunction,
            boolean isWrite,
            BiConsumer<ShardContext, List<T>> action) {
        List<T> unshardedItems =
                items.stream().filter(item -> slotFunction.applyAsInt(item) < 0).toList();
        List<T> shardedItems = items.stream()
                .filter(item -> slotFunction.applyAsInt(item) >= 0)
                .toList();
        if (!unshardedItems.isEmpty()) {
            run(RoutingScope.HOME, isWrite, context -> action.accept(context, unshardedItems));
        }
        if (!shardedItems.isEmpty()) {
            run(
                    RoutingScope.of(SlotSet.of(
                            shardedItems.stream().mapToInt(slotFunction).toArray())),
                    isWrite,
                    context -> action.accept(
                            context,
                            shardedItems.stream()
                                    .filter(item -> context.shardConnection()
                                            .coversScope(RoutingScope.of(slotFunction.applyAsInt(item))))
                                    .toList()));
        }
    }
}
