package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TimeZone;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests that the snapshot copy and binlog replication preserve values byte for byte, with repair disabled. */
class ValuesTest {
    @AfterEach
    void restoreServers() {
        SharedServers.mysql(0).execute("", "SET GLOBAL time_zone = DEFAULT");
        SharedServers.mysql(1).execute("", "SET GLOBAL local_infile = ON, GLOBAL time_zone = DEFAULT");
    }

    @ParameterizedTest(name = "seed {0}, local_infile {1}, {2}")
    @CsvSource(delimiter = ';', textBlock = """
            1; ON;  binlog_row_image = FULL
            2; OFF; binlog_row_image = FULL
            3; ON;  binlog_row_image = MINIMAL
            4; OFF; binlog_row_image = NOBLOB
            5; ON;  binlog_transaction_compression = ON
            """)
    void preservesEveryTypeAndCharacterSet(long seed, String localInfile, String binlogSetting) {
        try (TestCluster cluster = new TestCluster()) {
            cluster.getServer(0).execute("", "SET GLOBAL time_zone = '+05:30'");
            cluster.getServer(1)
                    .execute("", "SET GLOBAL local_infile = " + localInfile + ", GLOBAL time_zone = '-08:00'");
            RandomSchema schema = new RandomSchema(cluster, seed).withEveryValue();

            schema.copy();
            schema.writeAndSwitch(binlogSetting);
        }
    }

    @Test
    void movesRowsWithEveryKeyType() {
        try (TestCluster cluster = new TestCluster()) {
            RandomSchema schema = new RandomSchema(cluster, 6).withEveryKey();

            schema.copy();
            schema.writeAndSwitch("binlog_row_image = FULL");
            schema.cleanUp();
        }
    }

    @Test
    void preservesTimestampsInDaylightSavingOverlap() {
        long dstEndEpochSecond = 1_636_264_800;
        TimeZone jvmZone = TimeZone.getDefault();
        String zone = SharedServers.uniqueName("zone");
        String seconds = "SELECT k, UNIX_TIMESTAMP(at) - " + dstEndEpochSecond + " FROM t ORDER BY 2";
        try (TestCluster cluster = new TestCluster("CREATE TABLE t (at TIMESTAMP PRIMARY KEY, k INT NOT NULL)")) {
            for (int shard = 0; shard < 2; shard++) {
                cluster.getServer(shard)
                        .execute(
                                "mysql",
                                "INSERT INTO time_zone VALUES (NULL, 'N')",
                                "INSERT INTO time_zone_name VALUES ('" + zone + "', LAST_INSERT_ID())",
                                "INSERT INTO time_zone_transition_type VALUES (LAST_INSERT_ID(), 0, -14400, 1, 'EDT'), (LAST_INSERT_ID(), 1, -18000, 0, 'EST')",
                                "INSERT INTO time_zone_transition VALUES (LAST_INSERT_ID(), 1, 0), (LAST_INSERT_ID(), "
                                        + dstEndEpochSecond + ", 1)",
                                "SET GLOBAL time_zone = '" + zone + "'");
            }
            TimeZone.setDefault(TimeZone.getTimeZone("Australia/Lord_Howe"));
            String utc = "SET time_zone = '+00:00'";
            cluster.execute(
                    0,
                    utc,
                    TestCluster.buildFillSql("t", 2, "FROM_UNIXTIME(" + dstEndEpochSecond + " - 5400 + 3600 * n), 1"));
            cluster.shardBy("k", "t", "PRIMARY").addShardAndDrainFirst().applyAndHold();
            cluster.execute(
                    0,
                    utc,
                    TestCluster.buildFillSql("t", 2, "FROM_UNIXTIME(" + dstEndEpochSecond + " - 5000 + 3600 * n), 2"),
                    "DELETE FROM t ORDER BY at LIMIT 1");

            cluster.createRebalancer().switchSlots(TestCluster.IGNORE_EXTERNAL_WRITERS);

            assertThat(cluster.query(1, seconds)).containsExactly("2|-1400", "1|1800", "2|2200");
        } finally {
            TimeZone.setDefault(jvmZone);
        }
    }

    @Test
    void jsonKeepsItsTypesThroughPartialUpdates() {
        String types = "SELECT k, JSON_TYPE(doc->'$.price'), JSON_TYPE(doc->'$.day'), doc FROM t ORDER BY k";
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (k INT PRIMARY KEY, other JSON, doc JSON, n INT, KEY ((CAST(other AS UNSIGNED ARRAY))), KEY ((n + 1)))",
                TestCluster.buildFillSql(
                        "t",
                        2,
                        "n, '[1, 2]', JSON_OBJECT('price', CAST(1.25 AS DECIMAL(8, 2)), 'day', DATE '2020-02-29', 'note', REPEAT('x', 50)), n"))) {
            cluster.shardBy("k", "t").addShardAndDrainFirst().applyAndHold();
            cluster.execute(
                    0,
                    "SET binlog_row_value_options = PARTIAL_JSON",
                    "UPDATE t SET doc = JSON_SET(doc, '$.note', 'y'), n = 9 WHERE k = 2");
            cluster.createRebalancer().switchSlots(TestCluster.IGNORE_EXTERNAL_WRITERS);

            assertThat(cluster.query(1, types))
                    .isEqualTo(cluster.query(0, types))
                    .allMatch(row -> row.contains("DECIMAL|DATE"));
            assertThat(cluster.queryValue(1, "SELECT n FROM t WHERE k = 2")).isEqualTo("9");
        }
    }

    @ParameterizedTest
    @CsvSource({"ON", "OFF"})
    @Tag("long")
    void preservesValuesNearMaxAllowedPacket(String localInfile) {
        String large = "REPEAT(x'00090a5cff', 8 * 1024 * 1024)";
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (k INT PRIMARY KEY, body LONGBLOB)", "INSERT INTO t VALUES (1, " + large + ")")) {
            cluster.getServer(1).execute("", "SET GLOBAL local_infile = " + localInfile);
            cluster.shardBy("k", "t").addShardAndDrainFirst().applyAndHold();
            cluster.execute(0, "INSERT INTO t VALUES (2, CONCAT('x', " + large + "))");
            cluster.createRebalancer().switchSlots(TestCluster.IGNORE_EXTERNAL_WRITERS);

            assertThat(cluster.dump(1, "t")).hasSize(2).isEqualTo(cluster.dump(0, "t"));
        }
    }

    @Test
    void preservesSharedEdgeCaseValues(@TempDir Path directory) throws IOException {
        Path script = SharedData.getDirectory().resolve("hard-values.sql");
        assumeTrue(Files.exists(script), "Skipped: " + script + " is absent");
        try (TestCluster cluster = new TestCluster()) {
            cluster.getServer(0)
                    .source(Files.writeString(
                            directory.resolve("load.sql"),
                            "USE " + cluster.database + ";\n" + Files.readString(script)));
            cluster.execute(0, "CALL add_hard_values(1)", "CALL add_hard_values(18446744073709551615)");
            cluster.shardBy("k", "hard_values").addShardAndDrainFirst().applyAndHold();
            cluster.execute(0, "CALL add_hard_values(2)", "UPDATE hard_values SET doc = NULL WHERE k = 1");
            cluster.createRebalancer().switchSlots(TestCluster.IGNORE_EXTERNAL_WRITERS);

            assertThat(cluster.dump(1, "hard_values")).hasSize(9).isEqualTo(cluster.dump(0, "hard_values"));
        }
    }
}
