package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.crash.CrashHarness;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Sync jobs outlive ZooKeeper, and resume in the direction that they had. */
class SyncRecoveryTest {
    private static final String CATCH_UP = "sync run job --until caught-up";

    private final MysqlServer server = SharedServers.mysql(0);
    private final CrashHarness harness = new CrashHarness(SharedServers.zooKeeper());

    @TempDir
    Path directory;

    private RelayedCluster cluster;
    private String source;
    private String target;

    @BeforeEach
    void createSource() {
        cluster = new RelayedCluster(harness, directory);
        source = cluster.name + "_source";
        target = cluster.name + "_target";
        server.execute("", "CREATE DATABASE " + source);
        server.execute(source, "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)");
        run("cluster init");
    }

    @AfterEach
    void close() {
        cluster.close();
        harness.close();
    }

    private void run(String... lines) {
        cluster.runAll(List.of(lines));
    }

    private String getUrl(String database) {
        return harness.getUrl(server, database);
    }

    private Path writeJob(String from, String to, String rest) throws IOException {
        return Files.writeString(
                directory.resolve("job.yaml"), "name: job\nfrom: " + from + "\nto: " + to + "\n" + rest);
    }

    private void createJob() throws IOException {
        run("sync create " + writeJob(getUrl(source), getUrl(target), "tables: {source: t}"));
    }

    private Path exportCluster() {
        Path file = directory.resolve("export.json");
        run("cluster export --out " + file);
        return file;
    }

    private void loseZooKeeperAndRecover(String options) {
        cluster.deleteZnodes();
        run("cluster recover " + options);
    }

    private void assertPhase(String phase) {
        assertThat(cluster.shell.runSuccessfully("sync status job --json").out())
                .containsIgnoringCase('"' + phase + '"');
    }

    private List<Integer> readIds(String database, String table) throws SQLException {
        try (Connection connection = server.connect(database);
                Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery("SELECT id FROM " + table + " ORDER BY id")) {
            List<Integer> ids = new ArrayList<>();
            while (rows.next()) {
                ids.add(rows.getInt(1));
            }
            return ids;
        }
    }

    private void assertBothHave(Integer... ids) throws SQLException {
        assertThat(readIds(source, "t")).as("source").containsExactly(ids);
        assertThat(readIds(target, "t")).as("target").containsExactly(ids);
    }

    @Test
    void jobIsRecoveredFromAShardInEveryPhase() throws Exception {
        run("shard add s0 --url URL0");
        createJob();
        loseZooKeeperAndRecover("--url URL0");
        assertPhase("created");

        run(CATCH_UP);
        server.execute(source, "ALTER TABLE t ADD v INT", "INSERT INTO t (id) VALUES (3)");
        loseZooKeeperAndRecover("--url URL0");
        assertPhase("following");
        run(CATCH_UP);
        assertBothHave(1, 2, 3);

        run("sync switch job");
        server.execute(target, "INSERT INTO t (id) VALUES (4)", "DELETE FROM t WHERE id = 1");
        loseZooKeeperAndRecover("--url URL0");
        assertPhase("switched");
        run(CATCH_UP);
        assertBothHave(2, 3, 4);

        run("sync rollback job");
        server.execute(source, "INSERT INTO t (id) VALUES (5)");
        loseZooKeeperAndRecover("--url URL0");
        assertPhase("following");
        run(CATCH_UP);
        assertBothHave(2, 3, 4, 5);
    }

    @Test
    void exportFromBeforeTheCutoverRecoversTheNewDirectionAndNoRemovedJob() throws Exception {
        createJob();
        run(CATCH_UP);
        Path export = exportCluster();
        run("sync switch job");
        server.execute(target, "INSERT INTO t VALUES (3)");

        loseZooKeeperAndRecover("--from " + export);
        assertPhase("switched");
        run("sync repair job");
        assertBothHave(1, 2, 3);

        run("sync remove job");
        loseZooKeeperAndRecover("--from " + export);
        assertThat(cluster.shell.run("sync status job").err()).contains("no sync job");
    }

    @Test
    void creatingTheJobAgainLeadsToARecoveryWithoutShardOrExport() throws Exception {
        createJob();
        run("sync switch job");
        server.execute(target, "INSERT INTO t VALUES (3)");
        cluster.deleteZnodes();

        assertThat(cluster.shell
                        .run("cluster recover --yes --url " + getUrl(source))
                        .err())
                .contains("'cluster init'");
        run("cluster init");
        assertThat(cluster.shell
                        .run("sync create --yes " + directory.resolve("job.yaml"))
                        .err())
                .contains("'cluster recover --url URL'")
                .doesNotContainPattern("(?i)\\bempty");
        run("cluster recover --url " + getUrl(source), "sync rollback job");
        server.execute(source, "INSERT INTO t VALUES (4)");
        run(CATCH_UP);
        assertBothHave(1, 2, 3, 4);
    }

