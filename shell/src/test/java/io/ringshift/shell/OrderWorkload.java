package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.ring.ParallelTasks;
import io.ringshift.router.RingshiftDriver;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;

/** Inserts, updates and deletes orders through the driver, and tracks the expected table contents. */
final class OrderWorkload implements AutoCloseable {
    private final Connection connection;
    private final List<String[]> orders = new ArrayList<>();
    private final AtomicInteger writeCount = new AtomicInteger();
    private final CompletableFuture<Void> workloadTask;
    private volatile boolean stopping;

    OrderWorkload(ShellProcessFixture shell, ShopDatabaseFixture shop) throws SQLException {
        shop.queryColumn(0, "SELECT CONCAT_WS(' ', id, user_id, total) FROM orders")
                .forEach(row -> orders.add(row.split(" ")));
        connection = DriverManager.getConnection(
                "jdbc:ringshift://" + SharedServers.zooKeeper().connectString() + "/" + shell.cluster,
                shop.getServer(0).user(),
                shop.getServer(0).password());
        workloadTask = CompletableFuture.runAsync(this::runWorkload, task -> new Thread(task).start());
    }

    private void runWorkload() {
        Random random = new Random(1);
        try (Statement statement = connection.createStatement()) {
            while (!stopping) {
                String total = writeCount.incrementAndGet() + ".00";
                String[] order = orders.get(random.nextInt(orders.size()));
                String where = " WHERE id = " + order[0] + " AND user_id = " + order[1];
                switch (random.nextInt(3)) {
                    case 0 -> {
                        statement.executeUpdate(
                                "INSERT INTO orders (user_id, total) VALUES (" + order[1] + ", " + total + ")",
                                Statement.RETURN_GENERATED_KEYS);
                        try (ResultSet keys = statement.getGeneratedKeys()) {
                            keys.next();
                            orders.add(new String[] {keys.getString(1), order[1], total});
                        }
                    }
                    case 1 -> {
                        assertThat(statement.executeUpdate("UPDATE orders SET total = " + total + where))
                                .isOne();
                        order[2] = total;
                    }
                    default -> {
                        assertThat(statement.executeUpdate("DELETE FROM orders" + where))
                                .isOne();
                        orders.remove(order);
                    }
                }
                ParallelTasks.sleep(15);
            }
        } catch (SQLException e) {
            throw new AssertionError(e);
        }
    }

    void awaitWrites(int count) {
        int targetCount = writeCount.get() + count;
        await().atMost(ShellProcessFixture.TIMEOUT)
                .until(() -> workloadTask.isDone() || writeCount.get() > targetCount);
    }

    /** Fails if it has seen an error. Returns the id, user and total of each order, sorted. */
    List<String> stop() {
        stopping = true;
        workloadTask.join();
        return orders.stream().map(order -> String.join(" ", order)).sorted().toList();
    }

    @Override
    public void close() throws SQLException {
        stopping = true;
        connection.close();
        RingshiftDriver.closeIdle();
    }
}
