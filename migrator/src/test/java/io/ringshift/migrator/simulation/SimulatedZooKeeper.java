package io.ringshift.migrator.simulation;

import static org.apache.zookeeper.Watcher.Event.EventType.NodeDataChanged;
import static org.apache.zookeeper.Watcher.Event.EventType.NodeDeleted;
import static org.apache.zookeeper.Watcher.Event.KeeperState.SyncConnected;

import io.ringshift.cluster.TopologyService;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.Watcher;

/**
 * Simulates ZooKeeper: the topology, the clients' ephemeral nodes, one-time watches, and sessions that disconnect or
 * expire.
 */
final class SimulatedZooKeeper {
    private static final String TOPOLOGY = "topology";
    private static final long SESSION_TIMEOUT_NANOS = 700 * DeterministicScheduler.MILLI;
    private static final long REQUEST_TIMEOUT_MILLIS = 200;

    private final SimulatedCluster cluster;
    private final DeterministicScheduler scheduler;
    private final Map<String, ClientStatus> statuses = new HashMap<>();
    private final Map<String, Set<Watch>> watches = new HashMap<>();
    private Topology topology;

    private record Watch(Session session, Watcher watcher) {}

    SimulatedZooKeeper(SimulatedCluster cluster, Topology initialTopology) {
        this.cluster = cluster;
        this.scheduler = cluster.scheduler;
        this.topology = initialTopology;
    }

    Topology getTopology() {
        return topology;
    }

    void publishTopology(SimulatedProcess publisher, Topology next) {
        cluster.recordPublication(publisher, topology, next);
        topology = next;
        fireWatches(TOPOLOGY, NodeDataChanged);
    }

    private void fireWatches(String node, Watcher.Event.EventType type) {
        Set<Watch> fired = watches.remove(node);
        for (Watch watch : fired == null ? Set.<Watch>of() : fired) {
            scheduler.scheduleAfter(
                    watch.session().nextWatchDelay(),
                    () -> watch.session()
                            .whenConnected(() -> watch.watcher().process(new WatchedEvent(type, SyncConnected, node))));
        }
    }

    /** One process's connection. Its client, if it has one, has the name of the process. */
    final class Session implements TopologyService {
        private final SimulatedProcess node;
        private final boolean hasDelayedWatches = scheduler.nextBoolean(0.4);
        private long disconnectedUntil;
        private Runnable onReconnect = () -> {};

        Session(SimulatedProcess node) {
            this.node = node;
        }

        /** Makes ZooKeeper unreachable for this process, and ends the session if that lasts too long. */
        void disconnectFor(long nanos) {
            disconnectedUntil = Math.max(disconnectedUntil, scheduler.getNowNanos() + nanos);
            if (nanos > SESSION_TIMEOUT_NANOS) {
                scheduler.scheduleAfter(SESSION_TIMEOUT_NANOS, this::expire);
            }
            whenConnected(() -> onReconnect.run());
        }

        /** How late a watch fires, as on a server that is behind the leader. */
        private long nextWatchDelay() {
            return hasDelayedWatches && !cluster.isFaultPhaseOver() ? scheduler.nextNanosUpTo(80) : node.nextLatency();
        }

        private void expire() {
            scheduler.addTrace("the session of " + node.name + " expires");
            watches.values()
                    .forEach(set -> set.removeIf(watch -> watch.session().equals(this)));
            statuses.remove(node.name);
            fireWatches(node.name, NodeDeleted);
        }

        private boolean isDisconnected() {
            return scheduler.getNowNanos() < disconnectedUntil;
        }

        private void whenConnected(Runnable action) {
            scheduler.scheduleAfter(
                    disconnectedUntil - scheduler.getNowNanos(),
                    () -> node.deliver(isDisconnected() ? () -> whenConnected(action) : action));
        }

        /** A request that fails may have been carried out. */
        private <T> T call(Supplier<T> effect) {
            Optional<T> reply = node.call(() -> isDisconnected() ? Optional.empty() : Optional.of(effect.get()));
            if (reply.isEmpty() || isDisconnected()) {
                node.sleepSimulated(scheduler.nextNanosUpTo(REQUEST_TIMEOUT_MILLIS));
                throw RingshiftException.failed(ErrorCode.ZOOKEEPER_UNAVAILABLE, "ZooKeeper does not respond.");
            }
            return reply.get();
        }

        private void watch(String path, Watcher watcher) {
            watches.computeIfAbsent(path, ignored -> new LinkedHashSet<>()).add(new Watch(this, watcher));
        }

        @Override
        public Topology read() {
            return call(() -> topology);
        }

        @Override
        public Topology readAndWatch(Watcher watcher) {
            return call(() -> {
                watch(TOPOLOGY, watcher);
                return topology;
            });
        }

        @Override
        public boolean compareAndSet(Topology next) {
            return call(() -> {
                if (next.getEpoch() != topology.getEpoch() + 1) {
                    return false;
                }
                publishTopology(node, next);
                return true;
            });
        }

        @Override
        public void publish(ClientStatus status) {
            call(() -> {
                statuses.put(status.id(), status);
                fireWatches(status.id(), NodeDataChanged);
                return true;
            });
        }

        @Override
        public List<ClientStatus> readStatuses(Collection<String> clients, Watcher watcher) {
            return call(() -> {
                List<String> present =
                        clients.stream().filter(statuses::containsKey).toList();
                present.forEach(client -> watch(client, watcher));
                return present.stream().map(statuses::get).toList();
            });
        }

        @Override
        public void addWarnings(String process, List<ClientStatus.Report> warnings) {
            throw new UnsupportedOperationException("Simulated applications report no statements.");
        }

        @Override
        public void addReports(String process, List<ClientStatus.Report> reports) {
            throw new UnsupportedOperationException("Simulated applications report no statements.");
        }

        @Override
        public void unregister(String client) {
            throw new UnsupportedOperationException("a simulated process ends only by being killed");
        }

        @Override
        public Runnable onReconnect(Runnable action) {
            onReconnect = action;
            return () -> {};
        }
    }
}
