package io.ringshift.shell;

import static java.nio.charset.StandardCharsets.UTF_16;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.shell.ShellProcessFixture.Result;
import io.ringshift.shell.ShellProcessFixture.RunningProcess;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RunnerTest {
    private ShellProcessFixture shell;

    @BeforeEach
    void createShell(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
    }

    @Test
    void unknownOptionRunsNoCommandFromArgumentsFileOrStdin() {
        String lines = "id create first\nid create second --strat 5\n";
        shell.writeFile("typo.ringshift", lines);

        shell.run("id create second --strat 5")
                .assertExitCode(2)
                .assertStderrContains("--strat", "Did you mean '--start'?");
        shell.run("-f typo.ringshift")
                .assertExitCode(2)
                .assertStderrContains("'--start'", "line 2 of typo.ringshift", "No command was run");
        shell.runWithInput(lines).assertExitCode(2).assertStderrContains("'--start'", "line 2 of standard input");

        assertThat(shell.run("--json id list").assertExitCode(0).getJsonList("tags"))
                .isEmpty();
    }

    @Test
    void batchAcceptsBomCrlfCommentsAndMixedCase() {
        shell.run("id trust-zookeeper --yes").assertExitCode(0);
        shell.writeFile(
                "saved.ringshift",
                "\uFEFF# IDs\r\n\r\n\tID Create 'a' --START=7  # why\r\n   \r\nid\u00a0next \"a\" --count 2\r\nexit\r\nid next a");

        assertThat(shell.run("-f saved.ringshift").assertExitCode(0).out()).endsWith("\n7\n8\n");
    }

    @Test
    void batchStopsAtFirstFailureAndWritesOneJsonDocumentPerCommand() {
        Result result = shell.runWithInput("id create a\n\nring show\nid create b\n", "--json");

        result.assertExitCode(4).assertStderrContains("cluster init", "line 3 of standard input");
        assertThat(result.parseJsonDocuments()).hasSize(2);
        assertThat(result.parseJsonDocuments().get(1).get("error").toString())
                .contains("code=4", "kind=refused", "line=3");
        assertThat(shell.run("id list --json").getJsonList("tags"))
                .extracting("tag")
                .containsExactly("a");
    }

    @Test
    void lineOptionOverridesInheritedOptionForThatLineOnly() {
        String lines = "id create a\nid create b --cluster " + shell.cluster + "_other\nid list --json\n";

        String out = shell.runWithInput(lines, "--cluster", shell.cluster + "_own")
                .assertExitCode(0)
                .out();

        assertThat(out).contains("\"tag\":\"a\"").doesNotContain("\"tag\":\"b\"");
    }

    @Test
    void dryRunReportsAllErrorsAndRunsNoCommand() {
        shell.run("id create invoices").assertExitCode(0);
        shell.writeFile("checked", """
                set tag=fresh
                id create ${tag}
                id next ${tag} --cont 2
                id next invoice
                id next ${tag}
                rebalance plan --out plan.json
                rebalance apply --plan plan.json
                rebalance apply --plan plam.json
                cluster export --out absent/export.json
                id next ${tga}
                """);

        Result result = shell.run("-f checked --dry-run --json")
                .assertExitCode(2)
                .assertStderrContains("4 errors", "No command was run");

        assertThat(result.getJsonList("problems")).extracting("line").containsExactly(3, 8, 9, 10);
        assertThat(result.getJsonList("warnings"))
                .singleElement()
                .asString()
                .contains("line=4", "Did you mean 'invoices'?");
        assertThat(shell.runWithInput("id create ${tag}\n", "--dry-run", "--var", "tag=fresh")
                        .assertExitCode(0)
                        .out())
                .contains("1  id create fresh", "no errors");
        assertThat(shell.runWithInput("id list\nid next invoice\n")
                        .assertExitCode(2)
                        .assertStderrContains("Did you mean 'invoices'?")
                        .out())
                .doesNotContain("fresh");
        assertThat(shell.directory.resolve("plan.json")).doesNotExist();
    }

    @Test
    void unreadableBatchIsUsageError() throws IOException {
        Files.writeString(shell.directory.resolve("wide"), "ring show\n", UTF_16);
        shell.writeFile("long", "\n".repeat(100_001));
        shell.writeFile("nested", "-f nested\n");

        assertThat(shell.run("-f absent --json").assertExitCode(2).getJsonObject("error"))
                .containsEntry("kind", "usage")
                .containsEntry("errorCode", "INVALID_FILE");
        shell.run("-f wide").assertExitCode(2).assertStderrContains("Save it as UTF-8. [INVALID_FILE]");
        shell.run("-f long").assertExitCode(2).assertStderrContains("100000 lines");
        shell.run("-f /dev/zero").assertExitCode(2).assertStderrContains("16 MiB");
        shell.run("-f nested").assertExitCode(2).assertStderrContains("cannot run another");
    }

    @Test
    void helpAndVersionNeedNoServer() {
        shell.environment.remove("RINGSHIFT_ZK");

        assertThat(shell.run("--help").assertExitCode(0).out()).contains("ring show", "--sandbox");
        assertThat(shell.run("id create --help").assertExitCode(0).out())
                .contains("Usage: id create TAG")
                .isEqualTo(shell.run("help ID create").out());
        assertThat(shell.run("--version").assertExitCode(0).out()).startsWith("ringshift ");
        shell.run("ring show").assertExitCode(2).assertStderrContains("--zk", "RINGSHIFT_ZK");
        shell.run("ring show --sandbox").assertExitCode(4).assertStderrContains("sandbox up");
    }

    @Test
    void onlyDebugShowsStackTracesAndLogs() {
        assertThat(shell.run("ring show").assertExitCode(4).err()).hasLineCount(1);
        shell.run("ring show --debug").assertStderrContains("\tat io.ringshift", "INFO org.apache");
    }

    @Test
    void brokenPipeExitsWithoutErrorMessage() {
        shell.run("id trust-zookeeper --yes").assertExitCode(0);
        shell.run("id create a").assertExitCode(0);

        Result result = shell.runShellScript("{ \"$@\" id next a --count 1000000000; echo $? >code; } | head -n 2");

        assertThat(result.out()).isEqualTo("1\n2\n");
        assertThat(result.err()).isEmpty();
        assertThat(ShellProcessFixture.readFile(shell.directory.resolve("code")))
                .isEqualTo("141\n");
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void failsWhenOutputDeviceIsFull() {
        shell.runShellScript("\"$@\" help >/dev/full")
                .assertExitCode(1)
                .assertStderrContains("Cannot write to standard output");
    }

    @ParameterizedTest
    @CsvSource({"INT, 130", "TERM, 143"})
    @EnabledOnOs(OS.LINUX)
    @Tag("long")
    void signalInterruptsCommandAndBatch(String signal, int code) throws IOException {
        try (ServerSocket unresponsiveServer = new ServerSocket(0, 5, InetAddress.getLoopbackAddress())) {
            unresponsiveServer.setSoTimeout((int) ShellProcessFixture.TIMEOUT.toMillis());
            shell.writeFile(
                    "slow", "ring show --zk 127.0.0.1:" + unresponsiveServer.getLocalPort() + "\nid create late\n");
            try (RunningProcess running = shell.start("-f", "slow", "--json");
                    Socket unused = unresponsiveServer.accept()) {
                running.sendSignal(signal);

                assertThat(running.awaitExit().assertExitCode(code).getJsonObject("error"))
                        .containsEntry("kind", "interrupted")
                        .containsEntry("code", code);
            }
        }
        assertThat(shell.run("id list --json").getJsonList("tags")).isEmpty();
    }

    @Test
    void idsIncreaseAndSequenceNeverMovesBackward() {
        shell.run("id trust-zookeeper --yes").assertExitCode(0);
        List<Map<String, Object>> documents =
                shell.runWithInput("""
        id create a --start 5
        id create a --start 5
        id next a --count 2
        id advance a 100
        id advance a 7
        id next a
        """, "--json").assertExitCode(0).parseJsonDocuments();

        assertThat(documents).map(document -> document.get("created")).startsWith(true, false);
        assertThat(documents)
                .map(document -> document.get("ids"))
                .containsSubsequence(List.of("5", "6"), List.of("100"));
        shell.run("id create a --start 6").assertExitCode(4).assertStderrContains("id advance");
    }

    @Test
    void laterCommandsUseSandboxAndItsPassword() {
        shell.environment.remove("RINGSHIFT_ZK");
        try {
            String out = shell.run("sandbox up --servers 1")
                    .assertExitCode(0)
                    .assertStderrContains("cluster init")
                    .out();
            Result status = shell.run("sandbox status --json");
            String url = ((List<?>) status.parseJson().get("servers")).get(0).toString();
            assertThat(out).contains(url);

            shell.runWithInput("cluster init\nshard add s0 --url " + url + "absent\n", "--sandbox")
                    .assertExitCode(4)
                    .assertStderrContains("has no database absent");
        } finally {
            shell.run("sandbox down").assertExitCode(0);
        }
        assertThat(shell.run("sandbox status --json").assertExitCode(0).parseJson())
                .containsEntry("running", false);
    }
}
