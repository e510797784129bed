package io.ringshift.migrator.backup;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.replication.job.JobSnapshot;
import io.ringshift.ring.Shard;
import java.util.List;

/** The table in which a MySQL database keeps the newest snapshot of each sync job that uses it. */
public final class SyncBackupTable {
    private static final String NAME = "_ringshift_sync_jobs";

    /** Of two backups with the same {@code jobId}, the one with the greater {@code sortKey} is newer. */
    private record Backup(String jobId, String sortKey, String document) {}

    private SyncBackupTable() {}

    static List<JobSnapshot> readSnapshots(AdminConnection session) {
        return readAll(session).stream()
                .map(backup -> JobSnapshot.fromJson(backup.document()))
                .toList();
    }

    /** Stores {@code snapshot} unless the table has a newer one of its job, and returns the newer of the two. */
    static JobSnapshot writeSnapshot(AdminConnection session, JobSnapshot snapshot) {
        Backup backup = new Backup(
                snapshot.state().getId(),
                snapshot.getSortKey(),
                snapshot.toDocument().toJson());
        writeBackup(session, backup);
        String sql = "SELECT document FROM " + NAME + " WHERE job = ? AND sort_key > ?";
        return session.queryString(sql, backup.jobId(), backup.sortKey())
                .map(JobSnapshot::fromJson)
                .orElse(snapshot);
    }

    /** Returns an empty list if the table does not exist. */
    private static List<Backup> readAll(AdminConnection session) {
        long tableCount = session.queryLong(
                "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
                NAME);
        return tableCount == 0
                ? List.of()
                : session.queryList(
                        "SELECT job, sort_key, document FROM " + NAME,
                        row -> new Backup(row.getString(1), row.getString(2), row.getString(3)));
    }

    /** Stores {@code backup} unless the table has a newer one of its job. Creates the table if it is missing. */
    private static void writeBackup(AdminConnection session, Backup backup) {
        try {
            upsertBackup(session, backup);
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.NO_TABLE)) {
                throw e;
            }
            session.update("CREATE TABLE IF NOT EXISTS " + NAME
                    + " (job CHAR(36) NOT NULL PRIMARY KEY, sort_key CHAR(58) NOT NULL, document LONGTEXT NOT NULL)"
                    + " ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin");
            upsertBackup(session, backup);
        }
    }

    /** Merges the backups on {@code source}, including tombstones, into {@code target}, without parsing them. Idempotent. */
    public static void copyBackups(AdminConnectionPool adminPool, Shard source, AdminConnection target) {
        adminPool.call(source, SyncBackupTable::readAll).forEach(backup -> writeBackup(target, backup));
    }

    /** One auto-committed statement, so that a paused runner holds no lock that its successor needs. */
    private static void upsertBackup(AdminConnection session, Backup backup) {
        session.update(
                "INSERT INTO " + NAME + " VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE"
                        + " document = IF(sort_key < ?, ?, document), sort_key = GREATEST(sort_key, ?)",
                backup.jobId(),
                backup.sortKey(),
                backup.document(),
                backup.sortKey(),
                backup.document(),
                backup.sortKey());
    }
}
