package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.hash.Hashing;
import com.google.common.primitives.Bytes;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.CommandCodes;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.PayloadWriter;
import io.ringshift.query.wire.ReplyCodes;
import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketException;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.spec.X509EncodedKeySpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.StringJoiner;
import javax.crypto.Cipher;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;

/**
 * A client of the MySQL protocol for a proxy or a server on loopback, with framing of its own. It returns a reply as one
 * line for each packet, so that two replies can be compared.
 */
final class RawClient implements AutoCloseable {
    static final int MAX_FRAME_LENGTH = 0xffffff;
    static final int CLASSIC_EOF = Capabilities.OFFERED
            & ~Capabilities.SESSION_TRACK
            & ~(Capabilities.SSL | Capabilities.DEPRECATE_EOF | Capabilities.FOUND_ROWS | Capabilities.IGNORE_SPACE);
    static final int DEFAULT = CLASSIC_EOF | Capabilities.DEPRECATE_EOF;
    static final String SHA2_PLUGIN = "caching_sha2_password";

    private static final int UTF8MB4_COLLATION_ID = 255;
    private static final int TIMEOUT_MILLIS = 90_000;

    /** The status flags that do not depend on a server's query plan. */
    private static final int COMPARED_FLAGS = ~(ReplyCodes.STATUS_NO_INDEX_USED
            | ReplyCodes.STATUS_NO_GOOD_INDEX_USED
            | ReplyCodes.STATUS_QUERY_WAS_SLOW);

    final Socket tcp;

    /** The steps of the last login: {@code switch}, {@code fast}, {@code full} and {@code rsa}. */
    final List<String> loginSteps = new ArrayList<>();

    String serverVersion = "";
    int serverCollationId;
    int connectionId;
    String errorMessage = "";
    long insertId;
    int statementId;

    /** What {@code LOAD DATA LOCAL} sends, in packets of {@link #filePacketLength}. */
    byte[] localFile = new byte[0];

    int filePacketLength = 7;

    private final int capabilities;
    private Socket socket;
    private DataInputStream in;
    private int sequenceNumber;
    private int statusFlags;
    private byte[] nonce = new byte[0];

    RawClient(int port, int capabilities) throws IOException {
        this(port, capabilities, InetAddress.getLoopbackAddress());
    }

    RawClient(int port, int capabilities, InetAddress sourceAddress) throws IOException {
        this.capabilities = capabilities;
        this.tcp = new Socket(InetAddress.getLoopbackAddress(), port, sourceAddress, 0);
        tcp.setSoTimeout(TIMEOUT_MILLIS);
        tcp.setTcpNoDelay(true);
        this.socket = tcp;
        this.in = new DataInputStream(new BufferedInputStream(tcp.getInputStream()));
    }

    static byte[] toBytes(PayloadWriter payload) {
        return Arrays.copyOf(payload.getArray(), payload.size());
    }

    static byte[] createCommand(int code, String text) {
        return Bytes.concat(new byte[] {(byte) code}, text.getBytes(UTF_8));
    }

    static byte[] createCommand(int code, int argument) {
        return toBytes(new PayloadWriter().writeByte(code).writeInt(argument));
    }

    static byte[] createFrame(int sequenceNumber, byte[] payload) {
        return toBytes(new PayloadWriter()
                .writeInteger(payload.length, 3)
                .writeByte(sequenceNumber)
                .writeBytes(payload));
    }

    private static byte[] terminate(String text) {
        return (text + "\0").getBytes(UTF_8);
    }

    private static PayloadReader wrap(byte[] packet) {
        return new PayloadReader(packet, 0, packet.length);
    }

    void writeBytes(byte[] bytes) throws IOException {
        socket.getOutputStream().write(bytes);
    }

    void writePacket(byte[] payload) throws IOException {
        for (int offset = 0; offset <= payload.length; offset += MAX_FRAME_LENGTH) {
            writeBytes(createFrame(
                    sequenceNumber++,
                    Arrays.copyOfRange(payload, offset, Math.min(payload.length, offset + MAX_FRAME_LENGTH))));
        }
    }

