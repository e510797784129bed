package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Strings;
import io.ringshift.mysql.Credentials;
import io.ringshift.proxy.login.HomeServer;
import io.ringshift.proxy.login.Sha2Authentication;
import io.ringshift.proxy.socket.ClientSocket;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.PayloadWriter;
import io.ringshift.query.wire.ReplyCodes;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * The connection phase of one client.
 *
 * <ol>
 *   <li>Send the greeting, with the home shard's version and a nonce.
 *   <li>Read the response, after starting TLS if the client asks for it. Switch a client that has chosen another
 *       authentication plugin to {@code caching_sha2_password}.
 *   <li>If its scramble proves a password that the home shard has accepted, that is the password. Otherwise ask for the
 *       password itself, which the client sends inside TLS or encrypted with RSA.
 * </ol>
 */
final class Handshake {
    private static final int MAX_PACKET_LENGTH = 128 << 10;
    private static final int FIRST_NONCE_LENGTH = 8;
    private static final int AUTH_MORE_DATA = 1;
    private static final int REQUEST_PUBLIC_KEY = 2;
    private static final int FAST_AUTH_SUCCESS = 3;
    private static final int PERFORM_FULL_AUTH = 4;
    private static final int AUTH_SWITCH_REQUEST = 0xfe;

    private static final int FILLER_LENGTH = 23;

    private final ProxyContext context;
    private final ClientSocket socket;
    private final byte[] nonce = Sha2Authentication.generateNonce();
    private Capabilities capabilities = new Capabilities(0);

    /** What a client asks for when it logs in. Its password has not been verified. */
    record LoginRequest(
            Credentials credentials, @Nullable String database, int collationId, Capabilities capabilities) {}

    Handshake(ProxyContext context, ClientSocket socket) {
        this.context = context;
        this.socket = socket;
    }

    void sendGreeting(PacketStream packets, int connectionId) throws IOException, QueryException {
        HomeServer.Greeting greeting = context.home().getGreeting();
        PayloadWriter packet = packets.beginPacket()
                .writeByte(HomeServer.PROTOCOL_VERSION)
                .writeBytes(greeting.version().getBytes(UTF_8))
                .writeByte(0)
                .writeInt(connectionId)
                .writeBytes(nonce, 0, FIRST_NONCE_LENGTH)
                .writeByte(0)
                .writeShort(Capabilities.OFFERED)
                .writeByte(greeting.collationId())
                .writeShort(ReplyCodes.STATUS_AUTO_COMMIT)
                .writeShort(Capabilities.OFFERED >>> Short.SIZE)
                .writeByte(nonce.length + 1);
        packet.writeZeros(10);
        packet.writeBytes(nonce, FIRST_NONCE_LENGTH, nonce.length - FIRST_NONCE_LENGTH)
                .writeByte(0)
                .writeBytes(Sha2Authentication.PLUGIN_NAME.getBytes(US_ASCII))
                .writeByte(0);
        packets.endPacket();
        packets.flush();
    }

    /** Reads a packet of a client that has not logged in. */
    static PayloadReader readPacket(PacketStream packets) throws IOException, QueryException {
        if (packets.peekFrameLength() > MAX_PACKET_LENGTH) {
            throw ServerError.BAD_HANDSHAKE.create(
                    "Bad handshake: a packet is longer than " + MAX_PACKET_LENGTH + " bytes");
        }
        return packets.readPacket();
    }

