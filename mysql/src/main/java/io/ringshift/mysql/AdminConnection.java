package io.ringshift.mysql;

import com.mysql.cj.MysqlConnection;
import com.mysql.cj.NativeSession;
import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.jdbc.JdbcStatement;
import java.io.InputStream;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Wraps a JDBC connection for administrative statements. Every failure is a {@link MysqlException} that names the
 * server.
 */
public final class AdminConnection implements AutoCloseable {
    /** The assignments that keep the server from ending a session that is slow or idle. */
    public static final String LONG_TIMEOUT_SETTINGS =
            "net_write_timeout = 3600, net_read_timeout = 3600, wait_timeout = 604800";

    private static final int DEFAULT_LOCK_WAIT_SECONDS = 30;

    /**
     * Values must pass through unchanged: no time zone, no recoding of results, and no mode that would reject what the
     * source already holds, such as a zero date. Writers count warnings instead. No default of the server may truncate a
     * result, hide a column or an index, or leave a transaction open.
     */
    private static final String SESSION_SETUP_SQL = "SET time_zone = '+00:00', character_set_results = NULL,"
            + " sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION',"
            + " sql_quote_show_create = 1, sql_safe_updates = 0,"
            + " group_concat_max_len = 4294967295, " + LONG_TIMEOUT_SETTINGS
            + ", lock_wait_timeout = " + DEFAULT_LOCK_WAIT_SECONDS + ", sql_select_limit = 18446744073709551615,"
            + " sql_big_selects = 1, sql_auto_is_null = 0, unique_checks = 1, completion_type = 'NO_CHAIN',"
            + " autocommit = 1, sql_notes = 1"
            // MariaDB, which a sync job can write to, runs only the comments that are marked for it.
            + " /*M! , tx_isolation = 'READ-COMMITTED', max_statement_time = 0 */"
            + " /*!50700 , transaction_isolation = 'READ-COMMITTED', range_optimizer_max_mem_size = 0, max_execution_time = 0 */"
            + " /*!80000 , information_schema_stats_expiry = 0, optimizer_switch = 'use_invisible_indexes=on' */"
            + " /*!80030 , show_gipk_in_create_table_and_information_schema = ON */"
            // A foreign key that MySQL 8.0 accepted must be accepted by the shard that its table moves to.
            + " /*!80400 , restrict_fk_on_non_standard_key = OFF */";

    /** The number of statements sent, by server address. */
    private static final Map<String, LongAdder> STATEMENT_COUNTS = new ConcurrentHashMap<>();

    private final Connection connection;
    private final LongAdder statementCount;
    private final String serverLabel;
    private final @Nullable WatchedConnection watched;

    /** Maps the current row to a value. */
    @FunctionalInterface
    public interface RowReader<T> {
        T read(ResultSet row) throws SQLException;
    }

    /** Work on the JDBC connection. */
    @FunctionalInterface
    public interface Call<T> {
        T apply(Connection connection) throws SQLException;
    }

    /** The row count and warning count of a write. */
    public record WriteResult(long rows, long warningCount) {}

    private AdminConnection(
            Connection connection, String serverLabel, @Nullable WatchedConnection watched, LongAdder statementCount) {
        this.statementCount = statementCount;
        this.watched = watched;
        this.connection = connection;
        this.serverLabel = serverLabel;
    }

    /**
     * Opens a connection that transfers values unchanged, and that fails instead of hanging if the network silently
     * drops its packets. {@code serverLabel} identifies the server in errors.
     */
    public static AdminConnection open(String serverLabel, MysqlUrl endpoint, Credentials login) {
        Properties options = new Properties();
        options.setProperty("allowLoadLocalInfile", "true");
        options.setProperty("jdbcCompliantTruncation", "false");
        options.setProperty("netTimeoutForStreamingResults", "0");
        options.setProperty("useLocalSessionState", "true");
        options.setProperty("maxAllowedPacket", String.valueOf(1 << 30));
        options.setProperty("socketFactory", MonitoredSocketFactory.class.getName());
        Connection connection;
        WatchedConnection watched;
        try {
            connection = ConnectionFactory.open(endpoint, login, options);
            watched = DeadConnectionDetector.getInstance(endpoint, login, new Properties())
                    .watch(connection);
        } catch (SQLException e) {
            throw new MysqlException(serverLabel, e);
        }
        AdminConnection session = new AdminConnection(
                connection,
                serverLabel,
                watched,
                STATEMENT_COUNTS.computeIfAbsent(endpoint.getAddress(), address -> new LongAdder()));
        try {
            session.setLocalInfileStream(InputStream.nullInputStream());
            session.update(SESSION_SETUP_SQL + ", @ringshift_watched = " + watched.createLockExpression());
            return session;
        } catch (RuntimeException e) {
            session.close();
            throw e;
        }
    }

