package io.ringshift.migrator;

import static io.ringshift.migrator.TestCluster.IGNORE_EXTERNAL_WRITERS;
import static io.ringshift.migrator.TestCluster.LONG_FREEZE_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Iterables;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** After a restart, a server gives the connection IDs of the driver to external writers, and the reverse. */
@Tag("long")
class ConnectionIdReuseTest {
    private static final String WRITE = "UPDATE t SET v = v + 1 WHERE k = 42";
    /** Above the number of connections that a command opens, so that a test can reach an ID again after one. */
    private static final int ID_SPACING = 150;

    @AutoClose
    private final MysqlServer source = MysqlServer.start();

    @AutoClose
    private final TestCluster cluster = new TestCluster(
                    shard -> shard == 0 ? source : SharedServers.mysql(shard),
                    SharedServers.zooKeeper().connectString(),
                    SharedServers.uniqueName("shop"),
                    "CREATE TABLE t (k INT PRIMARY KEY, v INT)",
                    "INSERT INTO t VALUES (42, 0)")
            .shardBy("k", "t")
            .addShard();

    @Test
    void externalWriterIsDetectedWhateverItsIdMeantInAnotherServerRun() throws SQLException {
        // The driver registered the ID before the job.
        long driverId = writeThroughDriver();
        restartSource();
        cluster.applyAndHold();
        writeExternally(driverId);
        assertCutoverRejected(driverId);

        // The driver registered it during the job, and a checkpoint has passed the restart.
        driverId = writeThroughDriver();
        restartSource();
        cluster.executeThroughDriver(WRITE);
        cluster.createRebalancer().switchSlots(new CutoverOptions(10, LONG_FREEZE_TIMEOUT.freezeTimeout(), true));
        cluster.createRebalancer().rollback(LONG_FREEZE_TIMEOUT);
        writeExternally(driverId);
        assertCutoverRejected(driverId);
        cluster.createRebalancer().switchSlots(IGNORE_EXTERNAL_WRITERS);

        assertThat(cluster.query(1, "SELECT v FROM t")).containsExactly("5");
    }

    @Test
    void driverWritesOnBothSidesOfARestartDoNotBlockTheCutover() throws SQLException {
        try (Connection client = cluster.openDriverConnection()) {
            client.createStatement().execute(WRITE);
            cluster.applyAndHold();
            client.createStatement().execute(WRITE);
        }
        restartSource();
        try (Connection client = cluster.openDriverConnection()) {
            client.createStatement().execute(WRITE);
            cluster.createRebalancer().verify(null, false);
            client.createStatement().execute(WRITE);
        }

        cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);

        assertThat(cluster.query(1, "SELECT v FROM t")).containsExactly("4");
    }

    @Test
    void driverConnectionWhoseRegistrationAnEarlierReleasePassedDoesNotBlockTheCutover() throws SQLException {
        cluster.applyAndHold();
        try (Connection client = cluster.openDriverConnection()) {
            client.createStatement().execute("SELECT v FROM t WHERE k = 42");
            // A runner of an earlier release advances the checkpoint and stores no registration history.
            String[] lastFile =
                    Iterables.getLast(cluster.query(0, "SHOW BINARY LOGS")).split("\\|", -1);
            cluster.execute(
                    1,
                    "UPDATE " + JobMetadataTables.STREAMS + " SET file = '" + lastFile[0] + "', position = "
                            + lastFile[1]);
            client.createStatement().execute(WRITE);

            cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT);
        }

        assertThat(cluster.query(1, "SELECT v FROM t")).containsExactly("1");
    }

    private void restartSource() {
        source.stop();
        source.restart();
    }

    /** Returns the highest connection ID that the driver has registered. */
    private long writeThroughDriver() {
        for (int count = 0; count < ID_SPACING; count++) {
            cluster.execute(0, "DO 1");
        }
        cluster.executeThroughDriver(WRITE);
        return Long.parseLong(cluster.queryValue(0, "SELECT MAX(connection_id) FROM _ringshift_connections"));
    }

    private void writeExternally(long connectionId) throws SQLException {
        for (long currentId = 0; currentId != connectionId; ) {
            try (Connection connection = source.connect(cluster.database)) {
                currentId = Long.parseLong(
                        TestCluster.readRows(connection.createStatement().executeQuery("SELECT CONNECTION_ID()"))
                                .get(0));
                assertThat(currentId).isLessThanOrEqualTo(connectionId);
                if (currentId == connectionId) {
                    connection.createStatement().execute(WRITE);
                }
            }
        }
    }

    private void assertCutoverRejected(long connectionId) {
        assertThatThrownBy(() -> cluster.createRebalancer().switchSlots(LONG_FREEZE_TIMEOUT))
                .hasMessageContainingAll("onnection " + connectionId, "wrote to t on shard s0");
    }
}
