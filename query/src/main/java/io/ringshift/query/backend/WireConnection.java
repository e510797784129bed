package io.ringshift.query.backend;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.mysql.cj.NativeSession;
import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.protocol.a.NativePacketPayload;
import com.mysql.cj.protocol.a.NativeServerSession;
import io.ringshift.mysql.ConnectionFactory;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.CommandCodes;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.PayloadWriter;
import io.ringshift.query.wire.ReplyCodes;
import io.ringshift.query.wire.WireClient;
import io.ringshift.ring.Shard;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransactionRollbackException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Exchanges packets on the socket of a Connector/J connection, between that library's own commands. It reads every
 * reply to its end, and passes the reply's status on, so that the library and the pool see the session's true state.
 */
final class WireConnection {
    private static final int INPUT_CAPACITY = 16 << 10;
    private static final int SQL_STATE_LENGTH = 5;
    private static final int ER_NET_PACKET_TOO_LARGE = 1153;

    final PacketStream packets;
    final WireStatementCache statementCache = new WireStatementCache(this);

    private final JdbcConnection jdbc;
    private final NativeSession session;
    private final NativeServerSession serverSession;
    private final int maxPacketLength;
    private String database = "";
    private byte[] encodedDatabase = new byte[0];

    /** Whether the server has more to send or to receive for the last command. */
    private boolean commandInProgress;

    /** The packet that ends a result. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    record Completion(long updateCount, long insertId, int statusFlags, int warningCount, byte[] info) {
        boolean hasMoreResults() {
            return (statusFlags & ReplyCodes.STATUS_MORE_RESULTS) != 0;
        }
    }

    private WireConnection(Connection connection) {
        this.jdbc = (JdbcConnection) connection;
        this.session = (NativeSession) jdbc.getSession();
        this.serverSession = session.getProtocol().getServerSession();
        this.maxPacketLength = serverSession.getServerVariable("max_allowed_packet", Integer.MAX_VALUE);
        try {
            Socket socket = session.getProtocol().getSocketConnection().getMysqlSocket();
            this.packets = new PacketStream(socket.getInputStream(), socket.getOutputStream(), INPUT_CAPACITY);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static WireConnection of(BackendConnection connection) throws QueryException {
        try {
            return (WireConnection) ConnectionFactory.getAttachment(connection.jdbc(), WireConnection::new);
        } catch (RuntimeException closed) {
            throw createLostConnectionError(closed);
        }
    }

    static QueryException createLostConnectionError(Exception cause) {
        return JdbcErrors.wrap(new SQLException("Communications link failure", "08S01", cause));
    }

    boolean isCommandInProgress() {
        return commandInProgress;
    }

    boolean hasQueryAttributes() {
        return serverSession.supportsQueryAttributes();
    }

    /** Returns the default database. */
    String getDatabase() throws SQLException {
        return jdbc.getDatabase();
    }

    /** Sets {@code sql_select_limit} through Connector/J, which tracks it. {@code maxRows} is 0 for no limit. */
    void setMaxRows(long maxRows) throws SQLException {
        int limit = maxRows == 0 ? -1 : (int) maxRows;
        if (session.getSessionMaxRows() != limit) {
            jdbc.setSessionMaxRows(limit);
        }
    }

    ResultColumn toResultColumn(ColumnPacket column) {
        return new WireColumn(column, serverSession.getCharsetSettings());
    }

    /** Returns the writer for the arguments of a command. */
    PayloadWriter beginCommand(int code) {
        packets.setSequenceNumber(0);
        return packets.beginPacket().writeByte(code);
    }

    /** Returns the writer for the SQL of a {@code COM_QUERY}. */
    PayloadWriter beginQuery() {
        PayloadWriter packet = beginCommand(CommandCodes.QUERY);
        return hasQueryAttributes() ? packet.writeByte(0).writeByte(1) : packet;
    }

    /** Sends the command that was begun, whose reply must then be read. */
    void sendCommand() throws IOException, SQLException {
        // The server would close the connection, which would leave the outcome of a write unknown.
        if (packets.getOpenPacketLength() >= maxPacketLength) {
            packets.discardOpenPacket();
            throw new SQLException(
                    "Got a packet bigger than 'max_allowed_packet' bytes: the shard's limit is " + maxPacketLength
                            + ". Raise it on every shard, or split the statement.",
                    "HY000",
                    ER_NET_PACKET_TOO_LARGE);
        }
        commandInProgress = true;
        packets.endPacket();
        packets.flush();
    }

