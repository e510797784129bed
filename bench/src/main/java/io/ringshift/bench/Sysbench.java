package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.MysqlServer;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Runs sysbench 1.0 against a port on the host of {@code account}.
 *
 * @param tlsDirectory contains the certificates, as {@link #withTls} writes them; null for connections without TLS
 */
record Sysbench(
        MysqlServer account,
        int port,
        String database,
        @Nullable Path tlsDirectory) {
    private static final String THREADS_STARTED = "Threads started!";

    /** The output of a command that has succeeded. The getters apply to the command {@code run}. */
    record Report(String text) {
        double getEventCount() {
            return parseNumber("total number of events");
        }

        double getEventsPerSecond() {
            return getEventCount() / parseNumber("total time");
        }

        double getP95Millis() {
            return parseNumber("95th percentile");
        }

        /** Returns the number of deadlocks and lock timeouts, which sysbench retries. Any other error ends its run. */
        long getRetryCount() {
            return (long) parseNumber("ignored errors");
        }

        private double parseNumber(String label) {
            Matcher number = Pattern.compile(label + ": +([0-9.]+)").matcher(text);
            if (!number.find()) {
                throw RingshiftException.failed(
                        ErrorCode.INTERNAL_ERROR, "sysbench's report has no '" + label + "':\n" + text);
            }
            return Double.parseDouble(number.group(1));
        }
    }

    Sysbench(MysqlServer account, int port, String database) {
        this(account, port, database, null);
    }

    /**
     * Returns a copy that uses TLS. sysbench requires three files with fixed names in its working directory, and
     * verifies the server's certificate. ShardingSphere keeps its certificate only in memory, so this method reads it
     * from a handshake, which also fails if the port does not offer TLS.
     *
     * @param mysqlDataDirectory has the client certificate that MySQL has generated
     */
    Sysbench withTls(Path mysqlDataDirectory, Path tempDirectory) throws IOException {
        Path directory = Files.createTempDirectory(tempDirectory, "tls-");
        for (String name : List.of("client-cert.pem", "client-key.pem")) {
            Files.copy(mysqlDataDirectory.resolve(name), directory.resolve(name));
        }
        ProcessBuilder handshake = new ProcessBuilder(
                account.program("openssl").toString(),
                "s_client",
                "-starttls=mysql",
                "-showcerts",
                "-connect=" + account.host() + ":" + port);
        // A PEM reader skips the text around the certificates.
        Files.writeString(directory.resolve("cacert.pem"), readOutput(handshake, () -> {}));
        return new Sysbench(account, port, database, directory);
    }

    /** @param onThreadsStarted runs when all threads have connected and prepared their statements */
    Report run(List<String> arguments, Runnable onThreadsStarted) throws IOException {
        // A temporary file is private to its owner.
        Path passwordFile = Files.writeString(
                Files.createTempFile("ringshift-bench-", ".conf"), "mysql-password=" + account.password() + "\n");
        try {
            List<String> command = new ArrayList<>(List.of(
                    account.program("sysbench").toString(),
                    "--config-file=" + passwordFile,
                    "--mysql-host=" + account.host(),
                    "--mysql-port=" + port,
                    "--mysql-user=" + account.user(),
                    "--mysql-db=" + database,
                    "--mysql-ssl=" + (tlsDirectory == null ? "off" : "on")));
            command.addAll(arguments);
            return new Report(readOutput(
                    new ProcessBuilder(command).directory(tlsDirectory == null ? null : tlsDirectory.toFile()),
                    onThreadsStarted));
        } finally {
            Files.delete(passwordFile);
        }
    }

    Report run(List<String> arguments) throws IOException {
        return run(arguments, () -> {});
    }

    private static String readOutput(ProcessBuilder builder, Runnable onThreadsStarted) throws IOException {
        Process process = builder.redirectErrorStream(true).start();
        process.getOutputStream().close();
        StringBuilder output = new StringBuilder();
        try (BufferedReader lines = process.inputReader(UTF_8)) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                if (line.equals(THREADS_STARTED)) {
                    onThreadsStarted.run();
                }
                output.append(line).append('\n');
            }
        }
        if (Subprocesses.waitForExit(process) != 0) {
            throw RingshiftException.failed(
                    ErrorCode.INTERNAL_ERROR, String.join(" ", builder.command()) + " failed:\n" + output);
        }
        return output.toString();
    }
}