    byte[] readPacket() throws IOException {
        ByteArrayOutputStream payload = new ByteArrayOutputStream();
        int length;
        do {
            int header = Integer.reverseBytes(in.readInt());
            assertThat(header >>> 24).as("the sequence number").isEqualTo(sequenceNumber++ & 0xff);
            length = header & MAX_FRAME_LENGTH;
            byte[] frame = new byte[length];
            in.readFully(frame);
            payload.write(frame);
        } while (length == MAX_FRAME_LENGTH);
        return payload.toByteArray();
    }

    /** Discards all input, and returns its length once the peer has closed the connection. */
    long readUntilClosed() throws IOException {
        long count = 0;
        byte[] buffer = new byte[8192];
        try {
            for (int length = in.read(buffer); length >= 0; length = in.read(buffer)) {
                count += length;
            }
            return count;
        } catch (SocketException | SSLException reset) {
            return count;
        }
    }

    /** Returns {@code greeting}, or the error that replaces it. */
    String readGreeting() throws IOException {
        PayloadReader packet = wrap(readPacket());
        if (packet.readByte() == ReplyCodes.ERROR) {
            return "ERR " + packet.readShort();
        }
        serverVersion = new String(packet.readNullTerminatedBytes(), UTF_8);
        connectionId = packet.readInt();
        byte[] nonceStart = packet.readBytes(8);
        packet.skip(3);
        serverCollationId = packet.readByte();
        packet.skip(15);
        nonce = Bytes.concat(nonceStart, packet.readBytes(12));
        return "greeting";
    }

    private PayloadWriter beginLoginPacket() {
        PayloadWriter packet =
                new PayloadWriter().writeInt(capabilities).writeInt(1 << 30).writeByte(UTF8MB4_COLLATION_ID);
        packet.writeZeros(23);
        return packet;
    }

    byte[] createLoginPacket(String user, String password, String database, String plugin) {
        return toBytes(beginLoginPacket()
                .writeBytes(terminate(user))
                .writeLengthEncodedBytes(computeScramble(password))
                .writeBytes(terminate(database))
                .writeBytes(terminate(plugin))
                .writeByte(0));
    }

    byte[] createChangeUser(String user, String password, String database) {
        return toBytes(new PayloadWriter()
                .writeByte(CommandCodes.CHANGE_USER)
                .writeBytes(terminate(user))
                .writeLengthEncodedBytes(computeScramble(password))
                .writeBytes(terminate(database))
                .writeShort(UTF8MB4_COLLATION_ID)
                .writeBytes(terminate(SHA2_PLUGIN))
                .writeByte(0));
    }

