package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.MysqlServer;
import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** A child JVM that runs {@link BenchClientMain} with one client configuration. */
final class BenchClientProcess implements Closeable {
    private final JdbcClientConfig clientConfig;

    private final Process process;
    private final Path log;
    private final Writer commandWriter;
    private final BufferedReader responseReader;

    BenchClientProcess(JdbcClientConfig clientConfig, MysqlServer account, Path users, List<String> jvmOptions)
            throws IOException {
        this.clientConfig = clientConfig;
        List<String> command = new ArrayList<>(List.of(Subprocesses.JAVA, "-XX:+ExitOnOutOfMemoryError"));
        // Standard output is reserved for responses.
        command.addAll(List.of("-Xlog:disable", "-XX:+DisplayVMOutputToStderr"));
        command.addAll(jvmOptions);
        command.addAll(List.of("-cp", clientConfig.classPath(), BenchClientMain.class.getName(), users.toString()));
        command.addAll(clientConfig.arguments());
        this.log = users.resolveSibling(clientConfig.title() + ".log");
        ProcessBuilder builder = new ProcessBuilder(command).redirectError(log.toFile());
        builder.environment()
                .putAll(Map.of(BenchClientMain.USER, account.user(), BenchClientMain.PASSWORD, account.password()));
        this.process = builder.start();
        this.commandWriter = process.outputWriter(UTF_8);
        this.responseReader = process.inputReader(UTF_8);
    }

    /** Returns what {@link JdbcWorkloadRunner#run} does. */
    String runWorkload(Workload workload, int seed, int iterations) throws IOException {
        return runCommand(workload + " " + seed + " " + iterations);
    }

    /** Returns the JVM options that write a flight recording {@code name} to {@code directory}, if that is present. */
    static List<String> buildProfileOptions(Optional<String> directory, String name) throws IOException {
        if (directory.isEmpty()) {
            return List.of();
        }
        Path file = Files.createDirectories(Path.of(directory.get())).resolve(name.toLowerCase(Locale.ROOT) + ".jfr");
        return List.of("-XX:StartFlightRecording=settings=profile,filename=" + file);
    }

    TransferRunner.Result runTransfers(TransferRunner.Batch batch) throws IOException {
        return TransferRunner.Result.parse(runCommand(batch.formatCommand()));
    }

    private String runCommand(String command) throws IOException {
        if (process.isAlive()) {
            commandWriter.write(command + "\n");
            commandWriter.flush();
        }
        String response = responseReader.readLine();
        if (response == null) {
            throw RingshiftException.failed(
                    ErrorCode.INTERNAL_ERROR, clientConfig.title() + " failed: " + Files.readString(log));
        }
        return response;
    }

    String getTitle() {
        return clientConfig.title();
    }

    /** Returns the CPU time of all threads, including the JIT compiler and garbage collector. */
    double getCpuSeconds() {
        return TimeUsage.getCpuSeconds(Optional.of(process.toHandle()));
    }

    @Override
    public void close() {
        // Signal through the handle so that the JVM can write its flight recording; Process.destroy() would close its
        // streams first.
        process.toHandle().destroy();
        Subprocesses.waitForExit(process);
    }
}
