package io.ringshift.bench;

import com.google.common.io.Closer;
import com.google.common.math.Quantiles;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/**
 * Runs the JDBC clients in alternating order, and reports their relative performance.
 *
 * @param clientConfigs plain HikariCP, whose results the others must match; ringshift; and ShardingSphere
 */
record DriverComparison(BenchEnvironment environment, List<JdbcClientConfig> clientConfigs, PrintStream out) {
    private static final int HIKARI_INDEX = 0;
    private static final int RINGSHIFT_INDEX = 1;
    private static final int SHARDINGSPHERE_INDEX = 2;

    @FunctionalInterface
    interface Launcher {
        BenchClientProcess launch(JdbcClientConfig clientConfig) throws IOException;
    }

    /** Times a new JVM up to the row of its first point query. */
    void measureStartup(int rounds, Launcher launcher) throws IOException {
        double[][] seconds = new double[clientConfigs.size()][rounds];
        double[] cpu = new double[clientConfigs.size()];
        // The first round brings the jars into the file cache.
        for (int round = -1; round < rounds; round++) {
            String[] responses = new String[clientConfigs.size()];
            for (int clientIndex : getRunOrder(round)) {
                long startNanos = System.nanoTime();
                try (BenchClientProcess client = launcher.launch(clientConfigs.get(clientIndex))) {
                    responses[clientIndex] = client.runWorkload(Workload.POINT, round, 1);
                    if (round >= 0) {
                        seconds[clientIndex][round] = (System.nanoTime() - startNanos) / 1e9;
                        cpu[clientIndex] += client.getCpuSeconds();
                    }
                }
            }
            requireSameResults(responses, 1);
        }
        printReport("from the JVM's start to the first row", "ms", 1e3, seconds, cpu);
    }

    /** Warms each JVM up for twice as many rounds as are then measured. */
    void measureWorkload(Workload workload, int rounds, int iterations, Launcher launcher) throws IOException {
        double[][] seconds = new double[clientConfigs.size()][rounds];
        double[] cpu = new double[clientConfigs.size()];
        try (Closer closer = Closer.create()) {
            List<BenchClientProcess> clients = new ArrayList<>();
            for (JdbcClientConfig clientConfig : clientConfigs) {
                clients.add(closer.register(launcher.launch(clientConfig)));
            }
            int firstRound = -2 * rounds;
            if (!workload.isWrite()) {
                warmUpConcurrently(clients, workload, -firstRound * iterations);
                firstRound = -1;
            }
            for (int round = firstRound; round < rounds; round++) {
                if (round == 0) {
                    Arrays.setAll(cpu, i -> clients.get(i).getCpuSeconds());
                }
                String[] responses = new String[clientConfigs.size()];
                for (int clientIndex : getRunOrder(round)) {
                    long startNanos = System.nanoTime();
                    responses[clientIndex] = clients.get(clientIndex).runWorkload(workload, round, iterations);
                    seconds[clientIndex][Math.floorMod(round, rounds)] = (System.nanoTime() - startNanos) / 1e9;
                    responses[clientIndex] += workload.isWrite() ? checksumAndTruncatePayments() : "";
                }
                requireSameResults(responses, (long) iterations * workload.rows);
            }
            Arrays.setAll(cpu, i -> clients.get(i).getCpuSeconds() - cpu[i]);
        }
        printReport(workload.title, "µs", 1e6 / iterations, seconds, cpu);
    }

    /**
     * Warms up read-only clients concurrently: they cannot affect each other's results, and one alone cannot saturate
     * two cores.
     */
    private void warmUpConcurrently(List<BenchClientProcess> clients, Workload workload, int iterations) {
        List<String> responses = ParallelTasks.map(clients, client -> {
            try {
                return client.runWorkload(workload, Integer.MIN_VALUE, iterations);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
        requireSameResults(responses.toArray(String[]::new), (long) iterations * workload.rows);
    }

    private static List<Integer> getRunOrder(int round) {
        return BenchStatistics.rotateForRound(List.of(HIKARI_INDEX, RINGSHIFT_INDEX, SHARDINGSPHERE_INDEX), round);
    }

    /** Returns the count and checksum of each server's payments, and deletes them. */
    private String checksumAndTruncatePayments() {
        StringBuilder checksums = new StringBuilder();
        for (BenchServer server : environment.getServers()) {
            checksums.append(server.connection()
                    .queryString(
                            "SELECT CONCAT_WS(' ', ',', COUNT(*), SUM(CRC32(CONCAT_WS(',', id, user_id, amount, note))))"
                                    + " FROM payments")
                    .orElseThrow());
            server.connection().update("TRUNCATE payments");
        }
        return checksums.toString();
    }

    private void requireSameResults(String[] responses, long rows) {
        String expected = rows + responses[HIKARI_INDEX].substring(responses[HIKARI_INDEX].indexOf(' '));
        for (int i = 0; i < responses.length; i++) {
            requireResult(clientConfigs.get(i), responses[i], expected);
        }
    }

    static void requireResult(JdbcClientConfig clientConfig, String response, String expected) {
        if (!response.equals(expected)) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "The row count and checksum of " + clientConfig.title() + " are " + response + "; expected "
                            + expected + ".");
        }
    }

    private void printReport(String title, String unit, double scale, double[][] seconds, double[] cpu) {
        int rounds = seconds[HIKARI_INDEX].length;
        out.printf("%n%s%n%-18s%12s%12s%n", title, "", "wall " + unit, "CPU " + unit);
        for (int i = 0; i < clientConfigs.size(); i++) {
            out.printf(
                    Locale.ROOT,
                    "  %-16s%12.1f%12.1f%n",
                    clientConfigs.get(i).title(),
                    Quantiles.median().compute(seconds[i]) * scale,
                    cpu[i] / rounds * scale);
        }

        out.printf(
                Locale.ROOT,
                "  ringshift takes %s of ShardingSphere's time (median, quartiles),"
                        + " with %.2f of its CPU overhead%n",
                BenchStatistics.formatQuartiles(
                        "%.2f",
                        BenchStatistics.collectByRound(
                                rounds,
                                round -> seconds[RINGSHIFT_INDEX][round] / seconds[SHARDINGSPHERE_INDEX][round])),
                (cpu[RINGSHIFT_INDEX] - cpu[HIKARI_INDEX]) / (cpu[SHARDINGSPHERE_INDEX] - cpu[HIKARI_INDEX]));
    }
}
