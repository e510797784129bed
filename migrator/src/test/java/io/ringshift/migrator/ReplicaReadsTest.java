package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.common.net.HostAndPort;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.admin.shard.ReplicaAdmin;
import io.ringshift.admin.table.PhysicalRename;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.ReadReplica;
import io.ringshift.ring.Topology;
import io.ringshift.router.RingshiftDriver;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The driver's reads from replicas. A query that selects the port tells which server answered it. */
class ReplicaReadsTest {
    private static final String[] GTID_OPTIONS = {"--gtid-mode=ON", "--enforce-gtid-consistency=ON"};
    private static final List<MysqlServer> SERVERS = MysqlServer.start(3, GTID_OPTIONS);
    private static final MysqlServer PRIMARY = SERVERS.get(0);
    private static final MysqlServer REPLICA_1 = SERVERS.get(1);
    private static final MysqlServer REPLICA_2 = SERVERS.get(2);
    private static final String SELECT_PORT_SQL = "SELECT @@port FROM t WHERE k = 1";

    private final TestCluster cluster = new TestCluster(
                    shard -> shard == 0 ? PRIMARY : SharedServers.mysql(0),
                    SharedServers.zooKeeper().connectString(),
                    SharedServers.uniqueName("shop"),
                    "CREATE TABLE t (k INT PRIMARY KEY, v INT)",
                    TestCluster.buildFillSql("t", 200, "n, 0"))
            .shardBy("k", "t");
    private final ReplicaAdmin replicas = new ReplicaAdmin(cluster.store, cluster.adminPool);

    @BeforeAll
    static void startReplication() {
        ReplicaServer.startReplication(PRIMARY, REPLICA_1);
        ReplicaServer.startReplication(PRIMARY, REPLICA_2);
    }

    @AfterAll
    static void stopServers() {
        SERVERS.forEach(MysqlServer::close);
    }

    @AfterEach
    void tearDown() {
        RingshiftDriver.closeIdle();
        cluster.close();
    }

    private void addReplica(MysqlServer server, int weight, String zone) {
        await().atMost(FaultInjectionFixture.TIMEOUT)
                .ignoreExceptions()
                .until(() -> replicas.add(new ReadReplica("s0", server.url(cluster.database), weight, zone)) != null);
    }

