package io.ringshift.cluster;

import static io.ringshift.cluster.TwoShardFixture.BOTH_SHARDS;
import static io.ringshift.cluster.TwoShardFixture.LONG_TIMEOUT;
import static io.ringshift.cluster.TwoShardFixture.MOVING_SLOT;
import static io.ringshift.cluster.TwoShardFixture.SLOT_ON_A;
import static io.ringshift.cluster.TwoShardFixture.SLOT_ON_B;
import static io.ringshift.cluster.TwoShardFixture.beginWrite;
import static io.ringshift.cluster.TwoShardFixture.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.Topology;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import java.sql.Connection;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class ZooKeeperOutageTest {
    private final EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
    private final TwoShardFixture pair = new TwoShardFixture(zooKeeper);
    private final ClusterClient client = pair.openClient(pair.connect());

    @AfterEach
    void close() {
        pair.close();
        zooKeeper.close();
    }

    private long readStatusSessionId() {
        String path = pair.store.path("clients/" + pair.readStatuses().get(0).id());
        return pair.store.call(zk -> zk.checkExists().forPath(path).getEphemeralOwner());
    }

    private void assertAcknowledgesBarriers() {
        await().atMost(LONG_TIMEOUT)
                .ignoreExceptions()
                .until(() -> pair.readStatuses().size() == 1);
        assertThat(pair.createBarrier(LONG_TIMEOUT).awaitAcknowledgements(pair.publish(draft -> {}), BOTH_SHARDS))
                .hasSize(1);
    }

    @Test
    void clientWorksDuringOutageAndAcknowledgesAfterRestart() throws Exception {
        write(client, MOVING_SLOT);
        zooKeeper.stop();

        assertThat(write(client, MOVING_SLOT)).isEqualTo("a");
        assertThat(write(client, SLOT_ON_B)).isEqualTo("b");

        zooKeeper.restart();
        assertAcknowledgesBarriers();
    }

    @Test
    void openTransactionSurvivesSessionExpiry() throws Exception {
        try (FencedTransaction work = client.begin()) {
            Connection connection = beginWrite(work, MOVING_SLOT);
            assertAcknowledgesBarriers();
            long session = readStatusSessionId();

            zooKeeper.expireSessions();

            await().atMost(LONG_TIMEOUT).ignoreExceptions().until(() -> readStatusSessionId() != session);

            assertAcknowledgesBarriers();
            connection.commit();
        }
        assertThat(pair.readCounter("a")).isEqualTo(1);
    }

    @Test
    void outageDuringCutoverBuffersFrozenSlotsUntilRestart() throws Exception {
        write(client, MOVING_SLOT);
        assertThat(pair.freeze(Duration.ofSeconds(2))
                        .awaitClients(pair.createBarrier(LONG_TIMEOUT), BOTH_SHARDS)
                        .hasPassed())
                .isTrue();
        zooKeeper.stop();
        Future<String> bufferedWrite = pair.runAsync(() -> write(client, MOVING_SLOT));

        assertThatThrownBy(() -> bufferedWrite.get(2500, TimeUnit.MILLISECONDS)).isInstanceOf(TimeoutException.class);
        assertThat(write(client, SLOT_ON_A)).isEqualTo("a");

        zooKeeper.restart();
        assertThat(bufferedWrite.get()).isEqualTo("a");
    }

    @Test
    void barrierFailsWithoutEvictionDuringOutage() throws Exception {
        try (FencedTransaction work = client.begin()) {
            Connection connection = beginWrite(work, MOVING_SLOT);
            Topology published = pair.publish(draft -> {});
            zooKeeper.stop();

            assertThatThrownBy(() ->
                            pair.createBarrier(Duration.ofMillis(100)).awaitAcknowledgements(published, BOTH_SHARDS))
                    .hasMessageContaining("does not respond. Check that it is running");

            connection.commit();
        }
        zooKeeper.restart();
        assertThat(pair.readCounter("a")).isEqualTo(1);
    }
}
