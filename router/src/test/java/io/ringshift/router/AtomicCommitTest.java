package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.TransactionAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.EpochBarrier;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.cluster.TransactionCommands;
import io.ringshift.cluster.TransactionId;
import io.ringshift.cluster.TransactionResolver;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLTransactionRollbackException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class AtomicCommitTest {
    private static final AccountsFixture ACCOUNTS = new AccountsFixture();

    @BeforeEach
    void resetBalances() throws SQLException {
        ACCOUNTS.resetBalances();
    }

    @AfterEach
    void nothingStaysPrepared() throws SQLException {
        assertThat(ACCOUNTS.listPreparedBranches()).isEmpty();
    }

    @AfterAll
    static void closeFixture() {
        ACCOUNTS.close();
    }

    @Test
    void commitsOrRollsBackOnAllShards() throws SQLException {
        try (Connection connection = ACCOUNTS.begin()) {
            for (boolean commit : List.of(false, true)) {
                executeSql(
                        connection,
                        ACCOUNTS.buildUpdateSql(1, -3),
                        ACCOUNTS.buildUpdateSql(2, 1),
                        ACCOUNTS.buildUpdateSql(0, 2),
                        "INSERT INTO coupons (percent) VALUES (777)");
                assertThat(ACCOUNTS.readBalances()).containsExactly(100L, 100L, 100L);
                if (commit) {
                    connection.commit();
                } else {
                    connection.rollback();
                }
            }
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(102L, 97L, 101L);
        try (Connection home = ACCOUNTS.cluster.connectShard(0)) {
            assertThat(readRows(home, "SELECT COUNT(*) FROM coupons WHERE percent = 777"))
                    .containsExactly("1");
        }
        await().untilAsserted(() -> assertThat(ACCOUNTS.cluster.queryShards("SELECT 1 FROM _ringshift_decisions"))
                .isEmpty());
    }

    @Test
    void commitsBranchesThatChangedNothingOrWereOnlyRead() throws SQLException {
        try (Connection connection = ACCOUNTS.begin()) {
            executeSql(connection, "SELECT * FROM coupons", ACCOUNTS.buildUpdateSql(1, 5));
            connection.commit();
            executeSql(
                    connection, "SELECT * FROM coupons", ACCOUNTS.buildUpdateSql(1, 1), ACCOUNTS.buildUpdateSql(2, 1));
            connection.commit();
            executeSql(connection, ACCOUNTS.buildUpdateSql(0, 7), "UPDATE balances SET amount = 0 WHERE amount < 0");
            connection.commit();
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(107L, 106L, 101L);
    }

    @Test
    void savepointsAndBatchesSpanShards() throws SQLException {
        try (Connection connection = ACCOUNTS.begin();
                Statement batch = connection.createStatement()) {
            executeSql(connection, ACCOUNTS.buildUpdateSql(0, 1));
            Savepoint savepoint = connection.setSavepoint();
            executeSql(connection, ACCOUNTS.buildUpdateSql(0, 10), ACCOUNTS.buildUpdateSql(1, 10));
            connection.rollback(savepoint);
            batch.addBatch(ACCOUNTS.buildUpdateSql(1, 2));
            batch.addBatch(ACCOUNTS.buildUpdateSql(2, 3));
            assertThat(batch.executeBatch()).containsExactly(1, 1);
            connection.commit();
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(101L, 102L, 103L);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2})
    void connectionLostBeforeTheCommitRollsBackEveryShard(int lostShard) throws SQLException {
        try (Connection connection = ACCOUNTS.begin();
                Connection server = ACCOUNTS.cluster.connectShard(lostShard)) {
            executeSql(
                    connection,
                    ACCOUNTS.buildUpdateSql(0, 1),
                    ACCOUNTS.buildUpdateSql(1, 1),
                    ACCOUNTS.buildUpdateSql(2, 1));
            String connectionId = readRows(
                            connection,
                            "SELECT CONNECTION_ID() FROM balances WHERE user_id = " + ACCOUNTS.getUser(lostShard))
                    .get(0);
            RegisteredConnection.kill(AdminConnection.wrap("", server), Long.parseLong(connectionId));
            assertThatThrownBy(connection::commit).isInstanceOf(SQLTransactionRollbackException.class);
            assertThat(ACCOUNTS.readBalances()).containsExactly(100L, 100L, 100L);

            executeSql(
                    connection,
                    ACCOUNTS.buildUpdateSql(0, 2),
                    ACCOUNTS.buildUpdateSql(1, 2),
                    ACCOUNTS.buildUpdateSql(2, 2));
            connection.commit();
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(102L, 102L, 102L);
    }

    @Test
    void errorThatEndsOneShardsTransactionPreventsTheCommit() throws SQLException {
        try (Connection home = ACCOUNTS.cluster.connectShard(0);
                Connection connection = ACCOUNTS.begin()) {
            executeSql(
                    home,
                    "CREATE TRIGGER fill_lock_table BEFORE UPDATE ON balances FOR EACH ROW"
                            + " SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1206");
            try {
                executeSql(connection, ACCOUNTS.buildUpdateSql(1, 1));
                assertThat(catchThrowableOfType(
                                        SQLException.class,
                                        () -> executeSql(connection, ACCOUNTS.buildUpdateSql(0, -1)))
                                .getErrorCode())
                        .isEqualTo(1206);
                assertThatThrownBy(connection::commit).isInstanceOf(SQLTransactionRollbackException.class);
            } finally {
                connection.rollback();
                executeSql(home, "DROP TRIGGER fill_lock_table");
            }
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(100L, 100L, 100L);
    }

    @Test
    void lockWaitTimeoutUndoesOnlyItsStatement() throws SQLException {
        try (Connection blocker = ACCOUNTS.cluster.connectShard(1);
                Connection connection = ACCOUNTS.begin()) {
            executeSql(blocker, "BEGIN", ACCOUNTS.buildUpdateSql(1, 50));
            executeSql(connection, "SET innodb_lock_wait_timeout = 1", ACCOUNTS.buildUpdateSql(0, -1));
            assertThatThrownBy(() -> executeSql(connection, ACCOUNTS.buildUpdateSql(1, 1)))
                    .hasMessageContaining("Lock wait timeout");
            executeSql(blocker, "ROLLBACK");
            executeSql(connection, ACCOUNTS.buildUpdateSql(1, 1), "COMMIT");
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(99L, 101L, 100L);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void commitFailsIfAShardHasLostItsReadLocks(boolean locking) throws SQLException {
        try (Connection connection = ACCOUNTS.begin();
                Connection server = ACCOUNTS.cluster.connectShard(0)) {
            String connectionId = readRows(
                            connection,
                            "SELECT CONNECTION_ID() FROM balances WHERE user_id = " + ACCOUNTS.getUser(0)
                                    + (locking ? " FOR UPDATE" : ""))
                    .get(0);
            executeSql(connection, ACCOUNTS.buildUpdateSql(1, 1));
            RegisteredConnection.kill(AdminConnection.wrap("", server), Long.parseLong(connectionId));
            assertThat(catchThrowable(connection::commit) instanceof SQLTransactionRollbackException)
                    .isEqualTo(locking);
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(100L, locking ? 100L : 101L, 100L);
    }

    enum CoordinatorFate {
        KILLED_BEFORE_DECISION,
        PAUSED_BEFORE_DECISION,
        KILLED_AFTER_DECISION
    }

    @ParameterizedTest
    @EnumSource(CoordinatorFate.class)
    void anotherClientSettlesWhatACoordinatorLeft(CoordinatorFate fate) throws SQLException {
        try (Connection bystander = ACCOUNTS.cluster.connectDriver();
                Connection decider = prepareTransfer(fate)) {
            await().atMost(Duration.ofSeconds(15))
                    .until(() -> ACCOUNTS.listPreparedBranches().isEmpty());
            boolean committed = fate == CoordinatorFate.KILLED_AFTER_DECISION;
            assertThat(ACCOUNTS.readBalances()).containsExactly(committed ? 90L : 100L, committed ? 110L : 100L, 100L);
            assertThat(decider.isValid(1)).isFalse();
            executeSql(bystander, ACCOUNTS.buildUpdateSql(0, 1), ACCOUNTS.buildUpdateSql(1, 1));
        }
    }

    @Test
    void firstReadOnANewConnectionSeesADecidedBranch() throws SQLException {
        RingshiftDriver.closeIdle();
        prepareTransfer(CoordinatorFate.KILLED_AFTER_DECISION).close();

        try (Connection connection = ACCOUNTS.cluster.connectDriver()) {
            assertThat(readRows(connection, "SELECT amount FROM balances WHERE user_id = " + ACCOUNTS.getUser(1)))
                    .containsExactly("110");
        }
    }

    @ParameterizedTest
    @EnumSource(value = CoordinatorFate.class, names = "KILLED.*", mode = EnumSource.Mode.MATCH_ALL)
    void barrierSettlesPreparedBranches(CoordinatorFate fate) throws SQLException {
        RingshiftDriver.closeIdle();
        prepareTransfer(fate).close();
        assertThat(ACCOUNTS.listPreparedBranches()).hasSize(1);
        try (AdminConnectionPool pool = DifferentialFixture.createAdminPool()) {
            new EpochBarrier(ACCOUNTS.cluster.store, pool, Duration.ofSeconds(10), notice -> {})
                    .awaitAcknowledgements(ACCOUNTS.cluster.store.read(), List.of("s1"));
            assertThat(ACCOUNTS.readBalances().get(1))
                    .isEqualTo(fate == CoordinatorFate.KILLED_AFTER_DECISION ? 110 : 100);
            new TransactionResolver(pool).purgeDecisions(ACCOUNTS.cluster.store::read);
        }
        assertThat(ACCOUNTS.cluster.queryShards("SELECT 1 FROM _ringshift_decisions"))
                .isEmpty();
    }

    @Test
    void shardWithAPendingDecisionCannotBeRemoved() throws SQLException {
        RingshiftDriver.closeIdle();
        Topology topology = ACCOUNTS.cluster.store.read();
        try (AdminConnectionPool pool = DifferentialFixture.createAdminPool();
                Connection decider = prepareTransfer(CoordinatorFate.PAUSED_BEFORE_DECISION)) {
            TransactionAdmin admin = new TransactionAdmin(ACCOUNTS.cluster.store, pool);
            admin.requireNoDecisionsOn(topology.getShard("s2"), topology);
            executeSql(decider, "DO 0");
            assertThatThrownBy(() -> admin.requireNoDecisionsOn(topology.getShard("s0"), topology))
                    .hasMessageContaining("transaction resolve");
            executeSql(decider, "COMMIT");
            admin.requireNoDecisionsOn(topology.getShard("s0"), topology);
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(90L, 110L, 100L);
    }

    @Test
    void outdatedResolverAndPurgeLeaveABranchAndItsDecision() throws SQLException {
        RingshiftDriver.closeIdle();
        Topology outdated = ACCOUNTS.cluster.store.read();
        Topology current = ACCOUNTS.cluster.store.update(topology -> topology.next(draft -> {}));
        prepareTransfer(CoordinatorFate.KILLED_AFTER_DECISION).close();
        try (AdminConnectionPool pool = DifferentialFixture.createAdminPool()) {
            TransactionResolver resolver = new TransactionResolver(pool);
            List<TransactionResolver.PreparedBranch> branches = resolver.listPrepared(current, current.getShards());
            resolver.resolveReachable(outdated, branches);
            resolver.purgeDecisions(() -> current);
            assertThat(ACCOUNTS.listPreparedBranches()).hasSize(1);
            resolver.resolveReachable(current, branches);
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(90L, 110L, 100L);
    }

    @Test
    void readOnlyServerProvesNeitherARollbackNorThatABranchHasEnded() throws SQLException {
        RingshiftDriver.closeIdle();
        Topology topology = ACCOUNTS.cluster.store.read();
        try (AdminConnectionPool pool = DifferentialFixture.createAdminPool();
                AdminConnectionPool otherPool = DifferentialFixture.createAdminPool()) {
            TransactionResolver resolver = new TransactionResolver(pool);
            prepareTransfer(CoordinatorFate.KILLED_BEFORE_DECISION).close();
            List<TransactionResolver.PreparedBranch> branches = resolver.listPrepared(topology, topology.getShards());
            otherPool.run(topology.getShard("s0"), server -> {
                server.update("SET GLOBAL read_only = ON");
                try {
                    assertThatThrownBy(() -> resolver.resolveReachable(topology, branches))
                            .hasMessageContaining("read-only");
                    assertThatThrownBy(() -> resolver.listPrepared(topology, List.of(topology.getShard("s0"))))
                            .hasMessageContaining("read-only");
                } finally {
                    server.update("SET GLOBAL read_only = OFF");
                }
            });
            assertThat(ACCOUNTS.listPreparedBranches()).hasSize(1);
            resolver.resolveReachable(topology, branches);
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(100L, 100L, 100L);
    }

    @Test
    @Tag("long")
    void snapshotKillsACoordinatorThatStalledBeforeItsFirstPrepare() throws SQLException {
        try (Connection decider = ACCOUNTS.cluster.connectShard(0);
                Connection reader = ACCOUNTS.cluster.connectDriver()) {
            executeSql(decider, "BEGIN", ACCOUNTS.buildUpdateSql(0, -10));
            TransactionCommands.of(AdminConnection.wrap("", decider), "s0")
                    .insertDecision(createTransactionId(decider));
            executeSql(reader, "START TRANSACTION WITH CONSISTENT SNAPSHOT");
            assertThat(readRows(reader, "SELECT SUM(amount) FROM balances"))
                    .containsExactly(String.valueOf(AccountsFixture.TOTAL));
            assertThat(decider.isValid(1)).isFalse();
        }
    }

    private static TransactionId createTransactionId(Connection decider) throws SQLException {
        return TransactionId.create(
                ACCOUNTS.cluster.store.read(),
                "s0",
                Long.parseLong(readRows(decider, "SELECT CONNECTION_ID()").get(0)),
                System.currentTimeMillis(),
                System.nanoTime());
    }

    /** Runs a coordinator's steps directly on the servers, and returns its connection to the deciding shard. */
    private static Connection prepareTransfer(CoordinatorFate fate) throws SQLException {
        Connection decider = ACCOUNTS.cluster.connectShard(0);
        TransactionId id = createTransactionId(decider);
        String xid = new BranchId(id, 1).toSql();
        executeSql(
                decider,
                "BEGIN",
                ACCOUNTS.buildUpdateSql(0, -10),
                "INSERT INTO _ringshift_decisions VALUES ('" + id.key() + "')");
        try (Connection branch = ACCOUNTS.cluster.connectShard(1)) {
            executeSql(branch, "XA START " + xid, ACCOUNTS.buildUpdateSql(1, 10), "XA END " + xid, "XA PREPARE " + xid);
        }
        if (fate == CoordinatorFate.KILLED_AFTER_DECISION) {
            executeSql(decider, "COMMIT");
        }
        if (fate != CoordinatorFate.PAUSED_BEFORE_DECISION) {
            decider.close();
        }
        return decider;
    }

    @Test
    void connectionsAreReusedAfterBranchesAndSnapshots() throws SQLException {
        Set<String> connectionIds = new HashSet<>();
        try (Connection connection = ACCOUNTS.cluster.connectDriver("?zone=reuse")) {
            for (int i = 0; i < 20; i++) {
                executeSql(
                        connection,
                        "START TRANSACTION WITH CONSISTENT SNAPSHOT",
                        ACCOUNTS.buildUpdateSql(0, 1),
                        ACCOUNTS.buildUpdateSql(1, 1));
                connectionIds.addAll(readRows(
                        connection, "SELECT CONNECTION_ID() FROM balances WHERE user_id = " + ACCOUNTS.getUser(1)));
                executeSql(connection, i % 2 == 0 ? "COMMIT" : "ROLLBACK");
            }
        }
        // One for the transaction, and one for the commit gate.
        assertThat(connectionIds).hasSizeLessThanOrEqualTo(2);
        assertThat(ACCOUNTS.readBalances()).containsExactly(110L, 110L, 100L);
    }

    @Test
    void singleKeyModeRejectsASecondKey() throws SQLException {
        try (Connection connection = ACCOUNTS.cluster.connectDriver("?commit=single-key")) {
            executeSql(connection, "BEGIN", ACCOUNTS.buildUpdateSql(0, 1));
            assertThatThrownBy(() -> executeSql(connection, ACCOUNTS.buildUpdateSql(1, 1)))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining("commit=single-key");
            executeSql(connection, "COMMIT");
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(101L, 100L, 100L);
    }

    @Test
    void accountWithoutPrivilegesIsRejectedWithGrantsThatWork() throws Exception {
        String user = ACCOUNTS.cluster.createApplicationUser();
        try (Connection connection = DriverManager.getConnection(ACCOUNTS.cluster.getUrl(""), user, "secret")) {
            // Reading another shard first needs no privilege.
            executeSql(connection, "BEGIN", "SELECT * FROM coupons", ACCOUNTS.buildUpdateSql(1, 1), "COMMIT");
            executeSql(connection, "BEGIN", ACCOUNTS.buildUpdateSql(0, 1));
            String message = catchThrowable(() -> executeSql(connection, ACCOUNTS.buildUpdateSql(1, 1)))
                    .getMessage();
            executeSql(connection, "ROLLBACK");
            String[] grants = message.replaceFirst(".*Run: (.*)\\.$", "$1").split("; ", -1);

            SharedServers.mysql(0).execute("", grants);
            String[] transfer = {"BEGIN", ACCOUNTS.buildUpdateSql(0, 1), ACCOUNTS.buildUpdateSql(1, 1), "COMMIT"};
            await().untilAsserted(() -> {
                assertThatThrownBy(() -> executeSql(connection, transfer))
                        .isInstanceOf(SQLFeatureNotSupportedException.class);
                Throwable error = catchThrowable(() -> executeSql(connection, ACCOUNTS.buildUpdateSql(1, 1)));
                executeSql(connection, "ROLLBACK");
                assertThat(error).hasMessageContainingAll("Shard s1", "XA_RECOVER_ADMIN");
            });
            assertThat(ACCOUNTS.readBalances()).containsExactly(100L, 101L, 100L);

            SharedServers.mysql(1).execute("", grants);
            await().ignoreExceptions().until(() -> {
                executeSql(connection, "ROLLBACK");
                executeSql(connection, transfer);
                return true;
            });
        }
        assertThat(ACCOUNTS.readBalances()).containsExactly(101L, 102L, 100L);
    }

    @Test
    void consistentSnapshotNeverShowsHalfOfATransfer() throws Exception {
        AtomicBoolean stopped = new AtomicBoolean();
        ExecutorService threads = Executors.newCachedThreadPool();
        List<Future<Integer>> writers = IntStream.range(0, 4)
                .mapToObj(seed -> threads.submit(() -> transferUntil(stopped, new Random(seed))))
                .toList();
        Set<List<String>> states = new HashSet<>();
        try (Connection reader = ACCOUNTS.cluster.connectDriver()) {
            reader.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
            for (int i = 0; i < 100; i++) {
                executeSql(reader, "START TRANSACTION WITH CONSISTENT SNAPSHOT" + (i % 2 == 0 ? "" : ", READ ONLY"));
                List<String> amounts = readRows(reader, "SELECT amount FROM balances ORDER BY user_id");
                assertThat(amounts.stream().mapToLong(Long::parseLong).sum()).isEqualTo(AccountsFixture.TOTAL);
                assertThat(readRows(reader, "SELECT amount FROM balances ORDER BY user_id"))
                        .isEqualTo(amounts);
                states.add(amounts);
                executeSql(reader, "COMMIT");
            }
        } finally {
            stopped.set(true);
            threads.shutdown();
        }
        for (Future<Integer> writer : writers) {
            assertThat(writer.get()).isPositive();
        }
        assertThat(states).hasSizeGreaterThan(20);
    }

    private static int transferUntil(AtomicBoolean stopped, Random random) throws SQLException {
        int count = 0;
        try (Connection connection = ACCOUNTS.begin()) {
            for (; !stopped.get(); count++) {
                int[] users = random.ints(1, DifferentialFixture.USER_COUNT + 1)
                        .distinct()
                        .limit(2)
                        .sorted()
                        .toArray();
                int delta = random.nextBoolean() ? 1 : -1;
                executeSql(
                        connection,
                        "UPDATE balances SET amount = amount + " + delta + " WHERE user_id = " + users[0],
                        "UPDATE balances SET amount = amount - " + delta + " WHERE user_id = " + users[1]);
                connection.commit();
            }
        }
        return count;
    }
}
