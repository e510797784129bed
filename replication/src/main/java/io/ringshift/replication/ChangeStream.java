package io.ringshift.replication;

import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Applies the change log of one partition of a source, from a stored position, on a thread of its own. A connector's
 * subclass fills the queue and interprets the events.
 *
 * <ol>
 *   <li>The connector's reader puts events into {@link #events}, and blocks while that queue is full.
 *   <li>The thread passes each event to {@link #acceptEvent}, which adds its changes to the pending batch.
 *   <li>It calls {@link #applyPending} when the batch is full, when the flush interval has passed, or as soon as the
 *       batch reaches a position for which a caller of {@link #catchUp} waits.
 *   <li>The first failure ends the thread, and is rethrown to every caller that waits for the stream.
 * </ol>
 *
 * @param <E> an event of the log
 * @param <P> a position in the log
 */
public abstract class ChangeStream<E, P extends Comparable<P>> implements AutoCloseable {
    private static final long BATCH_BYTES = 16 << 20;
    /** Minimum interval between flushes when no caller is waiting for one. */
    private static final long MIN_FLUSH_INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    /**
     * Minimum flush interval while the job does other work. Fewer, larger commits leave more capacity to the
     * application.
     */
    private static final long LONG_FLUSH_INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    protected final EventQueue<E> events;
    protected final LagTracker lagTracker;
    private final Thread thread = new Thread(this::run, "ringshift-follower");
    /** Held while events are read or applied, and while a cutover is committed. */
    private final ReentrantLock applyLock = new ReentrantLock(true);

    private volatile P appliedPosition;
    private volatile P targetPosition;
    private volatile long flushIntervalNanos = MIN_FLUSH_INTERVAL_NANOS;
    private volatile long lastFlushNanos = System.nanoTime();
    private volatile boolean closed;
    private @Nullable RuntimeException failure;

    protected ChangeStream(P start, EventQueue<E> events, LagTracker lagTracker) {
        this.appliedPosition = start;
        this.targetPosition = start;
        this.events = events;
        this.lagTracker = lagTracker;
    }

    /** Adds the changes of {@code event} to the pending batch, and reports the event to {@link #lagTracker}. */
    protected abstract void acceptEvent(E event);

    /** Returns the end of the last whole transaction that was accepted. */
    protected abstract P getBoundary();

    /** Returns roughly the memory that the pending batch takes. */
    protected abstract long getPendingBytes();

    /** Writes the pending batch to the sink, checkpoints {@link #getBoundary}, and reports to {@link #lagTracker}. */
    protected abstract void applyPending();

    /**
     * Returns the current end of the log, and throws if it precedes {@code applied}. If {@code commitMarker} is set,
     * first commits a marker to verify that the partition still accepts writes.
     */
    protected abstract P readEndPosition(boolean commitMarker, P applied);

    /** Called on the stream's thread with the error that ends it. Returns or throws the error to report. */
    protected abstract RuntimeException handleFailure(Throwable error);

    /** Closes {@link #events}, and stops its reader. May be called repeatedly, from any thread. */
    protected abstract void stopReading();

    /** Must be the last action of a subclass's constructor. */
    protected final void startThread() {
        thread.setDaemon(true);
        thread.start();
    }

    private void run() {
        RuntimeException terminationCause = new CancellationException();
        try {
            for (boolean hasBacklog = false; !closed; ) {
                if (!hasBacklog && !isAfter(targetPosition, appliedPosition)) {
                    // Park instead of blocking on the queue, so that each event does not wake this thread.
                    LockSupport.parkNanos(flushIntervalNanos - (System.nanoTime() - lastFlushNanos));
                }
                E first = events.poll(
                        getBoundary().equals(appliedPosition) && !hasBacklog
                                ? IDLE_NANOS
                                : isFlushAwaited() ? 0 : POLL_NANOS);
                applyLock.lockInterruptibly();
                try {
                    hasBacklog = !closed && processEvents(first);
                } finally {
                    applyLock.unlock();
                }
            }
        } catch (RuntimeException | OutOfMemoryError e) {
            try {
                terminationCause = handleFailure(e);
            } catch (RuntimeException handlerError) {
                terminationCause = handlerError;
            }
        } catch (InterruptedException e) {
            // Closed.
        } finally {
            stopReading();
            synchronized (this) {
                failure = terminationCause;
                notifyAll();
            }
        }
    }

    /** Returns whether more events may be waiting. */
    private boolean processEvents(@Nullable E first) throws InterruptedException {
        E event = first;
        while (event != null) {
            acceptEvent(event);
            if (getPendingBytes() >= BATCH_BYTES || isFlushAwaited()) {
                break;
            }
            event = events.poll(0);
        }
        if (event != null || isFlushAwaited() || System.nanoTime() - lastFlushNanos >= flushIntervalNanos) {
            flush();
        }
        return event != null;
    }

    /** Applies the pending batch if it is full. For an {@link #acceptEvent} that adds more changes than fit in memory. */
    protected final void flushIfFull() {
        if (getPendingBytes() >= BATCH_BYTES) {
            flush();
        }
    }

    /** Whether a flush now would release a caller of {@link #catchUp}. */
    private boolean isFlushAwaited() {
        P requestedPosition = targetPosition;
        return isAfter(requestedPosition, appliedPosition) && !isAfter(requestedPosition, getBoundary());
    }

    private boolean isAfter(P position, P other) {
        return position.compareTo(other) > 0;
    }

    private void flush() {
        applyPending();
        lastFlushNanos = System.nanoTime();
        synchronized (this) {
            appliedPosition = getBoundary();
            notifyAll();
        }
    }

    /** Waits until everything up to {@link #readEndPosition} is applied. Returns false if the deadline passes first. */
    final boolean catchUp(boolean commitMarker, long deadlineNanos) {
        long startedNanos = System.nanoTime();
        P requestedPosition = readEndPosition(commitMarker, appliedPosition);
        synchronized (this) {
            while (true) {
                requireAlive();
                long remainingNanos = deadlineNanos - System.nanoTime();
                if (!isAfter(requestedPosition, appliedPosition)) {
                    lagTracker.recordCatchUp(Duration.ofNanos(System.nanoTime() - startedNanos));
                    return true;
                }
                if (remainingNanos <= 0) {
                    return false;
                }
                // The lowest requested position is served first, so that a series of later requests cannot starve it.
                if (!isAfter(targetPosition, appliedPosition) || isAfter(targetPosition, requestedPosition)) {
                    targetPosition = requestedPosition;
                    LockSupport.unpark(thread);
                }
                try {
                    TimeUnit.NANOSECONDS.timedWait(this, remainingNanos);
                } catch (InterruptedException e) {
                    throw new CancellationException();
                }
            }
        }
    }

    /** Rethrows the failure that terminated the stream, if any. */
    public final synchronized void requireAlive() {
        if (failure != null) {
            throw failure;
        }
    }

    final Duration getLag() {
        return closed ? Duration.ZERO : lagTracker.getLag();
    }

    /** Applies changes in fewer, larger batches, while the job does other work and lag does not matter. */
    final void setLongFlushInterval(boolean enabled) {
        flushIntervalNanos = enabled ? LONG_FLUSH_INTERVAL_NANOS : MIN_FLUSH_INTERVAL_NANOS;
    }

    /** Pauses between two batches. Returns false if {@code deadlineNanos} passes first. */
    final boolean tryPause(long deadlineNanos) {
        try {
            return applyLock.tryLock(deadlineNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            throw new CancellationException();
        }
    }

    final void resume() {
        applyLock.unlock();
    }

    /** Applies the pending batch on the caller's thread. The stream must be paused. */
    public final void flushPaused() {
        // After a failure, its last batch may be half read or unchecked.
        requireAlive();
        flush();
    }

    @Override
    public void close() {
        closed = true;
        thread.interrupt();
        stopReading();
    }
}
