package io.ringshift.migrator;

import io.ringshift.verify.VerificationResult;

/** Thrown when the verification before a cutover finds rows that differ. No slot was reassigned. */
public final class VerificationFailedException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final transient VerificationResult verification;

    public VerificationFailedException(VerificationResult verification) {
        super("The two copies differ, so nothing was switched. Determine what changed these "
                + "rows, then run 'verify --repair' to recopy them from their owner.");
        this.verification = verification;
    }

    /** Returns {@code verification} if it found no difference, and throws otherwise. */
    public static VerificationResult requireSuccess(VerificationResult verification) {
        if (!verification.isSuccessful()) {
            throw new VerificationFailedException(verification);
        }
        return verification;
    }

    public VerificationResult getResult() {
        return verification;
    }
}
