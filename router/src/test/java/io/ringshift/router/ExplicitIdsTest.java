package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Lists;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLIntegrityConstraintViolationException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Inserts that give the AUTO_INCREMENT value of orders. The ID tag starts at 1,000,000. */
class ExplicitIdsTest {
    private static final String BEST_EFFORT = "?commit=best-effort";
    private static final AtomicLong NEXT_ID_BLOCK = new AtomicLong(10_000_000);

    private static DifferentialFixture twins;
    private static long[] users;

    @BeforeAll
    static void createCluster() {
        twins = new DifferentialFixture(DifferentialFixture.State.SPLIT);
        users = IntStream.range(0, 3).mapToLong(twins::findUserOnShard).toArray();
    }

    @AfterAll
    static void closeCluster() {
        twins.close();
    }

    /** The first of a million IDs above all that the tag has reserved. */
    private static long takeIdBlock() {
        return NEXT_ID_BLOCK.addAndGet(1_000_000);
    }

    /** Each URL has a router, and so ID ranges, of its own. */
    private static Connection openClient(int number) throws SQLException {
        return twins.connectDriver(BEST_EFFORT + "&connectTimeout=" + (20_000 + number));
    }

    private static String insertSql(long id, long user) {
        return "INSERT INTO orders (id, user_id) VALUES (" + id + ", " + user + ")";
    }

    private static List<String> readRows(long firstId, long lastId) throws SQLException {
        return twins.queryShards("SELECT id, user_id FROM orders%s WHERE id BETWEEN " + firstId + " AND " + lastId);
    }

    private static long generateRow(Connection connection, long user) throws SQLException {
        DifferentialFixture.executeSql(connection, "INSERT INTO orders (user_id) VALUES (" + user + ")");
        return Long.parseLong(DifferentialFixture.readRows(connection, "SELECT LAST_INSERT_ID()")
                .get(0));
    }

    private static void assertDuplicate(Connection connection, String sql, long id) {
        assertThatThrownBy(() -> DifferentialFixture.executeSql(connection, sql), sql)
                .isInstanceOfSatisfying(
                        SQLIntegrityConstraintViolationException.class,
                        error -> assertThat(error.getErrorCode()).isEqualTo(1062))
                .hasMessage("Duplicate entry '" + id + "' for key 'orders.PRIMARY'");
    }

    @Test
    void idInUseUnderAnotherKeyIsADuplicateKeyError() throws SQLException {
        long id = takeIdBlock();
        try (Connection client = openClient(0)) {
            DifferentialFixture.executeSql(client, insertSql(id, users[0]));
            String insert = insertSql(id, users[1]);
            client.setAutoCommit(false);
            DifferentialFixture.executeSql(client, insertSql(id + 1, users[1]));

            assertDuplicate(client, insert, id);

            assertDuplicate(client, insertSql(id + 2, users[0]) + ", (" + (id + 2) + ", " + users[2] + ")", id + 2);
            client.commit();
        }
        assertThat(readRows(id, id + 2))
                .containsExactly("s0|" + id + "|" + users[0], "s1|" + (id + 1) + "|" + users[1]);
    }

    @Test
    void idInAnotherClientsRangeIsRejectedUntilThatClientHasIssuedIt() throws SQLException {
        try (Connection holder = openClient(1);
                Connection importer = openClient(2)) {
            long id = generateRow(holder, users[0]);

            assertThatThrownBy(() -> DifferentialFixture.executeSql(importer, insertSql(id + 1, users[1])))
                    .hasMessageContaining("may still issue");

            assertThat(generateRow(holder, users[0])).isEqualTo(id + 1);
            DifferentialFixture.executeSql(
                    importer,
                    insertSql(id + 1, users[0]) + " ON DUPLICATE KEY UPDATE amount = 5",
                    "DELETE FROM orders WHERE user_id = " + users[0] + " AND id = " + (id + 1),
                    insertSql(id + 1, users[0]));
            DifferentialFixture.executeSql(holder, insertSql(id + 5, users[2]));
            assertThat(generateRow(holder, users[0])).isEqualTo(id + 6);
            assertThat(readRows(id, id + 6)).hasSize(4);
        }
    }

    @Test
    void transactionCanDeleteARowAndReinsertItsId() throws SQLException {
        try (Connection client = openClient(0)) {
            long id = generateRow(client, users[0]);
            client.setAutoCommit(false);
            for (long user : new long[] {users[0], users[1]}) {
                DifferentialFixture.executeSql(
                        client,
                        "DELETE FROM orders WHERE user_id = " + users[0] + " AND id = " + id,
                        insertSql(id, user));
                client.commit();
                assertThat(readRows(id, id)).singleElement().asString().endsWith("|" + user);
            }
        }
    }

    @Test
    void deleteThatIsRolledBackKeepsItsId() throws Exception {
        long id = takeIdBlock();
        try (Connection deleter = openClient(0);
                Connection inserter = openClient(1)) {
            DifferentialFixture.executeSql(deleter, insertSql(id, users[0]));
            deleter.setAutoCommit(false);
            DifferentialFixture.executeSql(
                    deleter, "DELETE FROM orders WHERE user_id = " + users[0] + " AND id = " + id);
            CompletableFuture<Void> insert = CompletableFuture.runAsync(
                    () -> assertDuplicate(inserter, insertSql(id, users[1]), id), task -> new Thread(task).start());
            while (!insert.isDone()
                    && twins.queryShards("SELECT 1 FROM performance_schema.data_lock_waits")
                            .isEmpty()) {
                Thread.sleep(20);
            }
            deleter.rollback();
            insert.get();
        }
        assertThat(readRows(id, id)).containsExactly("s0|" + id + "|" + users[0]);
    }

