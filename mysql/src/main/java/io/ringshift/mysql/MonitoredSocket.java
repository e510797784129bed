package io.ringshift.mysql;

import java.io.FilterInputStream;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * A socket that tracks how long its current read or write has been blocked, and the number of bytes sent.
 *
 * <p>It enforces its read timeout by closing itself. After one read under Java's own timeout, which every login has, a socket
 * stays in non-blocking mode, where each read that must wait takes three system calls instead of one.
 */
final class MonitoredSocket extends Socket {
    private static final ScheduledExecutorService TIMER = createTimer();

    private final AtomicLong bytesSent = new AtomicLong();
    private volatile @Nullable Wait wait;
    private volatile @Nullable String abortReason;
    private volatile int readTimeoutMillis;
    private volatile boolean timedOut;
    /** When the last read that returned data began. */
    private volatile long lastReadNanos = System.nanoTime();

    /** One read or write that has not returned. */
    record Wait(long sinceNanos) {
        Duration getDuration() {
            return Duration.ofNanos(System.nanoTime() - sinceNanos);
        }
    }

    @FunctionalInterface
    private interface Io {
        int run() throws IOException;
    }

    private static ScheduledExecutorService createTimer() {
        ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1, task -> {
            Thread thread = new Thread(task, "ringshift-read-timeout");
            thread.setDaemon(true);
            return thread;
        });
        timer.setRemoveOnCancelPolicy(true);
        timer.setKeepAliveTime(10, TimeUnit.SECONDS);
        timer.allowCoreThreadTimeOut(true);
        return timer;
    }

    @Nullable
    Wait getCurrentWait() {
        return wait;
    }

    /** Returns whether a read that began after {@code nanos} has returned data. */
    boolean hasReceivedSince(long nanos) {
        return lastReadNanos - nanos > 0;
    }

    long getBytesSent() {
        return bytesSent.get();
    }

    /** Closes the socket from any thread. A blocked read or write fails with the message {@code reason}. */
    void abort(String reason) {
        abortReason = reason;
        try {
            close();
        } catch (IOException ignored) {
            // The socket is unusable either way.
        }
    }

    @Override
    public synchronized void setSoTimeout(int timeoutMillis) {
        readTimeoutMillis = timeoutMillis;
    }

    @Override
    public synchronized int getSoTimeout() {
        return readTimeoutMillis;
    }

    @Override
    public InputStream getInputStream() throws IOException {
        return new FilterInputStream(super.getInputStream()) {
            @Override
            public int read() throws IOException {
                return readMonitored(in::read);
            }

            @Override
            public int read(byte[] bytes, int offset, int length) throws IOException {
                return readMonitored(() -> in.read(bytes, offset, length));
            }
        };
    }

    @Override
    public OutputStream getOutputStream() throws IOException {
        return new FilterOutputStream(super.getOutputStream()) {
            /** Large values are written in chunks, so that a slow network is not mistaken for a dead connection. */
            private static final int MAX_WRITE_BYTES = 128 << 10;

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                for (int sent = 0; sent < length; ) {
                    int from = offset + sent;
                    int writeLength = Math.min(MAX_WRITE_BYTES, length - sent);
                    sent += runMonitored(System.nanoTime(), () -> {
                        out.write(bytes, from, writeLength);
                        return writeLength;
                    });
                }
                bytesSent.addAndGet(length);
            }
        };
    }

    private int readMonitored(Io read) throws IOException {
        long startNanos = System.nanoTime();
        int result = readTimeoutMillis == 0 ? runMonitored(startNanos, read) : readWithTimeout(startNanos, read);
        if (result >= 0) {
            lastReadNanos = startNanos;
        }
        return result;
    }

    private int readWithTimeout(long startNanos, Io read) throws IOException {
        try {
            // The timer starts after the wait is recorded. One that fired before that would leave the read unbounded.
            return runMonitored(startNanos, () -> {
                Future<?> timer =
                        TIMER.schedule(() -> closeIfBlockedSince(startNanos), readTimeoutMillis, TimeUnit.MILLISECONDS);
                try {
                    return read.run();
                } finally {
                    timer.cancel(false);
                }
            });
        } catch (IOException e) {
            throw timedOut ? new SocketTimeoutException("Read timed out") : e;
        }
    }

    private void closeIfBlockedSince(long startNanos) {
        Wait current = wait;
        try {
            // After a pause of this process, the reply may have arrived although the reader has not run yet.
            if (current != null
                    && current.sinceNanos() == startNanos
                    && super.getInputStream().available() == 0) {
                timedOut = true;
                close();
            }
        } catch (IOException ignored) {
            // The socket is closed already.
        }
    }

    private int runMonitored(long startNanos, Io io) throws IOException {
        wait = new Wait(startNanos);
        try {
            return io.run();
        } catch (IOException e) {
            String reason = abortReason;
            throw reason == null ? e : new SocketException(reason);
        } finally {
            wait = null;
        }
    }
}
