package io.ringshift.sandbox;

import static org.apache.zookeeper.ZooDefs.Ids.OPEN_ACL_UNSAFE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooKeeper;
import org.junit.jupiter.api.Test;

class EmbeddedZooKeeperTest {
    static ZooKeeper connect(String connectString, int sessionMillis) throws IOException {
        ZooKeeper client = new ZooKeeper(connectString, sessionMillis, event -> {});
        await().until(() -> client.getState().isConnected());
        return client;
    }

    @Test
    void acceptsShortSessionTimeout() throws Exception {
        ZooKeeper client = connect(SharedServers.zooKeeper().connectString(), 2000);
        assertThat(client.getSessionTimeout()).isEqualTo(2000);
        client.close();
    }

    @Test
    void restartPreservesSessionsAndExpiryClosesThem() throws Exception {
        try (EmbeddedZooKeeper server = EmbeddedZooKeeper.start()) {
            ZooKeeper client = connect(server.connectString(), 60_000);
            client.create("/kept", new byte[0], OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
            client.create("/mine", new byte[0], OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);

            server.stop();
            server.restart();
            await().ignoreExceptions().until(() -> client.exists("/mine", false) != null);

            server.expireSessions();
            ZooKeeper next = connect(server.connectString(), 60_000);
            assertThat(next.getChildren("/", false)).containsExactlyInAnyOrder("zookeeper", "kept");
            await().until(() -> !client.getState().isAlive());
            next.close();
        }
    }
}
