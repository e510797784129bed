package io.ringshift.proxy;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.shard.ReplicaAdmin;
import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.ring.ReadReplica;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.router.DifferentialFixture;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Reads from a replica through a proxy. A query that selects the port tells which server has answered it. */
@Tag("long")
class ReplicaAnswersTest {
    private static final Duration TIMEOUT = Duration.ofMinutes(1);
    private static final List<String> QUERIES = List.of(
            "SELECT * FROM readings WHERE user_id = ?",
            "SELECT * FROM readings WHERE user_id > ? ORDER BY ratio DESC LIMIT 1, 3",
            "SELECT MAX(ratio), COUNT(*) FROM readings WHERE user_id > ?");

    @Test
    void replicaGivesThePrimarysAnswersAndSessionReadsItsOwnWrites() throws SQLException {
        List<MysqlServer> servers = MysqlServer.start(2, "--gtid-mode=ON", "--enforce-gtid-consistency=ON");
        try (MysqlServer primary = servers.get(0);
                MysqlServer replica = servers.get(1);
                RingStore store = RingStore.connect(
                        SharedServers.zooKeeper().connectString(), SharedServers.uniqueName("replicated"))) {
            createCluster(store, primary, replica);
            try (ProxyServer proxy = ProxiedFixture.startProxy(store, Map.of("replicaLag", "600s"));
                    Connection replicaAdmin = replica.connect("")) {
                for (boolean isBinary : new boolean[] {false, true}) {
                    String path = "/shop?useServerPrepStmts=" + isBinary;
                    try (Connection client =
                                    connect("127.0.0.1:" + proxy.getAddress().getPort() + path, primary);
                            Connection reference = connect(primary + path, primary)) {
                        await().atMost(TIMEOUT)
                                .until(() -> query(client, "SELECT @@port FROM readings WHERE user_id = ?")
                                        .equals(List.of(String.valueOf(replica.port()))));
                        for (String sql : QUERIES) {
                            assertThat(query(client, sql)).as(sql).isNotEmpty().isEqualTo(query(reference, sql));
                        }

                        executeSql(replicaAdmin, "STOP REPLICA");
                        executeSql(client, "UPDATE readings SET ratio = ratio + 1 WHERE user_id = 2");
                        assertThat(query(client, QUERIES.get(0))).isEqualTo(query(reference, QUERIES.get(0)));
                        executeSql(replicaAdmin, "START REPLICA");
                    }
                }
            }
        }
    }

    private static void createCluster(RingStore store, MysqlServer primary, MysqlServer replica) throws SQLException {
        try (Connection source = primary.connect("")) {
            replica.execute(
                    "",
                    "SET GLOBAL gtid_purged = '+"
                            + readRows(source, "SELECT @@gtid_executed").get(0) + "'",
                    ("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s',"
                                    + " SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1")
                            .formatted(primary.host(), primary.port(), primary.user(), primary.password()),
                    "START REPLICA");
        }
        primary.execute(
                "",
                "CREATE DATABASE shop",
                "CREATE TABLE shop.readings (user_id BIGINT PRIMARY KEY, ratio FLOAT, label TEXT CHARACTER SET latin1)",
                DifferentialFixture.buildFillSql("shop.readings", 9, "n, 1 + n / 7e6, CONCAT('é', n)"));
        store.init();
        try (AdminConnectionPool pool = new AdminConnectionPool(
                new CredentialsProvider(Map.of(CredentialsProvider.DEFAULT_VARIABLE, primary.password())))) {
            new ShardAdmin(store, pool).add(Shard.of("s0", primary.url("shop"), 1));
            new TableAdmin(store, pool).add("readings", "user_id", false, List.of());
            await().atMost(TIMEOUT)
                    .ignoreExceptions()
                    .until(() -> new ReplicaAdmin(store, pool).add(new ReadReplica("s0", replica.url("shop"), 1, ""))
                            != null);
        }
    }

    private static Connection connect(String address, MysqlServer primary) throws SQLException {
        return DriverManager.getConnection("jdbc:mysql://" + address, primary.user(), primary.password());
    }

    private static List<String> query(Connection connection, String sql) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setInt(1, 2);
            return readRows(statement.executeQuery());
        }
    }
}
