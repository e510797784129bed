package io.ringshift.proxy;

/** What a client's connection is doing. */
public enum ConnectionState {
    LOGGING_IN,
    IDLE,
    IDLE_IN_TRANSACTION,
    /** Its command is being read, run or answered. */
    BUSY,
    CLOSING
}
