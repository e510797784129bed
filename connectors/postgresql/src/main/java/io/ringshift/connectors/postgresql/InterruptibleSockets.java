package io.ringshift.connectors.postgresql;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.channels.SocketChannel;
import javax.net.SocketFactory;
import jdk.net.ExtendedSocketOptions;

/**
 * Gives the driver sockets that close when a thread that waits on them is interrupted, and that notice within a minute
 * that a server is unreachable. Public only because the driver loads it by name.
 */
public final class InterruptibleSockets extends SocketFactory {
    private static final int PROBE_SECONDS = 10;
    private static final int PROBE_COUNT = 4;

    @Override
    public Socket createSocket() throws IOException {
        return SocketChannel.open()
                .setOption(ExtendedSocketOptions.TCP_KEEPIDLE, PROBE_SECONDS)
                .setOption(ExtendedSocketOptions.TCP_KEEPINTERVAL, PROBE_SECONDS)
                .setOption(ExtendedSocketOptions.TCP_KEEPCOUNT, PROBE_COUNT)
                .socket();
    }

    @Override
    public Socket createSocket(String host, int port) {
        throw createUnsupportedError();
    }

    @Override
    public Socket createSocket(String host, int port, InetAddress localHost, int localPort) {
        throw createUnsupportedError();
    }

    @Override
    public Socket createSocket(InetAddress host, int port) {
        throw createUnsupportedError();
    }

    @Override
    public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort) {
        throw createUnsupportedError();
    }

    private static UnsupportedOperationException createUnsupportedError() {
        return new UnsupportedOperationException("Only unconnected sockets are supported: use createSocket().");
    }
}
