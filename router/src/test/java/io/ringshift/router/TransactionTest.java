package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLTimeoutException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class TransactionTest {
    private static DifferentialFixture fixture;
    private static long userOnShard1;
    private static long userOnShard2;

    @BeforeAll
    static void createSplitCluster() {
        fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
        userOnShard1 = fixture.findUserOnShard(1);
        userOnShard2 = fixture.findUserOnShard(2);
    }

    @AfterAll
    static void close() {
        fixture.close();
    }

    private static String buildOrderInsert(long user, String note) {
        return "INSERT INTO orders (user_id, note) VALUES (" + user + ", '" + note + "')";
    }

    private static List<String> readStoredOrders(String note) throws SQLException {
        return fixture.queryShards("SELECT user_id FROM orders%s WHERE note = '" + note + "'");
    }

    @Test
    void commitsRollsBackAndReadsItsOwnWritesAcrossShards() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            connection.setAutoCommit(false);
            executeSql(connection, buildOrderInsert(userOnShard1, "undone"));
            assertThat(readRows(connection, "SELECT COUNT(*) FROM orders WHERE note = 'undone'"))
                    .containsExactly("1");
            assertThat(readStoredOrders("undone")).isEmpty();
            connection.rollback();
            executeSql(connection, buildOrderInsert(userOnShard2, "kept"));
            connection.commit();
            executeSql(connection, buildOrderInsert(userOnShard1, "abandoned"));
        }
        assertThat(readStoredOrders("undone")).isEmpty();
        assertThat(readStoredOrders("abandoned")).isEmpty();
        assertThat(readStoredOrders("kept")).containsExactly("s2|" + userOnShard2);
    }

    interface WriteMethod {
        void write(Connection connection, String sql) throws SQLException;
    }

    @Test
    void rollbackAndCloseUndoWritesOfEveryExecuteMethod() throws SQLException {
        List<WriteMethod> writeMethods = List.of(
                (connection, sql) -> connection.createStatement().execute(sql),
                (connection, sql) -> connection.createStatement().executeUpdate(sql),
                (connection, sql) -> connection.prepareStatement(sql).executeUpdate(),
                (connection, sql) -> connection.prepareStatement(sql).executeLargeUpdate(),
                (connection, sql) -> {
                    PreparedStatement batch = connection.prepareStatement(sql);
                    batch.addBatch();
                    batch.executeBatch();
                });
        for (WriteMethod writeMethod : writeMethods) {
            try (Connection connection = fixture.connectDriver()) {
                connection.setAutoCommit(false);
                writeMethod.write(connection, buildOrderInsert(userOnShard1, "regretted"));
                connection.rollback();
                writeMethod.write(connection, buildOrderInsert(userOnShard1, "regretted"));
            }
            assertThat(readStoredOrders("regretted"))
                    .as("way %d", writeMethods.indexOf(writeMethod))
                    .isEmpty();
        }
    }

    @Test
    void rejectsSecondShardKeyEvenOnSameShard() throws SQLException {
        long sameShardUser = LongStream.range(userOnShard1 + 1, 100)
                .filter(user -> fixture.getShardIndex(user) == 1)
                .findFirst()
                .orElseThrow();
        try (Connection connection = fixture.connectDriver("?commit=single-key")) {
            executeSql(connection, "BEGIN", buildOrderInsert(userOnShard1, "first"));
            assertThatThrownBy(() -> executeSql(connection, buildOrderInsert(sameShardUser, "first")))
                    .hasMessageContaining("another shard key");
            assertThatThrownBy(() -> executeSql(connection, "DELETE FROM coupons"))
                    .hasMessageContaining("the home shard");
            executeSql(connection, "COMMIT");
        }
        assertThat(readStoredOrders("first")).containsExactly("s1|" + userOnShard1);
    }

    @Test
    void bestEffortStatementFailingOnOneShardChangesNoShard() throws SQLException {
        try (Connection connection = fixture.connectDriver("?commit=best-effort")) {
            executeSql(connection, buildOrderInsert(userOnShard1, "both") + ", (" + userOnShard2 + ", 'both')");
            assertThatThrownBy(() -> executeSql(
                            connection,
                            "INSERT INTO orders (user_id, note, status) VALUES (" + userOnShard1 + ", 'half', 'new'), ("
                                    + userOnShard2 + ", 'half', 'bad')"))
                    .hasMessageContaining("status");
        }
        assertThat(readStoredOrders("both")).containsExactly("s1|" + userOnShard1, "s2|" + userOnShard2);
        assertThat(readStoredOrders("half")).isEmpty();
    }

    @Test
    void savepointCoversShardsThatJoinLater() throws SQLException {
        try (Connection connection = fixture.connectDriver("?commit=best-effort")) {
            connection.setAutoCommit(false);
            executeSql(connection, buildOrderInsert(userOnShard1, "marked"));
            Savepoint savepoint = connection.setSavepoint();
            executeSql(connection, buildOrderInsert(userOnShard1, "marked"), buildOrderInsert(userOnShard2, "marked"));
            connection.rollback(savepoint);
            connection.releaseSavepoint(savepoint);
            assertThatThrownBy(() -> connection.rollback(savepoint)).hasMessageContaining("does not exist");
            connection.commit();
        }
        assertThat(readStoredOrders("marked")).containsExactly("s1|" + userOnShard1);
    }

    @Test
    void lostConnectionPreventsPartialCommit() throws SQLException {
        try (Connection connection = fixture.connectDriver("?poolSize=1")) {
            connection.setAutoCommit(false);
            executeSql(connection, buildOrderInsert(userOnShard1, "cut"));
            killConnection(connection);
            assertThatThrownBy(() -> executeSql(connection, buildOrderInsert(userOnShard1, "cut")))
                    .isInstanceOf(SQLException.class);
            assertThatThrownBy(() -> executeSql(connection, buildOrderInsert(userOnShard1, "cut")))
                    .hasMessageContaining("Call rollback()");
            assertThatThrownBy(connection::commit).hasMessageContaining("nothing was committed");

            executeSql(connection, buildOrderInsert(userOnShard1, "cut"));
            killConnection(connection);
            assertThat(catchThrowableOfType(SQLException.class, connection::commit)
                            .getSQLState())
                    .isEqualTo("08007");
        }
        assertThat(readStoredOrders("cut")).isEmpty();
    }

    @Test
    void cachedStatementPreservesEarlierResultAndSurvivesLostConnection() throws SQLException {
        String sql = "SELECT ? FROM users WHERE user_id = " + userOnShard1;
        try (Connection connection = fixture.connectDriver("?poolSize=1");
                PreparedStatement first = connection.prepareStatement(sql);
                PreparedStatement second = connection.prepareStatement(sql)) {
            first.setString(1, "first");
            second.setString(1, "second");
            ResultSet earlier = first.executeQuery();
            assertThat(readRows(second.executeQuery())).containsExactly("second");

            killConnection(connection);
            // It fails, unless the pool has happened to check the connection.
            var unused = catchThrowable(second::executeQuery);
            assertThat(readRows(second.executeQuery())).containsExactly("second");
            assertThat(readRows(earlier)).containsExactly("first");
        }
    }

    private static void killConnection(Connection connection) throws SQLException {
        String id = readRows(connection, "SELECT CONNECTION_ID() FROM users WHERE user_id = " + userOnShard1)
                .get(0);
        try (Connection server = fixture.connectShard(1)) {
            executeSql(server, "KILL " + id);
            await().until(() -> readRows(server, "SELECT id FROM performance_schema.processlist WHERE id = " + id)
                    .isEmpty());
        }
    }

    @Test
    void sessionSettingsAreIsolatedPerConnection() throws SQLException {
        String settingsQuery =
                "SELECT @@time_zone, @@transaction_isolation, @@foreign_key_checks FROM users WHERE user_id = "
                        + userOnShard1;
        try (Connection changed = fixture.connectDriver("?poolSize=1");
                Connection plain = fixture.connectDriver("?poolSize=1")) {
            List<String> defaults = readRows(plain, settingsQuery);
            executeSql(changed, "SET time_zone = '+05:00', SESSION foreign_key_checks = OFF");
            changed.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
            assertThat(readRows(changed, settingsQuery))
                    .containsExactly("+05:00|READ-COMMITTED|0")
                    .isNotEqualTo(defaults);
            assertThat(readRows(plain, settingsQuery)).isEqualTo(defaults);
            assertThat(readRows(plain, "SELECT @@time_zone, @@transaction_isolation, @@foreign_key_checks"))
                    .isEqualTo(defaults);
            assertThatThrownBy(() -> executeSql(changed, "SET sql_log_bin = 0"))
                    .isInstanceOf(SQLFeatureNotSupportedException.class);
            executeSql(changed, "SET sql_mode = 'ANSI'");
            assertThatThrownBy(() -> readRows(changed, "SELECT \"text\"")).hasMessageContaining("Unknown column");
            assertThat(readRows(plain, "SELECT \"text\"")).containsExactly("text");
            changed.setReadOnly(true);
            assertThatThrownBy(() -> executeSql(changed, buildOrderInsert(userOnShard1, "read only")))
                    .hasMessageContaining("READ ONLY");
        }
    }

    @Test
    void timeoutAndCancelStopStatementOnAllShards() throws Exception {
        String slow = "SELECT COUNT(*) FROM orders a JOIN orders b USING (user_id) WHERE SLEEP(1) = a.id + b.id";
        try (Connection connection = fixture.connectDriver();
                Statement statement = connection.createStatement()) {
            statement.setQueryTimeout(1);
            assertThatThrownBy(() -> statement.executeQuery(slow)).isInstanceOf(SQLTimeoutException.class);
            statement.setQueryTimeout(0);
            CompletableFuture<Throwable> running = CompletableFuture.supplyAsync(
                    () -> catchThrowableOfType(SQLException.class, () -> statement.executeQuery(slow)));
            await().until(() -> listSleepingConnections().size() == 5);
            statement.cancel();
            assertThat(running.get(30, TimeUnit.SECONDS)).hasMessageFindingMatch("cancel|interrupted");
            assertThat(listSleepingConnections()).isEmpty();
        }
    }

    /** Those of the second server are listed twice. */
    private static List<String> listSleepingConnections() throws SQLException {
        return fixture.queryShards(
                "SELECT id FROM performance_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'");
    }
}
