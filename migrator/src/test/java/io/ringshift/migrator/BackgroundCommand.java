package io.ringshift.migrator;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.ring.RingshiftException;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;

/**
 * Runs a command on a background thread. It must finish within the timeout, and may fail only with a
 * {@link RingshiftException}.
 */
record BackgroundCommand<T>(Thread thread, FutureTask<T> task) {
    static <T> BackgroundCommand<T> run(Callable<T> command) {
        FutureTask<T> task = new FutureTask<>(command);
        Thread thread = new Thread(task, "operator");
        thread.setDaemon(true);
        thread.start();
        return new BackgroundCommand<>(thread, task);
    }

    T awaitResult() {
        try {
            return Uninterruptibles.getUninterruptibly(task, FaultInjectionFixture.TIMEOUT);
        } catch (ExecutionException e) {
            throw e.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(e.getCause());
        } catch (TimeoutException e) {
            AssertionError hang = new AssertionError("The command hangs", e);
            Thread.getAllStackTraces().forEach((other, stack) -> {
                if (other.getName().equals("ringshift-job")) {
                    hang.setStackTrace(stack);
                }
            });
            throw hang;
        }
    }

    Optional<RingshiftException> awaitError() {
        try {
            awaitResult();
            return Optional.empty();
        } catch (RingshiftException e) {
            return Optional.of(e);
        }
    }
}
