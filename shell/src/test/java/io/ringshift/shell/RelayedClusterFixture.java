package io.ringshift.shell;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.crash.CrashHarness;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test a new {@link RelayedCluster}. */
abstract class RelayedClusterFixture {
    @TempDir
    Path directory;

    final CrashHarness harness = new CrashHarness(SharedServers.zooKeeper());
    RelayedCluster cluster;
    RingStore store;

    @BeforeEach
    void openCluster() {
        cluster = new RelayedCluster(harness, directory);
        store = cluster.connectStore();
    }

    @AfterEach
    void closeCluster() {
        store.close();
        cluster.close();
        harness.close();
    }

    /** The first column of a query that runs directly on a server. */
    List<String> readColumn(int server, String sql) throws SQLException {
        try (AdminConnection session = AdminConnection.wrap(
                "Server " + server, RelayedCluster.getServer(server).connect(cluster.name))) {
            return session.queryList(sql, row -> row.getString(1));
        }
    }
}
