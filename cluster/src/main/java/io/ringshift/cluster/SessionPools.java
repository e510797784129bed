package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.Shard;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The sessions of an {@link AdminConnectionPool} and its child pools, or of {@link ServerSessions}, pooled and bounded for each server. */
final class SessionPools implements AutoCloseable {
    /**
     * The limit for one shard, and for a server with one shard. It exceeds the number of threads of any step that holds
     * sessions while it waits for another thread, as verification waits for the binlog streamer.
     */
    static final int POOL_SIZE = 20;

    private final ConnectionBudget budget = new ConnectionBudget(Scheduler.system());
    private final ServerPool.Settings<PooledSession> settings = new ServerPool.Settings<>(
            POOL_SIZE,
            0,
            Scheduler.system(),
            Scheduler.system().createWorker("ringshift-pool"),
            pooled -> pooled.session().close());
    private final Map<String, ServerPool<PooledSession>> poolsByAddress = new ConcurrentHashMap<>();
    private final Map<ShardKey, ShardAccess> accessByShard = new ConcurrentHashMap<>();

    @SuppressWarnings("ThreadLocalUsage") // A thread holds permits of each instance separately.
    private final ThreadLocal<ConnectionBudget.Borrower> borrowers =
            ThreadLocal.withInitial(ConnectionBudget.Borrower::new);

    private record ShardKey(String name, String url) {}

    /** {@code permits} include the shard's own quota, so that one busy shard does not displace the others' sessions. */
    private record ShardAccess(ServerPool<PooledSession> server, Map<ConnectionBudget.Quota, Integer> permits) {}

    /** Only {@code owner} may use the session, because each pool initializes its sessions differently. */
    private record PooledSession(Object owner, ShardKey shard, AdminConnection session) {
        boolean belongsTo(Object borrower, ShardKey key) {
            return owner.equals(borrower) && shard.equals(key);
        }
    }

    /**
     * Runs {@code work} on an idle session that {@code owner} has on {@code shard}, or else on one from {@code opener}.
     * Waits while the server's sessions are all in use. A session on which {@code work} has failed is closed.
     */
    <T> T callWithSession(
            Object owner, Shard shard, Supplier<AdminConnection> opener, Function<AdminConnection, T> work) {
        ShardKey key = new ShardKey(shard.name(), shard.url());
        ShardAccess access = accessByShard.computeIfAbsent(key, this::createAccess);
        ConnectionBudget.Borrower borrower = borrowers.get();
        try {
            if (!budget.tryAcquire(borrower, access.permits())) {
                budget.acquire(borrower, access.permits(), Long.MAX_VALUE);
            }
        } catch (InterruptedException e) {
            throw new CancellationException();
        }
        try {
            return callWithPermit(access.server(), owner, key, opener, work);
        } finally {
            budget.release(borrower, access.permits());
        }
    }

    private ShardAccess createAccess(ShardKey shard) {
        ServerPool<PooledSession> server = poolsByAddress.computeIfAbsent(
                MysqlUrl.parse(shard.url()).getAddress(), address -> new ServerPool<>(settings));
        server.adjustShardCount(1);
        return new ShardAccess(server, Map.of(server.getQuota(), 1, new ConnectionBudget.Quota(POOL_SIZE), 1));
    }

    private static <T> T callWithPermit(
            ServerPool<PooledSession> server,
            Object owner,
            ShardKey shard,
            Supplier<AdminConnection> opener,
            Function<AdminConnection, T> work) {
        ServerPool.IdleConnection<PooledSession> idle = server.take(each -> each.belongsTo(owner, shard));
        PooledSession pooled = idle == null ? null : idle.connection();
        boolean reusable = false;
        try {
            if (pooled == null || !pooled.belongsTo(owner, shard)) {
                closeSession(pooled);
                pooled = new PooledSession(owner, shard, opener.get());
            }
            T result = work.apply(pooled.session());
            reusable = pooled.session().isOpen();
            return result;
        } catch (MysqlException e) {
            if (mayNeedNewConnection(e)) {
                // The cause, such as a restart or a failover, has most likely affected the idle connections too.
                server.closeIdle(each -> true);
            }
            throw e;
        } finally {
            if (reusable && pooled != null) {
                server.put(pooled);
            } else {
                closeSession(pooled);
                server.remove();
            }
        }
    }

    /** Whether a connection is lost, or may lead to a primary that a failover has made read-only. */
    static boolean mayNeedNewConnection(MysqlException error) {
        return error.is(ErrorCategory.CONNECTION) || error.is(ErrorCategory.CANNOT_WRITE);
    }

    private static void closeSession(@Nullable PooledSession pooled) {
        if (pooled != null) {
            pooled.session().close();
        }
    }

    /** Closes the idle sessions of {@code owner}. */
    void closeIdle(Object owner) {
        poolsByAddress
                .values()
                .forEach(server -> server.closeIdle(pooled -> pooled.owner().equals(owner)));
    }

    @Override
    public void close() {
        settings.sweeper().stop();
    }
}
