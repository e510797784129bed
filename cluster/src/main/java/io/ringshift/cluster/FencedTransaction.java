package io.ringshift.cluster;

import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One transaction, or one statement in auto-commit mode. Until it is closed, no slot that it has used changes its
 * owner, unless this process is evicted, which kills the connections first. Not thread-safe.
 */
public final class FencedTransaction implements AutoCloseable {
    private final QueryGate gate;
    private final ShardConnectionPools pools;
    private final RenameResolver renames;
    private final List<HeldConnection> heldConnections = new ArrayList<>(2);
    private ConnectionBudget.Borrower borrower;
    private @Nullable PinnedConnections pinned;
    private @Nullable SlotClaim claim;
    /** Whether the claim belongs to a parent transaction or a session, which releases it. */
    private boolean isAutonomous;

    /** Computes a statement's scope. It is called again whenever the topology changes before the statement starts. */
    @FunctionalInterface
    public interface ScopeResolver<E extends Exception> {
        RoutingScope resolveScope(Topology topology) throws E;
    }

    /**
     * A connection, and the number of ownership changes that the transaction had seen when it borrowed the connection.
     */
    private record HeldConnection(
            String shard, ShardConnectionPools.BorrowedConnection borrowed, int moveCountAtBorrow) {}

    /** A planned shard connection; {@code connection} is null if the transaction must borrow one. */
    private record PlannedConnection(
            Shard shard,
            @Nullable Connection connection,
            @Nullable SlotSet filter) {}

    FencedTransaction(
            QueryGate gate,
            ShardConnectionPools pools,
            RenameResolver renames,
            @Nullable PinnedConnections pinned,
            @Nullable SlotClaim sharedClaim) {
        // Statements that wait for a session's table locks can hold every permit.
        this.borrower =
                sharedClaim == null ? new ConnectionBudget.Borrower() : ConnectionBudget.Borrower.createUnlimited();
        this.pinned = pinned;
        this.claim = sharedClaim;
        this.isAutonomous = sharedClaim != null;
        this.gate = gate;
        this.pools = pools;
        this.renames = renames;
    }

    /**
     * Opens a transaction that commits independently, on its own connections, while this one stays open. It shares this
     * transaction's claim; otherwise it would deadlock with a freeze that waits for this one. This transaction must
     * have begun, and must be closed last.
     */
    public FencedTransaction openAutonomousTransaction() {
        FencedTransaction autonomous = new FencedTransaction(gate, pools, renames, null, Objects.requireNonNull(claim));
        autonomous.borrower = borrower;
        return autonomous;
    }

    /** Finds the connections for the next statement, and waits if its slots are frozen. */
    public <E extends Exception> ShardConnections routeStatement(ScopeResolver<E> scopeResolver)
            throws SQLException, E {
        long deadline = gate.computeBufferDeadline();
        while (true) {
            QueryGate.RoutingView view = gate.getRoutingView(claim);
            RoutingScope scope = scopeResolver.resolveScope(view.topology());
            ShardConnections route = scope.isFrozenIn(view.topology()) ? null : tryRoute(view, scope, deadline);
            if (route != null) {
                return renames.resolveNames(route, deadline);
            }
            // Each wait gets the full timeout: a statement that keeps receiving new topologies is not disconnected from
            // ZooKeeper.
            gate.awaitNewerTopology(claim, view.topology(), gate.computeBufferDeadline());
        }
    }

    /** Returns null if the statement must be routed again, by a newer topology. */
    private @Nullable ShardConnections tryRoute(QueryGate.RoutingView view, RoutingScope scope, long deadline)
            throws SQLException {
        int initialHeldCount = heldConnections.size();
        SlotClaim granted = null;
        try {
            List<ShardConnections.ShardConnection> shardConnections =
                    borrowConnections(planConnections(view, scope), view);
            granted = gate.acquireClaim(claim, view.topology(), scope, heldConnections.size() > initialHeldCount);
            if (granted == null) {
                return null;
            }
            claim = granted;
            return new ShardConnections(view.topology(), shardConnections);
        } catch (SQLException e) {
            // Transactions that wait for a freeze can exhaust a pool, and an old topology can name a decommissioned
            // server.
            if (!Thread.currentThread().isInterrupted() && gate.isTopologyChanging(view.topology(), deadline)) {
                return null;
            }
            throw e;
        } finally {
            // A connection that the gate has not allowed must not be found by a later statement.
            if (granted == null) {
                releaseConnectionsFrom(initialHeldCount);
            }
        }
    }

    private List<PlannedConnection> planConnections(QueryGate.RoutingView view, RoutingScope scope) {
        Topology topology = view.topology();
        SlotSet slots = scope.slots();
        List<PlannedConnection> shardConnections = new ArrayList<>(1);
        if (slots == null) {
            for (Shard shard : scope.resolveShards(topology)) {
                shardConnections.add(new PlannedConnection(shard, findHeldConnection(shard, scope.slot(), view), null));
            }
            return shardConnections;
        }
        List<Shard> shards = new ArrayList<>(topology.getShards());
        shards.sort(Comparator.comparing(Shard::name));
        for (Shard shard : shards) {
            SlotSet remainingSlots = shard.slots().intersect(slots);
            for (HeldConnection heldConnection : heldConnections) {
                SlotSet coveredSlots = heldConnection.shard().equals(shard.name())
                        ? remainingSlots.minus(getSlotsMovedSince(heldConnection, view))
                        : SlotSet.NONE;
                if (!coveredSlots.isEmpty()) {
                    shardConnections.add(createPlannedConnection(
                            shard, heldConnection.borrowed().getConnection(), coveredSlots, view));
                    remainingSlots = remainingSlots.minus(coveredSlots);
                }
            }
            if (!remainingSlots.isEmpty()) {
                shardConnections.add(createPlannedConnection(shard, null, remainingSlots, view));
            }
        }
        return shardConnections;
    }

