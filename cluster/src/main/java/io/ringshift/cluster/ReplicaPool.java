package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ReadReplica;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A client's connection pool for one replica, with the replica's last measured freshness. Probes run only while reads
 * request the replica.
 */
final class ReplicaPool implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ReplicaPool.class);
    private static final long PROBE_INTERVAL_NANOS = Duration.ofMillis(100).toNanos();
    private static final long RETRY_DELAY_NANOS = Duration.ofSeconds(1).toNanos();
    private static final int RESPONSE_TIMEOUT_SECONDS = 3;

    private final ReadReplica replica;
    private final ClusterClient client;
    private final ClientPools serverPools;
    private final DatabasePool pool;
    private final Duration maxLag;
    private final Executor executor;
    private final AtomicInteger borrowedCount = new AtomicInteger();
    private final AtomicBoolean probing = new AtomicBoolean();
    private volatile long nextProbeNanos = System.nanoTime();
    private volatile @Nullable FreshnessProbe lastProbe;
    private boolean failing;

    /**
     * The replica has applied everything that its primary had committed at {@code nanos}, when the primary's epoch was
     * at most {@code epoch}.
     */
    record FreshnessProbe(long nanos, long epoch) {}

    /** A primary's executed GTID set and stored topology epoch. */
    record PrimaryPosition(String gtids, long epoch) {
        static final PrimaryPosition UNKNOWN = new PrimaryPosition("", Long.MAX_VALUE);

        static PrimaryPosition of(ClusterClient client, String shard) throws SQLException {
            try (FencedTransaction transaction = client.begin()) {
                ShardConnections.ShardConnection shardConnection = transaction
                        .routeStatement(topology -> RoutingScope.ofShards(List.of(shard)))
                        .connections()
                        .get(0);
                return AdminConnection.wrap(
                                AdminConnectionPool.describe(shardConnection.shard()), shardConnection.connection())
                        .queryFirst(
                                "SELECT @@GLOBAL.gtid_executed, epoch FROM " + ShardTopologyTable.TABLE
                                        + " WHERE shard = ? AND @@GLOBAL.gtid_mode = 'ON'",
                                row -> new PrimaryPosition(row.getString(1), row.getLong(2)),
                                shard)
                        .orElseThrow(() -> new SQLException("Shard " + shard + " does not have gtid_mode = ON."));
            } catch (MysqlException e) {
                throw e.getSqlException();
            }
        }
    }

    ReplicaPool(
            ReadReplica replica,
            Shard shard,
            ClusterClient client,
            ClientPools serverPools,
            Duration maxLag,
            Executor executor) {
        this.executor = executor;
        this.replica = replica;
        this.client = client;
        this.serverPools = serverPools;
        this.pool = serverPools.createDatabasePool(shard.withUrl(replica.url()), pooled -> {});
        this.maxLag = maxLag;
    }

    /**
     * Returns null unless the replica is at {@code epoch}, is within the maximum lag, and has applied everything
     * committed before {@code sinceNanos}.
     */
    @Nullable
    FreshnessProbe findValidProbe(long epoch, long sinceNanos) {
        long now = System.nanoTime();
        probeIfDue(now);
        FreshnessProbe latest = lastProbe;
        return latest != null
                        && latest.epoch() == epoch
                        && now - latest.nanos() < maxLag.toNanos()
                        && latest.nanos() - sinceNanos > 0
                ? latest
                : null;
    }

    private void probeIfDue(long now) {
        if (now - nextProbeNanos >= 0 && probing.compareAndSet(false, true)) {
            executor.execute(this::probeReplica);
        }
    }

    /** Returns null if the replica's server has no free connection. Release the result with {@link #release}. */
    @Nullable
    PooledConnection tryBorrow(ConnectionBudget.Borrower borrower) {
        if (!serverPools.tryAcquirePermit(borrower, pool)) {
            return null;
        }
        try {
            PooledConnection pooled = pool.take();
            borrowedCount.incrementAndGet();
            return pooled;
        } catch (SQLException e) {
            serverPools.releasePermit(borrower, pool);
            invalidateProbe();
            return null;
        }
    }

    void release(ConnectionBudget.Borrower borrower, PooledConnection pooled) {
        borrowedCount.decrementAndGet();
        pool.release(pooled);
        serverPools.releasePermit(borrower, pool);
    }

    /** Makes the replica ineligible until the next probe. */
    void invalidateProbe() {
        lastProbe = null;
    }

    private void probeReplica() {
        long startNanos = System.nanoTime();
        try {
            // In this order, the position covers all that was done before this topology was published.
            Topology topology = client.getTopology();
            PrimaryPosition primary = readPrimaryPosition();
            Shard replicaShard = topology.getShard(replica.shard()).withUrl(replica.url());
            boolean reached = awaitPosition(replicaShard, primary, topology) && primary.epoch() <= topology.getEpoch();
            lastProbe = reached ? new FreshnessProbe(startNanos, topology.getEpoch()) : null;
            nextProbeNanos = startNanos + PROBE_INTERVAL_NANOS;
            failing = false;
        } catch (SQLException | MysqlException | RingshiftException e) {
            if (!failing) {
                LOG.warn(
                        "A replica of shard {} is excluded from reads until it responds: {}",
                        replica.shard(),
                        e.getMessage());
            }
            failing = true;
            nextProbeNanos = System.nanoTime() + RETRY_DELAY_NANOS;
            // This also aborts the reads that are blocked on an unresponsive replica.
            lastProbe = null;
            pool.closeConnections();
        } finally {
            probing.set(false);
        }
        // A read that is blocked on an unresponsive replica triggers no probe, and only a probe can abort it.
        CompletableFuture.delayedExecutor(RETRY_DELAY_NANOS, TimeUnit.NANOSECONDS, Runnable::run)
                .execute(() -> {
                    if (borrowedCount.get() > 0) {
                        probeIfDue(System.nanoTime());
                    }
                });
    }

    /** Returns {@code UNKNOWN} for an unresponsive primary, so that reads on a responsive replica are not aborted. */
    private PrimaryPosition readPrimaryPosition() {
        try {
            return PrimaryPosition.of(client, replica.shard());
        } catch (SQLException e) {
            LOG.debug("Cannot read the GTID position of the primary of shard {}", replica.shard(), e);
            return PrimaryPosition.UNKNOWN;
        }
    }

    private boolean awaitPosition(Shard replicaShard, PrimaryPosition primary, Topology topology) throws SQLException {
        long timeoutSeconds = maxLag.toSeconds() + 1;
        // Reads that block on an unresponsive replica can hold every permit.
        ConnectionBudget.Borrower borrower = ConnectionBudget.Borrower.createUnlimited();
        serverPools.acquirePermits(borrower, List.of(pool));
        try {
            PooledConnection pooled = pool.take();
            try {
                Connection connection = pooled.getConnection();
                int previousTimeout = connection.getNetworkTimeout();
                connection.setNetworkTimeout(
                        Runnable::run, (int) Duration.ofSeconds(timeoutSeconds + RESPONSE_TIMEOUT_SECONDS)
                                .toMillis());
                AdminConnection session = AdminConnection.wrap(AdminConnectionPool.describe(replicaShard), connection);
                boolean reached = session.queryLong(
                                        "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, ?)", primary.gtids(), timeoutSeconds)
                                == 0
                        && ShardTopologyTable.readEpoch(session, replicaShard.name(), topology) >= primary.epoch();
                connection.setNetworkTimeout(Runnable::run, previousTimeout);
                return reached;
            } catch (SQLException | RuntimeException e) {
                pooled.abort();
                throw e;
            } finally {
                pool.release(pooled);
            }
        } finally {
            serverPools.releasePermit(borrower, pool);
        }
    }

    @Override
    public void close() {
        lastProbe = null;
        pool.close();
    }
}
