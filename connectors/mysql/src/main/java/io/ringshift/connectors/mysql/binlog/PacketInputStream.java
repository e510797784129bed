package io.ringshift.connectors.mysql.binlog;

import com.google.common.io.ByteStreams;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;

/** Strips the MySQL packet headers from a replication stream. A large event is never buffered twice. */
final class PacketInputStream extends InputStream {
    /** A packet of this length is continued in the next packet. */
    private static final int MAX_PACKET_LENGTH = 0xFF_FFFF;

    private static final int EVENT_MARKER = 0;
    private static final int ERROR_MARKER = 0xFF;
    private static final int SQL_STATE_BYTES = 6;

    private final InputStream input;
    private int remainingBytes;
    private boolean continued;

    /** {@code input} must be positioned at the start of a packet. */
    PacketInputStream(InputStream input) {
        this.input = input;
    }

    @Override
    public int read() throws IOException {
        byte[] singleByte = new byte[1];
        read(singleByte, 0, 1);
        return singleByte[0] & 0xFF;
    }

    /** The stream has no orderly end, so it throws instead of reporting one. */
    @Override
    public int read(byte[] buffer, int start, int length) throws IOException {
        while (remainingBytes == 0) {
            readPacketHeader();
        }
        int count = Math.min(length, remainingBytes);
        ByteStreams.readFully(input, buffer, start, count);
        remainingBytes -= count;
        return count;
    }

    private void readPacketHeader() throws IOException {
        boolean isFirstPacket = !continued;
        remainingBytes = readBytes(4).readUnsigned(3);
        continued = remainingBytes == MAX_PACKET_LENGTH;
        if (!isFirstPacket) {
            return;
        }
        int marker = readBytes(1).readUnsigned(1);
        remainingBytes--;
        if (marker == ERROR_MARKER) {
            ByteCursor error = readBytes(remainingBytes);
            int code = error.readUnsigned(2);
            error.skip(SQL_STATE_BYTES);
            throw new ServerErrorException(error.readString(error.remaining()), code);
        }
        if (marker != EVENT_MARKER) {
            throw new EOFException("the server ended the stream");
        }
    }

    private ByteCursor readBytes(int count) throws IOException {
        byte[] bytes = new byte[count];
        ByteStreams.readFully(input, bytes);
        return new ByteCursor(bytes, 0, count);
    }
}
