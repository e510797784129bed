package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.Shard;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * The statements of an atomic commit and of its recovery, on one connection to a shard; a simulation can replace MySQL
 * here. None contains protocol logic, and every error is a {@link io.ringshift.mysql.MysqlException}.
 */
public interface TransactionCommands {
    /** The state of a transaction's decision row. */
    enum Decision {
        /** The row is committed. */
        COMMIT,
        /** There is no row. */
        ROLLBACK,
        /** The row is locked, because its coordinator has neither committed nor rolled back. */
        PENDING
    }

    /** Provides the commands on connections that are in no transaction. */
    interface Provider {
        <T> T call(Shard shard, Function<TransactionCommands, T> action);

        default void run(Shard shard, Consumer<TransactionCommands> action) {
            call(shard, commands -> {
                action.accept(commands);
                return true;
            });
        }

        static Provider of(BarrierCommands.Provider barrierCommands) {
            return new Provider() {
                @Override
                public <T> T call(Shard shard, Function<TransactionCommands, T> action) {
                    return barrierCommands.call(shard, commands -> action.apply(commands.getTransactionCommands()));
                }
            };
        }
    }

    static TransactionCommands of(AdminConnection session, String shard) {
        return new MysqlTransactionCommands(session, shard);
    }

    /**
     * Throws if the server is read-only. After a failover that keeps the shard's URL, a pooled
     * connection can still lead to the previous primary, which lacks the newer decisions and branches.
     */
    void requireWritable();

    /** Inserts the decision row in this connection's open transaction, and takes a shared lock on the commit gate. */
    void insertDecision(TransactionId transaction);

    /** Commits this connection's local transaction. */
    void commit();

    /** Ends and prepares this connection's branch, which then outlives the connection. */
    void prepareBranch(BranchId branch);

    /** Commits or rolls back a prepared branch. Does nothing if no such branch is prepared. */
    void finishBranch(BranchId branch, boolean commit);

    /** Lists ringshift's prepared branches on the shard's server, those of other shards and clusters included. */
    List<BranchId> listPreparedBranches();

    /** Reads the decision row with a lock, and without waiting. */
    Decision readDecision(TransactionId transaction);

    /** Whether the connection with that ID has been idle for at least {@code duration}; false if the account cannot tell. */
    boolean isIdle(long connectionId, Duration duration);

    void killConnection(long connectionId);

    /** Returns the keys of the oldest committed decision rows. */
    List<String> listDecisionKeys(int limit);

    /** Returns the keys of the decision rows that are inserted and not committed, and possibly some that just were. */
    List<String> listUncommittedKeys();

    void deleteDecisions(List<String> keys);
}
