package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SandboxException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** {@code shard set-home} beside a writer that bypasses the driver, and between a kill and the rerun. */
class SetHomeTest extends RelayedClusterFixture {
    private static final String SET_HOME = "shard set-home s1 --budget 30s --yes";

    @BeforeEach
    void createCluster() {
        cluster.runAll(List.of(
                "0: CREATE TABLE orders (id INT PRIMARY KEY)",
                "0: CREATE TABLE notes (id INT PRIMARY KEY)",
                "0: INSERT INTO notes VALUES (1)",
                "cluster init",
                "shard add s0 --url URL0",
                "table add orders --key id",
                "shard add s1 --url URL1",
                "shard weight s0 0",
                "rebalance apply",
                "rebalance cleanup"));
    }

    @Test
    void externalWriteBetweenCutoverAndRenameIsNotAcknowledged() throws Exception {
        List<Boolean> acknowledged = new ArrayList<>();

        runUntil(steps -> {
            if (acknowledged.isEmpty() && isCutOver()) {
                acknowledged.add(tryDirectInsert());
            }
            return false;
        });

        assertThat(acknowledged).containsExactly(false);
        assertThat(readColumn(1, "SELECT id FROM notes")).containsExactly("1");
        assertThat(tryDirectInsert()).isFalse();
    }

    @Test
    void rerunRetiresTheOldTablesAndNamesOneThatWasWrittenMeanwhile() throws Exception {
        runUntil(steps -> isCutOver());
        assertThat(tryDirectInsert()).isTrue();
        cluster.shell.run("cluster check").assertExitCode(1).assertStderrContains("'shard set-home s1'");
        cluster.shell.run("shard remove s0").assertExitCode(4).assertStderrContains("'shard set-home s1'");

        ShellProcessFixture.Result rerun = cluster.shell.run(SET_HOME).assertExitCode(3);

        String retiredTable = readColumn(0, "SHOW TABLES LIKE '%notes'").get(0);
        rerun.assertStderrContains(retiredTable);
        assertThat(readColumn(0, "SELECT id FROM " + retiredTable)).containsExactly("1", "2");
        assertThat(tryDirectInsert()).isFalse();
        cluster.runAll(List.of("cluster check", "shard remove s0"));
    }

    @Tag("long")
    @Test
    void killedCopyBlocksARebalanceAndIsRemovedByKeepingTheOldHome() throws Exception {
        runUntil(steps -> steps.get(steps.size() - 1).contains("COMMIT of"));
        assertThat(readColumn(1, "SELECT id FROM notes")).containsExactly("1");
        cluster.runAll(List.of("shard weight s0 1"));
        cluster.shell.run("rebalance apply --yes").assertExitCode(4).assertStderrContains("'shard set-home s1'");

        cluster.runAll(List.of("shard set-home s0", "rebalance apply"));

        assertThat(readColumn(1, "SHOW TABLES")).doesNotContain("notes");
        assertThat(readColumn(0, "SELECT id FROM notes")).containsExactly("1");
    }

    @Tag("long")
    @Test
    void rerunSucceedsOnceTheNamedPrivilegesAreGranted() throws SQLException {
        String account = cluster.name;
        cluster.runAll(List.of(
                "0: CREATE USER " + account + " IDENTIFIED BY '"
                        + RelayedCluster.getServer(0).password() + "'",
                "0: GRANT CONNECTION_ADMIN ON *.* TO " + account,
                "0: GRANT ALL ON " + cluster.name + ".* TO " + account,
                "0: REVOKE LOCK TABLES, EVENT ON " + cluster.name + ".* FROM " + account,
                "shard set-url s0 " + cluster.expandUrls("URL0").replace("admin@", account + "@")));
        try {
            for (String privilege : List.of("EVENT", "LOCK TABLES")) {
                cluster.shell.run(SET_HOME).assertExitCode(4).assertStderrContains(privilege + " on this database");
                assertThat(readColumn(1, "SHOW TABLES")).doesNotContain("notes");
                cluster.runAll(List.of("0: GRANT " + privilege + " ON " + cluster.name + ".* TO " + account));
            }

            cluster.shell.runSuccessfully(SET_HOME);

            assertThat(readColumn(1, "SELECT id FROM notes")).containsExactly("1");
        } finally {
            cluster.runAll(List.of("0: DROP USER " + account));
        }
    }

    private void runUntil(Predicate<List<String>> killCondition) throws InterruptedException {
        harness.killWhen(killCondition, () -> cluster.shell.run(SET_HOME));
    }

    private boolean isCutOver() {
        return store.read().getHomeShard().name().equals("s1");
    }

    private boolean tryDirectInsert() {
        try {
            RelayedCluster.getServer(0)
                    .execute(
                            cluster.name,
                            "SET lock_wait_timeout = 3",
                            "INSERT INTO notes SELECT MAX(id) + 1 FROM notes");
            return true;
        } catch (SandboxException e) {
            return false;
        }
    }
}
