package io.ringshift.bench;

import com.zaxxer.hikari.HikariDataSource;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import io.ringshift.router.RingshiftDriver;
import io.ringshift.sandbox.MysqlServer;
import java.io.PrintStream;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import javax.sql.DataSource;

/**
 * Measures point queries on two healthy shards, behind a default HikariCP, before and during an outage of the home shard.
 * The application keeps sending a third of its queries to the failed shard.
 */
final class OutageBench {
    private static final int USER_COUNT = 3000;
    private static final int WARM_UP_MEASUREMENTS = 3;
    private static final long POLL_INTERVAL_MILLIS = 10;
    private static final long MAX_WAIT_NANOS = TimeUnit.MINUTES.toNanos(2);
    private static final SyntheticTable USERS =
            new SyntheticTable("users", "user_id BIGINT PRIMARY KEY, credit INT", USER_COUNT, "n AS user_id, 0");

    private final PrintStream out;
    private final int rounds;
    private final int seconds;
    private final int threadCount;
    private final LongAdder healthySuccesses = new LongAdder();
    private final LongAdder healthyFailures = new LongAdder();
    private final LongAdder homeSuccesses = new LongAdder();
    /** The threads that have not finished a failed query since the set was last filled. */
    private final Set<Thread> pendingThreads = ConcurrentHashMap.newKeySet();

    private final Set<Thread> applicationThreads = ConcurrentHashMap.newKeySet();
    private volatile boolean finished;

    private record Fault(String title, Consumer<MysqlServer> inject, Consumer<MysqlServer> repair) {}

    OutageBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.rounds = options.readInt("--rounds", 3, 1, 100);
        this.seconds = options.readInt("--seconds", 5, 1, 600);
        this.threadCount = options.readInt("--threads", 16, 1, 1000);
        options.requireAllRead();
    }

    void run() {
        try (BenchEnvironment environment =
                        new BenchEnvironment(RebalanceLayout.SPLIT, true, false, "--innodb-buffer-pool-size=128M");
                HikariDataSource pool = new HikariDataSource()) {
            List<SlotSet> slots = environment.shardEmptyTables(List.of(USERS));
            for (int i = 0; i < slots.size(); i++) {
                USERS.insertRows(
                        environment.getServers().get(i).connection(),
                        new Random(i),
                        ExpectedTableContents.buildSlotPredicate(slots.get(i)));
            }
            out.println(environment.describe());
            MysqlServer home = environment.getSource().mysql();
            pool.setJdbcUrl(environment.getDriverUrl());
            pool.setUsername(home.user());
            pool.setPassword(home.password());
            CompletableFuture<Void> application = CompletableFuture.runAsync(() -> ParallelTasks.forEach(
                    Collections.nCopies(threadCount, pool), each -> sendQueries(each, slots.get(0))));
            try {
                reportFaults(home);
            } finally {
                finished = true;
            }
            application.join();
        } finally {
            RingshiftDriver.closeIdle();
        }
    }

    private void reportFaults(MysqlServer home) {
        for (int i = 0; i < WARM_UP_MEASUREMENTS; i++) {
            measureHealthyRate();
        }
        out.printf(
                "%nMedian (minimum, maximum) of %d outages of the home shard, with %d threads%n", rounds, threadCount);
        out.printf("%-9s%-24s%-24s%s%n", "", "throughput, % of normal", "detection, s", "recovery, s");
        reportFault(home, new Fault("killed", MysqlServer::kill, MysqlServer::restart));
        reportFault(home, new Fault("SIGSTOP", MysqlServer::suspendProcess, MysqlServer::resumeProcess));
        out.printf("%nFailed queries on the healthy shards: %d%n", healthyFailures.sum());
    }

    private void reportFault(MysqlServer home, Fault fault) {
        List<Double> percentages = new ArrayList<>();
        List<Double> detectionSeconds = new ArrayList<>();
        List<Double> recoverySeconds = new ArrayList<>();
        for (int round = 0; round < rounds; round++) {
            double normalRate = measureHealthyRate();
            pendingThreads.addAll(applicationThreads);
            fault.inject().accept(home);
            // Detection is complete once no thread is still blocked in a query that was in flight.
            detectionSeconds.add(measureSecondsUntil(pendingThreads::isEmpty));
            percentages.add(100 * measureHealthyRate() / normalRate);
            long successesBefore = homeSuccesses.sum();
            fault.repair().accept(home);
            recoverySeconds.add(measureSecondsUntil(() -> homeSuccesses.sum() > successesBefore));
            // The restarted server warms up.
            measureHealthyRate();
        }
        out.printf(
                Locale.ROOT,
                "%-9s%-24s%-24s%s%n",
                fault.title(),
                BenchStatistics.formatMedianAndRange("%.0f", percentages),
                BenchStatistics.formatMedianAndRange("%.1f", detectionSeconds),
                BenchStatistics.formatMedianAndRange("%.1f", recoverySeconds));
    }

    private double measureHealthyRate() {
        long countBefore = healthySuccesses.sum();
        long startNanos = System.nanoTime();
        ParallelTasks.sleep(TimeUnit.SECONDS.toMillis(seconds));
        return (healthySuccesses.sum() - countBefore) * 1e9 / (System.nanoTime() - startNanos);
    }

    private static double measureSecondsUntil(BooleanSupplier condition) {
        long startNanos = System.nanoTime();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - startNanos > MAX_WAIT_NANOS) {
                throw RingshiftException.failed(
                        ErrorCode.TIMEOUT,
                        "The driver did not detect the shard's outage or recovery within 2 minutes.");
            }
            ParallelTasks.sleep(POLL_INTERVAL_MILLIS);
        }
        return (System.nanoTime() - startNanos) / 1e9;
    }

    private void sendQueries(DataSource pool, SlotSet homeSlots) {
        applicationThreads.add(Thread.currentThread());
        while (!finished) {
            long userId = 1L + ThreadLocalRandom.current().nextInt(USER_COUNT - 1);
            boolean onHome = homeSlots.contains(KeyType.slotOf(userId));
            if (tryReadUser(pool, userId)) {
                (onHome ? homeSuccesses : healthySuccesses).increment();
            } else if (onHome) {
                pendingThreads.remove(Thread.currentThread());
            } else {
                healthyFailures.increment();
            }
        }
    }

    private static boolean tryReadUser(DataSource pool, long userId) {
        try (Connection connection = pool.getConnection();
                PreparedStatement query = connection.prepareStatement("SELECT credit FROM users WHERE user_id = ?")) {
            query.setLong(1, userId);
            try (ResultSet rows = query.executeQuery()) {
                return rows.next();
            }
        } catch (SQLException e) {
            return false;
        }
    }
}
