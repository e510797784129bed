package io.ringshift.cluster;

import static io.ringshift.cluster.TwoShardFixture.BOTH_SHARDS;
import static io.ringshift.cluster.TwoShardFixture.LONG_TIMEOUT;
import static io.ringshift.cluster.TwoShardFixture.MOVE;
import static io.ringshift.cluster.TwoShardFixture.MOVING_SLOT;
import static io.ringshift.cluster.TwoShardFixture.SLOT_ON_A;
import static io.ringshift.cluster.TwoShardFixture.SLOT_ON_B;
import static io.ringshift.cluster.TwoShardFixture.getShardConnection;
import static io.ringshift.cluster.TwoShardFixture.run;
import static io.ringshift.cluster.TwoShardFixture.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.SharedServers;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class ConnectTest {
    private final TwoShardFixture pair = new TwoShardFixture(SharedServers.zooKeeper());

    @AfterEach
    void close() {
        pair.close();
    }

    private List<Long> listLiveConnectionIdsOnA() {
        return pair
                .fleet
                .call(pair.store.read().getShard("a"), session -> RegisteredConnection.listLive(session, "a"))
                .stream()
                .map(RegisteredConnection::connectionId)
                .toList();
    }

    @Test
    void connectionIsRegisteredWhileOpenAndRemovedAfterClose() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        long id;
        try (FencedTransaction work = client.begin()) {
            id = run(getShardConnection(work, MOVING_SLOT).connection(), "SELECT CONNECTION_ID()");
            assertThat(listLiveConnectionIdsOnA()).contains(id);
        }
        client.close();
        await().atMost(LONG_TIMEOUT).until(() -> listLiveConnectionIdsOnA().isEmpty());

        write(pair.openClient(pair.store), MOVING_SLOT);

        assertThat(pair.queryLong(
                        "a", "SELECT COUNT(*) FROM " + RegisteredConnection.TABLE + " WHERE connection_id = " + id))
                .isZero();
    }

    @Test
    void closedConnectionStaysRegisteredDuringRebalance() throws Exception {
        pair.createBarrier(LONG_TIMEOUT)
                .awaitAcknowledgements(pair.publishJob(RebalanceJob.Stage.COPYING), BOTH_SHARDS);
        ClusterClient client = pair.openClient(pair.store);
        write(client, MOVING_SLOT);
        long id = listLiveConnectionIdsOnA().get(0);
        client.close();
        await().atMost(LONG_TIMEOUT).until(() -> listLiveConnectionIdsOnA().isEmpty());

        write(pair.openClient(pair.store), MOVING_SLOT);

        assertThat(pair.fleet.call(pair.store.read().getShard("a"), RegisteredConnection::listConnectionIds))
                .contains(id);
    }

    @Test
    void clientThatMissedCutoverIsReroutedOnFirstConnection() throws Exception {
        RingStore own = pair.connect();
        ClusterClient client = pair.openClient(own);
        own.close();
        pair.createBarrier(LONG_TIMEOUT).awaitAcknowledgements(pair.publish(draft -> draft.apply(MOVE)), BOTH_SHARDS);
        assertThat(client.getTopology().getOwner(MOVING_SLOT).name()).isEqualTo("a");

        assertThat(write(client, MOVING_SLOT)).isEqualTo("b");
        assertThat(pair.readCounter("a")).isZero();
    }

    @Test
    void sendsNoExtraQueriesOutsideRebalance() throws Exception {
        ClusterClient client = pair.openClient(pair.store, pair.createSettings(1, LONG_TIMEOUT, Map.of()));
        long[] questions = new long[20];
        for (int i = 0; i < questions.length; i++) {
            try (FencedTransaction work = client.begin()) {
                questions[i] = run(
                        getShardConnection(work, MOVING_SLOT).connection(),
                        "SELECT variable_value FROM performance_schema.session_status WHERE variable_name = 'Questions'");
            }
        }
        assertThat(questions[19] - questions[0]).isEqualTo(19);
    }

    @Test
    void rejectsDatabaseWithWrongShardIdentity() {
        pair.publish(draft -> draft.put(pair.store.read().getShard("b").withUrl(pair.server.url(pair.name + "a"))));

        assertThatThrownBy(() -> write(pair.openClient(pair.store), SLOT_ON_B))
                .isInstanceOf(SQLException.class)
                .hasMessageContaining("is not initialized as that shard");
        assertThat(pair.readCounter("a")).isZero();
    }

    @Test
    void rejectsOptionsThatBypassFencing() {
        assertThatThrownBy(() -> pair.createSettings(1, LONG_TIMEOUT, Map.of("AutoReconnect", "true")))
                .hasMessageContaining("AutoReconnect", "cannot fence");
    }

    @Test
    void transactionsDoNotDeadlockOnExhaustedPools() throws Exception {
        ClusterClient client = pair.openClient(pair.store, pair.createSettings(1, LONG_TIMEOUT, Map.of()));
        try (FencedTransaction first = client.begin()) {
            getShardConnection(first, SLOT_ON_A);
            Future<ShardConnections.ShardConnection> waiting;
            try (FencedTransaction second = client.begin()) {
                getShardConnection(second, SLOT_ON_B);
                waiting = pair.runAsync(() -> getShardConnection(first, SLOT_ON_B));

                long id = run(getShardConnection(second, SLOT_ON_A).connection(), "SELECT CONNECTION_ID()");
                assertThat(listLiveConnectionIdsOnA()).hasSize(2).contains(id);
            }
            assertThat(waiting.get().shard().name()).isEqualTo("b");
        }
    }

    @Test
    void unresponsiveShardDoesNotDelayOtherShards() throws Exception {
        try (ServerSocket unresponsiveServer = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            String url = "mysql://admin@127.0.0.1:" + unresponsiveServer.getLocalPort() + "/b";
            pair.publish(draft -> draft.put(pair.store.read().getShard("b").withUrl(url)));
            ClusterClient client = pair.openClient(pair.store, pair.createSettings(1, LONG_TIMEOUT, Map.of()));
            List<Future<String>> writes = IntStream.range(0, 6)
                    .mapToObj(i -> pair.runAsync(() -> write(client, SLOT_ON_B)))
                    .toList();

            assertThat(write(client, MOVING_SLOT)).isEqualTo("a");
            writes.forEach(each -> assertThatThrownBy(each::get).hasMessageContaining("Shard b"));
        }
    }
}
