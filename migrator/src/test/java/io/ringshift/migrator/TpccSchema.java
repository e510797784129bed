package io.ringshift.migrator;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The tables of TPC-C (clause 1.3) and their initial rows (clause 4.3.3.1), with fewer items, customers and orders. The
 * columns that no transaction computes with are abridged. {@code history} has a primary key, which the specification omits.
 */
final class TpccSchema {
    static final int WAREHOUSE_COUNT = 12;
    static final int DISTRICTS_PER_WAREHOUSE = 10;
    static final int ITEM_COUNT = 500;

    /** Also the initial number of orders of a district. */
    static final int CUSTOMERS_PER_DISTRICT = 30;

    static final int INITIAL_DELIVERED_ORDERS = 21;
    static final int LAST_NAME_COUNT = 10;

    /** The shard key of each table but {@code item}. */
    static final ImmutableMap<String, String> WAREHOUSE_COLUMNS = ImmutableMap.of(
            "warehouse",
            "w_id",
            "district",
            "d_w_id",
            "customer",
            "c_w_id",
            "history",
            "h_w_id",
            "orders",
            "o_w_id",
            "new_order",
            "no_w_id",
            "order_line",
            "ol_w_id",
            "stock",
            "s_w_id");

    static final ImmutableList<String> TABLES = ImmutableList.of(
            "CREATE TABLE item (i_id INT PRIMARY KEY, i_name VARCHAR(24), i_price DECIMAL(5,2), i_data VARCHAR(50))",
            "CREATE TABLE warehouse (w_id INT PRIMARY KEY, w_name VARCHAR(10), w_tax DECIMAL(4,4), w_ytd DECIMAL(12,2))",
            """
            CREATE TABLE district (d_w_id INT, d_id INT, d_name VARCHAR(10), d_tax DECIMAL(4,4), d_ytd DECIMAL(12,2),
                d_next_o_id INT, PRIMARY KEY (d_w_id, d_id))""",
            """
            CREATE TABLE customer (c_w_id INT, c_d_id INT, c_id INT, c_first VARCHAR(16), c_last VARCHAR(16),
                c_credit CHAR(2), c_discount DECIMAL(4,4), c_balance DECIMAL(12,2), c_ytd_payment DECIMAL(12,2),
                c_payment_cnt INT, c_delivery_cnt INT, c_data VARCHAR(500),
                PRIMARY KEY (c_w_id, c_d_id, c_id), KEY by_name (c_w_id, c_d_id, c_last, c_first))""",
            """
            CREATE TABLE history (h_w_id INT, h_id CHAR(36), h_d_id INT, h_c_w_id INT, h_c_d_id INT, h_c_id INT,
                h_date DATETIME, h_amount DECIMAL(6,2), h_data VARCHAR(24), PRIMARY KEY (h_w_id, h_id))""",
            """
            CREATE TABLE orders (o_w_id INT, o_d_id INT, o_id INT, o_c_id INT, o_entry_d DATETIME, o_carrier_id INT,
                o_ol_cnt INT, o_all_local INT,
                PRIMARY KEY (o_w_id, o_d_id, o_id), KEY by_customer (o_w_id, o_d_id, o_c_id, o_id))""",
            "CREATE TABLE new_order (no_w_id INT, no_d_id INT, no_o_id INT, PRIMARY KEY (no_w_id, no_d_id, no_o_id))",
            """
            CREATE TABLE order_line (ol_w_id INT, ol_d_id INT, ol_o_id INT, ol_number INT, ol_i_id INT,
                ol_supply_w_id INT, ol_delivery_d DATETIME, ol_quantity INT, ol_amount DECIMAL(6,2), ol_dist_info CHAR(24),
                PRIMARY KEY (ol_w_id, ol_d_id, ol_o_id, ol_number))""",
            "CREATE TABLE stock (s_w_id INT, s_i_id INT, s_quantity INT, s_ytd INT, s_order_cnt INT, s_remote_cnt INT,"
                    + " s_data VARCHAR(50), " + joinForDistricts("s_dist_%02d CHAR(24)")
                    + ", PRIMARY KEY (s_w_id, s_i_id))");

