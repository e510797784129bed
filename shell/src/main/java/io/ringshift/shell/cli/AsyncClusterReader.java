package io.ringshift.shell.cli;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;

/**
 * Reads cluster state for the REPL on a dedicated thread and connection, so that an unresponsive server cannot block
 * keyboard input.
 */
final class AsyncClusterReader {
    /** The first read also loads the libraries and connects. */
    private static final Duration INITIAL_TIMEOUT = Duration.ofSeconds(3);

    private static final Duration TIMEOUT = Duration.ofSeconds(1);

    private final CommandRunner runner;
    private final ExecutorService executor = Executors.newSingleThreadExecutor(new ThreadFactoryBuilder()
            .setNameFormat("ringshift-cluster-reader")
            .setDaemon(true)
            .build());
    private Future<?> latestRead = CompletableFuture.completedFuture(true);
    private Duration timeout = INITIAL_TIMEOUT;

    /** Requires exclusive use of {@code runner}. */
    AsyncClusterReader(CommandRunner runner) {
        this.runner = runner;
    }

    /**
     * Returns the result of {@code query}, or empty if it fails or times out, or if an earlier read is still
     * running.
     */
    <T> Optional<T> readWithTimeout(Arguments arguments, Function<CommandInvocation, T> query) {
        if (!latestRead.isDone()) {
            return Optional.empty();
        }
        Future<T> result = executor.submit(() -> CommandInvocation.run(runner, arguments, query));
        latestRead = result;
        try {
            return Optional.of(result.get(timeout.toMillis(), TimeUnit.MILLISECONDS));
        } catch (ExecutionException | TimeoutException | InterruptedException e) {
            // The next command encounters the same error and reports it.
            return Optional.empty();
        } finally {
            timeout = TIMEOUT;
        }
    }
}
