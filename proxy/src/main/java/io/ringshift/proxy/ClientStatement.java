package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.primitives.Bytes;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.backend.WireColumn;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Rows;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.text.TextCodec;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.query.wire.ReplyCodes;
import io.ringshift.query.wire.RowFormat;
import io.ringshift.query.wire.WireClient;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One execution of a statement: it runs the statement in the session, and writes its results to the client. */
final class ClientStatement implements WireClient {
    private static final Logger LOG = LoggerFactory.getLogger(ClientStatement.class);

    /** The flags that describe a statement's execution on a server, rather than the session. */
    private static final int FORWARDED_STATUS_FLAGS = ReplyCodes.STATUS_NO_GOOD_INDEX_USED
            | ReplyCodes.STATUS_NO_INDEX_USED
            | ReplyCodes.STATUS_QUERY_WAS_SLOW
            | ReplyCodes.STATUS_OUT_PARAMETERS;

    private final ProxySession session;
    private final ReplyWriter replies;
    private final BoundStatement statement;
    private final RowFormat format;
    private final @Nullable List<ColumnPacket> preparedColumns;
    private final ExecutionContext execution;
    private final UpdateInfo info = new UpdateInfo();
    private volatile boolean cancelled;

    private List<ColumnPacket> forwardedColumns = List.of();
    private RowFormat forwardedFormat = RowFormat.TEXT;
    private boolean copiesRows;
    private int forwardedStatusFlags;
    private int extraFlags;

    /** Whether the header of the forwarded rows has yet to be written, and with it {@link #firstRow}. */
    private boolean defersHeader;

    private byte @Nullable [][] firstRow;

    private ClientStatement(
            ProxySession session,
            ReplyWriter replies,
            BoundStatement statement,
            RowFormat format,
            @Nullable List<ColumnPacket> preparedColumns) {
        this.session = session;
        this.replies = replies;
        this.statement = statement;
        this.format = format;
        this.preparedColumns = preparedColumns;
        this.execution = ExecutionContext.createForWire(
                this, session.getBackend().router().getBackend());
    }

    static ClientStatement ofText(ProxySession session, ReplyWriter replies, BoundStatement statement) {
        return new ClientStatement(session, replies, statement, RowFormat.TEXT, null);
    }

    /** {@code preparedColumns} are those that the client was told to expect, or null if it was told none. */
    static ClientStatement ofPrepared(
            ProxySession session,
            ReplyWriter replies,
            BoundStatement statement,
            @Nullable List<ColumnPacket> preparedColumns) {
        return new ClientStatement(session, replies, statement, RowFormat.BINARY, preparedColumns);
    }

    TokenizedStatement getText() {
        return statement.text();
    }

    /** See {@link StatementDescriber#describe}. */
    @Nullable
    List<ColumnPacket> describe() throws QueryException {
        return session.getBackend().describer().describe(session.getClientSession(), statement.text(), execution);
    }

    void runAndReply(boolean hasMoreStatements) throws IOException, QueryException {
        extraFlags = hasMoreStatements ? ReplyCodes.STATUS_MORE_RESULTS : 0;
        try {
            if (ProcessCommands.canHandle(statement.text())) {
                session.setRunningStatement(this);
                new ProcessCommands(session, replies).run(statement, format, extraFlags);
            } else {
                writeResults(run());
            }
        } finally {
            session.setRunningStatement(null);
        }
    }

    /** Runs the statement and returns its result, none of which has been sent. */
    QueryResult runWithoutForwarding() throws QueryException {
        execution.disableForwarding();
        try {
            return run();
        } finally {
            session.setRunningStatement(null);
        }
    }

    private QueryResult run() throws QueryException {
        session.setRunningStatement(this);
        session.context.counters().increment(ProxyCounters.Event.STATEMENT);
        // Checked after the statement is visible, so that either this thread or the one that closes sees the other.
        if (session.connection.getState() == ConnectionState.CLOSING) {
            throw createInterruptedError();
        }
        if (isLoadLocal() && !replies.capabilities().has(Capabilities.LOCAL_FILES)) {
            throw ServerError.LOCAL_FILES_DISABLED.create(
                    "Loading local data is disabled; this must be enabled on both the client and server sides");
        }
        try {
            return session.getClientSession().execute(statement, execution);
        } catch (QueryException e) {
            throw cancelled && e.getKind() == QueryException.Kind.CANCELLED ? createInterruptedError() : e;
        } catch (RuntimeException e) {
            LOG.warn(
                    "A statement has failed unexpectedly: {}",
                    statement.text().getFingerprint().text(),
                    e);
            throw QueryException.ofUnexpected(e);
        }
    }

