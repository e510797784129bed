package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.base.Throwables;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.Progress;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.awaitility.core.ThrowingRunnable;

/** Runs a fixture's job "job" in a separate JVM, which a test can kill or pause. It exits with the test's JVM. */
final class JobProcess implements AutoCloseable {
    private final Path log = Files.createTempFile("job", ".log");
    private final Process process;

    JobProcess(SyncFixture fixture) throws IOException {
        this(fixture, Map.of());
    }

    /** {@code variables} are set in addition to the password of the fixture's MySQL server. */
    JobProcess(SyncFixture fixture, Map<String, String> variables) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx512m",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
                "-cp",
                System.getProperty("java.class.path"),
                JobProcess.class.getName(),
                SharedServers.zooKeeper().connectString(),
                fixture.name);
        builder.environment().put(CredentialsProvider.DEFAULT_VARIABLE, fixture.server.password());
        builder.environment().putAll(variables);
        process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
    }

    public static void main(String[] args) throws IOException {
        new Thread(() -> run(args[0], args[1])).start();
        System.in.transferTo(OutputStream.nullOutputStream());
        Runtime.getRuntime().halt(0);
    }

    private static void run(String zooKeeper, String cluster) {
        JobListener listener = new JobListener() {
            @Override
            public void onProgress(Progress progress) {}

            @Override
            public void onNotice(String message) {
                System.out.println(message);
            }
        };
        try {
            new SyncService(RingStore.connect(zooKeeper, cluster), new CredentialsProvider(System.getenv()), listener)
                    .run("job");
        } catch (RuntimeException | Error e) {
            System.out.println(Throwables.getStackTraceAsString(e));
        }
        Runtime.getRuntime().halt(1);
    }

    /** Its notices and errors so far. */
    String readOutput() throws IOException {
        return Files.readString(log);
    }

    /** Waits until {@code check} passes, and fails at once if the job does. */
    void waitUntil(ThrowingRunnable check) {
        await().atMost(Duration.ofMinutes(3))
                .pollInterval(Duration.ofMillis(100))
                .failFast(this::requireRunning)
                .untilAsserted(check);
    }

    void awaitNotice(String substring) {
        waitUntil(() -> assertThat(readOutput()).contains(substring));
    }

    private void requireRunning() throws IOException {
        if (!process.isAlive()) {
            throw new AssertionError("The job has ended: " + readOutput());
        }
    }

    /** As {@code kill -9} does. Fails if the job has ended by itself. */
    void kill() throws IOException {
        requireRunning();
        process.destroyForcibly().onExit().join();
    }

    void pause() throws IOException, InterruptedException {
        sendSignal("STOP");
    }

    void resume() throws IOException, InterruptedException {
        sendSignal("CONT");
    }

    private void sendSignal(String name) throws IOException, InterruptedException {
        Process kill = new ProcessBuilder("/bin/sh", "-c", "kill -" + name + " " + process.pid()).start();
        assertThat(kill.waitFor()).isZero();
    }

    @Override
    public void close() throws IOException {
        process.destroyForcibly().onExit().join();
        Files.deleteIfExists(log);
    }
}
