package io.ringshift.worker.operation;

import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.ErrorCodes;
import io.ringshift.outbox.DerivedTableMaintenance;
import io.ringshift.query.execute.Router;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.RingshiftException.Kind;
import io.ringshift.ring.ZooKeeperAccess;
import io.ringshift.router.DriverUrl;
import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import org.jspecify.annotations.Nullable;

/** Connections of the JDBC driver, with each shard's own account. The driver starts at the first connection. */
public final class ToolDataSource implements AutoCloseable {
    private final DriverUrl url;
    private final ZooKeeperAccess zooKeeperAccess;
    private final CredentialsProvider passwords;
    private @Nullable Router router;

    /** Work on a data source. */
    public interface DataSourceFunction<T> {
        T apply(ToolDataSource dataSource) throws SQLException;
    }

    public ToolDataSource(RingStore store, CredentialsProvider passwords, boolean bestEffort) {
        this.url = DriverUrl.ofTool(store, bestEffort);
        this.zooKeeperAccess = store.access();
        this.passwords = passwords;
    }

    /** Calls {@code action}, and converts an {@link SQLException} to a {@link RingshiftException}. */
    public <T> T call(DataSourceFunction<T> action) {
        try {
            return action.apply(this);
        } catch (SQLException e) {
            String message = String.valueOf(e.getMessage());
            if (e instanceof SQLFeatureNotSupportedException) {
                throw new RingshiftException(Kind.REFUSED, ErrorCode.STATEMENT_REJECTED, message, e);
            }
            if ("08007".equals(e.getSQLState())) {
                throw new RingshiftException(Kind.UNKNOWN, ErrorCode.OUTCOME_UNKNOWN, message, e);
            }
            ErrorCode code = e.getCause() instanceof RingshiftException cause ? cause.getErrorCode() : ErrorCodes.of(e);
            throw RingshiftException.failed(code, message, e);
        }
    }

    /** A connection in auto-commit mode holds no resources between statements, and need not be closed. */
    public synchronized RoutedConnection connect() throws SQLException {
        if (router == null) {
            router = url.open(passwords::readCredentials, zooKeeperAccess);
        }
        return url.connect(router);
    }

    public DerivedTableMaintenance createDerivedTableMaintenance() {
        return new DerivedTableMaintenance(call(ToolDataSource::connect).getOutboxConnection());
    }

    @Override
    public synchronized void close() {
        if (router != null) {
            router.close();
        }
    }
}
