package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** A running {@link ClientProgram}, whose standard streams are temporary files. */
final class ClientProcess implements AutoCloseable {
    private static final int TIMEOUT_MINUTES = 3;

    private final Path input = Files.createTempFile("client", ".in");
    private final Path output = Files.createTempFile("client", ".out");
    private final Path errors = Files.createTempFile("client", ".err");
    private final Process process;

    ClientProcess(ClientProgram program, Map<String, String> environment, byte[] standardInput) throws IOException {
        // A build that runs in the background ignores SIGINT, and its children would inherit that.
        ProcessBuilder builder = new ProcessBuilder("env", "--default-signal=INT")
                .redirectInput(Files.write(input, standardInput).toFile())
                .redirectOutput(output.toFile())
                .redirectError(errors.toFile());
        builder.command().addAll(program.command());
        builder.environment().put("LC_ALL", "C.UTF-8");
        builder.environment().putAll(program.environment());
        builder.environment().putAll(environment);
        process = builder.start();
    }

    /** Returns the exit status. */
    int awaitExit() {
        process.onExit()
                .completeOnTimeout(process, TIMEOUT_MINUTES, TimeUnit.MINUTES)
                .join();
        assertThat(process.isAlive())
                .as("still running after %d minutes", TIMEOUT_MINUTES)
                .isFalse();
        return process.exitValue();
    }

    /** Returns the standard output. Fails if the exit status is not zero, or the standard error is not empty. */
    byte[] awaitSuccess() throws IOException {
        int status = awaitExit();
        assertThat(readErrors())
                .as("standard error, with exit status %d", status)
                .isEmpty();
        assertThat(status).isZero();
        return Files.readAllBytes(output);
    }

    String readOutput() throws IOException {
        return new String(Files.readAllBytes(output), UTF_8);
    }

    String readErrors() throws IOException {
        return new String(Files.readAllBytes(errors), UTF_8);
    }

    void sendInterruptSignal() throws IOException {
        new ProcessBuilder("sh", "-c", "kill -INT " + process.pid()).start();
    }

    @Override
    public void close() throws IOException {
        process.destroyForcibly();
        Files.delete(input);
        Files.delete(output);
        Files.delete(errors);
    }
}
