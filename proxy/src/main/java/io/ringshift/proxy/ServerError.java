package io.ringshift.proxy;

import io.ringshift.proxy.login.AccountRegistry;
import io.ringshift.query.result.QueryException;

/** MySQL's numbers and SQLSTATEs for the errors that the proxy raises itself. */
enum ServerError {
    TOO_MANY_CONNECTIONS(1040, "08004"),
    OUT_OF_RESOURCES(1041, "HY000"),
    BAD_HANDSHAKE(1043, "08S01"),
    ACCESS_DENIED(AccountRegistry.ER_ACCESS_DENIED, "28000"),
    UNKNOWN_COMMAND(1047, "08S01"),
    SERVER_SHUTDOWN(1053, "08S01"),
    PARSE_ERROR(1064, "42000"),
    NO_SUCH_THREAD(1094, "HY000"),
    KILL_DENIED(1095, "HY000"),
    UNKNOWN_ERROR(1105, "HY000"),
    PACKET_TOO_LARGE(1153, "08S01"),
    WRONG_ARGUMENTS(1210, "HY000"),
    UNKNOWN_STATEMENT(1243, "HY000"),
    UNSUPPORTED_AUTHENTICATION(1251, "08004"),
    QUERY_INTERRUPTED(1317, "70100"),
    TOO_MANY_PARAMETERS(1390, "HY000"),
    NO_OPEN_CURSOR(1421, "HY000"),
    TOO_MANY_STATEMENTS(1461, "42000"),
    OUT_OF_RANGE(1690, "22003"),
    MALFORMED_PACKET(1835, "HY000"),
    TLS_REQUIRED(3159, "HY000"),
    LOCAL_FILES_DISABLED(3948, "42000");

    private final int number;
    private final String sqlState;

    ServerError(int number, String sqlState) {
        this.number = number;
        this.sqlState = sqlState;
    }

    QueryException create(String message) {
        return new QueryException(message, sqlState, number);
    }

    /** Returns the error number of {@code error}, or else MySQL's number for the nearest condition. */
    static int getNumber(QueryException error) {
        if (error.getErrorNumber() > 0) {
            return error.getErrorNumber();
        }
        return switch (error.getKind()) {
            case GENERAL, TRANSIENT -> UNKNOWN_ERROR.number;
            case SYNTAX -> PARSE_ERROR.number;
            case CANCELLED -> QUERY_INTERRUPTED.number;
            // ER_NOT_SUPPORTED_YET
            case UNSUPPORTED -> 1235;
            // ER_NO_REFERENCED_ROW
            case CONSTRAINT -> 1216;
            // ER_LOCK_DEADLOCK, which applications retry, or ER_TRANSACTION_ROLLBACK_DURING_COMMIT
            case ROLLED_BACK -> "40001".equals(error.getSqlState()) ? 1213 : 3101;
            // ER_NET_READ_ERROR
            case CONNECTION_LOST -> 1158;
            // ER_ERROR_DURING_COMMIT
            case OUTCOME_UNKNOWN -> 1180;
        };
    }

    static String getSqlState(QueryException error) {
        String state = error.getSqlState();
        if (state != null && state.length() == UNKNOWN_ERROR.sqlState.length()) {
            return state;
        }
        return error.getKind() == QueryException.Kind.CANCELLED ? QUERY_INTERRUPTED.sqlState : UNKNOWN_ERROR.sqlState;
    }
}
