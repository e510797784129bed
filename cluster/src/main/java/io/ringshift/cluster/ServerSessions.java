package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.PooledConnections;
import io.ringshift.ring.Shard;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;

/**
 * A client's connections for background work, pooled for each server and not for each shard. They are separate from the
 * connections for statements, which may all be waiting for that work. They are not fenced, and so must not access rows
 * of a registered table.
 */
public final class ServerSessions implements TransactionCommands.Provider, AutoCloseable {
    private final SessionPools pools = new SessionPools();
    private final Map<List<String>, Shard> firstShardByLogin = new ConcurrentHashMap<>();
    private final ClientSettings settings;
    private volatile boolean closed;

    public ServerSessions(ClientSettings settings) {
        this.settings = settings;
    }

    private AdminConnection open(Shard shard) {
        String label = "Server " + MysqlUrl.parse(shard.url()).getAddress();
        AdminConnection session;
        try {
            session = AdminConnection.wrap(label, ShardConnector.of(settings).open(shard));
        } catch (SQLException e) {
            throw new MysqlException(label, e);
        }
        try {
            session.update("SET transaction_isolation = 'READ-COMMITTED'");
            return session;
        } catch (MysqlException e) {
            session.close();
            throw e;
        }
    }

    /**
     * Calls {@code work} on a connection to the database of {@code shard}, and once more if that connection is lost or
     * read-only.
     */
    public <T> T callWithSession(Shard shard, Function<AdminConnection, T> work) {
        try {
            return callOnce(shard, work);
        } catch (MysqlException e) {
            if (!SessionPools.mayNeedNewConnection(e)) {
                throw e;
            }
            return callOnce(shard, work);
        }
    }

    private <T> T callOnce(Shard shard, Function<AdminConnection, T> work) {
        MysqlUrl url = MysqlUrl.parse(shard.url());
        Shard first = firstShardByLogin.computeIfAbsent(
                List.of(url.getAddress(), settings.logins().apply(shard).user()), login -> shard);
        try {
            return pools.callWithSession(this, first, () -> open(shard), session -> {
                session.call(connection -> {
                    PooledConnections.selectDatabase(connection, url.database());
                    return true;
                });
                return work.apply(session);
            });
        } finally {
            if (closed) {
                pools.closeIdle(this);
            }
        }
    }

    @Override
    public <T> T call(Shard shard, Function<TransactionCommands, T> action) {
        return callWithSession(shard, session -> action.apply(TransactionCommands.of(session, shard.name())));
    }

    @Override
    public void close() {
        closed = true;
        pools.closeIdle(this);
        pools.close();
    }
}
