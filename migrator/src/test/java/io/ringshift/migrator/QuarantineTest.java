package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.buildFillSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;
import static org.awaitility.Awaitility.await;

import io.ringshift.verify.RowDifference;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** No command destroys a row that only a shard other than its owner has. Key 42 moves from s0 to s1. */
class QuarantineTest {
    private static final String READ_KEY = "SELECT id, note FROM t WHERE k = 42 ORDER BY id";

    private final TestCluster cluster = new TestCluster(
            "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, note VARCHAR(20), UNIQUE (id, k))",
            "CREATE TABLE a_child (id INT PRIMARY KEY, k INT NOT NULL, FOREIGN KEY (id, k) REFERENCES t (id, k))",
            "CREATE TABLE plans (id INT PRIMARY KEY, doc JSON, label VARCHAR(9) CHARSET latin1, size ENUM('s', 'm'))",
            buildFillSql("t", 100, "n, n, 'old'"));

    @BeforeEach
    void declareTables() {
        cluster.shardBy("k", "t")
                .shardBy("k", "a_child", "PRIMARY")
                .getTableAdmin()
                .addBroadcast("plans");
    }

    @AfterEach
    void closeCluster() {
        cluster.close();
    }

    private List<String> readQuarantine() {
        return cluster.query(0, "SHOW TABLES LIKE '_ringshift_quarantine'").isEmpty()
                ? List.of()
                : cluster.query(0, "SELECT reason, assignments FROM _ringshift_quarantine");
    }

    private static String formatEntry(String reason, int id, String note) {
        return reason + "|`id` = " + id + ", `k` = 42, `note` = '" + note + "'";
    }

    @ParameterizedTest
    @ValueSource(strings = {"repair", "cleanup", "drop"})
    void insertOnThePreviousOwnerGoesToItsOwnerAndAnUpdateToTheQuarantine(String command) {
        boolean dropsTables = command.equals("drop");
        int previousOwner = dropsTables ? 1 : 0;
        (dropsTables ? cluster.addShardAndDrainFirst() : cluster.addShard()).apply();
        if (dropsTables) {
            cluster.createRebalancer().cleanup(false);
            cluster.getShardAdmin().setWeight("s0", 1);
            cluster.getShardAdmin().setWeight("s1", 0);
            cluster.apply();
        }
        cluster.executeThroughDriver("DELETE FROM t WHERE k = 43", "UPDATE t SET note = 'new' WHERE k = 44");
        cluster.execute(
                previousOwner,
                "INSERT INTO t VALUES (500, 42, 'first')",
                "INSERT INTO a_child VALUES (500, 42)",
                "UPDATE t SET note = 'direct' WHERE k = 42");

        if (command.equals("repair")) {
            assertThat(cluster.createRebalancer().verify(null, true).isSuccessful())
                    .isTrue();
        } else {
            cluster.createRebalancer().cleanup(true);
        }

        assertThat(cluster.query(1 - previousOwner, READ_KEY)).containsExactly("42|old", "500|direct");
        assertThat(cluster.query(1 - previousOwner, "SELECT id FROM a_child")).containsExactly("500");
        assertThat(readQuarantine()).containsExactly(formatEntry("EXTERNAL_UPDATE", 42, "direct"));
        assertThat(cluster.notices).anyMatch(notice -> notice.contains("_ringshift_quarantine on shard s0"));
    }

    @Test
    void insertDuringARepairGoesToItsOwnerWhileTheCopysStreamLags() throws Exception {
        cluster.addShard().apply();
        CountDownLatch inserted = new CountDownLatch(1);
        FutureTask<Boolean> lag = new FutureTask<>(() -> insertWhileStreamIsBlocked(inserted));
        Rebalancer rebalancer = cluster.createRebalancerWithStepHook("verify", () -> {
            new Thread(lag).start();
            await().forever().until(() -> inserted.getCount() == 0 || lag.isDone());
        });

        rebalancer.verify(null, true);

        lag.get();
        assertThat(cluster.query(1, READ_KEY)).containsExactly("42|old", "500|late");
        assertThat(readQuarantine()).containsExactly(formatEntry("EXTERNAL_UPDATE", 42, "direct"));
    }

