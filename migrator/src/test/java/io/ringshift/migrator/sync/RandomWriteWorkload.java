package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.Connection;
import java.sql.Statement;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;

/** Runs seeded statements on a dedicated connection until it is closed or a statement fails. */
final class RandomWriteWorkload implements AutoCloseable {
    private final AtomicBoolean isRunning = new AtomicBoolean(true);
    private final AtomicLong executedCount = new AtomicLong();
    private final FutureTask<Void> task;

    RandomWriteWorkload(long seed, Callable<Connection> connect, Function<Random, String> statementGenerator) {
        task = new FutureTask<>(() -> {
            Random random = new Random(seed);
            try (Connection connection = connect.call();
                    Statement statement = connection.createStatement()) {
                while (isRunning.get()) {
                    statement.execute(statementGenerator.apply(random));
                    executedCount.incrementAndGet();
                    Thread.sleep(1);
                }
            }
            return null;
        });
        new Thread(task).start();
    }

    /** Waits until {@code statementCount} more statements have been executed. */
    void awaitStatements(int statementCount) throws Exception {
        for (long targetCount = executedCount.get() + statementCount;
                executedCount.get() < targetCount;
                Thread.sleep(5)) {
            if (task.isDone()) {
                task.get();
            }
        }
    }

    /** Waits for the workload to fail, and returns the error message. */
    String awaitErrorMessage() {
        return assertThatThrownBy(() -> task.get(30, TimeUnit.SECONDS))
                .isInstanceOf(ExecutionException.class)
                .actual()
                .getCause()
                .getMessage();
    }

    @Override
    public void close() throws ExecutionException, InterruptedException {
        isRunning.set(false);
        task.get();
    }
}
