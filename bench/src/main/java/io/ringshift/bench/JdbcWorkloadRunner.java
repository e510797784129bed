package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.zip.CRC32;

/**
 * Executes the JDBC calls of each {@link Workload}, acquiring a connection per operation. With several connection
 * sources, this class routes and merges; with one, that source must.
 */
final class JdbcWorkloadRunner {
    static final int ORDERS_PER_USER = 4;
    static final int SKUS = 1000;

    private static final String ORDERS = "SELECT id, user_id, amount, sku, created_at FROM orders WHERE ";
    private static final String POINT = ORDERS + "user_id = ? AND id = ?";
    private static final String TOP = ORDERS + "sku = ? ORDER BY created_at, id LIMIT 10";
    private static final String SORTED = ORDERS + "id BETWEEN ? AND ? ORDER BY created_at, id";
    private static final String INSERT = "INSERT INTO payments (id, user_id, amount, note) VALUES (?, ?, ?, ?)";

    private final List<ConnectionSource> sources;
    private final long[] users;
    private Random random = new Random(0);
    private long rowCount;
    private long digest;

    @FunctionalInterface
    interface ConnectionSource {
        Connection getConnection() throws SQLException;
    }

    private record Order(long id, long user, BigDecimal amount, String sku, LocalDateTime created) {}

    /** {@code users} are the ids that have orders, in ascending order. */
    JdbcWorkloadRunner(List<ConnectionSource> sources, List<String> users) {
        this.sources = sources;
        this.users = users.stream().mapToLong(Long::parseLong).toArray();
    }

    /** Returns the number of rows read or written, and a digest of those read. */
    String run(Workload workload, int seed, int iterations) throws SQLException {
        random = new Random(seed);
        rowCount = 0;
        digest = 0;
        for (int i = 0; i < iterations; i++) {
            switch (workload) {
                case POINT, LITERAL -> runPointQuery(workload == Workload.POINT);
                case INSERT -> runInsert();
                case BATCH -> runBatchInsert(workload.rows);
                case TOP -> runScatterQuery(workload.rows, TOP, "SKU-" + random.nextInt(SKUS));
                case SORTED -> runRangeQuery(workload.rows);
                case ALL_ROWS, ALL_SORTED -> readAll(workload == Workload.ALL_SORTED);
            }
        }
        return rowCount + " " + digest;
    }

    private long pickRandomUser() {
        return users[random.nextInt(users.length)];
    }

    private int getShardIndex(long user) {
        return (int) (user % sources.size());
    }

    private void runPointQuery(boolean prepared) throws SQLException {
        long user = pickRandomUser();
        long id = user * ORDERS_PER_USER + random.nextInt(ORDERS_PER_USER);
        try (Connection connection = sources.get(getShardIndex(user)).getConnection()) {
            if (prepared) {
                try (PreparedStatement statement = connection.prepareStatement(POINT)) {
                    statement.setLong(1, user);
                    statement.setLong(2, id);
                    addToDigest(readOrders(statement.executeQuery()));
                }
            } else {
                try (Statement statement = connection.createStatement()) {
                    addToDigest(readOrders(statement.executeQuery(ORDERS + "user_id = " + user + " AND id = " + id)));
                }
            }
        }
    }

    private void runInsert() throws SQLException {
        long user = pickRandomUser();
        try (Connection connection = sources.get(getShardIndex(user)).getConnection();
                PreparedStatement statement = connection.prepareStatement(INSERT)) {
            bindPayment(statement, rowCount + 1, user);
            rowCount += statement.executeUpdate();
        }
    }

    private void runBatchInsert(int size) throws SQLException {
        long[] payers = LongStream.generate(this::pickRandomUser).limit(size).toArray();
        long firstId = rowCount + 1;
        for (int shard = 0; shard < sources.size(); shard++) {
            try (Connection connection = sources.get(shard).getConnection();
                    PreparedStatement statement = connection.prepareStatement(INSERT)) {
                for (int i = 0; i < size; i++) {
                    if (getShardIndex(payers[i]) == shard) {
                        bindPayment(statement, firstId + i, payers[i]);
                        statement.addBatch();
                    }
                }
                rowCount += statement.executeBatch().length;
            }
        }
    }

    private static void bindPayment(PreparedStatement statement, long id, long user) throws SQLException {
        statement.setLong(1, id);
        statement.setLong(2, user);
        statement.setBigDecimal(3, BigDecimal.valueOf(id % 100_000, 2));
        statement.setString(4, "Paid at the door");
    }

    private void runRangeQuery(int size) throws SQLException {
        int userCount = size / ORDERS_PER_USER;
        int first = random.nextInt(users.length - userCount);
        runScatterQuery(size, SORTED, users[first] * ORDERS_PER_USER, users[first + userCount] * ORDERS_PER_USER - 1);
    }

    private void runScatterQuery(int limit, String sql, Object... values) throws SQLException {
        List<Order> orders = new ArrayList<>();
        for (ConnectionSource source : sources) {
            try (Connection connection = source.getConnection();
                    PreparedStatement statement = connection.prepareStatement(sql)) {
                for (int i = 0; i < values.length; i++) {
                    statement.setObject(i + 1, values[i]);
                }
                orders.addAll(readOrders(statement.executeQuery()));
            }
        }
        if (sources.size() > 1) {
            orders.sort(Comparator.comparing(Order::created).thenComparingLong(Order::id));
            orders = orders.subList(0, Math.min(limit, orders.size()));
        }
        addToDigest(orders);
    }

    private static List<Order> readOrders(ResultSet results) throws SQLException {
        List<Order> orders = new ArrayList<>();
        try (results) {
            while (results.next()) {
                orders.add(new Order(
                        results.getLong(1),
                        results.getLong(2),
                        results.getBigDecimal(3),
                        results.getString(4),
                        results.getObject(5, LocalDateTime.class)));
            }
        }
        return orders;
    }

    private void addToDigest(List<Order> orders) {
        for (Order order : orders) {
            rowCount++;
            digest = 31 * digest + Objects.hash(order.id(), order.user(), order.amount(), order.sku(), order.created());
        }
    }

    /** The digest is the sum of {@code CRC32(CONCAT_WS(',', …))}, which the servers can also compute. */
    private void readAll(boolean sorted) throws SQLException {
        try (Connection connection = sources.get(0).getConnection();
                Statement statement = connection.createStatement();
                ResultSet results = statement.executeQuery(
                        "SELECT id, user_id, amount, label FROM events" + (sorted ? " ORDER BY label" : ""))) {
            CRC32 checksum = new CRC32();
            String previous = "";
            while (results.next()) {
                String label = results.getString(4);
                // The labels differ, and hold only characters that the collation sorts as Java does.
                if (sorted && label.compareTo(previous) <= 0) {
                    throw new SQLException("Rows are out of order: label " + label + " follows " + previous);
                }
                previous = label;
                checksum.reset();
                checksum.update((results.getLong(1) + "," + results.getLong(2) + "," + results.getInt(3) + "," + label)
                        .getBytes(UTF_8));
                rowCount++;
                digest += checksum.getValue();
            }
        }
    }
}
