package io.ringshift.proxy.login;

import io.ringshift.query.result.QueryException;
import org.jspecify.annotations.Nullable;

/** Runs one attempt at a time. The callers that waited for a failed attempt share its error, and so wait for one timeout. */
final class SerialAttempts {
    private @Nullable QueryException failure;
    private long failureNanos;

    @FunctionalInterface
    interface Attempt<T> {
        T run() throws QueryException;
    }

    <T> T run(Attempt<T> attempt) throws QueryException {
        long startNanos = System.nanoTime();
        synchronized (this) {
            if (failure != null && failureNanos - startNanos > 0) {
                throw failure;
            }
            try {
                return attempt.run();
            } catch (QueryException e) {
                failure = e;
                failureNanos = System.nanoTime();
                throw e;
            }
        }
    }
}
