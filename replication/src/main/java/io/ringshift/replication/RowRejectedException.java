package io.ringshift.replication;

/** The target rejected a row. The rows of the batch that go to the same server as that row are not stored. */
public final class RowRejectedException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final boolean duplicate;

    private RowRejectedException(boolean duplicate, String reason) {
        super(reason);
        this.duplicate = duplicate;
    }

    /** Another row has the same value in a unique key. */
    public static RowRejectedException ofDuplicateKey() {
        return new RowRejectedException(true, "another row has the same value in a unique key");
    }

    /** A value does not fit its column. {@code reason} names the column. */
    public static RowRejectedException ofInvalidValue(String reason) {
        return new RowRejectedException(false, reason);
    }

    public boolean isDuplicate() {
        return duplicate;
    }
}
