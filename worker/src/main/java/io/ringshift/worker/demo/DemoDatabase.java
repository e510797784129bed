package io.ringshift.worker.demo;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.function.Function;

/** Direct access to the demo database on one server, bypassing ringshift. */
public record DemoDatabase(String address, Connector connector, String database) {
    static final int COUNTRY_COUNT = 5;
    static final int ITEMS_PER_ORDER = 2;

    private static final int ORDERS_PER_CUSTOMER = 10;
    private static final String[] TABLE_DDL = {
        "CREATE TABLE countries (code CHAR(2) PRIMARY KEY, name VARCHAR(60) NOT NULL)", """
        CREATE TABLE customers (
            id BIGINT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(60) NOT NULL, country CHAR(2) NOT NULL,
            FOREIGN KEY (country) REFERENCES countries (code))""", """
        CREATE TABLE orders (
            id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, cents BIGINT NOT NULL,
            placed_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
            UNIQUE KEY (user_id, id), FOREIGN KEY (user_id) REFERENCES customers (id))""", """
        CREATE TABLE order_items (
            id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, order_id BIGINT NOT NULL,
            sku VARCHAR(32) NOT NULL,
            FOREIGN KEY (user_id, order_id) REFERENCES orders (user_id, id))"""
    };

    /** Opens a connection to {@code database}, or to no database if that is empty. */
    public interface Connector {
        Connection connect(String database) throws SQLException;
    }

    public void createAndPopulate(int customerCount) {
        execute("", "CREATE DATABASE " + database);
        execute(database, TABLE_DDL);
        execute(
                database,
                "SET foreign_key_checks = 0, cte_max_recursion_depth = " + customerCount,
                "INSERT INTO countries VALUES ('BR', 'Brazil'), ('DE', 'Germany'), ('IN', 'India'), ('JP', 'Japan'),"
                        + " ('US', 'United States')",
                "INSERT INTO customers WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers"
                        + " WHERE n < " + customerCount + ") SELECT n, CONCAT('Customer ', n),"
                        + " ELT(1 + n % 5, 'BR', 'DE', 'IN', 'JP', 'US') FROM numbers",
                "INSERT INTO orders (user_id, cents) SELECT c.id, 500 + c.id * n.id % 20000 FROM customers c"
                        + " JOIN customers n ON n.id <= " + ORDERS_PER_CUSTOMER + " ORDER BY c.id",
                "INSERT INTO order_items (user_id, order_id, sku) SELECT o.user_id, o.id, CONCAT('SKU-', o.id * n.id % 997)"
                        + " FROM orders o JOIN customers n ON n.id <= " + ITEMS_PER_ORDER + " ORDER BY o.id");
    }

    public List<Order> readOrders() {
        return withSession(
                database,
                session -> session.queryList(
                        "SELECT o.id, o.user_id, o.cents, COUNT(i.id) FROM orders o LEFT JOIN order_items i"
                                + " ON i.user_id = o.user_id AND i.order_id = o.id GROUP BY o.id",
                        Order::read));
    }

    List<Long> readCustomerIds() {
        return withSession(database, session -> session.queryList("SELECT id FROM customers", row -> row.getLong(1)));
    }

    public long countRows(String table) {
        return withSession(database, session -> session.queryLong("SELECT COUNT(*) FROM " + table));
    }

    void execute(String schema, String... statements) {
        withSession(schema, session -> {
            List.of(statements).forEach(session::update);
            return true;
        });
    }

    private <T> T withSession(String schema, Function<AdminConnection, T> work) {
        try (Connection connection = connector.connect(schema)) {
            return work.apply(AdminConnection.wrap("MySQL at " + address, connection));
        } catch (SQLException e) {
            throw new MysqlException("MySQL at " + address, e);
        }
    }
}
