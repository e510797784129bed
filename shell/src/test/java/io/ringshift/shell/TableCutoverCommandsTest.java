package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.crash.CrashHarness;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TableCutoverCommandsTest {
    @Test
    void remediesLeadFromSwappedNamesToADroppedRetiredTable(@TempDir Path directory) throws IOException, SQLException {
        Files.writeString(
                directory.resolve("job.yaml"),
                "name: job\nfrom: cluster\nto: cluster\ntables:\n  - {source: t, target: t_v2, key: id}\n");
        try (CrashHarness harness = new CrashHarness(SharedServers.zooKeeper());
                RelayedCluster cluster = new RelayedCluster(harness, directory);
                RingStore store = cluster.connectStore()) {
            RelayedCluster.getServer(1).execute("", "CREATE DATABASE " + cluster.name);
            String columns = " (id INT PRIMARY KEY)";
            cluster.runAll(List.of(
                    "0: CREATE TABLE t" + columns,
                    "0: CREATE TABLE u" + columns,
                    "1: CREATE TABLE t" + columns,
                    "1: CREATE TABLE u" + columns,
                    "0: INSERT INTO u VALUES (2)",
                    "1: INSERT INTO u VALUES (1)",
                    "cluster init",
                    "shard add s0 --url URL0",
                    "shard add s1 --url URL1",
                    "table add t --key id --modulo s0,s1",
                    "table add u --key id --modulo s0,s1"));
            store.update(current -> current.next(draft -> draft.swapNames("t", "u")));
            InProcessShell shell = cluster.shell;

            assertThat(shell.run("cluster check").out()).contains("t, u have swapped names", "table align-names");
            assertThat(shell.run("table drop u --yes").err()).contains("table align-names");
            assertThat(shell.run("table align-names").err()).contains("u to t", "Nothing was changed");
            cluster.runAll(List.of("table align-names", "table align-names"));
            assertThat(shell.run("cluster check").out()).doesNotContain("align-names");

            cluster.runAll(List.of("sync create " + directory.resolve("job.yaml"), "sync switch job --budget 5s"));
            assertThat(shell.run("table drop t_v2 --yes").err()).contains("sync remove job");
            cluster.runAll(List.of("sync remove job"));
            assertThat(shell.run("table drop t --yes").err()).contains("accepts writes");
            assertThat(shell.run("table drop t_v2").err()).contains("t_v2 on s0, t_v2 on s1", "Nothing was changed");
            cluster.runAll(List.of("table drop t_v2", "table drop t_v2"));

            assertThat(cluster.readServerState().toMap())
                    .containsEntry("server0 rows t", "[1] [2]")
                    .doesNotContainKeys("server0 table t_v2", "server1 table t_v2");
        }
    }
}
