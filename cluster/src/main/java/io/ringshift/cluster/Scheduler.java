package io.ringshift.cluster;

import java.util.Collection;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;

/** The clock, waits and threads of the barrier and the cutover, which a simulation can replace. */
public interface Scheduler {
    /** A thread that runs tasks one at a time. */
    interface Worker {
        /** Does nothing once the worker is stopped. */
        void schedule(long delayMillis, Runnable task);

        void stop();
    }

    static Scheduler system() {
        return SystemScheduler.INSTANCE;
    }

    long nanoTime();

    /** Returns false if {@code timeoutNanos} elapse before {@code latch} reaches zero. */
    boolean await(CountDownLatch latch, long timeoutNanos) throws InterruptedException;

    /** Applies {@code task} to all {@code items} concurrently, and throws the first failure. */
    <T, R> List<R> mapParallel(Collection<T> items, Function<T, R> task);

    Worker createWorker(String name);

    /**
     * Waits at most {@code timeoutNanos} for {@code latch}. Throws {@link CancellationException} if the thread is interrupted.
     */
    default void awaitOrCancel(CountDownLatch latch, long timeoutNanos) {
        try {
            await(latch, timeoutNanos);
        } catch (InterruptedException e) {
            throw new CancellationException();
        }
    }

    default void sleep(long millis) {
        awaitOrCancel(new CountDownLatch(1), millis * 1_000_000);
    }
}
