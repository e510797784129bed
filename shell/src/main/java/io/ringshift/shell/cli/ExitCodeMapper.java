package io.ringshift.shell.cli;

import io.ringshift.cluster.ErrorCodes;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.RingshiftException.Kind;
import io.ringshift.sandbox.SandboxException;
import java.util.concurrent.CancellationException;

/** Maps an exception to an error kind, an exit code, an error code and a message. */
record ExitCodeMapper(Kind kind, int code, ErrorCode errorCode, String message) {
    /**
     * Classifies {@code error}.
     *
     * @param signal the exit code of the signal that has asked the command to stop, or 0
     * @param resumeHint appended if the command stopped part way, unless {@code error} has a hint of its own
     */
    static ExitCodeMapper of(Throwable error, int signal, String resumeHint) {
        Kind kind = error instanceof RingshiftException known
                ? known.kind()
                : error instanceof CancellationException ? Kind.INTERRUPTED : Kind.FAILED;
        // Libraries report an interrupt as arbitrary exceptions, so treat a failure after a signal as an interrupt.
        boolean causedByInterrupt = error instanceof CancellationException || (kind == Kind.FAILED && signal != 0);
        if (causedByInterrupt) {
            return of(RingshiftException.interrupted(), signal, resumeHint);
        }
        int code = switch (kind) {
            case FAILED -> 1;
            case USAGE -> 2;
            case DIFFERS -> 3;
            case REFUSED -> 4;
            case UNKNOWN -> 5;
            case INTERRUPTED -> signal == 0 ? SignalHandler.INTERRUPTED : signal;
        };
        ErrorCode errorCode = error instanceof SandboxException ? ErrorCode.SANDBOX_ERROR : ErrorCodes.of(error);
        boolean needsHint = (kind == Kind.FAILED || kind == Kind.INTERRUPTED)
                && !(error instanceof RingshiftException known && known.hasResumeHint());
        String message = SecretMasker.maskSecrets(formatMessage(error));
        return new ExitCodeMapper(kind, code, errorCode, needsHint ? (message + " " + resumeHint).strip() : message);
    }

    private static String formatMessage(Throwable error) {
        if (error instanceof RingshiftException
                || error instanceof MysqlException
                || error instanceof SandboxException) {
            return String.valueOf(error.getMessage());
        }
        if (error instanceof OutOfMemoryError) {
            return "Java ran out of memory. Increase the heap size, for example with RINGSHIFT_JAVA_OPTS=-Xmx2g.";
        }
        return "Unexpected " + error + ". Pass --debug for the stack trace.";
    }
}
