package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.sandbox.MysqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Optional;
import java.util.function.Function;

/** A server that replicates all that its primary logs from now on. */
final class ReplicaServer implements AutoCloseable {
    final MysqlServer server = FaultInjectionFixture.startDedicatedServers(1).get(0);
    private final MysqlServer primary;

    ReplicaServer(MysqlServer primary) {
        this.primary = primary;
        startReplication(primary, server);
    }

    static void startReplication(MysqlServer primary, MysqlServer server) {
        BinlogPosition start = callWithSession(primary, BinlogPosition::readCurrent);
        server.execute(
                "",
                ("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s',"
                                + " SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %d, GET_SOURCE_PUBLIC_KEY = 1")
                        .formatted(
                                primary.host(),
                                primary.port(),
                                primary.user(),
                                primary.password(),
                                start.file(),
                                start.offset()),
                "START REPLICA");
    }

    /** A failover that drops no commit. The primary must be cut off from its clients. */
    void promote() {
        primary.execute("", "SET GLOBAL super_read_only = ON");
        try {
            BinlogPosition end = callWithSession(primary, BinlogPosition::readCurrent);
            Optional<String> events = callWithSession(
                    server,
                    session -> session.queryString("SELECT SOURCE_POS_WAIT(?, ?, 120)", end.file(), end.offset()));
            assertThat(events).isPresent().get().isNotEqualTo("-1");
            server.execute("", "STOP REPLICA");
        } finally {
            primary.execute("", "SET GLOBAL read_only = OFF");
        }
    }

    private static <T> T callWithSession(MysqlServer server, Function<AdminConnection, T> work) {
        try (Connection connection = server.connect("")) {
            return work.apply(AdminConnection.wrap(server.toString(), connection));
        } catch (SQLException e) {
            throw new AssertionError(e);
        }
    }

    @Override
    public void close() {
        server.close();
    }
}
