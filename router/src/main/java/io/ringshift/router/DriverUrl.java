package io.ringshift.router;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.collect.Sets;
import com.google.common.primitives.Ints;
import io.ringshift.cluster.ClientSettings;
import io.ringshift.cluster.ReplicaSelector;
import io.ringshift.mysql.Credentials;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.execute.Router;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.transaction.CommitMode;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ZooKeeperAccess;
import io.ringshift.router.jdbc.RoutedConnection;
import java.net.URLDecoder;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A parsed {@code jdbc:ringshift://HOST:PORT[,…]/CLUSTER[?OPTION=VALUE&…]} URL, merged with its connection properties.
 *
 * @param options all options except the user and password
 */
public record DriverUrl(String zooKeeper, String cluster, Credentials login, Map<String, String> options) {
    static final String PREFIX = "jdbc:ringshift:";

    private static final Pattern URL_PATTERN =
            Pattern.compile("(?i)jdbc:ringshift://([^/?@]+)(?:/([^/?]*))?(?:\\?(.*))?");
    private static final Pattern DURATION_PATTERN = Pattern.compile("(\\d{1,9})(ms|s)");
    private static final Set<String> RINGSHIFT_OPTIONS = Set.of(
            "poolSize",
            "poolWait",
            "longestHold",
            "commit",
            "gatherMiB",
            "zone",
            "replicaLag",
            "slowStatement",
            "zkLoginEnv",
            "zkLoginFile",
            "zkCa",
            "zkKey");
    private static final Map<String, String> DEFAULTS = Map.of(
            "useLocalSessionState",
            "true",
            "cachePrepStmts",
            "true",
            "prepStmtCacheSize",
            "256",
            "prepStmtCacheSqlLimit",
            "4096");

    /** Rows outlive their connection and are merged as text, so the options for other fetch modes are overridden. */
    private static final Map<String, String> FORCED_OPTIONS = Map.of(
            "useServerPrepStmts",
            "false",
            "useCursorFetch",
            "false",
            "defaultFetchSize",
            "0",
            "emulateLocators",
            "false",
            // Otherwise each streamed result would cost two more round trips, to set net_write_timeout and to reset it.
            "netTimeoutForStreamingResults",
            "0");

    /** Creates the URL of a tool, which reads only primaries and passes its credentials to {@link #open(Function, ZooKeeperAccess)}. */
    public static DriverUrl ofTool(RingStore store, boolean bestEffort) {
        Map<String, String> options = Map.of(
                "tinyInt1isBit", "false",
                "slowStatement", "0s",
                "commit", bestEffort ? "best-effort" : "atomic");
        return new DriverUrl(store.address(), store.cluster(), new Credentials("", ""), options);
    }

    /** Error messages omit {@code url}, which may contain a password. */
    static DriverUrl parse(String url, Properties properties) {
        Matcher parts = URL_PATTERN.matcher(url.strip());
        if (!parts.matches()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Invalid JDBC URL: expected the form"
                            + " jdbc:ringshift://ZOOKEEPER:PORT[,...]/CLUSTER[?OPTION=VALUE&...].");
        }
        Map<String, String> options = parseOptions(Objects.requireNonNullElse(parts.group(3), ""));
        properties.stringPropertyNames().forEach(name -> options.put(name, properties.getProperty(name)));
        String user = options.remove("user");
        String password = options.remove("password");
        if (user == null || user.isEmpty()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The property user is missing. Set it to the application's MySQL user.");
        }
        String cluster = parts.group(2) == null || parts.group(2).isEmpty() ? "default" : parts.group(2);
        return new DriverUrl(
                parts.group(1), cluster, new Credentials(user, Objects.requireNonNullElse(password, "")), options);
    }

    private static Map<String, String> parseOptions(String query) {
        Map<String, String> options = new TreeMap<>();
        for (String option : Splitter.on('&').omitEmptyStrings().split(query)) {
            List<String> pair = Splitter.on('=').limit(2).splitToList(option);
            options.put(decode(pair.get(0)), pair.size() == 2 ? decode(pair.get(1)) : "");
        }
        return options;
    }

    /** Parses and validates the query of a URL that may have only the options which configure routing and pools. */
    public static Map<String, String> parseRoutingOptions(String query) {
        Map<String, String> options = parseOptions(query);
        Set<String> allowedNames = new TreeSet<>(Sets.filter(RINGSHIFT_OPTIONS, name -> !name.startsWith("zk")));
        if (!allowedNames.containsAll(options.keySet())) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Unknown option. The options are " + String.join(", ", allowedNames) + ".");
        }
        DriverUrl url = new DriverUrl("", "", new Credentials("", ""), options);
        url.createClientSettings(shard -> url.login);
        url.createRouterOptions();
        return options;
    }

    private static String decode(String text) {
        try {
            return URLDecoder.decode(text, UTF_8);
        } catch (IllegalArgumentException e) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "An option in the URL has an invalid percent-encoding. Write a literal % as %25.");
        }
    }

    /** Omits the options, some of which are secrets. */
    @Override
    public String toString() {
        return PREFIX + "//" + zooKeeper + "/" + cluster;
    }

    Router open() throws SQLException {
        return open(
                shard -> login,
                ZooKeeperAccess.of(
                        System.getenv(),
                        options.get("zkLoginEnv"),
                        options.get("zkLoginFile"),
                        options.get("zkCa"),
                        options.get("zkKey")));
    }

    /** Opens a router with per-shard credentials from {@code logins}. */
    public Router open(Function<Shard, Credentials> logins, ZooKeeperAccess access) throws SQLException {
        return open(logins, () -> RingStore.connect(zooKeeper, cluster, access));
    }

    /** Opens a router for this URL's login that shares the ZooKeeper session of {@code store}. */
    public Router open(RingStore store) throws SQLException {
        return open(shard -> login, store::retain);
    }

    private Router open(Function<Shard, Credentials> logins, Supplier<RingStore> storeOpener) throws SQLException {
        try {
            return Router.open(
                    storeOpener, createClientSettings(logins), createRouterOptions(), router -> () -> connect(router));
        } catch (QueryException e) {
            throw JdbcErrors.toSqlException(e);
        }
    }

    private ClientSettings createClientSettings(Function<Shard, Credentials> logins) {
        Map<String, String> connectorOptions = new HashMap<>(DEFAULTS);
        connectorOptions.putAll(options);
        connectorOptions.putAll(FORCED_OPTIONS);
        connectorOptions.keySet().removeAll(RINGSHIFT_OPTIONS);
        // Merging needs each column's own collation, and a shard must wait while the others' rows come first.
        connectorOptions.remove("characterSetResults");
        connectorOptions.merge(
                "sessionVariables",
                "net_write_timeout=600",
                (userValue, defaultVariables) -> defaultVariables + "," + userValue);
        return new ClientSettings(
                logins,
                getIntOption("poolSize", ClientSettings.DEFAULT_POOL_SIZE, 10_000),
                getDurationOption("poolWait", ClientSettings.DEFAULT_POOL_TIMEOUT),
                getDurationOption("longestHold", ClientSettings.DEFAULT_BUFFER_TIMEOUT),
                connectorOptions);
    }

    private Router.Options createRouterOptions() {
        CommitMode commitMode = Arrays.stream(CommitMode.values())
                .filter(mode -> mode.getOptionValue().equals(options.getOrDefault("commit", "atomic")))
                .findFirst()
                .orElseThrow(() -> RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT, "The option commit must be atomic, single-key or best-effort."));
        return new Router.Options(
                commitMode,
                getIntOption("gatherMiB", 16, 512),
                new ReplicaSelector.Preference(
                        options.getOrDefault("zone", ""), getDurationOption("replicaLag", Duration.ZERO)),
                getDurationOption("slowStatement", Duration.ofSeconds(1)));
    }

    /** Opens a connection that does not retain {@code router}; the caller must close the router. */
    public RoutedConnection connect(Router router) {
        return new RoutedConnection(router, toString(), () -> {}, () -> () -> {});
    }

    private int getIntOption(String option, int defaultValue, int maxValue) {
        Integer value = Ints.tryParse(options.getOrDefault(option, String.valueOf(defaultValue)));
        if (value == null || value < 1 || value > maxValue) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The option " + option + " must be a number from 1 to " + maxValue + ".");
        }
        return value;
    }

    private Duration getDurationOption(String option, Duration defaultValue) {
        String value = options.get(option);
        if (value == null) {
            return defaultValue;
        }
        Matcher parts = DURATION_PATTERN.matcher(value);
        if (!parts.matches()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT, "The option " + option + " must be a duration such as 500ms or 10s.");
        }
        return Duration.ofMillis(
                Long.parseLong(parts.group(1)) * (parts.group(2).equals("s") ? 1000 : 1));
    }
}
