package io.ringshift.query.wire;

import io.ringshift.mysql.SqlDialect;
import io.ringshift.query.result.QueryException;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;

/** A client of the MySQL protocol, as one of its statements sees it. Only the thread of the statement forwards rows. */
public interface WireClient {
    /** A shorter row needs no reservation. */
    int MIN_WIDE_ROW_LENGTH = 16 << 10;

    /** Returns how the session's {@code sql_mode} reads text. */
    SqlDialect getDialect();

    /** Returns an object that is the same for sessions in which a server would prepare a statement the same way. */
    Object getSettingsKey();

    /** Returns the name under which the client knows every shard's database, in UTF-8. */
    byte[] getLogicalDatabase();

    RowFormat getRowFormat();

    /** Whether the statement's parameters may be bound on a server, instead of being sent as literals. */
    boolean allowsServerBinding();

    /** Whether the select list has a parameter, whose column has another definition than a literal's. */
    boolean hasSelectedParameter();

    /** Whether the client expects floating-point values that the text protocol would round. */
    boolean needsExactFloats();

    /** Starts a result whose rows the next calls of {@link #forwardRow} supply in {@code format}. */
    void beginForwardedRows(List<ColumnPacket> columns, RowFormat format) throws IOException;

    /** Waits for the memory to decode a row of {@code length} bytes. May be called concurrently. */
    void reserveRowMemory(long length) throws QueryException;

    /** Reads the next packet of {@code server}, which is a row, once there is memory for it. */
    default PayloadReader readRowPacket(PacketStream server) throws IOException, QueryException {
        if (server.peekFrameLength() < MIN_WIDE_ROW_LENGTH) {
            return server.readPacket();
        }
        QueryException[] failure = new QueryException[1];
        PayloadReader packet = server.readPacket(length -> {
            try {
                reserveRowMemory(length);
                return true;
            } catch (QueryException e) {
                failure[0] = e;
                return false;
            }
        });
        if (packet == null) {
            throw failure[0];
        }
        return packet;
    }

    /** Consumes the next packet of {@code server}, which is a row. */
    void forwardRow(PacketStream server) throws IOException, QueryException;

    /** Records the status flags with which a server has ended the forwarded rows. */
    void endForwardedRows(int statusFlags) throws IOException, QueryException;

    /** Records the text of a server's reply to a write, such as {@code Rows matched: 1}. May be called concurrently. */
    void recordInfo(byte[] info, long updateCount);

    /** Requests the file of a {@code LOAD DATA LOCAL} from the client. */
    InputStream openLocalFile(String fileName) throws IOException;
}
