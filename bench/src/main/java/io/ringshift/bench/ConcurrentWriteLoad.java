package io.ringshift.bench;

import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import io.ringshift.router.RingshiftDriver;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;

/** An application on the driver, whose threads write to {@link SyntheticTable#orders} as fast as they can. Each write adds 1 to an amount. */
final class ConcurrentWriteLoad implements AutoCloseable {
    private static final int UPDATES_PER_INSERT = 3;

    private final BenchEnvironment environment;
    private final long amountBefore;
    private final AtomicLong nextId = new AtomicLong(1L << 40);
    private final AtomicLong acknowledged = new AtomicLong();
    private final Queue<Write> writes = new ConcurrentLinkedQueue<>();
    private final CompletableFuture<Void> running;
    private volatile boolean stopped;

    private record Write(long startNanos, long nanos) {}

    /**
     * Starts {@code threads} writers that update the first {@code rows} orders. If {@code rows} is 1, they perform no
     * inserts.
     */
    ConcurrentWriteLoad(BenchEnvironment environment, int threads, int rows) {
        this.environment = environment;
        this.amountBefore = sumAmountCents();
        this.running = CompletableFuture.runAsync(
                () -> ParallelTasks.forEach(
                        IntStream.range(0, threads).boxed().toList(), seed -> runWriteLoop(new Random(seed), rows)),
                task -> new Thread(task).start());
    }

    Connection connect() throws SQLException {
        return DriverManager.getConnection(
                environment.getDriverUrl(),
                environment.getSource().mysql().user(),
                environment.getSource().mysql().password());
    }

    private void runWriteLoop(Random random, int rows) {
        try (Connection connection = connect();
                PreparedStatement update = connection.prepareStatement(
                        "UPDATE orders SET amount = amount + 1 WHERE user_id = ? AND id = ?")) {
            while (!stopped) {
                long id = 1L + random.nextInt(rows);
                long started = System.nanoTime();
                if (rows > 1 && random.nextInt(UPDATES_PER_INSERT + 1) == 0) {
                    insertOrder(connection, SyntheticTable.getUserId(id));
                } else {
                    update.setLong(1, SyntheticTable.getUserId(id));
                    update.setLong(2, id);
                    acknowledged.addAndGet(update.executeUpdate());
                }
                writes.add(new Write(started, System.nanoTime() - started));
            }
        } catch (SQLException e) {
            throw new MysqlException("The application", e);
        }
    }

    /** Adds an order, and returns its id. */
    long insertOrder(Connection connection, long user) throws SQLException {
        long id = nextId.incrementAndGet();
        try (PreparedStatement insert =
                connection.prepareStatement("INSERT INTO orders (id, user_id, amount, sku) VALUES (?, ?, 1, 'new')")) {
            insert.setLong(1, id);
            insert.setLong(2, user);
            acknowledged.addAndGet(insert.executeUpdate());
        }
        return id;
    }

    /** Returns the latency in milliseconds of each write in flight between {@code fromNanos} and {@code toNanos}. */
    List<Double> getLatenciesMillis(long fromNanos, long toNanos) {
        return writes.stream()
                .filter(write -> write.startNanos() + write.nanos() - fromNanos > 0 && write.startNanos() - toNanos < 0)
                .map(write -> write.nanos() / 1e6)
                .toList();
    }

    double getWritesPerSecond(long fromNanos, long toNanos) {
        return getLatenciesMillis(fromNanos, toNanos).size() * 1e9 / (double) (toNanos - fromNanos);
    }

    /** The sum of the amounts, each row on its owner. */
    private long sumAmountCents() {
        Map<String, SlotSet> slotsByShard = environment.readSlotsByShard();
        return environment.getServers().stream()
                .filter(server ->
                        !slotsByShard.getOrDefault(server.name(), SlotSet.NONE).isEmpty())
                .mapToLong(server -> server.connection()
                        .queryLong("SELECT SUM(amount) * 100 FROM orders WHERE "
                                + ExpectedTableContents.buildSlotPredicate(
                                        slotsByShard.getOrDefault(server.name(), SlotSet.NONE))))
                .sum();
    }

    /** Fails if the application saw an error, or the servers do not have each of its writes once. */
    @Override
    public void close() {
        stopped = true;
        running.join();
        RingshiftDriver.closeIdle();
        long stored = (sumAmountCents() - amountBefore) / 100;
        if (stored != acknowledged.get()) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "The servers store " + stored + " writes; expected " + acknowledged + " acknowledged writes.");
        }
    }
}
