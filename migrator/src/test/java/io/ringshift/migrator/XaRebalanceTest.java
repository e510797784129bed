package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.IGNORE_EXTERNAL_WRITERS;
import static io.ringshift.migrator.TestCluster.LONG_FREEZE_TIMEOUT;
import static io.ringshift.migrator.TestCluster.buildFillSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.TransactionId;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests rebalances while XA branches are prepared, committed and rolled back on their shards. */
class XaRebalanceTest {
    private final TestCluster cluster = new TestCluster(
            "CREATE TABLE t (k INT PRIMARY KEY, v INT)",
            buildFillSql("t", 100, "n, n"),
            TransferWorkload.TABLE,
            TransferWorkload.INSERT);
    private final XaBranches branches = new XaBranches();

    @AfterEach
    void close() {
        branches.close();
        cluster.close();
    }

    private XaBranches.Branch prepare(int shard, String... statements) {
        return branches.prepare(cluster.getServer(shard), cluster.database, statements);
    }

    /** Starts the streams from their checkpoints, applies the binlog, and compares the servers directly. */
    private void catchUpAndCompare() {
        assertThat(cluster.createRebalancer().verify(null, false).differences()).isEmpty();
        assertThat(cluster.dump(1, "t")).isEqualTo(cluster.dump(0, "t"));
    }

    @Test
    void appliesBranchesAtTheirCommitAcrossRestarts() {
        cluster.shardBy("k", "t").addShardAndDrainFirst();
        XaBranches.Branch beforeStart = prepare(0, "UPDATE t SET v = -1 WHERE k = 1");
        cluster.execute(0, "FLUSH BINARY LOGS");
        cluster.applyAndHold();
        XaBranches.Branch compressed = prepare(
                0,
                "SET binlog_transaction_compression = ON",
                "UPDATE t SET v = -2 WHERE k = 2",
                "DELETE FROM t WHERE k = 3");
        XaBranches.Branch rolledBack = prepare(0, "UPDATE t SET v = -4 WHERE k = 4");
        XaBranches.Branch readOnly = prepare(0, "SELECT * FROM t WHERE k = 5");
        cluster.execute(0, "FLUSH BINARY LOGS", "UPDATE t SET v = -6 WHERE k = 6");
        catchUpAndCompare();
        assertThat(cluster.query(1, "SELECT k FROM t WHERE v < 0")).containsExactly("6");
        assertThat(cluster.queryValue(1, "SELECT document FROM _ringshift_streams"))
                .contains("preparedFrom");

        compressed.commit();
        rolledBack.rollBack();
        readOnly.commit();
        beforeStart.commit();
        prepare(0, "UPDATE t SET v = -7 WHERE k = 7").commit();
        prepare(0, "UPDATE t SET v = -8 WHERE k = 8").rollBack();
        catchUpAndCompare();

        assertThat(cluster.query(1, "SELECT k FROM t WHERE v < 0 OR k = 3 ORDER BY k"))
                .containsExactly("1", "2", "6", "7");
    }

    @Test
    void attributesBranchToTheConnectionThatPreparedIt() {
        cluster.shardBy("k", "t").addShardAndDrainFirst().applyAndHold();
        XaBranches.Branch branch = prepare(0, "UPDATE t SET v = CONNECTION_ID() WHERE k = 1");
        // The cutover waits for the branch, and then finds its writer.
        Rebalancer rebalancer = cluster.createRebalancerWithStepHook("switch", () -> {
            var unused = CompletableFuture.runAsync(
                    branch::commit, CompletableFuture.delayedExecutor(500, TimeUnit.MILLISECONDS));
        });

        assertThatThrownBy(() -> rebalancer.switchSlots(LONG_FREEZE_TIMEOUT))
                .hasMessageContaining(
                        "connection " + cluster.queryValue(0, "SELECT v FROM t WHERE k = 1") + " wrote to t");
        assertThat(cluster.readTopology().isSplit()).isFalse();
    }