    private static QueryException createInterruptedError() {
        return ServerError.QUERY_INTERRUPTED.create("Query execution was interrupted");
    }

    /** Called from other threads. */
    void cancel() throws QueryException {
        cancelled = true;
        execution.cancel();
    }

    void writeResults(QueryResult reply) throws IOException, QueryException {
        List<QueryResult.Result> results = reply.results();
        for (int i = 0; i < results.size(); i++) {
            boolean isLast = i == results.size() - 1;
            int flags = isLast ? extraFlags : ReplyCodes.STATUS_MORE_RESULTS;
            Rows rows = results.get(i).rows();
            if (rows == null) {
                long count = results.get(i).count();
                replies.writeOk(
                        count,
                        reply.insertId(),
                        session.getStatusFlags() | flags,
                        getWarningCount(),
                        info.format(
                                statement.text(),
                                count,
                                getWarningCount(),
                                replies.capabilities().has(Capabilities.FOUND_ROWS)),
                        replies.capabilities().has(Capabilities.SESSION_TRACK)
                                ? SessionStateInfo.encodeChanges(session.getClientSession(), statement.text())
                                : SessionStateInfo.NONE);
            } else if (!(rows instanceof Rows.Forwarded)) {
                writeRows(rows, flags);
            } else if (isLast) {
                replies.writeEndOfRows(session.getStatusFlags() | flags | forwardedStatusFlags, getWarningCount());
            }
        }
    }

    private int getWarningCount() {
        int count = session.getClientSession().getWarningCount();
        // These statements keep the previous one's warnings, but have none. Otherwise, Connector/J would repeat them
        // endlessly.
        return count > 0
                        && statement.text().getVerb().equals("SHOW")
                        && statement.text().getToken(1).is("WARNINGS", "ERRORS", "COUNT")
                ? 0
                : count;
    }

    private void writeRows(Rows rows, int flags) throws IOException, QueryException {
        try (RowCursor cursor = openCursor(rows, flags)) {
            while (cursor.writeNextRow(replies, session.getConverter())) {
                if (cancelled) {
                    throw createInterruptedError();
                }
            }
        }
        replies.writeEndOfRows(session.getStatusFlags() | flags, getWarningCount());
    }

    /** Writes the header of {@code rows}, and returns the cursor that writes the rest. The caller closes that. */
    RowCursor openCursor(Rows rows, int flags) throws IOException {
        List<ColumnPacket> columns = applyPreparedLabels(getColumns(rows));
        RowCursor cursor = new RowCursor(rows, columns, format);
        try {
            replies.writeResultHeader(columns, session::convertColumn, session.getStatusFlags() | flags);
            return cursor;
        } catch (IOException e) {
            cursor.close();
            throw e;
        }
    }

    static List<ColumnPacket> getColumns(Rows rows) {
        return rows.columns().stream()
                .map(column -> ((WireColumn) column).packet())
                .toList();
    }

    /** A shard that was sent a parameter as a literal has put that literal in the label. */
    private List<ColumnPacket> applyPreparedLabels(List<ColumnPacket> columns) {
        if (preparedColumns == null) {
            return columns;
        } else if (preparedColumns.size() != columns.size()) {
            session.getBackend().describer().invalidate();
            return columns;
        }
        List<ColumnPacket> labelled = columns;
        for (int i = 0; i < columns.size(); i++) {
            byte[] label = preparedColumns.get(i).names().label();
            if (Bytes.contains(label, (byte) '?')) {
                labelled = new ArrayList<>(labelled);
                labelled.set(i, columns.get(i).withNames(columns.get(i).names().withLabel(label)));
            }
        }
        return labelled;
    }

    @Override
    public SqlDialect getDialect() {
        return session.getDialect();
    }

    @Override
    public Object getSettingsKey() {
        return session.getClientSession().getSystemVariables().real();
    }

    @Override
    public byte[] getLogicalDatabase() {
        return session.getClientSession()
                .getPlanCache()
                .getServerSettings()
                .database()
                .getBytes(UTF_8);
    }

