package io.ringshift.migrator;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.TcpRelay;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The driver tells a connection that the network has dropped silently from one on which the server is slow. */
@Timeout(120)
class DeadConnectionTest {
    private static final String DROP_MARKER = "dropped_here";

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final MysqlServer server = SharedServers.mysql(0);
    private final String user = SharedServers.uniqueName("application");

    /** Discards a connection's requests from the first one that contains {@link #DROP_MARKER}. */
    private static final class DroppingFilter implements TcpRelay.Filter {
        @Override
        public void forwardRequests(InputStream client, OutputStream server) throws IOException, InterruptedException {
            byte[] buffer = new byte[65536];
            for (int length = client.read(buffer); length >= 0; length = client.read(buffer)) {
                if (new String(buffer, 0, length, StandardCharsets.ISO_8859_1).contains(DROP_MARKER)) {
                    // The server does not learn that the client has closed its end either.
                    Thread.sleep(SECONDS.toMillis(120));
                    return;
                }
                server.write(buffer, 0, length);
            }
        }

        @Override
        public void forwardReplies(InputStream server, OutputStream client) throws IOException {
            server.transferTo(client);
        }
    }

    @AfterEach
    void closeResources() {
        threads.shutdownNow();
        server.execute("", "DROP USER IF EXISTS " + user);
    }

    @Test
    void droppedConnectionFailsAndReleasesItsLocksWhileSlowStatementsContinue() throws Exception {
        try (TcpRelay relay = new TcpRelay(server.port(), link -> new DroppingFilter());
                TestCluster cluster = new TestCluster(
                        SharedServers::mysql,
                        url -> url.replace(server.toString(), relay.getAddress()) + "?sslMode=DISABLED",
                        SharedServers.zooKeeper().connectString(),
                        SharedServers.uniqueName("shop"),
                        "CREATE TABLE counters (id INT PRIMARY KEY, n INT)",
                        "INSERT INTO counters VALUES (1, 0), (2, 0)",
                        "CREATE PROCEDURE read_counter() SQL SECURITY DEFINER SELECT n FROM counters WHERE id = 2 FOR UPDATE");
                Connection blocker = server.connect(cluster.database)) {
            cluster.execute(
                    0,
                    "CREATE USER " + user + " IDENTIFIED BY '" + server.password() + "'",
                    "GRANT ALL ON " + cluster.database + ".* TO " + user);
            blocker.setAutoCommit(false);
            blocker.createStatement().execute("UPDATE counters SET n = 5 WHERE id = 2");
            List<Future<SQLException>> slowStatements = List.of(
                    startStatements(cluster, "SELECT n FROM counters WHERE id = 2 FOR UPDATE"),
                    startStatements(cluster, "CALL read_counter()"));
            await().atMost(Duration.ofMinutes(1))
                    .until(() -> cluster.queryValue(
                                    0,
                                    "SELECT COUNT(*) FROM performance_schema.data_locks WHERE lock_status = 'WAITING' AND object_schema = DATABASE()")
                            .equals("2"));

            Future<SQLException> write =
                    startStatements(cluster, "UPDATE counters SET n = 1 WHERE id = 3 /* " + DROP_MARKER + " */");
            Future<SQLException> transaction = startStatements(
                    cluster,
                    "BEGIN",
                    "UPDATE counters SET n = 9 WHERE id = 1",
                    "SELECT n AS " + DROP_MARKER + " FROM counters");

            assertThat(write.get(30, SECONDS).getSQLState()).isEqualTo("08007");
            assertThat((Throwable) transaction.get(30, SECONDS))
                    .hasMessageContainingAll("Shard s0", "the network drops its packets");
            assertThat(cluster.queryValue(0, "SELECT n FROM counters WHERE id = 1 FOR UPDATE"))
                    .isEqualTo("0");
            blocker.commit();
            for (Future<SQLException> slow : slowStatements) {
                assertThat((Throwable) slow.get()).isNull();
            }
        }
    }

    /** Runs {@code statements} through the driver on another thread, and returns their error or null. */
    private Future<SQLException> startStatements(TestCluster cluster, String... statements) {
        return threads.submit(() -> catchThrowableOfType(SQLException.class, () -> {
            try (Connection connection = DriverManager.getConnection(cluster.getDriverUrl(), user, server.password());
                    Statement statement = connection.createStatement()) {
                for (String sql : statements) {
                    statement.execute(sql);
                }
            }
        }));
    }
}
