package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SetUrlTest {
    private final List<String> confirmationPrompts = new ArrayList<>();

    private void setUrl(TestCluster cluster, String shard, String url) {
        cluster.getShardAdmin().setUrl(Shard.of(shard, url, 0), confirmationPrompts::add);
        assertThat(cluster.readTopology().getShard(shard).url())
                .isEqualTo(url.contains("?") ? url : url + "?sslMode=REQUIRED");
    }

    @Test
    void changingUrlOfSameServerCausesNoApplicationErrors() throws Exception {
        try (TestCluster cluster = new TestCluster(ShopWorker.SCHEMA)) {
            ShopProcess.prepare(cluster);
            try (ShopProcess shop = new ShopProcess(cluster, 3)) {
                shop.awaitOperations(20);
                String url = cluster.getServer(0).url(cluster.database);
                String temporary = cluster.database + "_user";
                cluster.execute(
                        0,
                        "CREATE USER " + temporary + " IDENTIFIED BY '"
                                + cluster.getServer(0).password() + "'",
                        "GRANT ALL ON *.* TO " + temporary);
                setUrl(cluster, "s0", url.replace("admin@", temporary + "@") + "?sslMode=REQUIRED");
                cluster.execute(0, "DROP USER " + temporary);
                setUrl(cluster, "s0", url);
                shop.awaitOperations(20);
                shop.stop();

                assertThat(shop.getErrors()).isEmpty();
                shop.assertNothingLost();
                assertThat(confirmationPrompts).isEmpty();
            }
        }
    }

    @Test
    void onlyEmptyShardMayPointToUnmarkedDatabase() {
        try (TestCluster cluster = new TestCluster().addShard()) {
            String other = cluster.database + "_other";
            cluster.execute(0, "CREATE DATABASE " + other);

            assertThatThrownBy(() -> setUrl(cluster, "s0", cluster.getServer(0).url(other)))
                    .hasMessageContaining("not initialized as that shard");
            assertThatThrownBy(() -> setUrl(cluster, "s1", cluster.getServer(0).url(cluster.database)))
                    .hasMessageContaining("same server as shard s0");
            cluster.execute(0, "CREATE TABLE " + other + "._ringshift_shard SELECT * FROM _ringshift_shard");
            assertThatThrownBy(() -> setUrl(cluster, "s0", cluster.getServer(0).url(other)))
                    .hasMessageContaining("still accepts writes");

            setUrl(cluster, "s1", cluster.getServer(0).url(cluster.database + "_new"));
        }
    }

    /** A primary and its replica for s0, and a shared server for s1. */
    private static final class ReplicatedShardFixture implements AutoCloseable {
        final List<MysqlServer> servers;
        final TestCluster cluster;
        MysqlServer primary;

        ReplicatedShardFixture(boolean gtids) {
            servers = MysqlServer.start(2, "--gtid-mode=" + (gtids ? "ON" : "OFF"), "--enforce-gtid-consistency=ON");
            primary = servers.get(0);
            servers.forEach(server -> server.execute("", "RESET BINARY LOGS AND GTIDS"));
            getReplica()
                    .execute(
                            "",
                            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s', SOURCE_SSL = 1"
                                    .formatted(primary.host(), primary.port(), primary.user(), primary.password()),
                            "START REPLICA",
                            "SET GLOBAL super_read_only = ON");
            cluster = new TestCluster(
                    shard -> shard == 0 ? primary : SharedServers.mysql(shard),
                    SharedServers.zooKeeper().connectString(),
                    SharedServers.uniqueName("shop"),
                    "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL)",
                    TestCluster.buildFillSql("orders", 500, "n, n"));
            cluster.shardBy("user_id", "orders");
        }

        MysqlServer getReplica() {
            return servers.get(1);
        }

        String getReplicaUrl() {
            return getReplica().url(cluster.database);
        }

        void awaitReplica() {
            String[] position = cluster.queryValue(0, "SHOW BINARY LOG STATUS").split("\\|", -1);
            getReplica().execute("", "DO SOURCE_POS_WAIT('" + position[0] + "', " + position[1] + ", 60)");
        }

        void promote() {
            getReplica().execute("", "STOP REPLICA", "SET GLOBAL read_only = OFF");
        }

        void assertOrderCount(int expectedCount) {
            assertThat(cluster.readTopology().getOwners().stream()
                            .flatMap(shard ->
                                    cluster.query(TestCluster.getShardIndex(shard), "SELECT id FROM orders").stream()))
                    .hasSize(expectedCount)
                    .doesNotHaveDuplicates();
            cluster.assertEachRowOnItsOwner("orders", "user_id");
        }

        @Override
        public void close() {
            cluster.close();
            servers.forEach(MysqlServer::close);
        }
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void plannedFailoverIsRejectedUntilNoWriteCanBeLost(boolean gtids) {
        try (ReplicatedShardFixture fixture = new ReplicatedShardFixture(gtids)) {
            TestCluster cluster = fixture.cluster;
            fixture.awaitReplica();
            Runnable failOver = () -> setUrl(cluster, "s0", fixture.getReplicaUrl());
            assertThatThrownBy(failOver::run).hasMessageContaining("is read-only");
            fixture.promote();
            cluster.executeThroughDriver("INSERT INTO orders (user_id) VALUES (1)");
            assertThatThrownBy(failOver::run).hasMessageContaining("super_read_only");
            cluster.execute(0, "SET GLOBAL super_read_only = ON");
            assertThatThrownBy(failOver::run).hasMessageContaining("is behind the old server");
            fixture.getReplica().execute("", "START REPLICA");
            fixture.awaitReplica();
            fixture.promote();

            failOver.run();

            fixture.primary = fixture.getReplica();
            assertThat(confirmationPrompts).isEmpty();
            cluster.executeThroughDriver("INSERT INTO orders (user_id) VALUES (2)");
            cluster.addShard().apply();
            cluster.createRebalancer().cleanup(false);
            fixture.assertOrderCount(502);
        }
    }

    @Tag("long")
    @Test
    void applicationAndJobResumeAfterFailoverDuringRebalance() throws Exception {
        try (ReplicatedShardFixture fixture = new ReplicatedShardFixture(true);
                var running = fixture.cluster.openDriverConnection();
                var statement = running.createStatement()) {
            TestCluster cluster = fixture.cluster;
            cluster.addShard().applyAndHold();
            String insert = "INSERT INTO orders (user_id) VALUES (42)";
            statement.execute(insert);
            fixture.awaitReplica();
            fixture.primary.kill();
            fixture.promote();
            fixture.primary = fixture.getReplica();
            assertThatThrownBy(() -> cluster.getShardAdmin()
                            .setUrl(Shard.of("s0", fixture.getReplicaUrl(), 0), question -> {
                                throw RingshiftException.refused(ErrorCode.CONFIRMATION_REQUIRED, question);
                            }))
                    .hasMessageContaining("must never accept writes again");

            setUrl(cluster, "s0", fixture.getReplicaUrl());

            await().atMost(Duration.ofSeconds(60))
                    .ignoreExceptions()
                    .until(() -> statement.execute("SELECT 1 FROM orders WHERE user_id = 42"));
            statement.execute(insert);
            assertThat(cluster.createRebalancer().verify(null, true).isSuccessful())
                    .isTrue();
            cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT);
            statement.execute(insert);
            cluster.createRebalancer().cleanup(false);
            fixture.assertOrderCount(503);
        }
    }
}