    @Override
    public RowFormat getRowFormat() {
        return format;
    }

    /**
     * A server stores a bound text in a binary column as it arrives, which is as UTF-8, and not as the client sent it. A
     * procedure's {@code OUT} parameter cannot be a literal.
     */
    @Override
    public boolean allowsServerBinding() {
        return session.getClientCodec() instanceof TextCodec.Utf8Codec || isCall();
    }

    @Override
    public boolean hasSelectedParameter() {
        TokenizedStatement text = statement.text();
        for (int i = 0;
                i < text.size()
                        && !(text.getToken(i).is("FROM") && text.getToken(i).depth() == 0);
                i++) {
            if (text.getToken(i).kind() == SqlToken.Kind.PARAMETER) {
                return true;
            }
        }
        return false;
    }

    private boolean isCall() {
        return statement.text().getVerb().equals("CALL");
    }

    @Override
    public boolean needsExactFloats() {
        if (preparedColumns == null) {
            return statement.text().isQuery();
        }
        return preparedColumns.stream().anyMatch(ColumnPacket::isRoundedAsText);
    }

    @Override
    public void beginForwardedRows(List<ColumnPacket> columns, RowFormat serverFormat) throws IOException {
        forwardedColumns = columns;
        forwardedFormat = serverFormat;
        copiesRows = serverFormat == format && !session.getConverter().changesValues(columns);
        // Such a client recognizes the one row of OUT parameters by the header's flags, which a shard sends after the
        // row.
        defersHeader =
                format == RowFormat.BINARY && !replies.capabilities().has(Capabilities.DEPRECATE_EOF) && isCall();
        if (!defersHeader) {
            writeForwardedHeader(0);
        }
    }

    private void writeForwardedHeader(int flags) throws IOException {
        replies.writeResultHeader(
                applyPreparedLabels(forwardedColumns),
                session::convertColumn,
                session.getStatusFlags() | extraFlags | flags | (isCall() ? ReplyCodes.STATUS_MORE_RESULTS : 0));
    }

    private void writeDeferredHeader(int flags) throws IOException, QueryException {
        defersHeader = false;
        writeForwardedHeader(flags);
        if (firstRow != null) {
            writeForwardedRow(firstRow);
            firstRow = null;
        }
    }

    private void writeForwardedRow(byte[][] row) throws IOException, QueryException {
        replies.writeRow(format, forwardedColumns, session.getConverter().convertRow(forwardedColumns, row));
    }

    @Override
    public void reserveRowMemory(long length) throws QueryException {
        session.memory.reserveRow(length);
    }

    @Override
    public void forwardRow(PacketStream server) throws IOException, QueryException {
        if (defersHeader && firstRow == null) {
            firstRow = forwardedFormat.readRow(readRowPacket(server), forwardedColumns);
            return;
        } else if (defersHeader) {
            writeDeferredHeader(0);
        }
        if (copiesRows) {
            server.copyPacketTo(replies.packets());
        } else {
            writeForwardedRow(forwardedFormat.readRow(readRowPacket(server), forwardedColumns));
        }
    }

    @Override
    public void endForwardedRows(int statusFlags) throws IOException, QueryException {
        forwardedStatusFlags = statusFlags & FORWARDED_STATUS_FLAGS;
        if (defersHeader) {
            writeDeferredHeader(forwardedStatusFlags);
        }
        // The last result ends only once the statement has, since its commit may still fail.
        if ((statusFlags & ReplyCodes.STATUS_MORE_RESULTS) != 0) {
            replies.writeEndOfRows(session.getStatusFlags() | forwardedStatusFlags | ReplyCodes.STATUS_MORE_RESULTS, 0);
        }
    }

    @Override
    public void recordInfo(byte[] text, long updateCount) {
        info.add(text, updateCount);
    }

    private boolean isLoadLocal() {
        return statement.text().getVerb().equals("LOAD") && statement.text().hasKeyword("LOCAL");
    }

    @Override
    public InputStream openLocalFile(String fileName) throws IOException {
        if (!isLoadLocal()) {
            throw new IOException("A shard has requested a local file, although the statement is no LOAD DATA LOCAL");
        }
        return LocalFileStream.request(replies.packets(), session, fileName);
    }
}
