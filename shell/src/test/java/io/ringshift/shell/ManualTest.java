package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the manual's commands verbatim. {@link ArchiveTest} runs the build commands. */
@Tag("long")
class ManualTest {
    @Test
    void readmeCommandsShardDatabase(@TempDir Path directory) {
        ShellProcessFixture shell = new ShellProcessFixture(directory);
        ShopDatabaseFixture shop = new ShopDatabaseFixture(shell);
        List<String> before = shop.queryColumn(0, "SELECT CONCAT_WS(' ', id, user_id, total, placed_at) FROM orders");
        String lines = String.join("", Manual.readCodeBlocks("README.md", "ringshift"));
        for (int i = 0; i < 3; i++) {
            lines = lines.replace("mysql://admin@db" + i + ":3306/shop", shop.getUrl(i));
        }
        assertThat(lines).doesNotContain("@db");

        shell.runWithInput(lines, "--yes").assertExitCode(0);

        assertThat(shop.readTopology().getShards())
                .hasSize(3)
                .noneMatch(shard -> shard.slots().isEmpty());
        assertThat(shop.readOrdersAndAssertOwnership())
                .isEqualTo(before.stream().sorted().toList());
    }

    @Test
    void readmeCommandsRunTheMysqlClientThroughTheProxy(@TempDir Path directory) throws IOException {
        List<String> blocks = Manual.readCodeBlocks("README.md", "sh");
        String script = String.join("", blocks.subList(1, blocks.size()));
        try (ServerSocket freePort = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            script = script.replace("3307", String.valueOf(freePort.getLocalPort()));
        }

        assertThat(runOnSandbox(directory, script))
                .contains(Manual.readCodeBlocks("README.md", "text"))
                .contains("The proxy has stopped.", "Stopped the sandbox");
    }

    /** Runs {@code script}, which starts a sandbox, in a directory like the checkout. Returns its standard output. */
    private static String runOnSandbox(Path directory, String script) throws IOException {
        ShellProcessFixture shell = new ShellProcessFixture(directory);
        Files.createSymbolicLink(directory.resolve("examples"), ShopDatabaseFixture.EXAMPLES);
        Path client = SharedServers.mysql(0).program("mysql");
        shell.environment.put("PATH", directory + ":" + client.getParent() + ":" + System.getenv("PATH"));
        // The shell's command line has no spaces within a word.
        String launcher = "echo \"exec $* \"'\"$@\"' >ringshift; chmod +x ringshift; set -e\n";
        try {
            return shell.runShellScript(launcher + script).assertExitCode(0).out();
        } finally {
            shell.run("sandbox down");
        }
    }

    @Test
    void walkthroughDistributesOrdersAcrossFourServers(@TempDir Path directory) throws IOException {
        String out = runOnSandbox(directory, String.join("", Manual.readCodeBlocks("docs/walkthrough.md", "sh")));

        assertThat(out).contains("back on s0: 777.00", "Stopped the sandbox");
        List<Integer> counts = out.lines()
                .filter(line -> line.endsWith(" orders here"))
                .map(line -> Integer.valueOf(line.replace(" orders here", "")))
                .toList();
        assertThat(counts).hasSize(4).allSatisfy(count -> assertThat(count).isBetween(2000, 3000));
        assertThat(counts.stream().mapToInt(count -> count).sum()).isEqualTo(10_001);
    }
}
