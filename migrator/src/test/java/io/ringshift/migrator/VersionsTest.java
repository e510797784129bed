package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.sandbox.MysqlServer;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Moves between versions of MySQL, on {@link ManagedServer}s. Each version is installed if need be. */
@Tag("long")
class VersionsTest {
    private static MysqlServer startServer(String version, String gtidMode) {
        return MysqlServer.startVersion(version, ManagedServer.buildServerOptions(gtidMode));
    }

    @ParameterizedTest(name = "{0} (GTIDs {1}) to {2} (GTIDs {3}), local_infile {4}")
    @CsvSource(textBlock = """
            8.0.19, OFF, 8.4, OFF, ON,  10
            8.0,    OFF, 8.0, OFF, ON,  11
            8.0,    ON,  8.4, OFF, OFF, 12
            8.4,    OFF, 9.6, ON,  ON,  13
            9.6,    ON,  8.0, ON,  OFF, 14
            9.6,    OFF, 9.6, OFF, ON,  15
            """)
    void preservesEveryValueAndKeyThroughCutoverAndRollback(
            String from, String fromGtids, String to, String toGtids, String localInfile, long seed) throws Exception {
        try (MysqlServer source = startServer(from, fromGtids);
                MysqlServer target = startServer(to, toGtids)) {
            List<MysqlServer> servers = List.of(source, target);
            target.execute("", "SET GLOBAL local_infile = " + localInfile);
            ManagedServersTest.runEveryStep(servers);

            try (TestCluster cluster = ManagedServer.createCluster(servers)) {
                RandomSchema schema =
                        new RandomSchema(cluster, seed).withEveryValue().withEveryKey();
                schema.copy();
                schema.writeAndSwitch("binlog_row_image = FULL /*!80020 , binlog_transaction_compression = ON */");
                schema.writeAndRollBack("binlog_row_image = FULL");
                schema.writeAndSwitch("binlog_row_image = MINIMAL");
                schema.cleanUp();
            }
        }
    }

    @Test
    void handlesVersionSpecificSchemaFeatures() throws IOException {
        try (MysqlServer old = startServer("8.0.19", "OFF");
                MysqlServer recent = startServer("9.6", "OFF")) {
            try (TestCluster cluster = ManagedServer.createCluster(
                    List.of(old, recent),
                    "CREATE TABLE p (k INT, n INT, PRIMARY KEY (k, n))",
                    "CREATE TABLE c (k INT PRIMARY KEY, CONSTRAINT partial FOREIGN KEY (k) REFERENCES p (k))")) {
                cluster.shardBy("k", "p")
                        .shardBy("k", "c")
                        .addShardAndDrainFirst()
                        .apply();

                assertThat(cluster.queryValue(1, "SHOW CREATE TABLE c")).contains("CONSTRAINT `partial`");
            }
            try (TestCluster cluster = ManagedServer.createCluster(
                    List.of(recent, old),
                    "CREATE TABLE t (k INT PRIMARY KEY, v VECTOR(3), w TEXT COLLATE utf8mb4_bg_0900_ai_ci)")) {
                cluster.shardBy("k", "t").addShard();

                assertThatThrownBy(cluster::apply)
                        .hasMessageContainingAll(
                                "does not support the type vector of t.v", "collation utf8mb4_bg_0900_ai_ci of t.w");
                assertThat(cluster.readTopology().getJob()).isNull();
            }
        }
    }
}
