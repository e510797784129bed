package io.ringshift.cluster;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.ringshift.ring.ParallelTasks;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/** The JVM's own clock and threads. */
final class SystemScheduler implements Scheduler {
    static final Scheduler INSTANCE = new SystemScheduler();

    private SystemScheduler() {}

    @Override
    public long nanoTime() {
        return System.nanoTime();
    }

    @Override
    public boolean await(CountDownLatch latch, long timeoutNanos) throws InterruptedException {
        return latch.await(timeoutNanos, TimeUnit.NANOSECONDS);
    }

    @Override
    public <T, R> List<R> mapParallel(Collection<T> items, Function<T, R> task) {
        return ParallelTasks.map(items, task);
    }

    @Override
    public Worker createWorker(String name) {
        ScheduledExecutorService executor = new ScheduledThreadPoolExecutor(
                1,
                new ThreadFactoryBuilder().setNameFormat(name).setDaemon(true).build(),
                new ThreadPoolExecutor.DiscardPolicy());
        return new Worker() {
            @Override
            @SuppressWarnings("FutureReturnValueIgnored")
            public void schedule(long delayMillis, Runnable task) {
                executor.schedule(task, delayMillis, TimeUnit.MILLISECONDS);
            }

            @Override
            public void stop() {
                executor.shutdownNow();
            }
        };
    }
}
