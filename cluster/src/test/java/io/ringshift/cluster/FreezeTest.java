package io.ringshift.cluster;

import static io.ringshift.cluster.TwoShardFixture.BOTH_SHARDS;
import static io.ringshift.cluster.TwoShardFixture.LONG_TIMEOUT;
import static io.ringshift.cluster.TwoShardFixture.MOVE;
import static io.ringshift.cluster.TwoShardFixture.MOVING_SLOT;
import static io.ringshift.cluster.TwoShardFixture.SLOT_ON_A;
import static io.ringshift.cluster.TwoShardFixture.SLOT_ON_B;
import static io.ringshift.cluster.TwoShardFixture.beginWrite;
import static io.ringshift.cluster.TwoShardFixture.getShardConnection;
import static io.ringshift.cluster.TwoShardFixture.run;
import static io.ringshift.cluster.TwoShardFixture.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.RingStore;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLTransientException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class FreezeTest {
    private final TwoShardFixture pair = new TwoShardFixture(SharedServers.zooKeeper());
    private final EpochBarrier barrier = pair.createBarrier(LONG_TIMEOUT);

    @AfterEach
    void close() {
        pair.close();
    }

    private static void assertBlocked(Future<?> work) {
        assertThatThrownBy(() -> work.get(300, TimeUnit.MILLISECONDS)).isInstanceOf(TimeoutException.class);
    }

    @Test
    void buffersOnlyFrozenSlotsAndRoutesThemToNewOwner() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        write(client, MOVING_SLOT);
        try (FreezeAttempt attempt = pair.freeze(LONG_TIMEOUT)) {
            assertThat(attempt.awaitClients(barrier, BOTH_SHARDS).hasPassed()).isTrue();
            Future<String> bufferedWrite = pair.runAsync(() -> write(client, MOVING_SLOT));
            Future<ShardConnections> scatter = pair.runAsync(() -> {
                try (FencedTransaction work = client.begin()) {
                    return work.routeStatement(topology -> RoutingScope.ALL_SLOTS);
                }
            });
            assertThat(write(client, SLOT_ON_A)).isEqualTo("a");
            assertBlocked(bufferedWrite);
            assertThat(scatter).isNotDone();

            Topology switched = attempt.commit(draft -> draft.apply(MOVE));

            assertThat(bufferedWrite.get()).isEqualTo("b");
            assertThat(scatter.get().topology().getEpoch()).isEqualTo(switched.getEpoch());
            assertThat(pair.queryLong("b", "SELECT epoch FROM " + ShardTopologyTable.TABLE))
                    .as("the stamp that the first user of the slot leaves")
                    .isEqualTo(switched.getEpoch());
        }
    }

    @Test
    void freezeWaitsForOpenTransactionWithoutBlockingIt() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        Future<EpochBarrier.Outcome> outcome;
        try (FencedTransaction work = client.begin()) {
            Connection connection = beginWrite(work, MOVING_SLOT);
            FreezeAttempt attempt = pair.freeze(LONG_TIMEOUT);
            outcome = pair.runAsync(() -> attempt.awaitClients(barrier, BOTH_SHARDS));
            pair.awaitCurrentEpoch(client);
            assertBlocked(outcome);
            assertThat(beginWrite(work, MOVING_SLOT)).isSameAs(connection);
            connection.commit();
        }
        assertThat(outcome.get().hasPassed()).isTrue();
        assertThat(pair.readCounter("a")).isEqualTo(2);
    }

    @Test
    void evictedTransactionCannotOpenConnectionToFrozenSlot() throws Exception {
        ClusterClient client = pair.openClient(pair.store, pair.createSettings(4, Duration.ofMillis(100), Map.of()));
        try (FencedTransaction work = client.begin()) {
            beginWrite(work, MOVING_SLOT);
            FreezeAttempt attempt = FreezeAttempt.open(
                            pair.store, pair.store.read(), SlotSet.of(MOVING_SLOT, SLOT_ON_B), LONG_TIMEOUT)
                    .orElseThrow();
            pair.awaitCurrentEpoch(client);
            Future<EpochBarrier.Outcome> outcome = pair.runAsync(() -> attempt.awaitClients(barrier, BOTH_SHARDS));
            await().atMost(LONG_TIMEOUT).until(() -> {
                pair.fleet.run(
                        pair.store.read().getShard("a"),
                        session -> RegisteredConnection.evict(session, RegisteredConnection.listLive(session, "a")));
                return outcome.isDone();
            });
            assertThat(outcome.get().hasPassed()).isTrue();

            assertThatThrownBy(() -> beginWrite(work, SLOT_ON_B)).hasMessageContaining("waiting for a cutover");
        }
    }

    @Test
    void freezeTimeoutReportsClientWithoutEviction() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        try (FencedTransaction work = client.begin()) {
            Connection connection = beginWrite(work, MOVING_SLOT);
            try (FreezeAttempt attempt = pair.freeze(Duration.ofMillis(600))) {
                assertThat(attempt.awaitClients(pair.createBarrier(Duration.ofMillis(100)), BOTH_SHARDS)
                                .pendingClients())
                        .singleElement()
                        .asString()
                        .contains(String.valueOf(ProcessHandle.current().pid()));
            }
            assertThat(pair.store.read().getFreeze()).isNull();
            connection.commit();
        }
        assertThat(pair.readCounter("a")).isEqualTo(1);
    }

    @Test
    void clientClearsExpiredFreezeAndLateCommitHasNoEffect() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        try (FreezeAttempt attempt = pair.freeze(Duration.ofMillis(500))) {
            pair.awaitCurrentEpoch(client);

            assertThat(write(client, MOVING_SLOT)).isEqualTo("a");

            assertThat(attempt.getElapsed()).isGreaterThanOrEqualTo(Duration.ofMillis(500));
            Topology after = attempt.commit(draft -> draft.apply(MOVE));
            assertThat(after.getOwner(MOVING_SLOT).name()).isEqualTo("a");
            assertThat(after.getFreeze()).isNull();
        }
    }

    @Test
    void newClientClearsOrphanedFreeze() throws Exception {
        pair.freeze(Duration.ofMillis(100));

        assertThat(write(pair.openClient(pair.store), MOVING_SLOT)).isEqualTo("a");
    }

    @Test
    void transactionOnOtherSlotsSurvivesCutoverAndReadsMovedRowsFromNewSnapshot() throws Exception {
        ClusterClient client = pair.openClient(pair.store);
        try (FencedTransaction work = client.begin()) {
            Connection old = getShardConnection(work, SLOT_ON_B).connection();
            old.setAutoCommit(false);
            assertThat(run(old, "SELECT n FROM t")).isZero();
            try (FreezeAttempt attempt = pair.freeze(LONG_TIMEOUT)) {
                assertThat(attempt.awaitClients(barrier, BOTH_SHARDS).hasPassed())
                        .isTrue();
                pair.server.execute(pair.name + "b", "UPDATE t SET n = 5");
                attempt.commit(draft -> draft.apply(MOVE));
            }

            assertThat(run(getShardConnection(work, MOVING_SLOT).connection(), "SELECT n FROM t"))
                    .isEqualTo(5);
            assertThat(getShardConnection(work, SLOT_ON_B).connection()).isSameAs(old);
        }
    }

    @Test
    void clientPartitionedFromZooKeeperReadsOutcomeFromShards() throws Exception {
        RingStore own = pair.connect();
        ClusterClient client = pair.openClient(own);
        write(client, MOVING_SLOT);
        try (FreezeAttempt attempt = pair.freeze(Duration.ofSeconds(3))) {
            assertThat(attempt.awaitClients(barrier, BOTH_SHARDS).hasPassed()).isTrue();
            own.close();
            barrier.storeTopologyOnShards(attempt.commit(draft -> draft.apply(MOVE)), BOTH_SHARDS);
        }

        assertThat(write(client, MOVING_SLOT)).isEqualTo("b");
    }

    @Test
    void bufferedStatementTimesOutWithoutBeingSent() throws Exception {
        ClusterClient client = pair.openClient(pair.store, pair.createSettings(4, Duration.ofMillis(200), Map.of()));
        pair.freeze(LONG_TIMEOUT);
        pair.awaitCurrentEpoch(client);

        assertThatThrownBy(() -> write(client, MOVING_SLOT))
                .isInstanceOf(SQLTransientException.class)
                .hasMessageContaining("Statement not sent");
        assertThat(pair.readCounter("a")).isZero();
    }

    @Test
    void closingClientFailsBufferedStatements() {
        ClusterClient client = pair.openClient(pair.store);
        pair.freeze(LONG_TIMEOUT);
        pair.awaitCurrentEpoch(client);
        Future<String> bufferedWrite = pair.runAsync(() -> write(client, MOVING_SLOT));
        assertBlocked(bufferedWrite);

        client.close();

        assertThatThrownBy(bufferedWrite::get).hasMessageContaining("is closed");
    }
}
