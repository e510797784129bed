package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Atomic commits must cost a transaction on one shard nothing. */
class OneShardStatementsTest {
    @Test
    void sendsTheSameStatementsAsInSingleKeyMode() throws SQLException {
        try (AccountsFixture accounts = new AccountsFixture()) {
            accounts.resetBalances();
            String update = accounts.buildUpdateSql(1, 1);
            assertThat(traceTransaction(accounts, "", update, update))
                    .containsExactly("SET autocommit=0", update, update, "COMMIT", "SET autocommit=1")
                    .isEqualTo(traceTransaction(accounts, "&commit=single-key", update, update));

            long otherUser = LongStream.rangeClosed(1, DifferentialFixture.USER_COUNT)
                    .filter(user -> user != accounts.getUser(1) && accounts.cluster.getShardIndex(user) == 1)
                    .findFirst()
                    .orElseThrow();
            String otherUpdate = "UPDATE balances SET amount = amount - 1 WHERE user_id = " + otherUser;
            assertThat(traceTransaction(accounts, "", update, otherUpdate))
                    .containsExactly("SET autocommit=0", update, otherUpdate, "COMMIT", "SET autocommit=1");
        }
    }

    /** Returns the general log of the connection to shard 1, for the second run of a transaction. The first one opens it. */
    private static List<String> traceTransaction(AccountsFixture accounts, String options, String... sql)
            throws SQLException {
        try (Connection connection = accounts.cluster.connectDriver("?poolSize=1" + options);
                Connection server = accounts.cluster.connectShard(1)) {
            connection.setAutoCommit(false);
            executeSql(server, "SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON");
            try {
                for (int run = 0; run < 2; run++) {
                    executeSql(server, "TRUNCATE mysql.general_log");
                    executeSql(connection, sql);
                    connection.commit();
                }
            } finally {
                executeSql(server, "SET GLOBAL general_log = OFF, GLOBAL log_output = DEFAULT");
            }
            return readRows(
                    server,
                    "SELECT CONVERT(argument USING utf8mb4) FROM mysql.general_log WHERE thread_id IN"
                            + " (SELECT thread_id FROM mysql.general_log WHERE argument LIKE 'UPDATE balances %') ORDER BY event_time");
        }
    }
}
