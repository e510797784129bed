package io.ringshift.shell;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.jr.ob.JSON;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The shell as a subprocess, with a directory and a cluster of its own. */
final class ShellProcessFixture {
    static final Duration TIMEOUT = Duration.ofMinutes(10);

    final Path directory;
    final String cluster;
    final Map<String, String> environment = new HashMap<>();

    private final String classPath;

    ShellProcessFixture(Path directory) {
        this(directory, SharedServers.uniqueName("shell"), System.getProperty("java.class.path"));
    }

    private ShellProcessFixture(Path directory, String cluster, String classPath) {
        this.directory = directory;
        this.cluster = cluster;
        this.classPath = classPath;
        environment.put("RINGSHIFT_ZK", SharedServers.zooKeeper().connectString());
        environment.put("RINGSHIFT_CLUSTER", cluster);
        environment.put("RINGSHIFT_HOME", directory.resolve("state").toString());
        environment.put("LC_ALL", "C.UTF-8");
        environment.put("TERM", "xterm");
    }

    /** Returns another build of the shell, with the same directory and cluster and a copy of the environment. */
    ShellProcessFixture withClassPath(String otherClassPath) {
        ShellProcessFixture other = new ShellProcessFixture(directory, cluster, otherClassPath);
        other.environment.putAll(environment);
        return other;
    }

    record Result(int code, String out, String err) {
        Result assertExitCode(int expected) {
            assertThat(code).as("the exit code, after%n%s%s", out, err).isEqualTo(expected);
            assertThat(err).doesNotContain("\tat ", "Unexpected");
            return this;
        }

        Result assertStderrContains(String... parts) {
            assertThat(err).contains(parts);
            return this;
        }

        List<Map<String, Object>> parseJsonDocuments() {
            return out.lines()
                    .map(line -> callUnchecked(() -> JSON.std.mapFrom(line)))
                    .toList();
        }

        Map<String, Object> parseJson() {
            assertThat(parseJsonDocuments()).hasSize(1);
            return parseJsonDocuments().get(0);
        }

        @SuppressWarnings("unchecked")
        Map<String, Object> getJsonObject(String field) {
            return (Map<String, Object>) parseJson().get(field);
        }

        @SuppressWarnings("unchecked")
        List<Map<String, Object>> getJsonList(String field) {
            return (List<Map<String, Object>>) parseJson().get(field);
        }
    }

    /** A running shell process. */
    record RunningProcess(Process process, Path out, Path err) implements AutoCloseable {
        void typeKeys(String keys) {
            callUnchecked(() -> {
                process.getOutputStream().write(keys.getBytes(UTF_8));
                process.getOutputStream().flush();
                return keys;
            });
        }

        String readScreen() {
            return readFile(out) + readFile(err);
        }

        void awaitText(String text) {
            await().atMost(TIMEOUT)
                    .failFast(() -> assertThat(process.isAlive() || readScreen().contains(text))
                            .as("'%s' in%n%s", text, readScreen())
                            .isTrue())
                    .until(() -> readScreen().contains(text));
        }

        void sendSignal(String name) {
            callUnchecked(() -> new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start());
        }

        Result awaitExit() {
            await().atMost(TIMEOUT).pollInterval(Duration.ofMillis(20)).until(() -> !process.isAlive());
            return new Result(process.exitValue(), readFile(out), readFile(err));
        }

        @Override
        public void close() {
            process.descendants().forEach(ProcessHandle::destroyForcibly);
            process.destroyForcibly();
        }
    }

    /** Arguments that are separated by single spaces. */
    Result run(String line) {
        return run(line.split(" "));
    }

    Result run(String... arguments) {
        return runWithInput("", arguments);
    }

    Result runWithInput(String input, String... arguments) {
        return runToCompletion(createProcessBuilder(buildCommand(arguments))
                .redirectInput(writeFile("input", input).toFile()));
    }

    /** Runs a line of sh, in which {@code "$@"} is the shell. */
    Result runShellScript(String script) {
        List<String> command = new ArrayList<>(List.of("sh", "-c", script, "sh"));
        command.addAll(buildCommand());
        return runToCompletion(createProcessBuilder(command));
    }

    void requireAcceptedByPromtool(String metrics) {
        writeFile("metrics.txt", metrics);
        Result checked = runShellScript("promtool check metrics <metrics.txt");
        assumeTrue(checked.code() != 127, "promtool is not installed");
        checked.assertExitCode(0);
    }

    private Result runToCompletion(ProcessBuilder builder) {
        try (RunningProcess running = start(builder)) {
            return running.awaitExit();
        }
    }

    /** SIGINT is ignored by a build that runs in the background, and would stay so for its children. */
    RunningProcess start(String... arguments) {
        List<String> command = new ArrayList<>(List.of("env", "--default-signal=INT"));
        command.addAll(buildCommand(arguments));
        return start(createProcessBuilder(command));
    }

    /** Starts {@code mainClass} with the shell's class path and environment. */
    RunningProcess startMainClass(Class<?> mainClass, String... arguments) {
        return start(createProcessBuilder(buildCommand(mainClass, arguments)));
    }

    /** Starts any other program, with the shell's directory and environment. */
    RunningProcess startProgram(String... command) {
        return start(createProcessBuilder(List.of(command)));
    }

    /** In a pseudo-terminal, whose screen is the process's standard output. */
    RunningProcess startInTerminal(String... arguments) {
        return startInTerminal(200, arguments);
    }

    RunningProcess startInTerminal(int columns, String... arguments) {
        String line =
                buildCommand(arguments).stream().map(word -> "'" + word + "'").collect(Collectors.joining(" "));
        ProcessBuilder builder = createProcessBuilder(List.of(
                "script",
                "-qefc",
                "stty cols " + columns + " rows 50; exec env --default-signal=INT " + line,
                "/dev/null"));
        builder.environment().put("HOME", directory.toString());
        builder.environment().put("SHELL", "/bin/sh");
        return start(builder);
    }

    private RunningProcess start(ProcessBuilder builder) {
        return callUnchecked(() -> {
            Path out = Files.createTempFile(directory, "out", ".txt");
            Path err = Files.createTempFile(directory, "err", ".txt");
            return new RunningProcess(
                    builder.redirectOutput(out.toFile())
                            .redirectError(err.toFile())
                            .start(),
                    out,
                    err);
        });
    }

    private List<String> buildCommand(String... arguments) {
        return buildCommand(Main.class, arguments);
    }

    private List<String> buildCommand(Class<?> mainClass, String... arguments) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx256m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-Djava.io.tmpdir=" + callUnchecked(() -> Files.createDirectories(getTempDirectory())),
                mainClass.getName()));
        command.addAll(List.of(arguments));
        return command;
    }

    Path getTempDirectory() {
        return directory.resolve("t");
    }

    private ProcessBuilder createProcessBuilder(List<String> command) {
        ProcessBuilder builder = new ProcessBuilder(command).directory(directory.toFile());
        builder.environment().keySet().removeAll(List.of("RINGSHIFT_ZK", "RINGSHIFT_PASSWORD", "NO_COLOR"));
        builder.environment().putAll(environment);
        builder.environment().put("CLASSPATH", classPath);
        return builder;
    }

    Path writeFile(String name, String text) {
        return callUnchecked(() -> Files.writeString(directory.resolve(name), text));
    }

    static String readFile(Path file) {
        return callUnchecked(() -> new String(Files.readAllBytes(file), UTF_8));
    }

    private interface IoSupplier<T> {
        T get() throws IOException;
    }

    private static <T> T callUnchecked(IoSupplier<T> work) {
        try {
            return work.get();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
