package io.ringshift.mysql;

import java.sql.SQLException;

/** An error from one server, with a short message that names the server and, where one is known, the remedy. */
public final class MysqlException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final String serverLabel;
    private final SQLException error;

    /** {@code serverLabel} identifies the server in messages, such as "Shard s1 (db1:3306)". */
    public MysqlException(String serverLabel, SQLException error) {
        super(null, error);
        this.error = error;
        this.serverLabel = serverLabel;
    }

    @Override
    public String getMessage() {
        return (getMessageWithoutRemedy() + " " + getCategory().getRemedy()).strip();
    }

    /** The message without the remedy, which is written for operators. */
    public String getMessageWithoutRemedy() {
        // Connector/J wraps the root cause, such as "Connection refused", in a generic message about packets.
        Throwable cause = is(ErrorCategory.CONNECTION) || is(ErrorCategory.TLS) ? getRootCause(error) : error;
        String firstLine =
                String.valueOf(cause.getMessage()).lines().findFirst().orElse("");
        return serverLabel + ": " + firstLine + (firstLine.endsWith(".") ? "" : ".");
    }

    static Throwable getRootCause(Throwable error) {
        Throwable cause = error.getCause();
        return cause == null ? error : getRootCause(cause);
    }

    public SQLException getSqlException() {
        return error;
    }

    public ErrorCategory getCategory() {
        return ErrorCategory.of(error);
    }

    public boolean is(ErrorCategory category) {
        return getCategory() == category;
    }
}
