package io.ringshift.migrator.simulation;

import java.util.Set;
import java.util.TreeSet;

/** The outcome of one transaction, on which its shards and the application's result must all agree. */
final class CommitOutcome {
    final Set<Integer> writtenSlots = new TreeSet<>();

    private final DeterministicScheduler scheduler;
    private final String transactionName;
    private Boolean isCommitted;
    private String firstObserver;

    CommitOutcome(DeterministicScheduler scheduler, String transactionName) {
        this.scheduler = scheduler;
        this.transactionName = transactionName;
    }

    /** Records that the transaction has committed or rolled back for {@code observer}. */
    void recordResult(String observer, boolean committed) {
        if (isCommitted == null) {
            isCommitted = committed;
            firstObserver = observer;
        }
        scheduler.require(
                isCommitted == committed,
                () -> "atomicity: " + transactionName + " committed for " + (committed ? observer : firstObserver)
                        + " and rolled back for " + (committed ? firstObserver : observer));
    }
}
