package io.ringshift.cluster;

import io.ringshift.cluster.ShardConnectionPools.BorrowedConnection;
import io.ringshift.ring.Shard;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * The connections that one session keeps between its transactions, at most one for each shard. They stay registered, so
 * a barrier lists and can evict them like idle pooled connections. They do not count toward a pool's limit; the caller
 * bounds them. Not thread-safe, except for {@link #abort}.
 *
 * <p>They delay no cutover, unless the session also retains a claim.
 */
public final class PinnedConnections {
    private final QueryGate gate;
    private final ShardConnectionPools pools;
    private final RenameResolver renames;
    private final List<BorrowedConnection> connections = new CopyOnWriteArrayList<>();
    private @Nullable SlotClaim claim;

    PinnedConnections(QueryGate gate, ShardConnectionPools pools, RenameResolver renames) {
        this.gate = gate;
        this.pools = pools;
        this.renames = renames;
    }

    /**
     * Begins a transaction that shares any retained claim. It uses the pinned connections before it borrows others if
     * {@code usesPinned} is true; only one such transaction may be open at a time.
     */
    public FencedTransaction begin(boolean usesPinned) {
        return new FencedTransaction(gate, pools, renames, usesPinned ? this : null, claim);
    }

    /** Keeps {@code connection}, which {@code transaction} holds, after that transaction is closed. */
    public void pin(FencedTransaction transaction, Connection connection) {
        BorrowedConnection borrowed = transaction.transferConnection(connection, this);
        if (borrowed != null) {
            connections.add(borrowed);
        }
    }

    /** Keeps the slots that {@code transaction} has used from moving, until {@link #releaseClaim}. */
    public void retainClaim(FencedTransaction transaction) {
        claim = transaction.transferClaim();
    }

    /** No transaction from {@link #begin} may be open. */
    public void releaseClaim() {
        if (claim != null) {
            gate.releaseClaim(claim);
            claim = null;
        }
    }

    @Nullable
    BorrowedConnection find(Shard shard) {
        for (BorrowedConnection borrowed : connections) {
            Shard owner = borrowed.pool().getShard();
            if (owner.name().equals(shard.name()) && owner.url().equals(shard.url())) {
                return borrowed;
            }
        }
        return null;
    }

    /** Rolls back what is not committed, and lets a retained claim advance past the announcement of a job. */
    void endTransaction() {
        connections.forEach(borrowed -> borrowed.pool().reset(borrowed.pooled()));
        try {
            gate.getRoutingView(claim);
        } catch (SQLException e) {
            // The claim's slots have moved, which follows an eviction.
            abort();
        }
    }

    /**
     * Returns every connection but {@code retained} to its pool, which discards one that has session state. They must
     * hold no table locks, and no transaction from {@link #begin} may be open.
     */
    public synchronized void unpinExcept(@Nullable Connection retained) {
        for (BorrowedConnection borrowed : List.copyOf(connections)) {
            if (!borrowed.getConnection().equals(retained)) {
                connections.remove(borrowed);
                borrowed.pool().getServerPool().add();
                borrowed.pool().release(borrowed.pooled());
            }
        }
    }

    /** Closes the sockets. May be called from any thread. */
    public synchronized void abort() {
        connections.forEach(borrowed -> borrowed.pooled().abort());
    }
}
