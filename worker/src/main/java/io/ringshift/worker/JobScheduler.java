package io.ringshift.worker;

import com.google.common.util.concurrent.Uninterruptibles;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.Gauge;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.migrator.VerificationFailedException;
import io.ringshift.migrator.sync.SyncService;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Acquires and runs detached jobs. The cluster snapshot only determines when to try; ownership is decided by the
 * compare-and-set that acquires the job.
 */
final class JobScheduler implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(JobScheduler.class);
    private static final String REBALANCE = "rebalance";
    private static final String SYNC = "sync";

    /** A runner whose ZooKeeper session has expired registers again within a second, and should keep its job. */
    private static final long GRACE_MILLIS = 1500;

    /** Additional start delay per running job, so that the least loaded worker acquires a job first. */
    private static final long DELAY_PER_RUNNING_JOB_MILLIS = 600;

    private static final long MAX_RETRY_DELAY_MILLIS = 30_000;

    /**
     * After this timeout, a job that cannot record its stop in ZooKeeper is left in the same state as after a worker
     * crash.
     */
    private static final Duration SHUTDOWN_TIMEOUT = Duration.ofSeconds(15);

    private final RingStore store;
    private final CredentialsProvider credentialsProvider;
    private final Worker.Settings settings;
    private final Consumer<String> log;
    private final Gauge runningJobsGauge;
    private final Counter failures;
    private final Map<JobKey, Thread> running = new ConcurrentHashMap<>();
    private final Map<JobKey, Long> retryMillis = new ConcurrentHashMap<>();
    private final Map<JobKey, Long> pendingSinceNanos = new HashMap<>();
    private volatile boolean closing;

    private record JobKey(String kind, String job) {}

    JobScheduler(
            RingStore store,
            CredentialsProvider credentialsProvider,
            Worker.Settings settings,
            Consumer<String> log,
            PrometheusRegistry metrics) {
        this.store = store;
        this.credentialsProvider = credentialsProvider;
        this.settings = settings;
        this.log = log;
        this.runningJobsGauge = Gauge.builder()
                .name("ringshift_worker_jobs")
                .help("Jobs running on this worker.")
                .labelNames("kind")
                .register(metrics);
        this.failures = Counter.builder()
                .name("ringshift_worker_job_failures_total")
                .help("Job runs on this worker that failed.")
                .labelNames("kind")
                .register(metrics);
        for (String kind : List.of(REBALANCE, SYNC)) {
            runningJobsGauge.initLabelValues(kind);
            failures.initLabelValues(kind);
        }
    }

    synchronized void schedulePendingJobs(ClusterSnapshot snapshot) {
        List<JobKey> pendingJobs = findPendingJobs(snapshot);
        pendingSinceNanos.keySet().retainAll(pendingJobs);
        for (JobKey jobKey : pendingJobs) {
            long since = pendingSinceNanos.computeIfAbsent(jobKey, first -> snapshot.timestampNanos());
            long startDelayMillis =
                    GRACE_MILLIS + DELAY_PER_RUNNING_JOB_MILLIS * running.size() + retryMillis.getOrDefault(jobKey, 0L);
            if (!closing
                    && hasCapacityFor(jobKey)
                    && TimeUnit.NANOSECONDS.toMillis(snapshot.timestampNanos() - since) >= startDelayMillis) {
                pendingSinceNanos.remove(jobKey);
                Thread thread = new Thread(() -> runJob(jobKey), "ringshift-" + jobKey.kind());
                running.put(jobKey, thread);
                thread.start();
            }
        }
    }

    private List<JobKey> findPendingJobs(ClusterSnapshot snapshot) {
        List<JobKey> pendingJobs = new ArrayList<>();
        RebalanceStatus rebalance = snapshot.rebalance();
        if (rebalance.detached() && rebalance.runner() == null) {
            pendingJobs.add(new JobKey(REBALANCE, String.valueOf(rebalance.job())));
        }
        snapshot.syncs().stream()
                .filter(sync -> sync.detached() && sync.runner() == null)
                .forEach(sync -> pendingJobs.add(new JobKey(SYNC, sync.spec().name())));
        pendingJobs.removeAll(running.keySet());
        return pendingJobs;
    }

    private boolean hasCapacityFor(JobKey jobKey) {
        long syncs = running.keySet().stream()
                .filter(other -> other.kind().equals(SYNC))
                .count();
        return jobKey.kind().equals(REBALANCE) ? settings.rebalances() : syncs < settings.maxSyncJobs();
    }

    /** Each run has its own ZooKeeper session, so that its ephemeral nodes are removed however the run ends. */
    private void runJob(JobKey jobKey) {
        LoggingJobListener listener = new LoggingJobListener(jobKey.kind() + " " + jobKey.job(), log);
        long startNanos = System.nanoTime();
        runningJobsGauge.labelValues(jobKey.kind()).inc();
        try (RingStore jobStore = RingStore.connect(store.address(), store.cluster(), store.access())) {
            if (jobKey.kind().equals(SYNC)) {
                new SyncService(jobStore, credentialsProvider, listener)
                        .resumeAsWorker(jobKey.job(), this::isRetryable);
            } else if (new Rebalancer(jobStore, credentialsProvider, listener).resumeAsWorker(this::isRetryable)) {
                listener.onNotice("Reached the requested phase.");
            }
            retryMillis.remove(jobKey);
        } catch (RuntimeException | OutOfMemoryError e) {
            reportFailure(jobKey, listener, e);
            boolean shouldResetBackoff =
                    TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNanos) > 2 * MAX_RETRY_DELAY_MILLIS;
            retryMillis.merge(
                    jobKey,
                    1000L,
                    (last, first) -> shouldResetBackoff ? first : Math.min(MAX_RETRY_DELAY_MILLIS, 2 * last));
        } finally {
            runningJobsGauge.labelValues(jobKey.kind()).dec();
            running.remove(jobKey);
        }
    }

    private void reportFailure(JobKey jobKey, LoggingJobListener listener, Throwable error) {
        if (closing) {
            listener.onNotice("Released to the other workers.");
            return;
        }
        LOG.info("Job run failed", error);
        boolean known = error instanceof RingshiftException || error instanceof VerificationFailedException;
        boolean outage = error instanceof RingshiftException failure && SyncService.isOutage(failure);
        listener.onNotice((known ? error.getMessage() : "Unexpected " + error + ".")
                + (outage ? " The workers will retry automatically." : ""));
        if (!(error instanceof RingshiftException stop && stop.kind() == RingshiftException.Kind.INTERRUPTED)) {
            failures.labelValues(jobKey.kind()).inc();
        }
    }

    /**
     * During shutdown every error is retryable, because an interrupt can surface as any exception of the interrupted
     * library.
     */
    private boolean isRetryable(RuntimeException error) {
        return closing
                || (error instanceof RingshiftException known
                        && (known.kind() == RingshiftException.Kind.INTERRUPTED
                                || known.kind() == RingshiftException.Kind.UNKNOWN
                                || SyncService.isOutage(known)));
    }

    /** Stops each job at a safe point, and leaves it to the other workers. */
    @Override
    public synchronized void close() {
        closing = true;
        List<Thread> threads = List.copyOf(running.values());
        threads.forEach(Thread::interrupt);
        long deadline = System.nanoTime() + SHUTDOWN_TIMEOUT.toNanos();
        threads.forEach(thread -> Uninterruptibles.joinUninterruptibly(
                thread, Math.max(1, deadline - System.nanoTime()), TimeUnit.NANOSECONDS));
    }
}
