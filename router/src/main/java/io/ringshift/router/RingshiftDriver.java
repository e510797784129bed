package io.ringshift.router;

import io.ringshift.mysql.ConnectorVersion;
import io.ringshift.ring.RingshiftException;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLNonTransientConnectionException;
import java.util.Properties;
import java.util.logging.Logger;
import org.jspecify.annotations.Nullable;

/** The JDBC driver for {@code jdbc:ringshift://ZOOKEEPER:PORT/CLUSTER}. It registers itself. */
public final class RingshiftDriver implements Driver {
    static {
        try {
            DriverManager.registerDriver(new RingshiftDriver(), RouterCache::closeIdle);
        } catch (SQLException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    /**
     * Closes the pools and the ZooKeeper session of each URL that has no open connection. They close by themselves
     * within a minute, and when the process ends.
     */
    public static void closeIdle() {
        RouterCache.closeIdle();
    }

    @Override
    public @Nullable Connection connect(String url, @Nullable Properties properties) throws SQLException {
        if (!acceptsURL(url)) {
            return null;
        }
        ConnectorVersion.requireSupported();
        try {
            return RouterCache.connect(DriverUrl.parse(url, properties == null ? new Properties() : properties));
        } catch (RingshiftException e) {
            throw new SQLNonTransientConnectionException(e.getMessage(), "08001", e);
        }
    }

    @Override
    public boolean acceptsURL(String url) {
        return url.strip().regionMatches(true, 0, DriverUrl.PREFIX, 0, DriverUrl.PREFIX.length());
    }

    @Override
    public DriverPropertyInfo[] getPropertyInfo(String url, @Nullable Properties properties) {
        return new DriverPropertyInfo[0];
    }

    @Override
    public int getMajorVersion() {
        return 0;
    }

    @Override
    public int getMinorVersion() {
        return 1;
    }

    @Override
    public boolean jdbcCompliant() {
        return false;
    }

    @Override
    public Logger getParentLogger() throws SQLFeatureNotSupportedException {
        throw new SQLFeatureNotSupportedException("The driver logs through SLF4J.");
    }
}
