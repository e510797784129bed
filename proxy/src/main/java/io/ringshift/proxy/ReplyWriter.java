package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.query.result.QueryException;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.query.wire.PayloadWriter;
import io.ringshift.query.wire.ReplyCodes;
import io.ringshift.query.wire.RowFormat;
import java.io.IOException;
import java.util.List;
import java.util.function.UnaryOperator;

/** Writes the packets of replies, in the variant that the client's capabilities select. */
record ReplyWriter(PacketStream packets, Capabilities capabilities) {
    private static final int MAX_WARNING_COUNT = 0xffff;
    private static final int STATUS_SESSION_STATE_CHANGED = 1 << 14;

    /** The size of the message buffer in MySQL's clients, less the terminating zero. */
    private static final int MAX_MESSAGE_LENGTH = 511;

    void writeOk(int statusFlags) throws IOException {
        writeOk(statusFlags, SessionStateInfo.NONE);
    }

    void writeOk(int statusFlags, byte[] stateInfo) throws IOException {
        writeOk(0, 0, statusFlags, 0, new byte[0], stateInfo);
    }

    void writeOk(long updateCount, long insertId, int statusFlags, int warningCount, byte[] info, byte[] stateInfo)
            throws IOException {
        boolean hasStateInfo = stateInfo.length > 0 && capabilities.has(Capabilities.SESSION_TRACK);
        PayloadWriter packet = packets.beginPacket()
                .writeByte(ReplyCodes.OK)
                .writeLengthEncodedInteger(updateCount)
                .writeLengthEncodedInteger(insertId)
                .writeShort(statusFlags | (hasStateInfo ? STATUS_SESSION_STATE_CHANGED : 0))
                .writeShort(Math.min(MAX_WARNING_COUNT, warningCount));
        if (info.length > 0 || hasStateInfo) {
            packet.writeLengthEncodedBytes(info);
        }
        if (hasStateInfo) {
            packet.writeLengthEncodedBytes(stateInfo);
        }
        packets.endPacket();
    }

    /** {@code message} is the error's message in the session's character set. */
    void writeError(QueryException error, byte[] message) throws IOException {
        packets.beginPacket()
                .writeByte(ReplyCodes.ERROR)
                .writeShort(ServerError.getNumber(error))
                .writeByte('#')
                .writeBytes(ServerError.getSqlState(error).getBytes(US_ASCII))
                .writeBytes(message, 0, Math.min(MAX_MESSAGE_LENGTH, message.length));
        packets.endPacket();
    }

    /** Writes the packet that follows the last row. */
    void writeEndOfRows(int statusFlags, int warningCount) throws IOException {
        PayloadWriter packet = packets.beginPacket().writeByte(ReplyCodes.END_OF_ROWS);
        if (capabilities.has(Capabilities.DEPRECATE_EOF)) {
            packet.writeByte(0)
                    .writeByte(0)
                    .writeShort(statusFlags)
                    .writeShort(Math.min(MAX_WARNING_COUNT, warningCount));
        } else {
            packet.writeShort(Math.min(MAX_WARNING_COUNT, warningCount)).writeShort(statusFlags);
        }
        packets.endPacket();
    }

    /** Writes the start of a result, up to its first row. */
    void writeResultHeader(List<ColumnPacket> columns, UnaryOperator<ColumnPacket> converter, int statusFlags)
            throws IOException {
        packets.beginPacket().writeLengthEncodedInteger(columns.size());
        packets.endPacket();
        writeColumns(columns, converter, statusFlags);
    }

    void writeColumns(List<ColumnPacket> columns, UnaryOperator<ColumnPacket> converter, int statusFlags)
            throws IOException {
        for (ColumnPacket column : columns) {
            converter.apply(column).writeTo(packets.beginPacket());
            packets.endPacket();
        }
        boolean opensCursor = (statusFlags & ReplyCodes.STATUS_CURSOR_EXISTS) != 0;
        if (!columns.isEmpty() && (opensCursor || !capabilities.has(Capabilities.DEPRECATE_EOF))) {
            writeEndOfRows(statusFlags, 0);
        }
    }

    void writeRow(RowFormat format, List<ColumnPacket> columns, byte[][] row) throws IOException, QueryException {
        try {
            format.writeRow(packets.beginPacket(), columns, row);
        } catch (NumberFormatException e) {
            throw new QueryException(
                    QueryException.Kind.GENERAL,
                    "A value does not fit the type of its column. If a schema change is in progress, finish it on all shards; otherwise CAST the expression.",
                    e);
        }
        packets.endPacket();
    }
}
