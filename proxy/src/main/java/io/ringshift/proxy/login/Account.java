package io.ringshift.proxy.login;

import io.ringshift.query.memory.MemoryBudget;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;

/** What the sessions of one user name share: their limits, and the passwords that have been verified for it. */
public final class Account {
    /** Decoding, planning and sending a statement need several copies of it. */
    private static final int HEAP_PER_PACKET_BYTE = 12;

    /** A budget counts in an {@code int}. Beyond this size, one account would have all of a shared budget. */
    private static final long MAX_HEAP_BYTES = Math.min(Runtime.getRuntime().maxMemory(), 2L * Integer.MAX_VALUE);

    /** MySQL's default of {@code max_allowed_packet}, unless the heap is too small for that. */
    public static final int MAX_PACKET_LENGTH = (int) Math.min(64 << 20, MAX_HEAP_BYTES / HEAP_PER_PACKET_BYTE);

    private static final MemoryBudget ALL_REQUESTS = new MemoryBudget(MAX_PACKET_LENGTH * 3L / 2, null);
    private static final MemoryBudget ALL_TOKENS = new MemoryBudget(MAX_HEAP_BYTES / 2, null);
    private static final MemoryBudget ALL_ROWS = new MemoryBudget(MAX_HEAP_BYTES * 3 / 8, null);
    private static final MemoryBudget ALL_STATEMENTS = new MemoryBudget(MAX_HEAP_BYTES / 4, null);

    private final MemoryBudget requestMemory = new MemoryBudget(MAX_PACKET_LENGTH, ALL_REQUESTS);
    private final MemoryBudget transactionRequestMemory = new MemoryBudget(MAX_PACKET_LENGTH / 4, ALL_REQUESTS);
    private final MemoryBudget tokenMemory = new MemoryBudget(MAX_HEAP_BYTES / 4, ALL_TOKENS);
    private final MemoryBudget transactionTokenMemory = new MemoryBudget(MAX_HEAP_BYTES / 8, ALL_TOKENS);
    private final MemoryBudget rowMemory = new MemoryBudget(MAX_HEAP_BYTES / 4, ALL_ROWS);
    private final MemoryBudget statementMemory = new MemoryBudget(MAX_HEAP_BYTES / 6, ALL_STATEMENTS);

    /** Held while a packet of several frames is read. Two that each had reserved a part could wait for each other. */
    private final Semaphore multiFramePermit = new Semaphore(1, true);

    /** More than one while a password is being changed, or if the account has two. */
    final List<VerifiedLogin> logins = new CopyOnWriteArrayList<>();

    /** Guarded by the {@link AccountRegistry}. */
    int sessionCount;

    /** Returns the bytes that all accounts of this process have reserved. */
    public static long getTotalReservedBytes() {
        return (long) ALL_REQUESTS.getReservedBytes()
                + ALL_TOKENS.getReservedBytes()
                + ALL_ROWS.getReservedBytes()
                + ALL_STATEMENTS.getReservedBytes();
    }

    public Semaphore getMultiFramePermit() {
        return multiFramePermit;
    }

    /** Returns the budget for large packets, from their arrival to the end of their command. */
    public MemoryBudget getRequestMemory() {
        return requestMemory;
    }

    /**
     * Returns the budget for a packet of {@code length} bytes. Sessions that hold connections have one of their own, because
     * the other can be full of statements that wait for those connections.
     */
    public MemoryBudget getRequestMemory(boolean holdsConnections, long length) {
        return holdsConnections && length <= transactionRequestMemory.getCapacity()
                ? transactionRequestMemory
                : requestMemory;
    }

    /** As {@link #getRequestMemory(boolean, long)}, for the tokens and the plan of a statement. */
    public MemoryBudget getTokenMemory(boolean holdsConnections, long byteCount) {
        return holdsConnections && byteCount <= transactionTokenMemory.getCapacity()
                ? transactionTokenMemory
                : tokenMemory;
    }

    /** Returns the budget for the wide rows that are decoded. */
    public MemoryBudget getRowMemory() {
        return rowMemory;
    }

    /** Returns the budget for prepared statements and their cursors. */
    public MemoryBudget getStatementMemory() {
        return statementMemory;
    }
}
