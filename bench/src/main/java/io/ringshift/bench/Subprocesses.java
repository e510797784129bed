package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CancellationException;

/** Runs other programs. */
final class Subprocesses {
    static final String JAVA =
            Path.of(System.getProperty("java.home"), "bin", "java").toString();

    static final int HEAP_MIB = 512;

    private Subprocesses() {}

    /** A JVM on this class path, with the shell's heap and collector, and the servers' password. */
    static ProcessBuilder createJvmBuilder(BenchEnvironment environment, String mainClass, String... arguments) {
        return createJvmBuilder(System.getProperty("java.class.path"), environment, mainClass, arguments);
    }

    static ProcessBuilder createJvmBuilder(
            String classPath, BenchEnvironment environment, String mainClass, String... arguments) {
        ProcessBuilder builder = new ProcessBuilder(
                        JAVA,
                        "-Xmx" + HEAP_MIB + "m",
                        "-XX:+UseSerialGC",
                        "-XX:+ExitOnOutOfMemoryError",
                        "-D" + Main.LOG_LEVEL + "=off",
                        "-cp",
                        classPath,
                        mainClass)
                .redirectErrorStream(true);
        builder.command().addAll(List.of(arguments));
        builder.environment().putAll(environment.getPasswords());
        return builder;
    }

    /** Pipes each command into the next, and fails with their messages unless all succeed. */
    static void runPipeline(List<List<String>> commands) {
        try {
            Path log = Files.createTempFile("ringshift-bench-", ".log");
            try {
                List<ProcessBuilder> builders = commands.stream()
                        .map(command -> new ProcessBuilder(command).redirectError(Redirect.appendTo(log.toFile())))
                        .toList();
                builders.get(builders.size() - 1).redirectOutput(Redirect.appendTo(log.toFile()));
                List<Integer> statuses = ProcessBuilder.startPipeline(builders).stream()
                        .map(Subprocesses::waitForExit)
                        .toList();
                if (statuses.stream().anyMatch(status -> status != 0)) {
                    throw RingshiftException.failed(
                            ErrorCode.INTERNAL_ERROR,
                            commands.get(0).get(0) + " failed: " + new String(Files.readAllBytes(log), UTF_8));
                }
            } finally {
                Files.delete(log);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static int waitForExit(Process process) {
        try {
            return process.waitFor();
        } catch (InterruptedException e) {
            process.destroyForcibly();
            throw new CancellationException();
        }
    }
}
