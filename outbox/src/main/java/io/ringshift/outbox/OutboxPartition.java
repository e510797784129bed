package io.ringshift.outbox;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.mysql.AdminConnection.RowReader;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A partition of the outbox: one shard's slots, or the unsharded tables if {@code shard} is null. */
record OutboxPartition(@Nullable String shard) {
    static List<OutboxPartition> listAll(Topology topology) {
        return !OutboxTables.isInstalled(topology)
                ? List.of()
                : Stream.concat(
                                Stream.of(new OutboxPartition(null)),
                                topology.getOwners().stream().map(owner -> new OutboxPartition(owner.name())))
                        .toList();
    }

    /**
     * Runs a query in auto-commit mode on the partition's rows of {@code table}. There are none if the shard has lost
     * its slots.
     *
     * @param sql builds the query from the physical table name and the condition for the partition's rows
     */
    <T> List<T> queryList(
            OutboxConnection outboxConnection, String table, BinaryOperator<String> sql, RowReader<T> reader) {
        RoutingScope scope = shard == null
                ? RoutingScope.HOME
                : RoutingScope.of(outboxConnection
                        .getTopology()
                        .findShard(shard)
                        .map(Shard::slots)
                        .orElse(SlotSet.NONE));
        List<T> rows = new ArrayList<>();
        outboxConnection.runInAutoCommit(() -> outboxConnection.run(scope, false, context -> {
            String physicalName = OutboxTables.getPhysicalName(table, context.getShard(), shard == null);
            rows.addAll(
                    context.session().queryList(sql.apply(physicalName, context.buildScopeCondition(scope)), reader));
        }));
        return rows;
    }

    @Override
    public String toString() {
        return shard == null ? "home's own tables" : "shard " + shard;
    }
}
