package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;

/** Forwards loopback connections to a server on loopback, through a {@link Filter} that can inject network faults. */
public final class TcpRelay implements AutoCloseable {
    private final ServerSocket listener;
    private final Function<Link, Filter> filterFactory;
    private final Set<Link> links = ConcurrentHashMap.newKeySet();
    private volatile int serverPort;

    /** Copies the bytes of one connection, each direction on its own thread. The link closes when either returns. */
    public interface Filter {
        void forwardRequests(InputStream client, OutputStream server) throws IOException, InterruptedException;

        void forwardReplies(InputStream server, OutputStream client) throws IOException, InterruptedException;
    }

    /** A client's connection and the relay's connection to the server on its behalf. */
    public final class Link implements AutoCloseable {
        private final Socket client;
        private final Socket server = new Socket();

        private Link(Socket client) {
            this.client = client;
        }

        private void forward() throws IOException, InterruptedException {
            Filter filter = filterFactory.apply(this);
            server.connect(PortAllocator.toLoopbackAddress(serverPort));
            server.setTcpNoDelay(true);
            client.setTcpNoDelay(true);
            startThread(() -> filter.forwardReplies(server.getInputStream(), client.getOutputStream()), this::close);
            filter.forwardRequests(client.getInputStream(), server.getOutputStream());
        }

        @Override
        public void close() {
            links.remove(this);
            try (client) {
                server.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    private interface Task {
        void run() throws IOException, InterruptedException;
    }

    /** @param filterFactory called once for each accepted connection; it may close the link to refuse it */
    public TcpRelay(int serverPort, Function<Link, Filter> filterFactory) {
        this.serverPort = serverPort;
        this.filterFactory = filterFactory;
        this.listener = callUnchecked("start a TCP relay", () -> {
            ServerSocket socket = new ServerSocket();
            socket.bind(PortAllocator.toLoopbackAddress(0), 100);
            return socket;
        });
        startThread(this::acceptConnections, listener);
    }

    public int getPort() {
        return listener.getLocalPort();
    }

    /** The relay's {@code HOST:PORT}. */
    public String getAddress() {
        return PortAllocator.LOOPBACK + ":" + getPort();
    }

    /** Sends new connections to another server, as a virtual address does after a failover. */
    public void setServerPort(int serverPort) {
        this.serverPort = serverPort;
    }

    public void closeLinks() {
        links.forEach(Link::close);
    }

    private void acceptConnections() throws IOException {
        while (true) {
            Link link = new Link(listener.accept());
            links.add(link);
            startThread(link::forward, link::close);
        }
    }

    private static void startThread(Task task, Closeable resource) {
        Thread thread = new Thread(
                () -> {
                    try (resource) {
                        task.run();
                    } catch (IOException | InterruptedException closed) {
                        // A closed socket is the normal end of each thread.
                    }
                },
                "tcp-relay");
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() {
        try {
            listener.close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        closeLinks();
    }
}
