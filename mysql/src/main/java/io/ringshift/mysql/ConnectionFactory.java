package io.ringshift.mysql;

import com.mysql.cj.conf.ConnectionUrl;
import com.mysql.cj.exceptions.CJException;
import com.mysql.cj.jdbc.NonRegisteringDriver;
import com.mysql.cj.jdbc.exceptions.SQLExceptionsMapping;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Objects;
import java.util.Properties;
import java.util.function.Function;

/** Opens Connector/J connections. */
public final class ConnectionFactory {
    /** Opens a connection that is ready for use. */
    @FunctionalInterface
    public interface Opener {
        Connection open() throws SQLException;
    }

    /**
     * The driver depends on these values, so they override the server's and the URL's. With {@code useLocalSessionState},
     * Connector/J assumes that a new session is in auto-commit mode, and does not set it.
     */
    private static final String CLIENT_SESSION_VARIABLES = "autocommit=1,completion_type='NO_CHAIN',sql_auto_is_null=0,"
            + StatementCachingConnection.NO_SELECT_LIMIT + "," + SessionStateTracker.ASSIGNMENTS;

    private ConnectionFactory() {}

    /** Connects within a few seconds or fails. {@code options} are Connector/J properties. */
    public static Connection open(MysqlUrl endpoint, Credentials login, Properties options) throws SQLException {
        return open(
                endpoint,
                login,
                options,
                mergedProperties -> Objects.requireNonNull(
                        new NonRegisteringDriver().connect(endpoint.toJdbcUrl(), mergedProperties)));
    }

    /**
     * Opens a connection for an application's statements. It is in auto-commit mode whatever the server's default, has
     * the {@link WriterRole} active, and has a {@link SessionStateTracker}. Its {@code prepareStatement(sql, keys)} may
     * return a {@link CachedPreparedStatement}. A {@link DeadConnectionDetector} monitors it.
     *
     * @throws ServerUnavailableException if the server is unreachable; immediately, if that is already known
     */
    public static Connection openWithStatementCache(MysqlUrl endpoint, Credentials login, Properties options)
            throws SQLException {
        ConnectorVersion.requireSupported();
        DeadConnectionDetector detector = DeadConnectionDetector.getInstance(endpoint, login, options);
        return detector.connectIfAvailable(() -> open(endpoint, login, options, mergedProperties -> {
            mergedProperties.merge(
                    "sessionVariables",
                    CLIENT_SESSION_VARIABLES,
                    (configured, required) -> configured + "," + required);
            mergedProperties.setProperty("trackSessionState", "true");
            mergedProperties.putIfAbsent("socketFactory", MonitoredSocketFactory.class.getName());
            try {
                return initializeClientSession(new StatementCachingConnection(
                        ConnectionUrl.getConnectionUrlInstance(endpoint.toJdbcUrl(), mergedProperties)
                                .getMainHost(),
                        detector));
            } catch (CJException e) {
                throw SQLExceptionsMapping.translateException(e);
            }
        }));
    }

    /** Returns the object that {@code factory} has created, once, for a connection from {@link #openWithStatementCache}. */
    public static Object getAttachment(Connection connection, Function<Connection, Object> factory) {
        return ((StatementCachingConnection) connection).getAttachment(factory);
    }

    private static Connection initializeClientSession(StatementCachingConnection connection) throws SQLException {
        try {
            if (connection.getSession().getServerSession().inTransactionOnServer()) {
                // init_connect has started a transaction.
                connection.runSql("COMMIT");
            }
            connection.getStateTracker().runUntracked(() -> WriterRole.activate(connection));
            return connection;
        } catch (SQLException e) {
            connection.abort(Runnable::run);
            throw e;
        }
    }

    private static Connection open(
            MysqlUrl endpoint, Credentials login, Properties options, TlsConfig.Connector connector)
            throws SQLException {
        Connection connection = TlsPinning.getEffectiveTls(endpoint).connect(properties -> {
            properties.putAll(endpoint.toProperties(login));
            properties.putAll(options);
            return connector.connect(properties);
        });
        TlsPinning.recordConnection(endpoint, connection);
        if (!options.containsKey("socketTimeout")) {
            connection.setNetworkTimeout(Runnable::run, 0);
        }
        return connection;
    }
}
