package io.ringshift.migrator;

import io.ringshift.admin.TransactionAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.TransactionId;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Topology;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A job's periodic task that resolves the cluster's in-doubt transactions. Their locks would block its writes, locking
 * reads and DDL, and the application that left them may have been the cluster's last client.
 */
public final class InDoubtResolution {
    private static final Logger LOG = LoggerFactory.getLogger(InDoubtResolution.class);
    private static final long INTERVAL_MILLIS = 1000;

    private final RingStore store;
    private final TransactionAdmin admin;
    private Set<TransactionId> previous = Set.of();

    public InDoubtResolution(RingStore store, AdminConnectionPool adminPool) {
        this.store = store;
        this.admin = new TransactionAdmin(store, adminPool);
    }

    /** Runs the task until {@code progressTracker} is closed. */
    public void schedule(ProgressTracker progressTracker) {
        progressTracker.schedulePeriodically(INTERVAL_MILLIS, this::resolveOverdue);
    }

    private void resolveOverdue() {
        Topology topology = store.read();
        try {
            previous = topology.isSplit() ? admin.resolveOverdue(topology, previous) : Set.of();
        } catch (MysqlException e) {
            LOG.debug("Resolving in-doubt transactions failed", e);
        }
    }
}
