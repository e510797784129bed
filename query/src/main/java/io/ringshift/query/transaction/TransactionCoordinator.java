package io.ringshift.query.transaction;

import io.ringshift.cluster.ClientSettings;
import io.ringshift.cluster.ClusterClient;
import io.ringshift.cluster.Scheduler;
import io.ringshift.cluster.ServerSessions;
import io.ringshift.cluster.TransactionCommands;
import io.ringshift.cluster.TransactionId;
import io.ringshift.cluster.TransactionResolver;
import io.ringshift.mysql.MysqlException;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.result.QueryException;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What the transactions of one client share: the check of each shard, deadlock detection, and recovery. Thread-safe. */
public final class TransactionCoordinator implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(TransactionCoordinator.class);
    private static final long MONITOR_INTERVAL_MILLIS = 50;
    private static final long RECOVERY_INTERVAL_MILLIS = 1000;
    private static final long CLOSE_TIMEOUT_MILLIS = 1000;

    final ServerSessions sessions;
    final Executor executor;
    final BackgroundRecovery recovery;

    private final ClusterClient client;
    private final TransactionResolver resolver;
    private final XaPrerequisites prerequisites;
    private final DeadlockDetector deadlockDetector;
    private final Scheduler.Worker timer = Scheduler.system().createWorker("ringshift-transactions");
    private final Map<TransactionId, Participants> active = new ConcurrentHashMap<>();
    private final AtomicBoolean monitorScheduled = new AtomicBoolean();
    private final AtomicBoolean validatesTargets = new AtomicBoolean();

    /** Initialized by the first transaction that needs it, because that takes milliseconds. */
    private static final class RandomHolder {
        static final SecureRandom RANDOM = new SecureRandom();
    }

    public TransactionCoordinator(RingStore store, ClusterClient client, ClientSettings settings, Executor executor) {
        this.client = client;
        this.executor = executor;
        this.sessions = new ServerSessions(settings);
        this.resolver = new TransactionResolver(sessions, Scheduler.system());
        this.prerequisites = new XaPrerequisites(sessions);
        this.deadlockDetector = new DeadlockDetector(sessions, executor);
        this.recovery = new BackgroundRecovery(store, client, sessions, resolver, prerequisites, executor);
        timer.schedule(RECOVERY_INTERVAL_MILLIS, this::runRecoveryRound);
        client.setConnectionListener(opened -> finishDecidedBranches(BackendConnection.of(opened)));
    }

    /**
     * A server that has restarted may have prepared branches of transactions whose commit was acknowledged. All connections
     * to it are then new, and none must read before those branches have committed.
     */
    private void finishDecidedBranches(BackendConnection opened) {
        Topology topology = client.getTopology();
        if (!topology.isSplit()) {
            return;
        }
        try {
            resolver.resolveReachable(
                    topology,
                    TransactionCommands.of(
                                    opened.toAdminConnection(), opened.shard().name())
                            .listPreparedBranches()
                            .stream()
                            .filter(branch -> branch.transaction().belongsTo(topology))
                            .map(branch -> new TransactionResolver.PreparedBranch(branch, opened.shard()))
                            .toList());
        } catch (MysqlException | RingshiftException e) {
            LOG.debug(
                    "Cannot settle the prepared branches of shard {}",
                    opened.shard().name(),
                    e);
        }
    }

    /** Returns the connections for reading a server's state while a transaction's own are busy. */
    public ServerSessions getSessions() {
        return sessions;
    }

    private void runRecoveryRound() {
        timer.schedule(RECOVERY_INTERVAL_MILLIS, this::runRecoveryRound);
        recovery.startRound();
    }

    /** Returns why {@code shard} cannot take part in an atomic commit, with the remedy; null if it can. */
    public @Nullable String findMissingPrerequisite(Shard shard) throws QueryException {
        try {
            return prerequisites.findFailure(shard);
        } catch (MysqlException e) {
            throw JdbcErrors.unwrap(e).withMessage(QueryException.Kind.TRANSIENT, e.getMessageWithoutRemedy());
        }
    }

    /**
     * Returns why a transaction may not write under a second shard key, or null if it may. The answer is the home
     * shard's, wherever the keys are, so that a program that works now also works after a rebalance. From now on, a
     * rebalance cannot cut over to a shard that lacks a prerequisite.
     */
    public @Nullable String findMultiKeyRejection() {
        Shard home = client.getTopology().getHomeShard();
        String rejection;
        try {
            rejection = prerequisites.findFailure(home);
        } catch (MysqlException e) {
            // The transaction may not need the home shard, and each of its own shards is checked when it is enlisted.
            return null;
        }
        if (rejection == null && !validatesTargets.get() && validatesTargets.compareAndSet(false, true)) {
            client.setTargetValidator(this::validateTarget);
        }
        return rejection;
    }

    private Optional<String> validateTarget(Shard target) {
        try {
            return Optional.ofNullable(prerequisites.findFailure(target));
        } catch (MysqlException e) {
            return Optional.of(e.getMessageWithoutRemedy());
        }
    }

    /** Returns whether all branches that are now prepared on the servers of {@code shards} end within {@code timeout}. */
    public boolean awaitSettled(List<Shard> shards, Duration timeout) throws QueryException {
        try {
            return resolver.awaitSettled(
                            client.getTopology(),
                            client::getTopology,
                            TransactionResolver.selectOnePerServer(shards),
                            System.nanoTime() + timeout.toNanos())
                    .isEmpty();
        } catch (MysqlException e) {
            throw JdbcErrors.unwrap(e);
        } catch (RingshiftException e) {
            throw new QueryException(QueryException.Kind.GENERAL, String.valueOf(e.getMessage()), e);
        } catch (CancellationException e) {
            Thread.currentThread().interrupt();
            throw new QueryException(
                    QueryException.Kind.CANCELLED, "Interrupted while waiting for prepared transactions.", e);
        }
    }

    /** Frees the commit gate of {@code shard} from clients that have stalled during a commit, if this account may. */
    public void killStalledCoordinators(Shard shard) {
        try {
            resolver.killStalledCoordinators(shard);
        } catch (MysqlException | RingshiftException e) {
            LOG.debug("Cannot kill the stalled coordinators on shard {}", shard.name(), e);
        }
    }

    /** Returns a new ID for {@code transaction}, which is monitored until {@link #unregister}. */
    TransactionId register(Participants transaction, BackendConnection decider) {
        TransactionId id = TransactionId.create(
                client.getTopology(),
                decider.shard().name(),
                decider.getConnectionId(),
                System.currentTimeMillis(),
                RandomHolder.RANDOM.nextLong());
        active.put(id, transaction);
        scheduleMonitor();
        return id;
    }

    void unregister(TransactionId id) {
        active.remove(id);
    }

    private void scheduleMonitor() {
        if (!active.isEmpty() && !monitorScheduled.get() && monitorScheduled.compareAndSet(false, true)) {
            timer.schedule(MONITOR_INTERVAL_MILLIS, this::monitorTransactions);
        }
    }

    private void monitorTransactions() {
        try {
            List<TransactionId> suspects = new ArrayList<>();
            active.forEach((id, transaction) -> {
                transaction.sendHeartbeatIfDue();
                if (transaction.isDeadlockCheckDue()) {
                    suspects.add(id);
                }
            });
            for (TransactionId victim :
                    suspects.isEmpty() ? suspects : deadlockDetector.findVictims(client.getTopology(), suspects)) {
                Participants transaction = active.get(victim);
                if (transaction != null) {
                    executor.execute(transaction::interruptAsVictim);
                }
            }
        } catch (RejectedExecutionException e) {
            LOG.debug("The driver was closed with an open transaction", e);
        } finally {
            monitorScheduled.set(false);
            scheduleMonitor();
        }
    }

    @Override
    public void close() {
        timer.stop();
        recovery.startDeletions()
                .thenApply(ignored -> true)
                .completeOnTimeout(false, CLOSE_TIMEOUT_MILLIS, TimeUnit.MILLISECONDS)
                .join();
        sessions.close();
    }
}