    private static List<String> queryRows(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return statement.execute(sql) ? TestCluster.readRows(statement.getResultSet()) : List.of();
        }
    }

    private static int queryPort(Connection connection, String sql) throws SQLException {
        return Integer.parseInt(queryRows(connection, sql).get(0));
    }

    private static void awaitReadFrom(MysqlServer server, Connection connection, String sql) {
        await().atMost(FaultInjectionFixture.TIMEOUT)
                .pollInSameThread()
                .pollInterval(Duration.ofMillis(10))
                .until(() -> queryPort(connection, sql) == server.port());
    }

    @Test
    void routesOnlyNonLockingAutocommitReadsToReplica() throws SQLException {
        addReplica(REPLICA_1, 1, "");
        try (Connection connection = cluster.openDriverConnection("?replicaLag=60s");
                Connection primaryOnly = cluster.openDriverConnection()) {
            awaitReadFrom(REPLICA_1, connection, SELECT_PORT_SQL);

            // A client's first read always goes to the primary, so one read would not show the default.
            await().during(Duration.ofSeconds(1))
                    .atMost(Duration.ofSeconds(20))
                    .pollInSameThread()
                    .pollInterval(Duration.ofMillis(10))
                    .until(() -> queryPort(primaryOnly, SELECT_PORT_SQL) == PRIMARY.port());

            assertThat(List.of(
                            queryPort(connection, SELECT_PORT_SQL + " FOR SHARE"),
                            queryPort(connection, "/* ringshift primary */ " + SELECT_PORT_SQL),
                            queryPort(connection, "SELECT @@port"),
                            queryPort(primaryOnly, SELECT_PORT_SQL)))
                    .containsOnly(PRIMARY.port());
            assertThat(queryPort(connection, SELECT_PORT_SQL)).isEqualTo(REPLICA_1.port());
            connection.setAutoCommit(false);
            assertThat(queryPort(connection, SELECT_PORT_SQL)).isEqualTo(PRIMARY.port());
            connection.setAutoCommit(true);
            queryRows(connection, "SELECT GET_LOCK('migration', 1)");
            assertThat(queryPort(connection, SELECT_PORT_SQL)).isEqualTo(PRIMARY.port());

            replicas.remove("s0", REPLICA_1.url(cluster.database));
            try (Connection other = cluster.openDriverConnection("?replicaLag=60s")) {
                assertThat(queryPort(other, SELECT_PORT_SQL)).isEqualTo(PRIMARY.port());
            }
        }
    }

    @Test
    void writerReadsOwnWritesAndReadersAvoidLaggingReplica() throws Exception {
        addReplica(REPLICA_1, 1, "");
        String value = "SELECT v FROM t WHERE k = 1";
        try (Connection writer = cluster.openDriverConnection("?replicaLag=60s");
                Connection sameThread = cluster.openDriverConnection("?replicaLag=60s");
                Connection strict = cluster.openDriverConnection("?replicaLag=1s")) {
            awaitReadFrom(REPLICA_1, strict, SELECT_PORT_SQL);
            awaitReadFrom(REPLICA_1, writer, SELECT_PORT_SQL);
            REPLICA_1.execute("", "STOP REPLICA SQL_THREAD");
            try {
                queryRows(writer, "UPDATE t SET v = 1 WHERE k = 1");

                assertThat(BackgroundCommand.run(() -> queryRows(writer, value)).awaitResult())
                        .containsExactly("1");
                assertThat(queryRows(sameThread, value)).containsExactly("1");
                assertThat(BackgroundCommand.run(() -> queryRows(sameThread, value))
                                .awaitResult())
                        .as("a reader within its lag")
                        .containsExactly("0");
                await().atMost(FaultInjectionFixture.TIMEOUT)
                        .until(() -> queryRows(strict, value).equals(List.of("1")));
            } finally {
                REPLICA_1.execute("", "START REPLICA");
            }
            awaitReadFrom(REPLICA_1, writer, SELECT_PORT_SQL);
            assertThat(queryRows(writer, value)).containsExactly("1");
        }
    }

    @Test
    void selectsReplicaByZoneThenWeightAndSkipsDeadReplica() throws SQLException {
        addReplica(REPLICA_1, 1, "east");
        addReplica(REPLICA_2, 4, "west");
        try (Connection anyZone = cluster.openDriverConnection("?replicaLag=60s");
                Connection east = cluster.openDriverConnection("?replicaLag=60s&zone=east")) {
            awaitReadFrom(REPLICA_1, anyZone, SELECT_PORT_SQL);
            awaitReadFrom(REPLICA_2, anyZone, SELECT_PORT_SQL);
            awaitReadFrom(REPLICA_1, east, SELECT_PORT_SQL);
            List<Integer> servingPorts = new ArrayList<>();
            for (int i = 0; i < 500; i++) {
                servingPorts.add(queryPort(anyZone, SELECT_PORT_SQL));
                assertThat(queryPort(east, SELECT_PORT_SQL)).isEqualTo(REPLICA_1.port());
            }
            // The mean is 100, and either bound is over five standard deviations away.
            assertThat(Collections.frequency(servingPorts, REPLICA_1.port())).isBetween(50, 150);

            REPLICA_1.kill();
            try {
                awaitReadFrom(REPLICA_2, east, SELECT_PORT_SQL);
            } finally {
                REPLICA_1.restart();
            }
            awaitReadFrom(REPLICA_1, east, SELECT_PORT_SQL);
        }
    }

    @Test
    void scatterReadSeesEachRowOnceDuringRebalance() throws Exception {
        addReplica(REPLICA_1, 1, "");
        cluster.addShard();
        AtomicBoolean done = new AtomicBoolean();
        try (Connection connection = cluster.openDriverConnection("?replicaLag=60s");
                Connection reader = cluster.openDriverConnection("?replicaLag=60s")) {
            BackgroundCommand<Set<String>> counts = BackgroundCommand.run(() -> {
                Set<String> seen = new HashSet<>();
                while (!done.get()) {
                    seen.addAll(queryRows(reader, "SELECT COUNT(*) FROM t"));
                    ParallelTasks.sleep(5);
                }
                return seen;
            });
            awaitReadFrom(REPLICA_1, connection, SELECT_PORT_SQL);
            cluster.apply();
            Topology switched = cluster.readTopology();
            String unmovedKeySql = "SELECT @@port FROM t WHERE k = "
                    + IntStream.rangeClosed(1, 200)
                            .filter(k -> switched.getHomeShard().slots().contains(KeyType.slotOf(k)))
                            .findFirst()
                            .orElseThrow();
            awaitReadFrom(REPLICA_1, connection, unmovedKeySql);
            String scatterSql = "SELECT @@port FROM t ORDER BY k";
            assertThat(queryRows(connection, scatterSql)).hasSize(200).doesNotContain("" + REPLICA_1.port());

            // The replica keeps the old rows, which a read without a filter would count twice.
            REPLICA_1.execute("", "STOP REPLICA SQL_THREAD");
            try {
                cluster.createRebalancer().cleanup(false);
                await().during(Duration.ofMillis(500))
                        .until(() -> queryRows(connection, scatterSql).size() == 200);
            } finally {
                REPLICA_1.execute("", "START REPLICA");
            }
            await().atMost(FaultInjectionFixture.TIMEOUT)
                    .until(() -> queryRows(connection, scatterSql).contains("" + REPLICA_1.port()));
            done.set(true);
            assertThat(counts.awaitResult()).containsExactly("200");
        } finally {
            done.set(true);
        }
    }

    @Test
    @Tag("long")
    void partitionedClientDoesNotReadRetiredTableAfterRename() throws Exception {
        cluster.execute(0, "CREATE TABLE t_v2 (k INT PRIMARY KEY, v INT)", "INSERT INTO t_v2 VALUES (1, 7)");
        cluster.shardBy("k", "t_v2");
        addReplica(REPLICA_1, 1, "");
        Topology swapped = cluster.store.update(current -> current.next(draft -> draft.swapNames("t", "t_v2")));
        new TopologyPublisher(cluster.store, cluster.adminPool).propagateAndAwait(swapped);
        try (FaultyTcpProxy zooKeeper = new FaultyTcpProxy(
                        HostAndPort.fromString(cluster.zooKeeper).getPort());
                Connection client = DriverManager.getConnection(
                        "jdbc:ringshift://127.0.0.1:" + zooKeeper.getPort() + "/" + cluster.name + "?replicaLag=60s",
                        PRIMARY.user(),
                        PRIMARY.password())) {
            awaitReadFrom(REPLICA_1, client, SELECT_PORT_SQL);
            zooKeeper.refuseConnections();
            cluster.adminPool.run(
                    swapped.getHomeShard(),
                    session -> RegisteredConnection.evict(session, RegisteredConnection.listLive(session, "s0")));

            new PhysicalRename(cluster.store, cluster.adminPool)
                    .renameTables(
                            swapped,
                            PhysicalRename.planRename(swapped, List.of("t")).orElseThrow(),
                            Duration.ofSeconds(10));
            REPLICA_1.execute(
                    "", "DO WAIT_FOR_EXECUTED_GTID_SET('" + cluster.queryValue(0, "SELECT @@gtid_executed") + "')");

            assertThat(queryRows(client, "SELECT v FROM t WHERE k = 1")).containsExactly("7");
            zooKeeper.clearFaults();
        }
    }

    @Test
    void rejectsServerThatDoesNotReplicateShard() {
        SharedServers.mysql(0).execute("", "CREATE DATABASE " + cluster.database);

        assertThatThrownBy(() -> replicas.add(new ReadReplica("s0", PRIMARY.url(cluster.database), 1, "")))
                .hasMessageContaining("itself");
        assertThatThrownBy(() -> replicas.add(
                        new ReadReplica("s0", SharedServers.mysql(0).url(cluster.database), 1, "")))
                .hasMessageContaining("gtid_mode");
        assertThat(cluster.readTopology().getReplicas()).isEmpty();
    }
}
