package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.ring.Shard;
import io.ringshift.shell.ShellProcessFixture.Result;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the batch files in examples/ unmodified. */
class ExamplesTest {
    private ShellProcessFixture shell;

    @BeforeEach
    void createShell(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
    }

    private Result runExample(String example, String options) {
        List<String> arguments = new ArrayList<>(List.of(
                "-f",
                ShopDatabaseFixture.EXAMPLES.resolve(example + ".ringshift").toString()));
        arguments.addAll(List.of(options.split(" ")));
        return shell.run(arguments.toArray(String[]::new));
    }

    @Test
    void examplesResumeScaleOutRollBackAndScaleIn() {
        ShopDatabaseFixture shop = new ShopDatabaseFixture(shell);
        String servers =
                "--var db0=" + shop.getUrl(0) + " --var db1=" + shop.getUrl(1) + " --var db2=" + shop.getUrl(2);

        runExample("grow", servers).assertExitCode(4).assertStderrContains("--yes", "line 26");
        List<String> orders = shop.readOrdersAndAssertOwnership();
        shell.run("rebalance apply --hold --yes").assertExitCode(0).assertStderrContains("rebalance switch");
        runExample("grow", servers + " --yes").assertExitCode(0).assertStderrContains("rebalance cleanup");
        runExample("grow", servers).assertExitCode(0);

        List<Shard> grown = shop.readTopology().getShards();
        assertThat(grown).map(shard -> shard.slots().size()).containsExactly(4096, 4096, 8192);
        assertThat(shop.readOrdersAndAssertOwnership()).hasSize(10_000).isEqualTo(orders);

        assertThat(runExample("rollback", "--yes").assertExitCode(0).out())
                .containsSubsequence("615 of 2,457 switched", "aborted");

        assertThat(shop.readTopology().getShards()).isEqualTo(grown);
        assertThat(shop.readOrdersAndAssertOwnership()).isEqualTo(orders);

        assertThat(runExample("shrink", "--yes").assertExitCode(0).out())
                .containsPattern("before \\[(?=.*A)(?=.*B)[AB]*C{32}[AB]*]\nafter  \\[[AB]{64}]")
                .containsPattern("C +s2 +0 +50.0% +#{16} +0.0%\n");

        assertThat(shop.readTopology().getShards())
                .map(shard -> shard.slots().size())
                .containsExactly(8192, 8192);
        assertThat(shop.readOrdersAndAssertOwnership()).isEqualTo(orders);
        assertThat(shop.queryColumn(2, "SHOW TABLES LIKE 'orders'")).isEmpty();
        assertThat(shell.directory.resolve("shrink-plan.html")).content().contains("8,192 of 16,384 slots move");
        assertThat(shell.directory.resolve("shrink-done.html"))
                .content()
                .contains(": done</h1>", "8,192 of 8,192 switched")
                .containsPattern(">s2<.*>50.0%<.*>0.0%<")
                .containsPattern(">s2</td><td[^>]*>s0</td><td[^>]*>4,096<");
    }

    @Test
    void eachTypeOfTagIssuesIds() {
        List<Map<String, Object>> results =
                runExample("ids", "--json --var count=2").assertExitCode(0).parseJsonDocuments();

        List<List<?>> ids = results.stream()
                .filter(result -> result.containsKey("ids"))
                .<List<?>>map(result -> (List<?>) result.get("ids"))
                .toList();
        assertThat(ids)
                .startsWith(List.of("100000", "100001"), List.of("500000"))
                .hasSize(5);
        assertThat(Long.parseLong((String) ids.get(2).get(0)) % 16_384).isEqualTo(14_337);
        assertThat(ids.get(3)).hasSize(2).doesNotHaveDuplicates();
        assertThat((String) ids.get(4).get(0)).matches("20\\d{30}");
    }
}
