package io.ringshift.proxy;

import io.netty.handler.ssl.SslContext;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Map;

/**
 * The configuration of a proxy.
 *
 * @param tls the server's certificate
 * @param driverOptions the options of the driver's URL, which apply to each account
 */
public record ProxySettings(
        InetSocketAddress address,
        SslContext tls,
        int maxConnections,
        int maxUserConnections,
        Map<String, String> driverOptions,
        Timeouts timeouts) {
    public static final int DEFAULT_PORT = 3307;
    public static final int DEFAULT_MAX_CONNECTIONS = 10_000;

    /**
     * The proxy's own time limits.
     *
     * @param login how long a client may take to log in
     * @param drain how long open transactions may continue after {@link ProxyServer#drain} is called
     * @param loginCheckInterval how often the home shard is asked whether a password is still valid
     */
    public record Timeouts(Duration login, Duration drain, Duration loginCheckInterval) {
        public static final Timeouts DEFAULT =
                new Timeouts(Duration.ofSeconds(10), Duration.ofSeconds(30), Duration.ofSeconds(20));
    }

    public ProxySettings {
        driverOptions = Map.copyOf(driverOptions);
        if (address.isUnresolved()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT, "Cannot resolve the host " + address.getHostString() + " of --listen.");
        }
    }

    public static ProxySettings createDefault(InetSocketAddress address, SslContext tls) {
        return new ProxySettings(
                address,
                tls,
                DEFAULT_MAX_CONNECTIONS,
                getDefaultMaxUserConnections(DEFAULT_MAX_CONNECTIONS),
                Map.of(),
                Timeouts.DEFAULT);
    }

    /** Leaves a fifth of the connections to the other accounts. */
    public static int getDefaultMaxUserConnections(int maxConnections) {
        return maxConnections - maxConnections / 5;
    }

    /** Also of a client on this machine, which may be a load balancer that relays others. */
    boolean requiresTls() {
        return !address.getAddress().isLoopbackAddress();
    }
}
