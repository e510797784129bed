package io.ringshift.ring;

import com.google.common.base.Splitter;
import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.zookeeper.client.ZKClientConfig;
import org.jspecify.annotations.Nullable;

/**
 * The login and TLS configuration with which a process connects to ZooKeeper.
 *
 * @param ca a PEM file of the CA certificates that sign ZooKeeper's certificates, which enables TLS; or
 *     {@link #PLAIN_TEXT}
 * @param key a PEM file with this process's private key and certificate, for servers that require one
 */
public record ZooKeeperAccess(
        @Nullable ZooKeeperLogin login,
        @Nullable String ca,
        @Nullable String key) {
    public static final ZooKeeperAccess ANONYMOUS = new ZooKeeperAccess(null, null, null);

    /** Value of {@code ca} that permits sending the login unencrypted. */
    public static final String PLAIN_TEXT = "none";

    private static final String LOGIN_VARIABLE = "RINGSHIFT_ZK_LOGIN";

    public ZooKeeperAccess {
        if (key != null && (ca == null || ca.equals(PLAIN_TEXT))) {
            throw RingshiftException.usage(
                    ErrorCode.TLS_ERROR,
                    "A client certificate for ZooKeeper requires TLS. Also specify the CA certificates, in"
                            + " RINGSHIFT_ZK_CA or the driver's zkCa.");
        }
    }

    /** What {@code RINGSHIFT_ZK_LOGIN}, {@code _LOGIN_FILE}, {@code _CA} and {@code _KEY} say. */
    public static ZooKeeperAccess of(Map<String, String> environment) {
        return of(
                environment,
                getVariable(environment, LOGIN_VARIABLE) == null ? null : LOGIN_VARIABLE,
                getVariable(environment, "RINGSHIFT_ZK_LOGIN_FILE"),
                getVariable(environment, "RINGSHIFT_ZK_CA"),
                getVariable(environment, "RINGSHIFT_ZK_KEY"));
    }

    /** With the login from a variable or a file, if either is named. */
    public static ZooKeeperAccess of(
            Map<String, String> environment,
            @Nullable String loginVariable,
            @Nullable String loginFile,
            @Nullable String ca,
            @Nullable String key) {
        if (loginVariable == null) {
            return new ZooKeeperAccess(loginFile == null ? null : ZooKeeperLogin.read(Path.of(loginFile)), ca, key);
        }
        if (!loginVariable.matches("\\w+")) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Specify the name of the variable that contains the ZooKeeper login, not the login.");
        }
        if (loginFile != null) {
            throw RingshiftException.usage(
                    ErrorCode.CONFLICTING_OPTIONS,
                    "Both a variable and a file are specified for the ZooKeeper login. Specify only one.");
        }
        String text = environment.getOrDefault(loginVariable, "");
        return new ZooKeeperAccess(ZooKeeperLogin.parse(text, "The variable " + loginVariable), ca, key);
    }

    private static @Nullable String getVariable(Map<String, String> environment, String name) {
        String value = environment.getOrDefault(name, "").strip();
        return value.isEmpty() ? null : value;
    }

    boolean usesTls() {
        return ca != null && !ca.equals(PLAIN_TEXT);
    }

    void configure(CuratorFrameworkFactory.Builder client, String address) {
        if (login != null) {
            if (ca == null && !isLoopback(address)) {
                throw RingshiftException.usage(
                        ErrorCode.TLS_ERROR,
                        "Without TLS, the login would be sent to ZooKeeper at " + address
                                + " in plain text. Specify its CA certificates in RINGSHIFT_ZK_CA or the driver's zkCa,"
                                + " or set that to 'none' if the network is trusted.");
            }
            client.authorization("digest", login.getCredentials());
        }
        if (ca != null && usesTls()) {
            ZKClientConfig tls = new ZKClientConfig();
            tls.setProperty(ZKClientConfig.SECURE_CLIENT, "true");
            tls.setProperty(ZKClientConfig.ZOOKEEPER_CLIENT_CNXN_SOCKET, "org.apache.zookeeper.ClientCnxnSocketNetty");
            tls.setProperty("zookeeper.ssl.hostnameVerification", "true");
            configurePemStore(tls, "trustStore", ca);
            if (key != null) {
                configurePemStore(tls, "keyStore", key);
            }
            client.zkClientConfig(tls);
        }
    }

    /** Returns whether every server in the comma-separated {@code address} is on this machine's loopback interface. */
    public static boolean isLoopback(String address) {
        return Splitter.on(',').splitToStream(address).allMatch(ZooKeeperAccess::isLoopbackServer);
    }

    private static boolean isLoopbackServer(String server) {
        String host = HostAndPort.fromString(server).getHost();
        return host.equalsIgnoreCase("localhost")
                || (InetAddresses.isInetAddress(host)
                        && InetAddresses.forString(host).isLoopbackAddress());
    }

    private static void configurePemStore(ZKClientConfig tls, String store, String file) {
        if (!Files.isReadable(Path.of(file))) {
            throw RingshiftException.usage(
                    ErrorCode.TLS_ERROR,
                    "The file " + file + ", for TLS to ZooKeeper, cannot be read. Check its path and owner.");
        }
        tls.setProperty("zookeeper.ssl." + store + ".location", file);
        tls.setProperty("zookeeper.ssl." + store + ".type", "PEM");
    }
}
