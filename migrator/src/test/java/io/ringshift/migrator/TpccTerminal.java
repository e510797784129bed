package io.ringshift.migrator;

import static io.ringshift.migrator.TpccSchema.CUSTOMERS_PER_DISTRICT;
import static io.ringshift.migrator.TpccSchema.DISTRICTS_PER_WAREHOUSE;
import static io.ringshift.migrator.TpccSchema.ITEM_COUNT;
import static io.ringshift.migrator.TpccSchema.WAREHOUSE_COUNT;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Ascii;
import com.google.common.base.Joiner;
import com.google.common.base.Splitter;
import com.google.common.collect.Lists;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.UUID;
import java.util.function.Consumer;

/**
 * Runs TPC-C's five transactions (clauses 2.4 to 2.8) for one home warehouse, without keying or think times. It is plain
 * JDBC, and knows nothing of shards. It retries deadlocks, and any other error ends it.
 */
final class TpccTerminal {
    enum Outcome {
        NEW_ORDER,
        NEW_ORDER_ROLLED_BACK,
        PAYMENT,
        ORDER_STATUS,
        DELIVERY,
        STOCK_LEVEL,
        DEADLOCK
    }

    private static final int UNUSED_ITEM = ITEM_COUNT + 1;
    private static final String CUSTOMER_KEY = " WHERE c_w_id = ? AND c_d_id = ? AND c_id = ?";

    private final Connection connection;
    private final int warehouse;
    private final Random random = new Random(0);

    private record OrderLine(int item, int supplyWarehouse, int quantity) {}

    TpccTerminal(Connection connection, int warehouse) throws SQLException {
        this.connection = connection;
        this.warehouse = warehouse;
        connection.setAutoCommit(false);
    }

    /** Runs the transaction that {@code seed} selects from the mix of clause 5.2.3, and reports each attempt. */
    void runTransaction(long seed, Consumer<Outcome> outcomeConsumer) throws SQLException {
        Outcome outcome;
        do {
            // A retry has the same input.
            random.setSeed(seed);
            try {
                int percentile = random.nextInt(100);
                outcome = percentile < 45
                        ? runNewOrder()
                        : percentile < 88
                                ? runPayment()
                                : percentile < 92
                                        ? runOrderStatus()
                                        : percentile < 96 ? runDelivery() : runStockLevel();
                if (outcome == Outcome.NEW_ORDER_ROLLED_BACK) {
                    connection.rollback();
                } else {
                    connection.commit();
                }
            } catch (SQLException e) {
                if (!"40001".equals(e.getSQLState())) {
                    throw e;
                }
                connection.rollback();
                outcome = Outcome.DEADLOCK;
            }
            outcomeConsumer.accept(outcome);
        } while (outcome == Outcome.DEADLOCK);
    }

    private Outcome runNewOrder() throws SQLException {
        int district = pickUniform(1, DISTRICTS_PER_WAREHOUSE);
        int customer = pickNonUniform(7, 1, CUSTOMERS_PER_DISTRICT);
        List<OrderLine> lines = new ArrayList<>();
        for (int remaining = pickUniform(5, 15); remaining > 0; remaining--) {
            int item = remaining == 1 && random.nextInt(100) == 0 ? UNUSED_ITEM : pickNonUniform(63, 1, ITEM_COUNT);
            lines.add(new OrderLine(item, pickWarehouse(1), pickUniform(1, 10)));
        }
        queryRow(
                "SELECT c_discount, c_last, c_credit, w_tax FROM customer, warehouse WHERE w_id = ? AND c_w_id = w_id AND c_d_id = ? AND c_id = ?",
                warehouse,
                district,
                customer);
        int order = Integer.parseInt(queryRow(
                        "SELECT d_next_o_id, d_tax FROM district WHERE d_w_id = ? AND d_id = ? FOR UPDATE",
                        warehouse,
                        district)
                .get(0));
        updateRow("UPDATE district SET d_next_o_id = ? WHERE d_w_id = ? AND d_id = ?", order + 1, warehouse, district);
        updateRow(
                "INSERT INTO orders (o_w_id, o_d_id, o_id, o_c_id, o_entry_d, o_ol_cnt, o_all_local) VALUES (?, ?, ?, ?, NOW(), ?, ?)",
                warehouse,
                district,
                order,
                customer,
                lines.size(),
                lines.stream().allMatch(line -> line.supplyWarehouse == warehouse));
        updateRow("INSERT INTO new_order (no_w_id, no_d_id, no_o_id) VALUES (?, ?, ?)", warehouse, district, order);
        int number = 0;
        for (OrderLine line : lines) {
            List<List<String>> items = query("SELECT i_price, i_name, i_data FROM item WHERE i_id = ?", line.item);
            if (items.isEmpty()) {
                assertThat(line.item).isEqualTo(UNUSED_ITEM);
                return Outcome.NEW_ORDER_ROLLED_BACK;
            }
            List<String> stock = queryRow(
                    String.format(
                            Locale.ROOT,
                            "SELECT s_quantity, s_dist_%02d, s_data FROM stock WHERE s_w_id = ? AND s_i_id = ? FOR UPDATE",
                            district),
                    line.supplyWarehouse,
                    line.item);
            int quantity = Integer.parseInt(stock.get(0)) - line.quantity;
            updateRow(
                    "UPDATE stock SET s_quantity = ?, s_ytd = s_ytd + ?, s_order_cnt = s_order_cnt + 1, s_remote_cnt = s_remote_cnt + ? WHERE s_w_id = ? AND s_i_id = ?",
                    quantity >= 10 ? quantity : quantity + 91,
                    line.quantity,
                    line.supplyWarehouse == warehouse ? 0 : 1,
                    line.supplyWarehouse,
                    line.item);
            updateRow(
                    "INSERT INTO order_line (ol_w_id, ol_d_id, ol_o_id, ol_number, ol_i_id, ol_supply_w_id, ol_quantity, ol_amount, ol_dist_info) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    warehouse,
                    district,
                    order,
                    ++number,
                    line.item,
                    line.supplyWarehouse,
                    line.quantity,
                    new BigDecimal(items.get(0).get(0)).multiply(BigDecimal.valueOf(line.quantity)),
                    stock.get(1));
        }
        return Outcome.NEW_ORDER;
    }

