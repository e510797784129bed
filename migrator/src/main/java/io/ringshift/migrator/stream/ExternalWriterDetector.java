package io.ringshift.migrator.stream;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.Retry;
import io.ringshift.ring.Shard;
import java.util.List;

/**
 * Detects external writers, which bypass the driver. No barrier reaches them, so they would continue to write to the
 * old owner.
 */
record ExternalWriterDetector(
        AdminConnectionPool adminPool, Shard source, List<TargetApplier> appliers, RegistrationHistory registrations) {

    /** Whether the connection that wrote at {@code position} had not registered. */
    boolean isExternalWriter(long connectionId, BinlogPosition position) {
        return !registrations.isRegistered(connectionId, position);
    }

    void recordWrite(long connectionId, ReplicatedTable table, BinlogPosition position) {
        if (!isExternalWriter(connectionId, position)) {
            return;
        }
        List<TargetApplier> unflaggedAppliers = appliers.stream()
                .filter(applier -> applier.isAfterResumePosition(position)
                        && applier.getExternalWriter() == null
                        && applier.getReplicationStream().includesTable(table))
                .toList();
        if (!unflaggedAppliers.isEmpty()) {
            String account = Retry.get(() -> adminPool.call(
                            source,
                            session -> session.queryString(
                                    "SELECT CONCAT(' (', user, '@', host, ')') FROM information_schema.processlist WHERE id = ?",
                                    connectionId)))
                    .orElse("");
            unflaggedAppliers.forEach(applier -> applier.setExternalWriter("connection " + connectionId + account
                    + " wrote to " + table.getName() + " on shard " + source.name() + " at " + position));
        }
    }
}
