package io.ringshift.worker;

import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.migrator.sync.SyncStatus;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.List;

/** The cluster state from one ZooKeeper poll. */
record ClusterSnapshot(
        Topology topology, RebalanceStatus rebalance, List<SyncStatus> syncs, int workerCount, long timestampNanos) {
    /** Equals the ZooKeeper session timeout, after which other workers consider this worker dead. */
    private static final Duration MAX_AGE = Duration.ofSeconds(10);

    boolean isFresh() {
        return System.nanoTime() - timestampNanos < MAX_AGE.toNanos();
    }
}
