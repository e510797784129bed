package io.ringshift.migrator;

import static org.awaitility.Awaitility.await;

import io.netty.handler.ssl.SslContextBuilder;
import io.ringshift.proxy.ProxyServer;
import io.ringshift.proxy.ProxySettings;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.PortAllocator;
import io.ringshift.sandbox.SelfSignedCertificate;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;

/** ringshift's MySQL proxy in a JVM of its own, which keeps its port when it is restarted. */
final class ProxyProcess implements AutoCloseable {
    /** The connection attribute by which a {@link FaultyTcpProxy} recognizes the connections of a marked proxy. */
    static final String MARKER = "marked_proxy";

    private static final String STARTED = "STARTED";

    final RestartableJvm jvm;
    private final int port = PortAllocator.findFreePort();
    private final String database;
    private final Semaphore starts = new Semaphore(0);

    /** {@code certificate} is from {@link SelfSignedCertificate}. */
    ProxyProcess(TestCluster cluster, Path certificate, boolean isMarked, Consumer<String> log) {
        this.database = cluster.database;
        this.jvm = new RestartableJvm(
                () -> ShopProcess.createJvmBuilder(
                        ProxyProcess.class,
                        cluster.zooKeeper,
                        cluster.name,
                        String.valueOf(port),
                        certificate.toString(),
                        String.valueOf(isMarked)),
                line -> {
                    if (line.equals(STARTED)) {
                        starts.release();
                    } else {
                        log.accept("proxy " + port + ": " + line);
                    }
                });
    }

    /** Returns once the JVM that was started last accepts clients. */
    void awaitStart() {
        await().atMost(FaultInjectionFixture.TIMEOUT).until(starts::tryAcquire);
    }

    /** Returns the URL for Connector/J. */
    String getUrl() {
        return "jdbc:mysql://127.0.0.1:" + port + "/" + database;
    }

    @Override
    public void close() {
        jvm.close();
    }

    public static void main(String[] arguments) throws IOException {
        Path certificate = Path.of(arguments[3]);
        ProxyServer.start(
                RingStore.connect(arguments[0], arguments[1]),
                new ProxySettings(
                        new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[2])),
                        SslContextBuilder.forServer(
                                        certificate.toFile(),
                                        certificate.resolveSibling("key.pem").toFile())
                                .build(),
                        ProxySettings.DEFAULT_MAX_CONNECTIONS,
                        ProxySettings.DEFAULT_MAX_CONNECTIONS,
                        Boolean.parseBoolean(arguments[4]) ? Map.of("connectionAttributes", MARKER + ":1") : Map.of(),
                        ProxySettings.Timeouts.DEFAULT));
        System.out.println(STARTED);
        RestartableJvm.exitWithParent();
    }
}
