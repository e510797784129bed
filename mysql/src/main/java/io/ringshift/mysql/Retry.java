package io.ringshift.mysql;

import dev.failsafe.Failsafe;
import dev.failsafe.FailsafeException;
import dev.failsafe.RetryPolicy;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * The retry policy for idempotent work: lost connections and lock conflicts get up to 8 attempts, with exponential
 * backoff.
 */
public final class Retry {
    private static final RetryPolicy<Object> MYSQL_POLICY = buildPolicy(error -> error instanceof MysqlException mysql
            && (mysql.is(ErrorCategory.CONNECTION) || mysql.is(ErrorCategory.CONTENTION)));

    private Retry() {}

    private static RetryPolicy<Object> buildPolicy(Predicate<Throwable> isRetryable) {
        return RetryPolicy.builder()
                .handleIf(error -> isRetryable.test(error))
                .withBackoff(Duration.ofMillis(20), Duration.ofSeconds(1))
                .withMaxAttempts(8)
                .build();
    }

    /** Throws {@link CancellationException} if the thread is interrupted between attempts. */
    public static <T> T get(Supplier<T> work) {
        return get(work, MYSQL_POLICY);
    }

    /** As {@link #get(Supplier)}, for work without a result. */
    public static void run(Runnable work) {
        get(() -> {
            work.run();
            return true;
        });
    }

    /** Retries {@code work} on another kind of server, whose transient errors {@code isRetryable} identifies. */
    public static <T> T get(Supplier<T> work, Predicate<Throwable> isRetryable) {
        return get(work, buildPolicy(isRetryable));
    }

    private static <T> T get(Supplier<T> work, RetryPolicy<Object> policy) {
        try {
            return Failsafe.with(policy).get(work::get);
        } catch (FailsafeException interrupted) {
            throw new CancellationException();
        }
    }
}
