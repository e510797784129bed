package io.ringshift.bench;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.ringshift.sandbox.TcpRelay;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.WritableByteChannel;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;

/** Loopback TCP proxy that delays every packet to simulate network latency. */
final class LatencyProxy implements TcpRelay.Filter, AutoCloseable {
    private final TcpRelay relay;
    private final long oneWayNanos;
    private final ExecutorService executor = Executors.newCachedThreadPool(
            new ThreadFactoryBuilder().setDaemon(true).build());

    /** A delayed packet. An empty buffer marks the end of the stream. */
    private record Packet(ByteBuffer bytes, long dueNanos) {}

    LatencyProxy(int serverPort, Duration roundTrip) {
        this.oneWayNanos = roundTrip.toNanos() / 2;
        this.relay = new TcpRelay(serverPort, link -> this);
    }

    int getPort() {
        return relay.getPort();
    }

    @Override
    public void forwardRequests(InputStream client, OutputStream server) throws IOException, InterruptedException {
        forwardDelayed(client, server);
    }

    @Override
    public void forwardReplies(InputStream server, OutputStream client) throws IOException, InterruptedException {
        forwardDelayed(server, client);
    }

    private void forwardDelayed(InputStream from, OutputStream to) throws IOException, InterruptedException {
        BlockingQueue<Packet> inFlight = new LinkedBlockingQueue<>(256);
        Future<Boolean> reader = executor.submit(() -> readPackets(from, inFlight));
        try {
            WritableByteChannel out = Channels.newChannel(to);
            for (Packet packet = inFlight.take(); packet.bytes().hasRemaining(); packet = inFlight.take()) {
                while (packet.dueNanos() - System.nanoTime() > 0) {
                    LockSupport.parkNanos(packet.dueNanos() - System.nanoTime());
                }
                out.write(packet.bytes());
            }
        } finally {
            reader.cancel(true);
        }
    }

    private boolean readPackets(InputStream from, BlockingQueue<Packet> inFlight)
            throws IOException, InterruptedException {
        try {
            byte[] buffer = new byte[1 << 16];
            for (int length = from.read(buffer); length > 0; length = from.read(buffer)) {
                inFlight.put(
                        new Packet(ByteBuffer.wrap(Arrays.copyOf(buffer, length)), System.nanoTime() + oneWayNanos));
            }
            return true;
        } finally {
            inFlight.put(new Packet(ByteBuffer.allocate(0), 0));
        }
    }

    @Override
    public void close() {
        relay.close();
        executor.shutdownNow();
    }
}
