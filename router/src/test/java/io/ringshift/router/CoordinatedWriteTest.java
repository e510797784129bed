package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import com.google.common.base.Splitter;
import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.query.execute.ExplainResult;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.KeyType;
import io.ringshift.router.jdbc.RoutedConnection;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLIntegrityConstraintViolationException;
import java.sql.SQLTransactionRollbackException;
import java.sql.Statement;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Writes that no shard can run alone, compared with one server. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public class CoordinatedWriteTest implements FixtureFactory {
    private static final String TYPED_COLUMNS =
            "id, user_id, i, u, n, f, fl + 0e0, fx, HEX(s), c, HEX(l), tx, b, bt + 0, flag, z, e + 0, st, d, dt, ts, t, y, j, wkt";

    private DifferentialFixture fixture;

    @TempDir
    Path directory;

    @BeforeAll
    void createCluster() {
        fixture = createFixture(DifferentialFixture.State.SPLIT);
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            new DerivedTableAdmin(fixture.store, fleet).enableBroadcastWrites("countries");
        }
    }

    @AfterAll
    void closeCluster() {
        fixture.close();
    }

    private WriteComparison compareTables(String options, String... tables) throws SQLException {
        WriteComparison comparison = new WriteComparison(fixture, options);
        Stream.of(tables).forEach(table -> comparison.withTable(table, "*"));
        return comparison;
    }

    @Test
    void failedStatementChangesNothingAndKeepsItsTransaction() throws SQLException {
        try (WriteComparison comparison = compareTables("", "items", "orders", "coupons")) {
            comparison.runOnBoth("BEGIN");
            comparison.assertSameChanges("UPDATE items SET quantity = quantity + 1 WHERE order_id < 30");
            comparison.assertSameError(
                    1062,
                    "INSERT INTO items (user_id, order_id, line) VALUES (1, 7000, 0), (2, 7000, 0), (3, 7000, 0), (4, 7000, 0), (2, 7000, 0)");
            // The duplicate is in the second chunk.
            comparison.assertSameError(
                    1062,
                    "INSERT INTO items (user_id, order_id, line) SELECT user_id, 7000 + n % 1100, 0 FROM (SELECT (id * 4 + c) % 1100 % 37 AS user_id, id * 4 + c AS n FROM orders, (SELECT id AS c FROM coupons WHERE id <= 4) k) t ORDER BY n");
            comparison.assertSameError(
                    1264, "UPDATE orders o JOIN coupons c ON c.user_id = o.user_id SET c.percent = 0, o.amount = 1e9");
            comparison.assertSameError(
                    1365,
                    "UPDATE orders o JOIN coupons c ON c.user_id = o.user_id SET o.amount = 1 / (c.percent - c.id)");
            comparison.assertSameError(
                    1292,
                    "INSERT INTO items (user_id, order_id, line) SELECT user_id, order_id + 8000, line FROM items WHERE sku + 0 = 0");
            comparison.assertSameError(1093, "DELETE FROM orders WHERE amount > (SELECT AVG(amount) FROM orders)");
            comparison.assertSameError(1054, "UPDATE orders SET missing = 1 WHERE FALSE LIMIT 1");
            comparison.assertSameError(1136, "INSERT INTO items SELECT 1 FROM orders WHERE FALSE");
            comparison.assertSameChanges(
                    "UPDATE IGNORE orders o JOIN coupons c ON c.user_id = o.user_id SET o.amount = 1 / (c.percent - c.id)");
            comparison.runOnBoth("COMMIT");
            comparison.assertSameChanges(
                    "DELETE FROM items WHERE order_id < 30 ORDER BY quantity, order_id, line LIMIT 3");
        }
    }

    @Test
    void batchContinuesAfterFailedMultiShardStatement() throws SQLException {
        try (Connection connection = fixture.connectDriver();
                Statement batch = connection.createStatement()) {
            connection.setAutoCommit(false);
            batch.addBatch("INSERT INTO accounts VALUES ('batch1', 0), ('batch2', 0), ('batch3', 0)");
            batch.addBatch(
                    "INSERT INTO accounts VALUES ('batch4', 0), ('batch5', 0), ('batch6', 0), ('batch7', 0), ('batch1', 0)");
            batch.addBatch("INSERT INTO accounts SELECT CONCAT('batch', id + 7), 0 FROM orders WHERE id = 1");
            assertThat(catchThrowableOfType(BatchUpdateException.class, batch::executeBatch)
                            .getUpdateCounts())
                    .containsExactly(3, Statement.EXECUTE_FAILED, 1);
            connection.commit();
        }
        assertThat(fixture.queryShards("SELECT email FROM accounts%s WHERE email LIKE 'batch_'"))
                .map(row -> row.substring(3))
                .containsExactlyInAnyOrder("batch1", "batch2", "batch3", "batch8");
    }

    @Tag("long")
    @Test
    void transfersEveryTypeLosslessly() throws SQLException {
        SampleTables.create(fixture);
        fixture.addShardedTable(
                "converted",
                "user_id BIGINT PRIMARY KEY, number DOUBLE, exact DECIMAL(30, 12), label VARCHAR(80), bytes VARBINARY(80), moment DATETIME(6), shape GEOMETRY, body TEXT");
        try (WriteComparison comparison = compareTables("", "converted")
                .withTable("samples", TYPED_COLUMNS)
                .withTable("legacy", TYPED_COLUMNS)) {
            comparison.assertSameChanges(
                    "UPDATE samples SET user_id = user_id + 10",
                    "REPLACE INTO legacy SELECT * FROM samples",
                    "UPDATE samples SET user_id = user_id + 10 WHERE id IN (SELECT id FROM coupons)");
            for (String column :
                    List.of("u", "n", "f", "fl", "fx", "bt", "z", "e", "st", "y", "d", "dt", "t", "n / 7", "l", "s")) {
                String value = column.matches("l|s") ? "NULL" : column;
                comparison.assertSameChanges(
                        "REPLACE INTO converted (user_id, number, exact, label, bytes, body) SELECT id, " + value + ", "
                                + (column.equals("u") ? "0" : value) + ", " + column + ", " + column + ", "
                                + (column.equals("bt") ? "''" : column) + " FROM samples");
            }
            comparison.assertSameChanges(
                    "REPLACE INTO converted (user_id, moment, shape) SELECT id, IF(id % 2, d, ts), ST_GeomFromText(CONCAT('POLYGON(', wkt, ')')) FROM samples",
                    "UPDATE converted SET user_id = user_id + 100",
                    "INSERT INTO converted (user_id, number) SELECT id, fl FROM samples WHERE id < 5 UNION ALL SELECT id + 50, fl FROM samples");
            comparison.runOnBoth(
                    "SET sql_mode = 'ALLOW_INVALID_DATES'",
                    "UPDATE samples SET d = '2020-02-30' WHERE id = 1",
                    "SET sql_mode = ''");
            comparison.assertRejected("would adjust", "UPDATE samples SET user_id = 1 WHERE id = 1");
            comparison.assertRejected(
                    "losslessly", "UPDATE samples SET j = JSON_OBJECT('price', n), user_id = user_id + 1");
        }
    }

    @Test
    void movesRowsAsAnUpdateWould() throws SQLException {
        fixture.addShardedTable(
                "carts",
                "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, size INT DEFAULT 7, secret INT INVISIBLE, twice BIGINT AS (user_id * 2) STORED, changed TIMESTAMP(6) NULL ON UPDATE CURRENT_TIMESTAMP(6)");
        fixture.addShardedTable(
                "cart_lines",
                "user_id BIGINT, cart_id BIGINT, PRIMARY KEY (user_id, cart_id), FOREIGN KEY (cart_id) REFERENCES carts (id) ON DELETE CASCADE");
        try (WriteComparison comparison = compareTables("", "cart_lines")
                .withTable("carts", "id, user_id, size, secret, twice, changed IS NULL")) {
            comparison.assertSameChanges(
                    "INSERT INTO carts (id, user_id, size, secret) SELECT user_id, user_id, 1, friend FROM users",
                    "INSERT INTO cart_lines VALUES (30, 30), (31, 31)",
                    "UPDATE carts SET user_id = 9 WHERE id = 1",
                    "UPDATE carts SET user_id = 3, size = DEFAULT WHERE id < 20",
                    "UPDATE carts SET id = id + 500 WHERE id = 21",
                    "UPDATE cart_lines SET user_id = 32, cart_id = 32 WHERE user_id = 31");
            assertThat(fixture.queryShards("SELECT DISTINCT changed FROM carts%s WHERE id < 20"))
                    .map(row -> row.substring(3))
                    .containsOnly(
                            DifferentialFixture.readRows(comparison.cluster, "SELECT changed FROM carts WHERE id = 1")
                                    .get(0));
            comparison.assertSameError(1062, "UPDATE carts SET id = 2, user_id = 25 WHERE id = 22");
            comparison.assertSameError(1451, "UPDATE carts SET id = 600 WHERE id = 30");
            comparison.assertRejected("rows of cart_lines refer to it", "UPDATE carts SET user_id = 1 WHERE id >= 29");
            comparison.assertRejected("IGNORE", "UPDATE IGNORE carts SET user_id = 1");
            comparison.assertRejected("the statement itself writes", "UPDATE carts SET size = 3, user_id = size");

            comparison.runOnBoth("SET sql_safe_updates = 1");
            comparison.assertRejected("sql_safe_updates", "UPDATE carts SET user_id = 1");
            comparison.runOnBoth("SET sql_safe_updates = 0");

            // The driver has yet to see this trigger.
            try (Connection home = fixture.connectShard(0)) {
                DifferentialFixture.executeSql(
                        home, "CREATE TRIGGER on_insert BEFORE INSERT ON carts FOR EACH ROW SET NEW.size = 0");
            }
            comparison.assertRejected("has a trigger", "UPDATE carts SET user_id = 1 WHERE id = 2");
        }
    }

    @Tag("long")
    @Test
    void upsertAndReplaceFindTheirIdUnderAnotherKey() throws SQLException {
        try (WriteComparison comparison = compareTables("", "orders")) {
            String rows =
                    " INTO orders (id, user_id, amount) VALUES (201, 3, 1), (202, 4, 2), (9001, 5, 3), (9001, 6, 4)";
            String movingUpsert =
                    "INSERT" + rows + " ON DUPLICATE KEY UPDATE user_id = VALUES(user_id), amount = amount + ";
            comparison.assertSameChanges("INSERT" + rows + " AS n ON DUPLICATE KEY UPDATE amount = n.user_id");
            comparison.assertRejected("the new value of amount", movingUpsert + "VALUES(amount)");
            comparison.assertSameChanges(
                    movingUpsert + "VALUES(user_id)",
                    "REPLACE" + rows.replace(", 3, 1", ", 7, 1"),
                    "INSERT IGNORE" + rows.replace("9001", "9002"));
        }
        try (Connection connection = fixture.connectDriver("?commit=single-key")) {
            assertThatThrownBy(() -> DifferentialFixture.executeSql(
                            connection, "REPLACE INTO orders (id, user_id) VALUES (201, 8)"))
                    .isInstanceOf(SQLIntegrityConstraintViolationException.class);
        }
    }

    @Test
    void accountThatCannotSeeTriggersWritesAcrossShardsButMovesNoRow() throws SQLException {
        try (Connection connection = DriverManager.getConnection(
                        fixture.getUrl("?commit=best-effort"), fixture.createApplicationUser(), "secret");
                Statement statement = connection.createStatement()) {
            connection.setAutoCommit(false);
            assertThat(statement.executeUpdate(
                            "UPDATE users u JOIN coupons c ON c.id = u.user_id SET u.nick = c.id WHERE c.id <= 4"))
                    .isEqualTo(4);
            assertThatThrownBy(() ->
                            statement.execute("UPDATE accounts SET email = 'moved' WHERE email = 'User1@example.com'"))
                    .hasMessageContaining("lacks TRIGGER");
        }
    }

    @Tag("long")
    @ParameterizedTest
    @EnumSource(names = {"UNSPLIT", "SPLIT"})
    void insertFromQueryGeneratesIdsThatEncodeTheirSlot(DifferentialFixture.State state) throws SQLException {
        try (DifferentialFixture slotted = createFixture(state);
                AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            slotted.addShardedTable(
                    "posts", "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, score INT");
            new TableAdmin(slotted.store, fleet).registerSlotEncodedId("posts", "id");
            try (Connection connection = slotted.connectDriver();
                    Statement statement = connection.createStatement()) {
                assertThat(statement.executeUpdate("INSERT INTO posts (user_id) SELECT user_id FROM users"))
                        .isEqualTo(40);
                assertThat(statement.executeUpdate("UPDATE posts SET score = 1 ORDER BY id LIMIT 7"))
                        .isEqualTo(7);
                if (state == DifferentialFixture.State.SPLIT) {
                    assertThatThrownBy(() -> statement.execute("UPDATE posts SET user_id = 2 WHERE user_id = 1"))
                            .hasMessageContaining("encodes the row's slot");
                }
            }
            assertThat(slotted.queryShards("SELECT id & 16383, user_id FROM posts%s"))
                    .hasSize(40)
                    .map(row -> Splitter.on('|').splitToList(row))
                    .allMatch(row -> Integer.parseInt(row.get(1)) == KeyType.slotOf(Long.parseLong(row.get(2))));
        }
    }

    @Test
    void reportsGeneratedKeysAndLastInsertId() throws SQLException {
        fixture.addShardedTable(
                "tags",
                "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, made DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6), UNIQUE KEY (user_id)");
        try (Connection connection = fixture.connectDriver();
                Statement statement = connection.createStatement()) {
            for (String insert : List.of(
                    "INSERT INTO tags (user_id) SELECT user_id FROM users WHERE user_id <= 10",
                    "INSERT IGNORE INTO tags (user_id) VALUES (9), (10), (11), (12), (13), (14)")) {
                List<String> before = fixture.queryShards("SELECT id FROM tags%s");
                int count = statement.executeUpdate(insert, Statement.RETURN_GENERATED_KEYS);
                List<String> keys = DifferentialFixture.readRows(statement.getGeneratedKeys());
                assertThat(fixture.queryShards("SELECT id FROM tags%s"))
                        .filteredOn(row -> !before.contains(row))
                        .map(row -> row.substring(3))
                        .hasSize(count)
                        .containsExactlyInAnyOrderElementsOf(keys);
                assertThat(DifferentialFixture.readRows(connection, "SELECT LAST_INSERT_ID()"))
                        .containsExactly(keys.get(0));
            }
            assertThat(DifferentialFixture.readRows(connection, "SELECT COUNT(*), COUNT(DISTINCT made) FROM tags"))
                    .containsExactly("14|2");

            DifferentialFixture.executeSql(connection, "SELECT LAST_INSERT_ID(COUNT(*)) FROM tags");
            assertThatThrownBy(
                            () -> statement.execute("INSERT INTO tags (user_id) SELECT 20 + user_id DIV 2 FROM users"))
                    .isInstanceOf(SQLIntegrityConstraintViolationException.class);
            assertThat(DifferentialFixture.readRows(connection, "SELECT LAST_INSERT_ID()"))
                    .containsExactly("14");
        }
    }

    @Test
    void clockAdvancesAfterStatementWithSharedStartTime() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            for (String sql : List.of(
                    "SELECT NOW() FROM users",
                    "SELECT NOW() FROM users JOIN coupons USING (user_id)",
                    "UPDATE users SET born = NOW() WHERE FALSE")) {
                DifferentialFixture.executeSql(connection, "BEGIN", sql);
                for (int shard = 0; shard < 3; shard++) {
                    String query = "SELECT NOW(6) FROM users WHERE user_id = " + fixture.findUserOnShard(shard);
                    assertThat(DifferentialFixture.readRows(connection, query))
                            .as(sql)
                            .isNotEqualTo(DifferentialFixture.readRows(connection, query));
                }
            }
        }
    }

    @Test
    protected void explainShowsTheQueryOfAWrite() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            List<ExplainResult.Part> parts = connection
                    .unwrap(RoutedConnection.class)
                    .explain("DELETE FROM orders ORDER BY placed LIMIT 5")
                    .parts();
            assertThat(parts).extracting(ExplainResult.Part::shard).containsExactly("s0", "s1", "s2", "(by key)");
            assertThat(connection
                            .unwrap(RoutedConnection.class)
                            .explain("INSERT INTO items (user_id, order_id, line) SELECT user_id, id, 9 FROM orders")
                            .parts())
                    .hasSize(3)
                    .allMatch(part -> part.sql().startsWith("INSERT"));
            assertThat(parts.get(0).sql()).contains("ORDER BY placed LIMIT 5").endsWith("FOR UPDATE");
        }
    }

    @Test
    void locksTheRowsThatItReads() throws SQLException {
        try (Connection writer = fixture.connectDriver();
                Connection other = fixture.connectDriver()) {
            for (String sql : List.of(
                    "INSERT INTO coupons (user_id) SELECT user_id FROM users WHERE user_id < 9",
                    "UPDATE coupons c JOIN users u ON u.user_id = c.user_id SET c.percent = u.friend",
                    "DELETE FROM items WHERE order_id IN (SELECT friend FROM users)",
                    "SELECT COUNT(*) FROM users FOR UPDATE",
                    "SELECT u.name FROM users u JOIN orders o ON o.id = u.friend FOR SHARE OF u")) {
                DifferentialFixture.executeSql(writer, "BEGIN", sql);
                assertThatThrownBy(
                                () -> DifferentialFixture.executeSql(
                                        other, "SELECT 1 FROM users WHERE user_id = 3 FOR UPDATE NOWAIT"),
                                sql)
                        .hasMessageContaining("NOWAIT");
                DifferentialFixture.executeSql(other, "SELECT 1 FROM orders FOR UPDATE NOWAIT");
                DifferentialFixture.executeSql(writer, "ROLLBACK");
            }
        }
    }

    @Test
    void readsLatestRowsDespiteOlderSnapshot() throws SQLException {
        try (WriteComparison comparison = compareTables("", "users");
                WriteComparison concurrent = compareTables("")) {
            comparison.runOnBoth("BEGIN", "SELECT COUNT(*) FROM orders", "SELECT COUNT(*) FROM coupons");
            concurrent.runOnBoth(
                    "UPDATE orders SET weight = 99 WHERE id < 9", "UPDATE coupons SET percent = 77 WHERE id = 1");
            comparison.assertSameChanges(
                    "UPDATE users SET nick = (SELECT MAX(percent) FROM coupons) WHERE friend IN (SELECT id FROM orders WHERE weight = 99)");
            comparison.runOnBoth("ROLLBACK");
        }
    }

    @Test
    void writesBroadcastTableFromShardedRows() throws SQLException {
        try (WriteComparison comparison = compareTables("", "countries", "users")) {
            comparison.assertSameChanges(
                    "INSERT IGNORE INTO countries SELECT country, MIN(born) FROM users WHERE country IS NOT NULL GROUP BY country",
                    "UPDATE countries c JOIN users u ON u.country = c.code SET c.label = u.city, u.nick = c.code WHERE u.user_id = 1",
                    "DELETE FROM countries WHERE code IN (SELECT country FROM users WHERE user_id = 2)");
            assertThat(fixture.queryShards("SELECT GROUP_CONCAT(code, label ORDER BY code) FROM countries%s"))
                    .map(row -> row.substring(3))
                    .containsOnly(DifferentialFixture.readRows(
                                    comparison.single, "SELECT GROUP_CONCAT(code, label ORDER BY code) FROM countries")
                            .get(0));
        }
    }

    @Tag("long")
    @Test
    void movedRowKeepsItsMirrorAndIndexEntries() throws SQLException {
        fixture.addShardedTable(
                "follows", "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, followed BIGINT, topic INT");
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            DerivedTableAdmin admin = new DerivedTableAdmin(fixture.store, fleet);
            admin.addDerivedTable("follows", "follows_by_followed", "followed", DerivedTableSpec.Kind.MIRROR);
            admin.addDerivedTable(
                    "follows",
                    DerivedTableAdmin.getIndexTableName("follows", "topic"),
                    "topic",
                    DerivedTableSpec.Kind.INDEX);
        }
        try (WriteComparison comparison = compareTables("", "follows")) {
            comparison.assertSameChanges(
                    "INSERT INTO follows SELECT user_id, user_id, friend, user_id FROM users WHERE friend IS NOT NULL",
                    "UPDATE follows SET user_id = user_id + 1 WHERE id < 20",
                    "DELETE FROM follows ORDER BY followed, id LIMIT 5");
            List<String> expected = DifferentialFixture.readRows(comparison.single, "SELECT * FROM follows");
            assertThat(fixture.queryShards("SELECT * FROM follows_by_followed%s"))
                    .map(row -> row.substring(3))
                    .containsExactlyInAnyOrderElementsOf(expected);
            String lookup = "SELECT * FROM follows WHERE topic IN (3, 4, 5) ORDER BY id";
            assertThat(DifferentialFixture.readRows(comparison.cluster, lookup))
                    .isNotEmpty()
                    .isEqualTo(DifferentialFixture.readRows(comparison.single, lookup));
        }
    }

    /** Each statement would lose an increment if its query did not lock the rows that it writes. */
    @Tag("long")
    @Test
    void concurrentWritersLoseNoUpdate() throws Exception {
        fixture.addShardedTable("counters", "user_id BIGINT PRIMARY KEY, total INT");
        try (Connection connection = fixture.connectDriver()) {
            DifferentialFixture.executeSql(
                    connection, "INSERT INTO counters SELECT user_id, 0 FROM users WHERE user_id <= 9");
        }
        Callable<Integer> writer = () -> {
            int successCount = 0;
            try (Connection connection = fixture.connectDriver()) {
                while (successCount < 10) {
                    try {
                        DifferentialFixture.executeSql(
                                connection,
                                "UPDATE counters SET total = total + (SELECT COUNT(*) FROM coupons WHERE id = 1)");
                        successCount++;
                    } catch (SQLTransactionRollbackException deadlock) {
                        assertThat(deadlock.getSQLState()).isEqualTo("40001");
                    }
                }
            }
            return successCount;
        };
        ExecutorService threads = Executors.newFixedThreadPool(3);
        try {
            for (Future<Integer> result : threads.invokeAll(Collections.nCopies(3, writer))) {
                assertThat(result.get()).isEqualTo(10);
            }
        } finally {
            threads.shutdown();
        }
        assertThat(fixture.queryShards("SELECT total FROM counters%s"))
                .hasSize(9)
                .allMatch(row -> row.endsWith("|30"));
    }

    @Tag("long")
    @Test
    void loadsLocalFile() throws SQLException, IOException {
        fixture.addShardedTable(
                "imports", "user_id BIGINT PRIMARY KEY, label VARCHAR(20), size INT DEFAULT 5, day DATE");
        String load = "LOAD DATA LOCAL INFILE '" + directory.resolve("rows") + "' ";
        try (WriteComparison comparison = compareTables("?allowLoadLocalInfileInPath=" + directory, "imports")) {
            String original = DifferentialFixture.readRows(comparison.single, "SELECT @@local_infile")
                    .get(0);
            DifferentialFixture.executeSql(comparison.single, "SET GLOBAL local_infile = ON");
            try {
                Files.writeString(
                        directory.resolve("rows"),
                        "1\té\\t\\\\\t\\N\t2020-01-02\n2\tNULL\tx\t\\N\n1\tagain\t1\t\\N\n3\tshort\n4\tlong\t1\t\\N\textra\n5\t\t\t\\N");
                comparison.assertSameChanges(load + "INTO TABLE imports");
                Files.writeString(
                        directory.resolve("rows"),
                        "id,label\r\n1,\"a,\"\"b\"\"\r\nc\",02/03/2021\r\n7,NULL,03/04/2022\r\n\"8\",\"NULL\",04/05/2023\r\n9,x\"y,05/06/2024\r\n");
                String format =
                        " CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"' LINES TERMINATED BY '\\r\\n' IGNORE 1 LINES";
                comparison.assertSameChanges(
                        load + "REPLACE INTO TABLE imports" + format
                                + " (user_id, label, @day) SET day = STR_TO_DATE(@day, '%d/%m/%Y'), size = LENGTH(label)",
                        load + "INTO TABLE imports" + format + " (@id, label, @unused) SET user_id = @id + 100");
                Files.write(
                        directory.resolve("rows"),
                        IntStream.range(1000, 3500)
                                .mapToObj(id -> "junk>" + id + "\tx")
                                .toList());
                comparison.assertSameChanges(load + "INTO TABLE imports LINES STARTING BY '>' (user_id, label)");
            } finally {
                DifferentialFixture.executeSql(comparison.single, "SET GLOBAL local_infile = " + original);
            }
        }
        try (Connection connection = fixture.connectDriver()) {
            assertThatThrownBy(() -> DifferentialFixture.executeSql(connection, load + "INTO TABLE imports"))
                    .hasMessageContaining(getLocalFileRemedy());
        }
    }

    /** Returns a part of the error for a client that has not enabled local files. */
    protected String getLocalFileRemedy() {
        return "allowLoadLocalInfileInPath";
    }

    @Test
    void valuesKeepTheirMeaningOnTheWayToAnotherShard() throws SQLException {
        try (WriteComparison comparison = compareTables("", "items", "orders")) {
            comparison.assertSameChanges(
                    "UPDATE items SET user_id = user_id + 100, quantity = 0x31, line = (b'101') WHERE order_id = 201 AND line = 0");
            comparison.assertSameChanges(
                    "INSERT INTO items (user_id, order_id, line) SELECT user_id, order_id, 0 FROM items s WHERE order_id = 202 AND line = 0"
                            + " ON DUPLICATE KEY UPDATE quantity = IF((SELECT MIN(sku) FROM (SELECT sku FROM items) t) = 'a0', 100, 200)");
            comparison.assertSameChanges(
                    "DELETE o FROM orders o LEFT JOIN (SELECT id AS coupon FROM coupons WHERE percent = 1) d ON d.coupon = o.id"
                            + " JOIN items i ON i.order_id = o.id JOIN (SELECT 'a3' COLLATE utf8mb4_bin AS sku) p USING (sku) WHERE sku = 'a3' AND o.id > 200");
        }
        try (Connection connection = fixture.connectDriver()) {
            for (String sql : List.of(
                    "INSERT INTO orders (id, user_id, amount) VALUES (5, 9, 1.006)"
                            + " ON DUPLICATE KEY UPDATE user_id = VALUES(user_id), amount = VALUES(amount) * 100",
                    "INSERT INTO orders (user_id, amount) WITH u AS (SELECT user_id FROM users) SELECT user_id, 0x31 FROM u")) {
                assertThatThrownBy(() -> DifferentialFixture.executeSql(connection, sql))
                        .isInstanceOf(SQLFeatureNotSupportedException.class);
            }
        }
    }

    @Test
    void writeByIdFollowsARowThatIsMovingToAnotherShard() throws Exception {
        fixture.addShardedTable("tickets", "id INT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, n INT");
        try (Connection mover = fixture.connectDriver();
                Connection writer = fixture.connectDriver();
                Connection server = fixture.connectShard(0)) {
            DifferentialFixture.executeSql(
                    mover,
                    "INSERT INTO tickets VALUES (1, " + fixture.findUserOnShard(0) + ", 0)",
                    "BEGIN",
                    "UPDATE tickets SET user_id = " + fixture.findUserOnShard(1) + " WHERE id = 1");
            FutureTask<Integer> update = new FutureTask<>(
                    () -> writer.createStatement().executeUpdate("UPDATE tickets SET n = n + 1 WHERE id = 1"));
            new Thread(update).start();
            await().until(() -> !DifferentialFixture.readRows(
                            server, "SELECT 1 FROM performance_schema.data_lock_waits")
                    .isEmpty());
            DifferentialFixture.executeSql(mover, "COMMIT");
            assertThat(update.get()).isOne();
        }
        assertThat(fixture.queryShards("SELECT n FROM tickets%s")).containsExactly("s1|1");
    }
}
