package io.ringshift.query.backend;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.mysql.SessionStateTracker;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Rows;
import io.ringshift.query.result.Warning;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.CommandCodes;
import io.ringshift.query.wire.MalformedPacketException;
import io.ringshift.query.wire.PayloadWriter;
import io.ringshift.query.wire.ReplyCodes;
import io.ringshift.query.wire.RowFormat;
import io.ringshift.query.wire.WireClient;
import java.io.IOException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One statement of a {@link WireClient} on one server, from its first packet to the last packet of its reply. */
final class WireStatement implements BackendCursor {
    private static final Logger LOG = LoggerFactory.getLogger(WireStatement.class);

    private final BackendConnection backend;
    private final WireConnection connection;
    private final ExecutionContext execution;
    private final WireClient client;
    private RowFormat format = RowFormat.TEXT;
    private List<ColumnPacket> columns = List.of();
    private List<Warning> warnings = List.of();
    private int uncachedStatementId = WireStatementCache.NO_STATEMENT;
    private boolean finished;

    @FunctionalInterface
    private interface Exchange<T extends @Nullable Object> {
        T run() throws IOException, SQLException, QueryException;
    }

    WireStatement(BackendConnection backend, ExecutionContext execution, WireClient client) throws QueryException {
        this.backend = backend;
        this.connection = WireConnection.of(backend);
        this.execution = execution;
        this.client = client;
    }

    /** Runs {@code exchange}. If it fails in the middle of a command, the connection is closed. */
    private <T extends @Nullable Object> T runExchange(Exchange<T> exchange) throws QueryException {
        boolean succeeded = false;
        try {
            T result = exchange.run();
            succeeded = true;
            return result;
        } catch (SQLException e) {
            throw JdbcErrors.wrap(ErrorNames.removeSuffix(e, backend.shard().suffix()));
        } catch (IOException | MalformedPacketException e) {
            backend.abort();
            throw WireConnection.createLostConnectionError(e);
        } finally {
            if (!succeeded) {
                finish();
            }
        }
    }

    /** Ends the statement, after which the connection is either closed or ready for another. */
    private void finish() {
        if (finished) {
            return;
        }
        finished = true;
        try {
            if (connection.isCommandInProgress()) {
                backend.abort();
            } else if (uncachedStatementId != WireStatementCache.NO_STATEMENT) {
                connection.statementCache.closeStatement(uncachedStatementId);
            }
        } catch (IOException | SQLException e) {
            backend.abort();
        } finally {
            execution.endStatement(this, () -> {});
        }
    }

    /**
     * Uses the binary protocol only if the reply's rows, or its update count, are the answer that the client gets, or if
     * text would change a value or a column's type.
     */
    private void send(ShardStatement statement, long maxRows, boolean isWholeAnswer) throws IOException, SQLException {
        connection.setMaxRows(maxRows);
        SessionStateTracker.registerHints(backend.jdbc(), statement.sql());
        execution.beginStatement(this, this::killQuery, backend.jdbc(), statement.sql());
        List<BindValue> parameters = Objects.requireNonNullElse(statement.parameters(), List.of());
        int id = WireStatementCache.NO_STATEMENT;
        if (client.getRowFormat() == RowFormat.BINARY && execution.isSendingFinalStatement()) {
            if ((isWholeAnswer || (execution.isMergingShards() && client.hasSelectedParameter()))
                    && client.allowsServerBinding()) {
                id = connection.statementCache.findOrPrepare(statement.sql(), parameters, backend.shard(), client);
            }
            if (id == WireStatementCache.NO_STATEMENT && client.needsExactFloats()) {
                WireParameters.writeInlined(
                        connection.beginCommand(CommandCodes.STMT_PREPARE), statement, client.getDialect());
                uncachedStatementId = connection
                        .statementCache
                        .tryFinishPrepare(backend.shard(), client)
                        .id();
                id = uncachedStatementId;
                parameters = List.of();
            }
        }
        if (id == WireStatementCache.NO_STATEMENT) {
            WireParameters.writeInlined(connection.beginQuery(), statement, client.getDialect());
        } else {
            format = RowFormat.BINARY;
            // No cursor, and one iteration.
            PayloadWriter packet = connection
                    .beginCommand(CommandCodes.STMT_EXECUTE)
                    .writeInt(id)
                    .writeByte(0)
                    .writeInt(1);
            WireParameters.writeBinary(packet, parameters, connection.hasQueryAttributes());
        }
        connection.sendCommand();
    }

    private void killQuery() throws QueryException {
        execution.getBackend().killQuery(backend);
    }

