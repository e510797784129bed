package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.outbox.DerivedTableMaintenance;
import io.ringshift.outbox.OutboxConnection;
import io.ringshift.query.execute.ExplainResult;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotHash;
import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLTransactionRollbackException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests broadcast writes, mirror tables, lookup indexes and slot-encoded IDs on a split cluster. */
class FeedsTest {
    private static final String INDEX = DerivedTableAdmin.getIndexTableName("orders", "token");
    private static DifferentialFixture fixture;

    @BeforeAll
    static void start() throws SQLException {
        fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool();
                Connection connection = fixture.connectDriver()) {
            DerivedTableAdmin mirrors = new DerivedTableAdmin(fixture.store, fleet);
            mirrors.enableBroadcastWrites("countries");
            mirrors.addDerivedTable("users", "friends", "friend", DerivedTableSpec.Kind.MIRROR);
            mirrors.addDerivedTable("orders", "by_token", "token", DerivedTableSpec.Kind.MIRROR);
            mirrors.addDerivedTable("orders", INDEX, "token", DerivedTableSpec.Kind.INDEX);
            assertThatThrownBy(() -> DifferentialFixture.readRows(connection, "SELECT * FROM friends"))
                    .hasMessageContaining("does not have all rows");
            for (String table : List.of("friends", "by_token", INDEX)) {
                new DerivedTableMaintenance(OutboxConnection.of(connection)).backfill(table, rows -> {});
                mirrors.markBackfilled(table);
            }
            new TableAdmin(fixture.store, fleet).registerSlotEncodedId("orders", "id");
        }
    }

    @AfterAll
    static void stop() {
        fixture.close();
    }

    private static List<String> queryAllShards(String sql) throws SQLException {
        return fixture.queryShards(sql).stream()
                .map(row -> row.substring(3))
                .sorted()
                .toList();
    }

    private static void assertMirrored() throws SQLException {
        assertThat(queryAllShards("SELECT * FROM friends%s"))
                .isNotEmpty()
                .isEqualTo(queryAllShards("SELECT * FROM users%s WHERE friend IS NOT NULL"));
        String columns =
                "SELECT id, user_id, amount, status, weight, ratio + 0e0, placed, UNIX_TIMESTAMP(seen), took, HEX(token), flags + 0, doc, JSON_TYPE(doc->'$.n'), HEX(note)";
        assertThat(queryAllShards(columns + " FROM by_token%s"))
                .isEqualTo(queryAllShards(columns + " FROM orders%s WHERE token IS NOT NULL"));
        for (String row : fixture.queryShards("SELECT friend FROM friends%s")) {
            assertThat(row).startsWith("s" + fixture.getShardIndex(Long.parseLong(row.substring(3))));
        }
    }

    private static List<String> explainShards(Connection connection, String sql) throws SQLException {
        return connection.unwrap(RoutedConnection.class).explain(sql).parts().stream()
                .map(ExplainResult.Part::shard)
                .toList();
    }

    private static List<String> findMismatches(String table, boolean repair) throws SQLException {
        List<String> found = new ArrayList<>();
        try (Connection connection = fixture.connectDriver()) {
            new DerivedTableMaintenance(OutboxConnection.of(connection))
                    .verify(
                            table,
                            repair,
                            rows -> {},
                            row -> found.add(row.missing() ? "missing" : row.extra() ? "extra" : "changed"));
        }
        return found;
    }

    @Test
    void broadcastWriteReachesAllShardsBeforeReturning() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            DifferentialFixture.executeSql(
                    connection,
                    "INSERT INTO countries VALUES ('it', UUID_SHORT() % 1000), ('se', 'Sverige')",
                    "UPDATE countries SET code = 'IT' WHERE code = 'it'");
            connection.setAutoCommit(false);
            DifferentialFixture.executeSql(
                    connection,
                    "DELETE FROM countries WHERE code = 'se'",
                    "UPDATE countries SET label = CONCAT('é', FLOOR(RAND() * 1e9)) ORDER BY RAND() LIMIT 2");
            connection.commit();
            DifferentialFixture.executeSql(connection, "DELETE FROM countries");
            connection.rollback();
        }
        List<String> copies = queryAllShards("SELECT GROUP_CONCAT(code, label ORDER BY code) FROM countries%s");
        assertThat(copies).hasSize(3).containsOnly(copies.get(0));
        assertThat(copies.get(0)).contains("IT", "é").doesNotContain("Sverige");
    }

    @Test
    void mirrorHasExactValuesWhenWriteReturns() throws SQLException {
        try (Connection connection = fixture.connectDriver("?characterEncoding=latin1")) {
            DifferentialFixture.executeSql(
                    connection,
                    "SET time_zone = '+05:30'",
                    "INSERT INTO orders (user_id, token, seen, ratio, weight, doc, note) VALUES (5, x'0102', '2024-03-31 02:30:00', 16777215, 1e-300 / 3,"
                            + " JSON_OBJECT('n', 1.10), _utf8mb4 x'f09f9880')",
                    "UPDATE users SET friend = 9, name = 'moved' WHERE user_id = 5",
                    "UPDATE users SET friend = NULL WHERE user_id = 6",
                    "UPDATE orders SET amount = 1 WHERE user_id = 4",
                    "DELETE FROM users WHERE user_id = 7");
            try (PreparedStatement batch =
                    connection.prepareStatement("UPDATE users SET friend = ? WHERE user_id = ?")) {
                for (int user = 10; user < 14; user++) {
                    batch.setInt(1, user + 1);
                    batch.setInt(2, user);
                    batch.addBatch();
                }
                batch.executeBatch();
            }
            assertMirrored();
            assertThat(explainShards(connection, "SELECT user_id FROM friends WHERE friend = 9"))
                    .containsExactly("s" + fixture.getShardIndex(9));
        }
    }

    @Test
    void mirrorConvergesUnderConcurrentWriters() throws SQLException {
        ParallelTasks.forEach(
                List.of(1, 2, 3),
                seed -> assertThatCode(() -> {
                            Random random = new Random(seed);
                            try (Connection connection = fixture.connectDriver()) {
                                for (int i = 0; i < 40; i++) {
                                    DifferentialFixture.executeSql(
                                            connection,
                                            "UPDATE users SET friend = NULLIF(" + random.nextInt(3) + ", 0), name = '"
                                                    + seed + i + "' WHERE user_id = " + (20 + random.nextInt(2)));
                                }
                            }
                        })
                        .doesNotThrowAnyException());
        await().atMost(Duration.ofMinutes(1)).untilAsserted(FeedsTest::assertMirrored);
    }

    @Test
    void verifyDeliversPendingMessagesThenReportsAndRepairsCorruptRows() throws SQLException {
        RingshiftDriver.closeIdle();
        try (Connection direct = fixture.connectShard(0)) {
            DifferentialFixture.executeSql(
                    direct, "UPDATE users SET name = 'outside' WHERE user_id = " + fixture.findUserOnShard(0));
            assertThat(findMismatches("friends", false)).isEmpty();
            assertMirrored();
            DifferentialFixture.executeSql(
                    direct,
                    "DELETE FROM friends ORDER BY friend LIMIT 1",
                    "UPDATE friends SET city = 'x' ORDER BY friend LIMIT 1",
                    "INSERT INTO friends (user_id, friend) VALUES (999, " + fixture.findUserOnShard(0) + ")",
                    "DELETE FROM " + INDEX + " LIMIT 1");
        }
        assertThat(findMismatches("friends", true)).containsExactlyInAnyOrder("missing", "changed", "extra");
        assertThat(findMismatches(INDEX, true)).containsExactly("missing");
        assertThat(findMismatches(INDEX, false)).isEmpty();
        assertMirrored();
    }

    @Test
    void verifySkipsRowWithPendingMessage() throws SQLException {
        // The minus sign puts a letter into the key's hex digits, as most text does.
        long user = LongStream.iterate(-1, each -> each - 1)
                .filter(each -> fixture.getShardIndex(each) == 0)
                .findFirst()
                .orElseThrow();
        try (Connection direct = fixture.connectShard(0)) {
            DifferentialFixture.executeSql(
                    direct,
                    "BEGIN",
                    "INSERT INTO users (user_id, friend) VALUES (" + user + ", 1)",
                    "UPDATE _ringshift_outbox SET state = 1, due = 1e18 WHERE stream = CONNECTION_ID()",
                    "COMMIT");
            try {
                assertThat(findMismatches("friends", false)).isEmpty();
                assertThat(queryAllShards("SELECT user_id FROM friends%s WHERE user_id < 0"))
                        .isEmpty();
            } finally {
                DifferentialFixture.executeSql(
                        direct,
                        "BEGIN",
                        "DELETE FROM users WHERE user_id = " + user,
                        "DELETE FROM _ringshift_outbox WHERE stream = CONNECTION_ID()",
                        "COMMIT");
            }
        }
    }

    @Test
    void lookupIndexRoutesQueriesWithoutMissingRows() throws SQLException {
        long user = fixture.findUserOnShard(2);
        String lookup = "SELECT user_id FROM orders WHERE token = x'abcdef'";
        try (Connection connection = fixture.connectDriver();
                Connection earlier = fixture.connectDriver()) {
            connection.setAutoCommit(false);
            DifferentialFixture.executeSql(
                    connection, "INSERT INTO orders (user_id, token) VALUES (" + user + ", x'abcdef')");
            assertThat(DifferentialFixture.readRows(connection, lookup)).containsExactly(String.valueOf(user));
            connection.commit();
            connection.setAutoCommit(true);
            assertThat(explainShards(connection, lookup)).containsExactly("s2");
            assertThat(explainShards(connection, lookup + " FOR UPDATE")).hasSize(3);
            assertThat(DifferentialFixture.readRows(connection, lookup)).containsExactly(String.valueOf(user));

            earlier.setAutoCommit(false);
            DifferentialFixture.readRows(earlier, "SELECT COUNT(*) FROM orders");
            DifferentialFixture.executeSql(
                    connection,
                    "UPDATE orders SET token = x'abcd00' WHERE user_id = " + user + " AND token = x'abcdef'");
            assertThat(DifferentialFixture.readRows(earlier, lookup)).containsExactly(String.valueOf(user));
            assertThat(DifferentialFixture.readRows(connection, lookup.replace("user_id", "COUNT(*)")))
                    .containsExactly("0");
            assertThat(queryAllShards("SELECT HEX(token) FROM " + INDEX + "%s WHERE token LIKE x'abcd25'"))
                    .containsExactly("ABCD00");

            for (String token : Set.copyOf(queryAllShards("SELECT HEX(token) FROM orders%s WHERE token IS NOT NULL"))) {
                String condition = " WHERE token IN (x'" + token + "', x'ff')";
                assertThat(DifferentialFixture.readRows(connection, "SELECT id FROM orders" + condition))
                        .containsExactlyInAnyOrderElementsOf(queryAllShards("SELECT id FROM orders%s" + condition));
            }
        }
    }

    @Test
    void rollsBackRowIfIndexWriteFails() throws SQLException {
        byte[] token = {9, 9, 9};
        Shard indexShard = fixture.store.read().getOwner(SlotHash.of(token));
        String table = indexShard.getPhysicalName(INDEX);
        try (Connection connection = fixture.connectDriver();
                Connection direct = fixture.connectShard(indexShard.name().charAt(1) - '0')) {
            DifferentialFixture.executeSql(
                    direct, "ALTER TABLE " + table + " ADD CONSTRAINT broken CHECK (token <> x'090909')");
            assertThatThrownBy(() -> DifferentialFixture.executeSql(
                            connection, "INSERT INTO orders (user_id, token) VALUES (1, x'090909')"))
                    .isInstanceOf(SQLTransactionRollbackException.class);
        }
        assertThat(queryAllShards("SELECT id FROM orders%s WHERE token = x'090909'"))
                .isEmpty();
    }

    /** Shards s1 and s2 share a server, and at this pool size its connections. Their outbox sequences differ. */
    @Test
    void connectionThatMovesBetweenShardsStillWritesIndexEntriesBeforeTheCommit() throws SQLException {
        Shard indexShard = fixture.store.read().getOwner(SlotHash.of(new byte[] {8, 8, 8}));
        String insert = "INSERT INTO orders (user_id, token) VALUES (%d, x'%s')";
        try (Connection first = fixture.connectDriver("?poolSize=1");
                Connection second = fixture.connectDriver("?poolSize=1");
                Connection direct = fixture.connectShard(indexShard.name().charAt(1) - '0')) {
            DifferentialFixture.executeSql(
                    direct, "ALTER TABLE " + indexShard.getPhysicalName(INDEX) + " ADD CHECK (token <> x'080808')");
            DifferentialFixture.readRows(first, "SELECT COUNT(*) FROM orders");
            List<Connection> connections = List.of(first, second);
            for (int shard : new int[] {1, 2, 1, 2}) {
                for (Connection connection : connections) {
                    connection.setAutoCommit(false);
                    DifferentialFixture.executeSql(
                            connection, insert.formatted(fixture.findUserOnShard(shard), "080808"));
                }
                for (Connection connection : connections) {
                    assertThatThrownBy(connection::commit).isInstanceOf(SQLTransactionRollbackException.class);
                    connection.setAutoCommit(true);
                }
                for (int i = 0; i < 5 * shard; i++) {
                    DifferentialFixture.executeSql(first, insert.formatted(fixture.findUserOnShard(shard), "080807"));
                }
            }
        }
        assertThat(queryAllShards("SELECT id FROM orders%s WHERE token = x'080808'"))
                .isEmpty();
    }

    @Test
    void rejectsStatementsThatDesynchronizeDerivedTables() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            for (String sql : List.of(
                    "DELETE FROM friends WHERE friend = 1",
                    "TRUNCATE users",
                    "TRUNCATE countries",
                    "DROP TABLE friends",
                    "ALTER TABLE users DROP COLUMN nick",
                    "ALTER TABLE users MODIFY name TEXT",
                    "ALTER TABLE friends RENAME COLUMN nick TO nack",
                    "ALTER TABLE countries RENAME COLUMN code TO iso")) {
                assertThatThrownBy(() -> DifferentialFixture.executeSql(connection, sql))
                        .as(sql)
                        .isInstanceOf(SQLFeatureNotSupportedException.class)
                        .hasMessageMatching(".*(mirror|copies).*");
            }
        }
    }

    @Test
    void routesBySlotEncodedId() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            for (int shard = 0; shard < 3; shard++) {
                long user = fixture.findUserOnShard(shard);
                DifferentialFixture.executeSql(
                        connection, "INSERT INTO orders (user_id, note) VALUES (" + user + ", 'slotted')");
                long id = Long.parseLong(DifferentialFixture.readRows(connection, "SELECT LAST_INSERT_ID()")
                        .get(0));
                String join = "SELECT u.user_id FROM orders o JOIN users u USING (user_id) WHERE o.id = " + id;
                assertThat(explainShards(connection, join)).containsExactly("s" + shard);
                assertThat(explainShards(connection, "DELETE FROM orders WHERE id = " + id))
                        .containsExactly("s" + shard);
                DifferentialFixture.executeSql(connection, "UPDATE orders SET note = 'found' WHERE id = " + id);
                assertThat(fixture.queryShards("SELECT note FROM orders%s WHERE id = " + id))
                        .containsExactly("s" + shard + "|found");
                assertThat(DifferentialFixture.readRows(
                                connection, "SELECT note FROM orders WHERE id IN (" + id + ", 5) ORDER BY id DESC"))
                        .hasSize(2)
                        .startsWith("found");
                assertThatThrownBy(() -> DifferentialFixture.executeSql(
                                connection, "INSERT INTO orders (id, user_id) VALUES (" + (id + 1) + ", " + user + ")"))
                        .hasMessageContaining("must encode the slot");
            }
            // IDs from before the registration encode no slot.
            assertThat(DifferentialFixture.readRows(connection, "SELECT id FROM orders WHERE id = 17"))
                    .containsExactly("17");
        }
    }

    @Test
    void transactionSeesItsOwnChangesInBroadcastCopiesAndMirrors() throws SQLException {
        long user = fixture.findUserOnShard(1);
        String label = "SELECT c.label FROM users u JOIN countries c ON c.code = u.country WHERE u.user_id = " + user;
        String mirrored = "SELECT user_id FROM friends WHERE friend = 9001";
        try (Connection connection = fixture.connectDriver()) {
            connection.setAutoCommit(false);
            for (boolean commit : List.of(false, true)) {
                DifferentialFixture.executeSql(
                        connection,
                        "INSERT INTO countries VALUES ('zz', 'first')",
                        "UPDATE users SET country = 'zz', friend = 9001 WHERE user_id = " + user);
                Savepoint savepoint = connection.setSavepoint();
                assertThat(DifferentialFixture.readRows(connection, label)).containsExactly("first");
                DifferentialFixture.executeSql(
                        connection,
                        "UPDATE countries SET label = 'second' WHERE code = 'zz'",
                        "UPDATE users SET friend = 9002 WHERE user_id = " + user);
                assertThat(DifferentialFixture.readRows(connection, label)).containsExactly("second");
                assertThat(DifferentialFixture.readRows(connection, mirrored)).isEmpty();

                connection.rollback(savepoint);
                assertThat(DifferentialFixture.readRows(connection, label)).containsExactly("first");
                assertThat(DifferentialFixture.readRows(connection, mirrored)).containsExactly(String.valueOf(user));
                assertThat(queryAllShards("SELECT label FROM countries%s WHERE code = 'zz'"))
                        .isEmpty();
                if (commit) {
                    connection.commit();
                } else {
                    connection.rollback();
                }
            }
            assertThat(queryAllShards("SELECT label FROM countries%s WHERE code = 'zz'"))
                    .containsExactly("first", "first", "first");
            assertMirrored();
            DifferentialFixture.executeSql(
                    connection,
                    "DELETE FROM countries WHERE code = 'zz'",
                    "UPDATE users SET friend = 1 WHERE user_id = " + user);
            assertThat(DifferentialFixture.readRows(connection, label)).isEmpty();
            connection.commit();
        }
    }

    @Test
    void foreignKeyFindsABroadcastRowOfTheSameTransaction() throws SQLException {
        RingshiftDriver.closeIdle();
        for (int shard = 0; shard < 3; shard++) {
            String suffix = shard == 2 ? "_b" : "";
            try (Connection server = fixture.connectShard(shard)) {
                DifferentialFixture.executeSql(
                        server,
                        "ALTER TABLE accounts" + suffix + " ADD country CHAR(2), ADD CONSTRAINT in_country" + suffix
                                + " FOREIGN KEY (country) REFERENCES countries" + suffix + " (code)");
            }
        }
        try (Connection connection = fixture.connectDriver("?zone=foreignKey");
                Statement batch = connection.createStatement()) {
            connection.setAutoCommit(false);
            batch.addBatch("INSERT INTO countries VALUES ('yy', 'new')");
            for (int i = 1; i <= 20; i++) {
                batch.addBatch("UPDATE accounts SET country = 'yy' WHERE email = 'User" + i + "@example.com'");
            }
            assertThat(batch.executeBatch()).containsOnly(1);
            connection.rollback();
        } finally {
            for (int shard = 0; shard < 3; shard++) {
                String suffix = shard == 2 ? "_b" : "";
                try (Connection server = fixture.connectShard(shard)) {
                    DifferentialFixture.executeSql(
                            server,
                            "ALTER TABLE accounts" + suffix + " DROP FOREIGN KEY in_country" + suffix
                                    + ", DROP country");
                }
            }
            RingshiftDriver.closeIdle();
        }
    }
}
