package io.ringshift.cluster;

import io.ringshift.mysql.MysqlUrl;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A client's connection to a server, which serves any of the server's shards, one at a time. */
final class PooledConnection {
    private static final Logger LOG = LoggerFactory.getLogger(PooledConnection.class);

    private final Connection connection;
    private final long openedNanos;
    /** The pools whose shards it is registered on. Only its borrower, or the pool while it is idle, uses this set. */
    private final Set<DatabasePool> initializedFor = new HashSet<>();

    private volatile MysqlUrl endpoint;
    private volatile boolean closedWhileIdle;
    private @Nullable DatabasePool lender;

    PooledConnection(Connection connection, MysqlUrl endpoint, long openedNanos) {
        this.connection = connection;
        this.endpoint = endpoint;
        this.openedNanos = openedNanos;
    }

    Connection getConnection() {
        return connection;
    }

    long getOpenedNanos() {
        return openedNanos;
    }

    /** Returns the server, the account and the current default database. */
    MysqlUrl getEndpoint() {
        return endpoint;
    }

    void setEndpoint(MysqlUrl endpoint) {
        this.endpoint = endpoint;
    }

    boolean isInitializedFor(DatabasePool pool) {
        return initializedFor.contains(pool);
    }

    void markInitializedFor(DatabasePool pool) {
        initializedFor.add(pool);
    }

    synchronized void setLender(@Nullable DatabasePool lender) {
        this.lender = lender;
    }

    /** Aborts the connection if it is in use for the shard of {@code pool}, and not if it has moved on to another. */
    synchronized void abortIfLentBy(DatabasePool pool) {
        if (pool.equals(lender)) {
            abort();
        }
    }

    /** Closes a connection on which the server may still be running a statement. */
    void abort() {
        try {
            connection.abort(Runnable::run);
        } catch (SQLException e) {
            LOG.debug("Could not abort a connection that was already lost", e);
        }
    }

    /** Closes a connection that has no statement or transaction in progress. */
    void closeIdle() {
        closedWhileIdle = true;
        try {
            connection.close();
        } catch (SQLException e) {
            LOG.debug("Could not close a connection that was already lost", e);
        }
    }

    boolean isClosedWhileIdle() {
        return closedWhileIdle;
    }

    boolean isClosed() {
        try {
            return connection.isClosed();
        } catch (SQLException e) {
            return true;
        }
    }
}
