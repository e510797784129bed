package io.ringshift.migrator;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.ring.RingStore;
import java.time.Duration;

/**
 * The resources of one rebalance command.
 *
 * @param clientTimeout how long a client may fail to acknowledge a barrier before its connections are killed
 */
record RebalanceSession(
        RingStore store, AdminConnectionPool adminPool, ProgressTracker progressTracker, Duration clientTimeout) {}
