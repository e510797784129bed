package io.ringshift.migrator;

import static io.ringshift.ring.RingshiftException.Kind.REFUSED;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.migrator.preflight.PreflightFixture;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.TcpRelay;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.Statement;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A server whose binlog a rebalance cannot rely on is rejected before the copy, and any other works. */
class BinlogAccessTest {
    private static final String TABLE = "CREATE TABLE t (k INT PRIMARY KEY)";
    private static final byte COM_BINLOG_DUMP = 0x12;

    private final String database = SharedServers.uniqueName("shop");
    private final String operator = SharedServers.uniqueName("operator");

    /** Moves everything from s0 on {@code source}, whose URL {@code rewriteUrl} changes, to s1 on a shared server. */
    private TestCluster createCluster(MysqlServer source, UnaryOperator<String> rewriteUrl, String table) {
        return new TestCluster(
                        index -> index == 0 ? source : SharedServers.mysql(1),
                        url -> url.equals(source.url(database)) ? rewriteUrl.apply(url) : url,
                        SharedServers.zooKeeper().connectString(),
                        database,
                        table)
                .shardBy("k", "t")
                .addShardAndDrainFirst();
    }

    /** Returns what puts a new account with only the necessary privileges into a URL. */
    private UnaryOperator<String> createOperator(MysqlServer server, String plugin) {
        server.execute(
                "",
                "CREATE USER " + operator + " IDENTIFIED WITH " + plugin + " BY '" + server.password() + "'",
                "GRANT REPLICATION CLIENT, REPLICATION SLAVE, CONNECTION_ADMIN, XA_RECOVER_ADMIN ON *.* TO " + operator,
                "GRANT TRIGGER, REFERENCES ON *.* TO " + operator,
                "GRANT ALL ON " + database + ".* TO " + operator);
        return url -> url.replace(server.user() + "@", operator + "@");
    }

    private static String getRejection(TestCluster cluster) {
        String message = PreflightFixture.assertError(REFUSED, cluster::applyAndHold)
                .hasLineCount(1)
                .actual();
        assertThat(cluster.readTopology().getJob()).isNull();
        return message;
    }

    private static void runRemedy(MysqlServer server, String message, String firstWord) {
        server.execute("", message.substring(message.indexOf(firstWord)).replaceFirst("\\.$", ""));
    }

