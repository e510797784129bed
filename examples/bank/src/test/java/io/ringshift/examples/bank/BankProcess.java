package io.ringshift.examples.bank;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** One of the bank's programs as a process of its own, with only its own class path. */
final class BankProcess implements AutoCloseable {
    private static final int SIGKILL_EXIT_CODE = 128 + 9;

    private final Process process;
    private final BufferedReader responseReader;
    private final PrintStream input;

    /** Returns once it is ready. What it logs is added to {@code log}. */
    BankProcess(Map<String, String> environment, Path log, List<String> arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
                "-Dorg.slf4j.simpleLogger.log.io.ringshift=warn",
                "-cp",
                Path.of("target", "classes")
                        + File.pathSeparator
                        + Files.readString(Path.of("target", "classpath.txt")),
                Main.class.getName()));
        command.addAll(arguments);
        ProcessBuilder builder =
                new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.appendTo(log.toFile()));
        builder.environment().putAll(environment);
        process = builder.start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        responseReader = process.inputReader(UTF_8);
        input = new PrintStream(process.getOutputStream(), true, UTF_8);
        assertThat(responseReader.readLine()).as("see %s", log.toAbsolutePath()).isEqualTo("ready");
    }

    /** Sends {@code line} and returns the response, or empty if the process dies first. */
    Optional<String> sendRequest(String line) {
        input.println(line);
        try {
            return Optional.ofNullable(responseReader.readLine());
        } catch (IOException killed) {
            return Optional.empty();
        }
    }

    /** Fails if it has ended by itself. */
    void kill() throws InterruptedException {
        assertThat(process.destroyForcibly().waitFor()).as("the exit status").isEqualTo(SIGKILL_EXIT_CODE);
    }

    /** Returns once the system shows it as stopped. */
    void pause() throws IOException {
        runShellCommand("kill -STOP " + process.pid());
        await().pollDelay(Duration.ZERO)
                .until(() -> runShellCommand("ps -o state= -p " + process.pid()).startsWith("T"));
    }

    void resume() throws IOException {
        runShellCommand("kill -CONT " + process.pid());
    }

    private static String runShellCommand(String command) throws IOException {
        Process shell = new ProcessBuilder("sh", "-c", command)
                .redirectErrorStream(true)
                .start();
        String output = new String(shell.getInputStream().readAllBytes(), UTF_8);
        assertThat(shell.onExit().join().exitValue())
                .as("%s: %s", command, output)
                .isZero();
        return output.strip();
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
