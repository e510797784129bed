package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.PooledConnections;
import io.ringshift.mysql.ServerUnavailableException;
import io.ringshift.ring.Shard;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Properties;

/** Opens, validates and resets Connector/J connections to shards. */
record MysqlShardConnector(ClientSettings settings) implements ShardConnector {
    /** A connection that has been idle for longer than this is pinged before it is borrowed. */
    private static final long PING_THRESHOLD_NANOS = Duration.ofMillis(500).toNanos();

    private static final int PING_TIMEOUT_SECONDS = 5;

    @Override
    public int getPoolSize() {
        return settings.poolSize();
    }

    @Override
    public Duration getPoolTimeout() {
        return settings.poolTimeout();
    }

    @Override
    public void requireAvailable(Shard shard) throws ServerUnavailableException {
        PooledConnections.requireAvailable(
                MysqlUrl.parse(shard.url()), settings.logins().apply(shard), createOptions());
    }

    @Override
    public Connection open(Shard shard) throws SQLException {
        return PooledConnections.open(
                MysqlUrl.parse(shard.url()), settings.logins().apply(shard), createOptions());
    }

    private Properties createOptions() {
        Properties options = new Properties();
        options.putAll(settings.connectorOptions());
        return options;
    }

    @Override
    public BarrierCommands createBarrierCommands(Shard shard, Connection connection) {
        return BarrierCommands.of(AdminConnection.wrap(AdminConnectionPool.describe(shard), connection), shard.name());
    }

    @Override
    public boolean validate(Connection connection, long idleNanos) throws SQLException {
        return PooledConnections.isOpen(connection)
                && (idleNanos < PING_THRESHOLD_NANOS || connection.isValid(PING_TIMEOUT_SECONDS));
    }

    @Override
    public void selectDatabase(Connection connection, String database) throws SQLException {
        PooledConnections.selectDatabase(connection, database);
    }

    @Override
    public boolean reset(Connection connection) throws SQLException {
        return PooledConnections.reset(connection);
    }
}
