package io.ringshift.proxy.socket;

import io.netty.handler.ssl.SslContext;
import io.ringshift.query.wire.PacketStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A client's socket. Only the {@link SocketThread} that has attached it may read and write. */
public final class ClientSocket {
    private static final Logger LOG = LoggerFactory.getLogger(ClientSocket.class);
    private static final int INPUT_CAPACITY = 4 << 10;

    private final SocketChannel channel;
    private final InetSocketAddress address;
    private final TcpStream tcp;
    private @Nullable TlsStream tls;

    /** {@code channel} must be in non-blocking mode. */
    public ClientSocket(SocketChannel channel) throws IOException {
        this.channel = channel;
        this.address = (InetSocketAddress) channel.getRemoteAddress();
        this.tcp = new TcpStream(channel);
    }

    public InetSocketAddress getAddress() {
        return address;
    }

    /** Gives the socket to the current thread, and returns a stream that is valid until {@link #detach}. */
    public PacketStream attach() throws IOException {
        tcp.attach();
        InputStream in = new InputStream() {
            @Override
            public int read() {
                throw new UnsupportedOperationException();
            }

            @Override
            public int read(byte[] target, int offset, int length) throws IOException {
                try {
                    return tls == null ? tcp.read(target, offset, length) : tls.read(target, offset, length);
                } catch (IOException e) {
                    throw recordFailure(e);
                }
            }
        };
        OutputStream out = new OutputStream() {
            @Override
            public void write(int value) {
                throw new UnsupportedOperationException();
            }

            @Override
            public void write(byte[] source, int offset, int length) throws IOException {
                try {
                    if (tls == null) {
                        tcp.write(source, offset, length);
                    } else {
                        tls.write(source, offset, length);
                    }
                } catch (IOException e) {
                    throw recordFailure(e);
                }
            }
        };
        return new PacketStream(in, out, INPUT_CAPACITY);
    }

    /** A statement reports the failure as its own error, after which the socket must not be used again. */
    private IOException recordFailure(IOException failure) {
        shutDown();
        return failure;
    }

    /** Must follow an {@link #awaitInput} that has returned false, or precede {@link #close}. */
    public void detach() throws IOException {
        tcp.detach();
    }

    /** Returns whether input, or its end, arrives within {@code timeoutMillis}. */
    public boolean awaitInput(long timeoutMillis) throws IOException {
        return (tls != null && tls.hasBufferedInput()) || tcp.awaitInput(timeoutMillis);
    }

    /** {@code received} are the first bytes of the TLS handshake, if they have been read already. */
    public void startTls(SslContext context, byte[] received) throws IOException {
        tls = new TlsStream(tcp, context, received);
    }

    public boolean usesTls() {
        return tls != null;
    }

    /** Checks from any thread whether the client has gone. Returns false unless {@code isCommandRunning}. */
    public boolean isClosedByPeer(BooleanSupplier isCommandRunning) {
        return tcp.isClosedByPeer(isCommandRunning);
    }

    /** Ends both directions from any thread. That wakes whichever thread waits for the socket, which then closes it. */
    public void shutDown() {
        try {
            channel.shutdownInput().shutdownOutput();
        } catch (IOException e) {
            LOG.trace("The socket is closed already", e);
        }
    }

    /** As {@link #shutDown}, but the thread that wakes can still write. */
    public void shutDownInput() {
        try {
            channel.shutdownInput();
        } catch (IOException e) {
            LOG.trace("The socket is closed already", e);
        }
    }

    public void close() {
        try (channel) {
            if (tls != null) {
                tls.close();
                tls = null;
            }
            tcp.detach();
        } catch (IOException e) {
            LOG.debug("Cannot close a client's socket", e);
        }
    }
}
