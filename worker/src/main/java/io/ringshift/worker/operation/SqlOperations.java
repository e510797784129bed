package io.ringshift.worker.operation;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.execute.ExplainResult;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Runs an operator's statements through the driver. An interrupt of the calling thread cancels the statement. */
public record SqlOperations(RingStore store, ToolDataSource dataSource) {
    private static final Set<Integer> BINARY_TYPES =
            Set.of(Types.BINARY, Types.VARBINARY, Types.LONGVARBINARY, Types.BLOB, Types.BIT);

    /** Receives the result of a statement: either its columns and rows or its update count, and then its warnings. */
    public interface ResultListener {
        void onColumns(List<String> labels);

        /** Binary values are hexadecimal, as in {@code 0x00ff}. */
        void onRow(List<@Nullable String> values);

        void onEndOfRows();

        void onUpdateCount(long rowCount);

        void onWarning(String message);
    }

    /** The statement that {@link #alterTable} runs. {@code isResumed} is set if a schema change is already pending. */
    public record Alteration(String sql, int shardCount, boolean isResumed) {}

    /** Applies the clause {@code change} to {@code table} on every shard. {@code confirmation} throws to abort. */
    public Alteration alterTable(String table, String change, Consumer<Alteration> confirmation) {
        String sql = "ALTER TABLE " + SqlQuoting.quote(table) + " " + change;
        boolean isResumed = store.read().getSchemaChange() != null;
        return dataSource.call(source -> {
            try (RoutedConnection connection = source.connect();
                    Statement statement = connection.createStatement()) {
                Alteration alteration =
                        new Alteration(sql, connection.explain(sql).parts().size(), isResumed);
                confirmation.accept(alteration);
                executeCancellably(statement, sql);
                return alteration;
            }
        });
    }

    public ExplainResult explain(String sql) {
        return dataSource.call(source -> {
            try (RoutedConnection connection = source.connect()) {
                return connection.explain(sql);
            }
        });
    }

    /** Runs {@code sql}, and streams its result to {@code listener}. */
    public void execute(String sql, ResultListener listener) {
        dataSource.call(source -> {
            try (RoutedConnection connection = source.connect();
                    Statement statement = connection.createStatement()) {
                statement.setFetchSize(Integer.MIN_VALUE);
                if (executeCancellably(statement, sql)) {
                    readRows(statement.getResultSet(), listener);
                } else {
                    listener.onUpdateCount(statement.getLargeUpdateCount());
                }
                for (SQLWarning warning = statement.getWarnings();
                        warning != null;
                        warning = warning.getNextWarning()) {
                    listener.onWarning(String.valueOf(warning.getMessage()));
                }
                return true;
            }
        });
    }

    /** Executes on another thread, because JDBC ignores an interrupt. */
    private static boolean executeCancellably(Statement statement, String sql) throws SQLException {
        FutureTask<Boolean> task = new FutureTask<>(() -> statement.execute(sql));
        new Thread(task, "ringshift-sql").start();
        while (true) {
            try {
                return task.get();
            } catch (InterruptedException e) {
                statement.cancel();
            } catch (ExecutionException e) {
                throw e.getCause() instanceof SQLException cause ? cause : new SQLException(e.getCause());
            }
        }
    }

    private static void readRows(ResultSet rows, ResultListener listener) throws SQLException {
        ResultSetMetaData columns = rows.getMetaData();
        List<String> labels = new ArrayList<>();
        for (int column = 1; column <= columns.getColumnCount(); column++) {
            labels.add(columns.getColumnLabel(column));
        }
        listener.onColumns(labels);
        while (rows.next()) {
            ParallelTasks.throwIfInterrupted();
            List<@Nullable String> values = new ArrayList<>();
            for (int column = 1; column <= labels.size(); column++) {
                values.add(readText(rows, columns, column));
            }
            listener.onRow(values);
        }
        listener.onEndOfRows();
    }

    /** Returns dates and numbers as the server prints them; only text needs its column's character set. */
    private static @Nullable String readText(ResultSet rows, ResultSetMetaData columns, int column)
            throws SQLException {
        byte[] bytes = rows.getBytes(column);
        if (bytes == null) {
            return null;
        }
        if (BINARY_TYPES.contains(columns.getColumnType(column))) {
            return "0x" + HexFormat.of().formatHex(bytes);
        }
        return columns.getColumnClassName(column).equals(String.class.getName())
                ? rows.getString(column)
                : new String(bytes, UTF_8);
    }
}
