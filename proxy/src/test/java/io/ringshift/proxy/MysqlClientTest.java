package io.ringshift.proxy;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.router.DifferentialFixture;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** MySQL's command-line client and {@code mysqladmin}. */
class MysqlClientTest {
    private static ClientFixture fixture;
    private static ClientProgram mysql;

    @BeforeAll
    static void startProxy() {
        fixture = new ClientFixture();
        mysql = ClientProgram.ofMysql("mysql");
    }

    @AfterAll
    static void stopProxy() {
        fixture.close();
    }

    @Test
    void runsABatchFileLikeOneServer() throws Exception {
        fixture.cluster.addShardedTable(
                "notes",
                "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, title VARCHAR(50) NOT NULL, payload BLOB,"
                        + " amount DECIMAL(10, 2), UNIQUE KEY (user_id, title)");
        byte[] batch = Files.readAllBytes(Path.of("src/test/resources/clients/batch.sql"));
        ClientProgram verbose = mysql.withArguments("--force", "--table", "-vv");

        try (ClientProcess proxied = fixture.start(verbose.withArguments(fixture.cluster.database), batch);
                ClientProcess reference =
                        fixture.startOnReference(verbose.withArguments(fixture.cluster.referenceDatabase), batch)) {
            assertThat(proxied.awaitExit()).isEqualTo(reference.awaitExit());
            assertThat(proxied.readErrors())
                    .isEqualTo(reference.readErrors())
                    .contains("ERROR 1048", "ERROR 1054")
                    .hasLineCount(2);
            assertThat(proxied.readOutput())
                    .isEqualTo(reference.readOutput())
                    .contains("1300.50", "Warning (Code 1062)");
        }
        fixture.assertShardsMatchReference("SELECT user_id, HEX(title), payload, amount FROM notes%s");
    }

    @Test
    void runsItsOwnCommands() throws IOException {
        String database = fixture.cluster.database;
        String commands = "SELECT DATABASE();\nSHOW DATABASES;\nuse " + database + "\nstatus\nSHOW TABLES;\n"
                + "connect\ncharset latin1\nresetconnection\nSELECT COUNT(*) FROM orders;\n";

        assertThat(run(mysql.withArguments("--skip-column-names", "--named-commands", "--auto-rehash"), commands))
                .startsWith("NULL\n")
                .containsPattern("Current database:\\s+" + database)
                .containsPattern("Current user:\\s+" + fixture.user + "@localhost")
                .containsPattern("SSL:\\s+Cipher in use")
                .containsPattern("Client characterset:\\s+utf8mb4")
                .contains("Uptime:", "\n" + database + "\n", "\norders\n")
                .doesNotContain("_ringshift")
                .endsWith("\n" + DifferentialFixture.ORDER_COUNT + "\n");
    }

    @Test
    void runsMysqladmin() throws IOException {
        assertThat(run(
                        ClientProgram.ofMysql("mysqladmin").withArguments("ping", "status", "processlist", "version"),
                        ""))
                .contains("mysqld is alive", "Threads: ", "| " + fixture.user + " ", "Server version");
    }

    private static String run(ClientProgram program, String input) throws IOException {
        try (ClientProcess process = fixture.start(program, input.getBytes(UTF_8))) {
            return new String(process.awaitSuccess(), UTF_8);
        }
    }

    /** On Ctrl-C, the client opens a second connection and sends KILL QUERY. */
    @Test
    void interruptsAWriteAcrossShardsOnCtrlC() throws Exception {
        String credits = "SELECT email, credit FROM accounts%s";
        List<String> before = fixture.cluster.queryShards(credits);
        try (Connection blocker = fixture.cluster.connectShard(1)) {
            executeSql(blocker, "BEGIN", "SELECT * FROM accounts FOR UPDATE");
            try (ClientProcess process = fixture.start(
                    mysql.withArguments(fixture.cluster.database),
                    "UPDATE accounts SET credit = 0;\n".getBytes(UTF_8))) {
                await().atMost(Duration.ofMinutes(1)).until(() -> countLockWaits() > 0);
                process.sendInterruptSignal();

                assertThat(process.awaitExit()).isOne();
                assertThat(process.readErrors()).contains("ERROR 1317 (70100)");
                assertThat(countLockWaits()).isZero();
            }
        }
        assertThat(fixture.cluster.queryShards(credits)).isEqualTo(before);
    }

    private static int countLockWaits() throws SQLException {
        try (Connection server = SharedServers.mysql(1).connect(fixture.cluster.database)) {
            return DifferentialFixture.readRows(
                            server,
                            "SELECT 1 FROM performance_schema.data_locks WHERE object_schema = DATABASE() AND lock_status = 'WAITING'")
                    .size();
        }
    }
}
