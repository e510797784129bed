package io.ringshift.cluster;

import static io.ringshift.cluster.TwoShardFixture.BOTH_SHARDS;
import static io.ringshift.cluster.TwoShardFixture.LONG_TIMEOUT;
import static io.ringshift.cluster.TwoShardFixture.MOVE;
import static io.ringshift.cluster.TwoShardFixture.MOVING_SLOT;
import static io.ringshift.cluster.TwoShardFixture.beginWrite;
import static io.ringshift.cluster.TwoShardFixture.getShardConnection;
import static io.ringshift.cluster.TwoShardFixture.run;
import static io.ringshift.cluster.TwoShardFixture.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.mysql.Credentials;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransactionRollbackException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class BarrierTest {
    private static final Duration SHORT_TIMEOUT = Duration.ofMillis(500);

    private final TwoShardFixture pair = new TwoShardFixture(SharedServers.zooKeeper());

    @AfterEach
    void close() {
        pair.close();
    }

    @Test
    void anOpenTransactionAcknowledgesAChangeThatItDoesNotConflictWith() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        try (FencedTransaction work = client.begin()) {
            Connection connection = beginWrite(work, MOVING_SLOT);
            Topology announced = pair.publishJob(RebalanceJob.Stage.COPYING);

            assertThat(pair.createBarrier(LONG_TIMEOUT).awaitAcknowledgements(announced, BOTH_SHARDS))
                    .extracting(ClientStatus::acknowledgedEpoch)
                    .containsExactly(announced.getEpoch());
            assertThat(pair.queryLong("b", "SELECT epoch FROM " + ShardTopologyTable.TABLE))
                    .isEqualTo(announced.getEpoch());
            connection.commit();
        }
        assertThat(pair.readCounter("a")).isEqualTo(1);
    }

    @Test
    void aBusyClientIsWaitedForAndNotEvicted() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        Future<?> barrierResult;
        try (FencedTransaction work = client.begin()) {
            ShardConnections scatter = work.routeStatement(topology -> RoutingScope.ALL_SLOTS);
            assertThat(scatter.connections())
                    .extracting(ShardConnections.ShardConnection::filter)
                    .containsExactly(null, null);
            barrierResult = pair.runAsync(() -> pair.createBarrier(Duration.ofSeconds(2))
                    .awaitAcknowledgements(pair.publishJob(RebalanceJob.Stage.COPYING), BOTH_SHARDS));

            assertThat(run(scatter.connections().get(0).connection(), "SELECT SLEEP(3) + 7"))
                    .isEqualTo(7);
            assertThat(barrierResult).isNotDone();
        }
        barrierResult.get();
        assertThat(pair.notices).noneMatch(notice -> notice.contains("Killing"));
        try (FencedTransaction work = client.begin()) {
            assertThat(work.routeStatement(topology -> RoutingScope.ALL_SLOTS).connections())
                    .allMatch(leg -> leg.shard().slots().equals(leg.filter()));
        }
    }

    @Test
    void unresponsiveClientIsEvictedAndReadsNewOwnerFromShard() throws Exception {
        RingStore own = pair.connect();
        ClusterClient client = pair.openClient(own);
        try (FencedTransaction work = client.begin()) {
            Connection connection = beginWrite(work, MOVING_SLOT);
            own.close();

            assertThat(pair.createBarrier(SHORT_TIMEOUT)
                            .awaitAcknowledgements(pair.publish(draft -> draft.apply(MOVE)), BOTH_SHARDS))
                    .isEmpty();

            assertThat(pair.notices).anyMatch(notice -> notice.startsWith("Killing the connections of the client"));
            assertThatThrownBy(connection::commit).isInstanceOf(SQLException.class);
            await().atMost(LONG_TIMEOUT)
                    .ignoreExceptions()
                    .until(() -> write(client, MOVING_SLOT).equals("b"));
            assertThatThrownBy(() -> getShardConnection(work, MOVING_SLOT))
                    .isInstanceOf(SQLTransactionRollbackException.class);
        }
        assertThat(pair.readCounter("a")).isZero();
        assertThat(pair.readCounter("b")).isEqualTo(1);
    }

    @Test
    void reportsClientAfterMaxEvictions() {
        RingStore own = pair.connect();
        ClusterClient client = pair.openClient(own);
        own.close();
        EpochBarrier barrier = pair.createBarrier(SHORT_TIMEOUT);

        assertThatThrownBy(() -> {
                    for (int i = 0; i < 3; i++) {
                        await().atMost(LONG_TIMEOUT)
                                .ignoreExceptions()
                                .until(() -> write(client, MOVING_SLOT).equals("a"));
                        barrier.awaitAcknowledgements(pair.publish(draft -> {}), BOTH_SHARDS);
                    }
                })
                .hasMessageContaining("does not respond through ZooKeeper");
    }

    @Test
    void doesNotWaitForClosedClient() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        write(client, MOVING_SLOT);
        client.close();

        assertThat(pair.createBarrier(LONG_TIMEOUT).awaitAcknowledgements(pair.publish(draft -> {}), BOTH_SHARDS))
                .isEmpty();
        assertThat(pair.notices).noneMatch(notice -> notice.contains("Killing"));
        await().atMost(LONG_TIMEOUT).until(() -> pair.readStatuses().isEmpty());
        assertThatThrownBy(() -> write(client, MOVING_SLOT)).isInstanceOf(SQLException.class);
    }

    @Test
    void timedOutWriteCannotCommitAfterBarrier() throws Exception {
        ClusterClient client =
                pair.openClient(pair.store, pair.createSettings(4, LONG_TIMEOUT, Map.of("socketTimeout", "1500")));
        try (Connection blocker = pair.server.connect(pair.name + "a")) {
            blocker.setAutoCommit(false);
            run(blocker, "SELECT n FROM t FOR UPDATE");
            assertThatThrownBy(() -> write(client, MOVING_SLOT)).isInstanceOf(SQLException.class);
            String running =
                    "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'UPDATE t %'";
            assertThat(pair.queryLong("a", running)).isEqualTo(1);

            pair.createBarrier(LONG_TIMEOUT).awaitAcknowledgements(pair.publish(draft -> {}), BOTH_SHARDS);

            assertThat(pair.queryLong("a", running)).isZero();
            blocker.commit();
        }
        assertThat(pair.queryLong("a", "SELECT n FROM t FOR UPDATE")).isZero();
    }

    @Test
    void acknowledgementIncludesReportsAndProbeResult() throws Exception {
        ClusterClient client = pair.openClient(
                pair.store,
                ClientSettings.defaults(shard -> new Credentials(
                        pair.server.user(), shard.name().equals("a") ? pair.server.password() : "wrong")));
        write(client, MOVING_SLOT);
        client.report("SELECT ?", "a reason");
        Topology following = pair.publishJob(RebalanceJob.Stage.FOLLOWING);

        ClientStatus acknowledgement = pair.createBarrier(LONG_TIMEOUT)
                .awaitAcknowledgements(following, BOTH_SHARDS, status -> status.probedEpoch() >= following.getEpoch())
                .get(0);

        assertThat(acknowledgement.reports()).containsExactly(new ClientStatus.Report("SELECT ?", "a reason"));
        assertThat(acknowledgement.probeError()).contains("Shard b", "Access denied");
    }

    @Test
    void readsStatusesInBatchAndOmitsMissingClients() {
        ClientRegistry registry = new ClientRegistry(pair.store);
        List<String> ids = IntStream.range(0, 60).mapToObj(i -> "client" + i).toList();
        ids.subList(0, 50)
                .forEach(id ->
                        registry.publish(new ClientStatus(id, id, 1, 1, 0, null, List.of(), List.of(), null, false)));
        AtomicInteger changes = new AtomicInteger();

        assertThat(registry.readAndWatch(ids, event -> changes.incrementAndGet()))
                .extracting(ClientStatus::id)
                .containsExactlyInAnyOrderElementsOf(ids.subList(0, 50));
        registry.unregister("client7");
        await().atMost(LONG_TIMEOUT).until(() -> changes.get() == 1);
    }
}
