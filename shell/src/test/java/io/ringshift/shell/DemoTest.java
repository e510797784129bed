package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.shell.ShellProcessFixture.Result;
import io.ringshift.shell.ShellProcessFixture.RunningProcess;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class DemoTest {
    private ShellProcessFixture shell;

    @BeforeEach
    void createShell(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
    }

    @Test
    void scalesOutUnderLiveWritesWithoutModifyingOtherClusters() {
        Result result = shell.run("demo --json").assertExitCode(0);

        result.assertStderrContains(
                "ringshift> rebalance apply",
                "10,922 of 16,384 slots move",
                "copy: ",
                "no difference",
                "exactly once",
                "maximum latency");
        assertThat(result.parseJson()).containsEntry("ok", true);
        int placed = (Integer) result.parseJson().get("ordersWhileGrowing");
        assertThat(placed).isPositive();
        assertThat((Integer) result.parseJson().get("orders")).isGreaterThan(100_000 + placed);
        assertNoTempFilesOrProcesses();
        shell.run("ring show").assertExitCode(4).assertStderrContains("There is no cluster");
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    @Tag("long")
    void cleansUpFilesAndProcessesAfterCtrlC() {
        try (RunningProcess demo = shell.startInTerminal("demo")) {
            demo.awaitText("copy: ");
            assertThat(shell.getTempDirectory()).isNotEmptyDirectory();
            demo.typeKeys("\003");
            demo.awaitExit().assertExitCode(130);
            assertNoTempFilesOrProcesses();
        }
    }

    private void assertNoTempFilesOrProcesses() {
        String tempDirectory = shell.getTempDirectory().toString();
        await().untilAsserted(() -> {
            assertThat(shell.getTempDirectory()).isEmptyDirectory();
            assertThat(ProcessHandle.allProcesses()
                            .map(process -> process.info().commandLine().orElse("")))
                    .noneMatch(line -> line.contains(tempDirectory));
        });
    }
}
