package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Named locks, and the options of COMMIT and ROLLBACK, of which RELEASE ends them. */
@Timeout(60)
class NamedLockTest {
    private static final DifferentialFixture FIXTURE = new DifferentialFixture(DifferentialFixture.State.SPLIT);

    @AfterAll
    static void closeFixture() {
        FIXTURE.close();
    }

    @Test
    void answersAsOneServer() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "")) {
            comparison.compareAll(
                    "SELECT GET_LOCK(CONCAT(DATABASE(), '.é'), 0) AS acquired",
                    "SELECT GET_LOCK(CONCAT(DATABASE(), '.é'), 0) AS again, COALESCE(GET_LOCK(MD5(DATABASE()), 1), 0) FROM DUAL",
                    "SELECT GET_LOCK(REPEAT('x', 100), 0)",
                    "SELECT IF(IS_USED_LOCK(MD5(DATABASE())) = CONNECTION_ID(), -1, GET_LOCK(MD5(DATABASE()), 0))",
                    "SELECT RELEASE_LOCK(MD5(DATABASE()))",
                    "SELECT RELEASE_LOCK(CONCAT(DATABASE(), '.é'))",
                    "SELECT IS_FREE_LOCK(CONCAT(DATABASE(), '.é'))",
                    "DO RELEASE_LOCK(CONCAT(DATABASE(), '.é'))",
                    "SELECT IS_FREE_LOCK(CONCAT(DATABASE(), '.é'))",
                    "SELECT RELEASE_LOCK(MD5(DATABASE()))",
                    "SET @name = SHA(DATABASE())",
                    "SELECT GET_LOCK(@name, 0)",
                    "SELECT RELEASE_LOCK(@name)",
                    "SELECT IS_FREE_LOCK(@name)",
                    "SELECT GET_LOCK(UUID(), 0)",
                    "SELECT RELEASE_ALL_LOCKS()");
            assertThat(comparison.errors).hasSize(1);
            comparison.assertNoDifference("named locks", 0, 10);
        }
    }

    @Test
    void keepsConnectionOnlyWhileLockIsHeld() throws SQLException {
        List<Connection> sessions = new ArrayList<>();
        try {
            for (int i = 0; i < 12; i++) {
                sessions.add(FIXTURE.connectDriver("?poolSize=1"));
                try (PreparedStatement lock = sessions.get(i).prepareStatement("SELECT GET_LOCK(?, ?)")) {
                    lock.setString(1, FIXTURE.cluster);
                    lock.setInt(2, 0);
                    assertThat(readRows(lock.executeQuery())).containsExactly("1");
                }
                assertThat(readRows(sessions.get(0), "SELECT IS_FREE_LOCK('" + FIXTURE.cluster + "')"))
                        .containsExactly("0");
                assertThat(readRows(sessions.get(i), "SELECT RELEASE_LOCK('" + FIXTURE.cluster + "')"))
                        .containsExactly("1");
            }
        } finally {
            for (Connection session : sessions) {
                session.close();
            }
        }
    }

    @Test
    void cannotReleaseLocksOfBarrier() throws SQLException {
        try (Connection connection = FIXTURE.connectDriver();
                Connection home = FIXTURE.connectShard(0)) {
            executeSql(connection, "CREATE TEMPORARY TABLE pinned (n INT)");
            String listLocks = "SELECT lock_name FROM _ringshift_connections WHERE IS_USED_LOCK(lock_name)";
            List<String> locks = readRows(home, listLocks);
            for (String lock : locks) {
                assertThat(readRows(connection, "SELECT RELEASE_LOCK('" + lock + "'), RELEASE_ALL_LOCKS()"))
                        .doesNotContain("1|0");
            }
            assertThat(readRows(
                            home,
                            listLocks + " AND connection_id = "
                                    + readRows(connection, "SELECT CONNECTION_ID()")
                                            .get(0)))
                    .hasSize(1);
        }
    }

    @Test
    void releasesLockThatFailedProcedureHasTaken() throws SQLException {
        try (Connection connection = FIXTURE.connectDriver();
                Connection home = FIXTURE.connectShard(0)) {
            String name = "'" + FIXTURE.cluster + ".procedure'";
            executeSql(
                    connection,
                    "CREATE PROCEDURE fail_under_lock() BEGIN DO GET_LOCK(" + name + ", 0);"
                            + " SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'expected failure';"
                            + " DO RELEASE_LOCK(" + name + "); END");
            assertThatThrownBy(() -> executeSql(connection, "CALL fail_under_lock()"))
                    .hasMessageContaining("expected failure");
            assertThat(readRows(home, "SELECT GET_LOCK(" + name + ", 30)")).containsExactly("1");
        }
    }

    @Test
    @Tag("long")
    void rejectsProgramsThatReleaseAllLocksOrKeepOneBeforeFirstCutover() throws SQLException {
        try (DifferentialFixture fixture = new DifferentialFixture(DifferentialFixture.State.UNSPLIT)) {
            try (Connection home = fixture.connectShard(0)) {
                executeSql(
                        home,
                        "CREATE PROCEDURE release_locks() DO RELEASE_ALL_LOCKS()",
                        "CREATE PROCEDURE count_users() BEGIN SELECT COUNT(*) FROM users; CALL release_locks; END",
                        "CREATE FUNCTION acquire_lock() RETURNS INT NO SQL RETURN GET_LOCK(DATABASE(), 0)",
                        "CREATE TRIGGER releases BEFORE UPDATE ON accounts FOR EACH ROW DO RELEASE_ALL_LOCKS()");
            }
            fixture.assertRejected("CALL count_users()", "calls RELEASE_ALL_LOCKS()");
            fixture.assertRejected("UPDATE accounts SET credit = 1 WHERE user_id = 1", "calls RELEASE_ALL_LOCKS()");
            fixture.assertRejected("SELECT acquire_lock()", "but not RELEASE_LOCK()");
            try (Connection connection = fixture.connectDriver()) {
                assertThat(readRows(connection, "SELECT credit FROM accounts")).isNotEmpty();
                executeSql(connection, "DROP PROCEDURE release_locks");
            }
        }
    }

    @Test
    void chainsTransactionsAsOneServer() throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(FIXTURE, "")) {
            String update = "UPDATE accounts SET credit = credit + 1";
            comparison.compareAll(
                    "BEGIN",
                    update,
                    "COMMIT AND CHAIN",
                    update,
                    "ROLLBACK WORK AND CHAIN NO RELEASE",
                    update,
                    "ROLLBACK AND NO CHAIN NO RELEASE",
                    update,
                    "ROLLBACK",
                    "SELECT * FROM accounts",
                    "START TRANSACTION READ ONLY",
                    "COMMIT AND CHAIN",
                    update,
                    "COMMIT NO RELEASE",
                    update);
            assertThat(comparison.errors).hasSize(1);
            comparison.assertNoDifference("chained transactions", 0, 10);
        }
    }

    @Test
    void commitWithReleaseEndsSession() throws SQLException {
        try (Connection connection = FIXTURE.connectDriver();
                Connection other = FIXTURE.connectDriver()) {
            String name = "'" + FIXTURE.cluster + ".release'";
            executeSql(
                    connection,
                    "DO GET_LOCK(" + name + ", 0)",
                    "BEGIN",
                    "UPDATE users SET nick = 'released'",
                    "COMMIT RELEASE");
            assertThatThrownBy(() -> executeSql(connection, "SELECT 1")).hasMessageContaining("connection closed");
            assertThat(readRows(other, "SELECT GET_LOCK(" + name + ", 30)")).containsExactly("1");
        }
        assertThat(FIXTURE.queryShards("SELECT 1 FROM users%s WHERE nick = 'released'"))
                .hasSize(DifferentialFixture.USER_COUNT);
    }
}
