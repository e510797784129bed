package io.ringshift.query.execute;

import com.google.common.base.Joiner;
import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.route.GeneratedIds.ExplicitId;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds the rows of one table that have given {@code AUTO_INCREMENT} values. */
record IdLookup(StatementExecutor executor, TableRule table, RoutingScope scope) {
    private static final int IDS_PER_QUERY = 5000;

    @FunctionalInterface
    private interface Lookup<T> {
        T run(ShardedTransaction reader) throws QueryException;
    }

    /** Includes the uncommitted inserts and deletes of every transaction. Takes no lock. */
    List<ExplicitId> readUncommitted(Collection<Long> ids) throws QueryException {
        return readOutsideTransaction(ids, "READ-UNCOMMITTED");
    }

    /** The latest committed rows, whatever the snapshot of the statement's transaction. Takes no lock. */
    List<ExplicitId> readCommitted(Collection<Long> ids) throws QueryException {
        return readOutsideTransaction(ids, "READ-COMMITTED");
    }

    /** Reads in the statement's transaction: it sees that transaction's changes, and waits for those of any other. */
    List<ExplicitId> readLocking(Collection<Long> ids) throws QueryException {
        return read(executor.transaction, ids, " FOR SHARE");
    }

    /** Whether the shard of one of these slots has its ID in a rebalance's copy of a row, which that shard does not own. */
    boolean findsCopy(Map<Long, Integer> slotsById) throws QueryException {
        return callWithReader("READ-COMMITTED", reader -> {
            for (ShardConnection shardConnection :
                    reader.acquireConnections(topology -> scope).connections()) {
                SlotSet owned = shardConnection.shard().slots();
                Set<Long> ids = Maps.filterValues(slotsById, owned::contains).keySet();
                reader.enlist(shardConnection, executor.sessionVariables, false);
                try {
                    if (!readShard(shardConnection, SlotSet.ALL.minus(owned), ids, "")
                            .isEmpty()) {
                        return true;
                    }
                } catch (QueryException e) {
                    throw reader.handleError(shardConnection, e, false);
                }
            }
            return false;
        });
    }

    private List<ExplicitId> readOutsideTransaction(Collection<Long> ids, String isolation) throws QueryException {
        if (ids.isEmpty()) {
            return List.of();
        }
        return callWithReader(isolation, reader -> read(reader, ids, ""));
    }

    private <T> T callWithReader(String isolation, Lookup<T> lookup) throws QueryException {
        if (executor.transaction.holdsTableLocks()) {
            // No other transaction has uncommitted rows, and no other connection can read the table.
            return lookup.run(executor.transaction);
        }
        try (ShardedTransaction reader = executor.transaction.openAutonomousReader(isolation)) {
            return lookup.run(reader);
        }
    }

    private List<ExplicitId> read(ShardedTransaction transaction, Collection<Long> ids, String lockClause)
            throws QueryException {
        ShardConnections route = transaction.acquireConnections(topology -> scope);
        for (ShardConnection shardConnection : route.connections()) {
            transaction.enlist(shardConnection, executor.sessionVariables, false);
        }
        return ScatterExecutor.runOnShards(route.connections(), executor.router.threadPool, shardConnection -> {
                    try {
                        return readShard(shardConnection, shardConnection.filter(), ids, lockClause);
                    } catch (QueryException e) {
                        throw transaction.handleError(shardConnection, e, false);
                    }
                })
                .stream()
                .flatMap(List::stream)
                .toList();
    }

    private List<ExplicitId> readShard(
            ShardConnection shardConnection, @Nullable SlotSet filter, Collection<Long> ids, String lockClause)
            throws QueryException {
        String idColumn =
                SqlQuoting.quote(Objects.requireNonNull(table.autoId()).column());
        String slotSql = table.requireShardKey()
                .type()
                .buildSlotSql(SqlQuoting.quote(table.requireShardKey().column()));

        List<ExplicitId> rows = new ArrayList<>();
        for (List<Long> chunk : Iterables.partition(ids, IDS_PER_QUERY)) {
            // The LIMIT overrides the session's sql_select_limit.
            String sql = "SELECT " + idColumn + ", " + slotSql + " FROM "
                    + SqlQuoting.quote(shardConnection.shard().getPhysicalName(table.name())) + " WHERE " + idColumn
                    + " IN (" + Joiner.on(',').join(chunk) + ")"
                    + (filter == null ? "" : " AND " + filter.buildContainsSql(slotSql))
                    + " LIMIT " + Long.MAX_VALUE + lockClause;
            for (List<String> row : BackendConnection.of(shardConnection).queryRows(sql)) {
                rows.add(new ExplicitId(table, Long.parseLong(row.get(0)), Integer.parseInt(row.get(1))));
            }
        }
        return rows;
    }
}
