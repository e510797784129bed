package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.base.Splitter;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Runs commands as an operator does: through the launcher, each in a new JVM with its default options. */
final class ShellLauncher {
    private static final Pattern STEP = Pattern.compile("([a-z]+)(\\.\\.\\.|: [0-9,]+ rows?\\b).*");

    /** Step name for the time before a command reports its first step. */
    static final String START = "start";

    private final BenchEnvironment environment;
    private final String javaOptions;

    /**
     * A command that has succeeded.
     *
     * @param steps what each step cost, in their order
     */
    record CommandResult(Map<String, Object> result, TimeUsage total, Map<String, TimeUsage> steps) {
        /** Returns the duration that the command itself reported for {@code phase}. */
        double getPhaseSeconds(String phase) {
            return ((Number) Objects.requireNonNull(
                            ((Map<?, ?>) Objects.requireNonNull(result.get("seconds"))).get(phase)))
                    .doubleValue();
        }

        long getLongField(String field) {
            return ((Number) Objects.requireNonNull(result.get(field))).longValue();
        }

        TimeUsage sumSteps(String... names) {
            return Stream.of(names)
                    .map(name -> steps.getOrDefault(name, TimeUsage.NONE))
                    .reduce(TimeUsage.NONE, TimeUsage::plus);
        }
    }

    ShellLauncher(BenchEnvironment environment) {
        this(environment, "");
    }

    ShellLauncher(BenchEnvironment environment, String javaOptions) {
        this.environment = environment;
        this.javaOptions = javaOptions;
    }

    /** The tests have no launcher, and the shell on their class path. */
    ProcessBuilder createProcessBuilder(String line) {
        String launcher = System.getenv("RINGSHIFT_LAUNCHER");
        ProcessBuilder builder = launcher == null
                ? Subprocesses.createJvmBuilder(environment, "io.ringshift.shell.Main")
                : new ProcessBuilder(launcher);
        builder.command().addAll(Splitter.on(' ').splitToList(line));
        builder.environment().putAll(environment.getPasswords());
        builder.environment()
                .putAll(Map.of(
                        "RINGSHIFT_ZK",
                        environment.getZooKeeperAddress(),
                        "RINGSHIFT_CLUSTER",
                        environment.getClusterName()));
        builder.environment()
                .merge(
                        "RINGSHIFT_JAVA_OPTS",
                        javaOptions,
                        (existingOptions, extraOptions) -> existingOptions + " " + extraOptions);
        return builder.redirectErrorStream(false);
    }

    CommandResult run(String line) {
        return run(line, step -> {});
    }

    /**
     * Runs {@code line}, and calls {@code onStep} with the name of each step as it begins. The command does not wait
     * for the callback.
     */
    CommandResult run(String line, Consumer<String> onStep) {
        try {
            Path result = Files.createTempFile("ringshift-bench-", ".json");
            try {
                return run(
                        createProcessBuilder(line + " --json --yes").redirectOutput(result.toFile()), result, onStep);
            } finally {
                Files.delete(result);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private CommandResult run(ProcessBuilder builder, Path result, Consumer<String> onStep) throws IOException {
        double before = TimeUsage.getExitedChildrenCpuSeconds();
        TimeUsage start = environment.readClocks(0);
        Process process = builder.start();
        Map<String, TimeUsage> steps = new LinkedHashMap<>();
        String step = START;
        TimeUsage stepStart = start;
        StringBuilder messages = new StringBuilder();
        try (BufferedReader lines = process.errorReader(UTF_8)) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                Matcher progress = STEP.matcher(line);
                if (!progress.matches()) {
                    messages.append('\n').append(line);
                } else if (!progress.group(1).equals(step)) {
                    double cpuSeconds = TimeUsage.getCpuSeconds(Optional.of(process.toHandle()));
                    TimeUsage now =
                            environment.readClocks(Double.isNaN(cpuSeconds) ? stepStart.toolCpuSeconds() : cpuSeconds);
                    steps.merge(step, now.minus(stepStart), TimeUsage::plus);
                    step = progress.group(1);
                    stepStart = now;
                    onStep.accept(step);
                }
            }
            if (Subprocesses.waitForExit(process) != 0) {
                throw RingshiftException.failed(
                        ErrorCode.INTERNAL_ERROR,
                        "A shell command exited with code " + process.exitValue() + "." + messages);
            }
        } finally {
            process.destroyForcibly();
        }
        TimeUsage end = environment.readClocks(TimeUsage.getExitedChildrenCpuSeconds() - before);
        steps.merge(step, end.minus(stepStart), TimeUsage::plus);
        return new CommandResult(JSON.std.mapFrom(result.toFile()), end.minus(start), steps);
    }
}
