package io.ringshift.query.transaction;

import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.TransactionCommands;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.result.QueryException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One connection of a transaction: its local transaction, or its XA branch. */
final class Participant {
    private static final Logger LOG = LoggerFactory.getLogger(Participant.class);

    final BackendConnection connection;

    /** Null for a local transaction. */
    final @Nullable BranchId branch;

    boolean wrote;

    /** Whether it has written temporary tables, which need a commit but no atomic one: a failure loses them anyway. */
    boolean wroteTemporary;

    /** The number of nested atomic statements for which it has a savepoint. */
    int statementDepth;

    /** Whether it has committed, or has a prepared branch that only a resolver may finish. */
    boolean ended;

    private Participant(BackendConnection connection, @Nullable BranchId branch) {
        this.connection = connection;
        this.branch = branch;
    }

    static Participant begin(BackendConnection connection, @Nullable BranchId branch) throws QueryException {
        if (branch == null) {
            connection.setAutoCommit(false);
        } else {
            connection.execute("XA START " + branch.toSql());
        }
        return new Participant(connection, branch);
    }

    TransactionCommands getCommands() {
        return TransactionCommands.of(
                connection.toAdminConnection(), connection.shard().name());
    }

    void commitInOnePhase() throws QueryException {
        if (branch == null) {
            connection.commit();
        } else {
            connection.execute("XA END " + branch.toSql());
            connection.execute("XA COMMIT " + branch.toSql() + " ONE PHASE");
        }
        ended = true;
    }

    /** Readies the connection for its pool, which rolls back a local transaction itself, and discards one with a branch. */
    void release() {
        try {
            if (branch == null && ended) {
                // So that the pool sends no ROLLBACK.
                connection.setAutoCommit(true);
            } else if (branch != null && !ended) {
                rollBackBranch(branch);
            }
        } catch (QueryException e) {
            LOG.debug(
                    "Cannot end the transaction on shard {}", connection.shard().name(), e);
            connection.abort();
        }
    }

    private void rollBackBranch(BranchId id) throws QueryException {
        try {
            connection.execute("XA END " + id.toSql());
        } catch (QueryException e) {
            LOG.trace("The branch is already idle, prepared, or rolled back by a deadlock", e);
        }
        connection.execute("XA ROLLBACK " + id.toSql());
    }
}
