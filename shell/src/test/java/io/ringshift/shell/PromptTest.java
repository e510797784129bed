package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.shell.ShellProcessFixture.RunningProcess;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import org.awaitility.core.ConditionTimeoutException;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** The prompt in a real pseudo-terminal, which util-linux's script provides. */
@EnabledOnOs(OS.LINUX)
class PromptTest {
    private static final String CTRL_C = "\003";
    private static final String CTRL_D = "\004";

    private ShellProcessFixture shell;

    @BeforeEach
    void createShell(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
    }

    /** Types {@code keys} at the prompt, and returns the output up to the next prompt. */
    static String typeAndAwaitPrompt(RunningProcess prompt, String keys) {
        prompt.awaitText("> ");
        int startOffset = prompt.readScreen().length();
        prompt.typeKeys(keys);
        return awaitPrompt(prompt, startOffset);
    }

    static String awaitPrompt(RunningProcess prompt, int startOffset) {
        return await().atMost(ShellProcessFixture.TIMEOUT)
                .until(
                        () -> prompt.readScreen().substring(startOffset),
                        newOutput -> newOutput.matches("(?s).*\n.*ringshift \\S+/[^\n]*> .*"));
    }

    @Test
    void replRejectsInvalidInputAndContinuesAfterErrors() {
        try (RunningProcess prompt = shell.startInTerminal()) {
            assertThat(typeAndAwaitPrompt(prompt, "id create typo --strat 5\r")).contains("Did you mean '--start'?");
            assertThat(typeAndAwaitPrompt(prompt, "id create 'open\rend'\r")).contains("    -> ", "is not a valid tag");
            assertThat(typeAndAwaitPrompt(prompt, "id create 'a!b\\c'\r")).contains("'a!b\\c' is not a valid tag");
            assertThat(typeAndAwaitPrompt(prompt, "id cr\tgood --sta\t77\r")).contains("starts at 77");
            prompt.typeKeys(CTRL_D);
            prompt.awaitExit().assertExitCode(0);
        }
        assertThat(shell.run("id list --json").getJsonList("tags"))
                .extracting("tag")
                .containsExactly("good");
    }

    @Test
    void narrowNoColorTerminalSupportsNameCompletionAndMultilineSql() {
        new ShopDatabaseFixture(shell).initializeCluster(2);
        shell.environment.put("NO_COLOR", "1");
        try (RunningProcess prompt = shell.startInTerminal(70)) {
            awaitCompletion(prompt, "table check cust", "omers");
            awaitCompletion(prompt, "--key coun", "try");
            typeAndAwaitPrompt(prompt, CTRL_C);
            awaitCompletion(prompt, "shard weight s", "s1");
            assertThat(typeAndAwaitPrompt(prompt, "1 3\r")).contains("Shard s1 has weight 3");
            typeAndAwaitPrompt(prompt, "set country=JP\r");
            assertThat(typeAndAwaitPrompt(
                            prompt, "sql \"SELECT name\rFROM countries \\\rWHERE code = '${country}'\"\r"))
                    .contains("Japan");

            String output = typeAndAwaitPrompt(
                    prompt, "select REPEAT('東京 ', 20) a,\rCONCAT(CHAR(27 USING utf8mb4), '[2J') b;\r");

            assertThat(output).contains("\\x1b[2J").doesNotContain("\033[2J");
            assertThat(output.substring(output.lastIndexOf(';')).lines().filter(line -> line.startsWith("東京")))
                    .hasSize(2)
                    .allMatch(line -> line.replaceAll("[東京]", "..").length() <= 70);
            assertThat(prompt.readScreen())
                    .doesNotContainPattern("\033\\[[0-9;]*(3[0-8]|4[0-8]|9[0-7]|10[0-7])[0-9;]*m");
        }
    }

    /** Retries Tab, because the cluster read times out after one second on a busy machine. */
    private static void awaitCompletion(RunningProcess prompt, String keys, String expectedCompletion) {
        prompt.awaitText("> ");
        int startOffset = prompt.readScreen().length();
        prompt.typeKeys(keys + "\t");
        await().atMost(ShellProcessFixture.TIMEOUT).until(() -> {
            try {
                await().atMost(Duration.ofSeconds(5))
                        .until(() -> prompt.readScreen().substring(startOffset).contains(expectedCompletion));
                return true;
            } catch (ConditionTimeoutException e) {
                prompt.typeKeys("\t");
                return false;
            }
        });
    }

