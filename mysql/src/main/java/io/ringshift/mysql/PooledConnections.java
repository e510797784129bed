package io.ringshift.mysql;

import com.mysql.cj.protocol.a.NativeProtocol;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;

/** The operations that a pool needs on the connections that carry an application's statements. */
public final class PooledConnections {
    private PooledConnections() {}

    /** Like {@link ConnectionFactory#openWithStatementCache}, but the connection is also closed while idle if its server is down. */
    public static Connection open(MysqlUrl endpoint, Credentials login, Properties options) throws SQLException {
        StatementCachingConnection connection = ConnectionFactory.openWithStatementCache(endpoint, login, options)
                .unwrap(StatementCachingConnection.class);
        WatchedConnection watched = connection.getWatchedConnection();
        try {
            if (watched != null) {
                watched.markPooled();
                connection.runSql("DO " + watched.createLockExpression());
            }
            return connection;
        } catch (SQLException e) {
            connection.abort(Runnable::run);
            throw e;
        }
    }

    /** Throws if the circuit breaker is open for the connections that {@link #open} makes with these arguments. */
    public static void requireAvailable(MysqlUrl endpoint, Credentials login, Properties options)
            throws ServerUnavailableException {
        DeadConnectionDetector.getInstance(endpoint, login, options).requireAvailable();
    }

    /**
     * Returns whether the socket of {@code connection} is open, without a round trip.
     *
     * @throws ServerUnavailableException if the circuit breaker of its server is open
     */
    public static boolean isOpen(Connection connection) throws SQLException {
        StatementCachingConnection physical = (StatementCachingConnection) connection;
        physical.getDetector().requireAvailable();
        WatchedConnection watched = physical.getWatchedConnection();
        return watched == null || !watched.getSocket().isClosed();
    }

    /** Makes {@code database} the default database, which takes one round trip. */
    public static void selectDatabase(Connection connection, String database) throws SQLException {
        SessionStateTracker.runUntracked(connection, () -> connection.setCatalog(database));
    }

    /** Rolls back any open transaction, restores auto-commit mode, and returns whether the connection is reusable. */
    public static boolean reset(Connection connection) throws SQLException {
        NativeProtocol protocol =
                ((StatementCachingConnection) connection).getSession().getProtocol();
        if (connection.isClosed() || protocol.getStreamingData() != null) {
            return false;
        }
        if (!connection.getAutoCommit()) {
            connection.rollback();
            connection.setAutoCommit(true);
        }
        return SessionStateTracker.isReusable(connection);
    }
}
