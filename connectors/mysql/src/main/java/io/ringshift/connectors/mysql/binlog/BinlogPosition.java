package io.ringshift.connectors.mysql.binlog;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.Comparator;
import java.util.List;

/** A position in one server's binlog. Files are ordered by their sequence number, which can exceed six digits. */
public record BinlogPosition(String file, long offset) implements Comparable<BinlogPosition> {
    private static final Comparator<BinlogPosition> ORDER = Comparator.<BinlogPosition>comparingInt(
                    position -> position.file().length())
            .thenComparing(BinlogPosition::file)
            .thenComparingLong(BinlogPosition::offset);

    private static final int FIRST_EVENT_OFFSET = 4;

    /** Returns the position of the first event of {@code file}. */
    public static BinlogPosition startOf(String file) {
        return new BinlogPosition(file, FIRST_EVENT_OFFSET);
    }

    /** Returns the start of each binlog file that the server still has. */
    public static List<BinlogPosition> listFileStarts(AdminConnection session) {
        return session.queryList("SHOW BINARY LOGS", row -> startOf(row.getString(1)));
    }

    /** The end of the log, which is after every commit that has returned. */
    public static BinlogPosition readCurrent(AdminConnection session) {
        return session.queryFirst(
                        session.getFlavor().getBinlogStatusSql(),
                        row -> new BinlogPosition(row.getString(1), row.getLong(2)))
                .orElseThrow(() -> RingshiftException.failed(
                        ErrorCode.SERVER_MISCONFIGURED,
                        session.getServerLabel() + " has binary logging disabled. Restart it with log_bin."));
    }

    /** The protocol can ask only for an offset of 32 bits, although one large transaction can carry a file past it. */
    public boolean canStartStream() {
        return offset <= 0xFFFF_FFFFL;
    }

    /** The position of a later event in the same file, whose header holds only the low 32 bits. */
    BinlogPosition advanceTo(long lowBits) {
        return new BinlogPosition(file, offset + ((lowBits - offset) & 0xFFFF_FFFFL));
    }

    public boolean isAfter(BinlogPosition other) {
        return compareTo(other) > 0;
    }

    @Override
    public int compareTo(BinlogPosition other) {
        return file.equals(other.file) ? Long.compare(offset, other.offset) : ORDER.compare(this, other);
    }

    @Override
    public String toString() {
        return file + ":" + offset;
    }
}