    private static final ImmutableList<String> SYLLABLES =
            ImmutableList.of("BAR", "OUGHT", "ABLE", "PRI", "PRES", "ESE", "ANTI", "CALLY", "ATION", "EING");

    private TpccSchema() {}

    private static String joinForDistricts(String format) {
        return IntStream.rangeClosed(1, DISTRICTS_PER_WAREHOUSE)
                .mapToObj(district -> String.format(Locale.ROOT, format, district))
                .collect(Collectors.joining(", "));
    }

    /** Clause 4.3.2.3. */
    static String buildLastName(int number) {
        return SYLLABLES.get(number / 100) + SYLLABLES.get(number / 10 % 10) + SYLLABLES.get(number % 10);
    }

    /** Returns the statements that create and fill the tables on one server. */
    static String[] buildSetupSql() {
        String lastNames = IntStream.range(0, LAST_NAME_COUNT)
                .mapToObj(number -> "'" + buildLastName(number) + "'")
                .collect(Collectors.joining(", "));
        String isDelivered = "o_id <= " + INITIAL_DELIVERED_ORDERS;
        Stream<String> inserts = Stream.of(
                TestCluster.buildFillSql("item", ITEM_COUNT, "n, CONCAT('item ', n), 1 + RAND(1) * 99, MD5(n)"),
                TestCluster.buildFillSql(
                        "warehouse",
                        WAREHOUSE_COUNT,
                        "n, CONCAT('w', n), RAND(2) / 5, " + 10 * CUSTOMERS_PER_DISTRICT * DISTRICTS_PER_WAREHOUSE),
                "INSERT INTO district SELECT w_id, i_id, CONCAT('d', i_id), RAND(3) / 5, " + 10 * CUSTOMERS_PER_DISTRICT
                        + ", " + (CUSTOMERS_PER_DISTRICT + 1) + " FROM warehouse, item WHERE i_id <= "
                        + DISTRICTS_PER_WAREHOUSE,
                "INSERT INTO customer SELECT d_w_id, d_id, i_id, LEFT(i_data, 16), ELT(1 + i_id % " + LAST_NAME_COUNT
                        + ", " + lastNames
                        + "), IF(RAND(4) < 0.1, 'BC', 'GC'), RAND(5) / 2, -10, 10, 1, 0, REPEAT(i_data, 10)"
                        + " FROM district, item WHERE i_id <= " + CUSTOMERS_PER_DISTRICT,
                "INSERT INTO history SELECT c_w_id, CONCAT(c_d_id, '-', c_id), c_d_id, c_w_id, c_d_id, c_id, NOW(), 10, c_first FROM customer",
                "INSERT INTO orders SELECT c_w_id, c_d_id, c_id, 1 + c_id * 7 % " + CUSTOMERS_PER_DISTRICT
                        + ", NOW(), IF(c_id <= " + INITIAL_DELIVERED_ORDERS
                        + ", 1 + c_id % 10, NULL), 5 + FLOOR(RAND(6) * 11), 1 FROM customer",
                "INSERT INTO new_order SELECT o_w_id, o_d_id, o_id FROM orders WHERE NOT " + isDelivered,
                "INSERT INTO order_line SELECT o_w_id, o_d_id, o_id, i_id, 1 + FLOOR(RAND(7) * " + ITEM_COUNT
                        + "), o_w_id, IF(" + isDelivered
                        + ", o_entry_d, NULL), 5, IF(" + isDelivered + ", 0, 0.01 + RAND(8) * 9999), LEFT(i_data, 24)"
                        + " FROM orders, item WHERE i_id <= o_ol_cnt",
                "INSERT INTO stock SELECT w_id, i_id, 10 + FLOOR(RAND(9) * 91), 0, 0, 0, i_data, "
                        + joinForDistricts("MID(i_data, %d, 24)") + " FROM warehouse, item");
        return Stream.concat(TABLES.stream(), inserts).toArray(String[]::new);
    }
}
