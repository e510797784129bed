package io.ringshift.worker;

import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.ringshift.admin.TransactionAdmin;
import io.ringshift.admin.WorkerRegistry;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.idgen.IdTags;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.migrator.sync.SyncService;
import io.ringshift.outbox.Relay;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.VersionedJson;
import io.ringshift.worker.http.EndpointHandler;
import io.ringshift.worker.http.HttpAccessPolicy;
import io.ringshift.worker.http.HttpReply;
import io.ringshift.worker.http.HttpServer;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs detached jobs, relays the outbox, settles in-doubt transactions, and serves health, metrics and IDs until closed. Any number of workers may
 * run, and each may be killed or paused at any time.
 */
public final class Worker implements AutoCloseable {
    private static final Duration POLL_INTERVAL = Duration.ofMillis(500);
    private static final Duration RELAY_REFRESH_INTERVAL = Duration.ofSeconds(2);

    private final String id = UUID.randomUUID().toString();
    private final RingStore store;
    private final WorkerRegistry workerRegistry;
    private final WorkerRegistry.WorkerInfo workerInfo;
    private final Rebalancer rebalancer;
    private final SyncService syncService;
    private final PrometheusRegistry metrics = new PrometheusRegistry();
    private final JobScheduler jobScheduler;
    private final PeriodicTask clusterPollTask;
    private final @Nullable RelaySupervisor relaySupervisor;
    private final PeriodicTask relayRefreshTask;
    private final AdminConnectionPool adminPool;
    private final PeriodicTask transactionRecoveryTask;
    private final IdHttpHandler idHandler;
    private final HttpServer server;
    private volatile ClusterSnapshot snapshot;

    /**
     * Worker configuration.
     *
     * @param maxSyncJobs the maximum number of concurrent sync jobs
     * @param relay configures the relay; null disables it
     */
    public record Settings(
            HttpAccessPolicy access,
            boolean rebalances,
            int maxSyncJobs,
            @Nullable Consumer<Relay.Builder> relay) {}

    /** The caller still owns {@code store}. {@code log} gets a line for each event, from any thread. */
    public static Worker start(
            RingStore store, CredentialsProvider credentialsProvider, Settings settings, Consumer<String> log) {
        Worker worker = new Worker(store, credentialsProvider, settings, log);
        try {
            worker.startTasks();
            return worker;
        } catch (RuntimeException e) {
            worker.close();
            throw e;
        }
    }

    private Worker(RingStore store, CredentialsProvider credentialsProvider, Settings settings, Consumer<String> log) {
        this.store = store;
        workerRegistry = new WorkerRegistry(store);
        workerInfo = new WorkerRegistry.WorkerInfo(
                ManagementFactory.getRuntimeMXBean().getName(), settings.rebalances(), settings.maxSyncJobs() > 0);
        LoggingJobListener statusListener = new LoggingJobListener("status", log);
        rebalancer = new Rebalancer(store, credentialsProvider, statusListener);
        syncService = new SyncService(store, credentialsProvider, statusListener);
        snapshot = readSnapshot();
        jobScheduler = new JobScheduler(store, credentialsProvider, settings, log, metrics);
        clusterPollTask = new PeriodicTask("cluster", this::pollCluster, log);
        relaySupervisor = settings.relay() == null
                ? null
                : new RelaySupervisor(store, credentialsProvider, settings.relay(), log);
        relayRefreshTask = new PeriodicTask("relay", this::refreshRelay, log);
        adminPool = new AdminConnectionPool(credentialsProvider);
        idHandler = new IdHttpHandler(
                new IdTags(store, ShardIdCeilingStore.of(store, adminPool)), () -> snapshot.topology(), metrics);

        ClusterMetrics clusterMetrics = new ClusterMetrics(metrics, () -> snapshot);
        clusterMetrics.registerClusterMetrics();
        clusterMetrics.registerRebalanceMetrics();
        clusterMetrics.registerSyncMetrics();
        TransactionRecovery recovery = new TransactionRecovery(new TransactionAdmin(store, adminPool));
        transactionRecoveryTask = new PeriodicTask("transactions", () -> recovery.runRound(snapshot.topology()), log);
        clusterMetrics.registerTransactionMetrics(recovery);
        Optional.ofNullable(relaySupervisor).ifPresent(clusterMetrics::registerOutboxMetrics);
        server = new HttpServer(
                settings.access(),
                Map.of(
                        "/ids",
                        idHandler,
                        "/health",
                        EndpointHandler.ofPage(this::handleHealthRequest),
                        "/metrics",
                        EndpointHandler.ofMetrics(metrics)),
                metrics);
    }

    private void startTasks() {
        if (relaySupervisor != null) {
            relaySupervisor.tryInitialStart(snapshot.topology());
        }
        workerRegistry.register(id, workerInfo);
        clusterPollTask.scheduleWithDelay(POLL_INTERVAL);
        relayRefreshTask.scheduleWithDelay(RELAY_REFRESH_INTERVAL);
        transactionRecoveryTask.scheduleWithDelay(TransactionRecovery.ROUND_INTERVAL);
    }

    public String getUrl() {
        return server.getUrl();
    }

    private ClusterSnapshot readSnapshot() {
        return new ClusterSnapshot(
                store.read(),
                rebalancer.getStatus(),
                syncService.listStatuses(),
                workerRegistry.countWorkers(),
                System.nanoTime());
    }

    private void pollCluster() {
        workerRegistry.register(id, workerInfo);
        snapshot = readSnapshot();
        jobScheduler.schedulePendingJobs(snapshot);
    }

    private void refreshRelay() {
        if (relaySupervisor != null) {
            relaySupervisor.refreshRelay(snapshot.topology());
        }
    }

    /** An unavailable shard does not fail the health check, because restarting this worker would not fix it. */
    private HttpReply handleHealthRequest() {
        boolean ok = snapshot.isFresh();
        VersionedJson health = new VersionedJson()
                .put("ok", ok)
                .put("process", workerInfo.process())
                .put("relaying", relaySupervisor != null && relaySupervisor.isRunning())
                .put(
                        "problems",
                        Stream.concat(clusterPollTask.getLastError().stream(), relayRefreshTask.getLastError().stream())
                                .toList());
        return HttpReply.json(ok ? 200 : 503, health.toJson());
    }

    /** Stops its jobs at a checkpoint from which other workers resume them. */
    @Override
    public void close() {
        clusterPollTask.close();
        workerRegistry.unregister(id);
        server.close();
        jobScheduler.close();
        relayRefreshTask.close();
        transactionRecoveryTask.close();
        Optional.ofNullable(relaySupervisor).ifPresent(RelaySupervisor::close);
        idHandler.close();
        adminPool.close();
    }
}
