package io.ringshift.proxy;

import com.google.common.io.Closeables;
import com.google.common.util.concurrent.Uninterruptibles;
import io.netty.channel.nio.NioEventLoop;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.nio.NioTask;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.ringshift.proxy.login.Account;
import io.ringshift.proxy.login.AccountRegistry;
import io.ringshift.proxy.login.HomeServer;
import io.ringshift.proxy.socket.ClientSocket;
import io.ringshift.proxy.socket.SocketThread;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Accepts clients, and gives each a thread for as long as it is busy.
 *
 * <p>One event loop accepts connections, watches the idle ones and enforces timeouts. When a client sends a command, a
 * pooled thread takes its socket, and keeps it until the client has been silent for a second. That thread reads, routes,
 * waits for the shards and writes, so a command changes threads nowhere, and a slow peer on either side blocks the other.
 */
public final class ProxyServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ProxyServer.class);
    private static final int BACKLOG = 4096;
    private static final long SWEEP_INTERVAL_MILLIS = 250;
    private static final long LINGER_MILLIS = 1000;

    /** With more threads in use, a thread gives up an idle socket at once. */
    private static final int MAX_LINGERING_THREADS = 256;

    private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(10);

    private final ProxyContext context;
    private final ServerSocketChannel listener;
    private final InetSocketAddress address;
    private final NioEventLoopGroup loopGroup =
            new NioEventLoopGroup(1, new DefaultThreadFactory("ringshift-proxy", true));
    private final NioEventLoop loop = (NioEventLoop) loopGroup.next();
    private final ExecutorService threads = new ThreadPoolExecutor(
            0, Integer.MAX_VALUE, 10, TimeUnit.SECONDS, new SynchronousQueue<>(), SocketThread::new);
    private final ScheduledExecutorService maintenance =
            Executors.newScheduledThreadPool(2, new DefaultThreadFactory("ringshift-proxy-maintenance", true));
    private final AtomicInteger attachedCount = new AtomicInteger();
    private volatile boolean draining;
    private volatile boolean zooKeeperAvailable = true;

    private ProxyServer(ProxyContext context, ServerSocketChannel listener, InetSocketAddress address) {
        this.context = context;
        this.listener = listener;
        this.address = address;
    }

    /** Starts to listen. The caller still owns {@code store}, and closes it after this server. */
    public static ProxyServer start(RingStore store, ProxySettings settings) {
        HomeServer home = new HomeServer(store);
        AccountRegistry accounts =
                new AccountRegistry(store, home, settings.driverOptions(), settings.maxUserConnections());
        ProxyContext context = new ProxyContext(settings, home, accounts, new SessionDirectory(), new ProxyCounters());
        ServerSocketChannel listener = null;
        try {
            listener = ServerSocketChannel.open();
            listener.bind(settings.address(), BACKLOG).configureBlocking(false);
            ProxyServer server = new ProxyServer(context, listener, (InetSocketAddress) listener.getLocalAddress());
            server.startTasks();
            return server;
        } catch (IOException e) {
            closeQuietly(listener);
            throw RingshiftException.refused(
                    ErrorCode.IO_ERROR,
                    "Cannot listen on " + settings.address().getHostString() + ":"
                            + settings.address().getPort() + ": " + e.getMessage()
                            + ". Choose another address with --listen.");
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The tasks end with their executors.
    private void startTasks() {
        watch(listener, SelectionKey.OP_ACCEPT, this::acceptClients);
        loop.scheduleWithFixedDelay(
                logFailures(this::sweepConnections), 0, SWEEP_INTERVAL_MILLIS, TimeUnit.MILLISECONDS);
        Duration checkInterval = context.settings().timeouts().loginCheckInterval();
        maintenance.scheduleWithFixedDelay(
                logFailures(() -> context.accounts().maintainLogins(checkInterval)), 1, 1, TimeUnit.SECONDS);
        maintenance.scheduleWithFixedDelay(this::refreshHomeAddress, 2, 2, TimeUnit.SECONDS);
    }

    /** A periodic task that throws would never run again. */
    private static Runnable logFailures(Runnable task) {
        return () -> {
            try {
                task.run();
            } catch (RuntimeException | OutOfMemoryError e) {
                LOG.warn("A periodic task of the proxy has failed", e);
            }
        };
    }

    private void refreshHomeAddress() {
        try {
            context.home().refreshAddress();
            zooKeeperAvailable = true;
        } catch (RuntimeException e) {
            zooKeeperAvailable = false;
            LOG.debug("Cannot read the topology", e);
        }
    }

    /** Runs {@code action} once, on the event loop, when {@code channel} is ready for {@code operation}. */
    private void watch(SelectableChannel channel, int operation, Runnable action) {
        loop.execute(() -> {
            if (channel.isOpen()) {
                loop.register(channel, operation, new NioTask<>() {
                    @Override
                    public void channelReady(SelectableChannel ready, SelectionKey key) {
                        key.interestOps(0);
                        action.run();
                    }

                    @Override
                    public void channelUnregistered(SelectableChannel closed, @Nullable Throwable cause) {}
                });
            }
        });
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void acceptClients() {
        long delayMillis = 0;
        try {
            for (SocketChannel channel = listener.accept(); channel != null; channel = listener.accept()) {
                admitClient(channel);
            }
        } catch (IOException | OutOfMemoryError e) {
            if (!draining) {
                LOG.warn("Cannot accept a client: {}. Check the limit on open files.", e.getMessage());
            }
            delayMillis = SWEEP_INTERVAL_MILLIS;
        }
        loop.schedule(
                () -> watch(listener, SelectionKey.OP_ACCEPT, this::acceptClients), delayMillis, TimeUnit.MILLISECONDS);
    }

    private void admitClient(SocketChannel channel) {
        try {
            channel.setOption(StandardSocketOptions.TCP_NODELAY, true)
                    .setOption(StandardSocketOptions.SO_KEEPALIVE, true)
                    .configureBlocking(false);
            if (context.sessions().list().size() >= context.settings().maxConnections()) {
                context.counters().increment(ProxyCounters.Event.CONNECTION_REFUSED);
                refuseClient(channel);
                return;
            }
            ClientSocket socket = new ClientSocket(channel);
            dispatch(context.sessions().add(id -> new ClientConnection(context, socket, id)), channel);
        } catch (IOException e) {
            LOG.debug("A client has gone before its greeting", e);
            closeQuietly(channel);
        }
    }

    private void refuseClient(SocketChannel channel) throws IOException {
        ByteArrayOutputStream reply = new ByteArrayOutputStream();
        PacketStream packets = new PacketStream(InputStream.nullInputStream(), reply, 0);
        ClientConnection.sendError(
                packets,
                ServerError.TOO_MANY_CONNECTIONS.create("Too many connections: this proxy has "
                        + context.settings().maxConnections() + ", which is the limit of --max-connections"),
                false);
        try (channel) {
            channel.write(ByteBuffer.wrap(reply.toByteArray()));
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void dispatch(ClientConnection connection, SocketChannel channel) {
        try {
            threads.execute(() -> {
                attachedCount.incrementAndGet();
                try {
                    if (connection.serveUntilIdle(this::getLingerMillis, () -> draining)) {
                        watch(channel, SelectionKey.OP_READ, () -> dispatch(connection, channel));
                    }
                } finally {
                    attachedCount.decrementAndGet();
                }
            });
        } catch (OutOfMemoryError noThread) {
            LOG.warn("Cannot start a thread for a client: {}", noThread.getMessage());
            loop.schedule(() -> dispatch(connection, channel), SWEEP_INTERVAL_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private long getLingerMillis() {
        return attachedCount.get() > MAX_LINGERING_THREADS ? 0 : LINGER_MILLIS;
    }

    private void sweepConnections() {
        long nowNanos = System.nanoTime();
        for (ClientConnection connection : context.sessions().list()) {
            if (connection.mustEnd(nowNanos)) {
                connection.terminate(threads);
            } else if (draining) {
                connection.closeIfIdle(nowNanos);
            }
        }
    }

    public InetSocketAddress getAddress() {
        return address;
    }

    public ProxyCounters getCounters() {
        return context.counters();
    }

    /** Returns the number of open connections in each state. */
    public Map<ConnectionState, Long> countConnections() {
        return context.sessions().list().stream()
                .collect(Collectors.groupingBy(ClientConnection::getState, Collectors.counting()));
    }

    /** Returns the memory that large packets, prepared statements and cursors have reserved in this process. */
    public static long getReservedBytes() {
        return Account.getTotalReservedBytes();
    }

    public boolean isDraining() {
        return draining;
    }

    /** Whether the last read of the topology has succeeded. Without ZooKeeper, only an account's first login fails. */
    public boolean isZooKeeperAvailable() {
        return zooKeeperAvailable;
    }

    /** Stops accepting clients, and closes each connection once it has no transaction. Returns whether all have closed in time. */
    public boolean drain() {
        draining = true;
        closeQuietly(listener);
        return awaitNoConnections(context.settings().timeouts().drain());
    }

    private boolean awaitNoConnections(Duration timeout) {
        long deadlineNanos = System.nanoTime() + timeout.toNanos();
        while (!context.sessions().list().isEmpty() && deadlineNanos - System.nanoTime() > 0) {
            Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(10));
        }
        return context.sessions().list().isEmpty();
    }

    /** Closes all connections, which rolls back their transactions. */
    @Override
    public void close() {
        draining = true;
        closeQuietly(listener);
        context.sessions().list().forEach(connection -> connection.terminate(threads));
        awaitNoConnections(CLOSE_TIMEOUT);
        maintenance.shutdownNow();
        loopGroup.shutdownGracefully(0, 1, TimeUnit.SECONDS).awaitUninterruptibly();
        threads.shutdown();
        context.accounts().close();
    }

    private static void closeQuietly(@Nullable Closeable channel) {
        try {
            Closeables.close(channel, true);
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
    }
}
