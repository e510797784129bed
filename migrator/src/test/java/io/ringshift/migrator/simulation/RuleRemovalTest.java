package io.ringshift.migrator.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Removes one rule from a scratch copy of the product, and expects the simulation or a test on real servers to notice. */
class RuleRemovalTest {
    private static final long SEEDS = Long.getLong("seeds", 20_000);

    static Stream<Rule> listRules() {
        return Stream.of(Rule.values()).filter(rule -> rule.name().matches(System.getProperty("rule", ".*")));
    }

    @ParameterizedTest
    @MethodSource("listRules")
    void ruleMatchesTheSource(Rule rule) throws Exception {
        assertThat(rule.getSourceWithoutRule()).isNotEqualTo(Files.readString(rule.getSourceFile()));
    }

    @Tag("long")
    @ParameterizedTest
    @MethodSource("listRules")
    void removingRuleFailsACheck(Rule rule, @TempDir Path tempDirectory) throws Exception {
        Path copy = Files.writeString(
                tempDirectory.resolve(rule.getSourceFile().getFileName()), rule.getSourceWithoutRule());
        String classPath = System.getProperty("java.class.path");
        assertThat(ToolProvider.getSystemJavaCompiler()
                        .run(
                                null,
                                null,
                                null,
                                "-proc:none",
                                "-encoding",
                                "UTF-8",
                                "-cp",
                                classPath,
                                copy.toString(),
                                "-d",
                                tempDirectory.toString()))
                .as("the compiler's status")
                .isZero();

        Process simulation = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:+UseSerialGC",
                        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
                        "-Djdk.virtualThreadScheduler.parallelism=1",
                        "-cp",
                        String.join(
                                File.pathSeparator,
                                tempDirectory.toString(),
                                classPath,
                                "../cluster/target/test-classes"),
                        (rule.integrationTest == null ? SimulationBatch.class : IntegrationTestLauncher.class)
                                .getName(),
                        rule.integrationTest == null ? String.valueOf(SEEDS) : rule.integrationTest)
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        String result = new String(simulation.getInputStream().readAllBytes(), UTF_8).strip();

        System.out.println(rule + ": " + result);
        // A crash would show only that the edit broke the code.
        assertThat(result)
                .matches(
                        "seed \\d+: (durability|consistency|availability|verification|progress|ids|recovery|atomicity|branches): .*|.* fails with (AssertionError|ConditionTimeoutException)");
    }
}
