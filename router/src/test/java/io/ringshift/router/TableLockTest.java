package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLTransactionRollbackException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class TableLockTest {
    private static final DifferentialFixture FIXTURE = new DifferentialFixture(DifferentialFixture.State.SPLIT, true);
    private static final ExecutorService THREADS = Executors.newCachedThreadPool();

    @AfterAll
    static void closeFixture() {
        THREADS.shutdownNow();
        FIXTURE.close();
    }

    /** Returns an insert with one row for each shard. */
    private static String buildInsert(String table, int firstId) {
        return IntStream.range(0, 3)
                .mapToObj(shard -> "(" + (firstId + shard) + ", " + FIXTURE.findUserOnShard(shard) + ")")
                .collect(Collectors.joining(", ", "INSERT INTO " + table + " (id, user_id) VALUES ", ""));
    }

    private static String buildUpdate(int shard, String nick) {
        return "UPDATE users SET nick = '" + nick + "' WHERE user_id = " + FIXTURE.findUserOnShard(shard);
    }

    /** Runs {@code sql} in another session, and returns once it waits for a metadata lock on {@code shard}. */
    private static Future<List<String>> startBlocked(int shard, String sql) throws SQLException {
        Future<List<String>> result = THREADS.submit(() -> {
            try (Connection other = FIXTURE.connectDriver()) {
                if (sql.startsWith("SELECT")) {
                    return readRows(other, sql);
                }
                executeSql(other, sql);
                return List.of();
            }
        });
        try (Connection server = FIXTURE.connectShard(shard)) {
            await().pollInterval(Duration.ofMillis(10))
                    .atMost(Duration.ofSeconds(30))
                    .until(() -> !readRows(
                                    server,
                                    "SELECT 1 FROM performance_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting for % lock'")
                            .isEmpty());
        }
        return result;
    }

    private static int findUserOnOtherShard(int user, int firstCandidate) {
        return IntStream.iterate(firstCandidate, candidate -> candidate + 1)
                .filter(candidate -> FIXTURE.getShardIndex(candidate) != FIXTURE.getShardIndex(user))
                .findFirst()
                .orElseThrow();
    }

    private static long countPrepares() throws SQLException {
        try (Connection server = FIXTURE.connectShard(1)) {
            return Long.parseLong(readRows(
                            server,
                            "SELECT count_star FROM performance_schema.events_statements_summary_global_by_event_name"
                                    + " WHERE event_name = 'statement/sql/xa_prepare'")
                    .get(0));
        }
    }

    @Test
    void restoresDumpWithAtomicInserts() throws SQLException {
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            new DerivedTableAdmin(FIXTURE.store, fleet).enableBroadcastWrites("countries");
        }
        long prepareCount = countPrepares();
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "")) {
            comparison.compareAll(
                    "LOCK TABLES `orders` WRITE",
                    "/*!40000 ALTER TABLE `orders` DISABLE KEYS */",
                    buildInsert("orders", 5000),
                    buildInsert("orders", 5010),
                    "INSERT INTO orders (id, user_id) VALUES (5020, " + FIXTURE.findUserOnShard(2) + ")",
                    buildInsert("orders", 4998),
                    "/*!40000 ALTER TABLE `orders` ENABLE KEYS */",
                    "SELECT id, user_id FROM orders",
                    "UNLOCK TABLES",
                    "LOCK TABLES `coupons` WRITE",
                    "/*!40000 ALTER TABLE `coupons` DISABLE KEYS */",
                    "INSERT INTO coupons VALUES (100, 1, 1)",
                    "LOCK TABLES `countries` WRITE",
                    "/*!40000 ALTER TABLE `countries` DISABLE KEYS */",
                    "INSERT INTO countries VALUES ('it', 'Italy')",
                    "UNLOCK TABLES");
            assertThat(comparison.rejections).isEmpty();
            assertThat(comparison.errors).hasSize(1);
            comparison.assertNoDifference("restore", 0, 10);
        }
        assertThat(countPrepares()).isEqualTo(prepareCount + 4);
        assertThat(FIXTURE.queryShards("SELECT COUNT(*) FROM orders%s WHERE id BETWEEN 4000 AND 5999"))
                .containsExactly("s0|2", "s1|2", "s2|3");
        assertThat(FIXTURE.queryShards("SELECT label FROM countries%s WHERE code = 'it'"))
                .hasSize(3);
    }

    @Test
    void answersAsOneServerUnderLocks() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "")) {
            comparison.compareAll(
                    "LOCK TABLES accounts READ /*!32311 LOCAL */, countries READ LOCAL, coupons READ, items AS i READ, spent READ",
                    "SELECT /*!40001 SQL_NO_CACHE */ * FROM accounts",
                    "SELECT code, SUM(credit) FROM accounts, countries WHERE code < 'g' GROUP BY code",
                    "SELECT i.sku, percent FROM items i JOIN coupons USING (user_id)",
                    "SELECT * FROM spent",
                    "SELECT * FROM items",
                    "UPDATE accounts SET credit = 0",
                    "LOCK TABLE coupons READ",
                    "SELECT * FROM accounts WHERE email = 'User1@example.com'",
                    "BEGIN",
                    "UPDATE accounts SET credit = credit + 1",
                    "LOCK TABLES accounts WRITE",
                    "ROLLBACK",
                    "SET autocommit = 0",
                    "SELECT * FROM accounts",
                    "UPDATE accounts SET credit = credit + 10",
                    "ROLLBACK",
                    "UPDATE accounts SET credit = credit + 100",
                    "SELECT * FROM accounts",
                    "UNLOCK TABLES",
                    "ROLLBACK",
                    "SELECT * FROM accounts",
                    "LOCK TABLES accounts READ, missing READ",
                    "UPDATE accounts SET credit = 1",
                    "COMMIT");
            assertThat(comparison.rejections).isEmpty();
            assertThat(comparison.errors).hasSize(4);
            comparison.assertNoDifference("table locks", 0, 20);
        }
    }

    @Test
    void readLockBlocksWritersOnEveryShardUntilSessionEnds() throws Exception {
        for (int shard = 0; shard < 3; shard++) {
            Future<?> writer;
            try (Connection holder = FIXTURE.connectDriver();
                    Connection reader = FIXTURE.connectDriver()) {
                executeSql(holder, "LOCK TABLES users READ");
                assertThat(readRows(reader, "SELECT COUNT(*) FROM users")).containsExactly("40");
                writer = startBlocked(shard, buildUpdate(shard, "blocked"));
                assertThat(readRows(holder, "SELECT COUNT(*) FROM users WHERE nick = 'blocked'"))
                        .containsExactly("" + shard);
            }
            writer.get();
        }
    }

    @Test
    void writeLockBlocksReaderDuringAndAfterAtomicCommit() throws Exception {
        FIXTURE.addShardedTable("entries", "id INT, user_id BIGINT, PRIMARY KEY (user_id, id)");
        try (Connection holder = FIXTURE.connectDriver()) {
            executeSql(holder, "SET autocommit = 0", "LOCK TABLES entries WRITE", buildInsert("entries", 0));
            long user = FIXTURE.findUserOnShard(0);
            Future<List<String>> reader = THREADS.submit(() -> {
                try (Connection other = FIXTURE.connectDriver()) {
                    return readRows(other, "SELECT COUNT(*) FROM entries WHERE user_id = " + user);
                }
            });
            try (Connection server = FIXTURE.connectShard(0)) {
                await().until(() -> readRows(
                                        server,
                                        "SELECT 1 FROM performance_schema.metadata_locks WHERE object_schema = DATABASE()"
                                                + " AND lock_type = 'SHARED_READ' AND lock_status = 'PENDING'")
                                .size()
                        == 1);
            }
            executeSql(holder, buildInsert("entries", 10), "COMMIT", "SET autocommit = 1");

            assertThatThrownBy(() -> executeSql(holder, buildInsert("entries", 20)))
                    .hasMessageContaining("Another session waits");
            executeSql(holder, "INSERT INTO entries VALUES (30, " + user + ")");
            assertThat(reader).isNotDone();
            executeSql(holder, "UNLOCK TABLES");
            assertThat(reader.get()).containsExactly("3");
        }
        assertThat(FIXTURE.queryShards("SELECT COUNT(*) FROM entries%s")).containsExactly("s0|3", "s1|2", "s2|2");
    }

    @Test
    @Tag("long")
    void checksParentsUnderWriteLock() throws SQLException {
        FIXTURE.addShardedTable("parents", "id INT PRIMARY KEY AUTO_INCREMENT, user_id BIGINT");
        FIXTURE.addShardedTable(
                "children",
                "id INT, user_id BIGINT, PRIMARY KEY (user_id, id), FOREIGN KEY (id) REFERENCES parents (id)");
        FIXTURE.fillTable(
                "parents",
                3,
                "n, ELT(n, " + FIXTURE.findUserOnShard(0) + ", " + FIXTURE.findUserOnShard(1) + ", "
                        + FIXTURE.findUserOnShard(2) + ")");
        try (Connection holder = FIXTURE.connectDriver()) {
            executeSql(holder, "LOCK TABLES children WRITE", buildInsert("children", 1));
            assertThatThrownBy(() ->
                            executeSql(holder, "INSERT INTO children VALUES (2, " + FIXTURE.findUserOnShard(0) + ")"))
                    .hasMessageContaining("child row");
        }
        assertThat(FIXTURE.queryShards("SELECT id FROM children%s")).containsExactly("s0|1", "s1|2", "s2|3");
    }

    @Test
    @Tag("long")
    void admitsReaderOnlyIfHolderIsToldThatLockIsLost() throws Exception {
        FIXTURE.addShardedTable("rounds", "user_id BIGINT PRIMARY KEY, round INT, n INT");
        FIXTURE.fillTable("rounds", DifferentialFixture.USER_COUNT, "n, 0, 0");
        String condition = " WHERE user_id = " + FIXTURE.findUserOnShard(1);
        AtomicBoolean stopped = new AtomicBoolean();
        Future<Set<String>> observedRounds = THREADS.submit(() -> {
            Set<String> rounds = new HashSet<>();
            try (Connection reader = FIXTURE.connectDriver()) {
                while (!stopped.get()) {
                    rounds.addAll(readRows(reader, "SELECT round FROM rounds" + condition + " AND round > 0"));
                    Thread.sleep(ThreadLocalRandom.current().nextInt(60));
                }
            }
            return rounds;
        });
        Set<String> lostRounds = new HashSet<>();
        int commitCount = 0;
        try (Connection holder = FIXTURE.connectDriver()) {
            for (int round = 1; round <= 300; round++) {
                executeSql(holder, "LOCK TABLES rounds WRITE", "UPDATE rounds SET round = " + round + condition);
                try {
                    executeSql(holder, "UPDATE rounds SET n = n + 1");
                    commitCount++;
                } catch (SQLFeatureNotSupportedException e) {
                    assertThat(e.getMessage()).contains("Another session waits");
                } catch (SQLTransactionRollbackException e) {
                    lostRounds.add("" + round);
                    executeSql(holder, "UNLOCK TABLES");
                }
                executeSql(holder, "UPDATE rounds SET round = 0" + condition, "UNLOCK TABLES");
            }
        } finally {
            stopped.set(true);
        }
        System.out.printf("300 rounds: %d committed, %d lost their lock%n", commitCount, lostRounds.size());
        assertThat(observedRounds.get()).isSubsetOf(lostRounds);
        assertThat(commitCount).isPositive();
        assertThat(FIXTURE.queryShards("SELECT DISTINCT n FROM rounds%s"))
                .containsExactly("s0|" + commitCount, "s1|" + commitCount, "s2|" + commitCount);
    }

    @Test
    @Tag("long")
    void restoresTableWithMirrorAndLookupIndex() throws SQLException {
        try (DifferentialFixture fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT, true);
                AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            fixture.addShardedTable(
                    "posts", "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, topic BIGINT NOT NULL");
            DerivedTableAdmin admin = new DerivedTableAdmin(fixture.store, fleet);
            String index = DerivedTableAdmin.getIndexTableName("posts", "topic");
            admin.addDerivedTable("posts", "by_topic", "topic", DerivedTableSpec.Kind.MIRROR);
            admin.addDerivedTable("posts", index, "topic", DerivedTableSpec.Kind.INDEX);
            try (Connection holder = fixture.connectDriver()) {
                executeSql(holder, "LOCK TABLES posts WRITE");
                for (int topic = 0; topic < 60; topic++) {
                    String row = ", " + topic + ")";
                    executeSql(
                            holder,
                            IntStream.rangeClosed(1, 10)
                                    .mapToObj(user -> "(" + user + row)
                                    .collect(Collectors.joining(
                                            ", ", "INSERT INTO posts (user_id, topic) VALUES ", "")));
                    executeSql(holder, "INSERT INTO posts (user_id, topic) VALUES (11" + row);
                }
                executeSql(holder, "UNLOCK TABLES");
                assertThat(fixture.queryShards("SELECT id FROM by_topic%s")).hasSize(660);
                assertThat(fixture.queryShards("SELECT 1 FROM " + index + "%s")).hasSize(660);
            }
        }
    }

    @Test
    void locksTablesOfOtherDefaultDatabase() throws SQLException {
        String database = SharedServers.uniqueName("other");
        SharedServers.mysql(0)
                .execute("", "CREATE DATABASE " + database, "CREATE TABLE " + database + ".users (n INT)");
        try (Connection holder = FIXTURE.connectDriver()) {
            executeSql(holder, "USE " + database, "LOCK TABLES users WRITE", "INSERT INTO users VALUES (1)");
            executeSql(holder, "UNLOCK TABLES", "CREATE TEMPORARY TABLE orders SELECT * FROM users");
            assertThat(readRows(holder, "SELECT * FROM orders")).containsExactly("1");
        }
    }

    @Test
    @Tag("long")
    void holderProceedsWhileWaitersExhaustPool() throws Exception {
        FIXTURE.addShardedTable("pooled", "id INT, user_id BIGINT, PRIMARY KEY (user_id, id)");
        try (Connection holder = FIXTURE.connectDriver("?poolSize=1");
                Connection other = FIXTURE.connectDriver("?poolSize=1")) {
            executeSql(holder, "LOCK TABLES pooled WRITE");
            executeSql(other, "BEGIN", "SELECT * FROM users");
            executeSql(holder, buildInsert("pooled", 0));
        }
        assertThat(FIXTURE.queryShards("SELECT id FROM pooled%s")).containsExactly("s0|0", "s1|1", "s2|2");
    }

    @Test
    @Tag("long")
    void reportsLockAsLostIfDdlWouldOvertakeHolder() throws Exception {
        FIXTURE.addShardedTable("altered", "id INT, user_id BIGINT, PRIMARY KEY (user_id, id)");
        try (Connection holder = FIXTURE.connectDriver();
                Connection server = FIXTURE.connectShard(1)) {
            executeSql(holder, "SET autocommit = 0", "LOCK TABLES altered WRITE", buildInsert("altered", 0));
            Future<?> ddl = THREADS.submit(() -> SharedServers.mysql(1).execute(FIXTURE.database, "TRUNCATE altered"));
            await().until(() -> !readRows(
                            server,
                            "SELECT 1 FROM performance_schema.metadata_locks WHERE object_schema = DATABASE()"
                                    + " AND object_name = 'altered' AND lock_type = 'EXCLUSIVE'")
                    .isEmpty());
            assertThatThrownBy(() -> executeSql(holder, "COMMIT")).hasMessageContaining("table locks were lost");
            executeSql(holder, "UNLOCK TABLES");
            ddl.get();
        }
        assertThat(FIXTURE.queryShards("SELECT id FROM altered%s")).isEmpty();
    }

    @Test
    void rejectsWhatItCannotDoSafely() throws SQLException {
        try (Connection holder = FIXTURE.connectDriver()) {
            executeSql(holder, "LOCK TABLES orders WRITE, users READ");
            assertThatThrownBy(() -> executeSql(holder, buildInsert("orders", 7000)))
                    .hasMessageContaining("no atomic commit");
            assertThatThrownBy(() -> executeSql(holder, "TRUNCATE orders"))
                    .hasMessageContaining("Run UNLOCK TABLES first");
        }
        assertThat(FIXTURE.queryShards("SELECT id FROM orders%s WHERE id >= 7000"))
                .isEmpty();
    }

    @Test
    void failsEveryStatementOnceOneShardHasLostItsLock() throws SQLException {
        try (Connection holder = FIXTURE.connectDriver();
                Connection server = FIXTURE.connectShard(1)) {
            executeSql(holder, "LOCK TABLES users WRITE");
            String findHolder =
                    "SELECT DISTINCT processlist_id FROM performance_schema.metadata_locks JOIN performance_schema.threads"
                            + " ON thread_id = owner_thread_id WHERE object_schema = DATABASE() AND object_name = 'users_b'";
            SharedServers.mysql(1)
                    .execute("", "KILL " + readRows(server, findHolder).get(0));
            await().until(() -> readRows(server, findHolder).isEmpty());
            for (int i = 0; i < 2; i++) {
                assertThatThrownBy(() -> executeSql(holder, buildUpdate(0, "lost")))
                        .hasMessageContaining("table locks were lost");
            }
            executeSql(holder, "UNLOCK TABLES");
            assertThat(readRows(holder, "SELECT COUNT(*) FROM users WHERE nick = 'lost'"))
                    .containsExactly("0");
        }
    }

    @Test
    @Tag("long")
    void yieldsToTransactionThatUsesShardsInOtherOrder() throws Exception {
        try (Connection transaction = FIXTURE.connectDriver();
                Connection timingOut = FIXTURE.connectDriver()) {
            executeSql(transaction, "BEGIN", buildUpdate(1, "order"));
            executeSql(timingOut, "SET lock_wait_timeout = 1");
            assertThatThrownBy(() -> executeSql(timingOut, "LOCK TABLES users WRITE"))
                    .hasMessageContaining("Lock wait timeout");
            Future<?> locker = startBlocked(1, "LOCK TABLES users WRITE");
            executeSql(transaction, buildUpdate(0, "order"), "COMMIT");
            locker.get();
        }
    }

    @Test
    @Tag("long")
    void delaysCutoverOnlyWhileLockIsHeld() throws SQLException {
        try (DifferentialFixture fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
                Connection holder = fixture.connectDriver()) {
            long user = fixture.findUserOnShard(0);
            executeSql(holder, "LOCK TABLES accounts READ");
            assertThat(fixture.tryMoveUser(user, 1, Duration.ofMillis(300))).isFalse();
            assertThat(readRows(holder, "SELECT COUNT(*) FROM accounts")).containsExactly("20");
            executeSql(holder, "UNLOCK TABLES");
            assertThat(fixture.tryMoveUser(user, 1, Duration.ofSeconds(30))).isTrue();
        }
    }

    @Test
    void globalReadLockBlocksWriters() throws Exception {
        try (Connection holder = FIXTURE.connectDriver()) {
            executeSql(holder, "FLUSH TABLES", "FLUSH TABLES WITH READ LOCK");
            Future<?> writer = startBlocked(2, buildUpdate(2, "global"));
            assertThatThrownBy(() -> executeSql(holder, buildUpdate(1, "global")))
                    .hasMessageContaining("conflicting read lock");
            executeSql(holder, "START TRANSACTION WITH CONSISTENT SNAPSHOT", "UNLOCK TABLES");
            writer.get();
            assertThat(readRows(holder, "SELECT COUNT(*) FROM users WHERE nick = 'global'"))
                    .containsExactly("0");
        }
    }

    @Test
    @Tag("long")
    void dumpsConsistentlyDuringTransfersAcrossShards() throws Exception {
        FIXTURE.addShardedTable("balances", "user_id BIGINT PRIMARY KEY, amount INT");
        FIXTURE.fillTable("balances", DifferentialFixture.USER_COUNT, "n, 0");
        AtomicBoolean stopped = new AtomicBoolean();
        List<Future<Integer>> transfers = new ArrayList<>();
        for (int shard = 0; shard < 3; shard++) {
            String debit = "UPDATE balances SET amount = amount - 1 WHERE user_id = " + (1 + shard * 2);
            String credit = "UPDATE balances SET amount = amount + 1 WHERE user_id = "
                    + findUserOnOtherShard(1 + shard * 2, 10 + shard * 10);
            transfers.add(THREADS.submit(() -> {
                try (Connection connection = FIXTURE.connectDriver()) {
                    int count = 0;
                    for (; !stopped.get(); count++) {
                        executeSql(connection, "BEGIN", debit, credit, "COMMIT");
                    }
                    return count;
                }
            }));
        }
        String snapshot = "START TRANSACTION /*!40100 WITH CONSISTENT SNAPSHOT */";
        String[][] preambles = {
            {
                "FLUSH /*!40101 LOCAL */ TABLES",
                "FLUSH /*!40101 LOCAL */ TABLES WITH READ LOCK",
                snapshot,
                "UNLOCK TABLES",
                "SAVEPOINT sp"
            },
            {snapshot, "UNLOCK TABLES", "SAVEPOINT sp"},
            {"LOCK TABLES balances READ /*!32311 LOCAL */"}
        };
        try {
            for (int i = 0; i < 24; i++) {
                try (Connection dump = FIXTURE.connectDriver()) {
                    executeSql(dump, preambles[i % preambles.length]);
                    assertThat(readRows(dump, "SELECT SUM(amount) FROM balances"))
                            .containsExactly("0");
                }
            }
        } finally {
            stopped.set(true);
        }
        for (Future<Integer> transfer : transfers) {
            assertThat(transfer.get()).isPositive();
        }
    }
}
