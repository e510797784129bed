package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.EpochBarrier;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A unique key without the shard key can match the rows that a rebalance copies. */
@Timeout(60)
class PerShardUniqueKeyTest {
    private static void addPerShardUniqueKey(DifferentialFixture fixture) throws SQLException {
        for (int shard = 0; shard < 3; shard++) {
            try (Connection server = fixture.connectShard(shard)) {
                String table = shard == 2 ? "users_b" : "users";
                executeSql(
                        server,
                        "UPDATE " + table + " SET friend = user_id",
                        "CREATE UNIQUE INDEX by_friend ON " + table + " (friend)");
            }
        }
        fixture.store.update(current -> current.next(draft -> {
            TableRule users = current.getRingTables().stream()
                    .filter(table -> table.name().equals("users"))
                    .findFirst()
                    .orElseThrow();
            draft.put(new TableRule("users", users.key(), users.autoId(), List.of("by_friend")));
        }));
    }

    @ParameterizedTest
    @ValueSource(strings = {"INSERT", "INSERT IGNORE"})
    void upsertDoesNotChangeAStaleCopyThatAPerShardUniqueKeyFinds(String verb) throws SQLException {
        try (DifferentialFixture moving = new DifferentialFixture(DifferentialFixture.State.MOVING)) {
            long user = moving.findUserOnShard(2);
            long otherUser = moving.findUserOnShard(0);
            addPerShardUniqueKey(moving);
            try (Connection connection = moving.connectDriver()) {
                String upsert = verb
                        + " INTO users (user_id, friend) VALUES (%d, %d) AS new ON DUPLICATE KEY UPDATE name = '%s'; -- end";
                long newUser = LongStream.iterate(1000, id -> id + 1)
                        .filter(id -> moving.getShardIndex(id) == 2)
                        .findFirst()
                        .orElseThrow();

                executeSql(connection, upsert.formatted(user, user, "kept"));
                assertThatThrownBy(() -> executeSql(connection, upsert.formatted(newUser, otherUser, "lost")))
                        .hasMessageContaining("per-shard unique key");
                assertThatThrownBy(() -> executeSql(
                                connection,
                                "REPLACE INTO users (user_id, friend, name) VALUES (" + newUser + ", " + otherUser
                                        + ", 'lost')"))
                        .hasMessageContaining("rebalance cleanup");
            }
            assertThat(moving.queryShards("SELECT user_id, name FROM users%s WHERE name IN ('kept', 'lost')"))
                    .containsExactly("s2|" + user + "|kept");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            INSERT INTO users (user_id) VALUES (%d) ON DUPLICATE KEY UPDATE name = 'late' | false | true
            INSERT INTO users (user_id) VALUES (%d) ON DUPLICATE KEY UPDATE name = 'late' | true  | true
            REPLACE INTO users (user_id, name) VALUES (%d, 'late')                        | false | true
            UPDATE users SET name = 'late' WHERE user_id = %d                             | false | false
            """)
    void jobAnnouncementWaitsForARunningUpsert(String template, boolean isBatch, boolean delaysAnnouncement)
            throws Exception {
        try (DifferentialFixture fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
                AdminConnectionPool pool = DifferentialFixture.createAdminPool()) {
            addPerShardUniqueKey(fixture);
            long user = fixture.findUserOnShard(1);
            try (Connection blocker = fixture.connectShard(1);
                    Connection observer = fixture.connectShard(1);
                    Connection connection = fixture.connectDriver();
                    PreparedStatement write = connection.prepareStatement(template.formatted(user))) {
                executeSql(blocker, "BEGIN", "UPDATE users SET name = 'locked' WHERE user_id = " + user);
                FutureTask<Integer> running = new FutureTask<>(() -> {
                    if (!isBatch) {
                        return write.executeUpdate();
                    }
                    write.addBatch();
                    return write.executeBatch().length;
                });
                new Thread(running).start();
                await().until(() -> !readRows(
                                observer,
                                "SELECT 1 FROM performance_schema.data_locks"
                                        + " WHERE lock_status = 'WAITING' AND object_schema = DATABASE()")
                        .isEmpty());

                Topology announced = fixture.store.update(current -> current.next(draft -> {
                    draft.job(new RebalanceJob(
                            "job",
                            RebalanceJob.Stage.COPYING,
                            List.of(new SlotMove(
                                    "s0", "s1", current.getShard("s0").slots())),
                            List.of(),
                            "nobody",
                            0));
                }));
                EpochBarrier barrier = new EpochBarrier(fixture.store, pool, Duration.ofSeconds(30), notice -> {});
                Duration timeout = Duration.ofSeconds(delaysAnnouncement ? 1 : 20);
                assertThat(barrier.awaitAcknowledgementsUntil(
                                        announced, List.of("s1"), System.nanoTime() + timeout.toNanos())
                                .hasPassed())
                        .isEqualTo(!delaysAnnouncement);

                executeSql(blocker, "ROLLBACK");
                assertThat(running.get()).isPositive();
                barrier.awaitAcknowledgements(announced, List.of("s1"));
                assertThat(readRows(observer, "SELECT name FROM users WHERE user_id = " + user))
                        .containsExactly("late");
            }
        }
    }
}
