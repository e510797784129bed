package io.ringshift.shell;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.ZooKeeperAccess;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.crash.CrashHarness;
import io.ringshift.sandbox.crash.ServerState;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;

/**
 * A new cluster name and a new database name on two shared servers, with a shell that reaches them through the relays
 * of a {@link CrashHarness}.
 */
final class RelayedCluster implements AutoCloseable {
    static final int SERVER_COUNT = 2;

    final String name = SharedServers.uniqueName("crash") + "_x";
    final InProcessShell shell;

    private final CrashHarness harness;

    RelayedCluster(CrashHarness harness, Path directory) {
        this.harness = harness;
        this.shell = new InProcessShell();
        shell.environment.put("RINGSHIFT_ZK", harness.getZooKeeperAddress());
        shell.environment.put("RINGSHIFT_CLUSTER", name);
        shell.environment.put("RINGSHIFT_PASSWORD", getServer(0).password());
        getServer(0).execute("", "CREATE DATABASE " + name);
    }

    static MysqlServer getServer(int index) {
        return SharedServers.mysql(index);
    }

    /**
     * Runs each line and asserts success. {@code 0: SQL} and {@code 1: SQL} run directly on that server, and any other
     * line in the shell, with {@code URL0} and {@code URL1} replaced by the database's URLs.
     */
    @CanIgnoreReturnValue
    RelayedCluster runAll(List<String> lines) {
        for (String line : lines) {
            if (line.matches("(?s)\\d: .*")) {
                getServer(line.charAt(0) - '0').execute(name, line.substring(3));
            } else {
                shell.runSuccessfully(expandUrls(line) + " --yes");
            }
        }
        return this;
    }

    String expandUrls(String line) {
        return line.replace("URL0", harness.getUrl(getServer(0), name))
                .replace("URL1", harness.getUrl(getServer(1), name));
    }

    /** An application's connection. {@code options} is empty, or the URL's query with its question mark. */
    Connection connectDriver(String options) throws SQLException {
        return DriverManager.getConnection(
                "jdbc:ringshift://" + SharedServers.zooKeeper().connectString() + "/" + name + options,
                getServer(0).user(),
                getServer(0).password());
    }

    /** A connection to ZooKeeper that bypasses the relay. */
    RingStore connectStore() {
        return RingStore.connect(
                SharedServers.zooKeeper().connectString(), name, ZooKeeperAccess.of(shell.environment));
    }

    /** As when ZooKeeper loses its data. */
    void deleteZnodes() {
        try (RingStore store = connectStore()) {
            store.call(zooKeeper -> {
                zooKeeper.delete().deletingChildrenIfNeeded().forPath("/ringshift/" + name);
                return true;
            });
        }
    }

    /** Both databases and the cluster's znodes, without names, random ids, epochs and times. */
    ServerState readServerState() throws SQLException {
        try (RingStore store = connectStore()) {
            return readServerState(store);
        }
    }

    /** The same through an open connection to ZooKeeper, which may be another cluster's. */
    ServerState readServerState(RingStore store) throws SQLException {
        ServerState state = new ServerState();
        for (int index = 0; index < SERVER_COUNT; index++) {
            state.addDatabase("server" + index, getServer(index), name);
        }
        store.call(zooKeeper -> {
            state.addZnodes(zooKeeper.getZookeeperClient().getZooKeeper(), "/ringshift/" + name);
            return true;
        });
        normalizeState(state);
        return state;
    }

    void normalizeState(ServerState state) {
        // The audit trail rightly has an entry for the killed run.
        state.removeKeys("(znode|acl) /audit.*");
        // Registrations, fencing tokens and binlog positions differ between any two runs.
        state.removeKeys("server. rows _ringshift_(connections|runner|marks)");
        state.replaceAll(name, "NAME");
        // A job's record omits a zero metric until it has been read back once, and a kill loses unsaved row counts.
        state.replaceAll(",\"(ROWS_DELETED\":\\d+|SLOTS_MOVED\":0)", "");
        state.replaceAll("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}", "UUID");
        state.replaceAll("\\b\\d+-\\p{XDigit}{6}\\b", "JOB");
        state.replaceAll("binlog\\.\\d+, \\d+, (\\w+, \\w+), \\d+", "POSITION, $1");
        state.replaceAll("(?i)(epoch|fence|_MILLIS|ROWS_[A-Z]+)\":\\d+", "$1\":N");
        state.replaceAll(", \\d+, \\{", ", EPOCH, {");
        state.replaceAll("_ringshift_old_\\d+", "_ringshift_old_EPOCH");
    }

    @Override
    public void close() {
        for (int index = 0; index < SERVER_COUNT; index++) {
            getServer(index).execute("", "DROP DATABASE IF EXISTS " + name);
        }
    }
}
