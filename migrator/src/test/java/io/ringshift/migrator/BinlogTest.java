package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.IGNORE_EXTERNAL_WRITERS;
import static io.ringshift.migrator.TestCluster.LONG_FREEZE_TIMEOUT;
import static io.ringshift.migrator.TestCluster.buildFillSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.migrator.RebalanceStatus.Phase;
import io.ringshift.sandbox.SharedServers;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests how a job that is ready for cutover applies the binlog written while it was not running. */
class BinlogTest {
    private TestCluster cluster;

    @BeforeEach
    void startHeldRebalance() {
        cluster = new TestCluster(
                "CREATE TABLE t (k INT PRIMARY KEY, v INT)",
                "CREATE TABLE notes (n INT)",
                buildFillSql("t", 100, "n, n"));
        cluster.shardBy("k", "t").addShardAndDrainFirst().applyAndHold();
    }

    @AfterEach
    void close() {
        cluster.close();
    }

    private void assertCutoverPreservesAllRows() {
        assertThat(cluster.createRebalancer()
                        .switchSlots(IGNORE_EXTERNAL_WRITERS)
                        .phase())
                .isEqualTo(Phase.SWITCHED);
        assertThat(cluster.dump(1, "t")).isEqualTo(cluster.dump(0, "t"));
    }

    private void assertStopsUntilRepaired(String cause) {
        for (int attempt = 0; attempt < 2; attempt++) {
            assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS))
                    .hasMessageContainingAll(cause, "verify --repair");
        }
        assertThat(cluster.readTopology().isSplit()).isFalse();
        assertThat(cluster.createRebalancer().getStatus().problem()).contains(cause);
        assertThat(cluster.createRebalancer().verify(null, true).isSuccessful()).isTrue();
        assertCutoverPreservesAllRows();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            STATEMENT | SET binlog_format = STATEMENT; UPDATE t SET v = v + 1
            TRUNCATE  | TRUNCATE t; INSERT INTO t VALUES (1, 1)
            DROP      | CREATE TRIGGER g AFTER DELETE ON notes FOR EACH ROW DO 1; /*!50032 DROP TRIGGER g */
            ALTER     | ALTER TABLE t ADD KEY (v); UPDATE t SET v = 0
            """)
    void stopsAtUnsupportedBinlogEvent(String cause, String statements) {
        cluster.execute(0, statements.split(";"));
        assertStopsUntilRepaired(cause);
    }

    @Test
    void stopsWhenBinlogWasPurged() {
        cluster.execute(0, "UPDATE t SET v = -v", "FLUSH BINARY LOGS");
        cluster.purgeBinlogs(0);
        assertStopsUntilRepaired("purged");
    }

    @Test
    void requiresSameDdlOnSourceAndTarget() {
        cluster.execute(0, "ALTER TABLE t ADD COLUMN w INT DEFAULT 5");
        assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT))
                .hasMessageContainingAll("differs", "same change");
        cluster.execute(1, "ALTER TABLE t ADD COLUMN w INT DEFAULT 5");
        assertThat(cluster.createRebalancer().verify(null, true).isSuccessful()).isTrue();
        assertCutoverPreservesAllRows();
    }

    @Test
    void skipsIrrelevantBinlogEvents() {
        String other = SharedServers.uniqueName("other");
        cluster.getServer(0).execute("", "CREATE DATABASE " + other);
        cluster.getServer(0)
                .execute(
                        other,
                        "CREATE TABLE t (k INT)",
                        "SET binlog_format = STATEMENT",
                        "INSERT INTO t VALUES (RAND())",
                        "DROP TABLE t");
        cluster.execute(
                0,
                "UPDATE t SET v = 1 WHERE k < 50",
                "FLUSH BINARY LOGS",
                "ANALYZE TABLE t",
                "CREATE TABLE spare LIKE t",
                "CREATE VIEW seen AS SELECT * FROM t",
                "ALTER TABLE notes ADD m INT",
                "SET binlog_rows_query_log_events = ON",
                "XA START 'y'",
                "INSERT INTO notes VALUES (1, 1)",
                "XA END 'y'",
                "XA PREPARE 'y'",
                "XA COMMIT 'y'",
                "BEGIN",
                "UPDATE t SET v = 2 WHERE k < 20",
                "SAVEPOINT s",
                "DELETE FROM t",
                "ROLLBACK TO s",
                "COMMIT",
                "SET GLOBAL binlog_checksum = NONE",
                "UPDATE t SET v = 3 WHERE k < 10",
                "SET GLOBAL binlog_checksum = CRC32",
                "DELETE FROM t WHERE k = 5");
        assertCutoverPreservesAllRows();
    }

    @Test
    void replicatesTransactionLargerThanBatch() {
        cluster.execute(0, buildFillSql("t", 150_000, "n + 100, n"));
        cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS);
        String sums = "SELECT COUNT(*), SUM(k), SUM(v) FROM t";
        assertThat(cluster.queryValue(1, sums)).startsWith("150100|").isEqualTo(cluster.queryValue(0, sums));
    }

    @Test
    void replicatesOnePhaseXaAndCompressedPartialImages() {
        cluster.execute(
                0,
                "XA START 'z'",
                "UPDATE t SET v = 0 WHERE k < 30",
                "XA END 'z'",
                "XA COMMIT 'z' ONE PHASE",
                "SET binlog_transaction_compression = ON, binlog_row_image = MINIMAL",
                "UPDATE t SET k = k + 1000 WHERE k % 2 = 0",
                "REPLACE INTO t VALUES (1, -1)",
                "DELETE FROM t WHERE k % 5 = 0");

        assertCutoverPreservesAllRows();
    }

    @Test
    @Tag("long")
    void replicatesTransactionThatGrowsBinlogFilePastFourGibibytes() {
        cluster.execute(
                0,
                "CREATE TABLE ballast (n INT, body LONGBLOB)",
                "INSERT INTO ballast VALUES (0, REPEAT('x', 16000000))");
        List<String> transaction = new ArrayList<>(List.of("BEGIN", "UPDATE t SET v = 1"));
        transaction.addAll(Collections.nCopies(140, "UPDATE ballast SET n = n + 1"));
        transaction.addAll(List.of("UPDATE t SET v = v + k", "COMMIT", "DELETE FROM t WHERE k = 5"));
        cluster.execute(0, transaction.toArray(String[]::new));
        assertThat(cluster.query(0, "SHOW BINARY LOGS"))
                .anyMatch(log -> Long.parseLong(log.split("\\|", -1)[1]) > 1L << 32);

        assertCutoverPreservesAllRows();
    }

    @Test
    void positionsKeepTheirOrderPastSixDigitsAndFourGibibytes() {
        assertThat(List.of(
                        new BinlogPosition("binlog.999999", 4),
                        new BinlogPosition("binlog.999999", 5L << 30),
                        new BinlogPosition("binlog.1000000", 4)))
                .isSorted();
    }
}