    /** Wraps {@code connection}, which the caller has configured and will close. */
    public static AdminConnection wrap(String serverLabel, Connection connection) {
        return new AdminConnection(connection, serverLabel, null, new LongAdder());
    }

    public String getServerLabel() {
        return serverLabel;
    }

    /** Returns {@code USER@HOST:PORT} of this connection, without a round trip. */
    public String getAccountAddress() {
        return call(jdbc -> {
            JdbcConnection mysql = jdbc.unwrap(JdbcConnection.class);
            return mysql.getUser() + "@" + mysql.getHostPortPair();
        });
    }

    /** How many bytes a session that was opened here has sent to its server. */
    public long getBytesSent() {
        return watched == null ? 0 : watched.getSocket().getBytesSent();
    }

    /** Returns the number of statements that this process's connections from {@link #open} have sent to this server. */
    public long getProcessStatementCount() {
        return statementCount.sum();
    }

    /** Describes what the connection is blocked on, if it has been blocked for several seconds. Thread-safe. */
    public Optional<String> describeStall() {
        return watched == null ? Optional.empty() : watched.describeStall(serverLabel);
    }

    public <T> T call(Call<T> call) {
        try {
            return call.apply(connection);
        } catch (SQLException e) {
            throw new MysqlException(serverLabel, e);
        }
    }

    /**
     * Runs a statement and returns the rows that it matched. With no parameters, a '?' is plain text.
     *
     * <p>On a session from {@link #open}, DDL and {@code LOCK TABLES} go through {@link MetadataLocks}. A caller that
     * has set its own {@code lock_wait_timeout} gets one attempt under that timeout.
     */
    public long update(String sql, @Nullable Object... parameters) {
        if (watched == null || !MetadataLocks.isRequiredBy(sql)) {
            return executeUpdate(sql, parameters);
        }
        Supplier<Long> statement = () -> executeUpdate(sql, parameters);
        if (queryLong("SELECT @@lock_wait_timeout") != DEFAULT_LOCK_WAIT_SECONDS) {
            return MetadataLocks.runWithRetries(this, sql, 1, statement);
        }
        update("SET lock_wait_timeout = " + MetadataLocks.TIMEOUT_SECONDS);
        try {
            return MetadataLocks.runWithRetries(this, sql, MetadataLocks.MAX_ATTEMPTS, statement);
        } finally {
            if (isOpen()) {
                update("SET lock_wait_timeout = " + DEFAULT_LOCK_WAIT_SECONDS);
            }
        }
    }

    private long executeUpdate(String sql, @Nullable Object[] parameters) {
        return call(ignored -> {
            try (Statement statement = execute(sql, parameters)) {
                return statement.getLargeUpdateCount();
            }
        });
    }

    /** Runs {@code SET assignments} on a pooled connection, whose borrower restores the previous values. */
    public void setUntracked(String assignments) {
        call(jdbc -> {
            SessionStateTracker.runUntracked(jdbc, () -> update("SET " + assignments));
            return true;
        });
    }

    /** Runs a statement and also counts its warnings. */
    public WriteResult write(String sql) {
        long rows = update(sql);
        return new WriteResult(rows, getWarningCount());
    }

    /** How many warnings the last statement raised. Its reply tells whether it raised any, but counts only to 65,535. */
    public long getWarningCount() {
        int reportedCount =
                call(jdbc -> ((NativeSession) jdbc.unwrap(MysqlConnection.class).getSession())
                        .getProtocol()
                        .getWarningCount());
        return reportedCount == 0 ? 0 : queryLong("SHOW COUNT(*) WARNINGS");
    }

    /** Runs a {@code LOAD DATA LOCAL} statement that reads {@code data}. */
    public WriteResult load(String sql, InputStream data) {
        setLocalInfileStream(data);
        try {
            return write(sql);
        } finally {
            if (isOpen()) {
                setLocalInfileStream(InputStream.nullInputStream());
            }
        }
    }

