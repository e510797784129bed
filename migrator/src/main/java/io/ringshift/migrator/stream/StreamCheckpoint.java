package io.ringshift.migrator.stream;

import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.mysql.AdminConnection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The position up to which a replication stream has applied its source's binlog, and the unexpected writes detected so
 * far. The target shard stores it in the same transaction as the rows that it covers.
 *
 * @param externalWriter describes a write that bypassed the driver
 * @param oldOwnerWrite describes a write to a slot that the source no longer owned
 */
record StreamCheckpoint(
        BinlogOffset offset,
        @Nullable String externalWriter,
        @Nullable String oldOwnerWrite) {

    static Optional<StreamCheckpoint> load(RebalanceOwnership ownership, ReplicationStream stream) {
        return ownership.call(
                stream.to(),
                session -> session.queryFirst(
                        "SELECT server_uuid, file, position, outsider, stray, document FROM "
                                + JobMetadataTables.STREAMS + " WHERE job = ? AND shard = ? AND origin = ?",
                        row -> new StreamCheckpoint(readOffset(row), row.getString(4), row.getString(5)),
                        ownership.getJobId(),
                        stream.to().name(),
                        stream.from().name()));
    }

    /** A release without the column {@code document} advances only the others, which makes the document stale. */
    private static BinlogOffset readOffset(ResultSet row) throws SQLException {
        BinlogOffset offset = new BinlogOffset(row.getString(1), new BinlogPosition(row.getString(2), row.getLong(3)));
        return Optional.ofNullable(row.getString("document"))
                .map(BinlogOffset::fromJson)
                .filter(stored -> stored.withPosition(stored.position()).equals(offset))
                .orElse(offset);
    }

    void commit(RebalanceOwnership ownership, ReplicationStream stream) {
        commit(ownership, stream, target -> {});
    }

    /** Stores this checkpoint and runs {@code writeRows} in one fenced transaction, which may be retried. */
    void commit(RebalanceOwnership ownership, ReplicationStream stream, Consumer<AdminConnection> writeRows) {
        ownership.runFencedWrite(stream.to(), target -> {
            store(target, ownership, stream);
            writeRows.accept(target);
            return true;
        });
    }

    /** Must be the first write of its transaction: the counter makes sure that it is logged, which tags the rest. */
    private void store(AdminConnection target, RebalanceOwnership ownership, ReplicationStream stream) {
        target.update(
                "INSERT INTO " + JobMetadataTables.STREAMS
                        + " (job, shard, origin, server_uuid, file, position, outsider, stray, document, writes)"
                        + " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0) AS new ON DUPLICATE KEY UPDATE"
                        + " server_uuid = new.server_uuid, file = new.file, position = new.position,"
                        + " outsider = new.outsider, stray = new.stray, document = new.document, writes = "
                        + JobMetadataTables.STREAMS
                        + ".writes + 1",
                ownership.getJobId(),
                stream.to().name(),
                stream.from().name(),
                offset.serverUuid(),
                offset.position().file(),
                offset.position().offset(),
                externalWriter,
                oldOwnerWrite,
                offset.gtidSet() == null && offset.preparedFrom() == null
                        ? null
                        : offset.toDocument().toJson());
    }

    StreamCheckpoint withOffset(BinlogOffset offset) {
        return new StreamCheckpoint(offset, externalWriter, oldOwnerWrite);
    }
}
