package io.ringshift.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.mysql.cj.MysqlConnection;
import com.mysql.cj.NativeSession;
import com.mysql.cj.protocol.SocketConnection;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.ThreadLocalRandom;

/**
 * A connection that receives a server's binlog. Connector/J opens it, so it has the TLS versions and authentication
 * plugins of every other connection. After the dump request, the caller reads the packets itself.
 */
public final class BinlogConnection implements AutoCloseable {
    private static final byte COM_BINLOG_DUMP = 0x12;
    private static final int PACKET_HEADER_BYTES = 4;

    /** The command, the offset, the flags and the server id. */
    private static final int REQUEST_HEADER_BYTES = 11;

    private final AdminConnection session;

    private BinlogConnection(AdminConnection session) {
        this.session = session;
    }

    /**
     * Connects and logs in.
     *
     * @param serverLabel names the server in errors
     * @param readTimeout how long a read may wait, which must be well above the heartbeat interval
     */
    public static BinlogConnection open(
            String serverLabel, MysqlUrl endpoint, Credentials login, Duration readTimeout) {
        Properties options = new Properties();
        options.setProperty("socketTimeout", String.valueOf(readTimeout.toMillis()));
        options.setProperty("useReadAheadInput", "false");
        options.setProperty("useUnbufferedInput", "false");
        try {
            Connection connection = ConnectionFactory.open(endpoint.withoutDatabase(), login, options);
            return new BinlogConnection(AdminConnection.wrap(serverLabel, connection));
        } catch (SQLException e) {
            throw new MysqlException(serverLabel, e);
        }
    }

    /** Requests the events from a position on, and returns the stream of the server's packets. */
    public InputStream requestDump(String file, long offset, Duration heartbeatInterval) throws IOException {
        // MySQL 8.0.26 renamed the user variables. The server ends a dump after net_write_timeout behind a slow target.
        session.update(("SET @master_binlog_checksum = @@global.binlog_checksum,"
                + " @source_binlog_checksum = @@global.binlog_checksum,"
                + " @master_heartbeat_period = " + heartbeatInterval.toNanos()
                + ", @source_heartbeat_period = " + heartbeatInterval.toNanos() + ", net_write_timeout = 3600"));
        byte[] fileName = file.getBytes(UTF_8);
        int payloadBytes = REQUEST_HEADER_BYTES + fileName.length;
        ByteBuffer request = ByteBuffer.allocate(PACKET_HEADER_BYTES + payloadBytes)
                .order(ByteOrder.LITTLE_ENDIAN)
                // Three bytes of length, and the sequence number 0.
                .putInt(payloadBytes)
                .put(COM_BINLOG_DUMP)
                .putInt((int) offset)
                .putShort((short) 0)
                // The server drops an earlier reader that has the same server id.
                .putInt(ThreadLocalRandom.current().nextInt() | Integer.MIN_VALUE)
                .put(fileName);
        SocketConnection socket = session.call(
                jdbc -> ((NativeSession) jdbc.unwrap(MysqlConnection.class).getSession())
                        .getProtocol()
                        .getSocketConnection());
        OutputStream output = socket.getMysqlOutput();
        output.write(request.array());
        output.flush();
        return socket.getMysqlInput();
    }

    /** Closes the socket from any thread, which ends a read in progress. */
    @Override
    public void close() {
        session.abort();
    }
}
