package io.ringshift.cluster;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.collect.Lists;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Runs the statements of an atomic commit on a MySQL connection to a shard. */
record MysqlTransactionCommands(AdminConnection session, String shard) implements TransactionCommands {
    private static final int DELETE_BATCH_SIZE = 1000;
    private static final int ER_SPECIFIC_ACCESS_DENIED = 1227;
    private static final int ER_OPTION_PREVENTS_STATEMENT = 1290;
    private static final int ER_XAER_NOTA = 1397;
    private static final int ER_XAER_RMERR = 1401;

    @Override
    public void requireWritable() {
        if (session.queryLong("SELECT @@read_only OR @@innodb_read_only") != 0) {
            throw new MysqlException(
                    session.getServerLabel(),
                    new SQLException(
                            "The server is read-only, so it may no longer be the shard's primary",
                            "HY000",
                            ER_OPTION_PREVENTS_STATEMENT));
        }
    }

    @Override
    public void insertDecision(TransactionId transaction) {
        // Neither a key nor a shard's name contains a quote or a backslash.
        long rowCount = session.update("INSERT INTO " + DecisionTables.DECISIONS + " SELECT '" + transaction.key()
                + "' FROM " + DecisionTables.COMMIT_GATE + " WHERE shard = '" + shard + "' FOR SHARE");
        if (rowCount != 1) {
            throw new MysqlException(
                    session.getServerLabel(),
                    new SQLException(DecisionTables.COMMIT_GATE
                            + " has no row for the shard. Run 'transaction resolve', which restores it."));
        }
    }

    @Override
    public void commit() {
        session.update("COMMIT");
    }

    @Override
    public void prepareBranch(BranchId branch) {
        session.update("XA END " + branch.toSql());
        session.update("XA PREPARE " + branch.toSql());
    }

    @Override
    public void finishBranch(BranchId branch, boolean commit) {
        try {
            session.update((commit ? "XA COMMIT " : "XA ROLLBACK ") + branch.toSql());
        } catch (MysqlException e) {
            if (e.getSqlException().getErrorCode() != ER_XAER_NOTA) {
                throw e;
            }
        }
    }

    @Override
    public List<BranchId> listPreparedBranches() {
        try {
            return session.queryList("XA RECOVER", MysqlTransactionCommands::readBranchId).stream()
                    .flatMap(Optional::stream)
                    .toList();
        } catch (MysqlException e) {
            if (!isListingDenied(e)) {
                throw e;
            }
            if (!DecisionTables.isInstalled(session, shard)) {
                return List.of();
            }
            throw new MysqlException(
                    session.getServerLabel(),
                    new SQLException(
                            "Listing prepared transactions requires the privilege XA_RECOVER_ADMIN",
                            "42000",
                            ER_SPECIFIC_ACCESS_DENIED,
                            e));
        }
    }

    static boolean isListingDenied(MysqlException error) {
        return error.getSqlException().getErrorCode() == ER_XAER_RMERR || error.is(ErrorCategory.PRIVILEGE);
    }

    private static Optional<BranchId> readBranchId(ResultSet row) throws SQLException {
        String xid = new String(row.getBytes("data"), ISO_8859_1);
        int gtridLength = row.getInt("gtrid_length");
        return row.getLong("formatID") == BranchId.FORMAT_ID && gtridLength <= xid.length()
                ? BranchId.parse(xid.substring(0, gtridLength), xid.substring(gtridLength))
                : Optional.empty();
    }

    @Override
    public Decision readDecision(TransactionId transaction) {
        try {
            long rowCount = session.queryLong(
                    "SELECT COUNT(*) FROM " + DecisionTables.DECISIONS + " WHERE transaction_key = ? FOR SHARE NOWAIT",
                    transaction.key());
            return rowCount > 0 ? Decision.COMMIT : Decision.ROLLBACK;
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.CONTENTION)) {
                return Decision.PENDING;
            }
            throw e;
        }
    }

    @Override
    public boolean isIdle(long connectionId, Duration duration) {
        try {
            return session.queryLong(
                            "SELECT COUNT(*) FROM performance_schema.threads WHERE processlist_id = ?"
                                    + " AND processlist_command = 'Sleep' AND processlist_time >= ?",
                            connectionId,
                            duration.toSeconds())
                    > 0;
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.PRIVILEGE)) {
                return false;
            }
            throw e;
        }
    }

    @Override
    public void killConnection(long connectionId) {
        RegisteredConnection.kill(session, connectionId);
    }

    @Override
    public List<String> listDecisionKeys(int limit) {
        return DecisionTables.isInstalled(session, shard)
                ? session.queryList(
                        "SELECT transaction_key FROM " + DecisionTables.DECISIONS + " ORDER BY 1 LIMIT " + limit,
                        row -> row.getString(1))
                : List.of();
    }

    @Override
    public List<String> listUncommittedKeys() {
        String sql = "SELECT transaction_key FROM " + DecisionTables.DECISIONS;
        // Applies only to the next statement.
        session.update("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED");
        Set<String> keys = new LinkedHashSet<>(session.queryList(sql, row -> row.getString(1)));
        session.queryList(sql, row -> row.getString(1)).forEach(keys::remove);
        return List.copyOf(keys);
    }

    @Override
    public void deleteDecisions(List<String> keys) {
        for (List<String> batch : Lists.partition(keys, DELETE_BATCH_SIZE)) {
            session.update(
                    "DELETE FROM " + DecisionTables.DECISIONS + " WHERE transaction_key IN (?"
                            + ",?".repeat(batch.size() - 1) + ")",
                    batch.toArray());
        }
    }
}
