package io.ringshift.proxy.socket;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Blocking reads and writes on a non-blocking channel, for the {@link SocketThread} that has attached it. */
final class TcpStream {
    /** MySQL's defaults of {@code net_read_timeout} and {@code net_write_timeout}. Any progress restarts them. */
    private static final long READ_TIMEOUT_MILLIS = 30_000;

    private static final long WRITE_TIMEOUT_MILLIS = 60_000;
    private static final int READ_AHEAD_CAPACITY = 1024;

    private final SocketChannel channel;

    /** Held while the attached thread waits for input or reads it, so that {@link #isClosedByPeer} takes none. */
    private final ReentrantLock readLock = new ReentrantLock();

    /** The bytes that {@link #isClosedByPeer} has read, before the buffer's position. */
    private volatile @Nullable ByteBuffer readAhead;

    private @Nullable SelectionKey key;
    private boolean mayBeReadable;

    TcpStream(SocketChannel channel) {
        this.channel = channel;
    }

    void attach() throws IOException {
        key = channel.register(((SocketThread) Thread.currentThread()).getSelector(), SelectionKey.OP_READ);
    }

    void detach() throws IOException {
        SelectionKey attached = key;
        key = null;
        if (attached != null) {
            attached.cancel();
            attached.selector().selectNow();
        }
    }

    private static ByteBuffer getBuffer(int maxLength) {
        ByteBuffer buffer = ((SocketThread) Thread.currentThread()).getBuffer().clear();
        return buffer.limit(Math.min(maxLength, buffer.capacity()));
    }

    private boolean select(long timeoutMillis) throws IOException {
        long deadlineNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
        Selector selector = Objects.requireNonNull(key).selector();
        if (timeoutMillis == 0) {
            return selector.selectNow(ready -> {}) > 0;
        }
        // A selection also returns early when the process continues after a pause.
        for (long remainingMillis = timeoutMillis;
                remainingMillis > 0;
                remainingMillis = TimeUnit.NANOSECONDS.toMillis(deadlineNanos - System.nanoTime())) {
            if (selector.select(ready -> {}, remainingMillis) > 0) {
                return true;
            }
        }
        return false;
    }

    /** Returns whether input, or its end, arrives within {@code timeoutMillis}. */
    boolean awaitInput(long timeoutMillis) throws IOException {
        readLock.lock();
        try {
            mayBeReadable = readAhead != null || select(timeoutMillis);
            return mayBeReadable;
        } finally {
            readLock.unlock();
        }
    }

    /** Blocks until it has read at least one byte, and returns their number or -1. */
    int read(byte[] target, int offset, int length) throws IOException {
        readLock.lock();
        try {
            ByteBuffer pending = readAhead;
            if (pending != null) {
                int count = Math.min(length, pending.position());
                pending.flip().get(target, offset, count).compact();
                readAhead = pending.position() == 0 ? null : pending;
                return count;
            }
            while (true) {
                if (!mayBeReadable && !select(READ_TIMEOUT_MILLIS)) {
                    throw new SocketTimeoutException("The client has stopped in the middle of a packet");
                }
                ByteBuffer buffer = getBuffer(length);
                int count = channel.read(buffer);
                mayBeReadable = !buffer.hasRemaining();
                if (count != 0) {
                    buffer.get(0, target, offset, Math.max(0, count));
                    return count;
                }
            }
        } finally {
            readLock.unlock();
        }
    }

    void write(byte[] source, int offset, int length) throws IOException {
        for (int sentCount = 0; sentCount < length; ) {
            ByteBuffer buffer = getBuffer(length - sentCount);
            buffer.put(0, source, offset + sentCount, buffer.limit());
            sentCount += buffer.limit();
            send(buffer);
        }
    }

    void send(ByteBuffer buffer) throws IOException {
        channel.write(buffer);
        while (buffer.hasRemaining()) {
            SelectionKey attached = Objects.requireNonNull(key).interestOps(SelectionKey.OP_WRITE);
            if (!select(WRITE_TIMEOUT_MILLIS)) {
                throw new SocketTimeoutException("The client has stopped reading");
            }
            attached.interestOps(SelectionKey.OP_READ);
            channel.write(buffer);
        }
    }

    /** Checks from another thread, without blocking, whether the client has gone. Call it only while a command runs. */
    boolean isClosedByPeer(BooleanSupplier isCommandRunning) {
        if (!readLock.tryLock()) {
            return false;
        }
        try {
            // Checked under the lock: the attached thread then passes through awaitInput, which sees what is read here.
            if (!isCommandRunning.getAsBoolean()) {
                return false;
            }
            ByteBuffer pending =
                    Objects.requireNonNullElseGet(readAhead, () -> ByteBuffer.allocate(READ_AHEAD_CAPACITY));
            int count = channel.read(pending);
            readAhead = pending.position() == 0 ? null : pending;
            return count < 0;
        } catch (IOException reset) {
            return true;
        } finally {
            readLock.unlock();
        }
    }
}