    private Outcome runPayment() throws SQLException {
        int district = pickUniform(1, DISTRICTS_PER_WAREHOUSE);
        int customerWarehouse = pickWarehouse(15);
        int customerDistrict = customerWarehouse == warehouse ? district : pickUniform(1, DISTRICTS_PER_WAREHOUSE);
        BigDecimal amount = BigDecimal.valueOf(pickUniform(100, 500_000), 2);
        updateRow("UPDATE warehouse SET w_ytd = w_ytd + ? WHERE w_id = ?", amount, warehouse);
        String warehouseName = queryRow("SELECT w_name FROM warehouse WHERE w_id = ?", warehouse)
                .get(0);
        updateRow("UPDATE district SET d_ytd = d_ytd + ? WHERE d_w_id = ? AND d_id = ?", amount, warehouse, district);
        String districtName = queryRow("SELECT d_name FROM district WHERE d_w_id = ? AND d_id = ?", warehouse, district)
                .get(0);
        int customer = selectCustomer(customerWarehouse, customerDistrict);
        List<String> row = queryRow(
                "SELECT c_balance, c_credit, c_data FROM customer" + CUSTOMER_KEY + " FOR UPDATE",
                customerWarehouse,
                customerDistrict,
                customer);
        String dataPrefix = row.get(1).equals("BC")
                ? Joiner.on(' ').join(customer, customerDistrict, customerWarehouse, district, warehouse, amount, "")
                : "";
        updateRow(
                "UPDATE customer SET c_balance = ?, c_ytd_payment = c_ytd_payment + ?, c_payment_cnt = c_payment_cnt + 1, c_data = ?"
                        + CUSTOMER_KEY,
                new BigDecimal(row.get(0)).subtract(amount),
                amount,
                Ascii.truncate(dataPrefix + row.get(2), 500, ""),
                customerWarehouse,
                customerDistrict,
                customer);
        updateRow(
                "INSERT INTO history (h_w_id, h_id, h_d_id, h_c_w_id, h_c_d_id, h_c_id, h_date, h_amount, h_data) VALUES (?, ?, ?, ?, ?, ?, NOW(), ?, ?)",
                warehouse,
                UUID.randomUUID().toString(),
                district,
                customerWarehouse,
                customerDistrict,
                customer,
                amount,
                warehouseName + "    " + districtName);
        return Outcome.PAYMENT;
    }

    private Outcome runOrderStatus() throws SQLException {
        int district = pickUniform(1, DISTRICTS_PER_WAREHOUSE);
        int customer = selectCustomer(warehouse, district);
        queryRow("SELECT c_balance, c_first, c_last FROM customer" + CUSTOMER_KEY, warehouse, district, customer);
        List<String> order = queryRow(
                "SELECT o_id, o_ol_cnt, o_entry_d, o_carrier_id FROM orders WHERE o_w_id = ? AND o_d_id = ? AND o_c_id = ? ORDER BY o_id DESC LIMIT 1",
                warehouse,
                district,
                customer);
        assertThat(query(
                        "SELECT ol_i_id, ol_supply_w_id, ol_quantity, ol_amount, ol_delivery_d FROM order_line WHERE ol_w_id = ? AND ol_d_id = ? AND ol_o_id = ?",
                        warehouse,
                        district,
                        Integer.valueOf(order.get(0))))
                .hasSize(Integer.parseInt(order.get(1)));
        return Outcome.ORDER_STATUS;
    }

