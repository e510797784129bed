package io.ringshift.connectors.mysql.binlog;

/** Thrown when the binlog cannot be applied any further, and a retry would not help. */
public final class UnrecoverableBinlogException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** {@code cause} is a sentence that names the shard. */
    public UnrecoverableBinlogException(String cause) {
        super(cause);
    }
}
