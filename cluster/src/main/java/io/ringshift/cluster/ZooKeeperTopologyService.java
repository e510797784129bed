package io.ringshift.cluster;

import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.StatementReports;
import io.ringshift.ring.Topology;
import java.util.Collection;
import java.util.List;
import org.apache.zookeeper.Watcher;

/** Implements the barrier's topology and client status operations on ZooKeeper. */
final class ZooKeeperTopologyService implements TopologyService {
    private final RingStore store;
    private final ClientRegistry clientRegistry;

    ZooKeeperTopologyService(RingStore store) {
        this.store = store;
        this.clientRegistry = new ClientRegistry(store);
    }

    @Override
    public Topology read() {
        return store.read();
    }

    @Override
    public Topology readAndWatch(Watcher watcher) {
        return store.readAndWatch(watcher);
    }

    @Override
    public boolean compareAndSet(Topology next) {
        return store.compareAndSet(next);
    }

    @Override
    public void publish(ClientStatus status) {
        clientRegistry.publish(status);
    }

    @Override
    public void addWarnings(String process, List<ClientStatus.Report> warnings) {
        new StatementReports(store).addWarnings(process, warnings);
    }

    @Override
    public void addReports(String process, List<ClientStatus.Report> reports) {
        new StatementReports(store).addReports(process, reports);
    }

    @Override
    public List<ClientStatus> readStatuses(Collection<String> clients, Watcher watcher) {
        return clientRegistry.readAndWatch(clients, watcher);
    }

    @Override
    public void unregister(String client) {
        clientRegistry.unregister(client);
    }

    @Override
    public Runnable onReconnect(Runnable action) {
        return store.onReconnect(action);
    }
}
