package io.ringshift.mysql;

import java.security.cert.CertificateException;
import java.sql.SQLException;

/** The category of a MySQL error, which determines how it is handled. */
public enum ErrorCategory {
    /** The connection was lost or could not be established. An in-flight commit may have succeeded. */
    CONNECTION("Check that the server is running and reachable."),
    /** The transaction lost a deadlock or waited too long for a lock, and may be run again. */
    CONTENTION("Try again."),
    /** The server requires TLS or does not support it, or its certificate is not trusted. Not retryable. */
    TLS("Check sslMode and sslCa in the shard's URL, and the server's certificate."),
    LOGIN(
            "Check the user and its password, which comes from RINGSHIFT_PASSWORD unless the shard names another source."),
    PRIVILEGE("Grant that privilege to the account."),
    DUPLICATE_KEY(""),
    NO_DATABASE(""),
    NO_TABLE(""),
    /** The connection that was to be killed has ended already. */
    NO_CONNECTION_TO_KILL(""),
    CANNOT_WRITE("Make the server writable, and check its free disk space."),
    /** The server cannot use the home shard's time zone. */
    TIME_ZONE("Every shard must be able to use the home shard's time zone: load the time zone tables with"
            + " mysql_tzinfo_to_sql, or if the home shard's time_zone is SYSTEM, start this server with the"
            + " same TZ."),
    OTHER("");

    /** The error of {@code NOWAIT}. */
    public static final int ER_LOCK_NOWAIT = 3572;

    private final String remedy;

    ErrorCategory(String remedy) {
        this.remedy = remedy;
    }

    public static ErrorCategory of(SQLException error) {
        for (Throwable cause = error; cause != null; cause = cause.getCause()) {
            if (cause instanceof CertificateException) {
                return TLS;
            }
        }
        return switch (error.getErrorCode()) {
            case 3159 -> TLS;
            case 1045, 1130, 1698, 3118 -> LOGIN;
            case 1044, 1095, 1142, 1143, 1227, 1370, 1419 -> PRIVILEGE;
            case 1298 -> TIME_ZONE;
            case 1049 -> NO_DATABASE;
            case 1146 -> NO_TABLE;
            case 1062, 1586 -> DUPLICATE_KEY;
            case 1094 -> NO_CONNECTION_TO_KILL;
            case 1205, 1213, ER_LOCK_NOWAIT -> CONTENTION;
            case 1021, 1114, 1290, 1792, 1836 -> CANNOT_WRITE;
            case 1040, 1053, 1317, 1927, 4031 -> CONNECTION;
            default -> isConnectionState(String.valueOf(error.getSQLState())) ? CONNECTION : OTHER;
        };
    }

    private static boolean isConnectionState(String sqlState) {
        return sqlState.startsWith("08") || sqlState.equals(ServerUnavailableException.SQL_STATE);
    }

    String getRemedy() {
        return remedy;
    }
}
