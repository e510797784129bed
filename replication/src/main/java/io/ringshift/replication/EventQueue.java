package io.ringshift.replication;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/**
 * The events that a reader has read ahead for one {@link ChangeStream}, bounded by their size.
 *
 * @param <E> an event of the log
 */
public final class EventQueue<E> implements AutoCloseable {
    private static final int CAPACITY_BYTES = 16 << 20;
    private static final int BYTES_PER_ENTRY = 128;

    private final ToIntFunction<E> eventBytes;
    private final BlockingQueue<E> events = new LinkedBlockingQueue<>();
    private final Semaphore freeBytes = new Semaphore(CAPACITY_BYTES);
    private volatile boolean closed;
    private volatile @Nullable RuntimeException failure;
    /** The weight of the event last returned, which counts until the next is requested. */
    private int bytesInUse;

    public EventQueue(ToIntFunction<E> eventBytes) {
        this.eventBytes = eventBytes;
    }

    /** Blocks while the queue is full. */
    public void put(E event) throws InterruptedException {
        if (!closed) {
            freeBytes.acquire(getWeight(event));
            events.add(event);
        }
    }

    /** Blocks while the queue is full. */
    public void awaitCapacity() throws InterruptedException {
        freeBytes.acquire();
        freeBytes.release();
    }

    public void fail(RuntimeException cause) {
        failure = cause;
    }

    private int getWeight(E event) {
        return Math.min(CAPACITY_BYTES, eventBytes.applyAsInt(event) + BYTES_PER_ENTRY);
    }

    /** The next event, or null if none comes in time. After the last event, it throws what ended the stream. */
    public @Nullable E poll(long nanos) throws InterruptedException {
        freeBytes.release(bytesInUse);
        bytesInUse = 0;
        RuntimeException ended = failure;
        E event = events.poll(nanos, TimeUnit.NANOSECONDS);
        if (event != null) {
            bytesInUse = getWeight(event);
        } else if (ended != null) {
            throw ended;
        }
        return event;
    }

    public boolean isClosed() {
        return closed;
    }

    /** Accepts no more events, so that a consumer that has stopped does not block the reader's other queues. */
    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            freeBytes.release(2 * CAPACITY_BYTES);
        }
    }
}
