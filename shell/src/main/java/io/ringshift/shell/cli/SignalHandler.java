package io.ringshift.shell.cli;

import io.ringshift.shell.output.StderrPrinter;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** The first signal interrupts the running command. A second one, or one with no command running, ends the process. */
final class SignalHandler {
    static final int INTERRUPTED = 130;
    static final int TERMINATED = 143;

    private final StderrPrinter messages;
    private @Nullable Thread commandThread;
    private int signalExitCode;

    SignalHandler(StderrPrinter messages) {
        this.messages = messages;
    }

    void install() {
        org.jline.utils.Signals.register("INT", () -> handleSignal(INTERRUPTED));
        org.jline.utils.Signals.register("TERM", () -> handleSignal(TERMINATED));
    }

    void handleSignal(int exitCode) {
        if (!tryInterruptCommand(exitCode)) {
            System.exit(exitCode);
        }
    }

    private synchronized boolean tryInterruptCommand(int exitCode) {
        if (commandThread == null || signalExitCode != 0) {
            return false;
        }
        signalExitCode = exitCode;
        commandThread.interrupt();
        messages.printMessage("Stopping at a safe point. A second Ctrl-C exits immediately.");
        return true;
    }

    /** Returns the exit code of the signal received during the most recent command, or 0. */
    synchronized int getSignalExitCode() {
        return signalExitCode;
    }

    int runInterruptibly(IntSupplier work) {
        synchronized (this) {
            commandThread = Thread.currentThread();
            signalExitCode = 0;
        }
        try {
            return work.getAsInt();
        } finally {
            synchronized (this) {
                commandThread = null;
                Thread.interrupted();
            }
        }
    }
}
