package io.ringshift.migrator;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.throttle.ServerLoadMonitor;
import io.ringshift.connectors.mysql.throttle.ThrottleConfigStore;
import io.ringshift.replication.Throttler;
import io.ringshift.replication.job.JobRunner;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Counts the rows of the current step, and notifies the listener several times a second. */
public final class ProgressTracker implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ProgressTracker.class);
    private static final long REPORT_INTERVAL_MILLIS = 200;
    /** One thread for each periodic task that may block: one on the listener, two on ZooKeeper, and three on MySQL. */
    private static final int THREAD_COUNT = 6;

    private final JobListener listener;
    private final ScheduledExecutorService scheduler = Executors.newScheduledThreadPool(
            THREAD_COUNT,
            new ThreadFactoryBuilder()
                    .setNameFormat("ringshift-progress")
                    .setDaemon(true)
                    .build());
    private volatile Step step = new Step("start", 0, 0, System.nanoTime(), new AtomicLong());
    private volatile Supplier<Duration> lagSupplier = () -> Duration.ZERO;
    private volatile Supplier<Optional<String>> waitReasonSupplier = Optional::empty;
    private boolean closed;

    private record Step(String name, long rowsBefore, long expectedRows, long startedNanos, AtomicLong rows) {}

    public ProgressTracker(JobListener listener) {
        this.listener = listener;
        schedulePeriodically(REPORT_INTERVAL_MILLIS, this::notifyListener);
    }

    /** Repeats {@code task} even after it fails: a job's correctness never depends on its status or its throttler. */
    @SuppressWarnings("FutureReturnValueIgnored")
    public void schedulePeriodically(long millis, Runnable task) {
        Runnable loggingTask = () -> {
            try {
                task.run();
            } catch (RingshiftException e) {
                LOG.debug("A periodic task of the job failed", e);
            }
        };
        scheduler.scheduleWithFixedDelay(loggingTask, millis, millis, TimeUnit.MILLISECONDS);
    }

    /** Starts a throttler that watches {@code servers}, and reports its reasons to wait. The caller closes it. */
    public Throttler startThrottler(RingStore store, AdminConnectionPool adminPool, List<Shard> servers) {
        Throttler throttler =
                new Throttler(new ServerLoadMonitor(new ThrottleConfigStore(store)::read, adminPool, servers));
        setWaitReasonSupplier(() -> throttler.getThrottleReason().or(adminPool::describeStall));
        throttler.startSampling(this::schedulePeriodically);
        return throttler;
    }

    public void beginStep(String name, long rowsBefore, long expectedRows) {
        step = new Step(name, rowsBefore, expectedRows, System.nanoTime(), new AtomicLong());
        notifyListener();
    }

    public void addRows(long rows) {
        step.rows().addAndGet(rows);
    }

    /**
     * Adds {@code rows} only if the current step is {@code name}. For work that continues in the background during
     * later steps.
     */
    public void addRows(String name, long rows) {
        if (step.name().equals(name)) {
            addRows(rows);
        }
    }

    public void setLagSupplier(Supplier<Duration> lagSupplier) {
        this.lagSupplier = lagSupplier;
    }

    public void setWaitReasonSupplier(Supplier<Optional<String>> waitReasonSupplier) {
        this.waitReasonSupplier = waitReasonSupplier;
    }

    /** Returns the content of the runner's status node. */
    public String formatRunnerStatus() {
        return new RunnerStatus(JobRunner.THIS_PROCESS, getProgress()).toJson();
    }

    private Progress getProgress() {
        Step currentStep = step;
        long rows = currentStep.rows().get();
        long millis = Math.max(1, TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - currentStep.startedNanos()));
        return new Progress(
                currentStep.name(),
                currentStep.rowsBefore() + rows,
                currentStep.expectedRows(),
                rows * 1000 / millis,
                lagSupplier.get(),
                waitReasonSupplier.get().orElse(null));
    }

    private synchronized void notifyListener() {
        if (!closed) {
            listener.onProgress(getProgress());
        }
    }

    void fireEvent(WorkflowEvent event) {
        listener.onEvent(event);
    }

    public void sendNotice(String message) {
        listener.onNotice(message);
    }

    @Override
    public synchronized void close() {
        closed = true;
        scheduler.shutdown();
    }
}
