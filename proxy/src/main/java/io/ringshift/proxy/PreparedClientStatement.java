package io.ringshift.proxy;

import io.ringshift.proxy.login.Account;
import io.ringshift.query.execute.ClientSession;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Rows;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.RowCountParameters;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.PayloadWriter;
import io.ringshift.query.wire.ReplyCodes;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A statement that a client has prepared, with its long data and its cursor. All count against its account's memory. */
final class PreparedClientStatement implements AutoCloseable {
    private static final int BYTES_PER_STATEMENT = 192;
    private static final int BYTES_PER_COLUMN = 32;

    /** The buffer of a parameter's long data is this much longer than the data. */
    private static final int BYTES_PER_LONG_PARAMETER = 1100;

    /** What a cursor keeps in memory: all rows of a small result, and the start of one that is in a temporary file. */
    private static final int BYTES_PER_SMALL_CURSOR = 256 << 10;

    private static final int BYTES_PER_LARGE_CURSOR = 4 << 20;

    private final Account account;

    /** Not the tokens, which a cache shares between sessions. */
    private final String sql;

    private final @Nullable String database;
    private final Runnable databaseSelector;
    private final int parameterCount;
    private final RowCountParameters rowCounts;
    private final @Nullable List<ColumnPacket> columns;
    private final @Nullable BitSet countIndexes;
    private final int reservedBytes;
    private int @Nullable [] parameterTypes;
    private @Nullable Map<Integer, PayloadWriter> longData;
    private int longDataBytes;
    private @Nullable QueryException longDataError;
    private @Nullable RowCursor cursor;
    private int cursorBytes;

    PreparedClientStatement(
            Account account, ClientSession session, TokenizedStatement text, @Nullable List<ColumnPacket> columns)
            throws QueryException {
        this.account = account;
        this.sql = text.sql;
        this.database = session.getDatabase();
        this.databaseSelector = session.captureDatabase();
        this.parameterCount = text.parameterCount;
        this.rowCounts = RowCountParameters.find(text);
        this.columns = columns;
        this.countIndexes = ClauseParameters.findCounts(text);
        this.reservedBytes = BYTES_PER_STATEMENT
                + (countIndexes == null ? 0 : BYTES_PER_COLUMN + countIndexes.size() / Byte.SIZE)
                + sql.length()
                + parameterCount * Integer.BYTES
                + (columns == null ? 0 : columns.size() * BYTES_PER_COLUMN);
        if (!account.getStatementMemory().tryReserve(reservedBytes, Duration.ZERO)) {
            throw ServerError.TOO_MANY_STATEMENTS.create(
                    "The prepared statements of this account fill their share of the proxy's memory. Close those that are no longer used, or raise its -Xmx.");
        }
    }

    @Nullable
    List<ColumnPacket> getColumns() {
        return columns;
    }

    /**
     * Selects the default database in which the statement was prepared, as a server does for each execution. Returns the
     * action that restores the session's, or null if they are the same.
     */
    @Nullable
    Runnable selectDatabase(ClientSession session) {
        if (Objects.equals(database, session.getDatabase())) {
            return null;
        }
        Runnable restorer = session.captureDatabase();
        databaseSelector.run();
        return restorer;
    }

    /** Reads the parameter block of {@code COM_STMT_EXECUTE}. */
    BoundStatement bind(ProxySession session, PayloadReader block) throws QueryException {
        if (longDataError != null) {
            throw longDataError;
        }
        session.memory.reserveTokens(sql);
        TokenizedStatement text = session.getClientSession().getPlanCache().tokenizeAndCache(sql);
        if (text.parameterCount != parameterCount) {
            throw ServerError.WRONG_ARGUMENTS.create(
                    "A change of sql_mode has changed the statement's parameters. Prepare it again.");
        }
        List<BindValue> parameters = new ArrayList<>(parameterCount);
        if (parameterCount > 0) {
            int bitmapIndex = block.skip((parameterCount + Byte.SIZE - 1) / Byte.SIZE);
            int[] types = readTypes(block);
            for (int i = 0; i < parameterCount; i++) {
                PayloadWriter data = longData == null ? null : longData.get(i);
                if (data != null) {
                    parameters.add(
                            ParameterDecoder.ofBytes(Arrays.copyOf(data.getArray(), data.size()), types[i], session));
                } else if ((block.getArray()[bitmapIndex + i / Byte.SIZE] & 1 << i % Byte.SIZE) != 0) {
                    parameters.add(BindValue.NULL);
                } else {
                    parameters.add(ParameterDecoder.read(block, types[i], session));
                }
            }
        }
        if (countIndexes != null) {
            ClauseParameters.normalizeCounts(parameters, countIndexes);
        }
        rowCounts.convertToIntegers(parameters);
        return new BoundStatement(text, parameters);
    }

