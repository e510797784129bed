package io.ringshift.connectors.mysql.binlog;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.EOFException;
import java.util.concurrent.TimeUnit;

/**
 * Identity of the source server when streaming began.
 *
 * @param caseInsensitiveNames whether its database and table names are case-insensitive
 * @param logsXaCommitsInOrder whether a prepared branch always keeps its locks until its commit is logged
 * @param startedByNanos the latest time, on this JVM's clock, at which the server can have started
 */
record SourceServerInfo(
        String serverLabel,
        String database,
        boolean caseInsensitiveNames,
        boolean logsXaCommitsInOrder,
        long startedByNanos) {
    static SourceServerInfo read(AdminConnection session) {
        long uptime = readUptimeNanos(session);
        long startedBy = System.nanoTime() - uptime;
        return new SourceServerInfo(
                session.getServerLabel(),
                session.queryString("SELECT DATABASE()").orElseThrow(),
                session.queryLong("SELECT @@lower_case_table_names") != 0,
                session.getFlavor().hasCrashSafeXa(),
                startedBy);
    }

    /**
     * Fails if the server has restarted. A crash can lose commits that were already replicated and verified, so a new
     * verification is required.
     */
    void requireNotRestarted(AdminConnection session) {
        long sinceStart = System.nanoTime() - startedByNanos;
        // Each of the two uptimes is a difference of whole seconds.
        if (readUptimeNanos(session) + TimeUnit.SECONDS.toNanos(2) < sinceStart) {
            throw RingshiftException.failed(
                    ErrorCode.SERVER_UNAVAILABLE,
                    serverLabel + " has restarted, so the copy must be verified again.",
                    new EOFException("the binlog stream was disconnected"));
        }
    }

    private static long readUptimeNanos(AdminConnection session) {
        return TimeUnit.SECONDS.toNanos(session.queryFirst("SHOW GLOBAL STATUS LIKE 'Uptime'", row -> row.getLong(2))
                .orElseThrow());
    }
}
