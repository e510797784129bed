package io.ringshift.cluster;

import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.ServerUnavailableException;
import io.ringshift.ring.Shard;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.SQLTransientException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** A client's pool for each server, and the budget that bounds them. */
final class ClientPools implements AutoCloseable {
    private final ShardConnector connector;
    private final ConnectionBudget budget;
    private final ServerPool.Settings<PooledConnection> settings;
    private final Map<String, ServerPool<PooledConnection>> poolsByAddress = new ConcurrentHashMap<>();

    ClientPools(ShardConnector connector, Scheduler scheduler) {
        this.connector = connector;
        this.budget = new ConnectionBudget(scheduler);
        this.settings = new ServerPool.Settings<>(
                connector.getPoolSize(),
                1,
                scheduler,
                scheduler.createWorker("ringshift-pool"),
                PooledConnection::closeIdle);
    }

    /** Gives {@code shard} access to the pool of its server, until the result is closed. */
    DatabasePool createDatabasePool(Shard shard, Consumer<PooledConnection> initializer) {
        ServerPool<PooledConnection> server = poolsByAddress.computeIfAbsent(
                MysqlUrl.parse(shard.url()).getAddress(), address -> new ServerPool<>(settings));
        return new DatabasePool(shard, server, connector, settings.scheduler(), initializer);
    }

    /** Takes a permit for one connection of each of {@code pools}, all at once, and waits for them if need be. */
    void acquirePermits(ConnectionBudget.Borrower borrower, List<DatabasePool> pools) throws SQLException {
        Map<ConnectionBudget.Quota, Integer> demand = sumPermits(pools);
        if (budget.tryAcquire(borrower, demand)) {
            return;
        }
        for (DatabasePool pool : pools) {
            pool.requireAvailable();
        }
        try {
            if (!budget.acquire(borrower, demand, connector.getPoolTimeout().toNanos())) {
                throw createTimeoutError(pools);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new SQLTransientException(
                    "Statement not sent: interrupted while waiting for a connection.", "70100", e);
        }
    }

    /** Takes a permit for one connection of {@code pool} if that needs no wait. */
    boolean tryAcquirePermit(ConnectionBudget.Borrower borrower, DatabasePool pool) {
        return budget.tryAcquire(borrower, pool.getSinglePermit());
    }

    void releasePermit(ConnectionBudget.Borrower borrower, DatabasePool pool) {
        budget.release(borrower, pool.getSinglePermit());
    }

    private static Map<ConnectionBudget.Quota, Integer> sumPermits(List<DatabasePool> pools) {
        if (pools.size() == 1) {
            return pools.get(0).getSinglePermit();
        }
        Map<ConnectionBudget.Quota, Integer> demand = new HashMap<>();
        pools.forEach(pool -> demand.merge(pool.getServerPool().getQuota(), 1, Integer::sum));
        return demand;
    }

    private SQLException createTimeoutError(List<DatabasePool> pools) {
        String servers = pools.stream()
                .map(pool -> MysqlUrl.parse(pool.getShard().url()).getAddress())
                .distinct()
                .collect(Collectors.joining(", "));
        return new SQLTransientConnectionException(
                "Statement not sent: timed out after "
                        + connector.getPoolTimeout().toMillis()
                        + " ms (poolWait) waiting for a connection to "
                        + (pools.size() == 1
                                ? "shard " + pools.get(0).getShard().name()
                                : pools.size() + " shards")
                        + " on " + servers + ". End open transactions and result sets sooner, or raise poolSize (now "
                        + connector.getPoolSize() + ").",
                ServerUnavailableException.SQL_STATE);
    }

    /** Closes the idle connections. Close the pools from {@link #createDatabasePool} first. */
    @Override
    public void close() {
        settings.sweeper().stop();
        poolsByAddress.values().forEach(server -> server.closeIdle(pooled -> true));
    }
}
