package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;

import java.io.File;
import java.io.IOException;
import java.net.BindException;
import java.util.Collections;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.apache.zookeeper.server.ContainerManager;
import org.apache.zookeeper.server.NIOServerCnxnFactory;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;
import org.jspecify.annotations.Nullable;

/**
 * A real, temporary ZooKeeper server inside this JVM, on loopback. It accepts session timeouts from 0.2 s to 2 minutes.
 */
public final class EmbeddedZooKeeper implements AutoCloseable {
    private static final int TICK_MILLIS = 100;
    private static final int MAX_SESSION_MILLIS = 120_000;

    private final TempProcessDirectory tempDirectory;
    private int port = PortAllocator.findFreePort();
    private @Nullable Server server;

    private EmbeddedZooKeeper(TempProcessDirectory tempDirectory) {
        this.tempDirectory = tempDirectory;
    }

    public static EmbeddedZooKeeper start() {
        return callUnchecked("start ZooKeeper", () -> {
            EmbeddedZooKeeper zooKeeper = new EmbeddedZooKeeper(new TempProcessDirectory("zookeeper"));
            while (true) {
                try {
                    return zooKeeper.startServer();
                } catch (BindException portInUse) {
                    zooKeeper.port = PortAllocator.findFreePort();
                }
            }
        });
    }

    private synchronized EmbeddedZooKeeper startServer() throws IOException, InterruptedException {
        ServerCnxnFactory connections = new NIOServerCnxnFactory();
        connections.configure(PortAllocator.toLoopbackAddress(port), 0);
        Server started = new Server(tempDirectory.resolve("data").toFile());
        connections.startup(started);
        started.startContainerManager();
        server = started;
        return this;
    }

    public String connectString() {
        return PortAllocator.LOOPBACK + ":" + port;
    }

    /** Stops serving, and keeps the data and the sessions. */
    public synchronized void stop() {
        Server running = server;
        server = null;
        if (running != null) {
            callUnchecked("stop ZooKeeper", running::halt);
        }
    }

    /** Serves again on the same port and data, after stopping if it still runs. */
    public synchronized void restart() {
        stop();
        callUnchecked("restart ZooKeeper on port " + port, this::startServer);
    }

    /** Serves again on the same port with no data, as after the loss of every disk. */
    public synchronized void wipe() {
        stop();
        callUnchecked("wipe ZooKeeper", () -> {
            PrivateFiles.deleteTree(tempDirectory.resolve("data"));
            return startServer();
        });
    }

    /** Expires every client's session, and returns when their ephemeral nodes are gone. */
    public synchronized void expireSessions() {
        Server running = server;
        if (running == null) {
            throw new SandboxException("cannot expire sessions while ZooKeeper is stopped; restart it first");
        }
        callUnchecked("expire ZooKeeper's sessions", running::expireAllSessions);
    }

    @Override
    public synchronized void close() {
        stop();
        tempDirectory.close();
    }

    private static final class Server extends ZooKeeperServer {
        private @Nullable ContainerManager containers;

        Server(File data) throws IOException {
            super(data, data, TICK_MILLIS);
            setMaxSessionTimeout(MAX_SESSION_MILLIS);
        }

        /** A stand-alone server deletes empty container nodes; an embedded one does only when it is set up to. */
        void startContainerManager() {
            containers = new ContainerManager(getZKDatabase(), firstProcessor, 60_000, 10_000);
            containers.start();
        }

        Set<Long> expireAllSessions() throws InterruptedException {
            Set<Long> sessions = Set.copyOf(getSessionTracker().globalSessions());
            sessions.forEach(this::closeSession);
            long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(30);
            while (!Collections.disjoint(sessions, getSessionTracker().globalSessions())
                    || !Collections.disjoint(sessions, getZKDatabase().getSessions())) {
                if (System.nanoTime() - deadline > 0) {
                    throw new SandboxException("ZooKeeper did not expire its sessions within 30 s");
                }
                Thread.sleep(5);
            }
            return sessions;
        }

        Server halt() throws IOException, InterruptedException {
            if (containers != null) {
                containers.stop();
            }
            ServerCnxnFactory connections = getServerCnxnFactory();
            connections.shutdown();
            connections.join();
            getTxnLogFactory().close();
            return this;
        }
    }
}
