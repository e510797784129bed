package io.ringshift.worker.demo;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.mysql.Credentials;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.LongAccumulator;
import org.jspecify.annotations.Nullable;

/**
 * Demo workload: plain JDBC threads that insert orders and read them back. It never retries, so it observes every
 * error.
 */
public final class DemoWorkload implements AutoCloseable {
    public static final int THREAD_COUNT = 4;

    private static final Duration ORDER_INTERVAL = Duration.ofMillis(25);
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    private final int customerCount;
    private final List<Thread> threads = new ArrayList<>();
    private final Queue<Order> acknowledged = new ConcurrentLinkedQueue<>();
    private final LongAccumulator maxLatencyNanos = new LongAccumulator(Math::max, 0);
    private volatile @Nullable Exception failure;
    private volatile boolean stopping;

    public DemoWorkload(String url, Credentials login, int customerCount) {
        this.customerCount = customerCount;
        for (int i = 0; i < THREAD_COUNT; i++) {
            threads.add(new Thread(() -> runOrderLoop(url, login), "demo-workload-" + i));
        }
        threads.forEach(Thread::start);
    }

    private void runOrderLoop(String url, Credentials login) {
        try (Connection connection = DriverManager.getConnection(url, login.user(), login.password())) {
            connection.setAutoCommit(false);
            while (!stopping) {
                long start = System.nanoTime();
                Order order = insertOrder(connection);
                acknowledged.add(order);
                long committedAt = System.nanoTime();
                verifyReadAfterWrite(connection, order);
                maxLatencyNanos.accumulate(Math.max(committedAt - start, System.nanoTime() - committedAt));
                Uninterruptibles.sleepUninterruptibly(ORDER_INTERVAL);
            }
        } catch (SQLException | RuntimeException e) {
            failure = e;
        }
    }

    private Order insertOrder(Connection connection) throws SQLException {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        long user = random.nextLong(1, customerCount + 1L);
        long cents = random.nextLong(500, 20_000);
        try (PreparedStatement order = connection.prepareStatement(
                        "INSERT INTO orders (user_id, cents) VALUES (?, ?)", Statement.RETURN_GENERATED_KEYS);
                PreparedStatement item = connection.prepareStatement(
                        "INSERT INTO order_items (user_id, order_id, sku) VALUES (?, ?, ?)")) {
            order.setLong(1, user);
            order.setLong(2, cents);
            order.executeUpdate();
            long id;
            try (ResultSet keys = order.getGeneratedKeys()) {
                keys.next();
                id = keys.getLong(1);
            }
            for (int i = 0; i < DemoDatabase.ITEMS_PER_ORDER; i++) {
                item.setLong(1, user);
                item.setLong(2, id);
                item.setString(3, "SKU-" + random.nextInt(997));
                item.executeUpdate();
            }
            connection.commit();
            return new Order(id, user, cents, DemoDatabase.ITEMS_PER_ORDER);
        }
    }

    private static void verifyReadAfterWrite(Connection connection, Order order) throws SQLException {
        try (PreparedStatement select =
                connection.prepareStatement("SELECT o.id, o.user_id, o.cents, COUNT(*) FROM orders o JOIN order_items i"
                        + " ON i.user_id = o.user_id AND i.order_id = o.id WHERE o.user_id = ? AND o.id = ?"
                        + " GROUP BY o.id")) {
            select.setLong(1, order.user());
            select.setLong(2, order.id());
            try (ResultSet row = select.executeQuery()) {
                if (!row.next() || !Order.read(row).equals(order)) {
                    throw new SQLException(order + " was committed, but reading it back returned a different result.");
                }
            }
        }
        connection.commit();
    }

    /** Waits until {@code count} more orders are acknowledged. */
    public void awaitOrders(int count) {
        int targetCount = acknowledged.size() + count;
        long deadline = System.nanoTime() + TIMEOUT.toNanos();
        while (getAcknowledgedOrders().size() < targetCount) {
            if (System.nanoTime() - deadline > 0) {
                throw RingshiftException.failed(
                        ErrorCode.TIMEOUT, "The application has stalled for " + TIMEOUT.toSeconds() + " s.");
            }
            ParallelTasks.sleep(50);
        }
    }

    /** The orders whose commit has returned. Fails if the application has seen an error or a stale read. */
    public List<Order> getAcknowledgedOrders() {
        Exception currentFailure = failure;
        if (currentFailure != null) {
            throw RingshiftException.failed(
                    ErrorCode.SERVER_ERROR, "The application failed: " + currentFailure.getMessage(), currentFailure);
        }
        return List.copyOf(acknowledged);
    }

    /** Returns the maximum latency of inserting or reading one order since the previous call. */
    public Duration getAndResetMaxLatency() {
        return Duration.ofNanos(maxLatencyNanos.getThenReset());
    }

    public void stop() {
        stopping = true;
        threads.forEach(thread -> Uninterruptibles.joinUninterruptibly(thread, TIMEOUT));
    }

    @Override
    public void close() {
        stop();
    }
}
