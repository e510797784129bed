package io.ringshift.cluster;

import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.sql.SQLException;

/** Maps an exception to the {@link ErrorCode} of its cause. */
public final class ErrorCodes {
    private ErrorCodes() {}

    public static ErrorCode of(Throwable error) {
        if (error instanceof RingshiftException ringshiftError) {
            return ringshiftError.getErrorCode();
        }
        if (error instanceof MysqlException mysqlError) {
            return of(mysqlError.getSqlException());
        }
        if (error instanceof SQLException sqlError) {
            return switch (ErrorCategory.of(sqlError)) {
                case CONNECTION -> ErrorCode.SERVER_UNAVAILABLE;
                case TLS -> ErrorCode.TLS_ERROR;
                case LOGIN, PRIVILEGE -> ErrorCode.PRIVILEGE_MISSING;
                case CONTENTION -> ErrorCode.LOCK_TIMEOUT;
                default -> ErrorCode.SERVER_ERROR;
            };
        }
        return error instanceof OutOfMemoryError ? ErrorCode.OUT_OF_MEMORY : ErrorCode.INTERNAL_ERROR;
    }
}
