package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;

/** Captures standard error, which receives the log and the uncaught exceptions, until it is closed. */
final class LogCapture implements AutoCloseable {
    private final PrintStream original = System.err;
    private final ByteArrayOutputStream captured = new ByteArrayOutputStream();

    LogCapture() {
        System.setErr(new PrintStream(captured, true, UTF_8));
    }

    String getText() {
        return captured.toString(UTF_8);
    }

    @Override
    public void close() {
        System.setErr(original);
    }
}
