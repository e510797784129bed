package io.ringshift.sandbox;

import java.util.concurrent.Callable;

/** A temporary server could not be installed, started or used. The message is suitable for display to the user. */
public final class SandboxException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    SandboxException(String message) {
        super(message);
    }

    SandboxException(String message, Throwable cause) {
        super(message, cause);
    }

    /** Runs the work, and reports a checked failure as "cannot {@code action}". */
    static <T> T callUnchecked(String action, Callable<T> work) {
        try {
            return work.call();
        } catch (RuntimeException e) {
            throw e;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new SandboxException("cannot " + action + ": interrupted", e);
        } catch (Exception e) {
            throw new SandboxException("cannot " + action + ": " + e, e);
        }
    }
}
