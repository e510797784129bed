package io.ringshift.query.backend;

import com.google.common.base.Throwables;
import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.jdbc.StatementImpl;
import com.mysql.cj.jdbc.result.ResultSetImpl;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Warning;
import io.ringshift.query.sql.ShardStatement;
import java.io.IOException;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A cursor that Connector/J reads. */
final class JdbcCursor implements BackendCursor {
    private static final Logger LOG = LoggerFactory.getLogger(JdbcCursor.class);

    private final BackendConnection connection;
    private final ExecutionContext execution;
    private final Statement statement;
    private final ResultSet results;
    private final List<ResultColumn> columns;
    private List<Warning> warnings = List.of();

    private JdbcCursor(BackendConnection connection, ExecutionContext execution, Statement statement, ResultSet results)
            throws SQLException {
        this.connection = connection;
        this.execution = execution;
        this.statement = statement;
        this.results = results;
        this.columns = new JdbcRows(
                        results.unwrap(ResultSetImpl.class).getRows(), (JdbcConnection) statement.getConnection())
                .columns();
    }

    static JdbcCursor open(BackendConnection connection, ShardStatement query, ExecutionContext execution, long maxRows)
            throws QueryException {
        Statement statement = execution.openStatement(connection.jdbc(), query, maxRows);
        try {
            statement.setFetchSize(Integer.MIN_VALUE);
            return new JdbcCursor(
                    connection,
                    execution,
                    statement,
                    query.parameters() == null
                            ? statement.executeQuery(query.sql())
                            : BackendConnection.bind(statement, query).executeQuery());
        } catch (SQLException e) {
            execution.closeStatement(statement);
            throw JdbcErrors.wrap(e);
        }
    }

    @Override
    public List<ResultColumn> getColumns() {
        return columns;
    }

    @Override
    public byte @Nullable [][] nextRow() throws QueryException {
        try {
            if (!results.next()) {
                warnings = JdbcErrors.toWarnings(statement.getWarnings());
                return null;
            }
            byte[][] row = new byte[columns.size()][];
            for (int i = 0; i < row.length; i++) {
                row[i] = results.getBytes(i + 1);
            }
            return row;
        } catch (SQLException e) {
            throw wrapReadError(e);
        }
    }

    /** Connector/J leaves the connection open if its socket fails between rows, although it is unusable. */
    private QueryException wrapReadError(SQLException error) {
        if (Throwables.getCausalChain(error).stream().anyMatch(IOException.class::isInstance)) {
            connection.abort();
            return new QueryException(
                    QueryException.Kind.CONNECTION_LOST, "The connection was lost while rows were being read.", error);
        }
        return JdbcErrors.wrap(error);
    }

    @Override
    public List<Warning> getWarnings() {
        return warnings;
    }

    @Override
    public void cancel() {
        try {
            StatementImpl unwrapped = statement.unwrap(StatementImpl.class);
            // Connector/J ignores a cancel once the first rows have arrived.
            unwrapped.getQuery().getStatementExecuting().set(true);
            try {
                unwrapped.cancel();
            } finally {
                unwrapped.getQuery().getStatementExecuting().set(false);
            }
        } catch (SQLException e) {
            LOG.debug("Cannot cancel a query, whose rows are drained instead", e);
        }
    }

    @Override
    public void close() throws QueryException {
        try {
            results.close();
        } catch (SQLException e) {
            throw wrapReadError(e);
        } finally {
            execution.closeStatement(statement);
        }
    }
}
