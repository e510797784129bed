package io.ringshift.proxy;

import static io.ringshift.router.DifferentialFixture.USER_COUNT;
import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.router.DifferentialFixture;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Dumps a cluster through the proxy while transactions across shards commit, and restores the dump through the proxy. */
class MysqldumpTest {
    private static final List<String> UNCHANGED_TABLES = List.of("users", "orders", "items", "accounts", "countries");

    @AutoClose
    private final ClientFixture fixture = new ClientFixture();

    @BeforeEach
    void createSchema() throws SQLException {
        // Without SUPER, an account needs this to create triggers, including those of a broadcast table.
        setTrustFunctionCreators("ON");
        try (AdminConnectionPool pool = DifferentialFixture.createAdminPool()) {
            new DerivedTableAdmin(fixture.cluster.store, pool).enableBroadcastWrites("countries");
        }
        fixture.cluster.addShardedTable("balances", "user_id BIGINT PRIMARY KEY, amount BIGINT NOT NULL");
        fixture.cluster.fillTable("balances", USER_COUNT, "n, 100");
        fixture.cluster.addShardedTable(
                "transfers",
                "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, amount BIGINT NOT NULL,"
                        + " FOREIGN KEY (user_id) REFERENCES balances (user_id)");
        // Only an administrator can restore a view that has another definer.
        SharedServers.mysql(0).execute(fixture.cluster.database, "DROP VIEW paid, spent");
        try (Connection connection = fixture.connect("")) {
            executeSql(connection, "CREATE VIEW total AS SELECT SUM(amount) AS amount FROM balances");
        }
    }

    @AfterEach
    void resetTriggerCreation() {
        setTrustFunctionCreators("DEFAULT");
    }

    private static void setTrustFunctionCreators(String value) {
        for (int server = 0; server < 2; server++) {
            SharedServers.mysql(server).execute("", "SET GLOBAL log_bin_trust_function_creators = " + value);
        }
    }

    @Test
    void restoresASingleTransactionDump() throws Exception {
        restoreAndCheck(dumpDuringTransfers("--single-transaction", fixture.cluster.database));
    }

    @Test
    @Tag("long")
    void restoresADumpUnderTableLocksWithRoutinesAndTriggers() throws Exception {
        try (Connection connection = fixture.connect("")) {
            executeSql(
                    connection,
                    "CREATE TRIGGER default_amount BEFORE INSERT ON transfers FOR EACH ROW"
                            + " BEGIN IF NEW.amount = 0 THEN SET NEW.amount = 7; END IF; END",
                    "CREATE FUNCTION greet(name TEXT) RETURNS TEXT DETERMINISTIC RETURN CONCAT('Grüß dich; ', name)",
                    "CREATE PROCEDURE count_coupons() BEGIN SELECT COUNT(*) FROM coupons; END");
        }
        byte[] dump =
                dumpDuringTransfers("--routines", "--triggers", "--events", "--databases", fixture.cluster.database);
        try (Connection connection = fixture.connect("")) {
            executeSql(
                    connection, "DROP TRIGGER default_amount", "DROP FUNCTION greet", "DROP PROCEDURE count_coupons");
        }

        restoreAndCheck(dump);

        try (Connection connection = fixture.connect("")) {
            executeSql(connection, "INSERT INTO transfers (user_id, amount) SELECT user_id, 0 FROM users");
            assertThat(readRows(connection, "SELECT greet('Zoë')")).containsExactly("Grüß dich; Zoë");
            assertThat(readRows(connection, "CALL count_coupons()")).containsExactly("12");
        }
        assertThat(fixture.queryShards("SELECT id FROM transfers%s WHERE amount = 7"))
                .hasSize(USER_COUNT);
    }

