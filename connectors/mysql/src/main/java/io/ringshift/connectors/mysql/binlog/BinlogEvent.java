package io.ringshift.connectors.mysql.binlog;

import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.TimeUnit;

/** One binlog event, decoded as far as replication requires. */
public final class BinlogEvent {
    /** Event categories that the binlog streamer distinguishes. */
    public enum Kind {
        /** A transaction's GTID, or the placeholder for one. */
        START,
        /** SQL text: BEGIN, a schema change, or a write logged in statement format. */
        QUERY,
        TABLE_MAP,
        INSERT,
        UPDATE,
        DELETE,
        COMMIT,
        XA_PREPARE,
        /** Changes no row. */
        OTHER,
        /** Could have changed rows in a way that this release cannot read. */
        UNKNOWN
    }

    /** The text of a {@link Kind#QUERY} event, its default database, and the connection that ran it. */
    public record Query(long connectionId, String database, String sql) {}

    /** {@code source} is a server's UUID, followed by {@code :TAG} in a tagged GTID. */
    record Gtid(String source, long number) {}

    static final int HEADER_LENGTH = 19;
    static final int ROTATE = 4;
    static final int FORMAT_DESCRIPTION = 15;
    static final int HEARTBEAT = 27;
    static final int PARTIAL_JSON_UPDATE = 39;
    static final int COMPRESSED_TRANSACTION = 40;
    static final int HEARTBEAT_V2 = 41;

    private static final int LOAD_QUERY = 18;
    private static final int GTID = 33;
    private static final int TAGGED_GTID = 42;
    private static final int CREATION_TIME_OFFSET = 52;
    private static final int COMMIT_TIME_OFFSET = 42;
    private static final int COMMIT_TIME_BYTES = 7;
    private static final int IGNORABLE_FLAG = 0x80;

    private final byte[] data;
    private final int length;
    private final BinlogPosition end;

    /** {@code length} leaves out the checksum. */
    BinlogEvent(byte[] data, int length, BinlogPosition end) {
        this.data = data;
        this.length = length;
        this.end = end;
    }

    int getType() {
        return data[4] & 0xFF;
    }

    public Kind getKind() {
        return switch (getType()) {
            case GTID, 34, TAGGED_GTID -> Kind.START;
            case 2, LOAD_QUERY -> Kind.QUERY;
            case 19 -> Kind.TABLE_MAP;
            case 23, 30 -> Kind.INSERT;
            case 24, 31, PARTIAL_JSON_UPDATE -> Kind.UPDATE;
            case 25, 32 -> Kind.DELETE;
            case 16 -> Kind.COMMIT;
            // XA COMMIT ... ONE PHASE is logged as a prepare with a flag.
            case 38 -> getBody().readUnsigned(1) == 0 ? Kind.XA_PREPARE : Kind.COMMIT;
            // File headers and trailers, context events of statement-format writes, and group replication events.
            case HEARTBEAT, HEARTBEAT_V2, 3, ROTATE, 5, 9, 11, 13, 14, FORMAT_DESCRIPTION, 17, 28, 29, 35, 36, 37 ->
                Kind.OTHER;
            default ->
                (new ByteCursor(data, 17, HEADER_LENGTH).readUnsigned(2) & IGNORABLE_FLAG) != 0
                        ? Kind.OTHER
                        : Kind.UNKNOWN;
        };
    }

    /** Where the next event begins. All events of a compressed transaction or an XA branch end where its commit does. */
    public BinlogPosition getEndPosition() {
        return end;
    }

    public long getEpochSecond() {
        return new ByteCursor(data, 0, HEADER_LENGTH).readLittleEndian(4);
    }

    /** Whether it begins the binlog file that the server opened at its start. Only that file has a creation time. */
    public boolean isServerStart() {
        return getType() == FORMAT_DESCRIPTION
                && new ByteCursor(data, HEADER_LENGTH + CREATION_TIME_OFFSET, length).readLittleEndian(4) != 0;
    }

