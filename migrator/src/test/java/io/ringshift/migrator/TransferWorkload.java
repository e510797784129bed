package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.common.util.concurrent.Futures;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;

/** Transfers between random rows of {@code accounts (id, balance)}, on threads that run until it is closed. */
public final class TransferWorkload implements AutoCloseable {
    public static final String TABLE = "CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL)";

    private static final int ACCOUNT_COUNT = 40;
    private static final int THREAD_COUNT = 3;

    public static final String INSERT = TestCluster.buildFillSql("accounts", ACCOUNT_COUNT, "n, 0");

    private final AtomicIntegerArray balances = new AtomicIntegerArray(ACCOUNT_COUNT + 1);
    private final AtomicInteger commitCount = new AtomicInteger();
    private final ExecutorService executor = Executors.newFixedThreadPool(THREAD_COUNT);
    private final List<Future<?>> workers = new ArrayList<>();
    private volatile boolean closed;

    public TransferWorkload(Callable<Connection> connector) {
        for (int index = 0; index < THREAD_COUNT; index++) {
            workers.add(executor.submit(() -> {
                try (Connection connection = connector.call()) {
                    connection.setAutoCommit(false);
                    while (!closed) {
                        transfer(connection);
                    }
                }
                return true;
            }));
        }
    }

    /** Locks the lower ID first, so that no transfer deadlocks. */
    private void transfer(Connection connection) throws SQLException {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        int from = random.nextInt(1, ACCOUNT_COUNT);
        int to = random.nextInt(from + 1, ACCOUNT_COUNT + 1);
        int amount = random.nextInt(1, 100);
        try (Statement statement = connection.createStatement()) {
            statement.executeUpdate("UPDATE accounts SET balance = balance - " + amount + " WHERE id = " + from);
            statement.executeUpdate("UPDATE accounts SET balance = balance + " + amount + " WHERE id = " + to);
        }
        connection.commit();
        balances.addAndGet(from, -amount);
        balances.addAndGet(to, amount);
        commitCount.incrementAndGet();
    }

    /** Waits for {@code count} more commits. */
    public void awaitCommits(int count) {
        int expectedCount = commitCount.get() + count;
        await().atMost(Duration.ofSeconds(60))
                .until(() ->
                        commitCount.get() >= expectedCount || workers.stream().anyMatch(Future::isDone));
    }

    /** Waits until each thread has ended with an error that contains {@code message}. */
    public void awaitFailure(String message) {
        workers.forEach(worker ->
                assertThatThrownBy(() -> worker.get(60, TimeUnit.SECONDS)).hasMessageContaining(message));
        workers.clear();
    }

    /** Returns {@code id|balance} for each account, by the acknowledged commits. */
    public List<String> getExpectedRows() {
        return IntStream.rangeClosed(1, ACCOUNT_COUNT)
                .mapToObj(id -> id + "|" + balances.get(id))
                .sorted()
                .toList();
    }

    /** Throws the error of any transfer. */
    @Override
    public void close() {
        closed = true;
        executor.shutdown();
        workers.forEach(Futures::getUnchecked);
    }
}
