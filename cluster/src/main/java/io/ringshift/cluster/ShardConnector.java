package io.ringshift.cluster;

import io.ringshift.mysql.ServerUnavailableException;
import io.ringshift.ring.Shard;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;

/** The operations of a client's pools on a single connection, so that a simulation can replace Connector/J. */
public interface ShardConnector {
    static ShardConnector of(ClientSettings settings) {
        return new MysqlShardConnector(settings);
    }

    /** Returns the connection limit for a server with one shard. */
    int getPoolSize();

    /** Returns how long a statement waits for connections. */
    Duration getPoolTimeout();

    /** Throws if the server of {@code shard} is known to be down. */
    void requireAvailable(Shard shard) throws ServerUnavailableException;

    Connection open(Shard shard) throws SQLException;

    BarrierCommands createBarrierCommands(Shard shard, Connection connection);

    /**
     * Returns whether a connection that has been idle for {@code idleNanos} may be lent.
     *
     * @throws ServerUnavailableException if its server is known to be down
     */
    boolean validate(Connection connection, long idleNanos) throws SQLException;

    void selectDatabase(Connection connection, String database) throws SQLException;

    /** Rolls back what is not committed, and returns whether another borrower may use the connection. */
    boolean reset(Connection connection) throws SQLException;
}
