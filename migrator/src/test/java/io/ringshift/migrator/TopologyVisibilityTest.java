package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.cluster.ClientSettings;
import io.ringshift.cluster.ClusterClient;
import io.ringshift.cluster.FencedTransaction;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.Scheduler;
import io.ringshift.cluster.ShardConnector;
import io.ringshift.cluster.TopologyService;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import org.apache.zookeeper.Watcher;
import org.junit.jupiter.api.Test;

/** When a command returns, no client still routes by the topology that the command replaced. */
class TopologyVisibilityTest {
    private static final Duration READ_DELAY = Duration.ofMillis(300);
    private static final String COLUMNS = " (id INT PRIMARY KEY)";

    @Test
    void slowClientUsesTheNewTopologyWhenACommandReturns() throws Exception {
        try (TestCluster cluster = new TestCluster("CREATE TABLE orders" + COLUMNS, "CREATE TABLE items" + COLUMNS);
                ClusterClient client = openSlowClient(cluster)) {
            try (FencedTransaction work = client.begin()) {
                work.routeStatement(topology -> RoutingScope.HOME);
            }

            cluster.shardBy("id", "orders");
            assertThat(client.getTopology().findTable("orders")).isPresent();

            cluster.getTableAdmin().remove("orders");
            assertThat(client.getTopology().findTable("orders")).isEmpty();

            cluster.shardBy("id", "orders").addShard().apply();
            cluster.createRebalancer().cleanup(false);
            assertThat(client.getTopology().getJob()).isNull();

            // After the first cutover, this command publishes inside a freeze.
            cluster.shardBy("id", "items");
            assertThat(client.getTopology().findTable("items")).isPresent();
            assertThat(client.getTopology().getFreeze()).isNull();
        }
    }

    /** Opens a client whose reads of the topology from ZooKeeper each take {@link #READ_DELAY} longer. */
    private static ClusterClient openSlowClient(TestCluster cluster) {

        return ClusterClient.open(
                "slow",
                "slow client",
                new DelayedTopologyService(TopologyService.of(cluster.store)),
                ShardConnector.of(ClientSettings.defaults(cluster.adminPool::getCredentials)),
                Scheduler.system(),
                Duration.ofSeconds(30));
    }

    private record DelayedTopologyService(TopologyService delegate) implements TopologyService {
        @Override
        public Topology read() {
            return delegate.read();
        }

        @Override
        public Topology readAndWatch(Watcher watcher) {
            Uninterruptibles.sleepUninterruptibly(READ_DELAY);
            return delegate.readAndWatch(watcher);
        }

        @Override
        public boolean compareAndSet(Topology next) {
            return delegate.compareAndSet(next);
        }

        @Override
        public void publish(ClientStatus status) {
            delegate.publish(status);
        }

        @Override
        public void addWarnings(String process, List<ClientStatus.Report> warnings) {
            delegate.addWarnings(process, warnings);
        }

        @Override
        public void addReports(String process, List<ClientStatus.Report> reports) {
            delegate.addReports(process, reports);
        }

        @Override
        public List<ClientStatus> readStatuses(Collection<String> clients, Watcher watcher) {
            return delegate.readStatuses(clients, watcher);
        }

        @Override
        public void unregister(String client) {
            delegate.unregister(client);
        }

        @Override
        public Runnable onReconnect(Runnable action) {
            return delegate.onReconnect(action);
        }
    }
}
