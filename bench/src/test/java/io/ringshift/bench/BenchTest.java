package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.SlotSet;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BenchTest {
    private static String run(int status, String line) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        PrintStream out = new PrintStream(bytes, true, UTF_8);
        int actual = Main.run(List.of(line.split(" ", -1)), out, out);
        assertThat(actual).as(bytes.toString(UTF_8)).isEqualTo(status);
        return bytes.toString(UTF_8);
    }

    @Test
    void everyCopyToolRunsOrIsReportedAsSkipped() throws IOException {
        String report = run(0, "copy --rows 5000 --repeats 1");

        assertThat(report).contains("log_bin=1 sync_binlog=1 innodb_flush_log_at_trx_commit=1");
        // The last column is what the target logged: 5,000 rows are about a megabyte.
        String timed = " +[0-9. -]+ 1\\.\\d\\n";
        assertThat(report).containsPattern("ringshift copy" + timed);
        for (String peer : List.of("mysqldump \\| mysql", "mydumper \\+ myloader")) {
            assertThat(report).containsPattern(peer + timed + "|Skipped " + peer + ": \\w+ is not installed");
        }
    }

    @Test
    void verificationDetectsWrongValueExtraRowAndMissingIndex() throws IOException {
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.THIRD, true, false)) {
            environment.populateSources(List.of(SyntheticTable.orders("orders", 300)), 1);
            Map<String, SlotSet> slots = environment.resetCluster();
            ExpectedTableContents contents = new ExpectedTableContents(environment, slots);
            new ShellLauncher(environment).run("rebalance apply --hold");
            AdminConnection target = environment.getTargets().get(0).connection();
            assertThat(target.queryLong("SELECT COUNT(*) FROM orders")).isBetween(70L, 130L);

            for (String corruptingSql : List.of(
                    "UPDATE orders SET sku = NULL LIMIT 1",
                    "INSERT INTO orders (id, user_id) VALUES (0, 0)",
                    "DROP INDEX by_sku ON orders")) {
                contents.verifyTargets("the rebalance");
                target.update("START TRANSACTION");
                target.update(corruptingSql);
                assertThatThrownBy(() -> contents.verifyTargets(corruptingSql)).hasMessageContaining("orders on s1");
                target.update("ROLLBACK");
            }
        }
    }

    @Test
    @Tag("long")
    void everyClientRunsEveryWorkloadWithSameResult() throws IOException {
        String report = run(0, "driver --rounds 1 --percent 1");

        for (String clientName : List.of("HikariCP", "ringshift", "ShardingSphere")) {
            assertThat(report.lines().filter(line -> line.matches("  " + clientName + "( +[0-9.]+){2}")))
                    .hasSize(7);
        }
    }

    @Test
    @Tag("long")
    void transfersAreTimedAndVerified() throws IOException {
        assertThat(run(0, "transactions --rounds 1 --transfers 10 --warm-up 10 --threads 2"))
                .contains(
                        "sync_binlog=1 innodb_flush_log_at_trx_commit=1", "TLS on", "UPDATE ", "the total is unchanged")
                .containsPattern("commit( +[0-9.]+){3} ")
                .containsPattern("2 threads.*\\n  ringshift( +\\d+){2}\\n  ShardingSphere( +\\d+){2}\\n");
    }

    @Test
    @Tag("long")
    void everyProxyRunsBothWorkloadsOverTls() throws IOException {
        String report = run(0, "proxy --tls on --rows 10000 --threads 2 --rounds 1 --seconds 1 --warm-up 1");

        assertThat(report).contains("TLS on", "each server had its initial row count");
        // LOCAL mode runs only the workload with transactions.
        Map.of("ringshift", 2, "HAProxy, one server", 2, "ShardingSphere XA", 2, "ShardingSphere LOCAL, not atomic", 1)
                .forEach((title, expectedLineCount) -> assertThat(
                                report.lines().filter(line -> line.matches("  " + title + "( +[0-9.]+){5}")))
                        .as(report)
                        .hasSize(expectedLineCount));
    }

    @Test
    @Tag("long")
    void unpooledScatterReadMatchesServerChecksum() throws IOException {
        assertThat(run(0, "driver --case heap --percent 2 --pool off")).contains("200,000 rows", "every row, sorted");
    }

    @Test
    @Tag("long")
    void everyKindOfIdIsTimedOnOneThreadAndOnTwo() throws IOException {
        String report = run(0, "ids --rounds 1 --millis 20");

        for (String kind : List.of("segment", "CosId, step 10,000", "slotted", "snowflake", "dated")) {
            assertThat(report.lines().filter(line -> line.matches("  " + kind + " +[0-9.]+ .*")))
                    .hasSize(2);
        }
    }

    @Tag("long")
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
    follow --rows 1000 --transactions 100 --repeats 1 | speedup over replica +[0-9.]+ \\(
    verify --rows 1000 --repeats 1                    | per row read +[0-9.]+ \\(
    live --rows 1000 --seconds 1 --switches 2         | (?s)of normal.*p80.*2 cutovers.*each of its writes is stored exactly once
    outage --rounds 1 --seconds 1                     | (?s)killed +[0-9.]+ \\(.*SIGSTOP +[0-9.]+ \\(
    shell --repeats 1                                 | 1000 shards +[0-9.]+ \\(
    shapes --case fourth --rows 2000                  | fourth +[45]\\d\\d( +[0-9.]+){10}
    copy --rows 2000 --layout serving --repeats 1     | mysql +[0-9.]+ \\(
    """)
    void rebalanceBenchmarkVerifiesResultAndPrintsReport(String line, String expectedPattern) throws IOException {
        assertThat(run(0, line)).containsPattern(expectedPattern);
    }

    @Test
    @Tag("long")
    void everyKindOfIdIsTimedOverHttp() throws IOException {
        String report = run(0, "http --rounds 1 --millis 20");

        for (String kind : List.of("empty handler", "segment", "slotted, by key", "snowflake", "dated, by key")) {
            assertThat(report).containsPattern(kind + " +[0-9,]+ ");
        }
    }

    @Test
    @Tag("long")
    void syncJobIsTimedWithAndWithoutTransform() throws IOException {
        assertThat(run(0, "sync --rows 2000 --repeats 1"))
                .containsPattern("plain( +[0-9.]+){3}\\ntransform( +[0-9.]+){3}");
    }

    @Test
    @Tag("long")
    void everyDeliveryModeDeliversEachMessageOnce() throws IOException {
        String report = run(0, "outbox --rounds 1 --messages 100 --history 3000 --seconds 1");

        for (DeliveryHarness.DeliveryMode mode : DeliveryHarness.DeliveryMode.values()) {
            assertThat(report.lines().filter(line -> line.matches("  " + mode.title + " +[0-9,]+ \\(.*")))
                    .hasSize(
                            mode == DeliveryHarness.DeliveryMode.HANDLER || mode == DeliveryHarness.DeliveryMode.BATCH
                                    ? 4
                                    : 3);
        }
        assertThat(report)
                .contains("With 3,000 deduplication records")
                .containsPattern("200 messages at .* p50 [0-9.]+ ms, p99");
    }

    @Test
    @Tag("long")
    void outboxVerificationDetectsMissingOrDuplicateEffect() throws Exception {
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.SPLIT, true, false)) {
            AccountsFixture accounts = new AccountsFixture(environment, 100);
            try (Poller poller = new Poller(environment, accounts)) {
                List<Credit> credits = accounts.generateCredits(20);
                poller.applyEffectsOnly(Credit.Effect.INSERT, credits.subList(1, 20));
                assertThatThrownBy(() -> accounts.verifyCredits("a loss", Credit.Effect.INSERT, credits))
                        .hasMessageContaining("entries on s");

                poller.applyEffectsOnly(Credit.Effect.UPDATE, credits);
                accounts.verifyCredits("all", Credit.Effect.UPDATE, credits);
                poller.applyEffectsOnly(Credit.Effect.UPDATE, credits.subList(0, 1));
                assertThatThrownBy(() -> accounts.verifyCredits("a repeat", Credit.Effect.UPDATE, List.of()))
                        .hasMessageContaining("accounts on s");
            }
        }
    }

    @Test
    @Tag("long")
    void debeziumWritesTheSameRecords() throws IOException {
        assertThat(run(0, "sync-kafka --rows 5000 --repeats 1"))
                .contains("Both wrote the same", "streaming, whole process");
    }

    @Test
    void clientClassPathsAreIsolated() throws IOException {
        assertThat(ClassPaths.getHikariClassPath())
                .contains("HikariCP", "mysql-connector-j")
                .doesNotContain("guava", "router");
        assertThat(ClassPaths.getRingshiftClassPath())
                .contains("router", "caffeine", "zookeeper")
                .doesNotContain("migrator", "sandbox", "spring", "shardingsphere");
    }

    @ParameterizedTest
    @CsvSource({
        "cpoy, Unknown benchmark 'cpoy'",
        "copy --rwos 1000, Unknown option --rwos",
        "copy --rows, with a value",
        "copy --rows many, must be an integer",
        "scale --case huge, must be one of",
        "'proxy --peers haproxy,nginx', shardingsphere-local"
    })
    void reportsUsageErrors(String line, String message) throws IOException {
        assertThat(run(2, line)).contains(message);
    }
}
