package io.ringshift.query.result;

import org.jspecify.annotations.Nullable;

/** The failure of a statement or transaction. Each front end converts it to the error of its own protocol. */
public class QueryException extends Exception {
    private static final long serialVersionUID = 1L;

    private final Kind kind;
    private final @Nullable String sqlState;
    private final int errorNumber;

    /** What the caller may conclude, with the usual SQLSTATE. */
    public enum Kind {
        GENERAL("HY000"),
        /** Not 0A000, which makes HikariCP evict the connection. */
        UNSUPPORTED("42000"),
        SYNTAX("42000"),
        CONSTRAINT("23000"),
        /** The transaction has been rolled back, and may be retried. */
        ROLLED_BACK("40000"),
        /** The statement has changed nothing, and may be retried. */
        TRANSIENT("HYT00"),
        /** The caller has cancelled the statement, or its timeout has expired. */
        CANCELLED("70100"),
        CONNECTION_LOST("08S01"),
        /** The commit may have succeeded. */
        OUTCOME_UNKNOWN("08007");

        private final String sqlState;

        Kind(String sqlState) {
            this.sqlState = sqlState;
        }
    }

    /** {@code errorNumber} is MySQL's number for the error, or 0 if it has none. */
    public QueryException(
            Kind kind,
            @Nullable String message,
            @Nullable String sqlState,
            int errorNumber,
            @Nullable Throwable cause) {
        super(message, cause);
        this.kind = kind;
        this.sqlState = sqlState;
        this.errorNumber = errorNumber;
    }

    public QueryException(Kind kind, String message, @Nullable Throwable cause) {
        this(kind, message, kind.sqlState, 0, cause);
    }

    public QueryException(String message, String sqlState, int errorNumber) {
        this(Kind.GENERAL, message, sqlState, errorNumber, null);
    }

    public QueryException(String message) {
        this(Kind.GENERAL, message, null);
    }

    /** Wraps an unchecked exception, so that the caller rolls back as for any other failure. */
    public static QueryException ofUnexpected(Throwable cause) {
        return new QueryException(Kind.GENERAL, "Unexpected error in the ringshift driver: " + cause, cause);
    }

    /** Returns an error with the same SQLSTATE and number, whose cause is this one. */
    public QueryException withMessage(Kind newKind, String message) {
        return new QueryException(newKind, message, sqlState, errorNumber, this);
    }

    public Kind getKind() {
        return kind;
    }

    public @Nullable String getSqlState() {
        return sqlState;
    }

    public int getErrorNumber() {
        return errorNumber;
    }
}