    /** Whether the server sent it because it had no further event to send. */
    public boolean isHeartbeat() {
        return getType() == HEARTBEAT || getType() == HEARTBEAT_V2;
    }

    /**
     * When the transaction that a {@link Kind#START} event begins was committed. Before MySQL 8.0, and for a tagged GTID,
     * it is the second in which the committing statement began.
     */
    public long getCommitEpochMicros() {
        ByteCursor body = getBody();
        if (getType() == TAGGED_GTID || body.remaining() < COMMIT_TIME_OFFSET + COMMIT_TIME_BYTES) {
            return TimeUnit.SECONDS.toMicros(getEpochSecond());
        }
        body.skip(COMMIT_TIME_OFFSET);
        // The highest bit tells whether the commit time on the original source follows.
        return body.readLittleEndian(COMMIT_TIME_BYTES) & ((1L << (Byte.SIZE * COMMIT_TIME_BYTES - 1)) - 1);
    }

    /** Returns the GTID of a {@link Kind#START} event; empty for an anonymous transaction. */
    Optional<Gtid> parseGtid() {
        ByteCursor body = getBody();
        if (getType() == GTID) {
            body.skip(1);
            return Optional.of(new Gtid(
                    new UUID(body.readBigEndian(8), body.readBigEndian(8)).toString(), body.readLittleEndian(8)));
        }
        if (getType() != TAGGED_GTID) {
            return Optional.empty();
        }
        // After a version, a size and the last mandatory field's ID, each field follows its ID. The first is the flags.
        for (int index = 0; index < 6; index++) {
            body.readVarint();
        }
        ByteBuffer uuid = ByteBuffer.allocate(16);
        while (uuid.hasRemaining()) {
            uuid.put((byte) body.readVarint());
        }
        body.readVarint();
        // The lowest bit is the sign.
        long number = body.readVarint() >>> 1;
        body.readVarint();
        String tag = body.readString(Math.toIntExact(body.readVarint()));
        return Optional.of(
                new Gtid(new UUID(uuid.getLong(0), uuid.getLong(8)) + (tag.isEmpty() ? "" : ":" + tag), number));
    }

    public int size() {
        return data.length;
    }

    ByteCursor getBody() {
        return new ByteCursor(data, HEADER_LENGTH, length);
    }

    /** The table of a {@link Kind#TABLE_MAP} or row event. */
    public long getTableId() {
        return getBody().readLittleEndian(6);
    }

    public Query parseQuery() {
        ByteCursor body = getBody();
        long connectionId = body.readLittleEndian(4);
        int databaseLength = skipToDatabase(body);
        String database = body.readString(databaseLength);
        body.skip(1);
        return new Query(connectionId, database, body.readString(body.remaining()));
    }

    /** Moves {@code body} from the end of a query's connection ID to its database, and returns that name's length. */
    private int skipToDatabase(ByteCursor body) {
        body.skip(4);
        int databaseLength = body.readUnsigned(1);
        body.skip(2);
        int statusLength = body.readUnsigned(2);
        body.skip(statusLength + (getType() == LOAD_QUERY ? 13 : 0));
        return databaseLength;
    }

    /** Whether it is a {@link Kind#QUERY} event whose text starts with the ASCII text {@code prefix}. */
    boolean isStatement(String prefix) {
        if (getKind() != Kind.QUERY) {
            return false;
        }
        ByteCursor body = getBody();
        body.skip(4);
        body.skip(skipToDatabase(body) + 1);
        int index = 0;
        while (index < prefix.length() && body.remaining() > 0 && body.readUnsigned(1) == prefix.charAt(index)) {
            index++;
        }
        return index == prefix.length();
    }

    /** Returns the xid of an XA statement. */
    Xid parseXid() {
        return Xid.fromStatement(parseQuery().sql());
    }

    BinlogEvent withEndPosition(BinlogPosition position) {
        return new BinlogEvent(data, length, position);
    }
}
