package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.migrator.job.RebalanceJobStore;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.Topology;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Follows the remedies of the shard, rebalance and recovery errors, and then finds every row on its owner. */
class ClusterRemediesTest extends RelayedClusterFixture {
    private static final List<Integer> ORDER_IDS =
            IntStream.rangeClosed(1, 8).boxed().toList();

    @BeforeEach
    void createCluster() {
        cluster.runAll(List.of(
                "0: CREATE TABLE orders (id INT PRIMARY KEY)",
                "0: INSERT INTO orders VALUES (1), (2), (3), (4), (5), (6), (7), (8)",
                "cluster init",
                "shard add s0 --url URL0",
                "table add orders --key id",
                "shard add s1 --url URL1"));
    }

    @AfterEach
    void checkEveryRowIsOnItsOwner() throws SQLException {
        Topology topology = store.read();
        List<Integer> ownedIds = new ArrayList<>();
        for (int server = 0; server < RelayedCluster.SERVER_COUNT; server++) {
            String shard = "s" + server;
            if (topology.getOwners().stream().anyMatch(owner -> owner.name().equals(shard))) {
                readColumn(server, "SELECT id FROM orders").stream()
                        .filter(id -> topology.getOwner(KeyType.INTEGER.slotOf(id))
                                .name()
                                .equals(shard))
                        .forEach(id -> ownedIds.add(Integer.valueOf(id)));
            }
        }
        assertThat(ownedIds).containsExactlyInAnyOrderElementsOf(ORDER_IDS);
    }

    @Test
    void resumeTakesALargerBudgetAndKeepsTheGoal() throws Exception {
        cluster.runAll(List.of("rebalance apply --hold"));
        killAfter("/jobs/", "rebalance switch --percent 50 --budget 10ms");

        cluster.runAll(List.of("rebalance resume --budget 20s"));

        Topology topology = store.read();
        assertThat(topology.getShard("s1").slots().size()).isEqualTo(4096);
        assertThat(new RebalanceJobStore(store)
                        .read(topology.getJob().id())
                        .getDesiredState()
                        .freezeTimeout())
                .isEqualTo(Duration.ofSeconds(20));
    }

    @Tag("long")
    @Test
    void remediesOfShardCommandsRetireTheHomeShard() throws SQLException {
        cluster.runAll(List.of("0: CREATE TABLE notes (id INT PRIMARY KEY)", "0: INSERT INTO notes VALUES (1)"));
        expectRejection("shard remove s0", "'shard set-home'");
        expectRejection("shard set-home s1", "rebalance first");
        cluster.runAll(List.of("rebalance apply"));
        followRemedy("shard set-home s1", "rebalance cleanup");
        cluster.runAll(List.of("1: CREATE TABLE notes (id INT PRIMARY KEY)", "1: INSERT INTO notes VALUES (2)"));

        cluster.runAll(List.of("1: " + expectRejection("shard set-home s1").replaceFirst("(?s).*there: ", "")));
        cluster.runAll(List.of("shard set-home s1 --budget 30s"));
        followRemedy("shard remove s0", "shard weight s0 0", "rebalance apply", "rebalance cleanup");
        cluster.runAll(List.of("shard remove s0"));

        assertThat(readColumn(1, "SELECT id FROM notes UNION ALL SELECT id FROM notes_old"))
                .containsExactly("1", "2");
        cluster.runAll(List.of(
                "0: " + expectRejection("shard add s2 --url URL0").replaceFirst("(?s).*identity row with: ", ""),
                "shard add s2 --url URL0"));
    }

    @Tag("long")
    @Test
    void remediesOfRebalanceCommandsLeadToTheRequestedState() throws Exception {
        killAfter("CREATE /* ringshift */ TABLE", "rebalance apply --hold");
        followRemedy("rebalance switch", "rebalance resume");
        followRemedy("rebalance cleanup", "rebalance switch");
        followRemedy("rebalance abort", "rebalance rollback");
        followRemedy("shard remove s1", "rebalance abort");
        cluster.runAll(List.of("shard remove s1", "shard add s1 --url URL1", "rebalance apply", "rebalance cleanup"));
        expectRejection("rebalance rollback", "change the weights and rebalance");

        cluster.runAll(List.of("shard weight s1 0", "rebalance apply", "rebalance cleanup"));

        assertThat(store.read().getShard("s1").slots().isEmpty()).isTrue();
    }

    @Tag("long")
    @Test
    void remediesAfterTheLossOfZooKeeperRecoverTheCluster() {
        cluster.runAll(List.of("rebalance apply", "rebalance cleanup"));
        cluster.deleteZnodes();

        expectRejection("shard list", "'cluster recover'");
        cluster.shell.run("cluster recover --yes").assertExitCode(2).assertStderrContains("--url");
        cluster.runAll(List.of("cluster init"));
        expectRejection("shard add s0 --url URL0", "'cluster recover'");
        cluster.runAll(List.of("cluster recover --url URL1", "cluster check"));

        assertThat(store.read().getOwners()).hasSize(2);
    }

    @Tag("long")
    @Test
    void rebalanceIsRerunAtOnceAfterSigkill() throws Exception {
        cluster.runAll(List.of("rebalance throttle --rows 1"));
        ShellProcessFixture shell = new ShellProcessFixture(directory);
        shell.environment.putAll(cluster.shell.environment);
        try (ShellProcessFixture.RunningProcess apply = shell.start("rebalance", "apply", "--yes")) {
            await().atMost(ShellProcessFixture.TIMEOUT)
                    .pollInterval(Duration.ofMillis(10))
                    .until(() -> !store.children("runners").isEmpty());
            apply.process().destroyForcibly().waitFor();
        }

        cluster.runAll(List.of("rebalance apply"));

        assertThat(store.read().getOwners()).hasSize(2);
    }

    @Test
    void resumeCompletesAShardRowThatAnEarlierReleaseLeftWithoutATopology() throws Exception {
        killAfter("INSERT INTO _ringshift_shard", "rebalance apply");
        cluster.runAll(List.of("1: UPDATE _ringshift_shard SET epoch = 0, topology = ''"));

        cluster.runAll(List.of("rebalance resume"));

        assertThat(store.read().getOwners()).hasSize(2);
    }

    private void killAfter(String stepText, String command) throws InterruptedException {
        assertThat(harness.killWhen(
                        steps -> steps.get(steps.size() - 1).contains(stepText),
                        () -> cluster.shell.run(command + " --yes")))
                .last()
                .asString()
                .contains(stepText);
    }

    private String expectRejection(String command, String... expectedTexts) {
        ShellProcessFixture.Result result =
                cluster.shell.run(cluster.expandUrls(command) + " --yes").assertExitCode(4);
        assertThat(expectedTexts).allSatisfy(result::assertStderrContains);
        return result.err().strip().replaceFirst(" \\[[A-Z_]+]$", "");
    }

    private void followRemedy(String rejectedCommand, String... remedy) {
        String message = expectRejection(rejectedCommand);
        for (String command : remedy) {
            assertThat(message).contains("'" + command + "'");
            cluster.runAll(List.of(command));
        }
    }
}
