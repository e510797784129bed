package io.ringshift.proxy;

import static io.ringshift.proxy.ProtocolFixture.CLUSTER;
import static io.ringshift.proxy.ProtocolFixture.awaitRunningStatements;
import static io.ringshift.proxy.ProtocolFixture.awaitWithTimeout;
import static io.ringshift.proxy.RawClient.DEFAULT;
import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Bytes;
import io.ringshift.query.wire.CommandCodes;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Sessions that share one connection to each server, and the ways in which their statements are interrupted. */
class SessionIsolationTest {
    private static final long HOME_USER = CLUSTER.findUserOnShard(0);
    private static final long OTHER_USER = CLUSTER.findUserOnShard(1);

    /** Runs for minutes, and unlike a lone {@code SLEEP} fails when it is interrupted. */
    private static final String SLOW_QUERY = "SELECT user_id AS slow_marker FROM users WHERE SLEEP(300) = 0";

    private static final String LARGE_QUERY = "SELECT REPEAT('x', 1000000) AS large_marker FROM orders";
    private static ProtocolFixture fixture;

    private enum Ending {
        COMMIT,
        ERROR,
        RESET,
        KILL,
        KILL_QUERY,
        DISCONNECT,
        DISCONNECT_IN_RESULT
    }

    @BeforeAll
    static void startProxy() {
        CLUSTER.addShardedTable("events", "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, tag INT");
        SharedServers.mysql(0)
                .execute(
                        CLUSTER.database,
                        "CREATE TABLE plain_events (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT, tag INT)",
                        "CREATE TABLE slow_marker (user_id BIGINT PRIMARY KEY) SELECT user_id FROM coupons",
                        "CREATE PROCEDURE leave_state() SET @hidden = 1, SESSION div_precision_increment = 9");
        fixture = ProtocolFixture.withDriverOptions(Map.of("poolSize", "1", "poolWait", "60s"));
    }

    @AfterAll
    static void stopProxy() throws IOException {
        fixture.close();
    }

    @AfterEach
    void closeClients() throws IOException {
        fixture.closeClients();
    }

    private static List<String> readState(RawClient client) throws IOException {
        List<String> state = new ArrayList<>(client.query("SELECT LAST_INSERT_ID()"));
        for (long user : List.of(HOME_USER, OTHER_USER)) {
            state.addAll(client.query("SELECT @mine, @hidden, @@time_zone, @@sql_mode, 1 / 3, 'a' = 'A', name,"
                    + " FROM_UNIXTIME(0) FROM users WHERE user_id = " + user));
            state.addAll(client.prepareAndExecute("SELECT 'a' || 'b' FROM users WHERE user_id = ?", user));
        }
        state.addAll(client.query("SELECT COUNT(*) FROM events WHERE tag = -1; SHOW WARNINGS"));
        assertThat(state).as(client.errorMessage).noneMatch(line -> line.startsWith("ERR"));
        return state.stream().filter(line -> !line.startsWith("COLUMN")).toList();
    }

