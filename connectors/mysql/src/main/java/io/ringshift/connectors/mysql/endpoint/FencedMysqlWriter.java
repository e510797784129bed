package io.ringshift.connectors.mysql.endpoint;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.connectors.mysql.MysqlFence;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Retry;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * A job runner's write connections to one MySQL endpoint. Each transaction passes the job's {@link MysqlFence}.
 */
public final class FencedMysqlWriter implements AutoCloseable {
    public static final String TOKEN_TABLE = "_ringshift_syncs";

    /**
     * A two-way job writes this table first in each transaction, to tag the transaction's origin. It also stores the
     * applied binlog offsets.
     */
    public static final String ORIGIN_TAG_TABLE = "_ringshift_echoes";

    /**
     * An open transaction on a shard blocks epoch barriers, so the server must end it if this process is unresponsive
     * for 10 s.
     */
    private static final String SHORT_TIMEOUTS_SQL =
            "SET wait_timeout = 10, net_read_timeout = 10, net_write_timeout = 10";

    private final MysqlEndpoint endpoint;
    private final SyncState state;
    private final String jobId;
    private final long fencingToken;

    private final AdminConnectionPool adminPool;
    private final Map<String, Boolean> fencedServers = new ConcurrentHashMap<>();

    public FencedMysqlWriter(MysqlEndpoint endpoint, SyncState state) {
        this.endpoint = endpoint;
        this.state = state;
        this.jobId = state.getId();
        this.fencingToken = state.getFencingToken();

        this.adminPool = endpoint.getAdminPool().withInitializer(this::prepareConnection);
    }

    /** Fences previous runners on all of the endpoint's servers. */
    public void fencePreviousRunners() {
        ParallelTasks.forEach(endpoint.getServers(), server -> adminPool.run(server, connection -> {}));
    }

    /** Calls {@code work} with a connection that a later runner kills, and that skips guarded triggers and foreign keys. */
    public <T> T call(Shard server, Function<AdminConnection, T> work) {
        return adminPool.call(server, work);
    }

    public void run(Shard server, Consumer<AdminConnection> work) {
        adminPool.run(server, work);
    }

    private void prepareConnection(Shard server, AdminConnection connection) {
        fencedServers.computeIfAbsent(server.name() + " " + server.url(), unused -> raiseToken(server, connection));
        getFence(server).registerConnection(connection);
        MysqlFence.enableReplicationMode(server, connection);
    }

    private MysqlFence getFence(Shard server) {
        return new MysqlFence(
                server,
                TOKEN_TABLE,
                Map.of("job", jobId, "server", server.name()),
                RegisteredConnection.SYNC_PREFIX + jobId + ":",
                fencingToken,
                state::save);
    }

    private boolean raiseToken(Shard server, AdminConnection connection) {
        if (!MysqlEndpoint.listTableNames(connection).contains(TOKEN_TABLE)) {
            RegisteredConnection.createTable(connection);
            connection.update("CREATE TABLE IF NOT EXISTS " + TOKEN_TABLE
                    + " (job CHAR(36) NOT NULL, server VARCHAR(64) NOT NULL, fence BIGINT NOT NULL,"
                    + " PRIMARY KEY (job, server)) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin");
        }
        if (state.getSpec().twoWay()) {
            connection.update("CREATE TABLE IF NOT EXISTS " + ORIGIN_TAG_TABLE
                    + " (job CHAR(36) NOT NULL, name VARCHAR(64) NOT NULL, writes BIGINT NOT NULL, server_uuid CHAR(36), file VARCHAR(512), position BIGINT,"
                    + " PRIMARY KEY (job, name)) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin");
        }
        if (endpoint instanceof StandaloneEndpoint) {
            // On a shard, clients do this, at a time when no rebalance needs the rows.
            RegisteredConnection.deleteRegistrations(
                    connection, RegisteredConnection.listReleasedLocks(connection, server.name()));
        }
        getFence(server).raiseToken(connection);
        // A later runner fences only the servers that it knew of. It either starts after this save, or is detected by
        // it.
        state.save();
        return true;
    }

    /** Runs {@code work} for each of {@code physicalTables}, in one transaction per server. Call inside {@link MysqlEndpoint#retryOnTopologyChange}. */
    public void write(Collection<PhysicalTable> physicalTables, BiConsumer<PhysicalTable, AdminConnection> work) {
        List<Runnable> transactions = new ArrayList<>();
        physicalTables.stream()
                .collect(Collectors.groupingBy(PhysicalTable::server))
                .forEach((server, tables) -> {
                    Consumer<AdminConnection> topologyLock = endpoint.getTopologyLock(server);
                    Consumer<AdminConnection> transaction = connection -> commit(
                            server,
                            connection,
                            topologyLock,
                            () -> tables.forEach(table -> work.accept(table, connection)));
                    transactions.add(() -> Retry.run(() -> adminPool.run(server, transaction)));
                });
        // Wait for all transactions before reporting a failure; otherwise a late commit could overwrite the caller's
        // error handling.
        ParallelTasks.runAllToCompletion(transactions, Runnable::run);
    }

    private void commit(
            Shard server, AdminConnection connection, Consumer<AdminConnection> topologyLock, Runnable work) {
        if (endpoint instanceof ClusterEndpoint) {
            connection.update(SHORT_TIMEOUTS_SQL);
        }
        connection.runInTransaction(() -> {
            getFence(server).requireToken(connection, true);
            topologyLock.accept(connection);
            if (state.getSpec().twoWay()) {
                // Several rows, so that transactions do not wait for each other.
                connection.update(
                        "INSERT INTO " + ORIGIN_TAG_TABLE
                                + " (job, name, writes) VALUES (?, CONCAT('/', CONNECTION_ID() % 64), 1) ON DUPLICATE KEY UPDATE writes = writes + 1",
                        jobId);
            }
            work.run();
            return true;
        });
        if (endpoint instanceof ClusterEndpoint) {
            connection.update("SET " + AdminConnection.LONG_TIMEOUT_SETTINGS);
        }
    }

    /** Deletes the fencing token of a removed job, so that no existing runner can write. */
    public void revokeToken() {
        ParallelTasks.forEach(endpoint.getServers(), server -> adminPool.run(server, getFence(server)::revokeToken));
    }

    @Override
    public void close() {
        adminPool.close();
    }
}
