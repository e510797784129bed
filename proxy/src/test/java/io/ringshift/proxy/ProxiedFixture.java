package io.ringshift.proxy;

import com.google.common.base.Splitter;
import com.mysql.cj.exceptions.ExceptionInterceptor;
import com.mysql.cj.log.Log;
import io.ringshift.ring.RingStore;
import io.ringshift.router.DifferentialFixture;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;

/** A fixture whose "driver" connections are Connector/J connections to a proxy, in one protocol. */
final class ProxiedFixture extends DifferentialFixture {

    /** Those options of the suites' URLs that configure the proxy. Connector/J ignores them. */
    private static final Set<String> ROUTING_OPTIONS = Set.of("commit", "gatherMiB");

    private final String clientOptions;
    private final Map<Map<String, String>, ProxyServer> proxiesByOptions = new HashMap<>();

    /** Gives a rejection the exception class that it has in the driver. */
    public static final class RejectionInterceptor implements ExceptionInterceptor {
        private static final int ER_NOT_SUPPORTED_YET = 1235;

        @Override
        public ExceptionInterceptor init(Properties properties, Log log) {
            return this;
        }

        @Override
        public Exception interceptException(Exception error) {
            // Only the message tells a server's own error 1235 from a rejection.
            return error instanceof SQLException cause
                            && cause.getErrorCode() == ER_NOT_SUPPORTED_YET
                            && !String.valueOf(cause.getMessage()).startsWith("This version of MySQL")
                    ? new SQLFeatureNotSupportedException(cause.getMessage(), "0A000", ER_NOT_SUPPORTED_YET)
                    : null;
        }

        @Override
        public void destroy() {}
    }

    /** {@code clientOptions} are Connector/J's, for the connections to the proxy and to the reference database. */
    ProxiedFixture(State state, boolean outbox, String clientOptions) {
        super(state, outbox);
        this.clientOptions = clientOptions;
    }

    @Override
    public String getUrl(String options) {
        Map<String, String> routingOptions = new HashMap<>();
        for (String option : Splitter.onPattern("[?&]").omitEmptyStrings().split(options)) {
            String name = option.substring(0, option.indexOf('='));
            if (ROUTING_OPTIONS.contains(name)) {
                routingOptions.put(name, option.substring(name.length() + 1));
            }
        }
        ProxyServer proxy = proxiesByOptions.computeIfAbsent(routingOptions, key -> startProxy(store, key));
        return "jdbc:mysql://127.0.0.1:" + proxy.getAddress().getPort() + "/" + database + addClientOptions(options)
                + "&exceptionInterceptors=" + RejectionInterceptor.class.getName();
    }

    static ProxyServer startProxy(RingStore store, Map<String, String> routingOptions) {
        ProxySettings defaults = ProxySettings.createDefault(
                new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), ProxyFixture.TLS);
        return ProxyServer.start(
                store,
                new ProxySettings(
                        defaults.address(),
                        defaults.tls(),
                        defaults.maxConnections(),
                        defaults.maxUserConnections(),
                        routingOptions,
                        defaults.timeouts()));
    }

    private String addClientOptions(String options) {
        return (options.isEmpty() ? "?" : options + "&") + clientOptions;
    }

    @Override
    public Connection connectReference(String options) throws SQLException {
        return super.connectReference(addClientOptions(options));
    }

    @Override
    public void close() {
        proxiesByOptions.values().forEach(ProxyServer::close);
        super.close();
    }
}
