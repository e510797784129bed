package io.ringshift.proxy.socket;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Selector;
import org.jspecify.annotations.Nullable;

/** A thread that serves one {@link ClientSocket} at a time, and owns the selector and the buffer for that. */
public final class SocketThread extends Thread {
    private static final int BUFFER_CAPACITY = 16 << 10;

    private @Nullable Selector selector;
    private final ByteBuffer buffer = ByteBuffer.allocateDirect(BUFFER_CAPACITY);

    public SocketThread(Runnable task) {
        super(task, "ringshift-proxy-session");
        setDaemon(true);
    }

    Selector getSelector() throws IOException {
        if (selector == null) {
            selector = Selector.open();
        }
        return selector;
    }

    ByteBuffer getBuffer() {
        return buffer;
    }

    @Override
    public void run() {
        try {
            super.run();
        } finally {
            closeSelector();
        }
    }

    private void closeSelector() {
        try {
            if (selector != null) {
                selector.close();
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
