package io.ringshift.idgen;

/** A block of IDs that one thread has allocated from a {@link IdSegment}, and issues without contention. */
final class ThreadLocalIdBlock {
    private static final int MAX_SIZE = 1024;
    /** A thread that takes longer for each ID gains nothing from a block. */
    private static final long FAST_ID_INTERVAL_NANOS = 2000;

    // The padding keeps `last` on a cache line of its own, wherever the collector moves the block.
    long before1, before2, before3, before4, before5, before6, before7;
    /** The last ID that was issued or skipped. */
    long last;
    /** The last ID that the block has. */
    long end;

    long after1, after2, after3, after4, after5, after6, after7;

    private int size;
    private long allocatedAtNanos;

    /** Returns the size of the next block, at most {@code maxSize}: 1, unless the thread generates IDs in a tight loop. */
    int computeNextSize(long maxSize) {
        long now = System.nanoTime();
        size = now - allocatedAtNanos < size * FAST_ID_INTERVAL_NANOS
                ? (int) Math.min(Math.min(size * 2, MAX_SIZE), maxSize)
                : 1;
        allocatedAtNanos = now;
        return size;
    }
}
