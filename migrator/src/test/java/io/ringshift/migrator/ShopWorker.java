package io.ringshift.migrator;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * One thread of {@link ShopProcess}. It alone writes its users' rows, so it knows exactly what each read must return.
 * Orders are told apart by a token that it chooses, and each write to one raises its version.
 */
final class ShopWorker {
    static final String[] SCHEMA = {
        "CREATE TABLE countries (code CHAR(2) PRIMARY KEY)",
        "INSERT INTO countries VALUES ('fr'), ('jp')",
        "CREATE TABLE users (user_id BIGINT PRIMARY KEY, country CHAR(2) NOT NULL, transactions INT NOT NULL)",
        "CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, worker INT NOT NULL,"
                + " token BIGINT NOT NULL, version INT NOT NULL, KEY (user_id), KEY (worker))",
    };
    static final int USERS_PER_WORKER = 50;

    private final int worker;
    private final Random random;
    private final Consumer<String> report;
    private final Map<Long, User> users = new HashMap<>();
    private Connector connector;
    private Connection connection;
    private long tokenSequence;
    final AtomicLong operationCount = new AtomicLong();

    /** An order's id is 0 while it is not known. */
    private record Order(long id, int version) {}

    private record User(int transactions, TreeMap<Long, Order> formatOrders) {
        User with(int addedTransactions, long token, Order order) {
            TreeMap<Long, Order> next = new TreeMap<>(formatOrders);
            next.compute(token, (ignored, old) -> order);
            return new User(transactions + addedTransactions, next);
        }
    }

    /** Makes a transaction roll back. */
    private static final class DeliberateRollbackException extends SQLException {}

    private interface Connector {
        Connection connect() throws SQLException;
    }

    private interface Write {
        /** Returns the generated id, if there is one. */
        long run() throws SQLException;
    }

    ShopWorker(int worker, long seed, Consumer<String> report) {
        this.worker = worker;
        this.random = new Random(seed * 1000 + worker);
        this.report = report;
        for (long user = 0; user < USERS_PER_WORKER; user++) {
            users.put((long) worker * USERS_PER_WORKER + user + 1, new User(0, new TreeMap<>()));
        }
    }

    void run(String url, String account, String password, int maxPauseMillis, BooleanSupplier stop)
            throws SQLException, InterruptedException {
        connector = () -> DriverManager.getConnection(url, account, password);
        connection = connector.connect();
        while (!stop.getAsBoolean()) {
            long user = (long) worker * USERS_PER_WORKER + 1 + random.nextInt(USERS_PER_WORKER);
            runOperation(user);
            operationCount.incrementAndGet();
            // Leave CPU time for the rebalance on a small machine.
            Thread.sleep(random.nextInt(maxPauseMillis));
        }
        connection.close();
    }

    private void runOperation(long id) throws InterruptedException {
        User user = users.get(id);
        List<Long> tokensOfUser = new ArrayList<>(user.formatOrders.keySet());
        int choice = random.nextInt(100);
        if (choice < 3) {
            read(this::checkScatter);
        } else if (choice < 30 || tokensOfUser.isEmpty()) {
            long token = (long) worker << 40 | ++tokenSequence;
            boolean inTransaction = random.nextBoolean();
            write(
                    id,
                    token,
                    user.with(inTransaction ? 1 : 0, token, new Order(0, 0)),
                    inTransaction ? () -> insertOrderInTransaction(id, token) : () -> insertOrder(id, token));
        } else {
            long token = tokensOfUser.get(random.nextInt(tokensOfUser.size()));
            Order order = user.formatOrders.get(token);
            boolean delete = choice < 45 || tokensOfUser.size() > 20;
            write(
                    id,
                    token,
                    user.with(0, token, delete ? null : new Order(order.id, order.version + 1)),
                    () -> expectOneRow(
                            (delete ? "DELETE FROM orders" : "UPDATE orders SET version = version + 1")
                                    + " WHERE user_id = ? AND id = ?",
                            id,
                            order.id));
        }
        read(() -> checkEqual("user " + id, users.get(id), loadUser(id, "")));
    }

    private long insertOrder(long user, long token) throws SQLException {
        try (PreparedStatement insert = connection.prepareStatement(
                "INSERT INTO orders (user_id, worker, token, version) VALUES (?, ?, ?, 0)",
                Statement.RETURN_GENERATED_KEYS)) {
            bind(insert, user, worker, token).executeUpdate();
            ResultSet keys = insert.getGeneratedKeys();
            keys.next();
            return keys.getLong(1);
        }
    }

    /** Also reads another user, whose slot may move while this transaction is open. */
    private long insertOrderInTransaction(long user, long token) throws SQLException {
        return inTransaction(() -> {
            expectOneRow("UPDATE users SET transactions = transactions + 1 WHERE user_id = ?", user);
            long id = insertOrder(user, token);
            long other = (long) worker * USERS_PER_WORKER + 1 + random.nextInt(USERS_PER_WORKER);
            if (other != user && random.nextInt(4) == 0) {
                checkEqual("user " + other + " in a transaction", users.get(other), loadUser(other, ""));
            }
            if (random.nextInt(10) == 0) {
                throw new DeliberateRollbackException();
            }
            return id;
        });
    }

