package io.ringshift.worker;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import com.google.common.util.concurrent.Uninterruptibles;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Runs a task periodically on a dedicated thread. Logs when the task starts failing and when it recovers. */
final class PeriodicTask implements AutoCloseable {
    private final ScheduledExecutorService executor;
    private final String name;
    private final Runnable task;
    private final Consumer<String> log;
    private volatile @Nullable String lastError;

    PeriodicTask(String name, Runnable task, Consumer<String> log) {
        this.name = name;
        this.task = task;
        this.log = log;
        this.executor = Executors.newSingleThreadScheduledExecutor(new ThreadFactoryBuilder()
                .setNameFormat("ringshift-" + name)
                .setDaemon(true)
                .build());
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    void scheduleWithDelay(Duration delay) {
        executor.scheduleWithFixedDelay(this::runOnce, 0, delay.toMillis(), TimeUnit.MILLISECONDS);
    }

    private void runOnce() {
        String errorMessage = null;
        try {
            task.run();
        } catch (RuntimeException | OutOfMemoryError e) {
            // OutOfMemoryError is recoverable: the memory is released once the job that exhausted it has stopped.
            errorMessage = Objects.requireNonNullElse(e.getMessage(), e.toString());
        }
        if (!Objects.equals(errorMessage, lastError) && !executor.isShutdown()) {
            log.accept(name + ": " + (errorMessage == null ? "Recovered." : errorMessage + " Retrying."));
        }
        lastError = errorMessage;
    }

    Optional<String> getLastError() {
        return Optional.ofNullable(lastError);
    }

    @Override
    public void close() {
        executor.shutdownNow();
        var unused = Uninterruptibles.awaitTerminationUninterruptibly(executor, Duration.ofSeconds(2));
    }
}
