package io.ringshift.mysql;

import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.Objects;

/**
 * A server is unreachable, and the statement was not sent. The SQLState is outside class 08 on purpose: a pool in front
 * of the driver discards a connection on such a state, although that connection still serves every other shard.
 */
public final class ServerUnavailableException extends SQLTransientConnectionException {
    public static final String SQL_STATE = "HYT01";

    private static final long serialVersionUID = 1L;

    ServerUnavailableException(SQLException connectFailure) {
        this("The server", connectFailure);
    }

    private ServerUnavailableException(String serverLabel, Throwable connectFailure) {
        super(
                serverLabel + " is unavailable, and the statement was not sent: "
                        + MysqlException.getRootCause(connectFailure).getMessage(),
                SQL_STATE,
                connectFailure);
    }

    /** Returns this error with a message that names the server as {@code serverLabel}, such as "Shard s1 (db1:3306)". */
    public ServerUnavailableException withLabel(String serverLabel) {
        return new ServerUnavailableException(serverLabel, Objects.requireNonNull(getCause()));
    }
}
