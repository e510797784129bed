package io.ringshift.query.transaction;

import java.util.concurrent.atomic.LongAdder;

/** Counts how this process's transactions across shards have ended. */
public enum TransactionOutcome {
    /** By a two-phase commit. */
    COMMITTED,
    /** A shard could not prepare. */
    ABORTED,
    /** The connection was lost during the decision. */
    UNKNOWN,
    /** As the victim of a deadlock across shards. */
    DEADLOCK;

    @SuppressWarnings("ImmutableEnumChecker") // A counter for the whole process.
    private final LongAdder count = new LongAdder();

    void increment() {
        count.increment();
    }

    public long getCount() {
        return count.sum();
    }
}
