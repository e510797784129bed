package io.ringshift.query.memory;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** The bytes that one user of a {@link MemoryBudget} holds. Not thread-safe. */
public final class MemoryReservation implements AutoCloseable {
    /** For rows that can spill to a file, or that only make a query faster. All queries of this process share it. */
    private static final MemoryBudget OPTIONAL_MEMORY =
            new MemoryBudget(Runtime.getRuntime().maxMemory() / 4, null);

    /** Optional memory grows in steps of this size, of which the first needs no reservation. */
    private static final int STEP_BYTES = 512 << 10;

    private @Nullable MemoryBudget budget;
    private int reservedBytes;

    /** Returns whether the caller may hold {@code totalBytes} that it could do without. Never waits. */
    public boolean tryHoldOptional(long totalBytes) {
        long missingBytes = totalBytes - STEP_BYTES - reservedBytes;
        if (missingBytes <= 0) {
            return true;
        }
        long addedBytes = missingBytes + STEP_BYTES;
        if (addedBytes > OPTIONAL_MEMORY.getCapacity()
                || !OPTIONAL_MEMORY.tryReserve((int) addedBytes, Duration.ZERO)) {
            return false;
        }
        budget = OPTIONAL_MEMORY;
        reservedBytes += (int) addedBytes;
        return true;
    }

    /**
     * Reserves {@code totalBytes} of {@code source}, or all of it if that is less, and returns false after {@code timeout}.
     * A smaller reservation is released first, since two that each held a part could wait for each other.
     */
    public boolean tryHold(MemoryBudget source, long totalBytes, Duration timeout) {
        int requiredBytes = (int) Math.min(totalBytes, source.getCapacity());
        if (requiredBytes <= reservedBytes) {
            return true;
        }
        close();
        if (!source.tryReserve(requiredBytes, timeout)) {
            return false;
        }
        budget = source;
        reservedBytes = requiredBytes;
        return true;
    }

    /** Releases the bytes. The reservation can be used again. */
    @Override
    public void close() {
        if (budget != null) {
            budget.release(reservedBytes);
            budget = null;
            reservedBytes = 0;
        }
    }
}
