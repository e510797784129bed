package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;
import static org.awaitility.Awaitility.await;

import com.google.common.reflect.Reflection;
import com.zaxxer.hikari.HikariDataSource;
import io.ringshift.outbox.Address;
import io.ringshift.outbox.Handler;
import io.ringshift.outbox.Outbox;
import io.ringshift.outbox.OutboxAdmin;
import io.ringshift.outbox.OutboxConnection;
import io.ringshift.outbox.Relay;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.sandbox.SharedServers;
import java.lang.reflect.InvocationTargetException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests handlers on a cluster during a rebalance. Each test has its own handler, and reads the servers directly. */
class OutboxTest {
    private static DifferentialFixture fixture;

    @BeforeAll
    static void start() {
        fixture = new DifferentialFixture(DifferentialFixture.State.MOVING, true);
    }

    @AfterAll
    static void stop() {
        fixture.close();
    }

    private static Address getUserAddress(long id) {
        return Address.of("users", id);
    }

    private static Relay.Builder createRelayBuilder() {
        return Relay.connecting(fixture::connectDriver);
    }

    /** Appends the message to a row of its own under the key. */
    private static Handler createLoggingHandler(int order) {
        return (connection, message) -> {
            try (PreparedStatement statement =
                    connection.prepareStatement("INSERT INTO orders (id, user_id, note) VALUES (?, ?, ?)"
                            + " ON DUPLICATE KEY UPDATE note = CONCAT(note, ',', VALUES(note))")) {
                statement.setLong(1, order * 1000L + Long.parseLong(message.key()));
                statement.setString(2, message.key());
                statement.setString(3, message.text());
                statement.executeUpdate();
            }
        };
    }

    private static String readLog(int order, long user) throws SQLException {
        int shard = fixture.getShardIndex(user);
        try (Connection direct = fixture.connectShard(shard)) {
            return String.join(
                    "",
                    DifferentialFixture.readRows(
                            direct,
                            "SELECT note FROM orders" + (shard == 2 ? "_b" : "") + " WHERE id = "
                                    + (order * 1000L + user)));
        }
    }

    private static List<String> readPendingStates(String handler) throws SQLException {
        return fixture.queryShards(
                "SELECT state FROM _ringshift_outbox%s WHERE destination = '" + handler + "' ORDER BY seq");
    }

