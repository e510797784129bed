package io.ringshift.replication.job;

import com.google.common.base.Throwables;
import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.function.Supplier;

/** Runs work so that an interrupt ends it even while it waits on a socket, which by itself ignores interrupts. */
public final class InterruptibleIo {
    /** Time allowed for the task to stop by itself, so that it can abort a freeze. */
    private static final Duration GRACE_PERIOD = Duration.ofSeconds(2);

    private InterruptibleIo() {}

    /** Returns only once the work has ended. {@code closeSockets} may be run more than once. */
    public static <T> T run(Supplier<T> work, Runnable closeSockets) {
        FutureTask<T> task = new FutureTask<>(work::get);
        Thread thread = new Thread(task, "ringshift-job");
        thread.start();
        try {
            thread.join();
        } catch (InterruptedException e) {
            while (thread.isAlive()) {
                thread.interrupt();
                Uninterruptibles.joinUninterruptibly(thread, GRACE_PERIOD);
                closeSockets.run();
                Uninterruptibles.joinUninterruptibly(thread, GRACE_PERIOD);
            }
            T value = getResult(task, true);
            // The task completed despite the interrupt, so restore the interrupt flag for the caller.
            Thread.currentThread().interrupt();
            return value;
        }
        return getResult(task, false);
    }

    /** Whether a failure only says that the work was interrupted. */
    public static boolean isInterrupt(RuntimeException error) {
        return error instanceof CancellationException || hasKind(error, RingshiftException.Kind.INTERRUPTED);
    }

    private static boolean hasKind(RuntimeException error, RingshiftException.Kind kind) {
        return error instanceof RingshiftException ringshiftError && ringshiftError.kind() == kind;
    }

    private static <T> T getResult(FutureTask<T> task, boolean interrupted) {
        try {
            return Uninterruptibles.getUninterruptibly(task);
        } catch (ExecutionException e) {
            Throwable cause = Objects.requireNonNull(e.getCause());
            // The interrupt closes sockets, so it can surface as any failure, which a caller would then retry.
            if (interrupted
                    && cause instanceof RuntimeException error
                    && !isInterrupt(error)
                    && !hasKind(error, RingshiftException.Kind.UNKNOWN)) {
                throw RingshiftException.interrupted();
            }
            Throwables.throwIfUnchecked(cause);
            throw new IllegalStateException(cause);
        }
    }
}
