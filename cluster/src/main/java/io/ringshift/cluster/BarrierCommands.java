package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.function.Function;

/**
 * The barrier's statements on one connection to a shard; a simulation can replace MySQL here. Each commits before it
 * returns. None contains protocol logic: the caller determines their order.
 */
public interface BarrierCommands {
    /** Provides barrier commands on the operator's connections. */
    interface Provider {
        <T> T call(Shard shard, Function<BarrierCommands, T> action);

        static Provider of(AdminConnectionPool adminPool) {
            return new Provider() {
                @Override
                public <T> T call(Shard shard, Function<BarrierCommands, T> action) {
                    return adminPool.call(shard, session -> action.apply(BarrierCommands.of(session, shard.name())));
                }
            };
        }
    }

    static BarrierCommands of(AdminConnection session, String shard) {
        return new MysqlBarrierCommands(session, shard);
    }

    /** Returns the commands for prepared branches, on the same connection. */
    TransactionCommands getTransactionCommands();

    /** Takes a lock that lasts as long as this connection, and records it. */
    RegisteredConnection register(String client);

    List<RegisteredConnection> listLive();

    boolean isLive(RegisteredConnection connection);

    /** Returns at once, while the connection may still be committing. */
    void kill(RegisteredConnection connection);

    /** Returns a batch of the lock names of connections that have ended. */
    List<String> listReleasedLocks();

    void deleteRegistrations(List<String> locks);

    /**
     * Reads the shard's stored epoch. Fails if the database is not a shard of the cluster that {@code knownTopology} describes.
     */
    long readEpoch(Topology knownTopology);

    Topology readTopology();

    /** Stores a topology, unless the shard has a newer one. */
    void storeTopology(Topology published);
}
