package io.ringshift.connectors.postgresql;

import com.google.common.base.CharMatcher;
import com.google.common.base.Throwables;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.TlsPinning;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Deque;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.function.Supplier;
import org.postgresql.Driver;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A runner's connections to one database, opened as needed and kept for reuse. For many threads. */
final class PostgresConnectionPool implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(PostgresConnectionPool.class);
    private static final String CONNECT_TIMEOUT_SECONDS = "10";

    /** A lost or refused connection, a server that starts or stops, a deadlock, and a lock that was not granted. */
    private static final String TRANSIENT_SQL_STATES = "08(?!004|P01)...|57P0[1235]|53300|40001|40P01|55P03";

    /**
     * Values must read back in one form, a commit must outlast a crash since the job's position moves on after it, and
     * rows are found by key although a table that was just filled has no statistics.
     */
    private static final String SETTINGS = """
            SET TimeZone = 'UTC'; SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex;
            SET row_security = off; SET statement_timeout = 0; SET default_transaction_isolation = 'read committed';
            SELECT set_config('synchronous_commit', 'local', FALSE) WHERE current_setting('synchronous_commit') = 'off';
            SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off;
            SET plan_cache_mode = force_custom_plan""";

    private final PostgresUrl url;
    private final Supplier<String> password;
    private final String applicationName;
    private final Deque<PostgresConnection> idle = new ConcurrentLinkedDeque<>();
    private volatile boolean closed;

    interface Work<T> {
        T run(PostgresConnection pgConnection) throws SQLException;
    }

    interface Action {
        void run(PostgresConnection pgConnection) throws SQLException;
    }

    PostgresConnectionPool(PostgresUrl url, Supplier<String> password, String applicationName) {
        this.url = url;
        this.password = password;
        this.applicationName = applicationName;
    }

    /** How errors name the database. */
    String getLabel() {
        return "The target " + url.address() + "/" + url.database();
    }

    /** Runs idempotent {@code work}, and retries it for a few seconds after a transient error. */
    <T> T call(Work<T> work) {
        return Retry.get(
                () -> callOnce(work),
                error -> error instanceof RingshiftException && error.getCause() instanceof IOException);
    }

    void runInTransaction(Action action) {
        call(pgConnection -> {
            pgConnection.connection().setAutoCommit(false);
            action.run(pgConnection);
            pgConnection.connection().commit();
            return true;
        });
    }

    private <T> T callOnce(Work<T> work) {
        PostgresConnection idleConnection = idle.pollFirst();
        PostgresConnection pgConnection = idleConnection == null ? openConnection() : idleConnection;
        try {
            return work.run(pgConnection);
        } catch (SQLException e) {
            if (getSqlState(e).matches("08...|57P..")) {
                // The cause, such as a restart, has most likely closed the idle connections too.
                closeIdle();
            }
            throw translateError(e, RingshiftException.Kind.FAILED, "");
        } finally {
            releaseConnection(pgConnection);
        }
    }

    private void releaseConnection(PostgresConnection pgConnection) {
        Connection connection = pgConnection.connection();
        try {
            if (!connection.getAutoCommit()) {
                connection.rollback();
                connection.setAutoCommit(true);
            }
            idle.addFirst(pgConnection);
        } catch (SQLException broken) {
            close(connection);
        }
        if (closed) {
            closeIdle();
        }
    }

    private PostgresConnection openConnection() {
        if (closed) {
            throw new CancellationException();
        }
        Connection connection = null;
        try {
            connection = Objects.requireNonNull(new Driver().connect(url.toJdbcUrl(), buildProperties()));
            PostgresConnection pgConnection = new PostgresConnection(connection);
            pgConnection.execute(SETTINGS);
            if (pgConnection.queryBoolean("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")) {
                TlsPinning.recordEncryptedAddress(url.address());
            }
            connection.setNetworkTimeout(Runnable::run, 0);
            return pgConnection;
        } catch (SQLException e) {
            if (connection != null) {
                close(connection);
            }
            throw translateError(
                    e,
                    RingshiftException.Kind.REFUSED,
                    getSqlState(e).equals("3D000")
                            ? " Create it, with the encoding UTF8."
                            : " Check the URL and the password.");
        }
    }

    private Properties buildProperties() {
        Properties properties = new Properties();
        properties.setProperty("user", url.user());
        properties.setProperty("password", password.get());
        properties.setProperty("sslmode", url.getEffectiveSslMode());
        if (url.sslRootCert() != null) {
            properties.setProperty("sslrootcert", url.sslRootCert());
        }
        properties.setProperty("ApplicationName", applicationName);
        properties.setProperty("socketFactory", InterruptibleSockets.class.getName());
        properties.setProperty("tcpKeepAlive", "true");
        properties.setProperty("connectTimeout", CONNECT_TIMEOUT_SECONDS);
        // Covers a server that accepts the connection and never responds. Cleared once connected.
        properties.setProperty("socketTimeout", CONNECT_TIMEOUT_SECONDS);
        return properties;
    }

    /** A transient error gets an {@link IOException} as its cause, which a continuous sync treats as an outage. */
    private RuntimeException translateError(SQLException error, RingshiftException.Kind kind, String remedy) {
        if (Thread.interrupted()) {
            return new CancellationException();
        }
        String message = getLabel() + ": " + getErrorMessage(error) + ".";
        return getSqlState(error).matches(TRANSIENT_SQL_STATES)
                        && !(Throwables.getRootCause(error) instanceof GeneralSecurityException)
                ? RingshiftException.failed(toErrorCode(error), message, new IOException(error))
                : new RingshiftException(kind, toErrorCode(error), message + remedy, error);
    }

    private static ErrorCode toErrorCode(SQLException error) {
        String sqlState = getSqlState(error);
        if (Throwables.getRootCause(error) instanceof GeneralSecurityException) {
            return ErrorCode.TLS_ERROR;
        }
        if (sqlState.matches("28...|42501")) {
            return ErrorCode.PRIVILEGE_MISSING;
        }
        if (sqlState.matches("40001|40P01|55P03")) {
            return ErrorCode.LOCK_TIMEOUT;
        }
        return sqlState.matches(TRANSIENT_SQL_STATES) ? ErrorCode.SERVER_UNAVAILABLE : ErrorCode.SERVER_ERROR;
    }

    static String getSqlState(SQLException error) {
        return Objects.requireNonNullElse(error.getSQLState(), "");
    }

    /** Without the server's details, which quote whole rows. */
    static String getErrorMessage(SQLException error) {
        ServerErrorMessage server = error instanceof PSQLException known ? known.getServerErrorMessage() : null;
        return CharMatcher.is('.')
                .trimTrailingFrom(String.valueOf(server == null ? error.getMessage() : server.getMessage()));
    }

    private void closeIdle() {
        for (PostgresConnection pgConnection = idle.poll(); pgConnection != null; pgConnection = idle.poll()) {
            close(pgConnection.connection());
        }
    }

    private static void close(Connection connection) {
        try {
            connection.close();
        } catch (SQLException e) {
            LOG.debug("A connection to PostgreSQL was lost before it was closed", e);
        }
    }

    @Override
    public void close() {
        closed = true;
        closeIdle();
    }
}
