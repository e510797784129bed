package io.ringshift.cluster;

import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.ShadowReadStats;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotFreeze;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import java.lang.management.ManagementFactory;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.zookeeper.Watcher;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An application's membership in a cluster. It watches the topology, acknowledges barriers, and provides fenced
 * connections: a statement that runs through a {@link FencedTransaction} reaches the current owner of its rows. While ZooKeeper is
 * down, it continues with the last known topology.
 */
public final class ClusterClient implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ClusterClient.class);
    private static final int MAX_REPORTS = 50;

    private static final long REPORT_INTERVAL_MILLIS = 1000;
    private static final long RETRY_MILLIS = 200;

    private final String id;
    private final String process;
    private final TopologyService store;
    private final QueryGate gate;
    private final ShardConnectionPools pools;
    private final RenameResolver renames;
    private final Set<ClientStatus.Report> reports = new CopyOnWriteArraySet<>();
    private final ReportQueue reportQueue;
    /** Separate, so that warnings cannot displace a report. */
    private final ReportQueue warningQueue;

    private final Scheduler.Worker zooKeeperWorker;
    /**
     * Separate from the ZooKeeper worker, so that a slow target shard does not make this client appear unresponsive.
     */
    private final Scheduler.Worker probeWorker;

    private final AtomicBoolean publishScheduled = new AtomicBoolean();
    private final Watcher topologyWatcher = event -> scheduleZooKeeperTask(0, this::refreshTopology);
    private final Watcher statusWatcher = event -> {
        if (event.getType() == Watcher.Event.EventType.NodeDeleted) {
            schedulePublish();
        }
    };
    private final Runnable stopListening;
    private volatile @Nullable ShadowReadStats shadowReadStats;
    private volatile Function<Shard, Optional<String>> targetValidator = shard -> Optional.empty();
    private volatile ProbeResult probe = new ProbeResult(0, null);
    /** The newest epoch that the ZooKeeper worker has handled. */
    private long handledEpoch;

    private record ProbeResult(long epoch, @Nullable String probeError) {}

    private ClusterClient(
            String id,
            String process,
            TopologyService store,
            ShardConnector connector,
            Scheduler scheduler,
            Duration bufferTimeout) {
        this.id = id;
        this.process = process;
        this.store = store;
        this.gate = new QueryGate(store.read(), scheduler, bufferTimeout, this::schedulePublish);
        this.pools = new ShardConnectionPools(id, connector, gate, scheduler);
        this.reportQueue = new ReportQueue(batch -> store.addReports(process, batch));
        this.warningQueue = new ReportQueue(batch -> store.addWarnings(process, batch));
        this.renames = new RenameResolver(scheduler);
        this.zooKeeperWorker = scheduler.createWorker("ringshift-client");
        this.probeWorker = scheduler.createWorker("ringshift-probe");
        this.stopListening = store.onReconnect(this::rejoin);
    }

    /** Joins the cluster. The caller still owns {@code store}, and closes it after this client. */
    public static ClusterClient open(RingStore store, ClientSettings settings) {
        return open(
                UUID.randomUUID().toString(),
                ManagementFactory.getRuntimeMXBean().getName(),
                TopologyService.of(store),
                new MysqlShardConnector(settings),
                Scheduler.system(),
                settings.bufferTimeout());
    }

    /** Joins a cluster with injected dependencies. */
    public static ClusterClient open(
            String id,
            String process,
            TopologyService store,
            ShardConnector connector,
            Scheduler scheduler,
            Duration bufferTimeout) {
        ClusterClient client = new ClusterClient(id, process, store, connector, scheduler, bufferTimeout);
        client.rejoin();
        return client;
    }

    /** The newest topology known. To route a statement, use the one that {@link FencedTransaction#routeStatement} offers instead. */
    public Topology getTopology() {
        return gate.getTopology();
    }

    /** Sets a check of each rebalance target, which returns why this client cannot use it. That blocks the cutover. */
    public void setTargetValidator(Function<Shard, Optional<String>> validator) {
        targetValidator = validator;
        probeWorker.schedule(0, this::probeTargetShards);
    }

    /** Sets an action that runs on each connection before its first use for a shard. */
    public void setConnectionListener(Consumer<ShardConnections.ShardConnection> listener) {
        pools.setConnectionListener(
                (shard, connection) -> listener.accept(new ShardConnections.ShardConnection(shard, connection, null)));
    }

    public FencedTransaction begin() {
        return new FencedTransaction(gate, pools, renames, null, null);
    }

    /** Returns an empty set of pinned connections, for one session. */
    public PinnedConnections createPinnedConnections() {
        return new PinnedConnections(gate, pools, renames);
    }

    /**
     * Reports a statement that is passed through and would be unsupported after a split. Call it before the statement's
     * transaction is closed, so that no cutover can miss it. {@code statement} must contain no literal values.
     */
    public void report(String statement, String reason) {
        var report = new ClientStatus.Report(statement, reason);
        if (reportQueue.enqueue(report)) {
            scheduleZooKeeperTask(REPORT_INTERVAL_MILLIS, this::schedulePublish);
        }
        if (reports.size() < MAX_REPORTS && reports.add(report)) {
            LOG.warn("Statement is unsupported after the first cutover: {} ({})", report.statement(), report.reason());
            // The process may exit right after this statement, without closing its connection.
            reportQueue.waitForFlush(this::schedulePublish);
        }
    }

    /** Stores a warning of a slow statement for {@code cluster check}. {@code statement} must contain no literal values. */
    public void reportWarning(String statement, String reason) {
        if (warningQueue.enqueue(new ClientStatus.Report(statement, reason))) {
            scheduleZooKeeperTask(REPORT_INTERVAL_MILLIS, this::flushWarnings);
        }
    }

    private void flushWarnings() {
        if (!warningQueue.flush()) {
            scheduleZooKeeperTask(REPORT_INTERVAL_MILLIS, this::flushWarnings);
        }
    }

    /** Publishes the results of shadow reads. */
    public void report(ShadowReadStats stats) {
        shadowReadStats = stats;
        schedulePublish();
    }

    private void rejoin() {
        scheduleZooKeeperTask(0, this::refreshTopology);
        schedulePublish();
    }

    private void refreshTopology() {
        gate.applyTopology(store.readAndWatch(topologyWatcher));
    }

    private void schedulePublish() {
        if (publishScheduled.compareAndSet(false, true)) {
            scheduleZooKeeperTask(0, this::publishStatus);
        }
    }

    private void publishStatus() {
        publishScheduled.set(false);
        // Read first, so that it comes with the reports and the abandoned connections of all the work that it covers.
        long acknowledged = gate.getAcknowledgeableEpoch();
        Topology topology = gate.getTopology();
        if (topology.getEpoch() > handledEpoch) {
            handledEpoch = topology.getEpoch();
            handleTopologyChange(topology);
        }
        boolean reportsStored = reportQueue.flush();
        if (!reportsStored) {
            scheduleZooKeeperTask(REPORT_INTERVAL_MILLIS, this::schedulePublish);
        }
        ProbeResult last = probe;
        store.publish(new ClientStatus(
                id,
                process,
                topology.getEpoch(),
                acknowledged,
                last.epoch(),
                last.probeError(),
                List.copyOf(reports),
                pools.listAbandonedLocks(),
                shadowReadStats,
                reportsStored));
        // The node of an expired session can outlive this write and vanish later.
        if (store.readStatuses(List.of(id), statusWatcher).isEmpty()) {
            schedulePublish();
        }
    }

    private void handleTopologyChange(Topology topology) {
        SlotFreeze freeze = topology.getFreeze();
        if (freeze != null) {
            scheduleZooKeeperTask(freeze.timeoutMillis(), () -> clearExpiredFreeze(topology));
            probeWorker.schedule(freeze.timeoutMillis(), () -> pollShardTopologies(topology));
        } else {
            probeWorker.schedule(0, this::probeTargetShards);
        }
    }

    /** Clears a freeze whose timeout has expired, so that a crashed rebalance process cannot leave slots frozen. */
    private void clearExpiredFreeze(Topology frozen) {
        if (gate.getTopology().getEpoch() == frozen.getEpoch()) {
            store.compareAndSet(frozen.next(draft -> draft.freeze(null)));
            refreshTopology();
            // Retry: a shard can report a freeze before this client's ZooKeeper server has it, in which case nothing
            // was cleared.
            scheduleZooKeeperTask(RETRY_MILLIS, () -> clearExpiredFreeze(frozen));
        }
    }

    /**
     * Reads the outcome of a freeze from the shards' stored topologies, in case only this process is partitioned from
     * ZooKeeper.
     */
    private void pollShardTopologies(Topology frozen) {
        if (gate.getTopology().getEpoch() == frozen.getEpoch()) {
            pools.refreshShardEpochs(frozen);
            probeWorker.schedule(RETRY_MILLIS, () -> pollShardTopologies(frozen));
        }
    }

    /** Checks, before any cutover, that this application's account can connect to the target shards. */
    private void probeTargetShards() {
        Topology topology = gate.getTopology();
        pools.closeObsoletePools(topology);
        RebalanceJob job = topology.getJob();
        if (job == null || job.stage() != RebalanceJob.Stage.FOLLOWING) {
            return;
        }
        String probeError = null;
        try {
            for (SlotMove move : topology.getUnswitchedMoves()) {
                pools.warmUp(topology.getShard(move.from()), topology.getShard(move.to()), topology);
                probeError = targetValidator.apply(topology.getShard(move.to())).orElse(probeError);
            }
        } catch (SQLException e) {
            probeError = e.getMessage();
        }
        probe = new ProbeResult(topology.getEpoch(), probeError);
        schedulePublish();
    }

    /** Runs {@code task} on the ZooKeeper worker after {@code delayMillis}, and retries it until ZooKeeper responds. */
    private void scheduleZooKeeperTask(long delayMillis, Runnable task) {
        zooKeeperWorker.schedule(delayMillis, () -> {
            try {
                task.run();
            } catch (RingshiftException e) {
                LOG.debug("ZooKeeper request failed; retrying", e);
                scheduleZooKeeperTask(RETRY_MILLIS, task);
            }
        });
    }

    @Override
    public void close() {
        if (!warningQueue.isEmpty()) {
            warningQueue.waitForFlush(() -> scheduleZooKeeperTask(0, this::flushWarnings));
        }
        if (!reportQueue.isEmpty()) {
            reportQueue.waitForFlush(this::schedulePublish);
        }
        stopListening.run();
        probeWorker.stop();
        gate.close();
        pools.close();
        zooKeeperWorker.stop();
        try {
            store.unregister(id);
        } catch (RingshiftException e) {
            LOG.debug("Cannot delete the client's status node; it expires with the ZooKeeper session", e);
        }
    }
}
