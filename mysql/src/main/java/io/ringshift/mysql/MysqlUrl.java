package io.ringshift.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URL;
import java.net.URLDecoder;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A parsed database URL: {@code mysql://USER@HOST[:PORT]/DATABASE[?sslMode=MODE][&sslCa=FILE]}. */
public record MysqlUrl(String user, String host, int port, String database, TlsConfig tls) {
    private static final int DEFAULT_PORT = 3306;
    private static final int CONNECT_TIMEOUT_MILLIS = 4000;
    private static final Pattern WITH_PASSWORD = Pattern.compile("(?is).*(://[^/@:]*:.*@|[?&]password=).*");
    private static final Pattern URL = Pattern.compile("(?i)mysql://(?<user>[^/@:?]+)@"
            + "(?<host>[\\w.-]+|\\[[0-9a-f:.]+])(?::(?<port>[0-9]{1,5}))?"
            + "/(?<database>[^/?&]+)(?=\\?|$)"
            // Each option at most once, or a second sslMode could undo the first.
            + "(?:[?&](?:ssl-?mode=(?<ssl>\\w+)(?!.*[?&]ssl-?mode=)|ssl-?ca=(?<ca>[^&?]+)(?!.*[?&]ssl-?ca=)))*");

    /** Throws {@link IllegalArgumentException}, with a message that never repeats the URL, for any other form. */
    public static MysqlUrl parse(String url) {
        if (containsPassword(url)) {
            throw new IllegalArgumentException(
                    "A shard's URL is stored in ZooKeeper, so it must not contain a password."
                            + " Set RINGSHIFT_PASSWORD, or use --password-env or --password-file.");
        }
        Matcher parts = URL.matcher(url.strip());
        if (!parts.matches()) {
            throw new IllegalArgumentException(
                    "A MySQL URL has the form mysql://USER@HOST[:PORT]/DATABASE[?sslMode=MODE][&sslCa=FILE].");
        }
        int port = parts.group("port") == null ? DEFAULT_PORT : Integer.parseInt(parts.group("port"));
        if (port < 1 || port > 65_535) {
            throw new IllegalArgumentException("The port must be from 1 to 65535 (was " + port + ").");
        }
        TlsConfig tls = TlsConfig.of(parts.group("ssl"), parts.group("ca") == null ? null : decode(parts.group("ca")));
        return new MysqlUrl(
                decode(parts.group("user")), parts.group("host"), port, decode(parts.group("database")), tls);
    }

    public static boolean containsPassword(String url) {
        return WITH_PASSWORD.matcher(url).matches();
    }

    private static String decode(String part) {
        return URLDecoder.decode(part.replace("+", "%2B"), UTF_8);
    }

    /** The same server, with no database chosen. */
    public MysqlUrl withoutDatabase() {
        return new MysqlUrl(user, host, port, "", tls);
    }

    public String getAddress() {
        return host + ":" + port;
    }

    String toJdbcUrl() {
        return "jdbc:mysql://" + getAddress() + "/";
    }

    Properties toProperties(Credentials login) {
        Properties properties = new Properties();
        properties.setProperty("user", login.user());
        properties.setProperty("password", login.password());
        properties.setProperty("dbname", database);
        properties.setProperty("connectTimeout", String.valueOf(CONNECT_TIMEOUT_MILLIS));
        // Bounds the handshake with a server that accepts the connection and never responds. It is cleared once
        // connected.
        properties.setProperty("socketTimeout", String.valueOf(CONNECT_TIMEOUT_MILLIS));
        return properties;
    }
}
