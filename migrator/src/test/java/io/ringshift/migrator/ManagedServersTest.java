package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.IGNORE_EXTERNAL_WRITERS;
import static io.ringshift.migrator.TestCluster.LONG_FREEZE_TIMEOUT;
import static io.ringshift.migrator.TestCluster.buildFillSql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.ringshift.admin.recovery.WriteAccessCheck;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.connectors.mysql.binlog.BinlogEvent;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.binlog.BinlogReader;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.replication.EventQueue;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SelfSignedCertificate;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Moves on servers with GTIDs and TLS, as accounts without SUPER. */
class ManagedServersTest {
    private static List<MysqlServer> servers;

    @BeforeAll
    static void start() {
        servers = MysqlServer.start(2, ManagedServer.buildServerOptions("ON"));
    }

    @AfterAll
    static void stop() {
        servers.forEach(MysqlServer::close);
    }

    @Test
    void theDocumentedGrantsAreEnoughForEveryStep() throws Exception {
        runEveryStep(servers);
    }

    static void runEveryStep(List<MysqlServer> servers) throws IOException, SQLException {
        try (TestCluster cluster = ManagedServer.createCluster(
                        servers,
                        "CREATE TABLE kinds (id INT PRIMARY KEY)",
                        "CREATE TABLE users (k INT PRIMARY KEY, kind INT, FOREIGN KEY (kind) REFERENCES kinds (id))",
                        "CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, v INT, KEY (v),"
                                + " FOREIGN KEY (k) REFERENCES users (k) ON DELETE CASCADE)",
                        "INSERT INTO kinds VALUES (1)",
                        buildFillSql("users", 50, "n, 1"),
                        buildFillSql("orders", 50, "n, n, 0"));
                Connection application = DriverManager.getConnection(
                        cluster.getDriverUrl(), "application", servers.get(0).password())) {
            cluster.getTableAdmin().addBroadcast("kinds");
            cluster.shardBy("k", "users").shardBy("k", "orders").addShard();

            try (AdminConnection client =
                    openConnection(servers.get(0).url(cluster.database), "application", servers.get(0))) {
                client.update("SET ROLE ALL");
                RegisteredConnection.register(client, "s0", "a-silent-client");
                cluster.applyAndHold();
                assertThatThrownBy(() -> client.queryLong("SELECT 1"))
                        .as("it was evicted")
                        .isNotNull();
            }

            writeRound(application, 1);
            cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
            writeRound(application, 2);
            cluster.createRebalancer().rollback(LONG_FREEZE_TIMEOUT);
            writeRound(application, 3);
            assertThat(cluster.createRebalancer().verify(null, true).rowsRepaired())
                    .isZero();
            cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
            cluster.createRebalancer().cleanup(false);

            String totals = "SELECT COUNT(*), SUM(v) FROM orders WHERE k = 42";
            assertThat(cluster.queryValue(1, totals)).isEqualTo("4|9");
            assertThat(cluster.dumpAll("orders")).hasSize(50);
            assertThat(cluster.dumpAll("users")).hasSize(20);
            cluster.assertEachRowOnItsOwner("orders", "k");
        }
    }

    @Test
    void theDocumentedGrantsRejectWritersThatBypassTheDriver() throws Exception {
        MysqlServer server = servers.get(0);
        try (TestCluster cluster = ManagedServer.createCluster(servers, "CREATE TABLE t (k INT PRIMARY KEY)");
                Connection application =
                        DriverManager.getConnection(cluster.getDriverUrl(), "application", server.password());
                AdminConnection external = openConnection(server.url(cluster.database), "application", server)) {
            application.createStatement().execute("INSERT INTO t VALUES (1)");
            assertThatThrownBy(() -> external.update("INSERT INTO t VALUES (2)"))
                    .hasMessageContaining("INSERT command denied");
            assertThat(cluster.query(0, "SELECT k FROM t")).containsExactly("1");

            for (String grant : List.of(
                    "GRANT UPDATE ON *.* TO cron",
                    "GRANT DELETE ON `sho%`.* TO cron",
                    "GRANT UPDATE (k) ON t TO cron",
                    "SET DEFAULT ROLE ALL TO cron",
                    "SET GLOBAL activate_all_roles_on_login = ON")) {
                cluster.execute(
                        0,
                        "CREATE ROLE jobs",
                        "GRANT ringshift_writer TO jobs",
                        "CREATE USER cron",
                        "GRANT jobs TO cron");
                try {
                    assertThat(WriteAccessCheck.findWarnings(cluster.adminPool, cluster.readTopology()))
                            .isEmpty();
                    cluster.execute(0, grant);
                    assertThat(WriteAccessCheck.findWarnings(cluster.adminPool, cluster.readTopology()))
                            .as(grant)
                            .singleElement()
                            .asString()
                            .contains("cron@%");
                } finally {
                    cluster.execute(0, "DROP USER cron, jobs", "SET GLOBAL activate_all_roles_on_login = OFF");
                }
            }
        }
    }

    /** Deletes ten users with their one order, and gives ten others a new one. */
    private static void writeRound(Connection application, int round) throws SQLException {
        for (int i = 1; i <= 10; i++) {
            application.createStatement().execute("DELETE FROM users WHERE k = " + (10 * (round - 1) + i));
            application.createStatement().execute("INSERT INTO orders (k, v) VALUES (" + (40 + i) + ", 0)");
            application.createStatement().execute("UPDATE orders SET v = v + 1 WHERE k = " + (40 + i));
        }
    }

