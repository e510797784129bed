package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/**
 * Single-threaded HTTP load generator. Keeps one request in flight per connection, and records the latency of every
 * response.
 */
final class HttpLoad implements AutoCloseable {
    private static final String CONTENT_LENGTH_HEADER = "content-length: ";
    private static final long TIMEOUT_MILLIS = 15_000;

    private final Selector selector = Selector.open();
    private final List<ClientConnection> clients = new ArrayList<>();

    record Result(int requests, double perSecond, double p99Micros) {}

    private static final class ClientConnection {
        final SocketChannel channel;
        final ByteBuffer received = ByteBuffer.allocate(4096);
        long sentAt;

        ClientConnection(SocketChannel channel) {
            this.channel = channel;
        }
    }

    HttpLoad(InetSocketAddress server, int connections) throws IOException {
        for (int i = 0; i < connections; i++) {
            ClientConnection client = new ClientConnection(SocketChannel.open(server));
            client.channel
                    .setOption(StandardSocketOptions.TCP_NODELAY, true)
                    .configureBlocking(false)
                    .register(selector, SelectionKey.OP_READ, client);
            clients.add(client);
        }
    }

    /**
     * Sends requests for {@code durationNanos}. Fails unless every response has status 200 and a body that contains
     * {@code expected}.
     */
    Result run(String path, String token, String expected, long durationNanos) throws IOException {
        byte[] request = ("GET " + path + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + token + "\r\n\r\n")
                .getBytes(US_ASCII);
        LongStream.Builder latencies = LongStream.builder();
        long startNanos = System.nanoTime();
        for (ClientConnection client : clients) {
            sendRequest(client, request);
        }
        for (int inFlightCount = clients.size();
                inFlightCount > 0;
                selector.selectedKeys().clear()) {
            if (selector.select(TIMEOUT_MILLIS) == 0) {
                throw RingshiftException.failed(
                        ErrorCode.TIMEOUT, "No response to GET " + path + " within " + TIMEOUT_MILLIS + " ms.");
            }
            for (SelectionKey key : selector.selectedKeys()) {
                ClientConnection client = (ClientConnection) key.attachment();
                if (readResponse(client, expected)) {
                    long now = System.nanoTime();
                    latencies.add(now - client.sentAt);
                    if (now - startNanos < durationNanos) {
                        sendRequest(client, request);
                    } else {
                        inFlightCount--;
                    }
                }
            }
        }
        double seconds = (System.nanoTime() - startNanos) / 1e9;
        long[] sorted = latencies.build().sorted().toArray();
        return new Result(sorted.length, sorted.length / seconds, sorted[(int) (sorted.length * 0.99)] / 1e3);
    }

    private static void sendRequest(ClientConnection client, byte[] request) throws IOException {
        client.received.clear();
        client.sentAt = System.nanoTime();
        client.channel.write(ByteBuffer.wrap(request));
    }

    private static boolean readResponse(ClientConnection client, String expected) throws IOException {
        if (client.channel.read(client.received) < 0) {
            throw RingshiftException.failed(ErrorCode.SERVER_UNAVAILABLE, "The server closed a connection.");
        }
        String text = new String(client.received.array(), 0, client.received.position(), US_ASCII);
        int headerEnd = text.indexOf("\r\n\r\n");
        if (headerEnd < 0) {
            return false;
        }
        int length = text.indexOf(CONTENT_LENGTH_HEADER) + CONTENT_LENGTH_HEADER.length();
        if (text.length() < headerEnd + 4 + Integer.parseInt(text, length, text.indexOf('\r', length), 10)) {
            return false;
        }
        if (!text.startsWith("HTTP/1.1 200") || text.indexOf(expected, headerEnd) < 0) {
            throw RingshiftException.failed(ErrorCode.SERVER_ERROR, "Unexpected HTTP response: " + text);
        }
        return true;
    }

    @Override
    public void close() throws IOException {
        for (ClientConnection client : clients) {
            client.channel.close();
        }
        selector.close();
    }
}
