package io.ringshift.mysql;

import com.mysql.cj.MysqlConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Makes TLS mandatory for a server that has offered it once, unless the URL has an explicit {@code sslMode}. A URL that
 * is stored gets {@code sslMode=REQUIRED}, which binds every process. For any other, each process remembers the address.
 */
public final class TlsPinning {
    private static final String REQUIRED_OPTION = "?sslMode=REQUIRED";
    private static final Set<String> ENCRYPTED_ADDRESSES = ConcurrentHashMap.newKeySet();

    private TlsPinning() {}

    /** Returns the TLS settings for a new connection to {@code endpoint}. */
    public static TlsConfig getEffectiveTls(MysqlUrl endpoint) {
        return endpoint.tls().isDefault() && ENCRYPTED_ADDRESSES.contains(endpoint.getAddress())
                ? TlsConfig.of("REQUIRED", null)
                : endpoint.tls();
    }

    static void recordConnection(MysqlUrl endpoint, Connection connection) throws SQLException {
        if (connection.unwrap(MysqlConnection.class).getSession().isSSLEstablished()) {
            recordEncryptedAddress(endpoint.getAddress());
        }
    }

    /** Remembers that the server at {@code address}, which is {@code HOST:PORT}, has offered TLS. */
    public static void recordEncryptedAddress(String address) {
        ENCRYPTED_ADDRESSES.add(address);
    }

    public static boolean hasOfferedTls(String address) {
        return ENCRYPTED_ADDRESSES.contains(address);
    }

    /** Returns the URL to store for {@code url}. This process must have connected to it. */
    public static String pinIfOffered(String url) {
        return ENCRYPTED_ADDRESSES.contains(MysqlUrl.parse(url).getAddress()) ? pin(url) : url;
    }

    /** Returns {@code url} with {@code sslMode=REQUIRED}, unless it has TLS options of its own. */
    private static String pin(String url) {
        return MysqlUrl.parse(url).tls().isDefault() ? url.strip() + REQUIRED_OPTION : url;
    }

    /** Returns whether {@code storedUrl} is {@code givenUrl}, with or without the option that pinning adds. */
    public static boolean matches(String storedUrl, String givenUrl) {
        return storedUrl.equals(givenUrl) || storedUrl.equals(givenUrl.strip() + REQUIRED_OPTION);
    }

    /**
     * Returns the URL to store when {@code newUrl} replaces {@code oldUrl}. If {@code oldUrl} required TLS, so does the
     * result, unless {@code newUrl} has TLS options of its own.
     */
    public static String pinReplacement(String oldUrl, String newUrl) {
        return isRequired(oldUrl) ? pin(newUrl) : pinIfOffered(newUrl);
    }

    public static boolean isRequired(String url) {
        return !Set.of("DISABLED", "PREFERRED")
                .contains(MysqlUrl.parse(url).tls().mode());
    }
}
