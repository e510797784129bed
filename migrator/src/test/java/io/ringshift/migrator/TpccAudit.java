package io.ringshift.migrator;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.Lists;
import com.google.common.collect.Multiset;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.Shard;
import java.sql.Connection;
import java.util.List;
import java.util.stream.Collectors;

/** Copies TPC-C's rows from the shards' servers into one plain database, and checks its consistency conditions there. */
final class TpccAudit {
    private static final int ROWS_PER_INSERT = 500;

    private static final String DELIVERED_AMOUNTS =
            "SELECT o_w_id, o_d_id, o_c_id, SUM(ol_amount) FROM orders JOIN order_line"
                    + " ON ol_w_id = o_w_id AND ol_d_id = o_d_id AND ol_o_id = o_id WHERE ol_delivery_d IS NOT NULL GROUP BY 1, 2, 3";

    private static final ImmutableList<Condition> CONDITIONS = ImmutableList.of(
            new Condition(
                    "1", "SELECT w_id, w_ytd FROM warehouse", "SELECT d_w_id, SUM(d_ytd) FROM district GROUP BY 1"),
            new Condition(
                    "2, orders",
                    "SELECT d_w_id, d_id, d_next_o_id - 1 FROM district",
                    "SELECT o_w_id, o_d_id, MAX(o_id) FROM orders GROUP BY 1, 2"),
            new Condition(
                    "2, new orders",
                    "SELECT d_w_id, d_id, d_next_o_id - 1 FROM district WHERE (d_w_id, d_id) IN (SELECT no_w_id, no_d_id FROM new_order)",
                    "SELECT no_w_id, no_d_id, MAX(no_o_id) FROM new_order GROUP BY 1, 2"),
            new Condition(
                    "3",
                    "SELECT no_w_id, no_d_id, MAX(no_o_id) - MIN(no_o_id) + 1 FROM new_order GROUP BY 1, 2",
                    "SELECT no_w_id, no_d_id, COUNT(*) FROM new_order GROUP BY 1, 2"),
            new Condition(
                    "4",
                    "SELECT o_w_id, o_d_id, SUM(o_ol_cnt) FROM orders GROUP BY 1, 2",
                    "SELECT ol_w_id, ol_d_id, COUNT(*) FROM order_line GROUP BY 1, 2"),
            new Condition(
                    "5",
                    "SELECT o_w_id, o_d_id, o_id FROM orders WHERE o_carrier_id IS NULL",
                    "SELECT no_w_id, no_d_id, no_o_id FROM new_order"),
            new Condition(
                    "6",
                    "SELECT o_w_id, o_d_id, o_id, o_ol_cnt FROM orders",
                    "SELECT ol_w_id, ol_d_id, ol_o_id, COUNT(*) FROM order_line GROUP BY 1, 2, 3"),
            new Condition(
                    "7",
                    "SELECT o_w_id, o_d_id, o_id, o_carrier_id IS NULL FROM orders",
                    "SELECT DISTINCT ol_w_id, ol_d_id, ol_o_id, ol_delivery_d IS NULL FROM order_line"),
            new Condition(
                    "8", "SELECT w_id, w_ytd FROM warehouse", "SELECT h_w_id, SUM(h_amount) FROM history GROUP BY 1"),
            new Condition(
                    "9",
                    "SELECT d_w_id, d_id, d_ytd FROM district",
                    "SELECT h_w_id, h_d_id, SUM(h_amount) FROM history GROUP BY 1, 2"),
            new Condition(
                    "10",
                    "SELECT c_w_id, c_d_id, c_id, c_balance FROM customer",
                    "SELECT w, d, c, SUM(amount) FROM (" + DELIVERED_AMOUNTS
                            + " UNION ALL SELECT h_c_w_id, h_c_d_id, h_c_id, -h_amount FROM history) entries (w, d, c, amount) GROUP BY 1, 2, 3"),
            // The specification's constant holds only before the first delivery.
            new Condition(
                    "11",
                    "SELECT c_w_id, c_d_id, " + TpccSchema.INITIAL_DELIVERED_ORDERS
                            + " + SUM(c_delivery_cnt) FROM customer GROUP BY 1, 2",
                    "SELECT o_w_id, o_d_id, COUNT(*) - (SELECT COUNT(*) FROM new_order WHERE no_w_id = o_w_id AND no_d_id = o_d_id) FROM orders GROUP BY 1, 2"),
            new Condition(
                    "12",
                    "SELECT c_w_id, c_d_id, c_id, c_balance + c_ytd_payment FROM customer WHERE c_balance + c_ytd_payment <> 0",
                    DELIVERED_AMOUNTS + " HAVING SUM(ol_amount) <> 0"),
            // No condition of the specification would show half of a remote order line.
            new Condition(
                    "stock",
                    "SELECT s_w_id, s_i_id, s_ytd, s_order_cnt, s_remote_cnt FROM stock WHERE s_order_cnt > 0",
                    "SELECT ol_supply_w_id, ol_i_id, SUM(ol_quantity), COUNT(*), SUM(ol_supply_w_id <> ol_w_id) FROM order_line WHERE ol_o_id > "
                            + TpccSchema.CUSTOMERS_PER_DISTRICT + " GROUP BY 1, 2"));

    private final AdminConnection database;

    /** Two queries that must return the same rows. A numeric {@code name} is that of clause 3.3.2. */
    private record Condition(String name, String leftSql, String rightSql) {}

    /** {@code connection} must have an empty database. {@code cluster} must have no job and no running transaction. */
    TpccAudit(TestCluster cluster, Connection connection) {
        this.database = AdminConnection.wrap("The audit database", connection);
        TpccSchema.TABLES.forEach(database::update);
        for (Shard shard : cluster.readTopology().getOwners()) {
            for (String table : TpccSchema.WAREHOUSE_COLUMNS.keySet()) {
                for (List<String> rows : Lists.partition(
                        cluster.query(TestCluster.getShardIndex(shard), "SELECT * FROM " + table), ROWS_PER_INSERT)) {
                    // No value contains a quote, a backslash or the separator.
                    database.update("INSERT INTO " + table + " VALUES "
                            + rows.stream()
                                    .map(row -> ("('" + row.replace("|", "','") + "')").replace("'null'", "NULL"))
                                    .collect(Collectors.joining(",")));
                }
            }
        }
    }

    List<String> findViolatedConditions() {
        return CONDITIONS.stream()
                .filter(condition -> !queryRows(condition.leftSql).equals(queryRows(condition.rightSql)))
                .map(Condition::name)
                .toList();
    }

    private Multiset<List<String>> queryRows(String sql) {
        return ImmutableMultiset.copyOf(database.queryTextRows(sql));
    }

    AdminConnection getDatabase() {
        return database;
    }
}