    private @Nullable Connection findHeldConnection(Shard shard, int slot, QueryGate.RoutingView view) {
        for (HeldConnection heldConnection : heldConnections) {
            if (heldConnection.shard().equals(shard.name())
                    && (slot < 0 || !getSlotsMovedSince(heldConnection, view).contains(slot))) {
                return heldConnection.borrowed().getConnection();
            }
        }
        return null;
    }

    private static PlannedConnection createPlannedConnection(
            Shard shard, @Nullable Connection connection, SlotSet coveredSlots, QueryGate.RoutingView view) {
        boolean onlyOwnRows = !view.sawJob() || !view.topology().isSplit();
        return new PlannedConnection(
                shard, connection, onlyOwnRows || coveredSlots.equals(SlotSet.ALL) ? null : coveredSlots);
    }

    /** A connection's snapshot can be older than the last rows that were copied in, so it cannot serve these slots. */
    private static SlotSet getSlotsMovedSince(HeldConnection connection, QueryGate.RoutingView view) {
        SlotSet moved = SlotSet.NONE;
        for (int i = connection.moveCountAtBorrow(); i < view.moves().size(); i++) {
            moved = moved.plus(view.moves().get(i));
        }
        return moved;
    }

    /** Borrows all missing connections in one request: statements that took them one by one could deadlock. */
    private List<ShardConnections.ShardConnection> borrowConnections(
            List<PlannedConnection> planned, QueryGate.RoutingView view) throws SQLException {
        if (pinned != null) {
            planned = usePinnedConnections(pinned, planned, view);
        }
        List<Shard> missing = new ArrayList<>(planned.size());
        for (PlannedConnection plannedConnection : planned) {
            if (plannedConnection.connection() == null) {
                missing.add(plannedConnection.shard());
            }
        }
        List<ShardConnectionPools.BorrowedConnection> borrowedConnections =
                missing.isEmpty() ? List.of() : pools.borrow(borrower, missing, view.topology());
        List<ShardConnections.ShardConnection> shardConnections = new ArrayList<>(planned.size());
        int borrowedIndex = 0;
        for (PlannedConnection plannedConnection : planned) {
            Connection connection = plannedConnection.connection();
            if (connection == null) {
                ShardConnectionPools.BorrowedConnection borrowed = borrowedConnections.get(borrowedIndex++);
                heldConnections.add(new HeldConnection(
                        plannedConnection.shard().name(), borrowed, view.moves().size()));
                connection = borrowed.getConnection();
            }
            shardConnections.add(new ShardConnections.ShardConnection(
                    plannedConnection.shard(), connection, plannedConnection.filter()));
        }
        return shardConnections;
    }

    /** Fills in the pinned connections that this transaction has not used yet. */
    private List<PlannedConnection> usePinnedConnections(
            PinnedConnections session, List<PlannedConnection> planned, QueryGate.RoutingView view)
            throws SQLException {
        List<PlannedConnection> filled = new ArrayList<>(planned.size());
        for (PlannedConnection each : planned) {
            ShardConnectionPools.BorrowedConnection borrowed =
                    each.connection() == null ? session.find(each.shard()) : null;
            if (borrowed == null
                    || heldConnections.stream().anyMatch(held -> held.borrowed().equals(borrowed))) {
                filled.add(each);
                continue;
            }
            pools.storeLayout(borrower, each.shard(), view.topology());
            heldConnections.add(new HeldConnection(
                    each.shard().name(), borrowed, view.moves().size()));
            filled.add(new PlannedConnection(each.shard(), borrowed.getConnection(), each.filter()));
        }
        return filled;
    }

    /** Makes {@code session} responsible for a held {@code connection}. Returns null if it already is. */
    ShardConnectionPools.@Nullable BorrowedConnection transferConnection(
            Connection connection, PinnedConnections session) {
        pinned = session;
        ShardConnectionPools.BorrowedConnection borrowed = heldConnections.stream()
                .map(HeldConnection::borrowed)
                .filter(held -> held.getConnection().equals(connection))
                .findFirst()
                .orElseThrow();
        if (isPinned(borrowed)) {
            return null;
        }
        pools.detach(borrower, borrowed);
        return borrowed;
    }

    /** Returns the claim, which the caller must release after this transaction is closed. */
    SlotClaim transferClaim() {
        isAutonomous = true;
        return Objects.requireNonNull(claim);
    }

    private boolean isPinned(ShardConnectionPools.BorrowedConnection borrowed) {
        return pinned != null && borrowed.equals(pinned.find(borrowed.pool().getShard()));
    }

    /** Rolls back what is not committed, and returns the connections to their pools. */
    @Override
    public void close() {
        releaseConnectionsFrom(0);
        if (pinned != null) {
            pinned.endTransaction();
            pinned = null;
        }
        if (claim != null && !isAutonomous) {
            gate.releaseClaim(claim);
            claim = null;
        }
    }

    private void releaseConnectionsFrom(int index) {
        while (heldConnections.size() > index) {
            ShardConnectionPools.BorrowedConnection borrowed =
                    heldConnections.remove(heldConnections.size() - 1).borrowed();
            if (!isPinned(borrowed)) {
                pools.release(borrower, borrowed);
            }
        }
    }
}