    /** Records that a reply without a {@link Completion} has been read. */
    void endCommand() {
        commandInProgress = false;
    }

    /** Returns the first byte of the next packet without consuming it. If that is an error, throws it. */
    int peekReplyCode() throws IOException, SQLException {
        int code = packets.peekFirstByte();
        if (code == ReplyCodes.ERROR) {
            throw readError();
        }
        return code;
    }

    private SQLException readError() throws IOException {
        // A server that closes an idle connection sends its reason as the first packet of a sequence.
        packets.acceptAnySequenceNumber();
        PayloadReader packet = packets.readPacket();
        packet.skip(1);
        int number = packet.readShort();
        packet.skip(1);
        String state = new String(packet.readBytes(SQL_STATE_LENGTH), UTF_8);
        String message = new String(packet.readRemainingBytes(), UTF_8);
        commandInProgress = false;
        // As Connector/J does, since an error has no status flags.
        serverSession.setStatusFlags(0, true);
        return state.startsWith("40")
                ? new SQLTransactionRollbackException(message, state, number)
                : new SQLException(message, state, number);
    }

    /** Reads column definitions, and replaces the names of the shard's database and tables with the logical ones. */
    List<ColumnPacket> readColumns(int count, Shard shard, WireClient client) throws IOException, SQLException {
        if (!database.equals(getDatabase())) {
            database = getDatabase();
            encodedDatabase = database.getBytes(UTF_8);
        }
        List<ColumnPacket> columns = new ArrayList<>(count);
        for (int i = 0; i < count; i++) {
            peekReplyCode();
            ColumnPacket column = ColumnPacket.read(packets.readPacket());
            ColumnPacket.Names names = column.names();
            columns.add(
                    Arrays.equals(names.database(), encodedDatabase)
                            ? column.withNames(names.withTable(
                                    client.getLogicalDatabase(), removeSuffix(names.table(), shard.suffix())))
                            : column);
        }
        return columns;
    }

    private static byte[] removeSuffix(byte[] table, String suffix) {
        if (suffix.isEmpty()) {
            return table;
        }
        String name = new String(table, UTF_8);
        return name.endsWith(suffix)
                ? name.substring(0, name.length() - suffix.length()).getBytes(UTF_8)
                : table;
    }

    /** Whether the next packet is a row, rather than the {@link Completion} that follows the last one. */
    boolean hasNextRow() throws IOException, SQLException {
        // A row starts with that byte only if its first value needs several frames.
        return peekReplyCode() != ReplyCodes.END_OF_ROWS || packets.peekFrameLength() == PacketStream.MAX_FRAME_LENGTH;
    }

    Completion readCompletion() throws IOException {
        PayloadReader packet = packets.readPacket();
        int start = packet.skip(1);
        Completion completion = new Completion(
                packet.readLengthEncodedInteger(),
                packet.readLengthEncodedInteger(),
                packet.readShort(),
                packet.readShort(),
                packet.readBytes(packet.getRemainingCount() == 0 ? 0 : packet.readLengthEncodedInteger()));
        serverSession.setStatusFlags(completion.statusFlags());
        if ((completion.statusFlags() & ReplyCodes.STATUS_SESSION_STATE_CHANGED) != 0) {
            byte[] copy =
                    Arrays.copyOfRange(packet.getArray(), start, packet.getPosition() + packet.getRemainingCount());
            copy[0] = ReplyCodes.OK;
            session.getProtocol().readServerStatusForResultSets(new NativePacketPayload(copy), false);
        }
        commandInProgress = completion.hasMoreResults();
        return completion;
    }

    /** Answers the server's request for a local file with the client's file. */
    void sendLocalFile(WireClient client) throws IOException {
        PayloadReader request = packets.readPacket();
        request.skip(1);
        try (InputStream file = client.openLocalFile(new String(request.readRemainingBytes(), UTF_8))) {
            byte[] chunk = new byte[INPUT_CAPACITY];
            int length;
            do {
                // An empty packet ends the file.
                length = file.readNBytes(chunk, 0, chunk.length);
                packets.beginPacket().writeBytes(chunk, 0, length);
                packets.endPacket();
            } while (length > 0);
        }
        packets.flush();
    }
}
