package io.ringshift.cluster;

import io.ringshift.mysql.Credentials;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/**
 * How a client connects to the shards.
 *
 * @param poolSize the connection limit for each server, to which every shard on it but the first adds one. Transactions
 *     that hold connections and need more may exceed it by a bounded number.
 * @param poolTimeout how long a statement waits for one of them
 * @param bufferTimeout how long a statement waits on frozen slots, which only a ZooKeeper outage makes it do for long
 * @param connectorOptions Connector/J properties
 */
public record ClientSettings(
        Function<Shard, Credentials> logins,
        int poolSize,
        Duration poolTimeout,
        Duration bufferTimeout,
        Map<String, String> connectorOptions) {
    public static final int DEFAULT_POOL_SIZE = 32;
    public static final Duration DEFAULT_POOL_TIMEOUT = Duration.ofSeconds(10);
    public static final Duration DEFAULT_BUFFER_TIMEOUT = Duration.ofSeconds(60);

    /**
     * Each of these options would let a statement run on a connection, server or database that the barrier does not
     * track.
     */
    private static final Set<String> FORBIDDEN_OPTIONS = Set.of(
            "autoreconnect",
            "autoreconnectforpools",
            "useconfigs",
            "dnssrv",
            "host",
            "port",
            "dbname",
            "propertiestransform");

    public ClientSettings {
        connectorOptions = Map.copyOf(connectorOptions);
        connectorOptions.forEach((name, value) -> {
            if (FORBIDDEN_OPTIONS.contains(name.toLowerCase(Locale.ROOT)) && !value.equalsIgnoreCase("false")) {
                throw RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT,
                        "The option " + name
                                + " would let a statement run on a connection that a rebalance cannot fence. Remove"
                                + " it; lost connections are replaced without it.");
            }
        });
        if (poolSize < 1 || poolTimeout.toMillis() < 250 || bufferTimeout.isNegative()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Invalid pool settings: poolSize must be at least 1 (was " + poolSize
                            + "), poolWait at least 250 ms (was " + poolTimeout.toMillis()
                            + " ms), and longestHold non-negative (was " + bufferTimeout.toMillis() + " ms).");
        }
    }

    /** Returns these settings with {@code assignments} after those of the option {@code sessionVariables}. */
    public ClientSettings withSessionVariables(String assignments) {
        Map<String, String> options = new HashMap<>(connectorOptions);
        options.merge("sessionVariables", assignments, (configured, added) -> configured + "," + added);
        return new ClientSettings(logins, poolSize, poolTimeout, bufferTimeout, options);
    }

    public static ClientSettings defaults(Function<Shard, Credentials> logins) {
        return new ClientSettings(logins, DEFAULT_POOL_SIZE, DEFAULT_POOL_TIMEOUT, DEFAULT_BUFFER_TIMEOUT, Map.of());
    }
}
