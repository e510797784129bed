package io.ringshift.sandbox.crash;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.ringshift.sandbox.TcpRelay;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.apache.zookeeper.ClientCnxn;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.ZooDefs.OpCode;
import org.jspecify.annotations.Nullable;

/**
 * Reads ZooKeeper's protocol, and reports each successful write. A disconnected client's session is closed, as after
 * its timeout, and its requests get an error that Curator does not retry, so that the killed command ends quickly.
 */
final class ZooKeeperStepFilter implements TcpRelay.Filter, StepCounter.Connection {
    private static final Map<Integer, String> WRITES = Map.of(
            OpCode.create, "create",
            OpCode.create2, "create",
            OpCode.createContainer, "create",
            OpCode.delete, "delete",
            OpCode.setData, "setData",
            OpCode.setACL, "setACL",
            OpCode.multi, "multi");
    private static final Pattern PATH = Pattern.compile("/\\w[\\w./-]*");
    private static final int XID_OFFSET = 4;
    private static final int OPCODE_OFFSET = 8;
    private static final int ERROR_OFFSET = 16;

    private final TcpRelay.Link link;
    private final StepCounter counter;
    /** By xid, in the order of sending; with a description if the request is a write. */
    private final Map<Integer, Optional<String>> pendingRequests = new LinkedHashMap<>();

    private @Nullable OutputStream toServer;
    private @Nullable OutputStream toClient;
    private boolean disconnected;
    private volatile boolean sessionOpen;

    ZooKeeperStepFilter(TcpRelay.Link link, StepCounter counter) {
        this.link = link;
        this.counter = counter;
    }

    @Override
    public void forwardRequests(InputStream client, OutputStream server) throws IOException {
        DataInputStream input = new DataInputStream(new BufferedInputStream(client));
        synchronized (this) {
            toServer = server;
        }
        server.write(readFrame(input)); // ConnectRequest
        while (true) {
            byte[] frame = readFrame(input);
            int xid = ByteBuffer.wrap(frame).getInt(XID_OFFSET);
            synchronized (this) {
                if (disconnected) {
                    rejectRequest(xid);
                } else {
                    pendingRequests.put(xid, describeWrite(frame));
                    server.write(frame);
                }
            }
        }
    }

    private static Optional<String> describeWrite(byte[] frame) {
        return Optional.ofNullable(WRITES.get(ByteBuffer.wrap(frame).getInt(OPCODE_OFFSET)))
                .map(operation -> "ZooKeeper " + operation + " "
                        + PATH.matcher(new String(frame, ISO_8859_1))
                                .results()
                                .map(MatchResult::group)
                                .findFirst()
                                .orElse("/"));
    }

    @Override
    public void forwardReplies(InputStream server, OutputStream client) throws IOException, InterruptedException {
        DataInputStream input = new DataInputStream(new BufferedInputStream(server));
        try {
            byte[] connectResponse = readFrame(input);
            synchronized (this) {
                client.write(connectResponse);
                toClient = client;
                sessionOpen = true;
            }
            while (true) {
                forwardReply(readFrame(input), client);
            }
        } catch (IOException closed) {
            sessionOpen = false;
            // Keep the client's socket open, or it would spend its retry timeout on reconnecting.
            while (isDisconnected() && counter.isKilled()) {
                Thread.sleep(5);
            }
        }
    }

    private void forwardReply(byte[] frame, OutputStream client) throws IOException {
        int xid = ByteBuffer.wrap(frame).getInt(XID_OFFSET);
        Optional<String> write;
        synchronized (this) {
            write = pendingRequests.getOrDefault(xid, Optional.empty());
        }
        if (ByteBuffer.wrap(frame).getInt(ERROR_OFFSET) == Code.OK.intValue()) {
            write.ifPresent(counter::recordStep);
        }
        synchronized (this) {
            if (!disconnected) {
                pendingRequests.remove(xid);
                client.write(frame);
            }
        }
    }

    private synchronized boolean isDisconnected() {
        return disconnected;
    }

    @Override
    public synchronized void disconnect() {
        disconnected = true;
        try {
            if (toServer == null || !sessionOpen) {
                link.close();
                return;
            }
            toServer.write(ByteBuffer.allocate(12)
                    .putInt(8)
                    .putInt(Integer.MAX_VALUE)
                    .putInt(OpCode.closeSession)
                    .array());
            for (int xid : pendingRequests.keySet()) {
                rejectRequest(xid);
            }
        } catch (IOException alreadyClosed) {
            link.close();
        }
    }

    private void rejectRequest(int xid) throws IOException {
        if (toClient != null && xid != ClientCnxn.AUTHPACKET_XID) {
            toClient.write(ByteBuffer.allocate(20)
                    .putInt(16)
                    .putInt(xid)
                    .putLong(0)
                    .putInt(Code.SYSTEMERROR.intValue())
                    .array());
        }
    }

    @Override
    public boolean isDrained() {
        return !sessionOpen;
    }

    /** A message, with its length prefix. */
    private static byte[] readFrame(DataInputStream input) throws IOException {
        int length = input.readInt();
        byte[] frame =
                ByteBuffer.allocate(Integer.BYTES + length).putInt(length).array();
        input.readFully(frame, Integer.BYTES, length);
        return frame;
    }
}