    /** Reads the start of the next result, and returns whether it has rows. */
    private boolean readResultHeader() throws IOException, SQLException {
        if (connection.peekReplyCode() == ReplyCodes.LOCAL_FILE_REQUEST) {
            connection.sendLocalFile(client);
        }
        if (connection.peekReplyCode() == ReplyCodes.OK) {
            return false;
        }
        columns = connection.readColumns(
                (int) connection.packets.readPacket().readLengthEncodedInteger(), backend.shard(), client);
        return true;
    }

    /** Runs {@code statement}, and reads all of its results or forwards them to the client. */
    QueryResult execute(ShardStatement statement) throws QueryException {
        return runExchange(() -> {
            boolean forwards = execution.isForwardingReply();
            send(statement, execution.limits.maxRows(), forwards);
            List<QueryResult.Result> results = new ArrayList<>(1);
            WireConnection.Completion completion;
            do {
                boolean hasRows = readResultHeader();
                Rows rows = !hasRows ? null : forwards ? forwardRows() : readAllRows();
                completion = connection.readCompletion();
                results.add(
                        rows == null ? QueryResult.Result.of(completion.updateCount()) : QueryResult.Result.of(rows));
                if (!hasRows) {
                    client.recordInfo(completion.info(), completion.updateCount());
                } else if (forwards) {
                    client.endForwardedRows(completion.statusFlags());
                }
            } while (completion.hasMoreResults());
            readWarningsAndFinish(completion);
            return new QueryResult(results, List.of(), completion.insertId(), warnings);
        });
    }

    private Rows forwardRows() throws IOException, SQLException, QueryException {
        client.beginForwardedRows(columns, format);
        long rowCount = 0;
        for (; connection.hasNextRow(); rowCount++) {
            client.forwardRow(connection.packets);
        }
        return new Rows.Forwarded(rowCount);
    }

    private Rows readAllRows() throws IOException, SQLException, QueryException {
        return new Rows.Computed(getColumns(), readValues());
    }

    private List<byte[][]> readValues() throws IOException, SQLException, QueryException {
        List<byte[][]> values = new ArrayList<>();
        while (connection.hasNextRow()) {
            values.add(format.readRow(client.readRowPacket(connection.packets), columns));
        }
        return values;
    }

    private void readWarningsAndFinish(WireConnection.Completion completion)
            throws IOException, SQLException, QueryException {
        if (completion.warningCount() > 0) {
            List<ColumnPacket> resultColumns = columns;
            connection.beginQuery().writeBytes("SHOW WARNINGS".getBytes(UTF_8));
            connection.sendCommand();
            format = RowFormat.TEXT;
            readResultHeader();
            warnings = readValues().stream()
                    .map(row -> new Warning(
                            new String(row[0], UTF_8),
                            new String(row[2], UTF_8),
                            null,
                            Integer.parseInt(new String(row[1], UTF_8))))
                    .toList();
            connection.readCompletion();
            columns = resultColumns;
        }
        finish();
    }

    /** Sends {@code query}, whose rows {@link #nextRow} then reads. {@code maxRows} is 0 for no limit. */
    BackendCursor openCursor(ShardStatement query, long maxRows) throws QueryException {
        return runExchange(() -> {
            send(query, maxRows, false);
            return this;
        });
    }

    /** Has the server prepare {@code sql}, and returns the columns of its result. */
    List<ColumnPacket> describe(String sql) throws QueryException {
        return runExchange(() -> {
            connection.beginCommand(CommandCodes.STMT_PREPARE).writeBytes(sql.getBytes(UTF_8));
            WireStatementCache.Preparation preparation =
                    connection.statementCache.finishPrepare(backend.shard(), client);
            uncachedStatementId = preparation.id();
            finish();
            return preparation.columns();
        });
    }

    @Override
    public List<ResultColumn> getColumns() {
        return columns.stream().map(connection::toResultColumn).toList();
    }

    @Override
    public byte @Nullable [][] nextRow() throws QueryException {
        return this.<byte @Nullable [][]>runExchange(() -> {
            if (!finished && columns.isEmpty() && !readResultHeader()) {
                connection.readCompletion();
                throw new QueryException("The statement returned no result set.");
            } else if (!finished && connection.hasNextRow()) {
                return format.readRow(client.readRowPacket(connection.packets), columns);
            } else if (!finished) {
                readWarningsAndFinish(connection.readCompletion());
            }
            return null;
        });
    }

    @Override
    public List<Warning> getWarnings() {
        return warnings;
    }

    @Override
    public void cancel() {
        try {
            killQuery();
        } catch (QueryException e) {
            LOG.debug("Cannot cancel a query, whose rows are drained instead", e);
        }
    }

    @Override
    public void close() throws QueryException {
        while (!finished) {
            nextRow();
        }
    }
}
