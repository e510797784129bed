package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.hash.Hashing;
import io.ringshift.mysql.AdminConnection;
import java.util.List;
import java.util.Random;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A table of synthetic rows. The same seed produces the same rows.
 *
 * @param values a select list over {@code n}, the 1-based row number, in which each {@code RAND()} gets its own seed
 */
record SyntheticTable(String name, String key, String elements, int rows, String values) {
    static final String KEY = "user_id";

    private static final int ROWS_PER_INSERT = 100_000;
    private static final Pattern RAND = Pattern.compile("RAND\\(\\)");

    SyntheticTable(String name, String elements, int rows, String values) {
        this(name, KEY, elements, rows, values);
    }

    /** The user of an order that {@link #orders} has made. */
    static long getUserId(long order) {
        return 1
                + Integer.toUnsignedLong(Hashing.crc32()
                                .hashString(Long.toString(order * 7919), UTF_8)
                                .asInt())
                        % 200_000;
    }

    /** 280 MB per million rows, with its indexes. */
    static SyntheticTable orders(String name, int rows) {
        String time = "TIMESTAMP'2024-01-01 00:00:00' + INTERVAL FLOOR(RAND() * 31536e6) * 1000 MICROSECOND";
        return new SyntheticTable(
                name,
                "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, status TINYINT, amount DECIMAL(12,2), sku VARCHAR(32),"
                        + " note VARCHAR(200), created_at DATETIME(3), updated_at TIMESTAMP(3) NULL,"
                        + " KEY by_user (user_id, created_at), KEY by_sku (sku)",
                rows,
                "n, 1 + CRC32(n * 7919) % 200000 AS user_id, FLOOR(RAND() * 5), FLOOR(RAND() * 100000) / 100,"
                        + " CONCAT('SKU-', LPAD(FLOOR(RAND() * 50000), 8, '0')),"
                        + " CONCAT('Leave at the door: ', SHA2(RAND(), 512)), " + time + ", " + time);
    }

    /** Rows of 10 kB: text with quotes, line ends and accents, bytes of every value, and JSON. */
    static SyntheticTable wide(int rows) {
        return new SyntheticTable(
                "documents",
                "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, body TEXT, image BLOB, tags JSON, KEY by_user (user_id)",
                rows,
                "n, 1 + FLOOR(RAND() * 200000), REPEAT(CONCAT('It''s déjà vu\\n', SHA2(RAND(), 256)), 75),"
                        + " REPEAT(UNHEX(SHA2(RAND(), 512)), 64),"
                        + " JSON_OBJECT('n', CAST(n AS SIGNED), 'hash', SHA2(RAND(), 256), 'sizes', JSON_ARRAY(1, 2, 3))");
    }

    /** Rows of 1 MiB. */
    static SyntheticTable blobs(int rows) {
        return new SyntheticTable(
                "files",
                "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, data MEDIUMBLOB",
                rows,
                "n, n, REPEAT(UNHEX(SHA2(RAND(), 512)), 16384)");
    }

    /** Documents of 20 values, as an application sends them. */
    static SyntheticTable json(int rows) {
        return new SyntheticTable(
                "events",
                "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, body JSON",
                rows,
                "n, n, CONCAT('{\"kind\": \"view\", \"at\": ', 1700000000 + n, ', \"hash\": \"', SHA2(RAND(), 256), '\", \"ok\": true, \"items\": [',"
                        + " REPEAT(CONCAT('{\"sku\": \"', n, '\", \"count\": 2, \"price\": 9.5},'), 3), 'null], \"tags\": [\"a\", \"b\"]}')");
    }

    static SyntheticTable narrow(int rows) {
        return new SyntheticTable(
                "events",
                "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, amount INT, label VARCHAR(32), KEY by_user (user_id)",
                rows,
                "n, 1 + FLOOR(RAND() * 200000), FLOOR(RAND() * 100000), CONCAT('event-', n)");
    }

    /** Tables like {@link #orders} that have {@code rows} rows each. */
    static List<SyntheticTable> manyOrderTables(int tables, int rows) {
        return IntStream.rangeClosed(1, tables)
                .mapToObj(i -> orders("orders_" + i, rows))
                .toList();
    }

    SyntheticTable withNoRows() {
        return new SyntheticTable(name, elements, 0, values);
    }

    /**
     * Returns a copy with the first {@code element} in the definition replaced by {@code newElement}, and the first
     * {@code value} in the select list by {@code newValue}.
     */
    SyntheticTable withReplacements(String element, String newElement, String value, String newValue) {
        return new SyntheticTable(
                name,
                key,
                elements.replaceFirst(Pattern.quote(element), newElement),
                rows,
                values.replaceFirst(Pattern.quote(value), newValue));
    }

    /** With these secondary indexes in place of its own. */
    SyntheticTable withIndexes(String... columns) {
        return new SyntheticTable(
                name,
                key,
                splitDefinition().get(0)
                        + IntStream.range(0, columns.length)
                                .mapToObj(i -> ", KEY i" + i + " (" + columns[i] + ")")
                                .collect(Collectors.joining()),
                rows,
                values);
    }

    private List<String> splitDefinition() {
        return Splitter.on(", KEY ").splitToList(elements);
    }

    /** Creates the table with the rows that match {@code condition}. Builds the indexes last, which is faster. */
    void create(AdminConnection connection, Random seeds, String condition) {
        createWithoutIndexes(connection);
        insertRows(connection, seeds, condition);
        addIndexes(connection);
        connection.queryString("ANALYZE TABLE " + name);
    }

    void createWithoutIndexes(AdminConnection connection) {
        connection.update("CREATE TABLE " + name + " (" + splitDefinition().get(0) + ")");
    }

    void addIndexes(AdminConnection connection) {
        connection.update("ALTER TABLE " + name
                + splitDefinition().stream()
                        .skip(1)
                        .map(index -> " ADD KEY " + index)
                        .collect(Collectors.joining(",")));
    }

    /** Adds the rows that meet a condition on the aliases in {@link #values}. */
    void insertRows(AdminConnection connection, Random seeds, String condition) {
        connection.update("SET cte_max_recursion_depth = " + ROWS_PER_INSERT);
        for (int insertedCount = 0; insertedCount < rows; insertedCount += ROWS_PER_INSERT) {
            connection.update("INSERT INTO " + name + " WITH RECURSIVE numbers (n) AS (SELECT " + (insertedCount + 1)
                    + " UNION ALL SELECT n + 1 FROM numbers WHERE n < "
                    + Math.min(rows, insertedCount + ROWS_PER_INSERT)
                    + ") SELECT " + RAND.matcher(values).replaceAll(call -> "RAND(" + seeds.nextInt(1 << 30) + ")")
                    + " FROM numbers HAVING " + condition);
        }
    }
}
