package io.ringshift.connectors.mysql.binlog;

import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.ring.VersionedJson;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A binlog position, and the UUID of the server that it belongs to.
 *
 * @param gtidSet exactly the transactions before {@code position}; null if the server has no GTIDs or they are unknown
 * @param preparedFrom where to start a search for the XA branches that are prepared at {@code position}; null if there
 *     are none or they are unknown. It only saves time: the search continues before it if necessary.
 */
public record BinlogOffset(
        String serverUuid,
        BinlogPosition position,
        @Nullable String gtidSet,
        @Nullable BinlogPosition preparedFrom) {
    /** Version 1 has no {@code format}. Version 2 adds {@code gtids}, and version 3 {@code preparedFrom}. */
    private static final int FORMAT = 3;

    private static final int GTID_FORMAT = 2;
    private static final long PREPARED_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    public BinlogOffset(String serverUuid, BinlogPosition position) {
        this(serverUuid, position, null, null);
    }

    /**
     * Returns a start offset from which a stream delivers every change that is invisible to a SELECT begun after this call.
     */
    public static BinlogOffset captureCurrent(AdminConnection session, String marker) {
        BinlogPosition searchStart = BinlogPosition.readCurrent(session);
        // Once these have ended, a search for the branches that are prepared at the offset seldom passes searchStart.
        PreparedBranches.awaitEnded(session, xid -> true, System.nanoTime() + PREPARED_WAIT_NANOS);
        BinlogPosition position = BinlogPosition.readCurrent(session);
        while (!position.canStartStream()) {
            JobMetadataTables.commitMarker(session, marker);
            position = BinlogPosition.readCurrent(session);
        }
        JobMetadataTables.commitMarker(session, marker);
        return new BinlogOffset(readServerUuid(session), searchStart).advanceTo(position);
    }

    private static String readServerUuid(AdminConnection session) {
        return session.queryString("SELECT @@server_uuid").orElseThrow();
    }

    /** Fails if {@code session} is connected to another server, on which the position is not valid. */
    public void requireSameServer(AdminConnection session) {
        if (!readServerUuid(session).equals(serverUuid)) {
            throw new UnrecoverableBinlogException(session.getServerLabel()
                    + " is a different server from the one whose binlog the job has streamed (expected "
                    + "server_uuid " + serverUuid + "), as after a failover.");
        }
    }

    /** Returns another position on the same server, whose GTID set and prepared branches are unknown. */
    public BinlogOffset withPosition(BinlogPosition position) {
        return new BinlogOffset(serverUuid, position);
    }

    /** Returns a later position, up to which it is unknown which branches have been prepared or have ended. */
    public BinlogOffset advanceTo(BinlogPosition later) {
        return later.equals(position)
                ? this
                : new BinlogOffset(serverUuid, later, null, Objects.requireNonNullElse(preparedFrom, position));
    }

    /** Returns the document in the lowest version that can represent the offset. */
    public VersionedJson toDocument() {
        VersionedJson document = preparedFrom != null
                ? VersionedJson.ofFormat(FORMAT)
                : gtidSet != null ? VersionedJson.ofFormat(GTID_FORMAT) : new VersionedJson();
        return writePosition(document.put("server", serverUuid), position)
                .put("gtids", gtidSet)
                .putObject("preparedFrom", preparedFrom, start -> writePosition(new VersionedJson(), start));
    }

    private static VersionedJson writePosition(VersionedJson document, BinlogPosition position) {
        return document.put("file", position.file()).put("offset", position.offset());
    }

    private static BinlogPosition parsePosition(VersionedJson document) {
        return new BinlogPosition(document.getString("file"), document.getLong("offset"));
    }

    public static BinlogOffset fromJson(String json) {
        return VersionedJson.read("A binlog offset", json, FORMAT, BinlogOffset::parse);
    }

    public static BinlogOffset from(VersionedJson document) {
        return document.has("format") ? fromJson(document.toJson()) : parse(document);
    }

    private static BinlogOffset parse(VersionedJson document) {
        return new BinlogOffset(
                document.getString("server"),
                parsePosition(document),
                document.getOptionalString("gtids"),
                document.getOptionalObject("preparedFrom", BinlogOffset::parsePosition));
    }

    public static BinlogOffset from(SourceOffset offset) {
        return from(offset.position());
    }
}