    @Test
    @Tag("long")
    void rejectsCutoverWhileAnotherApplicationHasPreparedBranch() {
        cluster.shardBy("k", "t").addShardAndDrainFirst().applyAndHold();
        XaBranches.Branch branch =
                branches.prepareWithXid("'a'", cluster.getServer(0), cluster.database, "UPDATE t SET v = 0");

        assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS))
                .hasMessageContaining("prepared XA transaction X'61',X'',1");
        assertThat(cluster.readTopology().isSplit()).isFalse();

        branch.commit();
        cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS);
        assertThat(cluster.query(1, "SELECT COUNT(*), SUM(v) FROM t")).containsExactly("100|0");
    }

    @Test
    @Tag("long")
    void rejectsCleanupWhileBranchIsPreparedOnOldOwner() {
        cluster.shardBy("k", "t").addShardAndDrainFirst().apply();
        XaBranches.Branch branch = prepare(0, "UPDATE t SET v = 0");

        assertThatThrownBy(() -> cluster.createRebalancer().cleanup(false))
                .hasMessageContaining("prepared XA transaction");

        branch.rollBack();
        cluster.createRebalancer().cleanup(false);
        assertThat(cluster.query(0, "TABLE t")).isEmpty();
        assertThat(cluster.query(1, "SELECT COUNT(*), SUM(v) FROM t")).containsExactly("100|5050");
    }

    @Test
    @Tag("long")
    void rereadsBranchesThatExceedTheBuffer() {
        cluster.execute(0, "ALTER TABLE t ADD body MEDIUMBLOB");
        cluster.shardBy("k", "t").addShardAndDrainFirst().applyAndHold();
        String insertSql = "INSERT INTO t SELECT k + %d, v, REPEAT(RANDOM_BYTES(1000), 200) FROM t WHERE k <= 100";
        String isolationSql = "SET transaction_isolation = 'READ-COMMITTED'";
        XaBranches.Branch committed = prepare(0, isolationSql, insertSql.formatted(1000));
        prepare(0, isolationSql, insertSql.formatted(2000)).rollBack();
        cluster.execute(
                0,
                isolationSql,
                "XA START 'one'",
                insertSql.formatted(3000),
                "XA END 'one'",
                "XA COMMIT 'one' ONE PHASE");
        committed.commit();

        catchUpAndCompare();
        assertThat(cluster.query(1, "SELECT k DIV 1000, COUNT(*) FROM t GROUP BY 1 ORDER BY 1"))
                .containsExactly("0|100", "1|100", "3|100");
    }

    @Test
    @Tag("long")
    void stopsAtCommitWhosePrepareWasPurged() {
        cluster.shardBy("k", "t").addShardAndDrainFirst();
        XaBranches.Branch branch = prepare(0, "UPDATE t SET v = 0");
        cluster.execute(0, "FLUSH BINARY LOGS");
        cluster.purgeBinlogs(0);
        cluster.applyAndHold();
        branch.commit();

        assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS))
                .hasMessageContainingAll("XA transaction", "purged", "verify --repair");
        assertThat(cluster.createRebalancer().verify(null, true).isSuccessful()).isTrue();
        assertThat(cluster.query(1, "SELECT COUNT(*), SUM(v) FROM t")).containsExactly("100|0");
    }

    @Test
    @Tag("long")
    void quarantinesBranchThatCommitsOnTargetDuringSnapshot() {
        cluster.shardBy("k", "t").addShardAndDrainFirst();
        List<XaBranches.Branch> prepared = new ArrayList<>();
        Rebalancer rebalancer = cluster.createRebalancer(progress -> {}, event -> {
            if (event == WorkflowEvent.INDEXED) {
                prepared.add(prepare(1, "UPDATE t SET v = -1 WHERE k = 1"));
            }
        });
        rebalancer.apply(rebalancer.createPlan(), true, LONG_FREEZE_TIMEOUT);
        prepared.get(0).commit();

        cluster.createRebalancer().verify(null, true);

        assertThat(cluster.query(0, "SELECT reason, assignments FROM _ringshift_quarantine"))
                .contains("EXTERNAL_UPDATE|`k` = 1, `v` = -1");
    }

    @Test
    @Tag("long")
    void resolvesInDoubtBranchThatBlocksTheJob() {
        cluster.shardBy("k", "t").addShard().apply();
        cluster.createRebalancer().cleanup(false);
        cluster.getShardAdmin().setWeight("s0", 0);
        Rebalancer rebalancer = cluster.createRebalancer(progress -> {}, event -> {
            if (event == WorkflowEvent.COPIED) {
                // The branch locks the target's table, and no client is running that could resolve it.
                TransactionId id = TransactionId.create(cluster.readTopology(), "s0", 0, 0, 0);
                String xid = new BranchId(id, 1).toSql();
                cluster.execute(1, "XA START " + xid, "UPDATE t SET v = 0", "XA END " + xid, "XA PREPARE " + xid);
                cluster.execute(0, "UPDATE t SET v = -v");
            }
        });

        rebalancer.apply(rebalancer.createPlan(), true, LONG_FREEZE_TIMEOUT);

        assertThat(cluster.query(1, "XA RECOVER")).isEmpty();
        assertThat(cluster.query(1, "SELECT COUNT(*), SUM(ABS(v)) FROM t")).containsExactly("100|5050");
        assertThat(cluster.dump(1, "t", "v < 0")).isEqualTo(cluster.dump(0, "t"));
    }

    @Test
    @Tag("long")
    void transfersSurviveCutoverRollbackAndCleanup() {
        cluster.shardBy("id", "accounts").addShard().apply();
        cluster.createRebalancer().cleanup(false);
        cluster.getShardAdmin().setWeight("s1", 3);
        TransferWorkload transfers = new TransferWorkload(cluster::openDriverConnection);
        long prepareCount = readPrepareCount();
        try (transfers) {
            transfers.awaitCommits(50);
            cluster.applyAndHold();
            transfers.awaitCommits(100);
            cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
            transfers.awaitCommits(100);
            cluster.createRebalancer().rollback(LONG_FREEZE_TIMEOUT);
            transfers.awaitCommits(100);
            cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
            cluster.createRebalancer().cleanup(false);
            transfers.awaitCommits(50);
        }

        assertThat(readPrepareCount()).isGreaterThan(prepareCount);
        assertThat(cluster.dumpAll("accounts")).isEqualTo(transfers.getExpectedRows());
        cluster.assertEachRowOnItsOwner("accounts", "id");
    }

    private long readPrepareCount() {
        return Long.parseLong(cluster.queryValue(0, "SHOW GLOBAL STATUS LIKE 'Com_xa_prepare'")
                .replaceAll("\\D", ""));
    }

    @Test
    @Tag("long")
    void rejectsHomeChangeWhileBranchIsPrepared() {
        cluster.shardBy("k", "t").addShard().apply();
        cluster.createRebalancer().cleanup(false);
        XaBranches.Branch branch = prepare(0, "UPDATE accounts SET balance = 1");

        assertThatThrownBy(() -> cluster.setHome("s1")).hasMessageContaining("prepared XA transaction");

        branch.commit();
        cluster.setHome("s1");
        assertThat(cluster.query(1, "SELECT DISTINCT balance FROM accounts")).containsExactly("1");
        assertThat(cluster.query(0, "TABLE _ringshift_commit_gate")).containsExactly("s0");
        assertThat(cluster.query(1, "TABLE _ringshift_commit_gate")).containsExactly("s1");
    }
}
