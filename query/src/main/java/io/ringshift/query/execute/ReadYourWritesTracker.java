package io.ringshift.query.execute;

/**
 * Tracks the time of a connection's last write, which a replica must have applied before serving its reads. The
 * thread's writes count too, because a pool may give it another connection for its next statement.
 */
final class ReadYourWritesTracker {
    private static final long NO_WRITE_NANOS = System.nanoTime();
    private static final ThreadLocal<Long> THREAD_LAST_WRITE_NANOS = ThreadLocal.withInitial(() -> NO_WRITE_NANOS);

    private long lastWriteNanos = NO_WRITE_NANOS;
    private boolean hasPendingWrite;

    void markPossibleWrite() {
        hasPendingWrite = true;
    }

    /** Records the end of a transaction, whose committed writes are now on the primaries. */
    void onTransactionEnd() {
        if (hasPendingWrite) {
            hasPendingWrite = false;
            lastWriteNanos = System.nanoTime();
            THREAD_LAST_WRITE_NANOS.set(lastWriteNanos);
        }
    }

    /** Records DDL, which commits implicitly. */
    void recordDdl() {
        markPossibleWrite();
        onTransactionEnd();
    }

    long getLastWriteNanos() {
        long threadNanos = THREAD_LAST_WRITE_NANOS.get();
        return threadNanos - lastWriteNanos > 0 ? threadNanos : lastWriteNanos;
    }
}
