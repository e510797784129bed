package io.ringshift.proxy;

import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.ringshift.router.DifferentialFixture;
import io.ringshift.sandbox.SelfSignedCertificate;
import io.ringshift.sandbox.SharedServers;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.function.UnaryOperator;
import javax.net.ssl.SSLException;

/** A proxy in this process, in front of the three shards of a {@link DifferentialFixture}. */
final class ProxyFixture implements AutoCloseable {
    /** For 127.0.0.1. Its key is beside it, in {@code key.pem}. */
    static final Path CERTIFICATE = SelfSignedCertificate.create();

    static final SslContext TLS = loadTls();

    final DifferentialFixture cluster;
    final ProxyServer proxy;
    final String user = SharedServers.mysql(0).user();
    final String password = SharedServers.mysql(0).password();

    ProxyFixture() {
        this(new DifferentialFixture(DifferentialFixture.State.SPLIT, true), UnaryOperator.identity());
    }

    /** Closes {@code cluster} when it is closed. */
    ProxyFixture(DifferentialFixture cluster, UnaryOperator<ProxySettings> configurer) {
        this.cluster = cluster;
        this.proxy = ProxyServer.start(
                cluster.store,
                configurer.apply(
                        ProxySettings.createDefault(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), TLS)));
    }

    private static SslContext loadTls() {
        try {
            return SslContextBuilder.forServer(
                            CERTIFICATE.toFile(),
                            CERTIFICATE.resolveSibling("key.pem").toFile())
                    .build();
        } catch (SSLException e) {
            throw new UncheckedIOException(e);
        }
    }

    int getPort() {
        return proxy.getAddress().getPort();
    }

    /** {@code options} are Connector/J's, with the leading {@code ?}. */
    String getUrl(String options) {
        return "jdbc:mysql://127.0.0.1:" + getPort() + "/" + cluster.database + options;
    }

    Connection connect(String options) throws SQLException {
        return DriverManager.getConnection(getUrl(options), user, password);
    }

    @Override
    public void close() {
        proxy.close();
        cluster.close();
    }
}
