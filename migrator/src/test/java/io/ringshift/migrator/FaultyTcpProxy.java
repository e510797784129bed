package io.ringshift.migrator;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.util.concurrent.Uninterruptibles;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.ringshift.sandbox.TcpRelay;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;

/**
 * A loopback TCP proxy in front of a test's MySQL server that injects network faults. It cannot inspect TLS traffic.
 */
final class FaultyTcpProxy implements AutoCloseable {
    private final TcpRelay relay;
    private final Set<ProxiedConnection> connections = ConcurrentHashMap.newKeySet();
    private final AtomicReference<CommitFault> pendingFault = new AtomicReference<>();
    private final AtomicReference<Interceptor> pendingInterceptor = new AtomicReference<>();
    private volatile State state = State.UP;

    enum Party {
        RUNNER,
        APPLICATION,
        /** A {@link ProxyProcess} that is marked. */
        MARKED_PROXY
    }

    /** Whether the request or the reply is dropped, and whether the sockets are closed (CUT) or left open (SWALLOW). */
    enum Loss {
        CUT_REQUEST,
        CUT_REPLY,
        SWALLOW_REQUEST,
        SWALLOW_REPLY
    }

    private enum State {
        UP,
        REFUSING,
        SWALLOWING
    }

    private record CommitFault(Party party, Loss loss, CompletableFuture<Boolean> injected) {}

    private record Interceptor(Party party, String text, BooleanSupplier action) {}

    FaultyTcpProxy(int serverPort) {
        relay = new TcpRelay(serverPort, this::acceptConnection);
    }

    int getPort() {
        return relay.getPort();
    }

    /** Loses the next COMMIT of a party. */
    @CanIgnoreReturnValue
    CompletableFuture<Boolean> dropNextCommit(Party party, Loss loss) {
        CommitFault next = new CommitFault(party, loss, new CompletableFuture<>());
        pendingFault.set(next);
        return next.injected;
    }

    /** Runs {@code action} before the party's next request with {@code text}. If it returns false, that connection is closed. */
    void interceptNextRequest(Party party, String text, BooleanSupplier action) {
        pendingInterceptor.set(new Interceptor(party, text, action));
    }

    void closeAllConnections() {
        connections.forEach(ProxiedConnection::close);
    }

    /** As a server that is down. */
    void refuseConnections() {
        state = State.REFUSING;
        closeAllConnections();
    }

    /** Drops every packet of the party's open connections. New ones work, as after a firewall has lost its state. */
    void blackholeOpenConnections(Party party) {
        connections.stream()
                .filter(connection -> connection.party == party)
                .forEach(connection -> connection.blackholed = true);
    }

    /** Drops every packet, of new connections too. */
    void blackholeAllConnections() {
        state = State.SWALLOWING;
        connections.forEach(connection -> connection.blackholed = true);
    }

    /** Redirects new connections to the server on {@code port}, as a virtual address does after a failover. */
    void redirectTo(int port) {
        relay.setServerPort(port);
    }

    /** Ends every fault. A connection that has lost packets is reset. */
    void clearFaults() {
        pendingFault.set(null);
        state = State.UP;
        connections.stream().filter(connection -> connection.blackholed).forEach(ProxiedConnection::close);
    }

    private ProxiedConnection acceptConnection(TcpRelay.Link sockets) {
        ProxiedConnection connection = new ProxiedConnection(sockets);
        connections.add(connection);
        connection.blackholed |= state == State.SWALLOWING;
        if (state == State.REFUSING || connection.blackholed) {
            connection.waitIfBlackholed();
            connection.close();
        }
        return connection;
    }

    private final class ProxiedConnection implements TcpRelay.Filter {
        private final TcpRelay.Link sockets;
        private final CountDownLatch closed = new CountDownLatch(1);
        private volatile Party party = Party.APPLICATION;
        private volatile boolean blackholed;
        private volatile CommitFault replyFault;

        ProxiedConnection(TcpRelay.Link sockets) {
            this.sockets = sockets;
        }

        @Override
        public void forwardRequests(InputStream client, OutputStream server) throws IOException {
            try {
                byte[] buffer = new byte[1 << 16];
                for (int length; (length = client.read(buffer)) >= 0; ) {
                    inspectRequest(new String(buffer, 0, Math.min(length, 1500), ISO_8859_1));
                    if (!blackholed) {
                        server.write(buffer, 0, length);
                    }
                }
            } finally {
                waitIfBlackholed();
                close();
            }
        }

        private void inspectRequest(String request) {
            if (request.contains("@ringshift_watched")) {
                party = Party.RUNNER;
            } else if (request.contains(ProxyProcess.MARKER)) {
                party = Party.MARKED_PROXY;
            }
            Interceptor interceptor = pendingInterceptor.get();
            if (interceptor != null
                    && interceptor.party == party
                    && request.contains(interceptor.text)
                    && pendingInterceptor.compareAndSet(interceptor, null)
                    && !interceptor.action.getAsBoolean()) {
                blackholed = true;
                close();
            }
            CommitFault fault = pendingFault.get();
            boolean isCommit =
                    request.length() < 16 && request.toUpperCase(Locale.ROOT).endsWith("COMMIT");
            if (isCommit && fault != null && fault.party == party && pendingFault.compareAndSet(fault, null)) {
                if (fault.loss == Loss.CUT_REPLY || fault.loss == Loss.SWALLOW_REPLY) {
                    replyFault = fault;
                } else {
                    injectFault(fault);
                }
            }
        }

        private void injectFault(CommitFault fault) {
            blackholed = true;
            if (fault.loss == Loss.CUT_REQUEST || fault.loss == Loss.CUT_REPLY) {
                close();
            }
            fault.injected.complete(true);
        }

        @Override
        public void forwardReplies(InputStream server, OutputStream client) throws IOException {
            try {
                byte[] buffer = new byte[1 << 16];
                for (int length; (length = server.read(buffer)) >= 0; ) {
                    if (replyFault != null) {
                        injectFault(replyFault);
                    }
                    if (!blackholed) {
                        client.write(buffer, 0, length);
                    }
                }
            } finally {
                waitIfBlackholed();
                close();
            }
        }

        /** A link that drops packets does not forward the close of either socket. */
        private void waitIfBlackholed() {
            if (blackholed) {
                Uninterruptibles.awaitUninterruptibly(closed);
            }
        }

        void close() {
            connections.remove(this);
            sockets.close();
            closed.countDown();
        }
    }

    @Override
    public void close() throws IOException {
        relay.close();
        closeAllConnections();
    }
}
