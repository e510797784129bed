package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.recovery.ZooKeeperRecovery;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.idgen.IdTags;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** ZooKeeper loses all of its data, and the cluster is rebuilt from one shard's URL. */
class LostZooKeeperTest {
    private static Topology recover(TestCluster cluster, RingStore store) {
        Shard seedShard = Shard.of("given", cluster.getServer(0).url(cluster.database), 0);
        return new ZooKeeperRecovery(store, cluster.adminPool)
                .run(List.of(seedShard), null, Map.of(), found -> {})
                .topology();
    }

    private static void deleteNodes(TestCluster cluster) {
        cluster.store.call(
                zk -> zk.delete().deletingChildrenIfNeeded().forPath("/ringshift/" + cluster.name + "/ids") == null);
        cluster.store.call(zk -> zk.delete().forPath(cluster.store.path("topology")) == null);
    }

    @Test
    void recoveredIdsDoNotOverlapSegmentOfRunningDriver() throws Exception {
        try (TestCluster cluster =
                new TestCluster("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)")) {
            cluster.shardBy("k", "t").addShard().apply();
            try (Connection running = cluster.openDriverConnection();
                    Statement statement = running.createStatement()) {
                statement.execute("INSERT INTO t (k) VALUES (1)");
                deleteNodes(cluster);
                statement.execute("INSERT INTO t (k) VALUES (2)");

                recover(cluster, cluster.store);

                assertThat(cluster.dumpAll("t")).containsExactly("1|1", "2|2");
                IdTags tags = new IdTags(cluster.store, ShardIdCeilingStore.of(cluster.store, cluster.adminPool));
                assertThat(tags.open("table.t", 1).next()).isBetween(20_001L, 1_100_000L);
            }
        }
    }

    @Test
    void jobResumesAfterRecoveryAndOldZooKeeperIsFenced() {
        try (TestCluster cluster = new TestCluster(
                        "CREATE TABLE t (k INT PRIMARY KEY)", TestCluster.buildFillSql("t", 1000, "n"));
                RingStore other = RingStore.connect(cluster.zooKeeper, cluster.name + "_other")) {
            cluster.shardBy("k", "t").addShard().applyAndHold();
            for (int k = 1; k < 10; k++) {
                cluster.executeThroughDriver("DELETE FROM t WHERE k = " + k, "INSERT INTO t VALUES (200" + k + ")");
            }
            List<String> rows = cluster.dump(0, "t");

            assertThat(recover(cluster, other).getUnswitchedMoves())
                    .isEqualTo(cluster.readTopology().getUnswitchedMoves());

            assertThatThrownBy(() -> cluster.createRebalancer().resume()).hasMessageContaining("another ZooKeeper");
            recover(cluster, cluster.store);
            assertThat(cluster.createRebalancer().resume().phase()).isEqualTo(RebalanceStatus.Phase.HELD);
            cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT);
            cluster.createRebalancer().cleanup(false);
            assertThat(cluster.dumpAll("t")).isEqualTo(rows);
            cluster.assertEachRowOnItsOwner("t", "k");
        }
    }

    @Tag("long")
    @Test
    void partialCutoverCompletesAfterRecoveryUnderLoad() throws Exception {
        try (EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
                TestCluster cluster = new TestCluster(
                        SharedServers::mysql,
                        zooKeeper.connectString(),
                        SharedServers.uniqueName("shop"),
                        ShopWorker.SCHEMA)) {
            ShopProcess.prepare(cluster);
            try (ShopProcess shop = new ShopProcess(cluster, 4)) {
                cluster.addShard().applyAndHold();
                cluster.createRebalancer().switchSlots(new CutoverOptions(50, Duration.ofSeconds(2), false));
                shop.awaitOperations(50);
                Topology before = cluster.readTopology();

                zooKeeper.wipe();

                shop.awaitOperations(50);
                await().atMost(Duration.ofMinutes(1))
                        .ignoreExceptions()
                        .until(() ->
                                !new ClientRegistry(cluster.store).readAll().isEmpty());
                assertThat(recover(cluster, cluster.store).getShards()).isEqualTo(before.getShards());
                cluster.executeThroughDriver(
                        "INSERT INTO orders (user_id, worker, token, version) VALUES (5000, -1, 0, 0)");
                assertThat(Long.parseLong(cluster.queryValue(
                                TestCluster.getShardIndex(before.getOwner(KeyType.slotOf(5000))),
                                "SELECT id FROM orders WHERE user_id = 5000")))
                        .isGreaterThan(1_000_000);
                cluster.executeThroughDriver("DELETE FROM orders WHERE user_id = 5000");
                cluster.createRebalancer().rollback(TestCluster.LONG_FREEZE_TIMEOUT);
                cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT);
                cluster.createRebalancer().cleanup(false);
                shop.awaitOperations(50);
                shop.stop();

                assertThat(shop.getErrors()).isEmpty();
                shop.assertNothingLost();
            }
        }
    }
}
