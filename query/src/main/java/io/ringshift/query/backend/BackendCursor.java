package io.ringshift.query.backend;

import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Warning;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.wire.WireClient;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The rows of a query, read from one server on demand. The connection cannot run another statement until this is closed. */
public interface BackendCursor extends AutoCloseable {
    /** Sends {@code query}. {@code maxRows} is 0 for no limit. */
    static BackendCursor open(
            BackendConnection connection, ShardStatement query, ExecutionContext execution, long maxRows)
            throws QueryException {
        WireClient client = execution.getWireClient();
        return client == null
                ? JdbcCursor.open(connection, query, execution, maxRows)
                : new WireStatement(connection, execution, client).openCursor(query, maxRows);
    }

    /** Whether {@link #open} returns only once the server has answered. Otherwise the first {@link #nextRow} waits. */
    static boolean awaitsReplyOnOpen(ExecutionContext execution) {
        return execution.getWireClient() == null;
    }

    /** Must follow a call of {@link #nextRow}. */
    List<ResultColumn> getColumns();

    /** Returns each value in the form of the text protocol, or null after the last row. */
    byte @Nullable [][] nextRow() throws QueryException;

    /** Returns the warnings, which arrive after the last row. */
    List<Warning> getWarnings();

    /** Kills the query, so that {@link #close} has few rows left to drain. */
    void cancel();

    /** Drains the unread rows, which can surface an error that ended the transaction. */
    @Override
    void close() throws QueryException;
}
