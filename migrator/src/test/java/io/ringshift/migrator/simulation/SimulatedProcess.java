package io.ringshift.migrator.simulation;

import io.ringshift.cluster.Scheduler;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** A process. It can be paused or killed at any call, and what it has sent by then still arrives. */
final class SimulatedProcess implements Scheduler {
    private static final long NEVER_NANOS = Long.MAX_VALUE / 4;

    final String name;
    private final SimulatedCluster cluster;
    private final DeterministicScheduler scheduler;
    /** The share of its messages that are slow. */
    private final double slowMessageRatio;

    private long pausedUntil;

    /** Callback that returns the result of a request. */
    interface Reply<T> {
        /** Computes {@code result} now, and sends it or its exception to the caller. */
        void send(Supplier<T> result);
    }

    SimulatedProcess(String name, SimulatedCluster cluster, double slowMessageRatio) {
        this.slowMessageRatio = slowMessageRatio;
        this.name = name;
        this.cluster = cluster;
        this.scheduler = cluster.scheduler;
    }

    /** How long a message to or from this process takes. */
    long nextLatency() {
        if (cluster.isFaultActive(Fault.MESSAGES_DELAYED) && scheduler.nextBoolean(0.004)) {
            return scheduler.nextNanosUpTo(scheduler.nextBoolean(0.8) ? 200 : 1500);
        }
        return scheduler.nextNanosUpTo(!cluster.isFaultPhaseOver() && scheduler.nextBoolean(slowMessageRatio) ? 25 : 1);
    }

    void pauseFor(long nanos) {
        pausedUntil = Math.max(pausedUntil, scheduler.getNowNanos() + nanos);
    }

    void kill() {
        pausedUntil = NEVER_NANOS;
    }

    boolean isDead() {
        return pausedUntil == NEVER_NANOS;
    }

    /** Runs an action in this process, as soon as that is not paused. */
    void deliver(Runnable action) {
        scheduler.scheduleAfter(pausedUntil - scheduler.getNowNanos(), () -> {
            if (scheduler.getNowNanos() < pausedUntil) {
                deliver(action);
            } else {
                action.run();
            }
        });
    }

    void start(Runnable thread) {
        scheduler.spawn(this::deliver, thread);
    }

    void sleepSimulated(long nanos) {
        scheduler.suspend(this::deliver, wake -> scheduler.scheduleAfter(nanos, wake));
    }

    /** A request that a server carries out in one step. */
    <T> T call(Supplier<T> effect) {
        return request(reply -> reply.send(effect));
    }

    <T> T request(Consumer<Reply<T>> server) {
        List<T> result = new ArrayList<>(1);
        List<RuntimeException> failure = new ArrayList<>(0);
        scheduler.suspend(
                this::deliver,
                wake -> scheduler.scheduleAfter(
                        nextLatency(),
                        () -> server.accept(effect -> {
                            try {
                                result.add(effect.get());
                            } catch (RuntimeException e) {
                                failure.add(e);
                            }
                            scheduler.scheduleAfter(nextLatency(), wake);
                        })));
        if (!failure.isEmpty()) {
            throw failure.get(0);
        }
        return result.get(0);
    }

    @Override
    public long nanoTime() {
        return scheduler.getNowNanos();
    }

    @Override
    public boolean await(CountDownLatch latch, long nanos) {
        scheduler.suspend(this::deliver, wake -> scheduler.onLatchReleased(latch, nanos, wake));
        return latch.getCount() == 0;
    }

    /** Takes the items one after another, in a random order. */
    @Override
    public <T, R> List<R> mapParallel(Collection<T> items, Function<T, R> work) {
        List<T> inputs = List.copyOf(items);
        List<Integer> remainingIndexes =
                new ArrayList<>(IntStream.range(0, inputs.size()).boxed().toList());
        Map<Integer, R> results = new TreeMap<>();
        while (!remainingIndexes.isEmpty()) {
            int index = remainingIndexes.remove(scheduler.nextInt(remainingIndexes.size()));
            results.put(index, work.apply(inputs.get(index)));
        }
        return List.copyOf(results.values());
    }

    @Override
    public Worker createWorker(String name) {
        return new Worker() {
            private final Queue<Runnable> dueTasks = new ArrayDeque<>();
            private boolean working;

            @Override
            public void schedule(long delayMillis, Runnable task) {
                scheduler.scheduleAfter(delayMillis * DeterministicScheduler.MILLI, () -> {
                    dueTasks.add(task);
                    if (!working) {
                        working = true;
                        start(this::work);
                    }
                });
            }

            private void work() {
                while (!dueTasks.isEmpty()) {
                    dueTasks.remove().run();
                }
                working = false;
            }

            @Override
            public void stop() {
                throw new UnsupportedOperationException("a simulated process ends only by being killed");
            }
        };
    }
}
