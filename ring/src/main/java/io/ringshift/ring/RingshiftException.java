package io.ringshift.ring;

import org.jspecify.annotations.Nullable;

/**
 * An error for display to an operator. Its {@link ErrorCode} identifies the cause, its {@link Kind} says what has
 * changed, and its message gives the values and the remedy.
 */
public final class RingshiftException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** What the error means for the caller. */
    public enum Kind {
        /** The work stopped part way. */
        FAILED,
        /** A value that the caller gave is wrong. */
        USAGE,
        /** Two copies of a row differ. */
        DIFFERS,
        /** Nothing was changed. */
        REFUSED,
        /** A change was sent and its reply was lost. */
        UNKNOWN,
        /** The thread was interrupted, and the work stopped where it can be resumed. */
        INTERRUPTED
    }

    private final Kind kind;
    private final ErrorCode errorCode;
    private String resumeHint = "";

    public RingshiftException(Kind kind, ErrorCode errorCode, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.kind = kind;
        this.errorCode = errorCode;
    }

    public static RingshiftException usage(ErrorCode errorCode, String message) {
        return new RingshiftException(Kind.USAGE, errorCode, message, null);
    }

    public static RingshiftException differs(ErrorCode errorCode, String message) {
        return new RingshiftException(Kind.DIFFERS, errorCode, message, null);
    }

    public static RingshiftException refused(ErrorCode errorCode, String message) {
        return new RingshiftException(Kind.REFUSED, errorCode, message, null);
    }

    public static RingshiftException failed(ErrorCode errorCode, String message) {
        return new RingshiftException(Kind.FAILED, errorCode, message, null);
    }

    public static RingshiftException failed(ErrorCode errorCode, String message, Throwable cause) {
        return new RingshiftException(Kind.FAILED, errorCode, message, cause);
    }

    /**
     * Creates the error for an interrupted thread. The interrupt flag stays cleared, so that cleanup code can still
     * block.
     */
    public static RingshiftException interrupted() {
        return new RingshiftException(Kind.INTERRUPTED, ErrorCode.INTERRUPTED, "Interrupted.", null);
    }

    public Kind kind() {
        return kind;
    }

    public ErrorCode getErrorCode() {
        return errorCode;
    }

    @Override
    public String getMessage() {
        return hasResumeHint() ? getMessageWithoutResumeHint() + " " + resumeHint : getMessageWithoutResumeHint();
    }

    public String getMessageWithoutResumeHint() {
        return String.valueOf(super.getMessage());
    }

    /** Appends {@code resumeHint}, which says how to continue the stopped work, to the message. Returns this exception. */
    public RingshiftException withResumeHint(String resumeHint) {
        this.resumeHint = resumeHint.strip();
        return this;
    }

    /** Whether the message already says how to continue, so that a caller must not add a hint of its own. */
    public boolean hasResumeHint() {
        return !resumeHint.isEmpty();
    }
}
