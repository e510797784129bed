package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.ringshift.shell.ShellProcessFixture.Result;
import io.ringshift.shell.ShellProcessFixture.RunningProcess;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class RebalanceTest {
    private ShellProcessFixture shell;
    private ShopDatabaseFixture shop;

    @BeforeEach
    void loadShop(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
        shop = new ShopDatabaseFixture(shell);
    }

    @Test
    void whatIfPlanLeavesTopologyUnchanged() {
        long epoch = shop.initializeCluster(1).readTopology().getEpoch();

        Result plan = shell.run("rebalance plan --add s1 --add s2:2 --json")
                .assertExitCode(0)
                .assertStderrContains("what-if");

        assertThat(plan.parseJson()).containsEntry("movedSlots", 12_288);
        assertThat(plan.getJsonList("moves"))
                .allSatisfy(move -> assertThat(move).containsKeys("rows", "bytes"))
                .extracting("from", "to", "slots")
                .containsExactlyInAnyOrder(tuple("s0", "s1", 4096), tuple("s0", "s2", 8192));
        assertThat(shop.readTopology().getEpoch()).isEqualTo(epoch);
    }

    @Test
    @Tag("long")
    void reportRequiresPlanOrJobAndDoesNotOverwritePlan() {
        shop.initializeCluster(1);
        shell.run("rebalance plan --add s1 --by bytes --out p.json").assertExitCode(0);
        String plan = ShellProcessFixture.readFile(shell.directory.resolve("p.json"));

        shell.run("rebalance report --out r.html")
                .assertExitCode(4)
                .assertStderrContains("no rebalance", "--plan FILE");
        shell.run("rebalance report --plan p.json --out ./p.json")
                .assertExitCode(2)
                .assertStderrContains("overwrite");
        shell.run("rebalance report --plan p.json --out absent/r.html")
                .assertExitCode(2)
                .assertStderrContains("cannot be written");
        shell.environment.remove("RINGSHIFT_ZK");
        shell.run("rebalance report --plan p.json --out r.html").assertExitCode(0);

        assertThat(shell.directory.resolve("p.json")).hasContent(plan);
        assertThat(shell.directory.resolve("r.html")).content().contains("(what-if)", "(hypothetical)", ">0 B<");
    }

    @Test
    @Tag("long")
    void corruptRowIsReportedAndBlocksCutoverUntilRepaired() {
        List<String> orders = shop.initializeCluster(2).readOrdersAndAssertOwnership();
        Result held = shell.run("rebalance apply --hold --yes --json")
                .assertExitCode(0)
                .assertStderrContains("copy: ");
        assertThat(held.parseJson())
                .containsEntry("phase", "held")
                .containsKeys("job", "rowsCopied", "longestFreezeMillis");
        assertThat(held.getJsonObject("seconds")).containsOnlyKeys("copy", "follow", "verify");
        String id = shop.queryColumn(1, "SELECT MAX(id) FROM orders").get(0);
        shop.getServer(1).execute(shop.database, "UPDATE orders SET total = total + 0.01 WHERE id = " + id);

        assertThat(shell.run("verify").assertExitCode(3).out()).containsPattern("orders +id=" + id + " +changed +s1");
        for (String line : List.of("verify --json", "rebalance switch --yes --json")) {
            Result result = shell.run(line).assertExitCode(3).assertStderrContains("verify --repair");
            assertThat(result.parseJson()).containsEntry("ok", false).containsKey("rowsChecked");
            assertThat(result.getJsonList("differences"))
                    .extracting("table", "key", "kind")
                    .containsExactly(tuple("orders", "id=" + id, "changed"));
        }
        assertThat(shop.readTopology().getShard("s1").slots().size()).isZero();

        shell.run("verify --repair").assertExitCode(4).assertStderrContains("--yes");
        shell.runWithInput("verify --repair\nverify\nrebalance switch\nrebalance cleanup\n", "--yes")
                .assertExitCode(0);
        assertThat(shop.readTopology().getOwners()).hasSize(2);
        assertThat(shop.readOrdersAndAssertOwnership()).isEqualTo(orders);
    }

    @Test
    @Tag("long")
    void cutoverCleanupRollbackAndAbortRequireConfirmation() {
        List<String> orders = shop.initializeCluster(2).readOrdersAndAssertOwnership();
        shell.run("rebalance apply --hold --yes").assertExitCode(0);

        assertThat(runWithConfirmation("rebalance switch --percent 25 --budget 2s")
                        .parseJson())
                .containsEntry("slotsSwitched", 2048);
        assertThat(runWithConfirmation("rebalance switch").parseJson()).containsEntry("phase", "switched");
        shell.run("rebalance cleanup").assertExitCode(4).assertStderrContains("--yes");
        assertThat(runWithConfirmation("rebalance rollback").parseJson()).containsEntry("slotsSwitched", 0);
        assertThat(runWithConfirmation("rebalance abort").parseJson()).containsEntry("phase", "aborted");

        assertThat(shop.readTopology().getOwners()).hasSize(1);
        assertThat(shop.readOrdersAndAssertOwnership()).isEqualTo(orders);
    }

    @Test
    @Tag("long")
    void throttledRebalanceIsMonitoredPausedAndResumedFromAnotherProcess() {
        List<String> orders = shop.initializeCluster(2).readOrdersAndAssertOwnership();
        shell.run("rebalance throttle --rows 0").assertExitCode(2).assertStderrContains("off");
        Result rejected = shell.run("rebalance throttle --watch mysql://admin:hunter2@127.0.0.1:"
                + shop.getServer(1).port() + "/shop");
        assertThat(rejected.assertExitCode(2).err()).doesNotContain("hunter2");
        assertThat(shell.run("rebalance throttle --rows 20 --bytes 1.5MB --max-threads OFF --json")
                        .assertExitCode(0)
                        .parseJson())
                .containsEntry("rowsPerSecond", 20)
                .containsEntry("bytesPerSecond", 1_500_000)
                .containsEntry("maxLagMillis", 10_000)
                .containsEntry("maxThreads", null);

        try (RunningProcess move = shell.start("rebalance", "apply", "--yes")) {
            move.awaitText("waiting: The limit is 20 rows a second");
            shell.run("rebalance wait --timeout 1s")
                    .assertExitCode(1)
                    .assertStderrContains("20 rows a second", "Timed out after");
            assertThat(shell.run("rebalance pause --json").assertExitCode(0).parseJson())
                    .containsEntry("paused", true);
            move.awaitExit().assertExitCode(130).assertStderrContains("Paused", "rebalance resume");
        }

        shell.runWithInput("rebalance throttle --reset\nrebalance resume\nrebalance wait\nrebalance cleanup\n", "--yes")
                .assertExitCode(0);
        assertThat(shop.readTopology().getOwners()).hasSize(2);
        assertThat(shop.readOrdersAndAssertOwnership()).isEqualTo(orders);
    }

    private Result runWithConfirmation(String line) {
        long epoch = shop.readTopology().getEpoch();
        shell.run(line).assertExitCode(4).assertStderrContains("slots from", "--yes");
        assertThat(shop.readTopology().getEpoch()).isEqualTo(epoch);
        return shell.run(line + " --yes --json").assertExitCode(0);
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    @Tag("long")
    void terminalPromptsForConfirmationAndRedrawsProgress() {
        shop.initializeCluster(2);
        for (String answer : List.of("\r", "\003")) {
            try (RunningProcess running = shell.startInTerminal("rebalance", "apply")) {
                running.awaitText("[y/N]");
                running.typeKeys(answer);
                assertThat(running.awaitExit()
                                .assertExitCode(answer.equals("\r") ? 4 : 130)
                                .out())
                        .contains("8,192 of 16,384 slots");
            }
        }
        assertThat(shop.existsOn(1)).isFalse();

        try (RunningProcess prompt = shell.startInTerminal()) {
            prompt.awaitText("> ");
            prompt.typeKeys("rebalance apply\r");
            prompt.awaitText("[y/N]");
            assertThat(PromptTest.typeAndAwaitPrompt(prompt, "y\r"))
                    .contains("\033[?7l", "> [copy] >", "copy: ", "8,192 of 8,192 switched", "(rebalance: switched)");
        }
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    @Tag("long")
    void rebalanceResumesAfterSigterm() throws SQLException {
        List<String> orders = shop.initializeCluster(2).readOrdersAndAssertOwnership();
        shell.run("rebalance apply --hold --yes").assertExitCode(0);
        try (Connection target = shop.getServer(1).connect(shop.database);
                Statement lock = target.createStatement()) {
            lock.execute("LOCK TABLES orders WRITE");
            try (RunningProcess running = shell.start("rebalance", "apply", "--yes")) {
                shop.awaitStatement(1, "state LIKE 'Waiting for table%'");
                running.sendSignal("TERM");
                running.awaitExit().assertExitCode(143).assertStderrContains("rebalance resume");
            }
        }

        shell.runWithInput("rebalance status\nrebalance resume\nrebalance switch\nrebalance cleanup\n", "--yes")
                .assertExitCode(0);

        assertThat(shop.readTopology().getOwners()).hasSize(2);
        assertThat(shop.readOrdersAndAssertOwnership()).isEqualTo(orders);
    }
}
