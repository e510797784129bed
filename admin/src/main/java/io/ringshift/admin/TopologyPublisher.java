package io.ringshift.admin;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.EpochBarrier;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.SlotFreeze;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.UnaryOperator;

/** Publishes the operator's topology changes without interfering with a cutover. */
public record TopologyPublisher(RingStore store, AdminConnectionPool adminPool) {
    private static final long POLL_INTERVAL_MILLIS = 20;

    /**
     * Waits until the topology has no freeze, and returns it. A change during a freeze would prevent its owner from
     * clearing it. A freeze that exceeds its timeout has lost its owner, and is cleared here.
     */
    public Topology awaitUnfrozen() {
        Topology current = store.read();
        long epochSeenNanos = System.nanoTime();
        for (SlotFreeze freeze = current.getFreeze(); freeze != null; freeze = current.getFreeze()) {
            if (Duration.ofNanos(System.nanoTime() - epochSeenNanos).toMillis() > freeze.timeoutMillis()) {
                store.compareAndSet(current.next(draft -> draft.freeze(null)));
            } else {
                ParallelTasks.sleep(POLL_INTERVAL_MILLIS);
            }
            Topology newest = store.read();
            epochSeenNanos = newest.getEpoch() == current.getEpoch() ? epochSeenNanos : System.nanoTime();
            current = newest;
        }
        return current;
    }

    /**
     * Applies {@code change} until it is stored, and waits until every client uses the result. {@code change} returns
     * its argument if it is already applied.
     */
    public Topology update(UnaryOperator<Topology> change) {
        while (true) {
            Topology current = awaitUnfrozen();
            Topology next = change.apply(current);
            if (next.getEpoch() == current.getEpoch() || store.compareAndSet(next)) {
                return propagateAndAwait(next);
            }
        }
    }

    /**
     * Stores a published topology on the shards, and waits until their clients have acknowledged it or been evicted. A
     * statement that starts after this returns is never routed by an older topology.
     */
    public Topology propagateAndAwait(Topology published) {
        new EpochBarrier(store, adminPool, EpochBarrier.DEFAULT_EVICTION_TIMEOUT, notice -> {})
                .awaitAcknowledgementsOfStored(published, storeOnShards(published));
        return published;
    }

    /** Stores {@code published} on the shards, without waiting for clients. */
    public Topology propagateToShards(Topology published) {
        storeOnShards(published);
        return published;
    }

    /** Returns the names of the serving shards that were reachable. */
    private List<String> storeOnShards(Topology published) {
        List<String> reachableShards = new CopyOnWriteArrayList<>();
        ParallelTasks.forEach(published.getServingShards(), shard -> {
            try {
                adminPool.run(shard, session -> ShardTopologyTable.storeIfNewer(session, shard.name(), published));
                reachableShards.add(shard.name());
            } catch (MysqlException ignored) {
                // The change is stored, and must be possible while a shard is down. The next barrier updates the
                // shard's copy.
            }
        });
        return reachableShards;
    }
}
