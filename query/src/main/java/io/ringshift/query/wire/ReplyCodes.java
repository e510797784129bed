package io.ringshift.query.wire;

/** The first bytes of a server's packets, and the flags of their status field. */
public final class ReplyCodes {
    public static final int OK = 0x00;
    public static final int LOCAL_FILE_REQUEST = 0xfb;
    public static final int END_OF_ROWS = 0xfe;
    public static final int ERROR = 0xff;

    public static final int STATUS_IN_TRANSACTION = 0x0001;
    public static final int STATUS_AUTO_COMMIT = 0x0002;
    public static final int STATUS_MORE_RESULTS = 0x0008;
    public static final int STATUS_NO_GOOD_INDEX_USED = 0x0010;
    public static final int STATUS_NO_INDEX_USED = 0x0020;
    public static final int STATUS_CURSOR_EXISTS = 0x0040;
    public static final int STATUS_LAST_ROW_SENT = 0x0080;
    public static final int STATUS_NO_BACKSLASH_ESCAPES = 0x0200;
    public static final int STATUS_QUERY_WAS_SLOW = 0x0800;
    public static final int STATUS_OUT_PARAMETERS = 0x1000;
    public static final int STATUS_IN_READ_ONLY_TRANSACTION = 0x2000;
    public static final int STATUS_SESSION_STATE_CHANGED = 0x4000;

    private ReplyCodes() {}
}
