package io.ringshift.migrator;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** A child JVM that a test kills, restarts and pauses. It is a failure if the JVM exits by itself. */
final class RestartableJvm implements AutoCloseable {
    private final Supplier<ProcessBuilder> builders;
    private final Consumer<String> lineConsumer;
    private volatile Process process;
    private volatile Thread reader;

    /** {@code builders} is called for each start, and {@code lineConsumer} for each line of output. */
    RestartableJvm(Supplier<ProcessBuilder> builders, Consumer<String> lineConsumer) {
        this.builders = builders;
        this.lineConsumer = lineConsumer;
        start();
    }

    /** Exits the calling JVM when its parent does, which closes its standard input. */
    static void exitWithParent() throws IOException {
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }

    void start() {
        try {
            process = builders.get().start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        BufferedReader output = process.inputReader(UTF_8);
        reader = new Thread(() -> output.lines().forEach(lineConsumer));
        reader.start();
    }

    void sendSignal(String name) {
        ShopProcess.sendSignal(process.pid(), name);
    }

    /** Sends SIGKILL, and returns when all output has been consumed. */
    void kill() {
        close();
        assertThat(process.onExit().join().exitValue()).as("exit code").isEqualTo(128 + 9);
    }

    @Override
    public void close() {
        process.toHandle().destroyForcibly();
        Uninterruptibles.joinUninterruptibly(reader);
    }
}