    /** Reads the client's answer to the greeting, and its password. */
    LoginRequest readResponse(PacketStream packets) throws IOException, QueryException {
        packets.setSequenceNumber(1);
        PayloadReader packet = readPacket(packets);
        if (new Capabilities(packet.peekInt()).has(Capabilities.SSL)) {
            socket.startTls(context.settings().tls(), packets.takeBufferedInput());
            packet = readPacket(packets);
        } else if (context.settings().requiresTls()) {
            throw ServerError.TLS_REQUIRED.create(
                    "This proxy requires TLS, because it listens beyond loopback. Connect with mysql --ssl-mode=VERIFY_IDENTITY, or your driver's equivalent.");
        }
        capabilities = new Capabilities(packet.readInt() & Capabilities.OFFERED);
        if (!capabilities.has(Capabilities.PROTOCOL_41) || !capabilities.has(Capabilities.PLUGIN_AUTH)) {
            throw ServerError.UNSUPPORTED_AUTHENTICATION.create(
                    "Client does not support authentication protocol requested by server; consider upgrading MySQL client");
        }
        packet.skip(Integer.BYTES);
        int collationId = packet.readByte();
        packet.skip(FILLER_LENGTH);
        String user = readName(packet);
        byte[] scramble = packet.readBytes(
                capabilities.has(Capabilities.PLUGIN_AUTH_LENENC_CLIENT_DATA)
                        ? packet.readLengthEncodedInteger()
                        : packet.readByte());
        String database = capabilities.has(Capabilities.CONNECT_WITH_DB) ? readName(packet) : "";
        boolean usesPlugin = readName(packet).equals(Sha2Authentication.PLUGIN_NAME);
        return new LoginRequest(
                readCredentials(packets, user, usesPlugin ? scramble : null),
                Strings.emptyToNull(database),
                collationId,
                capabilities);
    }

    /** Reads the arguments of {@code COM_CHANGE_USER}, and the password. */
    LoginRequest readChangeUser(PacketStream packets, PayloadReader command, int previousCollationId)
            throws IOException, QueryException {
        String user = readName(command);
        command.skip(command.readByte());
        String database = readName(command);
        int collationId = command.getRemainingCount() >= Short.BYTES ? command.readShort() : previousCollationId;
        // Clients differ in the nonce from which they compute this command's scramble, so a new one is requested.
        return new LoginRequest(
                readCredentials(packets, user, null), Strings.emptyToNull(database), collationId, capabilities);
    }

    private static String readName(PayloadReader packet) {
        return new String(packet.readNullTerminatedBytes(), UTF_8);
    }

    /** {@code sentScramble} is null if the client has yet to compute one with this plugin. */
    private Credentials readCredentials(PacketStream packets, String user, byte @Nullable [] sentScramble)
            throws IOException, QueryException {
        byte[] scramble = sentScramble;
        if (scramble == null) {
            packets.beginPacket()
                    .writeByte(AUTH_SWITCH_REQUEST)
                    .writeBytes(Sha2Authentication.PLUGIN_NAME.getBytes(US_ASCII))
                    .writeByte(0)
                    .writeBytes(nonce)
                    .writeByte(0);
            scramble = exchange(packets);
        }
        if (scramble.length == 0 || (scramble.length == 1 && scramble[0] == 0)) {
            return new Credentials(user, "");
        }
        Credentials known = context.accounts()
                .findByScramble(user, scramble, nonce, socket.getAddress().getAddress());
        packets.beginPacket()
                .writeByte(AUTH_MORE_DATA)
                .writeByte(known == null ? PERFORM_FULL_AUTH : FAST_AUTH_SUCCESS);
        if (known != null) {
            packets.endPacket();
            return known;
        }
        byte[] password = exchange(packets);
        if (!socket.usesTls()) {
            if (password.length == 1 && password[0] == REQUEST_PUBLIC_KEY) {
                packets.beginPacket().writeByte(AUTH_MORE_DATA).writeBytes(Sha2Authentication.getPublicKeyPem());
                password = exchange(packets);
            }
            password = Sha2Authentication.decryptPassword(password, nonce);
        }
        if (password == null) {
            throw ServerError.ACCESS_DENIED.create("Access denied for user '" + user
                    + "': the password was not encrypted with this proxy's public key. Connect with TLS.");
        }
        return new Credentials(user, readName(new PayloadReader(password, 0, password.length)));
    }

    /** Sends the packet that was begun, and returns the client's answer. */
    private static byte[] exchange(PacketStream packets) throws IOException, QueryException {
        packets.endPacket();
        packets.flush();
        return readPacket(packets).readRemainingBytes();
    }
}
