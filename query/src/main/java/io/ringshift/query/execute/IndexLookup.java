package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.outbox.OutboxTables;
import io.ringshift.query.plan.ShardKeyAnalyzer;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.route.ShardKeyValue;
import io.ringshift.query.scatter.KeyLookupPlanner;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.ring.KeyCollation;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Adds a shard key predicate to a query, by looking up its filter values in a lookup index. */
final class IndexLookup {
    /** With more keys, most shards are queried anyway. */
    private static final int MAX_KEYS = 100;

    /** Sends a query that takes no lock and starts no snapshot. */
    @FunctionalInterface
    interface NonLockingQuery {
        MergedResultStream execute(BoundStatement query) throws QueryException;
    }

    private IndexLookup() {}

    /** Returns {@code statement} restricted to the keys found, or unchanged if no lookup index applies. */
    static BoundStatement addKeyPredicate(Router router, BoundStatement statement, NonLockingQuery queryRunner)
            throws QueryException {
        Topology topology = router.client.getTopology();
        TokenizedStatement text = statement.text();
        if (topology.getDerivedTables().isEmpty()
                || !topology.isSplit()
                || !text.isQuery()
                // A locking read must lock the gap of a missing row, and wait for an uncommitted one.
                || text.locksRows()
                || text.hints.key() != null
                || !(router.plans.getPlan(text, topology).access() instanceof StatementPlan.Query query)) {
            return statement;
        }
        ShardKeyAnalyzer.Anchor anchor = query.keys().anchor();
        ShardKeyAnalyzer.KeyConstraint indexConstraint = anchor == null ? null : anchor.indexConstraint();
        if (anchor == null
                || indexConstraint == null
                || anchor.constraint() != null
                || ClauseRanges.outermost(text).end() < text.size()) {
            return statement;
        }
        router.derivedTableUpdater.startRelay();
        if (!isComplete(router, indexConstraint.table(), queryRunner)) {
            return statement;
        }
        ShardStatement lookup = ShardStatement.fillTemplate(
                "SELECT $0 FROM $1 WHERE $2 IN ($3) LIMIT " + (MAX_KEYS + 1),
                ShardStatement.of(
                        SqlQuoting.quote(anchor.table().requireShardKey().column())),
                ShardStatement.of(SqlQuoting.quote(indexConstraint.table().name())),
                ShardStatement.of(SqlQuoting.quote(
                        indexConstraint.table().requireShardKey().column())),
                ShardStatement.join(", ", resolveValues(router, statement, indexConstraint, queryRunner)));
        List<BindValue> keys = ShardKeyLookup.readKeys(queryRunner.execute(router.plans.bind(lookup)), router);
        return keys.size() > MAX_KEYS
                ? statement
                : router.plans.bind(KeyLookupPlanner.withKeys(statement, anchor, keys));
    }

    /** The values to look up. Where only a server can compute a text's slot, a parameter carries the resulting key. */
    private static List<ShardStatement> resolveValues(
            Router router,
            BoundStatement statement,
            ShardKeyAnalyzer.KeyConstraint indexConstraint,
            NonLockingQuery queryRunner)
            throws QueryException {
        List<ShardStatement> values = new ArrayList<>();
        Map<Integer, String> unresolved = new LinkedHashMap<>();
        List<ShardStatement> weights = new ArrayList<>();
        KeyCollation collation = indexConstraint.table().requireShardKey().collation();
        for (Span span : indexConstraint.values()) {
            if (collation != null
                    && statement.getValue(span) instanceof String text
                    && collation.findKeyBytes(text) == null) {
                unresolved.put(values.size(), text);
                weights.add(ShardStatement.fillTemplate(
                        "HEX(" + KeyCollation.toKeyBytesSql(collation.toCollatedSql("$0")) + ")",
                        ShardStatement.of(BindValue.ofObject(text))));
            }
            values.add(new SqlRewriter(statement).build(span));
        }
        if (unresolved.isEmpty() || unresolved.size() > MAX_KEYS) {
            return values;
        }
        // No row matches NULL, so any one shard answers, and the aggregate makes it return one row.
        ShardStatement query = ShardStatement.fillTemplate(
                "SELECT $0, COUNT(*) FROM $1 WHERE $2 = $3",
                ShardStatement.join(", ", weights),
                ShardStatement.of(SqlQuoting.quote(indexConstraint.table().name())),
                ShardStatement.of(SqlQuoting.quote(
                        indexConstraint.table().requireShardKey().column())),
                ShardStatement.of(BindValue.NULL));
        try (MergedResultStream rows = queryRunner.execute(router.plans.bind(query))) {
            Iterator<byte[]> columns =
                    Arrays.asList(Objects.requireNonNull(rows.nextRow())).iterator();
            unresolved.forEach((position, text) -> {
                ShardKeyValue key = ShardKeyValue.of(HexFormat.of().parseHex(new String(columns.next(), US_ASCII)));
                values.set(position, ShardStatement.of(new BindValue(key, text)));
            });
        }
        return values;
    }

    /**
     * A row that was written through a view or a routine before the first cutover, or by an import, has its entry in
     * the outbox until a relay delivers it. A process uses an index only after it has once found no such message.
     */
    private static boolean isComplete(Router router, TableRule index, NonLockingQuery queryRunner)
            throws QueryException {
        if (router.derivedTableUpdater.completeIndexes.contains(index)) {
            return true;
        }
        ShardStatement pending = ShardStatement.of("SELECT slot FROM " + OutboxTables.MESSAGES
                + " WHERE destination = '" + OutboxTables.getDestination(index.name())
                + "' AND ASCII(body) = ASCII('+') LIMIT 1");
        boolean isComplete = ShardKeyLookup.readKeys(queryRunner.execute(router.plans.bind(pending)), router)
                .isEmpty();
        if (isComplete) {
            router.derivedTableUpdater.completeIndexes.add(index);
        }
        return isComplete;
    }
}
