package io.ringshift.bench;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.math.Quantiles;
import io.ringshift.bench.DeliveryHarness.DeliveryMode;
import io.ringshift.mysql.MysqlException;
import java.io.IOException;
import java.io.PrintStream;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;

/**
 * Benchmarks the relay against a {@link Poller} in alternating order, on the same three servers and the same kind of
 * messages.
 */
final class OutboxBench {
    private static final int MAX_ACCOUNTS = 100_000;
    /** Divides the message count for a poller, so that all samples take about the same time. */
    private static final int POLLER_MESSAGE_DIVISOR = 10;

    private static final int HISTORY_BATCH_SIZE = 100_000;
    private static final String COLUMNS = "  %-26s%-26s%-26s%s%n";

    private final PrintStream out;
    private final Case selectedCase;
    private final int rounds;
    private final int messages;
    private final int history;
    private final boolean seedHistory;
    private final int seconds;

    private enum Case {
        ALL,
        RATE,
        DELAY,
        HISTORY
    }

    @FunctionalInterface
    private interface RateMeasurement<T> {
        double measureRate(T candidate) throws SQLException;
    }

    OutboxBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.selectedCase = options.readEnum("--case", Case.ALL);
        this.rounds = options.readInt("--rounds", 3, 1, 1000);
        this.messages = options.readInt("--messages", 20_000, 100, 1_000_000);
        this.history = options.readInt("--history", 1_000_000, 0, 100_000_000);
        this.seedHistory = options.readBoolean("--plant", false);
        this.seconds = options.readInt("--seconds", 20, 1, 3600);
        options.requireAllRead();
    }

    void run() throws IOException {
        try (BenchEnvironment environment = createEnvironment();
                DeliveryHarness harness = createHarness(environment)) {
            out.println(environment.describe());
            if (isSelected(Case.RATE)) {
                for (Credit.Effect effect : Credit.Effect.values()) {
                    compareModes(harness, effect);
                }
            }
            if (isSelected(Case.DELAY)) {
                harness.measureThroughput(DeliveryMode.HANDLER, Credit.Effect.INSERT, messages);
                reportLatency(harness, 20);
                reportLatency(harness, 200);
            }
            if (isSelected(Case.HISTORY)) {
                if (seedHistory) {
                    harness.seedDeduplicationRecords(history);
                }
                while (harness.countDeduplicationRecords() < history) {
                    harness.measureThroughput(DeliveryMode.BATCH, Credit.Effect.INSERT, (int)
                            Math.min(HISTORY_BATCH_SIZE, history - harness.countDeduplicationRecords()));
                }
                compareWithFreshCluster(harness);
            }
            out.printf("%nVerified on the servers: every message was applied exactly once.%n");
        } catch (SQLException e) {
            throw new MysqlException("The benchmark", e);
        }
    }

    private boolean isSelected(Case benchCase) {
        return selectedCase == Case.ALL || selectedCase == benchCase;
    }

    private static BenchEnvironment createEnvironment() {
        return new BenchEnvironment(RebalanceLayout.SPLIT, true, false);
    }

    private DeliveryHarness createHarness(BenchEnvironment environment) throws IOException, SQLException {
        return new DeliveryHarness(
                environment, new AccountsFixture(environment, Math.min(MAX_ACCOUNTS, 10 * messages)));
    }

    /**
     * Alternates between {@code agedHarness} and a fresh set of servers, so that drift in machine speed affects both equally.
     */
    private void compareWithFreshCluster(DeliveryHarness agedHarness) throws IOException, SQLException {
        try (BenchEnvironment environment = createEnvironment();
                DeliveryHarness freshHarness = createHarness(environment)) {
            out.printf(
                    Locale.ROOT,
                    "%nWith %,d deduplication records: median (minimum, maximum) of %d rounds%n",
                    agedHarness.countDeduplicationRecords(),
                    rounds);
            out.printf(COLUMNS, "", "messages/s", "on new servers", "ratio");
            for (DeliveryMode mode : List.of(DeliveryMode.HANDLER, DeliveryMode.BATCH)) {
                ListMultimap<DeliveryHarness, Double> rates = runRounds(List.of(agedHarness, freshHarness), harness -> {
                    freshHarness.truncateDeduplicationRecords();
                    // UPSERT does not grow its table, and its batches are cheap enough to expose the relay's own
                    // overhead.
                    return harness.measureThroughput(mode, Credit.Effect.UPSERT, messages);
                });
                out.printf(
                        COLUMNS,
                        mode.title,
                        BenchStatistics.formatMedianAndRange("%,.0f", rates.get(agedHarness)),
                        BenchStatistics.formatMedianAndRange("%,.0f", rates.get(freshHarness)),
                        BenchStatistics.formatRatio("%.2f", rates.get(agedHarness), rates.get(freshHarness)));
            }
        }
    }

    private void compareModes(DeliveryHarness harness, Credit.Effect effect) throws SQLException {
        ListMultimap<DeliveryMode, Double> rates = runRounds(
                List.of(DeliveryMode.values()),
                mode -> harness.measureThroughput(
                        mode, effect, mode.usesPoller() ? messages / POLLER_MESSAGE_DIVISOR : messages));
        out.printf("%n%s: median (minimum, maximum) of %d rounds%n", effect, rounds);
        out.printf(COLUMNS, "", "messages/s", "ratio to poller", "ratio to page poller");
        for (DeliveryMode mode : DeliveryMode.values()) {
            out.printf(
                    COLUMNS,
                    mode.title,
                    BenchStatistics.formatMedianAndRange("%,.0f", rates.get(mode)),
                    BenchStatistics.formatRatio("%.1f", rates.get(mode), rates.get(DeliveryMode.POLLER)),
                    BenchStatistics.formatRatio("%.1f", rates.get(mode), rates.get(DeliveryMode.PAGE_POLLER)));
        }
    }

    /** Returns the rates per round, after one warm-up round. Each round starts with a different candidate. */
    private <T> ListMultimap<T, Double> runRounds(List<T> candidates, RateMeasurement<T> measurement)
            throws SQLException {
        for (T candidate : candidates) {
            measurement.measureRate(candidate);
        }
        ListMultimap<T, Double> rates = ArrayListMultimap.create();
        for (int round = 0; round < rounds; round++) {
            for (T candidate : BenchStatistics.rotateForRound(candidates, round)) {
                rates.put(candidate, measurement.measureRate(candidate));
            }
        }
        return rates;
    }

    private void reportLatency(DeliveryHarness harness, int perSecond) throws SQLException {
        long startNanos = System.nanoTime();
        List<Double> millis = harness.measureLatencies(perSecond * seconds, perSecond);
        out.printf(
                Locale.ROOT,
                "%nFrom commit to effect, %,d messages at %.0f per second: p50 %.1f ms, p99 %.1f ms%n",
                millis.size(),
                millis.size() * 1e9 / (double) (System.nanoTime() - startNanos),
                BenchStatistics.computeMedian(millis),
                Quantiles.percentiles().index(99).compute(millis));
    }
}
