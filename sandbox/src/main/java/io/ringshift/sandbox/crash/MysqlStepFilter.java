package io.ringshift.sandbox.crash;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.sandbox.TcpRelay;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Reads the MySQL protocol without TLS, and reports each durable write: a statement that succeeds outside a
 * transaction, or the commit of a transaction that wrote. DML that matches no row is not a write.
 */
final class MysqlStepFilter implements TcpRelay.Filter, StepCounter.Connection {
    private static final int HEADER_BYTES = 4;
    private static final int MAX_SQL_BYTES = 300;
    private static final int COM_QUERY = 0x03;
    private static final int COM_STMT_PREPARE = 0x16;
    private static final int COM_STMT_EXECUTE = 0x17;
    private static final int OK_PACKET = 0x00;
    private static final int LOCAL_INFILE_REQUEST = 0xfb;
    private static final int SERVER_STATUS_IN_TRANS = 1;
    private static final Pattern PREFIX = Pattern.compile("(?s)^([\\x00-\\x20(]|/\\*.*?\\*/)*");
    private static final Pattern DML = Pattern.compile("(?i)(INSERT|REPLACE|UPDATE|DELETE|LOAD)\\b");
    private static final Pattern OTHER_WRITE = Pattern.compile("(?i)((CREATE|DROP)(?! TEMPORARY)|ALTER|RENAME|TRUNCATE"
            + "|GRANT|REVOKE|CALL|SET (GLOBAL|PERSIST|DEFAULT ROLE)|XA (PREPARE|COMMIT|ROLLBACK))\\b");
    private static final Pattern COMMIT = Pattern.compile("(?i)(COMMIT|SET autocommit ?= ?1|UNLOCK)\\b");
    private static final Pattern ROLLBACK = Pattern.compile("(?i)ROLLBACK$");

    private final TcpRelay.Link link;
    private final StepCounter counter;
    private final String serverAddress;
    private final Map<Integer, String> preparedSql = new HashMap<>();
    private volatile @Nullable Request pendingRequest;
    private volatile boolean disconnected;
    private volatile boolean serverClosed;
    private @Nullable String uncommittedSql;

    private record Request(int command, String sql) {
        boolean startsWith(Pattern pattern) {
            return pattern.matcher(sql).lookingAt();
        }
    }

    MysqlStepFilter(TcpRelay.Link link, StepCounter counter, String serverAddress) {
        this.link = link;
        this.counter = counter;
        this.serverAddress = serverAddress;
    }

    @Override
    public void forwardRequests(InputStream client, OutputStream server) throws IOException {
        DataInputStream input = new DataInputStream(new BufferedInputStream(client));
        while (true) {
            byte[] packet = readPacket(input);
            synchronized (this) {
                if (disconnected) {
                    continue;
                }
                if (packet[3] == 0 && packet.length > HEADER_BYTES) {
                    pendingRequest = parseRequest(packet);
                }
            }
            server.write(packet);
        }
    }

    private @Nullable Request parseRequest(byte[] packet) {
        int command = packet[HEADER_BYTES];
        if (command == COM_STMT_EXECUTE) {
            return new Request(command, preparedSql.getOrDefault(readStatementId(packet), ""));
        }
        if (command != COM_QUERY && command != COM_STMT_PREPARE) {
            return null;
        }
        int start = HEADER_BYTES + 1;
        String text = new String(packet, start, Math.min(packet.length - start, MAX_SQL_BYTES), UTF_8);
        return new Request(command, PREFIX.matcher(text).replaceFirst("").replaceAll("[\\s\\p{Cntrl}]+", " "));
    }

    @Override
    public void forwardReplies(InputStream server, OutputStream client) throws IOException {
        DataInputStream input = new DataInputStream(new BufferedInputStream(server));
        try {
            while (true) {
                byte[] packet = readPacket(input);
                Request request = pendingRequest;
                if (request != null && Byte.toUnsignedInt(packet[HEADER_BYTES]) != LOCAL_INFILE_REQUEST) {
                    pendingRequest = null;
                    if (packet[HEADER_BYTES] == OK_PACKET) {
                        handleSuccess(request, packet);
                    }
                }
                if (disconnected) {
                    return;
                }
                client.write(packet);
            }
        } finally {
            serverClosed = true;
        }
    }

    private void handleSuccess(Request request, byte[] packet) {
        if (request.command() == COM_STMT_PREPARE) {
            synchronized (this) {
                preparedSql.put(readStatementId(packet), request.sql());
            }
            return;
        }
        ByteBuffer reply = ByteBuffer.wrap(packet).order(LITTLE_ENDIAN).position(HEADER_BYTES + 1);
        boolean matchedRows = packet[reply.position()] != 0;
        skipInteger(reply); // affected_rows
        skipInteger(reply); // last_insert_id
        if ((request.startsWith(DML) && matchedRows) || request.startsWith(OTHER_WRITE)) {
            uncommittedSql = request.sql();
        }
        String sql = uncommittedSql;
        if (sql != null && (reply.getShort() & SERVER_STATUS_IN_TRANS) == 0) {
            uncommittedSql = null;
            if (!request.startsWith(ROLLBACK)) {
                counter.recordStep(serverAddress + (request.startsWith(COMMIT) ? " COMMIT of " : " ") + sql);
            }
        }
    }

    /** A write in progress keeps its link open until the reply, so that {@link #isDrained} can wait for it. */
    @Override
    public synchronized void disconnect() {
        disconnected = true;
        Request request = pendingRequest;
        boolean mayCommit = request != null
                && (request.startsWith(DML) || request.startsWith(OTHER_WRITE) || request.startsWith(COMMIT))
                // LOAD DATA LOCAL would wait for the rest of its input.
                && !request.sql().regionMatches(true, 0, "LOAD", 0, 4);
        if (!mayCommit) {
            pendingRequest = null;
            link.close();
        }
    }

    @Override
    public boolean isDrained() {
        return serverClosed || pendingRequest == null;
    }

    private static int readStatementId(byte[] packet) {
        return ByteBuffer.wrap(packet).order(LITTLE_ENDIAN).getInt(HEADER_BYTES + 1);
    }

    /** Skips a length-encoded integer. */
    private static void skipInteger(ByteBuffer buffer) {
        int extraBytes = switch (Byte.toUnsignedInt(buffer.get())) {
            case 0xfc -> 2;
            case 0xfd -> 3;
            case 0xfe -> 8;
            default -> 0;
        };
        buffer.position(buffer.position() + extraBytes);
    }

    private static byte[] readPacket(DataInputStream input) throws IOException {
        byte[] header = new byte[HEADER_BYTES];
        input.readFully(header);
        int length = ByteBuffer.wrap(header).order(LITTLE_ENDIAN).getInt() & 0xffffff;
        byte[] packet = Arrays.copyOf(header, HEADER_BYTES + length);
        input.readFully(packet, HEADER_BYTES, length);
        return packet;
    }
}