    /** A client sends the types only when they change. */
    private int[] readTypes(PayloadReader block) throws QueryException {
        if (block.readByte() != 0) {
            int[] types = new int[parameterCount];
            Arrays.setAll(types, index -> block.readShort());
            parameterTypes = types;
        }
        if (parameterTypes == null) {
            throw ServerError.WRONG_ARGUMENTS.create(
                    "Incorrect arguments to COM_STMT_EXECUTE: the parameters have no types");
        }
        return parameterTypes;
    }

    void appendLongData(int parameterIndex, PayloadReader data) {
        int length = data.getRemainingCount();
        int requiredBytes =
                length + (longData != null && longData.containsKey(parameterIndex) ? 0 : BYTES_PER_LONG_PARAMETER);
        if (longDataError != null) {
            return;
        } else if (parameterIndex >= parameterCount) {
            longDataError = ServerError.WRONG_ARGUMENTS.create("Incorrect arguments to COM_STMT_SEND_LONG_DATA");
        } else if (requiredBytes > Account.MAX_PACKET_LENGTH - longDataBytes) {
            discardLongData();
            longDataError = RequestReader.createTooLargeError();
        } else if (!account.getRequestMemory().tryReserve(requiredBytes, RequestReader.MEMORY_TIMEOUT)) {
            QueryException error = RequestReader.createOutOfMemoryError();
            discardLongData();
            longDataError = error;
        } else {
            longDataBytes += requiredBytes;
            longData = longData == null ? new HashMap<>() : longData;
            longData.computeIfAbsent(parameterIndex, index -> new PayloadWriter())
                    .writeBytes(data.getArray(), data.skip(length), length);
        }
    }

    int getLongDataBytes() {
        return longDataBytes;
    }

    void discardLongData() {
        if (longDataBytes > 0) {
            account.getRequestMemory().release(longDataBytes);
        }
        longData = null;
        longDataBytes = 0;
        longDataError = null;
    }

    /**
     * Runs {@code statement} and keeps its rows, as a server does, so that a client which fetches slowly holds no shard.
     * Without memory for that, it sends the rows at once, which the protocol allows.
     */
    void openCursor(ClientStatement statement) throws IOException, QueryException {
        QueryResult result = statement.runWithoutForwarding();
        Rows rows = result.results().get(0).rows();
        int requiredBytes = rows instanceof Rows.Streamed ? BYTES_PER_LARGE_CURSOR : BYTES_PER_SMALL_CURSOR;
        if (rows == null || !account.getStatementMemory().tryReserve(requiredBytes, Duration.ZERO)) {
            statement.writeResults(result);
            return;
        }
        cursorBytes = requiredBytes;
        if (rows instanceof Rows.Streamed streamed) {
            streamed.detach();
        }
        cursor = statement.openCursor(rows, ReplyCodes.STATUS_CURSOR_EXISTS);
    }

    @Nullable
    RowCursor getCursor() {
        return cursor;
    }

    void closeCursor() {
        if (cursor != null) {
            cursor.close();
            cursor = null;
        }
        if (cursorBytes > 0) {
            account.getStatementMemory().release(cursorBytes);
            cursorBytes = 0;
        }
    }

    @Override
    public void close() {
        closeCursor();
        discardLongData();
        account.getStatementMemory().release(reservedBytes);
    }
}
