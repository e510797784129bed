package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SharedServers;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LargeRowsTest {
    private static final String LARGE = "REPEAT('0123456789', 500000)";

    @AfterEach
    void restoreServer() {
        SharedServers.mysql(1).execute("", "SET GLOBAL local_infile = ON");
    }

    @ParameterizedTest
    @ValueSource(strings = {"ON", "OFF"})
    @Tag("long")
    void copiesEachRowOnceWhenChunkContainsLargeRow(String localInfile) {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE t (k INT PRIMARY KEY, body MEDIUMTEXT, doc JSON, place GEOMETRY)",
                "INSERT INTO t WITH RECURSIVE n (k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM n WHERE k < 200)"
                        + " SELECT k, IF(k = 150, " + LARGE + ", REPEAT('x', 10000)), NULL, POINT(k, k) FROM n")) {
            cluster.getServer(1).execute("", "SET GLOBAL local_infile = " + localInfile);
            cluster.shardBy("k", "t").addShardAndDrainFirst().applyAndHold();
            assertThat(cluster.dump(1, "t")).hasSize(200).isEqualTo(cluster.dump(0, "t"));

            // Rows with JSON are read again from their owner.
            cluster.execute(0, "UPDATE t SET doc = JSON_ARRAY(IF(k = 5, " + LARGE + ", 'small')) WHERE k < 10");
            cluster.createRebalancer().switchSlots(TestCluster.IGNORE_EXTERNAL_WRITERS);
            assertThat(cluster.dump(1, "t")).hasSize(200).isEqualTo(cluster.dump(0, "t"));
        }
    }
}
