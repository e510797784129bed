package io.ringshift.migrator.homeshard;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.DecisionTables;
import io.ringshift.connectors.mysql.binlog.PreparedBranches;
import io.ringshift.connectors.mysql.binlog.Xid;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MetadataLocks;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Keeps writers that bypass the driver out of the old home's tables, from the final comparison until their renaming.
 * The server releases the lock if this process is killed, or is paused for longer than the freeze.
 */
final class HomeTableLock implements AutoCloseable {
    private static final int IDLE_MARGIN_SECONDS = 3;

    private final AdminConnectionPool adminPool;
    private final Shard home;
    private final List<String> tables;
    private final Duration freezeTimeout;
    private @Nullable AdminConnection session;

    HomeTableLock(AdminConnectionPool adminPool, Shard home, List<String> tables, Duration freezeTimeout) {
        this.adminPool = adminPool;
        this.home = home;
        this.tables = tables;
        this.freezeTimeout = freezeTimeout;
    }

    /** Takes and releases the lock, with retries, so that a missing privilege or a blocker is found before the copy. */
    void requireAvailable() {
        try {
            if (!tables.isEmpty()) {
                adminPool.run(home, probe -> {
                    requireForeignBranchesEnded(probe, PreparedBranches.DEFAULT_TIMEOUT);
                    probe.update(getLockSql("WRITE"));
                    probe.update("UNLOCK TABLES");
                });
            }
        } catch (MysqlException e) {
            throw e.is(ErrorCategory.PRIVILEGE)
                    ? RingshiftException.refused(
                            ErrorCode.PRIVILEGE_MISSING,
                            e.getMessageWithoutRemedy() + " Grant the account LOCK TABLES on this database.")
                    : e;
        }
    }

    /**
     * Runs {@code comparison} under a read lock, and then holds the write lock that {@code RENAME TABLE} requires. MySQL
     * cannot upgrade a table lock, so the checksums, which are returned, show that no write came between the two.
     */
    List<String> compareAndLock(Runnable comparison) {
        adminPool.run(home, probe -> requireForeignBranchesEnded(probe, freezeTimeout));
        List<String> checksums = lockAndReadChecksums("READ");
        comparison.run();
        List<String> lockedChecksums = lockAndReadChecksums("WRITE");
        for (int index = 0; index < tables.size(); index++) {
            if (!checksums.get(index).equals(lockedChecksums.get(index))) {
                throw RingshiftException.refused(
                        ErrorCode.EXTERNAL_WRITER,
                        "The table " + tables.get(index) + " on shard " + home.name()
                                + " was written during the cutover. Stop the writer that bypasses the driver, or raise"
                                + " --budget if the comparison takes longer than that.");
            }
        }
        return checksums;
    }

    /** The lock does not wait for a branch that has outlived a restart of its server. The barrier settles the driver's. */
    private static void requireForeignBranchesEnded(AdminConnection probe, Duration timeout) {
        if (DecisionTables.canListBranches(probe)) {
            PreparedBranches.requireEnded(probe, Xid::isForeign, timeout);
        }
    }

    private List<String> lockAndReadChecksums(String mode) {
        if (tables.isEmpty()) {
            return List.of();
        }
        AdminConnection next = adminPool.openServer(home);
        close();
        session = next;
        next.update("USE " + SqlQuoting.quote(ShardIdentityValidator.getDatabaseName(home)));
        next.update("SET lock_wait_timeout = " + MetadataLocks.TIMEOUT_SECONDS + ", wait_timeout = "
                + (freezeTimeout.toSeconds() + IDLE_MARGIN_SECONDS));
        next.update(getLockSql(mode));
        return tables.stream().map(table -> readChecksum(next, table)).toList();
    }

    private String getLockSql(String mode) {
        return tables.stream()
                .map(table -> SqlQuoting.quote(table) + " " + mode)
                .collect(Collectors.joining(", ", "LOCK TABLES ", ""));
    }

    static String readChecksum(AdminConnection session, String table) {
        return session.queryFirst("CHECKSUM TABLE " + SqlQuoting.quote(table), row -> String.valueOf(row.getString(2)))
                .orElseThrow();
    }

    /** Runs {@code work} on the session that holds the write lock, unless the server has ended that session. */
    void runIfHeld(Consumer<AdminConnection> work) {
        try {
            if (session != null) {
                work.accept(session);
            }
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.CONNECTION) && !e.is(ErrorCategory.CONTENTION)) {
                throw e;
            }
        }
    }

    @Override
    public void close() {
        if (session != null) {
            session.close();
            session = null;
        }
    }
}