    void startTls() throws IOException {
        writePacket(toBytes(beginLoginPacket()));
        try {
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, InsecureTrustManagerFactory.INSTANCE.getTrustManagers(), null);
            socket = context.getSocketFactory().createSocket(tcp, "127.0.0.1", tcp.getPort(), true);
        } catch (GeneralSecurityException e) {
            throw new AssertionError(e);
        }
        InputStream decrypted = socket.getInputStream();
        in = new DataInputStream(new BufferedInputStream(decrypted));
    }

    /** Reads the greeting, and returns the last packet of the login. {@code plugin} is the one that it first announces. */
    String logIn(String user, String password, String database, String plugin) throws IOException {
        String greeting = readGreeting();
        if (greeting.startsWith("ERR")) {
            return greeting;
        } else if ((capabilities & Capabilities.SSL) != 0) {
            startTls();
        }
        writePacket(createLoginPacket(user, password, database, plugin));
        return authenticate(password);
    }

    String changeUser(String user, String password, String database) throws IOException {
        send(createChangeUser(user, password, database));
        return authenticate(password);
    }

    private String authenticate(String password) throws IOException {
        loginSteps.clear();
        while (true) {
            byte[] packet = readPacket();
            if (packet[0] == (byte) 0xfe) {
                loginSteps.add("switch");
                nonce = Arrays.copyOfRange(packet, packet.length - 21, packet.length - 1);
                writePacket(computeScramble(password));
            } else if (packet[0] != 1) {
                return formatCompletion(packet);
            } else if (packet.length > 2) {
                loginSteps.add("rsa");
                writePacket(encryptPassword(password, new String(packet, 1, packet.length - 1, UTF_8)));
            } else if (packet[1] == 3) {
                loginSteps.add("fast");
            } else {
                loginSteps.add("full");
                writePacket((capabilities & Capabilities.SSL) != 0 ? terminate(password) : new byte[] {2});
            }
        }
    }

    private byte[] computeScramble(String password) {
        byte[] digest = hash(password.getBytes(UTF_8));
        return password.isEmpty() ? new byte[0] : xor(digest, hash(Bytes.concat(hash(digest), nonce)));
    }

    private static byte[] hash(byte[] bytes) {
        return Hashing.sha256().hashBytes(bytes).asBytes();
    }

    private static byte[] xor(byte[] bytes, byte[] mask) {
        byte[] result = bytes.clone();
        for (int i = 0; i < result.length; i++) {
            result[i] ^= mask[i % mask.length];
        }
        return result;
    }

    private byte[] encryptPassword(String password, String publicKeyPem) {
        byte[] key = Base64.getMimeDecoder().decode(publicKeyPem.replaceAll("-----[A-Z ]+-----", ""));
        try {
            Cipher cipher = Cipher.getInstance("RSA/ECB/OAEPWithSHA-1AndMGF1Padding");
            cipher.init(Cipher.ENCRYPT_MODE, KeyFactory.getInstance("RSA").generatePublic(new X509EncodedKeySpec(key)));
            return cipher.doFinal(xor(terminate(password), nonce));
        } catch (GeneralSecurityException e) {
            throw new AssertionError(e);
        }
    }

    /** Sends a command, and leaves its reply unread. */
    void send(byte[] command) throws IOException {
        sequenceNumber = 0;
        writePacket(command);
    }

    /** Prepares to read the reply to a command that was sent before the previous reply was read. */
    void expectNextReply() {
        sequenceNumber = 1;
    }

    void sendQuery(String sql) throws IOException {
        send(createCommand(CommandCodes.QUERY, sql));
    }

    /** Sends a command whose reply has the form of a query's. */
    List<String> run(byte[] command) throws IOException {
        send(command);
        return readResults(command[0] == CommandCodes.STMT_EXECUTE);
    }

    List<String> query(String sql) throws IOException {
        return run(createCommand(CommandCodes.QUERY, sql));
    }

    /** Runs a statement that must succeed, and returns its rows, with {@code |} between the values. */
    List<String> queryRows(String sql) throws IOException {
        List<String> reply = query(sql);
        assertThat(reply).as(errorMessage).noneMatch(line -> line.startsWith("ERR"));
        return reply.stream()
                .filter(line -> line.startsWith("ROW "))
                .map(line -> line.substring("ROW ".length()))
                .toList();
    }

    List<String> readResults(boolean isBinary) throws IOException {
        List<String> lines = new ArrayList<>();
        do {
            byte[] packet = readPacket();
            if (packet[0] == (byte) ReplyCodes.LOCAL_FILE_REQUEST) {
                lines.add("FILE " + new String(packet, 1, packet.length - 1, UTF_8));
                writeLocalFile();
                packet = readPacket();
            }
            if (isCompletion(packet) || packet[0] == ReplyCodes.OK) {
                lines.add(formatCompletion(packet));
                continue;
            }
            statusFlags = 0;
            readColumns((int) wrap(packet).readLengthEncodedInteger(), lines);
            int headerFlags = statusFlags;
            if ((headerFlags & ReplyCodes.STATUS_CURSOR_EXISTS) == 0) {
                lines.addAll(readRows(isBinary));
            }
            if ((headerFlags & ReplyCodes.STATUS_OUT_PARAMETERS) != 0) {
                // As MySQL's own client does, ignore the flags that follow the row.
                statusFlags = headerFlags;
                lines.remove(lines.size() - 1);
            }
        } while ((statusFlags & ReplyCodes.STATUS_MORE_RESULTS) != 0);
        return lines;
    }

    private void writeLocalFile() throws IOException {
        for (int offset = 0; offset < localFile.length; offset += filePacketLength) {
            writePacket(Arrays.copyOfRange(localFile, offset, Math.min(localFile.length, offset + filePacketLength)));
        }
        writePacket(new byte[0]);
    }

    private void readColumns(int count, List<String> lines) throws IOException {
        for (int i = 0; i < count; i++) {
            lines.add(formatColumn(readPacket()));
        }
        if (count > 0 && (capabilities & Capabilities.DEPRECATE_EOF) == 0) {
            lines.add(formatCompletion(readPacket()));
        }
    }

    /** Reads up to and including the packet that ends the rows. */
    List<String> readRows(boolean isBinary) throws IOException {
        List<String> lines = new ArrayList<>();
        byte[] packet = readPacket();
        for (; !isCompletion(packet); packet = readPacket()) {
            lines.add("ROW " + (isBinary ? formatValue(packet, true) : formatTextRow(wrap(packet))));
        }
        lines.add(formatCompletion(packet));
        return lines;
    }

    /** Sets {@link #statementId}. The definitions of parameters are omitted, because a server infers their types. */
    List<String> prepare(String sql) throws IOException {
        send(createCommand(CommandCodes.STMT_PREPARE, sql));
        byte[] packet = readPacket();
        if (isCompletion(packet)) {
            return List.of(formatCompletion(packet));
        }
        PayloadReader reply = wrap(packet);
        reply.skip(1);
        statementId = reply.readInt();
        int columnCount = reply.readShort();
        int parameterCount = reply.readShort();
        List<String> lines = new ArrayList<>(List.of("PREPARED parameters=" + parameterCount));
        readColumns(parameterCount, new ArrayList<>());
        readColumns(columnCount, lines);
        return lines;
    }

    /** Each of {@code parameters} is a number, a string, a byte array, null, or {@code Void.class} after long data. */
    byte[] createExecute(boolean opensCursor, Object... parameters) {
        PayloadWriter packet = new PayloadWriter()
                .writeByte(CommandCodes.STMT_EXECUTE)
                .writeInt(statementId)
                .writeByte(opensCursor ? 1 : 0)
                .writeInt(1);
        int bitmapIndex = packet.writeZeros((parameters.length + 7) / 8);
        if (parameters.length > 0) {
            packet.writeByte(1);
        }
        for (Object parameter : parameters) {
            packet.writeShort(
                    parameter == null || parameter instanceof Number
                            ? FieldTypes.LONGLONG
                            : parameter instanceof String ? FieldTypes.VAR_STRING : FieldTypes.BLOB);
        }
        for (int i = 0; i < parameters.length; i++) {
            if (parameters[i] == null) {
                packet.setBit(bitmapIndex, i);
            } else if (parameters[i] instanceof Number number) {
                packet.writeInteger(number.longValue(), Long.BYTES);
            } else if (parameters[i] instanceof String text) {
                packet.writeLengthEncodedBytes(text.getBytes(UTF_8));
            } else if (parameters[i] instanceof byte[] bytes) {
                packet.writeLengthEncodedBytes(bytes);
            }
        }
        return toBytes(packet);
    }

    List<String> execute(Object... parameters) throws IOException {
        return run(createExecute(false, parameters));
    }

    /** Returns the reply to the execution, or the error of the preparation. */
    List<String> prepareAndExecute(String sql, Object... parameters) throws IOException {
        List<String> prepared = prepare(sql);
        return prepared.get(0).startsWith("ERR") ? prepared : execute(parameters);
    }

    byte[] createLongData(int parameterIndex, byte[] data) {
        return toBytes(new PayloadWriter()
                .writeByte(CommandCodes.STMT_SEND_LONG_DATA)
                .writeInt(statementId)
                .writeShort(parameterIndex)
                .writeBytes(data));
    }

    byte[] createFetch(int rowCount) {
        return toBytes(new PayloadWriter()
                .writeByte(CommandCodes.STMT_FETCH)
                .writeInt(statementId)
                .writeInt(rowCount));
    }

    List<String> fetch(int rowCount) throws IOException {
        send(createFetch(rowCount));
        return readRows(true);
    }

    List<String> listFields(String table, String pattern) throws IOException {
        send(createCommand(CommandCodes.FIELD_LIST, table + "\0" + pattern));
        List<String> lines = new ArrayList<>();
        byte[] packet = readPacket();
        for (; !isCompletion(packet); packet = readPacket()) {
            lines.add(new String(ColumnPacket.read(wrap(packet)).names().label(), UTF_8));
        }
        lines.add(formatCompletion(packet));
        return lines;
    }

    private static boolean isCompletion(byte[] packet) {
        return packet[0] == (byte) ReplyCodes.ERROR
                || (packet[0] == (byte) ReplyCodes.END_OF_ROWS && packet.length < MAX_FRAME_LENGTH);
    }

    private String formatCompletion(byte[] bytes) {
        PayloadReader packet = wrap(bytes);
        int code = packet.readByte();
        if (code == ReplyCodes.ERROR) {
            statusFlags = 0;
            String line = "ERR " + packet.readShort() + " " + new String(packet.readBytes(6), UTF_8);
            errorMessage = new String(packet.readRemainingBytes(), UTF_8);
            return line;
        } else if (code == ReplyCodes.END_OF_ROWS && (capabilities & Capabilities.DEPRECATE_EOF) == 0) {
            int warningCount = packet.readShort();
            statusFlags = packet.readShort();
            return "EOF status=%x warnings=%d".formatted(statusFlags & COMPARED_FLAGS, warningCount);
        }
        long updateCount = packet.readLengthEncodedInteger();
        insertId = packet.readLengthEncodedInteger();
        statusFlags = packet.readShort();
        return "%s count=%d id=%d status=%x warnings=%d %s"
                .formatted(
                        code == ReplyCodes.OK ? "OK" : "END",
                        updateCount,
                        insertId,
                        statusFlags & COMPARED_FLAGS,
                        packet.readShort(),
                        packet.getRemainingCount() == 0 ? "" : new String(packet.readLengthEncodedBytes(), UTF_8))
                .strip();
    }

    private static String formatColumn(byte[] packet) {
        ColumnPacket column = ColumnPacket.read(wrap(packet));
        ColumnPacket.Names names = column.names();
        StringJoiner line = new StringJoiner(".", "COLUMN ", " ");
        for (byte[] name :
                List.of(names.database(), names.tableAlias(), names.table(), names.label(), names.column())) {
            line.add(new String(name, UTF_8));
        }
        return line
                + "collation=%d length=%d type=%d flags=%x decimals=%d"
                        .formatted(
                                column.collationId(),
                                column.length(),
                                column.type(),
                                column.flags(),
                                column.decimals());
    }

    private static String formatTextRow(PayloadReader packet) {
        StringJoiner row = new StringJoiner("|");
        while (packet.getRemainingCount() > 0) {
            if (packet.peekByte() == 0xfb) {
                packet.skip(1);
                row.add("NULL");
            } else {
                row.add(formatValue(packet.readLengthEncodedBytes(), false));
            }
        }
        return row.toString();
    }

    private static String formatValue(byte[] value, boolean isBinary) {
        if (value.length > 4096) {
            return value.length + " bytes with CRC " + Hashing.crc32().hashBytes(value);
        }
        return isBinary ? HexFormat.of().formatHex(value) : new String(value, ISO_8859_1);
    }

    /** Disconnects without {@code COM_QUIT}. */
    @Override
    public void close() throws IOException {
        tcp.close();
    }
}
