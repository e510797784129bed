package io.ringshift.router.jdbc;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.mysql.cj.MysqlType;
import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.jdbc.ha.MultiHostMySQLConnection;
import com.mysql.cj.jdbc.result.ResultSetImpl;
import com.mysql.cj.protocol.ResultsetRows;
import com.mysql.cj.protocol.a.result.ByteArrayRow;
import com.mysql.cj.protocol.a.result.ResultsetRowsStatic;
import com.mysql.cj.result.DefaultColumnDefinition;
import com.mysql.cj.result.Field;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * A read-only Connector/J result set over rows detached from their connection, so type conversions match Connector/J's
 * exactly.
 */
final class RoutedResultSet extends ResultSetImpl {
    private final @Nullable RoutedStatement statement;

    /** Gives the result set a private lock, instead of the lock shared by all objects of the template connection. */
    private static final class PrivateLockConnection extends MultiHostMySQLConnection {
        private final JdbcConnection templateConnection;
        private final Lock lock = new ReentrantLock();

        PrivateLockConnection(JdbcConnection templateConnection) {
            super(null);
            this.templateConnection = templateConnection;
        }

        @Override
        public JdbcConnection getActiveMySQLConnection() {
            return templateConnection;
        }

        @Override
        public Lock getConnectionLock() {
            return lock;
        }

        @Override
        public String getDatabase() {
            return "";
        }
    }

    RoutedResultSet(
            ResultsetRows rows, JdbcConnection templateConnection, @Nullable RoutedStatement statement, int type)
            throws SQLException {
        super(rows, new PrivateLockConnection(templateConnection), null);
        this.statement = statement;
        setResultSetType(type);
        setResultSetConcurrency(CONCUR_READ_ONLY);
    }

    /** Unsigned numbers, in the form in which Connector/J returns generated keys. */
    static RoutedResultSet ofGeneratedKeys(
            List<Long> keys, JdbcConnection templateConnection, RoutedStatement statement) throws SQLException {
        var charsets = templateConnection.getSession().getServerSession().getCharsetSettings();
        Field[] column = {
            new Field(
                    "",
                    "GENERATED_KEY",
                    charsets.getMetadataCollationIndex(),
                    charsets.getMetadataEncoding(),
                    MysqlType.BIGINT_UNSIGNED,
                    20)
        };
        List<ByteArrayRow> rows = keys.stream()
                .map(key -> new ByteArrayRow(
                        new byte[][] {Long.toUnsignedString(key).getBytes(US_ASCII)}, null))
                .toList();
        return new RoutedResultSet(
                new ResultsetRowsStatic(rows, new DefaultColumnDefinition(column)),
                templateConnection,
                statement,
                TYPE_SCROLL_INSENSITIVE);
    }

    @Override
    public @Nullable Statement getStatement() throws SQLException {
        checkClosed();
        return statement;
    }

    @Override
    public ResultSetMetaData getMetaData() throws SQLException {
        ResultSetMetaData physicalMetaData = super.getMetaData();
        return statement == null
                ? physicalMetaData
                : LogicalResultSetMetaData.of(
                        physicalMetaData,
                        getColumnDefinition().getFields(),
                        ((RoutedConnection) statement.getConnection()).getTableResolver());
    }

    @Override
    public int findColumn(String label) throws SQLException {
        return super.findColumn(RoutedConnection.requireArgument(label, "label"));
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        return super.unwrap(RoutedConnection.requireArgument(type, "type"));
    }

    @Override
    public boolean isWrapperFor(Class<?> type) throws SQLException {
        return super.isWrapperFor(RoutedConnection.requireArgument(type, "type"));
    }

    @Override
    public boolean next() throws SQLException {
        prefetchRow();
        return super.next();
    }

    @Override
    public boolean isLast() throws SQLException {
        prefetchRow();
        return super.isLast();
    }

    private void prefetchRow() throws SQLException {
        if (rowData instanceof StreamedResultsetRows streamingRows) {
            streamingRows.prefetchRow();
        }
    }

    /** Closes it on behalf of its statement, which must not be closed by {@code closeOnCompletion} as a result. */
    void closeWithoutNotification() throws SQLException {
        super.close();
    }

    @Override
    public void close() throws SQLException {
        super.close();
        if (statement != null) {
            statement.onResultSetClosed();
        }
    }
}