    private Outcome runDelivery() throws SQLException {
        int carrier = pickUniform(1, 10);
        for (int district = 1; district <= DISTRICTS_PER_WAREHOUSE; district++) {
            List<List<String>> oldest = query(
                    "SELECT no_o_id FROM new_order WHERE no_w_id = ? AND no_d_id = ? ORDER BY no_o_id LIMIT 1 FOR UPDATE",
                    warehouse,
                    district);
            if (!oldest.isEmpty()) {
                deliverOrder(district, Integer.parseInt(oldest.get(0).get(0)), carrier);
            }
        }
        return Outcome.DELIVERY;
    }

    private void deliverOrder(int district, int order, int carrier) throws SQLException {
        String orderKey = " WHERE o_w_id = ? AND o_d_id = ? AND o_id = ?";
        String linesKey = " WHERE ol_w_id = ? AND ol_d_id = ? AND ol_o_id = ?";
        updateRow(
                "DELETE FROM new_order WHERE no_w_id = ? AND no_d_id = ? AND no_o_id = ?", warehouse, district, order);
        // The updates come first, because the order may be newer than this transaction's snapshot.
        updateRow("UPDATE orders SET o_carrier_id = ?" + orderKey, carrier, warehouse, district, order);
        update("UPDATE order_line SET ol_delivery_d = NOW()" + linesKey, warehouse, district, order);
        int customer = Integer.parseInt(queryRow("SELECT o_c_id FROM orders" + orderKey, warehouse, district, order)
                .get(0));
        BigDecimal amount =
                new BigDecimal(queryRow("SELECT SUM(ol_amount) FROM order_line" + linesKey, warehouse, district, order)
                        .get(0));
        updateRow(
                "UPDATE customer SET c_balance = c_balance + ?, c_delivery_cnt = c_delivery_cnt + 1" + CUSTOMER_KEY,
                amount,
                warehouse,
                district,
                customer);
    }

    private Outcome runStockLevel() throws SQLException {
        int district = pickUniform(1, DISTRICTS_PER_WAREHOUSE);
        int nextOrder = Integer.parseInt(
                queryRow("SELECT d_next_o_id FROM district WHERE d_w_id = ? AND d_id = ?", warehouse, district)
                        .get(0));
        queryRow(
                "SELECT COUNT(DISTINCT s_i_id) FROM order_line, stock WHERE ol_w_id = ? AND ol_d_id = ? AND ol_o_id < ? AND ol_o_id >= ?"
                        + " AND s_w_id = ? AND s_i_id = ol_i_id AND s_quantity < ?",
                warehouse,
                district,
                nextOrder,
                nextOrder - 20,
                warehouse,
                pickUniform(10, 20));
        return Outcome.STOCK_LEVEL;
    }

    /** Selects by ID, or 60% of the time the middle one of the customers with a last name. */
    private int selectCustomer(int customerWarehouse, int district) throws SQLException {
        if (random.nextInt(100) >= 60) {
            return pickNonUniform(7, 1, CUSTOMERS_PER_DISTRICT);
        }
        List<List<String>> customers = query(
                "SELECT c_id FROM customer WHERE c_w_id = ? AND c_d_id = ? AND c_last = ? ORDER BY c_first",
                customerWarehouse,
                district,
                TpccSchema.buildLastName(pickNonUniform(3, 0, TpccSchema.LAST_NAME_COUNT - 1)));
        return Integer.parseInt(customers.get((customers.size() - 1) / 2).get(0));
    }

    private int pickUniform(int min, int max) {
        return random.nextInt(min, max + 1);
    }

    /** NURand of clause 2.1.6, with C = 0. Callers scale {@code mask}, which is its A, with the table. */
    private int pickNonUniform(int mask, int min, int max) {
        return (pickUniform(0, mask) | pickUniform(min, max)) % (max - min + 1) + min;
    }

    private int pickWarehouse(int remotePercent) {
        return random.nextInt(100) < remotePercent
                ? (warehouse + random.nextInt(WAREHOUSE_COUNT - 1)) % WAREHOUSE_COUNT + 1
                : warehouse;
    }

    private List<List<String>> query(String sql, Object... parameters) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            bindParameters(statement, parameters);
            return Lists.transform(TestCluster.readRows(statement.executeQuery()), Splitter.on('|')::splitToList);
        }
    }

    private List<String> queryRow(String sql, Object... parameters) throws SQLException {
        List<List<String>> rows = query(sql, parameters);
        assertThat(rows).as(sql).hasSize(1);
        return rows.get(0);
    }

    private int update(String sql, Object... parameters) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            bindParameters(statement, parameters);
            return statement.executeUpdate();
        }
    }

    private void updateRow(String sql, Object... parameters) throws SQLException {
        assertThat(update(sql, parameters)).as(sql).isOne();
    }

    private static void bindParameters(PreparedStatement statement, Object[] parameters) throws SQLException {
        for (int i = 0; i < parameters.length; i++) {
            statement.setObject(i + 1, parameters[i]);
        }
    }
}
