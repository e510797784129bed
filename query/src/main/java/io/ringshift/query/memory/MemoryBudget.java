package io.ringshift.query.memory;

import com.google.common.primitives.Ints;
import com.google.common.util.concurrent.Uninterruptibles;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/** A number of bytes that sessions reserve before they allocate them. A reservation also counts against the parent budget. */
public final class MemoryBudget {
    private final Semaphore availableBytes;
    private final int capacity;
    private final @Nullable MemoryBudget parent;

    public MemoryBudget(long byteCount, @Nullable MemoryBudget parent) {
        this.capacity = Ints.saturatedCast(byteCount);
        // Not fair: a reservation that waits for one that has grown would otherwise block that one's next increment.
        this.availableBytes = new Semaphore(capacity);
        this.parent = parent;
    }

    /** Returns false, and reserves nothing, if the bytes do not become available within {@code timeout}. */
    public boolean tryReserve(int byteCount, Duration timeout) {
        if (!Uninterruptibles.tryAcquireUninterruptibly(availableBytes, byteCount, timeout)) {
            return false;
        }
        if (parent != null && !parent.tryReserve(byteCount, timeout)) {
            availableBytes.release(byteCount);
            return false;
        }
        return true;
    }

    public int getCapacity() {
        return capacity;
    }

    public int getReservedBytes() {
        return capacity - availableBytes.availablePermits();
    }

    public void release(int byteCount) {
        availableBytes.release(byteCount);
        if (parent != null) {
            parent.release(byteCount);
        }
    }
}