    /** Inserts a row on s0 while the follower of s0's binlog waits for its checkpoint's row lock, held for 3 s more. */
    private boolean insertWhileStreamIsBlocked(CountDownLatch inserted) throws SQLException, InterruptedException {
        try (Connection blocker = cluster.getServer(1).connect(cluster.database)) {
            blocker.setAutoCommit(false);
            blocker.createStatement().execute("SELECT 1 FROM _ringshift_streams FOR UPDATE");
            cluster.execute(0, "UPDATE t SET note = 'direct' WHERE id = 42");
            await().atMost(Duration.ofSeconds(60))
                    .until(() -> !cluster.query(
                                    1,
                                    "SELECT 1 FROM information_schema.processlist"
                                            + " WHERE db = DATABASE() AND info LIKE 'INSERT INTO _ringshift_streams%'")
                            .isEmpty());
            cluster.execute(0, "INSERT INTO t VALUES (500, 42, 'late')");
            inserted.countDown();
            Thread.sleep(3000);
            return true;
        }
    }

    @Test
    void writeThatReverseReplicationOverwritesIsQuarantined() {
        cluster.addShard().apply();
        cluster.execute(0, "SET binlog_row_image = MINIMAL", "UPDATE t SET note = 'direct' WHERE k = 42");
        cluster.executeThroughDriver("UPDATE t SET note = 'driver' WHERE k = 42");

        cluster.createRebalancer().rollback(TestCluster.IGNORE_EXTERNAL_WRITERS);

        assertThat(cluster.query(0, READ_KEY)).containsExactly("42|driver");
        assertThat(readQuarantine()).containsExactly("EXTERNAL_UPDATE|`id` = 42, `note` = 'direct'");
    }

