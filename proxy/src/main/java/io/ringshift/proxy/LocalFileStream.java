package io.ringshift.proxy;

import io.ringshift.query.result.QueryException;
import io.ringshift.query.wire.MalformedPacketException;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.ReplyCodes;
import java.io.IOException;
import java.io.InputStream;

/** The file of a {@code LOAD DATA LOCAL}, which the client sends as packets up to an empty one. */
final class LocalFileStream extends InputStream {
    private final PacketStream packets;
    private final ProxySession session;
    private PayloadReader chunk = new PayloadReader(new byte[0], 0, 0);
    private boolean ended;

    private LocalFileStream(PacketStream packets, ProxySession session) {
        this.packets = packets;
        this.session = session;
    }

    static InputStream request(PacketStream packets, ProxySession session, String fileName) throws IOException {
        packets.beginPacket()
                .writeByte(ReplyCodes.LOCAL_FILE_REQUEST)
                .writeBytes(session.getClientCodec().encode(fileName));
        packets.endPacket();
        packets.flush();
        return new LocalFileStream(packets, session);
    }

    /** Returns whether a byte is left. */
    private boolean fillChunk() throws IOException {
        if (chunk.getRemainingCount() == 0 && !ended) {
            try {
                chunk = session.requests.readPacket(packets);
            } catch (MalformedPacketException e) {
                // Otherwise the rest of the file would be read as commands.
                ended = true;
                session.connection.terminate(Runnable::run);
                throw new IOException(e.getMessage(), e);
            } catch (QueryException e) {
                throw new IOException(e.getMessage(), e);
            }
            ended = chunk.getRemainingCount() == 0;
        }
        return !ended;
    }

    @Override
    public int read() throws IOException {
        return fillChunk() ? chunk.readByte() : -1;
    }

    @Override
    public int read(byte[] target, int offset, int length) throws IOException {
        if (!fillChunk()) {
            return -1;
        }
        int count = Math.min(length, chunk.getRemainingCount());
        System.arraycopy(chunk.getArray(), chunk.skip(count), target, offset, count);
        return count;
    }

    /** Skips the rest, because the client reads no reply until it has sent the whole file. */
    @Override
    public void close() throws IOException {
        while (fillChunk()) {
            chunk.skip(chunk.getRemainingCount());
        }
    }
}
