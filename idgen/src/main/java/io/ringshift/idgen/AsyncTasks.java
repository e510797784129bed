package io.ringshift.idgen;

import io.ringshift.ring.RingshiftException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/** Runs ZooKeeper calls on background threads. Any number of callers may await a result. */
final class AsyncTasks {
    private AsyncTasks() {}

    static Thread newDaemonThread(Runnable work) {
        Thread thread = new Thread(work, "ringshift-ids");
        thread.setDaemon(true);
        return thread;
    }

    /** Each waiter gets an exception of its own, with its own stack. */
    static <T> T await(Future<T> work) {
        try {
            return work.get();
        } catch (InterruptedException e) {
            throw RingshiftException.interrupted();
        } catch (ExecutionException e) {
            throw e.getCause() instanceof RingshiftException cause
                    ? new RingshiftException(cause.kind(), cause.getErrorCode(), cause.getMessage(), cause)
                    : new IllegalStateException(e.getCause());
        }
    }
}
