package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.IGNORE_EXTERNAL_WRITERS;
import static io.ringshift.migrator.TestCluster.LONG_FREEZE_TIMEOUT;
import static io.ringshift.migrator.TestCluster.buildFillSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.migrator.RebalanceStatus.Phase;
import io.ringshift.ring.RingshiftException;
import io.ringshift.verify.RowDifference;
import java.sql.Connection;
import java.sql.SQLException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Writers that bypass the driver. Key 42 moves from s0 to s1. */
class OutsidersTest {
    private static final String WRITE = "UPDATE t SET v = -1 WHERE k = 42";
    private static final String READ = "SELECT v FROM t WHERE k = 42";

    private TestCluster cluster;

    @BeforeEach
    void startHeldRebalance() {
        cluster = new TestCluster(
                "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, v INT)",
                "CREATE TABLE notes (n INT)",
                buildFillSql("t", 100, "n, n, n"));
        cluster.shardBy("k", "t").addShard().applyAndHold();
    }

    @AfterEach
    void tearDown() {
        cluster.close();
    }

    private static void assertRejected(Runnable command, String... expectedFragments) {
        assertThatThrownBy(command::run)
                .isInstanceOfSatisfying(
                        RingshiftException.class, e -> assertThat(e.kind()).isEqualTo(RingshiftException.Kind.REFUSED))
                .hasMessageContainingAll(expectedFragments)
                .hasMessageContaining("--ignore-outside-writers");
    }

    @Test
    void externalWriterBlocksCutoverUntilIgnored() {
        cluster.execute(0, WRITE);

        assertThat(cluster.createRebalancer().verify(null, true).isSuccessful()).isTrue();
        assertRejected(
                () -> cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT),
                "connection",
                "wrote to t on shard s0");

        assertThat(cluster.createRebalancer()
                        .switchSlots(IGNORE_EXTERNAL_WRITERS)
                        .phase())
                .isEqualTo(Phase.SWITCHED);
        assertThat(cluster.query(1, READ)).containsExactly("-1");
    }

    @Test
    void activeExternalWriterBlocksCutoverDespiteIgnoreOption() {
        Rebalancer rebalancer = cluster.createRebalancerWithStepHook("switch", () -> cluster.execute(0, WRITE));

        assertRejected(() -> rebalancer.switchSlots(IGNORE_EXTERNAL_WRITERS), "wrote to t on shard s0");
        assertThat(cluster.readTopology().isSplit()).isFalse();
    }

    @Test
    void writesToUnmovedTablesAndRowsDoNotBlock() {
        cluster.executeThroughDriver("UPDATE t SET v = 7 WHERE k = 42");
        cluster.execute(0, "INSERT INTO notes VALUES (1)");
        cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);

        cluster.execute(0, "UPDATE t SET v = 8 WHERE k = " + KeysTest.findKeyOnShard(cluster, "s0"));

        assertThat(cluster.createRebalancer().cleanup(false).phase()).isEqualTo(Phase.DONE);
    }

    @Test
    void unloggedWriteFailsVerification() {
        cluster.execute(0, "SET sql_log_bin = 0", WRITE);

        assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT))
                .isInstanceOf(VerificationFailedException.class);
        assertThat(cluster.readTopology().isSplit()).isFalse();
    }

    @Test
    void writeToVerifiedCopyFailsVerification() {
        Rebalancer rebalancer = cluster.createRebalancerWithStepHook("switch", () -> cluster.execute(1, WRITE));

        assertThatThrownBy(() -> rebalancer.switchSlots(LONG_FREEZE_TIMEOUT))
                .isInstanceOf(VerificationFailedException.class);
        assertThat(cluster.readTopology().isSplit()).isFalse();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            FULL    | UPDATE t SET v = -1 WHERE k = 42     | id=42
            MINIMAL | UPDATE t SET v = -1 WHERE k = 42     | id=42
            FULL    | INSERT INTO t VALUES (500, 42, -1)   | id=500
            MINIMAL | DELETE FROM t WHERE k = 42           | id=42
            """)
    void writeToOldOwnerIsNotReplicatedAndBlocksCleanup(String image, String write, String row) {
        cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
        cluster.execute(0, "SET binlog_row_image = " + image, write);

        assertThat(cluster.createRebalancer().verify(null, false).differences())
                .extracting(RowDifference::key)
                .containsExactly(row);
        assertRejected(() -> cluster.createRebalancer().cleanup(false), "after that slot had been switched");

        assertThat(cluster.query(1, READ)).containsExactly("42");
        assertThat(cluster.createRebalancer().cleanup(true).phase()).isEqualTo(Phase.DONE);
    }

    @Test
    void externalCommitAfterCutoverBlocksCleanup() throws SQLException {
        try (Connection externalConnection = cluster.getServer(0).connect(cluster.database)) {
            externalConnection.setAutoCommit(false);
            externalConnection.createStatement().execute(WRITE);
            cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
            externalConnection.commit();
        }

        assertRejected(() -> cluster.createRebalancer().cleanup(false), "after that slot had been switched");
        assertThat(cluster.query(0, READ)).containsExactly("-1");
    }

    @Test
    void externalWriterOnNewOwnerBlocksRollback() {
        cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
        cluster.execute(1, WRITE);

        assertRejected(() -> cluster.createRebalancer().rollback(LONG_FREEZE_TIMEOUT), "wrote to t on shard s1");

        cluster.createRebalancer().rollback(IGNORE_EXTERNAL_WRITERS);
        assertThat(cluster.query(0, READ)).containsExactly("-1");
    }
}
