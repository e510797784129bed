package io.ringshift.ring;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionService;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * Runs tasks concurrently. The first failure interrupts the other tasks and is thrown without waiting for them, because
 * a statement can run for hours and stops only when its connection is aborted.
 */
public final class ParallelTasks {
    private static final ExecutorService EXECUTOR = Executors.newCachedThreadPool(task -> {
        Thread thread = new Thread(task, "ringshift-worker");
        thread.setDaemon(true);
        return thread;
    });

    private ParallelTasks() {}

    /** Runs each item on a thread of its own. Throws {@link CancellationException} if the caller is interrupted. */
    public static <T, R> List<R> map(Collection<T> items, Function<T, R> work) {
        CompletionService<R> completions = new ExecutorCompletionService<>(EXECUTOR);
        List<Future<R>> futures = new ArrayList<>();
        try {
            items.forEach(item -> futures.add(completions.submit(() -> work.apply(item))));
            for (int i = 0; i < futures.size(); i++) {
                completions.take().get();
            }
            List<R> results = new ArrayList<>();
            for (Future<R> future : futures) {
                results.add(future.get());
            }
            return results;
        } catch (InterruptedException e) {
            throw new CancellationException();
        } catch (ExecutionException e) {
            throw toUnchecked(e);
        } finally {
            futures.forEach(future -> future.cancel(true));
        }
    }

    public static <T> void forEach(Collection<T> items, Consumer<T> work) {
        map(items, item -> {
            work.accept(item);
            return true;
        });
    }

    /**
     * Runs {@code step} on {@code tasks} in round-robin order on {@code threadCount} threads, until it has returned false
     * for each task. Several threads can run steps of the same task concurrently.
     */
    public static <T> void runRoundRobin(Collection<T> tasks, int threadCount, Predicate<T> step) {
        Deque<T> unfinished = new ArrayDeque<>(tasks);
        forEach(Collections.nCopies(threadCount, true), ignored -> {
            while (true) {
                throwIfInterrupted();
                T task;
                synchronized (unfinished) {
                    task = unfinished.pollFirst();
                    if (task == null) {
                        return;
                    }
                    unfinished.addLast(task);
                }
                if (!step.test(task)) {
                    synchronized (unfinished) {
                        unfinished.removeLastOccurrence(task);
                    }
                }
            }
        });
    }

    /** Runs each item once, on at most {@code threadCount} threads. */
    public static <T> void forEach(Collection<T> items, int threadCount, Consumer<T> work) {
        Queue<T> pending = new ConcurrentLinkedQueue<>(items);
        forEach(Collections.nCopies(Math.min(threadCount, items.size()), true), ignored -> {
            for (T item = pending.poll(); item != null; item = pending.poll()) {
                throwIfInterrupted();
                work.accept(item);
            }
        });
    }

    /** Runs each item on a thread of its own, and ends only when all have, even after a failure or an interrupt. */
    public static <T> void runAllToCompletion(Collection<T> items, Consumer<T> work) {
        try {
            CompletableFuture.allOf(items.stream()
                            .map(item -> CompletableFuture.runAsync(() -> work.accept(item), EXECUTOR))
                            .toArray(CompletableFuture<?>[]::new))
                    .join();
        } catch (CompletionException e) {
            throw toUnchecked(e);
        }
    }

    /**
     * Runs {@code work} to its end on another thread, and calls {@code onTimeout} on this one if that takes longer than
     * {@code timeout}. Returns whether it has ended in time.
     */
    public static boolean runWithTimeoutHandler(Runnable work, Duration timeout, Runnable onTimeout) {
        Future<?> future = EXECUTOR.submit(work);
        try {
            try {
                future.get(timeout.toNanos(), TimeUnit.NANOSECONDS);
                return true;
            } catch (TimeoutException e) {
                onTimeout.run();
                future.get();
                return false;
            }
        } catch (InterruptedException e) {
            throw new CancellationException();
        } catch (ExecutionException e) {
            throw toUnchecked(e);
        } finally {
            future.cancel(true);
        }
    }

    private static RuntimeException toUnchecked(Exception failure) {
        return failure.getCause() instanceof RuntimeException cause
                ? cause
                : new IllegalStateException(failure.getCause());
    }

    /** Throws {@link CancellationException} if the thread is interrupted. Long loops call this between iterations. */
    public static void throwIfInterrupted() {
        if (Thread.interrupted()) {
            throw new CancellationException();
        }
    }

    public static void sleep(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            throw new CancellationException();
        }
    }
}
