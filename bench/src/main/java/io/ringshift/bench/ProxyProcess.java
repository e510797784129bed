package io.ringshift.bench;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.MysqlServer;
import java.io.Closeable;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/** The child process of a benchmarked proxy, which listens on loopback. */
final class ProxyProcess implements Closeable {
    static final String HOST = "127.0.0.1";

    private static final Duration START_TIMEOUT = Duration.ofMinutes(3);
    private static final Duration POLL_INTERVAL = Duration.ofMillis(100);

    private static final String HAPROXY_CONFIG = """
            defaults
              mode tcp
              timeout connect 10s
              timeout client 10m
              timeout server 10m
            listen mysql
              bind %s:%s
              server mysql %s:%s
            """;

    private final Process process;
    private final int port;

    /** Returns when the process accepts connections on {@code port}. */
    ProxyProcess(ProcessBuilder builder, int port, Path log) throws IOException {
        this.process =
                builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
        this.port = port;
        // Also ends the process if the benchmark is terminated.
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroy));
        Instant deadline = Instant.now().plus(START_TIMEOUT);
        while (!isListening()) {
            if (!process.isAlive() || Instant.now().isAfter(deadline)) {
                process.destroyForcibly();
                throw RingshiftException.failed(
                        ErrorCode.INTERNAL_ERROR,
                        log.getFileName() + ": the proxy does not listen on port " + port + ".\n"
                                + Files.readString(log));
            }
            Uninterruptibles.sleepUninterruptibly(POLL_INTERVAL);
        }
    }

    /** Starts {@code ringshift proxy} with no option but its address. */
    static ProxyProcess startRingshift(
            BenchEnvironment environment, Optional<String> profileDirectory, Path tempDirectory) throws IOException {
        int port = findFreePort();
        String profileName = environment.usesTls() ? "ringshift-proxy-tls" : "ringshift-proxy";
        ProcessBuilder builder =
                new ShellLauncher(environment).createProcessBuilder("proxy --listen " + HOST + ":" + port);
        BenchClientProcess.buildProfileOptions(profileDirectory, profileName)
                .forEach(option -> builder.environment()
                        .merge("JDK_JAVA_OPTIONS", option, (first, second) -> first + " " + second));
        return new ProxyProcess(builder, port, tempDirectory.resolve("ringshift.log"));
    }

    /** Starts HAProxy as a TCP relay to {@code server}. */
    static ProxyProcess startHaproxy(MysqlServer server, Path tempDirectory) throws IOException {
        int port = findFreePort();
        Path config = Files.writeString(
                tempDirectory.resolve("haproxy.cfg"),
                HAPROXY_CONFIG.formatted(HOST, port, server.host(), server.port()));
        // Debian installs it in a directory that is only on root's PATH.
        Path debianProgram = Path.of("/usr/sbin/haproxy");
        Path program = Files.isExecutable(debianProgram) ? debianProgram : server.program("haproxy");
        return new ProxyProcess(
                new ProcessBuilder(program.toString(), "-db", "-f", config.toString()),
                port,
                tempDirectory.resolve("haproxy.log"));
    }

    static int findFreePort() throws IOException {
        try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return probe.getLocalPort();
        }
    }

    private boolean isListening() throws IOException {
        try (Socket probe = new Socket(InetAddress.getLoopbackAddress(), port)) {
            return probe.isConnected();
        } catch (ConnectException notListening) {
            return false;
        }
    }

    int getPort() {
        return port;
    }

    /** Returns the user and system CPU time of all threads. */
    double getCpuSeconds() {
        return TimeUsage.getCpuSeconds(Optional.of(process.toHandle()));
    }

    /** Returns the part of {@link #getCpuSeconds} that the JIT compiler has used. */
    double getCompilerCpuSeconds() {
        return TimeUsage.getCompilerCpuSeconds(process.toHandle());
    }

    @Override
    public void close() {
        process.destroy();
        Subprocesses.waitForExit(process);
    }
}