    @Test
    void zooKeeperFromBeforeTheCutoverCannotRunTheJobUntilItIsRecovered() throws Exception {
        createJob();
        run(CATCH_UP);
        try (RingStore store = cluster.connectStore()) {
            byte[] oldNode = store.call(zk -> zk.getData().forPath(store.path("syncs/job")));
            run("sync switch job");
            store.call(zk -> zk.setData().forPath(store.path("syncs/job"), oldNode));
        }
        server.execute(target, "INSERT INTO t VALUES (3)");

        for (int attempt = 0; attempt < 2; attempt++) {
            ShellProcessFixture.Result repair = cluster.shell.run("sync repair job --yes");
            assertThat(readIds(target, "t")).containsExactly(1, 2, 3);
            assertThat(repair.err()).contains("missed a cutover", "'cluster recover'");
        }
        run("cluster recover", CATCH_UP);
        assertBothHave(1, 2, 3);
    }

    @Test
    void jobWhoseDirectionCannotBeConfirmedIsNotRestored() throws Exception {
        String account = SharedServers.uniqueName("account");
        server.execute(
                "",
                "CREATE USER " + account + " IDENTIFIED BY '" + server.password() + "'",
                "GRANT ALL ON *.* TO " + account);
        run(
                "sync create "
                        + writeJob(
                                server.url(source).replace(server.user() + "@", account + "@"),
                                server.url(target).replace(server.user() + "@", account + "@"),
                                "tables: {source: t}"),
                CATCH_UP);
        Path export = exportCluster();
        run("sync switch job");
        cluster.deleteZnodes();

        server.execute("", "ALTER USER " + account + " ACCOUNT LOCK");
        ShellProcessFixture.Result unreachable = cluster.shell.run("cluster recover --yes --from " + export);
        assertThat(unreachable.code()).isNotZero();
        assertThat(unreachable.err()).contains("Sync job job", "confirmed its direction");

        // Release 0.1.0 leaves no backup when it switches.
        server.execute("", "ALTER USER " + account + " ACCOUNT UNLOCK");
        server.execute(source, "RENAME TABLE _ringshift_sync_jobs TO _backup");
        server.execute(target, "DROP TABLE _ringshift_sync_jobs");
        assertThat(cluster.shell.run("cluster recover --yes --from " + export).err())
                .contains("write-blocked");
        assertThat(cluster.shell.run("sync status job").err()).contains("no sync job");

        server.execute(source, "RENAME TABLE _backup TO _ringshift_sync_jobs");
        run("cluster recover --from " + export);
        assertPhase("switched");
    }

    @Test
    void interruptedCopyResumes() throws Exception {
        run("shard add s0 --url URL0");
        createJob();
        harness.killWhen(
                steps -> steps.stream().anyMatch(step -> step.matches("(?s).*CREATE TABLE IF NOT EXISTS `t`.*")),
                () -> run(CATCH_UP));
        loseZooKeeperAndRecover("--url URL0");
        server.execute(source, "INSERT INTO t VALUES (3)");
        run(CATCH_UP);
        assertBothHave(1, 2, 3);
    }

    @Test
    void twoWayJobKeepsTheUnreplicatedWritesOfBothSides() throws Exception {
        run("sync create " + writeJob(getUrl(source), getUrl(target), "two-way: true\ntables: {source: t}"), CATCH_UP);
        Path export = exportCluster();
        server.execute(source, "INSERT INTO t VALUES (3)");
        server.execute(target, "INSERT INTO t VALUES (4)", "DELETE FROM t WHERE id = 1");
        loseZooKeeperAndRecover("--from " + export);
        run(CATCH_UP);
        assertBothHave(2, 3, 4);
    }

    @Test
    void jobWithinTheClusterIsRecoveredAfterItsCutover() throws Exception {
        run(
                "0: CREATE TABLE t (id INT PRIMARY KEY)",
                "0: INSERT INTO t VALUES (1), (2)",
                "shard add s0 --url URL0",
                "table add t --key id",
                "shard add s1 --url " + getUrl(target),
                "rebalance apply",
                "rebalance cleanup");
        run("sync create " + writeJob("cluster", "cluster", "tables: {source: t, target: t2, key: id}"), CATCH_UP);
        Path export = exportCluster();
        run("sync switch job", "sql 'INSERT INTO t VALUES (3)'");

        loseZooKeeperAndRecover("--from " + export);
        assertPhase("switched");
        run(CATCH_UP);
        for (String table : List.of("t", "t2")) {
            assertThat(readIds(
                            cluster.name, "(TABLE " + table + " UNION ALL TABLE " + target + "." + table + ") shards"))
                    .as(table)
                    .containsExactly(1, 2, 3);
        }
    }

    @Test
    @Tag("long")
    void cutoverIsFinishedWhenZooKeeperIsLostAfterAnyStep() throws Exception {
        createJob();
        run(CATCH_UP);
        Path export = exportCluster();
        List<Integer> expectedIds = new ArrayList<>(List.of(1, 2));
        int stepCount =
                harness.killWhen(steps -> false, () -> run("sync switch job")).size();
        for (int step = 1; step <= stepCount; step++) {
            boolean toTarget = step % 2 == 0;
            String command = toTarget ? "sync switch job" : "sync rollback job";
            expectedIds.add(100 + step);
            server.execute(toTarget ? source : target, "INSERT INTO t VALUES (" + (100 + step) + ")");
            harness.killAfterStep(step, () -> run(command));
            loseZooKeeperAndRecover("--from " + export);
            run(command);
            assertBothHave(expectedIds.toArray(Integer[]::new));
        }
    }
}
