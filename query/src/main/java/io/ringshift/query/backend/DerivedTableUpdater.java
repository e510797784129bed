package io.ringshift.query.backend;

import io.ringshift.mysql.ConnectionFactory;
import io.ringshift.outbox.OutboxConnection;
import io.ringshift.outbox.PendingTriggerMessages;
import io.ringshift.outbox.Relay;
import io.ringshift.query.result.QueryException;
import io.ringshift.ring.TableRule;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Propagates this process's writes to broadcast copies, mirror tables and lookup indexes. */
public final class DerivedTableUpdater implements AutoCloseable {
    /** The indexes for which this process has found no undelivered entry. */
    public final Set<TableRule> completeIndexes = ConcurrentHashMap.newKeySet();

    private final ConnectionFactory.Opener connections;
    private volatile @Nullable Relay relay;
    private boolean closed;

    /** {@code connections} opens the router's internal connections. */
    public DerivedTableUpdater(ConnectionFactory.Opener connections) {
        this.connections = connections;
    }

    /**
     * Starts a relay, once. A process that writes such tables or uses a lookup index also delivers the messages that
     * other processes left, so no separate relay is required.
     */
    public void startRelay() throws QueryException {
        if (relay == null) {
            synchronized (this) {
                try {
                    relay = relay != null || closed
                            ? relay
                            : Relay.connecting(connections).start();
                } catch (SQLException e) {
                    throw JdbcErrors.wrap(e);
                }
            }
        }
    }

    public Connection openConnection() throws SQLException {
        return connections.open();
    }

    /** Delivers the messages of a transaction that has committed and released its connections. */
    public void deliver(PendingTriggerMessages pendingMessages) {
        try (Connection connection = connections.open()) {
            pendingMessages.deliver(OutboxConnection.of(connection));
        } catch (SQLException ignored) {
            // The relay delivers it.
        }
    }

    @Override
    public synchronized void close() {
        closed = true;
        Relay activeRelay = relay;
        if (activeRelay != null) {
            activeRelay.close();
        }
    }
}
