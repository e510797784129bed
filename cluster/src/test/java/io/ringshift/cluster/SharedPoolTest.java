package io.ringshift.cluster;

import static io.ringshift.cluster.TwoShardFixture.BOTH_SHARDS;
import static io.ringshift.cluster.TwoShardFixture.LONG_TIMEOUT;
import static io.ringshift.cluster.TwoShardFixture.SLOT_ON_A;
import static io.ringshift.cluster.TwoShardFixture.SLOT_ON_B;
import static io.ringshift.cluster.TwoShardFixture.getShardConnection;
import static io.ringshift.cluster.TwoShardFixture.run;
import static io.ringshift.cluster.TwoShardFixture.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Two shards on one server, which share its connections. */
@Timeout(120)
class SharedPoolTest {
    private final TwoShardFixture pair = new TwoShardFixture(SharedServers.zooKeeper());

    @AfterEach
    void closeResources() {
        pair.close();
    }

    /** Uses two connections at once on the shard of {@code slot}, and returns their ids. */
    private static Set<Long> useTwoConnections(ClusterClient client, int slot) throws SQLException {
        try (FencedTransaction first = client.begin();
                FencedTransaction second = client.begin()) {
            Set<Long> ids = new HashSet<>();
            for (FencedTransaction work : List.of(first, second)) {
                Connection connection = getShardConnection(work, slot).connection();
                run(connection, "UPDATE t SET n = n + 1");
                ids.add(run(connection, "SELECT CONNECTION_ID()"));
            }
            return ids;
        }
    }

    private long countConnections() {
        return pair.queryLong(
                "a", "SELECT COUNT(*) FROM information_schema.processlist WHERE db = '" + pair.name + "b'");
    }

    @Test
    void connectionThatMovesToAnotherShardIsRegisteredAndEvictedThere() throws Exception {
        RingStore session = pair.connect();
        ClusterClient client = pair.openClient(session, pair.createSettings(1, LONG_TIMEOUT, Map.of()));
        write(client, SLOT_ON_B);
        Set<Long> ids = useTwoConnections(client, SLOT_ON_A);

        assertThat(useTwoConnections(client, SLOT_ON_B)).isEqualTo(ids);
        assertThat(useTwoConnections(client, SLOT_ON_A)).isEqualTo(ids);
        assertThat(pair.readCounter("a")).isEqualTo(4);
        assertThat(pair.readCounter("b")).isEqualTo(3);

        try (FencedTransaction work = client.begin()) {
            Connection connection = TwoShardFixture.beginWrite(work, SLOT_ON_B);
            session.close();
            pair.createBarrier(Duration.ofMillis(200)).awaitAcknowledgements(pair.publish(draft -> {}), List.of("b"));
            assertThatThrownBy(connection::commit).isInstanceOf(SQLException.class);
        }
        assertThat(pair.readCounter("b")).isEqualTo(3);
    }

    @Test
    void newUrlOfOneShardLeavesTheOtherShardsTransactionOpen() throws Exception {
        ClusterClient client = pair.openClient(pair.store, pair.createSettings(1, LONG_TIMEOUT, Map.of()));
        write(client, SLOT_ON_A);
        useTwoConnections(client, SLOT_ON_B);
        useTwoConnections(client, SLOT_ON_A);
        try (FencedTransaction work = client.begin()) {
            Connection connection = TwoShardFixture.beginWrite(work, SLOT_ON_A);
            Shard shard = pair.store.read().getShard("b");
            pair.createBarrier(LONG_TIMEOUT)
                    .awaitAcknowledgements(
                            pair.publish(draft -> draft.put(shard.withUrl(shard.url() + "?sslMode=PREFERRED"))),
                            BOTH_SHARDS);
            // The idle one of the two connections is closed with the shard's old pool.
            await().atMost(LONG_TIMEOUT)
                    .until(() -> pair.fleet
                                    .call(shard, session -> RegisteredConnection.listLive(session, "b"))
                                    .size()
                            == 1);
            connection.commit();
        }
        assertThat(pair.readCounter("a")).isEqualTo(4);
        assertThat(write(client, SLOT_ON_B)).isEqualTo("b");
    }

    @Test
    void fullPoolTimesOutAndALargerPoolSizeHelps() throws Exception {
        ClientSettings defaults = pair.createSettings(1, LONG_TIMEOUT, Map.of());
        ClusterClient client = pair.openClient(
                pair.store, new ClientSettings(defaults.logins(), 1, Duration.ofMillis(250), LONG_TIMEOUT, Map.of()));

        assertThatThrownBy(() -> useTwoConnections(client, SLOT_ON_B))
                .hasMessageContainingAll("shard b", "poolWait", "raise poolSize (now 1)");
        assertThat(useTwoConnections(
                        pair.openClient(pair.store, pair.createSettings(2, LONG_TIMEOUT, Map.of())), SLOT_ON_B))
                .hasSize(2);
    }

    @Test
    void fleetBoundsItsSessions() {
        Set<Long> ids = ConcurrentHashMap.newKeySet();
        Shard shard = pair.store.read().getShard("b");

        ParallelTasks.forEach(
                Collections.nCopies(60, shard),
                each -> pair.fleet.run(each, session -> {
                    ids.add(session.queryLong("SELECT CONNECTION_ID() + SLEEP(0.2)"));
                }));

        assertThat(ids).hasSizeLessThanOrEqualTo(21);
    }

    @Test
    @Tag("long")
    void idleConnectionsAreClosed() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        useTwoConnections(client, SLOT_ON_B);
        assertThat(countConnections())
                .as("the client's two and the fleet's one")
                .isEqualTo(3);

        await().atMost(Duration.ofMinutes(1)).until(() -> countConnections() == 1);

        assertThat(useTwoConnections(client, SLOT_ON_B)).hasSize(2);
    }
}