    @Test
    @Tag("long")
    void promptShowsActiveRebalanceAndWaitShowsLiveProgress() {
        new ShopDatabaseFixture(shell).initializeCluster(2);
        shell.run("rebalance throttle --rows 20").assertExitCode(0);
        try (RunningProcess move = shell.start("rebalance", "apply", "--yes")) {
            move.awaitText("waiting: The limit");
            try (RunningProcess prompt = shell.startInTerminal()) {
                await().atMost(ShellProcessFixture.TIMEOUT)
                        .until(() -> typeAndAwaitPrompt(prompt, "version\r").contains("(rebalance: copy "));
                prompt.typeKeys("rebalance wait\r");
                prompt.awaitText("[" + "A".repeat(32) + ".".repeat(32) + "]");
                prompt.awaitText("waiting: The limit is 20 rows a second");
                assertThat(prompt.readScreen()).contains("> [copy] >", "0 of 8,192 slots switched");
                shell.run("rebalance pause").assertExitCode(0);
                prompt.awaitText("(rebalance: paused)");
            }
        }
    }

    @Test
    @Tag("long")
    void promptShowsSyncJobAndCompletesItsName() {
        ShopDatabaseFixture shop = new ShopDatabaseFixture(shell).initializeCluster(1);
        shell.writeFile(
                "job.yaml", "name: archive\nfrom: cluster\nto: " + shop.getUrl(1) + "\ntables:\n  - source: orders\n");
        shell.runWithInput("id create invoices\nsync create job.yaml\n").assertExitCode(0);
        try (RunningProcess sync = shell.start("sync", "run", "archive", "--yes");
                RunningProcess prompt = shell.startInTerminal()) {
            sync.awaitText("follow");
            await().atMost(ShellProcessFixture.TIMEOUT)
                    .until(() -> typeAndAwaitPrompt(prompt, "version\r").contains("(archive: follow)"));
            awaitCompletion(prompt, "sync status arc", "hive");
            assertThat(typeAndAwaitPrompt(prompt, "\r")).contains("following");
            awaitCompletion(prompt, "id next inv", "oices");
        }
    }

    @Test
    @Tag("long")
    void unresponsiveZooKeeperDoesNotBlockRepl() throws IOException {
        try (ServerSocket unresponsiveServer = new ServerSocket(0, 5, InetAddress.getLoopbackAddress());
                RunningProcess prompt =
                        shell.startInTerminal("--zk", "127.0.0.1:" + unresponsiveServer.getLocalPort())) {
            assertThat(typeAndAwaitPrompt(prompt, "help shard weight\r")).contains("Example: shard weight", "(?)");
            assertThat(typeAndAwaitPrompt(prompt, "id next a\t --help\r")).contains("Usage: id next");
        }
    }

    @Test
    void ctrlCDiscardsLineOrInterruptsCommandWithoutExitingRepl() throws IOException {
        try (RunningProcess prompt = shell.startInTerminal();
                ServerSocket unresponsiveServer = new ServerSocket(0, 5, InetAddress.getLoopbackAddress())) {
            unresponsiveServer.setSoTimeout((int) ShellProcessFixture.TIMEOUT.toMillis());
            typeAndAwaitPrompt(prompt, "id create dropped" + CTRL_C);
            for (int round = 0; round < 2; round++) {
                int startOffset = prompt.readScreen().length();
                prompt.typeKeys("ring show --zk 127.0.0.1:" + unresponsiveServer.getLocalPort() + "\r");
                try (Socket unused = unresponsiveServer.accept()) {
                    prompt.typeKeys(CTRL_C);
                    assertThat(awaitPrompt(prompt, startOffset)).contains("error: Interrupted.");
                }
            }
            assertThat(typeAndAwaitPrompt(prompt, "id list --json\r")).contains("{\"tags\":[]}");
            prompt.typeKeys("quit\r");
            prompt.awaitExit().assertExitCode(0);
        }
    }

    @Test
    void historyExcludesPasswords() throws IOException {
        try (RunningProcess prompt = shell.startInTerminal()) {
            typeAndAwaitPrompt(prompt, "ring locate mysql://admin:hunter2@127.0.0.1/shop --tabel\r");
            typeAndAwaitPrompt(prompt, "id list --password hunter2\r");
            typeAndAwaitPrompt(prompt, "ring locate \"CREATE USER a IDENTIFIED BY 'hunter2'\"\r");
            typeAndAwaitPrompt(prompt, "hunter2\r");
            typeAndAwaitPrompt(prompt, "help ring\r");
            prompt.typeKeys(CTRL_D);
            prompt.awaitExit().assertExitCode(0);
        }
        Path history = shell.directory.resolve(".ringshift_history");
        assertThat(history).content().contains("help ring").doesNotContain("hunter2");
        assertThat(Files.getPosixFilePermissions(history)).isEqualTo(PosixFilePermissions.fromString("rw-------"));
    }
}