    /** A stream is always set, because without one the driver would send any local file that a server asked for. */
    private void setLocalInfileStream(InputStream data) {
        call(jdbc -> {
            try (Statement statement = jdbc.createStatement()) {
                statement.unwrap(JdbcStatement.class).setLocalInfileInputStream(data);
                return true;
            }
        });
    }

    public <T> List<T> queryList(String sql, RowReader<T> reader, @Nullable Object... parameters) {
        return call(ignored -> {
            try (Statement statement = execute(sql, parameters);
                    ResultSet rows = statement.getResultSet()) {
                List<T> values = new ArrayList<>();
                while (rows.next()) {
                    values.add(reader.read(rows));
                }
                return values;
            }
        });
    }

    /** Maps the key of each row to its value, in row order. The last row with a key replaces the earlier ones. */
    public <K, V> Map<K, V> queryMap(
            String sql, RowReader<K> keyReader, RowReader<V> valueReader, @Nullable Object... parameters) {
        Map<K, V> values = new LinkedHashMap<>();
        queryList(sql, row -> values.put(keyReader.read(row), valueReader.read(row)) == null, parameters);
        return values;
    }

    /** Returns every value as text, and NULL as an empty string. */
    public List<List<String>> queryTextRows(String sql, @Nullable Object... parameters) {
        return queryList(
                sql,
                row -> {
                    String[] values = new String[row.getMetaData().getColumnCount()];
                    for (int i = 0; i < values.length; i++) {
                        values[i] = Objects.requireNonNullElse(row.getString(i + 1), "");
                    }
                    return List.of(values);
                },
                parameters);
    }

    public <T> Optional<T> queryFirst(String sql, RowReader<T> reader, @Nullable Object... parameters) {
        return queryList(sql, reader, parameters).stream().findFirst();
    }

    /** The first column of the first row; empty if there is no row or it is NULL. */
    public Optional<String> queryString(String sql, @Nullable Object... parameters) {
        return queryFirst(sql, row -> Optional.ofNullable(row.getString(1)), parameters)
                .flatMap(value -> value);
    }

    /** The first column of the first row; 0 if there is no row or it is NULL. */
    public long queryLong(String sql, @Nullable Object... parameters) {
        return queryFirst(sql, row -> row.getLong(1), parameters).orElse(0L);
    }

    /**
     * Passes {@code reader} a streaming result set, positioned before its first row. At most one row is held in memory.
     */
    public <T> T queryStreaming(String sql, RowReader<T> reader) {
        return call(jdbc -> {
            try (Statement statement = jdbc.createStatement()) {
                statement.setEscapeProcessing(false);
                statement.setFetchSize(Integer.MIN_VALUE);
                statementCount.increment();
                try (ResultSet rows = statement.executeQuery(sql)) {
                    return reader.read(rows);
                }
            }
        });
    }

    /** Commits what {@code work} did, or rolls it back if it throws. */
    public <T> T runInTransaction(Supplier<T> work) {
        update("START TRANSACTION");
        try {
            T result = work.get();
            update("COMMIT");
            return result;
        } catch (RuntimeException e) {
            try {
                update("ROLLBACK");
            } catch (MysqlException rollbackError) {
                close();
            }
            throw e;
        }
    }

    private Statement execute(String sql, @Nullable Object[] parameters) throws SQLException {
        statementCount.increment();
        Statement statement = parameters.length == 0 ? connection.createStatement() : connection.prepareStatement(sql);
        try {
            if (statement instanceof PreparedStatement prepared) {
                for (int i = 0; i < parameters.length; i++) {
                    prepared.setObject(i + 1, parameters[i]);
                }
                prepared.execute();
            } else {
                statement.setEscapeProcessing(false);
                statement.execute(sql);
            }
            return statement;
        } catch (SQLException e) {
            statement.close();
            throw e;
        }
    }

    public ServerFlavor getFlavor() {
        return call(jdbc -> new ServerFlavor(jdbc.getMetaData().getDatabaseProductVersion()));
    }

    public boolean isOpen() {
        return call(jdbc -> !jdbc.isClosed());
    }

    /** Aborts the connection from any thread, even while a statement is running. */
    public void abort() {
        if (watched != null) {
            // Closing TLS would wait for a write that is stuck.
            watched.getSocket().abort("The connection was aborted");
        }
        call(jdbc -> {
            jdbc.abort(Runnable::run);
            return true;
        });
    }

    @Override
    public void close() {
        try {
            connection.close();
        } catch (SQLException ignored) {
            // The connection is already lost, so there is nothing left to close.
        }
    }
}
