package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;

/**
 * A live order workload on s0, plus empty shards. Each server is behind a TCP proxy, and the fixture has its own
 * ZooKeeper.
 */
final class FaultInjectionFixture implements AutoCloseable {
    static final Duration TIMEOUT = Duration.ofMinutes(4);

    final EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
    final List<MysqlServer> servers;
    final List<FaultyTcpProxy> proxies;
    final TestCluster cluster;
    final ShopProcess shop;

    /** On two shared servers, which must be left as they are. */
    FaultInjectionFixture() {
        this(List.of(SharedServers.mysql(0), SharedServers.mysql(1)), 1);
    }

    FaultInjectionFixture(List<MysqlServer> servers, long seed) {
        this(servers, cluster -> {
            prepareShop(cluster, ShopProcess.LIGHT, servers.size());
            // Without a socket timeout, an application blocks forever when packets are dropped, with any driver.
            return new ShopProcess(
                    cluster, seed, ShopProcess.LIGHT, List.of(cluster.getDriverUrl() + "?socketTimeout=10000"));
        });
    }

    /** {@code shopStarter} gets a cluster that has only s0, and must call {@link #prepareShop}. */
    FaultInjectionFixture(List<MysqlServer> servers, Function<TestCluster, ShopProcess> shopStarter) {
        this.servers = new CopyOnWriteArrayList<>(servers);
        this.proxies = servers.stream()
                .map(server -> new FaultyTcpProxy(server.port()))
                .toList();
        this.cluster = new TestCluster(
                this.servers::get,
                this::toProxyUrl,
                zooKeeper.connectString(),
                SharedServers.uniqueName("shop"),
                ShopWorker.SCHEMA);
        this.shop = shopStarter.apply(cluster);
        shop.awaitOperations(5);
    }

    /** Fills the shop's tables, and adds empty shards until there are {@code shardCount}. */
    static void prepareShop(TestCluster cluster, ShopProcess.Size size, int shardCount) {
        ShopProcess.prepare(cluster, size);
        for (int i = 1; i < shardCount; i++) {
            cluster.addShard();
        }
    }

    /** Servers for a test to crash or to change. */
    static List<MysqlServer> startDedicatedServers(int count) {
        return MysqlServer.start(
                count, "--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0", "--performance-schema=OFF");
    }

    private String toProxyUrl(String url) {
        for (int i = 0; i < proxies.size(); i++) {
            String port = ":" + servers.get(i).port() + "/";
            if (url.contains(port)) {
                return url.replace(port, ":" + proxies.get(i).getPort() + "/") + "?sslMode=DISABLED";
            }
        }
        throw new AssertionError(url);
    }

    /** Returns a rebalancer that runs {@code fault} once, when it reaches the event {@code triggerEvent}. */
    Rebalancer createRebalancerWithFaultAt(WorkflowEvent triggerEvent, Runnable fault) {
        AtomicBoolean done = new AtomicBoolean();
        return cluster.createRebalancer(progress -> {}, event -> {
            if (event == triggerEvent && !done.getAndSet(true)) {
                fault.run();
            }
        });
    }

    /** Runs {@code command} with {@code fault} injected at the event {@code triggerEvent}, and returns its error, if any. */
    Optional<RingshiftException> runWithFault(RebalanceCommand command, WorkflowEvent triggerEvent, Runnable fault) {
        AtomicBoolean faultInjected = new AtomicBoolean();
        Rebalancer rebalancer = createRebalancerWithFaultAt(triggerEvent, () -> {
            fault.run();
            faultInjected.set(true);
        });
        Optional<RingshiftException> error =
                BackgroundCommand.run(() -> command.run(rebalancer)).awaitError();
        assertThat(faultInjected)
                .as("%s reached %s; it ended with %s", command, triggerEvent, error)
                .isTrue();
        return error;
    }

    void clearFaults() {
        proxies.forEach(FaultyTcpProxy::clearFaults);
        await().atMost(TIMEOUT).ignoreExceptions().until(() -> cluster.readTopology() != null);
    }

    /**
     * Clears the faults and resumes the job, then asserts that it is in {@code phase} and that the workload makes
     * progress.
     */
    void resumeTo(RebalanceStatus.Phase phase) {
        clearFaults();
        assertThat(cluster.createRebalancer().resume().phase()).isEqualTo(phase);
        shop.awaitOperations(5);
        shop.assertNoWrongRead();
    }

    /** Completes the rebalance, and verifies the rows on the servers. */
    void completeRebalance() throws IOException, InterruptedException {
        clearFaults();
        cluster.createRebalancer().resume();
        cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT);
        shop.awaitOperations(10);
        cluster.createRebalancer().cleanup(false);
        assertThat(cluster.readTopology().getOwners()).hasSameSizeAs(servers);
        assertNothingLost();
    }

    void assertNothingLost() throws IOException, InterruptedException {
        assertThat(cluster.readTopology().getJob()).isNull();
        shop.awaitOperations(5);
        shop.stop();
        shop.assertNothingLost();
    }

    @Override
    public void close() throws IOException {
        shop.close();
        cluster.close();
        for (FaultyTcpProxy proxy : proxies) {
            proxy.close();
        }
        zooKeeper.close();
    }
}
