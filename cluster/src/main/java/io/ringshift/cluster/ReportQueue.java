package io.ringshift.cluster;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.StatementReports;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A client's reports on their way to {@link StatementReports}. Every execution queues its statement's report again, so
 * a dismissed report returns if the application still runs the statement.
 */
final class ReportQueue {
    private static final Logger LOG = LoggerFactory.getLogger(ReportQueue.class);
    private static final Duration FLUSH_TIMEOUT = Duration.ofSeconds(2);

    private final Consumer<List<ClientStatus.Report>> writer;
    private final Set<ClientStatus.Report> pending = new LinkedHashSet<>();
    private CountDownLatch nextFlush = new CountDownLatch(1);
    private volatile boolean failing;

    ReportQueue(Consumer<List<ClientStatus.Report>> writer) {
        this.writer = writer;
    }

    /** Returns whether the queue was empty, so that the caller must schedule a flush. */
    synchronized boolean enqueue(ClientStatus.Report report) {
        // One more than can be stored, so that the stored list is marked as truncated.
        return pending.size() <= StatementReports.MAX_REPORTS && pending.add(report) && pending.size() == 1;
    }

    /** Stores the queued reports, and returns false if ZooKeeper failed; they then stay queued. */
    boolean flush() {
        List<ClientStatus.Report> batch;
        CountDownLatch flushed;
        synchronized (this) {
            batch = List.copyOf(pending);
            pending.clear();
            flushed = nextFlush;
            nextFlush = new CountDownLatch(1);
        }
        try {
            if (!batch.isEmpty()) {
                writer.accept(batch);
            }
            failing = false;
        } catch (RingshiftException e) {
            LOG.debug("{} statement reports could not be stored", batch.size(), e);
            batch.forEach(this::enqueue);
            failing = true;
        } finally {
            flushed.countDown();
        }
        return !failing;
    }

    /** Runs {@code scheduleFlush} and waits for that flush, unless ZooKeeper is known to be failing. */
    void waitForFlush(Runnable scheduleFlush) {
        CountDownLatch flushed;
        synchronized (this) {
            flushed = nextFlush;
        }
        scheduleFlush.run();
        if (!failing && !Uninterruptibles.awaitUninterruptibly(flushed, FLUSH_TIMEOUT)) {
            failing = true;
        }
    }

    synchronized boolean isEmpty() {
        return pending.isEmpty();
    }
}