    private long inTransaction(Write work) throws SQLException {
        connection.setAutoCommit(false);
        try {
            long result = work.run();
            connection.commit();
            return result;
        } catch (SQLException e) {
            try {
                connection.rollback();
            } catch (SQLException rollbackError) {
                e.addSuppressed(rollbackError);
            }
            throw e;
        } finally {
            restoreAutoCommit();
        }
    }

    /** The loss of a proxy at this point must not hide the outcome of the transaction. */
    private void restoreAutoCommit() throws SQLException {
        try {
            connection.setAutoCommit(true);
        } catch (SQLException e) {
            if (!connection.isClosed()) {
                throw e;
            }
        }
    }

    /** Reports {@code error}, and returns whether the connection was closed, which only the loss of a proxy causes. */
    @CanIgnoreReturnValue
    private boolean reportAndReconnect(SQLException error) throws InterruptedException {
        report.accept("ERROR " + worker + " " + error.getSQLState() + " " + error.getMessage());
        for (boolean wasClosed = false; ; wasClosed = true) {
            try {
                if (!connection.isClosed()) {
                    return wasClosed;
                }
                connection = connector.connect();
            } catch (SQLException proxyIsDown) {
                Thread.sleep(200);
            }
        }
    }

    private long expectOneRow(String sql, Object... values) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            checkEqual(
                    "rows matched by " + sql + List.of(values),
                    1,
                    bind(statement, values).executeUpdate());
            return 0;
        }
    }

    private void write(long id, long token, User after, Write write) throws InterruptedException {
        try {
            long generated = write.run();
            users.put(id, generated == 0 ? after : after.with(0, token, new Order(generated, 0)));
        } catch (SQLException e) {
            boolean hasLostProxy = !(e instanceof DeliberateRollbackException) && reportAndReconnect(e);
            User actual = loadWithLockingRead(id);
            Order stored = actual.formatOrders.get(token);
            boolean isNew = !users.get(id).formatOrders.containsKey(token);
            User written = isNew && stored != null ? after.with(0, token, new Order(stored.id, 0)) : after;
            // Only a write whose outcome ringshift called unknown, or that got no reply, may have happened.
            if (!((hasLostProxy || "08007".equals(e.getSQLState())) && actual.equals(written))) {
                checkEqual("user " + id + " after " + e, users.get(id), actual);
            }
            users.put(id, actual);
        }
    }

    /** A locking read waits for a commit that is still in flight. */
    private User loadWithLockingRead(long id) throws InterruptedException {
        while (true) {
            try {
                return loadUser(id, " FOR UPDATE");
            } catch (SQLException e) {
                reportAndReconnect(e);
                Thread.sleep(200);
            }
        }
    }

    private interface Read {
        void run() throws SQLException;
    }

    private void read(Read read) throws InterruptedException {
        try {
            read.run();
        } catch (SQLException e) {
            reportAndReconnect(e);
            Thread.sleep(50);
        }
    }

    private User loadUser(long id, String lock) throws SQLException {
        try (PreparedStatement select =
                connection.prepareStatement("SELECT u.transactions, o.token, o.id, o.version FROM users u"
                        + (lock.isEmpty() ? " JOIN countries c ON c.code = u.country" : "")
                        + " LEFT JOIN orders o ON o.user_id = u.user_id WHERE u.user_id = ?" + lock)) {
            ResultSet rows = bind(select, id).executeQuery();
            int transactions = -1;
            TreeMap<Long, Order> orders = new TreeMap<>();
            while (rows.next()) {
                transactions = rows.getInt(1);
                if (rows.getObject(2) != null) {
                    checkEqual(
                            "copies of order " + rows.getLong(3),
                            null,
                            orders.put(rows.getLong(2), new Order(rows.getLong(3), rows.getInt(4))));
                }
            }
            return new User(transactions, orders);
        }
    }

    private void checkScatter() throws SQLException {
        try (PreparedStatement select =
                connection.prepareStatement("SELECT id, user_id, token, version FROM orders WHERE worker = ?")) {
            List<String> actual = TestCluster.readRows(bind(select, worker).executeQuery());
            checkEqual(
                    "orders of worker " + worker,
                    formatOrders(),
                    actual.stream().sorted().toList());
        }
    }

    /** As {@code id|user_id|token|version}, sorted. */
    List<String> formatOrders() {
        TreeSet<String> all = new TreeSet<>();
        users.forEach((id, user) -> user.formatOrders.forEach(
                (token, order) -> all.add(order.id + "|" + id + "|" + token + "|" + order.version)));
        return List.copyOf(all);
    }

    /** As {@code user_id|transactions}. */
    List<String> formatUsers() {
        return users.entrySet().stream()
                .map(user -> user.getKey() + "|" + user.getValue().transactions)
                .toList();
    }

    private void checkEqual(String description, Object expected, Object actual) {
        if (!Objects.equals(expected, actual)) {
            report.accept(
                    "WRONG " + description.replace('\n', ' ') + ": expected " + expected + " but found " + actual);
        }
    }

    private static PreparedStatement bind(PreparedStatement statement, Object... values) throws SQLException {
        for (int i = 0; i < values.length; i++) {
            statement.setObject(i + 1, values[i]);
        }
        return statement;
    }
}
