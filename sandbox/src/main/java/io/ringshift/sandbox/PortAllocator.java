package io.ringshift.sandbox;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Allocates loopback ports below the ephemeral port range, so that a stopped server's port is still free when it
 * restarts, even if its clients have kept trying to reconnect.
 */
public final class PortAllocator {
    static final String LOOPBACK = "127.0.0.1";

    private static final int FIRST_PORT = 15_000;
    private static final int PORT_COUNT = 17_000;
    private static final AtomicInteger NEXT_OFFSET =
            new AtomicInteger(ThreadLocalRandom.current().nextInt(PORT_COUNT));

    private PortAllocator() {}

    @SuppressWarnings("AddressSelection") // A literal address, not a name that could have several.
    static InetSocketAddress toLoopbackAddress(int port) {
        return new InetSocketAddress(LOOPBACK, port);
    }

    /** Returns a port that was free when probed. Another process can still bind it first. */
    public static int findFreePort() {
        IOException lastError = new IOException();
        for (int attempt = 0; attempt < 1000; attempt++) {
            int port = FIRST_PORT + NEXT_OFFSET.getAndIncrement() % PORT_COUNT;
            try (ServerSocket probe = new ServerSocket()) {
                probe.bind(toLoopbackAddress(port));
                return port;
            } catch (IOException e) {
                lastError = e;
            }
        }
        throw new SandboxException("cannot listen on " + LOOPBACK + ": " + lastError.getMessage(), lastError);
    }
}
