package io.ringshift.cluster;

import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Topology;
import java.util.Collection;
import java.util.List;
import org.apache.zookeeper.Watcher;

/**
 * The ZooKeeper operations that the barrier needs, so that a simulation can replace ZooKeeper. The methods are those of
 * {@link RingStore} and {@link io.ringshift.ring.ClientRegistry}, and throw the same exceptions.
 */
public interface TopologyService {
    static TopologyService of(RingStore store) {
        return new ZooKeeperTopologyService(store);
    }

    Topology read();

    Topology readAndWatch(Watcher watcher);

    boolean compareAndSet(Topology next);

    void publish(ClientStatus status);

    /** See {@link io.ringshift.ring.StatementReports#addReports}. */
    void addReports(String process, List<ClientStatus.Report> reports);

    /** See {@link io.ringshift.ring.StatementReports#addWarnings}. */
    void addWarnings(String process, List<ClientStatus.Report> warnings);

    List<ClientStatus> readStatuses(Collection<String> clients, Watcher watcher);

    void unregister(String client);

    Runnable onReconnect(Runnable action);
}