    private static AdminConnection openConnection(String url, String user, MysqlServer server) {
        return AdminConnection.open("The server", MysqlUrl.parse(url), new Credentials(user, server.password()));
    }

    @Test
    void triggersNeedOnlyDocumentedGrants() throws IOException {
        try (TestCluster cluster = ManagedServer.createCluster(
                servers,
                "CREATE TABLE t (k INT PRIMARY KEY, v INT)",
                "CREATE DEFINER = operator TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.v = NEW.v + 1",
                "INSERT INTO t VALUES (1, 0)",
                "GRANT LOCK TABLES ON * TO operator")) {
            for (MysqlServer server : servers) {
                server.execute("", "SET GLOBAL log_bin_trust_function_creators = ON");
            }

            cluster.shardBy("k", "t").addShardAndDrainFirst().apply();

            cluster.execute(1, "INSERT INTO t VALUES (2, 0)");
            assertThat(cluster.query(1, "SELECT * FROM t")).containsExactly("1|1", "2|1");
        }
    }

    @Test
    void replicatesTaggedGtidsIntoMillionthBinlogFile() throws IOException {
        try (TestCluster cluster = ManagedServer.createCluster(
                servers, "CREATE TABLE t (k INT PRIMARY KEY, v INT)", buildFillSql("t", 9, "n, n"))) {
            assumeFalse(
                    TestCluster.readVersion(servers.get(0)).startsWith("8.0"),
                    "Skipped: MySQL 8.0 has no tagged GTIDs");
            cluster.execute(0, "RESET BINARY LOGS AND GTIDS TO 999999");
            cluster.shardBy("k", "t").addShardAndDrainFirst().applyAndHold();
            cluster.execute(
                    0,
                    "SET gtid_next = 'AUTOMATIC:tagged'",
                    "UPDATE t SET v = 0",
                    "FLUSH BINARY LOGS",
                    "UPDATE t SET v = v + k WHERE k > 5");

            cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS);

            assertThat(cluster.queryValue(0, "SELECT @@gtid_executed")).contains("tagged");
            assertThat(cluster.queryValue(1, "SELECT file FROM _ringshift_streams"))
                    .endsWith(".1000000");
            assertThat(cluster.dump(1, "t")).isEqualTo(cluster.dump(0, "t"));
        }
    }

    @Test
    void connectionsAndBinlogStreamTrustOnlyCaAndHostInUrl(@TempDir Path tempDirectory) throws Exception {
        MysqlServer server = servers.get(0);
        String url = server.url("mysql");
        String byName = url.replace(server.host(), "localhost");
        Path serverCertificate = ManagedServer.getCertificate();
        Path otherCertificate = SelfSignedCertificate.create();
        Path irregularBundle = Files.writeString(
                tempDirectory.resolve("bundle.pem"),
                "\uFEFF"
                        + (Files.readString(otherCertificate) + "\nIssuer: db\n" + Files.readString(serverCertificate))
                                .indent(2)
                                .replace("\n", "\r\n"));
        BinlogPosition end;
        try (AdminConnection session = openConnection(url, server.user(), server)) {
            end = BinlogPosition.readCurrent(session);
        }

        for (String acceptedUrl : List.of(
                url + "?sslMode=REQUIRED",
                byName + "?sslCa=" + serverCertificate,
                url + "?sslMode=VERIFY_IDENTITY&sslCa=" + irregularBundle)) {
            openConnection(acceptedUrl, server.user(), server).close();
            assertThat(readFirstEventPosition(acceptedUrl, end)).as(acceptedUrl).isEqualTo(end);
        }
        for (String rejectedUrl : List.of(
                url + "?sslMode=DISABLED",
                url + "?sslMode=VERIFY_CA",
                url + "?sslCa=" + otherCertificate,
                url + "?sslCa=" + tempDirectory.resolve("absent.pem"),
                byName + "?sslMode=VERIFY_IDENTITY&sslCa=" + serverCertificate)) {
            assertThatThrownBy(() -> openConnection(rejectedUrl, server.user(), server))
                    .as(rejectedUrl)
                    .hasMessageContaining("sslCa");
            assertThatThrownBy(() -> readFirstEventPosition(rejectedUrl, end))
                    .as(rejectedUrl)
                    .hasMessageContaining("reading the binary log failed");
        }
    }

    private static BinlogPosition readFirstEventPosition(String url, BinlogPosition start) throws InterruptedException {
        Credentials login =
                new Credentials(servers.get(0).user(), servers.get(0).password());
        EventQueue<BinlogEvent> queue = new EventQueue<>(BinlogEvent::size);
        BinlogReader reader = new BinlogReader(
                "The server",
                MysqlUrl.parse(url),
                login,
                List.of(new BinlogReader.Subscription(start, queue)),
                () -> {});
        try (reader) {
            while (true) {
                BinlogEvent event = queue.poll(TimeUnit.MILLISECONDS.toNanos(10));
                if (event != null) {
                    return event.getEndPosition();
                }
            }
        }
    }
}
