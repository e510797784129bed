package io.ringshift.query.sql;

import io.ringshift.query.result.QueryException;

/**
 * Thrown for a statement that the driver rejects. The message gives the reason and a rewrite, and never contains a
 * value.
 */
public final class UnsupportedStatementException extends QueryException {
    private static final long serialVersionUID = 1L;

    public UnsupportedStatementException(String reason) {
        super(Kind.UNSUPPORTED, reason, null);
    }

    /** {@code index} is that of the token at which the parser stopped. */
    public static UnsupportedStatementException createSyntaxError(TokenizedStatement text, int index) {
        int offset = index < text.size() ? text.getToken(index).start() : text.sql.length();
        return new UnsupportedStatementException(
                "Cannot parse the table references of a statement on a sharded table, at character " + (offset + 1)
                        + ". Check the statement's syntax.");
    }

    public String getReason() {
        return String.valueOf(getMessage());
    }
}
