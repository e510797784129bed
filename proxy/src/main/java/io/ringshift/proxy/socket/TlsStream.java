package io.ringshift.proxy.socket;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import io.netty.handler.codec.DecoderException;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslHandler;
import java.io.IOException;
import java.util.Objects;
import javax.net.ssl.SSLException;

/** TLS on a {@link TcpStream}. Netty's handler runs on the calling thread, and completes the handshake during the first read. */
final class TlsStream {
    private static final int MAX_WRITE_LENGTH = 64 << 10;

    private final TcpStream tcp;
    private final EmbeddedChannel pipeline;

    /** {@code received} are the first bytes of the handshake, if they have been read already. */
    TlsStream(TcpStream tcp, SslContext context, byte[] received) throws IOException {
        SslHandler handler = context.newHandler(ByteBufAllocator.DEFAULT);
        handler.setHandshakeTimeoutMillis(0);
        this.tcp = tcp;
        this.pipeline = new EmbeddedChannel(handler);
        try {
            decrypt(received, 0, received.length);
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    /** Whether a read would return without reading from the socket. */
    boolean hasBufferedInput() {
        return !pipeline.inboundMessages().isEmpty();
    }

    int read(byte[] target, int offset, int length) throws IOException {
        while (!hasBufferedInput()) {
            int count = tcp.read(target, offset, length);
            if (count < 0) {
                return count;
            }
            decrypt(target, offset, count);
        }
        ByteBuf plaintext =
                (ByteBuf) Objects.requireNonNull(pipeline.inboundMessages().peek());
        int count = Math.min(length, plaintext.readableBytes());
        plaintext.readBytes(target, offset, count);
        if (!plaintext.isReadable()) {
            pipeline.inboundMessages().remove();
            plaintext.release();
        }
        return count;
    }

    private void decrypt(byte[] source, int offset, int length) throws IOException {
        try {
            pipeline.writeInbound(pipeline.alloc().directBuffer(length).writeBytes(source, offset, length));
        } catch (DecoderException e) {
            throw new SSLException(e);
        } finally {
            sendRecords();
        }
    }

    void write(byte[] source, int offset, int length) throws IOException {
        // In parts, since the handler encrypts all that it is given before any of it is sent.
        for (int sentCount = 0; sentCount < length; sentCount += MAX_WRITE_LENGTH) {
            pipeline.writeOutbound(
                    Unpooled.wrappedBuffer(source, offset + sentCount, Math.min(MAX_WRITE_LENGTH, length - sentCount)));
            sendRecords();
        }
    }

    private void sendRecords() throws IOException {
        for (ByteBuf records = pipeline.readOutbound(); records != null; records = pipeline.readOutbound()) {
            try {
                if (records.isReadable()) {
                    tcp.send(records.nioBuffer());
                }
            } finally {
                records.release();
            }
        }
    }

    /** Frees the buffers and the native memory of the TLS engine. */
    void close() {
        // A TLS error has closed the channel, which removes its handler.
        if (pipeline.pipeline().first() != null) {
            pipeline.pipeline().removeFirst();
        }
        pipeline.releaseInbound();
        pipeline.releaseOutbound();
    }
}