    @Test
    void abortPreservesWritesToTheCopy() {
        cluster.addShard().applyAndHold();
        cluster.execute(1, "INSERT INTO t VALUES (500, 42, 'logged')", "UPDATE t SET note = 'direct' WHERE id = 42");
        cluster.execute(1, "SET sql_log_bin = 0", "INSERT INTO t VALUES (501, 42, 'unlogged')");
        cluster.executeThroughDriver("UPDATE t SET note = 'driver' WHERE k = 42");

        cluster.createRebalancer().abort();

        assertThat(cluster.query(0, READ_KEY)).containsExactly("42|driver", "500|logged");
        assertThat(readQuarantine())
                .containsExactlyInAnyOrder(
                        formatEntry("EXTERNAL_UPDATE", 42, "direct"), formatEntry("DIFFERED", 501, "unlogged"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"ROW", "STATEMENT"})
    void writeDuringTheSnapshotThatReplicationOverwritesIsQuarantined(String format) {
        String write = "UPDATE t SET note = 'direct' WHERE id = 42";
        Rebalancer rebalancer = cluster.addShard().createRebalancerWithStepHook("index", () -> {
            cluster.execute(1, "FLUSH BINARY LOGS", "SET binlog_format = " + format, write);
            cluster.executeThroughDriver("UPDATE t SET note = 'driver' WHERE k = 42");
        });

        rebalancer.apply(rebalancer.createPlan(), false, TestCluster.LONG_FREEZE_TIMEOUT);

        assertThat(cluster.query(1, READ_KEY)).containsExactly("42|driver");
        assertThat(readQuarantine())
                .containsExactly(
                        format.equals("ROW")
                                ? formatEntry("EXTERNAL_UPDATE", 42, "direct")
                                : "EXTERNAL_STATEMENT|" + write);
    }

    private void createWideTable() {
        cluster.execute(
                0,
                "CREATE TABLE wide (k INT PRIMARY KEY, body BLOB)",
                buildFillSql("wide", 400, "n, CONCAT(" + "RANDOM_BYTES(1000), ".repeat(20) + "'')"));
        cluster.shardBy("k", "wide");
    }

    private long readTargetSentBytes() {
        return Long.parseLong(cluster.queryValue(
                1, "SELECT variable_value FROM performance_schema.global_status WHERE variable_name = 'Bytes_sent'"));
    }

    private long readTargetWideBytes() {
        return Long.parseLong(cluster.queryValue(1, "SELECT IFNULL(SUM(LENGTH(body)), 0) FROM wide"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @Tag("long")
    void snapshotWithNoExternalWriteIsNotStreamedBackFromTheTarget(boolean isCompressed) {
        AtomicLong sentBytesAfterCopy = new AtomicLong();
        String otherDatabase = cluster.database + "_other";
        createWideTable();
        cluster.addShard();
        cluster.getServer(1)
                .execute(
                        "mysql",
                        "SET GLOBAL binlog_transaction_compression = " + isCompressed,
                        "CREATE DATABASE " + otherDatabase,
                        "CREATE TABLE " + otherDatabase + ".log (id INT AUTO_INCREMENT PRIMARY KEY)");
        try {
            Rebalancer rebalancer = cluster.createRebalancerWithStepHook("index", () -> {
                cluster.execute(1, "FLUSH BINARY LOGS");
                cluster.getServer(1)
                        .execute(
                                otherDatabase,
                                "XA START 'x'",
                                "INSERT INTO log VALUES ()",
                                "XA END 'x'",
                                "XA PREPARE 'x'",
                                "XA COMMIT 'x'",
                                "SET binlog_format = STATEMENT",
                                "INSERT INTO log VALUES ()");
                sentBytesAfterCopy.set(readTargetSentBytes());
            });

            rebalancer.apply(rebalancer.createPlan(), true, TestCluster.LONG_FREEZE_TIMEOUT);
        } finally {
            cluster.getServer(1)
                    .execute(
                            "mysql",
                            "SET GLOBAL binlog_transaction_compression = DEFAULT",
                            "DROP DATABASE " + otherDatabase);
        }

        assertThat(readTargetSentBytes() - sentBytesAfterCopy.get()).isLessThan(readTargetWideBytes() / 2);
    }

    @Test
    @Tag("long")
    void compressedWriteAfterManyEventsDuringTheSnapshotIsQuarantined() {
        Rebalancer rebalancer = cluster.addShard().createRebalancerWithStepHook("index", () -> {
            List<String> statements = new ArrayList<>(
                    List.of("CREATE TABLE log (id INT)", "SET binlog_transaction_compression = ON", "BEGIN"));
            // Two events each, which exceeds one page of SHOW BINLOG EVENTS.
            statements.addAll(Collections.nCopies(5100, "INSERT INTO log VALUES (1)"));
            statements.addAll(List.of("UPDATE t SET note = 'direct' WHERE id = 42", "COMMIT"));
            cluster.execute(1, statements.toArray(String[]::new));
            cluster.executeThroughDriver("UPDATE t SET note = 'driver' WHERE k = 42");
        });

        rebalancer.apply(rebalancer.createPlan(), true, TestCluster.LONG_FREEZE_TIMEOUT);

        assertThat(readQuarantine()).containsExactly(formatEntry("EXTERNAL_UPDATE", 42, "direct"));
    }

    @Test
    @Tag("long")
    void abortDuringTheSnapshotDoesNotStreamItBack() {
        createWideTable();
        Rebalancer rebalancer = cluster.addShard().createRebalancerWithStepHook("index", () -> {
            throw new IllegalStateException("injected failure");
        });
        assertThatThrownBy(() -> rebalancer.apply(rebalancer.createPlan(), true, TestCluster.LONG_FREEZE_TIMEOUT))
                .hasMessageContaining("injected failure");
        long copiedBytes = readTargetWideBytes();
        long sentBytesBeforeAbort = readTargetSentBytes();

        cluster.createRebalancer().abort();

        assertThat(readTargetSentBytes() - sentBytesBeforeAbort).isLessThan(copiedBytes / 2);
    }

    @Test
    @Tag("long")
    void targetThatServesSlotsIsScannedDuringTheSnapshot() {
        AtomicLong sentBytesAfterCopy = new AtomicLong();
        createWideTable();
        cluster.addShard().apply();
        cluster.createRebalancer().cleanup(false);
        long ownedBytes = readTargetWideBytes();
        String movedId = cluster.queryValue(0, "SELECT MIN(id) FROM t");
        cluster.getShardAdmin().setWeight("s1", 1);
        cluster.getShardAdmin().setWeight("s0", 0);
        Rebalancer rebalancer = cluster.createRebalancerWithStepHook("index", () -> {
            cluster.executeThroughDriver("UPDATE t SET note = 'driver' WHERE k = 42");
            cluster.execute(1, "UPDATE t SET note = 'direct' WHERE id = " + movedId);
            cluster.executeThroughDriver("UPDATE t SET note = 'driver' WHERE k = " + movedId);
            await().atMost(Duration.ofSeconds(60)).until(() -> !readQuarantine().isEmpty());
            sentBytesAfterCopy.set(readTargetSentBytes());
        });

        rebalancer.apply(rebalancer.createPlan(), true, TestCluster.LONG_FREEZE_TIMEOUT);

        assertThat(readTargetSentBytes() - sentBytesAfterCopy.get())
                .isLessThan((readTargetWideBytes() - ownedBytes) / 2);
        assertThat(readQuarantine()).singleElement().asString().contains("EXTERNAL_UPDATE", "'direct'");
    }

    @Test
    @Tag("long")
    void statementIsQuarantinedOnlyIfItCanReachARegisteredTable() {
        String viewWrite = "UPDATE notes, heartbeat SET note = 'view' WHERE notes.id = 42";
        String triggerWrite = "INSERT INTO audit VALUES (42)";
        cluster.addShard().applyAndHold();
        cluster.execute(
                1,
                "CREATE TABLE heartbeat (id INT PRIMARY KEY)",
                "CREATE TABLE audit (id INT PRIMARY KEY)",
                "CREATE VIEW notes AS SELECT * FROM t",
                "CREATE TRIGGER on_audit AFTER INSERT ON audit FOR EACH ROW UPDATE t SET note = 'trigger' WHERE id = NEW.id",
                "SET binlog_format = STATEMENT",
                "REPLACE INTO heartbeat VALUES (1)",
                viewWrite,
                triggerWrite);
        cluster.executeThroughDriver("UPDATE t SET note = 'driver' WHERE k = 42");

        assertThat(cluster.createRebalancer().verify(null, false).isSuccessful())
                .isTrue();

        assertThat(readQuarantine())
                .containsExactlyInAnyOrder("EXTERNAL_STATEMENT|" + viewWrite, "EXTERNAL_STATEMENT|" + triggerWrite);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @Tag("long")
    void statementFormatWriteAndLaterRowsAreQuarantined(boolean isSwitched) {
        String statement = "UPDATE t SET note = 'statement' WHERE id = 42";
        int owner = isSwitched ? 1 : 0;
        Rebalancer rebalancer = cluster.addShard().createRebalancer();
        rebalancer.apply(rebalancer.createPlan(), !isSwitched, TestCluster.LONG_FREEZE_TIMEOUT);
        cluster.execute(1 - owner, "SET binlog_format = STATEMENT", statement);
        cluster.execute(1 - owner, "UPDATE t SET note = 'direct' WHERE id = 42");
        cluster.executeThroughDriver("UPDATE t SET note = 'driver' WHERE k = 42");

        assertThat(cluster.createRebalancer().verify(null, true).isSuccessful()).isTrue();

        assertThat(cluster.query(1 - owner, READ_KEY)).containsExactly("42|driver");
        assertThat(readQuarantine())
                .containsExactlyInAnyOrder(
                        "EXTERNAL_STATEMENT|" + statement, formatEntry("EXTERNAL_UPDATE", 42, "direct"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @Tag("long")
    void insertDuringACleanupOrAbortGoesToItsOwner(boolean isSwitched) throws Exception {
        int owner = isSwitched ? 1 : 0;
        Rebalancer rebalancer = cluster.addShard().createRebalancer();
        rebalancer.apply(rebalancer.createPlan(), !isSwitched, TestCluster.LONG_FREEZE_TIMEOUT);
        FutureTask<RebalanceStatus> command =
                new FutureTask<>(() -> isSwitched ? rebalancer.cleanup(true) : rebalancer.abort());

        // The comparison reads t on the owner after the binlog scan, and before it reads a_child on the copy.
        try (Connection blocker = cluster.getServer(owner).connect(cluster.database)) {
            blocker.createStatement().execute("LOCK TABLES t WRITE");
            new Thread(command).start();
            await().atMost(Duration.ofSeconds(60))
                    .until(() -> !cluster.query(
                                    owner,
                                    "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE()"
                                            + " AND state LIKE 'Waiting for table%' AND info LIKE '%SHA2%'")
                            .isEmpty());
            cluster.execute(1 - owner, "INSERT INTO a_child VALUES (42, 42)");
        }
        command.get();

        assertThat(cluster.query(owner, "SELECT id FROM a_child")).containsExactly("42");
        assertThat(readQuarantine()).isEmpty();
    }

    @Test
    void rowThatTheOwnerDeletedIsNotResurrectedFromAStaleCopy() {
        cluster.addShard().apply();
        cluster.execute(1, "SET binlog_format = STATEMENT", "DELETE FROM t WHERE k = 42");

        cluster.createRebalancer().cleanup(false);

        assertThat(cluster.query(1, READ_KEY)).isEmpty();
        assertThat(readQuarantine()).containsExactly(formatEntry("DIFFERED", 42, "old"));
    }

    @Test
    void repairAfterCleanupMovesMisplacedRowsAndQuarantinesConflicts() throws SQLException {
        cluster.addShard().apply();
        cluster.createRebalancer().cleanup(false);
        int idOnHome = KeysTest.findKeyOnShard(cluster, "s0");
        try (Connection client = cluster.openDriverConnection()) {
            client.createStatement().execute("INSERT INTO t (k) VALUES (" + idOnHome + ")");
            cluster.execute(
                    0,
                    "INSERT INTO t VALUES (42, 42, 'conflict'), (500, 42, 'reserved'), (900000, 42, 'new')",
                    "INSERT INTO a_child VALUES (900000, 42), (500, 42)");
            cluster.execute(1, "INSERT INTO plans VALUES (1, JSON_OBJECT('since', DATE '2020-01-02'), 'é?', 'm')");
            List<String> broadcastRow = cluster.dump(1, "plans");

            assertThat(cluster.createRebalancer().verify(null, true).isSuccessful())
                    .isTrue();

            assertThat(cluster.query(0, READ_KEY)).isEmpty();
            assertThat(cluster.query(1, READ_KEY)).containsExactly("42|old", "900000|new");
            assertThat(cluster.query(1, "SELECT id FROM a_child")).containsExactly("900000");
            assertThat(readQuarantine())
                    .hasSize(4)
                    .contains(formatEntry("MISPLACED", 42, "conflict"), formatEntry("MISPLACED", 500, "reserved"));
            cluster.execute(
                    0,
                    "INSERT INTO plans SET "
                            + cluster.queryValue(
                                    0, "SELECT assignments FROM _ringshift_quarantine WHERE table_name = 'plans'"));
            assertThat(cluster.dump(0, "plans")).isEqualTo(broadcastRow);
        }
    }

    @Test
    void verifyFindsAnIdThatTwoShardsHave() {
        cluster.addShard().apply();
        cluster.createRebalancer().cleanup(false);
        int keyOnHome = KeysTest.findKeyOnShard(cluster, "s0");
        // More IDs than one page holds.
        cluster.execute(0, buildFillSql("t", 50_010, "1000 + n, " + keyOnHome + ", NULL"));
        cluster.execute(1, "INSERT INTO t VALUES (51005, 42, 'duplicate')");

        assertThat(cluster.createRebalancer().verify(null, false).differences())
                .extracting(RowDifference::key, row -> row.kind().name(), RowDifference::shard)
                .containsExactly(tuple("id=51005", "DUPLICATE_ID", "s0"), tuple("id=51005", "DUPLICATE_ID", "s1"));
    }
}
