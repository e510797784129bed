package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;

/** A shard's tables for atomic commits. Clients use XA only on shards that have them. */
public final class DecisionTables {
    /** Has a row for each committed transaction that may still have a prepared branch. */
    public static final String DECISIONS = "_ringshift_decisions";

    /** Has a row for each shard. A coordinator holds a shared lock on it from its first prepare until it has decided. */
    public static final String COMMIT_GATE = "_ringshift_commit_gate";

    private DecisionTables() {}

    /**
     * Creates the tables if the operator's account can list prepared branches, without which no barrier could settle them.
     *
     * @return whether the account can
     */
    public static boolean install(AdminConnection session, String shard) {
        if (!canListBranches(session)) {
            return false;
        }
        if (!isInstalled(session, shard)) {
            session.update("CREATE TABLE IF NOT EXISTS " + DECISIONS
                    + " (transaction_key VARBINARY(64) NOT NULL PRIMARY KEY) ENGINE = InnoDB");
            session.update("CREATE TABLE IF NOT EXISTS " + COMMIT_GATE
                    + " (shard VARBINARY(64) NOT NULL PRIMARY KEY) ENGINE = InnoDB");
            session.update("INSERT IGNORE INTO " + COMMIT_GATE + " VALUES (?)", shard);
        }
        return true;
    }

    public static boolean isInstalled(AdminConnection session, String shard) {
        try {
            return session.queryLong("SELECT COUNT(*) FROM " + COMMIT_GATE + " WHERE shard = ?", shard) > 0;
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.NO_TABLE)) {
                return false;
            }
            throw e;
        }
    }

    /** Whether the account of {@code session} has {@code XA_RECOVER_ADMIN}. */
    public static boolean canListBranches(AdminConnection session) {
        try {
            session.update("XA RECOVER");
            return true;
        } catch (MysqlException e) {
            if (MysqlTransactionCommands.isListingDenied(e)) {
                return false;
            }
            throw e;
        }
    }
}