    private static void send(long from, String handler, long to, String... bodies) throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            connection.setAutoCommit(false);
            for (String body : bodies) {
                Outbox.send(connection, getUserAddress(from), handler, getUserAddress(to), body);
            }
            connection.commit();
        }
    }

    @Test
    void messageExistsOnlyIfTransactionCommits() throws SQLException {
        long from = fixture.findUserOnShard(0);
        long to = fixture.findUserOnShard(2);
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(fixture.getUrl(""));
            pool.setUsername(SharedServers.mysql(0).user());
            pool.setPassword(SharedServers.mysql(0).password());
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                Outbox.send(connection, getUserAddress(from), "commit", getUserAddress(to), "rolled back");
                connection.rollback();
                Outbox.send(connection, getUserAddress(from), "commit", getUserAddress(to), "kept");
                Savepoint savepoint = connection.setSavepoint();
                Outbox.send(connection, getUserAddress(from), "commit", getUserAddress(to), "undone");
                connection.rollback(savepoint);
                connection.commit();
                Outbox.send(connection, getUserAddress(from), "commit", getUserAddress(to), "abandoned");
            }
            assertThat(Relay.on(pool).handle("commit", createLoggingHandler(1)).drain())
                    .isEqualTo(1);
        }
        assertThat(readLog(1, to)).isEqualTo("kept");
        assertThat(readPendingStates("commit")).isEmpty();
    }

    @Test
    void rejectsInvalidMessagesOnSend() throws SQLException {
        try (Connection connection = fixture.connectDriver("?commit=single-key");
                Connection plain = fixture.connectReference()) {
            assertThatThrownBy(() -> Outbox.send(
                            connection,
                            getUserAddress(1),
                            "bad",
                            getUserAddress(2),
                            new byte[Outbox.MAX_BODY_BYTES + 1]))
                    .hasMessageContaining("the maximum is 524288 bytes");
            assertThatThrownBy(() -> Outbox.send(connection, getUserAddress(1), "b d", getUserAddress(2), ""))
                    .hasMessageContaining("not a valid handler name");
            assertThatThrownBy(() -> Outbox.send(connection, Address.of("coupons", 1), "bad", getUserAddress(2), ""))
                    .hasMessageContaining("Address.HOME");
            assertThatThrownBy(() -> Outbox.send(connection, getUserAddress(1), "bad", Address.of("users", "x"), ""))
                    .hasMessageContaining("not an integer");
            assertThatThrownBy(() -> Outbox.send(plain, getUserAddress(1), "bad", getUserAddress(2), ""))
                    .hasMessageContaining("jdbc:ringshift:");
            connection.setAutoCommit(false);
            DifferentialFixture.executeSql(connection, "UPDATE users SET friend = 1 WHERE user_id = 3");
            assertThatThrownBy(() -> Outbox.send(connection, getUserAddress(1), "bad", getUserAddress(2), ""))
                    .hasMessageContaining("another shard key");
            connection.commit();
        }
        assertThat(readPendingStates("bad")).isEmpty();
    }

    @Test
    void maxSizeBodyRoundTripsThroughHomeShard() throws SQLException {
        byte[] body = new byte[Outbox.MAX_BODY_BYTES];
        new Random(1).nextBytes(body);
        try (Connection connection = fixture.connectDriver()) {
            Outbox.send(connection, Address.HOME, "out", Address.of("accounts", "User3@Example.com"), body);
        }
        List<byte[]> seen = new ArrayList<>();
        createRelayBuilder()
                .handle(
                        "out",
                        (connection, message) -> Outbox.send(
                                connection,
                                Address.of("accounts", message.key()),
                                "back",
                                Address.HOME,
                                message.body()))
                .handle("back", (connection, message) -> {
                    seen.add(message.body());
                    DifferentialFixture.executeSql(connection, "INSERT INTO coupons VALUES (900, 1, 1)");
                })
                .drain();
        assertThat(seen).containsExactly(body);
        try (Connection home = fixture.connectShard(0)) {
            assertThat(DifferentialFixture.readRows(home, "SELECT COUNT(*) FROM coupons WHERE id = 900"))
                    .containsExactly("1");
        }
    }

    @Test
    void deliversLateCommitWithLowerSequenceNumber() throws SQLException {
        long to = fixture.findUserOnShard(1);
        try (Connection slow = fixture.connectDriver()) {
            slow.setAutoCommit(false);
            Outbox.send(slow, getUserAddress(fixture.findUserOnShard(0)), "late", getUserAddress(to), "first");
            send(fixture.findUserOnShard(0), "late", to, "second");
            createRelayBuilder().handle("late", createLoggingHandler(2)).drain();
            slow.commit();
        }
        createRelayBuilder().handle("late", createLoggingHandler(2)).drain();
        assertThat(readLog(2, to)).isEqualTo("second,first");
    }

    @Test
    void deadLetterBlocksOnlyItsKey() throws SQLException {
        send(1, "dead", 2, "a", "poison", "b");
        send(1, "dead", 2, IntStream.range(0, 100).mapToObj(i -> "c").toArray(String[]::new));
        for (long to = 3; to <= 20; to++) {
            send(1, "dead", to, "x", "y");
        }
        Handler failingHandler = (connection, message) -> {
            createLoggingHandler(3).handle(connection, message);
            if (message.text().equals("poison")) {
                throw new IllegalStateException("no");
            }
        };
        try (Relay relay = createRelayBuilder()
                .handle("dead", failingHandler)
                .retry(3, Duration.ofMillis(10))
                .start()) {
            await().atMost(Duration.ofMinutes(1))
                    .untilAsserted(() -> assertThat(readPendingStates("dead"))
                            .hasSize(102)
                            .allMatch(row -> row.endsWith("2") || row.endsWith("3")));
            assertThat(relay.delivered()).isEqualTo(37);
        }
        assertThat(readLog(3, 2)).isEqualTo("a");
        for (long to = 3; to <= 20; to++) {
            assertThat(readLog(3, to)).isEqualTo("x,y");
        }
        try (Connection connection = fixture.connectDriver()) {
            OutboxAdmin backlog = new OutboxAdmin(connection);
            List<OutboxAdmin.DeadLetter> dead = new ArrayList<>();
            backlog.forEachDead(deadLetter -> deadLetter.destination().equals("dead"), dead::add);
            assertThat(dead)
                    .extracting(
                            OutboxAdmin.DeadLetter::key,
                            OutboxAdmin.DeadLetter::attempts,
                            OutboxAdmin.DeadLetter::error)
                    .containsExactly(tuple("2", 3, "java.lang.IllegalStateException: no"));
            assertThat(backlog.getQueueStats())
                    .filteredOn(queue -> queue.destination().equals("dead"))
                    .extracting(OutboxAdmin.QueueStats::held, OutboxAdmin.QueueStats::dead)
                    .containsExactly(tuple(101L, 1L));
            assertThat(backlog.retry(dead::contains)).isEqualTo(1);
        }
        createRelayBuilder().handle("dead", createLoggingHandler(3)).drain();
        assertThat(readLog(3, 2)).isEqualTo("a,poison,b" + ",c".repeat(100));
    }

    @Test
    void handlerCannotCommitSeparatelyFromDeduplicationRecord() throws SQLException {
        try (Connection home = fixture.connectShard(0)) {
            DifferentialFixture.executeSql(home, "CREATE PROCEDURE ends() COMMIT");
        }
        List<Handler> invalidHandlers = List.of(
                (connection, message) -> connection.commit(),
                (connection, message) -> connection.rollback(),
                (connection, message) -> connection.setAutoCommit(true),
                (connection, message) -> DifferentialFixture.executeSql(connection, "BEGIN"),
                (connection, message) -> DifferentialFixture.executeSql(connection, "CALL ends()"),
                (connection, message) -> DifferentialFixture.executeSql(connection, "{call ends()}"),
                (connection, message) ->
                        connection.prepareStatement("CALL ends()").execute(),
                (connection, message) ->
                        DifferentialFixture.executeSql(connection, "CREATE TABLE tricked (id INT PRIMARY KEY)"),
                (connection, message) ->
                        DifferentialFixture.executeSql(connection, "UPDATE users SET friend = 0 WHERE user_id = 39"));
        for (int i = 0; i < invalidHandlers.size(); i++) {
            send(1, "trick", i + 1, String.valueOf(i));
        }
        createRelayBuilder()
                .retry(1, Duration.ZERO)
                .handle("trick", (connection, message) -> {
                    try (connection) {
                        createLoggingHandler(4).handle(connection, message);
                        invalidHandlers.get(Integer.parseInt(message.text())).handle(connection, message);
                    }
                })
                .drain();
        assertThat(fixture.queryShards("SELECT id FROM orders%s WHERE id BETWEEN 4000 AND 4999"))
                .isEmpty();
        assertThat(readPendingStates("trick")).hasSize(invalidHandlers.size()).allMatch(row -> row.endsWith("2"));
        try (Connection connection = fixture.connectDriver()) {
            assertThat(new OutboxAdmin(connection)
                            .discard(dead -> dead.destination().equals("trick")))
                    .isEqualTo(invalidHandlers.size());
        }
        assertThat(readPendingStates("trick")).isEmpty();
    }

    @Test
    void outageInHandlerDoesNotCountAsAttempt() throws SQLException {
        send(1, "outage", 2, "a");
        createRelayBuilder()
                .retry(1, Duration.ZERO)
                .handle("outage", (connection, message) -> {
                    throw new IllegalStateException(new SQLException("down", "08S01"));
                })
                .drain();
        assertThat(fixture.queryShards("SELECT state, attempts FROM _ringshift_outbox%s WHERE destination = 'outage'"))
                .singleElement()
                .asString()
                .endsWith("|1|0");
    }

    @Test
    void pausedRelayDoesNotBlockAnother() throws SQLException {
        send(1, "paused", 2, "a", "b", "c", "d", "e", "f", "g", "h");
        AtomicBoolean paused = new AtomicBoolean();
        createRelayBuilder()
                .handle("paused", (connection, message) -> {
                    if (!paused.getAndSet(true)) {
                        assertThat(CompletableFuture.supplyAsync(() -> {
                                    try {
                                        return createRelayBuilder()
                                                .handle("paused", createLoggingHandler(9))
                                                .drain();
                                    } catch (SQLException e) {
                                        throw new IllegalStateException(e);
                                    }
                                }))
                                .succeedsWithin(Duration.ofSeconds(25))
                                .isEqualTo(0L);
                    }
                    createLoggingHandler(9).handle(connection, message);
                })
                .drain();
        assertThat(readLog(9, 2)).isEqualTo("a,b,c,d,e,f,g,h");
    }

    @Test
    void retainsDeduplicationRecordWhileMessageExists() throws SQLException {
        long to = fixture.findUserOnShard(1);
        send(fixture.findUserOnShard(0), "again", to, "once");
        send(fixture.findUserOnShard(0), "gone", to, "once");
        try (Connection direct = fixture.connectShard(0)) {
            DifferentialFixture.executeSql(
                    direct,
                    "CREATE TEMPORARY TABLE saved AS SELECT * FROM _ringshift_outbox WHERE destination IN ('again', 'gone')");
            createRelayBuilder()
                    .handle("again", createLoggingHandler(5))
                    .handle("gone", createLoggingHandler(6))
                    .drain();
            // As if the relay had died before it deleted the message.
            DifferentialFixture.executeSql(
                    direct, "INSERT INTO _ringshift_outbox SELECT * FROM saved WHERE destination = 'again'");
            List<String> ids = DifferentialFixture.readRows(
                    direct, "SELECT CONCAT('s1|', HEX(id)) FROM saved ORDER BY destination");
            try (Relay purging = createRelayBuilder()
                    .handle("other", createLoggingHandler(0))
                    .keepReceipts(Duration.ZERO)
                    .start()) {
                await().untilAsserted(() -> assertThat(fixture.queryShards("SELECT HEX(id) FROM _ringshift_receipts%s"))
                        .doesNotContain(ids.get(1)));
                assertThat(purging.delivered()).isZero();
            }
            assertThat(fixture.queryShards("SELECT HEX(id) FROM _ringshift_receipts%s"))
                    .contains(ids.get(0));
        }
        assertThat(createRelayBuilder().handle("again", createLoggingHandler(5)).drain())
                .isEqualTo(1);
        assertThat(readLog(5, to)).isEqualTo("once");
    }

    @Test
    void relayPausedPastPurgeDoesNotRedeliver() throws SQLException {
        long to = fixture.findUserOnShard(1);
        send(fixture.findUserOnShard(0), "sleeper", to, "once");
        AtomicBoolean hasPaused = new AtomicBoolean();
        try (Connection connection = fixture.connectDriver();
                Connection direct = fixture.connectShard(1)) {
            OutboxConnection real = OutboxConnection.of(connection);
            // The relay has read the message by the time it begins the handler's transaction.
            OutboxConnection pausingProxy = Reflection.newProxy(OutboxConnection.class, (proxy, method, arguments) -> {
                if (method.getName().equals("inTransaction") && !hasPaused.getAndSet(true)) {
                    createRelayBuilder()
                            .handle("sleeper", createLoggingHandler(7))
                            .drain();
                    DifferentialFixture.executeSql(direct, "DELETE FROM _ringshift_receipts");
                }
                try {
                    return method.invoke(real, arguments);
                } catch (InvocationTargetException e) {
                    throw e.getCause();
                }
            });
            Relay.connecting(() -> Reflection.newProxy(
                            Connection.class,
                            (proxy, method, arguments) -> method.getName().equals("unwrap")
                                    ? pausingProxy
                                    : method.invoke(connection, arguments)))
                    .handle("sleeper", createLoggingHandler(7))
                    .drain();
        }
        assertThat(hasPaused).isTrue();
        assertThat(readLog(7, to)).isEqualTo("once");
    }

    @Test
    void concurrentRelaysApplyEachMessageOnceAndInOrder() throws Exception {
        Random random = new Random(7);
        Map<Long, List<String>> expected = new TreeMap<>();
        for (int n = 0; n < 150; n++) {
            long to = 1L + random.nextInt(12);
            String[] bodies = {n + "a", n + "b"};
            send(to * 3, "rivals", to, bodies);
            expected.computeIfAbsent(to, key -> new ArrayList<>()).addAll(List.of(bodies));
        }
        Handler flaky = (connection, message) -> {
            createLoggingHandler(8).handle(connection, message);
            if (random.nextInt(20) == 0) {
                throw new SQLException("now and then");
            }
        };
        // These relays do not share partition assignments, so all fetch the same messages.
        ParallelTasks.forEach(
                List.of(1, 2, 3),
                relayIndex -> await().pollInterval(Duration.ofMillis(1))
                        .atMost(Duration.ofMinutes(1))
                        .until(() -> {
                            createRelayBuilder()
                                    .handle("rivals", flaky)
                                    .retry(100, Duration.ZERO)
                                    .drain();
                            return readPendingStates("rivals").isEmpty();
                        }));
        for (long to : expected.keySet()) {
            assertThat(readLog(8, to)).isEqualTo(String.join(",", expected.get(to)));
        }
    }
}