    @Test
    @Tag("long")
    void restoresAChildTableAfterItsParent() throws Exception {
        fixture.cluster.addShardedTable(
                "receipts",
                "user_id BIGINT, order_id BIGINT, PRIMARY KEY (user_id, order_id), FOREIGN KEY (order_id) REFERENCES orders (id)");
        String receipts = "SELECT r.*, o.amount FROM receipts%s r JOIN orders%s o ON o.id = r.order_id";
        try (Connection connection = fixture.connect("")) {
            executeSql(connection, "INSERT INTO receipts SELECT user_id, id FROM orders");
            List<String> expected = fixture.cluster.queryShards(receipts);
            byte[] dump = run(
                    ClientProgram.ofMysql("mysqldump")
                            .withArguments("--single-transaction", fixture.cluster.database, "orders", "receipts"),
                    new byte[0]);
            executeSql(connection, "DROP TABLE receipts");

            run(ClientProgram.ofMysql("mysql").withArguments(fixture.cluster.database), dump);

            assertThat(fixture.cluster.queryShards(receipts))
                    .hasSize(DifferentialFixture.ORDER_COUNT)
                    .containsExactlyInAnyOrderElementsOf(expected);
        }
    }

    private byte[] dumpDuringTransfers(String... arguments) throws Exception {
        AtomicBoolean stopped = new AtomicBoolean();
        AtomicInteger transferCount = new AtomicInteger();
        FutureTask<Void> transfers = new FutureTask<>(() -> {
            try (Connection connection = fixture.connect("")) {
                Random random = new Random(1);
                while (!stopped.get()) {
                    transferOneUnit(connection, 1 + random.nextInt(USER_COUNT), 1 + random.nextInt(USER_COUNT));
                    transferCount.incrementAndGet();
                }
            }
            return null;
        });
        new Thread(transfers, "transfers").start();
        try {
            await().atMost(Duration.ofMinutes(1)).until(() -> transferCount.get() >= 10 || transfers.isDone());
            return run(ClientProgram.ofMysql("mysqldump").withArguments(arguments), new byte[0]);
        } finally {
            stopped.set(true);
            transfers.get();
        }
    }

    private static void transferOneUnit(Connection connection, int payer, int payee) throws SQLException {
        executeSql(
                connection,
                "BEGIN",
                "UPDATE balances SET amount = amount - 1 WHERE user_id = " + payer,
                "UPDATE balances SET amount = amount + 1 WHERE user_id = " + payee,
                "INSERT INTO transfers (user_id, amount) VALUES (" + payer + ", -1), (" + payee + ", 1)",
                "COMMIT");
    }

    private void restoreAndCheck(byte[] dump) throws Exception {
        assertThat(new String(dump, UTF_8)).contains("-- Dump completed").doesNotContain("_ringshift");
        List<String> expectedRows = readUnchangedTables();
        try (Connection connection = fixture.connect("")) {
            executeSql(
                    connection,
                    "DELETE FROM orders",
                    "UPDATE balances SET amount = 0",
                    "UPDATE countries SET label = ''");
        }

        run(ClientProgram.ofMysql("mysql").withArguments(fixture.cluster.database), dump);

        // A broadcast table's copies are written after the commit.
        await().atMost(Duration.ofMinutes(1))
                .untilAsserted(() -> assertThat(readUnchangedTables()).isEqualTo(expectedRows));
        assertThat(fixture.queryShards("SELECT b.amount - COALESCE(SUM(t.amount), 0) FROM balances%s b"
                        + " LEFT JOIN transfers%s t USING (user_id) GROUP BY b.user_id"))
                .hasSize(USER_COUNT)
                .containsOnly("100");
        List<String> amounts = fixture.queryShards("SELECT amount FROM transfers%s");
        assertThat(amounts).hasSizeGreaterThanOrEqualTo(20);
        assertThat(amounts.stream().mapToInt(Integer::parseInt).sum()).isZero();
        try (Connection connection = fixture.connect("")) {
            assertThat(readRows(connection, "SELECT amount FROM total"))
                    .containsExactly(String.valueOf(100 * USER_COUNT));
        }
    }

    private List<String> readUnchangedTables() throws SQLException {
        List<String> rows = new ArrayList<>();
        for (String table : UNCHANGED_TABLES) {
            rows.addAll(fixture.cluster.queryShards("SELECT * FROM " + table + "%s ORDER BY 1, 2"));
        }
        return rows.stream().sorted().toList();
    }

    private byte[] run(ClientProgram program, byte[] input) throws IOException {
        try (ClientProcess process = fixture.start(program, input)) {
            return process.awaitSuccess();
        }
    }
}
