package io.ringshift.query.execute;

import com.google.common.collect.Maps;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.outbox.OutboxConnection;
import io.ringshift.outbox.OutboxSqlExecutor;
import io.ringshift.outbox.ResolvedAddress;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.route.ShardKeyValue;
import io.ringshift.query.route.WrittenKeys;
import io.ringshift.query.session.SystemVariables;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Topology;
import java.util.Collection;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** Adapts a client session to the outbox's connection interface. A front end adds the methods for its connections. */
public abstract class SessionOutboxConnection implements OutboxConnection {
    private final Router router;
    private final ClientSession session;

    @FunctionalInterface
    private interface Action {
        void run() throws QueryException;
    }

    protected SessionOutboxConnection(Router router, ClientSession session) {
        this.router = router;
        this.session = session;
    }

    /** Returns an executor that runs the outbox's SQL in {@code transaction}. */
    static OutboxSqlExecutor createSqlExecutor(ShardedTransaction transaction, Map<String, Object> sessionSettings) {
        // The server would convert the outbox's text to the session's character set, which may lack some characters.
        Map<String, Object> settings = sessionSettings
                        .getOrDefault(SystemVariables.CONNECTION_COLLATION, "utf8mb4")
                        .toString()
                        .startsWith("utf8mb4")
                ? sessionSettings
                : Map.copyOf(
                        Maps.filterKeys(sessionSettings, name -> !name.equals(SystemVariables.CONNECTION_COLLATION)));
        return (scope, writes, work) -> runUnchecked(() -> {
            ShardConnections route = transaction.acquireConnections(topology -> scope);
            for (ShardConnection shardConnection : route.connections()) {
                transaction.enlist(shardConnection, settings, writes);
                AdminConnection connection =
                        BackendConnection.of(shardConnection).toAdminConnection();
                try {
                    work.accept(new ShardContext(route.topology(), shardConnection, connection));
                } catch (MysqlException e) {
                    QueryException original = JdbcErrors.unwrap(e);
                    QueryException error = transaction.handleError(shardConnection, original, writes);
                    throw error.equals(original) ? e : JdbcErrors.toUnchecked(connection.getServerLabel(), error);
                }
            }
        });
    }

    private static void runUnchecked(Action action) {
        try {
            action.run();
        } catch (QueryException e) {
            throw JdbcErrors.toUnchecked("The driver", e);
        }
    }

    @Override
    public Topology getTopology() {
        return router.client.getTopology();
    }

    @Override
    public RingStore getStore() {
        return router.store;
    }

    @Override
    public void run(RoutingScope scope, boolean writes, Consumer<ShardContext> work) {
        runUnchecked(() -> session.runWrite(ExecutionContext.createDefault(), (transaction, executor) -> {
            createSqlExecutor(transaction, executor.sessionVariables).run(scope, writes, work);
            return true;
        }));
    }

    @Override
    public void writeWithKey(ResolvedAddress address, Consumer<ShardContext> work) {
        runUnchecked(() -> session.runWrite(ExecutionContext.createDefault(), (transaction, executor) -> {
            transaction.requireWritable();
            ShardKeyValue key = toShardKey(address);
            WrittenKeys writes = new WrittenKeys(key, false, false, "the outbox");
            transaction.keyEnforcer.check(writes);
            createSqlExecutor(transaction, executor.sessionVariables).run(key.scope(), true, work);
            transaction.keyEnforcer.add(writes);
            return true;
        }));
    }

    @Override
    public void restrictWritesTo(Collection<ResolvedAddress> keys) {
        session.getOrBeginTransaction()
                .keyEnforcer
                .restrictTo(
                        keys.stream().map(SessionOutboxConnection::toShardKey).collect(Collectors.toSet()));
    }

    private static ShardKeyValue toShardKey(ResolvedAddress address) {
        return new ShardKeyValue(address.bytes(), RoutingScope.of(address.slot()));
    }

    @Override
    public void inTransaction(Isolation isolation, Runnable work) {
        runUnchecked(() -> session.runInManagedTransaction(isolation.name().replace('_', '-'), work));
    }

    @Override
    public void runInAutoCommit(Runnable work) {
        runUnchecked(() -> session.runInManagedTransaction(null, work));
    }
}
