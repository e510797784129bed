package io.ringshift.bench;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;

/** Runs transfers between accounts in a client JVM, each as a plain JDBC transaction on a borrowed connection. */
record TransferRunner(JdbcWorkloadRunner.ConnectionSource source, List<String> accounts) {
    static final String COMMAND = "TRANSFER";
    static final int SHARD_COUNT = 3;

    /** Which shards own a transfer's two accounts. An account's shard is its ID modulo {@link #SHARD_COUNT}. */
    enum Placement {
        ONE_SHARD,
        TWO_SHARDS,
        RANDOM
    }

    /** Moves {@code amount} to the account with the higher ID. Locking in the order of IDs prevents deadlocks. */
    record Transfer(long lowerAccount, long higherAccount, long amount) {
        /** Runs the statements, without the commit. */
        void execute(Connection connection) throws SQLException {
            addToBalance(connection, lowerAccount, -amount);
            addToBalance(connection, higherAccount, amount);
        }

        private static void addToBalance(Connection connection, long account, long delta) throws SQLException {
            try (PreparedStatement statement =
                    connection.prepareStatement("UPDATE accounts SET balance = balance + ? WHERE user_id = ?")) {
                statement.setLong(1, delta);
                statement.setLong(2, account);
                statement.executeUpdate();
            }
        }
    }

    record Batch(Placement placement, int seed, int transferCount, int threadCount) {
        static Batch parse(String[] words) {
            return new Batch(
                    Placement.valueOf(words[1]),
                    Integer.parseInt(words[2]),
                    Integer.parseInt(words[3]),
                    Integer.parseInt(words[4]));
        }

        String formatCommand() {
            return COMMAND + " " + placement + " " + seed + " " + transferCount + " " + threadCount;
        }

        /** Returns the same transfers in every JVM. */
        List<Transfer> generateTransfers(List<String> accounts) {
            Random random = new Random(seed);
            List<Transfer> transfers = new ArrayList<>();
            while (transfers.size() < transferCount) {
                long first = Long.parseLong(accounts.get(random.nextInt(accounts.size())));
                long second = Long.parseLong(accounts.get(random.nextInt(accounts.size())));
                Placement actual =
                        first % SHARD_COUNT == second % SHARD_COUNT ? Placement.ONE_SHARD : Placement.TWO_SHARDS;
                if (first != second && (placement == Placement.RANDOM || placement == actual)) {
                    transfers.add(
                            new Transfer(Math.min(first, second), Math.max(first, second), 1 + random.nextInt(1000)));
                }
            }
            return transfers;
        }
    }

    /** The duration of a batch, and the median durations of its transactions and of their calls of {@code commit}. */
    record Result(long elapsedNanos, long transactionNanos, long commitNanos) {
        static Result parse(String response) {
            String[] words = response.split(" ", -1);
            return new Result(Long.parseLong(words[0]), Long.parseLong(words[1]), Long.parseLong(words[2]));
        }

        String format() {
            return elapsedNanos + " " + transactionNanos + " " + commitNanos;
        }
    }

    Result run(Batch batch) throws InterruptedException, ExecutionException {
        List<Transfer> transfers = batch.generateTransfers(accounts);
        long[] transactionNanos = new long[transfers.size()];
        long[] commitNanos = new long[transfers.size()];
        AtomicInteger nextIndex = new AtomicInteger();
        Callable<Boolean> worker = () -> {
            for (int i = nextIndex.getAndIncrement(); i < transfers.size(); i = nextIndex.getAndIncrement()) {
                long startNanos = System.nanoTime();
                commitNanos[i] = runTransaction(transfers.get(i));
                transactionNanos[i] = System.nanoTime() - startNanos;
            }
            return true;
        };
        ExecutorService executor = Executors.newFixedThreadPool(batch.threadCount());
        try {
            long startNanos = System.nanoTime();
            for (Future<Boolean> result : executor.invokeAll(Collections.nCopies(batch.threadCount(), worker))) {
                result.get();
            }
            return new Result(
                    System.nanoTime() - startNanos, selectMedian(transactionNanos), selectMedian(commitNanos));
        } finally {
            executor.shutdown();
        }
    }

    /** Returns the duration of the commit, in nanoseconds. */
    private long runTransaction(Transfer transfer) throws SQLException {
        try (Connection connection = source.getConnection()) {
            connection.setAutoCommit(false);
            transfer.execute(connection);
            long startNanos = System.nanoTime();
            connection.commit();
            return System.nanoTime() - startNanos;
        }
    }

    private static long selectMedian(long[] values) {
        Arrays.sort(values);
        return values[values.length / 2];
    }
}
