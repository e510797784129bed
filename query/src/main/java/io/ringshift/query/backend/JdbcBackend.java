package io.ringshift.query.backend;

import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.conf.PropertySet;
import com.mysql.cj.jdbc.JdbcConnection;
import io.ringshift.cluster.ClientSettings;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ConnectionFactory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.wire.WireClient;
import io.ringshift.ring.Shard;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Objects;
import java.util.Properties;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Opens the connections that no pool shares, and keeps the options and character sets of Connector/J. */
public final class JdbcBackend {
    private static final int LOCAL_FILES_DISABLED = 3948;

    private final ClientSettings settings;
    private volatile @Nullable JdbcConnection templateConnection;

    public JdbcBackend(ClientSettings settings) {
        this.settings = settings;
    }

    /** Opens a connection that is neither pooled nor fenced, and so must not access rows of a registered table. */
    public BackendConnection connect(Shard shard) throws QueryException {
        Properties properties = new Properties();
        properties.putAll(settings.connectorOptions());
        try {
            return new BackendConnection(
                    shard,
                    ConnectionFactory.openWithStatementCache(
                            MysqlUrl.parse(shard.url()), settings.logins().apply(shard), properties));
        } catch (SQLException e) {
            throw JdbcErrors.wrap(e);
        }
    }

    /** Runs {@code reader} on a temporary connection to the home shard. An error names that shard. */
    public <T> T queryHome(Shard home, Function<AdminConnection, T> reader) throws QueryException {
        QueryException error;
        try (BackendConnection connection = connect(home)) {
            templateConnection = (JdbcConnection) connection.jdbc();
            return reader.apply(connection.toAdminConnection());
        } catch (QueryException e) {
            error = e;
        } catch (MysqlException e) {
            error = JdbcErrors.unwrap(e);
        }
        throw error.withMessage(QueryException.Kind.GENERAL, JdbcErrors.formatMessage(home, error));
    }

    /**
     * Returns a closed connection to the home shard, which retains the options, character sets and time zone for
     * decoding values.
     */
    public JdbcConnection getTemplateConnection() {
        return Objects.requireNonNull(templateConnection);
    }

    /** Whether a batch continues after a failed statement. */
    public boolean continuesBatchOnError() {
        return getTemplateConnection()
                .getPropertySet()
                .getBooleanProperty(PropertyKey.continueBatchOnError)
                .getValue();
    }

    /** Interrupts the statement that is running on {@code connection}. The server ignores this if there is none. */
    void killQuery(BackendConnection connection) throws QueryException {
        try (BackendConnection other = connect(connection.shard())) {
            other.execute("KILL QUERY " + connection.getConnectionId());
        }
    }

    /** Opens the file of a {@code LOAD DATA LOCAL}: on a proxy's client, or here if the options of Connector/J allow that. */
    public InputStream openLocalFile(String fileName, ExecutionContext execution) throws QueryException, IOException {
        WireClient client = execution.getWireClient();
        if (client != null) {
            return client.openLocalFile(fileName);
        }
        PropertySet options = getTemplateConnection().getPropertySet();
        String directory = options.getStringProperty(PropertyKey.allowLoadLocalInfileInPath)
                .getValue();
        Path file = Path.of(fileName);
        if (options.getBooleanProperty(PropertyKey.allowLoadLocalInfile).getValue()) {
            return Files.newInputStream(file);
        } else if (directory != null
                && !directory.isEmpty()
                && file.toRealPath().startsWith(Path.of(directory).toRealPath())) {
            return Files.newInputStream(file.toRealPath());
        }
        throw new QueryException(
                "Loading local data is disabled for this file. Set allowLoadLocalInfileInPath in the URL to a directory that contains it.",
                "42000",
                LOCAL_FILES_DISABLED);
    }
}