    @ParameterizedTest
    @EnumSource
    void nothingOfOneSessionShowsInAnother(Ending ending) throws IOException {
        RawClient observer = fixture.connect();
        List<String> expected = readState(observer);
        RawClient client = fixture.connect();
        client.queryRows(
                "SET NAMES latin1 COLLATE latin1_bin, @mine = 7, time_zone = '+05:00', sql_mode = 'PIPES_AS_CONCAT';"
                        + " CALL leave_state(); INSERT INTO plain_events (tag) VALUES (1)");
        assertThat(readState(client)).isNotEqualTo(expected);
        client.queryRows("BEGIN; INSERT INTO events (user_id, tag) VALUES (" + HOME_USER + ", -1), (" + OTHER_USER
                + ", -1); SELECT 1 / 0");

        switch (ending) {
            case COMMIT -> client.queryRows("DELETE FROM events WHERE tag = -1; COMMIT");
            case ERROR -> {
                assertThat(client.query("SELECT id, (SELECT 1 FROM coupons WHERE id < c.id) FROM coupons c"))
                        .anyMatch(line -> line.startsWith("ROW"))
                        .endsWith("ERR 1242 #21000");
                client.queryRows("ROLLBACK");
            }
            case RESET -> client.run(new byte[] {CommandCodes.RESET_CONNECTION});
            case KILL, KILL_QUERY -> {
                client.sendQuery(SLOW_QUERY);
                awaitRunningStatements("slow_marker", 3);
                observer.queryRows(ending.name().replace('_', ' ') + " " + client.connectionId);
                if (ending == Ending.KILL_QUERY) {
                    assertThat(client.readResults(false)).endsWith("ERR 1317 #70100");
                    client.queryRows("ROLLBACK");
                }
            }
            case DISCONNECT -> client.close();
            case DISCONNECT_IN_RESULT -> {
                client.sendQuery(LARGE_QUERY);
                client.readPacket();
                client.close();
            }
        }
        assertThat(readState(observer)).isEqualTo(expected);
        awaitRunningStatements("_marker", 0);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SET @`` = 1",
                "SELECT @`a ` := 1",
                "SET @`😀` = 1",
                "SET @`a\0b` = 1",
                "SET @a_name_that_has_more_characters_than_the_sixty_four_that_a_server_allows = 1",
                "SET max_allowed_packet = 1024",
                "SET time_zone = '+01:00', sql_mode = 'no such mode'",
                "SET warning_count = 1",
                "SET time_zone = '+01:00', net_buffer_length = 2048"
            })
    void failedAssignmentLeavesThePoolUsable(String sql) throws IOException {
        RawClient observer = fixture.connect();
        List<String> expected = readState(observer);
        fixture.connect().query(sql);
        assertThat(readState(observer)).isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void killQueryInterruptsAllShardsAndKeepsTheSession(boolean isPrepared) throws IOException {
        RawClient client = fixture.connect();
        RawClient killer = fixture.connect();
        if (isPrepared) {
            client.prepare(SLOW_QUERY);
            client.send(client.createExecute(false));
        } else {
            client.sendQuery(SLOW_QUERY + "; SELECT 'not reached'");
        }
        awaitRunningStatements("slow_marker", 3);

        assertThat(killer.queryRows("SHOW PROCESSLIST"))
                .hasSize(2)
                .anyMatch(row -> row.matches(client.connectionId + "\\|admin\\|localhost:\\d+\\|" + CLUSTER.database
                        + (isPrepared ? "\\|Execute" : "\\|Query") + "\\|\\d+\\|executing\\|.*slow_marker.*"));
        assertThat(killer.prepareAndExecute("KILL QUERY ?", client.connectionId).get(0))
                .startsWith("OK");
        assertThat(client.readResults(isPrepared)).endsWith("ERR 1317 #70100");
        awaitRunningStatements("slow_marker", 0);

        killer.queryRows("KILL QUERY " + client.connectionId);
        assertThat(client.queryRows("SELECT COUNT(*) FROM users")).containsExactly("40");
        assertThat(client.query("KILL QUERY CONNECTION_ID()")).containsExactly("ERR 1317 #70100");
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(
            strings = {
                "SET @value = (SELECT SLEEP(300) AS slow_marker)",
                "SET @value = SLEEP(300 + LENGTH('slow_marker'))",
                "SELECT SLEEP(300) AS slow_marker INTO @value",
                "SELECT @value := SLEEP(300) AS slow_marker",
                "DO SLEEP(300 + LENGTH('slow_marker'))",
                "PREPARE waiting FROM 'SELECT SLEEP(300) AS slow_marker'; EXECUTE waiting",
                "SELECT GET_LOCK('slow_marker', 300)",
                "LOCK TABLES slow_marker WRITE",
                "ALTER TABLE slow_marker COMMENT 'changed'",
                "INSERT INTO events (user_id) SELECT user_id FROM slow_marker WHERE SLEEP(300) = 0"
            })
    void killQueryInterruptsEveryKindOfStatement(String sql) throws IOException {
        try (RawClient holder = new RawClient(SharedServers.mysql(0).port(), DEFAULT)) {
            String user = ProtocolFixture.ADMIN;
            holder.logIn(user, ProtocolFixture.getPassword(user), CLUSTER.database, RawClient.SHA2_PLUGIN);
            holder.queryRows("DO GET_LOCK('slow_marker', 60); BEGIN; SELECT * FROM slow_marker");
            RawClient client = fixture.connect();
            client.sendQuery(sql);
            awaitRunningStatements("slow_marker", 1);

            fixture.connect().queryRows("KILL QUERY " + client.connectionId);
            client.tcp.setSoTimeout(15_000);
            client.readResults(false);
            awaitRunningStatements("slow_marker", 0);
            assertThat(client.queryRows("SELECT COUNT(*) FROM users")).containsExactly("40");
        }
    }

    @Test
    void transactionThatHoldsTheWholePoolCanChangeItsDatabase() throws IOException {
        assertThat(
                        fixture.connect()
                                .queryRows(
                                        "BEGIN; DELETE FROM plain_events WHERE id < 0; USE information_schema; SELECT DATABASE()"))
                .containsExactly("information_schema");
    }

    @Test
    void onlyPrivilegedAccountsSeeAndKillOthers() throws IOException {
        String user = CLUSTER.createApplicationUser();
        RawClient admin = fixture.connect();
        RawClient first = fixture.connect(user, DEFAULT);
        RawClient second = fixture.connect(user, DEFAULT);

        assertThat(admin.queryRows("SHOW FULL PROCESSLIST")).hasSize(3);
        assertThat(first.queryRows("SHOW PROCESSLIST")).hasSize(2).allMatch(row -> row.contains(user));
        assertThat(first.query("KILL " + admin.connectionId)).containsExactly("ERR 1095 #HY000");
        first.run(RawClient.createCommand(CommandCodes.PROCESS_KILL, second.connectionId));
        assertThat(second.readUntilClosed()).isZero();
        admin.queryRows("KILL CONNECTION " + first.connectionId);
        assertThat(first.readUntilClosed()).isZero();
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(ints = {DEFAULT, DEFAULT | Capabilities.SSL})
    void statementDoesNotOutliveItsClient(int capabilities) throws Exception {
        RawClient client = fixture.connect(ProtocolFixture.ADMIN, capabilities);
        client.sendQuery("UPDATE users slow_marker SET friend = -1 WHERE SLEEP(300) = 0 AND user_id = " + OTHER_USER);
        awaitRunningStatements("slow_marker", 1);
        client.send(new byte[] {CommandCodes.QUIT});
        client.close();

        awaitRunningStatements("slow_marker", 0);
        assertThat(CLUSTER.queryShards("SELECT 1 FROM users%s WHERE friend = -1"))
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"events, false", "events, true", "plain_events, false", "plain_events, true"})
    void incompleteLocalFileLoadsNothing(String table, boolean isMalformed) throws IOException {
        RawClient client = fixture.connect();
        client.sendQuery("LOAD DATA LOCAL INFILE 'file' INTO TABLE " + table + " (user_id, tag)");
        client.readPacket();
        client.writePacket(
                (HOME_USER + "\t-2\n" + OTHER_USER + "\t-2\n").repeat(6000).getBytes(UTF_8));
        if (isMalformed) {
            // After the wrong sequence number come bytes that look like the end of a file, and then like a command.
            byte[] command = RawClient.createFrame(
                    0, RawClient.createCommand(CommandCodes.QUERY, "INSERT INTO plain_events (tag) VALUES (-2)"));
            client.writeBytes(Bytes.concat(new byte[] {4, 0, 0, 9, 0, 0, 0, 10}, command));
            client.readUntilClosed();
        }
        fixture.closeClients();

        assertThat(fixture.connect()
                        .queryRows("SELECT id FROM events WHERE tag = -2 FOR UPDATE;"
                                + " SELECT id FROM plain_events WHERE tag = -2 FOR UPDATE"))
                .isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"", " WHERE user_id = 2"})
    @Tag("long")
    void slowReaderBlocksTheShardsAndNoOtherAccount(String condition) throws Exception {
        RawClient other = fixture.connect(CLUSTER.createApplicationUser(), DEFAULT);
        RawClient reader = fixture.connect();
        reader.sendQuery("SELECT REPEAT('x', 100000) AS large_marker FROM orders JOIN countries a JOIN countries b"
                + " JOIN countries c JOIN countries d JOIN countries e JOIN countries f" + condition);
        String blockedThreads = "SELECT 1 FROM performance_schema.processlist"
                + " WHERE id <> CONNECTION_ID() AND info LIKE '%large_marker%' AND time >= 1";

        // The result has more than a gigabyte.
        awaitWithTimeout()
                .until(() -> !ProtocolFixture.queryServers(blockedThreads).isEmpty());
        assertThat(other.queryRows("SELECT COUNT(*) FROM users")).containsExactly("40");
        assertThat(ProtocolFixture.queryServers("SELECT variable_value FROM performance_schema.status_by_thread"
                        + " JOIN performance_schema.threads USING (thread_id) WHERE variable_name = 'Bytes_sent'"
                        + " AND processlist_id <> CONNECTION_ID() AND processlist_info LIKE '%large_marker%'"))
                .isNotEmpty()
                .allSatisfy(sentBytes -> assertThat(Long.parseLong(sentBytes)).isLessThan(64 << 20));

        reader.close();
        awaitRunningStatements("large_marker", 0);
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(ints = {DEFAULT, DEFAULT | Capabilities.SSL})
    void pipelinedCommandsAreAnsweredInOrder(int capabilities) throws IOException {
        RawClient client = fixture.connect(ProtocolFixture.ADMIN, capabilities);
        // A session that has been silent for a second is served by another thread.
        awaitWithTimeout().until(() -> !ProtocolFixture.isAnyThreadServing());
        // While this runs, the check for a disconnect reads the start of the later commands.
        client.sendQuery("SELECT SLEEP(2) AS slow_marker");
        awaitRunningStatements("slow_marker", 1);
        for (int i = 1; i < 30; i++) {
            client.sendQuery("SELECT " + i + " /* " + "x".repeat(i * 20) + " */");
        }
        for (int i = 0; i < 30; i++) {
            assertThat(client.readResults(false)).contains("ROW " + i);
            client.expectNextReply();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", " WHERE user_id = 2"})
    @Tag("long")
    void lossOfAShardInMidResultIsAnError(String condition) throws Exception {
        RawClient client = fixture.connect();
        client.sendQuery("SELECT REPEAT('x', 1000) AS large_marker FROM orders JOIN countries a JOIN countries b"
                + " JOIN countries c JOIN countries d JOIN countries e JOIN countries f JOIN countries g"
                + " JOIN countries h JOIN countries i" + condition);
        for (int i = 0; i < 3; i++) {
            client.readPacket();
        }
        for (int shard = 0; shard < 2; shard++) {
            try (Connection server = CLUSTER.connectShard(shard)) {
                for (String id : readRows(
                        server,
                        "SELECT id FROM performance_schema.processlist"
                                + " WHERE id <> CONNECTION_ID() AND info LIKE '%large_marker%'")) {
                    executeSql(server, "KILL " + id);
                }
            }
        }

        assertThat(client.readRows(false)).endsWith("ERR 1158 #08S01");
        assertThat(client.queryRows("SELECT COUNT(*) FROM users")).containsExactly("40");
    }

    @Test
    void concurrentInsertsGetConsecutiveIds() throws Exception {
        List<Callable<List<String>>> writers = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            RawClient client = fixture.connect();
            int firstTag = (i + 1) * 100_000;
            writers.add(() -> insertBatches(client, firstTag));
        }
        ExecutorService threads = Executors.newCachedThreadPool();
        List<String> expected = new ArrayList<>();
        try {
            for (Future<List<String>> rows : threads.invokeAll(writers)) {
                expected.addAll(rows.get());
            }
        } finally {
            threads.shutdown();
        }
        assertThat(CLUSTER.queryShards("SELECT id, tag FROM events%s WHERE tag >= 100000").stream()
                        .map(row -> row.substring("s0|".length()))
                        .sorted()
                        .toList())
                .isEqualTo(expected.stream().sorted().toList());
    }

    /** Returns the ID and the tag of each row, as a client computes them from the reported insert ID. */
    private static List<String> insertBatches(RawClient client, int firstTag) throws IOException {
        List<String> rows = new ArrayList<>();
        for (int rowCount : new int[] {1, 2, 700, 3, 1, 1500, 40}) {
            int tag = firstTag + rows.size();
            List<String> values = new ArrayList<>();
            for (int i = 0; i < rowCount; i++) {
                values.add("(" + (1 + i % 40) + ", " + (tag + i) + ")");
            }
            client.queryRows("INSERT INTO events (user_id, tag) VALUES " + String.join(", ", values));
            for (int i = 0; i < rowCount; i++) {
                rows.add((client.insertId + i) + "|" + (tag + i));
            }
        }
        return rows;
    }
}
