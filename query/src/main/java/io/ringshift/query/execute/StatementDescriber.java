package io.ringshift.query.execute;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.route.StatementRouter;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the result columns of the statements that clients prepare, by preparing each on the home shard. It has a
 * connection of its own, because the sessions that ask may hold all of the pool's. Thread-safe.
 */
public final class StatementDescriber implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(StatementDescriber.class);
    private static final Duration LOCK_TIMEOUT = Duration.ofSeconds(2);
    private static final int MAX_CACHED_BYTES = 2 << 20;
    private static final int BYTES_PER_COLUMN = 256;

    /** The statement cannot be prepared, or the server has its limit of prepared statements. */
    private static final Set<Integer> PREPARE_LIMIT_ERRORS = Set.of(1295, 1461);

    private final Router router;
    private final ReentrantLock lock = new ReentrantLock();

    /** Some clients prepare a statement for each execution. Entries expire, since another process may alter a table. */
    private final Cache<Key, List<ColumnPacket>> cache = Caffeine.newBuilder()
            .executor(Runnable::run)
            .expireAfterWrite(Duration.ofSeconds(5))
            .maximumWeight(MAX_CACHED_BYTES)
            .<Key, List<ColumnPacket>>weigher(
                    (key, columns) -> key.sql().length() + (1 + columns.size()) * BYTES_PER_COLUMN)
            .build();

    private @Nullable BackendConnection connection;

    private record Key(String sql, Object settings, TableResolver tables) {}

    public StatementDescriber(Router router) {
        this.router = router;
    }

    /**
     * Returns the columns of the result of {@code text}, or null if they are unknown until it runs.
     *
     * @throws QueryException if one server would refuse to prepare it
     */
    public @Nullable List<ColumnPacket> describe(
            ClientSession session, TokenizedStatement text, ExecutionContext execution) throws QueryException {
        if (!(text.isQuery() || ClientSession.DML_VERBS.contains(text.getVerb())) || !session.usesOnlySharedNames()) {
            return null;
        }
        Topology topology = router.client.getTopology();
        PlanCache plans = session.getPlanCache();
        Key key = new Key(text.sql, session.getSystemVariables().real(), plans.getTableResolver(topology));
        List<ColumnPacket> columns = cache.getIfPresent(key);
        if (columns != null || !Uninterruptibles.tryLockUninterruptibly(lock, LOCK_TIMEOUT)) {
            return columns;
        }
        try {
            String sql = new StatementRouter(plans, null, router.client)
                    .rewriteForHome(new BoundStatement(text, null), topology)
                    .sql();
            columns = getConnection(topology.getHomeShard(), session).describe(sql, execution);
            cache.put(key, columns);
            return columns;
        } catch (QueryException e) {
            ErrorCategory category = JdbcErrors.toUnchecked("", e).getCategory();
            if (e.getErrorNumber() != 0
                    && category != ErrorCategory.CONNECTION
                    && category != ErrorCategory.CONTENTION
                    && !PREPARE_LIMIT_ERRORS.contains(e.getErrorNumber())) {
                throw e;
            }
            // The statement may not need the home shard, and otherwise fails when it runs.
            LOG.debug("Cannot describe a statement on the home shard", e);
            return null;
        } finally {
            lock.unlock();
        }
    }

    private BackendConnection getConnection(Shard home, ClientSession session) throws QueryException {
        if (connection == null
                || !connection.isOpen()
                || !connection.shard().url().equals(home.url())) {
            close();
            connection = router.backend.connect(home);
        }
        Map<String, Object> variables = new HashMap<>(session.getSessionVariables());
        // DDL may be waiting for the transaction of the very session that asks.
        variables.put("lock_wait_timeout", 1);
        router.sessionVariableApplier.apply(connection, variables, null);
        return connection;
    }

    /** Discards the cached columns, one of whose statements has returned others. */
    public void invalidate() {
        cache.invalidateAll();
    }

    @Override
    public void close() {
        if (connection != null) {
            connection.close();
            connection = null;
        }
    }
}
