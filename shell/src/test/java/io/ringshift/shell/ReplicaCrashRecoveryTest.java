package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.crash.CrashHarness;
import io.ringshift.sandbox.crash.ServerState;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** As {@link CrashRecoveryTest}, for the commands that need a replica with GTIDs. */
@Tag("long")
class ReplicaCrashRecoveryTest {
    @Test
    void replicaCommandsFinishAfterKillAtEachStep(@TempDir Path directory) throws Exception {
        List<MysqlServer> servers = MysqlServer.start(2, "--gtid-mode=ON", "--enforce-gtid-consistency=ON");
        try (MysqlServer primary = servers.get(0);
                MysqlServer replica = servers.get(1);
                CrashHarness harness = new CrashHarness(SharedServers.zooKeeper())) {
            replica.execute(
                    "",
                    ("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s',"
                                    + " SOURCE_PASSWORD = '%s', SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1")
                            .formatted(primary.host(), primary.port(), primary.user(), primary.password()),
                    "START REPLICA");
            for (String verb : List.of("add", "remove")) {
                assertThat(harness.killAfterEachStep(() -> new ReplicaScenario(harness, directory, servers, verb)))
                        .anyMatch(step -> step.endsWith("/topology"));
            }
        }
    }

    private static final class ReplicaScenario implements CrashHarness.Scenario {
        private final RelayedCluster cluster;
        private final MysqlServer primary;
        private final String command;

        ReplicaScenario(CrashHarness harness, Path directory, List<MysqlServer> servers, String verb) {
            cluster = new RelayedCluster(harness, directory);
            primary = servers.get(0);
            primary.execute("", "CREATE DATABASE " + cluster.name);
            cluster.runAll(List.of("cluster init", "shard add s0 --url " + harness.getUrl(primary, cluster.name)));
            await().atMost(ShellProcessFixture.TIMEOUT)
                    .ignoreExceptions()
                    .untilAsserted(() -> servers.get(1).execute(cluster.name, "DO 1"));
            String arguments = " s0 --url " + harness.getUrl(servers.get(1), cluster.name);
            if (verb.equals("remove")) {
                cluster.runAll(List.of("replica add" + arguments));
            }
            command = "replica " + verb + arguments;
        }

        @Override
        public void runCommand() {
            cluster.runAll(List.of(command));
        }

        @Override
        public Map<String, String> readState() throws SQLException {
            ServerState state = cluster.readServerState();
            state.addDatabase("server0", primary, cluster.name);
            cluster.normalizeState(state);
            return state.toMap();
        }

        @Override
        public void close() {
            cluster.close();
        }
    }
}
