package io.ringshift.worker;

import com.google.common.collect.Sets;
import io.ringshift.admin.TransactionAdmin;
import io.ringshift.cluster.TransactionId;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;

/** A worker's rounds of settling in-doubt transactions. One that two successive rounds have seen is overdue. */
final class TransactionRecovery {
    static final Duration ROUND_INTERVAL = Duration.ofSeconds(1);

    private static final int ROUNDS_PER_PURGE = 60;

    private final TransactionAdmin admin;
    private final LongAdder settledCount = new LongAdder();
    private Set<TransactionId> previous = Set.of();
    private volatile Set<TransactionId> overdue = Set.of();
    private long roundCount;

    TransactionRecovery(TransactionAdmin admin) {
        this.admin = admin;
    }

    void runRound(Topology topology) {
        if (!topology.isSplit()) {
            return;
        }
        Set<TransactionId> current = admin.resolveOverdue(topology, previous);
        settledCount.add(Sets.difference(overdue, current).size());
        overdue = Set.copyOf(Sets.intersection(previous, current));
        previous = current;
        if (++roundCount % ROUNDS_PER_PURGE == 0) {
            admin.purgeDecisions();
        }
    }

    int getOverdueCount() {
        return overdue.size();
    }

    /** Returns how many overdue transactions have since ended, whichever process has settled them. */
    long getSettledCount() {
        return settledCount.sum();
    }
}
