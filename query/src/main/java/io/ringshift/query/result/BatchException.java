package io.ringshift.query.result;

/** The failure of a statement of a batch. Its cause is that statement's error. */
public final class BatchException extends QueryException {
    /** The update count of a statement that failed. */
    public static final long FAILED = -3;

    private static final long serialVersionUID = 1L;

    private final long[] updateCounts;

    public BatchException(QueryException cause, long[] updateCounts) {
        super(cause.getKind(), cause.getMessage(), cause.getSqlState(), cause.getErrorNumber(), cause);
        this.updateCounts = updateCounts;
    }

    /** Returns one count for each statement that was sent. */
    public long[] getUpdateCounts() {
        return updateCounts;
    }
}
