package io.ringshift.proxy.login;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ConnectionFactory;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.Grants;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.text.CharacterSets;
import io.ringshift.query.wire.MalformedPacketException;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import org.jspecify.annotations.Nullable;

/** The home shard's server, which judges logins, and whose version and character sets the proxy presents as its own. */
public final class HomeServer {
    public static final int PROTOCOL_VERSION = 10;

    private static final int TIMEOUT_MILLIS = 4000;
    private static final int UTF8MB4_COLLATION_ID = 255;

    /** The length of the connection ID, the start of the nonce, a filler and the lower capabilities. */
    private static final int LENGTH_BEFORE_COLLATION = 4 + 8 + 1 + 2;

    private final RingStore store;
    private final SerialAttempts greetingAttempts = new SerialAttempts();
    private volatile Topology topology;
    private volatile @Nullable Greeting greeting;
    private volatile @Nullable CharacterSets characterSets;

    /** What a server tells a client before the login. Clients adapt their SQL to {@code version}. */
    public record Greeting(String version, int collationId) {}

    public HomeServer(RingStore store) {
        this.store = store;
        this.topology = store.read();
    }

    /** Follows a change of the home shard's address. Throws if ZooKeeper is unavailable. */
    public void refreshAddress() {
        topology = store.read();
    }

    /** Returns the number of shards as of the last {@link #refreshAddress}. */
    public int getShardCount() {
        return topology.getShards().size();
    }

    /** Returns the server's greeting, which it reads at the first call. */
    public Greeting getGreeting() throws QueryException {
        Greeting known = greeting;
        return known != null ? known : greetingAttempts.run(this::readGreeting);
    }

    /** Only once, because a server blocks a host that abandons {@code max_connect_errors} logins in a row. */
    private Greeting readGreeting() throws QueryException {
        Greeting known = greeting;
        if (known != null) {
            return known;
        }
        Shard shard = topology.getHomeShard();
        MysqlUrl url = MysqlUrl.parse(shard.url());
        try (Socket socket = new Socket()) {
            socket.connect(new InetSocketAddress(url.host(), url.port()), TIMEOUT_MILLIS);
            socket.setSoTimeout(TIMEOUT_MILLIS);
            PayloadReader packet = new PacketStream(socket.getInputStream(), socket.getOutputStream(), 1024)
                    .readPacket(length -> false);
            if (packet == null || packet.readByte() != PROTOCOL_VERSION) {
                throw new IOException("it has refused the connection, or is not a MySQL server");
            }
            String version = new String(packet.readNullTerminatedBytes(), UTF_8);
            packet.skip(LENGTH_BEFORE_COLLATION);
            known = new Greeting(version, packet.readByte());
            greeting = known;
            return known;
        } catch (IOException | MalformedPacketException e) {
            throw new QueryException(
                    QueryException.Kind.TRANSIENT,
                    AdminConnectionPool.describe(shard) + " is unavailable: " + e.getMessage(),
                    e);
        }
    }

    /** Returns the server's character sets. A login must have succeeded. */
    public CharacterSets getCharacterSets() {
        return Objects.requireNonNull(characterSets);
    }

    /**
     * Logs in, and returns the account that the server has selected.
     *
     * @throws MysqlException if the server denies the login or is unavailable
     */
    AccountIdentity logIn(Credentials credentials) {
        Shard shard = topology.getHomeShard();
        String label = AdminConnectionPool.describe(shard);
        try (AdminConnection server = AdminConnection.wrap(
                label,
                ConnectionFactory.open(MysqlUrl.parse(shard.url()).withoutDatabase(), credentials, new Properties()))) {
            List<String> row = server.queryTextRows(
                            "SELECT CURRENT_USER(), VERSION(), id FROM information_schema.collations WHERE collation_name = @@global.collation_server")
                    .get(0);
            int collationId = Integer.parseInt(row.get(2));
            if (characterSets == null) {
                characterSets = CharacterSets.read(server);
            }
            // The greeting has one byte for the collation, and a truncated ID would denote another character set.
            greeting = new Greeting(row.get(1), collationId <= 0xff ? collationId : UTF8MB4_COLLATION_ID);
            Grants grants = Grants.ofCurrentUser(server, "");
            return new AccountIdentity(
                    new HostPattern(row.get(0).substring(row.get(0).lastIndexOf('@') + 1)),
                    grants.hasGlobalPrivilege("PROCESS"),
                    grants.hasGlobalPrivilege("CONNECTION_ADMIN", "SUPER"));
        } catch (SQLException e) {
            throw new MysqlException(label, e);
        }
    }
}