    private static void assertStreamsChanges(TestCluster cluster) {
        cluster.applyAndHold();
        cluster.executeThroughDriver("INSERT INTO t (k) VALUES (7)");
        cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT);
        assertThat(cluster.queryValue(1, "SELECT k FROM t")).isEqualTo("7");
    }

    @Test
    void serverWithOnlyTls13Works() {
        try (MysqlServer source = MysqlServer.start("--tls-version=TLSv1.3", "--require-secure-transport=ON");
                TestCluster cluster = createCluster(source, url -> url, TABLE)) {
            assertStreamsChanges(cluster);
        }
    }

    @Test
    void accountWithSha256PasswordWorks() {
        MysqlServer source = SharedServers.mysql(0);
        try (TestCluster cluster = createCluster(source, createOperator(source, "sha256_password"), TABLE)) {
            assertStreamsChanges(cluster);
        }
    }

    @Test
    void minimalImagesAreRejectedForAKeyColumnWithADefault() {
        MysqlServer source = SharedServers.mysql(0);
        try (TestCluster cluster = createCluster(
                source, url -> url, "CREATE TABLE t (k INT, version INT DEFAULT 1, PRIMARY KEY (k, version))")) {
            source.execute("", "SET GLOBAL binlog_row_image = MINIMAL");
            try {
                assertThat(getRejection(cluster)).contains("key column version", "binlog_row_image = FULL");
            } finally {
                source.execute("", "SET GLOBAL binlog_row_image = FULL");
            }
            assertStreamsChanges(cluster);
        }
    }

    /** A proxy that can change the greeting, and close a connection that requests the binlog. */
    private static TcpRelay startRelay(
            MysqlServer server, UnaryOperator<byte[]> rewriteGreeting, boolean dropsDumpRequests) {
        return new TcpRelay(server.port(), link -> new TcpRelay.Filter() {
            @Override
            public void forwardRequests(InputStream client, OutputStream mysql) throws IOException {
                for (byte[] header = client.readNBytes(4); header.length == 4; header = client.readNBytes(4)) {
                    byte[] payload = readPayload(header, client);
                    if (dropsDumpRequests && header[3] == 0 && payload[0] == COM_BINLOG_DUMP) {
                        return;
                    }
                    writePacket(header[3], payload, mysql);
                }
            }

            @Override
            public void forwardReplies(InputStream mysql, OutputStream client) throws IOException {
                writePacket((byte) 0, rewriteGreeting.apply(readPayload(mysql.readNBytes(4), mysql)), client);
                mysql.transferTo(client);
            }
        });
    }

    private static byte[] readPayload(byte[] header, InputStream stream) throws IOException {
        return stream.readNBytes(
                ByteBuffer.wrap(header).order(ByteOrder.LITTLE_ENDIAN).getInt() & 0xFF_FFFF);
    }

    private static void writePacket(byte sequence, byte[] payload, OutputStream stream) throws IOException {
        stream.write(ByteBuffer.allocate(4 + payload.length)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putInt(payload.length | sequence << 24)
                .put(payload)
                .array());
    }

    private TestCluster createClusterBehind(TcpRelay relay, MysqlServer source) {
        return createCluster(
                source, url -> url.replace(":" + source.port(), ":" + relay.getPort()) + "?sslMode=DISABLED", TABLE);
    }

    @Test
    void proxyThatDropsTheBinlogStreamIsRejected() {
        MysqlServer source = SharedServers.mysql(0);
        try (TcpRelay relay = startRelay(source, greeting -> greeting, true);
                TestCluster cluster = createClusterBehind(relay, source)) {
            assertThat(getRejection(cluster)).contains("Shard s0", "binlog stream cannot be opened", "proxy");
        }
    }

    @Test
    void azureIsRejectedWhileItsRetentionIsZero() {
        MysqlServer source = SharedServers.mysql(0);
        UnaryOperator<byte[]> addVersionSuffix = greeting ->
                new String(greeting, ISO_8859_1).replaceFirst("\0", "-azure\0").getBytes(ISO_8859_1);
        try (TcpRelay relay = startRelay(source, addVersionSuffix, false);
                TestCluster cluster = createClusterBehind(relay, source)) {
            source.execute("", "SET GLOBAL binlog_expire_logs_seconds = 0");
            try {
                assertThat(getRejection(cluster)).contains("binlog_expire_logs_seconds is 0", "Azure");
            } finally {
                source.execute("", "SET GLOBAL binlog_expire_logs_seconds = DEFAULT");
            }
            assertStreamsChanges(cluster);
        }
    }

    @Test
    void amazonRdsIsRejectedUntilItsRetentionIsSet(@TempDir Path directory) throws IOException {
        Path baseDirectory = Files.createDirectories(directory.resolve("rdsdbbin/mysql"));
        try (MysqlServer source = MysqlServer.start("--basedir=" + baseDirectory)) {
            source.execute(
                    "mysql",
                    "CREATE TABLE rds_configuration (name VARCHAR(100) PRIMARY KEY, value VARCHAR(100))",
                    "INSERT INTO rds_configuration VALUES ('binlog retention hours', NULL), ('source delay', '9')",
                    "CREATE PROCEDURE rds_show_configuration() SELECT name, value FROM rds_configuration",
                    "CREATE PROCEDURE rds_set_configuration(n TEXT, v INT)"
                            + " UPDATE rds_configuration SET value = v WHERE name = n");
            try (TestCluster cluster = createCluster(source, createOperator(source, "caching_sha2_password"), TABLE)) {
                runRemedy(source, getRejection(cluster), "GRANT EXECUTE");
                runRemedy(source, getRejection(cluster), "CALL mysql.rds_set_configuration");
                assertStreamsChanges(cluster);
            }
        }
    }

    @Test
    void clientWithSystemUserNeedsAnOperatorWithThatPrivilege() throws Exception {
        MysqlServer source = SharedServers.mysql(0);
        UnaryOperator<String> asOperator = createOperator(source, "caching_sha2_password");
        try (TestCluster cluster = createCluster(source, asOperator, TABLE);
                Connection application = cluster.openDriverConnection();
                Statement statement = application.createStatement()) {
            statement.execute("SELECT * FROM t WHERE k = 1");
            runRemedy(source, getRejection(cluster), "GRANT SYSTEM_USER");
            cluster.applyAndHold();
        }
    }

    @Test
    void failedEvictionNamesThePrivilege() {
        MysqlServer server = SharedServers.mysql(0);
        server.execute("", "CREATE DATABASE " + database);
        createOperator(server, "caching_sha2_password");
        MysqlUrl endpoint = MysqlUrl.parse(server.url(database));
        try (AdminConnection client = AdminConnection.open(
                        "The server", endpoint, new Credentials(server.user(), server.password()));
                AdminConnection evictor =
                        AdminConnection.open("The server", endpoint, new Credentials(operator, server.password()))) {
            long connectionId = client.queryLong("SELECT CONNECTION_ID()");
            String message = assertThatThrownBy(() -> RegisteredConnection.kill(evictor, connectionId))
                    .hasMessageContaining("without the privilege SYSTEM_USER")
                    .actual()
                    .getMessage();
            runRemedy(server, message, "GRANT");
            try (AdminConnection granted =
                    AdminConnection.open("The server", endpoint, new Credentials(operator, server.password()))) {
                RegisteredConnection.kill(granted, connectionId);
            }
            assertThatThrownBy(() -> client.queryLong("SELECT 1")).isNotNull();
        }
    }
}
