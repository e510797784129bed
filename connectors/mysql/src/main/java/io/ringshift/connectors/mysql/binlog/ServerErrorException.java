package io.ringshift.connectors.mysql.binlog;

import java.io.IOException;

/** An error packet in a replication stream. */
final class ServerErrorException extends IOException {
    private static final long serialVersionUID = 1L;

    private final int errorCode;

    ServerErrorException(String message, int errorCode) {
        super(message);
        this.errorCode = errorCode;
    }

    int getErrorCode() {
        return errorCode;
    }
}
