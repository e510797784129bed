package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.base.CharMatcher;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.route.RouteStrategy;
import io.ringshift.query.route.SingleKeyEnforcer;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.EncodedText;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Topology;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Finds the shard key of the rows that a statement selects by other columns. */
record ShardKeyLookup(StatementExecutor executor, PostProcessing.KeyLookupStep lookupStep) {
    private static final String MULTIPLE_KEYS_MESSAGE =
            "The rows that this statement matches have several shard keys. Filter by the shard key with =.";

    /**
     * Runs the statement with its shard key. The first lookup starts no snapshot, which would hide commits made while
     * the statement waits for its locks. That lookup can read a stale snapshot, or a key that another
     * transaction is changing. The statement then matches no row, and a locking lookup follows.
     */
    QueryResult run(BoundStatement statement) throws QueryException {
        List<BindValue> keys = readKeys(
                executor.queryWithoutSnapshot(executor.router.plans.bind(lookupStep.lookup())), executor.router);

        QueryResult result = keys.isEmpty() ? null : runWithKey(statement, keys);
        while (result == null || result.isEmpty()) {
            List<BindValue> lockedKeys = readKeysAfterWriters();
            if (result != null && (lockedKeys.isEmpty() || isSameKey(keys, lockedKeys))) {
                return result;
            }
            keys = lockedKeys;
            result = runWithKey(statement, keys);
            // In auto-commit mode the lookup has released its locks, so the row may have moved again.
            if (keys.size() != 1 || !executor.transaction.isAutoCommit()) {
                return result;
            }
        }
        return result;
    }

    private static boolean isSameKey(List<BindValue> first, List<BindValue> second) {
        return first.size() == 1
                && second.size() == 1
                && Objects.deepEquals(first.get(0).value(), second.get(0).value());
    }

    /** Without lasting gap locks, a row can move to a shard that the lookup has already read, so a miss is checked again. */
    private List<BindValue> readKeysAfterWriters() throws QueryException {
        List<BindValue> keys = readKeysForUpdate();
        ShardedTransaction transaction = executor.transaction;
        return keys.isEmpty() && (transaction.isAutoCommit() || !transaction.hasRepeatableReads())
                ? readKeysForUpdate()
                : keys;
    }

    private QueryResult runWithKey(BoundStatement statement, List<BindValue> keys) throws QueryException {
        if (keys.size() > 1 && executor.transaction.keyEnforcer.allowsMultipleKeys()) {
            return executor.withStrategy(RouteStrategy.WITHOUT_KEY_LOOKUP).run(statement);
        } else if (keys.size() > 1) {
            throw new UnsupportedStatementException(MULTIPLE_KEYS_MESSAGE);
        }
        return executor.run(executor.router.plans.bind(
                lookupStep.keyedStatement().apply(keys.isEmpty() ? BindValue.NULL : keys.get(0))));
    }

    /**
     * Before the first cutover, reports a write that would be rejected for its shard key. Locks only the rows that the
     * write is about to lock.
     */
    void reportIfUnsupportedAfterSplit(BoundStatement statement, Topology topology) throws QueryException {
        Router router = executor.router;
        SingleKeyEnforcer keyEnforcer = executor.transaction.keyEnforcer;
        List<BindValue> keys = readKeysForUpdate();
        if (keys.size() > 1 && !keyEnforcer.allowsMultipleKeys()) {
            router.client.report(statement.text().normalizedSql, MULTIPLE_KEYS_MESSAGE);
        } else if (keys.size() == 1) {
            BoundStatement keyed = router.plans.bind(lookupStep.keyedStatement().apply(keys.get(0)));
            keyEnforcer.add(router.statementRouter.validateWithKey(statement, keyed, topology, keyEnforcer));
        }
    }

    private List<BindValue> readKeysForUpdate() throws QueryException {
        return readKeys(
                executor.openPartQuery(
                        executor.router.plans.bind(ShardStatement.fillTemplate("$0 FOR UPDATE", lookupStep.lookup())),
                        0),
                executor.router);
    }

    static List<BindValue> readKeys(MergedResultStream rows, Router router) throws QueryException {
        try (rows) {
            List<BindValue> keys = new ArrayList<>();
            for (byte[][] row = rows.nextRow(); row != null; row = rows.nextRow()) {
                keys.add(toBindValue(row[0], rows.columns.get(0), router.plans.getServerSettings()));
            }
            return keys;
        }
    }

    private static BindValue toBindValue(byte[] value, ResultColumn column, SchemaCatalog.ServerSettings server) {
        if (column.isBytes()) {
            return BindValue.ofObject(value);
        } else if (column.getType().isNumber()) {
            return BindValue.ofObject(new BigDecimal(new String(value, US_ASCII)));
        }
        String text = new String(value, column.getCharset());
        if ((server.usesUtf8() && server.connectionCharset().equals("utf8mb4"))
                || CharMatcher.ascii().matchesAllOf(text)) {
            return BindValue.ofObject(text);
        }
        // The connection's character set may lack some of the key's characters. The introducer of utf8mb3 causes a
        // warning.
        return new BindValue(text, new EncodedText(column.getCharsetName().replace("utf8mb3", "utf8mb4"), value, text));
    }
}
