package io.ringshift.cluster;

import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.sql.SQLException;
import java.sql.SQLTransactionRollbackException;
import java.sql.SQLTransientException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;

/**
 * Client side of the epoch barrier: buffers statements on frozen slots, and computes the epoch that may be
 * acknowledged.
 *
 * <ol>
 *   <li>A transaction opens a claim at its first statement, once that has its connections. A thread that waits for a
 *       pool or a freeze therefore blocks no barrier.
 *   <li>Each open claim advances to a new topology as soon as it does not conflict with it.
 *   <li>The minimum epoch of all open claims is the maximum epoch that is safe to acknowledge.
 * </ol>
 */
final class QueryGate {
    /** Each claim stores its index in this list, because a set would cost every statement an identity hash. */
    private final List<SlotClaim> openClaims = new ArrayList<>();

    private final Scheduler scheduler;
    private final Duration bufferTimeout;
    private final Runnable onChange;
    private volatile Topology current;
    private CountDownLatch topologyChanged = new CountDownLatch(1);
    /**
     * The maximum shard epoch that any connection read when it registered. Every later barrier lists all these
     * connections.
     */
    private long maxShardEpoch;

    private boolean closed;

    /** The routing state that is valid for a transaction when it starts a statement. */
    record RoutingView(Topology topology, List<SlotSet> moves, boolean sawJob) {}

    /** {@code onChange} runs, under the lock, whenever the newest or the acknowledgeable epoch may have risen. */
    QueryGate(Topology topology, Scheduler scheduler, Duration bufferTimeout, Runnable onChange) {
        this.current = topology;
        this.scheduler = scheduler;
        this.bufferTimeout = bufferTimeout;
        this.onChange = onChange;
    }

    Topology getTopology() {
        return current;
    }

    /** Applies {@code next}, read from ZooKeeper or from a shard. Ignores an older topology. */
    synchronized void applyTopology(Topology next) {
        if (next.getEpoch() > current.getEpoch() && next.getClusterId().equals(current.getClusterId())) {
            current = next;
            openClaims.forEach(claim -> claim.tryAdvanceTo(next));
            topologyChanged.countDown();
            topologyChanged = new CountDownLatch(1);
            onChange.run();
        }
    }

    /** Records the shard epoch that a new connection read, before any transaction can borrow that connection. */
    synchronized void recordShardEpoch(long shardEpoch) {
        maxShardEpoch = Math.max(maxShardEpoch, shardEpoch);
    }

    synchronized long getAcknowledgeableEpoch() {
        return openClaims.stream()
                .mapToLong(claim -> claim.topology.getEpoch())
                .min()
                .orElse(current.getEpoch());
    }

    /**
     * Starts a transaction's next statement, and returns its routing state. {@code claim} is null before the first
     * statement.
     */
    RoutingView getRoutingView(@Nullable SlotClaim claim) throws SQLException {
        if (claim == null) {
            Topology snapshot = current;
            return new RoutingView(snapshot, List.of(), snapshot.getJob() != null);
        }
        synchronized (this) {
            claim.multiSlot = false;
            if (isBehind(claim) && claim.tryAdvanceTo(current)) {
                onChange.run();
            }
            if (claim.ownershipLost) {
                throw new SQLTransactionRollbackException(
                        "Transaction rolled back: its connection was killed (unresponsive clients are"
                                + " evicted), and its rows have moved to another shard. Retry the transaction.",
                        "40001");
            }
            return new RoutingView(claim.topology, List.copyOf(claim.moves), claim.sawJob);
        }
    }

    /**
     * Adds {@code scope} to the transaction's claim and returns the claim, or null if the statement must be routed
     * again.
     *
     * @param usesNewConnections whether the statement uses a connection that the transaction's earlier statements did not
     */
    synchronized @Nullable SlotClaim acquireClaim(
            @Nullable SlotClaim existingClaim, Topology routedBy, RoutingScope scope, boolean usesNewConnections) {
        SlotClaim claim = existingClaim == null ? new SlotClaim(current) : existingClaim;
        if (claim.topology.getEpoch() != routedBy.getEpoch()) {
            return null;
        }
        // A transaction on an older epoch than a barrier may use only the connections that the barrier has listed and
        // waits for.
        if (usesNewConnections && maxShardEpoch > routedBy.getEpoch()) {
            return null;
        }
        claim.usedScope = claim.usedScope.plus(scope);
        claim.multiSlot = (scope.slots() != null || scope.matchesOtherSlots()) && routedBy.isSplit();
        if (claim.index < 0) {
            claim.index = openClaims.size();
            openClaims.add(claim);
        }
        return claim;
    }

    long computeBufferDeadline() {
        return scheduler.nanoTime() + bufferTimeout.toNanos();
    }

    /**
     * Whether a topology change may have caused a failure to borrow a connection, and {@code deadlineNanos} has not
     * passed.
     */
    boolean isTopologyChanging(Topology routedBy, long deadlineNanos) {
        Topology snapshot = current;
        return (snapshot.getEpoch() != routedBy.getEpoch() || snapshot.getFreeze() != null)
                && deadlineNanos - scheduler.nanoTime() > 0;
    }

    /** Waits until the transaction can be routed by a newer topology than {@code routedBy}. */
    void awaitNewerTopology(@Nullable SlotClaim claim, Topology routedBy, long deadlineNanos) throws SQLException {
        while (true) {
            CountDownLatch next;
            synchronized (this) {
                if (closed) {
                    throw ShardConnectionPools.createClosedError();
                }
                Topology view = claim == null ? current : claim.topology;
                if (view.getEpoch() != routedBy.getEpoch() || (claim != null && claim.ownershipLost)) {
                    return;
                }
                next = topologyChanged;
            }
            awaitLatch(next, deadlineNanos);
        }
    }

    private void awaitLatch(CountDownLatch latch, long deadlineNanos) throws SQLException {
        try {
            if (!scheduler.await(latch, deadlineNanos - scheduler.nanoTime())) {
                throw new SQLTransientException(
                        "Statement not sent: timed out after " + bufferTimeout.toSeconds()
                                + " s (longestHold) waiting for a cutover to finish. Check connectivity to ZooKeeper.",
                        "HYT00");
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new SQLTransientException(
                    "Statement not sent: interrupted while waiting for a cutover to finish.", "70100", e);
        }
    }

    synchronized void releaseClaim(SlotClaim claim) {
        if (claim.index < 0) {
            return;
        }
        SlotClaim last = openClaims.get(openClaims.size() - 1);
        last.index = claim.index;
        openClaims.set(claim.index, last);
        openClaims.remove(openClaims.size() - 1);
        claim.index = -1;
        if (isBehind(claim)) {
            onChange.run();
        }
    }

    private boolean isBehind(SlotClaim claim) {
        return claim.topology.getEpoch() < current.getEpoch();
    }

    /** Fails all buffered statements, because no further topology will be applied. */
    synchronized void close() {
        closed = true;
        topologyChanged.countDown();
    }
}
