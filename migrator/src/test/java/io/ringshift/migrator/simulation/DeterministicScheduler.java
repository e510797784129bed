package io.ringshift.migrator.simulation;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/**
 * Deterministic scheduler with virtual time. Exactly one thread runs at a time, and only the seed determines the next,
 * so a run is exactly reproducible.
 */
final class DeterministicScheduler {
    static final long MILLI = 1_000_000;

    private static final ExecutorService THREADS = createExecutor();
    private static final Pattern TRANSACTION_KEY = Pattern.compile("(\\w{12}-\\w{16})(?:-\\w{8}){3}");

    private final SplittableRandom random;
    private final Queue<Event> events =
            new PriorityQueue<>(Comparator.comparingLong(Event::at).thenComparingLong(Event::order));
    private final Queue<Semaphore> ready = new ArrayDeque<>();
    private final Set<Semaphore> threads = new LinkedHashSet<>();
    private final List<LatchWaiter> latchWaiters = new ArrayList<>();
    private final Semaphore caller = new Semaphore(0);
    private final List<String> trace = new ArrayList<>();
    private Semaphore running;
    private long now;
    private long scheduledCount;
    private boolean isFinished;
    private String violation;

    private record Event(long at, long order, Runnable action) {}

    private record LatchWaiter(CountDownLatch latch, Runnable wake) {}

    /** Unwinds the threads that still wait when a run is over. */
    private static final class RunFinished extends Error {
        private static final long serialVersionUID = 1L;

        RunFinished() {
            super(null, null, false, false);
        }
    }

    DeterministicScheduler(long seed) {
        random = new SplittableRandom(seed);
    }

    /** Virtual threads, from Java 21 on, switch several times faster. The runs are identical. */
    private static ExecutorService createExecutor() {
        try {
            return (ExecutorService)
                    Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        } catch (ReflectiveOperationException olderJava) {
            return Executors.newCachedThreadPool(task -> {
                Thread thread = new Thread(task, "simulated");
                thread.setDaemon(true);
                return thread;
            });
        }
    }

    long getNowNanos() {
        return now;
    }

    boolean nextBoolean(double probability) {
        return random.nextDouble() < probability;
    }

    int nextInt(int bound) {
        return random.nextInt(bound);
    }

    <T> T pickRandom(List<T> choices) {
        return choices.get(nextInt(choices.size()));
    }

    /** A random time, in nanoseconds. */
    long nextNanosUpTo(long millis) {
        return 1 + random.nextLong(millis * MILLI);
    }

    void scheduleAfter(long nanos, Runnable action) {
        events.add(new Event(now + Math.max(0, nanos), scheduledCount++, action));
    }

    void addTrace(String message) {
        if (!isFinished) {
            // The rest of a transaction's key depends on the cluster's ID, which no seed determines.
            trace.add(now / 1000 + " µs: " + TRANSACTION_KEY.matcher(message).replaceAll("$1"));
        }
    }

    /** Ends the run with an invariant violation, unless {@code condition}. */
    void require(boolean condition, Supplier<String> failureMessage) {
        if (!condition && !isFinished) {
            violation = failureMessage.get();
            addTrace(violation);
            isFinished = true;
        }
    }

    void finish() {
        addTrace("run finished after " + scheduledCount + " events");
        isFinished = true;
    }

    List<String> getTrace() {
        return trace;
    }

    /** Adds a thread, which begins once {@code gate} has passed its start on. */
    void spawn(Consumer<Runnable> gate, Runnable body) {
        Semaphore permit = new Semaphore(0);
        threads.add(permit);
        THREADS.execute(() -> {
            try {
                waitUntilScheduled(permit);
                body.run();
            } catch (RunFinished ignored) {
                // The run has ended.
            } catch (RuntimeException | Error e) {
                require(false, () -> "a thread failed with " + e + " at " + e.getStackTrace()[0]);
            } finally {
                threads.remove(permit);
                selectNextThread().release();
            }
        });
        gate.accept(() -> ready.add(permit));
    }

    /** Suspends this thread until the callback that {@code registerWakeup} gets is first run, and has passed {@code gate}. */
    void suspend(Consumer<Runnable> gate, Consumer<Runnable> registerWakeup) {
        if (isFinished) {
            throw new RunFinished();
        }
        Semaphore permit = running;
        boolean[] woken = {false};
        registerWakeup.accept(() -> {
            if (!woken[0]) {
                woken[0] = true;
                gate.accept(() -> ready.add(permit));
            }
        });
        selectNextThread().release();
        waitUntilScheduled(permit);
    }

    void onLatchReleased(CountDownLatch latch, long nanos, Runnable wake) {
        LatchWaiter waiter = new LatchWaiter(latch, wake);
        latchWaiters.add(waiter);
        scheduleAfter(nanos, () -> {
            latchWaiters.remove(waiter);
            wake.run();
        });
    }

    private void waitUntilScheduled(Semaphore permit) {
        permit.acquireUninterruptibly();
        if (isFinished) {
            throw new RunFinished();
        }
    }

    private Semaphore selectNextThread() {
        while (!isFinished && ready.isEmpty()) {
            for (int i = latchWaiters.size() - 1; i >= 0; i--) {
                if (latchWaiters.get(i).latch().getCount() == 0) {
                    latchWaiters.remove(i).wake().run();
                }
            }
            Event event = events.remove();
            now = event.at();
            try {
                event.action().run();
            } catch (RuntimeException e) {
                require(false, () -> "an event failed with " + e + " at " + e.getStackTrace()[0]);
            }
        }
        running = isFinished ? caller : ready.remove();
        return running;
    }

    /** Runs to completion, and returns the violated invariant, if any. */
    Optional<String> run() {
        selectNextThread().release();
        caller.acquireUninterruptibly();
        while (!threads.isEmpty()) {
            threads.iterator().next().release();
            caller.acquireUninterruptibly();
        }
        return Optional.ofNullable(violation);
    }
}
