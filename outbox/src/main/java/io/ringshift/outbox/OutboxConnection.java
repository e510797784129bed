package io.ringshift.outbox;

import io.ringshift.ring.RingStore;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collection;
import java.util.function.Consumer;

/** What the outbox needs of one of the driver's connections. Not for applications. */
public interface OutboxConnection extends OutboxSqlExecutor {
    /** Keeps the driver registered in the cluster until it is closed, as an open connection does. */
    interface RouterReference extends AutoCloseable {
        @Override
        void close();
    }

    /** The level of a transaction. */
    enum Isolation {
        READ_COMMITTED,
        REPEATABLE_READ
    }

    RouterReference retainRouter();

    /** Returns the newest known topology. */
    Topology getTopology();

    RingStore getStore();

    /** The connection itself, with no pool's wrapper around it. */
    Connection getConnection();

    /** A new connection of the same account that no pool counts, and that holds nothing between its transactions. */
    Connection openUnpooled() throws SQLException;

    /**
     * Writes like the application, and so throws if the transaction has written under another shard key than
     * {@code key}.
     */
    void writeWithKey(ResolvedAddress key, Consumer<ShardContext> action);

    /** From now on the transaction may write under these keys, and under no other. */
    void restrictWritesTo(Collection<ResolvedAddress> keys);

    /** Runs {@code action} in a new transaction that nobody else can end, and commits it on each shard in turn. */
    void inTransaction(Isolation isolation, Runnable action);

    /** Runs {@code action} in auto-commit mode, whatever mode the connection has. */
    void runInAutoCommit(Runnable action);

    static OutboxConnection of(Connection connection) throws SQLException {
        if (!connection.isWrapperFor(OutboxConnection.class)) {
            throw new SQLException(
                    "The outbox needs a connection of the ringshift driver, whose URL begins with jdbc:ringshift:.",
                    "S1009");
        }
        return connection.unwrap(OutboxConnection.class);
    }
}
