package io.ringshift.proxy;

/** The capability flags that the proxy and a client both have. The protocol's names have the prefix {@code CLIENT_}. */
record Capabilities(int flags) {
    static final int FOUND_ROWS = 1 << 1;
    static final int CONNECT_WITH_DB = 1 << 3;
    static final int LOCAL_FILES = 1 << 7;
    static final int IGNORE_SPACE = 1 << 8;
    static final int PROTOCOL_41 = 1 << 9;
    static final int SSL = 1 << 11;
    static final int SECURE_CONNECTION = 1 << 15;
    static final int MULTI_STATEMENTS = 1 << 16;
    static final int PLUGIN_AUTH = 1 << 19;
    static final int PLUGIN_AUTH_LENENC_CLIENT_DATA = 1 << 21;
    static final int SESSION_TRACK = 1 << 23;
    static final int DEPRECATE_EOF = 1 << 24;

    private static final int LONG_PASSWORD = 1;
    private static final int LONG_FLAG = 1 << 2;
    private static final int INTERACTIVE = 1 << 10;
    private static final int TRANSACTIONS = 1 << 13;
    private static final int MULTI_RESULTS = 1 << 17;
    private static final int PS_MULTI_RESULTS = 1 << 18;
    private static final int CONNECT_ATTRS = 1 << 20;

    /** Those of the greeting. Compression and query attributes are left out. */
    static final int OFFERED = LONG_PASSWORD
            | FOUND_ROWS
            | LONG_FLAG
            | CONNECT_WITH_DB
            | LOCAL_FILES
            | IGNORE_SPACE
            | PROTOCOL_41
            | INTERACTIVE
            | SSL
            | TRANSACTIONS
            | SECURE_CONNECTION
            | MULTI_STATEMENTS
            | MULTI_RESULTS
            | PS_MULTI_RESULTS
            | PLUGIN_AUTH
            | CONNECT_ATTRS
            | PLUGIN_AUTH_LENENC_CLIENT_DATA
            | SESSION_TRACK
            | DEPRECATE_EOF;

    boolean has(int flag) {
        return (flags & flag) != 0;
    }

    Capabilities with(int flag, boolean enabled) {
        return new Capabilities(enabled ? flags | flag : flags & ~flag);
    }
}