    @Test
    void concurrentClientsImportBatchesInAnyOrder() throws Exception {
        long firstId = takeIdBlock();
        List<Long> ids =
                new ArrayList<>(LongStream.range(firstId, firstId + 600).boxed().toList());
        Collections.shuffle(ids, new Random(7));

        runOnThreeClients((client, number) -> {
            try (PreparedStatement insert = client.prepareStatement("INSERT INTO orders (id, user_id) VALUES (?, ?)")) {
                for (List<Long> batch : Lists.partition(ids.subList(number * 200, number * 200 + 200), 50)) {
                    for (long id : batch) {
                        insert.setLong(1, id);
                        insert.setLong(2, users[(int) (id % 3)]);
                        insert.addBatch();
                    }
                    insert.executeBatch();
                }
            }
        });

        assertThat(readRows(firstId, firstId + 599)).hasSize(600);
    }

    @Test
    void exactlyOneOfConcurrentInsertsOfAnIdSucceeds() throws Exception {
        long firstId = takeIdBlock();
        CyclicBarrier start = new CyclicBarrier(3);
        AtomicInteger successCount = new AtomicInteger();

        runOnThreeClients((client, number) -> {
            for (long id = firstId; id < firstId + 20; id++) {
                start.await(60, TimeUnit.SECONDS);
                try {
                    DifferentialFixture.executeSql(client, insertSql(id, users[number]));
                    successCount.incrementAndGet();
                } catch (SQLIntegrityConstraintViolationException duplicate) {
                    assertThat(duplicate.getErrorCode()).isEqualTo(1062);
                }
            }
        });

        assertThat(readRows(firstId, firstId + 19).stream().map(row -> row.split("\\|", -1)[1]))
                .hasSize(20)
                .doesNotHaveDuplicates();
        assertThat(successCount).hasValue(20);
    }

    @Test
    void batchContinuesAfterADuplicateId() throws SQLException {
        long id = takeIdBlock();
        try (Connection client = openClient(0);
                Statement batch = client.createStatement()) {
            batch.addBatch(insertSql(id, users[0]));
            batch.addBatch(insertSql(id, users[1]));
            batch.addBatch(insertSql(id + 1, users[1]));

            assertThatThrownBy(batch::executeBatch)
                    .isInstanceOfSatisfying(
                            BatchUpdateException.class,
                            error -> assertThat(error.getUpdateCounts())
                                    .containsExactly(1, Statement.EXECUTE_FAILED, 1));
        }
        assertThat(readRows(id, id + 1)).hasSize(2);
    }

    private interface ClientTask {
        void run(Connection client, int number) throws Exception;
    }

    private static void runOnThreeClients(ClientTask task) throws Exception {
        ExecutorService threads = Executors.newFixedThreadPool(3);
        try {
            List<Callable<Boolean>> tasks = IntStream.range(0, 3)
                    .<Callable<Boolean>>mapToObj(number -> () -> {
                        try (Connection client = openClient(number)) {
                            task.run(client, number);
                            return true;
                        }
                    })
                    .toList();
            for (Future<Boolean> result : threads.invokeAll(tasks)) {
                result.get();
            }
        } finally {
            threads.shutdownNow();
        }
    }

    @Test
    void insertIgnoreSkipsIdThatExistsUnderAnotherKey() throws SQLException {
        long id = takeIdBlock();
        String sql = "INSERT IGNORE INTO orders (id, user_id) VALUES ";
        try (Connection connection = twins.connectDriver();
                Statement statement = connection.createStatement()) {
            statement.execute(insertSql(id, users[0]));
            assertThat(statement.executeUpdate(sql + "(" + id + ", " + users[1] + ")"))
                    .isZero();
            assertThat(statement.getWarnings().getErrorCode()).isEqualTo(1062);
            assertThat(statement.executeUpdate(
                            sql + "(%1$d, %3$d), (%2$d, %3$d), (%1$d, %3$d)".formatted(id, id + 1, users[1])))
                    .isOne();
            statement.addBatch(sql + "(" + id + ", " + users[2] + ")");
            statement.addBatch(sql + "(" + (id + 2) + ", " + users[2] + ")");
            assertThat(statement.executeBatch()).containsExactly(0, 1);
            assertThat(statement.executeUpdate(
                            sql + "(" + id + ", " + users[1] + ") ON DUPLICATE KEY UPDATE note = 'x'"))
                    .isEqualTo(2);
        }
        assertThat(readRows(id, id + 2))
                .containsExactly(
                        "s0|" + id + "|" + users[0],
                        "s1|" + (id + 1) + "|" + users[1],
                        "s2|" + (id + 2) + "|" + users[2]);
    }

    @Test
    void upsertDoesNotChangeTheStaleCopyOfADeletedRow() throws SQLException {
        try (DifferentialFixture moving = new DifferentialFixture(DifferentialFixture.State.MOVING);
                Connection connection = moving.connectDriver()) {
            long owner =
                    Long.parseLong(DifferentialFixture.readRows(connection, "SELECT user_id FROM orders WHERE id = 291")
                            .get(0));
            long user = moving.findUserOnShard((moving.getShardIndex(owner) + 1) % 3);
            DifferentialFixture.executeSql(connection, "DELETE FROM orders WHERE id = 291");
            assertThatThrownBy(() -> DifferentialFixture.executeSql(
                            connection,
                            "INSERT INTO orders (id, user_id, amount) VALUES (291, " + user
                                    + ", 1) ON DUPLICATE KEY UPDATE amount = 2"))
                    .hasMessageContaining("rebalance cleanup");
            assertThat(moving.queryShards("SELECT amount FROM orders%s WHERE id = 291"))
                    .hasSize(2)
                    .allMatch(row -> row.endsWith("|-1.00"));
        }
    }
}
