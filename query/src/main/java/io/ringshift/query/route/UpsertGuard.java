package io.ringshift.query.route;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.WriteTable;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.InsertStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;

/**
 * Keeps an upsert from updating a row that a rebalance has copied to its shard, or has left behind there. The job would
 * discard that update. Only a unique key without the shard key can find such a row.
 */
public final class UpsertGuard {
    /** The server quotes this in its error, which {@code IGNORE} does not suppress. */
    private static final String ERROR_TEXT =
            "'During a rebalance, an upsert must not match a row of another shard key by a per-shard unique key'";

    private UpsertGuard() {}

    /**
     * Returns {@code routing}, changed to fail if it would update a row outside the slots that it writes on that shard.
     * Without a job it runs unchanged, and the announcement of a job waits for it.
     */
    public static RouteResult apply(RouteResult routing, BoundStatement statement, PlanCache plans, Topology topology)
            throws QueryException {
        TokenizedStatement text = statement.text();
        if (!topology.isSplit() || !text.isInsert() || routing.coordination() != null || !hasPerShardKey(topology)) {
            return routing;
        }
        TableRule rule = WriteTable.of(TableRef.findAll(text).get(0), plans.getTableResolver(topology))
                .rule();
        boolean isReplace = text.getVerb().equals("REPLACE");
        if (rule == null
                || rule.uniquePerShard().isEmpty()
                || rule.layout() != null
                || (!isReplace && InsertStatement.onDuplicate(text).isEmpty())) {
            return routing;
        } else if (topology.getJob() == null) {
            return routing.withScope(routing.scope().withOtherSlotMatches());
        } else if (isReplace) {
            throw new UnsupportedStatementException(
                    "REPLACE could delete a row that a rebalance has copied, because " + rule.name()
                            + " has a per-shard unique key. Use INSERT ... ON DUPLICATE KEY UPDATE, or retry after 'rebalance cleanup'.");
        }
        RoutingScope scope = routing.scope();
        SlotSet writtenSlots = scope.slots() != null ? scope.slots() : SlotSet.of(new int[] {scope.slot()});
        // Any semicolon and comments.
        String trailer = text.sql.substring(text.getToken(text.size() - 1).end());
        return new RouteResult(
                routing.effect(),
                scope,
                routing.writes(),
                shardConnection -> {
                    ShardStatement upsert = routing.text().apply(shardConnection);
                    String guard = buildAssignment(
                            rule,
                            shardConnection.shard(),
                            writtenSlots.intersect(shardConnection.shard().slots()));
                    return new ShardStatement(
                            upsert.sql().substring(0, upsert.sql().length() - trailer.length()) + ", " + guard,
                            upsert.parameters());
                },
                routing.postProcessing(),
                routing.ids(),
                null);
    }

    /** Spares every other cluster's inserts the lookup of their table. */
    private static boolean hasPerShardKey(Topology topology) {
        return topology.getRingTables().stream()
                .anyMatch(rule -> !rule.uniquePerShard().isEmpty());
    }

    /** With such a unique key no upsert may assign the shard key, so the last assignment still sees the row's own. */
    private static String buildAssignment(TableRule rule, Shard shard, SlotSet allowedSlots) {
        String key = SqlQuoting.quote(shard.getPhysicalName(rule.name())) + "."
                + SqlQuoting.quote(rule.requireShardKey().column());
        String isAllowed =
                allowedSlots.buildContainsSql(rule.requireShardKey().type().buildSlotSql(key));
        return key + " = IF(UUID_TO_BIN(IF(" + isAllowed + ", NULL, " + ERROR_TEXT + ")) IS NULL, " + key + ", " + key
                + ")";
    }
}
