package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Lists;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransactionRollbackException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CrossShardDeadlockTest {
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

    /** Shards 1 and 2 share a server. A negative direction lets each transaction wait for the previous shard, not the next. */
    @ParameterizedTest
    @CsvSource({"0, 2, 1", "1, 2, 1", "0, 3, 1", "0, 3, -1"})
    void cycleHasOneVictim(int firstShard, int length, int direction) throws Exception {
        List<String> held = new ArrayList<>();
        List<String> requested = new ArrayList<>();
        for (int i = 0; i < length; i++) {
            held.add(ACCOUNTS.buildUpdateSql(firstShard + i, 1));
            requested.add(ACCOUNTS.buildUpdateSql(firstShard + Math.floorMod(i + direction, length), 1));
        }
        assertThat(runCycle(held, requested))
                .containsOnlyOnce("40001 1213")
                .filteredOn("committed"::equals)
                .hasSize(length - 1);
        assertThat(ACCOUNTS.readBalances().stream()
                        .mapToLong(amount -> amount - 100)
                        .sum())
                .isEqualTo(2L * (length - 1));
    }

    @Test
    void cycleOfInsertedRowsHasOneVictim() throws Exception {
        try (Connection connection = ACCOUNTS.cluster.connectDriver()) {
            executeSql(connection, "DELETE FROM balances");
        }
        List<String> inserts = Stream.of(0, 1)
                .map(shard -> "INSERT INTO balances VALUES (" + ACCOUNTS.getUser(shard) + ", 1)")
                .toList();
        assertThat(runCycle(inserts, Lists.reverse(inserts))).containsExactlyInAnyOrder("40001 1213", "committed");
    }

    @Test
    void longWaitsWithoutACycleHaveNoVictim() throws Exception {
        ExecutorService threads = Executors.newCachedThreadPool();
        try (Connection holder = ACCOUNTS.begin();
                Connection first = ACCOUNTS.begin();
                Connection second = ACCOUNTS.begin()) {
            executeSql(holder, "SELECT * FROM coupons", ACCOUNTS.buildUpdateSql(2, 1));
            executeSql(first, ACCOUNTS.buildUpdateSql(0, 1));
            executeSql(second, ACCOUNTS.buildUpdateSql(1, 1));
            Future<String> firstOutcome = threads.submit(() -> finish(first, ACCOUNTS.buildUpdateSql(2, 1)));
            Future<String> secondOutcome = threads.submit(() -> finish(second, ACCOUNTS.buildUpdateSql(0, 1)));
            assertThatThrownBy(() -> secondOutcome.get(1500, TimeUnit.MILLISECONDS))
                    .isInstanceOf(TimeoutException.class);
            holder.commit();
            assertThat(List.of(firstOutcome.get(), secondOutcome.get())).containsOnly("committed");
        } finally {
            threads.shutdown();
        }
    }

    /** Each transaction has a client of its own, so that the detectors must agree on the victim. */
    private static List<String> runCycle(List<String> held, List<String> requested) throws Exception {
        List<Connection> connections = new ArrayList<>();
        ExecutorService threads = Executors.newCachedThreadPool();
        try {
            List<Callable<String>> tasks = new ArrayList<>();
            for (int i = 0; i < held.size(); i++) {
                Connection connection = ACCOUNTS.cluster.connectDriver("?zone=client" + i);
                connections.add(connection);
                connection.setAutoCommit(false);
                executeSql(connection, held.get(i));
                String sql = requested.get(i);
                tasks.add(() -> finish(connection, sql));
            }
            List<String> outcomes = new ArrayList<>();
            // Far below innodb_lock_wait_timeout, which would also end the waits.
            for (Future<String> outcome : threads.invokeAll(tasks, 20, TimeUnit.SECONDS)) {
                outcomes.add(outcome.get());
            }
            return outcomes;
        } finally {
            threads.shutdown();
            for (Connection connection : connections) {
                connection.abort(Runnable::run);
            }
        }
    }

    /** Commits also after an error, which shows that a victim's earlier write was rolled back. */
    private static String finish(Connection connection, String sql) throws SQLException {
        try {
            executeSql(connection, sql);
            return "committed";
        } catch (SQLTransactionRollbackException e) {
            return e.getSQLState() + " " + e.getErrorCode();
        } finally {
            connection.commit();
        }
    }
}
